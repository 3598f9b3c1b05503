//! A kind as data: all that the lifecycle and `export` know about it.

use serde_json::Value;

use super::address::Address;
use super::grant::Grant;
use super::methods::Methods;
use super::name::ResourceName;
use crate::api::problem::Reason;
use crate::schema::Definition;

pub struct Kind {
    pub definition: Definition,
    pub address: Address,
    pub methods: Methods,
    pub holds: Holds,
    /// The field and value that tell this kind from others in its collection.
    pub marker: Option<(&'static str, &'static str)>,
    /// How it takes questions. A kind that does has `spec.verify`.
    pub answers: Option<Answers>,
    pub health: Option<fn(&Value) -> Health>,
    pub grant: Option<Grant>,
    /// Google's quota per project and location, where it is small enough to matter.
    pub writes_per_minute: Option<u32>,
    /// A child that Google makes along with a resource that has these fields.
    pub implies: Option<fn(&Value) -> Option<Implied>>,
    /// A field that marks a resource as Google's own.
    pub built_in_if: Option<&'static str>,
    /// Top-level fields that only Google sets, beside the name and times.
    pub output_only: &'static [&'static str],
}

/// What is lost when a resource is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    /// Nothing that the manifest can't make again.
    Settings,
    /// Users' data, so it is left in Google unless `deletionPolicy` says `Delete`.
    Data,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answers {
    Assist,
    /// `predefined_agent` is set where agentic retrieval must be asked for with each query.
    Serve {
        config: &'static str,
        predefined_agent: bool,
    },
}

/// What a resource says of its own deployment.
#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub deployed: bool,
    pub state: String,
    pub message: String,
    /// Why the object can't be Ready in this state.
    pub holds_back: Option<Reason>,
}

pub struct Implied {
    pub collection: &'static str,
    pub id: &'static str,
    pub resource: Value,
}

impl std::ops::Deref for Kind {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.definition
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl std::fmt::Debug for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

impl Kind {
    /// Takes the choices that every kind must make. The other fields are extras that most kinds lack.
    pub fn new(definition: Definition, address: Address, methods: Methods, holds: Holds) -> Self {
        Self {
            definition,
            address,
            methods,
            holds,
            marker: None,
            answers: None,
            health: None,
            grant: None,
            writes_per_minute: None,
            implies: None,
            built_in_if: None,
            output_only: &[],
        }
    }

    /// Whether a resource from this kind's collection is of this kind.
    pub fn matches(&self, resource: &Value) -> bool {
        self.marker
            .is_none_or(|(field, value)| resource[field] == value)
    }

    pub fn is_built_in(&self, resource: &Value) -> bool {
        self.built_in_if
            .is_some_and(|field| resource.get(field).is_some())
    }

    /// Whether a top-level field is Google's to set, or follows from the kind.
    pub fn sets_itself(&self, field: &str) -> bool {
        self.is_output_only(field) || self.marker.is_some_and(|(marker, _)| marker == field)
    }

    pub fn is_output_only(&self, field: &str) -> bool {
        ["name", "createTime", "updateTime"].contains(&field) || self.output_only.contains(&field)
    }

    /// The field by which a person would recognize a resource.
    pub fn title_field(&self) -> &'static str {
        self.address
            .recognition()
            .map_or("displayName", |recognition| recognition.field)
    }

    pub fn has_predefined_agent(&self) -> bool {
        matches!(
            self.answers,
            Some(Answers::Serve {
                predefined_agent: true,
                ..
            })
        )
    }

    pub fn serving_config(&self, name: &ResourceName) -> Option<ResourceName> {
        let Some(Answers::Serve { config, .. }) = self.answers else {
            return None;
        };
        name.child("servingConfigs", config).ok()
    }
}
