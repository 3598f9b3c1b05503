//! Makes the plan's item for each object, with the notes that say what the plan had to assume.

use std::collections::HashSet;

use super::dry_run::{DryRun, PlannedObject, Presence, Trace};
use super::item::{Effect, Item};
use super::planned_cluster::PlannedCluster;
use super::prior_state::PriorState;
use super::rounds::Traces;
use super::{protection, warnings};
use crate::cli::manifest::foreign_names;
use crate::model::kinds;
use crate::model::resource::methods::Update;
use crate::reconcile::diff::Manifest;
use crate::reconcile::lifecycle::{Intent, Write};

pub async fn items(
    dry_run: &DryRun<'_>,
    planned: &PlannedCluster,
    traces: &Traces,
    prior: &PriorState,
) -> Vec<Item> {
    let projects = dry_run.google.client.projects().clone();
    let mut items = Vec::new();
    for kind in kinds::ALL.iter() {
        for (key, object) in planned
            .objects
            .iter()
            .filter(|(key, _)| key.kind == kind.name)
        {
            items.push(match planned.refused.get(key) {
                Some(condition) => Item::blocked(key, condition),
                None => {
                    let mut item = Item::of(key, object, &traces[key], &projects);
                    add_caveats(&mut item, object, &traces[key][0], prior);
                    let outcome = warnings::Review { object, traces: &traces[key], google: dry_run.google, prior };
                    item.warnings.extend(outcome.warnings(&item).await);
                    if item.action == Effect::Release && object.status.name().is_some_and(|name| dry_run.google.is_deleted(&name.parent())) {
                        // They say that the resource is left, and a warning says that it is not.
                        item.notes.clear();
                    }
                    if prior.is_invalid(key) {
                        item.warnings.push("It is invalid in --base, so what it clears or revokes is not shown; --cluster can tell.".into());
                    }
                    add_warnings(&mut item, object, prior.manifest(key));
                    if prior.is_deleting(key) {
                        item.notes.push(
                            "Its deletion has begun, and applying it again doesn't stop that."
                                .into(),
                        );
                    }
                    item
                }
            });
        }
    }
    items
}

fn add_warnings(item: &mut Item, object: &PlannedObject, old: Option<&Manifest>) {
    if object.presence == Presence::Deleted {
        return;
    }
    item.warnings.extend(
        old.map(|old| protection::losses(&old.spec, &object.manifest.spec))
            .unwrap_or_default(),
    );
    let prior = old
        .into_iter()
        .flat_map(|old| foreign_names(old.kind, &old.spec));
    let prior: HashSet<_> = prior.map(|(_, warning)| warning).collect();
    let is_new = |warning: &String| !prior.contains(warning);
    let foreign = foreign_names(object.manifest.kind, &object.manifest.spec)
        .into_iter()
        .filter(|(_, warning)| item.action != Effect::NoChange || is_new(warning));
    item.warnings.extend(
        foreign
            .map(|(path, warning)| format!("{path} {warning}."))
            .collect::<Vec<_>>(),
    );
}

/// What only the whole plan shows, and what it had to guess.
fn add_caveats(item: &mut Item, object: &PlannedObject, trace: &Trace, prior: &PriorState) {
    let spec = &object.manifest.spec;
    let name = object.status.name();
    let revokes = |write: &Write| write.intent == Intent::Revoke;
    if prior.cluster().is_none() && trace.writes.iter().any(revokes) {
        item.notes.push(
            "This assumes that deop gave the service agent its role; --cluster can tell.".into(),
        );
    }
    let may_be_hidden =
        prior.cluster().is_none() && object.manifest.kind.address.collection() == "agents";
    if may_be_hidden && item.action == Effect::Create && trace.parent_exists {
        item.notes.push("Google lists only the agents that this account made, unless it has discoveryengine.agents.manage. Without that, this one may exist already.".into());
    }
    match prior {
        PriorState::Base(_)
            if item.action == Effect::Delete && object.manifest.deletion_policy().is_none() =>
        {
            let note = match object.manifest.kind.methods.update {
                Update::Policy => {
                    "This assumes that deop added each member. Those that it didn't add keep the role; --cluster can tell."
                }
                _ => "If this object adopted the resource, it is left instead; --cluster can tell.",
            };
            item.notes.push(note.into());
        }
        PriorState::Unknown if item.action != Effect::Create && item.action != Effect::Blocked => {
            let kind = object.manifest.kind;
            if kind.address.is_assigned()
                && !kind.is_known_by_title()
                && spec["id"].is_null()
                && name.is_some()
            {
                let note = "Found by its display name. If this object is new, it will stall until spec.id is set.";
                item.notes.push(note.into());
            }
            let fields = trace
                .desired
                .iter()
                .flat_map(|desired| desired.fields.values());
            let readable = fields
                .filter(|desired| !desired.field.write_only)
                .map(|desired| &desired.field.path);
            for path in readable.filter(|path| trace.diff.unconfirmed.contains(*path)) {
                item.notes.push(format!(
                    "Google differs in {path}, which is in ignoreDrift. If this object is new, that value is never sent."
                ));
            }
        }
        _ => {}
    }
}
