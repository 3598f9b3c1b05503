//! Without `--cluster`, works out the status that each object would have if its prior manifest had been applied.

use std::collections::HashMap;

use futures::StreamExt;
use serde_json::json;

use super::Planner;
use super::dry_run::{DryRun, PlannedObject, Trace, Until};
use super::prior_state::PriorState;
use super::progress::ProgressLog;
use super::value_sources::ValueSources;
use crate::cli::manifest::ManifestSet;
use crate::model::api::status::Status;
use crate::model::api::{Condition, ObjectKey, Origin, Reason};
use crate::model::kinds;
use crate::reconcile::lifecycle::{Ledger, import};

/// An error means that it is not known which resource the object had.
pub type AssumedStatuses = HashMap<ObjectKey, Result<Status, Condition>>;

impl Planner<'_> {
    /// The manifests that count as applied, and how their resources are assumed to have come to be managed.
    pub(super) fn assumed_applied(&self) -> Option<(&ManifestSet, Origin)> {
        match &self.prior {
            PriorState::Cluster(_) => None,
            PriorState::Base(base) => Some((base, Origin::Created)),
            // With no prior state, each object is assumed to be applied already, just as it is now.
            PriorState::Unknown => Some((self.files, Origin::Adopted)),
        }
    }

    pub(super) async fn assumed_statuses(&self, progress: &ProgressLog) -> AssumedStatuses {
        let mut assumed = AssumedStatuses::new();
        let Some((applied, origin)) = self.assumed_applied() else {
            return assumed;
        };
        let dry_run = DryRun::new(self, ValueSources::of_prior_revision(applied));
        dry_run.add_unchanged(self.files);
        for kind in kinds::ALL.iter() {
            let of_kind = applied.valid().filter(|(key, _)| key.kind == kind.name);
            let statuses = futures::stream::iter(of_kind).map(async |(key, manifest)| {
                let object = PlannedObject::new(key, manifest);
                let status = self.assumed_status(&dry_run, object, origin).await;
                progress.tick();
                (key.clone(), status)
            });
            let statuses = statuses.buffer_unordered(self.concurrency);
            assumed.extend(statuses.collect::<Vec<_>>().await);
        }
        assumed
    }

    /// Finds the resource by reconciling the object as if it only observed.
    async fn assumed_status(
        &self,
        dry_run: &DryRun<'_>,
        mut object: PlannedObject,
        mut origin: Origin,
    ) -> Result<Status, Condition> {
        let (observes, kind) = (object.manifest.observes(), object.manifest.kind);
        if kind.address.is_assigned() && !object.manifest.spec["id"].is_null() {
            origin = Origin::Adopted;
        }
        object.manifest.spec["suspend"] = json!(false);
        let desired = dry_run.resolve(object.clone()).await;
        let planned = self.files.objects.get(&object.key);
        let is_suspended = planned.is_some_and(|entry| entry.manifest.is_suspended());
        object.manifest.spec["managementPolicy"] = json!("Observe");
        object.manifest.spec["suspend"] = json!(is_suspended);
        dry_run.put(&object);
        let Trace { outcome, .. } = dry_run.reconcile(&mut object, Until::TheEnd).await;
        dry_run.make_usable(&mut object);
        if observes || outcome.as_ref().map(|it| it.reason) == Some(Reason::NotFound) {
            return Ok(Status::default());
        }
        let Some((name, desired)) = object.status.name().zip(desired) else {
            return outcome.map_or(Ok(Status::default()), Err);
        };
        if kind.is_import() {
            // An empty data store shows that the import has yet to run.
            let has_run = object.status.import.documents > Some(0);
            let ledger = has_run.then(|| Ledger::assumed_import(import::revision(&desired, &name)));
            return Ok(ledger
                .unwrap_or_default()
                .with_name(Some(&name))
                .beside(&Status::default()));
        }
        let mut ledger = Ledger::assumed(&name, origin, &desired);
        if desired.grant.is_some() && origin == Origin::Created {
            let share = dry_run.put(&object).share.clone().unwrap_or_default();
            ledger = ledger.with_granted(share.listed.clone());
        }
        Ok(ledger.beside(&Status::default()))
    }
}
