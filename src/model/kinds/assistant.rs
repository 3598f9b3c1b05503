//! The Assistant kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Assistant", "assistants");
    let address = Address::new(&[Parent::Engine], "assistants").with_default_id(DEFAULT_ASSISTANT);
    let methods = Methods::standard(Some("assistantId"));
    Kind {
        answers: Some(Answers::Assist),
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

/// The assistant of a Gemini Enterprise app: its instructions, grounding, tools and guardrails.
#[derive(JsonSchema)]
struct Spec {
    /// The id in Google of the engine that the assistant belongs to.
    #[schemars(transform = parent_id())]
    engine: String,
    /// The engine object that the assistant belongs to.
    #[schemars(transform = field().identity().refers("engine", &["SearchEngine", "AiModeEngine"], Gives::Parent))]
    engine_ref: Option<EngineReference<EngineKind>>,
    display_name: Option<DisplayName<128>>,
    /// A note for administrators; users of the assistant don't see it.
    description: Option<String>,
    /// Model, language and instructions for answers.
    #[schemars(transform = field().deep_mask())]
    generation_config: Option<GenerationConfig>,
    /// Grounds answers in Google Search.
    #[schemars(transform = field().deprecated("use webGroundingType").server_filled()
        .mirrors("webGroundingType", "WEB_GROUNDING_TYPE_GOOGLE_SEARCH"))]
    google_search_grounding_enabled: Option<bool>,
    /// Which web search grounds answers. Google Search works only in the global location.
    #[schemars(transform = field().initially("WEB_GROUNDING_TYPE_GOOGLE_SEARCH"))]
    web_grounding_type: Option<WebGroundingType>,
    /// Starts users with their web grounding switch off.
    default_web_grounding_toggle_off: Option<bool>,
    /// Whether Google Maps grounds answers. Google may limit this to some projects.
    maps_grounding_type: Option<MapsGroundingType>,
    /// Starts users with their Maps grounding switch off.
    default_maps_grounding_toggle_off: Option<bool>,
    /// Vertex AI agents that the assistant can hand a question to.
    #[schemars(transform = field().deprecated("use an Agent with dialogflowAgentDefinition"))]
    vertex_ai_agent_configs: Option<Vec<VertexAiAgentConfig>>,
    /// The actions that are allowed, by data connector name.
    #[schemars(transform = field().deprecated("use enabledTools"))]
    enabled_actions: Option<BTreeMap<String, ActionList>>,
    /// The tools that are allowed, by data connector name. The map is managed as one value.
    enabled_tools: Option<BTreeMap<String, ToolList>>,
    /// Guardrails on questions, answers and uploads.
    customer_policy: Option<CustomerPolicy>,
    /// Settings of the built-in search tool. Google may limit this to some projects.
    vertex_ai_search_tool_config: Option<SearchToolConfig>,
    /// Tone and layout rules that are added to every prompt.
    #[schemars(transform = field().deprecated("use generationConfig.systemInstruction"))]
    style_and_formatting_instructions: Option<String>,
    #[schemars(transform = from_config_map("styleAndFormattingInstructions").deprecated("use generationConfig.systemInstruction"))]
    style_and_formatting_instructions_from: Option<TextFrom>,
    /// Agents that the assistant can call.
    #[schemars(transform = field().deprecated("use Agent objects").max(200).unique_by("id"))]
    agent_configs: Option<Vec<AgentConfig>>,
    /// Lets users build agents of their own.
    enable_end_user_agent_creation: Option<bool>,
    /// Keeps the user's location out of the model's context.
    disable_location_context: Option<bool>,
    /// Lets the assistant use the organization's Knowledge Catalog. Google's default is true.
    #[schemars(transform = field().assumed(true))]
    knowledge_catalog_enabled: Option<bool>,
}

wire_enum!(EngineKind: SearchEngine AiModeEngine);
wire_enum!(WebGroundingType: WEB_GROUNDING_TYPE_UNSPECIFIED WEB_GROUNDING_TYPE_DISABLED
    WEB_GROUNDING_TYPE_GOOGLE_SEARCH WEB_GROUNDING_TYPE_ENTERPRISE_WEB_SEARCH);
wire_enum!(MapsGroundingType: MAPS_GROUNDING_TYPE_UNSPECIFIED MAPS_GROUNDING_TYPE_DISABLED
    MAPS_GROUNDING_TYPE_GOOGLE_MAPS);
wire_enum!(MatchType: BANNED_PHRASE_MATCH_TYPE_UNSPECIFIED SIMPLE_STRING_MATCH WORD_BOUNDARY_STRING_MATCH);
wire_enum!(FailureMode: FAILURE_MODE_UNSPECIFIED FAIL_OPEN FAIL_CLOSED);

#[derive(JsonSchema)]
struct GenerationConfig {
    /// The model that answers unless the user picks another.
    default_model_id: Option<String>,
    /// The models that users may pick.
    allowed_model_ids: Option<Vec<String>>,
    /// Instructions that come before every question.
    system_instruction: Option<SystemInstruction>,
    /// The language of answers, as an ISO 639-1 code such as en. Left out, it follows the question.
    default_language: Option<String>,
}

#[derive(JsonSchema)]
struct SystemInstruction {
    /// Text that is added to Google's own system instruction.
    additional_system_instruction: Option<String>,
    #[schemars(transform = from_config_map("additionalSystemInstruction"))]
    additional_system_instruction_from: Option<TextFrom>,
}

#[derive(JsonSchema)]
struct VertexAiAgentConfig {
    /// What the assistant calls the agent.
    display_name: NonEmptyString,
    /// The agent's resource name.
    #[schemars(transform = full_name("agents/ID"))]
    name: String,
    /// Tells the model which questions to route to the agent.
    tool_description: NonEmptyString,
}

#[derive(JsonSchema)]
struct ActionList {
    /// The connector's allowed actions.
    action_info: Option<Vec<ActionInfo>>,
}

#[derive(JsonSchema)]
struct ActionInfo {
    /// The action, as the connector names it.
    action_name: Option<String>,
    /// The action's label.
    #[schemars(transform = field().server_filled())]
    action_display_name: Option<String>,
}

#[derive(JsonSchema)]
struct ToolList {
    /// The connector's allowed tools.
    tool_info: Option<Vec<ToolInfo>>,
}

#[derive(JsonSchema)]
struct ToolInfo {
    /// The tool, as the connector names it.
    tool_name: Option<String>,
    /// The tool's label.
    #[schemars(transform = field().server_filled())]
    tool_display_name: Option<String>,
}

#[derive(JsonSchema)]
struct CustomerPolicy {
    /// A question or an answer that holds one of these is refused.
    #[schemars(transform = field().cumulative())]
    banned_phrases: Option<Vec<BannedPhrase>>,
    /// Reads more phrases from a ConfigMap, one on each line.
    #[schemars(transform = from_config_map("bannedPhrases"))]
    banned_phrases_from: Option<PhrasesFrom>,
    /// Screening of questions and answers by Model Armor.
    model_armor_config: Option<ModelArmorConfig>,
    /// Screening of uploaded files.
    data_protection_policy: Option<DataProtectionPolicy>,
}

#[derive(JsonSchema)]
struct BannedPhrase {
    /// The text to ban.
    phrase: NonEmptyString,
    /// SIMPLE_STRING_MATCH, Google's default, also matches inside a word; WORD_BOUNDARY_STRING_MATCH doesn't.
    #[schemars(transform = field().assumed("SIMPLE_STRING_MATCH"))]
    match_type: Option<MatchType>,
    /// Matches with or without accents.
    ignore_diacritics: Option<bool>,
}

#[derive(JsonSchema)]
struct PhrasesFrom {
    /// A key of a ConfigMap in this namespace.
    config_map_key_ref: KeyReference,
    /// The matchType of each phrase.
    match_type: Option<MatchType>,
    /// Matches each phrase with or without accents.
    ignore_diacritics: Option<bool>,
}

#[derive(JsonSchema)]
struct ModelArmorConfig {
    /// The resource name of the template for questions. Empty means no screening.
    user_prompt_template: Option<String>,
    #[schemars(transform = field().refers("userPromptTemplate", &["ModelArmorTemplate"], Gives::Name))]
    user_prompt_template_ref: Option<ObjectReference>,
    /// The resource name of the template for answers. Empty means no screening.
    response_template: Option<String>,
    #[schemars(transform = field().refers("responseTemplate", &["ModelArmorTemplate"], Gives::Name))]
    response_template_ref: Option<ObjectReference>,
    /// What happens when Model Armor itself fails. Google's default, FAIL_CLOSED, refuses the request.
    #[schemars(transform = field().assumed("FAIL_CLOSED")
        .risky("FAIL_OPEN", "FAIL_OPEN lets requests through unscreened when Model Armor fails; FAIL_CLOSED refuses them"))]
    failure_mode: Option<FailureMode>,
}

#[derive(JsonSchema)]
struct SearchToolConfig {
    /// Instructions for answering from search results.
    #[schemars(transform = field().deprecated("use generationConfig.systemInstruction"))]
    llm_system_instructions: Option<String>,
    #[schemars(transform = from_config_map("llmSystemInstructions").deprecated("use generationConfig.systemInstruction"))]
    llm_system_instructions_from: Option<TextFrom>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["vertexAiSdkAgentConnectionInfo", "httpAgentConnectionInfo"]))]
struct AgentConfig {
    /// A readable id, unique in this list.
    #[schemars(transform = field().max(128).pattern("^[a-z][a-zA-Z0-9_-]*$", "a lower-case letter, then letters, digits, '-' and '_'"))]
    id: String,
    /// What the assistant calls the agent.
    display_name: NonEmptyString,
    /// Tells the model which questions to route to the agent.
    tool_description: NonEmptyString,
    /// The agent's picture.
    icon: Image,
    /// The authorizations that a user must grant first, by resource name.
    #[schemars(transform = full_name("authorizations/ID"))]
    authorizations: Option<Vec<String>>,
    /// Reaches an agent that runs on a reasoning engine.
    #[schemars(transform = field().presence())]
    vertex_ai_sdk_agent_connection_info: Option<SdkConnection>,
    /// Reaches an agent over HTTP.
    http_agent_connection_info: Option<HttpConnection>,
}

#[derive(JsonSchema)]
struct SdkConnection {
    /// The reasoning engine's resource name.
    #[schemars(transform = full_name("reasoningEngines/ID"))]
    reasoning_engine: Option<String>,
}

#[derive(JsonSchema)]
struct HttpConnection {
    /// The agent's address.
    http_uri: NonEmptyString,
}
