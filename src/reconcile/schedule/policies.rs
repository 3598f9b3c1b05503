//! Takes in changes of ProjectAccess and Guardrail objects, and wakes the objects that they affect.

use std::sync::Arc;

use super::{Scheduler, dependents};
use crate::model::resource::{Projects, ResourceName};
use crate::reconcile::guardrail::{Guardrail, Guardrails};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, ProjectAccesses};

impl Scheduler {
    /// Changes who may use which project, and wakes the objects whose rights that changes.
    pub fn change_access(&mut self, change: impl FnOnce(&mut ProjectAccesses)) {
        let rights = |cache: &ObjectCache, cached: &CachedObject| {
            let may_name = |name: &ResourceName| {
                let mut accesses = cache.project_accesses.iter();
                accesses.any(|it| it.for_name(cached, &name.to_string(), Some(true)).is_some())
            };
            (cache.identity(cached), cached.uses.iter().all(may_name))
        };
        let before: Vec<_> = self.cache.all().map(|it| rights(&self.cache, it)).collect();
        change(self.cache.project_accesses.get_or_insert_default());
        let cache = &self.cache;
        let changed = cache
            .all()
            .zip(before)
            .filter(|(cached, before)| rights(cache, cached) != *before);
        let woken: Vec<_> = changed
            .flat_map(|(cached, _)| dependents::with_rivals(cache, cached))
            .collect();
        self.wake(woken);
    }

    /// A ProjectAccess for a project's id covers its number too, once that is known.
    pub fn learn_projects(&mut self, projects: Projects) {
        if self
            .cache
            .project_accesses
            .iter()
            .any(|it| it.projects != projects)
        {
            self.change_access(|accesses| accesses.projects = projects);
        }
    }

    /// Wakes the projects of the guardrails whose spec has changed, and says whether there are any.
    pub fn change_guardrails(&mut self, new: Guardrails, projects: &Projects) -> bool {
        let old = std::mem::replace(&mut self.cache.guardrails, new.clone());
        let both = [(&old, &new), (&new, &old)].into_iter();
        let only_in_one = both.flat_map(|(one, other)| {
            one.all().iter().filter(|it| {
                other
                    .all()
                    .iter()
                    .all(|other| other.version() != it.version())
            })
        });
        let changed: Vec<_> = only_in_one.collect();
        self.wake(self.keys_where(|cached| {
            let is_affected =
                |it: &&Arc<Guardrail>| it.affects(cached.kind, cached.project(), projects);
            changed.iter().any(is_affected)
        }));
        !changed.is_empty()
    }
}
