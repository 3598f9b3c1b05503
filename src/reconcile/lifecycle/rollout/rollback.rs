//! Undoing an edit. It needs nothing but the record, so no error in the manifest can hold it up.

use super::{record, rolled_back, run};
use crate::model::api::{Condition, Phase, Reason, Verification};
use crate::model::resource::Live;
use crate::reconcile::diff::{Cause, Change, Desired};
use crate::reconcile::lifecycle::converge::{differences, update};
use crate::reconcile::lifecycle::intent::SideWrite;
use crate::reconcile::lifecycle::locate::{locate, place};
use crate::reconcile::lifecycle::{
    Context, EventReason, Flow, Intent, Next, guardrails, operation,
};

/// Succeeds once a read shows the last good values.
pub fn restore(cx: &Context, desired: &Desired, record: &Verification) -> Flow<()> {
    operation::follow(cx)?;
    let Some(live) = locate(cx, &place(cx)?)? else {
        return finish(cx, record);
    };
    let mut earlier = rolled_back::enforced(cx, desired).into_owned();
    for replaced in &record.replaced {
        earlier.replace(&replaced.path, &replaced.value);
    }
    let mut changes = differences(cx, &earlier, live)?.changes;
    changes.retain(|change| {
        let was_refilled =
            change.field.refills && change.new.is_null() && change.cause == Cause::Drift;
        let mut replaced = record.replaced.iter();
        !was_refilled && replaced.any(|it| it.path == change.field.path)
    });
    if !changes.is_empty() {
        return send(cx, desired, &earlier, live, &changes);
    }
    if cx.may_still_land(cx.ledger.pending_update) {
        return Reason::Progressing
            .end("Google has the earlier values, but a write with no reply may yet land.");
    }
    finish(cx, record)
}

/// Succeeds only where the rollback is stuck and the manifest has other values to try.
fn send(
    cx: &Context,
    desired: &Desired,
    earlier: &Desired,
    live: &Live,
    changes: &[Change],
) -> Flow<()> {
    let condition = match cx.observed.result_of(SideWrite::Rollback) {
        None => match guardrails::allow_repair(cx, earlier, live, changes) {
            Err(Next::Report(refusal, _)) => refusal,
            allowed => {
                allowed?;
                let (request, mut update) = update(cx, earlier, live, changes);
                update.verification.clone_from(&cx.ledger.verification);
                update.is_rollback = true;
                return cx.write(request, Intent::Update(update.into()), None);
            }
        },
        Some(Ok(())) => {
            Reason::Retrying.because("Google accepted it, but doesn't show the earlier values yet.")
        }
        Some(Err(error)) if error.is_a_lasting_refusal() => Condition::from(error.clone()),
        Some(Err(error)) => return Err(stuck(error.clone().into()).into()),
    };
    let is_covered = |change: &Change| rolled_back::covers(cx, &change.field.path);
    let has_other_values =
        rolled_back::of_last_failure(cx, desired).is_none() && !changes.iter().any(is_covered);
    if has_other_values && !cx.me.object.is_deleting() {
        return Ok(());
    }
    Err(stuck(condition).into())
}

fn stuck(cause: Condition) -> Condition {
    cause.after("The rollback has not worked.")
}

fn finish(cx: &Context, record: &Verification) -> Flow<()> {
    let paths: Vec<_> = record.replaced.iter().map(|it| it.path.as_str()).collect();
    let mut held = Verification {
        phase: Phase::RolledBack,
        ..record.clone()
    };
    record::end(&mut held);
    if run::revisits_a_failure(record) {
        // The failure that it has on record is undone too.
        held.baseline = None;
        held.last_passed
            .retain(|it| !paths.contains(&it.path.as_str()));
    }
    let event = EventReason::RolledBack.says(format!("Restored the earlier {}.", paths.join(", ")));
    let ledger = cx.ledger.given_back(&record.replaced);
    cx.announce(ledger.with_verification(Some(held)), event)
}
