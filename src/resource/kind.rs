//! A kind as data: all that the generic reconciler, `plan` and `export` know about it.

use std::time::Duration;

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::api::problem::Reason;
use crate::api::spec::{Common, DEFAULT_ASSISTANT};
use crate::api::{GROUP, VERSION};
use crate::resource::name::{BadName, ResourceName, Service};
use crate::schema::shape::Shape;

/// What the API server knows about a kind.
#[derive(Debug, Default)]
pub struct Definition {
    pub name: &'static str,
    pub plural: &'static str,
    pub cluster_scoped: bool,
    /// The OpenAPI schema of a whole object, with deop's notes on each field.
    pub schema: Value,
    /// The same schema, parsed.
    pub root: Shape,
}

impl Definition {
    pub fn spec(&self) -> &Shape {
        &self.root.properties["spec"]
    }

    pub fn api_resource(&self) -> ApiResource {
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(GROUP, VERSION, self.name),
            self.plural,
        )
    }
}

#[derive(Debug, Default)]
pub struct Kind {
    pub definition: Definition,
    pub service: Service,
    /// The REST collection, such as `engines`.
    pub collection: &'static str,
    pub parent: Parent,
    pub naming: Naming,
    /// Holds users' data, so it is left in Google unless `deletionPolicy` says `Delete`.
    pub holds_data: bool,
    /// The field and value that tell this kind from others in its collection.
    pub marker: Option<(&'static str, &'static str)>,
    /// How it takes questions. A kind that does has `spec.verify`.
    pub answers: Option<Answers>,
    pub health: Option<fn(&Value) -> Health>,
    pub grant: Option<Grant>,
    /// Google's quota per project and location, where it is small enough to matter.
    pub writes_per_minute: Option<u32>,
    /// A child that Google makes along with a resource created from this body.
    pub implies: Option<fn(&Value) -> Option<Implied>>,
    /// Marks a resource that is Google's own, which `export` skips.
    pub built_in_if: Option<&'static str>,
    /// Top-level fields that only Google sets, beside the name and times.
    pub output_only: &'static [&'static str],
    pub delete_query: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Parent {
    Location,
    #[default]
    Collection,
    Engine,
    Assistant,
}

#[derive(Clone, Copy, Debug)]
pub enum Naming {
    /// The caller picks the id and passes it in this query parameter.
    Chosen { parameter: &'static str },
    /// Google picks the id. A create with no known result is awaited for `grace`, then sent again.
    Server {
        uid_label: Option<&'static str>,
        grace: Duration,
    },
}

impl Default for Naming {
    fn default() -> Self {
        Self::Server {
            uid_label: None,
            grace: DEFAULT_GRACE,
        }
    }
}

const DEFAULT_GRACE: Duration = Duration::from_secs(30);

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
pub struct Health {
    pub deployed: bool,
    pub state: String,
    pub message: String,
    /// Why the object can't be Ready in this state.
    pub holds_back: Option<Reason>,
}

/// A project role for one of Google's service agents, given when the spec's `field` is true.
#[derive(Clone, Copy, Debug)]
pub struct Grant {
    pub field: &'static str,
    pub role: &'static str,
    pub agent_domain: &'static str,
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

impl Kind {
    pub fn is_server_named(&self) -> bool {
        matches!(self.naming, Naming::Server { .. })
    }

    pub fn uid_label(&self) -> Option<&'static str> {
        if let Naming::Server { uid_label, .. } = self.naming {
            uid_label
        } else {
            None
        }
    }

    /// How long a create with no known result may still take effect.
    pub fn grace(&self) -> Duration {
        if let Naming::Server { grace, .. } = self.naming {
            grace
        } else {
            DEFAULT_GRACE
        }
    }

    /// Whether a resource from this kind's collection is of this kind.
    pub fn matches(&self, resource: &Value) -> bool {
        self.marker
            .is_none_or(|(field, value)| resource[field] == value)
    }

    /// Whether a top-level field is Google's to set, or follows from the kind.
    pub fn sets_itself(&self, field: &str) -> bool {
        ["name", "createTime", "updateTime"].contains(&field)
            || self.output_only.contains(&field)
            || self.marker.is_some_and(|(marker, _)| marker == field)
    }

    /// The resource that this kind is created under. It fails while a reference to the parent is unresolved.
    pub fn parent_name(&self, common: &Common) -> Result<ResourceName, BadName> {
        let levels = [
            ("collections", common.collection.as_str()),
            ("engines", common.engine.as_deref().unwrap_or_default()),
            (
                "assistants",
                common.assistant.as_deref().unwrap_or(DEFAULT_ASSISTANT),
            ),
        ];
        let mut levels = levels.into_iter().take(self.parent as usize);
        levels.try_fold(common.root()?, |name, (collection, id)| {
            name.child(collection, id)
        })
    }

    /// The id that the manifest gives the resource, if it gives one.
    pub fn id<'a>(&self, common: &'a Common, object_name: &'a str) -> Option<&'a str> {
        common
            .id
            .as_deref()
            .or((!self.is_server_named()).then_some(object_name))
    }

    /// The cloud name, where the manifest alone settles it.
    pub fn written_name(&self, common: &Common, object_name: &str) -> Option<ResourceName> {
        self.parent_name(common)
            .ok()?
            .child(self.collection, self.id(common, object_name)?)
            .ok()
    }

    pub fn serving_config(&self, name: &ResourceName) -> Option<ResourceName> {
        let Some(Answers::Serve { config, .. }) = self.answers else {
            return None;
        };
        name.child("servingConfigs", config).ok()
    }
}
