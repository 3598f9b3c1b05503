//! A *rollout* is the way of an edit that has checks: a rollout slot, perhaps a preflight, the write, a verdict, and
//! perhaps a rollback. Start with `state.rs`.
//!
//! The checks are those of the whole app, which `gate.rs` gathers.
//!
//! An edit that is live and unverified must be judged or undone in bounded time, whatever else happens to its object.
//! So `around_apply` and `around_removal` wrap all the other decisions of a reconcile.

pub mod app;
mod at_rest;
mod baseline;
mod copy;
mod copy_setup;
mod gate;
mod imports;
mod last_good;
mod preflight;
mod record;
mod rollback;
mod rolled_back;
mod run;
mod slot;
mod state;
mod verdict;

use super::admit::admit;
use super::context::{Context, Flow, Next};
use super::converge::repair_drift;
use super::event::{Event, EventReason};
use super::locate::{locate, place};
use super::observed::Observation;
use super::report;
use super::resolve::resolve;
use crate::model::api::verify::DEFAULT_TIMEOUT;
use crate::model::api::{Condition, DeletionPolicy, Reason, time};
use crate::model::resource::Live;
use crate::reconcile::diff::{Change, Desired};
pub use at_rest::next_run;
pub use copy::CopyJob;
pub use gate::Gate;
pub use last_good::follow_suspension;
pub use record::{after_create, after_import, after_update, deadline, note_match, resumed};
pub use rolled_back::{enforced, take_request};
pub use slot::await_slot_unread;
pub use state::{Progress, advance, earlier_failures};

/// Whether the reconcile would end with this.
fn is_final<T>(outcome: &Flow<T>) -> bool {
    matches!(outcome, Ok(_) | Err(Next::Report(..)))
}

/// `enforce` makes Google match the manifest, and judges the result if it gets that far.
pub fn around_apply<T>(
    cx: &Context,
    desired: &Desired,
    enforce: impl FnOnce() -> Flow<T>,
) -> Flow<T> {
    record::follow_manifest(cx, desired)?;
    advance(cx, desired, Progress::Starting)?;
    // A write that fails ends the reconcile, so this comes before any. Its waits hold up nothing.
    if !preflight::is_needed(cx, desired)
        && let tidied = tidy(cx)
        && !is_final(&tidied)
    {
        tidied?;
    }
    let mut outcome = enforce();
    if let Err(Next::Report(condition, _)) = &outcome
        && is_lasting(condition)
        && cx.observed.compared().is_some()
    {
        outcome = advance(cx, desired, Progress::OutOfSync).and(outcome);
    }
    if is_final(&outcome) && (!preflight::is_needed(cx, desired) || preflight::is_overdue(cx)) {
        tidy(cx)?;
    }
    outcome
}

/// Deletes a preflight's copy.
fn tidy(cx: &Context) -> Flow<()> {
    if cx.common.observes() || cx.is_plan() {
        return Ok(());
    }
    copy::remove(cx)
}

fn is_lasting(condition: &Condition) -> bool {
    !matches!(condition.reason, Reason::Progressing | Reason::Retrying)
}

/// Succeeds once these changes may be sent. Until then, drift is repaired alone.
pub fn await_clearance(cx: &Context, goal: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let is_an_edit = |change: &Change| {
        change.is_unsent(cx.ledger) && !rolled_back::covers(cx, &change.field.path)
    };
    let has_edits = changes.iter().any(is_an_edit);
    // A revocation or a new secret can't be undone, so holding it back for a slot would protect nobody.
    if !has_edits || cx.gate().is_none() || !cx.kind.is_reversible() || cx.is_plan() {
        return Ok(());
    }
    let slot = imports::await_documents(cx)
        .and_then(|()| gate::await_suites(cx))
        .and_then(|()| baseline::complete(cx))
        .and_then(|()| slot::await_slot(cx));
    let needs_preflight = preflight::is_due(cx, goal);
    if !is_final(&slot) || (slot.is_ok() && !needs_preflight) {
        return slot;
    }
    if !cx.observed.defers_edits {
        return Err(Observation::EditsDeferred.into());
    }
    if !preflight::is_overdue(cx) {
        repair_drift(cx, goal, live)?;
    }
    slot?;
    preflight::run(cx, goal, live, changes)
}

/// `remove` deletes the resource or leaves it. The object stays until it leaves nothing unverified, and no copy.
pub fn around_removal(
    cx: &Context,
    remove: impl FnOnce() -> Flow<Option<Event>>,
) -> Flow<Option<Event>> {
    if !cx.ledger.has_rollout_slot() || cx.is_plan() {
        return remove();
    }
    // A rollback goes first, but one that is stuck doesn't hold up the deletion.
    let undone = undo_for_a_deleted_object(cx).map(|_| None);
    if !is_final(&undone) {
        return undone;
    }
    let outcome = remove();
    if !is_final(&outcome) {
        return outcome;
    }
    match wind_up(cx) {
        Ok(()) => outcome,
        Err(Next::Report(condition, _)) if may_abandon(cx, &condition) => {
            let left = report::loose_ends(cx.ledger);
            let message = format!("{condition} The object is gone. {left}");
            outcome.and(Ok(Some(EventReason::Abandoned.says(message))))
        }
        Err(Next::Report(condition, again)) => Err(Next::Report(condition.while_deleting(), again)),
        Err(next) => Err(next),
    }
}

/// Gives the manifest, if there is an edit that could be undone.
fn undo_for_a_deleted_object<'a>(cx: &Context<'a>) -> Flow<Option<&'a Desired>> {
    let unverified = cx.ledger.unverified();
    if unverified.is_none_or(|it| it.replaced.is_empty()) {
        return Ok(None);
    }
    may_write(cx)?;
    let desired = &resolve(cx)?.desired;
    record::follow_manifest(cx, desired)?;
    advance(cx, desired, Progress::Starting)?;
    Ok(Some(desired))
}

fn wind_up(cx: &Context) -> Flow<()> {
    if let Some(desired) = undo_for_a_deleted_object(cx)?
        && locate(cx, &place(cx)?)?.is_some()
    {
        advance(cx, desired, Progress::OutOfSync)?;
    }
    if cx.ledger.copy().is_some() {
        may_write(cx)?;
        copy::remove(cx)?;
    }
    Ok(())
}

fn may_write(cx: &Context) -> Flow<()> {
    if cx.common.observes() {
        return Reason::Drifted.end("With managementPolicy Observe, nothing is sent.");
    }
    admit(cx)
}

/// `Orphan` stays the way out when Google refuses, or can't be reached for long.
fn may_abandon(cx: &Context, condition: &Condition) -> bool {
    let is_asked =
        cx.common.observes() || cx.common.deletion_policy == Some(DeletionPolicy::Orphan);
    let deleted = cx.me.object.deleted_at().unwrap_or_default();
    let has_waited = time::left(deleted, DEFAULT_TIMEOUT, cx.started).is_none();
    is_asked && (is_lasting(condition) || (condition.reason == Reason::Retrying && has_waited))
}
