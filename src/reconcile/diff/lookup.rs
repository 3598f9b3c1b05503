//! Finds the item of a list that means the same as a value, without comparing it with each.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::model::json::text;
use crate::model::schema::{FieldSchema, Type};

pub struct Lookup<'a> {
    schema: &'a FieldSchema,
    exact: HashSet<&'a Value>,
    by_label: HashMap<&'a str, Vec<&'a Value>>,
}

impl<'a> Lookup<'a> {
    /// `schema` is that of one item.
    pub fn new(schema: &'a FieldSchema, items: &'a [Value]) -> Self {
        let mut lookup = Self {
            schema,
            exact: HashSet::new(),
            by_label: HashMap::new(),
        };
        items.iter().for_each(|item| lookup.add(item));
        lookup
    }

    pub fn add(&mut self, item: &'a Value) {
        if self.exact.insert(item) {
            let label = label(self.schema, item);
            self.by_label.entry(label).or_default().push(item);
        }
    }

    /// `is_same` is called only for the items that could match.
    pub fn has(&self, value: &Value, is_same: impl FnMut(&Value) -> bool) -> bool {
        let alike = self.by_label.get(label(self.schema, value));
        self.exact.contains(value) || alike.into_iter().flatten().copied().any(is_same)
    }
}

/// Text that two values share if they mean the same: the value itself, or a message's first required text.
fn label<'v>(schema: &FieldSchema, value: &'v Value) -> &'v str {
    let is_compared_as_text = |schema: &FieldSchema| {
        let rules = &schema.rules;
        let is_special =
            rules.secret || rules.json_text || rules.server_filled || rules.assumed.is_some();
        schema.r#type == Some(Type::String) && schema.choices.is_empty() && !is_special
    };
    let mut required = schema.required.iter();
    let text = match required.find(|name| schema.member(name).is_some_and(is_compared_as_text)) {
        Some(name) => text(&value[name]),
        None if is_compared_as_text(schema) => text(value),
        None => "",
    };
    below_project(text).unwrap_or(text)
}

/// The part of a resource name that doesn't depend on how its project is spelled.
pub fn below_project(name: &str) -> Option<&str> {
    Some(name.strip_prefix("projects/")?.split_once('/')?.1)
}
