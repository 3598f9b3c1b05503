//! Turns Google's resources into manifests, with references between them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::FoundResource;
use crate::cli::manifest::Validator;
use crate::model::api::API_VERSION;
use crate::model::api::spec::{DEFAULT_ASSISTANT, DEFAULT_COLLECTION};
use crate::model::json::{self, digest, items, text};
use crate::model::resource::{Kind, Naming, Projects, ResourceName};
use crate::model::schema::{Class, FieldSchema, Gives, Source};
use crate::reconcile::diff::{Field, Wiring};

pub struct Exporter<'a> {
    /// The project of the latest resource, as the user spelled it.
    project: String,
    projects: &'a Projects,
    namespace: Option<&'a str>,
    observe: bool,
    wiring: &'a Wiring,
    validator: Validator,
    /// The kind and name of each object so far in this project, by its resource name without the project.
    objects: HashMap<String, (&'static Kind, String)>,
    /// The location and object name of each connector so far in this project, and the ids of its data stores.
    connectors: Vec<(String, String, Vec<String>)>,
    names: HashSet<(&'static str, String)>,
    /// The console makes ids such as `intranet_1712345678901`, so display names read better.
    pub names_by_title: bool,
    /// What was left out, and why.
    pub notes: Vec<String>,
}

impl<'a> Exporter<'a> {
    pub fn new(
        projects: &'a Projects,
        namespace: Option<&'a str>,
        observe: bool,
        wiring: &'a Wiring,
    ) -> Self {
        Self {
            project: String::new(),
            projects,
            namespace,
            observe,
            wiring,
            validator: Validator::default(),
            objects: HashMap::new(),
            connectors: Vec::new(),
            names: HashSet::new(),
            names_by_title: false,
            notes: Vec::new(),
        }
    }

    /// Call it in the order that [`sort`](super::sort) gives.
    pub fn manifest(&mut self, found: &FoundResource) -> Option<Value> {
        if self.project != found.project {
            self.project.clone_from(&found.project);
            self.objects.clear();
            self.connectors.clear();
        }
        let (kind, name) = (found.kind, &found.live.name);
        let object_name = self.object_name(kind, name, &found.live.fields);
        let mut object = json!({"apiVersion": API_VERSION, "kind": kind.name, "metadata": {"name": object_name}});
        if let Some(namespace) = self.namespace {
            object["metadata"]["namespace"] = json!(namespace);
        }
        let mut spec = self.identity(kind, name, &found.live.fields);
        let (fields, left_out) = found.fields(self.wiring);
        spec.extend(fields);
        object["spec"] = spec.into();
        self.add_references(kind.spec(), &mut object["spec"], found, &object_name);
        if let Err(why) = self.drop_refused(kind, &mut object, name) {
            self.notes.push(format!("failed to export {name}: {why}"));
            return None;
        }
        for (why, paths) in left_out.0 {
            let paths = Vec::from_iter(paths).join(", ");
            self.notes
                .push(format!("left out of {name}, {why}: {paths}"));
        }
        let stores = found.data_stores();
        if !stores.is_empty() {
            self.connectors
                .push((name.location().into(), object_name.clone(), stores));
        }
        self.objects
            .insert(name.local_path().into(), (kind, object_name));
        Some(object)
    }

    fn object_name(&mut self, kind: &Kind, name: &ResourceName, resource: &Value) -> String {
        let parent = kind.address.parent_of(name);
        let exported = self.objects.get(parent.local_path());
        let exported = exported.filter(|_| parent.collection() == "agents" || self.names_by_title);
        let owner = exported.map(|(_, name)| name.as_str());
        let owner = owner
            .or(parent.id_in("engines"))
            .or(parent.id_in("dataStores"));
        let title = kind.returned_title(resource).unwrap_or_default();
        let words = match (kind.address.naming, owner) {
            (Naming::Assigned(_), _) => title.trim_start_matches("https://").to_owned(),
            (Naming::Chosen { default: Some(id) }, _) if id == name.id() => {
                owner.unwrap_or(name.location()).into()
            }
            (Naming::Singleton, _) => owner.unwrap_or(name.location()).into(),
            (_, owner)
                if self.names_by_title && title.contains(|c: char| c.is_ascii_alphabetic()) =>
            {
                format!("{} {title}", owner.unwrap_or_default())
            }
            (_, Some(owner)) => format!("{owner}-{}", name.id()),
            (_, None) => kind.address.id_of(name).unwrap_or_default().into(),
        };
        let words = words.to_ascii_lowercase();
        let words = words.split(|c: char| !c.is_ascii_alphanumeric());
        let mut stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
        stem.truncate(63);
        let stem = match stem.trim_end_matches('-') {
            "" => kind.name.to_lowercase(),
            stem => stem.into(),
        };
        let numbered = (2..).map(|count| format!("{stem}-{count}"));
        let mut candidates = std::iter::once(stem.clone()).chain(numbered);
        // Names are unique within a collection, not a kind, so that an engineRef matches only one kind of engine.
        candidates
            .find(|name| self.names.insert((kind.address.collection(), name.clone())))
            .unwrap_or_default()
    }

    /// The fields that say which resource it is.
    fn identity(&self, kind: &Kind, name: &ResourceName, resource: &Value) -> Map<String, Value> {
        let role = kind.spec().member("role").and(resource["role"].as_str());
        let id = match (kind.address.id_of(name), role) {
            // It is found by its pattern, and one that is made again gets another id.
            _ if kind.is_known_by_title() || kind.is_import() => None,
            // Another grant's role ends in the same word, so this id needs a suffix.
            (Some(id), Some(role)) if self.objects.contains_key(name.local_path()) => {
                let stem = &id[..id.floor_char_boundary(54)];
                Some(format!("{stem}-{}", &digest(&json!(role))[..8]))
            }
            (id, _) => id.map(String::from),
        };
        let parent = kind.address.parent_of(name);
        let id_unless = |collection, default| parent.id_in(collection).filter(|id| *id != default);
        let identity = [
            ("project", Some(self.project.as_str())),
            ("location", Some(name.location())),
            ("collection", id_unless("collections", DEFAULT_COLLECTION)),
            ("engine", parent.id_in("engines")),
            ("assistant", id_unless("assistants", DEFAULT_ASSISTANT)),
            ("agent", parent.id_in("agents")),
            ("dataStore", parent.id_in("dataStores")),
            ("id", id.as_deref()),
            ("role", role),
            ("managementPolicy", self.observe.then_some("Observe")),
        ];
        identity
            .into_iter()
            .filter_map(|(field, value)| Some((field.into(), value?.into())))
            .collect()
    }

    /// Replaces names of exported resources with references, and asks for a Secret where one is needed.
    fn add_references(
        &mut self,
        schema: &FieldSchema,
        value: &mut Value,
        found: &FoundResource,
        object_name: &str,
    ) {
        let own = &found.live.name;
        for item in value.as_array_mut().into_iter().flatten() {
            self.add_references(schema.item(), item, found, object_name);
        }
        let Some(map) = value.as_object_mut() else {
            return;
        };
        for (field, member) in &schema.properties {
            let Some(rule) = &member.rules.reference else {
                if let Some(below) = map.get_mut(field) {
                    self.add_references(member, below, found, object_name);
                }
                continue;
            };
            let (kinds, gives) = match &rule.source {
                Source::Object { kinds, gives } => (kinds, *gives),
                // Only a person knows which parameters there are, so a map of secrets gets no reference.
                Source::Secret if member.values.is_none() => {
                    self.notes.push(format!(
            "left out of {own}: {}; put it in Secret {object_name}, under the key secret",
            rule.fills
        ));
                    map.insert(field.clone(), json!({"name": object_name, "key": "secret"}));
                    continue;
                }
                _ => continue,
            };
            if gives == Gives::DataStores {
                self.refer_to_connectors(map, field, &rule.fills, own);
                continue;
            }
            let parent = found.kind.address.parent_of(own);
            let refer = |value: &Value| self.reference(kinds, gives, text(value), &parent);
            let reference = map.get(&rule.fills).and_then(|value| match value {
                Value::Array(list) => list.iter().map(refer).collect(),
                single => refer(single),
            });
            if let Some((reference, index)) =
                reference.zip(map.keys().position(|key| *key == rule.fills))
            {
                map.shift_insert(index, field.clone(), reference);
                map.shift_remove(&rule.fills);
                // A reference to the parent stands for all the ids above that too.
                if gives == Gives::Parent {
                    map.retain(|key, _| key != "engine" && key != "assistant");
                }
            }
        }
    }

    /// A reference stands for all of a connector's data stores, so it is used only where all are attached.
    fn refer_to_connectors(
        &self,
        spec: &mut Map<String, Value>,
        field: &str,
        ids_field: &str,
        own: &ResourceName,
    ) {
        let mut ids = spec.get(ids_field).map(items).unwrap_or_default().to_vec();
        let mut references = Vec::new();
        for (location, name, stores) in &self.connectors {
            if location == own.location() && stores.iter().all(|store| ids.contains(&json!(store)))
            {
                ids.retain(|id| !stores.iter().any(|store| id == store));
                references.push(json!({"name": name}));
            }
        }
        if references.is_empty() {
            return;
        }
        spec.insert(field.into(), references.into());
        if ids.is_empty() {
            spec.shift_remove(ids_field);
        } else {
            spec.insert(ids_field.into(), ids.into());
        }
    }

    fn reference(
        &self,
        kinds: &[String],
        gives: Gives,
        value: &str,
        parent: &ResourceName,
    ) -> Option<Value> {
        let is_here = |it: &ResourceName| self.projects.same(it.project(), &self.project);
        let named = || value.parse().ok().filter(|it| is_here(it) == Some(true));
        let target = match gives {
            Gives::Parent => parent.clone(),
            Gives::DataStores => return None,
            Gives::Id => {
                let kind = crate::model::kinds::named(&kinds[0])?;
                parent.child(kind.address.collection(), value).ok()?
            }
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
            let errors = self.validator.check(kind, &mut object.clone());
            let Some(error) = errors.iter().find(|it| it.class != Class::Warning) else {
                return Ok(());
            };
            let why = format!("{}: {}", error.path, error.message);
            let at = error.path.to_string().replace('[', ".");
            let holds_error =
                |field: &Field| format!("{at}.").starts_with(&format!("spec.{}.", field.path));
            let fields = Field::all_in(kind, self.wiring, &object["spec"]).into_iter();
            let field = fields.map(|(field, _)| field).find(holds_error);
            let field = field.ok_or(why.clone())?;
            self.notes
                .push(format!("left out of {name}: {} ({why})", field.path));
            json::remove(&mut object["spec"], &field.keys);
        }
    }
}
