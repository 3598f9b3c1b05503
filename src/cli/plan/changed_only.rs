//! `--changed-only`: which objects a change can affect, going by the two sets of files alone.

use std::collections::HashSet;

use crate::cli::manifest::ManifestSet;
use crate::model::api::object::ObjectKey;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::Manifest;
use crate::reconcile::lifecycle::{CachedObject, reachable};

type Keys = HashSet<ObjectKey>;

/// Takes the unaffected objects out of both sides. Those that the rest refer to become the `unchanged` of `files`.
pub fn narrow(files: &mut ManifestSet, base: &mut ManifestSet) {
    let mut changed = edited(files, base);
    changed.extend(under_changed_guardrails(files, base));
    for source in changed_value_sources(files, base) {
        changed.extend(files.graph.referrers_of(&source).map(|it| it.key.clone()));
    }
    let sides = [&*files, &*base];
    let affected = follow(sides, &changed, |side, cached| {
        let comes_or_goes = may_write(files, &cached.key) != may_write(base, &cached.key);
        affected_by(side, cached, comes_or_goes)
    });
    let needed = follow(sides, &affected, |side, cached| {
        side.graph.targets_of(cached)
    });

    // Only Google can tell what some objects give to those that refer to them, or whether they give anything.
    let is_unchanged = |key: &ObjectKey, manifest: &Manifest| {
        !affected.contains(key)
            && !manifest.kind.address.is_assigned()
            && manifest.kind.predict.is_none()
            && !manifest.is_suspended()
            && !manifest.observes()
    };
    files.objects.retain(|key, _| needed.contains(key));
    let unchanged = files
        .objects
        .iter()
        .filter(|(key, entry)| is_unchanged(key, &entry.manifest));
    files.unchanged = unchanged
        .map(|(key, entry)| (key.clone(), entry.manifest.clone()))
        .collect();
    files
        .objects
        .retain(|key, _| !files.unchanged.contains_key(key));
    base.objects
        .retain(|key, _| needed.contains(key) && !files.unchanged.contains_key(key));
    files.unchanged_guardrails = files
        .guardrails
        .keys()
        .filter(|name| !is_guardrail_changed(files, base, name))
        .cloned()
        .collect();
}

/// The objects with these keys, and all that edges lead to from there on either side.
fn follow<'a>(
    sides: [&'a ManifestSet; 2],
    start: &Keys,
    edges: impl Fn(&'a ManifestSet, &'a CachedObject) -> Vec<&'a CachedObject>,
) -> Keys {
    let versions = |key: &ObjectKey| {
        sides
            .map(|side| Some((side, &**side.graph.get(key)?)))
            .into_iter()
            .flatten()
    };
    let found = reachable(
        start.iter().flat_map(versions).map(|(_, cached)| cached),
        |cached| {
            versions(&cached.key)
                .flat_map(|(side, version)| edges(side, version))
                .collect()
        },
    );
    found.into_iter().map(|cached| cached.key.clone()).collect()
}

/// The objects whose plan may change with this one's. Many more do if its resource may come or go.
fn affected_by<'a>(
    side: &'a ManifestSet,
    cached: &'a CachedObject,
    comes_or_goes: bool,
) -> Vec<&'a CachedObject> {
    let (graph, kind) = (&side.graph, cached.kind);
    let mut in_its_project = [graph.rivals_of(cached), graph.sharing_with(cached)].concat();
    let mut found: Vec<_> = graph.referrers_of(&cached.key).collect();
    if comes_or_goes {
        if let Some(name) = graph.name_of(cached) {
            in_its_project.extend(graph.descendants_of(&name));
            found.extend(graph.users_of(&name));
        }
        // Where Google picks ids, its resource may be the one that a sibling names by id.
        if let Some(parent) = graph
            .parent_of(cached)
            .filter(|_| kind.address.is_assigned())
        {
            in_its_project.extend(
                graph
                    .children_of(&parent)
                    .into_iter()
                    .filter(|it| it.kind == kind),
            );
        }
        let in_its_location = cached
            .root
            .iter()
            .filter(|_| !kind.created_after.is_empty());
        let settings = in_its_location.flat_map(|root| graph.under(root));
        in_its_project.extend(settings.filter(|it| kind.created_after.contains(&it.kind.name)));
        found.extend(graph.users_of_stores(cached));
    }
    found.extend(
        in_its_project
            .into_iter()
            .filter(|it| it.may_be_in(cached.project())),
    );
    found
}

fn may_write(side: &ManifestSet, key: &ObjectKey) -> bool {
    side.objects.get(key).is_some_and(|entry| {
        let manifest = &entry.manifest;
        entry.errors.is_empty() && !manifest.is_suspended() && !manifest.observes()
    })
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

fn changed_value_sources(files: &ManifestSet, base: &ManifestSet) -> Keys {
    let keys = files.value_sources.keys().chain(base.value_sources.keys());
    keys.filter(|key| files.value_sources.get(*key) != base.value_sources.get(*key))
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
        .filter(|(_, entry)| is_covered(&entry.manifest))
        .map(|(key, _)| key.clone())
        .collect()
}
