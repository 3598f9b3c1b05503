//! The least that guardrails allow an assistant to hold. It lies under a manifest's values, and nobody owns it.

use serde_json::Value;

use super::changes::{Cause, Change};
use super::compare::Comparison;
use super::field::Field;
use super::lookup::Lookup;
use crate::model::json::{self, items};
use crate::model::resource::projects::Projects;

/// One field of a guardrail's floor.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub guardrail: String,
    pub field: Field,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Floor(Vec<Minimum>);

impl Minimum {
    /// Whether no value could meet both this and the other.
    pub fn excludes(&self, field: &Field, value: &Value, projects: &Projects) -> bool {
        let mut comparison = Comparison::new(projects);
        self.field == *field
            && !field.schema.rules.cumulative
            && !comparison.same(field.schema, &self.value, value)
            && comparison.unsure.is_empty()
    }

    fn raise(&self, value: Value, comparison: &mut Comparison) -> Value {
        let schema = self.field.schema;
        if !schema.rules.cumulative {
            let holds = comparison.same(schema, &self.value, &value);
            return if holds { value } else { self.value.clone() };
        }
        let item = schema.item();
        let mut present = Lookup::new(item, items(&value));
        let mut lacking = Vec::new();
        for needed in items(&self.value) {
            if !present.has(needed, |other| comparison.same(item, needed, other)) {
                present.add(needed);
                lacking.push(needed.clone());
            }
        }
        if lacking.is_empty() {
            return value;
        }
        [items(&value), &lacking].concat().into()
    }
}

impl Floor {
    /// Of two that exclude each other, the first stays.
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Minimum>, projects: &Projects) -> Self {
        let mut floor = Self::default();
        for minimum in all {
            if floor
                .excluding(&minimum.field, &minimum.value, projects)
                .is_none()
            {
                floor.0.push(minimum.clone());
            }
        }
        floor
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The minimum that wins over this value.
    pub fn excluding(&self, field: &Field, value: &Value, projects: &Projects) -> Option<&Minimum> {
        self.0
            .iter()
            .find(|minimum| minimum.excludes(field, value, projects))
    }

    pub(super) fn raised(
        &self,
        field: &Field,
        value: &Value,
        comparison: &mut Comparison,
    ) -> Value {
        let minimums = self.0.iter().filter(|minimum| minimum.field == *field);
        minimums.fold(value.clone(), |value, minimum| {
            minimum.raise(value, comparison)
        })
    }

    /// The changes that raise a resource to the floor, and do nothing else.
    pub fn shortfalls(&self, resource: &Value, comparison: &mut Comparison) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for Minimum { field, .. } in &self.0 {
            let old = field.value_in(resource);
            let new = self.raised(field, old, comparison);
            if new != *old && changes.iter().all(|change| change.field != *field) {
                changes.push(Change::plain(field, Cause::Drift, old, &new));
            }
        }
        changes
    }

    pub fn under(&self, mut resource: Value, projects: &Projects) -> Value {
        for change in self.shortfalls(&resource, &mut Comparison::new(projects)) {
            json::set(&mut resource, &change.field.wire, change.sent);
        }
        resource
    }
}
