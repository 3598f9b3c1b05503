//! How a pass begins and ends, and the timer for the next.

use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;

use super::{History, Store};
use crate::model::api::object::ObjectKey;
use crate::model::api::problem::Reason;
use crate::operator::pace::lengthened;
use crate::operator::queue::Urgency;
use crate::operator::sighting::Sighting;
use crate::reconcile::lifecycle::{Again, Ending, Memory, Occasion, Pass, Peer};

/// After a start, objects at rest get their first drift check within this time.
const FIRST_CHECK_SPREAD: Duration = Duration::from_secs(30);
/// Time for the watch to bring the change that ended a pass, which wakes the object sooner.
const AFTER_A_CHANGE: Duration = Duration::from_millis(250);

/// What a pass starts from.
pub struct Start {
    pub peer: Arc<Peer>,
    pub memory: Memory,
    pub occasion: Occasion,
    /// The pass is due after all if Google now shows something else than this.
    pub unless: Option<Box<Sighting>>,
    /// Only its timer has woken it, and all was well the last time.
    pub is_a_drift_check: bool,
}

impl Store {
    /// Starts the work, with what is unfinished first. Returns the number of objects.
    pub fn activate(&self, interval: Duration) -> usize {
        let mut state = self.state.write().unwrap();
        state.active = true;
        for peer in state.roster.all() {
            let spread = peer.interval.unwrap_or(interval).min(FIRST_CHECK_SPREAD);
            let (delay, urgency) = match peer.reason {
                _ if peer.has_turn => (Duration::ZERO, Urgency::First),
                Some(Reason::Progressing) | None => (Duration::ZERO, Urgency::Urgent),
                _ if is_asked(peer) => (Duration::ZERO, Urgency::Urgent),
                Some(Reason::Synced | Reason::Drifted) => {
                    (spread.mul_f64(fastrand::f64()), Urgency::Routine)
                }
                _ => (Duration::ZERO, Urgency::Routine),
            };
            self.queue.wake(&peer.key, peer.project(), delay, urgency);
        }
        state.roster.all().count()
    }

    /// `None` if the object is gone, or its namespace is forbidden.
    pub fn begin(&self, key: &ObjectKey) -> Option<Start> {
        let mut state = self.state.write().unwrap();
        let peer = state.roster.get(key)?.clone();
        if state.is_forbidden(&key.namespace) {
            // It may have been woken for a rollout slot, which another namespace can use.
            state.turns.release(key);
            self.pass_turns_on(&mut state);
            return None;
        }
        let earlier = state.earlier_memories.remove(key).unwrap_or_default();
        let history = state.histories.entry(key.clone()).or_insert_with(|| {
            Box::new(History {
                memory: Memory::recalled(peer.reason, earlier),
                ..History::default()
            })
        });
        let is_early = history.timer.is_some_and(|(time, _)| Instant::now() < time);
        let was_due = std::mem::take(&mut history.is_due);
        let is_reported = std::mem::take(&mut history.is_reported);
        // Any other object keeps its back-off while Google stays the same, or its own failing writes would wake it.
        let is_at_rest = matches!(
            peer.reason,
            Some(Reason::Synced | Reason::Drifted | Reason::NotFound)
        );
        let is_due = !is_early || was_due || (is_reported && is_at_rest);
        Some(Start {
            occasion: if is_due {
                Occasion::Due
            } else {
                Occasion::Hint
            },
            unless: history.sighting.clone().filter(|_| is_reported && !is_due),
            is_a_drift_check: !is_early
                && !was_due
                && !is_reported
                && peer.reason == Some(Reason::Synced)
                && !is_asked(&peer),
            memory: history.memory.clone(),
            peer,
        })
    }

    /// Sets the timer for the next pass.
    pub fn end(&self, peer: &Peer, pass: &Pass, ending: Ending, interval: Duration) {
        let mut state = self.state.write().unwrap();
        let has_turn = state
            .roster
            .get(&peer.key)
            .is_some_and(|peer| peer.has_turn);
        if let Some(desired) = pass.desired() {
            state.roster.secrets.learn(desired);
        }
        let memory = pass.memory();
        let mut forgotten = Box::default();
        let history = state.histories.get_mut(&peer.key).unwrap_or(&mut forgotten);
        history.memory = memory.clone();
        history.listed = None;
        let next = match ending {
            Ending::Released => None,
            Ending::Outdated => Some((AFTER_A_CHANGE, Urgency::Urgent)),
            Ending::Unchanged => {
                let (time, urgency) = history.timer.unwrap_or((Instant::now(), Urgency::Routine));
                Some((time.saturating_duration_since(Instant::now()), urgency))
            }
            Ending::Reported(reason, Again::AsUsual) => {
                Some(history.pace.next(reason, memory, interval))
            }
            Ending::Reported(_, Again::After(delay)) => {
                Some((lengthened(delay, 0.1), Urgency::Urgent))
            }
            Ending::Reported(_, Again::WhenWoken) => {
                Some((lengthened(interval, 0.1), Urgency::Routine))
            }
        };
        let deadline = pass.deadline(Timestamp::now()).unwrap_or(Duration::MAX);
        let next = next.map(|(delay, urgency)| {
            (
                delay.min(deadline),
                if has_turn { Urgency::First } else { urgency },
            )
        });
        history.timer = next.map(|(delay, urgency)| (Instant::now() + delay, urgency));
        // An object that was woken for a turn during this pass keeps it for the next.
        if !history.is_due {
            state.turns.release(&peer.key);
        }
        self.queue.done(&peer.key, next);
        self.pass_turns_on(&mut state);
    }

    pub fn take_turn(&self, key: &ObjectKey, project: &str) -> Result<(), Vec<ObjectKey>> {
        let state = &mut *self.state.write().unwrap();
        state.turns.take(&state.roster, key, project)
    }
}

fn is_asked(peer: &Peer) -> bool {
    let object = &peer.object;
    object.is_deleting() || object.unhandled_request(&object.status()).is_some()
}
