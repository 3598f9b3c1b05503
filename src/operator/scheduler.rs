//! Shares the pure [`Scheduler`] between tasks, and gives it a clock.

use std::sync::{Arc, RwLock, RwLockReadGuard};

use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use crate::model::api::{Object, ObjectKey};
use crate::model::resource::Kind;
use crate::reconcile::lifecycle::CachedObject;
use crate::reconcile::schedule::{Scheduler, Seen, Settings, Uptime};

pub struct SharedScheduler {
    scheduler: RwLock<Scheduler>,
    changed: Notify,
    started: Instant,
}

impl SharedScheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            scheduler: Scheduler::new(settings, fastrand::u64(..)).into(),
            changed: Notify::new(),
            started: Instant::now(),
        }
    }

    pub fn uptime(&self) -> Uptime {
        self.started.elapsed()
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Scheduler> {
        self.scheduler.read().unwrap()
    }

    /// Any change may make an object due, so the dispatcher looks again afterwards.
    pub fn change<T>(&self, change: impl FnOnce(&mut Scheduler) -> T) -> T {
        let result = change(&mut self.scheduler.write().unwrap());
        self.changed.notify_one();
        result
    }

    pub fn put(&self, kind: &'static Kind, object: Arc<Object>, seen: Seen) {
        if self.read().is_news(kind, &object, seen) {
            // Parsing takes a while, so it is done outside the lock.
            let cached = Arc::new(CachedObject::new(kind, object));
            self.change(|scheduler| scheduler.put(cached, seen));
        }
    }

    /// Waits until an object is to be reconciled. Only the dispatcher calls it.
    pub async fn next(&self) -> ObjectKey {
        loop {
            let next = self.scheduler.write().unwrap().next(self.uptime());
            let changed = self.changed.notified();
            match next {
                Ok(key) => return key,
                Err(Some(timer)) => drop(timeout_at(self.started + timer, changed).await),
                Err(None) => changed.await,
            }
        }
    }
}
