//! The cluster as it would be just after the files are applied and the objects that they lack are deleted.

use indexmap::IndexMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::dry_run::{PlannedObject, Presence};
use super::earlier::PriorState;
use super::recall::Recalled;
use crate::cli::manifest::{ManifestSet, Validator, Written};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Status;
use crate::reconcile::diff::Manifest;

#[derive(Default)]
pub struct PlannedObjects {
    /// The objects that the plan is about: those in the files, then those that are deleted.
    pub planned: IndexMap<ObjectKey, PlannedObject>,
    /// Those of them that can't be rehearsed, and why.
    pub refused: IndexMap<ObjectKey, Condition>,
    /// Objects in the cluster that stay as they are.
    pub others: IndexMap<ObjectKey, PlannedObject>,
}

impl PlannedObjects {
    pub fn new(
        files: &ManifestSet,
        gone: &[&ObjectKey],
        earlier: &PriorState,
        recalled: &Recalled,
    ) -> Self {
        let mut planned = Self::default();
        let mut validator = Validator::default();
        let now = Timestamp::now();
        let before = |key: &ObjectKey, manifest: &Manifest, order: i64| {
            let stored = earlier
                .cluster()
                .and_then(|cluster| cluster.objects.get(key));
            stored
                .map(|stored| stored.actor.clone())
                .unwrap_or_else(|| PlannedObject {
                    manifest: manifest.clone(),
                    status: recalled
                        .get(key)
                        .cloned()
                        .and_then(Result::ok)
                        .unwrap_or_default(),
                    // kubectl creates objects in the order of the files.
                    created: now + SignedDuration::from_secs(order),
                    presence: Presence::Applied,
                })
        };
        for (order, (key, written)) in (1..).zip(&files.objects) {
            let old = earlier.manifest(key);
            let mut actor = before(key, old.unwrap_or(&written.manifest), order);
            match refusal(written, old, &mut validator) {
                Some(condition) => drop(planned.refused.insert(key.clone(), condition)),
                None => actor.manifest.spec = written.manifest.spec.clone(),
            }
            actor.status = Status {
                observed_generation: 0,
                spec_size: None,
                ..actor.status
            };
            planned.planned.insert(key.clone(), actor);
        }
        for (key, manifest) in gone
            .iter()
            .filter_map(|key| Some((*key, earlier.manifest(key)?)))
        {
            if let Some(Err(condition)) = recalled.get(key) {
                planned.refused.insert(key.clone(), condition.clone());
            }
            let actor = PlannedObject {
                presence: Presence::Deleted,
                ..before(key, manifest, 0)
            };
            planned.planned.insert(key.clone(), actor);
        }
        let stored = earlier
            .cluster()
            .into_iter()
            .flat_map(|cluster| &cluster.objects);
        let others = stored.filter(|(key, _)| !planned.planned.contains_key(*key));
        planned.others = others
            .map(|(key, stored)| (key.clone(), stored.actor.clone()))
            .collect();
        planned
    }
}

/// Why the API server would not take the manifest, or not as an edit of the old one.
fn refusal(
    written: &Written,
    old: Option<&Manifest>,
    validator: &mut Validator,
) -> Option<Condition> {
    if !written.errors.is_empty() {
        return Some(Reason::Invalid.because(written.errors.join("\n")));
    }
    let whole =
        |manifest: &Manifest| json!({"metadata": {"name": manifest.name}, "spec": manifest.spec});
    let new = &written.manifest;
    let validation_errors = validator.rules(new.kind, &whole(new), Some(&whole(old?)), true);
    let error = validation_errors.first()?;
    Some(Reason::Invalid.because(format!(
        "The API server will refuse this edit. {}: {}",
        error.path, error.message
    )))
}
