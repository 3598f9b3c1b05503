//! Which other objects a change of one object concerns. Each has a timer too, so this only saves time.

use crate::model::api::{ObjectKey, Reason};
use crate::model::kinds;
use crate::model::resource::{Kind, Projects};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, app};

/// Those that wait for an object: to be ready, to take or give up a resource, or to be gone.
pub fn waiting_for(
    cache: &ObjectCache,
    old: Option<&CachedObject>,
    new: Option<&CachedObject>,
) -> Vec<ObjectKey> {
    let Some(key) = old.or(new).map(|cached| &cached.key) else {
        return Vec::new();
    };
    let mut woken = Vec::new();
    let given = |cached: &CachedObject| (cached.resource_name.clone(), cached.data_stores.clone());
    let is_renamed = old.map(given) != new.map(given);
    let became_usable =
        new.is_some_and(CachedObject::is_usable) && !old.is_some_and(CachedObject::is_usable);
    if is_renamed || became_usable {
        let referrers = cache.referrers_of(key);
        woken.extend(referrers.filter(|it| is_renamed || !is_at_rest(it)));
    }
    if let Some(new) = new.filter(|_| became_usable) {
        let below = new
            .claimed_names()
            .flat_map(|name| cache.under(&name).chain(cache.users_of(&name)));
        woken.extend(below.filter(|it| it.reason == Some(Reason::WaitingForDependency)));
    }
    if let Some(setting) = old.filter(|_| became_usable || new.is_none()) {
        woken.extend(created_after(cache, setting));
        woken.extend(waiting_for_room(cache, setting));
    }
    if let Some(import) = old.filter(|it| it.kind.is_import() && (became_usable || new.is_none())) {
        woken.extend(waiting_to_ask(cache, import));
    }
    let claim_changed = old.map(claim) != new.map(claim);
    let both = || old.into_iter().chain(new);
    if claim_changed {
        woken.extend(both().flat_map(|it| affected_rivals(cache, it)));
    }
    if let Some(new) = new {
        let is_creating = |cached: &CachedObject| cached.record.is_some_and(|it| it.is_creating);
        // What lived under a resource went with it, so it must be made again too.
        if old.is_some_and(is_creating) && new.record.is_some() && !is_creating(new) {
            let children = children(cache, new).into_iter();
            woken.extend(children.filter(|it| it.record.is_some() || it.kind.is_import()));
        }
        if new.object.is_deleting() && claim_changed {
            let children = children(cache, new).into_iter();
            woken.extend(children.filter(|it| it.object.is_deleting()));
        }
    }
    let share = |cached: &CachedObject| cached.share.clone();
    if claim_changed || old.map(share) != new.map(share) {
        woken.extend(both().flat_map(|it| sharing_members(cache, it)));
    }
    if let Some(old) = old
        && (claim_changed
            || new.is_none_or(|new| new.references != old.references || new.uses != old.uses))
    {
        let names = old.claimed_names().chain(old.uses.iter().cloned());
        let names = names.flat_map(|name| name.ancestors().chain([name]));
        let needed = names
            .flat_map(|name| cache.at(&name))
            .chain(cache.targets_of(old));
        woken.extend(needed.filter(|it| it.object.is_deleting()));
    }
    if old.map(|it| &it.rollout) != new.map(|it| &it.rollout) {
        woken.extend(
            new.or(old)
                .into_iter()
                .flat_map(|it| app::waiting_for(cache, it)),
        );
    }
    let frozen = |cached: Option<&CachedObject>| cached?.frozen_engine();
    if frozen(old) != frozen(new) {
        let is_first = frozen(new).is_some_and(|it| cache.count_frozen(&it) == 1);
        let was_last = frozen(old).is_some_and(|it| cache.count_frozen(&it) == 0);
        let is_frozen = |it: &CachedObject| cache.freeze_of(it, &Projects::default()).is_some();
        if is_first || was_last {
            woken.extend(cache.all().filter(|it| it.is_frozen != is_frozen(it)));
        }
    }
    woken.retain(|it| it.key != *key);
    woken.iter().map(|it| it.key.clone()).collect()
}

fn children<'a>(cache: &'a ObjectCache, cached: &CachedObject) -> Vec<&'a CachedObject> {
    let names = cached.claimed_names();
    let all = names.flat_map(|name| cache.children_of(&name));
    all.filter(|it| it.may_be_in(cached.project())).collect()
}

fn sharing_members<'a>(cache: &'a ObjectCache, cached: &CachedObject) -> Vec<&'a CachedObject> {
    let mut siblings = cache.sharing_with(cached);
    siblings.retain(|sibling| {
        let both = sibling.share.as_ref().zip(cached.share.as_ref());
        sibling.may_be_in(cached.project()) && both.is_some_and(|(one, other)| one.overlaps(other))
    });
    siblings
}

/// Those that this object may have made way for, by provisioning their project or by freeing seats.
fn waiting_for_room<'a>(cache: &'a ObjectCache, cached: &CachedObject) -> Vec<&'a CachedObject> {
    let (mut found, reason) = match cached.kind {
        kind if kind.provisions() => (cache.all().collect(), Reason::WaitingForDependency),
        kind if kind.gives_seats() => (cache.sharing_with(cached), Reason::Rejected),
        _ => return Vec::new(),
    };
    found.retain(|it| it.reason == Some(reason) && it.may_be_in(cached.project()));
    found
}

/// Those whose create may wait for this setting of their location.
fn created_after<'a>(
    cache: &'a ObjectCache,
    setting: &'a CachedObject,
) -> impl Iterator<Item = &'a CachedObject> {
    let waits_for_it = |kind: &Kind| kind.created_after.contains(&setting.kind.name);
    let location = setting.root.iter();
    location
        .filter(move |_| kinds::ALL.iter().any(waits_for_it))
        .flat_map(|location| cache.under(location))
        .filter(move |it| waits_for_it(it.kind) && it.reason == Some(Reason::WaitingForDependency))
}

/// Those whose checks may wait for the documents of this import.
fn waiting_to_ask<'a>(
    cache: &'a ObjectCache,
    import: &'a CachedObject,
) -> impl Iterator<Item = &'a CachedObject> {
    cache.all().filter(|it| {
        it.kind.answers.is_some()
            && matches!(
                it.reason,
                Some(Reason::WaitingForDependency | Reason::Progressing)
            )
            && it.may_be_in(import.project())
    })
}

/// An object, and those whose claims depend on its own.
pub fn with_rivals(cache: &ObjectCache, cached: &CachedObject) -> Vec<ObjectKey> {
    let all = affected_rivals(cache, cached).into_iter().chain([cached]);
    all.map(|it| it.key.clone()).collect()
}

/// The objects with the same resource, in any project that may be the same, whose claims depend on this one's.
fn affected_rivals<'a>(cache: &'a ObjectCache, cached: &'a CachedObject) -> Vec<&'a CachedObject> {
    let mut rivals = cache.rivals_of(cached);
    rivals.retain(|it| it.may_be_in(cached.project()) && depends_on_rivals(it));
    rivals
}

/// All that rivals go by.
fn claim(cached: &CachedObject) -> impl PartialEq {
    (
        cached.record,
        cached.management,
        cached.id.clone(),
        cached.object.is_deleting(),
        cached.would_take_it(),
    )
}

/// One that is stalled for a reason of its own is left to its backoff.
fn depends_on_rivals(cached: &CachedObject) -> bool {
    use Reason::{Conflict, Progressing, WaitingForDependency};
    let is_waiting = matches!(
        cached.reason,
        None | Some(Conflict | Progressing | WaitingForDependency)
    );
    is_waiting || cached.object.is_deleting() || cached.record.is_some()
}

fn is_at_rest(cached: &CachedObject) -> bool {
    cached.reason == Some(Reason::Synced) && !cached.object.is_deleting()
}
