//! Builds the spec of what is live at one moment. It keeps references to objects and Secrets, and inlines the text of
//! ConfigMaps.

use std::collections::BTreeSet;

use serde_json::Value;

use super::secrets;
use crate::model::api::Condition;
use crate::model::api::status::Status;
use crate::model::json;
use crate::model::resource::Kind;
use crate::model::schema::Merge;
use crate::reconcile::diff::references::{Reference, Text};
use crate::reconcile::diff::{Desired, DesiredField, Field, part};
use crate::reconcile::manifest_values::as_written;

/// Inlines the text of ConfigMaps. `texts` has one entry for each reference, in the same order.
pub fn with_texts(
    mut spec: Value,
    references: &[Reference],
    texts: &[Result<Text, Condition>],
) -> Value {
    for (reference, text) in references.iter().zip(texts) {
        if let Ok(text) = text {
            reference.inline(&mut spec, text);
        }
    }
    spec
}

/// A field that is applied stays as it was written. Any other gets the value that Google has.
pub fn of(mut spec: Value, desired: &Desired, status: &Status, live: &Value) -> Value {
    let is_applied = |path: &String| {
        let field = desired.fields.get(path);
        field.is_some_and(|it| !it.is_edited_since(status))
    };
    let paths: BTreeSet<_> = desired.fields.keys().chain(&status.owned_fields).collect();
    let others = paths.into_iter().filter(|path| !is_applied(path));
    for field in others.filter_map(|path| desired.field(path)) {
        let mut value = field.value_in(live).clone();
        let owned = status.owned_keys.get(&field.path);
        let owned = owned.cloned().unwrap_or_default();
        // The other keys of an extra field are someone else's, and may be secret.
        if field.is_extra() && value.is_object() {
            let declared = desired.fields.get(&field.path).map(DesiredField::keys);
            value = part(&value, &[declared.unwrap_or_default(), owned].concat());
        } else if let Merge::ByMember(members) = field.schema.rules.merge {
            let keys = owned.iter().map(|it| members.key_of_owned(it)).collect();
            value = members.named(&value, &keys).into();
        }
        // A field that comes from a Secret keeps its reference.
        if !field.schema.rules.secret && !field.schema.rules.sensitive {
            replace(desired.kind, &mut spec, &field, &value);
        }
    }
    secrets::remove_from_spec(desired.kind, &mut spec);
    spec
}

fn replace(kind: &Kind, spec: &mut Value, field: &Field, value: &Value) {
    let (name, above) = field.keys.split_last().expect("a field has a name");
    let message = above
        .iter()
        .try_fold(kind.spec(), |schema, key| schema.member(key));
    for (reference, rule) in message.iter().flat_map(|schema| schema.references()) {
        if rule.fills == *name {
            json::remove(spec, &[above, std::slice::from_ref(reference)].concat());
        }
    }
    let written = if field.is_extra() {
        Some(value.clone())
    } else {
        as_written(field.schema, value)
    };
    match written.filter(|value| !value.is_null()) {
        Some(value) => json::set(spec, &field.keys, value),
        None => json::remove(spec, &field.keys),
    }
}
