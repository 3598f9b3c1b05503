//! Accepts and refuses documents as the API server does with our CRDs.

use std::collections::HashMap;

use kube::core::cel::{self, CompiledSchema, ErrorKind};
use serde_json::{Value, json};

use super::metadata;
use crate::model::json::{Path, entries};
use crate::model::patterns;
use crate::model::schema::conform::{self, conform};
use crate::model::schema::{Class, Definition, crd};
use crate::reconcile::diff::limits;

/// etcd's default limit on one value.
const MAX_OBJECT_BYTES: usize = 1536 << 10;
/// Client-side apply copies the object into an annotation.
const MAX_CLIENT_SIDE_BYTES: usize = 256 << 10;

#[derive(Default)]
pub struct Validator {
    cel: cel::Validator,
    compiled: HashMap<&'static str, CompiledSchema>,
}

pub fn invalid(path: Path, message: impl Into<String>) -> conform::Diagnostic {
    conform::Diagnostic {
        class: Class::Invalid,
        path,
        message: message.into(),
    }
}

pub fn warning(path: Path, message: impl Into<String>) -> conform::Diagnostic {
    conform::Diagnostic {
        class: Class::Warning,
        ..invalid(path, message)
    }
}

/// The error for a size limit that the object exceeds. Callers then skip the other checks, which would be slow.
pub fn over_a_limit(definition: &Definition, object: &Value) -> Option<conform::Diagnostic> {
    if object.to_string().len() > MAX_OBJECT_BYTES {
        let message = "makes the object larger than the API server's limit of 1.5 MiB; shorten it";
        return Some(invalid(Path::parse("spec"), message));
    }
    let spec = &object["spec"];
    let (path, message) =
        limits::excess(definition.spec(), spec).or_else(|| patterns::excess(&spec["verify"]))?;
    Some(invalid(in_spec(path), message))
}

pub fn in_spec(path: Path) -> Path {
    Path([Path::parse("spec").0, path.0].concat())
}

impl Validator {
    /// Checks a whole object that is within the limits, and fills its defaults.
    pub fn check(
        &mut self,
        definition: &'static Definition,
        object: &mut Value,
    ) -> Vec<conform::Diagnostic> {
        let mut errors = Vec::new();
        if object.to_string().len() > MAX_CLIENT_SIDE_BYTES {
            let message = "makes the object larger than 256 KiB; apply it with --server-side";
            errors.push(warning(Path::parse("spec"), message));
        }
        let known = |key: &str| {
            ["apiVersion", "kind", "metadata", "spec"].contains(&key)
                || (key == "status" && definition.status().is_some())
        };
        for (key, _) in entries(object).filter(|(key, _)| !known(key)) {
            let fix = if definition.spec().properties.contains_key(key) {
                "indent it under spec"
            } else {
                "remove it, or move it under spec"
            };
            errors.push(conform::Diagnostic {
                class: Class::UnknownField,
                path: Path::default().field(key),
                message: format!("unknown field; {fix}"),
            });
        }
        for part in ["metadata", "spec"] {
            if object[part].is_null() {
                object[part] = json!({});
            }
        }
        errors.extend(metadata::check(&mut object["metadata"]));
        let spec = &mut object["spec"];
        errors.extend(conform(definition.spec(), spec, &Path::parse("spec")));
        // The API server ignores a status here, but still refuses unknown fields in it.
        if let Some(mut status) = object
            .as_object_mut()
            .and_then(|it| it.shift_remove("status"))
            && let Some(schema) = definition.status()
        {
            let all = conform(schema, &mut status, &Path::parse("status")).into_iter();
            errors.extend(all.filter(|it| it.class == Class::UnknownField));
        }
        // A list over its limit could make a rule slow, and an invalid name needs no second message.
        let is_unfit = conform::has_a_long_list(definition.spec(), &object["spec"])
            || errors
                .iter()
                .any(|it| it.path == Path::parse("metadata.name"));
        let refusals = errors.iter().filter(|it| it.class != Class::Warning);
        if refusals.count() < conform::MAX_DIAGNOSTICS && !is_unfit {
            let already_refused = errors.iter().any(|it| it.class == Class::Invalid);
            errors.extend(self.rules(definition, object, None, already_refused));
        }
        errors
    }

    /// Evaluates the CRD's CEL rules. With `old`, that includes the transition rules.
    pub fn rules(
        &mut self,
        definition: &'static Definition,
        object: &Value,
        old: Option<&Value>,
        already_refused: bool,
    ) -> Vec<conform::Diagnostic> {
        let compiled = self
            .compiled
            .entry(definition.name)
            .or_insert_with(|| cel::compile_schema(&crd::open_api(definition)));
        let Err(errors) = self.cel.validate_compiled(compiled, object, old) else {
            return Vec::new();
        };
        // A rule that could not be evaluated on an invalid object would only repeat the first error.
        errors
            .into_iter()
            .filter(|it| it.kind == ErrorKind::ValidationFailure || !already_refused)
            .map(|it| invalid(Path::parse(&it.field_path), it.message))
            .collect()
    }
}
