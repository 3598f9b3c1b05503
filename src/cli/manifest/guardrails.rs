//! What the guardrails among some files say of the objects there, with no call to Google.

use serde_json::json;

use super::{Diagnostic, ManifestEntry, ManifestSet, Severity};
use crate::model::api::ObjectKey;
use crate::model::api::guardrail::{Action, GUARDRAIL};
use crate::model::api::spec::DEFAULT_ASSISTANT;
use crate::model::resource::Projects;
use crate::reconcile::diff::references::{self, ReferenceValue, Text};
use crate::reconcile::diff::{Desired, Wiring};
use crate::reconcile::guardrail::{Counts, Guardrails, Policy};

impl ManifestSet {
    pub fn all_guardrails(&self) -> Guardrails {
        Guardrails::new(
            self.guardrails
                .values()
                .map(|(guardrail, _)| guardrail.clone()),
        )
    }

    pub(super) fn refuse_contradicting_guardrails(&mut self) {
        let all = self.all_guardrails();
        for (guardrail, file) in self.guardrails.values() {
            for (field, message) in all.contradictions(guardrail, &Projects::default()) {
                let error = Severity::Error.in_file(file, message);
                let error = error.in_object(GUARDRAIL, &guardrail.name);
                self.diagnostics
                    .push(error.in_field(&format!("spec.{field}")));
            }
        }
    }

    /// Judges each object by its manifest alone, as if it created its resource.
    pub fn apply_guardrails(&mut self, wiring: &Wiring) {
        let guardrails = self.all_guardrails();
        if guardrails.all().is_empty() {
            return;
        }
        let valid = self
            .objects
            .iter()
            .filter(|(_, entry)| entry.errors.is_empty());
        let diagnostics: Vec<_> = valid
            .flat_map(|(key, entry)| self.judge(key, entry, &guardrails, wiring))
            .collect();
        self.diagnostics.extend(super::diagnostic::cut(diagnostics));
    }

    fn judge(
        &self,
        key: &ObjectKey,
        entry: &ManifestEntry,
        guardrails: &Guardrails,
        wiring: &Wiring,
    ) -> Vec<Diagnostic> {
        let Ok(common) = entry.manifest.common() else {
            return Vec::new();
        };
        let projects = &Projects::default();
        let (desired, is_whole) = self.desired(key, wiring);
        let floor = guardrails
            .in_force(&common.project, projects)
            .floor(desired.kind);
        let mut resource = floor.under(desired.create_body(), projects);
        let name = self.resource_name(key).ok();
        resource["name"] = json!(name.as_ref().map(ToString::to_string));
        let diagnostic = |severity, field: String, message: String| {
            entry.diagnostic(severity, message).in_field(&field)
        };
        let solution_type = &entry.manifest.spec["solutionType"];
        let is_made_by_google = name.as_ref().is_some_and(|it| {
            desired.kind.is_automatic(it, solution_type) || it.id() == DEFAULT_ASSISTANT
        });
        let mut diagnostics = Vec::new();
        if let Some(name) = name.filter(|_| !common.observes()) {
            // Only deop plan can tell whether the object would write.
            let protections = guardrails.protection_of(&name, &key.namespace, projects);
            diagnostics.extend(
                protections
                    .iter()
                    .map(|it| diagnostic(Severity::Warning, "spec".into(), it.to_string())),
            );
        }
        for guardrail in guardrails.all() {
            let covers = guardrail.covers(&common.project, projects);
            if covers == Some(false) {
                continue;
            }
            let policy = Policy::of(guardrail, projects);
            // A resource that Google makes has values that no file shows, so a rule is surely broken only by what is set.
            let of_what_is_set = || (resource.clone(), Counts::AddedByRepair(json!({})));
            let certain = is_made_by_google
                .then(|| policy.evaluation(desired.kind, of_what_is_set))
                .flatten();
            let certain = certain.map(|it| it.run());
            for violation in [
                policy.contradictions(&desired),
                policy.violations(desired.kind, &common.location, &resource),
            ]
            .concat()
            {
                let field = match violation.field.strip_prefix("assistant.") {
                    Some(path) => format!("spec.{path}"),
                    None if violation.field == "locations" => "spec.location".into(),
                    None => "spec".into(),
                };
                let is_unsure = !is_whole
                    || common.observes()
                    || certain.as_ref().is_some_and(|it| !it.contains(&violation));
                let doubt = if guardrail.action == Action::Audit {
                    " (It only audits.)"
                } else if covers.is_none() {
                    " (If it covers this project, under its id or number; deop plan can tell.)"
                } else if violation.is_unclear || (field == "spec" && is_unsure) {
                    " (Going by these files alone; deop plan can tell.)"
                } else {
                    ""
                };
                let severity = if doubt.is_empty() {
                    Severity::Error
                } else {
                    Severity::Warning
                };
                diagnostics.push(diagnostic(severity, field, format!("{violation}{doubt}")));
            }
        }
        diagnostics
    }

    /// Also says whether the files could fill each of its references.
    fn desired(&self, key: &ObjectKey, wiring: &Wiring) -> (Desired, bool) {
        let manifest = &self.objects[key].manifest;
        let mut is_whole = true;
        let mut filled = Vec::new();
        for reference in references::in_spec(manifest.kind, &manifest.spec) {
            let found = if reference.is_secret() || reference.is_parent() {
                Some(ReferenceValue::Text(Text::unread()))
            } else if reference.key.is_some() {
                let source = self
                    .value_sources
                    .get(&key.beside(reference.kinds[0], &reference.name));
                source
                    .and_then(|source| reference.text_in(source).ok())
                    .map(|value| {
                        ReferenceValue::Text(Text {
                            value,
                            ..Text::default()
                        })
                    })
            } else {
                let target = self.target(key, &reference).ok();
                target.and_then(|target| {
                    Some(ReferenceValue::Object(
                        self.objects[target].manifest.kind,
                        self.resource_name(target).ok()?,
                    ))
                })
            };
            is_whole &= found.is_some();
            filled.push((reference, found.unwrap_or(ReferenceValue::Nothing)));
        }
        (
            references::into_desired(manifest.clone(), filled, wiring),
            is_whole,
        )
    }
}
