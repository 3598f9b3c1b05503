//! What keeps a listed user from getting a seat: a full pool, a block, or another object that gives them another
//! subscription. Everyone else gets theirs meanwhile.

use std::collections::BTreeSet;

use serde_json::Value;

use super::converge::note_ungranted;
use super::event::listed;
use super::{CachedObject, Context, Flow, share};
use crate::model::api::{Condition, Reason};
use crate::model::json::{items, text};
use crate::model::kinds;
use crate::model::resource::{Health, Live, Members, Request, seats};
use crate::reconcile::diff::Desired;

const USERS: Members = Members::WithSeat;

/// The subscription as Google has it, or why it has no seat to give. Seats are revoked in either case.
fn subscription<'a>(cx: &Context<'a>) -> Flow<Result<&'a Live, Condition>> {
    let Some(written) = cx.desired().and_then(|it| it.license_config.as_ref()) else {
        return Ok(Err(
            Reason::Invalid.because("spec.licenseConfig is not set.")
        ));
    };
    let root = cx.common.root()?;
    let here = written.rebased(&root);
    let found = cx.get(Request::get(cx.kind.address.service, &here))?;
    let is_another_project = |live: &Live| {
        let same = |project| cx.view.projects.same(project, written.project());
        same(root.project()) != Some(true) && same(live.name.project()) != Some(true)
    };
    // A project that is written by number is not known to have the id that the name has.
    if found.is_some_and(is_another_project)
        && cx
            .view
            .projects
            .same(root.project(), written.project())
            .is_none()
    {
        return Err(cx.look_up(root.project()));
    }
    Ok(match found {
        _ if written.location() != root.location() || found.is_some_and(is_another_project) => {
            Err(Reason::Invalid.because(format!(
                "spec.licenseConfig: {written} is not in {root}, and a seat works only in its own project and \
                 location. Correct one of the two."
            )))
        }
        Some(live) => Ok(live),
        None => Err(Reason::WaitingForDependency.because(format!(
            "spec.licenseConfig: {here} does not exist. Create it, or correct its name."
        ))),
    })
}

/// The subscription's name with the project's number, which is the only form that Google takes in a batch.
pub fn subscription_name(cx: &Context) -> Flow<Option<String>> {
    if cx.me.object.is_deleting() {
        return Ok(None);
    }
    Ok(subscription(cx)?.ok().map(|live| live.name.to_string()))
}

/// How many seats the subscription has, or why it can give none.
fn pool_size(cx: &Context) -> Flow<Result<usize, Condition>> {
    Ok(subscription(cx)?.and_then(|live| {
        let health = kinds::of_resource(live).and_then(|kind| kind.health_of(live));
        if let Some(ended) = health.and_then(Health::into_condition) {
            return Err(ended);
        }
        // Google writes a count as a string, and may give none for a subscription that is billed by use.
        let count = &live.fields["licenseCount"];
        let count = count.as_u64().or_else(|| text(count).parse().ok());
        Ok(count.map_or(usize::MAX, |count| count as usize))
    }))
}

fn users(desired: &Desired) -> &Value {
    let field = desired.fields.get(USERS.field());
    field.map_or(&Value::Null, |it| &it.value)
}

/// The other objects that list some of this one's users for another subscription, each with the keys of those.
fn disputes<'a>(cx: &Context<'a>) -> Flow<Vec<(&'a CachedObject, BTreeSet<String>)>> {
    let own = share::own_list(cx);
    let config = cx.desired().and_then(|it| it.license_config.as_ref());
    let mut found = Vec::new();
    for (cached, sibling) in share::enforcing(cx)? {
        let theirs = cx.view.cache.license_config_of(cached);
        if theirs.as_ref().map(|it| it.id()) != config.map(|it| it.id()) {
            found.push((cached, &*own & &sibling.listed));
        }
    }
    found.retain(|(_, users)| !users.is_empty());
    Ok(found)
}

/// The keys of the listed users who get no seat now. When too few are free, the first in the list get those.
pub fn withheld(
    cx: &Context,
    desired: &Desired,
    live: &Live,
    revoked: &BTreeSet<String>,
) -> Flow<BTreeSet<String>> {
    if cx.me.object.is_deleting() {
        return Ok(BTreeSet::new());
    }
    let mut withheld = BTreeSet::from_iter(seats::blocked(&live.fields).map(|it| USERS.key(it)));
    withheld.extend(disputes(cx)?.into_iter().flat_map(|(_, users)| users));
    let mut seated = &USERS.keys(&live.fields[USERS.field()]) - revoked;
    let size = pool_size(cx)?.unwrap_or(0);
    for key in items(users(desired)).iter().map(|it| USERS.key(text(it))) {
        if seated.len() < size && !withheld.contains(&key) {
            seated.insert(key);
        } else {
            withheld.insert(key);
        }
    }
    Ok(withheld)
}

/// Only one write may run in a user store. One that outlasts its reconcile is no longer covered by the lock.
pub fn await_other_writes(cx: &Context) -> Flow<()> {
    let is_writing = |cached: &&CachedObject| {
        cached.reason == Some(Reason::Progressing)
            && cached.share.as_ref().is_some_and(|it| it.is_writing)
    };
    let mut siblings = share::siblings(cx).into_iter().map(|(cached, _)| cached);
    match siblings.find(is_writing) {
        Some(other) => Reason::Progressing.end(format!(
            "Waiting for Google to finish a write of {} to the same user store.",
            other.key
        )),
        None => Ok(()),
    }
}

/// Runs once Google has all that it may get, and says why anyone is still without a seat.
pub fn check(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    let (users, seated) = (users(desired), &live.fields[USERS.field()]);
    let size = pool_size(cx)??;
    if !cx.manages() {
        return Ok(());
    }
    let missing = &USERS.keys(users) - &USERS.keys(seated);
    if !missing.is_empty() && !desired.is_ignored_path(USERS.field()) {
        note_ungranted(cx, USERS.field())?;
    }
    if let Some((other, disputed)) = disputes(cx)?.first() {
        return Reason::Conflict.end(format!(
            "{} gives another subscription to {}, and a user has only one seat. Their seats stay as they are until \
             you take them off one of the two lists.",
            other.key,
            listed(USERS.named(users, disputed))
        ));
    }
    if missing.is_empty() || desired.is_ignored_path(USERS.field()) {
        return Ok(());
    }
    let blocked = BTreeSet::from_iter(seats::blocked(&live.fields).map(|it| USERS.key(it)));
    let (blocked, waiting) = (&missing & &blocked, &missing - &blocked);
    let mut sentences = Vec::new();
    if !waiting.is_empty() {
        let (taken, lacking) = (items(seated).len(), waiting.len());
        let lacking = lacking + taken.saturating_sub(size);
        let seats = if lacking == 1 { "seat" } else { "seats" };
        sentences.push(format!(
            "The subscription lacks {lacking} {seats}: it has {size}, and {taken} are taken. Buy more, or take some \
             users off a list. Still waiting: {}.",
            listed(USERS.named(users, &waiting))
        ));
    }
    if !blocked.is_empty() {
        sentences.push(format!(
            "These are blocked in Google, so deop gives them no seat: {}. Unblock them in Google's console, or take \
             them off the list.",
            listed(USERS.named(users, &blocked))
        ));
    }
    Reason::Rejected.end(sentences.join(" "))
}
