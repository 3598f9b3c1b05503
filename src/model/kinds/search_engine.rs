//! The SearchEngine kind.

use super::parts::*;
use crate::model::resource::Implied;

pub fn kind() -> Kind {
    let definition = define::<Spec>("SearchEngine", "searchengines");
    Kind {
        answers: Some(Answers::Serve {
            config: "default_search",
            predefined_agent: true,
        }),
        implies: Some(automatic_assistant),
        ..engine(definition, "SOLUTION_TYPE_SEARCH")
    }
}

fn automatic_assistant(app: &Value) -> Option<Implied> {
    (app["appType"] == "APP_TYPE_INTRANET").then(|| Implied {
        collection: "assistants",
        id: DEFAULT_ASSISTANT,
        resource: json!({"webGroundingType": "WEB_GROUNDING_TYPE_GOOGLE_SEARCH"}),
    })
}

/// A search app or, with appType APP_TYPE_INTRANET, a Gemini Enterprise app.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<1024>>,
    /// APP_TYPE_INTRANET makes a Gemini Enterprise app, which comes with a default_assistant. Fixed once created.
    #[schemars(transform = field().immutable())]
    app_type: Option<AppType>,
    /// The kind of content; it must be that of the data stores. If left out, it is created with GENERIC. Fixed once
    /// created.
    #[schemars(transform = engine_vertical())]
    industry_vertical: Option<IndustryVertical>,
    /// The ids in Google of the attached data stores, in any order. A plain search app needs at least one.
    /// With those of the references, they can be changed later only from none or several to several.
    #[schemars(transform = data_store_ids())]
    data_store_ids: Option<Vec<String>>,
    /// DataConnector objects, all of whose data stores are attached too.
    #[schemars(transform = data_connector_refs())]
    data_connector_refs: Option<Vec<ObjectReference>>,
    #[schemars(transform = data_store_refs())]
    data_store_refs: Option<Vec<ObjectReference>>,
    /// Tier and add-ons, which set the price.
    search_engine_config: Option<SearchEngineConfig>,
    /// General information about the app.
    common_config: Option<CommonConfig>,
    /// Stops Google from keeping search analytics. Google may refuse a change.
    #[schemars(transform = field().may_be_fixed())]
    disable_analytics: Option<bool>,
    /// Switches features on or off, such as agent-gallery. Keys that are not listed are left alone.
    #[schemars(transform = field().merge(Merge::ByKey))]
    features: Option<BTreeMap<String, FeatureState>>,
    /// Switches models on or off, by model id. Keys that are not listed are left alone.
    #[schemars(transform = field().merge(Merge::ByKey))]
    model_configs: Option<BTreeMap<String, ModelState>>,
    /// Knowledge graphs that enrich results.
    knowledge_graph_config: Option<KnowledgeGraphConfig>,
    /// Traces and logs.
    observability_config: Option<ObservabilityConfig>,
    /// Where conversations are kept, and for how long.
    #[schemars(transform = field().server_filled())]
    session_config: Option<SessionConfig>,
    /// Which Marketplace agents the gallery shows.
    #[schemars(transform = field().server_filled())]
    marketplace_agent_visibility: Option<MarketplaceAgentVisibility>,
    /// Who is told when a user asks to buy an agent.
    procurement_contact_emails: Option<Vec<String>>,
    /// The reasoning engine that holds multi-turn sessions. It goes with each query, not with the engine.
    #[schemars(transform = full_name("reasoningEngines/ID").local())]
    reasoning_engine: Option<String>,
    #[schemars(transform = reasoning_engine_ref())]
    reasoning_engine_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
struct SearchEngineConfig {
    /// The level of search features. Google's default is SEARCH_TIER_STANDARD.
    #[schemars(transform = field().assumed("SEARCH_TIER_STANDARD"))]
    search_tier: Option<SearchTier>,
    /// SEARCH_ADD_ON_LLM turns on generated answers.
    #[schemars(transform = field().unordered())]
    search_add_ons: Option<Vec<SearchAddOn>>,
    /// The licence that a user needs for this app.
    #[schemars(transform = field().server_filled())]
    required_subscription_tier: Option<SubscriptionTier>,
}

#[derive(JsonSchema)]
struct KnowledgeGraphConfig {
    /// Uses Google's public knowledge graph.
    enable_cloud_knowledge_graph: Option<bool>,
    /// The entity types to take from the public graph.
    cloud_knowledge_graph_types: Option<Vec<String>>,
    /// Builds a graph from the organization's own data.
    enable_private_knowledge_graph: Option<bool>,
    /// The entity types to take from the private graph.
    private_knowledge_graph_types: Option<Vec<String>>,
    /// Switches off single uses of the private graph.
    feature_config: Option<GraphFeatures>,
}

#[derive(JsonSchema)]
struct GraphFeatures {
    /// Keeps it out of suggestions while typing.
    disable_private_kg_auto_complete: Option<bool>,
    /// Keeps it out of results.
    disable_private_kg_enrichment: Option<bool>,
    /// Keeps it out of the chips under a query.
    disable_private_kg_query_ui_chips: Option<bool>,
    /// Keeps it out of query interpretation.
    disable_private_kg_query_understanding: Option<bool>,
}

#[derive(JsonSchema)]
struct SessionConfig {
    /// Who stores sessions.
    session_management_policy: Option<SessionManagementPolicy>,
    /// How long a session is kept.
    session_ttl: Option<SessionTtl>,
}

#[derive(JsonSchema)]
struct SessionTtl {
    /// In days. Google's default is 60.
    #[schemars(transform = field().min(0).max(i32::MAX.into()))]
    days: Option<i32>,
}

wire_enum!(AppType: APP_TYPE_UNSPECIFIED APP_TYPE_INTRANET);
wire_enum!(FeatureState: FEATURE_STATE_UNSPECIFIED FEATURE_STATE_ON FEATURE_STATE_OFF);
wire_enum!(ModelState: MODEL_STATE_UNSPECIFIED MODEL_ENABLED MODEL_DISABLED);
wire_enum!(SearchTier: SEARCH_TIER_UNSPECIFIED SEARCH_TIER_STANDARD SEARCH_TIER_ENTERPRISE);
wire_enum!(SearchAddOn: SEARCH_ADD_ON_UNSPECIFIED SEARCH_ADD_ON_LLM);
wire_enum!(SessionManagementPolicy: SESSION_MANAGEMENT_POLICY_UNSPECIFIED NOT_MANAGED VERTEX_AI_MANAGED);
wire_enum!(MarketplaceAgentVisibility: MARKETPLACE_AGENT_VISIBILITY_UNSPECIFIED SHOW_AVAILABLE_AGENTS_ONLY
    SHOW_AGENTS_ALREADY_INTEGRATED SHOW_AGENTS_ALREADY_PURCHASED SHOW_ALL_AGENTS);
