//! The reconcile over a DocumentImport. Google keeps no resource for one, so status says what was imported.
//!
//! A data store gets one import at a time, and importing the same source again changes nothing. So whenever it is not
//! known what became of an import, deop waits until the data store has none running, and sends it again.

mod readiness;
mod schedule;
mod sources;

use std::time::Duration;

use serde_json::json;

use super::claim::{counts, shares_project};
use super::converge::note;
use super::locate::{Place, place, was_made_again};
use super::observed::Seen;
use super::{
    Again, CachedObject, Context, EventReason, Flow, Intent, Next, Resolved, guardrails, location,
    operation, rollout,
};
use crate::model::api::{ImportSpec, LastImport, PendingImport, Reason, Time};
use crate::model::json::digest;
use crate::model::kinds::data_stores;
use crate::model::resource::{Live, ResourceName, documents};
use crate::reconcile::diff::{Desired, Diff};
pub use schedule::{is_overdue, next_due};
pub use sources::refusal_of_full;

/// It changes only with what is sent, so a new `maxFailures` or `every` causes no import.
pub fn revision(desired: &Desired, branch: &ResourceName) -> String {
    digest(&json!([desired.create_body(), branch.local_path()]))
}

/// Succeeds, with the Ready message, once the import has ended well and its documents can be found.
pub fn enforce(cx: &Context, resolved: &Resolved) -> Flow<String> {
    if let Some(blocked_by) = &resolved.blocked_by {
        return Err(blocked_by.clone().into());
    }
    let (desired, spec) = (&resolved.desired, cx.me.object.spec::<ImportSpec>()?);
    let place = place(cx)?;
    let branch = place.name.as_ref().expect("a branch has a fixed id");
    if spec.is_full() && !cx.common.observes() {
        sources::await_consent(cx, others(cx, branch))?;
    }
    take_request(cx)?;
    sources::admit(cx, desired)?;
    let store = read_store(cx, &place.parent)?;
    if was_made_again(cx.ledger, store) {
        cx.record(cx.ledger.without_imports())?;
    }
    cx.record(cx.ledger.importing_into(branch, store))?;
    if !cx.common.observes() {
        follow(cx)?;
        if let Some(refusal) = refusal_of_full(cx.me, others(cx, branch)) {
            return Err(refusal.into());
        }
        if is_due(cx, &spec, &revision(desired, branch), store) {
            return start(cx, desired, &spec, &place);
        }
    }
    // A plan can't foresee how an import ends.
    if cx.is_plan() && !cx.common.observes() {
        return Ok(String::new());
    }
    let message = readiness::check(cx, &spec, branch, store)?;
    cx.record(cx.ledger.with_import_ready(cx.me.object.generation()))?;
    rollout::note_match(cx, desired)?;
    rollout::advance(cx, desired, rollout::Progress::InSync)?;
    Ok(message)
}

/// Acts on the reconcile-at annotation. The request is stored as handled along with its effect, so it counts once.
fn take_request(cx: &Context) -> Flow<()> {
    match cx.me.object.unhandled_request(cx.ledger) {
        Some(request) if !cx.common.observes() => {
            cx.record(cx.ledger.with_import_requested(request))
        }
        _ => Ok(()),
    }
}

fn read_store<'a>(cx: &Context<'a>, name: &ResourceName) -> Flow<&'a Live> {
    let reason = match cx.get(data_stores().get_request(name))? {
        Some(store) => return Ok(store),
        None if cx.common.observes() => Reason::NotFound,
        None => Reason::WaitingForDependency,
    };
    reason.end(format!(
        "{name} does not exist yet. Create it, or correct its name."
    ))
}

/// The other imports into the same data store, under any policy.
fn others<'a>(cx: &Context<'a>, branch: &ResourceName) -> Vec<&'a CachedObject> {
    let mut found = cx.view.cache.at(branch);
    found.retain(|it| counts(cx, it) && shares_project(cx, it) != Some(false));
    found
}

/// Imports take from seconds to hours, so the longer one has run, the less often it is asked about.
fn poll<T>(cx: &Context, since: Time, message: impl Into<String>) -> Flow<T> {
    let age = cx.view.now.duration_since(since.timestamp()).unsigned_abs();
    let wait = (age / 4).clamp(Duration::from_millis(500), Duration::from_secs(120));
    Err(Next::Report(
        Reason::Progressing.because(message),
        Again::After(wait),
    ))
}

/// Succeeds once no import of this object's is running, or may yet start.
fn follow(cx: &Context) -> Flow<()> {
    let Some(pending) = cx.ledger.import.pending_import.as_deref() else {
        return Ok(());
    };
    if cx.is_plan() {
        return record_result(cx, pending, LastImport::default());
    }
    let operation = match &pending.operation {
        Some(name) => operation::fetch(cx, name)?,
        None if cx.may_still_land(pending.time) => {
            return Reason::Progressing
                .end("An import had no reply. Waiting to see whether it starts.");
        }
        None => None,
    };
    match operation {
        None => cx.record(cx.ledger.with_import_lost()),
        Some(it) if it["done"] == true => record_result(cx, pending, documents::result_of(it)),
        Some(_) => poll(cx, pending.time, "Google is importing the documents."),
    }
}

fn record_result(cx: &Context, pending: &PendingImport, mut result: LastImport) -> Flow<()> {
    let last = cx.ledger.import.last_import.as_ref();
    let earlier_errors = last.and_then(|it| it.errors_in_a_row).unwrap_or_default();
    result.errors_in_a_row = result
        .error
        .as_ref()
        .map(|_| earlier_errors.saturating_add(1));
    result.time = cx.view.now.into();
    result.revision = pending.revision.clone();
    let (imported, failed) = (result.success_count, result.failure_count);
    let event =
        EventReason::Imported.says(format!("Documents imported: {imported}. Failed: {failed}."));
    let event = result.error.is_none().then_some(event);
    let ledger = cx.ledger.with_import_ended(result);
    cx.announce(ledger.with_verification(rollout::after_import(cx)), event)
}

fn is_due(cx: &Context, spec: &ImportSpec, revision: &str, store: &Live) -> bool {
    let Some(last) = cx.ledger.import.last_import.as_deref() else {
        return true;
    };
    if cx.is_plan() {
        // A data store that is only planned has no time of creation yet, and no documents.
        let is_only_planned = store.create_time().is_none();
        return last.revision != revision || (is_only_planned && !cx.observed.wrote);
    }
    // Otherwise an object with a short schedule would never report on an import.
    let awaits_verdict =
        cx.me.reason == Some(Reason::Progressing) && readiness::may_be_indexing(cx, last);
    let is_time = next_due(spec, last).is_some_and(|due| due <= cx.started);
    last.revision != revision || (is_time && !awaits_verdict)
}

fn start<T>(cx: &Context, desired: &Desired, spec: &ImportSpec, place: &Place) -> Flow<T> {
    let branch = place.name.as_ref().expect("a branch has a fixed id");
    let seen = Seen {
        diff: Diff::of_create(desired),
        ..Seen::default()
    };
    note(cx, seen)?;
    let body = guardrails::allow_create(cx, desired.create_body(), place)?;
    if spec.is_full() {
        location::await_same_apply(cx)?;
    }
    if !cx.is_plan() {
        await_running(cx, branch)?;
    }
    let request = cx.kind.create_request(&place.parent, Some(branch), body);
    let request = request.expect("an import has a request");
    cx.write(request, Intent::Import(revision(desired, branch)), None)
}

/// Succeeds once the data store has no import running, whoever began it.
fn await_running(cx: &Context, branch: &ResourceName) -> Flow<()> {
    cx.lock(branch)?;
    for other in others(cx, branch) {
        let pending = other.object.status().import.pending_import;
        if cx.may_still_land(
            pending
                .filter(|it| it.operation.is_none())
                .map(|it| it.time),
        ) {
            return Reason::Progressing.end(format!(
                "Waiting for the import of {} to start and end.",
                other.key
            ));
        }
    }
    let operations = cx.list(documents::operations(branch))?.unwrap_or_default();
    let Some(running) = operations.iter().find(|it| it.fields["done"] != true) else {
        return Ok(());
    };
    let began = running.fields["metadata"]["createTime"]
        .as_str()
        .map(String::from);
    let message = format!(
        "Waiting for {} to end, as a data store gets one import at a time.",
        running.name
    );
    poll(cx, began.map_or(cx.started.into(), Time::from), message)
}
