//! What the guardrails of one project say of a resource, or of a write.

use serde_json::Value;

use super::Guardrail;
use super::cel::Budget;
use super::rule::{Readings, Rule};
use crate::model::json::{items, text};
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::policy::{member_key, member_keys};
use crate::model::resource::projects::Projects;
use crate::model::text::shorten;
use crate::reconcile::diff::{Change, Comparison, Desired, Floor};

/// The guardrails that apply to one project.
pub struct Policy<'a> {
    pub(super) guardrails: Vec<&'a Guardrail>,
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
        write!(
            f,
            "Guardrail {}, {}: {}",
            self.guardrail, self.field, self.message
        )
    }
}

impl Violation {
    pub(super) fn new(
        guardrail: &str,
        field: impl Into<String>,
        message: impl Into<String>,
    ) -> Self {
        Self {
            guardrail: guardrail.into(),
            field: field.into(),
            message: message.into(),
            is_unclear: false,
        }
    }

    pub fn is_of_the_floor(&self) -> bool {
        self.field.starts_with("assistant.")
    }

    /// `None` if the rule holds.
    fn of_rule(guardrail: &Guardrail, rule: &Rule, answer: Result<bool, String>) -> Option<Self> {
        let message = match &answer {
            Ok(true) => return None,
            Ok(false) => rule.message.clone(),
            Err(cause) => format!(
                "The rule can't be evaluated: {cause}. Ask a cluster administrator to fix it."
            ),
        };
        Some(Self {
            is_unclear: answer.is_err(),
            ..Self::new(&guardrail.name, &rule.path, message)
        })
    }
}

impl<'a> Policy<'a> {
    /// One guardrail, whatever its action.
    pub fn of(guardrail: &'a Guardrail, projects: &'a Projects) -> Self {
        Self {
            guardrails: vec![guardrail],
            projects,
        }
    }

    pub fn floor(&self, kind: &Kind) -> Floor {
        let all = self
            .guardrails
            .iter()
            .filter(|_| kind == kinds::assistants());
        Floor::of(all.flat_map(|guardrail| &guardrail.floor), self.projects)
    }

    pub fn has_rules_for(&self, kind: &Kind) -> bool {
        self.guardrails
            .iter()
            .any(|it| it.rules_for(kind).next().is_some())
    }

    /// The manifest's values that the floor keeps from Google.
    pub fn contradictions(&self, desired: &Desired) -> Vec<Violation> {
        let floor = self.floor(desired.kind);
        let contradictions = desired.fields.iter().filter_map(|(path, wanted)| {
            let minimum = floor.excluding(&wanted.field, &wanted.value, self.projects)?;
            let value = shorten(&minimum.value.to_string(), 200);
            let message = if floor.is_disputed(&wanted.field) {
                DISPUTED.into()
            } else if minimum.set_by != *path {
                format!(
                    "It sets {}, so this must be {value}. Remove spec.{path}.",
                    minimum.set_by
                )
            } else {
                format!("It sets {value}, which wins. Remove spec.{path}, or give it that value.")
            };
            Some(Violation::new(
                &minimum.guardrail,
                format!("assistant.{path}"),
                message,
            ))
        });
        contradictions.collect()
    }

    /// The parts of guardrails that are invalid. Nobody knows what they would allow, so no write of this kind is sent.
    pub fn invalid_parts(&self, kind: &Kind) -> Vec<Violation> {
        let message =
            "It is invalid, so writes of this kind wait until a cluster administrator fixes it.";
        let parts = self.guardrails.iter().flat_map(|guardrail| {
            let errors = guardrail
                .validation_errors
                .iter()
                .filter(|error| error.kind == kind.name);
            errors.map(|error| Violation::new(&guardrail.name, &error.field, message))
        });
        parts.collect()
    }

    /// A new assistant would get Google's default in a field that guardrails disagree on.
    pub fn disputes(&self, kind: &Kind) -> Vec<Violation> {
        let floor = self.floor(kind);
        let first = floor.disputed().first();
        Vec::from_iter(
            first.map(|it| {
                Violation::new(&it.guardrail, format!("assistant.{}", it.set_by), DISPUTED)
            }),
        )
    }

    /// What a resource breaks of the locations and the rules.
    pub fn violations(&self, kind: &Kind, location: &str, resource: &Value) -> Vec<Violation> {
        let readings = self
            .has_rules_for(kind)
            .then(|| Readings::new(kind, resource));
        let mut violations = Vec::new();
        for guardrail in &self.guardrails {
            if let Some(allowed) = guardrail
                .locations
                .as_ref()
                .filter(|all| all.iter().all(|it| it != location))
            {
                let message = format!(
                    "The location {location} is not allowed; use {}.",
                    allowed.join(" or ")
                );
                violations.push(Violation::new(&guardrail.name, "locations", message));
            }
            let budget = &mut Budget::default();
            let check = |rule: &Rule| {
                Violation::of_rule(guardrail, rule, rule.holds(readings.as_ref()?, budget))
            };
            violations.extend(guardrail.rules_for(kind).filter_map(check));
        }
        violations
    }

    /// The violations that an update adds or makes worse. For an edit, so does a rule that can't be evaluated.
    pub fn added(
        &self,
        kind: &Kind,
        before: &Value,
        after: &Value,
        is_an_edit: bool,
    ) -> Vec<Violation> {
        let new_members =
            with_only_new_members(kind, before, after).map(|it| Readings::new(kind, &it));
        let [before, after] = [before, after].map(|it| Readings::new(kind, it));
        let mut violations = Vec::new();
        for guardrail in &self.guardrails {
            let (budget, spare) = (&mut Budget::default(), &mut Budget::default());
            for rule in guardrail.rules_for(kind) {
                let violation = Violation::of_rule(guardrail, rule, rule.holds(&after, budget));
                violations.extend(violation.filter(|violation| {
                    (is_an_edit && violation.is_unclear)
                        || rule.is_worse(&before, &after, spare)
                        || new_members
                            .as_ref()
                            .is_some_and(|it| rule.holds(it, spare) != Ok(true))
                }));
            }
        }
        violations
    }

    pub fn shortfalls(&self, kind: &Kind, live: &Live) -> Vec<Change> {
        self.floor(kind)
            .shortfalls(&live.fields, &mut Comparison::new(self.projects))
    }

    /// Every violation in what Google holds.
    pub fn inspect(&self, kind: &Kind, live: &Live) -> Vec<Violation> {
        let mut violations = self.violations(kind, live.name.location(), &live.fields);
        violations.retain(|it| it.field != "locations" || kind.is_placed_by_people());
        for guardrail in &self.guardrails {
            let shortfalls = Self::of(guardrail, self.projects)
                .shortfalls(kind, live)
                .into_iter();
            let fields = shortfalls.map(|change| format!("assistant.{}", change.field.path));
            violations.extend(
                fields.map(|it| Violation::new(&guardrail.name, it, "It is below the floor.")),
            );
        }
        violations
    }
}

const DISPUTED: &str =
    "Guardrails disagree on it, so it is not written until a cluster administrator changes one.";

/// Each member who gains a role is a new grant, even under a rule that reads only the role.
fn with_only_new_members(kind: &Kind, before: &Value, after: &Value) -> Option<Value> {
    if !kind.is_iam_binding() {
        return None;
    }
    let known = member_keys(&before["members"]);
    let mut grant = after.clone();
    let members = items(&after["members"]).iter();
    grant["members"] = members
        .filter(|it| !known.contains(&member_key(text(it))))
        .cloned()
        .collect();
    (!items(&grant["members"]).is_empty()).then_some(grant)
}
