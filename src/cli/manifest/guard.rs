//! What the guardrails among some files say of the objects there, with no call to Google.

use serde_json::json;

use super::{Finding, ManifestSet, Severity, Written};
use crate::model::api::condition::Reason;
use crate::model::api::guardrail::{Action, GUARDRAIL};
use crate::model::api::object::ObjectKey;
use crate::model::resource::projects::Projects;
use crate::reconcile::diff::references::{self, Found, Text};
use crate::reconcile::diff::{Desired, Wiring};
use crate::reconcile::guardrail::{Guardrails, Policy};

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
            let validation_errors = all.errors_of(guardrail, &Projects::default()).into_iter();
            self.findings.extend(
                validation_errors
                    .filter(|(_, error)| error.reason == Reason::Conflict)
                    .map(|(field, error)| Finding {
                        object: Some(format!("{GUARDRAIL} {}", guardrail.name)),
                        field: Some(format!("spec.{field}")),
                        ..Finding::in_file(Severity::Error, file, None, error.message)
                    }),
            );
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
            .filter(|(_, written)| written.errors.is_empty());
        let findings: Vec<_> = valid
            .flat_map(|(key, written)| self.judge(key, written, &guardrails, wiring))
            .collect();
        self.findings.extend(super::report::cut(findings));
    }

    fn judge(
        &self,
        key: &ObjectKey,
        written: &Written,
        guardrails: &Guardrails,
        wiring: &Wiring,
    ) -> Vec<Finding> {
        let Ok(common) = written.manifest.common() else {
            return Vec::new();
        };
        let projects = &Projects::default();
        let (desired, is_whole) = self.desired(key, wiring);
        let floor = guardrails
            .in_force(&common.project, projects)
            .floor(desired.kind);
        let mut resource = floor.under(desired.create_body(), projects);
        let name = self.cloud_name(key).ok();
        resource["name"] = json!(name.as_ref().map(ToString::to_string));
        let finding = |severity, field, message| Finding {
            object: Some(format!("{} {}", key.kind, key.name)),
            field: Some(field),
            ..Finding::in_file(severity, &written.file, Some(written.line), message)
        };
        let mut findings = Vec::new();
        if let Some(name) = name.filter(|_| !common.observes()) {
            // Only deop plan can tell whether the object would write.
            let protections = guardrails.protection_of(&name, &key.namespace, projects);
            findings.extend(
                protections
                    .iter()
                    .map(|it| finding(Severity::Warning, "spec".into(), it.to_string())),
            );
        }
        for guardrail in guardrails.all() {
            let covers = guardrail.covers(&common.project, projects);
            if covers == Some(false) {
                continue;
            }
            let policy = Policy::of(guardrail, projects);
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
                let doubt = if guardrail.action == Action::Audit {
                    " (It only audits.)"
                } else if covers.is_none() {
                    " (If it covers this project, under its id or number; deop plan can tell.)"
                } else if violation.is_unclear
                    || (field == "spec" && (!is_whole || common.observes()))
                {
                    " (Going by these files alone; deop plan can tell.)"
                } else {
                    ""
                };
                let severity = if doubt.is_empty() {
                    Severity::Error
                } else {
                    Severity::Warning
                };
                findings.push(finding(severity, field, format!("{violation}{doubt}")));
            }
        }
        findings
    }

    /// Also says whether the files could fill each of its links.
    fn desired(&self, key: &ObjectKey, wiring: &Wiring) -> (Desired, bool) {
        let manifest = &self.objects[key].manifest;
        let mut is_whole = true;
        let mut filled = Vec::new();
        for need in references::needs(manifest.kind, &manifest.spec) {
            let found = if need.is_secret() || need.is_parent() {
                Some(Found::Text(Text::unread()))
            } else if need.key.is_some() {
                let holder = self.holders.get(&key.beside(need.kinds[0], &need.name));
                holder
                    .and_then(|holder| need.text_in(holder).ok())
                    .map(|value| {
                        Found::Text(Text {
                            value,
                            ..Text::default()
                        })
                    })
            } else {
                let target = self.target(key, &need).ok();
                target.and_then(|target| {
                    Some(Found::Object(
                        self.objects[target].manifest.kind,
                        self.cloud_name(target).ok()?,
                    ))
                })
            };
            is_whole &= found.is_some();
            filled.push((need, found.unwrap_or(Found::Nothing)));
        }
        (
            references::desire(manifest.clone(), filled, wiring),
            is_whole,
        )
    }
}
