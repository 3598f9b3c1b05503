//! How a reconcile begins and ends, and the timer for the next.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{LastRead, Priority, Scheduler, Tracked, Uptime};
use crate::model::api::ObjectKey;
use crate::model::api::Reason::{Drifted, NotFound, Progressing, Synced};
use crate::reconcile::lifecycle::{Again, CachedObject, Ending, Reconcile, RetryState, Trigger};

/// After a start, objects at rest get their first drift check within this time.
const FIRST_CHECK_SPREAD: Duration = Duration::from_secs(30);
/// Time for the watch to bring the change that ended a reconcile, which wakes the object sooner.
const AFTER_A_CHANGE: Duration = Duration::from_millis(250);

/// What a reconcile starts from.
pub struct Start {
    pub cached: Arc<CachedObject>,
    pub retry_state: RetryState,
    pub trigger: Trigger,
    /// The reconcile is due after all if Google now shows something else than this.
    pub unless: Option<Box<LastRead>>,
    /// Only its timer has woken it, and all was well the last time.
    pub is_a_drift_check: bool,
}

impl Scheduler {
    /// Starts the work, with what is unfinished first. Returns the number of objects.
    pub fn activate(&mut self, now: Uptime) -> usize {
        self.active = true;
        for cached in self.cache.all() {
            let (key, project) = (&cached.key, cached.project());
            let is_unfinished = matches!(cached.reason, Some(Progressing) | None);
            if cached.has_rollout_slot || is_unfinished || is_asked(cached) {
                self.queue.wake(key, project, Priority::Urgent.of(cached));
            } else if matches!(cached.reason, Some(Synced | Drifted)) {
                let interval = cached.interval.unwrap_or(self.interval);
                let time = now + self.jitter.up_to(interval.min(FIRST_CHECK_SPREAD));
                self.queue.wake_at(time, key, project, Priority::Routine);
            } else {
                self.queue.wake(key, project, Priority::Routine);
            }
        }
        self.cache.all().count()
    }

    /// For a key from [`Scheduler::next`]. `None` if the object is gone, or its namespace is forbidden.
    pub fn begin(&mut self, key: &ObjectKey, now: Uptime) -> Option<Start> {
        let is_forbidden = self.forbidden.contains_key(&*key.namespace);
        let Some(cached) = self.cache.get(key).filter(|_| !is_forbidden).cloned() else {
            self.abandon(key);
            // It may have been woken for a rollout slot, which another object can use.
            self.rollout_slots.release(key);
            self.hand_out_rollout_slots();
            return None;
        };
        let earlier = self.earlier_retry_states.remove(key).unwrap_or_default();
        let tracked = self.tracked.entry(key.clone()).or_insert_with(|| {
            Box::new(Tracked {
                retry_state: RetryState::recalled(cached.reason, earlier),
                ..Tracked::default()
            })
        });
        let is_early = tracked.timer.is_some_and(|(time, _)| now < time);
        let was_due = std::mem::take(&mut tracked.is_due);
        let is_reported = std::mem::take(&mut tracked.is_reported);
        // Any other object keeps its backoff while Google stays the same, or its own failing writes would wake it.
        let is_at_rest =
            matches!(cached.reason, Some(Synced | Drifted | NotFound)) || cached.is_frozen;
        let is_due = !is_early || was_due || (is_reported && is_at_rest);
        let is_on_its_timer = !is_early && !was_due && !is_reported && !is_asked(&cached);
        Some(Start {
            trigger: match is_due {
                true => Trigger::Due,
                false => Trigger::SourceChanged,
            },
            unless: tracked.last_read.clone().filter(|_| is_reported && !is_due),
            is_a_drift_check: is_on_its_timer && cached.reason == Some(Synced),
            retry_state: tracked.retry_state.clone(),
            cached,
        })
    }

    /// Ends a reconcile without setting a timer.
    pub fn abandon(&mut self, key: &ObjectKey) {
        self.queue.done(key, None);
    }

    /// Ends a reconcile, and sets the timer for the next. `time` is the wall clock's, which deadlines in status go by.
    pub fn end(
        &mut self,
        cached: &CachedObject,
        reconcile: &Reconcile,
        ending: Ending,
        now: Uptime,
        time: Timestamp,
    ) {
        if let Some(desired) = reconcile.desired() {
            self.cache.secrets.learn(desired);
        }
        let key = &cached.key;
        // An edit during the reconcile has made the scheduler forget the object's past.
        let mut forgotten = Box::default();
        let tracked = self.tracked.get_mut(key).unwrap_or(&mut forgotten);
        tracked.retry_state = reconcile.retry_state().clone();
        tracked.listed = None;
        let (jitter, interval) = (&mut self.jitter, cached.interval.unwrap_or(self.interval));
        let next = match ending {
            Ending::Released => None,
            Ending::Outdated => Some((AFTER_A_CHANGE, Priority::Urgent)),
            Ending::Unchanged => {
                let (due, priority) = tracked.timer.unwrap_or((now, Priority::Routine));
                Some((due.saturating_sub(now), priority))
            }
            Ending::Reported(reason, Again::AsUsual) => {
                let backoff = &mut tracked.backoff;
                Some(backoff.next(reason, &tracked.retry_state, interval, jitter))
            }
            Ending::Reported(_, Again::After(delay)) => {
                Some((jitter.lengthen(delay), Priority::Urgent))
            }
            Ending::Reported(_, Again::WhenWoken) => {
                Some((jitter.lengthen(interval), Priority::Routine))
            }
        };
        self.rollout_slots.now = time;
        let deadlines = [
            reconcile.deadline(time),
            self.rollout_slots.next_end(&self.cache, key),
        ];
        let deadline = deadlines
            .into_iter()
            .flatten()
            .min()
            .unwrap_or(Duration::MAX);
        let latest = self.cache.get(key);
        tracked.timer = next.map(|(delay, priority)| {
            let priority = latest.map_or(priority, |latest| priority.of(latest));
            (now + delay.min(deadline), priority)
        });
        // An object that was woken for a rollout slot during this reconcile keeps it for the next.
        if !tracked.is_due {
            self.rollout_slots.release(key);
        }
        self.queue.done(key, tracked.timer);
        self.hand_out_rollout_slots();
    }

    /// If no slot is free, the object is woken when one is, and the error says who has them.
    pub fn take_rollout_slot(
        &mut self,
        key: &ObjectKey,
        project: &str,
        time: Timestamp,
    ) -> Result<(), Vec<ObjectKey>> {
        self.rollout_slots.now = time;
        self.rollout_slots.take(&self.cache, key, project)
    }

    pub(super) fn hand_out_rollout_slots(&mut self) {
        let woken = self.rollout_slots.hand_out(&self.cache);
        self.wake(woken);
    }
}

fn is_asked(cached: &CachedObject) -> bool {
    let object = &cached.object;
    object.is_deleting() || object.unhandled_request(&object.status()).is_some()
}
