//! Checks run beside the reconciles, so a slow answer holds up no other object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::Operator;
use crate::google::Client;
use crate::google::answers::{Target, checks};
use crate::model::api::ObjectKey;
use crate::reconcile::lifecycle::{CachedObject, CheckRun, Checked, RunId};
use crate::reconcile::preflight_copy::is_copy;

/// Queries have a small quota per project. Runs that have a rollout slot come on top, as `--max-unverified` bounds them.
const RUNS_PER_PROJECT: usize = 2;

#[derive(Default)]
pub struct Runs {
    runs: Mutex<HashMap<ObjectKey, Run>>,
    permits: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Run {
    id: RunId,
    ended: Arc<OnceLock<Checked>>,
    _task: AbortOnDropHandle<()>,
}

impl Runs {
    pub fn cancel(&self, key: &ObjectKey) {
        self.runs.lock().unwrap().remove(key);
    }

    /// A write to the resource spoils the checks on it, but not those on a preflight's copy.
    pub fn cancel_unless_on_a_copy(&self, key: &ObjectKey) {
        let mut runs = self.runs.lock().unwrap();
        if runs.get(key).is_some_and(|run| !is_copy(&run.id.resource)) {
            runs.remove(key);
        }
    }

    /// Starts the run unless it is under way. An error is given once; a verdict stays until the run is cancelled.
    pub fn follow(
        &self,
        operator: &Arc<Operator>,
        cached: &CachedObject,
        google: &Client,
        requested: CheckRun,
    ) -> Checked {
        let mut runs = self.runs.lock().unwrap();
        let run = match runs.remove(&cached.key) {
            Some(run) if run.id == requested.id => run,
            _ => self.start(operator, cached, google, requested),
        };
        let checked = run.ended.get().cloned().unwrap_or(Checked::Running);
        if !matches!(checked, Checked::Ended(_, Err(_))) {
            runs.insert(cached.key.clone(), run);
        }
        checked
    }

    fn start(
        &self,
        operator: &Arc<Operator>,
        cached: &CachedObject,
        google: &Client,
        mut run: CheckRun,
    ) -> Run {
        let mut target = Target::of(cached.kind, &run.id.resource, run.reasoning_engine)
            .expect("a kind with checks takes questions");
        target.is_copy = is_copy(&target.name);
        let mut by_project = self.permits.lock().unwrap();
        let permits = by_project.entry(cached.project().into());
        let permits =
            Arc::clone(permits.or_insert_with(|| Semaphore::new(RUNS_PER_PROJECT).into()));
        let (operator, google, key) = (operator.clone(), google.clone(), cached.key.clone());
        let ended = Arc::new(OnceLock::new());
        let outcome = ended.clone();
        let task = tokio::spawn(async move {
            let _permit = match run.has_rollout_slot {
                true => None,
                false => Some(permits.acquire().await),
            };
            let result = checks::run(&google, &target, &run.verify, 0, &mut run.results).await;
            outcome.get_or_init(|| Checked::Ended(run.results, result));
            operator.scheduler.change(|it| it.wake([key]));
        });
        Run {
            id: run.id,
            ended,
            _task: AbortOnDropHandle::new(task),
        }
    }
}
