//! Reading keys of ConfigMaps and Secrets. They are read when needed, and never cached.

use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

use super::{in_time, status_code};
use crate::model::api::editor::CHANGE_CAUSE;
use crate::model::api::{Condition, Editor, Reason};
use crate::model::text::with_causes;
use crate::reconcile::diff::references::{self, Reference, Text};
use crate::reconcile::diff::texts::TextReader;

/// Reads each ConfigMap or Secret once, so that all its keys come from the same version.
pub async fn read(
    client: &kube::Client,
    namespace: &str,
    references: &[Reference],
) -> Vec<Result<Text, Condition>> {
    let mut reader = TextReader::new(references);
    while let Some(next) = reader.next_source() {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", next.kinds[0]));
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &resource);
        let source = in_time(api.get(&next.name)).await;
        reader.take(|reference| match &source {
            Ok(source) => reference.text_in(&source.data).map(|value| Text {
                value,
                version: Some(references::version(&source.metadata)),
                editor: editor(source),
            }),
            Err(error) => Err(condition(reference, error)),
        });
    }
    reader.finish()
}

/// The result for a Secret when the operator runs without permission to read any.
pub fn forbidden_secret(reference: &Reference) -> Result<Text, Condition> {
    let why = "is not read, as this operator may read no Secret. Enable the kind Authorization, or use Secret Manager.";
    Err(reference.condition(Reason::PermissionDenied, why))
}

fn editor(source: &DynamicObject) -> Option<Editor> {
    let entries = source.metadata.managed_fields.iter().flatten();
    let editors = entries.map(|entry| Editor {
        time: entry.time.clone(),
        manager: entry.manager.clone(),
        change_cause: None,
    });
    let annotations = source.metadata.annotations.as_ref();
    let change_cause = annotations.and_then(|all| all.get(CHANGE_CAUSE));
    Editor::latest(editors, change_cause.map(String::as_str))
}

fn condition(reference: &Reference, error: &kube::Error) -> Condition {
    match status_code(error) {
        Some(404) => reference.condition(
            Reason::WaitingForDependency,
            "does not exist. Create it, or correct the name.",
        ),
        Some(403) => reference.condition(
            Reason::PermissionDenied,
            "can't be read. Give the operator's ServiceAccount access to it.",
        ),
        _ => reference.condition(
            Reason::Retrying,
            &format!("can't be read: {}", with_causes(error)),
        ),
    }
}
