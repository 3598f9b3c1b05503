//! For every kind, each value that Google can show is written or named.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::values::fields_of;
use crate::model::resource::Kind;
use crate::model::schema::FieldSchema;
use crate::model::schema::field_schema::{EXTRA_FIELDS, FREE};
use crate::model::{json, kinds};
use crate::reconcile::diff::Wiring;

/// The type of each field of each of Google's messages.
type Discovery = HashMap<String, HashMap<String, String>>;

const FUTURE_FIELD: &str = "aFieldOfTomorrow";
const DEEPEST: usize = 8;

/// Makes a resource with every field of Google's, every field of deop's, and a field that neither knows in each message.
struct Maker<'a> {
    discovery: &'a Discovery,
    /// The path of each value, the value, and whether it is secret.
    values: Vec<(String, Value, bool)>,
    outputs: Vec<String>,
}

impl Maker<'_> {
    fn value(&mut self, r#type: &str, schema: &FieldSchema, path: &str, is_secret: bool) -> Value {
        let is_secret = is_secret || schema.rules.secret || schema.rules.sensitive;
        if r#type.starts_with("[]") || schema.items.is_some() {
            let item = r#type.strip_prefix("[]").unwrap_or_default();
            return json!([self.value(item, schema.item(), &format!("{path}[]"), is_secret)]);
        }
        if r#type.starts_with("{}") || schema.values.is_some() || schema.is_free_form() {
            let inner = r#type.strip_prefix("{}").unwrap_or_default();
            let member = schema.member("key").unwrap_or(&FREE);
            return json!({"key": self.value(inner, member, &format!("{path}.key"), is_secret)});
        }
        let is_message = self.discovery.contains_key(r#type) || schema.is_message();
        if is_message && path.split('.').count() < DEEPEST {
            return self.message(r#type, schema, &format!("{path}."), is_secret);
        }
        let value = json!(format!("value {} ends", self.values.len()));
        self.values.push((path.into(), value.clone(), is_secret));
        value
    }

    fn message(
        &mut self,
        name: &str,
        schema: &FieldSchema,
        prefix: &str,
        is_secret: bool,
    ) -> Value {
        let mut types = self.discovery.get(name).cloned().unwrap_or_default();
        let modelled = schema.properties.iter().filter(|(field, member)| {
            member.is_sent() && !member.rules.answer_agent && *field != EXTRA_FIELDS
        });
        for field in modelled.map(|(field, _)| &**field).chain([FUTURE_FIELD]) {
            types.entry(field.into()).or_default();
        }
        let mut fields = Map::new();
        for (field, r#type) in types {
            let path = format!("{prefix}{field}");
            let member = schema.member(&field).filter(|it| it.is_sent());
            let value = if r#type.starts_with("output:") && member.is_none() {
                self.outputs.push(path);
                json!("output")
            } else {
                self.value(&r#type, member.unwrap_or(&FREE), &path, is_secret)
            };
            fields.insert(field, value);
        }
        fields.into()
    }
}

fn message_of(kind: &Kind) -> &'static str {
    match kind.address.collection() {
        "engines" => "Engine",
        "templates" => "Template",
        _ => kind.name,
    }
}

fn wiring() -> Wiring {
    Wiring {
        answer_agent_path: "engineConfig.answerAgent".into(),
    }
}

fn is_within(path: &str, above: &str) -> bool {
    path.strip_prefix(above)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

#[test]
fn every_value_is_written_or_named_and_no_secret_is_written() {
    let discovery = serde_json::from_str(include_str!("../../emulator/discovery.json")).unwrap();
    // Google's document calls these writable, and yet it sets them.
    let filled_in = [
        "documentProcessingConfig.name",
        "identityScheduleConfig.nextSyncTime",
    ];
    for kind in kinds::ALL.iter() {
        let mut maker = Maker {
            discovery: &discovery,
            values: Vec::new(),
            outputs: Vec::new(),
        };
        let mut resource = maker.message(message_of(kind), kind.spec(), "", false);
        for (field, schema) in &kind.spec().properties {
            if schema.rules.answer_agent {
                let value = maker.value("", schema, field, false);
                json::set(&mut resource, &wiring().place(field, schema), value);
            }
        }
        let (fields, left_out) = fields_of(kind, &wiring(), &resource);
        let written = json!(fields).to_string();
        let named: Vec<_> = left_out.0.values().flatten().collect();
        for (path, value, is_secret) in &maker.values {
            let top = path.split(['.', '[']).next().unwrap();
            let is_googles =
                kind.sets_itself(top) || filled_in.iter().any(|it| is_within(path, it));
            let is_written = written.contains(&value.to_string());
            let is_named = named.iter().any(|above| is_within(path, above));
            assert!(
                is_written || is_named || is_googles,
                "{kind:?} loses {path}"
            );
            assert!(!(is_written && is_named), "{kind:?} has {path} after all");
            assert!(!(is_written && *is_secret), "{kind:?} leaks {path}");
            let is_json_form = path.contains("json") && path.ends_with("Params");
            assert!(!(is_written && is_json_form), "{kind:?} leaks {path}");
        }
        for path in &maker.outputs {
            assert!(!named.contains(&path), "{kind:?} names the output {path}");
        }
    }
}

#[test]
fn an_empty_message_or_a_false_that_google_shows_is_named() {
    let agent = json!({"lowCodeAgentDefinition": {}, "isPinned": false, "tags": []});
    let (_, left_out) = fields_of(kinds::named("Agent").unwrap(), &wiring(), &agent);
    let named: Vec<_> = left_out.0.values().flatten().collect();
    assert_eq!(named, ["isPinned", "lowCodeAgentDefinition"]);
}
