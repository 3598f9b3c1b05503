//! Finds objects by something that many of them may share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::CachedObject;

/// Each list is in the order of the objects' keys.
pub struct Index<K>(BTreeMap<K, Vec<Arc<CachedObject>>>);

#[derive(Clone, Copy)]
pub enum Entry {
    Add,
    Remove,
}

impl<K> Default for Index<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord + Clone> Index<K> {
    pub fn change(&mut self, key: K, cached: &Arc<CachedObject>, entry: Entry) {
        let cached_objects = self.0.entry(key.clone()).or_default();
        let position = cached_objects.binary_search_by(|other| other.key.cmp(&cached.key));
        match (entry, position) {
            (Entry::Add, Err(place)) => cached_objects.insert(place, cached.clone()),
            (Entry::Remove, Ok(place)) => drop(cached_objects.remove(place)),
            _ => {}
        }
        if cached_objects.is_empty() {
            self.0.remove(&key);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &CachedObject> + use<'_, K> {
        self.0.get(key).into_iter().flatten().map(Arc::as_ref)
    }
}

impl Index<String> {
    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &CachedObject> {
        let from_there = self.0.range(prefix.clone()..);
        let fitting = from_there.take_while(move |(key, _)| key.starts_with(&prefix));
        fitting.flat_map(|(_, all)| all).map(Arc::as_ref)
    }
}
