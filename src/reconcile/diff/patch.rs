//! The body and update mask that make some changes, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::changes::Change;
use super::desired::{Desired, DesiredField};
use crate::model::json;
use crate::model::resource::{Kind, Update};
use crate::model::resource::{Live, MemberChange, Request};
use crate::model::schema::FieldRules;
use crate::model::schema::field_schema::FREE;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Patch {
    pub mask: Vec<String>,
    pub body: Value,
    /// Who gains and loses access, for a kind that lists members.
    pub members: MemberChange,
}

impl Patch {
    /// A mask path replaces all that lies under it, so the body starts as a copy of what Google has there.
    pub fn new(desired: &Desired, live: &Value, changes: &[Change]) -> Self {
        let masks: BTreeSet<_> = changes.iter().map(|change| change.field.mask()).collect();
        let mut body = json!({});
        if desired.kind.methods.update == Update::Replace {
            body = desired.kind.writable(live);
            // Google would take a switch that is missing from the query as false.
            let switches = desired.kind.spec().fields_with(|rules| rules.in_query);
            for field in switches.filter_map(|name| desired.field(name)) {
                body[&field.path] = json!(field.value_in(live) == true);
            }
        }
        for mask in &masks {
            if let Some(existing) = json::get(live, mask) {
                json::set(&mut body, mask, existing.clone());
            }
        }
        for change in changes {
            let rules = &change.field.schema.rules;
            if let Some(other_form) = rules.returned_at.as_ref().filter(|_| rules.is_document()) {
                json::remove(&mut body, &json::segments(other_form));
            }
            if let Some(field) = &rules.removed_by {
                let mut dropped = change.earlier_keys.clone();
                dropped.retain(|key| change.new.get(key).is_none());
                if !dropped.is_empty() {
                    body[field] = json!(dropped);
                }
            }
            match &change.sent {
                Value::Null => json::remove(&mut body, &change.field.wire),
                value => json::set(&mut body, &change.field.wire, value.clone()),
            }
        }
        for DesiredField { field, value, .. } in desired.sent_along(changes) {
            json::set(&mut body, &field.wire, value.clone());
        }
        let members = changes
            .iter()
            .map(|it| &it.members)
            .find(|it| !it.is_empty());
        Self {
            mask: masks.iter().map(|mask| mask.join(".")).collect(),
            body,
            members: members.cloned().unwrap_or_default(),
        }
    }

    pub fn request(&self, kind: &Kind, live: &Live) -> Request {
        kind.update_request(live, &self.mask, self.body.clone(), &self.members)
    }

    /// What a resource holds afterwards.
    pub fn applied_to(&self, kind: &Kind, resource: &Value) -> Value {
        if kind.methods.update == Update::Replace {
            return self.body.clone();
        }
        let mut after = resource.clone();
        for (name, schema) in &kind.spec().properties {
            if let Some((other, value)) = &schema.rules.mirrors
                && self.mask.contains(other)
                && resource[other] == *value
            {
                json::remove(&mut after, &json::segments(name));
            }
        }
        for path in self.mask.iter().map(|path| json::segments(path)) {
            match json::get(&self.body, &path) {
                Some(value) => json::set(&mut after, &path, value.clone()),
                None => json::remove(&mut after, &path),
            }
        }
        after
    }
}

impl Desired {
    /// Groups the changes into one batch for each request.
    pub fn batches(&self, changes: &[Change]) -> Vec<Vec<Change>> {
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            let field = &change.field.keys[0];
            let rules = self.kind.rules(field);
            // What Google may refuse goes last.
            let alone = (rules.own_method || rules.may_be_fixed).then_some(field);
            batches
                .entry((rules.may_be_fixed, alone))
                .or_default()
                .push(change.clone());
        }
        batches.into_values().collect()
    }

    /// The hidden parameters that a patch of these changes replaces whole, where Google has the message that holds them.
    pub fn replaced_parameters(&self, changes: &[Change], live: &Value) -> Vec<String> {
        let mut paths = Vec::new();
        let masked = changes.iter().map(|change| &change.field.keys[0]);
        for field in masked.filter(|field| live[field].is_object()) {
            let message = self.kind.spec().member(field).unwrap_or(&FREE);
            let hidden = message.fields_with(FieldRules::is_hidden_parameters);
            paths.extend(hidden.map(|name| format!("{field}.{name}")));
        }
        paths
    }

    /// The unchanged fields that a patch of these changes also replaces. Google doesn't return them, so they come from
    /// the manifest.
    pub fn sent_along<'a>(
        &'a self,
        changes: &'a [Change],
    ) -> impl Iterator<Item = &'a DesiredField> {
        let replaces_all = self.kind.methods.update == Update::Replace;
        let fields = self.fields.values();
        fields.filter(move |DesiredField { field, .. }| {
            let is_changed = changes.iter().any(|change| change.field == *field);
            let is_masked = changes.iter().any(|it| it.field.mask() == field.mask());
            field.is_hidden() && !is_changed && (replaces_all || is_masked)
        })
    }
}
