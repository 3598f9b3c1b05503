//! Faults in a spec that the API server can't see.

use serde_json::Value;

use super::desired::ignored_paths;
use super::document;
use super::field::Wiring;
use crate::model::json::{Path, entries, items, text};
use crate::model::patterns;
use crate::model::resource::kind::Kind;
use crate::model::schema::field_schema::{EXTRA_FIELDS, FieldSchema, Merge};
use crate::model::text::{camel_case, nearest};

/// What the controller refuses, by path below `spec`.
pub fn validation_errors(
    kind: &'static Kind,
    spec: &Value,
    wiring: &Wiring,
) -> Vec<(Path, String)> {
    let mut errors = Vec::new();
    let has_frames = kind
        .spec()
        .properties
        .values()
        .any(|schema| schema.rules.answer_agent);
    let reserved = |field: &str| {
        kind.sets_itself(field)
            || (has_frames && wiring.answer_agent_path.split('.').next() == Some(field))
    };
    extra_field_errors(kind.spec(), spec, &Path::default(), &reserved, &mut errors);
    // Google keeps a deprecated twin of the switch at the top level, which would open the resource unseen.
    if let Some(switch) = kind.public_switch
        && let Some((_, twin)) = switch.rsplit_once('.')
        && spec[EXTRA_FIELDS][twin] == true
    {
        let path = Path::default().field(EXTRA_FIELDS).field(twin);
        errors.push((path, format!("is deprecated; set {switch} instead")));
    }
    for (index, entry) in items(&spec["ignoreDrift"]).iter().enumerate() {
        if let Some(error) = ignore_error(kind.spec(), spec, &ignored_paths(text(entry))[0]) {
            errors.push((Path::default().field("ignoreDrift").index(index), error));
        }
    }
    for (field, _) in kind
        .spec()
        .properties
        .iter()
        .filter(|(_, schema)| schema.rules.is_document())
    {
        if document::parse(&spec[field]).is_none() {
            errors.push((
                Path::default().field(field),
                "is not a JSON object; correct it".into(),
            ));
        }
    }
    errors.extend(verify_errors(kind, &spec["verify"]));
    errors
}

fn verify_errors(kind: &Kind, verify: &Value) -> Vec<(Path, String)> {
    let path = Path::default().field("verify");
    let mut errors = Vec::new();
    if !verify["agentic"].is_null() && !kind.has_predefined_agent() {
        let error = "only a SearchEngine can be asked with or without an agent; remove it";
        errors.push((path.field("agentic"), error.into()));
    }
    errors.extend(patterns::validation_errors(verify));
    errors
}

fn extra_field_errors(
    schema: &FieldSchema,
    value: &Value,
    path: &Path,
    reserved: &dyn Fn(&str) -> bool,
    errors: &mut Vec<(Path, String)>,
) {
    for (index, item) in items(value)
        .iter()
        .enumerate()
        .filter(|_| schema.item().is_message())
    {
        extra_field_errors(schema.item(), item, &path.index(index), &|_| false, errors);
    }
    for (key, member, value) in
        entries(value).filter_map(|(key, value)| Some((key, schema.properties.get(key)?, value)))
    {
        if key != EXTRA_FIELDS {
            if value.is_object() || value.is_array() {
                extra_field_errors(member, value, &path.field(key), &|_| false, errors);
            }
            continue;
        }
        for (extra, _) in entries(value) {
            let camel = camel_case(extra);
            let is_name = camel.starts_with(|c: char| c.is_ascii_lowercase())
                && camel.chars().all(|c| c.is_ascii_alphanumeric());
            let error = if schema
                .properties
                .get(&camel)
                .is_some_and(FieldSchema::is_sent)
            {
                format!("collides with the modelled field {camel}; set that instead")
            } else if reserved(&camel) {
                "collides with a field that deop or Google sets; remove it".into()
            } else if !is_name {
                "is not a field name; use one top-level REST field, in letters and digits".into()
            } else if camel != *extra {
                format!("names are camelCase, so write {camel}")
            } else {
                continue;
            };
            errors.push((path.field(key).field(extra), error));
        }
    }
}

/// A mistyped path would silently keep enforcing the field that it meant to free.
fn ignore_error(mut schema: &FieldSchema, spec: &Value, path: &str) -> Option<String> {
    if spec[EXTRA_FIELDS].get(path).is_some() {
        return None;
    }
    let mut above = "";
    for (depth, key) in path.split('.').enumerate() {
        if schema.rules.merge == Merge::ByKey
            || (above == EXTRA_FIELDS && depth + 1 == path.split('.').count())
        {
            return None;
        }
        if !schema.is_message() || schema.rules.merge == Merge::Whole {
            return Some(format!(
                "{above} is managed as one value; end the path there"
            ));
        }
        let names = schema
            .visible()
            .filter(|(_, member)| member.is_sent())
            .map(|(name, _)| name.as_str());
        let Some(member) = schema.properties.get(key).filter(|member| member.is_sent()) else {
            let guess =
                nearest(&camel_case(key), names).map(|near| format!("did you mean {near}?"));
            return Some(format!(
                "{key:?} is not a field sent to Google; {}",
                guess.unwrap_or("correct the path".into())
            ));
        };
        (schema, above) = (member, key);
    }
    None
}
