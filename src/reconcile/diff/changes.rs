//! The fields in which Google differs from a manifest, and whether an edit or drift is the cause.

use std::collections::BTreeSet;

use serde_json::Value;

use super::compare::{Comparison, is_zero};
use super::desired::{ASSUMED_UNCHANGED, Desired, DesiredField};
use super::differ::Differ;
use super::extra;
use super::field::Field;
use super::floor::Floor;
use crate::model::api::status::Status;
use crate::model::app_limits;
use crate::model::resource::MemberChange;
use crate::model::resource::Projects;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    pub changes: Vec<Change>,
    /// The fields, or parts of them, that have left the manifest and that Google can't clear.
    pub unclearable: Vec<String>,
    /// The fields that are not compared, and for which Google doesn't return the manifest's value.
    pub unconfirmed: BTreeSet<String>,
    /// Project ids whose numbers may make a change needless. Learn them and compare again.
    pub unsure: BTreeSet<String>,
}

/// What guardrails and other objects require, beside the manifest.
#[derive(Default)]
pub struct Bounds {
    pub floor: Floor,
    /// The keys of the members that must lose the role or their seat.
    pub revoked: BTreeSet<String>,
    /// The keys of the listed members that must not be given it.
    pub withheld: BTreeSet<String>,
}

/// The change of one field. Its values may hold secrets.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    pub field: Field,
    pub cause: Cause,
    /// Null if the field has no value.
    pub old: Value,
    /// Null if the field is cleared.
    pub new: Value,
    /// The field's whole value afterwards. In an extra field, that is `new` together with the keys that others have
    /// set.
    pub sent: Value,
    /// The fields or keys that the object starts to own, each with a digest of Google's present value.
    pub taken: Vec<(String, String)>,
    /// The keys inside the field that the object owned before the change.
    pub earlier_keys: Vec<String>,
    /// For a list of members.
    pub members: MemberChange,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    /// The manifest asks for something that was not applied yet.
    Edit,
    /// Google moved away from a value that was applied.
    Drift,
}

impl Diff {
    /// `status` is that of the object that manages the resource. Without one, nothing is cleared, and fields that are
    /// not compared count as applied. Each value is raised to the guardrails' floor, and falling short of that alone is
    /// drift.
    pub fn new(
        desired: &Desired,
        live: &Value,
        status: Option<&Status>,
        projects: &Projects,
        bounds: &Bounds,
    ) -> Self {
        let floor = &bounds.floor;
        let mut differ = Differ {
            desired,
            live,
            status,
            bounds,
            comparison: Comparison::new(projects),
            unclearable: Vec::new(),
        };
        let mut diff = Self::default();
        for desired_field in desired.fields.values() {
            diff.changes.extend(differ.for_desired(desired_field));
            let (field, comparison) = (&desired_field.field, &mut Comparison::new(projects));
            if !desired_field.compared && !field.schema.rules.identity {
                let value = floor.raised(field, &desired_field.value, comparison);
                if field.write_only || !comparison.same(field.schema, &value, field.value_in(live))
                {
                    diff.unconfirmed.insert(field.path.clone());
                }
            }
        }
        let owned = status.iter().flat_map(|status| &status.owned_fields);
        let dropped = owned.filter(|path| !desired.fields.contains_key(*path));
        for field in dropped.filter_map(|path| desired.field(path)) {
            diff.changes.extend(differ.for_dropped(&field));
        }
        differ.comparison.strict = false;
        let mut shortfalls = floor.shortfalls(live, &mut differ.comparison);
        shortfalls.retain(|short| diff.changes.iter().all(|it| it.field != short.field));
        diff.changes.extend(shortfalls);
        diff.changes.retain(|it| !floor.is_disputed(&it.field));
        diff.unclearable = differ.unclearable;
        diff.unsure = differ.comparison.unsure;
        diff
    }

    /// Whether Google has what the manifest says, and no longer has what it stopped saying.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.unclearable.is_empty()
    }

    /// Every field of a resource that doesn't exist yet.
    pub fn of_create(desired: &Desired) -> Self {
        let change =
            |it: &DesiredField| Change::plain(&it.field, Cause::Edit, &Value::Null, &it.value);
        Self {
            changes: desired.fields.values().map(change).collect(),
            ..Self::default()
        }
    }

    pub fn paths(&self) -> Vec<String> {
        let fields = self.changes.iter().map(|change| &change.field);
        fields.map(|field| field.path.clone()).collect()
    }
}

impl Change {
    pub(super) fn plain(field: &Field, cause: Cause, old: &Value, new: &Value) -> Self {
        Self {
            field: field.clone(),
            cause,
            old: old.clone(),
            new: new.clone(),
            sent: new.clone(),
            taken: Vec::new(),
            earlier_keys: Vec::new(),
            members: MemberChange::default(),
        }
    }

    /// Why Google would refuse it, for a field that takes some changes and not others.
    pub fn refusal(&self) -> Option<String> {
        app_limits::refused_change(&self.field.path, &self.old, &self.sent)
    }

    /// Whether Google would refuse to go back to the old value.
    pub fn is_irreversible(&self) -> bool {
        app_limits::refused_change(&self.field.path, &self.sent, &self.old).is_some()
    }

    /// Whether it asks for something that Google has not accepted yet.
    pub fn is_unsent(&self, status: &Status) -> bool {
        let was_cleared =
            self.new.is_null() && !status.applied_digests.contains_key(&self.field.path);
        self.cause == Cause::Edit && !was_cleared
    }

    /// What the field would have held before this change, if nobody else had touched the applied value.
    pub fn old_with(&self, applied: &Value) -> Value {
        if self.field.is_extra() {
            extra::overlay(&self.old, applied, &[])
        } else {
            applied.clone()
        }
    }
}

impl Desired {
    /// Whether it differs from what was applied, going only by the status.
    pub fn is_edited_since(&self, status: &Status) -> bool {
        let is_dropped = |path: &String| !self.fields.contains_key(path);
        let mut fields = self.fields.values();
        fields.any(|it| it.is_edited_since(status)) || status.owned_fields.iter().any(is_dropped)
    }

    /// Whether an adoption sends a value that is not compared. It sends a secret, since Google can't confirm that it
    /// has it. It also sends a field that nobody has set, since no value is lost.
    pub fn is_sent_on_adoption(&self, desired_field: &DesiredField, live: &Value) -> bool {
        let field = &desired_field.field;
        let rules = &field.schema.rules;
        let current = field.value_in(live);
        let is_complete =
            rules.sensitive && self.common.as_ref().is_some_and(|it| it.replace_params);
        let erases_nothing = rules.secret || rules.removed_by.is_some() || is_complete;
        let is_unset = is_zero(field.schema, current) || rules.initially.as_ref() == Some(current);
        let is_due = match field.write_only {
            true => erases_nothing,
            false => is_unset,
        };
        is_due && desired_field.digest.is_some() && !field.immutable
    }
}

impl DesiredField {
    /// Whether the manifest has another value than the one that was last applied.
    pub fn is_edited_since(&self, status: &Status) -> bool {
        let Some(digest) = &self.digest else {
            return false;
        };
        let means_the_same = |applied: &String| {
            let mut others = self.other_digests.iter();
            applied == digest
                || applied == ASSUMED_UNCHANGED
                || others.any(|other| other.equal.contains(applied))
        };
        let applied = status.applied_digests.get(&self.field.path);
        !applied.is_some_and(means_the_same)
    }
}
