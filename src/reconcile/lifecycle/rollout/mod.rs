//! The way of an edit that has checks: a turn, perhaps a preflight, the write, a verdict, and perhaps a rollback.
//!
//! The rule is that an edit which is live and unproven is judged or undone in bounded time, whatever else happens to
//! its object. So the two functions here wrap all else that a pass decides.

mod earlier;
mod holds;
mod preflight;
mod record;
mod rollback;
mod shadow;
mod turn;
mod verdict;

use super::admit::admit;
use super::converge::repair_drift;
use super::facts::Finding;
use super::locate::{locate, place};
use super::notice::{Notice, Topic};
use super::resolve::resolve;
use super::situation::{Flow, Next, Situation};
use super::{Purpose, report};
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::spec::DeletionPolicy;
use crate::model::api::time;
use crate::model::api::verify::DEFAULT_TIMEOUT;
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Change, Desired};
pub use holds::{enforced, take_request};
pub use record::{after_create, after_update, deadline, note_match};
pub use turn::await_turn_unread;
pub use verdict::judge;

/// Whether the pass would end with this.
fn is_final<T>(outcome: &Flow<T>) -> bool {
    matches!(outcome, Ok(_) | Err(Next::Report(..)))
}

/// `enforce` makes Google match the manifest, and judges the result if it gets that far.
pub fn around_apply<T>(
    s: &Situation,
    wanted: &Desired,
    enforce: impl FnOnce() -> Flow<T>,
) -> Flow<T> {
    record::follow_manifest(s, wanted)?;
    rollback::undo_if_due(s, wanted)?;
    verdict::await_running_checks(s, wanted)?;
    // A write that fails ends the pass, so this comes before any. Its waits hold up nothing.
    if !preflight::is_needed(s, wanted)
        && let tidied = tidy(s)
        && !is_final(&tidied)
    {
        tidied?;
    }
    let mut outcome = enforce();
    if let Err(Next::Report(problem, _)) = &outcome
        && is_lasting(problem)
        && s.facts.seen.as_ref().is_some_and(|seen| seen.exists)
    {
        outcome = verdict::judge_unproven(s, wanted).and(outcome);
    }
    if is_final(&outcome) && (!preflight::is_needed(s, wanted) || preflight::is_overdue(s, wanted))
    {
        tidy(s)?;
    }
    outcome
}

/// Deletes a preflight's copy.
fn tidy(s: &Situation) -> Flow<()> {
    if s.common.observes() || s.view.settings.purpose == Purpose::Plan {
        return Ok(());
    }
    shadow::remove(s)
}

fn is_lasting(problem: &Problem) -> bool {
    !matches!(problem.reason, Reason::Progressing | Reason::Retrying)
}

/// Succeeds once these changes may be sent. Until then, drift is repaired alone.
pub fn await_clearance(s: &Situation, goal: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let is_an_edit =
        |change: &Change| change.is_unsent(s.ledger) && !holds::covers(s, &change.slot.path);
    let has_edits = changes.iter().any(is_an_edit);
    if !has_edits || goal.verify.is_none() || s.view.settings.purpose == Purpose::Plan {
        return Ok(());
    }
    let turn = turn::await_turn(s);
    let needs_preflight = preflight::is_due(s, goal);
    if !is_final(&turn) || (turn.is_ok() && !needs_preflight) {
        return turn;
    }
    if !s.facts.defers_edits {
        return Err(Finding::EditsDeferred.into());
    }
    if !preflight::is_overdue(s, goal) {
        repair_drift(s, goal, live)?;
    }
    turn?;
    preflight::run(s, goal, live, changes)
}

/// `remove` deletes the resource or leaves it. The object stays until it leaves nothing unproven, and no copy.
pub fn around_removal(
    s: &Situation,
    remove: impl FnOnce() -> Flow<Option<Notice>>,
) -> Flow<Option<Notice>> {
    if !s.ledger.has_turn() || s.view.settings.purpose == Purpose::Plan {
        return remove();
    }
    // A rollback goes first, but one that is stuck doesn't hold up the deletion.
    let undone = undo_for_a_deleted_object(s).map(|_| None);
    if !is_final(&undone) {
        return undone;
    }
    let outcome = remove();
    if !is_final(&outcome) {
        return outcome;
    }
    match wind_up(s) {
        Ok(()) => outcome,
        Err(Next::Report(problem, _)) if may_abandon(s, &problem) => {
            let left = report::loose_ends(s.ledger);
            outcome.map(|_| {
                Some(
                    Topic::Abandoned
                        .says(format!("{} The object is gone. {left}", problem.message)),
                )
            })
        }
        Err(Next::Report(problem, again)) => Err(Next::Report(problem.while_deleting(), again)),
        Err(next) => Err(next),
    }
}

/// Gives the manifest, if there is an edit that could be undone.
fn undo_for_a_deleted_object<'a>(s: &Situation<'a>) -> Flow<Option<&'a Desired>> {
    if s.ledger
        .unproven()
        .is_none_or(|record| record.replaced.is_empty())
    {
        return Ok(None);
    }
    may_write(s)?;
    let wanted = &resolve(s)?.desired;
    record::follow_manifest(s, wanted)?;
    rollback::undo_if_due(s, wanted)?;
    Ok(Some(wanted))
}

fn wind_up(s: &Situation) -> Flow<()> {
    if let Some(wanted) = undo_for_a_deleted_object(s)?
        && locate(s, &place(s)?)?.is_some()
    {
        verdict::judge_unproven(s, wanted)?;
    }
    if s.ledger.copy().is_some() {
        may_write(s)?;
        shadow::remove(s)?;
    }
    Ok(())
}

fn may_write(s: &Situation) -> Flow<()> {
    if s.common.observes() {
        return Reason::Drifted.end("With managementPolicy Observe, nothing is sent.");
    }
    admit(s)
}

/// `Orphan` stays the way out when Google refuses, or can't be reached for long.
fn may_abandon(s: &Situation, problem: &Problem) -> bool {
    let is_asked = s.common.observes() || s.common.deletion_policy == Some(DeletionPolicy::Orphan);
    let deleted = s.me.object.deleted_at().unwrap_or_default();
    let has_waited = time::left(deleted, DEFAULT_TIMEOUT, s.started).is_none();
    is_asked && (is_lasting(problem) || (problem.reason == Reason::Retrying && has_waited))
}
