//! Undoing an edit. It needs nothing but the record, so no fault in the manifest can hold it up.

use super::{holds, record, verdict};
use crate::model::api::problem::{Problem, Reason};
use crate::model::api::rollout::{Phase, Verification};
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Cause, Change, Desired};
use crate::reconcile::lifecycle::converge::{differences, update};
use crate::reconcile::lifecycle::guard;
use crate::reconcile::lifecycle::intent::{Errand, Intent, Write};
use crate::reconcile::lifecycle::locate::{locate, place};
use crate::reconcile::lifecycle::notice::Topic;
use crate::reconcile::lifecycle::operation;
use crate::reconcile::lifecycle::situation::{Flow, Next, Situation};

/// Succeeds once no edit has failed, or outlasted its timeout, without being undone.
pub fn undo_if_due(s: &Situation, wanted: &Desired) -> Flow<()> {
    let (Some(record), Some(verify)) = (&s.ledger.verification, &wanted.verify) else {
        return Ok(());
    };
    if !s.manages() {
        return Ok(());
    }
    match (record.phase, &record.unproven_since) {
        (Phase::RollingBack, _) => restore(s, wanted, record),
        (Phase::Pending, Some(since)) if record::is_overdue(s, since, verify) => {
            if record.replaced.is_empty() {
                // Nothing can be undone. The checks go on, but other edits wait for them no longer.
                return record::store(
                    s,
                    Verification {
                        unproven_since: None,
                        ..record.clone()
                    },
                );
            }
            Err(verdict::give_up(
                s,
                wanted,
                record,
                verdict::too_late(s, verify),
            ))
        }
        _ => Ok(()),
    }
}

fn restore(s: &Situation, wanted: &Desired, record: &Verification) -> Flow<()> {
    operation::follow(s)?;
    let Some(live) = locate(s, &place(s)?)? else {
        return finish(s, record);
    };
    let mut earlier = holds::enforced(s, wanted).into_owned();
    for replaced in &record.replaced {
        earlier.replace(&replaced.path, &replaced.value);
    }
    let mut changes = differences(s, &earlier, live)?.changes;
    changes.retain(|change| {
        let was_refilled =
            change.slot.refills && change.new.is_null() && change.cause == Cause::Drift;
        !was_refilled && record.replaced.iter().any(|it| it.path == change.slot.path)
    });
    if !changes.is_empty() {
        return send(s, wanted, &earlier, live, &changes);
    }
    if s.ledger
        .pending_update
        .as_ref()
        .is_some_and(|sent| s.may_still_land(sent))
    {
        return Reason::Progressing
            .end("Google has the earlier values, but a write with no reply may yet land.");
    }
    finish(s, record)
}

/// Succeeds only where the rollback is stuck and the manifest has other values to try.
fn send(
    s: &Situation,
    wanted: &Desired,
    earlier: &Desired,
    live: &Live,
    changes: &[Change],
) -> Flow<()> {
    let problem = match s.facts.result_of(Errand::Rollback) {
        None => match guard::allow_repair(s, earlier, live, changes) {
            Err(Next::Report(refusal, _)) => refusal,
            allowed => {
                allowed?;
                let (request, mut update) = update(s, earlier, live, changes);
                update.verification.clone_from(&s.ledger.verification);
                update.is_rollback = true;
                return s.write(Write {
                    request,
                    intent: Intent::Update(update.into()),
                    notice: None,
                });
            }
        },
        Some(Ok(())) => {
            Reason::Retrying.because("Google accepted it, but doesn't show the earlier values yet.")
        }
        Some(Err(error)) if error.is_a_lasting_refusal() => Problem::from(error.clone()),
        Some(Err(error)) => return Err(stuck(error.clone().into()).into()),
    };
    let has_other_values = holds::of_last_failure(s, wanted).is_none()
        && !changes
            .iter()
            .any(|change| holds::covers(s, &change.slot.path));
    if has_other_values && !s.me.object.is_deleting() {
        return Ok(());
    }
    Err(stuck(problem).into())
}

fn stuck(cause: Problem) -> Problem {
    cause
        .reason
        .because(format!("The rollback has not worked. {}", cause.message))
}

fn finish(s: &Situation, record: &Verification) -> Flow<()> {
    let paths: Vec<_> = record.replaced.iter().map(|it| it.path.as_str()).collect();
    let held = Verification {
        phase: Phase::RolledBack,
        unproven_since: None,
        ..record.clone()
    };
    let notice = Topic::RolledBack.says(format!("Restored the earlier {}.", paths.join(", ")));
    s.announce(
        s.ledger
            .given_back(&record.replaced)
            .with_verification(Some(held)),
        notice,
    )
}
