//! The body and update mask that make some changes, and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::changes::Change;
use super::desired::{Desired, DesiredField};
use crate::model::json;
use crate::model::resource::kind::Kind;
use crate::model::resource::methods::Update;

#[derive(Clone, Debug, PartialEq)]
pub struct Patch {
    pub mask: Vec<String>,
    pub body: Value,
}

impl Patch {
    /// A mask path replaces all that lies under it, so the body starts as a copy of what Google has there.
    pub fn new(desired: &Desired, live: &Value, changes: &[Change]) -> Self {
        let masks: BTreeSet<_> = changes.iter().map(|change| change.field.mask()).collect();
        let mut body = json!({});
        if desired.kind.methods.update == Update::Replace {
            let writable =
                json::entries(live).filter(|(field, _)| !desired.kind.is_output_only(field));
            body = writable
                .map(|(field, value)| (field.clone(), value.clone()))
                .collect();
            // Left out, a switch in the query would count as false.
            let switches = desired
                .kind
                .spec()
                .properties
                .iter()
                .filter(|(_, schema)| schema.rules.in_query);
            for field in switches.filter_map(|(field, _)| desired.field(field)) {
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
            if let Some(other_form) = rules.shown_at.as_ref().filter(|_| rules.is_document()) {
                json::remove(&mut body, &json::segments(other_form));
            }
            if let Some(field) = &rules.removed_by {
                let dropped: Vec<_> = change
                    .earlier_keys
                    .iter()
                    .filter(|key| change.new.get(key).is_none())
                    .collect();
                if !dropped.is_empty() {
                    body[field] = json!(dropped);
                }
            }
            match &change.sent {
                Value::Null => json::remove(&mut body, &change.field.wire),
                value => json::set(&mut body, &change.field.wire, value.clone()),
            }
        }
        for wanted in desired.sent_along(changes) {
            json::set(&mut body, &wanted.field.wire, wanted.value.clone());
        }
        Self {
            mask: masks.iter().map(|mask| mask.join(".")).collect(),
            body,
        }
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
    /// The changes that can go in one request, for each request.
    pub fn batches(&self, changes: &[Change]) -> Vec<Vec<Change>> {
        let own_method = |change: &Change| {
            let field = &change.field.keys[0];
            self.kind
                .spec()
                .member(field)
                .is_some_and(|schema| schema.rules.own_method)
                .then(|| field.clone())
        };
        let mut batches = BTreeMap::<_, Vec<_>>::new();
        for change in changes {
            batches
                .entry(own_method(change))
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
            let members = self.kind.spec().member(field).map(|it| &it.properties);
            let hidden = members.into_iter().flatten();
            let hidden = hidden.filter(|(_, it)| it.rules.sensitive && it.rules.write_only);
            paths.extend(hidden.map(|(name, _)| format!("{field}.{name}")));
        }
        paths
    }

    /// The fields that a patch of these changes replaces too, and that can't be copied as Google doesn't show them.
    pub fn sent_along<'a>(
        &'a self,
        changes: &'a [Change],
    ) -> impl Iterator<Item = &'a DesiredField> {
        let replaces_all = self.kind.methods.update == Update::Replace;
        self.fields
            .values()
            .filter(move |DesiredField { field, .. }| {
                field.is_hidden()
                    && changes.iter().all(|change| change.field != *field)
                    && (replaces_all
                        || changes
                            .iter()
                            .any(|change| change.field.mask() == field.mask()))
            })
    }
}
