//! The body and update mask that make some changes, and nothing else.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::changes::Change;
use super::desired::{Desired, Wanted};
use crate::json;
use crate::resource::kind::Kind;
use crate::resource::methods::Update;

#[derive(Debug, PartialEq)]
pub struct Patch {
    pub mask: Vec<String>,
    pub body: Value,
}

impl Patch {
    /// A mask path replaces all that lies under it, so the body starts as a copy of what Google has there.
    pub fn new(desired: &Desired, live: &Value, changes: &[Change]) -> Self {
        let masks: BTreeSet<_> = changes.iter().map(|change| change.slot.mask()).collect();
        let mut body = json!({});
        if desired.kind.methods.update == Update::Replace {
            let writable =
                json::entries(live).filter(|(field, _)| !desired.kind.is_output_only(field));
            body = writable
                .map(|(field, value)| (field.clone(), value.clone()))
                .collect();
        }
        for mask in &masks {
            if let Some(existing) = json::get(live, mask) {
                json::set(&mut body, mask, existing.clone());
            }
        }
        for change in changes {
            match &change.sent {
                Value::Null => json::remove(&mut body, &change.slot.wire),
                value => json::set(&mut body, &change.slot.wire, value.clone()),
            }
        }
        for wanted in desired.sent_along(changes) {
            json::set(&mut body, &wanted.slot.wire, wanted.value.clone());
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
    /// The fields that a patch of these changes replaces too, and that can't be copied as Google doesn't show them.
    pub fn sent_along<'a>(&'a self, changes: &'a [Change]) -> impl Iterator<Item = &'a Wanted> {
        let replaces_all = self.kind.methods.update == Update::Replace;
        self.fields.values().filter(move |Wanted { slot, .. }| {
            let is_hidden = slot.write_only || slot.shape.holds_secret();
            is_hidden
                && (replaces_all
                    || changes
                        .iter()
                        .any(|change| change.slot.mask() == slot.mask()))
        })
    }
}
