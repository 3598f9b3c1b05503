//! A deleted object gives its resource to another that names it, so a rename or a move changes nothing in Google.
//!
//! The successor copies the ledger, with a higher tenure. The predecessor waits for that, sees it, and lets go.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use super::admit::is_granted;
use super::claim::{known_rivals, rank, rivals};
use super::ledger::Ledger;
use super::locate::{Place, known_place};
use super::notice::Topic;
use super::peer::{Peer, Stance};
use super::situation::{Flow, Next, Situation};
use super::step::{Again, Step};
use crate::api::problem::Reason;
use crate::api::spec::AdoptionPolicy;
use crate::api::time;
use crate::diff::links;
use crate::resource::name::ResourceName;

const TAKING_OVER: &str = "Taking over from a deleted object.";

fn may_succeed(peer: &Peer) -> bool {
    peer.stance == Stance::Enforces(AdoptionPolicy::Adopt)
        && !peer.object.is_deleting()
        && peer.record.is_none()
}

/// The successor's side. It needs no call to Google, and no reference but that to its parent.
pub fn inherit(s: &Situation) -> Flow<()> {
    if s.ledger.holds() {
        // Until it is stored, the predecessor can't see it.
        return if s.facts.inherited {
            s.store(TAKING_OVER)
        } else {
            Ok(())
        };
    }
    // What it inherited has turned out to be gone.
    if s.facts.inherited {
        return Ok(());
    }
    let adopts = s.me.stance == Stance::Enforces(AdoptionPolicy::Adopt);
    let Some(place) = known_place(s).filter(|_| adopts && is_granted(s)) else {
        return Ok(());
    };
    let Some(spot) = place.name.clone().or(s.me.namesakes_under(&place.parent)) else {
        return Ok(());
    };
    let mut offers: Vec<_> = known_rivals(s, &spot)
        .into_iter()
        .filter_map(|peer| offer(s, peer, &place))
        .collect();
    offers.sort_by_key(|(predecessor, _)| predecessor.seniority());
    let Some((predecessor, name)) = offers.first() else {
        return Ok(());
    };
    s.lock(name)?;
    if !s.facts.inherited_history && s.me.history_limit > 0 {
        return Err(
            Step::InheritHistory(predecessor.key.clone(), predecessor.object.uid().into()).into(),
        );
    }
    let ledger = Ledger::inherited(&predecessor.object.status(), moved_secrets(s, predecessor));
    let notice = Topic::TookOver.says(format!("Took {name} over from {}.", predecessor.key));
    Err(Next::Inherit(ledger.into(), notice))
}

/// The resource that a peer has to give.
fn offer<'a>(s: &Situation, peer: &'a Peer, place: &Place) -> Option<(&'a Peer, ResourceName)> {
    let record = peer.record?;
    let name = peer.name_under(&place.parent)?;
    let is_ahead = |other: &Peer| {
        other
            .tenure()
            .is_some_and(|tenure| rank(other, tenure) > rank(peer, record.tenure))
    };
    let is_leaving =
        peer.kind == s.kind && peer.holds() && peer.object.is_deleting() && !record.is_deleting;
    (is_leaving && !known_rivals(s, &name).into_iter().any(is_ahead)).then_some((peer, name))
}

/// The fields that come from another Secret than the predecessor's. Nothing shows whether its value is another too.
fn moved_secrets(s: &Situation, predecessor: &Peer) -> BTreeSet<String> {
    let secrets = |peer: &Peer| {
        let needs = links::needs(peer.kind, &peer.object.spec().unwrap_or_default());
        let secrets = needs.into_iter().filter(|need| need.is_secret());
        secrets
            .map(|need| (peer.key.namespace.clone(), need))
            .collect::<Vec<_>>()
    };
    let before = secrets(predecessor);
    let moved = secrets(s.me)
        .into_iter()
        .filter(|secret| !before.contains(secret));
    let applied = predecessor.object.status().applied_digests;
    moved
        .map(|(_, need)| need.filled_field())
        .filter(|path| applied.contains_key(path))
        .collect()
}

/// Waits until the grace after some moment is over.
fn await_grace(s: &Situation, start: Option<Timestamp>, why: String) -> Flow<()> {
    let grace = s.view.settings.handover_grace;
    match start.and_then(|start| time::left(start, grace, s.view.now)) {
        Some(left) => Err(Next::Report(
            Reason::Progressing.because(why),
            Again::After(left),
        )),
        None => Ok(()),
    }
}

/// A prune may come just before the apply.
pub fn await_late_successor(s: &Situation) -> Flow<()> {
    let why = "Waiting a moment, in case another object takes the resource over.";
    await_grace(s, s.me.object.deleted_at(), why.into())
}

/// An apply may come just before the prune. A new object then looks like a namesake, which would get its own resource.
pub fn await_late_predecessor(s: &Situation, place: &Place) -> Flow<()> {
    let Some(stand_in) =
        s.me.namesakes_under(&place.parent)
            .filter(|_| may_succeed(s.me))
    else {
        return Ok(());
    };
    let Some(namesake) = known_rivals(s, &stand_in)
        .into_iter()
        .find(|peer| peer.holds())
    else {
        return Ok(());
    };
    let why = format!(
        "Waiting a moment, in case this object replaces {}.",
        namesake.key
    );
    await_grace(s, s.me.object.created_at(), why)
}

/// Where a successor of this object would be: at its name, or among its namesakes if it has no id of its own.
fn spots(s: &Situation, place: &Place) -> Vec<(ResourceName, impl Fn(&Peer) -> bool + use<>)> {
    let kind = s.kind;
    let spots = [
        (place.name.clone(), true),
        (s.me.namesakes_under(&place.parent), false),
    ];
    let fits = move |has_id: bool| {
        move |peer: &Peer| peer.kind == kind && may_succeed(peer) && peer.id.is_some() == has_id
    };
    spots
        .into_iter()
        .filter_map(|(spot, has_id)| Some((spot?, fits(has_id))))
        .collect()
}

/// An object that will take the resource over, as far as that is known with no call to Google.
pub fn known_successor<'a>(s: &Situation<'a>, place: &Place) -> Option<&'a Peer> {
    let mut spots = spots(s, place).into_iter();
    spots.find_map(|(spot, fits)| known_rivals(s, &spot).into_iter().find(|peer| fits(peer)))
}

/// As `known_successor`, but sure that there is none.
pub fn successor<'a>(s: &Situation<'a>, place: &Place) -> Flow<Option<&'a Peer>> {
    for (spot, fits) in spots(s, place) {
        if let Some(found) = rivals(s, &spot, fits)?.first() {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub fn await_successor<T>(successor: &Peer) -> Flow<T> {
    Reason::Progressing.end(format!(
        "Waiting for {} to take the resource over. If it should not, delete that object.",
        successor.key
    ))
}

/// If this object left first, its predecessor would take itself for the owner again.
pub fn await_predecessor(s: &Situation, name: &ResourceName) -> Flow<()> {
    let is_predecessor = |peer: &&Peer| peer.object.is_deleting() && peer.holds();
    match known_rivals(s, name).into_iter().find(is_predecessor) {
        Some(other) => Reason::Progressing.end(format!(
            "Waiting for {} to let go of the resource.",
            other.key
        )),
        None => Ok(()),
    }
}
