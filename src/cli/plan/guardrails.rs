//! What the guardrails among the files would find and change, once the objects are applied.

use std::collections::HashSet;

use super::cloud::Cloud;
use super::earlier::PriorState;
use super::item::{Effect, Item, Request};
use crate::cli::manifest::ManifestSet;
use crate::google::scan::Scan;
use crate::model::api::guardrail::Action;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::Wiring;
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::guardrail::{Guardrail, Guardrails, Policy};

/// Those of the files, and the cluster's others.
pub fn guardrails(files: &ManifestSet, earlier: &PriorState) -> Guardrails {
    let stored = earlier
        .cluster()
        .into_iter()
        .flat_map(|cluster| cluster.guardrails.iter().flatten());
    let staying = stored
        .filter(|it| !files.guardrails.contains_key(&it.name))
        .cloned();
    Guardrails::new(staying.chain(files.all_guardrails().all().iter().cloned()))
}

pub struct Patrol<'a> {
    pub cloud: &'a Cloud<'a>,
    pub wiring: &'a Wiring,
    pub all: &'a Guardrails,
    /// The resources of the planned objects.
    pub places: Vec<ResourceName>,
}

impl Patrol<'_> {
    /// An item for each resource that is out of line, or one that says that there is none.
    pub async fn items(&self, guardrail: &Guardrail) -> Vec<Item> {
        let mut items = Vec::new();
        let mut seen = HashSet::new();
        for project in &guardrail.projects {
            let is_here = |name: &ResourceName| {
                self.cloud.google.projects().same(name.project(), project) == Some(true)
            };
            let places: Vec<_> = self
                .places
                .iter()
                .filter(|name| is_here(name))
                .cloned()
                .collect();
            let sweep = Scan::of_project(
                self.cloud.google,
                project,
                &crate::reconcile::guardrail::kinds_of(&[guardrail]),
                &crate::reconcile::guardrail::locations_of(&[guardrail]),
                &places,
            )
            .await;
            items.extend(
                sweep
                    .failure
                    .map(|condition| Item::blocked(&guardrail.key(), &condition)),
            );
            let untouched = sweep
                .resources
                .into_iter()
                .filter(|(_, live)| self.cloud.planned(&live.name).is_none());
            let planned = self
                .cloud
                .planned_resources()
                .into_iter()
                .filter(|(kind, live)| is_here(&live.name) && guardrail.is_about(kind));
            let resources: Vec<_> = untouched
                .chain(planned)
                .filter(|(_, live)| seen.insert(live.name.clone()))
                .collect();
            items.extend(
                resources
                    .iter()
                    .filter_map(|(kind, live)| self.item(guardrail, kind, live)),
            );
        }
        for (field, error) in self.all.errors_of(guardrail, &self.cloud.google.projects()) {
            items.push(Item::blocked(
                &guardrail.key(),
                &error.reason.because(format!("spec.{field}: {error}.")),
            ));
        }
        if items.is_empty() {
            items.push(Item::new(&guardrail.key()));
        }
        items
    }

    /// Only for the resources that the plan writes, so Google is not read.
    pub fn items_of_planned(&self, guardrail: &Guardrail) -> Vec<Item> {
        let projects = self.cloud.google.projects().clone();
        let mut planned = self.cloud.planned_resources();
        planned.retain(|(kind, live)| {
            guardrail.is_about(kind)
                && guardrail.covers(live.name.project(), &projects) == Some(true)
        });
        planned
            .iter()
            .filter_map(|(kind, live)| self.item(guardrail, kind, live))
            .collect()
    }

    fn item(&self, guardrail: &Guardrail, kind: &'static Kind, live: &Live) -> Option<Item> {
        let projects = self.cloud.google.projects().clone();
        let policy = Policy::of(guardrail, &projects);
        let mut item = Item::new(&guardrail.key());
        item.resource_name = Some(live.name.to_string());
        let mut after = live.clone();
        if let Some(repair) = policy.repair(kind, live, self.wiring) {
            after.fields = repair.patch.applied_to(kind, &live.fields);
            item.changes = repair.changes.iter().map(FieldChange::of).collect();
            if guardrail.action == Action::Audit {
                item.notes.push(format!(
                    "With the action Enforce, it would change {}.",
                    live.name
                ));
            } else {
                item.action = Effect::Update;
                item.update_mask = repair.patch.mask;
                item.requests.push(Request {
                    method: repair.request.method.to_string(),
                    path: repair.request.path,
                    body: repair.patch.body,
                });
                self.cloud
                    .put(live.name.clone(), Some(after.fields.clone()));
            }
        }
        let breaches = policy.inspect(kind, &after).into_iter();
        item.notes.extend(
            breaches.map(|it| format!("{} breaks {}: {}", live.name, it.field, it.message)),
        );
        (!item.changes.is_empty() || !item.notes.is_empty()).then_some(item)
    }
}

/// The guardrails that `--base` has, and the files lack.
pub fn removed(files: &ManifestSet, earlier: &PriorState) -> Vec<Item> {
    let PriorState::Base(base) = earlier else {
        return Vec::new();
    };
    let gone = base
        .guardrails
        .values()
        .filter(|(guardrail, _)| !files.guardrails.contains_key(&guardrail.name));
    let item = |(guardrail, _): &(std::sync::Arc<Guardrail>, _)| {
        Item {
        action: Effect::Release,
        warnings: vec!["Its projects lose its protection. Objects get the values that it overrode, and nothing else changes.".into()],
        ..Item::new(&guardrail.key())
    }
    };
    gone.map(item).collect()
}
