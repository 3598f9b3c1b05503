//! Guardrails, and what they say of a resource.

mod cost;
mod policy;
mod rule;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeSet;

use crate::model::api::condition::Reason;
use crate::model::api::guardrail::{Action, GUARDRAIL, Spec, Status};
use crate::model::api::object::{Object, ObjectKey};
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::{Comparison, Field, Floor, Minimum, Wiring};
pub use policy::{Breach, Guardrails, Policy, Repair};
use rule::Rule;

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
    floor: Vec<Minimum>,
    rules: Vec<Rule>,
    /// The rules that are refused, by their path below `spec`. The rest is in force all the same.
    pub validation_errors: Vec<(String, String)>,
    pub status: Status,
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
        let slots = Field::all_in(kinds::assistants(), wiring, &spec.assistant).into_iter();
        let minimum = |(field, value): (Field, &Value)| Minimum {
            guardrail: name.into(),
            field,
            value: value.clone(),
        };
        let mut guardrail = Self {
            name: name.into(),
            uid: String::new(),
            generation: 0,
            created: None,
            action: spec.action,
            projects: spec
                .projects
                .iter()
                .map(|project| project.0.clone())
                .collect(),
            locations: spec.locations.clone(),
            floor: slots.map(minimum).collect(),
            rules: Vec::new(),
            validation_errors: Vec::new(),
            status: Status::default(),
        };
        for (index, written) in spec.rules.iter().enumerate() {
            match Rule::compile(index, written) {
                Ok(rule) => guardrail.rules.push(rule),
                Err(error) => guardrail
                    .validation_errors
                    .push((format!("rules[{index}].expression"), error)),
            }
        }
        Some(guardrail)
    }

    pub fn of(object: &Object, wiring: &Wiring) -> Option<Self> {
        let status = object
            .raw_status()
            .and_then(|status| serde_json::from_str(status.get()).ok());
        Some(Self {
            uid: object.uid().into(),
            generation: object.generation(),
            created: object.created_at(),
            status: status.unwrap_or_default(),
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

    pub fn has_floor(&self) -> bool {
        !self.floor.is_empty()
    }

    /// `None` until it is known whether an id and a number are one project.
    pub fn covers(&self, project: &str, projects: &Projects) -> Option<bool> {
        let answers = || self.projects.iter().map(|own| projects.same(own, project));
        if answers().any(|same| same == Some(true)) {
            return Some(true);
        }
        answers().all(|same| same.is_some()).then_some(false)
    }

    /// Whether it has anything to say about resources of this kind.
    pub fn is_about(&self, kind: &Kind) -> bool {
        (self.has_floor() && kind == kinds::assistants())
            || (self.locations.is_some() && kind.is_placed_by_people())
            || self.rules.iter().any(|rule| rule.kind == kind.name)
    }

    /// A sentence for each way in which an edit weakens a guardrail that is enforced.
    pub fn losses_since(&self, old: &Self) -> Vec<String> {
        if old.action == Action::Audit {
            return Vec::new();
        }
        let mut losses = Vec::from_iter(
            (self.action == Action::Audit).then(|| "It is no longer enforced.".to_owned()),
        );
        let projects = old
            .projects
            .iter()
            .filter(|project| !self.projects.contains(project));
        losses.extend(projects.map(|project| format!("It no longer names the project {project}.")));
        let allows_more = |before: &Vec<String>| {
            self.locations
                .as_ref()
                .is_none_or(|now| now.iter().any(|it| !before.contains(it)))
        };
        losses.extend(
            old.locations
                .as_ref()
                .is_some_and(allows_more)
                .then(|| "It allows more locations.".into()),
        );
        let floor =
            Floor::of(&self.floor, &Projects::default()).under(Value::Null, &Projects::default());
        let lowered = Floor::of(&old.floor, &Projects::default())
            .shortfalls(&floor, &mut Comparison::new(&Projects::default()));
        let dropped = old
            .floor
            .iter()
            .map(|it| &it.field)
            .filter(|field| self.floor.iter().all(|it| it.field != **field));
        let paths: BTreeSet<_> = lowered
            .iter()
            .map(|it| &it.field)
            .chain(dropped)
            .map(|field| &field.path)
            .collect();
        losses.extend(
            paths
                .into_iter()
                .map(|path| format!("Its floor no longer has all of the earlier {path}.")),
        );
        let rules = old.rules.iter().filter(|rule| {
            !self
                .rules
                .iter()
                .any(|it| it.kind == rule.kind && it.source == rule.source)
        });
        losses
            .extend(rules.map(|rule| format!("Its earlier {} is changed or removed.", rule.path)));
        losses
    }

    /// What no resource could meet in both.
    fn contradiction_with(&self, other: &Self, projects: &Projects) -> Option<String> {
        let shares_a_project = self
            .projects
            .iter()
            .any(|project| other.covers(project, projects) == Some(true));
        if self.name == other.name
            || !shares_a_project
            || [self, other].iter().any(|it| it.action == Action::Audit)
        {
            return None;
        }
        let is_excluded = |own: &&Minimum| {
            other
                .floor
                .iter()
                .any(|it| it.excludes(&own.field, &own.value, projects))
        };
        if let Some(own) = self.floor.iter().find(is_excluded) {
            return Some(format!("assistant.{}", own.field.path));
        }
        let (own, others) = self.locations.as_ref().zip(other.locations.as_ref())?;
        own.iter()
            .all(|location| !others.contains(location))
            .then(|| "locations".into())
    }
}

/// The kinds that a scan for these guardrails must read.
pub fn kinds_of(guardrails: &[&Guardrail]) -> Vec<&'static Kind> {
    let is_guarded = |kind: &&Kind| guardrails.iter().any(|it| it.is_about(kind));
    kinds::ALL.iter().filter(is_guarded).collect()
}

pub fn locations_of(guardrails: &[&Guardrail]) -> Vec<String> {
    let lists = guardrails.iter().filter_map(|it| it.locations.clone());
    lists.flatten().collect()
}
