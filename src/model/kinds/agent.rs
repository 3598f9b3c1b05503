//! The Agent kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Agent", "agents").with::<UnderAssistant>();
    let naming = Naming::Assigned(Recognition {
        field: "displayName",
        unique_title: None,
        uid_label: None,
        grace: DEFAULT_GRACE,
    });
    let address = Address::new(&[Parent::Assistant], "agents").named(naming);
    let methods = Methods::standard(None);
    Kind {
        answers: Some(Answers::AsAgent),
        health: Some(deployment),
        built_in_if: Some("managedAgentDefinition"),
        output_only: &[
            "state",
            "creationFailureReason",
            "deploymentFailureReason",
            "rejectionReason",
            "suspensionReason",
        ],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

fn deployment(agent: &Value) -> Health {
    let state = agent["state"].as_str().unwrap_or("STATE_UNSPECIFIED");
    let failed =
        |field: &str, fix: &str| Readiness::Failed(format!("{} {fix}", text(&agent[field])));
    let fix = "Fix that, in the manifest or in Google's console.";
    let readiness = match state {
        "ENABLED" | "PRIVATE" => Readiness::Working,
        "CREATING" | "DEPLOYING" => Readiness::Starting,
        "CREATION_FAILED" => failed(
            "creationFailureReason",
            "No edit helps: delete the agent, and create it again.",
        ),
        "DEPLOYMENT_FAILED" => failed("deploymentFailureReason", fix),
        "SUSPENDED" => failed("suspensionReason", fix),
        _ => Readiness::Idle,
    };
    Health::of("agent", state, readiness)
}

/// An agent that an assistant can hand questions to. Google picks its id.
#[derive(JsonSchema)]
#[schemars(transform = field()
    .exactly_one_of(&["adkAgentDefinition", "a2aAgentDefinition", "dialogflowAgentDefinition"]))]
struct Spec {
    /// The name that people and the routing model see. If left out, it is created with the object's name.
    display_name: Option<DisplayName<1024>>,
    /// What the agent does. A model reads this to choose an agent.
    #[schemars(transform = field().min(1).never_cleared())]
    description: String,
    #[schemars(transform = from_config_map("description"))]
    description_from: Option<TextFrom>,
    /// The agent's picture.
    #[schemars(transform = field().merge(Merge::Whole))]
    icon: Option<Image>,
    /// An agent built with the Agent Development Kit.
    adk_agent_definition: Option<AdkDefinition>,
    /// An agent that speaks the Agent2Agent protocol.
    a2a_agent_definition: Option<A2aDefinition>,
    /// A Dialogflow agent.
    dialogflow_agent_definition: Option<DialogflowDefinition>,
    /// What a user must grant before the agent runs. An authorization serves only one agent.
    #[schemars(transform = field().by_project_number())]
    authorization_config: Option<AuthorizationConfig>,
    /// Suggested questions on the agent's page.
    starter_prompts: Option<Vec<StarterPrompt>>,
    /// The hint in the empty question box.
    custom_placeholder_text: Option<String>,
    /// The language of the name, description and starter prompts.
    language_code: Option<String>,
    /// Pins the agent for users who have not unpinned it.
    default_pinned: Option<bool>,
    /// Who can use the agent.
    #[schemars(transform = field().server_filled())]
    sharing_config: Option<SharingConfig>,
    /// Traces and logs.
    observability_config: Option<ObservabilityConfig>,
}

#[derive(JsonSchema)]
struct AdkDefinition {
    /// Where the agent runs.
    provisioned_reasoning_engine: ProvisionedReasoningEngine,
}

#[derive(JsonSchema)]
struct ProvisionedReasoningEngine {
    /// The reasoning engine's resource name.
    #[schemars(transform = full_name("reasoningEngines/ID"))]
    reasoning_engine: String,
    #[schemars(transform = reasoning_engine_ref())]
    reasoning_engine_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
struct A2aDefinition {
    /// The agent card: JSON, as text. Spacing and key order don't count as drift.
    #[schemars(transform = field().min(1).json_text())]
    json_agent_card: String,
    #[schemars(transform = from_config_map("jsonAgentCard"))]
    json_agent_card_from: Option<TextFrom>,
    /// For an agent bought on Cloud Marketplace.
    cloud_marketplace_config: Option<MarketplaceConfig>,
}

#[derive(JsonSchema)]
struct MarketplaceConfig {
    /// The entitlement's resource name.
    entitlement: String,
}

#[derive(JsonSchema)]
struct DialogflowDefinition {
    /// The Dialogflow agent's resource name.
    #[schemars(transform = full_name("agents/ID"))]
    dialogflow_agent: String,
}

#[derive(JsonSchema)]
struct AuthorizationConfig {
    /// The authorization for calling the agent itself, by resource name.
    #[schemars(transform = full_name("authorizations/ID"))]
    agent_authorization: Option<String>,
    #[schemars(transform = field().refers("agentAuthorization", &["Authorization"], Gives::Name))]
    agent_authorization_ref: Option<ObjectReference>,
    /// The authorizations that the agent's tools use, by resource name.
    #[schemars(transform = full_name("authorizations/ID").unordered())]
    tool_authorizations: Option<Vec<String>>,
    #[schemars(transform = field().refers("toolAuthorizations", &["Authorization"], Gives::Name))]
    tool_authorization_refs: Option<Vec<ObjectReference>>,
}

#[derive(JsonSchema)]
struct StarterPrompt {
    /// The question.
    text: NonEmptyString,
}

#[derive(JsonSchema)]
struct SharingConfig {
    /// Everyone in the app, those with an IAM grant, or the creator alone.
    scope: Option<Scope>,
}

wire_enum!(Scope: SCOPE_UNSPECIFIED RESTRICTED ALL_USERS PRIVATE);
