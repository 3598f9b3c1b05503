//! The ChatEngine kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ChatEngine", "chatengines").with::<EngineFields>();
    engine(definition, "SOLUTION_TYPE_CHAT")
}

/// A chat app that a Dialogflow agent answers. Its data stores must have the solution type SOLUTION_TYPE_CHAT.
#[derive(JsonSchema)]
struct Spec {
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
