//! The ServingConfig kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("ServingConfig", "servingconfigs").with::<EngineOrDataStore>();
    let address = Address::new(&[Parent::Engine, Parent::DataStore], "servingConfigs");
    let methods = Methods::standard(Some("servingConfigId"));
    Kind {
        used_by: &["engines"],
        automatic: Automatic {
            includes: Some(is_made_by_google),
            ..Automatic::default()
        },
        ..Kind::new(definition, address, methods, Holds::Settings)
    }
}

fn is_made_by_google(name: &ResourceName, solution_type: &Value) -> bool {
    match solution_type.as_str() {
        Some("SOLUTION_TYPE_RECOMMENDATION") => name.id() == name.parent().id(),
        Some("SOLUTION_TYPE_AI_MODE") => name.id() == "default_agent_answer",
        Some(_) => name.id() == "default_search",
        None => ["default_search", "default_agent_answer"].contains(&name.id()),
    }
}

fn control_refs(ids: &str) -> FieldAttributes {
    field().max(100).refers(ids, &["Control"], Gives::Id)
}

/// Which controls and ranking a search uses. To adopt the one that Google makes, use the id default_search, or under a
/// RecommendationEngine that engine's id.
#[derive(JsonSchema)]
struct Spec {
    display_name: Option<DisplayName<128>>,
    /// The kind of app. If left out, it is created with SOLUTION_TYPE_SEARCH. Fixed once created.
    #[schemars(transform = solution_type())]
    solution_type: Option<SolutionType>,
    /// The ids in Google of its boost controls.
    #[schemars(transform = resource_id().max(20))]
    boost_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("boostControlIds"))]
    boost_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its filter controls.
    #[schemars(transform = resource_id().max(20))]
    filter_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("filterControlIds"))]
    filter_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its redirect controls, of which the first that fits applies.
    #[schemars(transform = resource_id().max(100))]
    redirect_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("redirectControlIds"))]
    redirect_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its synonyms controls.
    #[schemars(transform = resource_id().max(100))]
    synonyms_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("synonymsControlIds"))]
    synonyms_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its one-way synonyms controls.
    #[schemars(transform = resource_id().max(100))]
    oneway_synonyms_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("onewaySynonymsControlIds"))]
    oneway_synonyms_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its promote controls.
    #[schemars(transform = resource_id().max(100))]
    promote_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("promoteControlIds"))]
    promote_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its controls that keep terms apart.
    #[schemars(transform = resource_id().max(100))]
    dissociate_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("dissociateControlIds"))]
    dissociate_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its controls that replace terms, in order.
    #[schemars(transform = resource_id().max(100))]
    replacement_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("replacementControlIds"))]
    replacement_control_refs: Option<Vec<ObjectReference>>,
    /// The ids in Google of its controls that ignore terms.
    #[schemars(transform = resource_id().max(100))]
    ignore_control_ids: Option<Vec<String>>,
    #[schemars(transform = control_refs("ignoreControlIds"))]
    ignore_control_refs: Option<Vec<ObjectReference>>,
    /// A formula that orders results, such as 0.8 * relevance_score.
    ranking_expression: Option<String>,
    /// Whether results follow the user's earlier behaviour.
    personalization_spec: Option<Personalization>,
    /// For recommendations: how varied they are, such as medium-diversity.
    diversity_level: Option<String>,
    /// For recommendations: the model that serves them.
    model_id: Option<String>,
    /// For media recommendations: what is moved down.
    media_config: Option<MediaConfig>,
}

#[derive(JsonSchema)]
struct Personalization {
    /// AUTO lets Google decide.
    mode: Option<PersonalizationMode>,
}

#[derive(JsonSchema)]
struct MediaConfig {
    /// The user event after which an item is moved down, such as media-complete.
    demotion_event_type: Option<String>,
    /// How many days back such events count.
    #[schemars(transform = field().min(0))]
    demote_content_watched_past_days: Option<i32>,
    /// The share of an item that counts as watched, up to 1.
    #[schemars(transform = field().min(0).max(1))]
    content_watched_percentage_threshold: Option<f32>,
    /// The seconds of an item that count as watched.
    #[schemars(transform = field().min(0))]
    content_watched_seconds_threshold: Option<f32>,
    /// Items that are older than this many days are moved down.
    #[schemars(transform = field().min(0))]
    content_freshness_cutoff_days: Option<i32>,
}

wire_enum!(PersonalizationMode: MODE_UNSPECIFIED AUTO DISABLED);
