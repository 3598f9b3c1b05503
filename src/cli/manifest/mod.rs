//! Reads users' files into a `ManifestSet`, and validates them as the API server would.
//!
//! Text passes through `input`, `yaml` and `parser`, `documents`, and `objects` with `validate`, in that order.

mod apps;
mod budget;
mod checks;
mod diagnostic;
mod documents;
mod guardrails;
mod input;
mod metadata;
mod names;
mod objects;
mod parser;
mod suites;
mod text_limit;
mod validate;
pub mod yaml;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::model::api::ObjectKey;
use crate::reconcile::diff::{Manifest, Wiring};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::ObjectCache;
pub use diagnostic::{Diagnostic, Folder, Severity};
pub use documents::Reader;
pub use input::{files, read_text};
pub use names::foreign_names;
pub use validate::Validator;

/// The placeholder for an object's uid. A dot and a digest of the object's name follow it, which users never see.
pub const UNKNOWN_UID: &str = "known-after-apply";

/// All that a set of files holds for deop.
#[derive(Default)]
pub struct ManifestSet {
    /// In file order. Of two with the same name the later wins, as with kubectl.
    pub objects: indexmap::IndexMap<ObjectKey, ManifestEntry>,
    pub graph: ObjectCache,
    /// ConfigMaps and Secrets.
    pub value_sources: HashMap<ObjectKey, Value>,
    /// By name, each with its file.
    pub guardrails: indexmap::IndexMap<String, (Arc<Guardrail>, String)>,
    pub guardrail_specs: HashMap<String, Value>,
    /// With `--changed-only`: unaffected objects that are referred to, and are taken to be as their manifests say.
    pub unchanged: indexmap::IndexMap<ObjectKey, Manifest>,
    /// With `--changed-only`: the guardrails that still apply to planned objects, but whose projects are not scanned.
    pub unchanged_guardrails: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
    /// How many documents of our API were checked, ProjectAccess included.
    pub checked: usize,
}

/// A manifest, and where it was read.
pub struct ManifestEntry {
    pub manifest: Manifest,
    pub file: String,
    pub line: usize,
    /// Why the API server or the controller would refuse it.
    pub errors: Vec<String>,
}

pub fn unknown_location(location: &str) -> String {
    format!("{location} is not a known location; most apps are in global, us or eu")
}

impl ManifestEntry {
    pub fn is_valid(&self) -> bool {
        self.errors.is_empty()
    }

    fn diagnostic(&self, severity: Severity, message: impl Into<String>) -> Diagnostic {
        let diagnostic = severity.in_file(&self.file, message).at_line(self.line);
        diagnostic.in_object(self.manifest.kind.name, &self.manifest.name)
    }
}

impl ManifestSet {
    /// `namespace` is for the objects that name none. `built` has a name and the text of each input that is no file.
    pub fn read(
        paths: &[PathBuf],
        recursive: bool,
        built: &[(String, String)],
        namespace: &str,
        wiring: &Wiring,
        on_manifest: &dyn Fn(&Manifest),
    ) -> Self {
        let (mut set, mut budget) = (Self::default(), budget::Budget::default());
        let files = input::files(paths, recursive, &mut set.diagnostics);
        let mut reader = Reader {
            set: &mut set,
            validator: &mut Validator::default(),
            namespace,
            wiring,
            on_manifest,
        };
        for path in files {
            let file = if path == *"-" {
                "<stdin>".into()
            } else {
                path.to_string_lossy()
            };
            match read_text(&path) {
                Ok(text) => reader.add_text(&file, &text, &mut budget),
                Err(message) => reader.report(Severity::Error.in_file(&file, message)),
            }
        }
        for (name, text) in built {
            reader.add_text(name, text, &mut budget);
        }
        if reader.set.checked == 0 && reader.set.errors().next().is_none() {
            let message = "holds none of deop's objects; check the path, or the command that made it (an overlay needs kustomize build)";
            reader.report(Severity::Warning.in_file("the input", message));
        }
        set.build_graph();
        set.warn_of_shared_resources();
        set.refuse_full_imports_beside_others();
        set.warn_of_app_limits();
        set.refuse_contradicting_guardrails();
        set.diagnostics = diagnostic::cut(set.diagnostics);
        set
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        let all = self.diagnostics.iter();
        all.filter(|it| it.severity == Severity::Error)
    }

    /// The objects that the API server would accept. No other can have reached a cluster.
    pub fn valid(&self) -> impl Iterator<Item = (&ObjectKey, &Manifest)> {
        let valid = self.objects.iter().filter(|(_, entry)| entry.is_valid());
        valid.map(|(key, entry)| (key, &entry.manifest))
    }

    pub fn valid_manifest(&self, key: &ObjectKey) -> Option<&Manifest> {
        let entry = self.objects.get(key)?;
        entry.is_valid().then_some(&entry.manifest)
    }
}
