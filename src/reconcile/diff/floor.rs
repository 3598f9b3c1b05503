//! The least that guardrails allow an assistant to hold. A manifest's values are raised to it, and no object owns it.

use serde_json::Value;

use super::changes::{Cause, Change};
use super::compare::Comparison;
use super::field::Field;
use super::lookup::Lookup;
use super::uses::as_name;
use crate::model::json::{self, items};
use crate::model::resource::{Projects, ResourceName};

/// One field of a guardrail's floor.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub guardrail: String,
    pub field: Field,
    pub value: Value,
    /// Other values that meet it too. One that doesn't is raised to `value`.
    pub alternatives: Vec<Value>,
    /// The path of the field that the guardrail sets: this one, or another that implies it.
    pub set_by: String,
}

#[derive(Clone, Debug, Default)]
pub struct Floor {
    minimums: Vec<Minimum>,
    /// Guardrails disagree on these, so their fields are not written at all.
    disputed: Vec<Minimum>,
}

impl Minimum {
    /// The Model Armor template that it names.
    pub fn template(&self) -> Option<ResourceName> {
        let name: ResourceName = as_name(self.value.as_str()?)?.parse().ok()?;
        (name.collection() == "templates").then_some(name)
    }

    /// Whether its field takes a Model Armor template, and its value is neither one nor empty.
    pub fn misnames_a_template(&self) -> bool {
        let takes_one = self.field.path.ends_with("Template");
        takes_one && self.value != "" && self.template().is_none()
    }

    /// Whether it keeps this value out of this field.
    pub fn excludes(&self, field: &Field, value: &Value, projects: &Projects) -> bool {
        let mut comparison = Comparison::new(projects);
        self.field == *field
            && !field.schema.rules.cumulative
            && !self.allows(value, &mut comparison)
            && comparison.unsure.is_empty()
    }

    /// Whether no value could meet both.
    pub fn contradicts(&self, other: &Self, projects: &Projects) -> bool {
        other
            .values()
            .all(|value| self.excludes(&other.field, value, projects))
    }

    fn values(&self) -> impl Iterator<Item = &Value> {
        std::iter::once(&self.value).chain(&self.alternatives)
    }

    fn allows(&self, value: &Value, comparison: &mut Comparison) -> bool {
        self.values()
            .any(|it| comparison.same(self.field.schema, it, value))
    }

    fn raise(&self, value: Value, comparison: &mut Comparison) -> Value {
        let schema = self.field.schema;
        if !schema.rules.cumulative {
            let holds = self.allows(&value, comparison);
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
    pub fn of<'a>(all: impl IntoIterator<Item = &'a Minimum>, projects: &Projects) -> Self {
        let all: Vec<_> = all.into_iter().collect();
        let is_excluded = |one: &Minimum| all.iter().any(|it| it.contradicts(one, projects));
        let excluded = all.iter().filter(|it| is_excluded(it));
        let paths = Vec::from_iter(excluded.map(|it| it.field.path.clone()));
        let is_disputed =
            |it: &Minimum| paths.contains(&it.field.path) || paths.contains(&it.set_by);
        let (disputed, minimums) = all.iter().copied().cloned().partition(is_disputed);
        Self { minimums, disputed }
    }

    pub fn is_empty(&self) -> bool {
        self.minimums.is_empty()
    }

    pub fn disputed(&self) -> &[Minimum] {
        &self.disputed
    }

    pub fn is_disputed(&self, field: &Field) -> bool {
        self.disputed.iter().any(|it| it.field == *field)
    }

    /// The minimum that keeps this value from Google. In a disputed field, that is any value.
    pub fn excluding(&self, field: &Field, value: &Value, projects: &Projects) -> Option<&Minimum> {
        let mut all = self.minimums.iter().chain(&self.disputed);
        all.find(|minimum| minimum.excludes(field, value, projects))
            .or_else(|| self.disputed.iter().find(|it| it.field == *field))
    }

    pub(super) fn raised(
        &self,
        field: &Field,
        value: &Value,
        comparison: &mut Comparison,
    ) -> Value {
        let minimums = self.minimums.iter().filter(|it| it.field == *field);
        minimums.fold(value.clone(), |value, it| it.raise(value, comparison))
    }

    /// Whether the value that a change overwrites is below it.
    pub fn needs(&self, change: &Change, projects: &Projects) -> bool {
        self.raised(&change.field, &change.old, &mut Comparison::new(projects)) != change.old
    }

    /// The changes that raise a resource to the floor, and do nothing else.
    pub fn shortfalls(&self, resource: &Value, comparison: &mut Comparison) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for Minimum { field, .. } in &self.minimums {
            // A field that only mirrors another will follow that one, and Google may not take it in a mask.
            let mirrors = field.schema.rules.mirrors.as_ref();
            let is_a_mirror = mirrors.is_some_and(|(other, value)| resource[other] == *value);
            let old = field.value_in(resource);
            let new = self.raised(field, old, comparison);
            if new != *old && !is_a_mirror && changes.iter().all(|change| change.field != *field) {
                changes.push(Change::plain(field, Cause::Drift, old, &new));
            }
        }
        changes
    }

    pub fn under(&self, mut resource: Value, projects: &Projects) -> Value {
        for minimum in &self.minimums {
            let old = minimum.field.value_in(&resource);
            let new = minimum.raise(old.clone(), &mut Comparison::new(projects));
            if new != *old {
                json::set(&mut resource, &minimum.field.wire, new);
            }
        }
        resource
    }
}
