//! Finding out whether a check fails already, before an edit can be blamed for it.
//!
//! A check that came with an edit that was rolled back has never been asked of the live app. It may pass only with that
//! edit, and would then fail every other edit of the app.

use std::collections::BTreeSet;

use serde_json::json;

use super::verdict::{self, Verdict};
use super::{gate, record, rolled_back, run};
use crate::model::api::{Baseline, Phase, Verification};
use crate::model::json::digest;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::{Context, Flow};

/// The owner and name of each check that an edit of the app has failed, for as long as that edit is rolled back.
fn failed_by_rolled_back_edits(cx: &Context, desired: &Desired) -> BTreeSet<(String, String)> {
    let own = cx
        .ledger
        .verification
        .clone()
        .filter(|_| rolled_back::of_last_failure(cx, desired).is_some());
    let others = gate::others(cx)
        .into_iter()
        .filter(|it| it.rollout.is_rolled_back);
    let others = others.filter_map(|it| Some((&it.key, it.object.status().verification?)));
    let mut found = BTreeSet::new();
    for (key, record) in others.chain(own.map(|it| (&cx.me.key, it))) {
        let owner = |object: &Option<String>| object.clone().unwrap_or_else(|| key.to_string());
        found.extend(
            record
                .failed_checks()
                .map(|it| (owner(&it.object), it.name.clone())),
        );
    }
    found
}

/// Succeeds once each such check has a result on the live app.
pub fn complete(cx: &Context) -> Flow<()> {
    let (Some(desired), Some(gate)) = (cx.desired(), cx.gate()) else {
        return Ok(());
    };
    // A record for no revision holds the baseline of an object that has changed nothing yet.
    let blank = || Verification {
        phase: Phase::Passed,
        ..Verification::default()
    };
    let mut record = cx.ledger.verification.clone().unwrap_or_else(blank);
    let failed = failed_by_rolled_back_edits(cx, desired);
    if failed.is_empty() || record.is_retry || record.is_unverified() {
        return Ok(());
    }
    let mut run = run::on_the_live_app(cx, gate, &record, gate::check_sets(cx, desired, gate));
    let mut known = run.spec.before.clone();
    for set in &mut run.spec.sets {
        let (owner, resource) = (set.owner.to_string(), &set.resource);
        set.verify.suite = None;
        set.verify.checks.retain(|it| {
            failed.contains(&(owner.clone(), it.name.clone()))
                && !known.contains_key(&it.id(resource))
        });
    }
    run.spec.sets.retain(|set| !set.verify.checks.is_empty());
    if run.spec.sets.is_empty() {
        return Ok(());
    }
    run.id.revision = digest(&json!([run.id.revision, failed]));
    (run.id.stops_early, run.spec.stops_early, run.shows_progress) = (false, false, false);
    match verdict::of_run(cx, run)? {
        Verdict::Passed(results) | Verdict::Failed(results) => known.extend(results.passes.clone()),
        Verdict::Running(results) => {
            return verdict::await_run(
                cx,
                results,
                "The change is not live yet. deop first asks which checks fail already.",
            );
        }
        // The edit's own checks will meet the same refusal.
        Verdict::Interrupted(..) => return Ok(()),
    }
    record.baseline = Some(Baseline::new(cx.view.now.into(), &known));
    record::store(cx, record)
}
