//! How `status.verification` follows the manifest and the writes.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{last_good, rolled_back};
use crate::model::api::status::Status;
use crate::model::api::{Phase, Replaced, Time, Verification, Verify};
use crate::model::app_limits::refused_change;
use crate::reconcile::diff::{Change, Desired};
use crate::reconcile::lifecycle::{Context, Flow};

/// The record, if it is about the manifest as it is now.
pub fn current<'a>(cx: &Context<'a>, desired: &Desired) -> Option<&'a Verification> {
    let record = cx.ledger.verification.as_ref()?;
    let is_released =
        record.phase.is_rolled_back() && rolled_back::of_last_failure(cx, desired).is_none();
    (cx.manages() && record.revision == desired.revision() && !is_released).then_some(record)
}

pub fn store(cx: &Context, record: Verification) -> Flow<()> {
    cx.record(cx.ledger.with_verification(Some(record)))
}

/// A record for the manifest with no results yet, and nothing to return to.
pub fn fresh(cx: &Context, desired: &Desired) -> Verification {
    let earlier = cx.ledger.verification.as_ref();
    Verification {
        revision: desired.revision(),
        held: rolled_back::all(cx, desired),
        kept: earlier.map_or(Vec::new(), |it| it.kept.clone()),
        ..Verification::default()
    }
}

/// An unverified edit answers to the checks that the manifest has now, even if the rest of it can't be applied.
pub fn follow_manifest(cx: &Context, desired: &Desired) -> Flow<()> {
    if !cx.manages() {
        return Ok(());
    }
    let Some(verify) = &desired.verify else {
        return cx.record(cx.ledger.with_verification(None));
    };
    let Some(record) = cx.ledger.unverified() else {
        return Ok(());
    };
    if record.phase == Phase::RollingBack && verify.rolls_back() {
        return Ok(());
    }
    let mut followed = record.clone();
    if record.revision != desired.revision() {
        followed = fresh(cx, desired);

        if verify.rolls_back() {
            followed.replaced.clone_from(&record.replaced);
        }
    }
    followed.unverified_since = record.unverified_since.or(Some(cx.started.into()));
    store(cx, followed)
}

/// The record once Google has the manifest, but for edits that are rolled back. Its checks are then due.
fn begin(cx: &Context, desired: &Desired, verify: &Verify, changes: &[Change]) -> Verification {
    let mut record = fresh(cx, desired);
    let earlier = cx.ledger.verification.as_ref();
    let unverified = earlier.filter(|it| it.is_unverified());
    if verify.rolls_back() {
        let goal = rolled_back::enforced(cx, desired);
        record.replaced = unverified.map_or(Vec::new(), |it| it.replaced.clone());
        record.replaced.extend(newly_replaced(cx, &goal, changes));
        for replaced in &mut record.replaced {
            replaced.tried = Some(desired.digest_at(&replaced.path));
        }
    }
    // Further edits don't stop the clock, or a stream of them could keep the first one live for good.
    let running = unverified.filter(|earlier| earlier.phase == Phase::Pending);
    record.unverified_since = running.and_then(|earlier| earlier.unverified_since);
    if !record.replaced.is_empty() || changes.iter().any(|change| change.is_unsent(cx.ledger)) {
        record.unverified_since.get_or_insert(cx.started.into());
    }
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
    Some(begin(cx, desired, desired.verify.as_ref()?, changes))
}

/// A resource that is made again still has the earlier values to return to.
pub fn after_create(cx: &Context) -> Option<Verification> {
    let desired = cx.desired()?;
    let earlier = cx.ledger.verification.as_ref()?;
    if current(cx, desired).is_some_and(|record| record.phase.is_rolled_back()) {
        return Some(earlier.clone());
    }
    Some(begin(cx, desired, desired.verify.as_ref()?, &[]))
}

/// Runs when a read shows that Google matches. The console may have made the manifest's edit first.
pub fn note_match(cx: &Context, goal: &Desired) -> Flow<()> {
    let Some(desired) = cx.desired() else {
        return Ok(());
    };
    let Some(verify) = &desired.verify else {
        return Ok(());
    };
    let has_unseen_edits = verify.rolls_back() && !newly_replaced(cx, goal, &[]).is_empty();
    // Google has at last kept a value that it lacked when the checks passed.
    let is_late = cx.retry_state.mismatched && cx.observed.wrote && cx.observed.checked.is_none();
    let stands = |record: &Verification| !(is_late && record.phase == Phase::Passed);
    if current(cx, desired).is_some_and(stands) && !has_unseen_edits {
        return Ok(());
    }
    store(cx, begin(cx, desired, verify, &[]))
}

pub fn is_overdue(cx: &Context, since: &Time, verify: &Verify) -> bool {
    since.left_of(verify.timeout(), cx.started).is_none()
}

/// How long until an edit is undone, or a preflight given up, for want of a verdict.
pub fn deadline(record: &Status, verify: &Verify, now: Timestamp) -> Option<Duration> {
    let edit = record.unverified().filter(|it| it.phase == Phase::Pending);
    let preflight = record.preflight.as_ref().filter(|it| it.phase.is_running());
    let since = edit
        .and_then(|it| it.unverified_since.as_ref())
        .or(preflight.map(|it| &it.since))?;
    Some(since.left_of(verify.timeout(), now).unwrap_or_default())
}
