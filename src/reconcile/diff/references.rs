//! References to objects, ConfigMaps and Secrets: finding them in a spec, and putting their values in.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::lines;
use super::secrets::Secrets;
use super::{Desired, Manifest, Wiring};
use crate::model::api::{Condition, Editor, ObjectKey, Reason};
use crate::model::json::{self, Path, entries, text};
use crate::model::resource::{Kind, ResourceName};
use crate::model::schema::{FieldSchema, Gives, ReferenceRule, Source};
use crate::model::text::HIDDEN;

/// Stands for the value of a reference that could not be resolved. It differs from whatever was applied, and is never
/// sent.
const UNRESOLVED: &str = "(unresolved)";

pub const CONFIG_MAP: &str = "ConfigMap";
pub const SECRET: &str = "Secret";

/// One reference in a spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The path of the message that holds the reference, below `spec`.
    at: Path,
    field: &'static str,
    rule: &'static ReferenceRule,
    position: Position,
    /// The kinds that the target may have.
    pub kinds: Vec<&'static str>,
    pub name: String,
    /// The key, for a ConfigMap or Secret.
    pub key: Option<String>,
}

/// Where a reference's value goes in the field that it fills.
#[derive(Clone, Debug, PartialEq)]
enum Position {
    Whole,
    InList,
    UnderKey(String),
    /// Each line of a ConfigMap's text is an item of a list.
    Lines(Lines),
}

#[derive(Clone, Debug)]
struct Lines {
    list: &'static FieldSchema,
    /// The reference as it is written.
    written: Value,
}

impl PartialEq for Lines {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.list, other.list) && self.written == other.written
    }
}

impl Lines {
    /// The items that are written in the list come first.
    fn add_to(&self, list: &mut Value, text: &str) {
        let written: HashSet<_> = json::items(list).iter().collect();
        let mut read = lines::items(self.list, &self.written, text);
        read.retain(|item| !written.contains(item));
        *list = [json::items(list), &read].concat().into();
    }
}

/// The value of a key in a ConfigMap or Secret.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub value: String,
    /// Changes whenever a Secret does; `None` if that can't be known.
    pub version: Option<String>,
    pub editor: Option<Editor>,
}

impl Text {
    /// Editors on Windows start a file with a byte order mark, which is no part of the prompt.
    pub fn content(&self) -> &str {
        self.value.trim_start_matches('\u{feff}')
    }

    /// For a secret that can't be read here, and need not be: it is never compared or shown.
    pub fn unread() -> Self {
        Self {
            value: HIDDEN.into(),
            ..Self::default()
        }
    }
}

/// What a reference has led to.
pub enum ReferenceValue {
    Object(&'static Kind, ResourceName),
    Ids(Vec<String>),
    Text(Text),
    Nothing,
}

impl Reference {
    pub fn condition(&self, reason: Reason, what: &str) -> Condition {
        let (path, kinds) = (self.path_to(self.field), self.kinds.join(" or "));
        reason.because(format!("spec.{path}: {kinds} {} {what}", self.name))
    }

    fn path_to(&self, field: &str) -> Path {
        match &self.position {
            Position::UnderKey(key) => self.at.field(field).field(key),
            Position::Whole | Position::InList | Position::Lines(_) => self.at.field(field),
        }
    }

    pub fn fills(&self) -> &str {
        &self.rule.fills
    }

    /// The objects that it may refer to, given the key of the object that has it.
    pub fn targets(&self, from: &ObjectKey) -> impl Iterator<Item = ObjectKey> {
        self.kinds.iter().map(|kind| from.beside(kind, &self.name))
    }

    /// `None` for a ConfigMap or Secret.
    pub fn gives(&self) -> Option<Gives> {
        match self.rule.source {
            Source::Object { gives, .. } => Some(gives),
            Source::ConfigMap | Source::Secret => None,
        }
    }

    pub fn is_parent(&self) -> bool {
        self.gives() == Some(Gives::Parent)
    }

    pub fn is_secret(&self) -> bool {
        matches!(self.rule.source, Source::Secret)
    }

    /// The one target among the objects that have the right name.
    pub fn one_of<T>(&self, mut candidates: Vec<T>, if_none: &str) -> Result<T, Condition> {
        let ambiguous = "is ambiguous, as both exist. Add kind to the reference.";
        match (candidates.pop(), candidates.is_empty()) {
            (Some(target), true) => Ok(target),
            (Some(_), false) => Err(self.condition(Reason::Invalid, ambiguous)),
            (None, _) => Err(self.condition(Reason::WaitingForDependency, if_none)),
        }
    }

    /// Writes a ConfigMap's text into a spec, in place of the reference to it.
    pub fn inline(&self, spec: &mut Value, text: &Text) {
        if !self.is_secret()
            && let Some(Value::Object(message)) = self.at.find_mut(spec)
        {
            message.shift_remove(self.field);
            let filled = message.entry(self.fills()).or_insert(Value::Null);
            match &self.position {
                Position::Lines(lines) => lines.add_to(filled, text.content()),
                _ => *filled = text.content().into(),
            }
        }
    }

    /// The value under this reference's key in a ConfigMap or Secret, which is given as JSON.
    pub fn text_in(&self, source: &Value) -> Result<String, Condition> {
        let text = self.decoded(source)?;
        if let Position::Lines(Lines { list, .. }) = &self.position
            && let Some(error) = lines::error(list, &text)
        {
            let key = self.key.as_deref().unwrap_or_default();
            return Err(self.condition(Reason::Invalid, &format!("under {key:?}, {error}.")));
        }
        Ok(text)
    }

    fn decoded(&self, source: &Value) -> Result<String, Condition> {
        use base64::Engine;
        let key = self.key.as_deref().unwrap_or_default();
        let (plain, encoded) = match self.is_secret() {
            true => ("stringData", "data"),
            false => ("data", "binaryData"),
        };
        if let Some(value) = source[plain][key].as_str() {
            return Ok(value.into());
        }
        let Some(value) = source[encoded][key].as_str() else {
            let what = format!("has no key {key:?}. Add it, or correct the key.");
            return Err(self.condition(Reason::WaitingForDependency, &what));
        };
        let bytes = base64::prelude::BASE64_STANDARD.decode(value).ok();
        let text = bytes.and_then(|bytes| match self.is_secret() {
            true => String::from_utf8(bytes).ok(),
            // kubectl puts a file in UTF-16, as Excel saves it, under binaryData.
            false => crate::model::text::decode(&bytes).ok(),
        });
        let what = || format!("holds no UTF-8 text under {key:?}. Save the value as UTF-8.");
        text.ok_or_else(|| self.condition(Reason::Invalid, &what()))
    }
}

/// The reference to the ConfigMap that has the CSV of a spec's suite.
pub fn of_suite(kind: &'static Kind, spec: &Value) -> Option<Reference> {
    let mut all = in_spec(kind, spec).into_iter();
    all.find(|it| it.at == Path::parse("verify.suite"))
}

/// Every reference that a spec makes, in the order in which they are written.
pub fn in_spec(kind: &'static Kind, spec: &Value) -> Vec<Reference> {
    let mut references = Vec::new();
    let mut visit =
        |at: &Path, message: &'static FieldSchema, field: &'static str, value: &Value| {
            let schema = &message.properties[field];
            let Some(rule) = &schema.rules.reference else {
                return;
            };
            let list = message.member(&rule.fills).filter(|it| it.items.is_some());
            for (mut position, written) in elements(schema, value) {
                if let (Some(list), Source::ConfigMap) = (list, &rule.source) {
                    let written = written.clone();
                    position = Position::Lines(Lines { list, written });
                }
                let (kinds, target) = target_of(&rule.source, written);
                references.push(Reference {
                    at: at.clone(),
                    field,
                    rule,
                    position,
                    kinds,
                    name: text(&target["name"]).into(),
                    key: target["key"].as_str().map(String::from),
                });
            }
        };
    kind.spec()
        .each_nested_field(spec, &Path::default(), &mut visit);
    references
}

/// A reference field holds one reference, a list of them, or a map of references to Secrets.
fn elements<'a>(schema: &FieldSchema, value: &'a Value) -> Vec<(Position, &'a Value)> {
    match value {
        Value::Array(list) => list.iter().map(|item| (Position::InList, item)).collect(),
        _ if schema.values.is_some() => entries(value)
            .map(|(key, item)| (Position::UnderKey(key.clone()), &item["secretKeyRef"]))
            .collect(),
        _ => vec![(Position::Whole, value)],
    }
}

/// The kinds that a written reference may mean, and the part of it that has the name.
fn target_of<'a>(source: &'static Source, written: &'a Value) -> (Vec<&'static str>, &'a Value) {
    match source {
        Source::ConfigMap => (vec![CONFIG_MAP], &written["configMapKeyRef"]),
        Source::Secret => (vec![SECRET], written),
        Source::Object { kinds, .. } => {
            let fits = |kind: &&str| written["kind"].as_str().is_none_or(|it| it == *kind);
            let kinds = kinds.iter().map(String::as_str).filter(fits);
            (kinds.collect(), written)
        }
    }
}

/// Puts each reference's value in its place, and returns what the object then asks of Google.
pub fn into_desired(
    mut manifest: Manifest,
    found: Vec<(Reference, ReferenceValue)>,
    wiring: &Wiring,
) -> Desired {
    let mut secrets = Secrets::default();
    for (reference, found) in found {
        let (values, version) = match found {
            ReferenceValue::Text(text) => (vec![text.content().into()], text.version),
            ReferenceValue::Object(kind, name) => (vec![taken_from(&reference, kind, name)], None),
            ReferenceValue::Ids(ids) => (ids, None),
            ReferenceValue::Nothing => (vec![UNRESOLVED.into()], Some(UNRESOLVED.into())),
        };
        if let (true, Some(version), Some(key)) = (reference.is_secret(), version, &reference.key) {
            let path = reference.path_to(reference.fills()).to_string();
            secrets.insert(path, &values[0], &version, key);
        }
        let Some(message) = reference.at.find_mut(&mut manifest.spec) else {
            continue;
        };
        for value in values.into_iter().map(Value::from) {
            match (&reference.position, &mut message[reference.fills()]) {
                (Position::UnderKey(key), map) => json::set(map, std::slice::from_ref(key), value),
                (Position::Lines(lines), list) => lines.add_to(list, text(&value)),
                (_, Value::Array(list)) if list.contains(&value) => {}
                (_, Value::Array(list)) => list.push(value),
                (Position::InList, filled) => *filled = json!([value]),
                (Position::Whole, filled) => *filled = value,
            }
        }
    }
    own_empty_lists(manifest.kind.spec(), &mut manifest.spec);
    let mut desired = Desired::new(&manifest, &secrets.salted, wiring);
    desired.add_other_digests(&secrets);
    desired
}

fn taken_from(reference: &Reference, kind: &Kind, name: ResourceName) -> String {
    match reference.gives() {
        Some(Gives::ServingConfig) => kind.serving_config(&name).unwrap_or(name).to_string(),
        Some(Gives::Id | Gives::Parent) => name.id().into(),
        Some(Gives::Name | Gives::DataStores) | None => name.to_string(),
    }
}

/// Makes `dataStoreRefs: []` mean the same as `dataStoreIds: []`.
fn own_empty_lists(schema: &FieldSchema, value: &mut Value) {
    for (name, member) in &schema.properties {
        if let Some(rule) = &member.rules.reference
            && value[name].is_array()
            && value[&rule.fills].is_null()
        {
            value[&rule.fills] = json!([]);
        } else if let Some(below) = value.get_mut(name) {
            own_empty_lists(member, below);
        }
    }
}

/// A Secret's uid and resource version. The uid salts the digests of its values.
pub fn version(secret: &kube::core::ObjectMeta) -> String {
    let uid = secret.uid.as_deref().unwrap_or_default();
    let version = secret.resource_version.as_deref().unwrap_or_default();
    format!("{uid}@{version}")
}
