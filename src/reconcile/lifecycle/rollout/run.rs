//! What a run of the checks is given, and what status keeps of its results.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::app::RolloutSummary;
use super::gate::{self, Gate};
use crate::model::api::{Baseline, Passes, SuiteVerdict, Time, Verification};
use crate::model::checks::{CheckSet, Grade, RunResults, RunSpec};
use crate::model::json::digest;
use crate::reconcile::lifecycle::{CheckRun, Context, RunId};
use crate::reconcile::migration;

/// A data store may be in hundreds of apps, and status has room for only so many of their results.
const MAX_RESULTS: usize = 100;
const MAX_BASELINE: usize = 20_000;

/// A stored time is cut to the second, so the write may have been up to a second later.
pub fn settled_at(written: Option<Time>, gate: &Gate) -> Timestamp {
    let wait = gate.settle + std::time::Duration::from_secs((!gate.settle.is_zero()).into());
    written
        .and_then(|it| it.timestamp().checked_add(wait).ok())
        .unwrap_or_default()
}

/// A run on the live app as it is now. Any write in the app gives it another id.
pub fn on_the_live_app(
    cx: &Context,
    gate: &Gate,
    record: &Verification,
    sets: Vec<(CheckSet, String)>,
) -> CheckRun {
    let (others, own) = (gate::others(cx), RolloutSummary::of(cx.ledger, None));
    let summaries = others
        .iter()
        .map(|it| (&it.key, &it.rollout))
        .chain([(&cx.me.key, &own)]);
    let state = BTreeSet::from_iter(summaries.map(|(key, it)| {
        let is_undone = it.phase.is_some_and(|phase| phase.is_rolled_back());
        (
            key.to_string(),
            it.written,
            &it.revision,
            &it.applied,
            is_undone,
        )
    }));
    let written_by_others = others.iter().filter_map(|it| it.rollout.written).max();
    let is_alone = |since: Time| settled_at(written_by_others, gate) <= since.timestamp();
    let (sets, versions): (Vec<_>, Vec<_>) = sets.into_iter().unzip();
    let stops_early = !record.replaced.is_empty();
    CheckRun {
        id: RunId {
            revision: digest(&json!([versions, state])),
            is_partial: (cx.retry_state.mismatched && !cx.observed.matched())
                || cx.ledger.pending_update.is_some(),
            is_on_a_copy: false,
            stops_early,
        },
        spec: RunSpec {
            settled_at: settled_at(written_by_others.max(own.written), gate),
            trusts_early_failures: record.was_settled
                && record.unverified_since.is_some_and(is_alone),
            before: before(cx, record, &sets),
            stops_early,
            sets,
        },
        has_rollout_slot: record.is_unverified(),
        shows_progress: true,
    }
}

/// Whether the change edits a field again that an earlier one, which was only reported, has broken.
pub fn revisits_a_failure(record: &Verification) -> bool {
    let is_edited = |path: &String| record.replaced.iter().any(|it| it.path == *path);
    record.last_passed.iter().any(|it| is_edited(&it.path))
}

/// The latest result that any object of the app has for each check and case.
pub fn before(cx: &Context, record: &Verification, sets: &[CheckSet]) -> Passes {
    let of_others = gate::others(cx)
        .into_iter()
        .filter(|it| it.rollout.phase.is_some());
    let of_others = of_others.filter_map(|it| {
        let set = sets.iter().find(|set| set.owner == it.key);
        migration::baseline(&it.object.status().verification?, set)
    });
    let baselines = of_others.chain(record.baseline.clone());
    // Within one second, a failure may have come before the pass, and must excuse nothing then.
    let mut all = Vec::new();
    for baseline in baselines {
        all.extend(
            baseline
                .passes()
                .map(|(id, grade)| (baseline.time, Reverse(grade), id)),
        );
    }
    all.sort();
    let mut latest = Passes::from_iter(all.into_iter().map(|(_, grade, id)| (id, grade.0)));
    latest.retain(|_, grade| *grade == Grade::Passed || !revisits_a_failure(record));
    latest
}

/// The record with these results. What another namespace's app has answered is not this object's to show.
pub fn with_results(cx: &Context, record: &Verification, results: &RunResults) -> Verification {
    let own = cx.me.key.to_string();
    let neighbours = BTreeSet::from_iter(
        gate::others(cx)
            .into_iter()
            .filter(|it| it.key.namespace == cx.me.key.namespace)
            .map(|it| it.key.to_string()),
    );
    let mut record = record.clone();
    record.checks = results.checks.clone();
    for check in &mut record.checks {
        check.object.take_if(|it| *it == own);
        if check
            .object
            .as_ref()
            .is_some_and(|it| !neighbours.contains(it))
        {
            check.excerpt.clear();
            check.message = if check.passed {
                ""
            } else {
                "missed what the check expects"
            }
            .into();
        }
    }
    if record.checks.len() > MAX_RESULTS {
        record
            .checks
            .sort_by_key(|it| (it.passed, it.failed_before, it.object.is_some()));
        record.checks.truncate(MAX_RESULTS);
    }
    let mut suites = results.suites.clone();
    suites
        .iter_mut()
        .for_each(|suite| drop(suite.object.take_if(|it| *it == own)));
    record.suite = suites.into_iter().min_by_key(|it| {
        (
            it.verdict != SuiteVerdict::Failed,
            it.failed_before,
            it.object.is_some(),
        )
    });
    record
}

/// For a run whose changes stay live.
pub fn baseline(cx: &Context, results: &RunResults) -> Option<Baseline> {
    (results.passes.len() <= MAX_BASELINE)
        .then(|| Baseline::new(cx.view.now.into(), &results.passes))
}
