//! What a plan says about one object. These are the fields of `deop plan -o json`.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::dry_run::{PlannedObject, Trace};
use super::planned_google::UNKNOWN_ID;
use super::replacements::ReplacedObject;
use crate::cli::manifest::UNKNOWN_UID;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::app_limits;
use crate::model::json::{items, text};
use crate::model::resource::{MemberChange, Projects, Request};
use crate::reconcile::diff::{Change, Desired};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::lifecycle::{EventReason, Intent, Write};

pub const FULL_IMPORT: &str = "reconciliationMode is FULL, so the import deletes every document of the data store that its source lacks.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, strum::EnumIter)]
#[serde(rename_all = "camelCase")]
pub enum PlanAction {
    Create,
    Adopt,
    Update,
    /// The resource passes from a deleted object to another.
    Move,
    Delete,
    /// The object is deleted, and its resource stays in Google.
    Release,
    #[default]
    NoChange,
    Blocked,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub action: PlanAction,
    pub resource_name: Option<String>,
    /// For a create, the deleted or released object whose place it takes.
    pub replaces: Option<ReplacedObject>,
    pub update_mask: Vec<String>,
    pub changes: Vec<FieldChange>,
    /// The writes that the controller will send.
    pub requests: Vec<PlannedRequest>,
    /// How many billed questions the checks of its app will ask, if no answer misses.
    pub questions: u32,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub notes: Vec<String>,
    /// What a reviewer must not miss.
    pub warnings: Vec<String>,
    /// Kept only for an object that takes questions, whose preflight copy is made from it.
    #[serde(skip)]
    pub desired: Option<Arc<Desired>>,
    /// Kept only for an object that observes, for `deop pull`. They may hold secrets.
    #[serde(skip)]
    pub differences: Vec<Change>,
}

#[derive(Serialize)]
pub struct PlannedRequest {
    pub method: String,
    /// The part of the URL after the API version, without the query.
    pub path: String,
    pub body: Value,
}

impl PlannedRequest {
    fn new(request: &Request, body: &Value) -> Self {
        Self {
            method: request.method.to_string(),
            path: without_suffixes(&request.path),
            body: rewritten(body, without_suffixes),
        }
    }
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"({UNKNOWN_ID}|{UNKNOWN_UID})\.[0-9a-f]+")).expect("a valid pattern")
});

/// Drops the suffix that tells one placeholder for an id from another.
fn without_suffixes(text: &str) -> String {
    PLACEHOLDER.replace_all(text, "$1").into()
}

/// Rewrites the text of a value's strings.
fn rewritten(value: &Value, rewrite: impl Fn(&str) -> String) -> Value {
    serde_json::from_str(&rewrite(&value.to_string())).unwrap_or_else(|_| value.clone())
}

impl Trace {
    /// Why the object can't do what its manifest asks; `None` if it can.
    pub fn blocker(&self, object: &PlannedObject) -> Option<&Condition> {
        let outcome = self.outcome.as_ref()?;
        let is_harmless = match outcome.reason {
            _ if object.is_deleted() => false,
            Reason::Synced | Reason::Drifted | Reason::NotFound | Reason::Suspended => true,
            // These are about checks or a deployment, which a plan can't foresee.
            Reason::Progressing | Reason::VerificationFailed | Reason::Rejected => self.has_matched,
            _ => false,
        };
        (!is_harmless).then_some(outcome)
    }
}

impl Item {
    pub fn blocked(key: &ObjectKey, condition: &Condition) -> Self {
        let mut item = Self::new(key);
        item.action = PlanAction::Blocked;
        item.explain(condition);
        item
    }

    pub fn new(key: &ObjectKey) -> Self {
        Self {
            key: key.clone(),
            ..Self::default()
        }
    }

    /// `traces` has one entry for each of the object's reconciles. The last has its outcome.
    pub fn of(object: &PlannedObject, traces: &[Trace], projects: &Projects) -> Self {
        let mut item = Self::new(&object.key);
        let name = object.status.resource_name.clone();
        item.resource_name = name.filter(|name| !name.contains(UNKNOWN_ID));
        if object.is_deleted() {
            item.action = PlanAction::Release;
        }
        // A deleted object has no diff, and yet its writes may change fields.
        let mut sent = Vec::new();
        for trace in traces {
            for write in &trace.writes {
                item.add_write(object, trace, write);
                if let Intent::Update(update) = &write.intent {
                    sent.extend(&update.changes);
                }
            }
            item.add_events(trace);
        }
        let last = traces.last().expect("each object is reconciled");
        let first_to_write = traces.iter().find(|trace| !trace.writes.is_empty());
        let project = object
            .manifest
            .common()
            .map(|it| it.project)
            .unwrap_or_default();
        let mut paths = HashSet::new();
        item.changes = first_to_write
            .unwrap_or(last)
            .diff
            .changes
            .iter()
            .chain(sent)
            .filter(|change| paths.insert(&change.field.path))
            .map(|change| with_project_id(FieldChange::of(change), &project, projects))
            .collect();
        item.add_outcome(last, object);
        if object.manifest.observes() {
            item.differences.clone_from(&last.diff.changes);
        }
        let desired = last.desired.as_ref();
        item.desired = desired.filter(|it| it.kind.answers.is_some()).cloned();
        item
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    fn explain(&mut self, condition: &Condition) {
        self.reason = Some(condition.reason);
        self.message = Some(without_suffixes(&condition.message));
    }

    fn add_write(&mut self, object: &PlannedObject, trace: &Trace, write: &Write) {
        let (kind, desired) = (object.manifest.kind, trace.desired.as_ref());
        let is_policy = kind.lists_members();
        let action = match &write.intent {
            Intent::Create(_) => PlanAction::Create,
            Intent::Import(_) if trace.has_imported_before => PlanAction::Update,
            Intent::Import(_) => PlanAction::Create,
            Intent::Delete => PlanAction::Delete,
            // The last update of a deleted object takes its members out of a policy, or tidies the resource that it leaves.
            Intent::Update(_) if object.is_deleted() && is_policy => PlanAction::Delete,
            Intent::Update(_) if object.is_deleted() => PlanAction::Release,
            Intent::Revoke if object.is_deleted() => self.action,
            Intent::Detach(_) => self.action,
            Intent::Update(_) | Intent::Revoke | Intent::Grant => PlanAction::Update,
            Intent::Copy(_) => unreachable!("a plan makes no copy"),
        };
        if matches!(self.action, PlanAction::NoChange | PlanAction::Release) {
            self.action = action;
        }
        let sent = write.request.body.as_ref().unwrap_or(&Value::Null);
        let body = match &write.intent {
            // A policy names people who are no part of the change under review.
            Intent::Update(_) if is_policy => Value::Null,
            Intent::Grant | Intent::Revoke => Value::Null,
            Intent::Detach(_) => sent.clone(),
            _ => desired.map_or(Value::Null, |desired| desired.redacted(sent)),
        };
        self.requests
            .push(PlannedRequest::new(&write.request, &body));
        match (&write.intent, desired.and_then(|desired| desired.grant)) {
            (Intent::Update(update), _) => {
                self.update_mask.extend(update.mask.iter().cloned());
                if write.request.is_batched {
                    self.note(seats_in_words(&update.patch.members, sent));
                }
                for change in &update.changes {
                    if change.is_irreversible() {
                        self.note(app_limits::FIRST_STORES);
                    }
                    let field = &change.field.keys[0];
                    self.notes.extend(kind.cost_of(field).map(String::from));
                    let warning = format!(
                        "Google may refuse to change {field} once the resource exists. The object then stalls."
                    );
                    if kind.rules(field).may_be_fixed && !self.warnings.contains(&warning) {
                        self.warnings.push(warning);
                    }
                }
            }
            (Intent::Create(_), _) => {
                let has_one = items(&sent[app_limits::STORES]).len() == 1;
                if has_one && app_limits::may_have_several_stores(text(&sent["solutionType"]), sent)
                {
                    self.note(app_limits::ONLY_STORE);
                }
            }
            (Intent::Detach(user), _) => {
                self.note(format!("It is first taken out of {}.", user.name))
            }
            (Intent::Import(_), _) if sent["reconciliationMode"] == "FULL" => {
                self.warnings.push(FULL_IMPORT.into())
            }
            (Intent::Revoke, _) => {
                let role = kind.grant.map_or("its role", |grant| grant.role);
                let warning =
                    format!("This revokes {role} on the project from Google's service agent.");
                self.warnings.push(warning);
            }
            (Intent::Grant, Some(grant)) => {
                let role = grant.role;
                self.note(format!(
                    "Google's service agent lacks {role} on the project."
                ));
            }
            _ => {}
        }
    }

    fn add_events(&mut self, trace: &Trace) {
        // A grant takes over nothing but the members that it lists.
        let is_grant = trace
            .desired
            .as_ref()
            .is_some_and(|it| it.kind.lists_members());
        let adds_members = is_grant && !trace.writes.is_empty();
        for event in &trace.events {
            match event.reason {
                EventReason::Adopted if !adds_members => self.action = PlanAction::Adopt,
                EventReason::TookOver | EventReason::HandedOver | EventReason::Orphaned => {
                    self.note(&event.message);
                    let hands_over = event.reason == EventReason::HandedOver
                        && self.action == PlanAction::Release;
                    if hands_over || event.reason == EventReason::TookOver {
                        self.action = PlanAction::Move;
                    }
                }
                _ => {}
            }
        }
        if let Some(parent) = &trace.missing_parent {
            self.note(format!(
                "{parent} does not exist, so the create will wait for it."
            ));
        }
    }

    fn add_outcome(&mut self, last: &Trace, object: &PlannedObject) {
        let says_nothing = self.notes.is_empty() && self.requests.is_empty();
        match (last.blocker(object), &last.outcome) {
            // The delete is sent as soon as nothing else needs the resource.
            (Some(wait), _)
                if wait.reason == Reason::WaitingForDependency && object.is_deleted() =>
            {
                self.action = PlanAction::Delete;
                self.note(&wait.message);
                if let Some(name) = object.status.name()
                    && let Some(request) = object.manifest.kind.delete_request(&name)
                {
                    self.requests
                        .push(PlannedRequest::new(&request, &Value::Null));
                }
            }
            (Some(blocker), _) => {
                self.action = PlanAction::Blocked;
                self.explain(blocker);
            }
            (None, Some(it)) if matches!(it.reason, Reason::Drifted | Reason::NotFound) => {
                self.explain(it)
            }
            (None, Some(it)) if it.reason == Reason::Suspended => {
                self.note("It is suspended, so Google was not read and nothing is sent.");
            }
            (None, None) if self.action == PlanAction::Release && says_nothing => {
                self.note("deop has nothing to delete in Google.");
            }
            (None, _) => {}
        }
        if object.is_deleted() {
            return;
        }
        let rollout = object.status.verification.as_ref();
        if rollout.is_some_and(|it| it.phase.is_rolled_back() || !it.held.is_empty()) {
            self.note("These values failed their checks and stay rolled back.");
        }
        if !self.update_mask.is_empty() && last.gate.as_ref().is_some_and(|it| it.preflights) {
            self.note("It is sent only if its checks pass on a preflight copy.");
        }
        if let Some(it) = object
            .status
            .freeze
            .as_ref()
            .filter(|_| !self.requests.is_empty())
        {
            self.note(format!(
                "{} Nothing is sent until deop unfreeze.",
                it.freeze
            ));
        }
        self.notes.extend(object.status.never_sent_in_words());
    }
}

fn seats_in_words(change: &MemberChange, batches: &Value) -> String {
    format!(
        "Seats given: {}, moved from another subscription: {}, revoked: {}. Calls: {}.",
        change.added.len(),
        change.moved.len(),
        change.revoked.len(),
        items(batches).len()
    )
}

/// Spells the project as the manifest does. Google answers with its number, which would show as a difference.
fn with_project_id(change: FieldChange, project: &str, projects: &Projects) -> FieldChange {
    let number = projects.number(project).unwrap_or(project);
    let number = format!("\"projects/{number}/");
    let respell =
        |text: &str| without_suffixes(text).replace(&number, &format!("\"projects/{project}/"));
    FieldChange {
        old: rewritten(&change.old, respell),
        new: rewritten(&change.new, respell),
        ..change
    }
}
