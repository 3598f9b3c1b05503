//! Whether Google's value means the same as the manifest's.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use serde_json::Value;

use super::lookup::{Lookup, below_project};
use crate::model::json::entries;
use crate::model::resource::Projects;
use crate::model::resource::name::is_project;
use crate::model::resource::projects::is_number;
use crate::model::schema::field_schema::FREE;
use crate::model::schema::{FieldSchema, Type};
use crate::model::text::camel_case;

pub struct Comparison<'a> {
    projects: &'a Projects,
    /// Also counts the parts that only Google has as differences. That is right just after an edit, which may have
    /// removed them.
    pub strict: bool,
    /// Project ids whose numbers would settle a difference.
    pub unsure: BTreeSet<String>,
}

/// Whether Google would leave this value out of a reply.
pub fn is_zero(schema: &FieldSchema, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => {
            text.is_empty() || (may_be_enum(schema) && text.ends_with("_UNSPECIFIED"))
        }
        Value::Array(items) => items.is_empty(),
        Value::Object(_) if schema.rules.presence => false,
        Value::Object(map) => map
            .iter()
            .all(|(key, value)| is_zero(schema.member(key).unwrap_or(&FREE), value)),
    }
}

fn may_be_enum(schema: &FieldSchema) -> bool {
    schema.r#type.is_none() || !schema.choices.is_empty()
}

/// The value, or what Google assumes if it is not set.
fn effective<'a>(schema: &'a FieldSchema, value: &'a Value) -> &'a Value {
    let is_unset = value.is_null() || (value.is_string() && is_zero(schema, value));
    let assumed = schema.rules.assumed.as_ref().filter(|_| is_unset);
    assumed.unwrap_or(value)
}

impl<'a> Comparison<'a> {
    pub fn new(projects: &'a Projects) -> Self {
        Self {
            projects,
            strict: false,
            unsure: BTreeSet::new(),
        }
    }

    pub fn same(&mut self, schema: &FieldSchema, desired: &Value, live: &Value) -> bool {
        if schema.rules.secret {
            return true;
        }
        let (desired, live) = (effective(schema, desired), effective(schema, live));
        if schema.rules.presence && desired.is_null() != live.is_null() {
            return false;
        }
        let may_be_filled = schema.rules.server_filled && !desired.is_boolean() && !self.strict;
        if may_be_filled && is_zero(schema, desired) {
            return true;
        }
        match (desired, live) {
            (Value::Object(_), Value::Object(_) | Value::Null)
            | (Value::Null, Value::Object(_)) => self.same_object(schema, desired, live),
            _ if is_zero(schema, desired) || is_zero(schema, live) => {
                is_zero(schema, desired) && is_zero(schema, live)
            }
            (Value::Array(desired), Value::Array(live)) => self.same_list(schema, desired, live),
            (Value::String(desired), Value::String(live)) if schema.rules.json_text => {
                let parse = |text: &str| serde_json::from_str::<Value>(text).ok();
                desired == live
                    || parse(desired).is_some_and(|desired| Some(desired) == parse(live))
            }
            (Value::String(desired), Value::String(live)) => self.same_text(desired, live),
            // Google writes 64-bit numbers as strings.
            (Value::Number(number), Value::String(text))
            | (Value::String(text), Value::Number(number)) => number.to_string() == *text,
            // Google's floats have 32 bits.
            (Value::Number(one), Value::Number(other)) if schema.r#type == Some(Type::Number) => {
                one.as_f64().map(|one| one as f32) == other.as_f64().map(|other| other as f32)
            }
            (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
                one.as_f64() == other.as_f64()
            }
            _ => desired == live,
        }
    }

    fn same_list(&mut self, schema: &FieldSchema, desired: &[Value], live: &[Value]) -> bool {
        let item = schema.item();
        let own: Vec<_>;
        let mut live = live;
        if let Some(key) = schema.rules.merge.append_only_key() {
            let is_desired = |live: &&Value| desired.iter().any(|it| it[key] == live[key]);
            own = live.iter().filter(is_desired).cloned().collect();
            live = &own;
        }
        if !schema.rules.unordered {
            let mut pairs = desired.iter().zip(live);
            return desired.len() == live.len() && pairs.all(|(a, b)| self.same(item, a, b));
        }
        let (in_desired, in_live) = (Lookup::new(item, desired), Lookup::new(item, live));
        let (mut desired, mut live) = (desired.iter(), live.iter());
        desired.all(|desired| in_live.has(desired, |live| self.same(item, desired, live)))
            && live.all(|live| in_desired.has(live, |desired| self.same(item, desired, live)))
    }

    fn same_object(&mut self, schema: &FieldSchema, desired: &Value, live: &Value) -> bool {
        let mut unmatched: IndexMap<_, _> = entries(live).collect();
        let mut names = HashMap::<_, Vec<_>>::new();
        for (name, _) in entries(live) {
            if let Some(rest) = below_project(name) {
                names.entry(rest).or_default().push(name);
            }
        }
        for (key, desired) in entries(desired) {
            let live = unmatched
                .swap_remove(key)
                // Google takes snake_case in free-form values, and answers in camelCase.
                .or_else(|| {
                    unmatched.swap_remove(&schema.r#type.is_none().then(|| camel_case(key))?)
                })
                .or_else(|| {
                    let mut alike = names.get(below_project(key)?)?.iter();
                    let name = alike
                        .find(|name| unmatched.contains_key(**name) && self.same_text(key, name))?;
                    unmatched.swap_remove(*name)
                })
                .unwrap_or(&Value::Null);
            if !self.same(schema.member(key).unwrap_or(&FREE), desired, live) {
                return false;
            }
        }
        unmatched
            .into_iter()
            .all(|(key, live)| match schema.member(key) {
                // A key that has left a map must go, even if its value is empty.
                Some(_) if self.strict && schema.values.is_some() => false,
                Some(member) => self.same(member, &Value::Null, live),
                None => (!self.strict && !desired.is_null()) || is_zero(&FREE, live),
            })
    }

    /// Resource names are the same whether they spell the project by id or by number.
    fn same_text(&mut self, desired: &str, live: &str) -> bool {
        fn parts(name: &str) -> Option<(&str, &str)> {
            let (project, rest) = name.strip_prefix("projects/")?.split_once('/')?;
            is_project(project).then_some((project, rest))
        }
        let Some(((one, rest), (other, other_rest))) = parts(desired).zip(parts(live)) else {
            return desired == live;
        };
        rest == other_rest
            && self.projects.same(one, other).unwrap_or_else(|| {
                let id = if is_number(one) { other } else { one };
                self.unsure.insert(id.into());
                false
            })
    }
}
