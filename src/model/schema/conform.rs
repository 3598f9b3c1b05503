//! Checks a value against a [`FieldSchema`] as the API server does, but reports every error with its fix.

use serde_json::{Number, Value};

use crate::model::json::{Key, Path, entries, items};
use crate::model::schema::field_schema::FREE;
use crate::model::schema::{FieldSchema, Type};
use crate::model::text::{camel_case, nearest, shorten};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Invalid,
    UnknownField,
    Warning,
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub class: Class,
    pub path: Path,
    pub message: String,
}

/// The most that are reported of each class.
pub const MAX_DIAGNOSTICS: usize = 100;

/// Also drops nulls and fills defaults, which the API server does first.
pub fn conform(schema: &FieldSchema, value: &mut Value, path: &Path) -> Vec<Diagnostic> {
    let mut checker = Checker {
        all: Vec::new(),
        counts: [0; 3],
        path: path.clone(),
    };
    checker.visit(schema, value);
    checker.all
}

/// Whether a list at any depth has more items than its schema allows.
pub fn has_a_long_list(schema: &FieldSchema, value: &Value) -> bool {
    let mut members = entries(value).filter_map(|(key, it)| Some((schema.member(key)?, it)));
    let items = items(value);
    schema.max_size.is_some_and(|max| items.len() > max)
        || items.iter().any(|it| has_a_long_list(schema.item(), it))
        || members.any(|(schema, member)| has_a_long_list(schema, member))
}

struct Checker {
    all: Vec<Diagnostic>,
    /// By class.
    counts: [usize; 3],
    /// Of the value that is being visited.
    path: Path,
}

impl Checker {
    fn add(&mut self, class: Class, message: impl FnOnce() -> String) {
        self.counts[class as usize] += 1;
        if self.counts[class as usize] <= MAX_DIAGNOSTICS {
            self.all.push(Diagnostic {
                class,
                path: self.path.clone(),
                message: message(),
            });
        }
    }

    fn at(&mut self, key: Key, action: impl FnOnce(&mut Self)) {
        self.path.0.push(key);
        action(self);
        self.path.0.pop();
    }

    fn visit(&mut self, schema: &FieldSchema, value: &mut Value) {
        if let Some(advice) = &schema.rules.deprecated {
            self.add(Class::Warning, || format!("is deprecated; {advice}"));
        }
        if let Some((risky, warning)) = &schema.rules.risky
            && value == risky
        {
            self.add(Class::Warning, || warning.clone());
        }
        // kubectl sends 10.0 as 10.
        let float = value.as_f64().filter(|_| value.is_f64());
        if let Some(whole) = float.filter(|n| n.fract() == 0.0 && n.abs() < 9e15) {
            *value = (whole as i64).into();
        }
        let error = match (schema.r#type, &mut *value) {
            (None, _) if !schema.int_or_string => None,
            (None | Some(Type::String), Value::String(text)) => text_error(schema, text),
            (None | Some(Type::Integer), Value::Number(n)) if n.is_i64() => range_error(schema, n),
            (Some(Type::Number), Value::Number(n)) => range_error(schema, n),
            (Some(Type::Boolean), Value::Bool(_)) => None,
            (Some(Type::Array), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.at(Key::Index(index), |it| it.visit(schema.item(), item));
                }
                size_error(schema, items.len(), "items")
            }
            (Some(Type::Object), Value::Object(map)) => {
                self.visit_object(schema, map);
                size_error(schema, map.len(), "entries")
            }
            (expected, found) => Some(type_error(expected, found)),
        };
        if let Some(message) = error {
            self.add(Class::Invalid, || message);
        }
    }

    fn visit_object(&mut self, schema: &FieldSchema, map: &mut serde_json::Map<String, Value>) {
        map.retain(|key, value| !value.is_null() || schema.member(key).is_none());
        for (key, value) in map.iter_mut() {
            self.at(Key::Field(key.clone()), |it| {
                match schema.member(key).filter(|member| !member.rules.secret) {
                    Some(member) => it.visit(member, value),
                    None if schema.is_message() => {
                        it.add(Class::UnknownField, || unknown(schema, key))
                    }
                    None => it.visit(&FREE, value),
                }
            });
        }
        for (name, member) in &schema.properties {
            if let Some(default) = &member.default {
                map.entry(name).or_insert_with(|| default.clone());
            }
        }
        for name in schema.required.iter().filter(|it| !map.contains_key(*it)) {
            let purpose = schema.member(name).map_or("", |member| &member.description);
            self.at(Key::Field(name.clone()), |it| {
                it.add(Class::Invalid, || format!("is required; add it. {purpose}"))
            });
        }
    }
}

fn unknown(schema: &FieldSchema, key: &str) -> String {
    let camel = camel_case(key);
    let names = || schema.visible().map(|(name, _)| name.as_str());
    let mut fields = schema.visible();
    let parent = fields.find(|(_, it)| it.properties.contains_key(&camel));
    if schema.member(&camel).is_some_and(|it| it.rules.secret) {
        format!("can't be written in a manifest; put it in a Secret and use {camel}Ref")
    } else if names().any(|name| name == camel) {
        format!("unknown field; names are camelCase, so write {camel}")
    } else if let Some(near) = nearest(&camel, names()) {
        format!("unknown field; did you mean {near}?")
    } else if let Some((parent, _)) = parent {
        format!("unknown field here; it belongs under {parent}")
    } else {
        let names = Vec::from_iter(names()).join(", ");
        format!("unknown field; the fields here are {names}")
    }
}

pub fn text_error(schema: &FieldSchema, text: &str) -> Option<String> {
    let quoted = || format!("{:?}", shorten(text, 80));
    if !schema.choices.is_empty() && !schema.choices.iter().any(|choice| choice == text) {
        let guess = nearest(text, schema.choices.iter().map(String::as_str));
        let guess = guess.map_or(String::new(), |near| format!(" (did you mean {near}?)"));
        let (text, choices) = (quoted(), schema.choices.join(", "));
        return Some(format!(
            "{text} is not allowed{guess}; use one of {choices}"
        ));
    }
    size_error(schema, text.chars().count(), "characters").or_else(|| {
        let form = schema.rules.form.as_ref().or(schema.pattern.as_ref())?;
        (!schema.matches(text)).then(|| format!("{} is not valid; use {form}", quoted()))
    })
}

fn size_error(schema: &FieldSchema, size: usize, unit: &str) -> Option<String> {
    match (schema.min_size, schema.max_size) {
        (Some(1), _) if size == 0 => Some("must not be empty; give it a value".into()),
        (Some(min), _) if size < min => Some(format!("has {size} {unit}; it needs at least {min}")),
        (_, Some(max)) if size > max => Some(format!("has {size} {unit}; cut it to at most {max}")),
        _ => None,
    }
}

fn range_error(schema: &FieldSchema, number: &Number) -> Option<String> {
    let number = number.as_f64()?;
    match (schema.minimum, schema.maximum) {
        (Some(min), _) if number < min => Some(format!("is {number}; use at least {min}")),
        (_, Some(max)) if number > max => Some(format!("is {number}; use at most {max}")),
        _ => None,
    }
}

fn type_error(expected: Option<Type>, found: &Value) -> String {
    let fix = match (expected, found) {
        (None | Some(Type::String), Value::Bool(_)) => {
            "YAML reads a bare no, yes, on, off, true or false as a boolean, so quote it, as in \"no\""
        }
        (None | Some(Type::String), Value::Number(_)) => "quote it",
        (Some(Type::Boolean), _) => "write true or false, without quotes",
        (Some(Type::Integer | Type::Number), Value::String(_)) => "write digits without quotes",
        (Some(Type::Array), _) => "write [...], or start each item with '- '",
        (_, Value::Null) => "give it a value or remove it",
        (Some(Type::String), Value::Object(_)) => {
            "quote text that holds ': ' or starts with '{', or use a '|' block"
        }
        _ => "check its value and indentation",
    };
    let expected = match expected {
        None => "a string or a whole number",
        Some(Type::Object) => "a mapping",
        Some(Type::Array) => "a list",
        Some(Type::String) => "a string",
        Some(Type::Integer) => "a whole number",
        Some(Type::Number) => "a number",
        Some(Type::Boolean) => "a boolean",
    };
    let found = match found {
        Value::Null => "empty",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a mapping",
    };
    format!("must be {expected} but is {found}; {fix}")
}
