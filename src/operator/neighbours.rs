//! Which other objects a change of one object concerns. Each has a timer too, so this only saves time.

use crate::model::api::object::ObjectKey;
use crate::model::api::problem::Reason;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::projects::is_number;
use crate::reconcile::lifecycle::{Peer, Roster};

/// Those that wait for an object: to be ready, to take or give up a resource, or to be gone.
pub fn waiting_for(roster: &Roster, old: Option<&Peer>, new: Option<&Peer>) -> Vec<ObjectKey> {
    let Some(key) = old.or(new).map(|peer| &peer.key) else {
        return Vec::new();
    };
    let mut woken = Vec::new();
    let given = |peer: &Peer| (peer.resource_name.clone(), peer.data_stores.clone());
    let is_renamed = old.map(given) != new.map(given);
    let became_usable = new.is_some_and(Peer::is_usable) && !old.is_some_and(Peer::is_usable);
    if is_renamed || became_usable {
        woken.extend(
            roster
                .referrers_of(key)
                .filter(|referrer| is_renamed || !is_at_rest(referrer)),
        );
    }
    if became_usable {
        let children = new
            .into_iter()
            .flat_map(Peer::spots)
            .flat_map(|spot| roster.under(&spot));
        woken.extend(children.filter(|child| child.reason == Some(Reason::WaitingForDependency)));
    }
    if let Some(setting) = old.filter(|_| became_usable || new.is_none()) {
        woken.extend(created_after(roster, setting));
    }
    let claim_changed = old.map(claim) != new.map(claim);
    if claim_changed {
        let at_its_spots = old
            .into_iter()
            .chain(new)
            .flat_map(|peer| rivals(roster, peer));
        woken.extend(at_its_spots.filter(|rival| depends_on_rivals(rival)));
    }
    if let Some(new) = new {
        let is_creating = |peer: &Peer| peer.record.is_some_and(|it| it.is_creating);
        // What lived under a resource went with it, so it must be made again too.
        if old.is_some_and(is_creating) && new.record.is_some() && !is_creating(new) {
            woken.extend(children(roster, new).filter(|child| child.record.is_some()));
        }
        if new.object.is_deleting() && claim_changed {
            woken.extend(children(roster, new).filter(|child| child.object.is_deleting()));
        }
    }
    let share = |peer: &Peer| peer.share.clone();
    if claim_changed || old.map(share) != new.map(share) {
        woken.extend(
            old.into_iter()
                .chain(new)
                .flat_map(|it| sharing_members(roster, it)),
        );
    }
    if let Some(old) = old.filter(|old| {
        claim_changed
            || new.is_none_or(|new| new.references != old.references || new.uses != old.uses)
    }) {
        let above = old
            .spots()
            .chain(old.uses.iter().cloned())
            .flat_map(|name| name.ancestors().chain([name]))
            .flat_map(|name| roster.at(&name));
        let targets = old
            .references
            .iter()
            .filter_map(|target| roster.get(target))
            .map(AsRef::as_ref);
        woken.extend(
            above
                .chain(targets)
                .filter(|peer| peer.object.is_deleting()),
        );
    }
    woken
        .into_iter()
        .filter(|peer| peer.key != *key)
        .map(|peer| peer.key.clone())
        .collect()
}

fn children<'a>(roster: &'a Roster, peer: &'a Peer) -> impl Iterator<Item = &'a Peer> {
    let all = peer.spots().flat_map(|spot| roster.children_of(&spot));
    all.filter(|child| may_share_project(child, peer))
}

fn may_share_project(one: &Peer, other: &Peer) -> bool {
    one.project() == other.project() || is_number(one.project()) != is_number(other.project())
}

fn sharing_members<'a>(roster: &'a Roster, peer: &Peer) -> Vec<&'a Peer> {
    let mut siblings = roster.sharing_with(peer);
    siblings.retain(|sibling| {
        let both = sibling.share.as_ref().zip(peer.share.as_ref());
        may_share_project(sibling, peer) && both.is_some_and(|(one, other)| one.overlaps(other))
    });
    siblings
}

/// Those whose create may wait for this setting of their location.
fn created_after<'a>(roster: &'a Roster, setting: &'a Peer) -> impl Iterator<Item = &'a Peer> {
    let waits_for_it = |kind: &Kind| kind.created_after.contains(&setting.kind.name);
    let location = setting.root.iter();
    location
        .filter(move |_| kinds::ALL.iter().any(waits_for_it))
        .flat_map(|location| roster.under(location))
        .filter(move |it| waits_for_it(it.kind) && it.reason == Some(Reason::WaitingForDependency))
}

/// An object, and those whose claims depend on its own.
pub fn with_rivals(roster: &Roster, peer: &Peer) -> Vec<ObjectKey> {
    let others = rivals(roster, peer).filter(|rival| depends_on_rivals(rival));
    others.chain([peer]).map(|peer| peer.key.clone()).collect()
}

/// In any project that may be the same.
fn rivals<'a>(roster: &'a Roster, peer: &'a Peer) -> impl Iterator<Item = &'a Peer> {
    let spots = roster
        .parent_of(peer)
        .into_iter()
        .flat_map(|parent| peer.spots_under(&parent));
    spots
        .flat_map(|spot| roster.at(&spot))
        .filter(|rival| may_share_project(rival, peer))
}

/// All that rivals go by.
fn claim(peer: &Peer) -> impl PartialEq {
    (
        peer.record,
        peer.stance,
        peer.id.clone(),
        peer.object.is_deleting(),
        peer.would_take_it(),
    )
}

/// One that is stalled for a reason of its own is left to its back-off.
fn depends_on_rivals(peer: &Peer) -> bool {
    use Reason::{Conflict, Progressing, WaitingForDependency};
    let is_waiting = matches!(
        peer.reason,
        None | Some(Conflict | Progressing | WaitingForDependency)
    );
    is_waiting || peer.object.is_deleting() || peer.record.is_some()
}

fn is_at_rest(peer: &Peer) -> bool {
    peer.reason == Some(Reason::Synced) && !peer.object.is_deleting()
}
