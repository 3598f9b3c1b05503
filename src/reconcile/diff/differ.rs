//! The change that one field needs, given what the manifest says now and what was applied before.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::changes::{Bounds, Cause, Change};
use super::compare::Comparison;
use super::desired::{Desired, DesiredField};
use super::field::Field;
use super::{document, extra, keyed, parameters};
use crate::model::api::status::Status;
use crate::model::json::{digest, items, text};
use crate::model::resource::{MemberChange, Members, policy, seats};
use crate::model::schema::Merge;
use crate::reconcile::migration;

pub struct Differ<'a> {
    pub desired: &'a Desired,
    pub live: &'a Value,
    pub status: Option<&'a Status>,
    pub bounds: &'a Bounds,
    pub comparison: Comparison<'a>,
    pub unclearable: Vec<String>,
}

impl<'a> Differ<'a> {
    /// The change for a field that the manifest sets.
    pub fn for_desired(&mut self, desired: &DesiredField) -> Option<Change> {
        let field = &desired.field;
        let edited = self.status.is_some_and(|it| desired.is_edited_since(it));
        let cause = match self.status {
            Some(_) if !edited => Cause::Drift,
            _ => Cause::Edit,
        };
        if !edited && !desired.compared {
            return self.returned_parameters(desired, cause);
        }
        if field.schema.rules.only_rises && text(field.value_in(self.live)) > text(&desired.value) {
            return None;
        }
        let value = self.raised(field, &desired.value);
        let change = self.change(field, &value, cause);
        if field.schema.rules.is_document() {
            return self.of_document(change);
        }
        if field.schema.rules.merge.append_only_key().is_some() && desired.compared {
            let dropped = keyed::dropped(field.schema, &value, &change.old, &change.earlier_keys);
            let paths = dropped.iter().map(|key| format!("{}[{key}]", field.path));
            self.unclearable.extend(paths);
        }
        // Google doesn't return such a value, so an edit is always sent.
        if edited && field.is_hidden() {
            return Some(change);
        }
        self.comparison.strict = edited && self.owns(&field.path);
        self.if_it_differs(change)
    }

    /// Repairs those of a map's parameters that Google does return. If it merges the map, only the differing ones are
    /// sent.
    fn returned_parameters(&mut self, desired: &DesiredField, cause: Cause) -> Option<Change> {
        let field = &desired.field;
        if !field.schema.rules.sensitive || self.desired.is_ignored(field) {
            return None;
        }
        self.comparison.strict = false;
        let differing = parameters::differing(desired, self.live, &mut self.comparison);
        let mut change = self.change(field, &desired.value, cause);
        if field.schema.rules.removed_by.is_some() {
            change.sent = differing.clone().into();
        }
        (!differing.is_empty()).then_some(change)
    }

    fn of_document(&mut self, mut change: Change) -> Option<Change> {
        let Some((old, desired)) = document::parse(&change.old).zip(document::parse(&change.new))
        else {
            return Some(change);
        };
        // The manifest may have had the document in its other form.
        let mut owned = change.earlier_keys.clone();
        if let Some(other_form) = &change.field.schema.rules.returned_at {
            owned.extend(self.owned_keys(other_form, &Value::Null));
        }
        let mut rest = old.clone();
        let fields = document::remove_dropped(&mut rest, &desired, &owned);
        if !self.desired.is_ignored(&change.field) {
            let path = &change.field.path;
            self.unclearable
                .extend(fields.iter().map(|field| format!("{path}{field}")));
        }
        if rest == old && document::holds(&old, &desired) {
            return None;
        }
        change.sent = document::merged(&rest, &desired);
        let is_text = change.new.is_string();
        (change.old, change.new) = (old, change.sent.clone());
        if is_text {
            change.sent = change.new.to_string().into();
        }
        Some(change)
    }

    /// The change for an owned field that was removed from the manifest.
    pub fn for_dropped(&mut self, field: &Field) -> Option<Change> {
        let current = field.value_in(self.live);
        if self.is_set_in_another_form(field) || !self.has_written(&field.path, current) {
            return None;
        }
        let mut change = self.change(field, &Value::Null, Cause::Edit);
        if field.immutable || field.schema.rules.never_cleared {
            return self.reset(change);
        }
        if field.write_only {
            return Some(change);
        }
        change.sent = self.raised(field, &change.sent);
        self.comparison.strict = true;
        self.if_it_differs(change)
    }

    /// Whether the manifest still sets the value under another path, as when it has moved out of extraFields.
    fn is_set_in_another_form(&self, field: &Field) -> bool {
        let mut others = self.desired.fields.values().map(|it| &it.field);
        others.any(|other| {
            other.wire.starts_with(&field.wire)
                || field.wire.starts_with(&other.wire)
                || field.schema.rules.returned_at.as_ref() == Some(&other.path)
        })
    }

    /// A field that can't be cleared must hold what a create without it would have given it.
    fn reset(&mut self, mut change: Change) -> Option<Change> {
        let field = change.field.clone();
        if self.desired.is_ignored(&field) {
            return None;
        }
        let is_the_title = field.path == self.desired.kind.title_field();
        change.sent = match &field.schema.rules.on_create {
            _ if is_the_title => self.desired.title.as_str().into(),
            on_create => on_create.clone().unwrap_or_default(),
        };
        if field.write_only {
            let applied = self.status?.applied_digests.get(&field.path)?;
            let harmless = [&change.sent, &false.into(), &Value::Array(Vec::new())];
            if harmless.into_iter().any(|value| digest(value) == *applied) {
                return None;
            }
        } else {
            self.comparison.strict = true;
            change = self.if_it_differs(change)?;
        }
        if is_the_title && !field.immutable {
            return Some(change);
        }
        self.unclearable.push(field.path);
        None
    }

    fn raised(&mut self, field: &Field, value: &Value) -> Value {
        self.comparison.strict = false;
        self.bounds.floor.raised(field, value, &mut self.comparison)
    }

    fn if_it_differs(&mut self, change: Change) -> Option<Change> {
        let (schema, current) = (change.field.schema, change.field.value_in(self.live));
        let is_same = match schema.rules.merge {
            Merge::ByMember(_) => change.members.is_empty(),
            _ => self.comparison.same(schema, &change.sent, current),
        };
        (!is_same).then_some(change)
    }

    fn owns(&self, path: &str) -> bool {
        self.status.is_some_and(|it| it.owned_fields.contains(path))
    }

    /// False for an owned field or key whose value is still someone else's, as no write of it took effect.
    fn has_written(&self, unit: &str, current: &Value) -> bool {
        self.status.is_some_and(|status| {
            !status.never_sent.contains(unit)
                && status.taken_over.get(unit) != Some(&digest(current))
        })
    }

    fn change(&self, field: &Field, new: &Value, cause: Cause) -> Change {
        let current = field.value_in(self.live);
        let rules = &field.schema.rules;
        let mut change = Change::plain(field, cause, current, new);
        change.earlier_keys = self.owned_keys(&field.path, &Value::Null);
        if let Merge::ByMember(members) = rules.merge {
            return self.among_other_members(change, members, items(current));
        }
        if !self.owns(&field.path) {
            change.taken.push((field.path.clone(), digest(current)));
        }
        if field.is_extra() && current.is_object() && (new.is_object() || new.is_null()) {
            self.spare_undeclared_keys(&mut change, current);
        } else if rules.merge.item_key().is_some() {
            change.sent =
                keyed::with_googles_parts(field.schema, change.sent, current, &change.earlier_keys);
        }
        change
    }

    /// Adds and revokes members, and leaves all others. `old` becomes the present members that the change is about,
    /// spelled as in the manifest.
    fn among_other_members(&self, change: Change, members: Members, current: &[Value]) -> Change {
        let Bounds {
            revoked, withheld, ..
        } = self.bounds;
        let mut listed = IndexMap::new();
        for member in items(&change.new).iter().map(text) {
            listed.entry(members.key(member)).or_insert(member);
        }
        let is_revoked = |key: &String| revoked.contains(key) && !listed.contains_key(key);
        let mut result = MemberChange::default();
        let (mut sent, mut present, mut elsewhere) = (Vec::new(), HashSet::new(), HashMap::new());
        for member in current.iter().map(text) {
            let key = members.key(member);
            if is_revoked(&key) {
                result.revoked.push(member.into());
                continue;
            }
            sent.push(member);
            present.extend((!policy::is_deleted(member)).then_some(key));
        }
        for user in seats::seated_elsewhere(self.live) {
            match members.key(user) {
                key if is_revoked(&key) => result.revoked.push(user.into()),
                key => drop(elsewhere.insert(key, user)),
            }
        }
        let mut old = result.revoked.clone();
        for (key, member) in &listed {
            if present.contains(key) {
                old.push(member.to_string());
            } else if !withheld.contains(key) {
                sent.push(member);
                match elsewhere.get(key) {
                    Some(user) => result.moved.push(user.to_string()),
                    None => result.added.push(member.to_string()),
                }
            }
        }
        Change {
            old: old.into(),
            sent: sent.into(),
            members: result,
            ..change
        }
    }

    fn spare_undeclared_keys(&self, change: &mut Change, current: &Value) {
        let unit = |key: &String| format!("{}#{key}", change.field.path);
        let owned = self.owned_keys(&change.field.path, current);
        let declared = extra::keys(&change.new);
        let (is_owned, is_declared) = (BTreeSet::from_iter(&owned), BTreeSet::from_iter(&declared));
        let mut dropped = owned.clone();
        dropped.retain(|key| {
            !is_declared.contains(key) && self.has_written(&unit(key), extra::at(current, key))
        });
        for key in declared.iter().filter(|key| !is_owned.contains(key)) {
            let present = digest(extra::at(current, key));
            change.taken.push((unit(key), present));
        }
        change.sent = extra::overlay(current, &change.new, &dropped);
        change.old = extra::part(current, &[declared, dropped].concat());
        change.earlier_keys = owned;
    }

    fn owned_keys(&self, path: &str, current: &Value) -> Vec<String> {
        let Some(status) = self.status else {
            return Vec::new();
        };
        match status.owned_keys.get(path) {
            Some(keys) => keys.clone(),
            None if migration::owns_all_keys(status, path, current) => extra::keys(current),
            None => Vec::new(),
        }
    }
}
