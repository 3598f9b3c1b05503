//! An object's share of the access to something: whom it lists, and whom deop has let in for it.
//!
//! Several objects may list one member. Each then records that deop added it, so the last one to drop it revokes it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::cached::Management;
use super::claim::{counts, rank_last, shares_project};
use super::resolve::read_texts;
use super::{CachedObject, Context, Flow};
use crate::model::api::DeletionPolicy;
use crate::model::api::status::Status;
use crate::model::json::{digest, text};
use crate::model::resource::seats::LICENSE_CONFIG;
use crate::model::resource::{Kind, Members, ResourceName};
use crate::reconcile::diff::lines::lines;
use crate::reconcile::diff::references;
use crate::reconcile::migration;

/// The one member of the project-wide binding that a spec can ask for.
pub const SERVICE_AGENT: &str = "serviceAgent";
const USERS_FROM: &str = "usersFrom";

/// Members are given by their keys.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Share {
    /// It is empty for seats. A user has only one in a location, so all subscriptions count as the same access.
    pub role: String,
    pub listed: BTreeSet<String>,
    pub granted: BTreeSet<String>,
    pub is_exclusive: bool,
    /// Its list is in a ConfigMap, so `listed` is as the object last read it.
    pub reads_its_list: bool,
    /// The subscription, if the spec gives it by name.
    pub license_config: Option<ResourceName>,
    /// An operation of its own is running.
    pub is_writing: bool,
}

impl Share {
    /// `None` for a kind that gives neither a role nor seats.
    pub fn of(kind: &Kind, spec: &Value, status: &Status) -> Option<Self> {
        let reads_its_list = !spec[USERS_FROM].is_null();
        let (role, listed) = match kind.grant {
            Some(grant) if spec[grant.field] == true => (grant.role, [SERVICE_AGENT.into()].into()),
            Some(grant) => (grant.role, BTreeSet::new()),
            None if reads_its_list => ("", last_read(kind, status)),
            None => {
                let members = kind.members()?;
                (text(&spec["role"]), members.keys(&spec[members.field()]))
            }
        };
        Some(Self {
            role: role.into(),
            listed,
            granted: granted(kind, status),
            is_exclusive: spec["exclusive"] == true,
            reads_its_list,
            license_config: text(&spec[LICENSE_CONFIG]).parse().ok(),
            is_writing: kind.gives_seats() && status.pending_operation.is_some(),
        })
    }

    /// Whether a change of one may matter to the other.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_the_others = |it: &String| other.listed.contains(it) || other.granted.contains(it);
        let has_a_member_in_common = self.listed.iter().chain(&self.granted).any(is_the_others);
        self.role == other.role
            && (has_a_member_in_common || self.is_exclusive || other.is_exclusive)
    }
}

/// Until a list has been read from its ConfigMap, the applied one stands.
fn last_read(kind: &Kind, status: &Status) -> BTreeSet<String> {
    let read = status.listed.clone();
    read.or_else(|| all_applied(kind, status))
        .unwrap_or_default()
}

/// The keys of the members that this object lists.
pub fn own_list<'a>(cx: &Context<'a>) -> Cow<'a, BTreeSet<String>> {
    match &cx.me.share {
        Some(share) if share.reads_its_list => Cow::Owned(last_read(cx.kind, cx.ledger)),
        Some(share) => Cow::Borrowed(&share.listed),
        None => Cow::default(),
    }
}

/// Stores a list that comes from a ConfigMap, which siblings see only in status. It needs no call to Google, so a
/// suspended object does it too. If the ConfigMap can't be used, the last list stands.
pub fn record_list(cx: &Context) -> Flow<()> {
    if cx.observed.resolved.is_some() {
        return Ok(());
    }
    if !cx.me.share.as_ref().is_some_and(|it| it.reads_its_list) {
        return cx.record(cx.ledger.with_listed(None));
    }
    let references = references::in_spec(cx.kind, &cx.me.object.spec()?);
    let [Ok(list)] = read_texts(cx, &references)? else {
        return Ok(());
    };
    let keys = lines(list.content()).map(|user| Members::WithSeat.key(user));
    cx.record(cx.ledger.with_listed(Some(keys.collect())))?;
    cx.store("Its list of users has changed.")
}

/// The access that deop has given for an object.
pub fn granted(kind: &Kind, status: &Status) -> BTreeSet<String> {
    let inferred = || migration::granted(status, all_applied(kind, status));
    status.granted.clone().unwrap_or_else(inferred)
}

/// The access that an object's applied values stand for; `None` for a kind whose values give none.
pub fn all_applied(kind: &Kind, status: &Status) -> Option<BTreeSet<String>> {
    if let Some(members) = kind.members() {
        let applied = status.owned_keys.get(members.field()).into_iter().flatten();
        return Some(applied.map(|it| members.key_of_owned(it)).collect());
    }
    let switch = kind.public_switch?;
    let is_on = status.applied_digests.get(switch) == Some(&digest(&true.into()));
    Some(is_on.then(|| switch.into()).into_iter().collect())
}

/// Records access that is only inferred, before a write changes what it is inferred from.
pub fn pin(cx: &Context) -> Flow<()> {
    if all_applied(cx.kind, cx.ledger).is_none() {
        return Ok(());
    }
    cx.record(cx.ledger.with_granted(granted(cx.kind, cx.ledger)))
}

/// The other objects that give the same role on the same thing, in any project that may be this one.
pub fn siblings<'a>(cx: &Context<'a>) -> Vec<(&'a CachedObject, &'a Share)> {
    let all = cx.view.cache.sharing_with(cx.me).into_iter();
    let here = all.filter(|cached| counts(cx, cached) && shares_project(cx, cached) != Some(false));
    here.filter_map(|cached| Some((cached, cached.share.as_deref()?)))
        .collect()
}

/// A grant's name, unless another of its role has beaten it to that.
fn free_name(cx: &Context, cached: &CachedObject) -> Option<ResourceName> {
    let cache = cx.view.cache;
    let name = cache.name_of(cached)?;
    let has_it = |other: &&CachedObject| {
        let is_a_rival = other.key != cached.key && other.role() == cached.role();
        is_a_rival && other.holds() && shares_project(cx, other) != Some(false)
    };
    let is_free = cached.kind.lists_members() && !cache.at(&name).iter().any(has_it);
    is_free.then_some(name)
}

/// The siblings that enforce their lists, or will.
pub fn enforcing<'a>(cx: &Context<'a>) -> Flow<Vec<(&'a CachedObject, &'a Share)>> {
    let mut found = siblings(cx);
    let all = found.iter().map(|(cached, _)| *cached).chain([cx.me]);
    let held: BTreeSet<_> = all.filter(|it| it.holds()).map(|it| &it.id).collect();
    found.retain(|(cached, _)| {
        let will_hold = cached.kind.lists_members() && !held.contains(&cached.id);
        let may_write = cached.management != Management::Observes && !cached.object.is_deleting();
        may_write && (cached.holds() || will_hold)
    });
    if found.iter().any(|(it, _)| shares_project(cx, it).is_none()) {
        return Err(cx.look_up(&cx.common.project));
    }
    Ok(found)
}

/// Records the listed members that deop added for a sibling. It needs no call to Google, so a suspended object does it
/// too.
pub fn follow_siblings(cx: &Context) -> Flow<()> {
    let own = own_list(cx);
    if own.is_empty() {
        return Ok(());
    }
    let before = granted(cx.kind, cx.ledger);
    let mut after = before.clone();
    for (cached, share) in siblings(cx) {
        let is_orphaned =
            cached.object.is_deleting() && cached.deletion_policy == Some(DeletionPolicy::Orphan);
        if !is_orphaned && shares_project(cx, cached) == Some(true) {
            after.extend(share.granted.intersection(&own).cloned());
        }
    }
    if after == before || cx.view.cache.identity(cx.me).is_none() {
        return Ok(());
    }
    let mut ledger = cx.ledger.with_granted(after);
    if !cx.manages() {
        let Some(name) = free_name(cx, cx.me).filter(|_| !cx.common.observes()) else {
            return Ok(());
        };
        cx.lock(&name)?;
        rank_last(cx, &name)?;
        ledger = ledger.holding(&name);
    }
    cx.record(ledger)
}

/// A sibling that lists this member, and has yet to record that deop added it. `None` also if one has.
pub fn sibling_yet_to_record<'a>(
    siblings: &[(&'a CachedObject, &Share)],
    member: &String,
) -> Option<&'a CachedObject> {
    let mut listing = siblings.iter().filter(|(_, it)| it.listed.contains(member));
    let is_recorded = listing.clone().any(|(_, it)| it.granted.contains(member));
    let (first, _) = listing.next()?;
    (!is_recorded).then_some(first)
}

/// Runs after a read has shown that all is revoked which nobody lists. It forgets that, and what a sibling has
/// recorded.
pub fn forget_revoked(cx: &Context, listed: &BTreeSet<String>) -> Flow<()> {
    let before = granted(cx.kind, cx.ledger);
    if before.is_subset(listed) || cx.ledger.pending_update.is_some() {
        return Ok(());
    }
    let siblings = enforcing(cx)?;
    let stays = |it: &String| listed.contains(it) || sibling_yet_to_record(&siblings, it).is_some();
    let after: BTreeSet<_> = before.iter().filter(|it| stays(it)).cloned().collect();
    if after == before {
        return Ok(());
    }
    cx.record(cx.ledger.with_granted(after))
}
