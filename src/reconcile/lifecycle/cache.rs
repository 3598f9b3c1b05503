//! The objects of a cluster, or of a set of files, with indexes of what ties them together. `graph.rs` follows those.

use crate::reconcile::guardrail::Guardrails;
use std::collections::HashMap;
use std::sync::Arc;

use super::CachedObject;
use super::index::{Entry, Index};
use super::tenants::ProjectAccesses;
use crate::model::api::ObjectKey;
use crate::reconcile::diff::KnownSecrets;

#[derive(Default)]
pub struct ObjectCache {
    cached_objects: HashMap<ObjectKey, Arc<CachedObject>>,
    /// By the object, ConfigMap or Secret that they name.
    pub(super) referrers: Index<ObjectKey>,
    /// By resource name without the project. Sorted, so that children follow their parent.
    pub(super) claimed_names: Index<String>,
    /// By the resource names in their values, without the project.
    pub(super) users: Index<String>,
    /// By the data stores that their resources have made.
    pub(super) makers: Index<String>,
    /// Those that have a rollout slot, by their project as Google spells it.
    rollout_slots: Index<String>,
    /// Those whose checks judge changes, by their engine's name without the project.
    pub(super) checked: Index<String>,
    /// Those that were asked for a freeze, by its engine's name without the project.
    pub(super) frozen: Index<String>,
    /// Those that give a role on their whole project, or provision it, by kind.
    pub(super) project_wide: Index<&'static str>,
    /// `None` where every namespace may use every project.
    pub project_accesses: Option<ProjectAccesses>,
    pub guardrails: Guardrails,
    pub secrets: KnownSecrets,
}

impl ObjectCache {
    /// Returns the entry that it replaces.
    pub fn insert(&mut self, cached: Arc<CachedObject>) -> Option<Arc<CachedObject>> {
        let old = self.remove(&cached.key);
        self.for_each_entry(&cached, Entry::Add);
        self.cached_objects.insert(cached.key.clone(), cached);
        old
    }

    pub fn remove(&mut self, key: &ObjectKey) -> Option<Arc<CachedObject>> {
        let cached = self.cached_objects.remove(key)?;
        self.for_each_entry(&cached, Entry::Remove);
        Some(cached)
    }

    fn for_each_entry(&mut self, cached: &Arc<CachedObject>, entry: Entry) {
        for target in &cached.references {
            self.referrers.change(target.clone(), cached, entry);
        }
        for claimed in cached.claimed_names() {
            let path = claimed.local_path();
            self.claimed_names.change(path.into(), cached, entry);
        }
        if let (Some(name), true) = (&cached.resource_name, cached.has_rollout_slot) {
            let project = name.project().into();
            self.rollout_slots.change(project, cached, entry);
        }
        if let Some(engine) = cached.checked_engine() {
            self.checked
                .change(engine.local_path().into(), cached, entry);
        }
        if let Some(engine) = cached.frozen_engine() {
            self.frozen
                .change(engine.local_path().into(), cached, entry);
        }
        if cached.kind.grant.is_some() || cached.kind.provisions() {
            self.project_wide.change(cached.kind.name, cached, entry);
        }
        for name in cached.data_store_names() {
            self.makers.change(name.local_path().into(), cached, entry);
        }
        for name in &cached.uses {
            self.users.change(name.local_path().into(), cached, entry);
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<&Arc<CachedObject>> {
        self.cached_objects.get(key)
    }

    pub fn all(&self) -> impl Iterator<Item = &CachedObject> {
        self.cached_objects.values().map(Arc::as_ref)
    }

    /// The objects that have a rollout slot in a project, and may act on it.
    pub fn slots_in(&self, project: &str) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let all = self.rollout_slots.get(&project.into());
        all.filter(|cached| cached.holds() && self.identity(cached).is_some())
    }
}
