//! Sorts a file's documents into our objects, ConfigMaps and Secrets, and what belongs to other APIs.

use serde_json::Value;

use super::yaml::{self, Document};
use super::{Diagnostic, Inputs, ManifestSet, Severity, Validator};
use crate::model::api::object::ObjectKey;
use crate::model::api::{API_VERSION, GROUP};
use crate::model::json::{Path, text};
use crate::model::kinds;
use crate::model::schema::Definition;
use crate::model::text::{nearest, shorten};
use crate::reconcile::diff::references::{CONFIG_MAP, SECRET};

/// `Ok(None)` for a kind of some other API.
fn definition_of(object: &Value) -> Result<Option<&'static Definition>, (&'static str, String)> {
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    if let Some((field, _)) = [("apiVersion", api_version), ("kind", kind)]
        .into_iter()
        .find(|(_, value)| value.is_empty())
    {
        return Err((
            field,
            "is missing; every document needs apiVersion and kind".into(),
        ));
    }
    let (group, known) = (
        api_version.split('/').next().unwrap_or_default(),
        kinds::definitions().find(|known| known.name == kind),
    );
    if api_version != API_VERSION {
        let meant_ours = group.ends_with("deop.dev")
            || strsim::levenshtein(&shorten(group, 100), GROUP) <= 3
            || (known.is_some() && !group.contains('.'));
        return if meant_ours {
            Err((
                "apiVersion",
                format!(
                    "{:?} is not served; write {API_VERSION}",
                    shorten(api_version, 100)
                ),
            ))
        } else {
            Ok(None)
        };
    }
    known.map(Some).ok_or_else(|| {
        let names: Vec<_> = kinds::definitions().map(|known| known.name).collect();
        let guess =
            nearest(kind, names.iter().copied()).map(|near| format!("did you mean {near}?"));
        (
            "kind",
            format!(
                "{:?} is unknown; {}",
                shorten(kind, 100),
                guess.unwrap_or_else(|| format!("use one of {}", names.join(", ")))
            ),
        )
    })
}

pub struct Position<'a> {
    pub file: &'a str,
    pub document: &'a Document<'a>,
    /// Where the object is in the document, for the items of a List.
    pub within: Path,
}

impl Position<'_> {
    pub fn line(&self, path: &Path) -> usize {
        self.document
            .line(&Path([&self.within.0[..], &path.0[..]].concat()))
    }
}

impl ManifestSet {
    pub fn add_text(&mut self, file: &str, text: &str, inputs: &Inputs, validator: &mut Validator) {
        let mut budget = std::mem::take(&mut self.budget);
        for document in yaml::documents(text, &mut budget) {
            match document {
                Err(error) => self.diagnostics.push(Diagnostic::in_file(
                    Severity::Error,
                    file,
                    Some(error.line),
                    error.message,
                )),
                Ok(mut document) => {
                    for (line, message) in std::mem::take(&mut document.warnings) {
                        self.diagnostics.push(Diagnostic::in_file(
                            Severity::Warning,
                            file,
                            Some(line),
                            message,
                        ));
                    }
                    let value = document.value.take();
                    self.add_value(
                        value,
                        &Position {
                            file,
                            document: &document,
                            within: Path::default(),
                        },
                        inputs,
                        validator,
                    );
                }
            }
        }
        self.budget = budget;
    }

    fn add_value(
        &mut self,
        mut value: Value,
        position: &Position,
        inputs: &Inputs,
        validator: &mut Validator,
    ) {
        let mut refuse = |field: &str, message: String| {
            let diagnostic = Diagnostic::in_file(
                Severity::Error,
                position.file,
                Some(position.line(&Path::parse(field))),
                message,
            );
            self.diagnostics.push(Diagnostic {
                field: (!field.is_empty()).then(|| field.into()),
                ..diagnostic
            });
        };
        if !value.is_object() {
            return if value.is_null() {
            } else {
                refuse(
                    "",
                    "is not a Kubernetes object; write a mapping with apiVersion and kind".into(),
                )
            };
        }
        if text(&value["kind"]).ends_with("List") && value.get("items").is_some() {
            let items = value["items"]
                .as_array_mut()
                .map(std::mem::take)
                .unwrap_or_default();
            for (index, mut item) in items.into_iter().enumerate() {
                // The items of a typed list, such as AssistantList, may leave their type out.
                if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                    (item["kind"], item["apiVersion"]) = (
                        text(&value["kind"]).trim_end_matches("List").into(),
                        value["apiVersion"].clone(),
                    );
                }
                self.add_value(
                    item,
                    &Position {
                        within: position.within.field("items").index(index),
                        ..*position
                    },
                    inputs,
                    validator,
                );
            }
            return;
        }
        let namespace = value["metadata"]["namespace"]
            .as_str()
            .filter(|name| !name.is_empty())
            .unwrap_or(inputs.namespace)
            .to_owned();
        let name = text(&value["metadata"]["name"]).to_owned();
        match definition_of(&value) {
            Err((field, message)) => refuse(field, message),
            Ok(Some(definition)) => self.add_object(
                definition,
                ObjectKey {
                    kind: definition.name,
                    namespace: namespace.into(),
                    name: name.into(),
                },
                value,
                position,
                inputs,
                validator,
            ),
            Ok(None) => {
                if let Some(kind) = [CONFIG_MAP, SECRET]
                    .into_iter()
                    .find(|kind| value["kind"] == *kind && value["apiVersion"] == "v1")
                {
                    self.value_sources.insert(
                        ObjectKey {
                            kind,
                            namespace: namespace.into(),
                            name: name.into(),
                        },
                        value,
                    );
                }
            }
        }
    }
}
