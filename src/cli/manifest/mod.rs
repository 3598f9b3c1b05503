//! Reading, validating and writing manifests.

mod budget;
mod diagnostic;
mod documents;
mod guard;
mod input;
mod metadata;
mod names;
mod objects;
mod parser;
mod text_limit;
mod validate;
pub mod yaml;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;

use crate::model::api::object::ObjectKey;
use crate::reconcile::diff::{Manifest, Wiring};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::ObjectCache;
pub use diagnostic::{Diagnostic, Folder, Severity};
pub use input::read_text;
pub use names::foreign_names;
pub use validate::Validator;

/// Stands for an object's uid. A dot and a digest of the object's name follow it, which are never shown.
pub const UNKNOWN_UID: &str = "known-after-apply";

pub struct Inputs<'a> {
    pub paths: &'a [PathBuf],
    pub recursive: bool,
    /// For objects that name none.
    pub namespace: &'a str,
    pub wiring: &'a Wiring,
}

/// All that a set of files holds for deop.
#[derive(Default)]
pub struct ManifestSet {
    /// In file order. Of two with one name, the later stands, as with kubectl.
    pub objects: indexmap::IndexMap<ObjectKey, ManifestEntry>,
    pub graph: ObjectCache,
    /// ConfigMaps and Secrets.
    pub value_sources: HashMap<ObjectKey, Value>,
    /// By name, each with its file.
    pub guardrails: indexmap::IndexMap<String, (Arc<Guardrail>, String)>,
    pub guardrail_specs: HashMap<String, Value>,
    /// With `--changed-only`: unaffected objects that are referred to, and are taken to be as their manifests say.
    pub unchanged: indexmap::IndexMap<ObjectKey, Manifest>,
    /// With `--changed-only`: the guardrails that hold for the planned objects, and whose own scan is not planned.
    pub unchanged_guardrails: Vec<String>,
    budget: budget::Budget,
    pub diagnostics: Vec<Diagnostic>,
    /// How many documents of our API were checked, ProjectAccess included.
    pub checked: usize,
}

pub struct ManifestEntry {
    pub manifest: Manifest,
    pub file: String,
    pub line: usize,
    /// Why the API server or the controller would refuse it.
    pub errors: Vec<String>,
}

impl ManifestSet {
    pub fn read(inputs: &Inputs) -> Self {
        let (mut manifests, mut validator) = (Self::default(), Validator::default());
        for (file, text) in input::files(inputs.paths, inputs.recursive, &mut manifests.diagnostics)
        {
            match text {
                Ok(text) => manifests.add_text(&file, &text, inputs, &mut validator),
                Err(message) => manifests.diagnostics.push(Diagnostic::in_file(
                    Severity::Error,
                    &file,
                    None,
                    message,
                )),
            }
        }
        if manifests.checked == 0 && manifests.errors().next().is_none() {
            let message = "holds none of deop's objects; check the path, or the command that made it (an overlay needs kustomize build)";
            manifests.diagnostics.push(Diagnostic::in_file(
                Severity::Warning,
                "the input",
                None,
                message,
            ));
        }
        manifests.build_graph();
        manifests.warn_of_shared_resources();
        manifests.refuse_contradicting_guardrails();
        manifests.diagnostics = diagnostic::cut(manifests.diagnostics);
        manifests
    }

    pub fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity == Severity::Error)
    }
}
