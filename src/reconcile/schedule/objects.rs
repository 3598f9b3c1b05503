//! Takes in the objects that the API server shows, and forgets those that are gone.

use std::collections::HashSet;
use std::sync::Arc;

use kube::Resource;

use super::{Scheduler, dependents};
use crate::model::api::{Object, ObjectKey};
use crate::model::resource::Kind;
use crate::reconcile::lifecycle::CachedObject;

/// Where an object was seen.
#[derive(Clone, Copy, PartialEq)]
pub enum Seen {
    InWatch,
    /// The reply to a write can come after the object's deletion, so it never adds an object.
    InReply,
}

impl Scheduler {
    /// Whether the cache has yet to learn of this version.
    pub fn is_news(&self, kind: &Kind, object: &Object, seen: Seen) -> bool {
        let known = self.cache.get(&ObjectKey::of(kind.name, object.meta()));
        match known.map(|known| &known.object) {
            Some(known) if known.uid() == object.uid() => {
                let is_same_version =
                    known.meta().resource_version == object.meta().resource_version;
                (!is_same_version || object.reveals_more_than(known)) && !known.supersedes(object)
            }
            _ => seen == Seen::InWatch,
        }
    }

    pub fn put(&mut self, new: Arc<CachedObject>, seen: Seen) {
        let (key, object) = (&new.key, &new.object);
        if !self.is_news(new.kind, object, seen) {
            return;
        }
        let old = self.cache.insert(new.clone());
        let mut woken = dependents::waiting_for(&self.cache, old.as_deref(), Some(&new));
        let old = old.as_ref().map(|old| &old.object);
        let is_edited =
            old.is_none_or(|old| old.spec_differs_from(object) || object.reveals_more_than(old));
        // Outside a reconcile, a change of status or finalizer is someone else's, such as a restore.
        let is_tampered =
            old.is_some_and(|old| old.status_differs_from(object)) && !self.queue.is_running(key);
        // `kubectl replace` drops the finalizer, and a running reconcile counts on the one that it saw.
        let has_lost_finalizer =
            !object.has_finalizer() && old.is_some_and(|old| old.has_finalizer());
        if is_edited && let Some(tracked) = self.tracked.remove(key) {
            self.earlier_retry_states
                .insert(key.clone(), tracked.retry_state);
        }
        if is_edited || is_tampered || has_lost_finalizer {
            woken.push(key.clone());
        }
        self.wake(woken);
    }

    pub fn remove(&mut self, key: &ObjectKey) {
        self.tracked.remove(key);
        self.earlier_retry_states.remove(key);
        let old = self.cache.remove(key);
        self.wake(dependents::waiting_for(&self.cache, old.as_deref(), None));
        self.rollout_slots.release(key);
        self.hand_out_rollout_slots();
    }

    /// After a fresh list, forgets what went away while the watch was down.
    pub fn retain(&mut self, kind: &Kind, namespace: Option<&str>, listed: &HashSet<ObjectKey>) {
        let gone = self.keys_where(|CachedObject { key, .. }| {
            key.kind == kind.name
                && namespace.is_none_or(|name| name == &*key.namespace)
                && !listed.contains(key)
        });
        gone.iter().for_each(|key| self.remove(key));
    }

    pub(super) fn keys_where(&self, test: impl Fn(&CachedObject) -> bool) -> Vec<ObjectKey> {
        let found = self.cache.all().filter(|cached| test(cached));
        found.map(|cached| cached.key.clone()).collect()
    }
}
