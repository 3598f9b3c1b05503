//! One owner for each resource, across kinds and namespaces.
//!
//! `status.tenure` is an epoch: an object that takes a resource records one above that of every other object. The
//! highest has the resource, and the others give up their records when they see it.

use std::cmp::Reverse;

use super::cached::Management;
use super::handover::await_prune_of_rival;
use super::locate::known_place;
use super::{CachedObject, Context, EventReason, Flow};
use crate::model::api::Reason;
use crate::model::resource::ResourceName;

/// Whether another object is in this object's project; `None` while one spells it by id and the other by an unknown
/// number.
pub fn shares_project(cx: &Context, cached: &CachedObject) -> Option<bool> {
    let is_same = |own| {
        cached
            .project_spellings()
            .find_map(|theirs| cx.view.projects.same(own, theirs))
    };
    cx.me.project_spellings().find_map(is_same)
}

/// Whether another object's claim counts. It needs access to its project, and an IamGrant needs the same role.
pub fn counts(cx: &Context, cached: &CachedObject) -> bool {
    let cache = cx.view.cache;
    // After a start, a holder must not lose its resource while its project's other spelling is looked up.
    let may_keep_it = || cached.record.is_some() && cache.unsure_access(cached).is_some();
    let is_another_role = cached.kind == cx.kind && cached.role() != cx.me.role();
    cached.key != cx.me.key
        && !is_another_role
        && (cache.identity(cached).is_some() || may_keep_it())
}

/// The other objects that claim a name and are surely in this project. This needs no call to Google.
pub fn known_rivals<'a>(cx: &Context<'a>, claimed: &ResourceName) -> Vec<&'a CachedObject> {
    let mut found = cx.view.cache.at(claimed);
    found.retain(|cached| counts(cx, cached) && shares_project(cx, cached) == Some(true));
    found
}

/// All other objects that claim a name and satisfy a test, after learning the project's other spelling if that matters.
pub fn rivals<'a>(
    cx: &Context<'a>,
    claimed: &ResourceName,
    test: impl Fn(&CachedObject) -> bool,
) -> Flow<Vec<&'a CachedObject>> {
    let mut found = cx.view.cache.at(claimed);
    found.retain(|cached| {
        counts(cx, cached) && test(cached) && shares_project(cx, cached) != Some(false)
    });
    if found.iter().any(|it| shares_project(cx, it).is_none()) {
        return Err(cx.look_up(&cx.common.project));
    }
    Ok(found)
}

/// Higher wins. Tenures are equal only in records of format 1, or after a status write with no reply.
pub fn rank(cached: &CachedObject, tenure: i64) -> impl Ord + use<'_> {
    let enforces = cached.management != Management::Observes;
    (tenure, enforces, Reverse(cached.seniority()))
}

fn outranks_me(cx: &Context, cached: &CachedObject) -> bool {
    let is_higher = |tenure| rank(cached, tenure) > rank(cx.me, cx.ledger.tenure);
    cached.tenure().is_some_and(is_higher)
}

/// Another's open create may yet be refused, so it doesn't end a record that can wait for the result.
fn has_taken_it(cx: &Context, cached: &CachedObject) -> bool {
    let can_wait =
        cx.common.observes() || (cx.ledger.origin.is_some() && !cx.me.object.is_deleting());
    !can_wait || cached.record.is_some_and(|record| record.is_confirmed)
}

/// Gives up the record of a resource that another object has taken since.
pub fn yield_if_succeeded(cx: &Context) -> Flow<()> {
    let name = known_place(cx).and_then(|place| place.name);
    let Some(name) = name.filter(|_| cx.ledger.holds()) else {
        return Ok(());
    };
    let mut rivals = known_rivals(cx, &name).into_iter();
    match rivals.find(|cached| outranks_me(cx, cached) && has_taken_it(cx, cached)) {
        Some(successor) => yield_to(cx, successor, &name),
        None => Ok(()),
    }
}

fn yield_to(cx: &Context, successor: &CachedObject, name: &ResourceName) -> Flow<()> {
    let key = &successor.key;
    let message = format!("{key} has {name} now, and this object no longer does.");
    cx.announce(cx.ledger.lost(), EventReason::HandedOver.says(message))
}

/// Succeeds if this object is the one that may write to the resource, or only observes it.
pub fn claim(cx: &Context, name: &ResourceName) -> Flow<()> {
    if cx.common.observes() {
        return Ok(());
    }
    if cx.ledger.holds() {
        let ahead = rivals(cx, name, |cached| outranks_me(cx, cached))?;
        return match ahead.first() {
            None => Ok(()),
            Some(successor) if has_taken_it(cx, successor) => yield_to(cx, successor, name),
            Some(other) => Reason::Progressing.end(format!(
                "Waiting for the result of {}'s create of {name}.",
                other.key
            )),
        };
    }
    let is_ahead = |cached: &CachedObject| {
        cached.holds() || (cached.would_take_it() && cached.seniority() < cx.me.seniority())
    };
    let winner = rivals(cx, name, is_ahead)?.into_iter();
    match winner.max_by_key(|it| (it.holds(), rank(it, it.tenure().unwrap_or_default()))) {
        Some(winner) if winner.object.is_deleting() => Reason::WaitingForDependency.end(format!(
            "{} has {name}, and is being deleted. Waiting for that to end.",
            winner.key
        )),
        Some(winner) => {
            await_prune_of_rival(cx, winner)?;
            Reason::Conflict.end(format!(
                "{} already manages {name}. Delete one of the two, or set managementPolicy: Observe on this one.",
                winner.key
            ))
        }
        None => rank_last(cx, name),
    }
}

/// An object that only observes, or has lost its ProjectAccess, may come back with its old record.
pub fn rank_last(cx: &Context, name: &ResourceName) -> Flow<()> {
    let mut others = cx.view.cache.at(name);
    others.retain(|cached| cached.key != cx.me.key && shares_project(cx, cached) != Some(false));
    match others.iter().filter_map(|cached| cached.tenure()).max() {
        Some(tenure) => cx.record(cx.ledger.ranked_after(tenure)),
        None => Ok(()),
    }
}

/// Resources with one display name are created one at a time, so that each result can be told from the others.
pub fn await_others_with_its_display_name(cx: &Context, stand_in: &ResourceName) -> Flow<()> {
    if cx.common.observes() {
        return Ok(());
    }
    let goes_first =
        |cached: &CachedObject| !cx.ledger.holds() || cached.seniority() < cx.me.seniority();
    let is_creating = |it: &CachedObject| it.holds() && it.id.is_none() && goes_first(it);
    match rivals(cx, stand_in, is_creating)?.first() {
        Some(other) => Reason::Progressing.end(format!(
            "Waiting for {}, which is creating one with the same display name.",
            other.key
        )),
        None => Ok(()),
    }
}

/// Whether another object has this resource.
pub fn is_taken(cx: &Context, name: &ResourceName) -> bool {
    // What an observer has on record may be adopted, but it is not the result of this object's create.
    let is_creating = cx.ledger.pending_create.is_some();
    let has_it = |cached: &&CachedObject| {
        (cached.holds() || (is_creating && cached.record.is_some()))
            && counts(cx, cached)
            && shares_project(cx, cached) != Some(false)
    };
    (!cx.common.observes() || cx.ledger.holds()) && cx.view.cache.at(name).iter().any(has_it)
}
