//! The objects in the cluster, and what ties them together.

use crate::reconcile::guardrail::Guardrails;
use std::collections::HashMap;
use std::sync::Arc;

use super::cached::CachedObject;
use super::index::{Entry, Index};
use super::tenants::ProjectAccesses;
use crate::model::api::object::ObjectKey;
use crate::model::resource::kind::Kind;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::KnownSecrets;

#[derive(Default)]
pub struct ObjectCache {
    cached_objects: HashMap<ObjectKey, Arc<CachedObject>>,
    /// By the object, ConfigMap or Secret that they name.
    referrers: Index<ObjectKey>,
    /// By cloud name without the project. Sorted, so that children follow their parent.
    spots: Index<String>,
    /// By the cloud names, without the project, that their values in Google hold.
    users: Index<String>,
    /// Those that have a turn, by their project as Google spells it.
    rollout_slots: Index<String>,
    /// Those whose role is on their whole project, by kind.
    project_wide: Index<&'static str>,
    /// `None` where every namespace may use every project.
    pub grants: Option<ProjectAccesses>,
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
        for spot in cached.spots() {
            self.spots.change(spot.local_path().into(), cached, entry);
        }
        if let Some(name) = cached
            .resource_name
            .as_ref()
            .filter(|_| cached.has_rollout_slot)
        {
            self.rollout_slots
                .change(name.project().into(), cached, entry);
        }
        if cached.kind.grant.is_some() {
            self.project_wide.change(cached.kind.name, cached, entry);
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

    pub fn referrers_of(&self, key: &ObjectKey) -> impl Iterator<Item = &CachedObject> + use<'_> {
        self.referrers.get(key)
    }

    /// The objects that name this resource, or one below it, inside a value. They may mean another project's.
    pub fn users_of(&self, name: &ResourceName) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let below = self.users.starting_with(format!("{}/", name.local_path()));
        self.users.get(&name.local_path().into()).chain(below)
    }

    /// The objects that have a turn in a project, and may act on it.
    pub fn slots_in(&self, project: &str) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let all = self.rollout_slots.get(&project.into());
        all.filter(|cached| cached.holds() && self.identity(cached).is_some())
    }

    /// Follows references, whether or not their targets are ready.
    pub fn parent_of(&self, cached: &CachedObject) -> Option<ResourceName> {
        if cached.parent.is_some() {
            return cached.parent.clone();
        }
        let mut targets = cached
            .parent_references
            .iter()
            .filter_map(|key| self.get(key));
        let (Some(target), None) = (targets.next(), targets.next()) else {
            return None;
        };
        let name = target.name_under(&self.parent_of(target)?)?;
        let root = cached.root.as_ref()?;
        (name.location() == root.location()).then(|| name.rebased(root))
    }

    /// The objects that name this resource, or stand for these namesakes, in any project.
    pub fn at(&self, spot: &ResourceName) -> Vec<&CachedObject> {
        let mut found: Vec<_> = self.spots.get(&spot.local_path().into()).collect();
        // A child that has only a reference is found through its parent's objects.
        let parent_spot = spot
            .ancestors()
            .find(|above| above.id() != above.collection());
        for parent in parent_spot.map(|above| self.at(&above)).unwrap_or_default() {
            let is_here = |child: &&CachedObject| {
                let mut spots = self
                    .parent_of(child)
                    .into_iter()
                    .flat_map(|parent| child.spots_under(&parent));
                spots.any(|own| own.local_path() == spot.local_path())
            };
            let unplaced = self
                .referrers_of(&parent.key)
                .filter(|child| child.parent.is_none());
            found.extend(unplaced.filter(is_here));
        }
        found
    }

    /// The objects that name something under this resource, in any project.
    pub fn under(&self, name: &ResourceName) -> impl Iterator<Item = &CachedObject> + use<'_> {
        self.spots.starting_with(format!("{}/", name.local_path()))
    }

    /// The objects of a kind that lives directly under a location, in any project.
    pub fn of_kind_in(
        &self,
        kind: &Kind,
        location: &ResourceName,
    ) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let prefix = format!("{}/{}", location.local_path(), kind.address.path);
        self.spots.starting_with(prefix)
    }

    /// As `under`, with the children that have only a reference to say where they are.
    pub fn children_of(&self, name: &ResourceName) -> Vec<&CachedObject> {
        let mut found: Vec<_> = self.under(name).collect();
        for parent in self.at(name) {
            let is_unplaced_child = |child: &&CachedObject| {
                child.parent.is_none() && child.parent_references.contains(&parent.key)
            };
            found.extend(self.referrers_of(&parent.key).filter(is_unplaced_child));
        }
        found
    }

    /// The objects that give the same role as this one on the same resource, or the same project, in any project.
    pub fn sharing_with(&self, cached: &CachedObject) -> Vec<&CachedObject> {
        let mut found = match self.parent_of(cached) {
            _ if cached.share.is_none() => Vec::new(),
            _ if cached.kind.grant.is_some() => self.project_wide.get(&cached.kind.name).collect(),
            Some(parent) => self.children_of(&parent),
            None => Vec::new(),
        };
        found.retain(|other| other.kind == cached.kind && other.role() == cached.role());
        found
    }
}
