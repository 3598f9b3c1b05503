//! Accepts and refuses documents as the API server does with our CRDs.

use std::collections::HashMap;

use kube::core::cel::{self, CompiledSchema, ErrorKind};
use serde_json::{Value, json};

use super::metadata;
use crate::model::json::{Path, entries};
use crate::model::patterns;
use crate::model::schema::Definition;
use crate::model::schema::conform::{self, Class};
use crate::model::schema::crd;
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

pub fn error(class: Class, path: &str, message: String) -> conform::Diagnostic {
    conform::Diagnostic {
        class,
        path: Path::parse(path),
        message,
    }
}

/// The limit that an object is over, if any. Nothing else is checked then, as that is what would be slow.
pub fn over_a_limit(definition: &Definition, object: &Value) -> Option<conform::Diagnostic> {
    if object.to_string().len() > MAX_OBJECT_BYTES {
        let message = "makes the object larger than the API server's limit of 1.5 MiB; shorten it";
        return Some(error(Class::Invalid, "spec", message.into()));
    }
    let spec = &object["spec"];
    let (path, message) =
        limits::excess(definition.spec(), spec).or_else(|| patterns::excess(&spec["verify"]))?;
    Some(in_spec(Class::Invalid, path, message))
}

pub fn in_spec(class: Class, path: Path, message: String) -> conform::Diagnostic {
    conform::Diagnostic {
        class,
        path: Path([Path::parse("spec").0, path.0].concat()),
        message,
    }
}

impl Validator {
    /// Checks a whole object that is within the limits, and fills its defaults.
    pub fn check(
        &mut self,
        definition: &'static Definition,
        object: &mut Value,
    ) -> Vec<conform::Diagnostic> {
        let mut errors = Vec::new();
        let bytes = object.to_string().len();
        if bytes > MAX_CLIENT_SIDE_BYTES {
            errors.push(error(
                Class::Warning,
                "spec",
                "makes the object larger than 256 KiB; apply it with --server-side".into(),
            ));
        }
        let known = |key: &str| {
            ["apiVersion", "kind", "metadata"].contains(&key)
                || definition.root.properties.contains_key(key)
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
        errors.extend(conform::conform(
            definition.spec(),
            &mut object["spec"],
            &Path::parse("spec"),
        ));
        // The API server ignores a status here, but still refuses unknown fields in it.
        if let Some((schema, mut status)) = definition.root.member("status").zip(
            object
                .as_object_mut()
                .and_then(|all| all.shift_remove("status")),
        ) {
            let all = conform::conform(schema, &mut status, &Path::parse("status"));
            errors.extend(all.into_iter().filter(|it| it.class == Class::UnknownField));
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

    /// The CEL rules; with `old`, those about an edit too.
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
        let errors = self
            .cel
            .validate_compiled(compiled, object, old)
            .err()
            .into_iter()
            .flatten();
        let told =
            errors.filter(|error| error.kind == ErrorKind::ValidationFailure || !already_refused);
        told.map(|it| error(Class::Invalid, &it.field_path, it.message))
            .collect()
    }
}
