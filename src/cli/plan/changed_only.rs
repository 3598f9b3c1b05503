//! `--changed-only`: which objects a change can affect, going by the two sets of files alone.

use std::collections::HashSet;

use crate::cli::manifest::ManifestSet;
use crate::model::api::ObjectKey;
use crate::model::kinds;
use crate::model::resource::Projects;
use crate::reconcile::diff::Manifest;
use crate::reconcile::lifecycle::{CachedObject, app, reachable};

type Keys = HashSet<ObjectKey>;

/// Removes the unaffected objects from both sets. Those that an affected object refers to, or is judged by, move to
/// `files.unchanged`.
pub fn narrow(files: &mut ManifestSet, base: &mut ManifestSet) {
    let changed = changed_objects(files, base);
    let sides = [&*files, &*base];
    let affected = follow(sides, &changed, |side, cached| {
        let comes_or_goes = may_write(files, &cached.key) != may_write(base, &cached.key);
        affected_by(side, cached, comes_or_goes)
    });
    let judged = Keys::from_iter(affected.iter().cloned().chain(checkers(files, &affected)));
    let needed = follow(sides, &judged, |side, cached| side.graph.targets_of(cached));

    // Some objects must be planned anyway, because only Google knows their resource's name, or whether it exists.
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
        .extract_if(.., |key, it| is_unchanged(key, &it.manifest));
    files.unchanged = unchanged.map(|(key, it)| (key, it.manifest)).collect();
    // Parents come first, since a child's name follows from its parent's.
    files
        .unchanged
        .sort_by_cached_key(|key, _| kinds::position(key.kind));
    base.objects
        .retain(|key, _| needed.contains(key) && !files.unchanged.contains_key(key));
    let mut guardrails = Vec::from_iter(files.guardrails.keys().cloned());
    guardrails.retain(|name| !is_guardrail_changed(files, base, name));
    files.unchanged_guardrails = guardrails;
}

/// The objects whose checks judge one of these, and the engines through which they reach it.
fn checkers(files: &ManifestSet, affected: &Keys) -> Keys {
    let (graph, mut found) = (&files.graph, Keys::new());
    for checker in graph.all().filter(|it| it.has_checks) {
        let place = graph.name_of(checker).or_else(|| graph.parent_of(checker));
        let engine = Vec::from_iter(place.and_then(|name| name.ancestor("engines")));
        let members = app::members(graph, &Projects::default(), &engine);
        if members.iter().any(|it| affected.contains(&it.key)) {
            let engines = members
                .into_iter()
                .filter(|it| it.kind.address.collection() == "engines");
            found.extend(engines.chain([checker]).map(|it| it.key.clone()));
        }
    }
    found
}

/// The objects with these keys, and all that the edges lead to from them in either set.
fn follow<'a>(
    sides: [&'a ManifestSet; 2],
    start: &Keys,
    edges: impl Fn(&'a ManifestSet, &'a CachedObject) -> Vec<&'a CachedObject>,
) -> Keys {
    let versions = |key: &ObjectKey| {
        let on_each_side = sides.map(|side| Some((side, &**side.graph.get(key)?)));
        on_each_side.into_iter().flatten()
    };
    let start = start.iter().flat_map(versions).map(|(_, cached)| cached);
    let found = reachable(start, |cached| {
        let targets = versions(&cached.key).flat_map(|(side, version)| edges(side, version));
        targets.collect()
    });
    found.into_iter().map(|cached| cached.key.clone()).collect()
}

/// The objects whose plan may change with this one's. `comes_or_goes` means that its resource may be created or
/// deleted, which affects many more.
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
        if kind.address.is_assigned()
            && let Some(parent) = graph.parent_of(cached)
        {
            let siblings = graph.children_of(&parent).into_iter();
            in_its_project.extend(siblings.filter(|it| it.kind == kind));
        }
        if !kind.created_after.is_empty()
            && let Some(root) = &cached.root
        {
            let settings = graph.under(root);
            in_its_project.extend(settings.filter(|it| kind.created_after.contains(&it.kind.name)));
        }
        found.extend(graph.users_of_stores(cached));
    }
    in_its_project.retain(|it| it.may_be_in(cached.project()));
    [found, in_its_project].concat()
}

fn may_write(side: &ManifestSet, key: &ObjectKey) -> bool {
    let manifest = side.valid_manifest(key);
    manifest.is_some_and(|it| !it.is_suspended() && !it.observes())
}

/// The objects that are added, removed, edited or invalid, and those whose values or guardrails change.
fn changed_objects(files: &ManifestSet, base: &ManifestSet) -> Keys {
    let mut changed = Keys::new();
    for key in files.objects.keys().chain(base.objects.keys()) {
        let [new, old] = [files, base].map(|side| Some(&side.valid_manifest(key)?.spec));
        if new.is_none() || new != old {
            changed.insert(key.clone());
        }
    }
    for key in files.value_sources.keys().chain(base.value_sources.keys()) {
        if files.value_sources.get(key) != base.value_sources.get(key) {
            changed.extend(files.graph.referrers_of(key).map(|it| it.key.clone()));
        }
    }
    let guardrails = files.guardrails.values().chain(base.guardrails.values());
    for (guardrail, _) in guardrails.filter(|(it, _)| is_guardrail_changed(files, base, &it.name)) {
        for (key, entry) in &files.objects {
            if guardrail.covers(&entry.manifest.project(), &Projects::default()) != Some(false) {
                changed.insert(key.clone());
            }
        }
    }
    changed
}

fn is_guardrail_changed(files: &ManifestSet, base: &ManifestSet, name: &str) -> bool {
    files.guardrail_specs.get(name) != base.guardrail_specs.get(name)
}
