//! The reconcile over a deleted object. It needs no reference, ConfigMap or Secret, which may be gone first.

use super::admit::{admit, has_project_access};
use super::event::listed;
use super::locate::{Place, await_create, known_place, locate};
use super::{
    CachedObject, Context, Event, EventReason, Flow, Intent, Next, Step, cascade, claim,
    dependents, detach, guardrails, handover, members, operation, public, rollout, service_agent,
    tombstone,
};
use crate::model::api::{DeletionPolicy, Origin, Reason};
use crate::model::app_limits::HOW_TO_DETACH;
use crate::model::kinds;
use crate::model::resource::{Delete, Holds, Kind, Live, ResourceName};

/// Succeeds once the object may go, with what to tell people.
pub fn remove(cx: &Context) -> Flow<Option<Event>> {
    claim::yield_if_succeeded(cx)?;
    rollout::around_removal(cx, || delete_or_leave(cx))
}

fn delete_or_leave(cx: &Context) -> Flow<Option<Event>> {
    if cx.kind.is_import() {
        return Ok(Some(
            EventReason::Orphaned.says("Its documents stay in the data store."),
        ));
    }
    let why_left = why_left(cx);
    let Some(place) = known_place(cx).filter(|_| cx.ledger.holds()) else {
        return Ok(why_left.and_then(|why| orphaned(cx, why)));
    };
    if cx.manages() {
        handover::await_late_successor(cx, cx.me)?;
    }
    match (why_left, public::switch_to_close(cx)) {
        (Some(why), None) => {
            leave(cx, &place)?;
            await_listed_children(cx, &place)?;
            left(cx, why)
        }
        _ if is_crd_deleted(cx)? => left(cx, "its CRD is being deleted"),
        (_, Some(switch)) => {
            leave(cx, &place)?;
            public::close(cx, &place, switch).map_err(with_way_out)
        }
        (None, None) => delete(cx, &place).map_err(with_way_out),
    }
}

/// Why the resource is not deleted with the object; `None` if it is.
fn why_left(cx: &Context) -> Option<&'static str> {
    match cx.common.deletion_policy {
        _ if cx.common.observes() => Some("managementPolicy is Observe"),
        _ if !cx.ledger.holds() => Some("this object never managed it"),
        _ if cx.kind.methods.delete == Delete::Abandon => Some("Google has no way to delete it"),
        Some(DeletionPolicy::Orphan) => Some("deletionPolicy is Orphan"),
        Some(DeletionPolicy::Delete) => None,
        None if cx.kind.lists_members() => None,
        None if cx.kind.holds == Holds::Data => {
            Some("it holds data and deletionPolicy is not Delete")
        }
        None if cx.ledger.origin == Some(Origin::Adopted) && !cx.ledger.is_replacing() => {
            Some("it was adopted and deletionPolicy is not Delete")
        }
        None => None,
    }
}

/// Kubernetes deletes every object of such a CRD, which says nothing about what their owners want.
fn is_crd_deleted(cx: &Context) -> Flow<bool> {
    match &cx.observed.is_crd_deleted {
        None => Err(Step::ReadCrd.into()),
        Some(Ok(is_deleted)) => Ok(*is_deleted),
        Some(Err(cause)) => Reason::Retrying.end(format!(
            "Can't tell whether its CRD is being deleted: {cause}"
        )),
    }
}

fn left(cx: &Context, why: &str) -> Flow<Option<Event>> {
    tombstone::leave(cx)?;
    Ok(orphaned(cx, why))
}

/// The Event for a resource that is not deleted. It warns where the resource may go all the same.
fn orphaned(cx: &Context, why: &str) -> Option<Event> {
    let exists = cx.ledger.missing_since.is_none();
    let name = cx.ledger.name().filter(|_| exists)?;
    let parent = cx.kind.address.parent_of(&name);
    let message = if cx.ledger.is_deleting() {
        format!(
            "Let go of {name}, because {why}. A delete was sent before that, so it may be gone."
        )
    } else if kinds::of_collection(parent.collection()).is_some() {
        format!(
            "Did not delete {name}, because {why}. Deleting what it lives under deletes it too."
        )
    } else {
        format!("Left {name} in Google, because {why}.")
    };
    Some(EventReason::Orphaned.says(message))
}

/// Leaving is also the way out when Google can't be reached, so it calls Google only for a successor's sake.
fn leave(cx: &Context, place: &Place) -> Flow<()> {
    if let Some(name) = &place.name {
        handover::await_predecessor(cx, name)?;
    }
    let can_hand_over = cx.manages() && has_project_access(cx) && !cx.ledger.is_deleting();
    let successor = handover::known_successor(cx, place).filter(|_| can_hand_over);
    let is_broken = |reason| matches!(reason, Some(Reason::Invalid | Reason::InternalError));
    let Some(successor) = successor.filter(|cached| !is_broken(cached.reason)) else {
        return Ok(());
    };
    if place.name.is_none() {
        // Only this object can recognize the result of its create.
        admit(cx)?;
        operation::follow(cx)?;
        locate(cx, place)?;
    }
    handover::await_successor(successor)
}

/// A deleted Control tells from this object that the whole app is being left, and so that it must not wait.
fn await_listed_children(cx: &Context, place: &Place) -> Flow<()> {
    use Reason::{DeletionBlocked, Progressing, WaitingForDependency};
    let is_undecided = |child: &&CachedObject| {
        child.kind.is_detached_first
            && child.object.is_deleting()
            && child.holds()
            && child.deletion_policy.is_none()
            && matches!(
                child.reason,
                None | Some(Progressing | WaitingForDependency | DeletionBlocked)
            )
            && child.key.namespace == cx.me.key.namespace
            && claim::shares_project(cx, child) == Some(true)
    };
    let children = place
        .name
        .iter()
        .flat_map(|it| cx.view.cache.children_of(it));
    let may_wait = cx.common.deletion_policy != Some(DeletionPolicy::Orphan);
    match children.into_iter().find(is_undecided).filter(|_| may_wait) {
        Some(child) => Progressing.end(format!("Waiting for {} to go first.", child.key)),
        None => Ok(()),
    }
}

fn delete(cx: &Context, place: &Place) -> Flow<Option<Event>> {
    if let Some(successor) = handover::known_successor(cx, place)
        && place.name.is_some()
        && !cx.ledger.is_deleting()
    {
        return handover::await_successor(successor);
    }
    admit(cx)?;
    operation::follow(cx)?;
    let live = locate(cx, place)?;
    let (Some(live), Some(name)) = (live, &place.name) else {
        // The create could land afterwards, and leak.
        if cx.ledger.pending_create.is_some() {
            return await_create(cx);
        }
        service_agent::withdraw(cx)?;
        return Ok(deleted(cx));
    };
    if let Some(successor) = handover::successor(cx, place)? {
        if !cx.may_still_land(cx.ledger.pending_delete) {
            cx.record(cx.ledger.without_delete())?;
        }
        return handover::await_successor(successor);
    }
    if let Some(members) = cx.kind.members() {
        return members::clear(cx, members, live);
    }
    if (cx.observed.wrote && cx.ledger.is_deleting()) || cx.observed.refusal.is_some() {
        return Reason::Retrying.end("Google answered the delete but still shows the resource.");
    }
    if let Some(keeper) = dependents::keeper(cx, name) {
        return left(cx, &format!("{} names it too", keeper.key));
    }
    await_objects(cx, name, live)?;
    if let Some(why) = free_in_google(cx, name)? {
        return left(cx, &why);
    }
    cascade::note_contents(cx, name, live)?;
    guardrails::allow_delete(cx, live)?;
    detach::await_empty(cx, live)?;
    detach::unset_default(cx, live)?;
    // Google takes some deletes only with the project's number, as it writes the name itself.
    let request = cx.kind.delete_request(&live.name);
    let request = request.expect("a kind that can't be deleted is left");
    cx.write(request, Intent::Delete, None)
}

fn await_objects(cx: &Context, name: &ResourceName, live: &Live) -> Flow<()> {
    let dependents = dependents::objects(cx, name);
    if dependents.is_empty() {
        return Ok(());
    }
    if cx.is_plan() {
        cascade::note_contents(cx, name, live)?;
    }
    let is_an_engine = |kind: &Kind| kind.address.collection() == "engines";
    let has_stores = name.collection() == "dataStores" || cx.kind.data_stores.is_some();
    let mut users = dependents.iter().filter_map(|key| kinds::named(key.kind));
    let is_attached = has_stores && users.any(is_an_engine);
    let mut message = format!(
        "It is still used by {}. Delete or change those.",
        listed(dependents)
    );
    if is_attached {
        message = format!("{message} {HOW_TO_DETACH}");
    }
    Reason::WaitingForDependency.end(message)
}

/// Deals with what uses the resource and has no object, such as an assistant that was left a moment ago. It gives the
/// reason if the resource must be left for their sake.
fn free_in_google(cx: &Context, name: &ResourceName) -> Flow<Option<String>> {
    let says_delete = cx.common.deletion_policy == Some(DeletionPolicy::Delete);
    let must_be_free = cx.kind.is_detached_first || cx.kind.unset_before_delete.is_some();
    if says_delete && !must_be_free {
        return Ok(None);
    }
    let users = match dependents::resources(cx, name) {
        // The identity may have no role on Discovery Engine in a project that only holds templates.
        Err(Next::Report(condition, _))
            if condition.reason == Reason::PermissionDenied && !must_be_free =>
        {
            return Ok(Some("deop may not list what could still use it".into()));
        }
        users => users?,
    };
    let Some((kind, first)) = users.first() else {
        return Ok(None);
    };
    let names = listed(users.iter().map(|(_, live)| &live.name));
    if cx.kind.unset_before_delete.is_some() {
        return Reason::DeletionBlocked.end(format!("It still protects {names}. Delete those."));
    }
    if cx.kind.is_detached_first && says_delete {
        return detach::detach(cx, kind, first, name.id());
    }
    if cx.kind.is_detached_first && !is_parent_deleted(cx, name) {
        return Reason::DeletionBlocked.end(format!(
            "{names} still lists it, and no manifest could put it back there. To take it out and delete it, set \
             deletionPolicy: Delete."
        ));
    }
    Ok(Some(format!(
        "it is still used by {names}, and deletionPolicy is not Delete"
    )))
}

/// Whether the object of what it lives under is going or gone, whether that is named by reference or by id.
fn is_parent_deleted(cx: &Context, name: &ResourceName) -> bool {
    let cache = cx.view.cache;
    let references = &cx.me.parent_references;
    let is_gone = !references.is_empty() && references.iter().all(|key| cache.get(key).is_none());
    let mut parents = cache.at(&cx.kind.address.parent_of(name)).into_iter();
    is_gone
        || parents.any(|it| it.object.is_deleting() && claim::shares_project(cx, it) == Some(true))
}

/// Said only now that a read has shown it gone.
fn deleted(cx: &Context) -> Option<Event> {
    let name = cx.ledger.name().filter(|_| cx.ledger.is_deleting())?;
    let contents = &cx.observed.contents;
    let along = if contents.is_empty() {
        String::new()
    } else {
        format!(", and with it {}", listed(contents))
    };
    Some(EventReason::Deleted.says(format!("Deleted {name}{along}.")))
}

fn with_way_out(next: Next) -> Next {
    match next {
        Next::Report(condition, again) => Next::Report(condition.while_deleting(), again),
        Next::Abandon(ledger, condition) => Next::Abandon(ledger, condition.while_deleting()),
        other => other,
    }
}
