//! Sorts a file's documents into our objects, ConfigMaps and Secrets, and what belongs to other APIs.

use serde_json::Value;

use super::budget::Budget;
use super::yaml::{self, Document};
use super::{Diagnostic, ManifestSet, Severity, Validator};
use crate::model::api::{API_VERSION, GROUP, ObjectKey};
use crate::model::json::{Path, text};
use crate::model::kinds;
use crate::model::schema::Definition;
use crate::model::text::{nearest, shorten};
use crate::reconcile::diff::references::{CONFIG_MAP, SECRET};
use crate::reconcile::diff::{Manifest, Wiring};

/// `Ok(None)` for a kind of some other API. An error has the field and the message.
fn definition_of(object: &Value) -> Result<Option<&'static Definition>, (&'static str, String)> {
    for field in ["apiVersion", "kind"] {
        if text(&object[field]).is_empty() {
            let message = "is missing; every document needs apiVersion and kind";
            return Err((field, message.into()));
        }
    }
    let (api_version, kind) = (text(&object["apiVersion"]), text(&object["kind"]));
    let known = kinds::definitions().find(|known| known.name == kind);
    if api_version != API_VERSION {
        let group = api_version.split('/').next().unwrap_or_default();
        let meant_ours = group.ends_with("deop.dev")
            || strsim::levenshtein(&shorten(group, 100), GROUP) <= 3
            || (known.is_some() && !group.contains('.'));
        if !meant_ours {
            return Ok(None);
        }
        let given = shorten(api_version, 100);
        let message = format!("{given:?} is not served; write {API_VERSION}");
        return Err(("apiVersion", message));
    }
    known.map(Some).ok_or_else(|| {
        let names: Vec<_> = kinds::definitions().map(|known| known.name).collect();
        let fix = match nearest(kind, names.iter().copied()) {
            Some(near) => format!("did you mean {near}?"),
            None => format!("use one of {}", names.join(", ")),
        };
        let given = shorten(kind, 100);
        ("kind", format!("{given:?} is unknown; {fix}"))
    })
}

/// Where an object is written.
#[derive(Clone)]
pub struct Position<'a> {
    pub file: &'a str,
    pub document: &'a Document<'a>,
    /// Where the object is in the document, for the items of a List.
    pub within: Path,
}

impl Position<'_> {
    /// A diagnostic at the line of this path in the object.
    pub fn diagnostic(&self, severity: Severity, path: &Path, message: &str) -> Diagnostic {
        let path = Path([&self.within.0[..], &path.0[..]].concat());
        let line = self.document.line(&path);
        severity.in_file(self.file, message).at_line(line)
    }
}

/// Adds the documents of one file after another to a manifest set.
pub struct Reader<'a> {
    pub set: &'a mut ManifestSet,
    pub validator: &'a mut Validator,
    /// For the objects that name none.
    pub namespace: &'a str,
    pub wiring: &'a Wiring,
    /// Called with each valid manifest, as soon as it is read.
    pub on_manifest: &'a dyn Fn(&Manifest),
}

impl Reader<'_> {
    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        self.set.diagnostics.push(diagnostic);
    }

    pub fn add_text(&mut self, file: &str, text: &str, budget: &mut Budget) {
        for document in yaml::documents(text, budget) {
            match document {
                Err(it) => self.report(Severity::Error.in_file(file, it.message).at_line(it.line)),
                Ok(mut document) => {
                    for (line, message) in &document.warnings {
                        self.report(Severity::Warning.in_file(file, message).at_line(*line));
                    }
                    let value = document.value.take();
                    let position = Position {
                        file,
                        document: &document,
                        within: Path::default(),
                    };
                    self.add_value(value, &position);
                }
            }
        }
    }

    fn add_value(&mut self, value: Value, position: &Position) {
        if value.is_null() {
            return;
        }
        if !value.is_object() {
            let message = "is not a Kubernetes object; write a mapping with apiVersion and kind";
            return self.report(position.diagnostic(Severity::Error, &Path::default(), message));
        }
        if text(&value["kind"]).ends_with("List") && value.get("items").is_some() {
            return self.add_list(value, position);
        }
        let namespace = Some(text(&value["metadata"]["namespace"])).filter(|it| !it.is_empty());
        let key = |kind| ObjectKey {
            kind,
            namespace: namespace.unwrap_or(self.namespace).into(),
            name: text(&value["metadata"]["name"]).into(),
        };
        match definition_of(&value) {
            Err((field, message)) => {
                let error = position.diagnostic(Severity::Error, &Path::parse(field), &message);
                self.report(error.in_field(field));
            }
            Ok(Some(ours)) => self.add_object(ours, key(ours.name), value, position),
            Ok(None) => {
                let is_its_kind = |kind: &_| value["kind"] == *kind && value["apiVersion"] == "v1";
                if let Some(key) = [CONFIG_MAP, SECRET].into_iter().find(is_its_kind).map(key) {
                    self.set.value_sources.insert(key, value);
                }
            }
        }
    }

    fn add_list(&mut self, mut list: Value, position: &Position) {
        let Value::Array(items) = list["items"].take() else {
            return;
        };
        for (index, mut item) in items.into_iter().enumerate() {
            // The items of a typed list, such as AssistantList, may leave their type out.
            if item.is_object() && item["kind"].is_null() && item["apiVersion"].is_null() {
                item["kind"] = text(&list["kind"]).trim_end_matches("List").into();
                item["apiVersion"] = list["apiVersion"].clone();
            }
            let mut position = position.clone();
            position.within = position.within.field("items").index(index);
            self.add_value(item, &position);
        }
    }
}
