//! What a plan says about one object. These are the fields of `deop plan -o json`.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_json::Value;

use super::dry_run::{PlannedObject, Presence, Trace};
use super::planned_google::UNKNOWN_ID;
use super::replacements::ReplacedObject;
use crate::cli::manifest::UNKNOWN_UID;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::verify::Verify;
use crate::model::resource::methods::Update;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::Desired;
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::lifecycle::{EventReason, Intent, Write};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Create,
    Adopt,
    Update,
    /// The resource passes from a deleted object to another.
    Move,
    Delete,
    /// The object goes, and deop doesn't delete its resource.
    Release,
    #[default]
    NoChange,
    Blocked,
}

impl Effect {
    pub const ALL: [Self; 8] = [
        Self::Create,
        Self::Adopt,
        Self::Update,
        Self::Move,
        Self::Delete,
        Self::Release,
        Self::NoChange,
        Self::Blocked,
    ];
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub action: Effect,
    pub resource_name: Option<String>,
    /// For a create, the deleted or released object whose place it takes.
    pub replaces: Option<ReplacedObject>,
    pub update_mask: Vec<String>,
    pub changes: Vec<FieldChange>,
    /// The writes that the controller will send.
    pub requests: Vec<PlannedRequest>,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub notes: Vec<String>,
    /// What a reviewer must not miss.
    pub warnings: Vec<String>,
    /// Only where there are checks, for a preflight.
    #[serde(skip)]
    pub desired: Option<Desired>,
}

#[derive(Serialize)]
pub struct PlannedRequest {
    pub method: String,
    /// Below the API version, without the query.
    pub path: String,
    pub body: Value,
}

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"({UNKNOWN_ID}|{UNKNOWN_UID})\.[0-9a-f]+")).expect("a valid pattern")
});

fn plain(text: &str) -> String {
    PLACEHOLDER.replace_all(text, "$1").into()
}

/// Rewrites the text of a value's strings.
fn rewritten(value: &Value, rewrite: impl Fn(&str) -> String) -> Value {
    serde_json::from_str(&rewrite(&value.to_string())).unwrap_or_else(|_| value.clone())
}

impl Trace {
    /// Why the object can't do what its manifest asks; `None` if it can.
    pub fn blocker(&self, presence: Presence) -> Option<&Condition> {
        let outcome = self.outcome.as_ref()?;
        let is_harmless = match outcome.reason {
            _ if presence == Presence::Deleted => false,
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
        item.action = Effect::Blocked;
        item.explain(condition);
        item
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            kind: self.kind,
            namespace: self.namespace.as_str().into(),
            name: self.name.as_str().into(),
        }
    }

    pub fn new(key: &ObjectKey) -> Self {
        Self {
            kind: key.kind,
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            ..Self::default()
        }
    }

    /// `traces` are the object's passes, of which the last has its outcome.
    pub fn of(
        key: &ObjectKey,
        object: &PlannedObject,
        traces: &[Trace],
        projects: &Projects,
    ) -> Self {
        let mut item = Self::new(key);
        let name = object.status.resource_name.as_ref();
        item.resource_name = name.filter(|name| !name.contains(UNKNOWN_ID)).cloned();
        if object.presence == Presence::Deleted {
            item.action = Effect::Release;
        }
        for trace in traces {
            trace
                .writes
                .iter()
                .for_each(|write| item.add_write(object, trace, write));
            item.add_events(trace);
        }
        let Some(last) = traces.last() else {
            return item;
        };
        let telling = traces
            .iter()
            .find(|trace| !trace.writes.is_empty())
            .unwrap_or(last);
        let project = object
            .manifest
            .common()
            .map(|common| common.project)
            .unwrap_or_default();
        // A deleted object has no diff, and yet its writes may change fields.
        let writes = traces.iter().flat_map(|trace| &trace.writes);
        let sent = writes.flat_map(|write| match &write.intent {
            Intent::Update(update) => &update.changes[..],
            _ => &[],
        });
        let mut paths = HashSet::new();
        item.changes = (telling.diff.changes.iter().chain(sent))
            .filter(|change| paths.insert(&change.field.path))
            .map(|change| respelled(FieldChange::of(change), &project, projects))
            .collect();
        item.add_outcome(last, object);
        item.desired = last
            .desired
            .as_ref()
            .filter(|it| it.verify.is_some())
            .cloned();
        item
    }

    fn explain(&mut self, condition: &Condition) {
        self.reason = Some(condition.reason);
        self.message = Some(plain(&condition.message));
    }

    fn add_write(&mut self, object: &PlannedObject, trace: &Trace, write: &Write) {
        let methods = object.manifest.kind.methods;
        let body = write.request.body.as_ref().unwrap_or(&Value::Null);
        let mut body = trace
            .desired
            .as_ref()
            .map_or(Value::Null, |desired| desired.redacted(body));
        let mut action = Effect::Update;
        match &write.intent {
            Intent::Create(_) => action = Effect::Create,
            Intent::Delete => action = Effect::Delete,
            Intent::Update(update) => {
                self.update_mask.extend(update.mask.iter().cloned());
                let costs = update
                    .changes
                    .iter()
                    .filter_map(|change| change.field.schema.rules.costs.clone());
                self.notes.extend(costs);
                // A policy names people who are no part of the change under review.
                if methods.update == Update::Policy {
                    body = Value::Null;
                }
                // The last write of a deleted object takes its share away, or tidies what it leaves.
                if object.presence == Presence::Deleted {
                    action = match methods.update {
                        Update::Policy => Effect::Delete,
                        _ => Effect::Release,
                    };
                }
            }
            Intent::Detach(user) => {
                action = self.action;
                body = write.request.body.clone().unwrap_or_default();
                self.notes
                    .push(format!("It is first taken out of {}.", user.name));
            }
            Intent::Copy(_) => unreachable!("a plan makes no copy"),
            Intent::Revoke => {
                if object.presence == Presence::Deleted {
                    action = self.action;
                }
                body = Value::Null;
                let role = object
                    .manifest
                    .kind
                    .grant
                    .map_or("its role", |grant| grant.role);
                let warning =
                    format!("This revokes {role} on the project from Google's service agent.");
                self.warnings.push(warning);
            }
            Intent::Grant => {
                // The policy names people, and is no part of the change under review.
                body = Value::Null;
                let grant = trace.desired.as_ref().and_then(|desired| desired.grant);
                let note = grant.map(|grant| {
                    format!(
                        "Google's service agent lacks {} on the project.",
                        grant.role
                    )
                });
                self.notes.extend(note);
            }
        }
        if matches!(self.action, Effect::NoChange | Effect::Release) {
            self.action = action;
        }
        self.requests.push(PlannedRequest {
            method: write.request.method.to_string(),
            path: plain(&write.request.path),
            body: rewritten(&body, plain),
        });
    }

    fn add_events(&mut self, trace: &Trace) {
        for event in &trace.events {
            match event.reason {
                // A grant takes over nothing but the members that it lists.
                EventReason::Adopted
                    if trace
                        .desired
                        .as_ref()
                        .is_some_and(|it| it.kind.is_iam_binding())
                        && !trace.writes.is_empty() => {}
                EventReason::Adopted => self.action = Effect::Adopt,
                EventReason::TookOver => self.action = Effect::Move,
                EventReason::HandedOver if self.action == Effect::Release => {
                    self.action = Effect::Move
                }
                _ => {}
            }
            if matches!(
                event.reason,
                EventReason::TookOver | EventReason::HandedOver | EventReason::Orphaned
            ) {
                self.notes.push(event.message.clone());
            }
        }
        if let Some(parent) = &trace.missing_parent {
            self.notes.push(format!(
                "{parent} does not exist, so the create will wait for it."
            ));
        }
    }

    fn add_outcome(&mut self, last: &Trace, object: &PlannedObject) {
        let outcome = last.outcome.as_ref();
        match (
            last.blocker(object.presence),
            outcome.map(|outcome| outcome.reason),
        ) {
            (Some(wait), Some(Reason::WaitingForDependency))
                if object.presence == Presence::Deleted =>
            {
                self.add_waiting_delete(object, wait);
            }
            (Some(blocker), _) => {
                self.action = Effect::Blocked;
                self.explain(blocker);
            }
            (None, Some(Reason::Drifted | Reason::NotFound)) => {
                outcome.into_iter().for_each(|it| self.explain(it))
            }
            (None, Some(Reason::Suspended)) => {
                self.notes
                    .push("It is suspended, so Google was not read and nothing is sent.".into());
            }
            (None, None)
                if self.action == Effect::Release
                    && self.notes.is_empty()
                    && self.requests.is_empty() =>
            {
                self.notes
                    .push("deop has nothing to delete in Google.".into());
            }
            (None, _) => {}
        }
        if object.presence == Presence::Applied {
            if last
                .status
                .verification
                .as_ref()
                .is_some_and(|record| record.phase.is_rolled_back() || !record.held.is_empty())
            {
                self.notes
                    .push("These values failed their checks and stay rolled back.".into());
            }
            let verify = last
                .desired
                .as_ref()
                .and_then(|desired| desired.verify.as_ref());
            if !self.update_mask.is_empty() && verify.is_some_and(Verify::preflights) {
                self.notes
                    .push("It is sent only if its checks pass on a preflight copy.".into());
            }
            self.notes.extend(last.status.never_sent_in_words());
        }
    }

    /// It is sent as soon as nothing else needs the resource.
    fn add_waiting_delete(&mut self, object: &PlannedObject, wait: &Condition) {
        self.action = Effect::Delete;
        self.notes.push(wait.message.clone());
        let request = object
            .status
            .name()
            .and_then(|name| object.manifest.kind.delete_request(&name));
        self.requests.extend(request.map(|request| PlannedRequest {
            method: request.method.to_string(),
            path: request.path,
            body: Value::Null,
        }));
    }
}

/// Google answers with the project's number, which would show as a difference of its own.
fn respelled(change: FieldChange, project: &str, projects: &Projects) -> FieldChange {
    let number = format!(
        "\"projects/{}/",
        projects.number(project).unwrap_or(project)
    );
    let respell = |text: &str| plain(text).replace(&number, &format!("\"projects/{project}/"));
    FieldChange {
        old: rewritten(&change.old, respell),
        new: rewritten(&change.new, respell),
        ..change
    }
}
