//! What guardrails mean for an object's own writes. The guardrail controller sees to all other resources.

use serde_json::{Value, json};

use super::context::{Context, Flow, Next};
use super::locate::Place;
use crate::model::api::condition::Reason;
use crate::model::json;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::{Change, Desired, Floor, Patch};
use crate::reconcile::guardrail::{Policy, Violation};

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

fn refuse(violations: &[Violation], outcome: &str) -> Flow<()> {
    if violations.is_empty() {
        return Ok(());
    }
    let sentences: Vec<_> = violations.iter().map(ToString::to_string).collect();
    Reason::PolicyViolation.end(format!("{} {outcome}", sentences.join(" ")))
}

fn protection_of(cx: &Context, name: &ResourceName) -> Vec<Violation> {
    cx.view
        .cache
        .guardrails
        .protection_of(name, &cx.me.key.namespace, cx.view.projects)
}

/// Gives the body with the floor under it.
pub fn allow_create(cx: &Context, body: Value, place: &Place) -> Flow<Value> {
    let policy = policy(cx)?;
    let body = policy.floor(cx.kind).under(body, cx.view.projects);
    let mut resource = body.clone();
    // Where Google picks the id, a rule can still tell what the resource lives under.
    let unnamed = || format!("{}/{}/-", place.parent, cx.kind.address.path);
    resource["name"] = json!(
        place
            .name
            .as_ref()
            .map_or_else(unnamed, ToString::to_string)
    );
    let mut violations = policy.violations(cx.kind, &cx.common.location, &resource);
    violations.extend(policy.invalid_parts(cx.kind));
    violations.extend(policy.disputes(cx.kind));
    violations.extend(place.name.iter().flat_map(|name| protection_of(cx, name)));
    refuse(&violations, "It is not created.").and(Ok(body))
}

/// A resource with the manifest's values that Google has, but doesn't show.
fn with_hidden_values(
    cx: &Context,
    desired: &Desired,
    mut resource: Value,
    unsent: &[Change],
) -> Value {
    for (path, wanted) in &desired.fields {
        let was_sent = !cx.ledger.never_sent.contains(path)
            && unsent.iter().all(|it| it.field != wanted.field);
        if wanted.field.write_only && was_sent {
            json::set(&mut resource, &wanted.field.wire, wanted.value.clone());
        }
    }
    resource
}

fn added(
    cx: &Context,
    policy: &Policy,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
    is_an_edit: bool,
) -> Vec<Violation> {
    let mut violations = [policy.invalid_parts(cx.kind), protection_of(cx, &live.name)].concat();
    if policy.has_rules_for(cx.kind) {
        let before = with_hidden_values(cx, desired, live.fields.clone(), changes);
        let after = Patch::new(desired, &live.fields, changes).applied_to(cx.kind, &live.fields);
        let mut after = with_hidden_values(cx, desired, after, changes);
        after["name"] = json!(live.name.to_string());
        violations.extend(policy.added(cx.kind, &before, &after, is_an_edit));
    }
    violations
}

pub fn allow_edit(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    refuse(
        &added(cx, &policy(cx)?, desired, live, changes, true),
        "The edit is not sent.",
    )
}

/// For a drift repair, a rollback or a revocation.
pub fn allow_repair(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    refuse(
        &added(cx, &known_policy(cx), desired, live, changes, false),
        "So that is not sent.",
    )
}

pub fn allow_delete(cx: &Context, live: &Live) -> Flow<()> {
    refuse(&protection_of(cx, &live.name), "It is not deleted.")
}

/// For what a deletion changes in a sibling.
pub fn allow_side_effect(cx: &Context, kind: &Kind, before: &Live, after: &Live) -> Flow<()> {
    let policy = policy(cx)?;
    let violations = [
        policy.invalid_parts(kind),
        policy.added(kind, &before.fields, &after.fields, false),
    ];
    refuse(
        &violations.concat(),
        &format!("So {} is not changed.", after.name),
    )
}

/// Runs once Google has all that it may get.
pub fn check(cx: &Context, wanted: &Desired, live: &Live) -> Flow<()> {
    if cx.view.cache.guardrails.all().is_empty() {
        return Ok(());
    }
    let policy = policy(cx)?;
    let resource = with_hidden_values(cx, wanted, live.fields.clone(), &[]);
    let mut violations = policy.contradictions(wanted);
    violations.extend(policy.violations(cx.kind, &cx.common.location, &resource));
    refuse(&violations, "Otherwise, Google matches the manifest.")
}
