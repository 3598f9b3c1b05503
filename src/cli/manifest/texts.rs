//! The limit on resolved text, for the commands that run no reconcile.

use super::{Finding, ManifestSet, Severity, report};
use crate::reconcile::diff::references::{self, Text};
use crate::reconcile::diff::texts::Reading;

impl ManifestSet {
    /// Counts the ConfigMaps and Secrets that are among the files.
    pub fn refuse_too_much_text(&mut self) {
        let mut findings = Vec::new();
        for (key, written) in self
            .objects
            .iter_mut()
            .filter(|(_, it)| it.errors.is_empty())
        {
            let manifest = &written.manifest;
            let observes = manifest.common().is_ok_and(|common| common.observes());
            let mut needs = references::needs(manifest.kind, &manifest.spec);
            needs.retain(|need| need.key.is_some() && !(observes && need.is_secret()));
            let mut reading = Reading::new(&needs);
            while let Some(next) = reading.next_source() {
                let holder = self.holders.get(&key.beside(next.kinds[0], &next.name));
                reading.take(|need| {
                    let value = holder.map_or(Ok(String::new()), |holder| need.text_in(holder))?;
                    Ok(Text {
                        value,
                        ..Text::default()
                    })
                });
            }
            if let Some(condition) = reading.refusal() {
                let finding = Finding {
                    object: Some(format!("{} {}", key.kind, key.name)),
                    ..Finding::in_file(
                        Severity::Error,
                        &written.file,
                        Some(written.line),
                        &condition.message,
                    )
                };
                written.errors.push(finding.to_string());
                findings.push(finding);
            }
        }
        self.findings.extend(report::cut(findings));
    }
}
