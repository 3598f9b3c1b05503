//! Adds one of our objects to a bundle, with what the API server and the operator would say of it.

use serde_json::Value;

use super::diagnostic;
use super::documents::Position;
use super::validate::{error, in_spec, over_a_limit};
use super::{Diagnostic, Inputs, ManifestEntry, ManifestSet, Severity, UNKNOWN_UID, Validator};
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::api::object::ObjectKey;
use crate::model::json::{digest, text};
use crate::model::kinds;
use crate::model::schema::Definition;
use crate::model::schema::conform::{self, Class};
use crate::model::text::shorten;
use crate::reconcile::diff::{self, Manifest};
use crate::reconcile::guardrail::Guardrail;

impl ManifestSet {
    pub(super) fn add_object(
        &mut self,
        definition: &'static Definition,
        key: ObjectKey,
        mut object: Value,
        position: &Position,
        inputs: &Inputs,
        validator: &mut Validator,
    ) {
        self.checked += 1;
        let kind = kinds::named(definition.name);
        let mut diagnostics = match over_a_limit(definition, &object) {
            Some(diagnostic) => vec![diagnostic],
            None => check(definition, &mut object, inputs, validator),
        };
        if let Some(other) = self.objects.get(&key) {
            let message = format!(
                "is also used at {}:{}, and only this one counts; rename or remove one",
                other.file, other.line
            );
            diagnostics.push(error(Class::Warning, "metadata.name", message));
        }
        let is_a_guardrail =
            definition.name == GUARDRAIL && diagnostics.iter().all(|it| it.class == Class::Warning);
        if let Some(guardrail) = is_a_guardrail
            .then(|| Guardrail::new(&key.name, &object["spec"], inputs.wiring))
            .flatten()
        {
            diagnostics.extend(guardrail.validation_errors.iter().map(|it| {
                error(
                    Class::Invalid,
                    &format!("spec.{}", it.field),
                    it.message.clone(),
                )
            }));
            self.guardrail_specs
                .insert(key.name.to_string(), object["spec"].clone());
            self.guardrails.insert(
                key.name.to_string(),
                (guardrail.into(), position.file.into()),
            );
        }
        let notes = diagnostic::cut_those_of_an_object(&mut diagnostics);
        let shown = diagnostics.len();
        let first = self.diagnostics.len();
        self.diagnostics
            .extend(diagnostics.into_iter().chain(notes).map(
                |conform::Diagnostic {
                     class,
                     path,
                     message,
                 }| {
                    Diagnostic {
                        severity: if class == Class::Warning {
                            Severity::Warning
                        } else {
                            Severity::Error
                        },
                        file: position.file.into(),
                        line: Some(position.line(&path)),
                        object: Some(
                            format!("{} {}", key.kind, shorten(&key.name, 253))
                                .trim_end()
                                .into(),
                        ),
                        field: Some(shorten(&path.to_string(), 500)),
                        message: shorten(&message, diagnostic::MAX_MESSAGE_BYTES),
                        folder: None,
                    }
                },
            ));
        self.diagnostics[first..first + shown].sort_by_key(|diagnostic| diagnostic.line);
        let Some(kind) = kind else { return };
        let errors = self.diagnostics[first..]
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
            .map(ToString::to_string)
            .collect();
        let manifest = Manifest {
            kind,
            name: key.name.to_string(),
            uid: format!("{UNKNOWN_UID}.{}", digest(&key.to_string().into())),
            spec: object["spec"].take(),
        };
        let line = position.document.cheap_line(&position.within);
        self.objects.insert(
            key,
            ManifestEntry {
                manifest,
                file: position.file.into(),
                line,
                errors,
            },
        );
    }
}

fn check(
    definition: &'static Definition,
    object: &mut Value,
    inputs: &Inputs,
    validator: &mut Validator,
) -> Vec<conform::Diagnostic> {
    let mut diagnostics = validator.check(definition, object);
    let kind = kinds::named(definition.name);
    // The API server takes these, so they are no errors here; but the controller stalls on them.
    for (path, error) in kind
        .map(|kind| diff::validation_errors(kind, &object["spec"], inputs.wiring))
        .unwrap_or_default()
    {
        let message = format!("{error} (the operator will refuse it)");
        diagnostics.push(in_spec(Class::Warning, path, message));
    }
    if let Some((field, advice)) = kind.and_then(|kind| (kind.advise?)(&object["spec"])) {
        diagnostics.push(error(
            Class::Warning,
            &format!("spec.{field}"),
            advice.into(),
        ));
    }
    let location = text(&object["spec"]["location"]);
    if diagnostics.is_empty()
        && kind.is_some_and(|kind| !kind.address.service.is_known_in(location))
    {
        diagnostics.push(error(
            Class::Warning,
            "spec.location",
            format!("{location} is not a known location; most apps are in global, us or eu"),
        ));
    }
    let foreign = kind
        .map(|kind| super::foreign_names(kind, &object["spec"]))
        .unwrap_or_default();
    diagnostics.extend(
        foreign
            .into_iter()
            .map(|(path, message)| conform::Diagnostic {
                class: Class::Warning,
                path,
                message,
            }),
    );
    diagnostics
}
