//! Only a few edits in a project are live without a verdict at once. Each has a *rollout slot*, and the others wait.

use crate::model::api::Reason;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::event::listed;
use crate::reconcile::lifecycle::{Again, Context, Flow, Next, Step, Trigger};

pub fn await_slot(cx: &Context) -> Flow<()> {
    let Some(name) = cx.ledger.name().filter(|_| !cx.ledger.has_rollout_slot()) else {
        return Ok(());
    };
    match &cx.observed.rollout_slot {
        None => Err(Step::TakeRolloutSlot(name.project().into()).into()),
        Some(Ok(())) => Ok(()),
        Some(Err(holders)) => {
            let message = format!(
                "Waiting for a rollout slot, as the project has --max-unverified edits whose checks have not ended. They are those of {}.",
                listed(holders)
            );
            let waiting = Reason::Progressing.because(message);
            Err(Next::Report(waiting, Again::WhenWoken))
        }
    }
}

/// An edit that must wait doesn't read Google first, or hundreds that share a ConfigMap would use up the rate limit.
pub fn await_slot_unread(cx: &Context, goal: &Desired) -> Flow<()> {
    let is_drift_check = (cx.retry_state.awaits_rollout_slot && cx.trigger == Trigger::Due)
        || cx.me.object.unhandled_request(cx.ledger).is_some();
    let needs_one = goal.verify.is_some() && cx.manages() && goal.is_edited_since(cx.ledger);
    if !needs_one || is_drift_check || cx.is_plan() {
        return Ok(());
    }
    await_slot(cx)
}
