//! `--changed-only`: which objects a change can affect, going by the two sets of files alone.

use std::collections::{HashMap, HashSet};

use super::overlapping::overlapping;
use crate::cli::manifest::ManifestSet;
use crate::model::api::object::ObjectKey;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::{Manifest, references};

type Keys = HashSet<ObjectKey>;

/// Takes the unaffected objects out of both sides. Those that the rest refer to become the `scenery` of `files`.
pub fn narrow(files: &mut ManifestSet, base: &mut ManifestSet) {
    let references = references(files, base);
    let edited = edited(files, base);
    let mut affected = edited.clone();
    affected.extend(changed_holders(files, base));
    affected.extend(under_changed_guardrails(files, base));
    // What an edit reaches through a reference may share a resource with yet another object.
    let mut followed = Keys::new();
    let mut open = edited;
    loop {
        affected.extend(overlapping(files, base, &open));
        spread(
            &mut affected,
            references.iter().map(|(from, to)| (to, from)),
        );
        followed.extend(open);
        open = affected.difference(&followed).cloned().collect();
        if open.is_empty() {
            break;
        }
    }
    let mut needed = affected.clone();
    spread(&mut needed, references.iter().map(|(from, to)| (from, to)));

    // Only Google can tell what some objects give to those that refer to them, or whether they give anything.
    let is_scenery = |key: &ObjectKey, manifest: &Manifest| {
        !affected.contains(key)
            && !manifest.kind.address.is_assigned()
            && manifest.kind.foresee.is_none()
            && manifest.spec["suspend"] != true
            && manifest.spec["managementPolicy"] != "Observe"
    };
    files.objects.retain(|key, _| needed.contains(key));
    let scenery = files
        .objects
        .iter()
        .filter(|(key, written)| is_scenery(key, &written.manifest));
    files.scenery = scenery
        .map(|(key, written)| (key.clone(), written.manifest.clone()))
        .collect();
    files
        .objects
        .retain(|key, _| !files.scenery.contains_key(key));
    base.objects
        .retain(|key, _| needed.contains(key) && !files.scenery.contains_key(key));
    files.guardrails_at_rest = files
        .guardrails
        .keys()
        .filter(|name| !is_guardrail_changed(files, base, name))
        .cloned()
        .collect();
}

/// Each object with each object, ConfigMap or Secret that it names on either side.
fn references(files: &ManifestSet, base: &ManifestSet) -> Vec<(ObjectKey, ObjectKey)> {
    let mut pairs = Vec::new();
    for (key, written) in files.objects.iter().chain(&base.objects) {
        for need in references::needs(written.manifest.kind, &written.manifest.spec) {
            pairs.extend(need.targets(key).map(|target| (key.clone(), target)));
        }
    }
    pairs
}

/// Adds all that can be reached from the keys.
fn spread<'a>(keys: &mut Keys, edges: impl Iterator<Item = (&'a ObjectKey, &'a ObjectKey)>) {
    let mut next = HashMap::<_, Vec<_>>::new();
    edges.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let mut open: Vec<_> = keys.iter().cloned().collect();
    while let Some(key) = open.pop() {
        for reached in next.remove(&key).unwrap_or_default() {
            if keys.insert(reached.clone()) {
                open.push(reached.clone());
            }
        }
    }
}

/// Added, removed and changed objects; and invalid ones, whose errors must show.
fn edited(files: &ManifestSet, base: &ManifestSet) -> Keys {
    let is_the_same = |key: &ObjectKey| {
        let both = files.objects.get(key).zip(base.objects.get(key));
        both.is_some_and(|(new, old)| {
            new.errors.is_empty() && old.errors.is_empty() && new.manifest.spec == old.manifest.spec
        })
    };
    files
        .objects
        .keys()
        .chain(base.objects.keys())
        .filter(|key| !is_the_same(key))
        .cloned()
        .collect()
}

fn changed_holders(files: &ManifestSet, base: &ManifestSet) -> Keys {
    let keys = files.holders.keys().chain(base.holders.keys());
    keys.filter(|key| files.holders.get(*key) != base.holders.get(*key))
        .cloned()
        .collect()
}

fn is_guardrail_changed(files: &ManifestSet, base: &ManifestSet, name: &str) -> bool {
    files.guardrail_specs.get(name) != base.guardrail_specs.get(name)
}

fn under_changed_guardrails(files: &ManifestSet, base: &ManifestSet) -> Keys {
    let all = files.guardrails.iter().chain(&base.guardrails);
    let changed: Vec<_> = all
        .filter(|(name, _)| is_guardrail_changed(files, base, name))
        .map(|(_, (guardrail, _))| guardrail)
        .collect();
    let is_covered = |manifest: &Manifest| {
        changed
            .iter()
            .any(|it| it.covers(&manifest.project(), &Projects::default()) != Some(false))
    };
    files
        .objects
        .iter()
        .filter(|(_, written)| is_covered(&written.manifest))
        .map(|(key, _)| key.clone())
        .collect()
}
