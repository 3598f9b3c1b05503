//! Trying an edit on a copy of the app. Only one that passes there is sent.

use super::verdict::{self, Verdict};
use super::{earlier, holds, record, shadow};
use crate::model::api::problem::Reason;
use crate::model::api::rollout::{Phase, Preflight, PreflightPhase, Replaced, Verification};
use crate::model::api::verify::{CheckResult, Verify};
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Change, Desired, Patch};
use crate::reconcile::lifecycle::notice::Topic;
use crate::reconcile::lifecycle::situation::{Flow, Next, Situation};
use crate::reconcile::lifecycle::step::{CheckRun, RunId};
use crate::reconcile::preflight_copy;

/// A failure must fit into status, beside the spec, or the copy could never be recorded as gone.
const MAX_REPLACED_BYTES: usize = 512 << 10;

/// The preflight of exactly this goal, unless it is over.
fn current<'a>(s: &Situation<'a>, goal: &Desired) -> Option<&'a Preflight> {
    let record = s.ledger.preflight.as_ref()?;
    (record.revision == goal.revision() && record.phase != PreflightPhase::Over).then_some(record)
}

/// Whether a preflight, or the deletion of its copy, stands between an edit and Google.
pub fn is_due(s: &Situation, goal: &Desired) -> bool {
    let is_done = current(s, goal)
        .is_some_and(|it| it.phase == PreflightPhase::Passed && it.engine.is_none());
    goal.verify.as_ref().is_some_and(Verify::preflights) && !is_done
}

/// Whether the record still serves an edit that is waiting to be sent.
pub fn is_needed(s: &Situation, wanted: &Desired) -> bool {
    if s.ledger.preflight.is_none() || !s.manages() {
        return false;
    }
    let goal = holds::enforced(s, wanted);
    let is_useful =
        |record: &Preflight| record.phase != PreflightPhase::Passed || record.engine.is_none();
    current(s, &goal).is_some_and(is_useful) && goal.is_edited_since(s.ledger)
}

pub fn is_overdue(s: &Situation, goal: &Desired) -> bool {
    let running = s
        .ledger
        .preflight
        .as_ref()
        .filter(|it| it.phase.is_running());
    running
        .zip(goal.verify.as_ref())
        .is_some_and(|(it, verify)| record::is_overdue(s, &it.since, verify))
}

/// Succeeds once the changes have passed on a copy, and that is gone.
pub fn run(s: &Situation, goal: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let (Some(resolved), Some(verify)) = (&s.facts.resolved, &goal.verify) else {
        return Ok(());
    };
    let wanted = &resolved.desired;
    verdict::judge_unproven(s, wanted)?;
    let failure = Verification {
        phase: Phase::PreflightFailed,
        replaced: earlier::replaced_by(s, goal, changes),
        ..record::fresh(s, wanted)
    };
    let mut fields = Patch::new(goal, &live.fields, changes).applied_to(s.kind, &live.fields);
    goal.fill_hidden(&mut fields);
    let changed = Live {
        name: live.name.clone(),
        fields,
    };
    let Some(record) = current(s, goal) else {
        shadow::remove(s)?;
        refuse_if_too_large(&failure)?;
        return shadow::create(s, goal.revision(), &changed);
    };
    if record.phase == PreflightPhase::Passed {
        return shadow::remove(s);
    }
    let fail = |checks: &[CheckResult], no_verdict| {
        let failure = Verification {
            checks: checks.to_vec(),
            no_verdict,
            ..failure.clone()
        };
        Err(hold(s, wanted, record, failure))
    };
    if is_overdue(s, goal) {
        return fail(&record.checks, Some(verdict::too_late(s, verify)));
    }
    let name = shadow::await_engine(s, record)?;
    if record.phase == PreflightPhase::Copying {
        return match shadow::furnish(s, &name, &changed)? {
            Ok(()) => store(
                s,
                Preflight {
                    phase: PreflightPhase::Checking,
                    ..record.clone()
                },
            ),
            Err(refusal) => fail(
                &[],
                Some(format!("The copy could not be set up. {refusal}")),
            ),
        };
    }
    let run = CheckRun {
        id: RunId {
            revision: record.revision.clone(),
            resource: preflight_copy::counterpart(&name, &live.name),
            is_partial: false,
        },
        reasoning_engine: goal.reasoning_engine.clone(),
        verify: verify.clone(),
        results: record.checks.clone(),
        has_turn: true,
    };
    match verdict::await_run(
        s,
        run,
        "The change is not live yet. Its checks are running on a preflight copy.",
    )? {
        Verdict::Passed(results) => pass(s, record, results),
        Verdict::Failed(results) => fail(results, None),
        Verdict::Interrupted(results, error) => {
            store(
                s,
                Preflight {
                    checks: results.to_vec(),
                    ..record.clone()
                },
            )?;
            match verdict::hopeless(error) {
                Some(cause) => fail(results, Some(cause)),
                None => Err(verdict::no_verdict_yet(&error.clone().into()).into()),
            }
        }
    }
}

pub fn store(s: &Situation, record: Preflight) -> Flow<()> {
    s.record(s.ledger.with_preflight(Some(record)))
}

fn refuse_if_too_large(failure: &Verification) -> Flow<()> {
    let size: usize = failure
        .replaced
        .iter()
        .map(|it| it.value.to_string().len())
        .sum();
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

fn pass(s: &Situation, record: &Preflight, results: &[CheckResult]) -> Flow<()> {
    let passed = Preflight {
        phase: PreflightPhase::Passed,
        checks: results.to_vec(),
        ..record.clone()
    };
    let notice =
        Topic::PreflightPassed.says(format!("Checks passed on a copy: {}.", results.len()));
    s.announce(s.ledger.with_preflight(Some(passed)), notice)
}

fn hold(s: &Situation, wanted: &Desired, record: &Preflight, mut failure: Verification) -> Next {
    failure.checks_digest = Some(wanted.checks_digest(&holds::failed_checks(&failure)));
    let notice = Topic::PreflightFailed.says(failure.cause());
    if let Some(stuck) = s.ledger.unproven() {
        failure = beside_a_stuck_rollback(failure, stuck);
    }
    let over = Preflight {
        phase: PreflightPhase::Over,
        checks: Vec::new(),
        ..record.clone()
    };
    let ledger = s
        .ledger
        .with_preflight(Some(over))
        .with_verification(Some(failure));
    Next::Record(ledger.into(), Some(notice))
}

/// The rollback keeps the record, and its values are the ones to hold.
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
    record.held.push(holds::of(&failure));
    record
}
