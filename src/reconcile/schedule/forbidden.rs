//! The watched namespaces that the operator may not list in full.
//!
//! Their objects are not reconciled, since an object that the cache lacks may use or succeed them. Those that it has
//! still count as owners and users of their resources.

use super::Scheduler;

impl Scheduler {
    pub fn forbidden_namespaces(&self) -> usize {
        self.forbidden.len()
    }

    /// One of a namespace's watches got a 403. Returns whether it is the first.
    pub fn forbid(&mut self, namespace: &str, watch: &'static str) -> bool {
        let is_first = !self.forbidden.contains_key(namespace);
        let watches = self.forbidden.entry(namespace.into()).or_default();
        watches.insert(watch);
        is_first
    }

    /// One of a namespace's watches has listed. If it was the last that hadn't, this wakes the namespace and returns true.
    pub fn allow(&mut self, namespace: &str, watch: &'static str) -> bool {
        let Some(watches) = self.forbidden.get_mut(namespace) else {
            return false;
        };
        watches.remove(watch);
        if !watches.is_empty() {
            return false;
        }
        self.forbidden.remove(namespace);
        self.wake(self.keys_where(|cached| &*cached.key.namespace == namespace));
        true
    }
}
