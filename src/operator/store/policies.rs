//! Takes in changed grants and guardrails, and wakes the objects that they affect.

use std::sync::Arc;

use super::Store;
use crate::model::api::guardrail::Action;
use crate::model::resource::name::ResourceName;
use crate::model::resource::projects::Projects;
use crate::operator::neighbours;
use crate::reconcile::guardrail::{Guardrail, Guardrails};
use crate::reconcile::lifecycle::{Grants, Peer, Roster};

impl Store {
    /// Changes who may use which project, and wakes the projects in which that changes something.
    pub fn change_grants(&self, change: impl FnOnce(&mut Grants)) {
        let mut state = self.state.write().unwrap();
        let rights = |roster: &Roster, peer: &Peer| {
            let may_name = |name: &ResourceName| {
                let mut grants = roster.grants.iter();
                grants.any(|it| it.for_name(peer, &name.to_string(), Some(true)).is_some())
            };
            (roster.identity(peer), peer.uses.iter().all(may_name))
        };
        let before: Vec<_> = state
            .roster
            .all()
            .map(|it| rights(&state.roster, it))
            .collect();
        change(state.roster.grants.get_or_insert_default());
        let roster = &state.roster;
        let changed = roster
            .all()
            .zip(before)
            .filter(|(peer, before)| rights(roster, peer) != *before);
        let woken: Vec<_> = changed
            .flat_map(|(peer, _)| neighbours::with_rivals(roster, peer))
            .collect();
        self.wake(&mut state, woken);
    }

    /// Lets grants cover the spellings of projects that are known by now.
    pub fn learn_projects(&self, projects: Projects) {
        let is_news = self
            .read()
            .roster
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
        let old = std::mem::replace(&mut state.roster.guardrails, new.clone());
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
        let is_covered = |peer: &&Peer| {
            let is_affected = |it: &&Arc<Guardrail>| {
                it.action == Action::Enforce && it.covers(peer.project(), projects) != Some(false)
            };
            changed.iter().any(is_affected)
        };
        let woken: Vec<_> = state
            .roster
            .all()
            .filter(is_covered)
            .map(|peer| peer.key.clone())
            .collect();
        self.wake(&mut state, woken);
        !changed.is_empty()
    }
}
