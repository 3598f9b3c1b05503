//! The objects that this replica manages, and when each gets its next pass.

mod forbidden;
mod objects;
mod policies;
mod reconciles;
mod triggers;

use std::collections::{HashMap, HashSet};
use std::sync::{RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use super::audit::Authors;
use super::backoff::Backoff;
use super::last_read::LastRead;
use super::listed::Listed;
use super::queue::{Priority, Queue};
use crate::model::api::object::ObjectKey;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, ProjectAccesses, RetryState};
use crate::reconcile::schedule::rollout_slots::RolloutSlots;
pub use reconciles::Start;

pub struct Store {
    state: RwLock<State>,
    pub queue: Queue,
    has_reports: tokio::sync::Notify,
}

#[derive(Default)]
pub struct State {
    pub cache: ObjectCache,
    /// False while the watches list, and on a standby.
    pub active: bool,
    /// Since each object's last edit. Boxed, as up to half of a map's places are empty.
    histories: HashMap<ObjectKey, Box<History>>,
    /// From before an edit, until the next pass begins.
    earlier_retry_states: HashMap<ObjectKey, RetryState>,
    rollout_slots: RolloutSlots,
    /// Named by the audit log, and not woken for that yet.
    reported: HashSet<ObjectKey>,
    /// By namespace, the watches that got a 403 and have not listed since.
    forbidden: HashMap<String, HashSet<&'static str>>,
}

#[derive(Default)]
struct History {
    retry_state: RetryState,
    backoff: Backoff,
    /// The timer that the last pass set, which outlasts a hint that changes nothing.
    timer: Option<(Instant, Priority)>,
    /// Woken for good reason since its pass began.
    is_due: bool,
    /// Woken by the audit log since its pass began.
    is_reported: bool,
    authors: Authors,
    /// Kept only while the object is not at rest.
    last_read: Option<Box<LastRead>>,
    listed: Option<Listed>,
}

impl Store {
    pub fn new(queue: Queue, max_unverified: usize, grants: Option<ProjectAccesses>) -> Self {
        let mut state = State {
            rollout_slots: RolloutSlots::new(max_unverified),
            ..State::default()
        };
        state.cache.grants = grants;
        Self {
            state: RwLock::new(state),
            queue,
            has_reports: Default::default(),
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap()
    }

    fn pass_slots_on(&self, state: &mut State) {
        let woken = state.rollout_slots.pass_on(&state.cache);
        self.wake(state, woken);
    }

    fn wake(&self, state: &mut State, keys: impl IntoIterator<Item = ObjectKey>) {
        for key in keys {
            if let Some(history) = state.histories.get_mut(&key) {
                history.is_due = true;
            }
            if let Some(cached) = state.cache.get(&key) {
                self.enqueue(state, cached, Priority::Urgent);
            }
        }
    }

    fn enqueue(&self, state: &State, cached: &CachedObject, priority: Priority) {
        let priority = if cached.has_rollout_slot {
            Priority::First
        } else {
            priority
        };
        if state.active {
            self.queue
                .wake(&cached.key, cached.project(), Duration::ZERO, priority);
        }
    }

    pub fn wake_now(&self, key: &ObjectKey) {
        self.wake(&mut self.state.write().unwrap(), [key.clone()]);
    }
}
