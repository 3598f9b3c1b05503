//! The objects that an edit can affect although no reference leads from them to it.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::cli::manifest::ManifestSet;
use crate::model::api::object::ObjectKey;
use crate::model::json::{entries, items, text};
use crate::model::resource::address::Naming;
use crate::model::resource::methods::Read;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::uses::{as_name, names_in_spec};

const MAX_ID: usize = 63;

/// Something in Google that an edited object may share with another.
#[derive(PartialEq, Eq, Hash)]
enum Spot {
    /// A resource by its path in the project, or by its kind and title if Google picks its id.
    Resource(String),
    /// All of one kind under one parent.
    Siblings(&'static str, String),
    /// All of one kind in the project.
    Kind(&'static str),
    /// A resource that may come or go, by its path; and by its id, which a value may hold.
    Parent(String),
    Id(String),
}

pub fn overlapping(
    files: &ManifestSet,
    base: &ManifestSet,
    edited: &HashSet<ObjectKey>,
) -> Vec<ObjectKey> {
    let mut projects = HashMap::<Spot, HashSet<String>>::new();
    for (side, other) in [(files, base), (base, files)] {
        for key in edited.iter().filter(|key| side.objects.contains_key(*key)) {
            let project = side.objects[key].manifest.project();
            for spot in touched(side, key, may_write(side, key) != may_write(other, key)) {
                projects.entry(spot).or_default().insert(project.clone());
            }
        }
    }
    let any_comes_or_goes = projects.keys().any(|spot| matches!(spot, Spot::Id(_)));
    let overlaps = |key: &&ObjectKey| {
        let manifest = &files.objects[*key].manifest;
        let mut own = vec![manifest.project()];
        let mut spots = vec![
            resource(files, key),
            siblings(files, key),
            Spot::Kind(key.kind),
        ];
        if any_comes_or_goes {
            spots.extend(needed(files, key));
            // A deletion also waits for objects of other projects that name the resource.
            let names = names_in_spec(manifest.kind, None, &manifest.spec).into_iter();
            own.extend(names.filter_map(|(_, name)| name.split('/').nth(1).map(String::from)));
        }
        let may_be_own = |other: &String| {
            own.iter()
                .any(|own| Projects::default().same(other, own) != Some(false))
        };
        let mut others = spots.iter().filter_map(|spot| projects.get(spot)).flatten();
        others.any(may_be_own)
    };
    files.objects.keys().filter(overlaps).cloned().collect()
}

fn may_write(side: &ManifestSet, key: &ObjectKey) -> bool {
    side.objects.get(key).is_some_and(|written| {
        let spec = &written.manifest.spec;
        written.errors.is_empty()
            && spec["suspend"] != true
            && spec["managementPolicy"] != "Observe"
    })
}

fn touched(side: &ManifestSet, key: &ObjectKey, comes_or_goes: bool) -> Vec<Spot> {
    let kind = side.objects[key].manifest.kind;
    let mut spots = vec![resource(side, key)];
    // Grants share members, and the resource of an object without an id may be that of a sibling with one.
    if kind.methods.read == Read::Policy || (comes_or_goes && kind.address.is_assigned()) {
        spots.push(siblings(side, key));
    }
    // They share one role of a service agent.
    spots.extend(kind.grant.map(|_| Spot::Kind(kind.name)));
    if comes_or_goes {
        spots.extend(kind.created_after.iter().map(|kind| Spot::Kind(kind)));
    }
    if let Some(name) = side.cloud_name(key).ok().filter(|_| comes_or_goes) {
        spots.push(Spot::Parent(name.local_path().into()));
        let id = match kind.address.naming {
            Naming::OfItsCollection => name.parent().id().into(),
            _ => name.id().into(),
        };
        spots.push(Spot::Id(id));
    }
    spots
}

fn resource(side: &ManifestSet, key: &ObjectKey) -> Spot {
    Spot::Resource(match side.cloud_name(key) {
        Ok(name) => name.local_path().into(),
        Err(_) => format!("{} {}", key.kind, side.objects[key].manifest.title()),
    })
}

fn siblings(side: &ManifestSet, key: &ObjectKey) -> Spot {
    let parent = side.cloud_parent(key);
    let path = parent.map_or(String::new(), |parent| parent.local_path().into());
    Spot::Siblings(key.kind, path)
}

/// What must exist for an object: all above it, and whatever its values name.
fn needed(side: &ManifestSet, key: &ObjectKey) -> Vec<Spot> {
    let parent = side.cloud_parent(key).ok();
    let above = parent
        .iter()
        .flat_map(|it| it.ancestors().chain([it.clone()]));
    let mut spots: Vec<_> = above
        .map(|it| Spot::Parent(it.local_path().into()))
        .collect();
    // It may be one that a connector has made.
    if let Some(store) = side
        .cloud_name(key)
        .ok()
        .filter(|it| it.collection() == "dataStores")
    {
        add_words(store.id(), &mut spots);
    }
    for (field, value) in entries(&side.objects[key].manifest.spec) {
        if field != "id" {
            add_ids(value, &mut spots);
        }
    }
    spots
}

fn add_ids(value: &Value, spots: &mut Vec<Spot>) {
    add_words(text(value), spots);
    for (key, member) in entries(value) {
        add_words(as_name(key).unwrap_or_default(), spots);
        add_ids(member, spots);
    }
    items(value).iter().for_each(|item| add_ids(item, spots));
}

fn add_words(text: &str, spots: &mut Vec<Spot>) {
    for word in text.split_terminator('/') {
        // A connector's data stores are named after it, as jira_issue is after jira.
        let stems = word.match_indices('_').map(|(end, _)| &word[..end]);
        let ids = stems.take_while(|it| it.len() <= MAX_ID).chain([word]);
        spots.extend(ids.map(|id| Spot::Id(id.into())));
    }
}
