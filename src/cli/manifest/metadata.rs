//! What the API server accepts in `metadata`.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::validate::invalid;
use crate::model::json::{Path, entries, text};
use crate::model::schema::FieldSchema;
use crate::model::schema::conform::{self, conform};

const LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const WORD: &str = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn schema(schema: Value) -> FieldSchema {
    serde_json::from_value(schema).expect("a well-formed schema")
}

fn text_like(pattern: &str, max: usize, form: &str) -> Value {
    json!({"type": "string", "pattern": format!("^({pattern})$"), "maxLength": max, "x-deop": {"form": form}})
}

static KEY: LazyLock<FieldSchema> = LazyLock::new(|| {
    let form =
        "a key of letters, digits, '-', '_' and '.', with an optional prefix such as example.com/";
    let pattern = format!(r"({LABEL}(\.{LABEL})*/)?{WORD}");
    schema(text_like(&pattern, 317, form))
});

static METADATA: LazyLock<FieldSchema> = LazyLock::new(|| {
    let mut name = text_like(
        &format!(r"{LABEL}(\.{LABEL})*"),
        253,
        "lower-case letters, digits, '-' and '.'; any other resource id goes in spec.id",
    );
    name["description"] = json!("The object's name.");
    let mut properties = json!({
        "name": name,
        "namespace": text_like(&format!("({LABEL})?"), 63, "lower-case letters, digits and '-'"),
        "labels": {"type": "object", "additionalProperties": text_like(&format!("({WORD})?"), 63, "letters, digits, '-', '_' and '.'")},
        "annotations": {"type": "object", "additionalProperties": {"type": "string"}},
        "finalizers": {"type": "array", "items": {"type": "string"}},
    });
    let unchecked = "generateName uid resourceVersion generation selfLink creationTimestamp deletionTimestamp \
                     deletionGracePeriodSeconds ownerReferences managedFields";
    unchecked
        .split_whitespace()
        .for_each(|field| properties[field] = json!({}));
    schema(json!({"type": "object", "required": ["name"], "properties": properties}))
});

pub fn check(metadata: &mut Value) -> Vec<conform::Diagnostic> {
    let path = Path::parse("metadata");
    let mut errors = conform(&METADATA, metadata, &path);
    let mut check_key = |map: &str, key: &str, as_checked: String| {
        let path = path.field(map).field(key);
        errors.extend(conform(&KEY, &mut as_checked.into(), &path));
    };
    for (key, _) in entries(&metadata["labels"]) {
        check_key("labels", key, key.clone());
    }
    let mut annotation_bytes = 0;
    for (key, value) in entries(&metadata["annotations"]) {
        check_key("annotations", key, key.to_lowercase());
        annotation_bytes += key.len() + text(value).len();
    }
    if annotation_bytes > MAX_ANNOTATION_BYTES {
        let message = "are over the API server's limit of 256 KiB; shorten them";
        errors.push(invalid(path.field("annotations"), message));
    }
    errors
}
