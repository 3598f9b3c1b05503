//! Finds the errors in a spec that the API server can't see.

use serde_json::Value;

use super::desired::ignored_paths;
use super::document;
use super::field::Wiring;
use crate::model::api::Verify;
use crate::model::checks::csv;
use crate::model::json::{Path, entries, items, text};
use crate::model::patterns;
use crate::model::resource::{Answers, Kind};
use crate::model::schema::field_schema::EXTRA_FIELDS;
use crate::model::schema::{FieldRules, FieldSchema, Merge};
use crate::model::text::{camel_case, nearest};

/// The errors for which the operator refuses a spec, each with its path below `spec`.
pub fn validation_errors(
    kind: &'static Kind,
    spec: &Value,
    wiring: &Wiring,
) -> Vec<(Path, String)> {
    let mut errors = Vec::new();
    let has_frames = kind.spec().fields_with(|it| it.answer_agent).count() > 0;
    let is_reserved = |field: &str| {
        kind.sets_itself(field)
            || (has_frames && wiring.answer_agent_path.split('.').next() == Some(field))
    };
    let root = Path::default();
    let mut visit = |at: &Path, message: &FieldSchema, field: &str, value: &Value| {
        for (name, _) in entries(value).filter(|_| field == EXTRA_FIELDS) {
            if *at == root && kind.rules(name).was_extra && spec[name].is_null() {
                continue;
            }
            let error = extra_field_error(message, name, |it| *at == root && is_reserved(it));
            errors.extend(error.map(|error| (at.field(field).field(name), error)));
        }
    };
    kind.spec().each_nested_field(spec, &root, &mut visit);
    // Google has a deprecated copy of the switch at the top level, which would make the resource public unnoticed.
    if let Some(switch) = kind.public_switch
        && let Some((_, deprecated)) = switch.rsplit_once('.')
        && spec[EXTRA_FIELDS][deprecated] == true
    {
        let path = root.field(EXTRA_FIELDS).field(deprecated);
        errors.push((path, format!("is deprecated; set {switch} instead")));
    }
    for (index, entry) in items(&spec["ignoreDrift"]).iter().enumerate() {
        if let Some(error) = ignore_error(kind.spec(), spec, &ignored_paths(text(entry))[0]) {
            errors.push((root.field("ignoreDrift").index(index), error));
        }
    }
    for field in kind.spec().fields_with(FieldRules::is_document) {
        if document::parse(&spec[field]).is_none() {
            errors.push((root.field(field), "is not a JSON object; correct it".into()));
        }
    }
    if !spec["verify"]["agentic"].is_null() && !kind.has_predefined_agent() {
        let error = "only a SearchEngine can be asked with or without an agent; remove it";
        errors.push((root.field("verify").field("agentic"), error.into()));
    }
    if spec["verify"]["strategy"] == "Preflight" && kind.answers == Some(Answers::AsAgent) {
        let error = "can't be Preflight, as a copy of an app has no agents; remove it";
        errors.push((root.field("verify").field("strategy"), error.into()));
    }
    errors.extend(patterns::validation_errors(&spec["verify"]));
    errors.extend(question_errors(spec));
    errors
}

/// A suite from a ConfigMap is looked at only where its text has been put in.
fn question_errors(spec: &Value) -> Vec<(Path, String)> {
    const NO_JUDGE: &str = "needs a model to compare answers with it; set spec.verify.judge";
    let Some(verify) = Verify::of(spec) else {
        return Vec::new();
    };
    let mut errors = Vec::new();
    for (index, check) in verify.checks.iter().enumerate() {
        if check.expect.reference.is_some() && verify.judge.is_none() {
            let check = Path::parse("verify.checks").index(index);
            errors.push((check.field("expect").field("reference"), NO_JUDGE.into()));
        }
    }
    if let Some(suite) = &verify.suite
        && let Some(text) = &suite.csv
    {
        let error = csv::read(text, &suite.columns).map_or_else(Some, |sheet| {
            let case = sheet.cases.iter().find(|it| it.needs_a_judge());
            let row = case.filter(|_| verify.judge.is_none())?.row;
            Some(format!("row {row}: the reference answer {NO_JUDGE}"))
        });
        errors.extend(error.map(|error| (Path::parse("verify.suite"), error)));
    }
    errors
}

fn extra_field_error(
    message: &FieldSchema,
    name: &str,
    is_reserved: impl Fn(&str) -> bool,
) -> Option<String> {
    let camel = camel_case(name);
    let is_a_name = camel.starts_with(|c: char| c.is_ascii_lowercase())
        && camel.chars().all(|c| c.is_ascii_alphanumeric());
    if message.member(&camel).is_some_and(FieldSchema::is_sent) {
        Some(format!(
            "collides with the modelled field {camel}; set that instead"
        ))
    } else if is_reserved(&camel) {
        Some("collides with a field that deop or Google sets; remove it".into())
    } else if !is_a_name {
        Some("is not a field name; use one top-level REST field, in letters and digits".into())
    } else {
        (camel != name).then(|| format!("names are camelCase, so write {camel}"))
    }
}

/// A mistyped path would silently keep enforcing the field that it meant to free.
fn ignore_error(mut schema: &FieldSchema, spec: &Value, path: &str) -> Option<String> {
    if spec[EXTRA_FIELDS].get(path).is_some() {
        return None;
    }
    let mut above = "";
    for (depth, key) in path.split('.').enumerate() {
        let is_an_extra_field = above == EXTRA_FIELDS && depth + 1 == path.split('.').count();
        if is_an_extra_field || schema.rules.merge == Merge::ByKey {
            return None;
        }
        if !schema.is_message() || schema.rules.merge == Merge::Whole {
            return Some(format!(
                "{above} is managed as one value; end the path there"
            ));
        }
        let Some(member) = schema.member(key).filter(|member| member.is_sent()) else {
            let sent = schema.visible().filter(|(_, member)| member.is_sent());
            let guess = nearest(&camel_case(key), sent.map(|(name, _)| name.as_str()));
            let fix = guess.map(|it| format!("did you mean {it}?"));
            let fix = fix.unwrap_or("correct the path".into());
            return Some(format!("{key:?} is not a field sent to Google; {fix}"));
        };
        (schema, above) = (member, key);
    }
    None
}
