//! Takes in changes of ProjectAccess and Guardrail objects, and wakes the objects that they affect.

use super::{Scheduler, dependents};
use crate::model::resource::{Projects, ResourceName};
use crate::reconcile::guardrail::Guardrails;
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
        let pairs = cache.all().zip(before);
        let changed = pairs.filter(|(cached, before)| rights(cache, cached) != *before);
        let woken = changed.flat_map(|(cached, _)| dependents::with_rivals(cache, cached));
        self.wake(Vec::from_iter(woken));
    }

    /// A ProjectAccess for a project's id covers its number too, once that is known.
    pub fn learn_projects(&mut self, projects: Projects) {
        let known = self.cache.project_accesses.as_ref();
        if known.is_some_and(|it| it.projects != projects) {
            self.change_access(|accesses| accesses.projects = projects);
        }
    }

    /// Wakes the projects of the guardrails whose spec has changed, and says whether there are any.
    pub fn change_guardrails(&mut self, new: Guardrails, projects: &Projects) -> bool {
        let old = std::mem::replace(&mut self.cache.guardrails, new.clone());
        let mut changed = [old.all(), new.all()].concat();
        changed.retain(|it| !old.contains(it) || !new.contains(it));
        self.wake(self.keys_where(|cached| {
            let mut changed = changed.iter();
            changed.any(|it| it.affects(cached.kind, cached.project(), projects))
        }));
        !changed.is_empty()
    }
}
