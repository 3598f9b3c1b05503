//! How `status.verification` follows the manifest and the writes.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::gate::{self, Gate};
use super::{last_good, rolled_back, run};
use crate::model::api::status::Status;
use crate::model::api::{Phase, Replaced, Time, Verification};
use crate::model::app_limits::refused_change;
use crate::model::json::digest;
use crate::reconcile::diff::{Cause, Change, Desired};
use crate::reconcile::lifecycle::{Context, Flow, Ledger};
use crate::reconcile::migration;

const PASSED_REVISIONS: usize = 10;

/// The record, if it is about the manifest as it is now.
pub fn current<'a>(cx: &Context<'a>, desired: &Desired) -> Option<&'a Verification> {
    let record = cx.ledger.verification.as_ref()?;
    let is_released =
        record.phase.is_rolled_back() && rolled_back::of_last_failure(cx, desired).is_none();
    (cx.makes_changes() && record.revision == desired.revision() && !is_released).then_some(record)
}

pub fn store(cx: &Context, record: Verification) -> Flow<()> {
    cx.record(cx.ledger.with_verification(Some(record)))
}

/// A record for the manifest with no results yet, and nothing to return to.
pub fn fresh(cx: &Context, desired: &Desired) -> Verification {
    let earlier = cx.ledger.verification.clone().unwrap_or_default();
    let sets = cx
        .gate()
        .map(|it| gate::check_sets(cx, desired, it))
        .unwrap_or_default();
    let own_set = sets
        .iter()
        .map(|(set, _)| set)
        .find(|it| it.owner == cx.me.key);
    let revision = desired.revision();
    let mut record = Verification {
        baseline: migration::baseline(&earlier, own_set),
        is_retry: earlier.is_retry && earlier.revision == revision,
        follows_rollback: gate::others(cx).iter().any(|it| it.rollout.is_rolled_back),
        revision,
        held: rolled_back::all(cx, desired),
        kept: earlier.kept,
        last_passed: earlier.last_passed,
        passed_revisions: earlier.passed_revisions,
        app_revision: earlier.app_revision,
        last_run_time: earlier.last_run_time,
        ..Verification::default()
    };
    let applied = digest(&json!(cx.ledger.applied_digests));
    if earlier.phase == Phase::Passed && !record.passed_revisions.contains(&applied) {
        record.passed_revisions.insert(0, applied);
        record.passed_revisions.truncate(PASSED_REVISIONS);
    }
    record
}

/// The ledger at the end of a freeze. What is live is judged afresh, since a rollback that was due would undo a fix.
pub fn resumed(cx: &Context) -> Ledger {
    let (mut verification, mut preflight) =
        (cx.ledger.verification.clone(), cx.ledger.preflight.clone());
    if let Some(record) = verification.as_mut().filter(|it| it.is_unverified()) {
        record.phase = Phase::Pending;
        record.unverified_since = Some(cx.started.into());
        (record.deadline, record.no_verdict, record.was_settled) = (None, None, false);
    }
    if let Some(record) = &mut preflight {
        (record.since, record.deadline) = (cx.started.into(), None);
    }
    cx.ledger
        .with_verification(verification)
        .with_preflight(preflight)
}

/// Drops what only a change with no verdict needs.
pub fn end(record: &mut Verification) {
    record.unverified_since = None;
    record.deadline = None;
    record.is_retry = false;
    record.follows_rollback = false;
    record.was_settled = false;
}

/// Whether the edit is undone if it gets no verdict. A return to values that have passed is often the fix for an
/// incident, so only a failure undoes that.
pub fn may_give_up(cx: &Context, desired: &Desired, record: &Verification) -> bool {
    let goal = rolled_back::enforced(cx, desired);
    let digests = BTreeMap::from_iter(goal.fields.iter().map(|(path, it)| (path, &it.digest)));
    !record.replaced.is_empty() && !record.passed_revisions.contains(&digest(&json!(digests)))
}

/// An unverified edit answers to the checks that the app has now, even if the rest of the manifest can't be applied.
pub fn follow_manifest(cx: &Context, desired: &Desired) -> Flow<()> {
    if !cx.makes_changes() {
        return Ok(());
    }
    let Some(gate) = cx.gate() else {
        // The object whose checks have refused an edit may only be between two names.
        let by_another = |it: &Verification| {
            it.failed_checks().any(|it| it.object.is_some())
                || it.failed_suite().is_some_and(|it| it.object.is_some())
        };
        if current(cx, desired).is_some_and(|it| it.phase.is_rolled_back() && by_another(it)) {
            return Ok(());
        }
        return cx.record(cx.ledger.with_verification(None));
    };
    let Some(record) = cx.ledger.unverified() else {
        return Ok(());
    };
    if record.phase == Phase::RollingBack && gate.rolls_back {
        return Ok(());
    }
    let mut followed = record.clone();
    // What is live has passed before, so a further edit starts from there, and not from what that return replaced.
    let is_back = record.phase == Phase::Pending
        && cx.ledger.pending_update.is_none()
        && cx.ledger.pending_operation.is_none()
        && record
            .passed_revisions
            .contains(&digest(&json!(cx.ledger.applied_digests)));
    if is_back && record.revision != desired.revision() && !cx.observed.is_blocked() {
        return store(cx, fresh(cx, desired));
    }
    if record.revision != desired.revision() || (!gate.rolls_back && !record.replaced.is_empty()) {
        followed = fresh(cx, desired);
        if gate.rolls_back {
            followed.replaced.clone_from(&record.replaced);
        }
    }
    if followed != *record || record.unverified_since.is_none() {
        start_the_clock(cx, gate, &mut followed, record.unverified_since);
    }
    store(cx, followed)
}

fn start_the_clock(
    cx: &Context,
    gate: &Gate,
    record: &mut Verification,
    running_since: Option<Time>,
) {
    let since = running_since.unwrap_or(cx.started.into());
    record.unverified_since = Some(since);
    record.deadline = gate.deadline(since);
}

/// The record once Google has the manifest, but for edits that are rolled back. Its checks are then due.
fn begin(cx: &Context, desired: &Desired, gate: &Gate, changes: &[Change]) -> Verification {
    let mut record = fresh(cx, desired);
    let earlier = cx.ledger.verification.as_ref();
    let unverified = earlier.filter(|it| it.is_unverified());
    let mut replaced = newly_replaced(cx, &rolled_back::enforced(cx, desired), changes);
    let passed = |path: &String| {
        record
            .last_passed
            .iter()
            .find(|it| it.path == *path)
            .cloned()
    };
    if gate.rolls_back {
        replaced = Vec::from_iter(
            replaced
                .into_iter()
                .map(|it| passed(&it.path).unwrap_or(it)),
        );
        record.replaced = unverified.map_or(Vec::new(), |it| it.replaced.clone());
        record.replaced.extend(replaced);
        for replaced in &mut record.replaced {
            replaced.tried = Some(desired.digest_at(&replaced.path));
        }
    } else if cx.kind.is_reversible() {
        replaced.retain(|it| passed(&it.path).is_none());
        record.last_passed.extend(replaced);
        last_good::drop_if_too_large(&mut record.last_passed);
    }
    // Further edits don't stop the clock, or a stream of them could keep the first one live for good.
    let running = unverified
        .filter(|it| it.phase == Phase::Pending)
        .and_then(|it| it.unverified_since);
    let has_edits = changes.iter().any(|change| change.is_unsent(cx.ledger));
    if running.is_some() || !record.replaced.is_empty() || has_edits {
        start_the_clock(cx, gate, &mut record, running);
    }
    let written = cx.ledger.last_change.as_ref().map(|it| it.time);
    let only_edits = has_edits && changes.iter().all(|change| change.cause == Cause::Edit);
    record.was_settled =
        only_edits && unverified.is_none() && run::settled_at(written, gate) <= cx.started;
    record
}

/// After several edits with no verdict, a rollback returns to the values before the first.
fn newly_replaced(cx: &Context, goal: &Desired, changes: &[Change]) -> Vec<Replaced> {
    let mut replaced = last_good::replaced_by(cx, goal, changes);
    // Google would refuse a whole rollback for one value that it can't return to.
    replaced.retain(|earlier| {
        let edited = goal.fields.get(&earlier.path);
        edited.is_none_or(|it| refused_change(&earlier.path, &it.value, &earlier.value).is_none())
    });
    let record = cx.ledger.verification.as_ref();
    if let Some(record) = record.filter(|it| it.is_unverified()) {
        replaced.retain(|new| record.replaced.iter().all(|known| known.path != new.path));
    }
    replaced
}

/// Where the rollout stands once these changes are sent.
pub fn after_update(cx: &Context, changes: &[Change]) -> Option<Verification> {
    let desired = cx.desired()?;
    let has_edits = changes.iter().any(|change| change.is_unsent(cx.ledger));
    let is_held = current(cx, desired).is_some_and(|record| record.phase.is_rolled_back());
    // Such a repair restores values that have had their checks.
    if !has_edits && (is_held || !cx.observed.is_unhindered()) {
        return cx.ledger.verification.clone();
    }
    Some(begin(cx, desired, cx.gate()?, changes))
}

/// A resource that is made again still has the earlier values to return to.
pub fn after_create(cx: &Context) -> Option<Verification> {
    let (desired, gate) = (cx.desired()?, cx.gate()?);
    let rolled_back = current(cx, desired).filter(|record| record.phase.is_rolled_back());
    // An object with checks of its own gets its record at the first read, which keeps its first create small.
    let needs_one = cx.ledger.verification.is_some() || desired.verify.is_none();
    rolled_back
        .cloned()
        .or_else(|| needs_one.then(|| begin(cx, desired, gate, &[])))
}

/// A record for no revision, so that the checks begin once the documents can be found.
pub fn after_import(cx: &Context) -> Option<Verification> {
    let record = cx
        .gate()
        .and(cx.desired())
        .map(|desired| fresh(cx, desired))?;
    Some(Verification {
        revision: String::new(),
        phase: Phase::Passed,
        ..record
    })
}

/// Runs when a read shows that Google matches. The console may have made the manifest's edit first.
pub fn note_match(cx: &Context, goal: &Desired) -> Flow<()> {
    let (Some(desired), Some(gate)) = (cx.desired(), cx.gate()) else {
        return Ok(());
    };
    let has_unseen_edits = gate.rolls_back && !newly_replaced(cx, goal, &[]).is_empty();
    // Google has at last kept a value that it lacked when the checks passed.
    let is_late = cx.retry_state.mismatched && cx.observed.wrote && cx.observed.checked.is_none();
    let stands = |record: &Verification| !(is_late && record.phase == Phase::Passed);
    // Other objects' checks judge only what this one changes.
    let has_changed_nothing = desired.verify.is_none() && cx.ledger.verification.is_none();
    if has_changed_nothing || (current(cx, desired).is_some_and(stands) && !has_unseen_edits) {
        return Ok(());
    }
    store(cx, begin(cx, desired, gate, &[]))
}

pub fn is_overdue(cx: &Context, since: &Time, gate: &Gate) -> bool {
    since.left_of(gate.timeout, cx.started).is_none()
}

/// How long until an edit is undone, or a preflight given up, for want of a verdict.
pub fn deadline(record: &Status, gate: &Gate, now: Timestamp) -> Option<Duration> {
    let edit = record.unverified().filter(|it| it.phase == Phase::Pending);
    let preflight = record.preflight.as_ref().filter(|it| it.phase.is_running());
    let since = edit
        .and_then(|it| it.unverified_since.as_ref())
        .or(preflight.map(|it| &it.since))?;
    Some(since.left_of(gate.timeout, now).unwrap_or_default())
}
