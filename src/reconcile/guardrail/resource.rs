//! What a rule sees as `resource`: its type, and its value.
//!
//! A manifest and a read can spell one resource differently. Both are brought into the form that Google would hold, so
//! that a rule gives one answer before a write and after it.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Map, Value};

use super::cel::Type;
use crate::model::json::{self, entries, segments, text};
use crate::model::kinds;
use crate::model::resource::policy::member_key;
use crate::model::resource::seats::{self, LICENSE_CONFIG, OTHER_USERS};
use crate::model::resource::{Kind, Live};
use crate::model::schema::FieldSchema;
use crate::model::schema::field::FieldRules;
use crate::model::schema::field_schema::{self, EXTRA_FIELDS, FREE};
use crate::model::text::camel_case;
use crate::reconcile::diff::{Field, Wiring, is_zero};
use crate::reconcile::lifecycle::{CachedObject, View};

pub fn type_of(kind: &'static Kind, wiring: &Wiring) -> Type {
    let mut fields = BTreeMap::new();
    for name in kind.output_only {
        // A data store's cmekConfig is a whole CmekConfig.
        let mut all = kinds::ALL.iter();
        let embedded = all.find(|it| it.name.eq_ignore_ascii_case(name));
        let r#type = embedded.map_or(Type::Dyn, |it| type_of(it, wiring));
        fields.insert(name.to_string(), r#type);
    }
    let mut texts = vec!["name", "createTime", "updateTime"];
    texts.extend(kind.marker.map(|(name, _)| name));
    if kind.is_iam_binding() {
        texts.push("role");
        fields.insert("isConditional".into(), Type::Bool);
    }
    texts.extend(kind.gives_seats().then_some(LICENSE_CONFIG));
    fields.extend(texts.into_iter().map(|name| (name.into(), Type::String)));
    for (name, schema) in sent_fields(kind.spec()) {
        let place = wiring.place(name, schema);
        let inside = |inner, name: &String| {
            Type::Object(Rc::new([(name.clone(), inner)].into()), Type::Dyn.into())
        };
        let r#type = place[1..].iter().rfold(type_of_field(schema), inside);
        fields.insert(place[0].clone(), r#type);
    }
    if let Some(members) = kind.members() {
        fields.insert(members.field().into(), Type::List(Type::Member.into()));
    }
    object(fields, kind.spec())
}

fn object(fields: BTreeMap<String, Type>, schema: &FieldSchema) -> Type {
    Type::Object(fields.into(), type_of_field(schema.extra_field()).into())
}

fn sent_fields(schema: &FieldSchema) -> impl Iterator<Item = (&String, &FieldSchema)> {
    let all = schema.properties.iter();
    all.filter(|(name, field)| field.is_sent() && *name != EXTRA_FIELDS)
}

fn is_secret(schema: &FieldSchema) -> bool {
    schema.rules.secret || schema.rules.sensitive
}

fn type_of_field(schema: &'static FieldSchema) -> Type {
    use field_schema::Type as Json;
    match schema.r#type {
        _ if is_secret(schema) => Type::Secret,
        Some(Json::Boolean) => Type::Bool,
        Some(Json::Integer) => Type::Int,
        Some(Json::Number) => Type::Double,
        Some(Json::String) if schema.choices.is_empty() => Type::String,
        Some(Json::String) => Type::Enum(&schema.choices),
        Some(Json::Array) => Type::List(type_of_field(schema.item()).into()),
        Some(Json::Object) if let Some(values) = &schema.values => {
            Type::Map(type_of_field(values).into())
        }
        _ if schema.is_message() => {
            let fields = sent_fields(schema).map(|(name, it)| (name.clone(), type_of_field(it)));
            object(fields.collect(), schema)
        }
        _ => Type::Dyn,
    }
}

/// Google never shows some values, such as a connector's key. If an object has sent them, they are taken from that.
pub fn with_unshown_values(view: View, kind: &'static Kind, mut live: Live) -> Live {
    let is_its_own = |it: &&CachedObject| {
        it.holds() && view.projects.same(it.project(), live.name.project()) == Some(true)
    };
    let Some(cached) = view.cache.at(&live.name).into_iter().find(is_its_own) else {
        return live;
    };
    let spec = cached.object.spec().unwrap_or_default();
    let status = cached.object.status();
    for (field, value) in Field::all_in(kind, &view.settings.wiring, &spec) {
        let was_sent = status.applied_digests.get(&field.path) == Some(&json::digest(value))
            && !status.never_sent.contains(&field.path);
        if field.write_only && was_sent {
            json::set(&mut live.fields, &field.wire, value.clone());
        }
    }
    live
}

/// Without secrets, and without the empty values that Google leaves out.
pub fn as_held(kind: &Kind, resource: &Value) -> Value {
    let mut held = message(kind.spec(), resource);
    // These hold no parameters, even in a kind whose other unmodelled fields may.
    let own = entries(resource).filter(|(name, _)| kind.is_output_only(name));
    held.extend(own.filter_map(|(name, value)| Some((name.clone(), field(&FREE, value)?))));
    let mut held = Value::from(held);
    for (name, schema) in &kind.spec().properties {
        // Google takes it in one place, and shows it in another.
        let Some(returned_at) = schema.rules.returned_at.as_deref().map(segments) else {
            continue;
        };
        let returned = json::get(&held, &returned_at).cloned();
        let is_document = schema.rules.is_document();
        match (held.get(name).cloned(), returned) {
            (Some(value), None) if !is_document => json::set(&mut held, &returned_at, value),
            (None, Some(Value::String(document))) if is_document => {
                held[name] = serde_json::from_str(&document).unwrap_or_default();
            }
            (None, Some(document)) if is_document => held[name] = document.to_string().into(),
            (None, Some(value)) => held[name] = value,
            _ => {}
        }
    }
    if kind.is_iam_binding() {
        let members = json::items(&resource["members"]).iter();
        held["members"] = members.map(|member| member_key(text(member))).collect();
        json::remove(&mut held, &["policy".into()]);
    }
    if kind.gives_seats() {
        let users = json::items(&resource["users"]).iter();
        held["users"] = users.map(|user| seats::spelling(text(user))).collect();
        json::remove(&mut held, &[OTHER_USERS.into()]);
    }
    held
}

fn message(schema: &FieldSchema, value: &Value) -> Map<String, Value> {
    let mut held = Map::new();
    for (name, value) in entries(value) {
        // Google takes snake_case too, and answers in camelCase.
        let name = if name.contains('_') && !name.contains('/') {
            camel_case(name)
        } else {
            name.clone()
        };
        let schema = schema.member(&name).unwrap_or(schema.extra_field());
        held.extend(field(schema, value).map(|value| (name, value)));
    }
    // A switch that is on by default would otherwise look as if it were off.
    for name in schema.fields_with(is_on_by_default) {
        held.entry(name).or_insert(true.into());
    }
    held
}

fn is_on_by_default(rules: &FieldRules) -> bool {
    rules.assumed == Some(Value::Bool(true))
}

/// `None` if Google would leave it out.
fn field(schema: &FieldSchema, value: &Value) -> Option<Value> {
    let held = item(schema, value);
    let is_empty = match &held {
        Value::Object(members) => members.is_empty() && !schema.rules.presence,
        Value::Bool(false) => !is_on_by_default(&schema.rules),
        other => is_zero(schema, other),
    };
    (!is_empty && !is_secret(schema)).then_some(held)
}

/// An item of a list, or a value of a map, stays even if it is empty.
fn item(schema: &FieldSchema, value: &Value) -> Value {
    use field_schema::Type as Json;
    match (value, schema.r#type) {
        _ if schema.is_free_form() => value.clone(),
        (Value::Array(items), _) => items.iter().map(|it| item(schema.item(), it)).collect(),
        (Value::Object(members), _) if let Some(values) = &schema.values => members
            .iter()
            .map(|(key, it)| (key.clone(), item(values, it)))
            .collect(),
        (Value::Object(_), _) => message(schema, value).into(),
        (Value::Number(number), Some(Json::Number)) => number.as_f64().into(),
        // Google writes 64-bit numbers as strings.
        (Value::String(digits), Some(Json::Integer)) => digits.parse::<i64>().ok().into(),
        _ => value.clone(),
    }
}
