//! The WidgetConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("WidgetConfig", "widgetconfigs").with::<EngineOrDataStore>();
    let address = Address::new(&[Parent::Engine, Parent::DataStore], "widgetConfigs")
        .with_default_id("default_search_widget_config");
    let methods = Methods {
        read: Read::Aliased,
        ..Methods::AUTOMATIC
    };
    Kind {
        public_switch: Some("accessSettings.allowPublicAccess"),
        output_only: &[
            "assistantSettings",
            "batchAuthStatuses",
            "collectionComponents",
            "configId",
            "customerProvidedConfig",
            "dataStoreType",
            "enablePrivateKnowledgeGraph",
            "geminiBundle",
            "industryVertical",
            "llmEnabled",
            "minimumDataTermAccepted",
            "nodes",
        ],
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

/// The search widget and web app of an engine. Google has one for each.
#[derive(JsonSchema)]
struct Spec {
    /// The name that people see.
    display_name: Option<DisplayName<128>>,
    /// Who can open it, and from where.
    access_settings: Option<Access>,
    /// How it searches and answers.
    ui_settings: Option<Ui>,
    /// Its look.
    ui_branding: Option<Branding>,
    /// Its first page.
    homepage_setting: Option<Homepage>,
    /// Shows each result's score.
    enable_result_score: Option<bool>,
}

#[derive(JsonSchema)]
struct Access {
    /// Lets anyone use it, with no login.
    #[schemars(transform = field().risky(true, "allowPublicAccess makes the widget public: anyone can search its data with no login"))]
    allow_public_access: Option<bool>,
    /// The domains that may embed it.
    #[schemars(transform = field().unordered())]
    allowlisted_domains: Option<Vec<String>>,
    /// Serves it as a web app of its own.
    enable_web_app: Option<bool>,
    /// Its language, such as en-US.
    language_code: Option<String>,
    /// The workforce identity provider that users sign in with.
    workforce_identity_pool_provider: Option<String>,
}

#[derive(JsonSchema)]
struct Ui {
    /// Whether it only searches, answers too, or takes follow-up questions.
    #[schemars(transform = field().server_filled())]
    interaction_type: Option<Interaction>,
    /// What is shown under each result.
    #[schemars(transform = field().server_filled())]
    result_description_type: Option<ResultDescription>,
    /// The order of results, such as a field's name.
    default_search_request_order_by: Option<String>,
    /// Suggests queries while the user types.
    enable_autocomplete: Option<bool>,
    /// Searches while the user types.
    enable_search_as_you_type: Option<bool>,
    /// Leaves out explicit results.
    enable_safe_search: Option<bool>,
    /// Asks users to rate results.
    enable_quality_feedback: Option<bool>,
    /// Finds people too.
    enable_people_search: Option<bool>,
    /// Shows the button that creates an agent.
    enable_create_agent_button: Option<bool>,
    /// Summarizes pictures.
    enable_visual_content_summary: Option<bool>,
    /// Stops it from recording what users do.
    disable_user_events_collection: Option<bool>,
    /// How answers are generated.
    generative_answer_config: Option<GenerativeAnswers>,
    /// How each data store's results are shown.
    #[schemars(transform = field().server_filled())]
    data_store_ui_configs: Option<Vec<StoreUi>>,
}

#[derive(JsonSchema)]
struct GenerativeAnswers {
    /// The model.
    model_version: Option<String>,
    /// Instructions that come before each question.
    model_prompt_preamble: Option<String>,
    #[schemars(transform = from_config_map("modelPromptPreamble"))]
    model_prompt_preamble_from: Option<TextFrom>,
    /// The language of answers.
    language_code: Option<String>,
    /// How many results an answer draws on.
    #[schemars(transform = field().min(0).max(10))]
    result_count: Option<i32>,
    /// How often a question may be rephrased.
    #[schemars(transform = field().min(0).max(5))]
    max_rephrase_steps: Option<i32>,
    /// Where an answer's pictures come from.
    image_source: Option<ImageSource>,
    /// Suggests no further questions.
    disable_related_questions: Option<bool>,
    /// Doesn't answer attempts to mislead the model.
    ignore_adversarial_query: Option<bool>,
    /// Doesn't answer when the results fit badly.
    ignore_low_relevant_content: Option<bool>,
    /// Doesn't answer what is no question.
    ignore_non_answer_seeking_query: Option<bool>,
}

#[derive(JsonSchema)]
struct StoreUi {
    /// The data store's resource name.
    #[schemars(transform = full_name("collections/ID/dataStores/ID").server_filled())]
    name: Option<String>,
    #[schemars(transform = field().refers("name", &["DataStore"], Gives::Name))]
    name_ref: Option<ObjectReference>,
    /// The fields that users can filter by.
    facet_field: Option<Vec<Facet>>,
    /// Which field fills each part of a result, such as title or thumbnail.
    fields_ui_components_map: Option<BTreeMap<String, Component>>,
}

#[derive(JsonSchema)]
struct Facet {
    /// The field.
    field: String,
    /// Its label.
    display_name: Option<String>,
}

#[derive(JsonSchema)]
struct Component {
    /// The field.
    field: String,
    /// How it is written, such as "Price: {value}".
    display_template: Option<String>,
    /// The devices that show it.
    #[schemars(transform = field().unordered())]
    device_visibility: Option<Vec<Device>>,
}

#[derive(JsonSchema)]
struct Branding {
    /// The logo.
    logo: Option<Picture>,
}

#[derive(JsonSchema)]
struct Picture {
    /// The picture's address.
    url: Option<String>,
}

#[derive(JsonSchema)]
struct Homepage {
    /// Links on it.
    shortcuts: Option<Vec<Shortcut>>,
}

#[derive(JsonSchema)]
struct Shortcut {
    /// Its label.
    title: Option<String>,
    /// Its address.
    destination_uri: Option<String>,
    /// Its picture.
    icon: Option<Picture>,
}

wire_enum!(Interaction: INTERACTION_TYPE_UNSPECIFIED SEARCH_ONLY SEARCH_WITH_ANSWER SEARCH_WITH_FOLLOW_UPS);
wire_enum!(ResultDescription: RESULT_DISPLAY_TYPE_UNSPECIFIED SNIPPET EXTRACTIVE_ANSWER);
wire_enum!(ImageSource: IMAGE_SOURCE_UNSPECIFIED ALL_AVAILABLE_SOURCES CORPUS_IMAGE_ONLY FIGURE_GENERATION_ONLY);
wire_enum!(Device: MOBILE DESKTOP);
