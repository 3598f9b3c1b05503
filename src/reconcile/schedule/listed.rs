//! Siblings at rest share one list in place of a read each. What it shows can only confirm that all is well.

use std::collections::HashMap;
use std::time::Duration;

use super::{Priority, Scheduler, Uptime};
use crate::model::api::{ObjectKey, Reason};
use crate::model::resource::Live;
use crate::reconcile::lifecycle::CachedObject;

/// With fewer, a list would save little.
const MIN_SIBLINGS: usize = 4;
/// How long what a list showed may wait in the queue.
const FRESH: Duration = Duration::from_secs(10);

/// What a sibling's list has shown of an object's resource.
pub enum Listed {
    Shown(Box<Live>, Uptime),
    /// The list lacked the resource, or failed. The object reads for itself, and doesn't try the list again.
    NotShown,
}

impl Listed {
    pub fn if_fresh(self, now: Uptime) -> Option<Live> {
        match self {
            Self::Shown(live, time) if now < time + FRESH => Some(*live),
            _ => None,
        }
    }
}

impl Scheduler {
    pub fn take_listed(&mut self, key: &ObjectKey) -> Option<Listed> {
        self.tracked.get_mut(key)?.listed.take()
    }

    /// The keys and ids of the objects that could use this one's list, if they are enough to be worth one.
    pub fn siblings_at_rest(&self, cached: &CachedObject) -> Option<Vec<(ObjectKey, String)>> {
        let cache = &self.cache;
        let is_alike = |other: &&CachedObject| {
            other.kind == cached.kind
                && other.parent == cached.parent
                && other.interval == cached.interval
                && cache.identity(other) == cache.identity(cached)
        };
        let siblings: Vec<_> = cache
            .under(cached.parent.as_ref()?)
            .filter(is_alike)
            .filter(|other| other.reason == Some(Reason::Synced) && other.key != cached.key)
            .filter_map(|other| Some((other.key.clone(), other.id.clone()?)))
            .collect();
        (siblings.len() + 1 >= MIN_SIBLINGS).then_some(siblings)
    }

    /// The siblings that a list shows have their drift checks now, while it is fresh.
    pub fn share_list(
        &mut self,
        siblings: Vec<(ObjectKey, String)>,
        mut by_id: HashMap<String, Live>,
        now: Uptime,
    ) {
        for (key, id) in siblings {
            if self.cache.get(&key).is_none() {
                continue;
            }
            let tracked = self.tracked.entry(key.clone()).or_default();
            let Some(live) = by_id.remove(&id) else {
                tracked.listed = Some(Listed::NotShown);
                continue;
            };
            tracked.listed = Some(Listed::Shown(live.into(), now));
            if !self.queue.is_running(&key) {
                tracked.timer = None;
                self.enqueue(&key, Priority::Routine);
            }
        }
    }
}
