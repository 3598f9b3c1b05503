//! What each namespace may reach in Google, where ProjectAccess objects decide that.

use std::collections::BTreeMap;

use super::{CachedObject, ObjectCache};
use crate::model::api::{Identity, ProjectAccess};
use crate::model::resource::name::project_and_top_level_id;
use crate::model::resource::{Parent, Projects};

#[derive(Default)]
pub struct ProjectAccesses {
    /// By name. Where several fit, the first decides the identity.
    pub accesses: BTreeMap<String, ProjectAccess>,
    pub namespace_labels: BTreeMap<String, BTreeMap<String, String>>,
    /// The spellings that were known when these last changed.
    pub projects: Projects,
}

impl ProjectAccesses {
    /// Those that admit the object's namespace, and of whose project this is known.
    fn of<'a>(
        &'a self,
        cached: &'a CachedObject,
        project: &'a str,
        is_that_project: Option<bool>,
    ) -> impl Iterator<Item = &'a ProjectAccess> {
        let namespace = &*cached.key.namespace;
        let labels = self.namespace_labels.get(namespace);
        self.accesses.values().filter(move |access| {
            self.projects.same(&access.project, project) == is_that_project
                && access.admits(namespace, labels)
        })
    }

    /// One that lets the object name this resource inside a value.
    pub fn for_name<'a>(
        &'a self,
        cached: &'a CachedObject,
        name: &'a str,
        is_its_project: Option<bool>,
    ) -> Option<&'a ProjectAccess> {
        let (project, id) = project_and_top_level_id(name);
        let mut accesses = self.of(cached, project, is_its_project);
        accesses.find(|access| access.allows_id(id))
    }
}

impl ObjectCache {
    /// The id that a ProjectAccess's `ids` must cover. `None` while a reference leads nowhere, when the object can
    /// reach nothing.
    pub fn top_level_id(&self, cached: &CachedObject) -> Option<String> {
        let address = &cached.kind.address;
        if matches!(address.parents, [Parent::Location | Parent::Collection]) {
            // Nobody can foresee an id that Google picks, so the display name stands for it.
            return cached.top_level_title.clone().or_else(|| cached.id.clone());
        }
        let parent = self.parent_of(cached)?.to_string();
        project_and_top_level_id(&parent).1.map(String::from)
    }

    fn access<'a>(
        &'a self,
        cached: &'a CachedObject,
        is_its_project: Option<bool>,
    ) -> Option<&'a ProjectAccess> {
        let accesses = cached.root.as_ref().and(self.project_accesses.as_ref())?;
        let covers_its_id = |access: &ProjectAccess| {
            let is_allowed = |id: String| access.allows_id(Some(&id));
            access.ids.is_none() || self.top_level_id(cached).is_none_or(is_allowed)
        };
        let mut accesses = accesses.of(cached, cached.project(), is_its_project);
        accesses.find(|access| access.allows_kind(cached.kind.name) && covers_its_id(access))
    }

    /// Whom the object's calls act as; `None` if it may not manage its resource.
    pub fn identity(&self, cached: &CachedObject) -> Option<Identity> {
        if self.project_accesses.is_none() {
            return Some(Identity::default());
        }
        self.access(cached, Some(true)).map(ProjectAccess::identity)
    }

    /// A ProjectAccess that may be for the object's project, under its other spelling. `None` if it needs none.
    pub fn unsure_access<'a>(&'a self, cached: &'a CachedObject) -> Option<&'a ProjectAccess> {
        self.access(cached, None)
            .filter(|_| self.access(cached, Some(true)).is_none())
    }
}
