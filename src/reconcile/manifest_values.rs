//! Turns a resource into the fields of a manifest, and lists the values that a manifest can't hold.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

use crate::model::json::{self, entries, segments};
use crate::model::resource::Kind;
use crate::model::schema::field_schema::EXTRA_FIELDS;
use crate::model::schema::{FieldRules, FieldSchema, Type};
use crate::model::text::url_password;
use crate::reconcile::diff::Wiring;

/// Below the top level, the fields that only Google sets. A kind lists its top-level ones.
const NESTED_OUTPUTS: &[&str] = &[
    "a2aAgentDefinition.cloudMarketplaceConfig.order",
    "actionConfig.isActionConfigured",
    "documentProcessingConfig.name",
    "entities[].dataStore",
    "identityScheduleConfig.nextSyncTime",
    "languageInfo.language",
    "languageInfo.normalizedLanguageCode",
    "languageInfo.region",
    "startingSchema.fieldConfigs",
    "uiSettings.dataStoreUiConfigs[].id",
    "uiSettings.featureToggleInfo",
    "uiSettings.features",
    "uiSettings.googleDrivePickerEnabled",
    "uiSettings.modelConfigInfo",
    "uiSettings.modelConfigs",
    "uiSettings.onedrivePickerEnabled",
    "workspaceConfig.dasherCustomerId",
];

/// Why a value is not in a manifest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Omission {
    #[strum(to_string = "as deop doesn't model them")]
    Unmodelled,
    #[strum(to_string = "as they may be secret")]
    Secret,
    #[strum(to_string = "as Google derives them from the fields that replace them")]
    Deprecated,
    #[strum(to_string = "as Google doesn't show them, and keeps any that it has")]
    NotShown,
}

/// The paths of the values that a manifest lacks. `[]` stands for any item of a list.
#[derive(Debug, Default)]
pub struct LeftOut(pub BTreeMap<Omission, BTreeSet<String>>);

impl LeftOut {
    fn add(&mut self, why: Omission, path: String) {
        self.0.entry(why).or_default().insert(path);
    }

    /// A `false` or an empty message counts as a value, since Google returns those only where someone chose them.
    fn add_unmodelled(&mut self, path: String, value: &Value) {
        let is_nothing = value.is_null() || *value == "" || *value == json!([]);
        if !is_nothing && !NESTED_OUTPUTS.contains(&path.as_str()) {
            self.add(Omission::Unmodelled, path);
        }
    }

    fn add_secret(&mut self, path: &str, value: &Value) {
        match value {
            Value::Object(map) => map
                .keys()
                .for_each(|key| self.add(Omission::Secret, format!("{path}.{key}"))),
            _ => self.add(Omission::Secret, path.into()),
        }
    }

    /// Google may have credentials in a message and show none of them.
    fn add_not_shown(&mut self, message: &FieldSchema, prefix: &str) {
        for key in message.fields_with(FieldRules::is_hidden_parameters) {
            self.add(Omission::NotShown, format!("{prefix}{key}"));
        }
    }
}

/// The spec fields that give a resource's values, and what is left out. They don't include the fields that name it.
pub fn fields_of(kind: &Kind, wiring: &Wiring, resource: &Value) -> (Map<String, Value>, LeftOut) {
    let (mut fields, mut left_out) = (Map::new(), LeftOut::default());
    let mut rest = resource.clone();
    if let Some(label) = kind.address.uid_label() {
        json::remove(&mut rest, &["labels".into(), label.into()]);
    }
    left_out.add_not_shown(kind.spec(), "");
    for (field, schema) in &kind.spec().properties {
        if !schema.is_sent() || field == EXTRA_FIELDS {
            continue;
        }
        let place = wiring.place(field, schema);
        // A schema's other form is a field of its own.
        let rules = &schema.rules;
        let elsewhere = rules.returned_at.as_ref().filter(|_| !rules.is_document());
        let returned =
            json::get(&rest, &place).or_else(|| json::get(resource, &segments(elsewhere?)));
        if let Some(value) = returned {
            let written = modelled(schema, value, field, &mut left_out);
            fields.extend(written.map(|value| (field.clone(), value)));
        }
        json::remove(&mut rest, &place);
    }
    for (field, value) in entries(&rest).filter(|(field, _)| !kind.sets_itself(field)) {
        left_out.add_unmodelled(field.clone(), value);
    }
    (fields, left_out)
}

/// One of Google's values, as a manifest would have it. It holds no secret.
pub fn as_written(schema: &FieldSchema, value: &Value) -> Option<Value> {
    modelled(schema, value, "", &mut LeftOut::default())
}

/// The part of a value that the schema describes, or `None` if that is nothing.
fn modelled(
    schema: &FieldSchema,
    value: &Value,
    path: &str,
    left_out: &mut LeftOut,
) -> Option<Value> {
    if schema.rules.secret || schema.rules.sensitive || url_password(json::text(value)).is_some() {
        left_out.add_secret(path, value);
        return None;
    }
    // A deprecated field that Google fills in mirrors its successor, and would fight a later edit of that.
    if schema.rules.deprecated.is_some() && schema.rules.server_filled {
        left_out.add(Omission::Deprecated, path.into());
        return None;
    }
    match value {
        Value::String(text) => Some(reformatted(schema, text).unwrap_or_else(|| value.clone())),
        Value::Array(items) => {
            let path = format!("{path}[]");
            let each = |item| modelled(schema.item(), item, &path, left_out).unwrap_or(json!({}));
            Some(items.iter().map(each).collect())
        }
        Value::Object(map) if schema.is_free_form() => (!map.is_empty()).then(|| value.clone()),
        Value::Object(map) => members(schema, map, path, left_out),
        scalar => Some(scalar.clone()),
    }
}

fn reformatted(schema: &FieldSchema, text: &str) -> Option<Value> {
    if schema.rules.is_document() {
        // Google shows a schema's keys in any order, and two exports should not differ.
        let mut document: Value = serde_json::from_str(text).ok()?;
        document.sort_all_objects();
        Some(document.to_string().into())
    } else if schema.r#type == Some(Type::Integer) {
        // Google writes 64-bit numbers as strings.
        text.parse::<i64>().ok().map(Value::from)
    } else {
        None
    }
}

fn members(
    schema: &FieldSchema,
    map: &Map<String, Value>,
    path: &str,
    left_out: &mut LeftOut,
) -> Option<Value> {
    left_out.add_not_shown(schema, &format!("{path}."));
    let mut out = Map::new();
    for (key, value) in map.iter().filter(|(_, value)| !value.is_null()) {
        let path = format!("{path}.{key}");
        match schema.member(key).filter(|member| member.is_sent()) {
            Some(member) => {
                // A map's key says something even with nothing under it.
                let empty = || (schema.values.is_some() && member.is_message()).then(|| json!({}));
                let written = modelled(member, value, &path, left_out).or_else(empty);
                out.extend(written.map(|value| (key.clone(), value)));
            }
            None if schema.properties.contains_key(EXTRA_FIELDS) => {
                out.entry(EXTRA_FIELDS).or_insert(json!({}))[key] = value.clone()
            }
            None => left_out.add_unmodelled(path, value),
        }
    }
    // If a field has a risky value, Google's default is written out, so that deop repairs any drift from it.
    for (key, member) in &schema.properties {
        if let (Some(_), Some(default)) = (&member.rules.risky, &member.rules.assumed)
            && !out.is_empty()
        {
            out.entry(key).or_insert(default.clone());
        }
    }
    let modelled = schema.properties.keys();
    let mut ordered = Map::from_iter(modelled.filter_map(|key| out.shift_remove_entry(key)));
    ordered.extend(out);
    (!ordered.is_empty() || schema.rules.presence).then(|| ordered.into())
}
