//! Signs that a resource or its inputs may have changed: audit entries, ConfigMaps and Secrets.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{LastRead, Priority, Scheduler, Uptime};
use crate::model::api::ObjectKey;
use crate::reconcile::history::FieldValues;

/// However many audit entries come, an object is woken no more often than this.
const REPORT_SPACING: Duration = Duration::from_millis(150);

impl Scheduler {
    /// A reconcile has read its resource. `settled` is the time of that read, unless it found drift that is still there.
    pub fn note_last_read(
        &mut self,
        key: &ObjectKey,
        last_read: Option<LastRead>,
        settled: Option<Timestamp>,
    ) {
        if let Some(tracked) = self.tracked.get_mut(key) {
            tracked.last_read = last_read.map(Box::new);
            if let Some(time) = settled {
                tracked.authors.settle(time);
            }
        }
    }

    /// What the object's last reconcile left in Google.
    pub fn take_field_values(&mut self, key: &ObjectKey) -> Option<FieldValues> {
        self.tracked.get_mut(key)?.field_values.take()
    }

    pub fn keep_field_values(&mut self, key: &ObjectKey, values: FieldValues) {
        if let Some(tracked) = self.tracked.get_mut(key) {
            tracked.field_values = Some(values);
        }
    }

    pub fn authors(&self, key: &ObjectKey) -> Option<String> {
        self.tracked.get(key)?.authors.in_words()
    }

    /// The audit log names an object's resource, and perhaps who wrote to it and when.
    pub fn report(&mut self, key: &ObjectKey, write: Option<(&str, Timestamp)>, now: Timestamp) {
        if let Some(tracked) = self.tracked.get_mut(key) {
            tracked.authors.add(write, now);
            // Two writers would otherwise undo each other as fast as the log arrives.
            if tracked.retry_state.is_contested() {
                return;
            }
        }
        self.reported.insert(key.clone());
    }

    /// If it is too soon to wake the reported objects, this returns when it no longer is.
    pub(super) fn wake_reported(&mut self, now: Uptime) -> Option<Uptime> {
        if self.reported.is_empty() {
            return None;
        }
        if now < self.reports_due {
            return Some(self.reports_due);
        }
        self.reports_due = now + REPORT_SPACING;
        for key in std::mem::take(&mut self.reported) {
            if let Some(tracked) = self.tracked.get_mut(&key) {
                tracked.is_reported = true;
            }
            let cached = self.cache.get(&key);
            if cached.is_some_and(|it| !it.object.is_deleting()) {
                self.enqueue(&key, Priority::Reported);
            }
        }
        None
    }

    /// A ConfigMap or Secret changed, perhaps in a key that these objects don't use.
    pub fn trigger_referrers(&mut self, source: &ObjectKey, priority: Priority) {
        let referrers = self.cache.referrers_of(source);
        for key in referrers.map(|it| it.key.clone()).collect::<Vec<_>>() {
            self.enqueue(&key, priority);
        }
    }

    /// The watch of a kind, in one namespace or in all, may have missed a change.
    pub fn trigger_all_referrers(&mut self, kind: &str, namespace: Option<&str>) {
        let is_covered =
            |key: &&ObjectKey| key.kind == kind && namespace.is_none_or(|it| *key.namespace == *it);
        let sources: Vec<_> = self.cache.referred().filter(is_covered).cloned().collect();
        for source in sources {
            self.trigger_referrers(&source, Priority::Routine);
        }
    }
}
