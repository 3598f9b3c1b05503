//! An object gives its resource to another that names it, so a rename or a move changes nothing in Google.
//!
//! The successor copies the ledger, with a higher tenure. The predecessor waits for that, sees it, and lets go.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::admit::has_project_access;
use super::cached::Management;
use super::claim::{known_rivals, rank, rivals};
use super::locate::{Place, known_place};
use super::{Again, CachedObject, Context, EventReason, Flow, Ledger, Next, Resolved, Step};
use crate::model::api::{AdoptionPolicy, DeletionPolicy, Reason, time};
use crate::model::resource::ResourceName;
use crate::reconcile::diff::Desired;

/// How long Helm or Flux may take from applying a release's new objects to deleting its old ones.
const PRUNE_TIME: Duration = Duration::from_secs(120);

/// Objects that were created this close together are taken to be of one apply.
const ONE_APPLY: Duration = Duration::from_secs(5);

fn may_succeed(cached: &CachedObject) -> bool {
    cached.management == Management::Enforces(AdoptionPolicy::Adopt)
        && !cached.object.is_deleting()
        && cached.record.is_none()
}

fn orphans(cached: &CachedObject) -> bool {
    cached.deletion_policy == Some(DeletionPolicy::Orphan)
}

/// `Orphan` gives a resource up for anyone to adopt, so nothing passes to another namespace. Neither does an open
/// create, whose result would count as the successor's own.
fn may_pass(predecessor: &CachedObject, successor: &CachedObject) -> bool {
    let is_creating = predecessor.record.is_some_and(|it| it.is_creating);
    let is_a_rename = predecessor.key.namespace == successor.key.namespace;
    predecessor.kind == successor.kind && (!orphans(predecessor) || (is_a_rename && !is_creating))
}

/// The successor's side. It needs no call to Google, and no reference but that to its parent.
pub fn inherit(cx: &Context) -> Flow<()> {
    if cx.ledger.holds() && cx.observed.inherited {
        // Until it is stored, the predecessor can't see it.
        cx.store("Taking over from another object.")?;
    }
    take_over(cx, |cached, name| {
        cached.object.is_deleting() && !is_being_renamed(cx, cached, name)
    })
}

/// A successor in the predecessor's own namespace comes first.
fn is_being_renamed(cx: &Context, predecessor: &CachedObject, name: &ResourceName) -> bool {
    let is_beside_it = |cached: &CachedObject| cached.key.namespace == predecessor.key.namespace;
    let has_a_successor_there = || {
        let mut claimed_names = predecessor.claimed_names().chain([name.clone()]);
        claimed_names.any(|claimed| {
            let mut others = known_rivals(cx, &claimed).into_iter();
            others.any(|it| is_beside_it(it) && may_succeed(it) && may_pass(predecessor, it))
        })
    };
    !is_beside_it(cx.me) && has_a_successor_there()
}

/// Argo CD may prune a renamed object only once the new one is healthy. So the new one takes over at once, if that
/// changes nothing in Google.
pub fn inherit_before_the_prune(cx: &Context, resolved: &Resolved) -> Flow<()> {
    if resolved.blocked_by.is_some() {
        return Ok(());
    }
    take_over(cx, |cached, _| {
        !cached.object.is_deleting()
            && cached.seniority() < cx.me.seniority()
            && cached.shares_release(cx.me)
            && has_applied(cached, &resolved.desired)
    })
}

/// Whether another object has applied exactly what this one asks for.
fn has_applied(cached: &CachedObject, desired: &Desired) -> bool {
    cached.record.is_some_and(|it| !it.is_creating)
        && !desired.is_edited_since(&cached.object.status())
}

fn take_over(cx: &Context, is_leaving: impl Fn(&CachedObject, &ResourceName) -> bool) -> Flow<()> {
    // If it has inherited and holds nothing, the resource has turned out to be gone.
    if cx.ledger.holds() || cx.observed.inherited {
        return Ok(());
    }
    let adopts = cx.me.management == Management::Enforces(AdoptionPolicy::Adopt);
    let Some(place) = known_place(cx).filter(|_| adopts && has_project_access(cx)) else {
        return Ok(());
    };
    let stand_in = cx.me.display_name_claim_under(&place.parent);
    let Some(claimed) = place.name.clone().or(stand_in) else {
        return Ok(());
    };
    let offers = known_rivals(cx, &claimed)
        .into_iter()
        .filter_map(|cached| offer(cx, cached, &place))
        .filter(|(cached, name)| is_leaving(cached, name));
    let Some((predecessor, name)) = offers.min_by_key(|(cached, _)| cached.seniority()) else {
        return Ok(());
    };
    if predecessor.key.namespace != cx.me.key.namespace {
        await_late_successor(cx, predecessor)?;
    }
    cx.lock(&name)?;
    if !cx.observed.inherited_history && cx.me.history_limit > 0 {
        let uid = predecessor.object.uid().into();
        return Err(Step::InheritHistory(predecessor.key.clone(), uid).into());
    }
    let mut ledger =
        Ledger::inherited(&predecessor.object.status()).with_listed(cx.ledger.listed.clone());
    if orphans(predecessor) {
        ledger = ledger.without_right_to_delete(cx.kind);
    }
    let event = EventReason::TookOver.says(format!("Took {name} over from {}.", predecessor.key));
    Err(Next::Inherit(ledger.into(), event))
}

/// The resource that another object could hand over.
fn offer<'a>(
    cx: &Context,
    cached: &'a CachedObject,
    place: &Place,
) -> Option<(&'a CachedObject, ResourceName)> {
    let record = cached.record?;
    let name = cached.name_under(&place.parent)?;
    let is_ahead = |other: &CachedObject| {
        let is_higher = |tenure| rank(other, tenure) > rank(cached, record.tenure);
        other.tenure().is_some_and(is_higher)
    };
    let has_it = cached.holds() && !record.is_deleting && may_pass(cached, cx.me);
    (has_it && !known_rivals(cx, &name).into_iter().any(is_ahead)).then_some((cached, name))
}

fn wait(cx: &Context, start: Option<Timestamp>, period: Duration, why: &str) -> Flow<()> {
    let waiting = Reason::Progressing.because(why);
    match start.and_then(|start| time::left(start, period, cx.view.now)) {
        Some(left) => Err(Next::Report(waiting, Again::After(left))),
        None => Ok(()),
    }
}

/// A prune may come just before the apply.
pub fn await_late_successor(cx: &Context, predecessor: &CachedObject) -> Flow<()> {
    let grace = cx.view.settings.handover_grace;
    let why = "Waiting a moment, in case another object takes the resource over.";
    wait(cx, predecessor.object.deleted_at(), grace, why)
}

/// An apply may come just before the prune. Helm would give up on a new object that showed a conflict meanwhile.
pub fn await_prune(cx: &Context, holder: &CachedObject, at_least: Duration) -> Flow<()> {
    if !may_succeed(cx.me) || holder.kind != cx.kind {
        return Ok(());
    }
    let period = cx.view.settings.handover_grace.max(at_least);
    let key = &holder.key;
    let why = format!("Waiting a moment, in case this object replaces {key}.");
    wait(cx, cx.me.object.created_at(), period, &why)
}

/// As `await_prune`, for an object that can do nothing else anyway.
pub fn await_prune_of_rival(cx: &Context, holder: &CachedObject) -> Flow<()> {
    let is_same_release = holder.shares_release(cx.me);
    await_prune(cx, holder, PRUNE_TIME * u32::from(is_same_release))
}

/// Where Google picks ids, a renamed object looks like a second one with the same display name, which would get
/// a resource of its own.
pub fn await_late_predecessor(cx: &Context, place: &Place, desired: &Desired) -> Flow<()> {
    let Some(stand_in) = cx.me.display_name_claim_under(&place.parent) else {
        return Ok(());
    };
    let mut alike = known_rivals(cx, &stand_in);
    alike.retain(|cached| cached.holds());
    let may_adopt = cx.common.adoption_policy == AdoptionPolicy::Adopt && !cx.ledger.holds();
    let is_older = |cached: &CachedObject| {
        let times = cached.object.created_at().zip(cx.me.object.created_at());
        times.is_some_and(|(theirs, own)| time::left(theirs, ONE_APPLY, own).is_none())
    };
    // One sign alone also fits an object that is meant to be a second.
    let is_predecessor = |cached: &&&CachedObject| {
        let signs = [
            cached.shares_release(cx.me),
            is_older(cached),
            has_applied(cached, desired),
        ];
        signs.into_iter().filter(|sign| *sign).count() >= 2
    };
    if let Some(holder) = alike.iter().find(is_predecessor).filter(|_| may_adopt) {
        await_prune_of_rival(cx, holder)?;
        return Reason::Conflict.end(format!(
            "{} already manages one with this display name. Delete that object to hand it over, \
             or set adoptionPolicy: Never on this one to create another.",
            holder.key
        ));
    }
    match alike.first() {
        Some(holder) => await_prune(cx, holder, Duration::ZERO),
        None => Ok(()),
    }
}

/// Where a successor of this object would be: at its name, or at its display name if it has no id.
fn claimed_names<'a>(
    cx: &Context<'a>,
    place: &Place,
) -> Vec<(ResourceName, impl Fn(&CachedObject) -> bool + use<'a>)> {
    let me = cx.me;
    // Only this object can recognize the result of its create, which it does before it hands that over.
    let will_recognize = place.name.is_none();
    let claimed_names = [
        (place.name.clone(), true),
        (me.display_name_claim_under(&place.parent), false),
    ];
    let fits = move |has_id: bool| {
        move |cached: &CachedObject| {
            let may_pass = may_pass(me, cached) || (will_recognize && cached.kind == me.kind);
            may_pass && may_succeed(cached) && cached.id.is_some() == has_id
        }
    };
    claimed_names
        .into_iter()
        .filter_map(|(claimed, has_id)| Some((claimed?, fits(has_id))))
        .collect()
}

/// An object that will take the resource over, as far as that is known with no call to Google.
pub fn known_successor<'a>(cx: &Context<'a>, place: &Place) -> Option<&'a CachedObject> {
    let mut claimed_names = claimed_names(cx, place).into_iter();
    claimed_names
        .find_map(|(claimed, fits)| known_rivals(cx, &claimed).into_iter().find(|it| fits(it)))
}

/// As `known_successor`, but sure that there is none.
pub fn successor<'a>(cx: &Context<'a>, place: &Place) -> Flow<Option<&'a CachedObject>> {
    for (claimed, fits) in claimed_names(cx, place) {
        if let Some(found) = rivals(cx, &claimed, fits)?.first() {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub fn await_successor<T>(successor: &CachedObject) -> Flow<T> {
    Reason::Progressing.end(format!(
        "Waiting for {} to take the resource over. If it should not, delete that object.",
        successor.key
    ))
}

/// If this object left first, its predecessor would take itself for the owner again.
pub fn await_predecessor(cx: &Context, name: &ResourceName) -> Flow<()> {
    let is_predecessor = |cached: &&CachedObject| cached.object.is_deleting() && cached.holds();
    match known_rivals(cx, name).into_iter().find(is_predecessor) {
        Some(other) => Reason::Progressing.end(format!(
            "Waiting for {} to let go of the resource.",
            other.key
        )),
        None => Ok(()),
    }
}
