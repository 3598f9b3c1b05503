//! Keeps every value that may be a secret out of history.

use serde_json::Value;

use super::HistoryEntry;
use crate::model::json::hide_passwords;
use crate::model::resource::Kind;
use crate::model::schema::FieldSchema;
use crate::model::schema::field_schema::FREE;

pub fn remove_from_spec(kind: &Kind, spec: &mut Value) {
    remove(kind.spec(), spec);
    hide_passwords(spec);
}

pub fn remove_from_entry(kind: &Kind, entry: &mut HistoryEntry) {
    if let Some(spec) = &mut entry.spec {
        remove_from_spec(kind, spec);
    }
    for field in &mut entry.fields {
        hide_passwords(&mut field.old);
        hide_passwords(&mut field.new);
        if may_hold_a_secret(kind, &field.path) {
            (field.old, field.new, field.sensitive) = (Value::Null, Value::Null, true);
        }
    }
}

fn remove(schema: &FieldSchema, value: &mut Value) {
    match value {
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| remove(schema.item(), item)),
        Value::Object(fields) => fields.retain(|field, value| {
            let member = schema.member(field).unwrap_or(&FREE);
            remove(member, value);
            !member.rules.sensitive && !member.rules.secret
        }),
        _ => {}
    }
}

fn may_hold_a_secret(kind: &Kind, path: &str) -> bool {
    let mut schema = kind.spec();
    for key in path.split('.') {
        match schema.member(key) {
            Some(member) => schema = member,
            None => break,
        }
    }
    schema.holds_secret()
}
