//! Takes in changed grants and guardrails, and wakes the objects that they affect.

use std::sync::Arc;

use super::Store;
use crate::model::api::guardrail::Action;
use crate::model::resource::name::ResourceName;
use crate::model::resource::projects::Projects;
use crate::reconcile::guardrail::{Guardrail, Guardrails};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, ProjectAccesses};
use crate::reconcile::schedule::dependents;

impl Store {
    /// Changes who may use which project, and wakes the projects in which that changes something.
    pub fn change_grants(&self, change: impl FnOnce(&mut ProjectAccesses)) {
        let mut state = self.state.write().unwrap();
        let rights = |cache: &ObjectCache, cached: &CachedObject| {
            let may_name = |name: &ResourceName| {
                let mut grants = cache.grants.iter();
                grants.any(|it| it.for_name(cached, &name.to_string(), Some(true)).is_some())
            };
            (cache.identity(cached), cached.uses.iter().all(may_name))
        };
        let before: Vec<_> = state
            .cache
            .all()
            .map(|it| rights(&state.cache, it))
            .collect();
        change(state.cache.grants.get_or_insert_default());
        let cache = &state.cache;
        let changed = cache
            .all()
            .zip(before)
            .filter(|(cached, before)| rights(cache, cached) != *before);
        let woken: Vec<_> = changed
            .flat_map(|(cached, _)| dependents::with_rivals(cache, cached))
            .collect();
        self.wake(&mut state, woken);
    }

    /// Lets grants cover the spellings of projects that are known by now.
    pub fn learn_projects(&self, projects: Projects) {
        let is_news = self
            .read()
            .cache
            .grants
            .as_ref()
            .is_some_and(|grants| grants.projects != projects);
        if is_news {
            self.change_grants(|grants| grants.projects = projects);
        }
    }

    /// Wakes the projects of those whose spec has changed, and says whether there are any.
    pub fn change_guardrails(&self, new: Guardrails, projects: &Projects) -> bool {
        let mut state = self.state.write().unwrap();
        let old = std::mem::replace(&mut state.cache.guardrails, new.clone());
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
        let is_covered = |cached: &&CachedObject| {
            let is_affected = |it: &&Arc<Guardrail>| {
                it.action == Action::Enforce && it.covers(cached.project(), projects) != Some(false)
            };
            changed.iter().any(is_affected)
        };
        let woken: Vec<_> = state
            .cache
            .all()
            .filter(is_covered)
            .map(|cached| cached.key.clone())
            .collect();
        self.wake(&mut state, woken);
        !changed.is_empty()
    }
}
