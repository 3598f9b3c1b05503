//! What guardrails mean for an object's own writes. The guardrail controller sees to all other resources.

use serde_json::{Value, json};

use super::locate::Place;
use super::{Context, Flow, Next, Step};
use crate::model::api::Reason;
use crate::model::json;
use crate::model::resource::{Kind, Live, ResourceName};
use crate::reconcile::diff::{Change, Desired, Floor, Patch};
use crate::reconcile::guardrail::{Counts, Policy, Violation};

/// So that a message stays readable.
const VIOLATIONS_SHOWN: usize = 10;

/// Fails until it is known which guardrails cover the project.
fn policy<'a>(cx: &Context<'a>) -> Flow<Policy<'a>> {
    let guardrails = &cx.view.cache.guardrails;
    if guardrails.is_unsure_of(&cx.common.project, cx.view.projects) {
        return Err(cx.look_up(&cx.common.project));
    }
    Ok(known_policy(cx))
}

fn known_policy<'a>(cx: &Context<'a>) -> Policy<'a> {
    let guardrails = &cx.view.cache.guardrails;
    guardrails.in_force(&cx.common.project, cx.view.projects)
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
    let shown = violations.iter().take(VIOLATIONS_SHOWN);
    let sentences: Vec<_> = shown.map(ToString::to_string).collect();
    Reason::PolicyViolation.end(format!("{} {outcome}", sentences.join(" ")))
}

fn evaluate(
    cx: &Context,
    policy: &Policy,
    kind: &'static Kind,
    subject: impl FnOnce() -> (Value, Counts),
) -> Flow<Vec<Violation>> {
    let Some(evaluation) = policy.evaluation(kind, subject) else {
        return Ok(Vec::new());
    };
    let mut known = cx.observed.evaluated.iter();
    match known.find(|(asked, _)| *asked == evaluation) {
        Some((_, violations)) => Ok(violations.clone()),
        None => Err(Step::Evaluate(evaluation.into()).into()),
    }
}

fn protection_of(cx: &Context, name: &ResourceName) -> Vec<Violation> {
    let guardrails = &cx.view.cache.guardrails;
    guardrails.protection_of(name, &cx.me.key.namespace, cx.view.projects)
}

/// Gives the body with the floor under it.
pub fn allow_create(cx: &Context, body: Value, place: &Place) -> Flow<Value> {
    let policy = policy(cx)?;
    let body = policy.floor(cx.kind).under(body, cx.view.projects);
    let mut resource = body.clone();
    // Where Google picks the id, a rule can still tell what the resource lives under.
    let unnamed = || format!("{}/{}/-", place.parent, cx.kind.address.path);
    let name = place.name.as_ref();
    resource["name"] = name.map_or_else(unnamed, ToString::to_string).into();
    let mut violations = policy.misplaced(&cx.common.location);
    violations.extend(evaluate(cx, &policy, cx.kind, || (resource, Counts::All))?);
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
    for (path, it) in &desired.fields {
        let is_unsent = unsent.iter().any(|change| change.field == it.field);
        let was_sent = !cx.ledger.never_sent.contains(path) && !is_unsent;
        if it.field.write_only && was_sent {
            json::set(&mut resource, &it.field.wire, it.value.clone());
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
    counts: fn(Value) -> Counts,
) -> Flow<Vec<Violation>> {
    let broken = evaluate(cx, policy, cx.kind, || {
        let before = with_hidden_values(cx, desired, live.fields.clone(), changes);
        let after = Patch::new(desired, &live.fields, changes).applied_to(cx.kind, &live.fields);
        let mut after = with_hidden_values(cx, desired, after, changes);
        after["name"] = json!(live.name.to_string());
        (after, counts(before))
    })?;
    let protection = protection_of(cx, &live.name);
    Ok([policy.invalid_parts(cx.kind), protection, broken].concat())
}

pub fn allow_edit(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let policy = policy(cx)?;
    let violations = added(cx, &policy, desired, live, changes, Counts::AddedByEdit)?;
    refuse(&violations, "The edit is not sent.")
}

/// For a drift repair, a rollback or a revocation.
pub fn allow_repair(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let policy = known_policy(cx);
    let violations = added(cx, &policy, desired, live, changes, Counts::AddedByRepair)?;
    refuse(&violations, "So that is not sent.")
}

/// Those of the repairs that may each be sent alone.
pub fn allowed_repairs(
    cx: &Context,
    desired: &Desired,
    live: &Live,
    changes: Vec<Change>,
) -> Flow<Vec<Change>> {
    let mut allowed = Vec::new();
    for change in changes {
        match allow_repair(cx, desired, live, std::slice::from_ref(&change)) {
            Ok(()) => allowed.push(change),
            Err(Next::Report(..)) => {}
            Err(next) => return Err(next),
        }
    }
    Ok(allowed)
}

pub fn allow_delete(cx: &Context, live: &Live) -> Flow<()> {
    refuse(&protection_of(cx, &live.name), "It is not deleted.")
}

/// For what a deletion changes in a sibling.
pub fn allow_side_effect(
    cx: &Context,
    kind: &'static Kind,
    before: &Live,
    after: &Live,
) -> Flow<()> {
    let policy = policy(cx)?;
    let counts = Counts::AddedByRepair(before.fields.clone());
    let mut violations = policy.invalid_parts(kind);
    violations.extend(evaluate(cx, &policy, kind, || {
        (after.fields.clone(), counts)
    })?);
    refuse(&violations, &format!("So {} is not changed.", after.name))
}

/// Runs once Google has all that it may get.
pub fn check(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    let policy = policy(cx)?;
    let resource = || with_hidden_values(cx, desired, live.fields.clone(), &[]);
    let violations = [
        policy.contradictions(desired),
        policy.misplaced(&cx.common.location),
        evaluate(cx, &policy, cx.kind, || (resource(), Counts::All))?,
    ];
    let outcome = "Otherwise, Google matches the manifest.";
    refuse(&violations.concat(), outcome)
}
