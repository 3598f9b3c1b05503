//! Types and notes that several kinds use.

use schemars::JsonSchema;

use crate::api::spec::{ID_FORM, ID_PATTERN};
pub use crate::resource::address::{Address, DEFAULT_GRACE, Naming, Parent, Recognition};
pub use crate::resource::kind::{Answers, Holds, Kind};
pub use crate::resource::methods::{Delete, List, Methods};
pub use crate::resource::service::Service;
pub use crate::schema::build::define;
pub use crate::schema::field::{Field, field};
pub use crate::schema::shape::{Gives, Source};

pub fn display_name(max: i64) -> Field {
    field().min(1).max(max).never_cleared()
}

pub fn cloud_id() -> Field {
    field().pattern(ID_PATTERN, ID_FORM)
}

pub fn parent_id() -> Field {
    cloud_id().max(63).local().identity()
}

/// A name under a project and location, such as `reasoningEngines/ID`.
pub fn full_name(tail: &str) -> Field {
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

pub fn prompt_twin(of: &str) -> Field {
    field().fills(of, Source::ConfigMap)
}

pub fn data_store_refs() -> Field {
    field().refers("dataStoreIds", &["DataStore"], Gives::Id)
}

pub fn reasoning_engine_ref() -> Field {
    field().refers("reasoningEngine", &["ReasoningEngine"], Gives::Name)
}

#[derive(JsonSchema)]
pub struct Reference {
    /// The object's name, in this namespace.
    #[schemars(transform = field().min(1).max(253))]
    name: String,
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

pub const ENGINES: Address = Address {
    service: Service::DiscoveryEngine,
    parents: &[Parent::Collection],
    path: "engines",
    naming: Naming::Chosen { default: None },
};

pub const ENGINE_METHODS: Methods = Methods {
    list: List::Whole,
    ..Methods::standard(Some("engineId"))
};

pub const ENGINE_OUTPUTS: &[&str] = &[
    "associatedAgentRegistry",
    "chatEngineMetadata",
    "cmekConfig",
    "delayedGlobalFeatureToggleStateAllowed",
    "effectiveFeatures",
    "recommendationMetadata",
];
