//! An object gives its resource to another that names it, so a rename or a move changes nothing in Google.
//!
//! The successor copies the ledger, with a higher tenure. The predecessor waits for that, sees it, and lets go.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::admit::is_granted;
use super::claim::{known_rivals, rank, rivals};
use super::facts::Resolved;
use super::ledger::Ledger;
use super::locate::{Place, known_place};
use super::notice::Topic;
use super::peer::{Peer, Stance};
use super::situation::{Flow, Next, Situation};
use super::step::{Again, Step};
use crate::model::api::problem::Reason;
use crate::model::api::spec::{AdoptionPolicy, DeletionPolicy};
use crate::model::api::time;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::Desired;

const TAKING_OVER: &str = "Taking over from another object.";

/// How long Helm or Flux may take from applying a release's new objects to deleting its old ones.
const PRUNE_TIME: Duration = Duration::from_secs(120);

/// Objects that were created this close together are taken to be of one apply.
const ONE_APPLY: Duration = Duration::from_secs(5);

fn may_succeed(peer: &Peer) -> bool {
    peer.stance == Stance::Enforces(AdoptionPolicy::Adopt)
        && !peer.object.is_deleting()
        && peer.record.is_none()
}

fn orphans(peer: &Peer) -> bool {
    peer.deletion_policy == Some(DeletionPolicy::Orphan)
}

/// `Orphan` gives a resource up for anyone to adopt, so nothing passes to another namespace. Neither does an open
/// create, whose result would count as the successor's own.
fn may_pass(predecessor: &Peer, successor: &Peer) -> bool {
    let is_creating = predecessor.record.is_some_and(|it| it.is_creating);
    let is_a_rename = predecessor.key.namespace == successor.key.namespace;
    predecessor.kind == successor.kind && (!orphans(predecessor) || (is_a_rename && !is_creating))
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
    take_over(s, |peer, name| {
        peer.object.is_deleting() && !is_being_renamed(s, peer, name)
    })
}

/// A successor in the predecessor's own namespace comes first.
fn is_being_renamed(s: &Situation, predecessor: &Peer, name: &ResourceName) -> bool {
    let is_beside_it = |peer: &Peer| peer.key.namespace == predecessor.key.namespace;
    let has_a_successor_there = || {
        let mut spots = predecessor.spots().chain([name.clone()]);
        spots.any(|spot| {
            let mut others = known_rivals(s, &spot).into_iter();
            others.any(|it| is_beside_it(it) && may_succeed(it) && may_pass(predecessor, it))
        })
    };
    !is_beside_it(s.me) && has_a_successor_there()
}

/// Argo CD may prune a renamed object only once the new one is healthy. So the new one takes over at once, if that
/// changes nothing in Google.
pub fn inherit_before_the_prune(s: &Situation, resolved: &Resolved) -> Flow<()> {
    if s.ledger.holds() || resolved.obstacle.is_some() {
        return Ok(());
    }
    take_over(s, |peer, _| {
        !peer.object.is_deleting()
            && peer.seniority() < s.me.seniority()
            && peer.shares_release(s.me)
            && has_applied(peer, &resolved.desired)
    })
}

/// Whether another object has applied exactly what this one asks for.
fn has_applied(peer: &Peer, desired: &Desired) -> bool {
    peer.record.is_some_and(|it| !it.is_creating) && !desired.is_edited_since(&peer.object.status())
}

fn take_over(s: &Situation, is_leaving: impl Fn(&Peer, &ResourceName) -> bool) -> Flow<()> {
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
    let offers = known_rivals(s, &spot)
        .into_iter()
        .filter_map(|peer| offer(s, peer, &place))
        .filter(|(peer, name)| is_leaving(peer, name));
    let Some((predecessor, name)) = offers.min_by_key(|(peer, _)| peer.seniority()) else {
        return Ok(());
    };
    if predecessor.key.namespace != s.me.key.namespace {
        await_late_successor(s, predecessor)?;
    }
    s.lock(&name)?;
    if !s.facts.inherited_history && s.me.history_limit > 0 {
        return Err(
            Step::InheritHistory(predecessor.key.clone(), predecessor.object.uid().into()).into(),
        );
    }
    let mut ledger = Ledger::inherited(&predecessor.object.status());
    if orphans(predecessor) {
        ledger = ledger.without_right_to_delete(s.kind);
    }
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
    let has_it = peer.holds() && !record.is_deleting && may_pass(peer, s.me);
    (has_it && !known_rivals(s, &name).into_iter().any(is_ahead)).then_some((peer, name))
}

fn left_of(s: &Situation, start: Option<Timestamp>, period: Duration) -> Option<Duration> {
    time::left(start?, period, s.view.now)
}

fn wait(left: Option<Duration>, why: String) -> Flow<()> {
    match left {
        Some(left) => Err(Next::Report(
            Reason::Progressing.because(why),
            Again::After(left),
        )),
        None => Ok(()),
    }
}

/// A prune may come just before the apply.
pub fn await_late_successor(s: &Situation, predecessor: &Peer) -> Flow<()> {
    let grace = s.view.settings.handover_grace;
    let why = "Waiting a moment, in case another object takes the resource over.";
    wait(
        left_of(s, predecessor.object.deleted_at(), grace),
        why.into(),
    )
}

/// An apply may come just before the prune. Helm would give up on a new object that showed a conflict meanwhile.
pub fn await_prune(s: &Situation, holder: &Peer, at_least: Duration) -> Flow<()> {
    if !may_succeed(s.me) || holder.kind != s.kind {
        return Ok(());
    }
    let period = s.view.settings.handover_grace.max(at_least);
    let why = format!(
        "Waiting a moment, in case this object replaces {}.",
        holder.key
    );
    wait(left_of(s, s.me.object.created_at(), period), why)
}

/// As `await_prune`, for an object that can do nothing else anyway.
pub fn await_prune_of_rival(s: &Situation, holder: &Peer) -> Flow<()> {
    let is_same_release = holder.shares_release(s.me);
    await_prune(s, holder, PRUNE_TIME * u32::from(is_same_release))
}

/// Where Google picks ids, a renamed object looks like a namesake, which would get a resource of its own.
pub fn await_late_predecessor(s: &Situation, place: &Place, desired: &Desired) -> Flow<()> {
    let Some(stand_in) = s.me.namesakes_under(&place.parent) else {
        return Ok(());
    };
    let mut namesakes = known_rivals(s, &stand_in);
    namesakes.retain(|peer| peer.holds());
    let may_adopt = s.common.adoption_policy == AdoptionPolicy::Adopt && !s.ledger.holds();
    let is_older = |peer: &Peer| {
        let times = peer.object.created_at().zip(s.me.object.created_at());
        times.is_some_and(|(theirs, own)| time::left(theirs, ONE_APPLY, own).is_none())
    };
    let is_predecessor =
        |peer: &&&Peer| (peer.shares_release(s.me) || is_older(peer)) && has_applied(peer, desired);
    if let Some(holder) = namesakes.iter().find(is_predecessor).filter(|_| may_adopt) {
        await_prune_of_rival(s, holder)?;
        return Reason::Conflict.end(format!(
            "{} already manages one with this display name and these fields. Delete that object to hand it over, \
             or set adoptionPolicy: Never on this one to create another.",
            holder.key
        ));
    }
    match namesakes.first() {
        Some(namesake) => await_prune(s, namesake, Duration::ZERO),
        None => Ok(()),
    }
}

/// Where a successor of this object would be: at its name, or among its namesakes if it has no id of its own.
fn spots<'a>(
    s: &Situation<'a>,
    place: &Place,
) -> Vec<(ResourceName, impl Fn(&Peer) -> bool + use<'a>)> {
    let me = s.me;
    // Only this object can recognize the result of its create, which it does before it hands that over.
    let will_recognize = place.name.is_none();
    let spots = [
        (place.name.clone(), true),
        (me.namesakes_under(&place.parent), false),
    ];
    let fits = move |has_id: bool| {
        move |peer: &Peer| {
            let may_pass = may_pass(me, peer) || (will_recognize && peer.kind == me.kind);
            may_pass && may_succeed(peer) && peer.id.is_some() == has_id
        }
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
