//! Running the checks on what is live, and what follows from their result.

use super::gate::{self, Gate};
use super::{app, record, rolled_back, run};
use crate::model::api::{Condition, ObjectKey, Phase, Reason, Verification};
use crate::model::checks::RunResults;
use crate::model::resource::Error;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::{
    Again, CachedObject, CheckRun, Checked, Context, EventReason, Flow, Next,
};

/// How far a run of the checks has come.
pub enum Verdict<'a> {
    /// Nothing has failed that the change is to blame for.
    Passed(&'a RunResults),
    Failed(&'a RunResults),
    Running(&'a RunResults),
    Interrupted(&'a RunResults, &'a Error),
}

/// Starts a run, or says how far it is.
pub fn of_run<'a>(cx: &Context<'a>, run: CheckRun) -> Flow<Verdict<'a>> {
    Ok(match cx.check(run)? {
        Checked::Running(results, _) => Verdict::Running(results),
        Checked::Ended(results, _) if results.blame_the_change() => Verdict::Failed(results),
        Checked::Ended(results, Ok(())) => Verdict::Passed(results),
        Checked::Ended(results, Err(error)) => Verdict::Interrupted(results, error),
    })
}

/// Waits for a run to wake the object.
pub fn await_run<T>(cx: &Context, results: &RunResults, waiting: &str) -> Flow<T> {
    let (done, total) = (results.passes.len(), results.total);
    let condition = match &cx.observed.checked {
        Some((_, Checked::Running(_, Some(error)))) => no_verdict_yet(&error.clone().into()),
        _ if done > 0 => {
            Reason::Progressing.because(format!("{waiting} {done} of {total} have a result."))
        }
        // A retry keeps showing why the last run gave no verdict.
        _ => cx
            .retry_state
            .no_verdict
            .as_ref()
            .map_or(Reason::Progressing.because(waiting), no_verdict_yet),
    };
    Err(Next::Report(condition, Again::WhenWoken))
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

pub fn too_late(cx: &Context, gate: &Gate) -> String {
    let timeout = humantime::format_duration(gate.timeout);
    let late = format!("There was no verdict within {timeout}.");
    match &cx.retry_state.no_verdict {
        Some(cause) => cause.after(&late).message,
        None => late,
    }
}

fn live_run(cx: &Context, desired: &Desired, record: &Verification) -> Option<CheckRun> {
    let gate = cx.gate()?;
    let sets = gate::check_sets(cx, desired, gate);
    (!sets.is_empty()).then(|| run::on_the_live_app(cx, gate, record, sets))
}

/// Another object of the app whose change must come first, so that the checks meet the app as a commit leaves it.
fn awaited<'a>(cx: &Context<'a>, record: &Verification) -> Option<&'a ObjectKey> {
    let comes_first = |other: &&CachedObject| {
        let is_about_to_write = other.reason.is_none()
            || cx.may_still_land(other.rollout.writing_since)
            || app::is_retry_due(cx.view.cache, cx.view.projects, other);
        // What can't be undone is judged by an app that stays, so that it isn't blamed for an edit that goes.
        let may_be_undone =
            other.rollout.is_provisional && other.reason == Some(Reason::Progressing);
        is_about_to_write || (may_be_undone && record.replaced.is_empty())
    };
    gate::others(cx)
        .into_iter()
        .find(comes_first)
        .map(|it| &it.key)
}

/// The results with which another object has passed on this very app, which saves asking again.
fn shared_pass(cx: &Context, run: &CheckRun, record: &Verification) -> Option<RunResults> {
    let mut others = gate::others(cx)
        .into_iter()
        .filter(|it| it.rollout.phase == Some(Phase::Passed));
    others.find_map(|other| {
        let passed = other.object.status().verification?;
        let is_the_same =
            passed.run.as_ref() == Some(&run.id.revision) && !run.id.is_partial && !record.is_retry;
        let mut results = RunResults {
            checks: passed.checks,
            suites: Vec::from_iter(passed.suite),
            passes: passed.baseline.filter(|_| is_the_same)?.passes().collect(),
            total: 0,
        };
        let checks = results.checks.iter_mut().map(|it| &mut it.object);
        for object in checks.chain(results.suites.iter_mut().map(|it| &mut it.object)) {
            object.get_or_insert_with(|| other.key.to_string());
        }
        Some(results)
    })
}

/// Succeeds, with the record to store, once the checks of a pending record have not blamed its change. Any other end
/// is acted on.
pub fn await_pass(cx: &Context, desired: &Desired, record: &Verification) -> Flow<Verification> {
    let Some(run) = live_run(cx, desired, record) else {
        return Reason::Progressing.end("Waiting for the resource, to check it.");
    };
    if let Some(other) = awaited(cx, record) {
        return Reason::Progressing.end(format!(
            "The change is live. Its checks wait for that of {other}."
        ));
    }
    let revision = run.id.revision.clone();
    let ended = |results: &RunResults, stays: bool| {
        let mut ended = run::with_results(cx, record, results);
        ended.last_run_time = Some(cx.view.now.into());
        ended.run = Some(revision.clone());
        if stays {
            ended.baseline = run::baseline(cx, results);
        }
        ended
    };
    if let Some(results) = shared_pass(cx, &run, record) {
        return Ok(ended(&results, true));
    }
    match of_run(cx, run)? {
        Verdict::Passed(results) => Ok(ended(results, true)),
        Verdict::Failed(results) => Err(fail(
            cx,
            desired,
            ended(results, record.replaced.is_empty()),
        )),
        Verdict::Running(results) => {
            record::store(cx, run::with_results(cx, record, results))?;
            await_run(
                cx,
                results,
                "The change is live, and its checks are running.",
            )
        }
        Verdict::Interrupted(results, error) => {
            record::store(cx, run::with_results(cx, record, results))?;
            match hopeless(error).filter(|_| record::may_give_up(cx, desired, record)) {
                Some(cause) => Err(give_up(cx, desired, record, cause)),
                None => Err(no_verdict_yet(&error.clone().into()).into()),
            }
        }
    }
}

/// Waits for a run that an earlier reconcile began. If it passes, that counts only after another read.
pub fn await_running(cx: &Context, desired: &Desired, record: &Verification) -> Flow<()> {
    let has_begun = cx.retry_state.running.is_some()
        && cx.retry_state.running == live_run(cx, desired, record).map(|run| run.id);
    // The resource of a deleted object may be gone, which only a read can tell.
    if has_begun && !cx.observed.wrote && !cx.me.object.is_deleting() {
        await_pass(cx, desired, record)?;
    }
    Ok(())
}

/// The change stays. A check of the object's own that was failing before still shows as a failure.
pub fn pass(cx: &Context, mut record: Verification) -> Next {
    record.phase = if record.has_own_failure() {
        Phase::Failed
    } else {
        Phase::Passed
    };
    if record.phase == Phase::Failed && record.held.is_empty() {
        record.app_revision = Some(rolled_back::app_revision(cx, &record));
    }
    record.replaced.clear();
    record.last_passed.clear();
    record::end(&mut record);
    let passed = record.checks.iter().filter(|it| it.passed).count();
    let mut sentences = vec![format!("Checks passed: {passed}.")];
    sentences.extend(
        record
            .suite
            .iter()
            .map(|it| format!("Cases of the suite passed: {} of {}.", it.passed, it.cases)),
    );
    sentences.extend(Some(record.cause()).filter(|it| !it.is_empty()));
    let event = EventReason::Verified.says(sentences.join(" "));
    Next::Record(
        cx.ledger.with_verification(Some(record)).into(),
        Some(event),
    )
}

pub fn give_up(cx: &Context, desired: &Desired, record: &Verification, cause: String) -> Next {
    let mut record = record.clone();
    record.no_verdict = Some(cause);
    fail(cx, desired, record)
}

fn fail(cx: &Context, desired: &Desired, mut record: Verification) -> Next {
    let app_revision = Some(rolled_back::app_revision(cx, &record));
    // A second failure in the same app is final, or two edits could keep bringing each other back.
    let is_a_repeat = record.is_retry && record.app_revision == app_revision;
    record.app_revision = app_revision;
    if record.replaced.is_empty() {
        record.phase = Phase::Failed;
        record::end(&mut record);
    } else {
        record.phase = Phase::RollingBack;
        let has_company = gate::others(cx).iter().any(|it| it.rollout.is_provisional);
        record.retries_alone = has_company && record.no_verdict.is_none() && !is_a_repeat;
        record.checks_digest = Some(desired.checks_digest(&rolled_back::failed_checks(&record)));
    }
    let event = match record.no_verdict {
        Some(_) => EventReason::NoVerdict.says(record.cause()),
        None => EventReason::ChecksFailed.says(record.cause()),
    };
    let ledger = cx.ledger.with_verification(Some(record));
    Next::Record(ledger.into(), Some(event))
}
