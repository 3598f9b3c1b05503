//! The limit on resolved text, for the commands that run no reconcile.

use super::{Diagnostic, ManifestSet, Severity, diagnostic};
use crate::reconcile::diff::references::{self, Text};
use crate::reconcile::diff::texts::Reading;

impl ManifestSet {
    /// Counts the ConfigMaps and Secrets that are among the files.
    pub fn refuse_too_much_text(&mut self) {
        let mut diagnostics = Vec::new();
        for (key, entry) in self
            .objects
            .iter_mut()
            .filter(|(_, it)| it.errors.is_empty())
        {
            let manifest = &entry.manifest;
            let observes = manifest.common().is_ok_and(|common| common.observes());
            let mut needs = references::needs(manifest.kind, &manifest.spec);
            needs.retain(|need| need.key.is_some() && !(observes && need.is_secret()));
            let mut reading = Reading::new(&needs);
            while let Some(next) = reading.next_source() {
                let source = self
                    .value_sources
                    .get(&key.beside(next.kinds[0], &next.name));
                reading.take(|need| {
                    let value = source.map_or(Ok(String::new()), |source| need.text_in(source))?;
                    Ok(Text {
                        value,
                        ..Text::default()
                    })
                });
            }
            if let Some(condition) = reading.refusal() {
                let diagnostic = Diagnostic {
                    object: Some(format!("{} {}", key.kind, key.name)),
                    ..Diagnostic::in_file(
                        Severity::Error,
                        &entry.file,
                        Some(entry.line),
                        &condition.message,
                    )
                };
                entry.errors.push(diagnostic.to_string());
                diagnostics.push(diagnostic);
            }
        }
        self.diagnostics.extend(diagnostic::cut(diagnostics));
    }
}
