//! The least that guardrails allow an assistant to hold. It lies under a manifest's values, and nobody owns it.

use serde_json::Value;

use super::changes::{Cause, Change};
use super::compare::Comparison;
use super::lookup::Lookup;
use super::slot::Slot;
use crate::model::json::{self, items};
use crate::model::resource::projects::Projects;

/// One field of a guardrail's floor.
#[derive(Clone, Debug)]
pub struct Minimum {
    pub guardrail: String,
    pub slot: Slot,
    pub value: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Floor(Vec<Minimum>);

impl Minimum {
    /// Whether no value could meet both this and the other.
    pub fn excludes(&self, slot: &Slot, value: &Value, projects: &Projects) -> bool {
        let mut comparison = Comparison::new(projects);
        self.slot == *slot
            && !slot.shape.traits.cumulative
            && !comparison.same(slot.shape, &self.value, value)
            && comparison.unsure.is_empty()
    }

    fn raise(&self, value: Value, comparison: &mut Comparison) -> Value {
        let shape = self.slot.shape;
        if !shape.traits.cumulative {
            let holds = comparison.same(shape, &self.value, &value);
            return if holds { value } else { self.value.clone() };
        }
        let item = shape.item();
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
                .excluding(&minimum.slot, &minimum.value, projects)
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
    pub fn excluding(&self, slot: &Slot, value: &Value, projects: &Projects) -> Option<&Minimum> {
        self.0
            .iter()
            .find(|minimum| minimum.excludes(slot, value, projects))
    }

    pub(super) fn raised(&self, slot: &Slot, value: &Value, comparison: &mut Comparison) -> Value {
        let minimums = self.0.iter().filter(|minimum| minimum.slot == *slot);
        minimums.fold(value.clone(), |value, minimum| {
            minimum.raise(value, comparison)
        })
    }

    /// The changes that raise a resource to the floor, and do nothing else.
    pub fn shortfalls(&self, resource: &Value, comparison: &mut Comparison) -> Vec<Change> {
        let mut changes: Vec<Change> = Vec::new();
        for Minimum { slot, .. } in &self.0 {
            let old = slot.value_in(resource);
            let new = self.raised(slot, old, comparison);
            if new != *old && changes.iter().all(|change| change.slot != *slot) {
                changes.push(Change::plain(slot, Cause::Drift, old, &new));
            }
        }
        changes
    }

    pub fn under(&self, mut resource: Value, projects: &Projects) -> Value {
        for change in self.shortfalls(&resource, &mut Comparison::new(projects)) {
            json::set(&mut resource, &change.slot.wire, change.sent);
        }
        resource
    }
}
