//! The objects that this replica manages, and when each gets its next pass.

mod forbidden;
mod hints;
mod objects;
mod passes;
mod policies;

use std::collections::{HashMap, HashSet};
use std::sync::{RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use super::audit::Authors;
use super::listed::Listed;
use super::pace::Pace;
use super::queue::{Queue, Urgency};
use super::sighting::Sighting;
use super::turns::Turns;
use crate::model::api::object::ObjectKey;
use crate::reconcile::lifecycle::{Grants, Memory, Peer, Roster};
pub use passes::Start;

pub struct Store {
    state: RwLock<State>,
    pub queue: Queue,
    has_reports: tokio::sync::Notify,
}

#[derive(Default)]
pub struct State {
    pub roster: Roster,
    /// False while the watches list, and on a standby.
    pub active: bool,
    /// Since each object's last edit. Boxed, as up to half of a map's places are empty.
    histories: HashMap<ObjectKey, Box<History>>,
    /// From before an edit, until the next pass begins.
    earlier_memories: HashMap<ObjectKey, Memory>,
    turns: Turns,
    /// Named by the audit log, and not woken for that yet.
    reported: HashSet<ObjectKey>,
    /// By namespace, the watches that got a 403 and have not listed since.
    forbidden: HashMap<String, HashSet<&'static str>>,
}

#[derive(Default)]
struct History {
    memory: Memory,
    pace: Pace,
    /// The timer that the last pass set, which outlasts a hint that changes nothing.
    timer: Option<(Instant, Urgency)>,
    /// Woken for good reason since its pass began.
    is_due: bool,
    /// Woken by the audit log since its pass began.
    is_reported: bool,
    authors: Authors,
    /// Kept only while the object is not at rest.
    sighting: Option<Box<Sighting>>,
    listed: Option<Listed>,
}

impl Store {
    pub fn new(queue: Queue, max_unverified: usize, grants: Option<Grants>) -> Self {
        let mut state = State {
            turns: Turns::new(max_unverified),
            ..State::default()
        };
        state.roster.grants = grants;
        Self {
            state: RwLock::new(state),
            queue,
            has_reports: Default::default(),
        }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap()
    }

    fn pass_turns_on(&self, state: &mut State) {
        let woken = state.turns.pass_on(&state.roster);
        self.wake(state, woken);
    }

    fn wake(&self, state: &mut State, keys: impl IntoIterator<Item = ObjectKey>) {
        for key in keys {
            if let Some(history) = state.histories.get_mut(&key) {
                history.is_due = true;
            }
            if let Some(peer) = state.roster.get(&key) {
                self.enqueue(state, peer, Urgency::Urgent);
            }
        }
    }

    fn enqueue(&self, state: &State, peer: &Peer, urgency: Urgency) {
        let urgency = if peer.has_turn {
            Urgency::First
        } else {
            urgency
        };
        if state.active {
            self.queue
                .wake(&peer.key, peer.project(), Duration::ZERO, urgency);
        }
    }

    pub fn wake_now(&self, key: &ObjectKey) {
        self.wake(&mut self.state.write().unwrap(), [key.clone()]);
    }
}
