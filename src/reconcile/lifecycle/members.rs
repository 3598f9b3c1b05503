//! Who gains and loses a role. A grant owns only its own members of an IAM policy.

use std::collections::BTreeSet;

use serde_json::json;

use super::converge::send_withdrawal;
use super::event::listed;
use super::share::{self, MEMBERS, all_applied, granted};
use super::{Context, Event, EventReason, Flow, Step};
use crate::model::api::{DeletionPolicy, Reason};
use crate::model::resource::policy::member_keys;
use crate::model::resource::{Live, ResourceName};
use crate::reconcile::diff::Bounds;

fn own_list(cx: &Context) -> Option<BTreeSet<String>> {
    let share = cx.me.share.as_ref();
    let share = share.filter(|_| cx.kind.is_iam_binding())?;
    Some(share.listed.clone())
}

/// Who must lose the role, and who must not get it.
pub fn bounds(cx: &Context, live: &Live) -> Flow<Bounds> {
    let Some(own) = own_list(cx) else {
        return Ok(Bounds::default());
    };
    let applied = all_applied(cx.kind, cx.ledger).unwrap_or_default();
    let granted = granted(cx.kind, cx.ledger);
    let mut revoked = &(&applied | &granted) - &own;
    if cx.me.object.is_deleting() {
        revoked.extend(granted);
        if cx.common.deletion_policy == Some(DeletionPolicy::Delete) {
            revoked.extend(own.iter().cloned());
        }
    } else if cx.common.exclusive {
        revoked.extend(&member_keys(&live.fields[MEMBERS]) - &own);
    } else if cx.common.observes() {
        revoked.clear();
    }
    let mut withheld = BTreeSet::new();
    if !cx.common.observes() {
        for (_, sibling) in share::enforcing(cx)? {
            revoked = &revoked - &sibling.listed;
            if sibling.is_exclusive {
                withheld.extend(&own - &sibling.listed);
            }
        }
    }
    Ok(Bounds {
        revoked,
        withheld,
        ..Bounds::default()
    })
}

/// Runs once the policy has all that it may get. A member over whom two grants disagree is neither added nor removed.
pub fn check(cx: &Context, live: &Live) -> Flow<()> {
    let Some(own) = own_list(cx).filter(|_| cx.manages()) else {
        return Ok(());
    };
    share::forget_revoked(cx, &own)?;
    let present = member_keys(&live.fields[MEMBERS]);
    for (cached, sibling) in share::enforcing(cx)? {
        let theirs = &(&sibling.listed & &present) - &own;
        let (exclusive, other, disputed) = match &own - &sibling.listed {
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

/// Grants on one policy are reconciled one at a time, or one could count on a member that another is just taking out.
pub fn lock(cx: &Context, holder: &ResourceName) -> Flow<()> {
    if !cx.kind.is_iam_binding() || cx.common.observes() || cx.observed.second_lock.is_some() {
        return Ok(());
    }
    Err(Step::LockAlso(holder.singleton("iamPolicy")?).into())
}

/// Stands for a delete. It succeeds once a read shows that nothing of this object's is left.
pub fn clear(cx: &Context, live: &Live) -> Flow<Option<Event>> {
    send_withdrawal(cx, live, MEMBERS, &json!([]))?;
    await_late_grant(cx)?;
    await_siblings(cx)?;
    let holder = live.name.parent();
    let staying = &own_list(cx).unwrap_or_default() & &member_keys(&live.fields[MEMBERS]);
    Ok(Some(if staying.is_empty() {
        EventReason::Deleted.says(format!("Took its members out of the policy of {holder}."))
    } else {
        EventReason::Orphaned.says(format!(
            "These keep the role on {holder}, as deop didn't add them or another grant lists them: {}.",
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
