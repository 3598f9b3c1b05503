//! What a manifest asks for, with its references filled in.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::field::{Field, Wiring};
use super::secrets::{Fingerprints, OtherDigests, digest_of};
use super::{document, extra, keyed};
use crate::model::api::{
    AdoptionPolicy, Common, Condition, DeletionPolicy, ManagementPolicy, Reason, Verify, verify,
};
use crate::model::json::{self, digest, entries, items, text};
use crate::model::resource::ResourceName;
use crate::model::resource::seats::LICENSE_CONFIG;
use crate::model::resource::{Grant, Kind};
use crate::model::schema::field_schema::{EXTRA_FIELDS, FREE};
use crate::model::schema::{FieldSchema, Merge};
use crate::model::text::url_password;

/// An applied digest that is not known, and is taken to be that of the manifest's value.
pub const ASSUMED_UNCHANGED: &str = "";

/// Hiding shorter texts, such as "true", would only garble a message.
const SHORTEST_SECRET: usize = 6;

/// An object as its user wrote it, after defaults.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub kind: &'static Kind,
    pub name: String,
    pub uid: String,
    pub spec: Value,
}

impl Manifest {
    /// The value of the kind's title field. The default is the object's name, cut to what Google allows.
    pub fn title(&self) -> &str {
        let field = self.kind.title_field();
        let limit = self.kind.spec().member(field).and_then(|it| it.max_size);
        let end = self.name.floor_char_boundary(limit.unwrap_or(usize::MAX));
        self.spec[field].as_str().unwrap_or(&self.name[..end])
    }

    /// The title as Google will return it.
    pub fn returned_title(&self) -> String {
        let unique_title = self.kind.address.unique_title();
        unique_title.map_or_else(|| self.title().into(), |it| (it.of_spec)(&self.spec))
    }

    /// A project's number may be written without quotes.
    pub fn project(&self) -> String {
        match &self.spec["project"] {
            Value::String(id) => id.clone(),
            number => number.to_string(),
        }
    }

    pub fn observes(&self) -> bool {
        self.policy("managementPolicy") == Some(ManagementPolicy::Observe)
    }

    pub fn is_suspended(&self) -> bool {
        self.policy("suspend") == Some(true)
    }

    pub fn adopts(&self) -> bool {
        self.policy("adoptionPolicy") != Some(AdoptionPolicy::Never)
    }

    pub fn deletion_policy(&self) -> Option<DeletionPolicy> {
        self.policy("deletionPolicy")
    }

    /// One field can be read even where the rest of the spec is invalid.
    fn policy<T: DeserializeOwned>(&self, field: &str) -> Option<T> {
        T::deserialize(&self.spec[field]).ok()
    }

    pub fn common(&self) -> Result<Common, Condition> {
        Common::deserialize(&self.spec)
            .map_err(|error| Reason::Invalid.because(format!("spec can't be read: {error}")))
    }
}

#[derive(Clone, Debug)]
pub struct DesiredField {
    pub field: Field,
    /// It is null only during a rollback, for a field that had no value before.
    pub value: Value,
    /// `None` if the value has a secret that was not read.
    pub digest: Option<String>,
    pub(super) other_digests: Option<OtherDigests>,
    /// In a map of parameters, the keys whose values come from Secrets.
    pub(super) keys_from_secrets: Vec<String>,
    /// False for the fields that Google doesn't return, and for those under `ignoreDrift`.
    pub compared: bool,
}

impl DesiredField {
    /// The parts that are owned one by one, so that the removal of one can be told from what others have added.
    pub fn keys(&self) -> Vec<String> {
        let (rules, value) = (&self.field.schema.rules, &self.value);
        match rules.merge {
            _ if self.field.is_extra() => extra::keys(value),
            Merge::Document => document::parse(value).map_or(Vec::new(), |it| document::keys(&it)),
            Merge::ByMember(members) => {
                let listed = items(value).iter();
                listed.map(|it| members.owned_key(text(it))).collect()
            }
            Merge::ByItem { .. } => keyed::keys(self.field.schema, value),
            _ if rules.removed_by.is_some() => entries(value).map(|(key, _)| key.clone()).collect(),
            Merge::ByField | Merge::Whole | Merge::ByKey => Vec::new(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Desired {
    pub kind: &'static Kind,
    pub title: String,
    uid: String,
    /// It gives the location of the resources that the spec names by id.
    pub(super) common: Option<Common>,
    pub fields: BTreeMap<String, DesiredField>,
    ignore_drift: Vec<String>,
    /// `None` if the object has no checks of its own.
    pub verify: Option<Verify>,
    /// `spec.verify` in the form that is hashed.
    canonical_verify: Value,
    pub reasoning_engine: Option<String>,
    pub grant: Option<Grant>,
    /// The subscription whose seats it gives.
    pub license_config: Option<ResourceName>,
    wiring: Wiring,
}

impl Desired {
    /// Takes whatever the spec holds, valid or not. [`validation_errors`](super::validation_errors()) says what is
    /// wrong with it.
    pub fn new(manifest: &Manifest, secrets: &Fingerprints, wiring: &Wiring) -> Self {
        let Manifest { kind, spec, .. } = manifest;
        let verify = Verify::of(spec);
        let ignored = items(&spec["ignoreDrift"]).iter().map(text);
        let mut desired = Self {
            kind,
            title: manifest.returned_title(),
            uid: manifest.uid.clone(),
            common: manifest.common().ok(),
            fields: BTreeMap::new(),
            ignore_drift: ignored.flat_map(ignored_paths).collect(),
            canonical_verify: verify
                .as_ref()
                .map_or(Value::Null, |_| verify::canonical(&spec["verify"])),
            verify,
            reasoning_engine: spec["reasoningEngine"].as_str().map(String::from),
            grant: kind.grant.filter(|grant| spec[grant.field] == true),
            license_config: text(&spec[LICENSE_CONFIG]).parse().ok(),
            wiring: wiring.clone(),
        };
        for (field, value) in Field::all_in(kind, wiring, spec) {
            let value = to_wire(field.schema, value);
            let digest = if kind.gives_seats() {
                // Giving the same users another subscription is an edit too.
                let config = desired.license_config.as_ref().map(ResourceName::id);
                Some(digest(&json!([config, value])))
            } else {
                digest_of(&field, &value, secrets)
            };
            desired.insert(field, value, digest);
        }
        desired
    }

    /// An empty one, for changes that no manifest asks for.
    pub fn nothing(kind: &'static Kind, wiring: &Wiring) -> Self {
        let manifest = Manifest {
            kind,
            name: String::new(),
            uid: String::new(),
            spec: json!({}),
        };
        Self::new(&manifest, &Fingerprints::new(), wiring)
    }

    fn insert(&mut self, field: Field, value: Value, digest: Option<String>) {
        let desired = DesiredField {
            compared: self.is_compared(&field),
            field,
            value,
            digest,
            other_digests: None,
            keys_from_secrets: Vec::new(),
        };
        self.fields.insert(desired.field.path.clone(), desired);
    }

    /// Asks for this value in place of the manifest's.
    pub fn replace(&mut self, path: &str, value: &Value) {
        if let Some(field) = self.field(path) {
            self.insert(field, value.clone(), Some(digest(value)));
        }
    }

    pub fn is_compared(&self, field: &Field) -> bool {
        !field.write_only && !self.is_ignored(field)
    }

    /// Whether `ignoreDrift` covers it.
    pub fn is_ignored(&self, field: &Field) -> bool {
        self.ignore_drift.iter().any(|path| field.is_within(path))
    }

    pub fn is_ignored_path(&self, path: &str) -> bool {
        self.field(path).is_some_and(|it| self.is_ignored(&it))
    }

    pub fn field(&self, path: &str) -> Option<Field> {
        Field::at(self.kind, &self.wiring, path)
    }

    pub fn create_body(&self) -> Value {
        let mut body = json!({});
        if self.kind.spec().member(self.kind.title).is_some() {
            body[self.kind.title_field()] = json!(self.title);
        }
        self.kind.add_create_defaults(&mut body);
        if let Some((field, value)) = self.kind.marker {
            body[field] = json!(value);
        }
        for desired in self.fields_with_values() {
            json::set(&mut body, &desired.field.wire, desired.value.clone());
        }
        if let Some(label) = self.kind.address.uid_label() {
            body["labels"][label] = json!(self.uid);
        }
        body
    }

    /// A digest of the field values and the checks, which run once for each revision. It is stored in status, so the
    /// same manifest must give the same revision in every release.
    pub fn revision(&self) -> String {
        let fields = self.fields.iter();
        let digests = fields.map(|(path, it)| (path, it.digest.as_ref()));
        self.revision_of(digests.collect())
    }

    /// The revision that these checks would have with other values, given as their digests by path.
    pub fn revision_of(&self, digests: BTreeMap<&String, Option<&String>>) -> String {
        let (fields, verify) = (Vec::from_iter(digests), &self.canonical_verify);
        digest(&json!([fields, verify, self.reasoning_engine]))
    }

    /// A digest of the named checks, or of all if none is named, and of how they are run.
    pub fn checks_digest(&self, names: &[String]) -> String {
        let mut verify = self.canonical_verify.clone();
        if let Some(checks) = verify.get_mut("checks").and_then(Value::as_array_mut) {
            checks.retain(|it| names.is_empty() || names.iter().any(|name| it["name"] == *name));
        }
        digest(&json!([verify, self.reasoning_engine]))
    }

    /// A field that the manifest doesn't set has the digest of null.
    pub fn digest_at(&self, path: &str) -> String {
        let known = self.fields.get(path).and_then(|it| it.digest.clone());
        known.unwrap_or_else(|| digest(&Value::Null))
    }

    /// Adds to a resource the values that Google has, but doesn't return.
    pub fn fill_hidden(&self, resource: &mut Value) {
        for desired in self.fields_with_values() {
            if !desired.compared && desired.field.value_in(resource).is_null() {
                json::set(resource, &desired.field.wire, desired.value.clone());
            }
        }
    }

    fn fields_with_values(&self) -> impl Iterator<Item = &DesiredField> {
        self.fields.values().filter(|it| !it.value.is_null())
    }

    /// A copy of a request's body that is safe to show.
    pub fn redacted(&self, body: &Value) -> Value {
        self.kind.spec().redacted(body)
    }

    /// Every text that must be kept out of messages, apart from what came from Secrets.
    pub fn written_secrets(&self) -> impl Iterator<Item = &str> {
        let values = || self.fields.values();
        let sensitive = values().filter(|it| it.field.schema.rules.sensitive);
        let texts = sensitive.flat_map(|it| json::strings(&it.value));
        let all = values().flat_map(|it| json::strings(&it.value));
        let secrets = texts.chain(all.filter_map(url_password));
        secrets.filter(|text| text.len() >= SHORTEST_SECRET)
    }
}

/// An `ignoreDrift` entry may start with `spec.`, and may name an extra field as Google does.
pub(super) fn ignored_paths(entry: &str) -> [String; 2] {
    let path = entry.strip_prefix("spec.").unwrap_or(entry);
    [path.into(), format!("{EXTRA_FIELDS}.{path}")]
}

/// Converts a value to what Google takes: it drops references, and lifts a nested `extraFields` into its message.
fn to_wire(schema: &FieldSchema, value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(|it| to_wire(schema.item(), it)).collect(),
        Value::Object(map) => {
            let mut out = serde_json::Map::new();
            for (key, value) in map {
                let member = schema.member(key);
                if key == EXTRA_FIELDS && member.is_some() && schema.is_message() {
                    out.extend(entries(value).map(|(key, value)| (key.clone(), value.clone())));
                } else if member.is_none_or(FieldSchema::is_sent) {
                    out.insert(key.clone(), to_wire(member.unwrap_or(&FREE), value));
                }
            }
            out.into()
        }
        other => other.clone(),
    }
}
