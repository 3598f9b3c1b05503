//! How a pass begins and ends, and the timer for the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::{History, Store};
use crate::model::api::condition::Reason;
use crate::model::api::object::ObjectKey;
use crate::operator::backoff::lengthened;
use crate::operator::last_read::LastRead;
use crate::operator::queue::Priority;
use crate::reconcile::lifecycle::{Again, CachedObject, Ending, Reconcile, RetryState, Trigger};

/// After a start, objects at rest get their first drift check within this time.
const FIRST_CHECK_SPREAD: Duration = Duration::from_secs(30);
/// Time for the watch to bring the change that ended a pass, which wakes the object sooner.
const AFTER_A_CHANGE: Duration = Duration::from_millis(250);

/// What a pass starts from.
pub struct Start {
    pub cached: Arc<CachedObject>,
    pub retry_state: RetryState,
    pub trigger: Trigger,
    /// The pass is due after all if Google now shows something else than this.
    pub unless: Option<Box<LastRead>>,
    /// Only its timer has woken it, and all was well the last time.
    pub is_a_drift_check: bool,
}

impl Store {
    /// Starts the work, with what is unfinished first. Returns the number of objects.
    pub fn activate(&self, interval: Duration) -> usize {
        let mut state = self.state.write().unwrap();
        state.active = true;
        for cached in state.cache.all() {
            let spread = cached.interval.unwrap_or(interval).min(FIRST_CHECK_SPREAD);
            let (delay, priority) = match cached.reason {
                _ if cached.has_rollout_slot => (Duration::ZERO, Priority::First),
                Some(Reason::Progressing) | None => (Duration::ZERO, Priority::Urgent),
                _ if is_asked(cached) => (Duration::ZERO, Priority::Urgent),
                Some(Reason::Synced | Reason::Drifted) => {
                    (spread.mul_f64(fastrand::f64()), Priority::Routine)
                }
                _ => (Duration::ZERO, Priority::Routine),
            };
            self.queue
                .wake(&cached.key, cached.project(), delay, priority);
        }
        state.cache.all().count()
    }

    /// `None` if the object is gone, or its namespace is forbidden.
    pub fn begin(&self, key: &ObjectKey) -> Option<Start> {
        let mut state = self.state.write().unwrap();
        let cached = state.cache.get(key)?.clone();
        if state.is_forbidden(&key.namespace) {
            // It may have been woken for a rollout slot, which another namespace can use.
            state.rollout_slots.release(key);
            self.pass_slots_on(&mut state);
            return None;
        }
        let earlier = state.earlier_retry_states.remove(key).unwrap_or_default();
        let history = state.histories.entry(key.clone()).or_insert_with(|| {
            Box::new(History {
                retry_state: RetryState::recalled(cached.reason, earlier),
                ..History::default()
            })
        });
        let is_early = history.timer.is_some_and(|(time, _)| Instant::now() < time);
        let was_due = std::mem::take(&mut history.is_due);
        let is_reported = std::mem::take(&mut history.is_reported);
        // Any other object keeps its back-off while Google stays the same, or its own failing writes would wake it.
        let is_at_rest = matches!(
            cached.reason,
            Some(Reason::Synced | Reason::Drifted | Reason::NotFound)
        );
        let is_due = !is_early || was_due || (is_reported && is_at_rest);
        Some(Start {
            trigger: if is_due {
                Trigger::Due
            } else {
                Trigger::SourceChanged
            },
            unless: history.last_read.clone().filter(|_| is_reported && !is_due),
            is_a_drift_check: !is_early
                && !was_due
                && !is_reported
                && cached.reason == Some(Reason::Synced)
                && !is_asked(&cached),
            retry_state: history.retry_state.clone(),
            cached,
        })
    }

    /// Sets the timer for the next pass.
    pub fn end(
        &self,
        cached: &CachedObject,
        reconcile: &Reconcile,
        ending: Ending,
        interval: Duration,
    ) {
        let mut state = self.state.write().unwrap();
        let has_rollout_slot = state
            .cache
            .get(&cached.key)
            .is_some_and(|cached| cached.has_rollout_slot);
        if let Some(desired) = reconcile.desired() {
            state.cache.secrets.learn(desired);
        }
        let retry_state = reconcile.retry_state();
        let mut forgotten = Box::default();
        let history = state
            .histories
            .get_mut(&cached.key)
            .unwrap_or(&mut forgotten);
        history.retry_state = retry_state.clone();
        history.listed = None;
        let next = match ending {
            Ending::Released => None,
            Ending::Outdated => Some((AFTER_A_CHANGE, Priority::Urgent)),
            Ending::Unchanged => {
                let (time, priority) = history.timer.unwrap_or((Instant::now(), Priority::Routine));
                Some((time.saturating_duration_since(Instant::now()), priority))
            }
            Ending::Reported(reason, Again::AsUsual) => {
                Some(history.backoff.next(reason, retry_state, interval))
            }
            Ending::Reported(_, Again::After(delay)) => {
                Some((lengthened(delay, 0.1), Priority::Urgent))
            }
            Ending::Reported(_, Again::WhenWoken) => {
                Some((lengthened(interval, 0.1), Priority::Routine))
            }
        };
        let deadline = reconcile
            .deadline(Timestamp::now())
            .unwrap_or(Duration::MAX);
        let next = next.map(|(delay, priority)| {
            (
                delay.min(deadline),
                if has_rollout_slot {
                    Priority::First
                } else {
                    priority
                },
            )
        });
        history.timer = next.map(|(delay, priority)| (Instant::now() + delay, priority));
        // An object that was woken for a turn during this pass keeps it for the next.
        if !history.is_due {
            state.rollout_slots.release(&cached.key);
        }
        self.queue.done(&cached.key, next);
        self.pass_slots_on(&mut state);
    }

    pub fn take_turn(&self, key: &ObjectKey, project: &str) -> Result<(), Vec<ObjectKey>> {
        let state = &mut *self.state.write().unwrap();
        state.rollout_slots.take(&state.cache, key, project)
    }
}

fn is_asked(cached: &CachedObject) -> bool {
    let object = &cached.object;
    object.is_deleting() || object.unhandled_request(&object.status()).is_some()
}
