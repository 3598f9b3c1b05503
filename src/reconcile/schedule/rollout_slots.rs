//! Which objects may have an unverified change live. `--max-unverified` gives each project that many rollout slots.
//!
//! Status says who has a slot, so a restart loses none. Here are only the slots that no status shows yet, and the
//! objects that wait for one.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;

use crate::model::api::ObjectKey;
use crate::reconcile::lifecycle::ObjectCache;

#[derive(Default)]
pub struct RolloutSlots {
    per_project: usize,
    lines: HashMap<String, Line>,
}

#[derive(Default)]
struct Line {
    /// Each lasts until the object's next reconcile has ended.
    promised: BTreeSet<ObjectKey>,
    waiting: IndexSet<ObjectKey>,
}

impl Line {
    fn holders(&self, cache: &ObjectCache, project: &str) -> BTreeSet<ObjectKey> {
        let recorded = cache.slots_in(project).map(|cached| &cached.key);
        recorded.chain(&self.promised).cloned().collect()
    }
}

impl RolloutSlots {
    pub fn new(per_project: usize) -> Self {
        Self {
            per_project,
            lines: HashMap::new(),
        }
    }

    /// If no slot is free, the object waits in line, and the error says who has them.
    pub fn take(
        &mut self,
        cache: &ObjectCache,
        key: &ObjectKey,
        project: &str,
    ) -> Result<(), Vec<ObjectKey>> {
        let line = self.lines.entry(project.into()).or_default();
        let holders = line.holders(cache, project);
        if holders.len() >= self.per_project && !holders.contains(key) {
            line.waiting.insert(key.clone());
            return Err(holders.into_iter().collect());
        }
        line.waiting.shift_remove(key);
        line.promised.insert(key.clone());
        Ok(())
    }

    /// The object's reconcile has ended, or it is gone. From now on only its status counts.
    pub fn release(&mut self, key: &ObjectKey) {
        for line in self.lines.values_mut() {
            line.promised.remove(key);
        }
    }

    /// Gives the free slots to those that have waited longest, and returns them to be woken.
    pub fn hand_out(&mut self, cache: &ObjectCache) -> Vec<ObjectKey> {
        let mut woken = Vec::new();
        for (project, line) in &mut self.lines {
            while line.holders(cache, project).len() < self.per_project
                && let Some(next) = line.waiting.shift_remove_index(0)
            {
                if cache.get(&next).is_some() {
                    line.promised.insert(next.clone());
                    woken.push(next);
                }
            }
        }
        self.lines
            .retain(|_, line| !line.promised.is_empty() || !line.waiting.is_empty());
        woken
    }
}
