//! Making a resource that exists match the manifest: compare, adopt, patch, and compare again.

use serde_json::Value;

use super::encryption;
use super::facts::{Finding, Seen};
use super::guard;
use super::intent::{Intent, Update, Write};
use super::ledger::LateUpdate;
use super::members;
use super::notice::{self, Topic};
use super::peer::Stance;
use super::resolve::resolve;
use super::rollout;
use super::share;
use super::situation::{Flow, Next, Situation};
use crate::model::api::problem::Reason;
use crate::model::api::spec::AdoptionPolicy;
use crate::model::api::status::Origin;
use crate::model::json::text;
use crate::model::resource::health::Standing;
use crate::model::resource::live::Live;
use crate::model::resource::request::Request;
use crate::reconcile::diff::Bounds;
use crate::reconcile::diff::{Cause, Change, Desired, Diff, Patch};

/// Succeeds once a read shows that the resource matches.
pub fn converge(s: &Situation, desired: &Desired, live: &Live) -> Flow<()> {
    refuse_what_is_not_for_us(s, live)?;
    s.record(s.ledger.sighted(Some(&live.name)))?;
    let diff = compare(s, desired, live)?;
    if s.common.observes() {
        only_observe(&diff)?;
        return encryption::confirm(s, desired, live);
    }
    let immutable = diff.changes.iter().filter(|change| change.slot.immutable);
    let immutable: Vec<_> = immutable.map(|change| change.slot.path.as_str()).collect();
    if !immutable.is_empty() {
        repair_drift(s, desired, live)?;
        return Reason::ImmutableField.end(format!(
            "Google can't change {} once the resource exists. Give it Google's value, or make a new object with \
             another id.",
            immutable.join(", ")
        ));
    }
    if !diff.unclearable.is_empty() {
        repair_drift(s, desired, live)?;
        return Reason::ImmutableField.end(format!(
            "Google can't remove {}, which the manifest no longer has. Put that back, or list the field in \
             ignoreDrift to leave Google's value.",
            notice::listed(&diff.unclearable)
        ));
    }
    if !s.ledger.holds() {
        let notice = Topic::Adopted.says(format!("Adopted {}.", live.name));
        s.announce(s.ledger.adopted(live, desired, &diff), notice)?;
    }
    encryption::confirm(s, desired, live)?;
    if !diff.changes.is_empty() || desired.is_edited_since(s.ledger) {
        share::pin(s)?;
    }
    if diff.changes.is_empty() {
        rollout::note_match(s, desired)?;
        return s.record(s.ledger.matched(desired, &diff, late_update(s)));
    }
    // While an operation ran, the manifest may have got new values, which are no mismatch.
    let is_due = |batch: &Vec<Change>| {
        let is_left = !s.facts.patched.is_empty()
            && batch
                .iter()
                .all(|it| !s.facts.patched.contains(&it.slot.path));
        !s.facts.wrote || batch.iter().any(|change| change.is_unsent(s.ledger)) || is_left
    };
    let Some(batch) = desired.batches(&diff.changes).into_iter().find(is_due) else {
        return mismatch(s, &diff);
    };
    let allowed = if batch.iter().any(|change| change.cause == Cause::Edit) {
        guard::allow_edit(s, desired, live, &batch)
    } else {
        guard::allow_repair(s, desired, live, &batch)
    };
    if let Err(Next::Report(..)) = allowed {
        if !s.facts.defers_edits {
            return Err(Finding::EditsDeferred.into());
        }
        repair_drift(s, desired, live)?;
    }
    allowed?;
    rollout::await_clearance(s, desired, live, &batch)?;
    patch(s, desired, live, &batch)
}

/// While something keeps the manifest from being applied, the values that were applied before are still enforced.
pub fn repair_drift(s: &Situation, desired: &Desired, live: &Live) -> Flow<()> {
    if !s.manages() {
        return Ok(());
    }
    let mut changes = compare(s, desired, live)?.changes;
    changes.retain(|change| {
        // A value that Google doesn't show must go along, and only the applied one may.
        let mut along = desired.sent_along(std::slice::from_ref(change));
        change.cause == Cause::Drift
            && !change.slot.immutable
            && !along.any(|w| w.is_edited_since(s.ledger))
    });
    changes.retain(|change| {
        guard::allow_repair(s, desired, live, std::slice::from_ref(change)).is_ok()
    });
    match desired.batches(&changes).first() {
        Some(batch) if !s.facts.wrote => {
            guard::allow_repair(s, desired, live, batch)?;
            patch(s, desired, live, batch)
        }
        _ => Ok(()),
    }
}

fn refuse_what_is_not_for_us(s: &Situation, live: &Live) -> Flow<()> {
    let name = &live.name;
    if let Some((field, expected)) = s.kind.marker.filter(|_| !s.kind.matches(&live.fields)) {
        return Reason::Conflict.end(format!(
            "{name} exists with {field} {}, but a {} has {expected}. Use another id, or the kind that fits.",
            text(&live.fields[field]),
            s.kind.name
        ));
    }
    if !s.ledger.holds() && s.me.stance == Stance::Enforces(AdoptionPolicy::Never) {
        return Reason::Conflict.end(format!(
            "{name} exists, this object did not create it, and adoptionPolicy is Never. Set it to Adopt, \
             or use another id."
        ));
    }
    Ok(())
}

/// Keeps a comparison for the report.
pub fn note(s: &Situation, seen: Seen) -> Flow<()> {
    let is_known = |known: &Seen| {
        known.diff == seen.diff && known.exists == seen.exists && known.health == seen.health
    };
    if s.facts.seen.as_ref().is_some_and(is_known) {
        Ok(())
    } else {
        Err(Finding::Seen(seen.into()).into())
    }
}

pub fn differences(s: &Situation, desired: &Desired, live: &Live) -> Flow<Diff> {
    let record = s.manages().then_some(&**s.ledger);
    let bounds = Bounds {
        floor: guard::floor(s, s.kind)?,
        ..members::bounds(s, live)?
    };
    let mut diff = Diff::new(desired, &live.fields, record, s.view.projects, &bounds);
    if s.common.observes() {
        // What only the floor lacks is the patrol's to mend and report.
        diff.changes.retain(|change| change.cause == Cause::Edit);
    }
    match diff.unsure.first() {
        Some(project) => Err(s.look_up(project)),
        None => Ok(diff),
    }
}

/// As `differences`, and kept for the report.
fn compare(s: &Situation, desired: &Desired, live: &Live) -> Flow<Diff> {
    let mut diff = differences(s, desired, live)?;
    // What the manifest asks for beyond that is not known, or not valid.
    if s.facts
        .resolved
        .as_ref()
        .is_some_and(|resolved| resolved.obstacle.is_some())
    {
        diff.changes.retain(|change| change.cause == Cause::Drift);
        diff.unclearable.clear();
    }
    let health = s.kind.health.map(|health| health(&live.fields));
    note(
        s,
        Seen {
            diff: diff.clone(),
            exists: true,
            health,
            ungranted: None,
        },
    )?;
    Ok(diff)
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

fn late_update(s: &Situation) -> LateUpdate {
    match &s.ledger.pending_update {
        Some(sent) if s.may_still_land(sent) => LateUpdate::Possible,
        _ => LateUpdate::Impossible,
    }
}

/// One mismatch may be a slow read or a race with the console. Two in a row are Google's doing.
fn mismatch(s: &Situation, diff: &Diff) -> Flow<()> {
    if !s.memory.mismatched {
        return Reason::Progressing.end("Google accepted the write but doesn't show it yet.");
    }
    Reason::NotConverging.end(format!(
        "Google accepts {} but doesn't keep the value. It may be hidden from this project: remove it, \
         or list it in ignoreDrift.",
        diff.paths().join(", ")
    ))
}

pub fn update(
    s: &Situation,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> (Request, Update) {
    let patch = Patch::new(desired, &live.fields, changes);
    let request = s.kind.update_request(live, &patch.mask, patch.body.clone());
    let mut update = Update::new(desired, changes, patch);
    let mask = request
        .parameter("updateMask")
        .into_iter()
        .flat_map(|mask| mask.split(','));
    update.mask = mask.map(String::from).collect();
    (request, update)
}

/// For a deleted object: succeeds once a read shows this value in one field. The other fields stay as they are.
pub fn send_withdrawal(s: &Situation, live: &Live, path: &str, value: &Value) -> Flow<()> {
    let mut goal = resolve(s)?.desired.clone();
    goal.fields.clear();
    goal.replace(path, value);
    let mut changes = differences(s, &goal, live)?.changes;
    changes.retain(|change| change.slot.path == path);
    if changes.is_empty() {
        return Ok(());
    }
    if s.facts.wrote {
        return Reason::Retrying.end(format!(
            "Google accepted the change of {path} but doesn't show it yet."
        ));
    }
    guard::allow_repair(s, &goal, live, &changes)?;
    share::pin(s)?;
    let (request, update) = update(s, &goal, live, &changes);
    s.write(Write {
        request,
        intent: Intent::Update(update.into()),
        notice: None,
    })
}

fn patch<T>(s: &Situation, desired: &Desired, live: &Live, changes: &[Change]) -> Flow<T> {
    let health = s.kind.health.map(|health| health(&live.fields));
    if let Some(busy) = health.filter(|health| health.standing == Standing::Busy) {
        return Reason::Progressing.end(format!(
            "{} The update waits for that to pass.",
            busy.message
        ));
    }
    refuse_to_erase_parameters(s, desired, live, changes)?;
    let (request, mut update) = update(s, desired, live, changes);
    let is_a_retry =
        |change: &Change| !change.is_unsent(s.ledger) && s.memory.was_dropped(&change.slot.path);
    let is_news = !changes.iter().all(is_a_retry);
    update.is_news = is_news;
    update.verification = if is_news {
        rollout::after_update(s, changes)
    } else {
        s.ledger.verification.clone()
    };
    s.write(Write {
        request,
        notice: is_news.then(|| notice::updated(&update.edited(), &update.repairs, &update.mask)),
        intent: Intent::Update(update.into()),
    })
}

/// Only a connector's maker knows all of its hidden parameters.
fn refuse_to_erase_parameters(
    s: &Situation,
    desired: &Desired,
    live: &Live,
    changes: &[Change],
) -> Flow<()> {
    if s.ledger.origin != Some(Origin::Adopted) || s.common.replace_params {
        return Ok(());
    }
    let was_sent =
        |path: &String| s.ledger.owned_fields.contains(path) && !s.ledger.never_sent.contains(path);
    let replaced = desired.replaced_parameters(changes, &live.fields);
    match replaced.iter().find(|path| !was_sent(path)) {
        Some(path) => Reason::Invalid.end(format!(
            "spec.{path}: the update would erase those that the manifest lacks, and Google doesn't show them all. \
             List every one, and set replaceParams: true."
        )),
        None => Ok(()),
    }
}
