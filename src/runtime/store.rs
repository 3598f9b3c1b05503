//! The objects that this replica manages, what ties them together, and who is woken by a change.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use kube::Resource;
use serde::Deserialize;
use serde_json::Value;

use super::claims::{self, Claim};
use super::pace::Pace;
use super::queue::{Queue, Urgency};
use crate::api::object::{Object, ObjectKey};
use crate::api::problem::Reason;
use crate::api::spec::Common;
use crate::diff::links;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;

/// After a start, objects at rest get their first drift check within this time.
const FIRST_CHECK_SPREAD: Duration = Duration::from_secs(30);

pub struct Store {
    index: Mutex<Index>,
    pub queue: Queue,
}

#[derive(Default)]
pub struct Index {
    pub entries: HashMap<ObjectKey, Entry>,
    /// By the object, ConfigMap or Secret that they name.
    referrers: HashMap<ObjectKey, BTreeSet<ObjectKey>>,
    /// By cloud name without the project. Sorted, so that children follow their parent.
    places: BTreeMap<String, Vec<ObjectKey>>,
    /// False while the watches list, and on a standby.
    pub active: bool,
}

pub struct Entry {
    pub kind: &'static Kind,
    pub object: Arc<Object>,
    pub project: String,
    interval: Option<Duration>,
    /// The Ready reason, if it is about the current generation.
    pub reason: Option<Reason>,
    pub resource_name: Option<String>,
    pub claim: Claim,
    references: Vec<ObjectKey>,
    pub pace: Pace,
}

impl Entry {
    fn new(key: &ObjectKey, kind: &'static Kind, object: Arc<Object>) -> Self {
        let (spec, status) = (
            object.spec::<Value>().unwrap_or_default(),
            object.status().unwrap_or_default(),
        );
        let common = Common::deserialize(&spec).ok();
        let needs = links::needs(kind, &spec);
        Self {
            kind,
            project: common
                .as_ref()
                .map(|common| common.project.clone())
                .unwrap_or_default(),
            interval: common.as_ref().and_then(Common::interval),
            reason: status.reason_at(object.generation()),
            claim: common
                .map(|common| claims::of(kind, &object, &common, &status))
                .unwrap_or_default(),
            resource_name: status.resource_name,
            references: needs
                .iter()
                .flat_map(|need| need.kinds.iter().map(|kind| key.beside(kind, &need.name)))
                .collect(),
            pace: Pace::default(),
            object,
        }
    }

    /// Whether a new dependent may build on this object's resource. A failed check may be for want of that dependent.
    pub fn is_usable(&self) -> bool {
        matches!(
            self.reason,
            Some(Reason::Synced | Reason::Drifted | Reason::VerificationFailed)
        ) && !self.object.is_deleting()
    }

    fn is_at_rest(&self) -> bool {
        self.reason == Some(Reason::Synced) && !self.object.is_deleting()
    }
}

impl Index {
    pub fn insert(&mut self, key: &ObjectKey, entry: Entry) {
        for target in &entry.references {
            self.referrers
                .entry(target.clone())
                .or_default()
                .insert(key.clone());
        }
        for name in entry.claim.names() {
            self.places
                .entry(name.local_path().to_owned())
                .or_default()
                .push(key.clone());
        }
        self.entries.insert(key.clone(), entry);
    }

    pub fn take(&mut self, key: &ObjectKey) -> Option<Entry> {
        let entry = self.entries.remove(key)?;
        for target in &entry.references {
            if self
                .referrers
                .get_mut(target)
                .is_some_and(|keys| keys.remove(key) && keys.is_empty())
            {
                self.referrers.remove(target);
            }
        }
        for path in entry.claim.names().map(|name| name.local_path().to_owned()) {
            self.places
                .entry(path.clone())
                .and_modify(|keys| keys.retain(|other| other != key));
            if self.places.get(&path).is_some_and(Vec::is_empty) {
                self.places.remove(&path);
            }
        }
        Some(entry)
    }

    fn with_entries<'a>(
        &'a self,
        keys: impl Iterator<Item = &'a ObjectKey>,
    ) -> impl Iterator<Item = (&'a ObjectKey, &'a Entry)> {
        keys.filter_map(|key| self.entries.get_key_value(key))
    }

    pub fn referrers_of(&self, key: &ObjectKey) -> impl Iterator<Item = (&ObjectKey, &Entry)> {
        self.with_entries(self.referrers.get(key).into_iter().flatten())
    }

    /// The objects that name this resource, in any project.
    pub fn at(&self, name: &ResourceName) -> impl Iterator<Item = (&ObjectKey, &Entry)> + use<'_> {
        self.with_entries(
            self.places
                .get(&name.local_path().to_owned())
                .into_iter()
                .flatten(),
        )
    }

    /// The objects that name something under this resource, in any project.
    pub fn under(
        &self,
        name: &ResourceName,
    ) -> impl Iterator<Item = (&ObjectKey, &Entry)> + use<'_> {
        let prefix = name.local_path().to_owned() + "/";
        let below = self
            .places
            .range(prefix.clone()..)
            .take_while(move |(path, _)| path.starts_with(&prefix));
        self.with_entries(below.flat_map(|(_, keys)| keys))
    }
}

impl Store {
    pub fn new(queue: Queue) -> Self {
        Self {
            index: Mutex::default(),
            queue,
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap()
    }

    /// Starts the work, with what is unfinished first. Returns the number of objects.
    pub fn activate(&self, interval: Duration) -> usize {
        let mut index = self.lock();
        index.active = true;
        for (key, entry) in &index.entries {
            let requested = entry
                .object
                .status()
                .is_ok_and(|status| entry.object.is_requested(&status));
            let spread = entry
                .interval
                .unwrap_or(interval)
                .min(FIRST_CHECK_SPREAD)
                .mul_f64(fastrand::f64());
            match entry.reason {
                Some(Reason::Progressing) | None => self.wake(&index, key, Urgency::Urgent),
                _ if requested || entry.object.is_deleting() => {
                    self.wake(&index, key, Urgency::Urgent)
                }
                Some(Reason::Synced | Reason::Drifted) => {
                    self.queue
                        .wake(key, &entry.project, spread, Urgency::Routine)
                }
                _ => self.wake(&index, key, Urgency::Routine),
            }
        }
        index.entries.len()
    }

    fn wake(&self, index: &Index, key: &ObjectKey, urgency: Urgency) {
        if let Some(entry) = index.entries.get(key).filter(|_| index.active) {
            self.queue
                .wake(key, &entry.project, Duration::ZERO, urgency);
        }
    }

    pub fn wake_now(&self, key: &ObjectKey) {
        self.wake(&self.lock(), key, Urgency::Urgent);
    }

    pub fn wake_referrers(&self, target: &ObjectKey, urgency: Urgency) {
        let index = self.lock();
        index
            .referrers_of(target)
            .for_each(|(key, _)| self.wake(&index, key, urgency));
    }

    pub fn wake_where(&self, test: impl Fn(&ObjectKey, &Entry) -> bool) {
        let index = self.lock();
        for (key, entry) in index.entries.iter().filter(|(key, entry)| test(key, entry)) {
            self.wake(
                &index,
                key,
                if entry.is_at_rest() {
                    Urgency::Routine
                } else {
                    Urgency::Urgent
                },
            );
        }
    }

    /// Takes an object from a watch, or with `only_update` from the reply to a write, which can come after its deletion.
    pub fn put(&self, kind: &'static Kind, object: Arc<Object>, only_update: bool) {
        let key = ObjectKey::of(kind.name, object.meta());
        let is_news = |index: &Index| match index.entries.get(&key).map(|entry| &entry.object) {
            Some(known) if known.uid() == object.uid() => {
                known.meta().resource_version != object.meta().resource_version
                    && !known.supersedes(&object)
            }
            _ => !only_update,
        };
        if !is_news(&self.lock()) {
            return;
        }
        let mut entry = Entry::new(&key, kind, object.clone());
        let mut index = self.lock();
        if !is_news(&index) {
            return;
        }
        let old = index.take(&key);
        let same_object = old.as_ref().filter(|old| old.object.uid() == object.uid());
        let edited = same_object.is_none_or(|old| old.object.asks_otherwise_than(&object));
        if let Some(old) = same_object {
            entry.claim.asked.clone_from(&old.claim.asked);
            entry.claim.reserved = old.claim.reserved;
            if !edited {
                entry.pace = old.pace.clone();
            }
        }
        // Outside a pass, a change of status or finalizer is someone else's, such as a restore.
        let tampered = !self.queue.is_running(&key)
            && same_object.is_some_and(|old| old.object.records_otherwise_than(&object));
        index.insert(&key, entry);
        if edited || tampered {
            self.wake(&index, &key, Urgency::Urgent);
        }
        self.wake_neighbours(&index, &key, old.as_ref());
    }

    pub fn remove(&self, key: &ObjectKey) {
        let mut index = self.lock();
        let old = index.take(key);
        self.wake_neighbours(&index, key, old.as_ref());
    }

    /// After a fresh list, forgets what went away while the watch was down.
    pub fn retain(&self, kind: &Kind, namespace: Option<&str>, listed: &HashSet<ObjectKey>) {
        let in_scope = |key: &&ObjectKey| {
            key.kind == kind.name && namespace.is_none_or(|name| name == key.namespace)
        };
        let gone: Vec<_> = self
            .lock()
            .entries
            .keys()
            .filter(in_scope)
            .filter(|key| !listed.contains(key))
            .cloned()
            .collect();
        gone.iter().for_each(|key| self.remove(key));
    }

    /// Wakes those that wait for this object: to be ready, to give up a resource, or to be gone.
    fn wake_neighbours(&self, index: &Index, key: &ObjectKey, old: Option<&Entry>) {
        let new = index.entries.get(key);
        let wake = |(other, _): (&ObjectKey, &Entry)| {
            if other != key {
                self.wake(index, other, Urgency::Urgent);
            }
        };
        let renamed = old.map(|old| &old.resource_name) != new.map(|new| &new.resource_name);
        let became_usable = new.is_some_and(Entry::is_usable) && !old.is_some_and(Entry::is_usable);
        if renamed || became_usable {
            index
                .referrers_of(key)
                .filter(|(_, referrer)| renamed || !referrer.is_at_rest())
                .for_each(wake);
        }
        if let Some(new) = new.filter(|_| became_usable) {
            let children = new.claim.names().flat_map(|name| index.under(name));
            children
                .filter(|(_, child)| child.reason == Some(Reason::WaitingForDependency))
                .for_each(wake);
        }
        let Some(old) = old else { return };
        if new.is_none_or(|new| old.claim.yields_to(&new.claim)) {
            old.claim
                .names()
                .flat_map(|name| index.at(name))
                .filter(|(_, rival)| !rival.is_at_rest())
                .for_each(wake);
        }
        if new.is_none_or(|new| new.references != old.references || old.claim.yields_to(&new.claim))
        {
            let ancestors = old
                .claim
                .names()
                .flat_map(|name| ["engines", "assistants"].map(|level| name.ancestor(level)))
                .flatten();
            let parents = ancestors.flat_map(|name| index.at(&name));
            index
                .with_entries(old.references.iter())
                .chain(parents)
                .filter(|(_, entry)| entry.object.is_deleting())
                .for_each(wake);
        }
    }
}
