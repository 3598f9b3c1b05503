//! The cluster as it would be just after the files are applied and the objects that they lack are deleted.

use indexmap::IndexMap;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::earlier::Earlier;
use super::recall::Recalled;
use super::rehearsal::{Actor, Presence};
use crate::cli::manifest::{Bundle, Validator, Written};
use crate::model::api::object::ObjectKey;
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::status::Status;
use crate::reconcile::diff::Manifest;

#[derive(Default)]
pub struct Cast {
    /// The objects that the plan is about: those in the files, then those that are deleted.
    pub planned: IndexMap<ObjectKey, Actor>,
    /// Those of them that can't be rehearsed, and why.
    pub refused: IndexMap<ObjectKey, Problem>,
    /// Objects in the cluster that stay as they are.
    pub others: IndexMap<ObjectKey, Actor>,
}

impl Cast {
    pub fn new(
        files: &Bundle,
        gone: &[&ObjectKey],
        earlier: &Earlier,
        recalled: &Recalled,
    ) -> Self {
        let mut cast = Self::default();
        let mut validator = Validator::default();
        let now = Timestamp::now();
        let before = |key: &ObjectKey, manifest: &Manifest, order: i64| {
            let stored = earlier
                .cluster()
                .and_then(|cluster| cluster.objects.get(key));
            stored
                .map(|stored| stored.actor.clone())
                .unwrap_or_else(|| Actor {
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
                Some(problem) => drop(cast.refused.insert(key.clone(), problem)),
                None => actor.manifest.spec = written.manifest.spec.clone(),
            }
            actor.status = Status {
                observed_generation: 0,
                spec_size: None,
                ..actor.status
            };
            cast.planned.insert(key.clone(), actor);
        }
        for (key, manifest) in gone
            .iter()
            .filter_map(|key| Some((*key, earlier.manifest(key)?)))
        {
            if let Some(Err(problem)) = recalled.get(key) {
                cast.refused.insert(key.clone(), problem.clone());
            }
            let actor = Actor {
                presence: Presence::Deleted,
                ..before(key, manifest, 0)
            };
            cast.planned.insert(key.clone(), actor);
        }
        let stored = earlier
            .cluster()
            .into_iter()
            .flat_map(|cluster| &cluster.objects);
        let others = stored.filter(|(key, _)| !cast.planned.contains_key(*key));
        cast.others = others
            .map(|(key, stored)| (key.clone(), stored.actor.clone()))
            .collect();
        cast
    }
}

/// Why the API server would not take the manifest, or not as an edit of the old one.
fn refusal(
    written: &Written,
    old: Option<&Manifest>,
    validator: &mut Validator,
) -> Option<Problem> {
    if !written.errors.is_empty() {
        return Some(Reason::Invalid.because(written.errors.join("\n")));
    }
    let whole =
        |manifest: &Manifest| json!({"metadata": {"name": manifest.name}, "spec": manifest.spec});
    let new = &written.manifest;
    let faults = validator.rules(new.kind, &whole(new), Some(&whole(old?)), true);
    let fault = faults.first()?;
    Some(Reason::Invalid.because(format!(
        "The API server will refuse this edit. {}: {}",
        fault.path, fault.message
    )))
}
