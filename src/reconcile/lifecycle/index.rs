//! Finds objects by something that many of them may share.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::peer::Peer;

/// Each list is in the order of the objects' keys.
pub struct Index<K>(BTreeMap<K, Vec<Arc<Peer>>>);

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
    pub fn change(&mut self, key: K, peer: &Arc<Peer>, entry: Entry) {
        let peers = self.0.entry(key.clone()).or_default();
        match (
            entry,
            peers.binary_search_by(|other| other.key.cmp(&peer.key)),
        ) {
            (Entry::Add, Err(place)) => peers.insert(place, peer.clone()),
            (Entry::Remove, Ok(place)) => drop(peers.remove(place)),
            _ => {}
        }
        if peers.is_empty() {
            self.0.remove(&key);
        }
    }

    pub fn get(&self, key: &K) -> impl Iterator<Item = &Peer> + use<'_, K> {
        self.0.get(key).into_iter().flatten().map(Arc::as_ref)
    }
}

impl Index<String> {
    pub fn starting_with(&self, prefix: String) -> impl Iterator<Item = &Peer> {
        let from_there = self.0.range(prefix.clone()..);
        let fitting = from_there.take_while(move |(key, _)| key.starts_with(&prefix));
        fitting.flat_map(|(_, peers)| peers).map(Arc::as_ref)
    }
}
