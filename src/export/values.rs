//! One of Google's values, cut to what a manifest can hold.

use serde_json::{Map, Value, json};

use crate::json::items;
use crate::schema::shape::{EXTRA_FIELDS, Shape, Type};

/// One of Google's values, as a manifest would have it.
pub fn as_written(shape: &Shape, value: &Value) -> Option<Value> {
    modelled(shape, value, "", &mut Vec::new())
}

/// The part of a value that the shape describes; `None` if that is nothing.
pub fn modelled(
    shape: &Shape,
    value: &Value,
    path: &str,
    left_out: &mut Vec<String>,
) -> Option<Value> {
    // A deprecated field that Google fills in mirrors its successor, and would fight a later edit of that.
    if shape.traits.write_only || (shape.traits.deprecated.is_some() && shape.traits.server_filled)
    {
        return None;
    }
    let mut out = Map::new();
    match value {
        // Google shows a schema's keys in any order, and two exports should not differ.
        Value::String(text) if shape.traits.grows => {
            let mut document: Value = serde_json::from_str(text).ok()?;
            document.sort_all_objects();
            return Some(document.to_string().into());
        }
        Value::Array(_) => {
            // Where a mask names parts of each item, the other parts are never touched.
            let left_out = if shape.traits.masked_as.is_empty() {
                left_out
            } else {
                &mut Vec::new()
            };
            let each = |item| {
                modelled(shape.item(), item, &format!("{path}[]"), left_out).unwrap_or(json!({}))
            };
            return Some(items(value).iter().map(each).collect());
        }
        Value::Object(map) if shape.is_free_form() => {
            return (!map.is_empty()).then(|| value.clone());
        }
        Value::Object(map) => {
            for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
                match shape.member(key).filter(|member| member.is_sent()) {
                    Some(member) => out.extend(
                        modelled(member, value, &format!("{path}.{key}"), left_out)
                            .map(|value| (key.clone(), value)),
                    ),
                    None if shape.properties.contains_key(EXTRA_FIELDS) => {
                        out.entry(EXTRA_FIELDS).or_insert(json!({}))[key] = value.clone()
                    }
                    // A list is one value, so an edit of it would drop these. Elsewhere they are never touched.
                    None if path.contains("[]") => left_out.push(format!("{path}.{key}")),
                    None => {}
                }
            }
        }
        // Google writes 64-bit numbers as strings.
        Value::String(text) if shape.r#type == Some(Type::Integer) => {
            return text.parse::<i64>().ok().map(Value::from);
        }
        scalar => return Some(scalar.clone()),
    }
    // Where the other value is unsafe, Google's unspoken default is written down, so that the manifest guards it.
    for (key, member) in shape
        .properties
        .iter()
        .filter(|(_, member)| member.traits.risky.is_some())
    {
        if let Some(default) = member.traits.assumed.as_ref().filter(|_| !out.is_empty()) {
            out.entry(key).or_insert(default.clone());
        }
    }
    let mut ordered: Map<_, _> = shape
        .properties
        .keys()
        .filter_map(|key| out.shift_remove_entry(key))
        .collect();
    ordered.extend(out);
    (!ordered.is_empty() || shape.traits.presence).then(|| ordered.into())
}
