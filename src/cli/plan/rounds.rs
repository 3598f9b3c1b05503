//! Reconciles the planned objects in rounds, until none of them makes progress.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;

use super::dry_run::{DryRun, PlannedObject, Presence, Trace, Until};
use super::planned_cluster::PlannedCluster;
use super::progress::ProgressLog;
use crate::model::api::condition::Reason;
use crate::model::api::object::ObjectKey;
use crate::model::kinds;

pub type Traces = HashMap<ObjectKey, Vec<Trace>>;

/// Gives each object a pass, and another while it waits for others that are getting somewhere.
pub async fn run_dry(
    dry_run: &DryRun<'_>,
    planned: &mut PlannedCluster,
    concurrency: usize,
    progress: &ProgressLog,
) -> Traces {
    for (key, object) in &planned.objects {
        dry_run.put(key, object);
    }
    for (key, object) in &mut planned.others {
        if object.stays_unusable() {
            dry_run.put(key, object);
        } else {
            dry_run.make_usable(key, object);
        }
    }
    let mut traces = Traces::new();
    let mut due: HashSet<_> = planned
        .objects
        .keys()
        .filter(|key| !planned.refused.contains_key(*key))
        .cloned()
        .collect();
    let applies = kinds::ALL.iter().map(|kind| (kind, Presence::Applied));
    let order: Vec<_> = applies
        .chain(
            kinds::ALL
                .iter()
                .rev()
                .map(|kind| (kind, Presence::Deleted)),
        )
        .collect();
    loop {
        let mut waiting = HashSet::new();
        let mut has_moved = false;
        for (kind, presence) in &order {
            let is_due = |key: &ObjectKey, object: &PlannedObject| {
                key.kind == kind.name && object.presence == *presence && due.contains(key)
            };
            let planned_objects = planned
                .objects
                .iter_mut()
                .filter(|(key, object)| is_due(key, object));
            let reconciles = futures::stream::iter(planned_objects).map(async |(key, object)| {
                let trace = dry_run.reconcile(key, object, Until::TheEnd).await;
                if *presence == Presence::Applied
                    && trace.blocker(*presence).is_none()
                    && !object.stays_unusable()
                {
                    dry_run.make_usable(key, object);
                }
                (key, trace)
            });
            let mut reconciles = reconciles.buffer_unordered(concurrency);
            while let Some((key, trace)) = reconciles.next().await {
                let prior = traces.entry(key.clone()).or_default();
                if prior.is_empty() {
                    progress.tick();
                }
                let reason = trace.blocker(*presence).map(|blocker| blocker.reason);
                if matches!(
                    reason,
                    Some(Reason::Conflict | Reason::WaitingForDependency | Reason::Progressing)
                ) {
                    waiting.insert(key.clone());
                } else {
                    has_moved = true;
                }
                if trace.outcome.is_none() {
                    waiting.extend(dry_run.referrers_of(key));
                }
                prior.push(trace);
            }
        }
        waiting.retain(|key| {
            traces
                .get(key)
                .and_then(|all| all.last())
                .is_some_and(|last| last.outcome.is_some())
        });
        if waiting.is_empty() || !has_moved {
            return traces;
        }
        due = waiting;
    }
}
