//! The parts of status that are for people and GitOps tools.

use k8s_openapi::jiff::Timestamp;

use super::event::listed;
use super::observed::Seen;
use super::{CachedObject, Ledger, Observed};
use crate::model::api::status::Status;
use crate::model::api::{Condition, ConditionType, Reason, Truth};
use crate::model::resource::Readiness;
use crate::model::resource::redact::redact;
use crate::model::text::{one_line, shorten};

const MAX_ERRORS: usize = 10;
const MAX_ERROR_BYTES: usize = 1024;

/// A new ledger beside the conditions that the object shows now.
pub fn interim(me: &CachedObject, ledger: &Ledger, shown: &Status) -> Status {
    let mut status = ledger.beside(shown);
    let serving_config = ledger.name().and_then(|name| me.kind.serving_config(&name));
    status.serving_config = serving_config.map(|name| name.to_string());
    status
}

/// The status to store before a write.
pub fn under_way(
    me: &CachedObject,
    ledger: &Ledger,
    shown: &Status,
    doing: &str,
    now: Timestamp,
) -> Status {
    let mut status = interim(me, ledger, shown);
    let generation = me.object.generation();
    // A retry keeps showing why the last try failed.
    if let None | Some(Reason::Synced | Reason::VerificationFailed) = shown.reason_at(generation) {
        status.report(generation, &Reason::Progressing.because(doing), now);
    }
    status
}

/// Whatever keeps a rollout from going on, people must learn what it has left in Google.
pub fn with_loose_ends(outcome: &Condition, record: &Status) -> Condition {
    if outcome.reason == Reason::Progressing || !record.has_rollout_slot() {
        return outcome.clone();
    }
    // It comes first, since a long message is cut.
    outcome.after(&loose_ends(record))
}

pub fn loose_ends(record: &Status) -> String {
    let mut sentences = Vec::new();
    if let Some(unverified) = record.unverified() {
        let verb = record.pending_update.map_or("is", |_| "may be");
        sentences.push(format!("An unverified change {verb} live."));
        if !unverified.replaced.is_empty() {
            let paths = listed(unverified.replaced.iter().map(|it| &it.path));
            sentences.push(format!("It replaced {paths}."));
        }
    }
    if let Some(name) = record.copy() {
        sentences.push(format!("The preflight copy {name} is still in Google."));
    }
    sentences.join(" ")
}

fn drift(seen: &Seen) -> Vec<String> {
    let mut paths = Vec::new();
    if seen.exists {
        paths = seen.diff.paths();
        paths.extend(seen.diff.unclearable.iter().take(MAX_ERRORS).cloned());
    }
    paths.extend(seen.ungranted.map(String::from));
    paths
}

/// Adds what the reconcile has found out to the status that it ends with.
pub fn conclude(
    status: &mut Status,
    me: &CachedObject,
    observed: &Observed,
    outcome: &Condition,
    now: Timestamp,
) {
    if let Some(seen) = &observed.seen {
        status.drift = drift(seen);
    }
    let outcome = with_loose_ends(outcome, status);
    status.report(me.object.generation(), &outcome, now);
    if let Some(resolved) = &observed.resolved {
        status.suite_unreadable = resolved.is_suite_unreadable;
    }
    if let Some(desired) = observed.applicable() {
        status.reasoning_engine = desired.reasoning_engine.clone();
    }
    let Some(seen) = &observed.seen else {
        return;
    };
    status.config_id.clone_from(&seen.config_id);
    if let Some(health) = &seen.health {
        let errors = health.sync.errors.iter().take(MAX_ERRORS);
        let errors = errors.map(|error| one_line(&redact(error, observed.secrets())));
        status.sync = health.sync.clone();
        status.sync.errors = errors.map(|it| shorten(&it, MAX_ERROR_BYTES)).collect();
        let truth = match health.readiness {
            Readiness::Working => Truth::True,
            _ => Truth::False,
        };
        let (state, message) = (&health.state, &health.message);
        status.set_condition(ConditionType::Deployed, truth, state, message, now);
    }
}
