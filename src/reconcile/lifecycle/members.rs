//! Who gains and loses a role or a seat. An object owns only its own members of an IAM policy or a user store.

use std::collections::BTreeSet;

use serde_json::json;

use super::converge::{note_ungranted, send_withdrawal};
use super::event::listed;
use super::share::{self, Share, all_applied, granted, own_list};
use super::{CachedObject, Context, Event, EventReason, Flow, Step, seats};
use crate::model::api::{DeletionPolicy, Reason};
use crate::model::resource::seats::seated_elsewhere;
use crate::model::resource::{Live, Members, Request, ResourceName, policy};
use crate::reconcile::diff::{Bounds, Desired};

/// Who must lose access, and who must not get it.
pub fn bounds(cx: &Context, desired: &Desired, live: &Live) -> Flow<Bounds> {
    let Some(members) = cx.kind.members() else {
        return Ok(Bounds::default());
    };
    let own = &*own_list(cx);
    let applied = all_applied(cx.kind, cx.ledger).unwrap_or_default();
    let granted = granted(cx.kind, cx.ledger);
    let given = applied.union(&granted);
    let mut revoked = BTreeSet::from_iter(given.filter(|it| !own.contains(*it)).cloned());
    if cx.me.object.is_deleting() {
        revoked.extend(granted);
        if cx.common.deletion_policy == Some(DeletionPolicy::Delete) {
            revoked.extend(own.iter().cloned());
        }
    } else if cx.common.exclusive {
        revoked.extend(&members.keys(&live.fields[members.field()]) - own);
    } else if cx.common.observes() {
        revoked.clear();
    }
    let mut withheld = BTreeSet::new();
    if !cx.common.observes() {
        for (cached, sibling) in share::enforcing(cx)? {
            if !revoked.is_empty() {
                await_list(cached, sibling)?;
            }
            revoked = &revoked - &sibling.listed;
            if sibling.is_exclusive {
                withheld.extend(own - &sibling.listed);
            }
        }
        if members == Members::WithSeat {
            withheld.extend(seats::withheld(cx, desired, live, &revoked)?);
        }
    }
    Ok(Bounds {
        revoked,
        withheld,
        ..Bounds::default()
    })
}

/// A sibling that has yet to read its ConfigMap may list those who are about to lose their seats.
fn await_list(cached: &CachedObject, sibling: &Share) -> Flow<()> {
    let is_unread = match cached.reason {
        Some(Reason::Retrying) => sibling.listed.is_empty(),
        reason => reason.is_none(),
    };
    if sibling.reads_its_list && is_unread {
        return Reason::Progressing.end(format!("Waiting for {} to read its users.", cached.key));
    }
    Ok(())
}

/// Runs once Google has all that it may get.
pub fn check(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    let Some(members) = cx.kind.members() else {
        return Ok(());
    };
    if cx.manages() {
        share::forget_revoked(cx, &own_list(cx))?;
    }
    match members {
        Members::OfRole => refuse_private_agent(cx, live).and_then(|()| check_exclusive(cx, live)),
        Members::WithSeat => seats::check(cx, desired, live),
    }
}

/// A member over whom two grants disagree is neither added nor removed.
fn check_exclusive(cx: &Context, live: &Live) -> Flow<()> {
    if !cx.manages() {
        return Ok(());
    }
    let own = &*own_list(cx);
    let present = Members::OfRole.keys(&live.fields[Members::OfRole.field()]);
    for (cached, sibling) in share::enforcing(cx)? {
        let theirs = &(&sibling.listed & &present) - own;
        let (exclusive, other, disputed) = match own - &sibling.listed {
            ours if sibling.is_exclusive && !ours.is_empty() => (cached, cx.me, ours),
            _ if cx.common.exclusive && !theirs.is_empty() => (cx.me, cached, theirs),
            _ => continue,
        };
        return Reason::Conflict.end(format!(
            "{} is exclusive, and {} gives its role to {} too. List them in both, or in neither.",
            exclusive.key,
            other.key,
            listed(disputed)
        ));
    }
    Ok(())
}

/// Succeeds if Google would take a write of the members now.
pub fn await_writable(cx: &Context, live: &Live) -> Flow<()> {
    match cx.kind.members() {
        Some(Members::OfRole) => refuse_private_agent(cx, live),
        Some(Members::WithSeat) => seats::await_other_writes(cx),
        None => Ok(()),
    }
}

/// The members of a private agent have no access, and Google's refusal to change them doesn't say why.
fn refuse_private_agent(cx: &Context, live: &Live) -> Flow<()> {
    let Some(agent) = live.name.ancestor("agents") else {
        return Ok(());
    };
    let found = cx.get(Request::get(cx.kind.address.service, &agent))?;
    if !found.is_some_and(|it| policy::is_private_agent(&it.fields)) {
        return Ok(());
    }
    note_ungranted(cx, Members::OfRole.field())?;
    Reason::Rejected.end(format!(
        "{agent} is PRIVATE, so only its owner can use it, and Google lets nobody change who has a role on it. Set \
         sharingConfig.scope: RESTRICTED on the agent."
    ))
}

/// The objects of one policy or user store are reconciled one at a time, or one could count on a member that another is
/// just taking out.
pub fn lock(cx: &Context, holder: &ResourceName) -> Flow<()> {
    if !cx.kind.lists_members() || cx.common.observes() || cx.observed.second_lock.is_some() {
        return Ok(());
    }
    Err(Step::LockAlso(holder.singleton("memberList")?).into())
}

/// Stands for a delete. It succeeds once a read shows that nothing of this object's is left.
pub fn clear(cx: &Context, members: Members, live: &Live) -> Flow<Option<Event>> {
    send_withdrawal(cx, live, members.field(), &json!([]))?;
    await_late_grant(cx)?;
    await_siblings(cx)?;
    let (holder, access, own) = (live.name.parent(), members.access(), own_list(cx));
    let mut staying = members.named(&live.fields[members.field()], &own);
    staying.extend(seated_elsewhere(&live.fields).filter(|it| own.contains(&members.key(it))));
    Ok(Some(if staying.is_empty() {
        EventReason::Deleted.says(format!(
            "Took {access} on {holder} from its {}.",
            members.field()
        ))
    } else {
        EventReason::Orphaned.says(format!(
            "These keep {access} on {holder}, as deop didn't add them or another object lists them: {}.",
            listed(staying)
        ))
    }))
}

/// It would give access that nobody takes back.
pub fn await_late_grant(cx: &Context) -> Flow<()> {
    if cx.may_still_land(cx.ledger.pending_update) {
        return Reason::Progressing.end("Waiting, as a write with no reply may yet land.");
    }
    Ok(())
}

/// A deleted object stays until those that keep its members have recorded that deop added them.
pub fn await_siblings(cx: &Context) -> Flow<()> {
    let siblings = share::enforcing(cx)?;
    let granted = granted(cx.kind, cx.ledger);
    let mut members = granted.iter();
    match members.find_map(|it| share::sibling_yet_to_record(&siblings, it)) {
        Some(cached) => Reason::Progressing.end(format!(
            "Waiting for {} to take over the access that both give.",
            cached.key
        )),
        None => Ok(()),
    }
}
