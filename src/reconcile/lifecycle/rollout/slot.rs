//! Only a few edits in a project are live without a verdict at once. Each has a *rollout slot*, and the others wait.

use super::gate;
use crate::model::api::Reason;
use crate::model::resource::ResourceName;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::event::listed;
use crate::reconcile::lifecycle::{Again, CachedObject, Context, Flow, Next, Step, Trigger};

pub fn await_slot(cx: &Context) -> Flow<()> {
    let Some(name) = cx.ledger.name().filter(|_| !cx.ledger.has_rollout_slot()) else {
        return Ok(());
    };
    // The edits of one commit may pass only together, so those of one app share a slot.
    let engine = |name: &ResourceName| {
        name.ancestor("engines")
            .map(|it| it.local_path().to_owned())
    };
    let shares_its_slot = |other: &&CachedObject| {
        let theirs = other.resource_name.as_ref().and_then(engine);
        other.has_rollout_slot
            && other.slot_deadline > Some(cx.view.now)
            && (engine(&name).is_none() || theirs == engine(&name))
    };
    if gate::others(cx).iter().any(shares_its_slot) {
        return Ok(());
    }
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
    let needs_one = cx
        .gate()
        .is_some_and(|it| it.rolls_back || goal.verify.is_some())
        && cx.manages()
        && goal.is_edited_since(cx.ledger);
    if !needs_one || is_drift_check || cx.is_plan() {
        return Ok(());
    }
    await_slot(cx)
}
