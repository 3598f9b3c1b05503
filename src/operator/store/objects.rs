//! Takes in the objects that the API server shows, and forgets those that are gone.

use std::collections::HashSet;
use std::sync::Arc;

use kube::Resource;

use super::{State, Store};
use crate::model::api::object::{Object, ObjectKey};
use crate::model::resource::kind::Kind;
use crate::reconcile::lifecycle::CachedObject;
use crate::reconcile::schedule::dependents;

impl Store {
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
        let reconciles =
            |state: &State| test(state.cache.get(&key).map(|known| &*known.object), &object);
        if !reconciles(&self.read()) {
            return;
        }
        // Parsing takes a while, so it is done outside the lock.
        let new = Arc::new(CachedObject::new(kind, object.clone()));
        let mut state = self.state.write().unwrap();
        if !reconciles(&state) {
            return;
        }
        let old = state.cache.insert(new.clone());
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
        let mut woken = dependents::waiting_for(&state.cache, old.as_deref(), Some(&new));
        if is_edited && let Some(history) = state.histories.remove(&key) {
            state
                .earlier_retry_states
                .insert(key.clone(), history.retry_state);
        }
        if is_edited || has_lost_finalizer || (is_tampered && !self.queue.is_running(&key)) {
            woken.push(key);
        }
        self.wake(&mut state, woken);
    }

    pub fn remove(&self, key: &ObjectKey) {
        let mut state = self.state.write().unwrap();
        state.histories.remove(key);
        let old = state.cache.remove(key);
        let woken = dependents::waiting_for(&state.cache, old.as_deref(), None);
        self.wake(&mut state, woken);
        state.earlier_retry_states.remove(key);
        state.rollout_slots.release(key);
        self.pass_slots_on(&mut state);
    }

    /// After a fresh list, forgets what went away while the watch was down.
    pub fn retain(&self, kind: &Kind, namespace: Option<&str>, listed: &HashSet<ObjectKey>) {
        let is_in_scope = |key: &ObjectKey| {
            key.kind == kind.name && namespace.is_none_or(|name| name == &*key.namespace)
        };
        let mut gone: Vec<_> = self
            .read()
            .cache
            .all()
            .map(|cached| cached.key.clone())
            .collect();
        gone.retain(|key| is_in_scope(key) && !listed.contains(key));
        gone.iter().for_each(|key| self.remove(key));
    }
}

fn is_news(known: &Object, object: &Object) -> bool {
    known.uid() != object.uid()
        || (known.meta().resource_version != object.meta().resource_version
            && !known.supersedes(object))
}
