//! A change that failed stays out of Google while the manifest has it. Other edits are tried without it.

use std::borrow::Cow;

use super::{app, gate, record};
use crate::model::api::{Phase, RolledBackEdit, Verification};
use crate::reconcile::diff::{Desired, part};
use crate::reconcile::lifecycle::{Context, Flow};
use crate::reconcile::migration;

/// Which of a change's fields was at fault is not known, so an edit of any of them gives all another try.
fn still_applies(cx: &Context, desired: &Desired, edit: &RolledBackEdit) -> bool {
    let mut replaced = edit.replaced.iter();
    let is_the_same = replaced.all(|it| it.tried == Some(desired.digest_at(&it.path)))
        && edit.checks_digest == desired.checks_digest(&edit.failed_checks);
    // While a reference leads nowhere, it is not known what the manifest asks for.
    is_the_same || cx.observed.is_blocked()
}

pub fn failed_checks(record: &Verification) -> Vec<String> {
    let own = record
        .failed_checks()
        .filter(|it| it.object.is_none() && !it.failed_before);
    own.map(|it| it.name.clone()).collect()
}

pub fn of(failure: &Verification) -> RolledBackEdit {
    let state = match failure.phase {
        Phase::PreflightFailed => "That was on a preflight copy, so the change never went live.",
        _ => "The earlier values are restored and held.",
    };
    RolledBackEdit {
        message: format!("{} {state}", failure.cause()),
        failed_checks: failed_checks(failure),
        checks_digest: failure.checks_digest.clone().unwrap_or_default(),
        replaced: failure.replaced.clone(),
    }
}

/// The edit that failed last, if it is rolled back and the manifest still has it.
pub fn of_last_failure(cx: &Context, desired: &Desired) -> Option<RolledBackEdit> {
    let record = cx.ledger.verification.as_ref();
    let record = record.filter(|it| it.phase.is_rolled_back())?;
    let mut edit = of(record);
    migration::add_tried_values(&mut edit, cx.ledger, record, desired);
    still_applies(cx, desired, &edit).then_some(edit)
}

/// Every failed change that the manifest still has, from the oldest.
pub fn all(cx: &Context, desired: &Desired) -> Vec<RolledBackEdit> {
    let Some(record) = cx.ledger.verification.as_ref().filter(|_| cx.manages()) else {
        return Vec::new();
    };
    let mut all = record.held.clone();
    all.retain(|edit| still_applies(cx, desired, edit));
    all.extend(of_last_failure(cx, desired));
    all
}

/// Whether a field's earlier value is enforced. Sending that is no edit.
pub fn covers(cx: &Context, path: &str) -> bool {
    let edits = cx.desired().into_iter().flat_map(|it| all(cx, it));
    edits.flat_map(|it| it.replaced).any(|it| it.path == path)
}

/// What Google must hold: the manifest, with the earlier values in place of those that failed.
pub fn enforced<'a>(cx: &Context, desired: &'a Desired) -> Cow<'a, Desired> {
    let mut goal = Cow::Borrowed(desired);
    for replaced in all(cx, desired).iter().flat_map(|edit| &edit.replaced) {
        // A field that the change took over is let go again.
        goal.to_mut().fields.remove(&replaced.path);
        if replaced.owned {
            let own_part = replaced.keys.as_ref().map(|it| part(&replaced.value, it));
            goal.to_mut()
                .replace(&replaced.path, own_part.as_ref().unwrap_or(&replaced.value));
        }
    }
    goal
}

/// What to store with a failure, so that it gets another try when the rest of the app changes. Two edits that each
/// failed alone may need each other, so those get one at once.
pub fn app_revision(cx: &Context, record: &Verification) -> String {
    if record.follows_rollback && !record.is_retry && !record.replaced.is_empty() {
        return String::new();
    }
    app::revision_without(&gate::members(cx), &cx.me.key)
}

/// What failed gets another try, and what passed is asked again, on the reconcile-at annotation or when the rest of
/// the app has changed.
pub fn take_request(cx: &Context) -> Flow<()> {
    // Once the manifest is resolved, a verdict may be this reconcile's own, which came after the request.
    let Some(record) = cx
        .ledger
        .verification
        .as_ref()
        .filter(|_| cx.observed.resolved.is_none())
    else {
        return Ok(());
    };
    if cx.me.object.unhandled_request(cx.ledger).is_none()
        && (cx.is_plan() || !app::is_retry_due(cx.view.cache, cx.view.projects, cx.me))
    {
        return Ok(());
    }
    let mut again = record.clone();
    again.held.clear();
    if !matches!(record.phase, Phase::Pending | Phase::RollingBack) && !record.revision.is_empty() {
        again = Verification {
            revision: again.revision,
            is_retry: true,
            app_revision: again.app_revision,
            baseline: migration::baseline(record, None),
            kept: again.kept,
            last_passed: again.last_passed,
            passed_revisions: again.passed_revisions,
            last_run_time: again.last_run_time,
            ..Verification::default()
        };
    }
    record::store(cx, again)
}
