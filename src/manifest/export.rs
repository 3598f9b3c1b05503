//! From Google's resources to clean manifests.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::Validator;
use crate::api::API_VERSION;
use crate::api::spec::{DEFAULT_ASSISTANT, DEFAULT_COLLECTION};
use crate::diff::{Slot, Wiring, is_zero};
use crate::json::{self, entries, items, text};
use crate::resource::address::Parent;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;
use crate::resource::projects::Projects;
use crate::schema::conform::Class;
use crate::schema::shape::{EXTRA_FIELDS, FREE, Gives, Shape, Source};

pub struct Exporter<'a> {
    /// As the user spelled it.
    project: &'a str,
    projects: &'a Projects,
    namespace: Option<&'a str>,
    observe: bool,
    wiring: &'a Wiring,
    validator: Validator,
    /// The kind and name of each object so far, by its cloud name without the project.
    objects: HashMap<String, (&'static Kind, String)>,
    names: HashSet<(&'static str, String)>,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Exporter<'a> {
    pub fn new(
        project: &'a str,
        projects: &'a Projects,
        namespace: Option<&'a str>,
        observe: bool,
        wiring: &'a Wiring,
    ) -> Self {
        let (validator, objects, names, notes) = Default::default();
        Self {
            project,
            projects,
            namespace,
            observe,
            wiring,
            validator,
            objects,
            names,
            notes,
        }
    }

    /// Call it in the order of the kinds list, so that targets come before their references.
    pub fn manifest(
        &mut self,
        kind: &'static Kind,
        name: &ResourceName,
        resource: &Value,
    ) -> Option<Value> {
        let (object_name, mut left_out) = (self.object_name(kind, name, resource), Vec::new());
        let mut object = json!({"apiVersion": API_VERSION, "kind": kind.name, "metadata": {"name": object_name}});
        if let Some(namespace) = self.namespace {
            object["metadata"]["namespace"] = json!(namespace);
        }
        object["spec"] = self.spec(kind, name, resource, &mut left_out).into();
        self.link(kind.spec(), &mut object["spec"], name, &object_name);
        if let Err(why) = self.drop_refused(kind, &mut object, name) {
            self.notes.push(format!("skipped {name}: {why}"));
            return None;
        }
        if !left_out.is_empty() {
            self.notes.push(format!(
                "left out of {name}, as deop doesn't model them: {}",
                left_out.join(", ")
            ));
        }
        self.objects
            .insert(name.local_path().into(), (kind, object_name));
        Some(object)
    }

    fn object_name(&mut self, kind: &Kind, name: &ResourceName, resource: &Value) -> String {
        let words = match name.id_in("engines") {
            _ if kind.address.is_assigned() => text(&resource["displayName"]).to_owned(),
            Some(engine) if name.id() == DEFAULT_ASSISTANT => engine.to_owned(),
            Some(engine) if kind.address.parents == [Parent::Engine] => {
                format!("{engine}-{}", name.id())
            }
            _ => name.id().to_owned(),
        };
        let words = words.to_ascii_lowercase();
        let mut stem = words
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| !word.is_empty())
            .collect::<Vec<_>>()
            .join("-");
        stem.truncate(63);
        let stem = if stem.is_empty() {
            kind.name.to_lowercase()
        } else {
            stem.trim_end_matches('-').into()
        };
        let mut candidates = [stem.clone()]
            .into_iter()
            .chain((2..).map(|count| format!("{stem}-{count}")));
        // By collection, so that an engineRef fits one engine kind only.
        candidates
            .find(|name| self.names.insert((kind.address.collection(), name.clone())))
            .unwrap_or_default()
    }

    fn spec(
        &self,
        kind: &Kind,
        name: &ResourceName,
        resource: &Value,
        left_out: &mut Vec<String>,
    ) -> Map<String, Value> {
        let parent = name.parent();
        let identity = [
            ("project", Some(self.project)),
            ("location", Some(name.location())),
            (
                "collection",
                name.id_in("collections")
                    .filter(|id| *id != DEFAULT_COLLECTION),
            ),
            ("engine", parent.id_in("engines")),
            (
                "assistant",
                parent
                    .id_in("assistants")
                    .filter(|id| *id != DEFAULT_ASSISTANT),
            ),
            ("id", Some(name.id())),
            ("managementPolicy", self.observe.then_some("Observe")),
        ];
        let mut spec: Map<_, _> = identity
            .into_iter()
            .filter_map(|(field, value)| Some((field.into(), value?.into())))
            .collect();
        let mut rest = resource.clone();
        if let Some(label) = kind.address.uid_label() {
            json::remove(&mut rest, &["labels".into(), label.into()]);
        }
        for (field, shape) in kind
            .spec()
            .properties
            .iter()
            .filter(|(field, shape)| shape.is_sent() && *field != EXTRA_FIELDS)
        {
            let place = self.wiring.place(field, shape);
            spec.extend(
                json::get(&rest, &place)
                    .and_then(|value| modelled(shape, value, field, left_out))
                    .map(|value| (field.clone(), value)),
            );
            json::remove(&mut rest, &place);
        }
        let unmodelled = entries(&rest)
            .filter(|(field, value)| !kind.sets_itself(field) && !is_zero(&FREE, value));
        left_out.extend(unmodelled.map(|(field, _)| field.clone()));
        spec
    }

    /// Replaces names of exported resources with references, and asks for a Secret where one is needed.
    fn link(&mut self, shape: &Shape, value: &mut Value, own: &ResourceName, object_name: &str) {
        for item in value.as_array_mut().into_iter().flatten() {
            self.link(shape.item(), item, own, object_name);
        }
        let Some(map) = value.as_object_mut() else {
            return;
        };
        for (field, member) in &shape.properties {
            let Some(link) = &member.traits.link else {
                if let Some(below) = map.get_mut(field) {
                    self.link(member, below, own, object_name);
                }
                continue;
            };
            let reference = match (&link.source, map.get(&link.fills)) {
                (Source::Secret, _) => {
                    self.notes.push(format!(
                        "left out of {own}: {}; put it in Secret {object_name}, under the key secret",
                        link.fills
                    ));
                    map.insert(field.clone(), json!({"name": object_name, "key": "secret"}));
                    continue;
                }
                (Source::Object { kinds, gives }, Some(Value::Array(list))) => list
                    .iter()
                    .map(|item| self.reference(kinds, *gives, text(item), own))
                    .collect::<Option<Value>>(),
                (Source::Object { kinds, gives }, Some(single)) => {
                    self.reference(kinds, *gives, text(single), own)
                }
                _ => None,
            };
            if let Some((reference, index)) =
                reference.zip(map.keys().position(|key| *key == link.fills))
            {
                map.shift_insert(index, field.clone(), reference);
                map.shift_remove(&link.fills);
                map.retain(|key, _| key != "assistant" || !member.traits.identity);
            }
        }
    }

    fn reference(
        &self,
        kinds: &[String],
        gives: Gives,
        value: &str,
        own: &ResourceName,
    ) -> Option<Value> {
        let named = || {
            value
                .parse::<ResourceName>()
                .ok()
                .filter(|name| self.projects.same(name.project(), self.project) == Some(true))
        };
        let target = match gives {
            Gives::Parent => own.parent(),
            Gives::Id => own
                .parent()
                .child(crate::kinds::named(&kinds[0])?.address.collection(), value)
                .ok()?,
            Gives::Name => named()?,
            Gives::ServingConfig => named()?.parent(),
        };
        let (kind, name) = self.objects.get(target.local_path())?;
        let fits = kinds.iter().any(|name| name == kind.name)
            && (gives != Gives::ServingConfig || kind.serving_config(&target) == named());
        fits.then(|| json!({"name": name}))
    }

    /// A value that the CRD refuses, such as a new enum value, is left unmanaged so that the rest can be imported.
    fn drop_refused(
        &mut self,
        kind: &'static Kind,
        object: &mut Value,
        name: &ResourceName,
    ) -> Result<(), String> {
        loop {
            let findings = self.validator.check(kind, &mut object.clone());
            let Some(fault) = findings
                .iter()
                .find(|finding| finding.class != Class::Warning)
            else {
                return Ok(());
            };
            let (why, at) = (
                format!("{}: {}", fault.path, fault.message),
                fault.path.to_string().replace('[', "."),
            );
            let holds_fault =
                |slot: &Slot| format!("{at}.").starts_with(&format!("spec.{}.", slot.path));
            let slot = Slot::all_in(kind, self.wiring, &object["spec"])
                .into_iter()
                .map(|(slot, _)| slot)
                .find(holds_fault)
                .ok_or(why.clone())?;
            self.notes
                .push(format!("left out of {name}: {} ({why})", slot.path));
            json::remove(&mut object["spec"], &slot.keys);
        }
    }
}

/// One of Google's values, as a manifest would have it.
pub fn as_written(shape: &Shape, value: &Value) -> Option<Value> {
    modelled(shape, value, "", &mut Vec::new())
}

/// The part of a value that the shape describes; `None` if that is nothing.
fn modelled(shape: &Shape, value: &Value, path: &str, left_out: &mut Vec<String>) -> Option<Value> {
    // A deprecated field that Google fills in mirrors its successor, and would fight a later edit of that.
    if shape.traits.write_only || (shape.traits.deprecated.is_some() && shape.traits.server_filled)
    {
        return None;
    }
    let mut out = Map::new();
    match value {
        Value::Array(_) => {
            let each = |item| {
                modelled(shape.item(), item, &format!("{path}[]"), left_out).unwrap_or(json!({}))
            };
            return Some(items(value).iter().map(each).collect());
        }
        Value::Object(map) => {
            for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
                match shape.member(key).filter(|member| member.is_sent()) {
                    Some(member) => out.extend(
                        modelled(member, value, &format!("{path}.{key}"), left_out)
                            .map(|value| (key.clone(), value)),
                    ),
                    None if shape.properties.contains_key(EXTRA_FIELDS) => {
                        out.entry(EXTRA_FIELDS).or_insert(json!({}))[key] = value.clone()
                    }
                    // A list is one value, so an edit of it would drop these. Elsewhere they are never touched.
                    None if path.contains("[]") => left_out.push(format!("{path}.{key}")),
                    None => {}
                }
            }
        }
        scalar => return Some(scalar.clone()),
    }
    // Where the other value is unsafe, Google's unspoken default is written down, so that the manifest guards it.
    for (key, member) in shape
        .properties
        .iter()
        .filter(|(_, member)| member.traits.risky.is_some())
    {
        if let Some(default) = member.traits.assumed.as_ref().filter(|_| !out.is_empty()) {
            out.entry(key).or_insert(default.clone());
        }
    }
    let mut ordered: Map<_, _> = shape
        .properties
        .keys()
        .filter_map(|key| out.shift_remove_entry(key))
        .collect();
    ordered.extend(out);
    (!ordered.is_empty() || shape.traits.presence).then(|| ordered.into())
}
