//! What the guardrails among the files would find and change, once the objects are applied.

use std::collections::HashSet;
use std::sync::Arc;

use super::dry_run::DryRun;
use super::item::{Item, PlanAction, PlannedRequest};
use super::prior_state::PriorState;
use crate::cli::manifest::ManifestSet;
use crate::google::scan::Scan;
use crate::model::api::guardrail::Action;
use crate::model::resource::{Kind, Live, ResourceName};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::guardrail::{self, Guardrail, Guardrails, Policy, Repair};
use crate::reconcile::lifecycle::Intent;

/// Those of the files, and the cluster's others.
pub fn all(files: &ManifestSet, prior: &PriorState) -> Guardrails {
    let stored = prior
        .cluster()
        .into_iter()
        .flat_map(|it| it.guardrails.iter().flatten());
    let staying = stored.filter(|it| !files.guardrails.contains_key(&it.name));
    Guardrails::new(staying.chain(files.all_guardrails().all()).cloned())
}

/// For each guardrail, an item for each resource that violates it, or one that says that there is none.
/// `places` are the resources of the planned objects.
pub async fn items(
    dry_run: &DryRun<'_>,
    files: &ManifestSet,
    prior: &PriorState,
    places: &[ResourceName],
) -> Vec<Item> {
    let mut all = Vec::new();
    for (guardrail, _) in files.guardrails.values() {
        let (google, key) = (dry_run.google, guardrail.key());
        let is_unchanged = files.unchanged_guardrails.contains(&guardrail.name);
        let scope = guardrail::scope_of(std::slice::from_ref(guardrail));
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        for project in &guardrail.projects {
            let is_here = |name: &ResourceName| {
                google.client.projects().same(name.project(), project) == Some(true)
            };
            let mut scan = Scan::default();
            if !is_unchanged && !google.provisions(project) {
                let places: Vec<_> = places.iter().filter(|it| is_here(it)).cloned().collect();
                scan = Scan::of_project(google.client, project, &scope, &places).await;
            }
            items.extend(scan.failure.map(|it| Item::blocked(&key, &it)));
            scan.resources
                .retain(|(_, live)| google.planned(&live.name).is_none());
            let planned = google.planned_resources().into_iter();
            scan.resources.extend(
                planned.filter(|(kind, live)| is_here(&live.name) && guardrail.is_about(kind)),
            );
            for (kind, live) in scan.resources {
                if seen.insert(live.name.clone()) {
                    items.extend(item(dry_run, guardrail, kind, live).await);
                }
            }
        }
        if !is_unchanged {
            let errors =
                dry_run.with_view(|view| view.cache.guardrails.errors_of(guardrail, view.projects));
            items.extend(errors.iter().map(|it| Item::blocked(&key, it)));
            items.extend(items.is_empty().then(|| Item::new(&key)));
            let old = prior.guardrail(&guardrail.name).into_iter();
            items[0]
                .warnings
                .extend(old.flat_map(|old| guardrail.losses_since(old)));
        }
        all.extend(items);
    }
    all
}

/// One write raises an assistant to every floor, and is shown under the first guardrail that needs it.
async fn item(
    dry_run: &DryRun<'_>,
    guardrail: &Arc<Guardrail>,
    kind: &'static Kind,
    live: Live,
) -> Option<Item> {
    let mut item = Item::new(&guardrail.key());
    item.resource_name = Some(live.name.to_string());
    let lacking =
        dry_run.with_view(|view| Policy::of(guardrail, view.projects).shortfalls(kind, &live));
    let mut repair = Repair::new(kind, live.clone());
    let is_audited = guardrail.action == Action::Audit;
    if !lacking.is_empty() && is_audited {
        item.changes = lacking.iter().map(FieldChange::of).collect();
        item.notes.push(format!(
            "With the action Enforce, it would change {}.",
            live.name
        ));
    } else if !lacking.is_empty() {
        for write in dry_run.repair(&mut repair).await {
            let Intent::Update(update) = write.intent else {
                continue;
            };
            item.action = PlanAction::Update;
            item.changes
                .extend(update.changes.iter().map(FieldChange::of));
            item.update_mask.extend(update.mask);
            item.requests.push(PlannedRequest {
                method: write.request.method.to_string(),
                path: write.request.path,
                body: update.patch.body,
            });
        }
        if let Some(failure) = dry_run.with_view(|view| repair.failure(view)) {
            return Some(Item::blocked(&guardrail.key(), &failure));
        }
    }
    let after = repair.into_resource()?;
    let mut violations = dry_run.with_view(|view| {
        Policy::of(guardrail, view.projects)
            .inspect(kind, &guardrail::with_unshown_values(view, kind, after))
    });
    violations.retain(|it| !(is_audited && it.is_of_the_floor()));
    item.notes.extend(
        violations
            .iter()
            .map(|it| format!("{} breaks {}: {}", live.name, it.field, it.message)),
    );
    (!item.changes.is_empty() || !item.notes.is_empty()).then_some(item)
}

/// The guardrails that `--base` has, and the files lack.
pub fn removed(files: &ManifestSet, prior: &PriorState) -> Vec<Item> {
    let PriorState::Base(base) = prior else {
        return Vec::new();
    };
    let warning = "Its projects lose its protection. Objects get the values that it overrode, and nothing else changes.";
    let item = |(guardrail, _): &(Arc<Guardrail>, _)| Item {
        action: PlanAction::Release,
        warnings: vec![warning.into()],
        ..Item::new(&guardrail.key())
    };
    let gone = base
        .guardrails
        .values()
        .filter(|(it, _)| !files.guardrails.contains_key(&it.name));
    gone.map(item).collect()
}
