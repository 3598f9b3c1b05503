//! The cluster as it would be just after the files are applied and the objects that they lack are deleted.

use indexmap::IndexMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::assumed_status::AssumedStatuses;
use super::dry_run::{PlannedObject, Presence};
use super::prior_state::PriorState;
use crate::cli::manifest::{ManifestEntry, ManifestSet, Validator};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Status;
use crate::reconcile::diff::Manifest;

#[derive(Default)]
pub struct PlannedCluster {
    /// The objects that the plan is about: those in the files, then those that are deleted.
    pub objects: IndexMap<ObjectKey, PlannedObject>,
    /// Those of them that can't be rehearsed, and why.
    pub refused: IndexMap<ObjectKey, Condition>,
    /// Objects in the cluster that stay as they are.
    pub others: IndexMap<ObjectKey, PlannedObject>,
}

impl PlannedCluster {
    pub fn new(
        files: &ManifestSet,
        gone: &[&ObjectKey],
        prior: &PriorState,
        assumed: &AssumedStatuses,
    ) -> Self {
        let mut planned = Self::default();
        let mut validator = Validator::default();
        let now = Timestamp::now();
        let before = |key: &ObjectKey, manifest: &Manifest, order: i64| {
            let stored = prior.cluster().and_then(|cluster| cluster.objects.get(key));
            stored
                .map(|stored| stored.object.clone())
                .unwrap_or_else(|| PlannedObject {
                    manifest: manifest.clone(),
                    status: assumed
                        .get(key)
                        .cloned()
                        .and_then(Result::ok)
                        .unwrap_or_default(),
                    // kubectl creates objects in the order of the files.
                    created: now + SignedDuration::from_secs(order),
                    presence: Presence::Applied,
                })
        };
        for (order, (key, entry)) in (1..).zip(&files.objects) {
            let old = prior.manifest(key);
            let mut object = before(key, old.unwrap_or(&entry.manifest), order);
            match refusal(entry, old, &mut validator) {
                Some(condition) => drop(planned.refused.insert(key.clone(), condition)),
                None => object.manifest.spec = entry.manifest.spec.clone(),
            }
            object.status = Status {
                observed_generation: 0,
                spec_size: None,
                ..object.status
            };
            planned.objects.insert(key.clone(), object);
        }
        for (key, manifest) in gone
            .iter()
            .filter_map(|key| Some((*key, prior.manifest(key)?)))
        {
            if let Some(Err(condition)) = assumed.get(key) {
                planned.refused.insert(key.clone(), condition.clone());
            }
            let object = PlannedObject {
                presence: Presence::Deleted,
                ..before(key, manifest, 0)
            };
            planned.objects.insert(key.clone(), object);
        }
        let stored = prior
            .cluster()
            .into_iter()
            .flat_map(|cluster| &cluster.objects);
        let others = stored.filter(|(key, _)| !planned.objects.contains_key(*key));
        planned.others = others
            .map(|(key, stored)| (key.clone(), stored.object.clone()))
            .collect();
        planned
    }
}

/// Why the API server would not take the manifest, or not as an edit of the old one.
fn refusal(
    entry: &ManifestEntry,
    old: Option<&Manifest>,
    validator: &mut Validator,
) -> Option<Condition> {
    if !entry.errors.is_empty() {
        return Some(Reason::Invalid.because(entry.errors.join("\n")));
    }
    let whole =
        |manifest: &Manifest| json!({"metadata": {"name": manifest.name}, "spec": manifest.spec});
    let new = &entry.manifest;
    let validation_errors = validator.rules(new.kind, &whole(new), Some(&whole(old?)), true);
    let error = validation_errors.first()?;
    Some(Reason::Invalid.because(format!(
        "The API server will refuse this edit. {}: {}",
        error.path, error.message
    )))
}
