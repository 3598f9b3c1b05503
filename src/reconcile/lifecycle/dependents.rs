//! What still needs a deleted object's resource: other objects, and resources in Google that have no object.

use std::collections::BTreeSet;

use super::cached::Management;
use super::claim::shares_project;
use super::locate::members;
use super::{CachedObject, Context, Flow, Next};
use crate::model::api::{ObjectKey, Reason};
use crate::model::kinds;
use crate::model::resource::{Delete, Kind, Live, Parent, ResourceName};
use crate::reconcile::diff::uses::names_in_spec;

/// Where an app may be that uses a resource of another service.
const APP_LOCATIONS: [&str; 3] = ["global", "us", "eu"];

/// An object that never had access to its project can't hold up anyone's deletion.
fn has_had_access(cx: &Context, cached: &CachedObject) -> bool {
    let had_access = cached.resource_name.is_some() || cx.view.cache.identity(cached).is_some();
    cached.key != cx.me.key && had_access
}

/// The other objects that have this very resource for their own, under any policy.
fn objects_naming<'a>(
    cx: &Context<'a>,
    name: &ResourceName,
) -> impl Iterator<Item = &'a CachedObject> {
    cx.view.cache.at(name).into_iter().filter(|cached| {
        let stays = !cached.object.is_deleting();
        stays && has_had_access(cx, cached) && shares_project(cx, cached) != Some(false)
    })
}

/// An object that wants the resource to exist, and can't take it over. Waiting for it would never end.
pub fn keeper<'a>(cx: &Context<'a>, name: &ResourceName) -> Option<&'a CachedObject> {
    objects_naming(cx, name).find(|cached| cached.management != Management::Observes)
}

/// The objects that name or use the resource, or something that Google would delete with it, in any project.
pub fn objects<'a>(cx: &Context<'a>, name: &ResourceName) -> BTreeSet<&'a ObjectKey> {
    let cache = cx.view.cache;
    let mut found: Vec<_> = cache.referrers_of(&cx.me.key).collect();
    let mut doomed = cx.me.data_store_names();
    doomed.push(match cx.kind.methods.delete {
        Delete::ViaParent => name.parent(),
        _ => name.clone(),
    });
    for doomed in &doomed {
        let is_here = |cached: &&CachedObject| {
            has_had_access(cx, cached) && shares_project(cx, cached) != Some(false)
        };
        let children = cache.children_of(doomed).into_iter().filter(is_here);
        // Two deleted objects that name each other's resource must not wait for each other.
        let is_it = |claimed: ResourceName| claimed.local_path() == name.local_path();
        found.extend(children.filter(|cached| !cached.claimed_names().any(is_it)));
        let uses_it = |cached: &&CachedObject| {
            let is_it = |used: &ResourceName| used.is_within(doomed) && may_be_here(cx, used);
            // Deleted objects may use each other, so only a suspended one is waited for.
            let stays = !cached.object.is_deleting() || cached.reason == Some(Reason::Suspended);
            stays && has_had_access(cx, cached) && cached.uses.iter().any(is_it)
        };
        found.extend(cache.users_of(doomed).filter(uses_it));
        found.extend(objects_naming(cx, doomed));
    }
    found.extend(objects_naming(cx, name));
    found.into_iter().map(|cached| &cached.key).collect()
}

fn may_be_here(cx: &Context, name: &ResourceName) -> bool {
    let mut spellings = cx.me.project_spellings();
    spellings.all(|own| cx.view.projects.same(own, name.project()) != Some(false))
}

/// The resources of its project whose values name this one. Google would let them point at nothing.
pub fn resources<'a>(
    cx: &Context<'a>,
    name: &ResourceName,
) -> Flow<Vec<(&'static Kind, &'a Live)>> {
    let mut found = Vec::new();
    let collections = cx.kind.used_by.iter();
    for kind in collections.filter_map(|it| kinds::of_collection(it)) {
        let candidates = candidates(cx, kind, name).map_err(|next| match next {
            Next::Report(condition, _) => condition
                .after("Can't tell whether it is still in use.")
                .into(),
            other => other,
        })?;
        for live in candidates {
            let parent = kind.address.parent_of(&live.name);
            let names = names_in_spec(kind, Some(&parent), &live.fields).into_iter();
            let mut names = names.filter_map(|(_, it)| it.parse::<ResourceName>().ok());
            if names.any(|used| used.is_within(name) && may_be_here(cx, &used)) {
                found.push((kind, live));
            }
        }
    }
    Ok(found)
}

fn candidates<'a>(cx: &Context<'a>, kind: &Kind, name: &ResourceName) -> Flow<Vec<&'a Live>> {
    let own_parent = cx.kind.address.parent_of(name);
    if cx.kind.is_detached_first {
        let siblings = members(cx, kind, &own_parent)?.unwrap_or_default();
        return Ok(siblings.iter().collect());
    }
    let mut locations = vec![name.location()];
    if cx.kind.address.service != kind.address.service {
        locations = APP_LOCATIONS.to_vec();
    }
    let mut found = Vec::new();
    for location in locations {
        let root = ResourceName::root(name.project(), location)?;
        found.extend(all_in(cx, kind, &root)?);
    }
    Ok(found)
}

/// Every resource of a kind in one location.
fn all_in<'a>(cx: &Context<'a>, kind: &Kind, root: &ResourceName) -> Flow<Vec<&'a Live>> {
    let parents = match kind.address.parents[0] {
        Parent::Location => vec![root.clone()],
        Parent::Collection => vec![root.child("collections", &cx.common.collection)?],
        parent => {
            let above = kinds::of_collection(parent.collection()).expect("a parent has a kind");
            let above = all_in(cx, above, root)?.into_iter();
            above.map(|live| live.name.rebased(root)).collect()
        }
    };
    let mut found = Vec::new();
    for listing in parents.iter().filter_map(|parent| kind.listing(parent)) {
        if !cx.is_inapplicable(&listing) {
            found.extend(cx.list(listing)?.unwrap_or_default());
        }
    }
    Ok(found)
}
