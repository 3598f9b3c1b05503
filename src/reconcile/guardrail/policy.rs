//! Several guardrails together.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use super::Guardrail;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::guardrail::{Action, Violation};
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::projects::Projects;
use crate::model::resource::request::Request;
use crate::model::text::{one_line, shorten};
use crate::reconcile::diff::{Change, Comparison, Desired, Floor, Patch, Wiring};

/// All that there are, from the oldest.
#[derive(Clone, Default)]
pub struct Guardrails(Vec<Arc<Guardrail>>);

/// Those that apply to one project.
pub struct Policy<'a> {
    guardrails: Vec<&'a Guardrail>,
    projects: &'a Projects,
}

/// One way in which a resource is out of line.
#[derive(Clone, Debug, PartialEq)]
pub struct Breach {
    pub guardrail: String,
    /// The part of the guardrail, below `spec`.
    pub field: String,
    pub message: String,
    /// A rule could not be evaluated.
    pub is_unclear: bool,
}

/// The write that raises an assistant to the floor.
pub struct Repair {
    pub changes: Vec<Change>,
    pub patch: Patch,
    pub request: Request,
    /// Project ids whose numbers may make it needless.
    pub unsure: BTreeSet<String>,
}

impl std::fmt::Display for Breach {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "Guardrail {}, {}: {}",
            self.guardrail, self.field, self.message
        )
    }
}

impl Breach {
    pub fn violation(self, kind: &Kind, live: &Live) -> Violation {
        Violation {
            kind: kind.name.into(),
            resource_name: live.name.to_string(),
            field: self.field,
            message: one_line(&self.message),
        }
    }
}

impl Guardrails {
    pub fn new(all: impl IntoIterator<Item = Arc<Guardrail>>) -> Self {
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_by_key(|it| (it.created.is_none(), it.created, it.name.clone()));
        Self(all)
    }

    pub fn all(&self) -> &[Arc<Guardrail>] {
        &self.0
    }

    fn enforced(&self) -> impl Iterator<Item = &Guardrail> {
        self.0
            .iter()
            .map(Arc::as_ref)
            .filter(|it| it.action == Action::Enforce)
    }

    /// Those that are enforced, and known to cover the project.
    pub fn in_force<'a>(&'a self, project: &str, projects: &'a Projects) -> Policy<'a> {
        let guardrails = self
            .enforced()
            .filter(|it| it.covers(project, projects) == Some(true));
        Policy {
            guardrails: guardrails.collect(),
            projects,
        }
    }

    /// Whether one more may be in force, under the project's other spelling.
    pub fn is_unsure_of(&self, project: &str, projects: &Projects) -> bool {
        self.enforced()
            .any(|it| it.covers(project, projects).is_none())
    }

    /// What a person must mend in a guardrail, by its path below `spec`.
    pub fn errors_of(
        &self,
        guardrail: &Guardrail,
        projects: &Projects,
    ) -> Vec<(String, Condition)> {
        let refused = guardrail
            .validation_errors
            .iter()
            .map(|(field, error)| (field.clone(), Reason::Invalid.because(error)));
        let contradictions = self.0.iter().filter_map(|other| {
            let field = guardrail.contradiction_with(other, projects)?;
            let meanwhile = if field == "locations" { "nothing can be written there" } else { "the older one's value holds" };
            let message = format!("contradicts Guardrail {} for the same project; change one. Until then, {meanwhile}", other.name);
            Some((field, Reason::Conflict.because(message)))
        });
        refused.chain(contradictions).collect()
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

    pub fn is_empty(&self) -> bool {
        self.guardrails.is_empty()
    }

    pub fn floor(&self, kind: &Kind) -> Floor {
        let all = self
            .guardrails
            .iter()
            .filter(|_| kind == kinds::assistants());
        Floor::of(all.flat_map(|guardrail| &guardrail.floor), self.projects)
    }

    /// The manifest's values over which the floor wins.
    pub fn contradictions(&self, desired: &Desired) -> Vec<Breach> {
        let floor = self.floor(desired.kind);
        let contradictions = desired.fields.iter().filter_map(|(path, wanted)| {
            let minimum = floor.excluding(&wanted.field, &wanted.value, self.projects)?;
            let value = shorten(&minimum.value.to_string(), 200);
            Some(Breach {
                guardrail: minimum.guardrail.clone(),
                field: format!("assistant.{path}"),
                message: format!(
                    "It sets {value}, which wins. Remove spec.{path}, or give it that value."
                ),
                is_unclear: false,
            })
        });
        contradictions.collect()
    }

    /// What a resource breaks of the locations and the rules.
    pub fn breaches(&self, kind: &Kind, location: &str, resource: &Value) -> Vec<Breach> {
        let mut breaches = Vec::new();
        for guardrail in &self.guardrails {
            let breach = |field: &str, message, is_unclear| Breach {
                guardrail: guardrail.name.clone(),
                field: field.into(),
                message,
                is_unclear,
            };
            if let Some(allowed) = guardrail
                .locations
                .as_ref()
                .filter(|all| !all.iter().any(|it| it == location))
            {
                let message = format!(
                    "The location {location} is not allowed; use {}.",
                    allowed.join(" or ")
                );
                breaches.push(breach("locations", message, false));
            }
            for rule in guardrail.rules.iter().filter(|rule| rule.kind == kind.name) {
                match rule.holds(&kind.spec().redacted(resource)) {
                    Ok(true) => {}
                    Ok(false) => breaches.push(breach(&rule.path, rule.message.clone(), false)),
                    Err(cause) => {
                        let message = format!(
                            "The rule can't be evaluated: {cause}. Ask a cluster administrator to mend it."
                        );
                        breaches.push(breach(&rule.path, message, true));
                    }
                }
            }
        }
        breaches
    }

    /// `None` if nothing is lacking.
    pub fn repair(&self, kind: &'static Kind, live: &Live, wiring: &Wiring) -> Option<Repair> {
        let mut comparison = Comparison::new(self.projects);
        let changes = self.floor(kind).shortfalls(&live.fields, &mut comparison);
        if changes.is_empty() {
            return None;
        }
        let patch = Patch::new(&Desired::nothing(kind, wiring), &live.fields, &changes);
        let request = kind.update_request(live, &patch.mask, patch.body.clone());
        Some(Repair {
            changes,
            patch,
            request,
            unsure: comparison.unsure,
        })
    }

    /// All that is out of line in what Google holds.
    pub fn inspect(&self, kind: &Kind, live: &Live) -> Vec<Breach> {
        let mut breaches = self.breaches(kind, live.name.location(), &live.fields);
        breaches.retain(|breach| breach.field != "locations" || kind.is_placed_by_people());
        for guardrail in &self.guardrails {
            let floor = Self::of(guardrail, self.projects).floor(kind);
            let shortfalls = floor.shortfalls(&live.fields, &mut Comparison::new(self.projects));
            breaches.extend(shortfalls.iter().map(|change| Breach {
                guardrail: guardrail.name.clone(),
                field: format!("assistant.{}", change.field.path),
                message: "It is below the floor.".into(),
                is_unclear: false,
            }));
        }
        breaches
    }
}
