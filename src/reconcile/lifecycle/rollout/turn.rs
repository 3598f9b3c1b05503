//! Only a few edits in a project are live without a verdict at once. Each has a turn, and the others wait for one.

use crate::model::api::problem::Reason;
use crate::reconcile::diff::Desired;
use crate::reconcile::lifecycle::notice::listed;
use crate::reconcile::lifecycle::situation::{Flow, Next, Situation};
use crate::reconcile::lifecycle::step::{Again, Step};
use crate::reconcile::lifecycle::{Occasion, Purpose};

pub fn await_turn(s: &Situation) -> Flow<()> {
    let Some(name) = s.ledger.name().filter(|_| !s.ledger.has_turn()) else {
        return Ok(());
    };
    match &s.facts.turn {
        None => Err(Step::TakeTurn(name.project().into()).into()),
        Some(Ok(())) => Ok(()),
        Some(Err(holders)) => {
            let message = format!(
                "Waiting for a turn: --max-unverified changes in this project have no verdict yet. They are those of {}.",
                listed(holders)
            );
            Err(Next::Report(
                Reason::Progressing.because(message),
                Again::WhenWoken,
            ))
        }
    }
}

/// An edit that must wait doesn't read Google first, or hundreds that share a ConfigMap would use up the rate limit.
pub fn await_turn_unread(s: &Situation, goal: &Desired) -> Flow<()> {
    let is_drift_check = (s.memory.awaits_turn && s.occasion == Occasion::Due)
        || s.me.object.unhandled_request(s.ledger).is_some();
    let needs_one = goal.verify.is_some() && s.manages() && goal.is_edited_since(s.ledger);
    if !needs_one || is_drift_check || s.view.settings.purpose == Purpose::Plan {
        return Ok(());
    }
    await_turn(s)
}
