//! Trying an edit on a copy of the app. Only one that passes there is sent.

use super::gate::{self, Gate};
use super::run;
use super::state::{Progress, advance};
use super::verdict::{self, Verdict};
use super::{copy, last_good, record, rolled_back};
use crate::model::api::{
    CheckResult, Phase, Preflight, PreflightPhase, Reason, Replaced, Verification,
};
use crate::model::checks::{RunResults, RunSpec};
use crate::model::json::digest;
use crate::model::resource::Live;
use crate::model::resource::ResourceName;
use crate::reconcile::diff::{Change, Desired, Patch};
use crate::reconcile::lifecycle::{CheckRun, Context, EventReason, Flow, Next, RunId};
use crate::reconcile::preflight_copy;

/// A failure must fit into status, beside the spec, or the copy could never be recorded as gone.
const MAX_REPLACED_BYTES: usize = 512 << 10;

/// The preflight of exactly this goal, unless it is over.
fn current<'a>(cx: &Context<'a>, goal: &Desired) -> Option<&'a Preflight> {
    let record = cx.ledger.preflight.as_ref()?;
    (record.revision == goal.revision() && record.phase != PreflightPhase::Over).then_some(record)
}

/// Whether a preflight, or the deletion of its copy, stands between an edit and Google.
pub fn is_due(cx: &Context, goal: &Desired) -> bool {
    let is_done = current(cx, goal)
        .is_some_and(|it| it.phase == PreflightPhase::Passed && it.engine.is_none());
    cx.gate().is_some_and(|it| it.preflights) && !is_done
}

/// Whether the record still serves an edit that is waiting to be sent.
pub fn is_needed(cx: &Context, desired: &Desired) -> bool {
    if cx.ledger.preflight.is_none() || !cx.manages() {
        return false;
    }
    let goal = rolled_back::enforced(cx, desired);
    let is_useful =
        |record: &Preflight| record.phase != PreflightPhase::Passed || record.engine.is_none();
    current(cx, &goal).is_some_and(is_useful) && goal.is_edited_since(cx.ledger)
}

pub fn is_overdue(cx: &Context) -> bool {
    let both = cx.ledger.preflight.as_ref().zip(cx.gate());
    both.is_some_and(|(it, gate)| it.phase.is_running() && record::is_overdue(cx, &it.since, gate))
}

/// Succeeds once the changes have passed on a copy, and that is gone.
pub fn run(cx: &Context, goal: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let (Some(desired), Some(gate)) = (cx.desired(), cx.gate()) else {
        return Ok(());
    };
    advance(cx, desired, Progress::OutOfSync)?;
    let failure = Verification {
        phase: Phase::PreflightFailed,
        replaced: last_good::replaced_by(cx, goal, changes),
        ..record::fresh(cx, desired)
    };
    let mut fields = Patch::new(goal, &live.fields, changes).applied_to(cx.kind, &live.fields);
    goal.fill_hidden(&mut fields);
    let changed = Live {
        name: live.name.clone(),
        fields,
    };
    let Some(record) = current(cx, goal) else {
        copy::remove(cx)?;
        refuse_if_too_large(&failure)?;
        return copy::create(cx, goal.revision(), &changed);
    };
    if record.phase == PreflightPhase::Passed {
        return copy::remove(cx);
    }
    let fail = |so_far: Option<&RunResults>, no_verdict| {
        let mut failure = Verification {
            checks: record.checks.clone(),
            no_verdict,
            ..failure.clone()
        };
        if let Some(results) = so_far {
            failure = run::with_results(cx, &failure, results);
        }
        Err(reject(cx, desired, record, failure))
    };
    if is_overdue(cx) {
        return fail(None, Some(verdict::too_late(cx, gate)));
    }
    let name = copy::await_engine(cx, record)?;
    if record.phase == PreflightPhase::Copying {
        return match copy::configure(cx, &name, &changed)? {
            Ok(()) => update(cx, |it| {
                it.phase = PreflightPhase::Checking;
                it.set_up_time = Some(cx.view.now.into());
            }),
            Err(cause) => fail(None, Some(format!("The copy could not be set up. {cause}"))),
        };
    }
    let show = |results| run::with_results(cx, &failure, results).checks;
    match verdict::of_run(cx, on_the_copy(cx, gate, record, &failure, &name, &changed))? {
        Verdict::Passed(results) => pass(cx, record, &show(results)),
        Verdict::Failed(results) => fail(Some(results), None),
        Verdict::Running(results) => {
            update(cx, |it| it.checks = show(results))?;
            let waiting = "The change is not live yet. Its checks are running on a preflight copy.";
            verdict::await_run(cx, results, waiting)
        }
        Verdict::Interrupted(results, error) => {
            update(cx, |it| it.checks = show(results))?;
            match verdict::hopeless(error) {
                Some(cause) => fail(Some(results), Some(cause)),
                None => Err(verdict::no_verdict_yet(&error.clone().into()).into()),
            }
        }
    }
}

/// A copy has the engine and at most one assistant. The app's other checks are asked once the change is live.
fn on_the_copy(
    cx: &Context,
    gate: &Gate,
    record: &Preflight,
    failure: &Verification,
    copy: &ResourceName,
    changed: &Live,
) -> CheckRun {
    let copied = [
        Some(preflight_copy::engine_of(&changed.name)),
        preflight_copy::assistant_to_copy(&changed.name, &changed.fields),
    ];
    let is_copied = |name: &ResourceName| {
        copied
            .iter()
            .flatten()
            .any(|it| it.local_path() == name.local_path())
    };
    let all = cx
        .desired()
        .into_iter()
        .flat_map(|desired| gate::check_sets(cx, desired, gate));
    let (mut sets, versions): (Vec<_>, Vec<_>) =
        all.filter(|(set, _)| is_copied(&set.resource)).unzip();
    for set in &mut sets {
        set.copy = Some(preflight_copy::counterpart(copy, &set.resource));
    }
    CheckRun {
        id: RunId {
            revision: digest(&serde_json::json!([copy.local_path(), versions])),
            is_partial: false,
            is_on_a_copy: true,
            stops_early: true,
        },
        spec: RunSpec {
            settled_at: run::settled_at(record.set_up_time, gate),
            trusts_early_failures: false,
            before: run::before(cx, failure, &sets),
            stops_early: true,
            sets,
        },
        has_rollout_slot: true,
        shows_progress: true,
    }
}

/// Goes on once the stored record has this change.
pub fn update(cx: &Context, change: impl FnOnce(&mut Preflight)) -> Flow<()> {
    let mut record = cx.ledger.preflight.clone();
    record.as_mut().map(change);
    cx.record(cx.ledger.with_preflight(record))
}

fn refuse_if_too_large(failure: &Verification) -> Flow<()> {
    let values = failure.replaced.iter().map(|it| &it.value);
    let size: usize = values.map(|it| it.to_string().len()).sum();
    if size <= MAX_REPLACED_BYTES {
        return Ok(());
    }
    Reason::Invalid.end(format!(
        "spec.verify.strategy: the edit replaces {} KiB, and a preflight can hold at most {} KiB in status. Edit \
         fewer fields at once, or use the strategy Live.",
        size >> 10,
        MAX_REPLACED_BYTES >> 10
    ))
}

fn pass(cx: &Context, record: &Preflight, results: &[CheckResult]) -> Flow<()> {
    let passed = Preflight {
        phase: PreflightPhase::Passed,
        checks: results.to_vec(),
        ..record.clone()
    };
    let event =
        EventReason::PreflightPassed.says(format!("Checks passed on a copy: {}.", results.len()));
    cx.announce(cx.ledger.with_preflight(Some(passed)), event)
}

fn reject(cx: &Context, desired: &Desired, record: &Preflight, mut failure: Verification) -> Next {
    failure.checks_digest = Some(desired.checks_digest(&rolled_back::failed_checks(&failure)));
    failure.app_revision = Some(rolled_back::app_revision(cx, &failure));
    failure.last_run_time = Some(cx.view.now.into());
    record::end(&mut failure);
    let event = EventReason::PreflightFailed.says(failure.cause());
    if let Some(stuck) = cx.ledger.unverified() {
        failure = beside_a_stuck_rollback(failure, stuck);
    }
    let over = Preflight {
        phase: PreflightPhase::Over,
        checks: Vec::new(),
        ..record.clone()
    };
    let ledger = cx.ledger.with_preflight(Some(over));
    Next::Record(ledger.with_verification(Some(failure)).into(), Some(event))
}

/// The record stays that of the rollback, and both failures return to the values that it restores.
fn beside_a_stuck_rollback(mut failure: Verification, stuck: &Verification) -> Verification {
    for replaced in &mut failure.replaced {
        if let Some(earlier) = stuck.replaced.iter().find(|it| it.path == replaced.path) {
            *replaced = Replaced {
                tried: replaced.tried.take(),
                ..earlier.clone()
            };
        }
    }
    let mut record = stuck.clone();
    record.held.push(rolled_back::of(&failure));
    record
}
