//! Running the checks on what is live, and what follows from their result.

use super::{record, rolled_back};
use crate::model::api::{CheckResult, Condition, Phase, Reason, Verification, Verify};
use crate::model::resource::Error;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::locate::place;
use crate::reconcile::lifecycle::{
    Again, CheckRun, Checked, Context, EventReason, Flow, Next, RunId,
};

/// How a run of the checks has ended.
pub enum Verdict<'a> {
    Passed(&'a [CheckResult]),
    Failed(&'a [CheckResult]),
    /// With the results so far.
    Interrupted(&'a [CheckResult], &'a Error),
}

/// Starts a run, or waits for it with this message.
pub fn await_run<'a>(cx: &Context<'a>, run: CheckRun, waiting: &str) -> Flow<Verdict<'a>> {
    match cx.check(run)? {
        Checked::Running => {
            // A retry keeps showing why the last run gave no verdict.
            let last = cx.retry_state.no_verdict.as_ref();
            let shown = last.map_or(Reason::Progressing.because(waiting), no_verdict_yet);
            Err(Next::Report(shown, Again::WhenWoken))
        }
        Checked::Ended(results, _) if results.iter().any(|result| !result.passed) => {
            Ok(Verdict::Failed(results))
        }
        Checked::Ended(results, Ok(())) => Ok(Verdict::Passed(results)),
        Checked::Ended(results, Err(error)) => Ok(Verdict::Interrupted(results, error)),
    }
}

pub fn no_verdict_yet(cause: &Condition) -> Condition {
    cause.after("The checks have no verdict yet.")
}

/// Why waiting for a verdict is of no use, if Google would refuse the question again.
pub fn hopeless(error: &Error) -> Option<String> {
    let cause = Condition::from(error.clone()).message;
    error
        .is_a_lasting_refusal()
        .then(|| format!("The checks could not run. {cause}"))
}

pub fn too_late(cx: &Context, verify: &Verify) -> String {
    let timeout = humantime::format_duration(verify.timeout());
    let late = format!("There was no verdict within {timeout}.");
    match &cx.retry_state.no_verdict {
        Some(cause) => cause.after(&late).message,
        None => late,
    }
}

fn live_run(cx: &Context, desired: &Desired, record: &Verification) -> Flow<Option<CheckRun>> {
    let (Some(resource), Some(verify)) = (place(cx)?.name, &desired.verify) else {
        return Ok(None);
    };
    Ok(Some(CheckRun {
        id: RunId {
            revision: record.revision.clone(),
            resource,
            is_partial: (cx.retry_state.mismatched && !cx.observed.matched())
                || cx.ledger.pending_update.is_some(),
        },
        reasoning_engine: desired.reasoning_engine.clone(),
        verify: verify.clone(),
        results: record.checks.clone(),
        has_rollout_slot: record.is_unverified(),
    }))
}

/// Succeeds, with the results, once the checks of a pending record have passed. Any other end is acted on.
pub fn await_pass<'a>(
    cx: &Context<'a>,
    desired: &Desired,
    record: &Verification,
) -> Flow<&'a [CheckResult]> {
    let Some(run) = live_run(cx, desired, record)? else {
        return Reason::Progressing.end("Waiting for the resource, to check it.");
    };
    let with = |results: &[CheckResult]| Verification {
        checks: results.to_vec(),
        ..record.clone()
    };
    match await_run(cx, run, "The change is live, and its checks are running.")? {
        Verdict::Passed(results) => Ok(results),
        Verdict::Failed(results) => Err(fail(cx, desired, with(results))),
        Verdict::Interrupted(results, error) => {
            record::store(cx, with(results))?;
            match hopeless(error) {
                Some(cause) if !record.replaced.is_empty() => {
                    Err(give_up(cx, desired, record, cause))
                }
                _ => Err(no_verdict_yet(&error.clone().into()).into()),
            }
        }
    }
}

/// Waits for a run that an earlier reconcile began. If it passes, that counts only after another read.
pub fn await_running(cx: &Context, desired: &Desired, record: &Verification) -> Flow<()> {
    let has_begun = cx.retry_state.running.is_some()
        && cx.retry_state.running == live_run(cx, desired, record)?.map(|run| run.id);
    // The resource of a deleted object may be gone, which only a read can tell.
    if has_begun && !cx.observed.wrote && !cx.me.object.is_deleting() {
        await_pass(cx, desired, record)?;
    }
    Ok(())
}

pub fn pass(cx: &Context, record: &Verification, results: &[CheckResult]) -> Next {
    let passed = Verification {
        phase: Phase::Passed,
        unverified_since: None,
        checks: results.to_vec(),
        replaced: Vec::new(),
        ..record.clone()
    };
    let event = EventReason::Verified.says(format!("Checks passed: {}.", results.len()));
    let ledger = cx.ledger.with_verification(Some(passed));
    Next::Record(ledger.into(), Some(event))
}

pub fn give_up(cx: &Context, desired: &Desired, record: &Verification, cause: String) -> Next {
    let mut record = record.clone();
    record.no_verdict = Some(cause);
    fail(cx, desired, record)
}

fn fail(cx: &Context, desired: &Desired, mut record: Verification) -> Next {
    if record.replaced.is_empty() {
        record.phase = Phase::Failed;
        record.unverified_since = None;
    } else {
        record.phase = Phase::RollingBack;
        record.checks_digest = Some(desired.checks_digest(&rolled_back::failed_checks(&record)));
    }
    let event = match record.no_verdict {
        Some(_) => EventReason::NoVerdict.says(record.cause()),
        None => EventReason::ChecksFailed.says(record.cause()),
    };
    let ledger = cx.ledger.with_verification(Some(record));
    Next::Record(ledger.into(), Some(event))
}
