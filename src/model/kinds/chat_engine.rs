use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ChatEngine", "chatengines");
    engine(definition, "SOLUTION_TYPE_CHAT")
}

/// A chat app that a Dialogflow agent answers. Its data stores must have the solution type SOLUTION_TYPE_CHAT.
#[derive(JsonSchema)]
struct Spec {
    /// The name that people see. Left out, a create uses the object's name.
    #[schemars(transform = display_name(1024))]
    display_name: Option<String>,
    /// The cloud ids of the attached data stores, in any order.
    #[schemars(transform = cloud_id().unordered())]
    data_store_ids: Option<Vec<String>>,
    /// DataStore objects to attach, beside those in dataStoreIds.
    #[schemars(transform = data_store_refs())]
    data_store_refs: Option<Vec<Reference>>,
    /// The kind of content; it must be that of the data stores. Fixed once created.
    #[schemars(transform = field().immutable().assumed("GENERIC"))]
    industry_vertical: Option<IndustryVertical>,
    /// Facts about the app.
    common_config: Option<CommonConfig>,
    /// Its Dialogflow agent. A create needs it, and it is sent only then.
    #[schemars(transform = field().merge(Merge::Whole).immutable().write_only())]
    chat_engine_config: Option<ChatConfig>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["agentCreationConfig", "dialogflowAgentToLink"]))]
struct ChatConfig {
    /// Has Google make an agent.
    agent_creation_config: Option<AgentCreation>,
    /// The resource name of an agent that exists.
    #[schemars(transform = full_name("agents/ID"))]
    dialogflow_agent_to_link: Option<String>,
    /// Lets the agent be in another location than the engine.
    allow_cross_region: Option<bool>,
}

#[derive(JsonSchema)]
struct AgentCreation {
    /// Its language, such as en.
    default_language_code: String,
    /// Its time zone, such as Europe/Madrid.
    time_zone: String,
    /// The organization that it speaks for.
    business: Option<String>,
    /// Where it lives: global, us or eu.
    location: Option<String>,
}
