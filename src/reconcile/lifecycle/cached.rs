//! An object as the reconciles of other objects see it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use kube::core::ObjectMeta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::rollout::app::RolloutSummary;
use super::share::Share;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::api::status::Status;
use crate::model::api::{
    AdoptionPolicy, Common, DeletionPolicy, Freeze, Object, ObjectKey, Reason, SpecSize, Verify,
};
use crate::model::json::{digest, size};
use crate::model::resource::{Kind, Projects, ResourceName};
use crate::reconcile::diff::{Manifest, limits, references, uses};

const DISPLAY_NAMES: &str = "displayNames";

/// Its names always carry the project of the spec, so a forged status can't point at another.
pub struct CachedObject {
    pub key: ObjectKey,
    pub kind: &'static Kind,
    pub object: Arc<Object>,
    /// The Ready reason, if it is about the current generation.
    pub reason: Option<Reason>,
    pub spec_size: SpecSize,
    pub interval: Option<Duration>,
    pub history_limit: usize,
    /// Its project and location; `None` if the spec can't be read.
    pub root: Option<ResourceName>,
    /// `None` while only a reference says where it is.
    pub parent: Option<ResourceName>,
    /// `None` until Google has picked one.
    pub id: Option<String>,
    /// For a kind that Google names, a digest of the title.
    display_name_id: Option<String>,
    /// The title of a top-level resource that Google names, unless the spec gives its id.
    pub top_level_title: Option<String>,
    /// As Google spells it.
    pub resource_name: Option<ResourceName>,
    pub management: Management,
    pub deletion_policy: Option<DeletionPolicy>,
    /// Set if its ledger has the resource, or a create that may have made it.
    pub record: Option<Record>,
    /// The objects, ConfigMaps and Secrets that it names.
    pub references: Vec<ObjectKey>,
    /// Those of them that may be its parent.
    pub parent_references: Vec<ObjectKey>,
    /// The resources that its manifest names, and those that its values in Google still name.
    pub uses: Vec<ResourceName>,
    /// It has an unverified change or a preflight's copy, which counts toward `--max-unverified`.
    pub has_rollout_slot: bool,
    /// When its rollout slot ends, whatever has become of the change.
    pub slot_deadline: Option<Timestamp>,
    /// Whether it has checks, which then judge the changes of its whole app.
    pub has_checks: bool,
    pub rollout: RolloutSummary,
    /// The freeze that it was itself asked for, and that has not been ended.
    pub freeze: Option<Box<Freeze>>,
    /// Whether its status confirms a freeze, its own or another object's.
    pub is_frozen: bool,
    /// For a kind that gives a role.
    pub share: Option<Box<Share>>,
    /// The ids of the data stores that its resource has made.
    pub data_stores: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Management {
    Enforces(AdoptionPolicy),
    Observes,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Record {
    pub tenure: i64,
    /// False while it has only a create, which may yet be refused.
    pub is_confirmed: bool,
    /// A create may still take effect.
    pub is_creating: bool,
    /// A delete may have been sent.
    pub is_deleting: bool,
}

/// Where Google picks ids, objects compete for a display name. This made-up resource name stands for that.
pub fn display_name_claim(kind: &Kind, parent: &ResourceName, title: &str) -> ResourceName {
    stand_in(parent, &display_name_id(kind, title))
}

fn display_name_id(kind: &Kind, title: &str) -> String {
    digest(&json!(kind.plain_title(title)))
}

fn stand_in(parent: &ResourceName, id: &str) -> ResourceName {
    parent
        .child(DISPLAY_NAMES, id)
        .expect("a digest is a valid id")
}

/// Where the resource of an object with this status is, as far as the object alone can say.
pub fn own_parent(kind: &Kind, common: &Common, status: &Status) -> Option<ResourceName> {
    let recorded = || Some(recorded_parent(kind, status)?.rebased(&common.root().ok()?));
    kind.address.written_parent(common).or_else(recorded)
}

/// The parent of the resource that the object has.
pub fn recorded_parent(kind: &Kind, status: &Status) -> Option<ResourceName> {
    if !status.holds() {
        return None;
    }
    match status.name() {
        Some(name) => Some(kind.address.parent_of(&name)),
        None => status.pending_create.as_ref()?.parent.parse().ok(),
    }
}

impl std::fmt::Debug for CachedObject {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let version = &self.object.meta().resource_version;
        write!(f, "{} at version {version:?}", self.key)
    }
}

impl CachedObject {
    pub fn new(kind: &'static Kind, object: Arc<Object>) -> Self {
        let key = ObjectKey::of(kind.name, object.meta());
        let status = object.status();
        let mut spec = object.spec::<Value>().unwrap_or_default();
        let spec_size = SpecSize {
            generation: object.generation(),
            values: size(&spec) as i64,
        };
        // What is over a limit is never applied, and would fill the indexes.
        limits::remove_excess(kind.spec(), &mut spec);
        let manifest = Manifest {
            kind,
            name: key.name.to_string(),
            uid: String::new(),
            spec,
        };
        let common = Common::deserialize(&manifest.spec).or_else(|_| object.spec::<Common>());
        let common = common.as_ref().ok();
        let references = references::in_spec(kind, &manifest.spec);
        let resource_name = status.name();
        let written_id = common.and_then(|it| kind.address.written_id(it, &key.name));
        let id = written_id.or(resource_name.as_ref().map(ResourceName::id));
        let create = status.pending_create.as_ref();
        let title = create.map_or_else(|| manifest.returned_title(), |it| it.display_name.clone());
        let parent_references = references.iter().filter(|it| it.is_parent());
        let has_let_go = object.is_deleting() && !object.has_finalizer();
        let parent = common.and_then(|common| own_parent(kind, common, &status));
        let shown_parent = || Some(kind.address.parent_of(resource_name.as_ref()?));
        let beside = parent.clone().or_else(shown_parent);
        let written = uses::names_in_spec(kind, beside.as_ref(), &manifest.spec);
        let names = written.iter().map(|(_, name)| name).chain(&status.uses);
        let mut uses: Vec<ResourceName> = names.filter_map(|name| name.parse().ok()).collect();
        uses.sort();
        uses.dedup();
        Self {
            reason: status.reason_at(object.generation()),
            spec_size,
            interval: common.and_then(Common::interval),
            history_limit: common.map_or(0, Common::history_limit),
            root: common.and_then(|common| common.root().ok()),
            parent,
            id: id.map(String::from),
            display_name_id: (kind.address.is_assigned()).then(|| display_name_id(kind, &title)),
            top_level_title: (kind.is_placed_by_people() && written_id.is_none())
                .then(|| manifest.title().into()),
            management: match common {
                None => Management::Observes,
                Some(common) if common.observes() => Management::Observes,
                // A policy or a user store always exists, so such an object can only adopt.
                Some(_) if kind.lists_members() => Management::Enforces(AdoptionPolicy::Adopt),
                Some(common) => Management::Enforces(common.adoption_policy),
            },
            deletion_policy: common.and_then(|common| common.deletion_policy),
            record: (status.holds() && !has_let_go).then_some(Record {
                tenure: status.tenure,
                is_confirmed: status.origin.is_some(),
                is_creating: status.pending_create.is_some(),
                is_deleting: status.is_deleting(),
            }),
            references: references.iter().flat_map(|it| it.targets(&key)).collect(),
            parent_references: parent_references.flat_map(|it| it.targets(&key)).collect(),
            uses,
            has_rollout_slot: status.has_rollout_slot() && !has_let_go,
            slot_deadline: status.slot_deadline(),
            has_checks: kind.answers.is_some() && Verify::of(&manifest.spec).is_some(),
            rollout: RolloutSummary::of(&status, status.reason_at(object.generation())),
            freeze: match (&object.freeze_request, &status.freeze) {
                (Some(request), _) => request
                    .ended_by
                    .is_none()
                    .then(|| request.freeze.clone().into()),
                (None, Some(confirmed)) if !confirmed.inherited => {
                    Some(confirmed.freeze.clone().into())
                }
                (None, _) => None,
            },
            is_frozen: status.freeze.is_some(),
            share: Share::of(kind, &manifest.spec, &status).map(Box::new),
            data_stores: status.sync.data_stores.clone(),
            resource_name,
            key,
            kind,
            object,
        }
    }

    /// An object that no API server has seen.
    pub fn in_memory(
        kind: &'static Kind,
        key: &ObjectKey,
        spec: &Value,
        status: &Status,
    ) -> Arc<Self> {
        let metadata = ObjectMeta {
            name: Some(key.name.to_string()),
            namespace: Some(key.namespace.to_string()),
            ..ObjectMeta::default()
        };
        let object = Object::in_memory(metadata, spec, status);
        Arc::new(Self::new(kind, object.into()))
    }

    /// False only if it is surely in another project, going by the two spellings alone.
    pub fn may_be_in(&self, project: &str) -> bool {
        Projects::default().same(self.project(), project) != Some(false)
    }

    /// False only if it is surely in another project than this resource.
    pub fn is_in(&self, name: &ResourceName, projects: &Projects) -> bool {
        let mut spellings = self.project_spellings();
        spellings.find_map(|own| projects.same(own, name.project())) != Some(false)
    }

    pub fn frozen_engine(&self) -> Option<ResourceName> {
        self.freeze.as_ref()?.app.parse().ok()
    }

    pub fn project(&self) -> &str {
        self.root.as_ref().map_or("", ResourceName::project)
    }

    /// A status has the number that Google gave, which spares a call to Resource Manager.
    pub fn project_spellings(&self) -> impl Iterator<Item = &str> {
        let as_google_has_it = self.resource_name.as_ref().map(ResourceName::project);
        std::iter::once(self.project()).chain(as_google_has_it)
    }

    /// The resources that go with its own, though their names are not below it.
    pub fn data_store_names(&self) -> Vec<ResourceName> {
        let root = self.root.as_ref();
        let name = |id: &String| {
            let collection = root?.child("collections", DEFAULT_COLLECTION).ok()?;
            collection.child("dataStores", id).ok()
        };
        self.data_stores.iter().filter_map(name).collect()
    }

    /// Grants of different roles have nothing to do with each other, even under one id.
    pub fn role(&self) -> Option<&str> {
        self.share.as_ref().map(|share| share.role.as_str())
    }

    pub fn name_under(&self, parent: &ResourceName) -> Option<ResourceName> {
        self.kind.address.name(parent, self.id.as_ref()?).ok()
    }

    pub fn display_name_claim_under(&self, parent: &ResourceName) -> Option<ResourceName> {
        self.display_name_id.as_ref().map(|id| stand_in(parent, id))
    }

    /// Its resource's name, and the made-up name that stands for its display name, as far as it has them.
    pub fn claimed_names_under(&self, parent: &ResourceName) -> Vec<ResourceName> {
        let names = self.name_under(parent).into_iter();
        names.chain(self.display_name_claim_under(parent)).collect()
    }

    /// As `claimed_names_under`, where the object alone says what its parent is.
    pub fn claimed_names(&self) -> impl Iterator<Item = ResourceName> {
        let parent = self.parent.iter();
        parent.flat_map(|it| self.claimed_names_under(it))
    }

    /// Whether it has the resource, and would write to it.
    pub fn holds(&self) -> bool {
        self.record.is_some() && self.management != Management::Observes
    }

    /// Whether it would take the resource if that were free, going by what it last said.
    pub fn would_take_it(&self) -> bool {
        use Reason::{
            Conflict, InternalError, Invalid, PermissionDenied, PolicyViolation, Suspended,
        };
        let cannot_act = matches!(
            self.reason,
            Some(
                Invalid | PermissionDenied | PolicyViolation | Conflict | Suspended | InternalError
            )
        );
        self.management != Management::Observes && !self.object.is_deleting() && !cannot_act
    }

    /// Whether it has a limit of its own, and an edit that no reconcile has reported on.
    pub fn may_have_lowered_its_history_limit(&self) -> bool {
        let has_a_limit = |common: Common| common.revision_history_limit.is_some();
        self.reason.is_none() && self.record.is_some() && self.object.spec().is_ok_and(has_a_limit)
    }

    pub fn tenure(&self) -> Option<i64> {
        self.record.map(|record| record.tenure)
    }

    /// Whether one tool applies both to one namespace, so that one may be the other under a new name.
    pub fn shares_release(&self, other: &Self) -> bool {
        let release = &self.object.release;
        release.is_some()
            && *release == other.object.release
            && self.key.namespace == other.key.namespace
    }

    /// Orders objects from the oldest.
    pub fn seniority(&self) -> (Option<Timestamp>, &ObjectKey) {
        (self.object.created_at(), &self.key)
    }

    /// Whether a new dependent may build on its resource. A failed check may be for want of that dependent.
    pub fn is_usable(&self) -> bool {
        let was_read_back = matches!(
            self.reason,
            Some(Reason::Synced | Reason::Drifted | Reason::VerificationFailed)
        );
        let has_the_rest = (self.reason == Some(Reason::PolicyViolation) || self.is_frozen)
            && self.record.is_some_and(|it| it.is_confirmed);
        (was_read_back || has_the_rest || self.rollout.only_awaits_checks())
            && !self.object.is_deleting()
    }
}
