//! Adds one of deop's objects to a manifest set, with what the API server and the operator would say of it.

use serde_json::Value;

use super::documents::{Position, Reader};
use super::validate::{in_spec, invalid, over_a_limit, warning};
use super::{ManifestEntry, Severity, UNKNOWN_UID, foreign_names};
use crate::model::api::ObjectKey;
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::json::{Path, digest, text};
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::model::schema::{Class, Definition, conform};
use crate::model::text::shorten;
use crate::reconcile::diff::{self, Manifest};
use crate::reconcile::guardrail::Guardrail;

const MAX_MESSAGE_BYTES: usize = 2_000;
/// How many errors, and how many warnings, are shown for one object.
const MAX_SHOWN: usize = 50;

impl Reader<'_> {
    pub(super) fn add_object(
        &mut self,
        definition: &'static Definition,
        key: ObjectKey,
        mut object: Value,
        position: &Position,
    ) {
        self.set.checked += 1;
        let kind = kinds::named(definition.name);
        let mut found = Vec::from_iter(over_a_limit(definition, &object));
        if found.is_empty() {
            found = self.validator.check(definition, &mut object);
            if let Some(kind) = kind {
                self.add_warnings(kind, &object["spec"], &mut found);
            }
        }
        let spec = object["spec"].take();
        let earlier = match self.set.objects.get(&key) {
            Some(entry) => Some(format!("at {}:{}", entry.file, entry.line)),
            None if definition.name == GUARDRAIL => self
                .set
                .guardrails
                .get(&*key.name)
                .map(|(_, file)| format!("in {file}")),
            None => None,
        };
        if let Some(place) = earlier {
            let message =
                format!("is also used {place}, and only this one counts; rename or remove one");
            found.push(warning(Path::parse("metadata.name"), message));
        }
        if definition.name == GUARDRAIL
            && found.iter().all(|it| it.class == Class::Warning)
            && let Some(guardrail) = Guardrail::new(&key.name, &spec, self.wiring)
        {
            for error in &guardrail.validation_errors {
                found.push(invalid(in_spec(Path::parse(&error.field)), &error.message));
            }
            let (name, file) = (key.name.to_string(), position.file.into());
            self.set.guardrail_specs.insert(name.clone(), spec.clone());
            self.set.guardrails.insert(name, (guardrail.into(), file));
        }
        let errors = self.report_on(&key, found, position);
        let Some(kind) = kind else { return };
        let entry = ManifestEntry {
            manifest: Manifest {
                kind,
                name: key.name.to_string(),
                uid: format!("{UNKNOWN_UID}.{}", digest(&key.to_string().into())),
                spec,
            },
            file: position.file.into(),
            line: position.document.cheap_line(&position.within),
            errors,
        };
        if entry.is_valid() {
            (self.on_manifest)(&entry.manifest);
        }
        self.set.objects.insert(key, entry);
    }

    /// The API server accepts all of these, so they are no errors here.
    fn add_warnings(
        &self,
        kind: &'static Kind,
        spec: &Value,
        found: &mut Vec<conform::Diagnostic>,
    ) {
        for (path, error) in diff::validation_errors(kind, spec, self.wiring) {
            let message = format!("{error} (the operator will refuse it)");
            found.push(warning(in_spec(path), message));
        }
        if let Some((field, advice)) = kind.advise.and_then(|advise| advise(spec)) {
            found.push(warning(in_spec(Path::parse(field)), advice));
        }
        let location = text(&spec["location"]);
        if found.is_empty() && !kind.address.service.is_known_in(location) {
            let message = super::unknown_location(location);
            found.push(warning(Path::parse("spec.location"), message));
        }
        found.extend(super::checks::warnings(kind, spec));
        let foreign = foreign_names(kind, spec).into_iter();
        found.extend(foreign.map(|(path, message)| warning(path, message)));
    }

    /// Reports an object's first errors and warnings in the order of their lines, and returns the errors as text.
    fn report_on(
        &mut self,
        key: &ObjectKey,
        found: Vec<conform::Diagnostic>,
        at: &Position,
    ) -> Vec<String> {
        let diagnostic = |severity, path: &Path, message: &str| {
            at.diagnostic(severity, path, &shorten(message, MAX_MESSAGE_BYTES))
                .in_object(key.kind, &key.name)
                .in_field(&path.to_string())
        };
        let (mut shown, mut counts) = (Vec::new(), [0; 2]);
        for it in found {
            let severity = match it.class {
                Class::Warning => Severity::Warning,
                _ => Severity::Error,
            };
            counts[severity as usize] += 1;
            if counts[severity as usize] <= MAX_SHOWN {
                shown.push(diagnostic(severity, &it.path, &it.message));
            }
        }
        shown.sort_by_key(|it| it.line);
        for severity in [Severity::Error, Severity::Warning] {
            if counts[severity as usize] > MAX_SHOWN {
                let message = format!(
                    "has more {severity}s than the {MAX_SHOWN} that are shown; fix these, and run it again"
                );
                shown.push(diagnostic(severity, &Path::parse("spec"), &message));
            }
        }
        let errors = shown.iter().filter(|it| it.severity == Severity::Error);
        let errors = errors.map(ToString::to_string).collect();
        self.set.diagnostics.extend(shown);
        errors
    }
}
