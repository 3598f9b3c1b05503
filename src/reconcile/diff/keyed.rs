//! Ownership in a list whose items have keys, and fields that Google fills in unless the manifest sets them.

use serde_json::Value;

use crate::model::json::{items, text};
use crate::model::schema::FieldSchema;

fn key_of<'a>(list: &FieldSchema, item: &'a Value) -> &'a str {
    text(&item[list.rules.merge.item_key().unwrap_or_default()])
}

fn filled_fields(list: &FieldSchema) -> impl Iterator<Item = &String> {
    list.item().fields_with(|rules| rules.server_filled)
}

/// Each item's key, and `KEY/FIELD` for each such part that it sets.
pub fn keys(list: &FieldSchema, value: &Value) -> Vec<String> {
    let mut keys = Vec::new();
    for item in items(value) {
        let key = key_of(list, item);
        keys.push(key.into());
        let set = filled_fields(list).filter(|field| !item[field].is_null());
        keys.extend(set.map(|field| format!("{key}/{field}")));
    }
    keys
}

/// The desired items, each with the fields that Google has filled in and that the manifest never set.
pub fn with_googles_parts(
    list: &FieldSchema,
    mut desired: Value,
    live: &Value,
    owned: &[String],
) -> Value {
    for item in desired.as_array_mut().into_iter().flatten() {
        let key = key_of(list, item).to_owned();
        let Some(old) = items(live).iter().find(|old| key_of(list, old) == key) else {
            continue;
        };
        for field in filled_fields(list) {
            let is_googles = !owned.contains(&format!("{key}/{field}"));
            if is_googles && item[field].is_null() && !old[field].is_null() {
                item[field] = old[field].clone();
            }
        }
    }
    desired
}

/// The keys of the owned items that the manifest has dropped, and that Google still has.
pub fn dropped<'a>(
    list: &FieldSchema,
    desired: &Value,
    live: &'a Value,
    owned: &[String],
) -> Vec<&'a str> {
    let is_desired = |key: &str| items(desired).iter().any(|item| key_of(list, item) == key);
    let present = items(live).iter().map(|item| key_of(list, item));
    present
        .filter(|key| owned.iter().any(|it| it == key) && !is_desired(key))
        .collect()
}
