//! The states of a rollout, and the one `match` that says what each leads to.

use super::gate::{self, Gate};
use super::{app, at_rest, imports, last_good, record, rollback, rolled_back, verdict};
use crate::model::api::{Phase, Reason, Time, Verification};
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::{Context, Flow};

/// Where the manifest's values stand with their checks. It is worked out from `status.verification` for each decision.
enum Rollout<'a> {
    /// The manifest has no checks, or Google doesn't have its values yet.
    NotStarted,
    /// The checks are due, and no edit waits for them, as after a create or an adoption.
    Checking(&'a Verification),
    /// An edit is live, and has no verdict yet.
    Unverified(&'a Verification),
    /// That has lasted longer than `verify.timeout`.
    Overdue(&'a Verification, &'a Gate),
    Passed(&'a Verification),
    /// The checks failed, and the manifest's values stay live.
    Failed(&'a Verification),
    RollingBack(&'a Verification),
    /// The last good values are enforced, after a rollback or a failed preflight.
    RolledBack(&'a Verification),
}

/// How far the reconcile has come.
#[derive(Clone, Copy)]
pub enum Progress {
    /// Google has not been read or written yet.
    Starting,
    /// A read has shown that Google has all that is enforced.
    InSync,
    /// Google was read, and can't be made to match now.
    OutOfSync,
}

impl<'a> Rollout<'a> {
    fn of(cx: &Context<'a>, desired: &'a Desired) -> Self {
        let stored = cx
            .ledger
            .verification
            .as_ref()
            .filter(|_| cx.makes_changes());
        let (record, gate) = match (stored, cx.gate()) {
            (Some(record), Some(gate)) => (record, gate),
            (Some(record), None) if record.phase == Phase::RollingBack => {
                return Self::RollingBack(record);
            }
            (Some(record), None) if record.phase.is_rolled_back() => {
                return Self::RolledBack(record);
            }
            _ => return Self::NotStarted,
        };
        let may_end = || record.replaced.is_empty() || record::may_give_up(cx, desired, record);
        let is_late = |since: &Time| record::is_overdue(cx, since, gate) && may_end();
        match record.phase {
            // These two must end even if the manifest has moved on.
            Phase::RollingBack => Self::RollingBack(record),
            Phase::Pending if record.unverified_since.as_ref().is_some_and(is_late) => {
                Self::Overdue(record, gate)
            }
            _ if record::current(cx, desired).is_none() => Self::NotStarted,
            Phase::Pending if record.is_unverified() => Self::Unverified(record),
            Phase::Pending => Self::Checking(record),
            Phase::Passed => Self::Passed(record),
            Phase::Failed => Self::Failed(record),
            Phase::PreflightFailed | Phase::RolledBack => Self::RolledBack(record),
        }
    }
}

/// Takes the rollout's next step. It succeeds if the rest of the reconcile may go on.
pub fn advance(cx: &Context, desired: &Desired, progress: Progress) -> Flow<()> {
    use Progress::{InSync, OutOfSync, Starting};
    use Rollout::{
        Checking, Failed, NotStarted, Overdue, Passed, RolledBack, RollingBack, Unverified,
    };
    let keep_last_good = |record| last_good::keep(cx, &rolled_back::enforced(cx, desired), record);
    match (Rollout::of(cx, desired), progress) {
        // An object that only observes has no rollout, unless it left an edit unverified.
        (NotStarted, InSync) if !cx.makes_changes() && cx.ledger.unverified().is_none() => {
            cx.record(cx.ledger.with_verification(None))
        }
        (NotStarted, _) => Ok(()),

        // Google is not read again while the checks run.
        (Checking(record) | Unverified(record), Starting) => {
            verdict::await_running(cx, desired, record)
        }
        (Checking(record) | Unverified(record), InSync) => {
            imports::await_documents(cx)?;
            let passed = verdict::await_pass(cx, desired, record)?;
            // That write could undo a console's edit that the checks met, and no read would show it.
            if has_unanswered_write(cx, record) {
                return Reason::Progressing.end(
                    "A write with no reply may yet land. The checks run again once it can't.",
                );
            }
            Err(verdict::pass(cx, passed))
        }
        (Checking(_), OutOfSync) => Ok(()),
        (Unverified(record), OutOfSync) => {
            let passed = verdict::await_pass(cx, desired, record)?;
            if has_unanswered_write(cx, record) {
                let cause = "The change's write had no reply, so the checks may not have met it.";
                return Err(verdict::give_up(cx, desired, record, cause.into()));
            }
            Err(verdict::pass(cx, passed))
        }

        // Nothing can be undone, so the checks go on and the rollout slot is freed.
        (Overdue(record, _), _) if record.replaced.is_empty() => {
            let mut record = record.clone();
            record.unverified_since = None;
            record::store(cx, record)
        }
        (Overdue(record, gate), _) => {
            let cause = verdict::too_late(cx, gate);
            Err(verdict::give_up(cx, desired, record, cause))
        }

        (RollingBack(record), Starting) => rollback::restore(cx, desired, record),
        // A rollback that is stuck lets newer values be tried.
        (RollingBack(_), InSync | OutOfSync) => Ok(()),

        (Passed(record) | Failed(record), InSync) => {
            at_rest::run(cx, desired, record)?;
            keep_last_good(record)?;
            report_failures(cx, desired, record)
        }
        (RolledBack(record), InSync) => {
            keep_last_good(record)?;
            report_failures(cx, desired, record)
        }
        (Passed(record), OutOfSync) => keep_last_good(record),
        (Passed(_), Starting) | (Failed(_) | RolledBack(_), Starting | OutOfSync) => Ok(()),
    }
}

fn has_unanswered_write(cx: &Context, record: &Verification) -> bool {
    cx.ledger.pending_update.is_some() && !record.replaced.is_empty()
}

/// Succeeds if the manifest has passed, and none of its edits is rolled back.
fn report_failures(cx: &Context, desired: &Desired, record: &Verification) -> Flow<()> {
    let edits = rolled_back::all(cx, desired).into_iter();
    let mut sentences: Vec<_> = edits.map(|edit| edit.message).collect();
    match record.phase {
        Phase::Failed => sentences.push(record.cause() + " The manifest's values are live."),
        Phase::Passed if sentences.is_empty() => return Ok(()),
        Phase::Passed => sentences.push("The rest of the manifest is live, and has passed.".into()),
        _ => {}
    }
    sentences.dedup();
    let failures = sentences.join(" ");
    // Helm and Argo CD would give up on a commit whose other objects may yet make it pass.
    let members = if cx.is_plan() {
        Vec::new()
    } else {
        gate::members(cx)
    };
    if let Some(other) = members
        .iter()
        .find(|it| it.rollout.is_busy && it.key != cx.me.key)
    {
        return Reason::Progressing.end(format!(
            "{failures} Waiting for the change of {}, which may bring another try.",
            other.key
        ));
    }
    let has_changed =
        |failed_in: &String| *failed_in != app::revision_without(&members, &cx.me.key);
    if !members.is_empty()
        && (record.retries_alone || record.app_revision.as_ref().is_some_and(has_changed))
    {
        return Reason::Progressing.end(format!("{failures} It is about to get another try."));
    }
    Reason::VerificationFailed.end(format!(
        "{failures} Change the manifest, or set deop.dev/reconcile-at to try again."
    ))
}

/// For the message of an object that is Ready, although checks of other objects failed both before its change and after.
pub fn earlier_failures(cx: &Context) -> Option<String> {
    let cause = cx.ledger.verification.as_ref()?.cause();
    (!cause.is_empty()).then(|| format!("After its last change: {cause}"))
}
