//! The objects that this replica manages, and when each gets its next pass.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use kube::Resource;

use super::audit::Authors;
use super::listed::Listed;
use super::neighbours;
use super::pace::{Pace, lengthened};
use super::queue::{Queue, Urgency};
use super::sighting::Sighting;
use super::turns::Turns;
use crate::api::guardrail::Action;
use crate::api::object::{Object, ObjectKey};
use crate::api::problem::Reason;
use crate::google::audit::Entry;
use crate::guard::{Guardrail, Guardrails};
use crate::lifecycle::{Again, Ending, Grants, Memory, Occasion, Pass, Peer, Roster};
use crate::resource::kind::Kind;
use crate::resource::projects::Projects;

/// After a start, objects at rest get their first drift check within this time.
const FIRST_CHECK_SPREAD: Duration = Duration::from_secs(30);
/// Time for the watch to bring the change that ended a pass, which wakes the object sooner.
const AFTER_A_CHANGE: Duration = Duration::from_millis(250);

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

    /// `None` if the object is gone.
    pub fn begin(&self, key: &ObjectKey) -> Option<Start> {
        let mut state = self.state.write().unwrap();
        let peer = state.roster.get(key)?.clone();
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

    /// A pass has read its resource. `settled` is when, if that left no drift unanswered.
    pub fn note_sighting(
        &self,
        key: &ObjectKey,
        sighting: Option<Sighting>,
        settled: Option<Timestamp>,
    ) {
        if let Some(history) = self.state.write().unwrap().histories.get_mut(key) {
            history.sighting = sighting.map(Box::new);
            if let Some(time) = settled {
                history.authors.settle(time);
            }
        }
    }

    /// The objects that the list shows have their drift checks now, while it is fresh.
    pub fn hand_listed(&self, all: impl Iterator<Item = (ObjectKey, Listed)>) {
        let state = &mut *self.state.write().unwrap();
        for (key, listed) in all {
            let Some(peer) = state.roster.get(&key).cloned() else {
                continue;
            };
            let is_shown = matches!(listed, Listed::Shown(..));
            let history = state.histories.entry(key.clone()).or_default();
            history.listed = Some(listed);
            if is_shown && !self.queue.is_running(&key) {
                history.timer = None;
                self.enqueue(state, &peer, Urgency::Routine);
            }
        }
    }

    pub fn take_listed(&self, key: &ObjectKey) -> Option<Listed> {
        let mut state = self.state.write().unwrap();
        state.histories.get_mut(key)?.listed.take()
    }

    pub fn authors(&self, key: &ObjectKey) -> Option<String> {
        self.read().histories.get(key)?.authors.in_words()
    }

    /// The audit log names an object's resource.
    pub fn report(&self, key: &ObjectKey, entry: &Entry) {
        let mut state = self.state.write().unwrap();
        if let Some(history) = state.histories.get_mut(key) {
            history.authors.add(entry);
            // Two writers would otherwise undo each other as fast as the log arrives.
            if history.memory.is_contested() {
                return;
            }
        }
        state.reported.insert(key.clone());
        self.has_reports.notify_one();
    }

    /// Waits for reports, and wakes their objects.
    pub async fn wake_reported(&self) {
        self.has_reports.notified().await;
        let state = &mut *self.state.write().unwrap();
        for key in std::mem::take(&mut state.reported) {
            if let Some(history) = state.histories.get_mut(&key) {
                history.is_reported = true;
            }
            if let Some(peer) = state
                .roster
                .get(&key)
                .filter(|peer| !peer.object.is_deleting())
            {
                self.enqueue(state, peer, Urgency::Reported);
            }
        }
    }

    /// Sets the timer for the next pass.
    pub fn end(&self, peer: &Peer, pass: &Pass, ending: Ending, interval: Duration) {
        let mut state = self.state.write().unwrap();
        let has_turn = state
            .roster
            .get(&peer.key)
            .is_some_and(|peer| peer.has_turn);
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

    /// A ConfigMap or Secret changed, perhaps in a key that these objects don't use.
    pub fn hint_referrers(&self, holder: &ObjectKey, urgency: Urgency) {
        let state = self.read();
        for peer in state.roster.referrers_of(holder) {
            self.enqueue(&state, peer, urgency);
        }
    }

    /// Changes who may use which project, and wakes the projects in which that changes something.
    pub fn change_grants(&self, change: impl FnOnce(&mut Grants)) {
        let mut state = self.state.write().unwrap();
        let identities = |roster: &Roster| {
            roster
                .all()
                .map(|peer| roster.identity(peer))
                .collect::<Vec<_>>()
        };
        let before = identities(&state.roster);
        change(state.roster.grants.get_or_insert_default());
        let roster = &state.roster;
        let changed = roster
            .all()
            .zip(before)
            .filter(|(peer, before)| roster.identity(peer) != *before);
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

    /// Takes an object from a watch.
    pub fn put(&self, kind: &'static Kind, object: Arc<Object>) {
        self.put_if(kind, object, |known, object| {
            known.is_none_or(|known| is_news(known, object))
        });
    }

    /// Takes an object from the reply to a write, which can come after its deletion.
    pub fn update(&self, kind: &'static Kind, object: Arc<Object>) {
        self.put_if(kind, object, |known, object| {
            known.is_some_and(|known| known.uid() == object.uid() && is_news(known, object))
        });
    }

    fn put_if(
        &self,
        kind: &'static Kind,
        object: Arc<Object>,
        test: fn(Option<&Object>, &Object) -> bool,
    ) {
        let key = ObjectKey::of(kind.name, object.meta());
        let passes =
            |state: &State| test(state.roster.get(&key).map(|known| &*known.object), &object);
        if !passes(&self.read()) {
            return;
        }
        // Parsing takes a while, so it is done outside the lock.
        let new = Arc::new(Peer::new(kind, object.clone()));
        let mut state = self.state.write().unwrap();
        if !passes(&state) {
            return;
        }
        let old = state.roster.insert(new.clone());
        let is_edited = old
            .as_ref()
            .is_none_or(|old| old.object.asks_otherwise_than(&object));
        // Outside a pass, a change of status or finalizer is someone else's, such as a restore.
        let is_tampered = old
            .as_ref()
            .is_some_and(|old| old.object.records_otherwise_than(&object));
        // As by kubectl replace. A running pass counts on the finalizer that it saw.
        let has_lost_finalizer =
            !object.has_finalizer() && old.as_ref().is_some_and(|old| old.object.has_finalizer());
        let mut woken = neighbours::waiting_for(&state.roster, old.as_deref(), Some(&new));
        if is_edited && let Some(history) = state.histories.remove(&key) {
            state.earlier_memories.insert(key.clone(), history.memory);
        }
        if is_edited || has_lost_finalizer || (is_tampered && !self.queue.is_running(&key)) {
            woken.push(key);
        }
        self.wake(&mut state, woken);
    }

    pub fn remove(&self, key: &ObjectKey) {
        let mut state = self.state.write().unwrap();
        state.histories.remove(key);
        let old = state.roster.remove(key);
        let woken = neighbours::waiting_for(&state.roster, old.as_deref(), None);
        self.wake(&mut state, woken);
        state.earlier_memories.remove(key);
        state.turns.release(key);
        self.pass_turns_on(&mut state);
    }

    /// After a fresh list, forgets what went away while the watch was down.
    pub fn retain(&self, kind: &Kind, namespace: Option<&str>, listed: &HashSet<ObjectKey>) {
        let is_in_scope = |key: &ObjectKey| {
            key.kind == kind.name && namespace.is_none_or(|name| name == &*key.namespace)
        };
        let mut gone: Vec<_> = self
            .read()
            .roster
            .all()
            .map(|peer| peer.key.clone())
            .collect();
        gone.retain(|key| is_in_scope(key) && !listed.contains(key));
        gone.iter().for_each(|key| self.remove(key));
    }
}

fn is_asked(peer: &Peer) -> bool {
    let object = &peer.object;
    object.is_deleting() || object.unhandled_request(&object.status()).is_some()
}

fn is_news(known: &Object, object: &Object) -> bool {
    known.uid() != object.uid()
        || (known.meta().resource_version != object.meta().resource_version
            && !known.supersedes(object))
}
