//! Running an object's own checks when it has changed nothing. A failure is then only reported.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::gate::{self, Gate};
use super::verdict::{self, Verdict};
use super::{rolled_back, run};
use crate::model::api::{Phase, Verification};
use crate::model::json::digest;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::{CachedObject, Context, EventReason, Flow};

/// Each object waits up to a tenth longer, so that those of one commit drift apart.
pub fn next_run(cached: &CachedObject, record: &Verification, gate: &Gate) -> Option<Timestamp> {
    let every = gate
        .every
        .filter(|_| matches!(record.phase, Phase::Passed | Phase::Failed))?;
    let share =
        u32::from_str_radix(&digest(&json!(cached.object.uid()))[..2], 16).unwrap_or_default();
    let last = record.last_run_time.unwrap_or_default().timestamp();
    last.checked_add(every + every / 2560 * share).ok()
}

fn is_due(cx: &Context, record: &Verification, gate: &Gate) -> bool {
    let own = cx.me.key.to_string();
    let has_found_a_failure = |other: &&CachedObject| {
        other.rollout.failing.contains(&own) && other.rollout.last_run_time > record.last_run_time
    };
    next_run(cx.me, record, gate).is_some_and(|due| due <= cx.started)
        || (record.phase == Phase::Passed && gate::others(cx).iter().any(has_found_a_failure))
}

/// The object keeps its condition while the checks run.
pub fn run(cx: &Context, desired: &Desired, record: &Verification) -> Flow<()> {
    let gate = cx
        .gate()
        .filter(|_| desired.verify.is_some() && !cx.is_plan());
    let Some(gate) = gate.filter(|it| is_due(cx, record, it)) else {
        return Ok(());
    };
    // What an edit that is being judged does to the answers is not the app's state.
    if gate::others(cx).iter().any(|it| it.rollout.is_provisional) {
        return Ok(());
    }
    let mut sets = gate::check_sets(cx, desired, gate);
    sets.retain(|(set, _)| set.owner == cx.me.key);
    let mut run = run::on_the_live_app(cx, gate, record, sets);
    run.id.revision = digest(&json!([run.id.revision, record.last_run_time]));
    run.shows_progress = false;
    let results = match verdict::of_run(cx, run)? {
        Verdict::Passed(results) | Verdict::Failed(results) => results,
        Verdict::Running(_) => return Ok(()),
        Verdict::Interrupted(_, error) => {
            return Err(verdict::no_verdict_yet(&error.clone().into()).into());
        }
    };
    let mut after = run::with_results(cx, record, results);
    after.last_run_time = Some(cx.view.now.into());
    after.baseline = run::baseline(cx, results);
    after.no_verdict = None;
    after.run = None;
    after.phase = if after.has_own_failure() {
        Phase::Failed
    } else {
        Phase::Passed
    };
    if after.held.is_empty() {
        after.app_revision = Some(rolled_back::app_revision(cx, &after));
    }
    let event = (after.phase != record.phase).then(|| match after.phase {
        Phase::Passed => EventReason::ChecksRecovered.says("The checks pass again."),
        _ => EventReason::ChecksDegraded
            .says(format!("With no change of this object: {}", after.cause())),
    });
    cx.announce(cx.ledger.with_verification(Some(after)), event)
}
