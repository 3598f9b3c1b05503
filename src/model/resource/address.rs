//! Where a kind's resources are, and who names them.

use std::time::Duration;

use serde_json::Value;

use super::{BadName, ResourceName, Service};
use crate::model::api::Common;
use crate::model::api::spec::DEFAULT_ASSISTANT;

/// How long a write with no known result may still take effect, unless the kind says otherwise.
pub const DEFAULT_GRACE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub service: Service,
    /// The possible parents. If there are several, the spec chooses one.
    pub parents: &'static [Parent],
    /// The words between the parent and the id, such as `engines` or `siteSearchEngine/targetSites`.
    /// For a singleton, its own word.
    pub path: &'static str,
    pub naming: Naming,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Parent {
    Location,
    Collection,
    Engine,
    Assistant,
    Agent,
    DataStore,
    UserStore,
}

#[derive(Clone, Copy, Debug)]
pub enum Naming {
    /// The manifest gives the id. Without a default of the kind's, that is the object's name.
    Chosen { default: Option<&'static str> },
    /// There is one under each parent, and it has no id.
    Singleton,
    /// The manifest gives the id of a collection, and the resource is a singleton in that.
    OfItsCollection,
    /// Google picks the id, so a create that is sent twice makes two.
    Assigned(Recognition),
}

/// How to find a resource whose id Google picked, as when the reply to its create was lost.
#[derive(Clone, Copy, Debug)]
pub struct Recognition {
    /// The field to search by, which we call the resource's title.
    pub field: &'static str,
    /// Set if no two resources can have the same title, so that a match is proof.
    pub unique_title: Option<UniqueTitle>,
    /// The label that takes the uid of the object that made it, if the resource has labels.
    pub uid_label: Option<&'static str>,
    /// How long a create with no reply may still take effect.
    pub grace: Duration,
}

/// How to compare a spec with a resource, for a kind whose titles are unique.
#[derive(Clone, Copy, Debug)]
pub struct UniqueTitle {
    /// The title that Google will return for a spec.
    pub of_spec: fn(&Value) -> String,
    /// Normalizes a title for comparison.
    pub normalize: fn(&str) -> String,
}

impl Parent {
    /// The collection that such a parent is in.
    pub fn collection(self) -> &'static str {
        match self {
            Self::Location => "locations",
            Self::Collection => "collections",
            Self::Engine => "engines",
            Self::Assistant => "assistants",
            Self::Agent => "agents",
            Self::DataStore => "dataStores",
            Self::UserStore => "userStores",
        }
    }

    /// `None` where the spec doesn't give the ids.
    pub fn name(self, common: &Common) -> Option<ResourceName> {
        let (above, id) = match self {
            Self::Location => return common.root().ok(),
            Self::Collection => (Self::Location, common.collection.as_str()),
            Self::Engine => (Self::Collection, common.engine.as_deref()?),
            Self::DataStore => (Self::Collection, common.data_store.as_deref()?),
            Self::UserStore => (Self::Location, super::seats::USER_STORE),
            Self::Agent => (Self::Assistant, common.agent.as_deref()?),
            Self::Assistant => {
                let id = common.assistant.as_deref().unwrap_or(DEFAULT_ASSISTANT);
                (Self::Engine, id)
            }
        };
        above.name(common)?.child(self.collection(), id).ok()
    }
}

impl Address {
    /// The usual case: a collection of Discovery Engine in which the manifest chooses the id.
    pub fn new(parents: &'static [Parent], path: &'static str) -> Self {
        Self {
            service: Service::DiscoveryEngine,
            parents,
            path,
            naming: Naming::Chosen { default: None },
        }
    }

    pub fn in_service(self, service: Service) -> Self {
        Self { service, ..self }
    }

    pub fn named(self, naming: Naming) -> Self {
        Self { naming, ..self }
    }

    pub fn with_default_id(self, id: &'static str) -> Self {
        self.named(Naming::Chosen { default: Some(id) })
    }

    /// The last word of the path.
    pub fn collection(&self) -> &'static str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn recognition(&self) -> Option<Recognition> {
        match self.naming {
            Naming::Assigned(recognition) => Some(recognition),
            _ => None,
        }
    }

    pub fn unique_title(&self) -> Option<UniqueTitle> {
        self.recognition()?.unique_title
    }

    pub fn is_assigned(&self) -> bool {
        self.recognition().is_some()
    }

    pub fn uid_label(&self) -> Option<&'static str> {
        self.recognition()?.uid_label
    }

    /// The parent that a spec gives by ids; `None` where it gives a reference instead.
    pub fn written_parent(&self, common: &Common) -> Option<ResourceName> {
        self.parents.iter().find_map(|parent| parent.name(common))
    }

    /// The resource's id, if the manifest determines it.
    pub fn written_id<'a>(&self, common: &'a Common, object_name: &'a str) -> Option<&'a str> {
        let id = common.id.as_deref();
        match self.naming {
            Naming::Chosen { default } => id.or(default).or(Some(object_name)),
            Naming::OfItsCollection => id.or(Some(object_name)),
            Naming::Singleton => Some(self.path),
            // It is found by its title, because it gets another id when it is created again.
            Naming::Assigned(Recognition {
                unique_title: Some(_),
                ..
            }) => None,
            Naming::Assigned(_) => id,
        }
    }

    pub fn name(&self, parent: &ResourceName, id: &str) -> Result<ResourceName, BadName> {
        match (self.naming, self.path.split_once('/')) {
            (Naming::Singleton, _) => parent.singleton(self.path),
            (Naming::OfItsCollection, _) => parent.child("collections", id)?.singleton(self.path),
            (_, Some((between, collection))) => parent.singleton(between)?.child(collection, id),
            (_, None) => parent.child(self.path, id),
        }
    }

    /// With [`Self::id_of`], the reverse of [`Self::name`].
    pub fn parent_of(&self, name: &ResourceName) -> ResourceName {
        match self.naming {
            Naming::OfItsCollection => name.parent().parent(),
            _ => self
                .path
                .split('/')
                .fold(name.clone(), |name, _| name.parent()),
        }
    }

    /// `None` for a singleton.
    pub fn id_of<'a>(&self, name: &'a ResourceName) -> Option<&'a str> {
        match self.naming {
            Naming::Singleton => None,
            Naming::OfItsCollection => name.id_in("collections"),
            _ => Some(name.id()),
        }
    }

    /// Whether it is an engine, or can live under one.
    pub fn may_be_in_an_app(&self) -> bool {
        let is_in_an_app = |it: &Parent| matches!(it, Parent::Engine | Parent::Assistant);
        self.path == "engines" || self.parents.iter().any(is_in_an_app)
    }

    pub fn lives_under(&self, name: &ResourceName) -> bool {
        self.parents
            .iter()
            .any(|parent| parent.collection() == name.collection())
    }
}
