//! Who gains and loses a role. A grant owns only its own members of an IAM policy.

use std::collections::BTreeSet;

use serde_json::json;

use super::converge::send_withdrawal;
use super::notice::{Notice, Topic, listed};
use super::share::{self, MEMBERS, all_applied, granted};
use super::situation::{Flow, Situation};
use super::step::Step;
use crate::model::api::problem::Reason;
use crate::model::api::spec::DeletionPolicy;
use crate::model::resource::live::Live;
use crate::model::resource::methods::Read;
use crate::model::resource::name::ResourceName;
use crate::model::resource::policy::member_keys;
use crate::reconcile::diff::Bounds;

fn own_list(s: &Situation) -> Option<BTreeSet<String>> {
    let share = s.me.share.as_ref();
    let share = share.filter(|_| s.kind.methods.read == Read::Policy)?;
    Some(share.listed.clone())
}

/// Who must lose the role, and who must not get it.
pub fn bounds(s: &Situation, live: &Live) -> Flow<Bounds> {
    let Some(own) = own_list(s) else {
        return Ok(Bounds::default());
    };
    let applied = all_applied(s.kind, s.ledger).unwrap_or_default();
    let granted = granted(s.kind, s.ledger);
    let mut revoked = &(&applied | &granted) - &own;
    if s.me.object.is_deleting() {
        revoked.extend(granted);
        if s.common.deletion_policy == Some(DeletionPolicy::Delete) {
            revoked.extend(own.iter().cloned());
        }
    } else if s.common.exclusive {
        revoked.extend(&member_keys(&live.fields[MEMBERS]) - &own);
    } else if s.common.observes() {
        revoked.clear();
    }
    let mut withheld = BTreeSet::new();
    if !s.common.observes() {
        for (_, sibling) in share::enforcing(s)? {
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
pub fn check(s: &Situation, live: &Live) -> Flow<()> {
    let Some(own) = own_list(s).filter(|_| s.manages()) else {
        return Ok(());
    };
    share::forget_revoked(s, &own)?;
    let present = member_keys(&live.fields[MEMBERS]);
    for (peer, sibling) in share::enforcing(s)? {
        let theirs = &(&sibling.listed & &present) - &own;
        let (exclusive, other, disputed) = match &own - &sibling.listed {
            ours if sibling.is_exclusive && !ours.is_empty() => (peer, s.me, ours),
            _ if s.common.exclusive && !theirs.is_empty() => (s.me, peer, theirs),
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

/// Grants on one policy take turns, or one could count on a member that another is just taking out.
pub fn lock(s: &Situation, holder: &ResourceName) -> Flow<()> {
    if s.kind.methods.read != Read::Policy || s.common.observes() || s.facts.second_lock.is_some() {
        return Ok(());
    }
    Err(Step::LockAlso(holder.singleton("iamPolicy")?).into())
}

/// Stands for a delete. It succeeds once a read shows that nothing of this object's is left.
pub fn clear(s: &Situation, live: &Live) -> Flow<Option<Notice>> {
    send_withdrawal(s, live, MEMBERS, &json!([]))?;
    await_late_grant(s)?;
    await_siblings(s)?;
    let holder = live.name.parent();
    let staying = &own_list(s).unwrap_or_default() & &member_keys(&live.fields[MEMBERS]);
    Ok(Some(if staying.is_empty() {
        Topic::Deleted.says(format!("Took its members out of the policy of {holder}."))
    } else {
        Topic::Orphaned.says(format!(
            "These keep the role on {holder}, as deop didn't add them or another grant lists them: {}.",
            listed(staying)
        ))
    }))
}

/// It would give access that nobody takes back.
pub fn await_late_grant(s: &Situation) -> Flow<()> {
    match &s.ledger.pending_update {
        Some(sent) if s.may_still_land(sent) => {
            Reason::Progressing.end("Waiting, as a write with no reply may yet land.")
        }
        _ => Ok(()),
    }
}

/// A deleted object stays until those that keep its members have recorded that deop added them.
pub fn await_siblings(s: &Situation) -> Flow<()> {
    let siblings = share::enforcing(s)?;
    let granted = granted(s.kind, s.ledger);
    match granted
        .iter()
        .find_map(|it| share::sibling_yet_to_record(&siblings, it))
    {
        Some(peer) => Reason::Progressing.end(format!(
            "Waiting for {} to take over the access that both give.",
            peer.key
        )),
        None => Ok(()),
    }
}
