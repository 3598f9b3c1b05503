//! Makes the plan's item for each object, with notes on what the plan had to assume.

use super::Planner;
use super::dry_run::{PlannedObject, Trace};
use super::item::{Item, PlanAction};
use super::planned_cluster::PlannedCluster;
use super::planned_google::PlannedGoogle;
use super::prior_state::PriorState;
use super::rounds::Traces;
use crate::model::kinds;
use crate::model::resource::Members;
use crate::reconcile::lifecycle::Intent;

/// One object, once the whole dry run has ended.
pub struct Review<'a> {
    pub object: &'a PlannedObject,
    pub traces: &'a [Trace],
    pub google: &'a PlannedGoogle<'a>,
    pub prior: &'a PriorState,
}

impl Planner<'_> {
    pub(super) async fn items(&self, planned: &PlannedCluster, traces: &Traces) -> Vec<Item> {
        let projects = self.google.client.projects().clone();
        let mut objects = Vec::from_iter(&planned.objects);
        objects.sort_by_cached_key(|(key, _)| kinds::position(key.kind));
        let mut items = Vec::new();
        for (key, object) in objects {
            if let Some(condition) = planned.refused.get(key) {
                items.push(Item::blocked(key, condition));
                continue;
            }
            let review = Review {
                object,
                traces: &traces[key],
                google: &self.google,
                prior: &self.prior,
            };
            let mut item = Item::of(object, review.traces, &projects);
            item.warnings.extend(review.warnings(item.action).await);
            item.notes.extend(review.assumptions(item.action));
            if review.goes_with_its_parent(item.action) {
                // The notes say that the resource is left, and a warning says that it is not.
                item.notes.clear();
            }
            // With no earlier state, any import may be new.
            let manifest = &object.manifest;
            let may_run = matches!(self.prior, PriorState::Unknown)
                && !manifest.observes()
                && item.action == PlanAction::NoChange;
            if may_run && manifest.spec["reconciliationMode"] == "FULL" {
                item.warnings.push(super::item::FULL_IMPORT.into());
            }
            if self.prior.is_deleting(key) {
                item.note("Its deletion has begun, and applying it again doesn't stop that.");
            }
            items.push(item);
        }
        items
    }
}

impl Review<'_> {
    /// Whether the object leaves its resource, which is then deleted along with its parent.
    pub fn goes_with_its_parent(&self, action: PlanAction) -> bool {
        let name = self.object.status.name();
        action == PlanAction::Release && name.is_some_and(|it| self.google.is_deleted(&it.parent()))
    }

    /// What the plan had to guess for lack of the object's status.
    fn assumptions(&self, action: PlanAction) -> Vec<String> {
        if self.prior.cluster().is_some() {
            return Vec::new();
        }
        let (manifest, trace) = (&self.object.manifest, &self.traces[0]);
        let (kind, has_base) = (manifest.kind, matches!(self.prior, PriorState::Base(_)));
        let mut notes = Vec::new();
        let mut note = |text: &str| notes.push(text.to_owned());
        if trace.writes.iter().any(|it| it.intent == Intent::Revoke) {
            note("This assumes that deop gave the service agent its role; --cluster can tell.");
        }
        if kind.address.collection() == "agents"
            && action == PlanAction::Create
            && trace.parent_exists
        {
            note(
                "Google lists only the agents that this account made, unless it has discoveryengine.agents.manage. Without that, this one may exist already.",
            );
        }
        if has_base && action == PlanAction::Delete && manifest.deletion_policy().is_none() {
            note(match kind.members() {
                Some(Members::OfRole) => {
                    "This assumes that deop added each member. Those that it didn't add keep the role; --cluster can tell."
                }
                Some(Members::WithSeat) => {
                    "This assumes that deop gave each seat. Users who had one before keep it; --cluster can tell."
                }
                _ => "If this object adopted the resource, it is left instead; --cluster can tell.",
            });
        }
        if !has_base && !matches!(action, PlanAction::Create | PlanAction::Blocked) {
            let needs_an_id = kind.address.is_assigned() && !kind.is_known_by_title();
            if needs_an_id && manifest.spec["id"].is_null() && self.object.status.name().is_some() {
                note(
                    "Found by its display name. If this object is new, it will stall until spec.id is set.",
                );
            }
            for desired in trace.desired.iter().flat_map(|it| it.fields.values()) {
                let path = &desired.field.path;
                if !desired.field.write_only && trace.diff.unconfirmed.contains(path) {
                    note(&format!(
                        "Google differs in {path}, which is in ignoreDrift. If this object is new, that value is never sent."
                    ));
                }
            }
        }
        notes
    }
}
