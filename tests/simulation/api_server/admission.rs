//! Defaults and validation. They are those of `deop validate`, which `tests/e2e/admission.rs` holds to the real ones.

use std::sync::{LazyLock, Mutex};

use base64::Engine;

use super::{Refusal, Value, json, text};
use crate::cli::manifest::Validator;
use crate::model::json::{Path, entries};
use crate::model::kinds;
use crate::model::schema::Class;
use crate::model::schema::conform::conform;

/// Shared, so that each kind's rules are compiled once.
static VALIDATOR: LazyLock<Mutex<Validator>> = LazyLock::new(Mutex::default);

pub fn admit(plural: &str, object: &mut Value, old: Option<&Value>) -> Result<(), Refusal> {
    object
        .as_object_mut()
        .unwrap()
        .retain(|_, value| !value.is_null());
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    if let Some(texts) = object.as_object_mut().unwrap().shift_remove("stringData") {
        for (key, value) in entries(&texts) {
            object["data"][key] = base64::prelude::BASE64_STANDARD.encode(text(value)).into();
        }
    }
    if plural == "namespaces" {
        let metadata = &mut object["metadata"];
        metadata["labels"]["kubernetes.io/metadata.name"] = metadata["name"].clone();
    }
    let Some(definition) = kinds::definitions().find(|it| it.plural == plural) else {
        return Ok(());
    };
    let default = definition.status().and_then(|it| it.default.clone());
    if let Some(default) = default.filter(|_| object["status"].is_null()) {
        object["status"] = default;
    }
    let is_changed = |part: &str, object: &Value| old.is_none_or(|old| old[part] != object[part]);
    let mut errors = Vec::new();
    for (part, schema) in [
        ("spec", Some(definition.spec())),
        ("status", definition.status()),
    ] {
        if is_changed(part, object)
            && let Some((schema, value)) = schema.zip(object.get_mut(part))
        {
            errors.extend(conform(schema, value, &Path::parse(part)));
        }
    }
    errors.retain(|error| error.class != Class::Warning);
    if errors.is_empty() && is_changed("spec", object) {
        errors = VALIDATOR
            .lock()
            .unwrap()
            .rules(definition, object, old, false);
    }
    match errors.first() {
        Some(error) => Err((422, format!("{}: {}", error.path, error.message))),
        None => Ok(()),
    }
}
