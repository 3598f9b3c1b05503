//! The pass over a deleted object. It needs no reference, ConfigMap or Secret, which may be gone first.

use super::admit::{admit, is_granted};
use super::intent::{Intent, Write};
use super::locate::{Place, await_create, known_place, locate};
use super::notice::{Notice, Topic, listed};
use super::peer::Peer;
use super::situation::{Flow, Next, Situation};
use super::step::Step;
use super::{
    Purpose, cascade, claim, dependents, detach, handover, members, operation, public, rollout,
    service_agent,
};
use crate::model::api::problem::Reason;
use crate::model::api::spec::DeletionPolicy;
use crate::model::api::status::Origin;
use crate::model::kinds;
use crate::model::resource::kind::Holds;
use crate::model::resource::live::Live;
use crate::model::resource::methods::Delete;
use crate::model::resource::name::ResourceName;

/// Succeeds once the object may go, with what to tell people.
pub fn remove(s: &Situation) -> Flow<Option<Notice>> {
    claim::yield_if_succeeded(s)?;
    rollout::around_removal(s, || delete_or_leave(s))
}

fn delete_or_leave(s: &Situation) -> Flow<Option<Notice>> {
    let why_left = why_left(s);
    let Some(place) = known_place(s).filter(|_| s.ledger.holds()) else {
        return Ok(why_left.and_then(|why| left(s, why)));
    };
    if s.manages() {
        handover::await_late_successor(s, s.me)?;
    }
    match (why_left, public::switch_to_close(s)) {
        (Some(why), None) => {
            leave(s, &place)?;
            await_listed_children(s, &place)?;
            Ok(left(s, why))
        }
        _ if is_crd_deleted(s)? => Ok(left(s, "its CRD is being deleted")),
        (_, Some(switch)) => {
            leave(s, &place)?;
            public::close(s, &place, switch).map_err(with_way_out)
        }
        (None, None) => delete(s, &place).map_err(with_way_out),
    }
}

/// Why the resource is not deleted with the object; `None` if it is.
fn why_left(s: &Situation) -> Option<&'static str> {
    match s.common.deletion_policy {
        _ if s.common.observes() => Some("managementPolicy is Observe"),
        _ if !s.ledger.holds() => Some("this object never managed it"),
        _ if s.kind.methods.delete == Delete::Abandon => Some("Google has no way to delete it"),
        Some(DeletionPolicy::Orphan) => Some("deletionPolicy is Orphan"),
        Some(DeletionPolicy::Delete) => None,
        None if s.kind.methods.delete == Delete::Clear => None,
        None if s.kind.holds == Holds::Data => {
            Some("it holds data and deletionPolicy is not Delete")
        }
        None if s.ledger.origin == Some(Origin::Adopted) && !s.ledger.is_replacing() => {
            Some("it was adopted and deletionPolicy is not Delete")
        }
        None => None,
    }
}

/// Kubernetes deletes every object of such a CRD, which says nothing about what their owners want.
fn is_crd_deleted(s: &Situation) -> Flow<bool> {
    match &s.facts.is_crd_deleted {
        None => Err(Step::ReadCrd.into()),
        Some(Ok(is_deleted)) => Ok(*is_deleted),
        Some(Err(cause)) => Reason::Retrying.end(format!(
            "Can't tell whether its CRD is being deleted: {cause}"
        )),
    }
}

/// It promises no more than will hold.
fn left(s: &Situation, why: &str) -> Option<Notice> {
    let name = s
        .ledger
        .name()
        .filter(|_| s.ledger.missing_since.is_none())?;
    let parent = s.kind.address.parent_of(&name);
    let message = if s.ledger.is_deleting() {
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
    Some(Topic::Orphaned.says(message))
}

/// Leaving is also the way out when Google can't be reached, so it calls Google only for a successor's sake.
fn leave(s: &Situation, place: &Place) -> Flow<()> {
    if let Some(name) = &place.name {
        handover::await_predecessor(s, name)?;
    }
    let can_hand_over = s.manages() && is_granted(s) && !s.ledger.is_deleting();
    let successor = handover::known_successor(s, place).filter(|_| can_hand_over);
    let is_broken = |reason| matches!(reason, Some(Reason::Invalid | Reason::InternalError));
    let Some(successor) = successor.filter(|peer| !is_broken(peer.reason)) else {
        return Ok(());
    };
    if place.name.is_none() {
        // Only this object can recognize the result of its create.
        admit(s)?;
        operation::follow(s)?;
        locate(s, place)?;
    }
    handover::await_successor(successor)
}

/// A deleted Control tells from this object that the whole app is being left, and so that it must not wait.
fn await_listed_children(s: &Situation, place: &Place) -> Flow<()> {
    use Reason::{DeletionBlocked, Progressing, WaitingForDependency};
    let is_undecided = |child: &&Peer| {
        child.kind.is_detached_first
            && child.object.is_deleting()
            && child.holds()
            && child.deletion_policy.is_none()
            && matches!(
                child.reason,
                None | Some(Progressing | WaitingForDependency | DeletionBlocked)
            )
            && child.key.namespace == s.me.key.namespace
            && claim::shares_project(s, child) == Some(true)
    };
    let children = place
        .name
        .iter()
        .flat_map(|name| s.view.roster.children_of(name));
    let may_wait = s.common.deletion_policy != Some(DeletionPolicy::Orphan);
    match children.into_iter().find(is_undecided).filter(|_| may_wait) {
        Some(child) => Progressing.end(format!("Waiting for {} to go first.", child.key)),
        None => Ok(()),
    }
}

fn delete(s: &Situation, place: &Place) -> Flow<Option<Notice>> {
    if let Some(successor) = handover::known_successor(s, place)
        && place.name.is_some()
        && !s.ledger.is_deleting()
    {
        return handover::await_successor(successor);
    }
    admit(s)?;
    operation::follow(s)?;
    let live = locate(s, place)?;
    let (Some(live), Some(name)) = (live, &place.name) else {
        // The create could land afterwards, and leak.
        if s.ledger.pending_create.is_some() {
            return await_create(s);
        }
        service_agent::withdraw(s)?;
        return Ok(deleted(s));
    };
    if let Some(successor) = handover::successor(s, place)? {
        if s.ledger
            .pending_delete
            .as_ref()
            .is_some_and(|sent| !s.may_still_land(sent))
        {
            s.record(s.ledger.without_delete())?;
        }
        return handover::await_successor(successor);
    }
    if s.kind.methods.delete == Delete::Clear {
        return members::clear(s, live);
    }
    if (s.facts.wrote && s.ledger.is_deleting()) || s.facts.refusal.is_some() {
        return Reason::Retrying.end("Google answered the delete but still shows the resource.");
    }
    if let Some(keeper) = dependents::keeper(s, name) {
        return Ok(left(s, &format!("{} names it too", keeper.key)));
    }
    await_objects(s, name, live)?;
    if let Some(why) = free_in_google(s, name)? {
        return Ok(left(s, &why));
    }
    cascade::survey(s, name, live)?;
    detach::unset_default(s, live)?;
    // Google takes some deletes only with the project's number, as it writes the name itself.
    let request = s
        .kind
        .delete_request(&live.name)
        .expect("a kind that can't be deleted is left");
    s.write(Write {
        request,
        intent: Intent::Delete,
        notice: None,
    })
}

fn await_objects(s: &Situation, name: &ResourceName, live: &Live) -> Flow<()> {
    let dependents = dependents::objects(s, name);
    if dependents.is_empty() {
        return Ok(());
    }
    if s.view.settings.purpose == Purpose::Plan {
        cascade::survey(s, name, live)?;
    }
    Reason::WaitingForDependency.end(format!(
        "It is still used by {}. Delete or change those.",
        listed(dependents)
    ))
}

/// Deals with what uses the resource and has no object, such as an assistant that was left a moment ago. It gives the
/// reason if the resource must be left for their sake.
fn free_in_google(s: &Situation, name: &ResourceName) -> Flow<Option<String>> {
    let says_delete = s.common.deletion_policy == Some(DeletionPolicy::Delete);
    let must_be_free = s.kind.is_detached_first || s.kind.unset_before_delete.is_some();
    if says_delete && !must_be_free {
        return Ok(None);
    }
    let users = match dependents::resources(s, name) {
        // The identity may have no role on Discovery Engine in a project that only holds templates.
        Err(Next::Report(problem, _))
            if problem.reason == Reason::PermissionDenied && !must_be_free =>
        {
            return Ok(Some("deop may not list what could still use it".into()));
        }
        users => users?,
    };
    let Some((kind, first)) = users.first() else {
        return Ok(None);
    };
    let names = listed(users.iter().map(|(_, live)| &live.name));
    if s.kind.unset_before_delete.is_some() {
        return Reason::DeletionBlocked.end(format!("It still protects {names}. Delete those."));
    }
    if s.kind.is_detached_first && says_delete {
        return detach::detach(s, kind, first, name.id());
    }
    if s.kind.is_detached_first && !is_parent_deleted(s, name) {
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
fn is_parent_deleted(s: &Situation, name: &ResourceName) -> bool {
    let roster = s.view.roster;
    let references = &s.me.parent_references;
    let is_gone = !references.is_empty() && references.iter().all(|key| roster.get(key).is_none());
    let mut parents = roster.at(&s.kind.address.parent_of(name)).into_iter();
    is_gone
        || parents.any(|it| it.object.is_deleting() && claim::shares_project(s, it) == Some(true))
}

/// Said only now that a read has shown it gone.
fn deleted(s: &Situation) -> Option<Notice> {
    let name = s.ledger.name().filter(|_| s.ledger.is_deleting())?;
    let contents = &s.facts.contents;
    let along = if contents.is_empty() {
        String::new()
    } else {
        format!(", and with it {}", listed(contents))
    };
    Some(Topic::Deleted.says(format!("Deleted {name}{along}.")))
}

fn with_way_out(next: Next) -> Next {
    match next {
        Next::Report(problem, again) => Next::Report(problem.while_deleting(), again),
        Next::Abandon(ledger, problem) => Next::Abandon(ledger, problem.while_deleting()),
        other => other,
    }
}
