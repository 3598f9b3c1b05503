//! Reads bodies as protobuf's JSON parser does. `discovery.json` comes from `scripts/emulator_schema.py`;
//! `pages.json` adds the fields that only Google's web pages name.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::error::Refusal;
use super::settings::Settings;

type Table = HashMap<String, HashMap<String, String>>;

/// The only fields of an Assistant outside v1alpha.
const STABLE_ASSISTANT_FIELDS: &str = "name displayName description generationConfig webGroundingType defaultWebGroundingToggleOff enabledTools customerPolicy createTime updateTime";

pub const ONE_OFS: [&[&str]; 8] = [
    &["jsonData", "structData"],
    &["uri", "rawBytes"],
    &["gcsSource", "bigquerySource", "inlineSource"],
    &["jsonSchema", "structSchema"],
    &[
        "adkAgentDefinition",
        "a2aAgentDefinition",
        "dialogflowAgentDefinition",
        "managedAgentDefinition",
    ],
    &["uri", "content"],
    &["vertexAiSdkAgentConnectionInfo", "httpAgentConnectionInfo"],
    &[
        "digitalParsingConfig",
        "layoutParsingConfig",
        "ocrParsingConfig",
    ],
];

pub struct Schema {
    table: Table,
    dropped: Vec<String>,
}

pub fn camel_case(name: &str) -> String {
    let mut upper = false;
    let letter = |c: char| {
        let was = std::mem::replace(&mut upper, c == '_');
        (c != '_').then(|| if was { c.to_ascii_uppercase() } else { c })
    };
    name.chars().filter_map(letter).collect()
}

pub fn snake_case(name: &str) -> String {
    name.chars()
        .map(|c| {
            if c.is_ascii_uppercase() {
                format!("_{}", c.to_ascii_lowercase())
            } else {
                c.into()
            }
        })
        .collect()
}

pub fn in_version(message: &str, field: &str, version: &str) -> bool {
    message != "Assistant"
        || version == "v1alpha"
        || STABLE_ASSISTANT_FIELDS.split(' ').any(|name| name == field)
}

impl Schema {
    pub fn new(settings: &Settings) -> Self {
        let mut table = Table::new();
        for source in [include_str!("discovery.json"), include_str!("pages.json")] {
            for (message, fields) in
                serde_json::from_str::<Table>(source).expect("the tables are JSON")
            {
                table.entry(message).or_default().extend(fields);
            }
        }
        let mut add = |message: &str, field: &str, r#type: &str| {
            table
                .entry(message.into())
                .or_default()
                .insert(field.into(), r#type.into())
        };
        if settings.ai_mode_allowlisted {
            let (mut message, mut fields) = (
                "Engine".to_owned(),
                settings.answer_agent_path.split('.').peekable(),
            );
            while let Some(field) = fields.next() {
                let inner = if fields.peek().is_some() {
                    format!("{message}.{field}")
                } else {
                    "AnswerAgent".into()
                };
                add(&message, field, &inner);
                message = inner;
            }
        }
        for (place, r#type) in &settings.more_fields {
            place
                .split_once('.')
                .map(|(message, field)| add(message, field, r#type));
        }
        for fields in table.values_mut().filter(|_| !settings.drop_hidden_fields) {
            fields.retain(|field, _| !settings.hidden_fields.contains(field));
        }
        Self {
            table,
            dropped: settings.hidden_fields.clone(),
        }
    }

    pub fn field(&self, message: &str, name: &str) -> Option<&str> {
        self.table.get(message)?.get(name).map(String::as_str)
    }

    pub fn writable(&self, message: &str) -> Vec<String> {
        self.table[message]
            .iter()
            .filter(|(name, r#type)| *name != "name" && !r#type.starts_with("output:"))
            .map(|(name, _)| name.clone())
            .collect()
    }

    /// Checks a body, and returns it as Google would hold it: camelCase, enums by name, and no defaults.
    pub fn read(&self, message: &str, body: &Value, version: &str) -> Result<Value, Refusal> {
        self.value(
            message,
            body,
            snake_case(message).trim_start_matches('_'),
            version,
        )
    }

    fn value(
        &self,
        r#type: &str,
        value: &Value,
        at: &str,
        version: &str,
    ) -> Result<Value, Refusal> {
        let wrong = || {
            Refusal::invalid(format!(
                "Invalid value at '{at}' ({}), {value}",
                r#type.split(':').next().unwrap_or_default()
            ))
        };
        if let Some(item) = r#type.strip_prefix("[]") {
            let items = value.as_array().ok_or_else(wrong)?.iter().enumerate();
            return items
                .map(|(index, value)| self.value(item, value, &format!("{at}[{index}]"), version))
                .collect();
        }
        if let Some(item) = r#type.strip_prefix("{}") {
            let entries = value.as_object().ok_or_else(wrong)?.iter();
            return entries
                .map(|(key, value)| Ok((key.clone(), self.value(item, value, at, version)?)))
                .collect();
        }
        if let Some(names) = r#type.strip_prefix("enum:") {
            let found = names
                .split(',')
                .enumerate()
                .find(|(number, name)| value == name || value == number);
            return found.map(|(_, name)| name.into()).ok_or_else(wrong);
        }
        let whole = || value.as_i64().or_else(|| value.as_str()?.parse().ok());
        match r#type {
            "any" => Some(value.clone()),
            "string" => value.as_str().map(Value::from),
            "boolean" => value.as_bool().map(Value::from),
            "number" => value.as_f64().map(Value::from),
            "integer" => whole()
                .and_then(|number| i32::try_from(number).ok())
                .map(Value::from),
            "int64" => whole().map(|number| number.to_string().into()),
            message => {
                return self.message(message, value.as_object().ok_or_else(wrong)?, at, version);
            }
        }
        .ok_or_else(wrong)
    }

    fn message(
        &self,
        message: &str,
        fields: &Map<String, Value>,
        at: &str,
        version: &str,
    ) -> Result<Value, Refusal> {
        let mut out = Map::new();
        for (written, value) in fields {
            let name = camel_case(written);
            let r#type =
                self.field(message, &name).filter(|_| in_version(message, &name, version)).ok_or_else(|| {
                    Refusal::invalid(format!(
                        "Invalid JSON payload received. Unknown name \"{written}\" at '{at}': Cannot find field."
                    ))
                })?;
            if value.is_null() || r#type.starts_with("output:") || self.dropped.contains(&name) {
                continue;
            }
            let value = self.value(
                r#type,
                value,
                &format!("{at}.{}", snake_case(&name)),
                version,
            )?;
            let is_default = match &value {
                Value::Bool(flag) => !flag && name != "knowledgeCatalogEnabled",
                Value::Number(number) => number.as_f64() == Some(0.0),
                Value::String(text) => {
                    text.is_empty()
                        || r#type
                            .strip_prefix("enum:")
                            .and_then(|names| names.split(',').next())
                            == Some(text)
                }
                Value::Array(items) => items.is_empty(),
                other => r#type.starts_with("{}") && other.as_object().is_some_and(Map::is_empty),
            };
            if !is_default {
                out.insert(name, value);
            }
        }
        match ONE_OFS.iter().any(|group| {
            group
                .iter()
                .filter(|member| out.contains_key(**member))
                .count()
                > 1
        }) {
            true => Err(Refusal::invalid(format!(
                "Invalid value at '{at}' (oneof), oneof field is already set."
            ))),
            false => Ok(out.into()),
        }
    }

    /// For clients that ask for `enum-encoding=int`.
    pub fn number_enums(&self, r#type: &str, value: &mut Value) {
        let r#type = r#type.trim_start_matches("output:");
        if let Some(number) = r#type
            .strip_prefix("enum:")
            .and_then(|names| names.split(',').position(|name| value == name))
        {
            *value = number.into();
        }
        let item = r#type.strip_prefix("[]").or(r#type.strip_prefix("{}"));
        match value {
            Value::Array(items) => items
                .iter_mut()
                .for_each(|value| self.number_enums(item.unwrap_or(r#type), value)),
            Value::Object(fields) => {
                for (name, value) in fields {
                    // An operation or a page holds the message inside it.
                    self.number_enums(item.or(self.field(r#type, name)).unwrap_or(r#type), value);
                }
            }
            _ => {}
        }
    }
}
