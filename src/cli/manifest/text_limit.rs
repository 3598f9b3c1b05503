//! Checks the text from ConfigMaps and Secrets, and applies its limits, for the commands that run no reconcile.

use super::{ManifestSet, Severity, diagnostic};
use crate::model::api::Reason;
use crate::reconcile::diff::references::{self, Text};
use crate::reconcile::diff::texts::TextReader;

impl ManifestSet {
    /// Counts the ConfigMaps and Secrets that are among the files.
    pub fn refuse_unusable_text(&mut self) {
        let mut diagnostics = Vec::new();
        for (key, entry) in self.objects.iter_mut().filter(|(_, it)| it.is_valid()) {
            let manifest = &entry.manifest;
            let observes = manifest.common().is_ok_and(|common| common.observes());
            let mut references = references::in_spec(manifest.kind, &manifest.spec);
            references.retain(|it| it.key.is_some() && !(observes && it.is_secret()));
            let mut reader = TextReader::new(&references);
            while let Some(next) = reader.next_source() {
                let source = self
                    .value_sources
                    .get(&key.beside(next.kinds[0], &next.name));
                reader.take(|reference| {
                    let value =
                        source.map_or(Ok(String::new()), |source| reference.text_in(source))?;
                    Ok(Text {
                        value,
                        ..Text::default()
                    })
                });
            }
            // A missing key may be added before the object is applied, but a text that is there must be usable.
            let errors = reader.finish().into_iter().filter_map(Result::err);
            let mut invalid = errors.filter(|it| it.reason == Reason::Invalid);
            if let Some(condition) = invalid.next() {
                let diagnostic = entry.diagnostic(Severity::Error, &*condition.message);
                entry.errors.push(diagnostic.to_string());
                diagnostics.push(diagnostic);
            }
        }
        self.diagnostics.extend(diagnostic::cut(diagnostics));
    }
}
