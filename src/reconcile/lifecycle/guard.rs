//! What guardrails mean for an object's own writes. The patrol sees to resources that no pass looks after.

use serde_json::{Value, json};

use super::situation::{Flow, Next, Situation};
use crate::model::api::problem::Reason;
use crate::model::json;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::reconcile::diff::{Change, Desired, Floor, Patch};
use crate::reconcile::guardrail::{Breach, Policy};

/// Fails until it is known which guardrails cover the project.
fn policy<'a>(s: &Situation<'a>) -> Flow<Policy<'a>> {
    if s.view
        .roster
        .guardrails
        .is_unsure_of(&s.common.project, s.view.projects)
    {
        return Err(s.look_up(&s.common.project));
    }
    Ok(known_policy(s))
}

fn known_policy<'a>(s: &Situation<'a>) -> Policy<'a> {
    s.view
        .roster
        .guardrails
        .in_force(&s.common.project, s.view.projects)
}

/// A repair or a rollback goes on even if the project's other spelling can't be learned.
pub fn floor(s: &Situation, kind: &Kind) -> Flow<Floor> {
    match policy(s) {
        Ok(_) | Err(Next::Report(..)) => Ok(known_policy(s).floor(kind)),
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
pub fn allow_create(s: &Situation, body: Value, name: Option<String>) -> Flow<Value> {
    let policy = policy(s)?;
    let body = policy.floor(s.kind).under(body, s.view.projects);
    let mut resource = body.clone();
    resource["name"] = json!(name.unwrap_or_default());
    refuse(
        &policy.breaches(s.kind, &s.common.location, &resource),
        "It is not created.",
    )?;
    Ok(body)
}

fn breaches_after(
    s: &Situation,
    policy: &Policy,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> Vec<Breach> {
    if policy.is_empty() {
        return Vec::new();
    }
    let mut resource = Patch::new(desired, &live.fields, changes).applied_to(s.kind, &live.fields);
    resource["name"] = json!(live.name.to_string());
    // A value under `ignoreDrift` may never have been sent, so only what Google can't show is added.
    for wanted in desired
        .fields
        .values()
        .filter(|wanted| wanted.slot.write_only)
        .filter(|wanted| !s.ledger.never_sent.contains(&wanted.slot.path))
    {
        json::set(&mut resource, &wanted.slot.wire, wanted.value.clone());
    }
    policy.breaches(s.kind, &s.common.location, &resource)
}

/// An edit must leave the resource in line.
pub fn allow_edit(s: &Situation, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    refuse(
        &breaches_after(s, &policy(s)?, desired, live, changes),
        "The edit is not sent.",
    )
}

/// A repair or a rollback must break nothing that holds now.
pub fn allow_repair(s: &Situation, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<()> {
    let policy = known_policy(s);
    let before = breaches_after(s, &policy, desired, live, &[]);
    let mut breaches = breaches_after(s, &policy, desired, live, changes);
    breaches.retain(|breach| !before.contains(breach));
    refuse(&breaches, "So that is not sent.")
}

/// A deletion must not leave a sibling out of line.
pub fn allow_side_effect(s: &Situation, kind: &Kind, before: &Live, after: &Live) -> Flow<()> {
    let policy = policy(s)?;
    let [before, mut breaches] =
        [before, after].map(|live| policy.breaches(kind, &s.common.location, &live.fields));
    breaches.retain(|breach| !before.contains(breach));
    refuse(&breaches, &format!("So {} is not changed.", after.name))
}

/// Runs once Google has all that it may get.
pub fn check(s: &Situation, wanted: &Desired, live: &Live) -> Flow<()> {
    let policy = policy(s)?;
    let mut breaches = policy.contradictions(wanted);
    breaches.extend(breaches_after(s, &policy, wanted, live, &[]));
    refuse(&breaches, "Otherwise, Google matches the manifest.")
}
