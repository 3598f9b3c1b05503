//! The cluster as it would be just after the files are applied and the objects that they lack are deleted.

use indexmap::IndexMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::assumed_status::AssumedStatuses;
use super::dry_run::{PlannedObject, Presence};
use super::prior_state::PriorState;
use crate::cli::manifest::{ManifestEntry, ManifestSet, Validator};
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::reconcile::diff::Manifest;

#[derive(Default)]
pub struct PlannedCluster {
    /// The objects that the plan is about: those in the files, then those that are deleted.
    pub objects: IndexMap<ObjectKey, PlannedObject>,
    /// The objects that can't be planned, and why.
    pub refused: IndexMap<ObjectKey, Condition>,
    /// Objects in the cluster that stay as they are.
    pub others: Vec<PlannedObject>,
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
        let stored = prior.cluster().map(|cluster| &cluster.objects);
        let before = |key: &ObjectKey, manifest: &Manifest, order: i64| {
            if let Some(object) = stored.and_then(|stored| stored.get(key)) {
                return object.clone();
            }
            let mut object = PlannedObject::new(key, manifest);
            if let Some(Ok(status)) = assumed.get(key) {
                object.status = status.clone();
            }
            // kubectl creates objects in the order of the files.
            object.created = now + SignedDuration::from_secs(order);
            object
        };
        for (order, (key, entry)) in (1..).zip(&files.objects) {
            let old = prior.manifest(key);
            let mut object = before(key, old.unwrap_or(&entry.manifest), order);
            match refusal(entry, old, &mut validator) {
                Some(condition) => drop(planned.refused.insert(key.clone(), condition)),
                None if old.is_some() => object.manifest.spec = entry.manifest.spec.clone(),
                None => {}
            }
            object.status.observed_generation = 0;
            object.status.spec_size = None;
            planned.objects.insert(key.clone(), object);
        }
        for &key in gone {
            let Some(manifest) = prior.manifest(key) else {
                continue;
            };
            if let Some(Err(condition)) = assumed.get(key) {
                planned.refused.insert(key.clone(), condition.clone());
            }
            let mut object = before(key, manifest, 0);
            object.presence = Presence::Deleted;
            planned.objects.insert(key.clone(), object);
        }
        let stored = stored.into_iter().flat_map(|stored| stored.values());
        let others = stored.filter(|it| !planned.objects.contains_key(&it.key));
        planned.others = others.cloned().collect();
        planned
    }
}

/// Why the API server would not take the manifest, or not as an edit of the old one.
fn refusal(
    entry: &ManifestEntry,
    old: Option<&Manifest>,
    validator: &mut Validator,
) -> Option<Condition> {
    if !entry.is_valid() {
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
