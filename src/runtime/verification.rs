//! Checks after a change, and the rollback of one that fails. Each step is in status before it is acted on.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;
use tokio::task::AbortHandle;

use super::pass::{Halt, Pass};
use crate::answers::{Target, checks};
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::api::verify::{CheckResult, OnFailure, Phase, Replaced, Verification, Verify};
use crate::diff::{Change, Desired};
use crate::google::{Caller, Error};

/// Queries have a small quota per project.
const RUNS_PER_PROJECT: usize = 2;

type Results = (Vec<CheckResult>, Result<(), Error>);

/// Checks run beside the workers, so a slow answer holds up no other object.
#[derive(Default)]
pub struct Runs {
    runs: Mutex<HashMap<ObjectKey, Run>>,
    turns: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Run {
    revision: String,
    task: AbortHandle,
    results: Arc<OnceLock<Results>>,
}

impl Runs {
    pub fn cancel(&self, key: &ObjectKey) {
        if let Some(run) = self.runs.lock().unwrap().remove(key) {
            run.task.abort();
        }
    }
}

/// Earlier values that no verdict has released yet. They are the last ones known to be good.
fn unreleased(verification: Option<Verification>) -> Vec<Replaced> {
    verification
        .filter(|old| matches!(old.phase, Phase::Pending | Phase::RollingBack))
        .map(|old| old.replaced)
        .unwrap_or_default()
}

impl Pass<'_> {
    /// Acts on the reconcile-at annotation: a failed change gets another try.
    pub fn take_request(&mut self) {
        if self.object.is_requested(&self.status) {
            self.status
                .last_handled_reconcile_at
                .clone_from(&self.object.reconcile_at);
            if let Some(failed) = self
                .status
                .verification
                .as_mut()
                .filter(|v| !matches!(v.phase, Phase::Pending | Phase::Passed))
            {
                failed.revision.clear();
            }
        }
    }

    /// Before a patch: its checks are due, and what it replaces is kept. Drift is nothing to return to.
    pub fn expect_verdict(&mut self, desired: &Desired, changes: &[Change]) {
        self.context.checks.cancel(self.key);
        let mut replaced = unreleased(self.status.verification.take());
        let Some(verify) = &desired.verify else {
            return;
        };
        for Change { slot, old, .. } in changes
            .iter()
            .filter(|change| !change.drift && verify.on_failure == OnFailure::Rollback)
        {
            if !replaced.iter().any(|earlier| earlier.path == slot.path) {
                let owned = self.saved.owned_fields.contains(&slot.path);
                replaced.push(Replaced {
                    path: slot.path.clone(),
                    value: old.clone(),
                    owned,
                });
            }
        }
        self.status.verification = Some(Verification {
            revision: desired.revision(),
            replaced,
            ..Verification::default()
        });
    }

    /// Runs once Google matches. It succeeds with `false` if the object is Ready, and `true` if a rollback must follow.
    pub async fn verify(&mut self, google: &Caller, wanted: &Desired) -> Result<bool, Halt> {
        let target = self
            .status
            .name()
            .and_then(|name| Target::of(self.kind, &name, wanted.reasoning_engine.clone()));
        let (Some(verify), Some(target), false) =
            (&wanted.verify, target, wanted.common.observes())
        else {
            self.context.checks.cancel(self.key);
            self.status.verification = None;
            return Ok(false);
        };
        let revision = wanted.revision();
        let mut record = match self.status.verification.take() {
            Some(current) if current.revision == revision => current,
            old => Verification {
                revision,
                replaced: unreleased(old),
                ..Verification::default()
            },
        };
        let was = record.phase;
        let progress = if was == Phase::Pending {
            self.advance(google, &wanted.common.project, target, verify, &mut record)
        } else {
            Ok(())
        };
        if was == Phase::RollingBack {
            record.phase = Phase::RolledBack;
            wanted
                .rolled_back(&record.replaced, true)
                .record_synced(&mut self.status);
            self.context.metrics.rolled_back(self.kind);
            let paths: Vec<_> = record
                .replaced
                .iter()
                .map(|replaced| replaced.path.as_str())
                .collect();
            self.warn(
                "RolledBack",
                &format!("Restored the earlier {}.", paths.join(", ")),
            );
        }
        let (phase, failure) = (record.phase, failure(&record));
        self.status.verification = Some(record);
        progress?;
        match phase {
            Phase::Passed => Ok(false),
            Phase::RollingBack => self.save().await.map(|()| true),
            _ => Err(failure.into()),
        }
    }

    /// Starts the checks, or turns their results into a verdict.
    fn advance(
        &self,
        google: &Caller,
        project: &str,
        target: Target,
        verify: &Verify,
        record: &mut Verification,
    ) -> Result<(), Problem> {
        let Runs { runs, turns } = &self.context.checks;
        let running = runs
            .lock()
            .unwrap()
            .get(self.key)
            .filter(|run| run.revision == record.revision)
            .map(|run| run.results.clone());
        if running.is_none() {
            self.context.checks.cancel(self.key);
            let turn = turns
                .lock()
                .unwrap()
                .entry(project.into())
                .or_insert_with(|| Semaphore::new(RUNS_PER_PROJECT).into())
                .clone();
            let (context, key, google, verify) = (
                self.context.clone(),
                self.key.clone(),
                google.clone(),
                verify.clone(),
            );
            let (results, mut so_far) = (Arc::new(OnceLock::new()), record.checks.clone());
            let slot = results.clone();
            let task = tokio::spawn(async move {
                let _turn = turn.acquire().await;
                let ended = checks::run(&google, &target, &verify, 0, &mut so_far).await;
                slot.get_or_init(|| (so_far, ended));
                context.store.wake_now(&key);
            });
            runs.lock().unwrap().insert(
                self.key.clone(),
                Run {
                    revision: record.revision.clone(),
                    task: task.abort_handle(),
                    results,
                },
            );
        }
        let Some((results, ended)) = running.as_deref().and_then(OnceLock::get) else {
            // A retry keeps showing why the last run gave no verdict.
            let earlier = self
                .saved
                .conditions
                .first()
                .filter(|ready| ready.message.starts_with(NO_VERDICT));
            return Err(match self.last_reason().zip(earlier) {
                Some((reason, ready)) => reason.because(&ready.message),
                None => {
                    Reason::Progressing.because("The change is live, and its checks are running.")
                }
            });
        };
        runs.lock().unwrap().remove(self.key);
        record.checks.clone_from(results);
        if let Err(error) = ended {
            let Problem { reason, message } = error.clone().into();
            return Err(reason.because(format!("{NO_VERDICT} {message}")));
        }
        let passed = results.iter().all(|result| result.passed);
        self.context.metrics.verified(self.kind, passed);
        if !passed && verify.on_failure == OnFailure::Rollback && !record.replaced.is_empty() {
            record.phase = Phase::RollingBack;
            return Ok(());
        }
        record.replaced.clear();
        record.phase = if passed { Phase::Passed } else { Phase::Failed };
        if passed {
            self.note("Verified", &format!("Checks passed: {}.", results.len()));
        }
        Ok(())
    }
}

const NO_VERDICT: &str = "The checks have no verdict yet.";

fn failure(record: &Verification) -> Problem {
    let failed = record.checks.iter().filter(|check| !check.passed);
    let failed: Vec<_> = failed
        .map(|check| format!("Check {} failed: the answer {}.", check.name, check.message))
        .collect();
    let state = match record.phase {
        Phase::RolledBack => "The earlier values are restored and held.",
        _ => "The manifest's values are live.",
    };
    Reason::VerificationFailed.because(format!(
        "{} {state} Change the manifest, or set deop.dev/reconcile-at to try again.",
        failed.join(" ")
    ))
}
