//! One list in place of a read by each of many siblings at rest. What it shows can only confirm that all is well.

use std::collections::HashMap;

use super::Context;
use crate::api::problem::Reason;
use crate::google::Caller;
use crate::lifecycle::Peer;
use crate::resource::live::Live;
use crate::resource::request::Request;

/// With fewer, a list would save little.
const MIN_SIBLINGS: usize = 4;

/// The object's resource as a list has just shown it. `None` means that it must be read by itself.
pub async fn read(
    context: &Context,
    peer: &Peer,
    request: &Request,
    google: &Caller,
) -> Option<Live> {
    let listing = peer.kind.listing_in_place_of(request)?;
    let parent = peer.parent.as_ref()?;
    let collection = parent.child("lists", peer.kind.address.collection()).ok()?;
    // Siblings that are due together wait for the first one's list.
    let _lock = context.locks.acquire(&collection, &context.google).await;
    if let Some(handed) = context.store.take_listed(&peer.key) {
        return handed;
    }
    let siblings: Vec<_> = {
        let roster = &context.store.read().roster;
        let is_alike = |other: &&Peer| {
            other.kind == peer.kind
                && other.parent == peer.parent
                && roster.identity(other) == roster.identity(peer)
        };
        let at_rest = roster
            .under(parent)
            .filter(is_alike)
            .filter(|other| other.reason == Some(Reason::Synced) && other.key != peer.key);
        at_rest
            .filter_map(|other| Some((other.key.clone(), other.id.clone()?)))
            .collect()
    };
    if siblings.len() + 1 < MIN_SIBLINGS {
        return None;
    }
    // After a failure each sibling reads for itself, and doesn't try the list again.
    let members = google.list(&listing).await.unwrap_or_default();
    let mut by_id: HashMap<_, _> = members
        .into_iter()
        .map(|live| (live.name.id().to_owned(), live))
        .collect();
    let own = by_id.remove(peer.id.as_ref()?);
    context.store.hand_listed(
        siblings
            .into_iter()
            .map(|(key, id)| (key, by_id.remove(&id))),
    );
    own
}
