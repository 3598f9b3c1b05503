//! The dependency graph: where an object's resource is, what it needs, and what depends on it. The operator and every
//! command follow these same edges.
//!
//! An edge that comes from a resource name ignores the project, which may be spelled by id or by number. The caller
//! decides what to do where that is not known.

use std::collections::{BTreeMap, BTreeSet};

use super::{CachedObject, ObjectCache};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::api::{Condition, ObjectKey};
use crate::model::resource::{Kind, Naming, Projects, ResourceName};
use crate::reconcile::diff::references::Reference;

/// The objects at the start, and all that edges lead to from there, in the order of their keys.
pub fn reachable<'a>(
    start: impl IntoIterator<Item = &'a CachedObject>,
    edges: impl Fn(&'a CachedObject) -> Vec<&'a CachedObject>,
) -> Vec<&'a CachedObject> {
    let mut found = BTreeMap::new();
    let mut open = Vec::from_iter(start);
    while let Some(cached) = open.pop() {
        if found.insert(&cached.key, cached).is_none() {
            open.extend(edges(cached));
        }
    }
    found.into_values().collect()
}

/// The engine, data store or other top-level resource that a name is, or is under.
fn top_level(name: ResourceName) -> ResourceName {
    name.ancestor("engines")
        .or(name.ancestor("dataStores"))
        .unwrap_or(name)
}

impl ObjectCache {
    /// The one object that a reference of `from` means.
    pub fn target(
        &self,
        from: &ObjectKey,
        reference: &Reference,
        if_absent: &str,
    ) -> Result<&CachedObject, Condition> {
        let candidates = reference.targets(from).filter_map(|key| self.get(&key));
        reference.one_of(candidates.map(AsRef::as_ref).collect(), if_absent)
    }

    /// The objects that its references lead to.
    pub fn targets_of(&self, cached: &CachedObject) -> Vec<&CachedObject> {
        let targets = cached.references.iter().filter_map(|key| self.get(key));
        targets.map(AsRef::as_ref).collect()
    }

    /// The name of an object's resource; `None` until its parent is known, and Google has picked its id.
    pub fn name_of(&self, cached: &CachedObject) -> Option<ResourceName> {
        cached.name_under(&self.parent_of(cached)?)
    }

    /// An *app* is an engine, all that lives under it, and all that those need, such as data stores.
    pub fn app(&self, engine: &ResourceName) -> Vec<&CachedObject> {
        let members = [self.at(engine), self.descendants_of(engine)].concat();
        reachable(members, |cached| self.needs_of(cached))
    }

    /// The other way round: the engines whose apps have this object.
    pub fn apps_of(&self, cached: &CachedObject, projects: &Projects) -> Vec<ResourceName> {
        let top_of = |it: &CachedObject| self.name_of(it).or(self.parent_of(it)).map(top_level);
        let mut open = Vec::from_iter(top_of(cached).into_iter().chain(cached.data_store_names()));
        open.extend(self.referrers_of(&cached.key).filter_map(top_of));
        let mut found = BTreeSet::new();
        while let Some(name) = open.pop() {
            if !found.insert(name.clone()) {
                continue;
            }
            let is_it = |used: &ResourceName| {
                used.is_within(&name)
                    && projects.same(used.project(), name.project()) != Some(false)
            };
            open.extend(
                self.users_of(&name)
                    .filter(|it| it.uses.iter().any(is_it))
                    .filter_map(top_of),
            );
            for owner in self
                .at(&name)
                .into_iter()
                .filter(|it| it.is_in(&name, projects))
            {
                open.extend(self.referrers_of(&owner.key).filter_map(top_of));
            }
        }
        found
            .into_iter()
            .filter(|it| it.collection() == "engines")
            .collect()
    }

    /// The imports that fill the data stores which this object answers from, through its engine or its tools.
    pub fn imports_behind<'a>(&'a self, cached: &'a CachedObject) -> Vec<&'a CachedObject> {
        let mut needed = reachable([cached], |it| self.needs_of(it));
        needed.retain(|it| it.kind.is_import());
        needed
    }

    /// The objects whose resources must exist for this one's to work.
    fn needs_of(&self, cached: &CachedObject) -> Vec<&CachedObject> {
        let mut found = self.targets_of(cached);
        let named = cached.uses.iter().cloned().chain(self.name_of(cached));
        for name in named.flat_map(|name| name.ancestors().chain([name])) {
            found.extend(self.at(&name));
            // A data store is of no use without its schema, its sites and the connector that fills it.
            if name.collection() == "dataStores" {
                found.extend(self.children_of(&name));
                found.extend(self.makers.get(&name.local_path().into()));
            }
        }
        found
    }

    /// The objects that live under a resource, at any depth.
    pub fn descendants_of(&self, name: &ResourceName) -> Vec<&CachedObject> {
        reachable(self.children_of(name), |child| {
            let name = self.name_of(child);
            name.map(|name| self.children_of(&name)).unwrap_or_default()
        })
    }

    /// The objects that name this one's resource, or one with the same display name.
    pub fn rivals_of(&self, cached: &CachedObject) -> Vec<&CachedObject> {
        let claimed_names = self.claimed_names_of(cached);
        claimed_names.iter().flat_map(|it| self.at(it)).collect()
    }

    fn claimed_names_of(&self, cached: &CachedObject) -> Vec<ResourceName> {
        let parent = self.parent_of(cached);
        parent.map_or(Vec::new(), |it| cached.claimed_names_under(&it))
    }

    /// The objects that name or use a data store that this connector may make. Google gives those the connector's id.
    pub fn users_of_stores(&self, connector: &CachedObject) -> Vec<&CachedObject> {
        let makes_stores = matches!(connector.kind.address.naming, Naming::OfItsCollection);
        let (Some(root), Some(id), true) = (&connector.root, &connector.id, makes_stores) else {
            return Vec::new();
        };
        let prefix = format!(
            "{}/collections/{DEFAULT_COLLECTION}/dataStores/{id}_",
            root.local_path()
        );
        let named = self.claimed_names.starting_with(prefix.clone());
        named.chain(self.users.starting_with(prefix)).collect()
    }

    /// Every object, ConfigMap and Secret that some object refers to, whether or not it exists.
    pub fn referred(&self) -> impl Iterator<Item = &ObjectKey> {
        self.referrers.keys()
    }

    pub fn referrers_of(&self, key: &ObjectKey) -> impl Iterator<Item = &CachedObject> + use<'_> {
        self.referrers.get(key)
    }

    /// The objects that name this resource, or one below it, inside a value. They may mean another project's.
    pub fn users_of(&self, name: &ResourceName) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let below = self.users.starting_with(format!("{}/", name.local_path()));
        self.users.get(&name.local_path().into()).chain(below)
    }

    /// Follows references, whether or not their targets are ready.
    pub fn parent_of(&self, cached: &CachedObject) -> Option<ResourceName> {
        if cached.parent.is_some() {
            return cached.parent.clone();
        }
        let keys = cached.parent_references.iter();
        let mut targets = keys.filter_map(|key| self.get(key));
        let (Some(target), None) = (targets.next(), targets.next()) else {
            return None;
        };
        let name = self.name_of(target)?;
        let root = cached.root.as_ref()?;
        (name.location() == root.location()).then(|| name.rebased(root))
    }

    /// The objects that name this resource, or stand for those with one display name, in any project.
    pub fn at(&self, claimed: &ResourceName) -> Vec<&CachedObject> {
        let path = claimed.local_path();
        let mut found = Vec::from_iter(self.claimed_names.get(&path.into()));
        // A child that has only a reference is found through its parent's objects.
        let parent_name = claimed.ancestors().find(|it| it.id() != it.collection());
        for parent in parent_name.map(|above| self.at(&above)).unwrap_or_default() {
            let is_here = |child: &&CachedObject| {
                let is_it = |own: &ResourceName| own.local_path() == path;
                child.parent.is_none() && self.claimed_names_of(child).iter().any(is_it)
            };
            found.extend(self.referrers_of(&parent.key).filter(is_here));
        }
        found
    }

    /// The objects that name something under this resource, in any project.
    pub fn under(&self, name: &ResourceName) -> impl Iterator<Item = &CachedObject> + use<'_> {
        self.claimed_names
            .starting_with(format!("{}/", name.local_path()))
    }

    /// The objects of a kind that lives directly under a location, in any project.
    pub fn of_kind_in(
        &self,
        kind: &Kind,
        location: &ResourceName,
    ) -> impl Iterator<Item = &CachedObject> + use<'_> {
        let prefix = format!("{}/{}", location.local_path(), kind.address.path);
        self.claimed_names.starting_with(prefix)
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

    /// The subscription whose seats an object gives, whether or not the object of that is ready.
    pub fn license_config_of(&self, cached: &CachedObject) -> Option<ResourceName> {
        let share = cached
            .share
            .as_ref()
            .filter(|_| cached.kind.gives_seats())?;
        let written = share.license_config.clone();
        written.or_else(|| self.name_of(self.targets_of(cached).first()?))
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
