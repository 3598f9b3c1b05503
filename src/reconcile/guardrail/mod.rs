//! Guardrails, and what they say of a resource.
//!
//! A guardrail has allowed locations, rules in CEL, and a *floor*: values that every assistant must have. Start at
//! [`Policy`], which judges a resource or a write by all the guardrails of its project. [`Repair`] raises an
//! assistant to the floor, and [`ScanResults`] becomes a guardrail's status.

mod cel;
mod deprecated;
mod evaluation;
mod models;
mod policy;
mod repair;
mod resource;
mod rule;
mod scan;
mod set;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use serde::Deserialize;
use serde_json::Value;

use crate::model::api::guardrail::{Action, GUARDRAIL, Status};
use crate::model::api::{Object, ObjectKey, Reason, Spec};
use crate::model::kinds;
use crate::model::resource::{Kind, Projects};
use crate::reconcile::diff::{Comparison, Field, Floor, Minimum, Wiring};
pub use evaluation::{Counts, Evaluation};
pub use policy::{Policy, Violation};
pub use repair::Repair;
pub use resource::with_unshown_values;
use rule::Rule;
pub use scan::ScanResults;
pub use set::Guardrails;

#[derive(Debug)]
pub struct Guardrail {
    pub name: String,
    pub uid: String,
    pub generation: i64,
    /// `None` for one that is only in a file.
    pub created: Option<Timestamp>,
    pub action: Action,
    pub projects: Vec<String>,
    pub locations: Option<Vec<String>>,
    template_namespaces: Vec<String>,
    /// With the values that its own imply.
    floor: Vec<Minimum>,
    rules: Vec<Rule>,
    /// The rest of it is in force all the same.
    pub validation_errors: Vec<ValidationError>,
    pub status: Status,
}

#[derive(Debug)]
pub struct ValidationError {
    /// The kind whose writes wait for the fix.
    kind: String,
    /// Below `spec`.
    pub field: String,
    pub message: String,
}

/// The same spec and status of the same object.
impl PartialEq for Guardrail {
    fn eq(&self, other: &Self) -> bool {
        self.version() == other.version() && self.status == other.status
    }
}

impl Guardrail {
    /// `None` for a spec that the API server would refuse.
    pub fn new(name: &str, spec: &Value, wiring: &Wiring) -> Option<Self> {
        let spec = Spec::deserialize(spec).ok()?;
        let minimum = |(field, value): (Field, &Value)| Minimum {
            guardrail: name.into(),
            set_by: field.path.clone(),
            field,
            value: value.clone(),
            alternatives: Vec::new(),
        };
        let fields = Field::all_in(kinds::assistants(), wiring, &spec.assistant);
        let mut floor: Vec<_> = fields.into_iter().map(minimum).collect();
        let mut validation_errors = deprecated::errors_in(&floor);
        // Such a value would go to every assistant, and the template that was meant would not be protected.
        for minimum in floor.extract_if(.., |it| it.misnames_a_template()) {
            validation_errors.push(ValidationError {
        kind: kinds::assistants().name.into(),
        field: format!("assistant.{}", minimum.set_by),
        message: "is not a template's resource name; write projects/PROJECT/locations/LOCATION/templates/ID".into(),
    });
        }
        floor.extend(deprecated::implied_by(&floor, wiring));
        floor.extend(models::limit_on_the_default(&floor, wiring));
        let mut rules = Vec::new();
        for (index, written) in spec.rules.iter().enumerate() {
            match Rule::compile(index, written, wiring) {
                Ok(rule) => rules.push(rule),
                Err(message) => validation_errors.push(ValidationError {
                    kind: written.kind.clone(),
                    field: format!("rules[{index}].expression"),
                    message,
                }),
            }
        }
        Some(Self {
            name: name.into(),
            uid: String::new(),
            generation: 0,
            created: None,
            action: spec.action,
            projects: spec.projects.into_iter().map(|it| it.0).collect(),
            locations: spec.locations,
            template_namespaces: spec.template_namespaces,
            floor,
            rules,
            validation_errors,
            status: Status::default(),
        })
    }

    pub fn of(object: &Object, wiring: &Wiring) -> Option<Self> {
        let status = object.raw_status().map(|it| serde_json::from_str(it.get()));
        Some(Self {
            uid: object.uid().into(),
            generation: object.generation(),
            created: object.created_at(),
            status: status.and_then(Result::ok).unwrap_or_default(),
            ..Self::new(object.meta().name.as_ref()?, &object.spec().ok()?, wiring)?
        })
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey {
            kind: GUARDRAIL,
            namespace: "".into(),
            name: self.name.as_str().into(),
        }
    }

    /// Changes with its spec.
    pub fn version(&self) -> (&str, i64) {
        (&self.uid, self.generation)
    }

    /// The Ready reason, if it is about the current generation.
    pub fn reason(&self) -> Option<Reason> {
        self.status.common().reason_at(self.generation)
    }

    fn rules_for(&self, kind: &Kind) -> impl Iterator<Item = &Rule> {
        self.rules.iter().filter(|rule| rule.kind == kind.name)
    }

    /// `None` until it is known whether an id and a number are one project.
    pub fn covers(&self, project: &str, projects: &Projects) -> Option<bool> {
        let answers = || self.projects.iter().map(|own| projects.same(own, project));
        if answers().any(|same| same == Some(true)) {
            return Some(true);
        }
        answers().all(|same| same.is_some()).then_some(false)
    }

    fn is_enforced_in(&self, project: &str, projects: &Projects) -> bool {
        self.action == Action::Enforce && self.covers(project, projects) == Some(true)
    }

    /// Whether it may hold up an object's writes. The templates that its floor names can be in any project.
    pub fn affects(&self, kind: &Kind, project: &str, projects: &Projects) -> bool {
        let mut templates = self.floor.iter().filter_map(Minimum::template);
        let names_its_kind = templates.any(|it| it.collection() == kind.address.collection());
        self.action == Action::Enforce
            && (names_its_kind || self.covers(project, projects) != Some(false))
    }

    /// Whether it has anything to say about resources of this kind.
    pub fn is_about(&self, kind: &Kind) -> bool {
        (!self.floor.is_empty() && kind == kinds::assistants())
            || (self.locations.is_some() && kind.is_placed_by_people())
            || self.rules_for(kind).next().is_some()
    }

    /// A sentence for each way in which an edit weakens a guardrail that is enforced.
    pub fn losses_since(&self, old: &Self) -> Vec<String> {
        let mut losses = Vec::new();
        match (old.action, self.action) {
            (Action::Audit, _) => return losses,
            (_, Action::Audit) => losses.push("It is no longer enforced.".into()),
            _ => {}
        }
        for project in old.projects.iter().filter(|it| !self.projects.contains(it)) {
            losses.push(format!("It no longer names the project {project}."));
        }
        let has_more =
            |now: &[String], before: &[String]| now.iter().any(|it| !before.contains(it));
        if let Some(before) = &old.locations
            && self
                .locations
                .as_ref()
                .is_none_or(|it| has_more(it, before))
        {
            losses.push("It allows more locations.".into());
        }
        if has_more(&self.template_namespaces, &old.template_namespaces) {
            losses.push("It lets more namespaces write to its templates.".into());
        }
        for path in self.lowered_since(old) {
            losses.push(format!(
                "Its floor no longer has all of the earlier {path}."
            ));
        }
        for rule in &old.rules {
            let is_same = |it: &Rule| it.kind == rule.kind && it.source == rule.source;
            if !self.rules.iter().any(is_same) {
                losses.push(format!("Its earlier {} is changed or removed.", rule.path));
            }
        }
        losses
    }

    /// The paths that the old floor set, and for which this one requires less.
    fn lowered_since<'a>(&self, old: &'a Self) -> BTreeSet<&'a String> {
        let projects = &Projects::default();
        let least = Floor::of(&self.floor, projects).under(Value::Null, projects);
        let short =
            Floor::of(&old.floor, projects).shortfalls(&least, &mut Comparison::new(projects));
        let is_lowered = |field: &Field| {
            short.iter().any(|it| it.field == *field)
                || self.floor.iter().all(|it| it.field != *field)
        };
        let set = old.floor.iter().filter(|it| it.set_by == it.field.path);
        let lowered = set.filter(|it| is_lowered(&it.field));
        lowered.map(|it| &it.set_by).collect()
    }
}

/// The kinds that a scan for these guardrails must read, and the locations that they name.
pub fn scope_of(guardrails: &[Arc<Guardrail>]) -> (Vec<&'static Kind>, Vec<String>) {
    let is_guarded = |kind: &&Kind| guardrails.iter().any(|it| it.is_about(kind));
    let locations = guardrails.iter().filter_map(|it| it.locations.clone());
    let kinds = kinds::ALL.iter().filter(is_guarded);
    (kinds.collect(), locations.flatten().collect())
}
