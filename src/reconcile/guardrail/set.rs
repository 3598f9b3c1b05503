//! All the guardrails of a cluster: which apply to a project, and where they contradict each other.

use std::sync::Arc;

use super::{Guardrail, Policy, Violation};
use crate::model::api::guardrail::Action;
use crate::model::api::{Condition, Reason};
use crate::model::resource::{Projects, ResourceName};

/// The oldest comes first.
#[derive(Clone, Default)]
pub struct Guardrails(Vec<Arc<Guardrail>>);

impl Guardrails {
    pub fn new(all: impl IntoIterator<Item = Arc<Guardrail>>) -> Self {
        let mut all: Vec<_> = all.into_iter().collect();
        all.sort_by_key(|it| (it.created.is_none(), it.created, it.name.clone()));
        Self(all)
    }

    pub fn all(&self) -> &[Arc<Guardrail>] {
        &self.0
    }

    /// Whether it has this guardrail, with the same spec.
    pub fn contains(&self, guardrail: &Guardrail) -> bool {
        self.0.iter().any(|it| it.version() == guardrail.version())
    }

    fn enforced(&self) -> impl Iterator<Item = &Arc<Guardrail>> {
        self.0.iter().filter(|it| it.action == Action::Enforce)
    }

    /// Those that are enforced, and known to cover the project.
    pub fn in_force<'a>(&'a self, project: &str, projects: &'a Projects) -> Policy<'a> {
        let all = self.0.iter();
        let guardrails = Vec::from_iter(all.filter(|it| it.is_enforced_in(project, projects)));
        Policy {
            guardrails,
            projects,
        }
    }

    /// Whether one more may be in force, under the project's other spelling.
    pub fn is_unsure_of(&self, project: &str, projects: &Projects) -> bool {
        self.enforced()
            .any(|it| it.covers(project, projects).is_none())
    }

    /// Why an object of this namespace may not write to a Model Armor template: a floor may name it, in any project.
    pub fn protection_of(
        &self,
        name: &ResourceName,
        namespace: &str,
        projects: &Projects,
    ) -> Vec<Violation> {
        let is_it = |template: ResourceName| {
            template.local_path() == name.local_path()
                && projects.same(template.project(), name.project()) != Some(false)
        };
        let message = "The floor uses this template, so only a namespace in its templateNamespaces may write to it.";
        let violations = self.enforced().filter_map(|guardrail| {
            let mut floor = guardrail.floor.iter();
            let path = &floor.find(|it| it.template().is_some_and(is_it))?.set_by;
            let is_allowed = guardrail.template_namespaces.contains(&namespace.into());
            (!is_allowed).then(|| Violation::of_the_floor(&guardrail.name, path, message))
        });
        violations.collect()
    }

    /// What a person must fix in a guardrail.
    pub fn errors_of(&self, guardrail: &Guardrail, projects: &Projects) -> Vec<Condition> {
        let invalid = guardrail.validation_errors.iter();
        let invalid = invalid.map(|it| (Reason::Invalid, it.field.clone(), it.message.clone()));
        let contradictions = self.contradictions(guardrail, projects).into_iter();
        invalid
            .chain(contradictions.map(|(field, message)| (Reason::Conflict, field, message)))
            .map(|(reason, field, message)| reason.because(format!("spec.{field}: {message}.")))
            .collect()
    }

    /// How it contradicts other guardrails: each path below `spec`, with a message.
    pub fn contradictions(
        &self,
        guardrail: &Guardrail,
        projects: &Projects,
    ) -> Vec<(String, String)> {
        let contradictions = self.enforced().filter_map(|other| {
            let (field, meanwhile) = contradiction(guardrail, other, projects)?;
            Some((field, format!("contradicts Guardrail {} for the same project; change one. Until then, {meanwhile}", other.name)))
        });
        contradictions.collect()
    }
}

/// The part of one guardrail that no resource could meet along with the other, and what follows from that.
fn contradiction(
    one: &Guardrail,
    other: &Guardrail,
    projects: &Projects,
) -> Option<(String, String)> {
    let is_shared = |project: &String| other.covers(project, projects) == Some(true);
    if one.name == other.name || one.action == Action::Audit || !one.projects.iter().any(is_shared)
    {
        return None;
    }
    for own in &one.floor {
        let mut others = other.floor.iter();
        if others.any(|it| it.contradicts(own, projects)) {
            let meanwhile = format!("{} is not written", own.field.path);
            return Some((format!("assistant.{}", own.set_by), meanwhile));
        }
    }
    let (own, others) = one.locations.as_ref().zip(other.locations.as_ref())?;
    let share_one = own.iter().any(|location| others.contains(location));
    (!share_one).then(|| ("locations".into(), "nothing can be created there".into()))
}
