//! Which other objects a change of one object concerns. Each has a timer too, so this only saves time.

use crate::model::api::{ObjectKey, Reason};
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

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
        woken.extend(
            cache
                .referrers_of(key)
                .filter(|referrer| is_renamed || !is_at_rest(referrer)),
        );
    }
    if became_usable {
        let children = new
            .into_iter()
            .flat_map(CachedObject::claimed_names)
            .flat_map(|claimed| cache.under(&claimed));
        woken.extend(children.filter(|child| child.reason == Some(Reason::WaitingForDependency)));
    }
    if let Some(setting) = old.filter(|_| became_usable || new.is_none()) {
        woken.extend(created_after(cache, setting));
    }
    let claim_changed = old.map(claim) != new.map(claim);
    if claim_changed {
        let at_its_names = old
            .into_iter()
            .chain(new)
            .flat_map(|cached| rivals(cache, cached));
        woken.extend(at_its_names.filter(|rival| depends_on_rivals(rival)));
    }
    if let Some(new) = new {
        let is_creating = |cached: &CachedObject| cached.record.is_some_and(|it| it.is_creating);
        // What lived under a resource went with it, so it must be made again too.
        if old.is_some_and(is_creating) && new.record.is_some() && !is_creating(new) {
            woken.extend(children(cache, new).filter(|child| child.record.is_some()));
        }
        if new.object.is_deleting() && claim_changed {
            woken.extend(children(cache, new).filter(|child| child.object.is_deleting()));
        }
    }
    let share = |cached: &CachedObject| cached.share.clone();
    if claim_changed || old.map(share) != new.map(share) {
        woken.extend(
            old.into_iter()
                .chain(new)
                .flat_map(|it| sharing_members(cache, it)),
        );
    }
    if let Some(old) = old.filter(|old| {
        claim_changed
            || new.is_none_or(|new| new.references != old.references || new.uses != old.uses)
    }) {
        let above = old
            .claimed_names()
            .chain(old.uses.iter().cloned())
            .flat_map(|name| name.ancestors().chain([name]))
            .flat_map(|name| cache.at(&name));
        let targets = cache.targets_of(old);
        woken.extend(
            above
                .chain(targets)
                .filter(|cached| cached.object.is_deleting()),
        );
    }
    woken
        .into_iter()
        .filter(|cached| cached.key != *key)
        .map(|cached| cached.key.clone())
        .collect()
}

fn children<'a>(
    cache: &'a ObjectCache,
    cached: &'a CachedObject,
) -> impl Iterator<Item = &'a CachedObject> {
    let all = cached
        .claimed_names()
        .flat_map(|claimed| cache.children_of(&claimed));
    all.filter(|child| child.may_be_in(cached.project()))
}

fn sharing_members<'a>(cache: &'a ObjectCache, cached: &CachedObject) -> Vec<&'a CachedObject> {
    let mut siblings = cache.sharing_with(cached);
    siblings.retain(|sibling| {
        let both = sibling.share.as_ref().zip(cached.share.as_ref());
        sibling.may_be_in(cached.project()) && both.is_some_and(|(one, other)| one.overlaps(other))
    });
    siblings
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

/// An object, and those whose claims depend on its own.
pub fn with_rivals(cache: &ObjectCache, cached: &CachedObject) -> Vec<ObjectKey> {
    let others = rivals(cache, cached).filter(|rival| depends_on_rivals(rival));
    others
        .chain([cached])
        .map(|cached| cached.key.clone())
        .collect()
}

/// In any project that may be the same.
fn rivals<'a>(
    cache: &'a ObjectCache,
    cached: &'a CachedObject,
) -> impl Iterator<Item = &'a CachedObject> {
    cache
        .rivals_of(cached)
        .into_iter()
        .filter(|rival| rival.may_be_in(cached.project()))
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
