//! Reads the suites whose CSV is among the files, so that a bad one is found before it is applied.

use super::{ManifestSet, Severity, diagnostic};
use crate::model::api::{Condition, ObjectKey, Reason, Verify};
use crate::model::checks::csv;
use crate::reconcile::diff::references;

impl ManifestSet {
    /// An object's `verify`, with the text of its suite if that is among the files.
    pub fn verify_of(&self, key: &ObjectKey) -> Result<Option<Verify>, Condition> {
        let manifest = &self.objects[key].manifest;
        let mut verify = Verify::of(&manifest.spec);
        if let Some(suite) = verify.as_mut().and_then(|it| it.suite.as_mut())
            && let Some(reference) = references::of_suite(manifest.kind, &manifest.spec)
        {
            let source = key.beside(reference.kinds[0], &reference.name);
            let advice = "is not among the files. Add it with -f.";
            let absent = || reference.condition(Reason::WaitingForDependency, advice);
            let source = self.value_sources.get(&source).ok_or_else(absent)?;
            suite.csv = Some(reference.text_in(source)?);
        }
        Ok(verify)
    }

    pub fn check_suites(&mut self) {
        let mut diagnostics = Vec::new();
        for (key, entry) in self.objects.iter().filter(|(_, it)| it.is_valid()) {
            let Ok(Some(Verify {
                suite: Some(suite),
                judge,
                ..
            })) = self.verify_of(key)
            else {
                continue;
            };
            let found = match csv::read(&suite.csv.unwrap_or_default(), &suite.columns) {
                Err(error) => Some((Severity::Error, error)),
                Ok(sheet) => match sheet.cases.iter().find(|it| it.needs_a_judge()) {
                    Some(case) if judge.is_none() => Some((
                        Severity::Error,
                        format!(
                            "row {} has a reference answer; add spec.verify.judge",
                            case.row
                        ),
                    )),
                    _ => sheet.note().map(|note| (Severity::Warning, note)),
                },
            };
            let found = found.map(|(severity, message)| entry.diagnostic(severity, message));
            diagnostics.extend(found.map(|it| it.in_field("spec.verify.suite")));
        }
        self.diagnostics.extend(diagnostic::cut(diagnostics));
    }
}
