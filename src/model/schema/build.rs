//! Turns a kind's Rust types into the schema of a whole object, with the fields and rules that all kinds share.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::Definition;
use crate::model::api::spec::{ID_FORM, ID_PATTERN};
use crate::model::api::status::Status;
use crate::model::api::{Common, ImportStatus, ProjectAccess, Verify, guardrail};
use crate::model::json::{entries, items, text};
use crate::model::kinds;
use crate::model::resource::{Address, Kind, Naming, Parent};
use crate::model::schema::FieldSchema;
use crate::model::schema::field::{add_rule, field};
use crate::model::schema::field_schema::{EXTRA_FIELDS, RULES, VALIDATIONS};
use crate::model::text::camel_case;

pub fn define<Spec: JsonSchema>(name: &'static str, plural: &'static str) -> Definition {
    let make_schema: fn() -> Value = || {
        let mut spec = schema_of::<Spec>();
        let description = std::mem::replace(&mut spec["description"], json!("The desired state."));
        json!({"description": description, "type": "object", "required": ["spec"], "properties": {"spec": spec}})
    };
    Definition {
        name,
        plural,
        cluster_scoped: false,
        make_schema: Box::new(make_schema),
        root: Default::default(),
        make_status: None,
        status: Default::default(),
    }
}

impl Definition {
    /// Puts fields that several kinds share, with their rules, before the kind's own.
    pub fn with<Shared: JsonSchema + 'static>(self) -> Self {
        self.edited(|schema| {
            let shared = schema_of::<Shared>();
            let spec = &mut schema["properties"]["spec"];
            let mut fields = members(&shared["properties"]);
            fields.extend(members(&spec["properties"]));
            spec["properties"] = fields.into();
            for rule in items(&shared[VALIDATIONS]) {
                add_rule(spec, rule.clone());
            }
        })
    }

    /// The edit is made whenever the schema is.
    fn edited(self, edit: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        let make_unedited = self.make_schema;
        let make_schema = Box::new(move || {
            let mut schema = make_unedited();
            edit(&mut schema);
            schema
        });
        Self {
            make_schema,
            ..self
        }
    }
}

fn members(object: &Value) -> Map<String, Value> {
    object.as_object().cloned().unwrap_or_default()
}

/// What the common fields depend on. A kind's schema is made later, when the kind itself is not at hand.
#[derive(Clone, Copy)]
struct Traits {
    address: Address,
    has_checks: bool,
    has_extra_fields: bool,
    is_import: bool,
    lists_members: bool,
}

/// Adds the fields, rules and status that all kinds share.
pub fn complete(mut kind: Kind) -> Kind {
    let traits = Traits {
        address: kind.address,
        has_checks: kind.answers.is_some(),
        // These are written by methods that take no further fields.
        has_extra_fields: !kind.gives_seats() && !kind.provisions(),
        is_import: kind.is_import(),
        lists_members: kind.lists_members(),
    };
    kind.definition.make_status = Some(match kind.is_import() {
        true => status_schema::<Status>,
        false => status_without_imports,
    });
    kind.definition = kind
        .definition
        .edited(move |root| add_common_fields(traits, root));
    kind
}

fn add_common_fields(kind: Traits, root: &mut Value) {
    let spec = &mut root["properties"]["spec"];
    let mut properties = common_fields(kind);
    properties.extend(members(&spec["properties"]));
    if kind.has_checks {
        properties.insert("verify".into(), local(schema_of::<Verify>()));
    }
    // Where a kind takes credentials, a field that it doesn't model may hold more.
    let own_fields = serde_json::from_value::<FieldSchema>(spec.clone());
    let has_credentials = own_fields.expect("a kind's schema is valid").holds_secret();
    properties.insert(
        EXTRA_FIELDS.into(),
        json!({
            "description": "Top-level fields of Google's REST API that this kind has no field for, by their camelCase names. Inside one, deop manages only the keys that you set.",
            "type": "object",
            "x-kubernetes-preserve-unknown-fields": true,
            RULES: {"sensitive": has_credentials},
        }),
    );
    if !kind.has_extra_fields {
        properties.shift_remove(EXTRA_FIELDS);
    }
    spec["properties"] = properties.into();
    let required = [&[json!("project")], items(&spec["required"])];
    spec["required"] = required.concat().into();
    freeze_identity(spec);
    freeze_id(kind, root);
}

fn status_without_imports() -> Value {
    let (mut status, of_imports) = (status_schema::<Status>(), schema_of::<ImportStatus>());
    if let Some(fields) = status["properties"].as_object_mut() {
        fields.retain(|name, _| of_imports["properties"][name].is_null());
    }
    status
}

fn status_schema<T: JsonSchema>() -> Value {
    let mut status = schema_of::<T>();
    each_schema(&mut status, &mut |node| drop(node.shift_remove("default")));
    status["description"] = json!("What the operator last saw and did.");
    // Without this, kstatus takes an object that the operator has not seen yet as healthy.
    status["default"] = json!({"observedGeneration": -1});
    status["properties"]["observedGeneration"]["default"] = json!(-1);
    status
}

fn kind_names() -> Value {
    kinds::ALL.iter().map(|kind| kind.name).collect()
}

pub fn project_access() -> Definition {
    let mut definition = define::<ProjectAccess>("ProjectAccess", "projectaccesses");
    definition.cluster_scoped = true;
    definition.edited(|schema| {
        schema["properties"]["spec"]["properties"]["kinds"]["items"]["enum"] = kind_names();
    })
}

/// A guardrail's minimum settings have the fields of an Assistant, and its rules can name any kind.
pub fn guardrail() -> Definition {
    let mut definition = define::<guardrail::Spec>(guardrail::GUARDRAIL, "guardrails");
    definition.cluster_scoped = true;
    definition.make_status = Some(status_schema::<guardrail::Status>);
    definition.edited(|schema| {
        let fields = &mut schema["properties"]["spec"]["properties"];
        fields["rules"]["items"]["properties"]["kind"]["enum"] = kind_names();
        let mut floor = kinds::assistants().schema()["properties"]["spec"].take();
        floor["description"] = fields["assistant"]["description"].take();
        floor["properties"][EXTRA_FIELDS][RULES]["local"] = json!(true);
        each_schema(&mut floor, &mut keep_plain_values);
        fields["assistant"] = floor;
    })
}

/// Drops the fields that are not sent to Google as they are, with the rules about them.
fn keep_plain_values(node: &mut Map<String, Value>) {
    let Some(Value::Object(members)) = node.get_mut("properties") else {
        return;
    };
    let count = members.len();
    members
        .retain(|_, member| member[RULES]["local"] != true && member[RULES]["reference"].is_null());
    if members.len() < count {
        node.retain(|key, _| key != VALIDATIONS && key != "required");
    }
}

fn local(mut schema: Value) -> Value {
    schema[RULES]["local"] = json!(true);
    schema
}

fn common_fields(kind: Traits) -> Map<String, Value> {
    let mut fields = Map::new();
    for (name, schema) in entries(&schema_of::<Common>()["properties"]) {
        fields.insert(name.clone(), local(schema.clone()));
    }
    if matches!(kind.address.parents, [Parent::Location | Parent::UserStore]) {
        fields.shift_remove("collection");
    }
    let id = &mut fields["id"];
    let purpose = text(&id["description"]).to_owned();
    match kind.address.naming {
        _ if kind.is_import => drop(fields.shift_remove("id")),
        _ if kind.lists_members => {
            id["description"] = json!(
                "A name that only deop uses, and Google never sees. Defaults to metadata.name."
            );
        }
        Naming::Assigned(_) => {
            id["description"] = json!(format!(
                "{purpose} Google picks it, so set it only to adopt an existing resource."
            ));
        }
        Naming::Chosen {
            default: Some(default),
        } => {
            id["default"] = json!(default);
            id[RULES]["identity"] = json!(true);
        }
        Naming::Chosen { default: None } | Naming::OfItsCollection => {
            id["description"] = json!(format!("{purpose} Defaults to metadata.name."));
        }
        Naming::Singleton => drop(fields.shift_remove("id")),
    }
    fields
}

const IMMUTABLE: &str = "names the resource in Google, so it can't be changed, added or removed; undo the edit, or delete \
                          this object and apply a new one";

fn freeze_identity(spec: &mut Value) {
    let identity: Vec<_> = entries(&spec["properties"])
        .filter(|(_, schema)| schema[RULES]["identity"] == true)
        .map(|(name, _)| name.clone())
        .collect();
    for name in identity {
        let message = format!("{name} is immutable: it {IMMUTABLE}");
        let is_required = items(&spec["required"]).contains(&json!(name));
        let field = &mut spec["properties"][&name];
        let is_int_or_string = field.get("x-kubernetes-int-or-string").is_some();
        let same = |new: &str, old: &str| match is_int_or_string {
            true => format!("string({new}) == string({old})"),
            false => format!("{new} == {old}"),
        };
        // A rule on the field itself costs the API server less, but doesn't run when the field comes or goes.
        if is_required || field.get("default").is_some() {
            let rule = same("self", "oldSelf");
            add_rule(field, json!({"rule": rule, "message": message}));
        } else {
            let (new, old) = (format!("self.{name}"), format!("oldSelf.{name}"));
            let same = same(&new, &old);
            let rule = format!("has({new}) ? has({old}) && {same} : !has({old})");
            let rule = json!({"rule": rule, "message": message, "fieldPath": format!(".{name}")});
            add_rule(spec, rule);
        }
    }
}

/// These rules sit at the root, the only place that sees both the object's name and its status.
fn freeze_id(kind: Traits, root: &mut Value) {
    let immutable = format!("id is immutable: it {IMMUTABLE}");
    root["properties"]["metadata"] =
        json!({"type": "object", "properties": {"name": {"type": "string", "maxLength": 253}}});
    let mut add = |rule: &str, message: &str| {
        let rule = json!({"rule": rule, "message": message, "fieldPath": ".spec.id"});
        add_rule(root, rule);
    };
    match kind.address.naming {
        Naming::Assigned(_) => {
            let stays =
                "!has(oldSelf.spec.id) || has(self.spec.id) && self.spec.id == oldSelf.spec.id";
            add(stays, &immutable);
            add(
                "has(oldSelf.spec.id) || !has(self.spec.id) || !has(oldSelf.status) || !has(oldSelf.status.resourceName) \
                 || oldSelf.status.resourceName.endsWith('/' + self.spec.id)",
                "id is immutable: this object already has the resource in status.resourceName",
            );
        }
        Naming::Chosen { default: None } | Naming::OfItsCollection => {
            let id = |it: &str| format!("(has({it}.spec.id) ? {it}.spec.id : self.metadata.name)");
            add(&format!("{} == {}", id("self"), id("oldSelf")), &immutable);
            add(
                &format!("has(self.spec.id) || self.metadata.name.matches('{ID_PATTERN}')"),
                &format!("metadata.name is not a valid id in Google; set id to {ID_FORM}"),
            );
        }
        Naming::Chosen { .. } | Naming::Singleton => {}
    }
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let generator = settings.into_generator();
    let mut schema = generator.into_root_schema_for::<T>().to_value();
    each_schema(&mut schema, &mut make_structural);
    each_schema(&mut schema, &mut add_reference_rules);
    schema
}

/// Visits a schema and all below it, parents first.
pub fn each_schema(schema: &mut Value, visit: &mut dyn FnMut(&mut Map<String, Value>)) {
    let Some(node) = schema.as_object_mut() else {
        return;
    };
    visit(node);
    for (key, child) in node {
        match (key.as_str(), child) {
            ("properties", Value::Object(members)) => members
                .values_mut()
                .for_each(|member| each_schema(member, visit)),
            ("items" | "additionalProperties", child) => each_schema(child, visit),
            _ => {}
        }
    }
}

/// Turns what schemars writes into a structural schema, which has no nulls, with names in camelCase.
fn make_structural(node: &mut Map<String, Value>) {
    let says_nothing = |value: &Value| {
        matches!(value.to_string().as_str(), "null" | "false" | "[]") || value.is_object()
    };
    node.retain(|key, value| match key.as_str() {
        "$schema" | "title" | "format" | "uniqueItems" => false,
        "default" => !says_nothing(value),
        _ => true,
    });
    for (key, value) in node {
        match (key.as_str(), &mut *value) {
            ("type", Value::Array(types)) => *value = types[0].take(),
            ("enum", Value::Array(choices)) => choices.retain(|choice| !choice.is_null()),
            ("description", Value::String(words)) => *words = words.replace('\n', " "),
            ("required", Value::Array(names)) => names
                .iter_mut()
                .for_each(|name| *name = camel_case(text(name)).into()),
            ("properties", Value::Object(members)) => {
                let old = std::mem::take(members).into_iter();
                members.extend(old.map(|(name, member)| (camel_case(&name), member)));
            }
            _ => {}
        }
    }
}

/// A single value is either written or referenced, never both. Lists and maps may have both.
fn add_reference_rules(node: &mut Map<String, Value>) {
    let Some(properties) = node.get("properties").cloned() else {
        return;
    };
    for (reference, schema) in entries(&properties) {
        let Some(filled) = schema[RULES]["reference"]["fills"].as_str() else {
            continue;
        };
        let required = node.get_mut("required").and_then(Value::as_array_mut);
        let was_required =
            required.is_some_and(|names| names.extract_if(.., |name| name == filled).count() > 0);
        let is_single = schema["type"] != "array" && schema["additionalProperties"].is_null();
        let adds_to_a_list = properties[filled]["type"] == "array" && !was_required;
        if is_single && !adds_to_a_list && properties[filled][RULES]["secret"] != true {
            let pair = [filled, reference.as_str()];
            let mut validations = json!({VALIDATIONS: node.get(VALIDATIONS)});
            let rule = match was_required {
                true => field().exactly_one_of(&pair),
                false => field().at_most_one_of(&pair),
            };
            rule.apply(&mut validations);
            node.insert(VALIDATIONS.into(), validations[VALIDATIONS].take());
        }
    }
    node.retain(|key, value| key != "required" || !items(value).is_empty());
}
