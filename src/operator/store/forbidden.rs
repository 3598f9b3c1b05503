//! The watched namespaces that the operator may not list in full.
//!
//! Their objects don't act, since one that the cache lacks may use or succeed them. Those that it has still count as
//! owners and users of their resources.

use super::{State, Store};

impl State {
    pub fn forbidden_namespaces(&self) -> usize {
        self.forbidden.len()
    }

    pub(super) fn is_forbidden(&self, namespace: &str) -> bool {
        self.forbidden.contains_key(namespace)
    }
}

impl Store {
    /// One of a namespace's watches got a 403. Returns whether it is the first.
    pub fn forbid(&self, namespace: &str, watch: &'static str) -> bool {
        let mut state = self.state.write().unwrap();
        let is_first = !state.is_forbidden(namespace);
        let watches = state.forbidden.entry(namespace.into()).or_default();
        watches.insert(watch);
        is_first
    }

    /// One of a namespace's watches has listed. If it was the last that hadn't, this wakes the namespace and returns true.
    pub fn allow(&self, namespace: &str, watch: &'static str) -> bool {
        let mut state = self.state.write().unwrap();
        let Some(watches) = state.forbidden.get_mut(namespace) else {
            return false;
        };
        watches.remove(watch);
        if !watches.is_empty() {
            return false;
        }
        state.forbidden.remove(namespace);
        let keys = state.cache.all().map(|cached| &cached.key);
        let woken: Vec<_> = keys
            .filter(|key| &*key.namespace == namespace)
            .cloned()
            .collect();
        self.wake(&mut state, woken);
        true
    }
}
