//! What still needs a deleted object's resource: other objects, and resources in Google that have no object.

use std::collections::BTreeSet;

use super::claim::shares_project;
use super::locate::members;
use super::peer::{Peer, Stance};
use super::situation::{Flow, Next, Situation};
use crate::model::api::object::ObjectKey;
use crate::model::api::problem::Reason;
use crate::model::kinds;
use crate::model::resource::address::Parent;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::methods::Delete;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::uses::names_in_spec;

/// Where an app may be that uses a resource of another service.
const APP_LOCATIONS: [&str; 3] = ["global", "us", "eu"];

/// An object that never had access to its project can't hold up anyone's deletion.
fn has_had_access(s: &Situation, peer: &Peer) -> bool {
    let had_access = peer.resource_name.is_some() || s.view.roster.identity(peer).is_some();
    peer.key != s.me.key && had_access
}

/// The other objects that have this very resource for their own, under any policy.
fn objects_naming<'a>(s: &Situation<'a>, name: &ResourceName) -> impl Iterator<Item = &'a Peer> {
    s.view.roster.at(name).into_iter().filter(|peer| {
        let stays = !peer.object.is_deleting();
        stays && has_had_access(s, peer) && shares_project(s, peer) != Some(false)
    })
}

/// An object that wants the resource to exist, and can't take it over. Waiting for it would never end.
pub fn keeper<'a>(s: &Situation<'a>, name: &ResourceName) -> Option<&'a Peer> {
    objects_naming(s, name).find(|peer| peer.stance != Stance::Observes)
}

/// The objects that name or use the resource, or something that Google would delete with it, in any project.
pub fn objects<'a>(s: &Situation<'a>, name: &ResourceName) -> BTreeSet<&'a ObjectKey> {
    let roster = s.view.roster;
    let mut found: Vec<_> = roster.referrers_of(&s.me.key).collect();
    let mut doomed = s.me.data_store_names();
    doomed.push(match s.kind.methods.delete {
        Delete::ViaParent => name.parent(),
        _ => name.clone(),
    });
    for doomed in &doomed {
        let is_here =
            |peer: &&Peer| has_had_access(s, peer) && shares_project(s, peer) != Some(false);
        let children = roster.children_of(doomed).into_iter().filter(is_here);
        // Two deleted objects that name each other's resource must not wait for each other.
        let is_a_rival = |peer: &Peer| peer.spots().any(|it| it.local_path() == name.local_path());
        found.extend(children.filter(|peer| !is_a_rival(peer)));
        let uses_it = |peer: &&Peer| {
            let is_it = |used: &ResourceName| used.is_within(doomed) && may_be_here(s, used);
            // Deleted objects may use each other, so only a suspended one is waited for.
            let stays = !peer.object.is_deleting() || peer.reason == Some(Reason::Suspended);
            stays && has_had_access(s, peer) && peer.uses.iter().any(is_it)
        };
        found.extend(roster.users_of(doomed).filter(uses_it));
        found.extend(objects_naming(s, doomed));
    }
    found.extend(objects_naming(s, name));
    found.into_iter().map(|peer| &peer.key).collect()
}

fn may_be_here(s: &Situation, name: &ResourceName) -> bool {
    let as_google_has_it = s.me.resource_name.as_ref().map(ResourceName::project);
    let mut spellings = [Some(s.me.project()), as_google_has_it]
        .into_iter()
        .flatten();
    spellings.all(|own| s.view.projects.same(own, name.project()) != Some(false))
}

/// The resources of its project whose values name this one. Google would let them point at nothing.
pub fn resources<'a>(
    s: &Situation<'a>,
    name: &ResourceName,
) -> Flow<Vec<(&'static Kind, &'a Live)>> {
    let mut found = Vec::new();
    for kind in s
        .kind
        .used_by
        .iter()
        .filter_map(|it| kinds::of_collection(it))
    {
        let candidates = candidates(s, kind, name).map_err(|next| match next {
            Next::Report(problem, _) => {
                let message = format!("Can't tell whether it is still in use. {problem}");
                problem.reason.because(message).into()
            }
            other => other,
        })?;
        for live in candidates {
            let parent = kind.address.parent_of(&live.name);
            let names = names_in_spec(kind, Some(&parent), &live.fields).into_iter();
            let mut names = names.filter_map(|(_, it)| it.parse::<ResourceName>().ok());
            if names.any(|used| used.is_within(name) && may_be_here(s, &used)) {
                found.push((kind, live));
            }
        }
    }
    Ok(found)
}

fn candidates<'a>(s: &Situation<'a>, kind: &Kind, name: &ResourceName) -> Flow<Vec<&'a Live>> {
    let own_parent = s.kind.address.parent_of(name);
    if s.kind.is_detached_first {
        return Ok(members(s, kind, &own_parent)?
            .into_iter()
            .flatten()
            .collect());
    }
    let mut locations = vec![name.location()];
    if s.kind.address.service != kind.address.service {
        locations = APP_LOCATIONS.to_vec();
    }
    let mut found = Vec::new();
    for location in locations {
        let root = ResourceName::root(name.project(), location)?;
        found.extend(all_in(s, kind, &root)?);
    }
    Ok(found)
}

/// Every resource of a kind in one location.
fn all_in<'a>(s: &Situation<'a>, kind: &Kind, root: &ResourceName) -> Flow<Vec<&'a Live>> {
    let parents = match kind.address.parents[0] {
        Parent::Location => vec![root.clone()],
        Parent::Collection => vec![root.child("collections", &s.common.collection)?],
        parent => {
            let above = kinds::of_collection(parent.collection()).expect("a parent has a kind");
            let above = all_in(s, above, root)?.into_iter();
            above.map(|live| live.name.rebased(root)).collect()
        }
    };
    let mut found = Vec::new();
    for listing in parents.iter().filter_map(|parent| kind.listing(parent)) {
        if !s.is_inapplicable(&listing) {
            found.extend(s.list(listing)?.unwrap_or_default());
        }
    }
    Ok(found)
}
