//! Which object goes next: unproven changes, then edits, then reported changes, then drift checks; and the least busy project first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;

use crate::model::api::object::ObjectKey;

/// Behind a rate limit, more drift checks at once would only stand in front of an edit's calls.
const ROUTINE_PER_LIMITED_PROJECT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Routine,
    /// The audit log says that Google has changed.
    Reported,
    Urgent,
    /// It may have a rollback to send, so it starts even past `--concurrency`.
    First,
}

pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
    concurrency: usize,
    routine_per_project: usize,
}

#[derive(Default)]
struct State {
    items: HashMap<ObjectKey, Item>,
    timers: BTreeSet<(Instant, ObjectKey)>,
    project_queues: HashMap<String, ProjectQueue>,
    running: usize,
}

struct Item {
    project: String,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Asleep(Instant, Priority),
    Waiting(Priority),
    Running { again: Option<Priority> },
}

/// A key may linger in a list after its item moved on; `Item::place` is what counts.
#[derive(Default)]
struct ProjectQueue {
    /// Only lists that have a key.
    waiting: BTreeMap<Priority, VecDeque<ObjectKey>>,
    running: usize,
}

impl ProjectQueue {
    fn priority(&self) -> Option<Priority> {
        self.waiting.keys().next_back().copied()
    }

    fn pop(&mut self) -> Option<(ObjectKey, Priority)> {
        let mut list = self.waiting.last_entry()?;
        let first = (list.get_mut().pop_front()?, *list.key());
        if list.get().is_empty() {
            list.remove();
        }
        Some(first)
    }
}

impl State {
    fn place(&mut self, key: &ObjectKey, project: &str, delay: Duration, priority: Priority) {
        if let Some(Place::Asleep(time, _)) = self.items.get(key).map(|item| item.place) {
            self.timers.remove(&(time, key.clone()));
        }
        let place = if delay.is_zero() {
            let project_queue = self.project_queues.entry(project.into()).or_default();
            project_queue
                .waiting
                .entry(priority)
                .or_default()
                .push_back(key.clone());
            Place::Waiting(priority)
        } else {
            let time = Instant::now() + delay;
            self.timers.insert((time, key.clone()));
            Place::Asleep(time, priority)
        };
        self.items.insert(
            key.clone(),
            Item {
                project: project.into(),
                place,
            },
        );
    }

    fn wake_due(&mut self) {
        while let Some((_, key)) = self
            .timers
            .first()
            .filter(|(time, _)| *time <= Instant::now())
            .cloned()
        {
            let Item {
                project,
                place: Place::Asleep(_, priority),
            } = &self.items[&key]
            else {
                unreachable!("only sleepers have timers")
            };
            self.place(&key, &project.clone(), Duration::ZERO, *priority);
        }
    }
}

impl Queue {
    pub fn new(concurrency: usize, rate_limited: bool) -> Self {
        let routine_per_project = if rate_limited {
            ROUTINE_PER_LIMITED_PROJECT
        } else {
            concurrency
        };
        Self {
            state: Mutex::default(),
            changed: Notify::new(),
            concurrency,
            routine_per_project,
        }
    }

    /// An object that is running goes again afterwards, so it never runs twice at once.
    pub fn wake(&self, key: &ObjectKey, project: &str, delay: Duration, priority: Priority) {
        let mut state = self.state.lock().unwrap();
        match state.items.get_mut(key).map(|item| &mut item.place) {
            Some(Place::Running { again }) => *again = Some(priority).max(*again),
            Some(Place::Waiting(earlier)) if *earlier >= priority => {}
            _ => state.place(key, project, delay, priority),
        }
        self.changed.notify_one();
    }

    pub fn done(&self, key: &ObjectKey, next: Option<(Duration, Priority)>) {
        let mut state = self.state.lock().unwrap();
        let Some(Item {
            project,
            place: Place::Running { again },
        }) = state.items.remove(key)
        else {
            return;
        };
        state.running -= 1;
        state
            .project_queues
            .entry(project.clone())
            .and_modify(|project_queue| project_queue.running -= 1);
        if let Some((delay, priority)) = again.map(|priority| (Duration::ZERO, priority)).or(next) {
            state.place(key, &project, delay, priority);
        }
        self.changed.notify_one();
    }

    pub fn is_running(&self, key: &ObjectKey) -> bool {
        matches!(
            self.state.lock().unwrap().items.get(key),
            Some(Item {
                place: Place::Running { .. },
                ..
            })
        )
    }

    pub async fn next(&self) -> ObjectKey {
        loop {
            match self.take() {
                Ok(key) => return key,
                Err(Some(alarm)) => {
                    drop(tokio::time::timeout_at(alarm, self.changed.notified()).await)
                }
                Err(None) => self.changed.notified().await,
            }
        }
    }

    /// The next key, or else when a sleeper is due.
    fn take(&self) -> Result<ObjectKey, Option<Instant>> {
        let state = &mut *self.state.lock().unwrap();
        state.wake_due();
        state.project_queues.retain(|_, project_queue| {
            project_queue.running > 0 || !project_queue.waiting.is_empty()
        });
        loop {
            // A project with nothing running always starts, so slow ones can't fill every place.
            let has_room = |project_queue: &ProjectQueue, limit: usize| {
                project_queue.running == 0 || state.running < limit
            };
            let can_start = |project_queue: &ProjectQueue| match project_queue.priority() {
                Some(Priority::First) => true,
                Some(Priority::Urgent | Priority::Reported) => {
                    has_room(project_queue, self.concurrency)
                }
                Some(Priority::Routine) => {
                    project_queue.running < self.routine_per_project
                        && has_room(project_queue, self.concurrency * 3 / 4)
                }
                None => false,
            };
            let project_queues = state
                .project_queues
                .iter_mut()
                .filter(|(_, project_queue)| can_start(project_queue));
            let Some((project, project_queue)) = project_queues.min_by_key(|(_, project_queue)| {
                (Reverse(project_queue.priority()), project_queue.running)
            }) else {
                return Err(state.timers.first().map(|(time, _)| *time));
            };
            let Some((key, priority)) = project_queue.pop() else {
                continue;
            };
            if let Some(item) = state
                .items
                .get_mut(&key)
                .filter(|item| item.place == Place::Waiting(priority) && item.project == *project)
            {
                item.place = Place::Running { again: None };
                project_queue.running += 1;
                state.running += 1;
                return Ok(key);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> ObjectKey {
        ObjectKey {
            kind: "Assistant",
            namespace: "n".into(),
            name: name.into(),
        }
    }

    fn started(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.take().ok())
            .map(|key| key.name.to_string())
            .collect()
    }

    #[test]
    fn an_edit_passes_drift_checks_and_runs_once() {
        let queue = Queue::new(16, true);
        ["a", "b", "c", "d"]
            .iter()
            .for_each(|name| queue.wake(&key(name), "p", Duration::ZERO, Priority::Routine));
        queue.wake(&key("d"), "p", Duration::ZERO, Priority::Urgent);
        assert_eq!(started(&queue), ["d", "a"]);
        ["d", "a"]
            .iter()
            .for_each(|name| queue.done(&key(name), None));
        assert_eq!(started(&queue), ["b", "c"]);
    }

    #[test]
    fn an_unproven_change_starts_when_every_place_is_taken() {
        let queue = Queue::new(1, true);
        for name in ["a", "b"] {
            queue.wake(&key(name), "p", Duration::ZERO, Priority::Urgent);
        }
        assert_eq!(started(&queue), ["a"]);
        queue.wake(&key("c"), "p", Duration::ZERO, Priority::First);
        assert_eq!(started(&queue), ["c"]);
    }

    #[test]
    fn a_stuck_project_leaves_room_and_a_change_midway_runs_again() {
        let queue = Queue::new(2, false);
        ["a", "b", "c"]
            .iter()
            .for_each(|name| queue.wake(&key(name), "slow", Duration::ZERO, Priority::Urgent));
        assert_eq!(started(&queue), ["a", "b"]);
        queue.wake(&key("x"), "other", Duration::ZERO, Priority::Urgent);
        assert_eq!(started(&queue), ["x"]);
        queue.wake(&key("x"), "other", Duration::ZERO, Priority::Urgent);
        assert!(started(&queue).is_empty());
        queue.done(
            &key("x"),
            Some((Duration::from_secs(300), Priority::Routine)),
        );
        assert_eq!(started(&queue), ["x"]);
    }
}
