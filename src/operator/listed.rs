//! One list in place of a read by each of many siblings at rest. What it shows can only confirm that all is well.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::Operator;
use crate::google::Client;
use crate::model::api::condition::Reason;
use crate::model::resource::live::Live;
use crate::model::resource::request::Request;
use crate::reconcile::lifecycle::CachedObject;

/// With fewer, a list would save little.
const MIN_SIBLINGS: usize = 4;

/// How long what a list showed may wait in the queue.
const FRESH: Duration = Duration::from_secs(10);

/// What a sibling's list has shown of an object's resource.
pub enum Listed {
    Shown(Box<Live>, Instant),
    /// It lacked the resource, or failed. The object reads for itself, and doesn't try the list again.
    NotShown,
}

/// The object's resource as a list has just shown it. `None` means that it must be read by itself.
pub async fn read(
    operator: &Operator,
    cached: &CachedObject,
    request: &Request,
    google: &Client,
) -> Option<Live> {
    let listing = cached.kind.listing_in_place_of(request)?;
    let parent = cached.parent.as_ref()?;
    let collection = parent
        .child("lists", cached.kind.address.collection())
        .ok()?;
    // Siblings that are due together wait for the first one's list.
    let _lock = operator.locks.acquire(&collection, &operator.google).await;
    match operator.store.take_listed(&cached.key) {
        Some(Listed::Shown(live, time)) if time.elapsed() < FRESH => return Some(*live),
        Some(_) => return None,
        None => {}
    }
    let siblings: Vec<_> = {
        let cache = &operator.store.read().cache;
        let is_alike = |other: &&CachedObject| {
            other.kind == cached.kind
                && other.parent == cached.parent
                && other.interval == cached.interval
                && cache.identity(other) == cache.identity(cached)
        };
        let at_rest = cache
            .under(parent)
            .filter(is_alike)
            .filter(|other| other.reason == Some(Reason::Synced) && other.key != cached.key);
        at_rest
            .filter_map(|other| Some((other.key.clone(), other.id.clone()?)))
            .collect()
    };
    if siblings.len() + 1 < MIN_SIBLINGS {
        return None;
    }
    let members = google.list(&listing).await.unwrap_or_default();
    let mut by_id: HashMap<_, _> = members
        .into_iter()
        .map(|live| (live.name.id().to_owned(), live))
        .collect();
    let own = by_id.remove(cached.id.as_ref()?);
    let listed = |(key, id)| match by_id.remove(&id) {
        Some(live) => (key, Listed::Shown(live.into(), Instant::now())),
        None => (key, Listed::NotShown),
    };
    operator.store.hand_listed(siblings.into_iter().map(listed));
    own
}
