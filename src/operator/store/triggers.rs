//! Signs that a resource or its inputs may have changed: audit entries, lists, ConfigMaps and Secrets.

use k8s_openapi::jiff::Timestamp;

use super::Store;
use crate::google::audit::Entry;
use crate::model::api::object::ObjectKey;
use crate::operator::last_read::LastRead;
use crate::operator::listed::Listed;
use crate::operator::queue::Priority;

impl Store {
    /// A pass has read its resource. `settled` is when, if that left no drift unanswered.
    pub fn note_last_read(
        &self,
        key: &ObjectKey,
        last_read: Option<LastRead>,
        settled: Option<Timestamp>,
    ) {
        if let Some(history) = self.state.write().unwrap().histories.get_mut(key) {
            history.last_read = last_read.map(Box::new);
            if let Some(time) = settled {
                history.authors.settle(time);
            }
        }
    }

    /// The objects that the list shows have their drift checks now, while it is fresh.
    pub fn hand_listed(&self, all: impl Iterator<Item = (ObjectKey, Listed)>) {
        let state = &mut *self.state.write().unwrap();
        for (key, listed) in all {
            let Some(cached) = state.cache.get(&key).cloned() else {
                continue;
            };
            let is_shown = matches!(listed, Listed::Shown(..));
            let history = state.histories.entry(key.clone()).or_default();
            history.listed = Some(listed);
            if is_shown && !self.queue.is_running(&key) {
                history.timer = None;
                self.enqueue(state, &cached, Priority::Routine);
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
            if history.retry_state.is_contested() {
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
            if let Some(cached) = state
                .cache
                .get(&key)
                .filter(|cached| !cached.object.is_deleting())
            {
                self.enqueue(state, cached, Priority::Reported);
            }
        }
    }

    /// A ConfigMap or Secret changed, perhaps in a key that these objects don't use.
    pub fn trigger_referrers(&self, holder: &ObjectKey, priority: Priority) {
        let state = self.read();
        for cached in state.cache.referrers_of(holder) {
            self.enqueue(&state, cached, priority);
        }
    }
}
