//! The imports, types and field attributes that the kinds share.

pub use std::collections::BTreeMap;

pub use schemars::JsonSchema;
pub use serde_json::{Value, json};

pub use crate::model::api::spec::DEFAULT_ASSISTANT;
use crate::model::api::spec::{ID_FORM, ID_PATTERN};
pub use crate::model::api::status::SyncState;
pub use crate::model::json::{entries, items, text};
pub use crate::model::resource::address::{
    Address, DEFAULT_GRACE, Naming, Parent, Recognition, UniqueTitle,
};
pub use crate::model::resource::health::{Health, Readiness};
pub use crate::model::resource::kind::{Answers, Automatic, Holds, Kind};
pub use crate::model::resource::members::Members;
pub use crate::model::resource::methods::{Create, Delete, List, Methods, Read, Update};
pub use crate::model::resource::name::ResourceName;
pub use crate::model::resource::service::Service;
use crate::model::schema::Definition;
pub use crate::model::schema::build::define;
pub use crate::model::schema::field::{FieldAttributes, field, free_object};
pub use crate::model::schema::field_schema::{Gives, Merge, Source};

/// The kinds of engine share one collection, and differ in their solution type.
pub fn engine(definition: Definition, solution_type: &'static str) -> Kind {
    let address = Address::new(&[Parent::Collection], "engines");
    let methods = Methods {
        list: List::Whole,
        ..Methods::standard(Some("engineId"))
    };
    Kind {
        marker: Some(("solutionType", solution_type)),
        created_after: &["CmekConfig"],
        output_only: &[
            "associatedAgentRegistry",
            "chatEngineMetadata",
            "cmekConfig",
            "delayedGlobalFeatureToggleStateAllowed",
            "effectiveFeatures",
            "recommendationMetadata",
        ],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

pub fn resource_id() -> FieldAttributes {
    field().pattern(ID_PATTERN, ID_FORM)
}

pub fn parent_id() -> FieldAttributes {
    resource_id().max(63).local().identity()
}

/// A resource name under a project and location, such as `reasoningEngines/ID`.
pub fn full_name(tail: &str) -> FieldAttributes {
    let part = "[A-Za-z0-9_.:-]+";
    let pattern = format!(
        "^projects/{part}/locations/{part}/{}$",
        tail.replace("ID", part)
    );
    field().pattern(
        &pattern,
        &format!("projects/PROJECT/locations/LOCATION/{tail}"),
    )
}

pub fn from_config_map(of: &str) -> FieldAttributes {
    field().fills(of, Source::ConfigMap)
}

/// Google can't take the last data stores from an engine.
pub fn data_store_ids() -> FieldAttributes {
    resource_id().unordered().never_cleared()
}

pub fn data_store_refs() -> FieldAttributes {
    field().refers("dataStoreIds", &["DataStore"], Gives::Id)
}

pub fn data_connector_refs() -> FieldAttributes {
    field().refers("dataStoreIds", &["DataConnector"], Gives::DataStores)
}

/// Google's samples send it with every create of an engine.
pub fn engine_vertical() -> FieldAttributes {
    field().immutable().assumed("GENERIC").on_create("GENERIC")
}

pub fn solution_type() -> FieldAttributes {
    field()
        .immutable()
        .assumed("SOLUTION_TYPE_SEARCH")
        .on_create("SOLUTION_TYPE_SEARCH")
}

pub fn reasoning_engine_ref() -> FieldAttributes {
    field().refers("reasoningEngine", &["ReasoningEngine"], Gives::Name)
}

/// The name that people see. If left out, the resource is created with the object's name.
#[derive(JsonSchema)]
#[schemars(transform = field().min(1).max(MAX).never_cleared())]
pub struct DisplayName<const MAX: i64>(String);

#[derive(JsonSchema)]
#[schemars(transform = field().min(1))]
pub struct NonEmptyString(String);

#[derive(JsonSchema)]
pub struct ObjectReference {
    /// The object's name, in this namespace.
    #[schemars(transform = field().min(1).max(253))]
    name: String,
}

#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["engine", "engineRef", "dataStore", "dataStoreRef"]))]
pub struct EngineOrDataStore(EngineAndDataStore);

/// The fields of `EngineOrDataStore`, for a kind that has a further choice.
#[derive(JsonSchema)]
pub struct EngineAndDataStore {
    /// The id in Google of the engine that it belongs to.
    #[schemars(transform = parent_id())]
    engine: Option<String>,
    /// The engine object that it belongs to.
    #[schemars(transform = field().identity().refers("engine", ENGINE_KINDS, Gives::Parent))]
    engine_ref: Option<EngineReference<AnyEngineKind>>,
    /// The id in Google of the data store that it belongs to.
    #[schemars(transform = parent_id())]
    data_store: Option<String>,
    /// The DataStore object that it belongs to.
    #[schemars(transform = field().identity().refers("dataStore", &["DataStore"], Gives::Parent))]
    data_store_ref: Option<ObjectReference>,
}

pub const ENGINE_KINDS: &[&str] = &[
    "SearchEngine",
    "AiModeEngine",
    "ChatEngine",
    "RecommendationEngine",
];
wire_enum!(AnyEngineKind: SearchEngine AiModeEngine ChatEngine RecommendationEngine);

#[derive(JsonSchema)]
pub struct EngineReference<Kinds> {
    /// The object's name, in this namespace.
    #[schemars(transform = field().min(1).max(253))]
    name: String,
    /// The object's kind. It is needed only if engines of several kinds have that name.
    kind: Option<Kinds>,
}

#[derive(JsonSchema)]
pub struct UnderDataStore {
    /// The id in Google of the data store that it belongs to.
    #[schemars(transform = parent_id())]
    data_store: String,
    /// The DataStore object that it belongs to.
    #[schemars(transform = field().identity().refers("dataStore", &["DataStore"], Gives::Parent))]
    data_store_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
#[schemars(transform = field().at_most_one_of(&["assistant", "assistantRef"]))]
pub struct UnderAssistant {
    /// The id in Google of the engine that it belongs to.
    #[schemars(transform = parent_id())]
    engine: String,
    /// The id in Google of the assistant under that engine. Defaults to default_assistant.
    #[schemars(transform = parent_id())]
    assistant: Option<String>,
    /// The Assistant object that it belongs to.
    #[schemars(transform = field().identity().refers("engine", &["Assistant"], Gives::Parent))]
    assistant_ref: Option<ObjectReference>,
}

#[derive(JsonSchema)]
pub struct EngineFields {
    display_name: Option<DisplayName<1024>>,
    /// The ids in Google of the attached data stores, in any order.
    /// With those of the references, they can be changed later only from none or several to several.
    #[schemars(transform = data_store_ids())]
    data_store_ids: Option<Vec<String>>,
    #[schemars(transform = data_store_refs())]
    data_store_refs: Option<Vec<ObjectReference>>,
    /// The kind of content; it must be that of the data stores. If left out, it is created with GENERIC. Fixed once
    /// created.
    #[schemars(transform = engine_vertical())]
    industry_vertical: Option<IndustryVertical>,
    /// General information about the app.
    common_config: Option<CommonConfig>,
}

#[derive(JsonSchema)]
pub struct EncryptionFields {
    /// The resource name of the key that encrypts it, if not the default one. Used only when the resource is created.
    #[schemars(transform = full_name("cmekConfigs/ID").create_parameter())]
    cmek_config_name: Option<String>,
    #[schemars(transform = field().refers("cmekConfigName", &["CmekConfig"], Gives::Name))]
    cmek_config_ref: Option<ObjectReference>,
    /// Leaves it without a key of yours, even if the location has a default one. Used only when the resource is
    /// created.
    #[schemars(transform = field().create_parameter())]
    disable_cmek: Option<bool>,
}

#[derive(JsonSchema)]
pub struct TextFrom {
    /// A key of a ConfigMap in this namespace.
    config_map_key_ref: KeyReference,
}

#[derive(JsonSchema)]
pub struct KeyReference {
    /// The object's name, in this namespace.
    #[schemars(transform = field().max(253).pattern("^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", "a Kubernetes object name"))]
    name: String,
    /// The key that holds the value.
    #[schemars(transform = field().min(1).max(253))]
    key: String,
}

#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["uri", "content"]))]
pub struct Image {
    /// The image's address.
    uri: Option<String>,
    /// The image file, in base64.
    content: Option<String>,
}

#[derive(JsonSchema)]
pub struct DataProtectionPolicy {
    /// Scanning by Sensitive Data Protection.
    sensitive_data_protection_policy: Option<SensitiveDataProtectionPolicy>,
}

#[derive(JsonSchema)]
struct SensitiveDataProtectionPolicy {
    /// The content policy's resource name.
    policy: Option<String>,
}

#[derive(JsonSchema)]
pub struct CommonConfig {
    /// The organization behind the app, which can help the model's answers.
    company_name: Option<String>,
}

#[derive(JsonSchema)]
pub struct ObservabilityConfig {
    /// Turns on traces and logs. The other settings count only when this is true.
    #[schemars(transform = field().server_filled())]
    observability_enabled: Option<bool>,
    /// Also logs prompts and responses.
    sensitive_logging_enabled: Option<bool>,
    /// Logs who asked, even without sensitive logging.
    user_principal_logging_enabled: Option<bool>,
    /// The Cloud Storage bucket for files that agents produce.
    artifact_gcs_bucket: Option<String>,
}

wire_enum!(IndustryVertical: INDUSTRY_VERTICAL_UNSPECIFIED GENERIC MEDIA HEALTHCARE_FHIR);

wire_enum!(SolutionType: SOLUTION_TYPE_UNSPECIFIED SOLUTION_TYPE_RECOMMENDATION SOLUTION_TYPE_SEARCH
    SOLUTION_TYPE_CHAT SOLUTION_TYPE_GENERATIVE_CHAT SOLUTION_TYPE_AI_MODE);
wire_enum!(SubscriptionTier: SUBSCRIPTION_TIER_UNSPECIFIED SUBSCRIPTION_TIER_SEARCH
    SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT SUBSCRIPTION_TIER_NOTEBOOK_LM SUBSCRIPTION_TIER_FRONTLINE_WORKER
    SUBSCRIPTION_TIER_AGENTSPACE_STARTER SUBSCRIPTION_TIER_AGENTSPACE_BUSINESS SUBSCRIPTION_TIER_ENTERPRISE
    SUBSCRIPTION_TIER_ENTERPRISE_EMERGING SUBSCRIPTION_TIER_EDU SUBSCRIPTION_TIER_EDU_PRO
    SUBSCRIPTION_TIER_EDU_EMERGING SUBSCRIPTION_TIER_EDU_PRO_EMERGING SUBSCRIPTION_TIER_FRONTLINE_STARTER
    SUBSCRIPTION_TIER_CONSUMPTION_ONLY SUBSCRIPTION_TIER_EDU_GOV_EMERGING);

#[derive(JsonSchema)]
pub struct Date {
    /// The year.
    #[schemars(transform = field().min(1).max(9999))]
    year: i32,
    /// The month.
    #[schemars(transform = field().min(1).max(12))]
    month: i32,
    /// The day.
    #[schemars(transform = field().min(1).max(31))]
    day: i32,
}
