//! One reconcile at a time for each resource, so that a claim is stored before a rival looks.

use std::sync::Mutex;

use tokio::sync::Notify;

use crate::google::Google;
use crate::model::resource::ResourceName;

#[derive(Default)]
pub struct Locks {
    /// No more than there are reconciles running.
    held: Mutex<Vec<ResourceName>>,
    released: Notify,
}

pub struct Lock<'a> {
    locks: &'a Locks,
    name: ResourceName,
}

impl Locks {
    pub async fn acquire(&self, name: &ResourceName, google: &Google) -> Lock<'_> {
        let may_be_it = |other: &ResourceName| {
            other.local_path() == name.local_path()
                && google.projects().same(other.project(), name.project()) != Some(false)
        };
        loop {
            let released = self.released.notified();
            {
                let mut held = self.held.lock().unwrap();
                if !held.iter().any(may_be_it) {
                    held.push(name.clone());
                    let name = name.clone();
                    return Lock { locks: self, name };
                }
            }
            released.await;
        }
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        let Locks { held, released } = self.locks;
        held.lock().unwrap().retain(|name| *name != self.name);
        released.notify_waiters();
    }
}
