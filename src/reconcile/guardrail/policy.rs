//! What the guardrails of one project say of a resource, or of a write.

use std::sync::Arc;

use serde_json::Value;

use super::{Counts, Evaluation, Guardrail};
use crate::model::kinds;
use crate::model::resource::{Kind, Live, Projects};
use crate::model::text::shorten;
use crate::reconcile::diff::{Change, Comparison, Desired, Floor};

/// The guardrails that apply to one project.
pub struct Policy<'a> {
    pub(super) guardrails: Vec<&'a Arc<Guardrail>>,
    pub(super) projects: &'a Projects,
}

/// One way in which a resource, or a write, breaks a guardrail.
#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    pub guardrail: String,
    /// The part of the guardrail, below `spec`.
    pub field: String,
    pub message: String,
    /// A rule could not be evaluated.
    pub is_unclear: bool,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (guardrail, field, message) = (&self.guardrail, &self.field, &self.message);
        // Another sentence follows, and a rule's own message may lack its full stop.
        let stop = if message.trim_end().ends_with(['.', '!', '?', '。']) {
            ""
        } else {
            "."
        };
        write!(
            f,
            "Guardrail {guardrail}, {field}: {}{stop}",
            message.trim_end()
        )
    }
}

impl Violation {
    pub(super) fn new(guardrail: &str, field: &str, message: &str) -> Self {
        Self {
            guardrail: guardrail.into(),
            field: field.into(),
            message: message.into(),
            is_unclear: false,
        }
    }

    /// `path` is the field's, in an Assistant's spec.
    pub(super) fn of_the_floor(guardrail: &str, path: &str, message: &str) -> Self {
        Self::new(guardrail, &format!("assistant.{path}"), message)
    }

    pub fn is_of_the_floor(&self) -> bool {
        self.field.starts_with("assistant.")
    }
}

impl<'a> Policy<'a> {
    /// One guardrail, whatever its action.
    pub fn of(guardrail: &'a Arc<Guardrail>, projects: &'a Projects) -> Self {
        Self {
            guardrails: vec![guardrail],
            projects,
        }
    }

    pub fn floor(&self, kind: &Kind) -> Floor {
        let all = self.guardrails.iter().flat_map(|it| &it.floor);
        Floor::of(all.filter(|_| kind == kinds::assistants()), self.projects)
    }

    /// The manifest's values that the floor keeps from Google.
    pub fn contradictions(&self, desired: &Desired) -> Vec<Violation> {
        let floor = self.floor(desired.kind);
        let contradictions = desired.fields.iter().filter_map(|(path, own)| {
            let minimum = floor.excluding(&own.field, &own.value, self.projects)?;
            let (set_by, value) = (&minimum.set_by, shorten(&minimum.value.to_string(), 200));
            let message = if floor.is_disputed(&own.field) {
                DISPUTED.into()
            } else if !minimum.alternatives.is_empty() {
                format!("Its {set_by} doesn't have this value. Choose one of those, such as {value}, or remove spec.{path}.")
            } else if set_by != path {
                format!("It sets {set_by}, so this must be {value}. Remove spec.{path}.")
            } else {
                format!("It sets {value}, which wins. Remove spec.{path}, or give it that value.")
            };
            Some(Violation::of_the_floor(&minimum.guardrail, path, &message))
        });
        contradictions.collect()
    }

    /// The parts of guardrails that are invalid. Nobody knows what they would allow, so no write of this kind is sent.
    pub fn invalid_parts(&self, kind: &Kind) -> Vec<Violation> {
        let message =
            "It is invalid, so writes of this kind wait until a cluster administrator fixes it.";
        let parts = self.guardrails.iter().flat_map(|guardrail| {
            let errors = guardrail.validation_errors.iter();
            let errors = errors.filter(|error| error.kind == kind.name);
            errors.map(|error| Violation::new(&guardrail.name, &error.field, message))
        });
        parts.collect()
    }

    /// A new assistant would get Google's default in a field that guardrails disagree on.
    pub fn disputes(&self, kind: &Kind) -> Vec<Violation> {
        let floor = self.floor(kind);
        let first = floor.disputed().first();
        Vec::from_iter(first.map(|it| Violation::of_the_floor(&it.guardrail, &it.set_by, DISPUTED)))
    }

    pub fn misplaced(&self, location: &str) -> Vec<Violation> {
        let violations = self.guardrails.iter().filter_map(|guardrail| {
            let allowed = guardrail.locations.as_ref()?;
            let choices = allowed.join(" or ");
            let message = format!("The location {location} is not allowed; use {choices}.");
            let is_allowed = allowed.iter().any(|it| it == location);
            (!is_allowed).then(|| Violation::new(&guardrail.name, "locations", &message))
        });
        violations.collect()
    }

    /// `None` if no rule is about this kind, and then `subject` is not called.
    pub fn evaluation(
        &self,
        kind: &'static Kind,
        subject: impl FnOnce() -> (Value, Counts),
    ) -> Option<Evaluation> {
        let all = self.guardrails.iter().copied();
        let with_rules = all.filter(|it| it.rules_for(kind).next().is_some());
        let guardrails: Vec<_> = with_rules.cloned().collect();
        let (resource, counts) = (!guardrails.is_empty()).then(subject)?;
        Some(Evaluation {
            guardrails,
            kind,
            resource,
            counts,
        })
    }

    /// What a resource breaks of the locations and the rules. It evaluates those on this thread.
    pub fn violations(
        &self,
        kind: &'static Kind,
        location: &str,
        resource: &Value,
    ) -> Vec<Violation> {
        let evaluation = self.evaluation(kind, || (resource.clone(), Counts::All));
        let mut violations = self.misplaced(location);
        violations.extend(evaluation.iter().flat_map(Evaluation::run));
        violations
    }

    pub fn shortfalls(&self, kind: &Kind, live: &Live) -> Vec<Change> {
        self.floor(kind)
            .shortfalls(&live.fields, &mut Comparison::new(self.projects))
    }

    /// Every violation in what Google holds.
    pub fn inspect(&self, kind: &'static Kind, live: &Live) -> Vec<Violation> {
        let mut violations = self.violations(kind, live.name.location(), &live.fields);
        violations.retain(|it| it.field != "locations" || kind.is_placed_by_people());
        for guardrail in &self.guardrails {
            for change in Self::of(guardrail, self.projects).shortfalls(kind, live) {
                let (path, message) = (&change.field.path, "It is below the floor.");
                violations.push(Violation::of_the_floor(&guardrail.name, path, message));
            }
        }
        violations
    }
}

const DISPUTED: &str =
    "Guardrails disagree on it, so it is not written until a cluster administrator changes one.";
