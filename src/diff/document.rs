//! A JSON document that Google adds to, as it does to a schema. It matches if it holds all that the manifest says.

use serde_json::Value;

use super::compare::is_zero;
use crate::json::{entries, items};
use crate::schema::shape::FREE;

/// It may be given as text. `None` if that is no JSON object.
pub fn parse(value: &Value) -> Option<Value> {
    let parsed = match value {
        Value::String(text) => serde_json::from_str(text).ok()?,
        Value::Null => Value::Object(Default::default()),
        other => other.clone(),
    };
    parsed.is_object().then_some(parsed)
}

/// Lists in a JSON Schema, such as `required`, are sets.
pub fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(_) => {
            live.is_object() && entries(wanted).all(|(key, wanted)| holds(&live[key], wanted))
        }
        Value::Array(wanted) => {
            wanted.len() == items(live).len()
                && wanted
                    .iter()
                    .all(|one| items(live).iter().any(|live| holds(live, one)))
        }
        Value::Number(number) if live.is_number() => number.as_f64() == live.as_f64(),
        _ => wanted == live || (live.is_null() && is_zero(&FREE, wanted)),
    }
}

/// Google refuses a document that lacks a field which it has, so all of its own stays.
pub fn merged(live: &Value, wanted: &Value) -> Value {
    if !live.is_object() || !wanted.is_object() {
        return wanted.clone();
    }
    let mut all = live.clone();
    for (key, wanted) in entries(wanted) {
        all[key] = merged(&live[key], wanted);
    }
    all
}
