//! The pass over an object that is not being deleted.

use super::admit::admit;
use super::converge::{converge, repair_drift};
use super::create::create;
use super::facts::Resolved;
use super::guard;
use super::locate::{locate, place};
use super::resolve::resolve;
use super::situation::{Flow, Next, Situation};
use super::{claim, handover, members, operation, public, rollout, service_agent, share};
use crate::model::api::problem::{Problem, Reason};
use crate::model::resource::live::Live;
use crate::reconcile::diff::Desired;

/// Succeeds, with the Ready message, once a read has shown that Google matches the manifest.
pub fn apply(s: &Situation) -> Flow<String> {
    claim::yield_if_succeeded(s)?;
    handover::inherit(s)?;
    share::follow_siblings(s)?;
    admit(s)?;
    rollout::take_request(s)?;
    let resolved = resolve(s)?;
    handover::inherit_before_the_prune(s, resolved)?;
    rollout::around_apply(s, &resolved.desired, || enforce(s, resolved))
}

fn enforce(s: &Situation, resolved: &Resolved) -> Flow<String> {
    let wanted = &resolved.desired;
    let obstacle = resolved.obstacle.as_ref().or(s.facts.refusal.as_ref());
    if let Some(obstacle) = obstacle.filter(|_| !s.manages() || resolved.is_refused) {
        return Err(obstacle.clone().into());
    }
    operation::follow(s)?;
    let enforced = rollout::enforced(s, wanted);
    if obstacle.is_none() {
        rollout::await_turn_unread(s, &enforced)?;
        withdraw_ready(s, &enforced)?;
    }
    let place = place(s)?;
    let live = locate(s, &place)?;
    if let Some(obstacle) = obstacle {
        if let Some(live) = live {
            repair_drift(s, &enforced, live)?;
        }
        return Err(obstacle.clone().into());
    }
    let Some(live) = live else {
        return create(s, &place, &enforced);
    };
    converge(s, &enforced, live)?;
    members::check(s, live)?;
    public::forget_closed(s)?;
    service_agent::ensure(s, wanted)?;
    check_contest(s)?;
    check_health(s, live)?;
    rollout::judge(s, wanted)?;
    guard::check(s, wanted, live)?;
    Ok(ready_message(s))
}

/// An edit of a ConfigMap changes no generation, so Argo CD would go by the old Ready while Google is read.
fn withdraw_ready(s: &Situation, goal: &Desired) -> Flow<()> {
    let is_edited = || {
        goal.fields
            .values()
            .any(|wanted| wanted.is_edited_since(s.ledger))
    };
    if s.shows_ready && s.manages() && is_edited() {
        return Err(Next::Store("Something that it refers to has changed."));
    }
    Ok(())
}

fn check_contest(s: &Situation) -> Flow<()> {
    if s.facts.repaired.is_empty() || !s.memory.after(s.facts).is_contested() {
        return Ok(());
    }
    Reason::Conflict.end(format!(
        "Something keeps changing {} back, perhaps deop in another cluster. Stop the other writer, \
         or list the field in ignoreDrift.",
        s.facts.repaired.join(", ")
    ))
}

fn check_health(s: &Situation, live: &Live) -> Result<(), Problem> {
    let Some(health) = s.kind.health.map(|health| health(&live.fields)) else {
        return Ok(());
    };
    health
        .holds_back()
        .map_or(Ok(()), |reason| Err(reason.because(&health.message)))
}

fn ready_message(s: &Situation) -> String {
    let message = "Google was read back and matches the manifest";
    let mut sentences = vec![match s.ledger.never_sent_in_words() {
        Some(never_sent) if s.manages() => {
            format!("{message} in the fields that are compared. {never_sent}")
        }
        _ => format!("{message}."),
    }];
    sentences.extend(s.ledger.data_loss_in_words());
    sentences.join(" ")
}
