//! Works out resource names from the files alone, with no call to Google.

use serde_json::Value;
use std::collections::HashMap;

use super::{ManifestEntry, ManifestSet, Severity};
use crate::model::api::status::Status;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::json::{Path, entries, items, text};
use crate::model::resource::{Kind, Projects, ResourceName};
use crate::reconcile::diff::references::{self, Reference};
use crate::reconcile::lifecycle::{CachedObject, import};

impl ManifestSet {
    /// The objects as the operator's cache would have them, before any is reconciled.
    pub(super) fn build_graph(&mut self) {
        for (key, ManifestEntry { manifest, .. }) in &self.objects {
            let cached =
                CachedObject::in_memory(manifest.kind, key, &manifest.spec, &Status::default());
            self.graph.insert(cached);
        }
    }

    pub fn target(&self, key: &ObjectKey, reference: &Reference) -> Result<&ObjectKey, Condition> {
        let if_absent = "is not among the files. Add it with -f.";
        Ok(&self.graph.target(key, reference, if_absent)?.key)
    }

    pub fn resource_name(&self, key: &ObjectKey) -> Result<ResourceName, Condition> {
        let cached = self.graph.get(key);
        if let Some(name) = cached.and_then(|cached| self.graph.name_of(cached)) {
            return Ok(name);
        }
        let manifest = &self.objects[key].manifest;
        let references = references::in_spec(manifest.kind, &manifest.spec);
        if let Some(parent) = references.iter().find(|reference| reference.is_parent()) {
            self.target(key, parent)?;
        }
        Err(Reason::NotFound.because(format!(
            "The files don't say which resource {key} is. Set its id, and put it in the location of its parent."
        )))
    }

    pub(super) fn refuse_full_imports_beside_others(&mut self) {
        for (key, entry) in &self.objects {
            let imports = entry.manifest.kind.is_import() && !entry.manifest.observes();
            let Some(cached) = self.graph.get(key).filter(|_| imports) else {
                continue;
            };
            let mut others = self.graph.rivals_of(cached);
            others.retain(|it| it.may_be_in(cached.project()));
            if let Some(refusal) = import::refusal_of_full(cached, others) {
                let error = entry.diagnostic(Severity::Error, refusal.message);
                self.diagnostics
                    .push(error.in_field("spec.reconciliationMode"));
            }
        }
    }

    pub(super) fn warn_of_shared_resources(&mut self) {
        let mut owners = HashMap::new();
        for (key, entry) in &self.objects {
            let manages =
                entry.is_valid() && !entry.manifest.observes() && !entry.manifest.kind.is_import();
            let Some(name) = self.resource_name(key).ok().filter(|_| manages) else {
                continue;
            };
            if let Some(other) = owners.insert(name.clone(), key) {
                let message = format!(
                    "names {name}, as {other} does; only one can manage it, so change one's id or remove it"
                );
                let warning = entry.diagnostic(Severity::Warning, message);
                self.diagnostics.push(warning.in_field("spec.id"));
            }
        }
    }
}

/// A warning for each field that names a resource of another project, which often means that an overlay forgot to patch
/// it.
pub fn foreign_names(kind: &Kind, spec: &Value) -> Vec<(Path, String)> {
    fn visit(value: &Value, path: Path, own: &str, found: &mut Vec<(Path, String)>) {
        for (key, member) in entries(value) {
            visit(member, path.field(key), own, found);
        }
        for (index, item) in items(value).iter().enumerate() {
            visit(item, path.index(index), own, found);
        }
        // Encryption keys are commonly kept in a project of their own.
        if text(value).starts_with("projects/")
            && let Ok(name) = text(value).parse::<ResourceName>()
            && name.id_in("keyRings").is_none()
            && Projects::default().same(name.project(), own) == Some(false)
        {
            found.push((path, format!("names a resource of the project {}, and the object is in {own}; check that this is meant", name.project())));
        }
    }
    let mut found = Vec::new();
    let project = match &spec["project"] {
        Value::String(id) => id.clone(),
        number => number.to_string(),
    };
    let spec = kind.spec().redacted(spec);
    visit(&spec, Path::parse("spec"), &project, &mut found);
    found
}
