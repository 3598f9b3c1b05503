//! The reconcile over an object that is not being deleted.

use super::admit::admit;
use super::converge::{converge, repair_drift};
use super::create::create;
use super::locate::{locate, place};
use super::resolve::resolve;
use super::{
    Context, Flow, Next, Resolved, claim, guardrails, handover, import, members, operation,
    provision, public, rollout, service_agent, share,
};
use crate::model::api::Reason;
use crate::model::resource::Health;
use crate::reconcile::diff::Desired;

/// Succeeds, with the Ready message, once a read has shown that Google matches the manifest.
pub fn apply(cx: &Context) -> Flow<String> {
    claim::yield_if_succeeded(cx)?;
    share::record_list(cx)?;
    handover::inherit(cx)?;
    share::follow_siblings(cx)?;
    admit(cx)?;
    rollout::take_request(cx)?;
    rollout::follow_suspension(cx)?;
    let resolved = resolve(cx)?;
    handover::inherit_before_the_prune(cx, resolved)?;
    let enforce = || enforce(cx, resolved).map_err(|next| provision::explain(cx, next));
    rollout::around_apply(cx, &resolved.desired, enforce)
}

fn enforce(cx: &Context, resolved: &Resolved) -> Flow<String> {
    if cx.kind.is_import() {
        provision::await_object(cx)?;
        return import::enforce(cx, resolved);
    }
    let desired = &resolved.desired;
    let refusal = cx.observed.refusal.as_ref();
    let blocked_by = resolved.blocked_by.as_ref().or(refusal);
    if let Some(blocked_by) = blocked_by.filter(|_| !cx.manages() || resolved.is_refused) {
        return Err(blocked_by.clone().into());
    }
    provision::await_object(cx)?;
    operation::follow(cx)?;
    let enforced = rollout::enforced(cx, desired);
    if blocked_by.is_none() {
        rollout::await_slot_unread(cx, &enforced)?;
        withdraw_ready(cx, &enforced)?;
    }
    let place = place(cx)?;
    let live = locate(cx, &place)?;
    if let Some(blocked_by) = blocked_by {
        if let Some(live) = live {
            repair_drift(cx, &enforced, live)?;
        }
        return Err(blocked_by.clone().into());
    }
    let Some(live) = live else {
        return create(cx, &place, &enforced);
    };
    converge(cx, &enforced, live)?;
    members::check(cx, &enforced, live)?;
    public::forget_closed(cx)?;
    service_agent::ensure(cx, desired)?;
    check_contest(cx)?;
    if let Some(condition) = cx.kind.health_of(live).and_then(Health::into_condition) {
        return Err(condition.into());
    }
    rollout::advance(cx, desired, rollout::Progress::InSync)?;
    guardrails::check(cx, desired, live)?;
    Ok(ready_message(cx))
}

/// An edit of a ConfigMap changes no generation, so Argo CD would go by the old Ready while Google is read.
fn withdraw_ready(cx: &Context, goal: &Desired) -> Flow<()> {
    let is_edited = || goal.fields.values().any(|it| it.is_edited_since(cx.ledger));
    if cx.shows_ready && cx.manages() && is_edited() {
        return Err(Next::Store("Something that it refers to has changed."));
    }
    Ok(())
}

fn check_contest(cx: &Context) -> Flow<()> {
    if cx.observed.repaired.is_empty() || !cx.retry_state.after(cx.observed).is_contested() {
        return Ok(());
    }
    Reason::Conflict.end(format!(
        "Something keeps changing {} back, perhaps deop in another cluster. Stop the other writer, \
         or list the field in ignoreDrift.",
        cx.observed.repaired.join(", ")
    ))
}

fn ready_message(cx: &Context) -> String {
    let message = "Google was read back and matches the manifest";
    let mut sentences = vec![match cx.ledger.never_sent_in_words() {
        Some(never_sent) if cx.manages() => {
            format!("{message} in the fields that are compared. {never_sent}")
        }
        _ => format!("{message}."),
    }];
    sentences.extend(cx.ledger.data_loss_in_words());
    sentences.extend(rollout::earlier_failures(cx));
    sentences.join(" ")
}
