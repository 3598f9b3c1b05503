//! Which object goes next: the highest priority, and within that the least busy project.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use super::Uptime;
use crate::model::api::ObjectKey;
use crate::reconcile::lifecycle::CachedObject;

/// Behind a rate limit, more drift checks at once would only stand in front of an edit's calls.
/// Other reconciles count toward it, but never keep out the first drift check: a long rollout would starve them all.
const ROUTINE_PER_LIMITED_PROJECT: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// A drift check, or a retry.
    Routine,
    /// The audit log says that Google has changed.
    Reported,
    /// An edit, or work that is under way.
    Urgent,
    /// It may have a rollback to send, so it starts even past `--concurrency`.
    First,
}

impl Priority {
    /// An object with a rollout slot goes first, whatever has woken it.
    pub(super) fn of(self, cached: &CachedObject) -> Self {
        match cached.has_rollout_slot {
            true => Self::First,
            false => self,
        }
    }
}

#[derive(Default)]
pub struct Queue {
    concurrency: usize,
    is_rate_limited: bool,
    items: HashMap<ObjectKey, Item>,
    timers: BTreeSet<(Uptime, ObjectKey)>,
    project_queues: BTreeMap<String, ProjectQueue>,
    running: usize,
}

struct Item {
    project: String,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Asleep(Uptime, Priority),
    Waiting(Priority),
    Running {
        priority: Priority,
        again: Option<Priority>,
    },
}

/// A key may linger in a list after its item moved on; `Item::place` is what counts.
#[derive(Default)]
struct ProjectQueue {
    /// Only lists that have a key.
    waiting: BTreeMap<Priority, VecDeque<ObjectKey>>,
    running: usize,
    running_routine: usize,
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

impl Queue {
    pub fn new(concurrency: usize, is_rate_limited: bool) -> Self {
        Self {
            concurrency,
            is_rate_limited,
            ..Self::default()
        }
    }

    /// An object that is running goes again afterwards, so it never runs twice at once.
    pub fn wake(&mut self, key: &ObjectKey, project: &str, priority: Priority) {
        match self.items.get_mut(key).map(|item| &mut item.place) {
            Some(Place::Running { again, .. }) => *again = Some(priority).max(*again),
            Some(Place::Waiting(earlier)) if *earlier >= priority => {}
            _ => {
                let project_queue = self.project_queues.entry(project.into()).or_default();
                let list = project_queue.waiting.entry(priority).or_default();
                list.push_back(key.clone());
                self.place(key, project, Place::Waiting(priority));
            }
        }
    }

    /// Sets the timer of an object that is neither waiting nor running.
    pub fn wake_at(&mut self, time: Uptime, key: &ObjectKey, project: &str, priority: Priority) {
        self.place(key, project, Place::Asleep(time, priority));
        self.timers.insert((time, key.clone()));
    }

    fn place(&mut self, key: &ObjectKey, project: &str, place: Place) {
        let project = project.into();
        let old = self.items.insert(key.clone(), Item { project, place });
        if let Some(Place::Asleep(time, _)) = old.map(|item| item.place) {
            self.timers.remove(&(time, key.clone()));
        }
    }

    pub fn done(&mut self, key: &ObjectKey, timer: Option<(Uptime, Priority)>) {
        let Some(Item {
            project,
            place: Place::Running { priority, again },
        }) = self.items.remove(key)
        else {
            return;
        };
        self.running -= 1;
        if let Some(project_queue) = self.project_queues.get_mut(&project) {
            project_queue.running -= 1;
            project_queue.running_routine -= usize::from(priority == Priority::Routine);
        }
        match (again, timer) {
            (Some(priority), _) => self.wake(key, &project, priority),
            (None, Some((time, priority))) => self.wake_at(time, key, &project, priority),
            (None, None) => {}
        }
    }

    pub fn is_running(&self, key: &ObjectKey) -> bool {
        let item = self.items.get(key);
        item.is_some_and(|item| matches!(item.place, Place::Running { .. }))
    }

    /// The next key, or else when the first timer runs out.
    pub fn take(&mut self, now: Uptime) -> Result<ObjectKey, Option<Uptime>> {
        while let Some((time, key)) = self.timers.first()
            && *time <= now
        {
            let item = &self.items[key];
            let Place::Asleep(_, priority) = item.place else {
                unreachable!("only sleepers have timers")
            };
            self.wake(&key.clone(), &item.project.clone(), priority);
        }
        self.project_queues
            .retain(|_, it| it.running > 0 || !it.waiting.is_empty());
        loop {
            // A project with nothing running always starts, so slow ones can't fill every place.
            let has_room = |it: &ProjectQueue, limit| it.running == 0 || self.running < limit;
            let is_limited = |it: &ProjectQueue| {
                self.is_rate_limited
                    && it.running_routine > 0
                    && it.running >= ROUTINE_PER_LIMITED_PROJECT
            };
            let can_start = |it: &ProjectQueue| match it.priority() {
                Some(Priority::First) => true,
                Some(Priority::Urgent | Priority::Reported) => has_room(it, self.concurrency),
                Some(Priority::Routine) => {
                    !is_limited(it) && has_room(it, self.concurrency * 3 / 4)
                }
                None => false,
            };
            let queues = self.project_queues.iter_mut();
            let startable = queues.filter(|(_, it)| can_start(it));
            let best = startable.min_by_key(|(_, it)| (Reverse(it.priority()), it.running));
            let Some((project, project_queue)) = best else {
                return Err(self.timers.first().map(|(time, _)| *time));
            };
            if let Some((key, priority)) = project_queue.pop()
                && let Some(item) = self.items.get_mut(&key)
                && item.place == Place::Waiting(priority)
                && item.project == *project
            {
                item.place = Place::Running {
                    priority,
                    again: None,
                };
                project_queue.running += 1;
                project_queue.running_routine += usize::from(priority == Priority::Routine);
                self.running += 1;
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

    fn started(queue: &mut Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.take(Uptime::ZERO).ok())
            .map(|key| key.name.to_string())
            .collect()
    }

    #[test]
    fn an_edit_goes_before_drift_checks_and_runs_once() {
        let mut queue = Queue::new(16, true);
        ["a", "b", "c", "d"]
            .iter()
            .for_each(|name| queue.wake(&key(name), "p", Priority::Routine));
        queue.wake(&key("d"), "p", Priority::Urgent);
        assert_eq!(started(&mut queue), ["d", "a"]);
        ["d", "a"]
            .iter()
            .for_each(|name| queue.done(&key(name), None));
        assert_eq!(started(&mut queue), ["b", "c"]);
    }

    #[test]
    fn one_drift_check_at_a_time_runs_beside_rollouts() {
        let mut queue = Queue::new(16, true);
        for name in ["a", "b"] {
            queue.wake(&key(name), "p", Priority::First);
        }
        for name in ["c", "d"] {
            queue.wake(&key(name), "p", Priority::Routine);
        }
        assert_eq!(started(&mut queue), ["a", "b", "c"]);
        queue.done(&key("c"), None);
        assert_eq!(started(&mut queue), ["d"]);
    }

    #[test]
    fn an_unverified_change_starts_when_every_place_is_taken() {
        let mut queue = Queue::new(1, true);
        for name in ["a", "b"] {
            queue.wake(&key(name), "p", Priority::Urgent);
        }
        assert_eq!(started(&mut queue), ["a"]);
        queue.wake(&key("c"), "p", Priority::First);
        assert_eq!(started(&mut queue), ["c"]);
    }

    #[test]
    fn a_stuck_project_leaves_room_and_a_change_midway_runs_again() {
        let mut queue = Queue::new(2, false);
        ["a", "b", "c"]
            .iter()
            .for_each(|name| queue.wake(&key(name), "slow", Priority::Urgent));
        assert_eq!(started(&mut queue), ["a", "b"]);
        queue.wake(&key("x"), "other", Priority::Urgent);
        assert_eq!(started(&mut queue), ["x"]);
        queue.wake(&key("x"), "other", Priority::Urgent);
        assert!(started(&mut queue).is_empty());
        queue.done(&key("x"), Some((Uptime::from_secs(300), Priority::Routine)));
        assert_eq!(started(&mut queue), ["x"]);
    }
}
