//! The cloud names that files settle by themselves, with no call to Google.

use std::collections::HashMap;

use super::{Bundle, Finding, Severity};
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::diff::links::{self, Need};
use crate::resource::name::ResourceName;

impl Bundle {
    pub fn target(&self, key: &ObjectKey, need: &Need) -> Result<&ObjectKey, Problem> {
        let candidates = need
            .kinds
            .iter()
            .filter_map(|kind| self.objects.get_key_value(&key.beside(kind, &need.name)));
        need.one_of(
            candidates.map(|(key, _)| key).collect(),
            "is not among the files. Add it with -f.",
        )
    }

    /// Follows references to parents.
    pub fn cloud_name(&self, key: &ObjectKey) -> Result<ResourceName, Problem> {
        let manifest = &self.objects[key].manifest;
        let (kind, common) = (manifest.kind, manifest.common()?);
        let id = kind
            .address
            .written_id(&common, &manifest.name)
            .ok_or_else(|| Reason::NotFound.because(format!("Google picks the id of {key}.")))?;
        let parent = match links::needs(kind, &manifest.spec)
            .iter()
            .find(|need| need.is_parent())
        {
            Some(need) => self.cloud_name(self.target(key, need)?)?,
            None => kind
                .address
                .written_parent(&common)
                .ok_or_else(|| Reason::Invalid.because(format!("{key} names no parent.")))?,
        };
        Ok(kind.address.name(&parent, id)?)
    }

    pub(super) fn warn_of_shared_resources(&mut self) {
        let (mut owners, mut findings) = (HashMap::new(), Vec::new());
        for (key, written) in &self.objects {
            let manages =
                written.errors.is_empty() && written.manifest.spec["managementPolicy"] != "Observe";
            let Some(name) = self.cloud_name(key).ok().filter(|_| manages) else {
                continue;
            };
            if let Some(other) = owners.insert(name.clone(), key) {
                let message = format!(
                    "names {name}, as {other} does; only one can manage it, so change one's id or remove it"
                );
                let finding = Finding::in_file(
                    Severity::Warning,
                    &written.file,
                    Some(written.line),
                    message,
                );
                findings.push(Finding {
                    object: Some(format!("{} {}", key.kind, key.name)),
                    field: Some("spec.id".into()),
                    ..finding
                });
            }
        }
        self.findings.extend(findings);
    }
}
