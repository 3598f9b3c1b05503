//! How `status.verification` follows the manifest and the writes.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::{earlier, holds};
use crate::model::api::rollout::{Phase, Replaced, Verification};
use crate::model::api::status::Status;
use crate::model::api::time::{self, stamp};
use crate::model::api::verify::Verify;
use crate::reconcile::diff::{Change, Desired};
use crate::reconcile::lifecycle::situation::{Flow, Situation};

/// The record, if it is about the manifest as it is now.
pub fn current<'a>(s: &Situation<'a>, wanted: &Desired) -> Option<&'a Verification> {
    let record = s.ledger.verification.as_ref()?;
    let is_released = record.phase.holds_back() && holds::of_last_failure(s, wanted).is_none();
    (s.manages() && record.revision == wanted.revision() && !is_released).then_some(record)
}

pub fn store(s: &Situation, record: Verification) -> Flow<()> {
    s.record(s.ledger.with_verification(Some(record)))
}

/// A record for the manifest with no results yet, and nothing to return to.
pub fn fresh(s: &Situation, wanted: &Desired) -> Verification {
    let earlier = s.ledger.verification.as_ref();
    Verification {
        revision: wanted.revision(),
        held: holds::all(s, wanted),
        kept: earlier
            .map(|record| record.kept.clone())
            .unwrap_or_default(),
        ..Verification::default()
    }
}

/// An unproven edit answers to the checks that the manifest has now, even if the rest of it can't be applied.
pub fn follow_manifest(s: &Situation, wanted: &Desired) -> Flow<()> {
    if !s.manages() {
        return Ok(());
    }
    let Some(verify) = &wanted.verify else {
        return s.record(s.ledger.with_verification(None));
    };
    let Some(record) = s.ledger.unproven() else {
        return Ok(());
    };
    if record.phase == Phase::RollingBack && verify.rolls_back() {
        return Ok(());
    }
    let mut followed = record.clone();
    if record.revision != wanted.revision() {
        followed = fresh(s, wanted);
        followed.unproven_since.clone_from(&record.unproven_since);
        if verify.rolls_back() {
            followed.replaced.clone_from(&record.replaced);
        }
    }
    followed
        .unproven_since
        .get_or_insert_with(|| stamp(s.started));
    store(s, followed)
}

/// The record once Google has all of the manifest but what is held: its checks are due.
fn begin(s: &Situation, wanted: &Desired, verify: &Verify, changes: &[Change]) -> Verification {
    let mut record = fresh(s, wanted);
    let unproven = s
        .ledger
        .verification
        .as_ref()
        .filter(|earlier| earlier.is_unproven());
    if verify.rolls_back() {
        let goal = holds::enforced(s, wanted);
        record.replaced = unproven
            .map(|earlier| earlier.replaced.clone())
            .unwrap_or_default();
        record.replaced.extend(newly_replaced(s, &goal, changes));
        for replaced in &mut record.replaced {
            replaced.tried = Some(wanted.digest_at(&replaced.path));
        }
    }
    // Further edits don't stop the clock, or a stream of them could keep the first one live for good.
    let running = unproven.filter(|earlier| earlier.phase == Phase::Pending);
    record.unproven_since = running.and_then(|earlier| earlier.unproven_since.clone());
    if !record.replaced.is_empty() || changes.iter().any(|change| change.is_unsent(s.ledger)) {
        record
            .unproven_since
            .get_or_insert_with(|| stamp(s.started));
    }
    record
}

/// After several edits with no verdict, a rollback returns to the values before the first.
fn newly_replaced(s: &Situation, goal: &Desired, changes: &[Change]) -> Vec<Replaced> {
    let mut replaced = earlier::replaced_by(s, goal, changes);
    if let Some(record) = s
        .ledger
        .verification
        .as_ref()
        .filter(|record| record.is_unproven())
    {
        replaced.retain(|new| record.replaced.iter().all(|known| known.path != new.path));
    }
    replaced
}

/// Where the rollout stands once these changes are sent.
pub fn after_update(s: &Situation, changes: &[Change]) -> Option<Verification> {
    let wanted = &s.facts.resolved.as_ref()?.desired;
    let has_edits = changes.iter().any(|change| change.is_unsent(s.ledger));
    let is_held = current(s, wanted).is_some_and(|record| record.phase.holds_back());
    // Such a repair restores values that have had their checks.
    if !has_edits && (is_held || !s.facts.is_unhindered()) {
        return s.ledger.verification.clone();
    }
    Some(begin(s, wanted, wanted.verify.as_ref()?, changes))
}

/// A resource that is made again still has the earlier values to return to.
pub fn after_create(s: &Situation) -> Option<Verification> {
    let wanted = &s.facts.resolved.as_ref()?.desired;
    let earlier = s.ledger.verification.as_ref()?;
    if current(s, wanted).is_some_and(|record| record.phase.holds_back()) {
        return Some(earlier.clone());
    }
    Some(begin(s, wanted, wanted.verify.as_ref()?, &[]))
}

/// Runs when a read shows that Google matches. The console may have made the manifest's edit first.
pub fn note_match(s: &Situation, goal: &Desired) -> Flow<()> {
    let Some(wanted) = s.facts.resolved.as_ref().map(|resolved| &resolved.desired) else {
        return Ok(());
    };
    let Some(verify) = &wanted.verify else {
        return Ok(());
    };
    let has_unseen_edits = verify.rolls_back() && !newly_replaced(s, goal, &[]).is_empty();
    // Google has at last kept a value that it lacked when the checks passed.
    let is_late = s.memory.mismatched && s.facts.wrote && s.facts.checked.is_none();
    let stands = |record: &Verification| !(is_late && record.phase == Phase::Passed);
    if current(s, wanted).is_some_and(stands) && !has_unseen_edits {
        return Ok(());
    }
    store(s, begin(s, wanted, verify, &[]))
}

pub fn is_overdue(s: &Situation, since: &str, verify: &Verify) -> bool {
    time::left(time::parse(since), verify.timeout(), s.started).is_none()
}

/// How long until an edit is undone, or a preflight given up, for want of a verdict.
pub fn deadline(record: &Status, verify: &Verify, now: Timestamp) -> Option<Duration> {
    let edit = record.unproven().filter(|it| it.phase == Phase::Pending);
    let preflight = record.preflight.as_ref().filter(|it| it.phase.is_running());
    let since = edit
        .and_then(|it| it.unproven_since.as_ref())
        .or(preflight.map(|it| &it.since))?;
    Some(time::left(time::parse(since), verify.timeout(), now).unwrap_or_default())
}
