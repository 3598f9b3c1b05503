//! The limits on the size of one spec, of any kind. They bound the time and memory of all that is done with it.

use serde_json::Value;

use super::document;
use crate::model::count::count_values;
use crate::model::json::{Key, Path, entries, items, size};
use crate::model::schema::FieldSchema;
use crate::model::schema::field_schema::FREE;
use crate::model::text::shorten;

const MAX_VALUES: usize = 250_000;
pub const MAX_ITEMS: usize = 10_000;
/// Each key that the user names may be owned on its own, and is then recorded in status with its whole path.
const MAX_NAMED_KEYS: usize = 5_000;
const MAX_PATH_BYTES: usize = 1_024;
/// Each field of a schema is recorded in status with its whole path.
const MAX_FIELD_PATHS_BYTES: usize = 1 << 20;

/// The first limit that a spec is over, with the place below `spec`. It takes one walk, which stops there.
pub fn excess(schema: &FieldSchema, spec: &Value) -> Option<(Path, String)> {
    let mut walk = Walk::default();
    let message = walk.visit(schema, spec, false).err()?;
    Some((walk.path, message))
}

/// Takes the fields that are over a limit out of a spec, so that the rest can still be repaired or rolled back.
pub fn remove_excess(schema: &FieldSchema, spec: &mut Value) -> Option<(Path, String)> {
    let first = excess(schema, spec)?;
    while let Some((path, _)) = excess(schema, spec) {
        let largest = || entries(spec).max_by_key(|(_, it)| size(it));
        let field = match path.0.first() {
            // `verify` itself is small, so it is only over the limit because a large field came before it.
            Some(Key::Field(field)) if field != "verify" => field.clone(),
            _ => largest()?.0.clone(),
        };
        spec.as_object_mut()?.shift_remove(&field);
    }
    Some(first)
}

/// The limit that a text is over, if it is JSON.
pub fn excess_in_json(text: &str) -> Option<String> {
    if text.len() > MAX_VALUES && count_values(text).ok()? > MAX_VALUES {
        return Some(format!(
            "holds JSON that is over the limit of {MAX_VALUES} keys and values; shorten it"
        ));
    }
    excess_in_schema(&serde_json::from_str(text).ok()?)
}

fn excess_in_schema(schema: &Value) -> Option<String> {
    (document::pointer_bytes(schema, 0) > MAX_FIELD_PATHS_BYTES).then(|| {
        format!(
            "has fields whose paths together are over the limit of {} MiB; shorten their names, or remove some",
            MAX_FIELD_PATHS_BYTES >> 20
        )
    })
}

#[derive(Default)]
struct Walk {
    /// An error leaves it at the value that is over a limit.
    path: Path,
    path_bytes: usize,
    values: usize,
    named_keys: usize,
}

impl Walk {
    /// A document, such as a data store's schema, is one value to deop. Its lists and keys need no limit of their own.
    fn visit(
        &mut self,
        schema: &FieldSchema,
        value: &Value,
        in_document: bool,
    ) -> Result<(), String> {
        let in_document = in_document || schema.rules.is_document() || schema.rules.json_text;
        let keys = value.as_object().map_or(0, serde_json::Map::len);
        self.values += 1 + keys;
        if self.values > MAX_VALUES {
            return Err(format!(
                "takes the spec over the limit of {MAX_VALUES} keys and values; shorten it"
            ));
        }
        if schema.rules.is_document() {
            excess_in_schema(value).map_or(Ok(()), Err)?;
        }
        if !in_document {
            self.count(schema, items(value).len(), keys)?;
        } else if let Some(excess) = value.as_str().and_then(excess_in_json) {
            return Err(excess);
        }
        for (index, item) in items(value).iter().enumerate() {
            self.path.0.push(Key::Index(index));
            self.visit(schema.item(), item, in_document)?;
            self.path.0.pop();
        }
        for (key, member) in entries(value) {
            self.path_bytes += key.len() + 1;
            if self.path_bytes > MAX_PATH_BYTES {
                return Err(format!(
                    "has the key {:?}, whose path is over the limit of {MAX_PATH_BYTES} bytes; shorten the keys, or nest less deeply",
                    shorten(key, 40)
                ));
            }
            self.path.0.push(Key::Field(key.clone()));
            self.visit(schema.member(key).unwrap_or(&FREE), member, in_document)?;
            self.path.0.pop();
            self.path_bytes -= key.len() + 1;
        }
        Ok(())
    }

    fn count(&mut self, schema: &FieldSchema, items: usize, keys: usize) -> Result<(), String> {
        if items > MAX_ITEMS {
            return Err(format!(
                "has {items} items, which is over the limit of {MAX_ITEMS} for one list; shorten it"
            ));
        }
        // A message's unknown keys get a better error, and the API server stores none.
        if !schema.is_message() {
            self.named_keys += keys;
        }
        if self.named_keys > MAX_NAMED_KEYS {
            return Err(format!(
                "takes the spec over the limit of {MAX_NAMED_KEYS} keys in maps and free-form fields; remove some"
            ));
        }
        Ok(())
    }
}
