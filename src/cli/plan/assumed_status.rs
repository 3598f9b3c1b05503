//! Where no cluster gives a status: the ledger that each object would have if its manifest had been applied.

use std::collections::HashMap;

use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::dry_run::{DryRun, PlannedObject, Presence, Trace, Until};
use super::planned_google::PlannedGoogle;
use super::value_sources::ValueSources;
use crate::cli::manifest::ManifestSet;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::status::{Origin, Status};
use crate::model::kinds;
use crate::reconcile::diff::Manifest;
use crate::reconcile::lifecycle::{Ledger, Settings};

/// A problem means that it is not known which resource the object had.
pub type AssumedStatuses = HashMap<ObjectKey, Result<Status, Condition>>;

pub struct Recall<'a> {
    pub google: &'a PlannedGoogle<'a>,
    pub settings: &'a Settings,
    /// The manifests that count as applied.
    pub applied: &'a ManifestSet,
    /// The manifests that are planned.
    pub files: &'a ManifestSet,
    /// Of a resource whose id its manifest doesn't adopt.
    pub origin: Origin,
    pub concurrency: usize,
}

impl Recall<'_> {
    /// Finds each resource as an object would that only observes it.
    pub async fn run(&self, tick: &dyn Fn()) -> AssumedStatuses {
        let dry_run = DryRun::new(
            self.google,
            self.settings,
            ValueSources::PriorState(self.applied),
        );
        dry_run.add_unchanged(self.files);
        let mut assumed = AssumedStatuses::new();
        for kind in kinds::ALL.iter() {
            // An invalid object never reached the cluster.
            let objects = self.applied.objects.iter();
            let valid =
                objects.filter(|(key, entry)| key.kind == kind.name && entry.errors.is_empty());
            let recalls = futures::stream::iter(valid).map(async |(key, entry)| {
                (
                    key.clone(),
                    self.recall(&dry_run, key, &entry.manifest).await,
                )
            });
            let done = recalls
                .buffer_unordered(self.concurrency)
                .inspect(|_| tick());
            assumed.extend(done.collect::<Vec<_>>().await);
        }
        assumed
    }

    async fn recall(
        &self,
        dry_run: &DryRun<'_>,
        key: &ObjectKey,
        manifest: &Manifest,
    ) -> Result<Status, Condition> {
        let planned = self.files.objects.get(key);
        let mut object = PlannedObject {
            manifest: manifest.clone(),
            status: Status::default(),
            created: Timestamp::UNIX_EPOCH,
            presence: Presence::Applied,
        };
        object.manifest.spec["suspend"] = json!(false);
        let resolved = dry_run
            .reconcile(key, &mut object.clone(), Until::TheManifestIsResolved)
            .await;
        object.manifest.spec["managementPolicy"] = json!("Observe");
        object.manifest.spec["suspend"] =
            json!(planned.is_some_and(|entry| entry.manifest.is_suspended()));
        let Trace { outcome, .. } = dry_run.reconcile(key, &mut object, Until::TheEnd).await;
        dry_run.make_usable(key, &mut object);
        let is_absent = outcome
            .as_ref()
            .is_some_and(|outcome| outcome.reason == Reason::NotFound);
        if is_absent || manifest.observes() {
            return Ok(Status::default());
        }
        let Some((name, desired)) = object.status.name().zip(resolved.desired) else {
            return outcome.map_or(Ok(Status::default()), Err);
        };
        let is_adopted = manifest.kind.address.is_assigned() && !manifest.spec["id"].is_null();
        let origin = if is_adopted {
            Origin::Adopted
        } else {
            self.origin
        };
        let mut ledger = Ledger::assumed(&name, origin, &desired);
        if desired.grant.is_some() && origin == Origin::Created {
            let share = dry_run.put(key, &object).share.clone().unwrap_or_default();
            ledger = ledger.with_granted(share.listed.clone());
        }
        Ok(ledger.beside(&Status::default()))
    }
}
