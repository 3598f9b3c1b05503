//! Update masks: a path replaces all that lies under it, and one that the body lacks clears it.

use serde_json::{Value, json};

use super::error::Refusal;
use super::schema::{ONE_OFS, Schema, camel_case, in_version, snake_case};

/// The paths of a mask, in camelCase. Lists and maps can't be entered.
pub fn paths(
    schema: &Schema,
    message: &str,
    mask: &str,
    version: &str,
) -> Result<Vec<String>, Refusal> {
    let check = |written: &str| {
        let path = camel_case(written.trim());
        let r#type = path.split('.').try_fold(message, |message, field| {
            schema
                .field(message, field)
                .filter(|_| in_version(message, field, version))
        });
        r#type.map(|_| path.clone()).ok_or_else(|| unknown(&path))
    };
    mask.split(',')
        .filter(|path| !path.is_empty())
        .map(check)
        .collect()
}

pub fn unknown(path: &str) -> Refusal {
    Refusal::invalid(format!("Invalid update_mask.paths: {}", snake_case(path)))
}

pub fn pointer(path: &str) -> String {
    format!("/{}", path.replace('.', "/"))
}

pub fn apply(resource: &mut Value, body: &Value, path: &str) {
    let (field, rest) = path
        .split_once('.')
        .map_or((path, None), |(field, rest)| (field, Some(rest)));
    let Some(fields) = resource.as_object_mut() else {
        return;
    };
    if body.pointer(&pointer(path)).is_some() {
        let rivals = ONE_OFS
            .iter()
            .filter(|group| group.contains(&field))
            .flat_map(|group| group.iter());
        rivals
            .filter(|rival| **rival != field)
            .for_each(|rival| drop(fields.shift_remove(*rival)));
    }
    match (rest, body.get(field)) {
        (None, Some(value)) => drop(fields.insert(field.into(), value.clone())),
        (None, None) => drop(fields.shift_remove(field)),
        (Some(_), None) if !fields.contains_key(field) => {}
        (Some(rest), _) => apply(fields.entry(field).or_insert(json!({})), &body[field], rest),
    }
}
