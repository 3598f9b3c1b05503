//! The decision that the controller acts on and `deop plan` prints.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::compare::Comparison;
use super::desired::{Desired, Wanted};
use super::slot::Slot;
use crate::api::problem::{Problem, Reason};
use crate::api::spec::{AdoptionPolicy, Common, DeletionPolicy};
use crate::api::status::{Origin, Status};
use crate::json::{self, text};
use crate::resource::kind::Kind;
use crate::resource::projects::Projects;

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    Create { body: Value },
    Patch { mask: Vec<String>, body: Value },
    Blocked(Problem),
}

#[derive(Debug)]
pub struct Decision {
    pub step: Step,
    /// The resource exists, and this object takes it over.
    pub adopts: bool,
    pub changes: Vec<Change>,
    /// Project ids whose numbers may make a change needless. Learn them and decide again.
    pub unsure: BTreeSet<String>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub slot: Slot,
    /// Null for none, and for a secret.
    pub old: Value,
    /// Null for a clear, and for a secret.
    pub new: Value,
    /// Google's value moved, not the manifest's.
    pub drift: bool,
}

impl Change {
    fn new(slot: &Slot, old: &Value, new: &Value, drift: bool) -> Self {
        let shown = |value: &Value| {
            if slot.shape.traits.secret {
                Value::Null
            } else {
                value.clone()
            }
        };
        Self {
            slot: slot.clone(),
            old: shown(old),
            new: shown(new),
            drift,
        }
    }
}

impl Decision {
    fn only(step: Step) -> Self {
        Self {
            step,
            adopts: false,
            changes: Vec::new(),
            unsure: BTreeSet::new(),
        }
    }

    pub fn paths(&self) -> Vec<String> {
        self.changes
            .iter()
            .map(|change| change.slot.path.clone())
            .collect()
    }
}

pub fn decide(
    desired: &Desired,
    live: Option<&Value>,
    record: &Status,
    projects: &Projects,
) -> Decision {
    let Some(live) = live else {
        return absent(desired);
    };
    let (common, name) = (&desired.common, text(&live["name"]));
    if let Some((field, expected)) = desired.kind.marker.filter(|_| !desired.kind.matches(live)) {
        return Decision::only(Step::Blocked(Reason::Conflict.because(format!(
            "{name} exists with {field} {}, but a {} has {expected}. Use another id, or the kind that fits.",
            text(&live[field]),
            desired.kind.name
        ))));
    }
    let adopts = !record.holds() && !common.observes();
    if adopts && common.adoption_policy == AdoptionPolicy::Never {
        return Decision::only(Step::Blocked(Reason::Conflict.because(format!(
            "{name} exists, this object did not create it, and adoptionPolicy is Never. Set it to Adopt, or use another id."
        ))));
    }
    let mut comparison = Comparison {
        projects,
        strict: false,
        unsure: BTreeSet::new(),
    };
    let changes = differences(desired, live, record, &mut comparison);
    let listed = |changes: Vec<&Change>| {
        changes
            .iter()
            .map(|c| c.slot.path.as_str())
            .collect::<Vec<_>>()
            .join(", ")
    };
    let immutable: Vec<_> = changes
        .iter()
        .filter(|change| change.slot.immutable)
        .collect();
    let step = if changes.is_empty() {
        Step::Nothing
    } else if common.observes() {
        Step::Blocked(Reason::Drifted.because(format!(
            "Google differs in {}. With managementPolicy Observe, nothing is sent.",
            listed(changes.iter().collect())
        )))
    } else if !immutable.is_empty() {
        Step::Blocked(Reason::ImmutableField.because(format!(
            "Google can't change {} once the resource exists. Set it back, remove it from the manifest, or make a new object with another id.",
            listed(immutable)
        )))
    } else {
        patch(desired, live, &changes)
    };
    Decision {
        step,
        adopts,
        changes,
        unsure: comparison.unsure,
    }
}

fn absent(desired: &Desired) -> Decision {
    let what = desired.name.as_ref().map_or_else(
        || format!("{:?}", desired.display_name),
        ToString::to_string,
    );
    if desired.common.observes() {
        let message =
            format!("{what} does not exist. With managementPolicy Observe, it is not created.");
        return Decision::only(Step::Blocked(Reason::NotFound.because(message)));
    }
    if desired.kind.address.is_assigned() && desired.name.is_some() {
        return Decision::only(Step::Blocked(Reason::Invalid.because(format!(
            "spec.id: {what} does not exist, and Google picks this kind's ids. Delete this object, then apply it with the right id, or with none to create a new resource."
        ))));
    }
    let changes = desired
        .fields
        .values()
        .map(|wanted| Change::new(&wanted.slot, &Value::Null, &wanted.value, false));
    Decision {
        changes: changes.collect(),
        ..Decision::only(Step::Create {
            body: desired.create_body(),
        })
    }
}

fn differences(
    desired: &Desired,
    live: &Value,
    record: &Status,
    comparison: &mut Comparison,
) -> Vec<Change> {
    let has_record = record.holds() && !desired.common.observes();
    let current = |slot: &Slot| json::get(live, &slot.wire).unwrap_or(&Value::Null);
    let mut changes = Vec::new();
    for Wanted {
        slot,
        value,
        digest,
        compared,
    } in desired.fields.values()
    {
        let edited = has_record
            && digest.is_some()
            && record.applied_digests.get(&slot.path) != digest.as_ref();
        comparison.strict = edited && record.owned_fields.contains(&slot.path);
        let differs = match slot.write_only {
            true => edited,
            false => (*compared || edited) && !comparison.same(slot.shape, value, current(slot)),
        };
        if differs {
            changes.push(Change::new(
                slot,
                current(slot),
                value,
                has_record && !edited,
            ));
        }
    }
    comparison.strict = true;
    let dropped = record
        .owned_fields
        .iter()
        .filter(|path| has_record && !desired.fields.contains_key(*path));
    for slot in dropped.filter_map(|path| desired.slot(path)) {
        // A field that moved between extraFields and the model is still wanted.
        let moved = desired
            .fields
            .values()
            .any(|w| w.slot.wire.starts_with(&slot.wire) || slot.wire.starts_with(&w.slot.wire));
        let clearable = !moved && !slot.immutable && !slot.shape.traits.never_cleared;
        if clearable && !comparison.same(slot.shape, &Value::Null, current(&slot)) {
            changes.push(Change::new(&slot, current(&slot), &Value::Null, false));
        }
    }
    changes
}

/// A mask path replaces all that lies under it, so the body starts as a copy of what Google has there.
fn patch(desired: &Desired, live: &Value, changes: &[Change]) -> Step {
    let masks: BTreeSet<_> = changes.iter().map(|change| change.slot.mask()).collect();
    let mut body = json!({});
    for mask in &masks {
        if let Some(existing) = json::get(live, mask) {
            json::set(&mut body, mask, existing.clone());
        }
    }
    for change in changes {
        match &change.new {
            Value::Null => json::remove(&mut body, &change.slot.wire),
            value => json::set(&mut body, &change.slot.wire, value.clone()),
        }
    }
    // Google doesn't show these, so the copy lacks them.
    for wanted in desired
        .fields
        .values()
        .filter(|wanted| wanted.slot.write_only && masks.contains(wanted.slot.mask()))
    {
        json::set(&mut body, &wanted.slot.wire, wanted.value.clone());
    }
    Step::Patch {
        mask: masks.iter().map(|mask| mask.join(".")).collect(),
        body,
    }
}

#[derive(Debug, PartialEq)]
pub enum Removal {
    Delete,
    /// Leave the resource in Google, for this reason.
    Release(&'static str),
}

/// What deleting the object means for Google.
pub fn removal(kind: &Kind, common: &Common, record: &Status) -> Removal {
    match common.deletion_policy {
        _ if common.observes() => Removal::Release("managementPolicy is Observe"),
        _ if !record.holds() => Removal::Release("this object never managed it"),
        Some(DeletionPolicy::Orphan) => Removal::Release("deletionPolicy is Orphan"),
        Some(DeletionPolicy::Delete) => Removal::Delete,
        None if kind.holds == crate::resource::kind::Holds::Data => {
            Removal::Release("it holds data and deletionPolicy is not Delete")
        }
        None if record.origin == Some(Origin::Adopted) => {
            Removal::Release("it was adopted and deletionPolicy is not Delete")
        }
        None => Removal::Delete,
    }
}
