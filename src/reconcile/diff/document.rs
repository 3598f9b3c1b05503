//! Compares and merges a data store's JSON Schema, to which Google adds fields. It matches if it has all that the
//! manifest says, and nothing that was removed from the manifest.

use std::collections::BTreeSet;

use serde_json::Value;

use super::compare::is_zero;
use crate::model::json::{entries, escaped, items};
use crate::model::schema::field_schema::FREE;

/// Takes JSON text or a value. `None` if that is not a JSON object.
pub fn parse(value: &Value) -> Option<Value> {
    let parsed = match value {
        Value::String(text) => serde_json::from_str(text).ok()?,
        Value::Null => Value::Object(Default::default()),
        other => other.clone(),
    };
    parsed.is_object().then_some(parsed)
}

/// Whether Google's document has all that the desired one has. Lists, such as `required`, count as sets.
pub fn holds(live: &Value, desired: &Value) -> bool {
    let as_set = |list: &Value| -> BTreeSet<String> {
        let mut list = list.clone();
        list.sort_all_objects();
        items(&list).iter().map(Value::to_string).collect()
    };
    match desired {
        Value::Object(_) => {
            live.is_object() && entries(desired).all(|(key, desired)| holds(&live[key], desired))
        }
        Value::Array(_) => as_set(desired) == as_set(live),
        Value::Number(number) if live.is_number() => number.as_f64() == live.as_f64(),
        _ => desired == live || (live.is_null() && is_zero(&FREE, desired)),
    }
}

/// Keeps all of Google's own fields, because Google refuses a document that lacks one.
pub fn merged(live: &Value, desired: &Value) -> Value {
    if !live.is_object() || !desired.is_object() {
        return desired.clone();
    }
    let mut all = live.clone();
    for (key, desired) in entries(desired) {
        all[key] = merged(&live[key], desired);
    }
    all
}

/// For the document and each of its fields, a JSON pointer and the settings there, as `/properties/title/searchable,type`.
/// A key for each setting would make the status of a large schema too large.
pub fn keys(document: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    collect_keys(document, "", &mut keys);
    keys
}

/// Roughly the size of `keys`, without making them.
pub fn pointer_bytes(field: &Value, own: usize) -> usize {
    let items = field.get("items").map(|below| ("/items".len(), below));
    let properties = entries(&field["properties"]);
    let properties = properties.map(|(name, below)| ("/properties/".len() + name.len(), below));
    let below = items.into_iter().chain(properties);
    let below = below.map(|(step, it)| pointer_bytes(it, own + step));
    own + below.sum::<usize>()
}

fn collect_keys(field: &Value, pointer: &str, keys: &mut Vec<String>) {
    let is_a_setting = |key: &&String| !["properties", "items"].contains(&key.as_str());
    let settings = entries(field).map(|(key, _)| key).filter(is_a_setting);
    let mut settings: Vec<_> = settings.map(|key| escaped(key)).collect();
    settings.sort();
    keys.push(format!("{pointer}/{}", settings.join(",")));
    if field["items"].is_object() {
        collect_keys(&field["items"], &format!("{pointer}/items"), keys);
    }
    for (name, below) in entries(&field["properties"]) {
        let pointer = format!("{pointer}/properties/{}", escaped(name));
        collect_keys(below, &pointer, keys);
    }
}

/// Takes the settings that the manifest has dropped out of Google's document. It returns the fields that the manifest
/// has dropped, which can't be taken out.
pub fn remove_dropped(live: &mut Value, desired: &Value, owned: &[String]) -> Vec<String> {
    let mut fields = Vec::new();
    for (pointer, settings) in owned.iter().filter_map(|key| key.rsplit_once('/')) {
        let Some(Value::Object(present)) = live.pointer_mut(pointer) else {
            continue;
        };
        let Some(desired) = desired.pointer(pointer) else {
            fields.push(pointer.replace('/', "."));
            continue;
        };
        let settings: BTreeSet<_> = settings.split(',').collect();
        let is_dropped =
            |key: &str| settings.contains(&*escaped(key)) && desired.get(key).is_none();
        if is_dropped("type") && present.contains_key("type") {
            fields.push(format!("{}.type", pointer.replace('/', ".")));
        }
        // Taking out a setting that is off would only cost a reindexing.
        present.retain(|key, value| !is_dropped(key) || key == "type" || is_zero(&FREE, value));
    }
    fields
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_settings_that_were_applied_are_taken_out() {
        let field =
            |settings| json!({"properties": {"tags": {"type": "array", "items": settings}}});
        let applied = keys(&field(json!({"type": "string", "retrievable": true})));
        let mut live = field(json!({"type": "string", "retrievable": true, "indexable": true}));
        let stuck = remove_dropped(&mut live, &field(json!({"type": "string"})), &applied);
        assert_eq!(live, field(json!({"type": "string", "indexable": true})));
        assert!(stuck.is_empty());
        let stuck = remove_dropped(&mut live, &json!({}), &applied);
        assert_eq!(stuck, [".properties.tags", ".properties.tags.items"]);
    }
}
