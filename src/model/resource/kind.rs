//! A kind as data: all that the lifecycle and `export` know about it.

use serde_json::Value;

use super::members::Members;
use super::{Address, Create, Grant, Health, Live, Methods, Parent, Read, ResourceName};
use crate::model::schema::Definition;
use crate::model::schema::field::FieldRules;
use crate::model::schema::field_schema::Merge;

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
    /// The ids of the data stores that a resource has made, for a kind that keeps its data in those.
    pub data_stores: Option<fn(&Value) -> Vec<String>>,
    pub grant: Option<Grant>,
    /// The switch that opens the resource to the public. What deop turned on, it turns off when the object goes.
    pub public_switch: Option<&'static str>,
    /// Google's quota, where it is small enough to matter. It is for each location of a project, or for imports for the
    /// whole project.
    pub writes_per_minute: Option<u32>,
    /// The child that Google creates along with a resource that has the given fields.
    pub implies: Option<fn(&Value) -> Option<Implied>>,
    /// A field that marks a resource as Google's own.
    pub built_in_if: Option<&'static str>,
    /// Top-level fields that only Google sets, beside the name and times.
    pub output_only: &'static [&'static str],
    /// The field by which a person would recognize a resource that the manifest names.
    pub title: &'static str,
    pub automatic: Automatic,
    /// The kinds that are applied first, because they set the defaults of a location that a new resource inherits, or
    /// because Google makes this resource along with the first of them.
    pub created_after: &'static [&'static str],
    /// The collections whose resources may name it, and that are read before it is deleted.
    pub used_by: &'static [&'static str],
    /// Before it is deleted, it must be removed from the resources that list it.
    pub is_detached_first: bool,
    /// A switch that must be off before Google deletes it.
    pub unset_before_delete: Option<&'static str>,
    /// What it holds beside its fields, if Google deletes it only once that is gone.
    pub must_be_empty_of: Option<Entries>,
    /// A parent may have very many of these, and a list returns all their fields, so one list can replace many reads.
    pub is_listed_whole: bool,
    /// Adds to a planned resource what Google will add, where other objects depend on that.
    pub predict: Option<fn(&ResourceName, &mut Value)>,
    /// Checks a spec for `deop validate`, and returns a field to warn of, with the warning.
    pub advise: Option<Advice>,
}

type Advice = fn(&Value) -> Option<(&'static str, &'static str)>;

/// The members of a collection that Google makes along with each parent.
#[derive(Clone, Copy, Default)]
pub struct Automatic {
    /// Tells whether a name is one of them. It takes the arguments of [`Kind::is_automatic`].
    pub includes: Option<fn(&ResourceName, &Value) -> bool>,
    /// A field of the parent's spec that stops Google from creating them.
    pub unless: Option<&'static str>,
    /// Tells whether one is still as Google made it, for a kind in which that doesn't just mean empty.
    pub is_untouched: Option<fn(&Value) -> bool>,
}

/// Data inside a resource, which custom methods list and remove.
#[derive(Clone, Copy)]
pub struct Entries {
    pub list_verb: &'static str,
    /// The member of that method's reply that has them.
    pub field: &'static str,
    pub purge_verb: &'static str,
}

/// What is lost when a resource is deleted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holds {
    /// Only settings, which the manifest can restore.
    Settings,
    /// Documents, sessions, agents or other data of users, so it is left in Google unless `deletionPolicy` says `Delete`.
    Data,
}

/// The API through which a kind answers questions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Answers {
    Assist,
    /// By the route that the agent's type has.
    AsAgent,
    /// `predefined_agent` is set where agentic retrieval must be asked for with each query.
    Serve {
        config: &'static str,
        predefined_agent: bool,
    },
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
    /// Takes what every kind must state. The other fields are for behaviour that few kinds have.
    pub fn new(definition: Definition, address: Address, methods: Methods, holds: Holds) -> Self {
        Self {
            definition,
            address,
            methods,
            holds,
            marker: None,
            answers: None,
            health: None,
            data_stores: None,
            grant: None,
            public_switch: None,
            writes_per_minute: None,
            implies: None,
            built_in_if: None,
            output_only: &[],
            title: "displayName",
            automatic: Automatic::default(),
            created_after: &[],
            used_by: &[],
            is_detached_first: false,
            unset_before_delete: None,
            must_be_empty_of: None,
            is_listed_whole: false,
            predict: None,
            advise: None,
        }
    }

    /// Whether a resource from this kind's collection is of this kind.
    pub fn matches(&self, resource: &Value) -> bool {
        self.marker
            .is_none_or(|(field, value)| resource[field] == value)
    }

    /// Whether its resource is some members of a role in its parent's IAM policy.
    pub fn is_iam_binding(&self) -> bool {
        self.methods.read == Read::Policy
    }

    /// Whether an object stands for imports of documents, and has no resource of its own.
    pub fn is_import(&self) -> bool {
        self.methods.create == Create::Import
    }

    /// Whether a rollback may restore its values. An earlier secret is not kept, an earlier schema can't come back, and
    /// access that was taken away must stay so.
    pub fn is_reversible(&self) -> bool {
        let is_one_way =
            |rules: &FieldRules| matches!(rules.merge, Merge::Document | Merge::ByMember(_));
        let spec = self.spec();
        !self.is_import()
            && !spec.holds_secret()
            && self.public_switch.is_none()
            && spec.fields_with(is_one_way).count() == 0
    }

    pub fn health_of(&self, live: &Live) -> Option<Health> {
        self.health.map(|health| health(&live.fields))
    }

    /// What its objects give to the people that they list, if they own nothing else.
    pub fn members(&self) -> Option<Members> {
        match self.methods.read {
            Read::Policy => Some(Members::OfRole),
            Read::Seats => Some(Members::WithSeat),
            _ => None,
        }
    }

    pub fn lists_members(&self) -> bool {
        self.members().is_some()
    }

    pub fn gives_seats(&self) -> bool {
        self.members() == Some(Members::WithSeat)
    }

    /// Whether its resource is the provisioning of a whole project.
    pub fn provisions(&self) -> bool {
        self.methods.read == Read::Project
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

    /// Whether Google makes this one along with its parent. `solution_type` is that of either, or null if unknown.
    pub fn is_automatic(&self, name: &ResourceName, solution_type: &Value) -> bool {
        let includes = self.automatic.includes;
        self.methods.create == Create::Preexisting
            || includes.is_some_and(|it| it(name, solution_type))
    }

    /// Whether users choose its location. Other resources are where their parent is, or exist in every location.
    pub fn is_placed_by_people(&self) -> bool {
        let is_at_the_top = matches!(
            self.address.parents,
            [Parent::Location | Parent::Collection]
        );
        is_at_the_top && self.methods.create != Create::Preexisting && !self.provisions()
    }

    pub fn title_field(&self) -> &'static str {
        self.address
            .recognition()
            .map_or(self.title, |recognition| recognition.field)
    }

    /// `None` if Google returned no title.
    pub fn returned_title<'a>(&self, resource: &'a Value) -> Option<&'a str> {
        let field = self.title_field();
        let elsewhere =
            || resource[self.spec().member(field)?.rules.returned_at.as_ref()?].as_str();
        resource[field].as_str().or_else(elsewhere)
    }

    pub fn has_title(&self, resource: &Value, title: &str) -> Option<bool> {
        Some(self.plain_title(self.returned_title(resource)?) == self.plain_title(title))
    }

    /// The form in which titles are compared.
    pub fn plain_title(&self, title: &str) -> String {
        let unique_title = self.address.unique_title();
        unique_title.map_or_else(
            || title.into(),
            |unique_title| (unique_title.normalize)(title),
        )
    }

    /// Whether Google picks the ids, and no two resources can have the same title.
    pub fn is_known_by_title(&self) -> bool {
        self.address.unique_title().is_some()
    }

    pub fn has_predefined_agent(&self) -> bool {
        matches!(self.answers, Some(Answers::Serve { predefined_agent, .. }) if predefined_agent)
    }

    pub fn serving_config(&self, name: &ResourceName) -> Option<ResourceName> {
        let Some(Answers::Serve { config, .. }) = self.answers else {
            return None;
        };
        name.child("servingConfigs", config).ok()
    }
}
