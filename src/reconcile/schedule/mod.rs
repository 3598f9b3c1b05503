//! When each object is reconciled, and in which order.
//!
//! The [`Scheduler`] holds the object cache and the queue. The operator tells it what has happened, such as an edit,
//! an audit entry or the end of a reconcile, and asks [`Scheduler::next`] what to start. The time is an argument, and
//! jitter comes from a seed. Start with `reconciles.rs`, which follows one object from timer to timer.

mod authors;
mod backoff;
mod dependents;
mod forbidden;
mod last_read;
mod listed;
mod objects;
mod policies;
mod queue;
mod reconciles;
mod rollout_slots;
mod triggers;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use crate::model::api::ObjectKey;
use crate::reconcile::history::FieldValues;
use crate::reconcile::lifecycle::{ObjectCache, ProjectAccesses, RetryState};
pub use authors::Authors;
use backoff::Backoff;
pub use backoff::Jitter;
pub use last_read::LastRead;
pub use listed::Listed;
pub use objects::Seen;
pub use queue::Priority;
use queue::Queue;
use rollout_slots::RolloutSlots;

/// The time since the operator started. Timers use it because the wall clock can jump.
pub type Uptime = Duration;

pub struct Settings {
    /// The time between drift checks, for an object that sets none.
    pub interval: Duration,
    pub concurrency: usize,
    pub is_rate_limited: bool,
    pub max_unverified: usize,
    pub require_project_access: bool,
}

pub struct Scheduler {
    pub cache: ObjectCache,
    /// False while the watches list, and on a standby.
    pub active: bool,
    pub jitter: Jitter,
    interval: Duration,
    queue: Queue,
    rollout_slots: RolloutSlots,
    /// Boxed, because up to half of a map's places are empty.
    tracked: HashMap<ObjectKey, Box<Tracked>>,
    /// From before an edit, until the next reconcile begins.
    earlier_retry_states: HashMap<ObjectKey, RetryState>,
    /// Named by the audit log, and not woken for that yet.
    reported: HashSet<ObjectKey>,
    /// When those may be woken.
    reports_due: Uptime,
    /// By namespace, the watches that got a 403 and have not listed since.
    forbidden: HashMap<String, HashSet<&'static str>>,
}

/// What is known about an object's reconciles since its last edit.
#[derive(Default)]
struct Tracked {
    retry_state: RetryState,
    backoff: Backoff,
    /// The timer that the last reconcile set. It outlasts a trigger that changes nothing.
    timer: Option<(Uptime, Priority)>,
    /// Something that surely concerns the object has woken it since its reconcile began.
    is_due: bool,
    /// The audit log has woken it since its reconcile began.
    is_reported: bool,
    authors: Authors,
    /// Kept only while the object is not at rest.
    last_read: Option<Box<LastRead>>,
    listed: Option<Listed>,
    /// Kept only with the audit log.
    field_values: Option<FieldValues>,
}

impl Scheduler {
    pub fn new(settings: Settings, seed: u64) -> Self {
        let mut cache = ObjectCache::default();
        cache.project_accesses = settings
            .require_project_access
            .then(ProjectAccesses::default);
        Self {
            cache,
            active: false,
            jitter: Jitter::new(seed),
            interval: settings.interval,
            queue: Queue::new(settings.concurrency, settings.is_rate_limited),
            rollout_slots: RolloutSlots::new(settings.max_unverified),
            tracked: HashMap::new(),
            earlier_retry_states: HashMap::new(),
            reported: HashSet::new(),
            reports_due: Uptime::ZERO,
            forbidden: HashMap::new(),
        }
    }

    /// The object to reconcile now. If there is none, the error says when a timer next runs out.
    pub fn next(&mut self, now: Uptime) -> Result<ObjectKey, Option<Uptime>> {
        let reports_due = self.wake_reported(now);
        let next = self.queue.take(now);
        next.map_err(|timer| timer.into_iter().chain(reports_due).min())
    }

    /// Something has happened that surely concerns these objects.
    pub fn wake(&mut self, keys: impl IntoIterator<Item = ObjectKey>) {
        for key in keys {
            if let Some(tracked) = self.tracked.get_mut(&key) {
                tracked.is_due = true;
            }
            self.enqueue(&key, Priority::Urgent);
        }
    }

    fn enqueue(&mut self, key: &ObjectKey, priority: Priority) {
        if let Some(cached) = self.cache.get(key).filter(|_| self.active) {
            self.queue.wake(key, cached.project(), priority.of(cached));
        }
    }
}
