//! The AiModeEngine kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("AiModeEngine", "aimodeengines");
    Kind {
        answers: Some(Answers::Serve {
            config: "default_agent_answer",
            predefined_agent: false,
        }),
        ..engine(definition, "SOLUTION_TYPE_AI_MODE")
    }
}

/// An AI-mode app: an agent that sorts each question into an intent, then answers with that intent's prompt and
/// tools. Google must allowlist the project.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<1024>>,
    /// The agent that answers.
    #[schemars(transform = field().answer_agent())]
    answer_agent: Option<AnswerAgent>,
    /// The ids in Google of the attached data stores, in any order.
    /// With those of the references, they can be changed later only from none or several to several.
    #[schemars(transform = data_store_ids())]
    data_store_ids: Option<Vec<String>>,
    /// DataConnector objects, all of whose data stores are attached too.
    #[schemars(transform = data_connector_refs())]
    data_connector_refs: Option<Vec<ObjectReference>>,
    #[schemars(transform = data_store_refs())]
    data_store_refs: Option<Vec<ObjectReference>>,
    /// The kind of content; it must be that of the data stores. If left out, it is created with GENERIC. Fixed once
    /// created.
    #[schemars(transform = engine_vertical())]
    industry_vertical: Option<IndustryVertical>,
    /// General information about the app.
    common_config: Option<CommonConfig>,
    /// The reasoning engine that holds multi-turn sessions. It goes with each query, not with the engine.
    #[schemars(transform = full_name("reasoningEngines/ID").local())]
    reasoning_engine: Option<String>,
    #[schemars(transform = reasoning_engine_ref())]
    reasoning_engine_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
struct AnswerAgent {
    /// One frame per intent. The list is managed as one value.
    #[schemars(transform = field().max(100).unique_by("verticalIntent"))]
    frames: Option<Vec<Frame>>,
}

#[derive(JsonSchema)]
struct Frame {
    /// The intent's name, such as TRACK_ORDER; unique among the frames.
    #[schemars(transform = field().min(1).max(128))]
    vertical_intent: String,
    /// Tells the classifier which questions have this intent.
    vertical_intent_prompt: Option<IntentPrompt>,
    /// Tells the agent how to answer them.
    initial_prompt: Option<InitialPrompt>,
}

#[derive(JsonSchema)]
struct IntentPrompt {
    /// When a question belongs to this intent.
    instructions: Option<String>,
    #[schemars(transform = from_config_map("instructions"))]
    instructions_from: Option<TextFrom>,
}

#[derive(JsonSchema)]
struct InitialPrompt {
    /// How to work out the answer.
    instructions: Option<String>,
    #[schemars(transform = from_config_map("instructions"))]
    instructions_from: Option<TextFrom>,
    /// What the agent may call.
    #[schemars(transform = field().max(100))]
    tools: Option<Vec<Tool>>,
}

#[derive(JsonSchema)]
struct Tool {
    /// Tells the agent what the tool is good for.
    tool_description: Option<String>,
    #[schemars(transform = from_config_map("toolDescription"))]
    tool_description_from: Option<TextFrom>,
    /// Makes this a tool that queries a search app.
    discovery_engine_search_tool_config: Option<SearchTool>,
    /// REST fields of the tool that have no public schema, by their camelCase names.
    #[schemars(schema_with = "free_object", default)]
    extra_fields: Option<()>,
}

#[derive(JsonSchema)]
struct SearchTool {
    /// The resource name of the serving config to query.
    #[schemars(transform = field().pattern("^projects/[^/]+/locations/[^/]+/.+/servingConfigs/[^/]+$",
        "projects/PROJECT/locations/LOCATION/collections/ID/engines/ID/servingConfigs/ID"))]
    serving_config: String,
    /// Queries this SearchEngine object's default serving config.
    #[schemars(transform = field().refers("servingConfig", &["SearchEngine"], Gives::ServingConfig))]
    engine_ref: Option<EngineReference<ToolEngineKind>>,
    /// How many results one search returns.
    #[schemars(transform = field().min(0).max(i32::MAX.into()).server_filled())]
    page_size: Option<i32>,
}

wire_enum!(ToolEngineKind: SearchEngine);
