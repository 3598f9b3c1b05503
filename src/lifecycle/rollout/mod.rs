//! Checks after a change, and the rollback of one that fails. Each state is stored before it is acted on.

use std::borrow::Cow;

use super::facts::Finding;
use super::notice::Topic;
use super::situation::{Flow, Next, Situation};
use super::step::{Again, CheckRun, Checked, Step};
use crate::api::problem::{Problem, Reason};
use crate::api::rollout::{Phase, Replaced, Verification};
use crate::api::verify::{CheckResult, OnFailure, Verify};
use crate::diff::{Cause, Change, Desired};
use crate::resource::live::Live;

const ROLLING_BACK: &str = "A check failed; restoring the earlier values.";

/// The record of the manifest as it is now. An edit starts a new one.
fn current<'a>(s: &Situation<'a>, wanted: &Desired) -> Option<&'a Verification> {
    let record = s.ledger.verification.as_ref()?;
    (!s.common.observes() && record.revision == wanted.revision()).then_some(record)
}

/// Earlier values that no verdict has released yet. They are the last ones known to be good.
fn unreleased(s: &Situation) -> Vec<Replaced> {
    match &s.ledger.verification {
        Some(record) if matches!(record.phase, Phase::Pending | Phase::RollingBack) => {
            record.replaced.clone()
        }
        _ => Vec::new(),
    }
}

/// Acts on the reconcile-at annotation: a failed change gets another try.
pub fn take_request(s: &Situation) -> Flow<()> {
    let Some(request) = s.me.object.unhandled_request(s.ledger) else {
        return Ok(());
    };
    // A verdict of this pass came after the request.
    let record = s
        .ledger
        .verification
        .as_ref()
        .filter(|_| s.facts.resolved.is_none());
    let Some(failed) = record.filter(|record| record.phase.has_failed()) else {
        return Ok(());
    };
    let forgotten = Verification {
        revision: String::new(),
        ..failed.clone()
    };
    s.record(
        s.ledger
            .with_request_handled(request)
            .with_verification(Some(forgotten)),
    )
}

/// What Google must hold: the manifest, or the earlier values in place of those that failed.
pub fn enforced<'a>(s: &Situation, wanted: &'a Desired) -> Cow<'a, Desired> {
    let Some(record) = current(s, wanted).filter(|record| record.phase.holds_back()) else {
        return Cow::Borrowed(wanted);
    };
    let mut earlier = wanted.clone();
    for Replaced { path, value, owned } in &record.replaced {
        earlier.fields.remove(path);
        // Once it is restored, a field that the change took over is let go.
        if *owned || record.phase == Phase::RollingBack {
            earlier.replace(path, value);
        }
    }
    Cow::Owned(earlier)
}

/// Where the rollout stands once these changes are sent: their checks are due, and what they replace is kept.
pub fn after_update(s: &Situation, changes: &[Change]) -> Option<Verification> {
    let resolved = s.facts.resolved.as_ref()?;
    let wanted = &resolved.desired;
    let is_held = current(s, wanted).is_some_and(|record| record.phase.holds_back());
    let is_whole = s
        .facts
        .seen
        .as_ref()
        .is_some_and(|seen| seen.diff.changes.len() == changes.len());
    if is_held || resolved.obstacle.is_some() || !is_whole {
        return s.ledger.verification.clone();
    }
    let verify = wanted.verify.as_ref()?;
    let mut replaced = unreleased(s);
    // Drift is nothing to return to.
    for change in changes.iter().filter(|change| change.cause == Cause::Edit) {
        let path = &change.slot.path;
        if verify.on_failure == OnFailure::Rollback
            && !replaced.iter().any(|earlier| earlier.path == *path)
        {
            replaced.push(Replaced {
                path: path.clone(),
                value: change.old.clone(),
                owned: s.ledger.owned_fields.contains(path),
            });
        }
    }
    Some(Verification {
        revision: wanted.revision(),
        replaced,
        ..Verification::default()
    })
}

/// Runs once Google matches what is enforced. It succeeds if the manifest has no checks, or has passed them.
pub fn judge(s: &Situation, wanted: &Desired, live: &Live) -> Flow<()> {
    let Some(verify) = wanted.verify.as_ref().filter(|_| s.manages()) else {
        return s.record(s.ledger.with_verification(None));
    };
    let Some(record) = current(s, wanted) else {
        let record = Verification {
            revision: wanted.revision(),
            replaced: unreleased(s),
            ..Verification::default()
        };
        return s.record(s.ledger.with_verification(Some(record)));
    };
    match record.phase {
        Phase::Pending => await_verdict(s, wanted, verify, record, live),
        Phase::Passed => Ok(()),
        Phase::RollingBack => finish_rollback(s, record),
        Phase::Failed | Phase::RolledBack => Err(failure(record).into()),
    }
}

/// A rollback is stored before it is sent, or a crash would leave its verdict to be paid for again.
pub fn store_verdict(s: &Situation) -> Flow<()> {
    let is_rolling_back = s
        .ledger
        .verification
        .as_ref()
        .is_some_and(|record| record.phase == Phase::RollingBack);
    if !is_rolling_back || s.facts.checked.is_none() {
        return Ok(());
    }
    s.store(ROLLING_BACK)?;
    Err(Finding::NewGoal.into())
}

fn await_verdict(
    s: &Situation,
    wanted: &Desired,
    verify: &Verify,
    record: &Verification,
    live: &Live,
) -> Flow<()> {
    match &s.facts.checked {
        None => Err(Next::from(Step::Check(Box::new(CheckRun {
            revision: record.revision.clone(),
            resource: live.name.clone(),
            reasoning_engine: wanted.reasoning_engine.clone(),
            verify: verify.clone(),
            results: record.checks.clone(),
        })))),
        Some(Checked::Running) => {
            let running =
                Reason::Progressing.because("The change is live, and its checks are running.");
            // A retry keeps showing why the last run gave no verdict.
            let shown = s.memory.no_verdict.as_ref().map_or(running, no_verdict);
            Err(Next::Report(shown, Again::WhenWoken))
        }
        Some(Checked::Ended(results, Err(error))) => {
            let so_far = Verification {
                checks: results.clone(),
                ..record.clone()
            };
            s.record(s.ledger.with_verification(Some(so_far)))?;
            Err(no_verdict(&error.clone().into()).into())
        }
        Some(Checked::Ended(results, Ok(()))) => give_verdict(s, verify, record, results),
    }
}

fn give_verdict(
    s: &Situation,
    verify: &Verify,
    record: &Verification,
    results: &[CheckResult],
) -> Flow<()> {
    let mut judged = Verification {
        checks: results.to_vec(),
        ..record.clone()
    };
    let notice = if results.iter().all(|result| result.passed) {
        judged.phase = Phase::Passed;
        Topic::Verified.says(format!("Checks passed: {}.", results.len()))
    } else {
        let can_roll_back = verify.on_failure == OnFailure::Rollback && !record.replaced.is_empty();
        judged.phase = if can_roll_back {
            Phase::RollingBack
        } else {
            Phase::Failed
        };
        Topic::ChecksFailed.says(failed_checks(&judged))
    };
    if judged.phase != Phase::RollingBack {
        judged.replaced.clear();
    }
    s.announce(s.ledger.with_verification(Some(judged)), notice)
}

fn finish_rollback(s: &Situation, record: &Verification) -> Flow<()> {
    let paths: Vec<_> = record
        .replaced
        .iter()
        .map(|replaced| replaced.path.as_str())
        .collect();
    let taken = record
        .replaced
        .iter()
        .filter(|replaced| !replaced.owned)
        .map(|replaced| &replaced.path);
    let held = Verification {
        phase: Phase::RolledBack,
        ..record.clone()
    };
    let notice = Topic::RolledBack.says(format!("Restored the earlier {}.", paths.join(", ")));
    s.announce(
        s.ledger.given_back(taken).with_verification(Some(held)),
        notice,
    )
}

fn no_verdict(cause: &Problem) -> Problem {
    cause
        .reason
        .because(format!("The checks have no verdict yet. {}", cause.message))
}

fn failed_checks(record: &Verification) -> String {
    let failed = record.checks.iter().filter(|check| !check.passed);
    let sentences =
        failed.map(|check| format!("Check {} failed: the answer {}.", check.name, check.message));
    sentences.collect::<Vec<_>>().join(" ")
}

fn failure(record: &Verification) -> Problem {
    let state = match record.phase {
        Phase::RolledBack => "The earlier values are restored and held.",
        _ => "The manifest's values are live.",
    };
    Reason::VerificationFailed.because(format!(
        "{} {state} Change the manifest, or set deop.dev/reconcile-at to try again.",
        failed_checks(record)
    ))
}
