//! Adds one of our objects to a bundle, with what the API server and the operator would say of it.

use serde_json::Value;

use super::documents::Place;
use super::report;
use super::validate::{error, in_spec, over_a_limit};
use super::{Finding, Inputs, ManifestSet, Severity, UNKNOWN_UID, Validator, Written};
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
        place: &Place,
        inputs: &Inputs,
        validator: &mut Validator,
    ) {
        self.checked += 1;
        let kind = kinds::named(definition.name);
        let mut findings = match over_a_limit(definition, &object) {
            Some(finding) => vec![finding],
            None => check(definition, &mut object, inputs, validator),
        };
        if let Some(earlier) = self.objects.get(&key) {
            let message = format!(
                "is also used at {}:{}, and only this one counts; rename or remove one",
                earlier.file, earlier.line
            );
            findings.push(error(Class::Warning, "metadata.name", message));
        }
        let is_a_guardrail =
            definition.name == GUARDRAIL && findings.iter().all(|it| it.class == Class::Warning);
        if let Some(guardrail) = is_a_guardrail
            .then(|| Guardrail::new(&key.name, &object["spec"], inputs.wiring))
            .flatten()
        {
            findings.extend(guardrail.validation_errors.iter().map(|it| {
                error(
                    Class::Invalid,
                    &format!("spec.{}", it.field),
                    it.message.clone(),
                )
            }));
            self.guardrail_specs
                .insert(key.name.to_string(), object["spec"].clone());
            self.guardrails
                .insert(key.name.to_string(), (guardrail.into(), place.file.into()));
        }
        let notes = report::cut_those_of_an_object(&mut findings);
        let shown = findings.len();
        let first = self.findings.len();
        self.findings.extend(findings.into_iter().chain(notes).map(
            |conform::Finding {
                 class,
                 path,
                 message,
             }| {
                Finding {
                    severity: if class == Class::Warning {
                        Severity::Warning
                    } else {
                        Severity::Error
                    },
                    file: place.file.into(),
                    line: Some(place.line(&path)),
                    object: Some(
                        format!("{} {}", key.kind, shorten(&key.name, 253))
                            .trim_end()
                            .into(),
                    ),
                    field: Some(shorten(&path.to_string(), 500)),
                    message: shorten(&message, report::MAX_MESSAGE_BYTES),
                    folder: None,
                }
            },
        ));
        self.findings[first..first + shown].sort_by_key(|finding| finding.line);
        let Some(kind) = kind else { return };
        let errors = self.findings[first..]
            .iter()
            .filter(|finding| finding.severity == Severity::Error)
            .map(ToString::to_string)
            .collect();
        let manifest = Manifest {
            kind,
            name: key.name.to_string(),
            uid: format!("{UNKNOWN_UID}.{}", digest(&key.to_string().into())),
            spec: object["spec"].take(),
        };
        let line = place.document.cheap_line(&place.within);
        self.objects.insert(
            key,
            Written {
                manifest,
                file: place.file.into(),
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
) -> Vec<conform::Finding> {
    let mut findings = validator.check(definition, object);
    let kind = kinds::named(definition.name);
    // The API server takes these, so they are no errors here; but the controller stalls on them.
    for (path, error) in kind
        .map(|kind| diff::validation_errors(kind, &object["spec"], inputs.wiring))
        .unwrap_or_default()
    {
        let message = format!("{error} (the operator will refuse it)");
        findings.push(in_spec(Class::Warning, path, message));
    }
    if let Some((field, advice)) = kind.and_then(|kind| (kind.advise?)(&object["spec"])) {
        findings.push(error(
            Class::Warning,
            &format!("spec.{field}"),
            advice.into(),
        ));
    }
    let location = text(&object["spec"]["location"]);
    if findings.is_empty() && kind.is_some_and(|kind| !kind.address.service.is_known_in(location)) {
        findings.push(error(
            Class::Warning,
            "spec.location",
            format!("{location} is not a known location; most apps are in global, us or eu"),
        ));
    }
    let foreign = kind
        .map(|kind| super::foreign_names(kind, &object["spec"]))
        .unwrap_or_default();
    findings.extend(foreign.into_iter().map(|(path, message)| conform::Finding {
        class: Class::Warning,
        path,
        message,
    }));
    findings
}
