//! The spec fields that every kind has: where the resource is, and how it is managed.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use crate::model::resource::{BadName, ResourceName};
use crate::model::schema::FieldAttributes;
use crate::model::schema::field::field;

pub const DEFAULT_COLLECTION: &str = "default_collection";
pub const DEFAULT_ASSISTANT: &str = "default_assistant";
const DEFAULT_HISTORY_LIMIT: u32 = 10;
pub const ID_PATTERN: &str = "^[a-z0-9][a-z0-9_-]{0,62}$";
pub const ID_FORM: &str =
    "at most 63 lower-case letters, digits, '-' and '_', starting with a letter or digit";
pub const LOCATION_PATTERN: &str = "^[a-z][a-z0-9-]*[a-z0-9]$";
pub const LOCATION_FORM: &str = "a location such as global, eu or us-central1";
pub const PROJECT_PATTERN: &str =
    "^(([a-z0-9][a-z0-9.-]*:)?[a-z]([a-z0-9-]{0,28}[a-z0-9])?|[1-9][0-9]{0,18})$";
pub const PROJECT_FORM: &str = "a project id such as acme-prod, or a project number";

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Common {
    /// The Google Cloud project, by id or number.
    #[serde(deserialize_with = "text_or_number")]
    #[schemars(schema_with = "project_schema", transform = field().identity().max(100).pattern(PROJECT_PATTERN, PROJECT_FORM))]
    pub project: String,
    /// Where the resource lives, such as global, us or eu. It also selects the API host.
    #[serde(default = "global")]
    #[schemars(transform = field().identity().max(40).pattern(LOCATION_PATTERN, LOCATION_FORM))]
    pub location: String,
    /// The collection that holds the resource.
    #[serde(default = "default_collection")]
    #[schemars(transform = field().identity().max(63).pattern(ID_PATTERN, ID_FORM))]
    pub collection: String,
    /// The resource's id, which is the last part of its resource name in Google.
    #[schemars(transform = field().max(63).pattern(ID_PATTERN, ID_FORM))]
    pub id: Option<String>,
    #[schemars(skip)]
    pub engine: Option<String>,
    #[schemars(skip)]
    pub assistant: Option<String>,
    #[schemars(skip)]
    pub agent: Option<String>,
    #[schemars(skip)]
    pub data_store: Option<String>,
    #[schemars(skip)]
    pub role: Option<String>,
    #[serde(default)]
    #[schemars(skip)]
    pub exclusive: bool,
    #[serde(default)]
    #[schemars(skip)]
    pub replace_params: bool,
    /// Enforce makes Google match the manifest. Observe never writes to Google and reports drift.
    #[serde(default)]
    #[schemars(extend("default" = "Enforce"))]
    pub management_policy: ManagementPolicy,
    /// Adopt takes over a resource that already exists in Google. With Never, the object reports a conflict instead.
    #[serde(default)]
    #[schemars(extend("default" = "Adopt"))]
    pub adoption_policy: AdoptionPolicy,
    /// Whether deleting this object deletes the resource in Google (Delete) or leaves it (Orphan). If unset, the
    /// resource is deleted only if this object created it and it holds nothing but settings. One that holds data, such
    /// as an engine, an assistant or a data store, is left.
    pub deletion_policy: Option<DeletionPolicy>,
    /// Stops all calls to Google for this object until cleared.
    #[serde(default)]
    pub suspend: bool,
    /// Time between drift checks, such as 30s or 1h30m; at least one second is used. Defaults to the operator's
    /// --interval.
    #[schemars(transform = duration())]
    pub interval: Option<String>,
    /// How many changes `deop history` keeps for this object. The default is 10, and 0 keeps none.
    #[schemars(transform = field().min(0).max(1000))]
    pub revision_history_limit: Option<u32>,
    /// The paths of fields that may be changed outside deop, such as generationConfig.defaultModelId. deop sends such a
    /// field when the manifest changes it, and never repairs it. A path covers everything below it.
    #[serde(default)]
    #[schemars(transform = field().max(100))]
    #[expect(
        dead_code,
        reason = "it is here for the schema; the diff reads it from the spec"
    )]
    ignore_drift: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum ManagementPolicy {
    #[default]
    Enforce,
    Observe,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
pub enum AdoptionPolicy {
    #[default]
    Adopt,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Orphan,
}

impl Common {
    pub fn observes(&self) -> bool {
        self.management_policy == ManagementPolicy::Observe
    }

    pub fn history_limit(&self) -> usize {
        self.revision_history_limit.unwrap_or(DEFAULT_HISTORY_LIMIT) as usize
    }

    pub fn root(&self) -> Result<ResourceName, BadName> {
        ResourceName::root(&self.project, &self.location)
    }

    pub fn interval(&self) -> Option<Duration> {
        read_duration(self.interval.as_deref()?)
    }
}

pub fn duration() -> FieldAttributes {
    field().max(32).pattern(
        "^([0-9]{1,6}(ms|s|m|h))+$",
        "a duration such as 30s, 5m or 1h30m",
    )
}

/// A shorter duration than one second is raised to that.
pub fn read_duration(written: &str) -> Option<Duration> {
    let duration = humantime::parse_duration(written).ok()?;
    Some(duration.max(Duration::from_secs(1)))
}

fn global() -> String {
    "global".into()
}

fn default_collection() -> String {
    DEFAULT_COLLECTION.into()
}

pub fn project_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-int-or-string": true, "minimum": 1})
}

pub fn text_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "project must be a project id or number")]
    enum Project {
        Text(String),
        Number(u64),
    }
    Ok(match Project::deserialize(deserializer)? {
        Project::Text(text) => text,
        Project::Number(number) => number.to_string(),
    })
}
