//! Making a resource that exists match the manifest: compare, adopt, patch, and compare again.

use serde_json::Value;

use super::cached::Management;
use super::observed::Seen;
use super::resolve::resolve;
use super::{
    Context, EventReason, Flow, Intent, Next, Observation, Update, app_limits, costly, encryption,
    event, guardrails, members, rollout, share, tombstone,
};
use crate::model::api::{AdoptionPolicy, Origin, Reason};
use crate::model::json::text;
use crate::model::resource::{Live, Readiness, Request};
use crate::reconcile::diff::{Bounds, Cause, Change, Desired, Diff, Patch};

/// Succeeds once a read shows that the resource matches.
pub fn converge(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    refuse_what_is_not_for_us(cx, live)?;
    tombstone::inherit(cx, live)?;
    cx.record(cx.ledger.with_name(Some(&live.name)))?;
    let diff = compare(cx, desired, live)?;
    if cx.common.observes() {
        only_observe(&diff)?;
        return encryption::confirm(cx, desired, live);
    }
    cx.record(cx.ledger.without_shown(&diff))?;
    let immutable = diff.changes.iter().filter(|change| change.field.immutable);
    let immutable: Vec<_> = immutable.map(|change| change.field.path.as_str()).collect();
    if !immutable.is_empty() {
        repair_drift(cx, desired, live)?;
        return Reason::ImmutableField.end(format!(
            "Google can't change {} once the resource exists. Give it Google's value, or make a new object with \
             another id.",
            immutable.join(", ")
        ));
    }
    if let Some(refusal) = diff.changes.iter().find_map(Change::refusal) {
        repair_drift(cx, desired, live)?;
        return Reason::ImmutableField.end(refusal);
    }
    if !diff.unclearable.is_empty() {
        repair_drift(cx, desired, live)?;
        return Reason::ImmutableField.end(format!(
            "Google can't remove {}, which the manifest no longer has. Put that back, or list the field in \
             ignoreDrift to leave Google's value.",
            event::listed(&diff.unclearable)
        ));
    }
    if !cx.ledger.holds() {
        let event = EventReason::Adopted.says(format!("Adopted {}.", live.name));
        cx.announce(cx.ledger.adopted(live, desired, &diff), event)?;
    }
    encryption::confirm(cx, desired, live)?;
    if !diff.changes.is_empty() || desired.is_edited_since(cx.ledger) {
        share::pin(cx)?;
    }
    if diff.changes.is_empty() {
        rollout::note_match(cx, desired)?;
        let may_yet_change = cx.may_still_land(cx.ledger.pending_update);
        return cx.record(cx.ledger.matched(desired, &diff, may_yet_change));
    }
    // While an operation ran, the manifest may have got new values, which are no mismatch.
    let is_due = |batch: &Vec<Change>| {
        let patched = &cx.observed.patched;
        // After the operation of one batch of seats, the later batches are still to be sent.
        let is_in_parts = !patched.is_empty() || cx.kind.gives_seats();
        let is_left = is_in_parts && batch.iter().all(|it| !patched.contains(&it.field.path));
        !cx.observed.wrote || batch.iter().any(|change| change.is_unsent(cx.ledger)) || is_left
    };
    let mut changes = diff.changes.clone();
    changes.retain(|change| !costly::is_repeat(cx, change));
    let Some(batch) = desired.batches(&changes).into_iter().find(is_due) else {
        costly::refuse_repeat(cx, &diff)?;
        return mismatch(cx, &diff);
    };
    let allowed = if batch.iter().any(|change| change.cause == Cause::Edit) {
        app_limits::allow_update(cx, live, &batch)
            .and_then(|()| guardrails::allow_edit(cx, desired, live, &batch))
    } else {
        guardrails::allow_repair(cx, desired, live, &batch)
    };
    if let Err(Next::Report(..)) = allowed {
        if !cx.observed.defers_edits {
            return Err(Observation::EditsDeferred.into());
        }
        repair_drift(cx, desired, live)?;
    }
    allowed?;
    rollout::await_clearance(cx, desired, live, &batch)?;
    patch(cx, desired, live, &batch)
}

/// While something keeps the manifest from being applied, the values that were applied before are still enforced.
pub fn repair_drift(cx: &Context, desired: &Desired, live: &Live) -> Flow<()> {
    if !cx.manages() {
        return Ok(());
    }
    let mut changes = compare(cx, desired, live)?.changes;
    changes.retain(|change| {
        // A value that Google doesn't show must go along, and only the applied one may.
        let mut along = desired.sent_along(std::slice::from_ref(change));
        change.cause == Cause::Drift
            && !change.field.immutable
            && change.refusal().is_none()
            && !costly::is_repeat(cx, change)
            && !along.any(|w| w.is_edited_since(cx.ledger))
    });
    let changes = guardrails::allowed_repairs(cx, desired, live, changes)?;
    match desired.batches(&changes).first() {
        Some(batch) if !cx.observed.wrote => {
            guardrails::allow_repair(cx, desired, live, batch)?;
            patch(cx, desired, live, batch)
        }
        _ => Ok(()),
    }
}

fn refuse_what_is_not_for_us(cx: &Context, live: &Live) -> Flow<()> {
    let name = &live.name;
    if let Some((field, expected)) = cx.kind.marker.filter(|_| !cx.kind.matches(&live.fields)) {
        return Reason::Conflict.end(format!(
            "{name} exists with {field} {}, but the kind {} has {expected}. Use another id, or the kind that fits.",
            text(&live.fields[field]),
            cx.kind.name
        ));
    }
    if !cx.ledger.holds() && cx.me.management == Management::Enforces(AdoptionPolicy::Never) {
        return Reason::Conflict.end(format!(
            "{name} exists, this object did not create it, and adoptionPolicy is Never. Set it to Adopt, \
             or use another id."
        ));
    }
    Ok(())
}

/// Keeps a comparison for the report.
pub fn note(cx: &Context, seen: Seen) -> Flow<()> {
    let is_known = |known: &Seen| {
        known.diff == seen.diff && known.exists == seen.exists && known.health == seen.health
    };
    if cx.observed.seen.as_ref().is_some_and(is_known) {
        return Ok(());
    }
    Err(Observation::Seen(seen.into()).into())
}

/// Adds a field to the report's drift.
pub fn note_ungranted(cx: &Context, field: &'static str) -> Flow<()> {
    match cx.observed.seen.clone().filter(|it| it.ungranted.is_none()) {
        Some(mut seen) => {
            seen.ungranted = Some(field);
            Err(Observation::Seen(seen.into()).into())
        }
        None => Ok(()),
    }
}

pub fn differences(cx: &Context, desired: &Desired, live: &Live) -> Flow<Diff> {
    let record = cx.manages().then_some(&**cx.ledger);
    let bounds = Bounds {
        floor: guardrails::floor(cx, cx.kind)?,
        ..members::bounds(cx, desired, live)?
    };
    let mut diff = Diff::new(desired, &live.fields, record, cx.view.projects, &bounds);
    if cx.common.observes() {
        // What only the floor lacks is the guardrail controller's to repair and report.
        diff.changes.retain(|change| change.cause == Cause::Edit);
    }
    match diff.unsure.first() {
        Some(project) => Err(cx.look_up(project)),
        None => Ok(diff),
    }
}

/// As `differences`, and kept for the report.
pub fn compare(cx: &Context, desired: &Desired, live: &Live) -> Flow<Diff> {
    let mut diff = differences(cx, desired, live)?;
    // What the manifest asks for beyond that is not known, or not valid.
    if cx.observed.is_blocked() {
        diff.changes.retain(|change| change.cause == Cause::Drift);
        diff.unclearable.clear();
    }
    let seen = Seen {
        diff: diff.clone(),
        exists: true,
        health: cx.kind.health_of(live),
        ungranted: None,
        config_id: live.fields["configId"].as_str().map(String::from),
    };
    note(cx, seen).and(Ok(diff))
}

fn only_observe(diff: &Diff) -> Flow<()> {
    if diff.changes.is_empty() {
        return Ok(());
    }
    Reason::Drifted.end(format!(
        "Google differs in {}. With managementPolicy Observe, nothing is sent.",
        diff.paths().join(", ")
    ))
}

/// One mismatch may be a slow read or a race with the console. Two in a row are Google's doing.
fn mismatch(cx: &Context, diff: &Diff) -> Flow<()> {
    if !cx.retry_state.mismatched {
        return Reason::Progressing.end("Google accepted the write but doesn't show it yet.");
    }
    Reason::NotConverging.end(format!(
        "Google accepts {} but doesn't keep the value. It may be hidden from this project: remove it, \
         or list it in ignoreDrift.",
        diff.paths().join(", ")
    ))
}

pub fn update(
    cx: &Context,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> (Request, Update) {
    let patch = Patch::new(desired, &live.fields, changes);
    let request = patch.request(cx.kind, live);
    let mut update = Update::new(desired, changes, patch);
    let mask = request.parameter("updateMask").unwrap_or_default();
    update.mask = mask.split_terminator(',').map(String::from).collect();
    (request, update)
}

/// For a deleted object: succeeds once a read shows this value in one field. The other fields stay as they are.
pub fn send_withdrawal(cx: &Context, live: &Live, path: &str, value: &Value) -> Flow<()> {
    let mut goal = resolve(cx)?.desired.clone();
    goal.fields.clear();
    goal.replace(path, value);
    let mut changes = differences(cx, &goal, live)?.changes;
    changes.retain(|change| change.field.path == path);
    if changes.is_empty() {
        return Ok(());
    }
    if cx.observed.wrote {
        return Reason::Retrying.end(format!(
            "Google accepted the change of {path} but doesn't show it yet."
        ));
    }
    guardrails::allow_repair(cx, &goal, live, &changes)?;
    members::await_writable(cx, live)?;
    share::pin(cx)?;
    let (request, update) = update(cx, &goal, live, &changes);
    cx.write(request, Intent::Update(update.into()), None)
}

fn patch<T>(cx: &Context, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<T> {
    let health = cx.kind.health_of(live);
    if let Some(busy) = health.filter(|health| health.readiness == Readiness::Busy) {
        let waiting = Reason::Progressing.because("The update waits for that to pass.");
        return Err(waiting.after(&busy.message).into());
    }
    refuse_to_erase_parameters(cx, desired, live, changes)?;
    members::await_writable(cx, live)?;
    let (request, mut update) = update(cx, desired, live, changes);
    let is_a_retry = |change: &Change| {
        !change.is_unsent(cx.ledger) && cx.retry_state.was_dropped(&change.field.path)
    };
    let is_news = !changes.iter().all(is_a_retry);
    update.is_news = is_news;
    update.verification = if is_news {
        rollout::after_update(cx, changes)
    } else {
        cx.ledger.verification.clone()
    };
    let event = is_news.then(|| event::updated(&update.edited(), &update.repairs, &update.mask));
    cx.write(request, Intent::Update(update.into()), event)
}

/// Only a connector's maker knows all of its hidden parameters.
fn refuse_to_erase_parameters(
    cx: &Context,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> Flow<()> {
    if cx.ledger.origin != Some(Origin::Adopted) || cx.common.replace_params {
        return Ok(());
    }
    let was_sent = |path: &String| {
        cx.ledger.owned_fields.contains(path) && !cx.ledger.never_sent.contains(path)
    };
    let replaced = desired.replaced_parameters(changes, &live.fields);
    match replaced.iter().find(|path| !was_sent(path)) {
        Some(path) => Reason::Invalid.end(format!(
            "spec.{path}: the update would erase those that the manifest lacks, and Google doesn't show them all. \
             List every one, and set replaceParams: true."
        )),
        None => Ok(()),
    }
}
