//! What guardrails mean for an object's own writes. The patrol sees to resources that no pass looks after.

use serde_json::{Value, json};

use super::context::{Context, Flow, Next};
use crate::model::api::condition::Reason;
use crate::model::json;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Change, Desired, Floor, Patch};
use crate::reconcile::guardrail::{Breach, Policy};

/// Fails until it is known which guardrails cover the project.
fn policy<'a>(cx: &Context<'a>) -> Flow<Policy<'a>> {
    if cx
        .view
        .cache
        .guardrails
        .is_unsure_of(&cx.common.project, cx.view.projects)
    {
        return Err(cx.look_up(&cx.common.project));
    }
    Ok(known_policy(cx))
}

fn known_policy<'a>(cx: &Context<'a>) -> Policy<'a> {
    cx.view
        .cache
        .guardrails
        .in_force(&cx.common.project, cx.view.projects)
}

/// A repair or a rollback goes on even if the project's other spelling can't be learned.
pub fn floor(cx: &Context, kind: &Kind) -> Flow<Floor> {
    match policy(cx) {
        Ok(_) | Err(Next::Report(..)) => Ok(known_policy(cx).floor(kind)),
        Err(next) => Err(next),
    }
}

fn refuse(breaches: &[Breach], outcome: &str) -> Flow<()> {
    if breaches.is_empty() {
        return Ok(());
    }
    let sentences: Vec<_> = breaches.iter().map(ToString::to_string).collect();
    Reason::PolicyViolation.end(format!("{} {outcome}", sentences.join(" ")))
}

/// Gives the body with the floor under it.
pub fn allow_create(cx: &Context, body: Value, name: Option<String>) -> Flow<Value> {
    let policy = policy(cx)?;
    let body = policy.floor(cx.kind).under(body, cx.view.projects);
    let mut resource = body.clone();
    resource["name"] = json!(name.unwrap_or_default());
    refuse(
        &policy.breaches(cx.kind, &cx.common.location, &resource),
        "It is not created.",
    )?;
    Ok(body)
}

fn breaches_after(
    cx: &Context,
    policy: &Policy,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> Vec<Breach> {
    if policy.is_empty() {
        return Vec::new();
    }
    let mut resource = Patch::new(desired, &live.fields, changes).applied_to(cx.kind, &live.fields);
    resource["name"] = json!(live.name.to_string());
    // A value under `ignoreDrift` may never have been sent, so only what Google can't show is added.
    for wanted in desired
        .fields
        .values()
        .filter(|wanted| wanted.field.write_only)
        .filter(|wanted| !cx.ledger.never_sent.contains(&wanted.field.path))
    {
        json::set(&mut resource, &wanted.field.wire, wanted.value.clone());
    }
    policy.breaches(cx.kind, &cx.common.location, &resource)
}

/// An edit must leave the resource in line.
pub fn allow_edit(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    refuse(
        &breaches_after(cx, &policy(cx)?, desired, live, changes),
        "The edit is not sent.",
    )
}

/// A repair or a rollback must break nothing that holds now.
pub fn allow_repair(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let policy = known_policy(cx);
    let before = breaches_after(cx, &policy, desired, live, &[]);
    let mut breaches = breaches_after(cx, &policy, desired, live, changes);
    breaches.retain(|breach| !before.contains(breach));
    refuse(&breaches, "So that is not sent.")
}

/// A deletion must not leave a sibling out of line.
pub fn allow_side_effect(cx: &Context, kind: &Kind, before: &Live, after: &Live) -> Flow<()> {
    let policy = policy(cx)?;
    let [before, mut breaches] =
        [before, after].map(|live| policy.breaches(kind, &cx.common.location, &live.fields));
    breaches.retain(|breach| !before.contains(breach));
    refuse(&breaches, &format!("So {} is not changed.", after.name))
}

/// Runs once Google has all that it may get.
pub fn check(cx: &Context, wanted: &Desired, live: &Live) -> Flow<()> {
    let policy = policy(cx)?;
    let mut breaches = policy.contradictions(wanted);
    breaches.extend(breaches_after(cx, &policy, wanted, live, &[]));
    refuse(&breaches, "Otherwise, Google matches the manifest.")
}
