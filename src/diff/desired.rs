//! What a manifest asks for, with its references filled in.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::slot::{Slot, Wiring};
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::api::status::Status;
use crate::api::verify::{Phase, Replaced, Verify};
use crate::json::{self, Path, digest, entries, items, text};
use crate::resource::grant::Grant;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;
use crate::schema::shape::{EXTRA_FIELDS, FREE, Shape};
use crate::text::{camel_case, nearest};

/// An object as its user wrote it, after defaults.
#[derive(Clone, Debug)]
pub struct Manifest {
    pub kind: &'static Kind,
    pub name: String,
    pub uid: String,
    pub spec: Value,
}

impl Manifest {
    /// The default is the object's name, which can be longer than Google allows.
    pub fn display_name(&self) -> &str {
        let max = self
            .kind
            .spec()
            .member("displayName")
            .and_then(|shape| shape.max_size)
            .unwrap_or(usize::MAX);
        self.spec["displayName"]
            .as_str()
            .unwrap_or(&self.name[..self.name.floor_char_boundary(max)])
    }

    pub fn common(&self) -> Result<Common, Problem> {
        Common::deserialize(&self.spec)
            .map_err(|error| Reason::Invalid.because(format!("spec can't be read: {error}")))
    }
}

/// The version of the Secret behind each secret field, by path. One that is missing counts as unchanged.
pub type SecretVersions = BTreeMap<String, String>;

#[derive(Clone, Debug)]
pub struct Wanted {
    pub slot: Slot,
    /// Null, during a rollback, for a field that had no value.
    pub value: Value,
    /// `None` where a change can't be seen.
    pub digest: Option<String>,
    /// False for fields that Google doesn't show and those under `ignoreDrift`.
    pub compared: bool,
}

#[derive(Clone, Debug)]
pub struct Desired {
    pub kind: &'static Kind,
    pub common: Common,
    pub parent: ResourceName,
    /// `None` where Google picks the id.
    pub name: Option<ResourceName>,
    pub display_name: String,
    pub uid: String,
    pub fields: BTreeMap<String, Wanted>,
    pub verify: Option<Verify>,
    pub reasoning_engine: Option<String>,
    pub grant: Option<Grant>,
    pub wiring: Wiring,
}

impl Desired {
    pub fn new(
        manifest: &Manifest,
        secrets: &SecretVersions,
        wiring: &Wiring,
    ) -> Result<Self, Problem> {
        let Manifest { kind, spec, .. } = manifest;
        if let Some((path, fault)) = faults(kind, spec, wiring).first() {
            return Err(Reason::Invalid.because(format!("spec.{path}: {fault}")));
        }
        let common = manifest.common()?;
        let parent = kind.parent_name(&common)?;
        let name = kind
            .id(&common, &manifest.name)
            .map(|id| parent.child(kind.address.collection(), id))
            .transpose()?;
        let verify = Option::<Verify>::deserialize(&spec["verify"]).map_err(|error| {
            Reason::Invalid.because(format!("spec.verify can't be read: {error}"))
        })?;
        let mut desired = Self {
            kind,
            common,
            parent,
            name,
            display_name: manifest.display_name().into(),
            uid: manifest.uid.clone(),
            fields: BTreeMap::new(),
            verify: verify.filter(|verify| !verify.checks.is_empty()),
            reasoning_engine: spec["reasoningEngine"].as_str().map(String::from),
            grant: kind.grant.filter(|grant| spec[grant.field] == true),
            wiring: wiring.clone(),
        };
        for (slot, value) in Slot::all_in(kind, wiring, spec) {
            let value = to_wire(slot.shape, value);
            let digest = match slot.shape.traits.secret {
                true => secrets
                    .get(&slot.path)
                    .map(|version| digest(&json!(version))),
                false => Some(digest(&value)),
            };
            desired.want(slot, value, digest);
        }
        Ok(desired)
    }

    fn want(&mut self, slot: Slot, value: Value, digest: Option<String>) {
        let compared = self.is_compared(&slot);
        self.fields.insert(
            slot.path.clone(),
            Wanted {
                slot,
                value,
                digest,
                compared,
            },
        );
    }

    pub(super) fn is_compared(&self, slot: &Slot) -> bool {
        let mut ignored = self
            .common
            .ignore_drift
            .iter()
            .flat_map(|path| ignored_paths(path));
        !slot.write_only && !ignored.any(|path| slot.is_within(&path))
    }

    pub fn slot(&self, path: &str) -> Option<Slot> {
        Slot::at(self.kind, &self.wiring, path)
    }

    pub fn create_body(&self) -> Value {
        let mut body = json!({"displayName": self.display_name});
        for (name, shape) in &self.kind.spec().properties {
            if let Some(value) = &shape.traits.on_create {
                body[name] = value.clone();
            }
        }
        if let Some((field, value)) = self.kind.marker {
            body[field] = json!(value);
        }
        for wanted in self
            .fields
            .values()
            .filter(|wanted| !wanted.value.is_null())
        {
            json::set(&mut body, &wanted.slot.wire, wanted.value.clone());
        }
        if let Some(label) = self.kind.address.uid_label() {
            body["labels"][label] = json!(self.uid);
        }
        body
    }

    /// Names the field values and checks together: checks run once for each revision.
    pub fn revision(&self) -> String {
        let fields: Vec<_> = self
            .fields
            .iter()
            .map(|(path, wanted)| (path, &wanted.digest))
            .collect();
        digest(&json!([fields, self.verify, self.reasoning_engine]))
    }

    /// Asks for the values from before a change. Once `restored`, fields that the change took over are let go.
    pub fn rolled_back(&self, replaced: &[Replaced], restored: bool) -> Self {
        let mut earlier = self.clone();
        for Replaced { path, value, owned } in replaced {
            earlier.fields.remove(path);
            if let Some(slot) = self.slot(path).filter(|_| *owned || !restored) {
                earlier.want(slot, value.clone(), Some(digest(value)));
            }
        }
        earlier
    }

    /// What to enforce in place of a revision that failed its checks.
    pub fn held(&self, record: &Status) -> Option<Self> {
        let failed = record
            .verification
            .as_ref()
            .filter(|v| matches!(v.phase, Phase::RollingBack | Phase::RolledBack))?;
        let holds = failed.revision == self.revision() && !self.common.observes();
        holds.then(|| self.rolled_back(&failed.replaced, failed.phase == Phase::RolledBack))
    }

    /// A copy of a request body that is safe to show.
    pub fn redacted(&self, body: &Value) -> Value {
        let mut shown = body.clone();
        for wanted in self
            .secrets()
            .filter(|wanted| json::get(body, &wanted.slot.wire).is_some())
        {
            json::set(&mut shown, &wanted.slot.wire, json!("(sensitive)"));
        }
        shown
    }

    pub fn secrets(&self) -> impl Iterator<Item = &Wanted> {
        self.fields
            .values()
            .filter(|wanted| wanted.slot.shape.traits.secret)
    }
}

/// An `ignoreDrift` entry may start with `spec.`, and may name an extra field as Google does.
fn ignored_paths(entry: &str) -> [String; 2] {
    let path = entry.strip_prefix("spec.").unwrap_or(entry);
    [path.into(), format!("{EXTRA_FIELDS}.{path}")]
}

/// Drops links, and lifts a nested `extraFields` into its message.
fn to_wire(shape: &Shape, value: &Value) -> Value {
    match value {
        Value::Array(items) => items
            .iter()
            .map(|item| to_wire(shape.item(), item))
            .collect(),
        Value::Object(map) => {
            let mut out = serde_json::Map::new();
            for (key, value) in map {
                match shape.member(key) {
                    Some(_) if key == EXTRA_FIELDS && shape.is_message() => {
                        out.extend(entries(value).map(|(key, value)| (key.clone(), value.clone())));
                    }
                    Some(member) if !member.is_sent() => {}
                    member => {
                        drop(out.insert(key.clone(), to_wire(member.unwrap_or(&FREE), value)))
                    }
                }
            }
            out.into()
        }
        other => other.clone(),
    }
}

/// What the API server can't see but the controller refuses, by path below `spec`.
pub fn faults(kind: &'static Kind, spec: &Value, wiring: &Wiring) -> Vec<(Path, String)> {
    let mut faults = Vec::new();
    let has_frames = kind
        .spec()
        .properties
        .values()
        .any(|shape| shape.traits.answer_agent);
    let reserved = |field: &str| {
        kind.sets_itself(field)
            || (has_frames && wiring.answer_agent_path.split('.').next() == Some(field))
    };
    extra_field_faults(kind.spec(), spec, &Path::default(), &reserved, &mut faults);
    for (index, entry) in items(&spec["ignoreDrift"]).iter().enumerate() {
        if let Some(fault) = ignore_fault(kind.spec(), spec, &ignored_paths(text(entry))[0]) {
            faults.push((Path::default().field("ignoreDrift").index(index), fault));
        }
    }
    faults
}

fn extra_field_faults(
    shape: &Shape,
    value: &Value,
    path: &Path,
    reserved: &dyn Fn(&str) -> bool,
    faults: &mut Vec<(Path, String)>,
) {
    for (index, item) in items(value)
        .iter()
        .enumerate()
        .filter(|_| shape.item().is_message())
    {
        extra_field_faults(shape.item(), item, &path.index(index), &|_| false, faults);
    }
    for (key, member, value) in
        entries(value).filter_map(|(key, value)| Some((key, shape.properties.get(key)?, value)))
    {
        if key != EXTRA_FIELDS {
            if value.is_object() || value.is_array() {
                extra_field_faults(member, value, &path.field(key), &|_| false, faults);
            }
            continue;
        }
        for (extra, _) in entries(value) {
            let camel = camel_case(extra);
            let is_name = camel.starts_with(|c: char| c.is_ascii_lowercase())
                && camel.chars().all(|c| c.is_ascii_alphanumeric());
            let fault = if shape.properties.get(&camel).is_some_and(Shape::is_sent) {
                format!("collides with the modelled field {camel}; set that instead")
            } else if reserved(&camel) {
                "collides with a field that deop or Google sets; remove it".into()
            } else if !is_name {
                "is not a field name; use one top-level REST field, in letters and digits".into()
            } else if camel != *extra {
                format!("names are camelCase, so write {camel}")
            } else {
                continue;
            };
            faults.push((path.field(key).field(extra), fault));
        }
    }
}

/// A mistyped path would silently keep enforcing the field that it meant to free.
fn ignore_fault(mut shape: &Shape, spec: &Value, path: &str) -> Option<String> {
    if spec[EXTRA_FIELDS].get(path).is_some() {
        return None;
    }
    let mut above = "";
    for (depth, key) in path.split('.').enumerate() {
        if shape.traits.per_key || (above == EXTRA_FIELDS && depth + 1 == path.split('.').count()) {
            return None;
        }
        if !shape.is_message() || shape.traits.whole {
            return Some(format!(
                "{above} is managed as one value; end the path there"
            ));
        }
        let names = shape
            .visible()
            .filter(|(_, member)| member.is_sent())
            .map(|(name, _)| name.as_str());
        let Some(member) = shape.properties.get(key).filter(|member| member.is_sent()) else {
            let guess =
                nearest(&camel_case(key), names).map(|near| format!("did you mean {near}?"));
            return Some(format!(
                "{key:?} is not a field sent to Google; {}",
                guess.unwrap_or("correct the path".into())
            ));
        };
        (shape, above) = (member, key);
    }
    None
}
