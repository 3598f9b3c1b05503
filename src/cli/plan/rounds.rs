//! Reconciles the planned objects in rounds, until none of them makes progress.

use std::collections::{HashMap, HashSet};

use futures::StreamExt;

use super::dry_run::{DryRun, Presence, Trace, Until};
use super::planned_cluster::PlannedCluster;
use super::progress::ProgressLog;
use crate::model::api::{ObjectKey, Reason};
use crate::model::kinds;

pub type Traces = HashMap<ObjectKey, Vec<Trace>>;

/// Reconciles each object once, and again for as long as it waits for others that make progress.
pub async fn run(
    dry_run: &DryRun<'_>,
    planned: &mut PlannedCluster,
    concurrency: usize,
    progress: &ProgressLog,
) -> Traces {
    for object in planned.objects.values() {
        dry_run.put(object);
    }
    for object in &mut planned.others {
        if object.stays_unusable() {
            dry_run.put(object);
        } else {
            dry_run.make_usable(object);
        }
    }
    let mut traces = Traces::new();
    let mut due: HashSet<_> = planned.objects.keys().cloned().collect();
    due.retain(|key| !planned.refused.contains_key(key));
    // Parents are applied before their children, and deleted after them.
    let applies = kinds::ALL.iter().map(|it| (it.name, Presence::Applied));
    let deletes = kinds::ALL.iter().map(|it| (it.name, Presence::Deleted));
    let order: Vec<_> = applies.chain(deletes.rev()).collect();
    loop {
        let (mut waiting, mut has_progress) = (HashSet::new(), false);
        for &(kind, presence) in &order {
            let batch = planned.objects.values_mut().filter(|it| {
                it.key.kind == kind && it.presence == presence && due.contains(&it.key)
            });
            let reconciles = futures::stream::iter(batch).map(async |object| {
                let trace = dry_run.reconcile(object, Until::TheEnd).await;
                let blocker = trace.blocker(object).map(|it| it.reason);
                let has_settled = object.is_ready() || object.stays_unusable();
                if blocker.is_none() && !object.is_deleted() && !has_settled {
                    dry_run.make_usable(object);
                }
                (object.key.clone(), trace, blocker)
            });
            let mut reconciles = reconciles.buffer_unordered(concurrency);
            while let Some((key, trace, blocker)) = reconciles.next().await {
                match blocker {
                    // A pool that is full may get seats back from an object that comes later.
                    Some(
                        Reason::Conflict
                        | Reason::WaitingForDependency
                        | Reason::Progressing
                        | Reason::Rejected,
                    ) => waiting.extend([key.clone()]),
                    _ => has_progress = true,
                }
                if trace.outcome.is_none() {
                    waiting.extend(dry_run.referrers_of(&key));
                }
                if !traces.contains_key(&key) {
                    progress.tick();
                }
                traces.entry(key).or_default().push(trace);
            }
        }
        let last_trace = |key: &ObjectKey| traces.get(key)?.last();
        waiting.retain(|key| last_trace(key).is_some_and(|last| last.outcome.is_some()));
        if waiting.is_empty() || !has_progress {
            return traces;
        }
        due = waiting;
    }
}
