//! Which objects may have an unverified change live. `--max-unverified` gives each project that many rollout slots.
//!
//! Status says who has a slot, so a restart loses none. Here are only the slots that no status shows yet, and the
//! objects that wait for one.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use indexmap::IndexSet;
use k8s_openapi::jiff::Timestamp;

use crate::model::api::ObjectKey;
use crate::reconcile::lifecycle::ObjectCache;

/// Time for the rollback that a deadline begins.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct RolloutSlots {
    per_project: usize,
    lines: HashMap<String, Line>,
    /// The wall clock's time, when a reconcile last told it.
    pub now: Timestamp,
}

#[derive(Default)]
struct Line {
    /// Each lasts until the object's next reconcile has ended.
    promised: BTreeSet<ObjectKey>,
    waiting: IndexSet<ObjectKey>,
}

impl Line {
    /// A slot ends at its deadline, so that an object that deop can't act on doesn't hold up the others for good.
    fn holders(&self, cache: &ObjectCache, project: &str, now: Timestamp) -> BTreeSet<ObjectKey> {
        let recorded = cache
            .slots_in(project)
            .filter(|it| it.slot_deadline.is_none_or(|end| now < end + GRACE));
        let recorded = recorded.map(|cached| &cached.key);
        recorded.chain(&self.promised).cloned().collect()
    }
}

impl RolloutSlots {
    pub fn new(per_project: usize) -> Self {
        Self {
            per_project,
            ..Self::default()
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
        let holders = line.holders(cache, project, self.now);
        if holders.len() >= self.per_project && !holders.contains(key) {
            line.waiting.insert(key.clone());
            return Err(holders.into_iter().collect());
        }
        line.waiting.shift_remove(key);
        line.promised.insert(key.clone());
        Ok(())
    }

    /// How long until a slot that this object waits for ends by itself.
    pub fn next_end(&self, cache: &ObjectCache, key: &ObjectKey) -> Option<Duration> {
        let (project, _) = self
            .lines
            .iter()
            .find(|(_, line)| line.waiting.contains(key))?;
        let ends = cache.slots_in(project).filter_map(|it| it.slot_deadline);
        ends.filter_map(|end| Duration::try_from((end + GRACE).duration_since(self.now)).ok())
            .min()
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
            while line.holders(cache, project, self.now).len() < self.per_project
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
