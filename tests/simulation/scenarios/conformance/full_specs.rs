//! Specs that between them set every field of a kind's CRD that is sent to Google.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::Map;

use super::samples::sample;
use crate::cli::simulation::*;

/// The top-level fields that say where a resource is and how deop treats it. A kind's sample gives them.
const NEVER_SENT: [&str; 22] = [
    "adoptionPolicy",
    "agent",
    "assistant",
    "collection",
    "dataStore",
    "deletionPolicy",
    "engine",
    "exclusive",
    "grantDiscoveryEngineAccess",
    "id",
    "ignoreDrift",
    "interval",
    "licenseConfig",
    "location",
    "managementPolicy",
    "project",
    "reasoningEngine",
    "replaceParams",
    "revisionHistoryLimit",
    "role",
    "suspend",
    "verify",
];

/// The field that `extraFields` sets, which the emulator has to be told of.
pub const EXTRA_FIELD: &str = "temporary";

/// The data stores that engines name, and the key that stores name, which have to exist.
pub const DATA_STORES: [&str; 3] = ["one", "two", "three"];
pub const CMEK_CONFIG: &str = "projects/acme/locations/eu/cmekConfigs/given";

/// Where Google needs a particular value, or where the generated one is the default and so would prove nothing.
fn particular(kind: &str, path: &str) -> Option<Value> {
    let field = path.rsplit('.').next().unwrap();
    Some(match (kind, field) {
        (_, "extraFields") => json!({EXTRA_FIELD: {"first": "extra-1", "second": "extra-2"}}),
        (_, "cmekConfigName") => json!(CMEK_CONFIG),
        ("RecommendationEngine", "dataStoreIds") => json!(DATA_STORES[..1]),
        (_, "dataStoreIds") => json!(DATA_STORES),
        ("Agent", "jsonAgentCard") => json!(r#"{"name": "Card"}"#),
        ("Assistant", "knowledgeCatalogEnabled") => json!(false),
        ("Assistant", "failureMode") => json!("FAIL_OPEN"),
        ("CmekConfig", "setDefault") => json!(false),
        ("DataStore", "mode") => json!("DISABLED"),
        ("ModelArmorTemplate", "enforcementType") => json!("INSPECT_ONLY"),
        ("RecommendationEngine", "trainingState") => json!("PAUSED"),
        ("SearchEngine", "marketplaceAgentVisibility") => json!("SHOW_AVAILABLE_AGENTS_ONLY"),
        ("SearchEngine", "sessionManagementPolicy") => json!("NOT_MANAGED"),
        ("Authorization", "clientSecretRef") => json!({"name": "oauth", "key": "secret"}),
        ("Control" | "ServingConfig", "solutionType") => json!("SOLUTION_TYPE_CHAT"),
        ("DataStore", "jsonSchema") => json!(r#"{"type": "object"}"#),
        ("IamGrant", "members") => json!(["user:a@example.com", "group:b@example.com"]),
        ("LicenseAssignment", "users") => json!(["a@example.com", "b@example.com"]),
        ("ProjectProvision", "dataUseTermsVersion") => json!("2022-11-23"),
        ("LicenseConfig", "startDate") => json!({"year": 2027, "month": 1, "day": 31}),
        ("LicenseConfig", "endDate") => json!({"year": 2027, "month": 6, "day": 30}),
        ("Schema", "jsonSchema" | "structSchema") => {
            let title =
                json!({"type": "string", "retrievable": true, "keyPropertyMapping": "title"});
            let tags = json!({"type": "array", "items": {"type": "string", "indexable": true}});
            json!({"dynamic": "false", "properties": {"title": title, "tags": tags}})
        }
        ("SearchEngine", "appType") => json!("APP_TYPE_INTRANET"),
        ("ServingConfig", "rankingExpression") => json!("0.8 * relevance_score"),
        ("Sitemap", "uri") => json!("https://example.com/sitemap.xml"),
        ("TargetSite", "providedUriPattern") => json!("example.com/docs"),
        _ => return None,
    })
}

/// Fields that Google takes only one of, though the CRD has no rule for it.
const RIVALS: [&str; 3] = ["cmekConfigName", "disableCmek", "kmsKeyName"];

/// A reference only fills a field beside it. A Secret is the exception, as its value takes another way.
fn is_reference(field: &str) -> bool {
    let takes_secrets = field == "clientSecretRef" || field.to_lowercase().ends_with("paramsfrom");
    ["Ref", "Refs", "From"]
        .iter()
        .any(|end| field.ends_with(end))
        && !takes_secrets
}

/// The groups of a message's fields that exclude each other, and whether one of each is required.
fn choices(schema: &Value) -> Vec<(Vec<&str>, bool)> {
    let rules = items(&schema["x-kubernetes-validations"]).iter();
    let groups = rules.filter_map(|rule| {
        let (count, fields) = text(&rule["message"])
            .strip_prefix("set ")?
            .split_once(" one of ")?;
        Some((fields.split(", ").collect(), count == "exactly"))
    });
    groups.chain([(RIVALS.into(), false)]).collect()
}

fn joined(path: &str, field: &str) -> String {
    format!("{path}.{field}").trim_start_matches('.').into()
}

struct Generator<'a> {
    kind: &'a str,
    /// The paths of the values that some spec has already.
    covered: BTreeSet<String>,
    /// Makes each value differ from the others.
    count: u32,
}

impl Generator<'_> {
    fn fields<'s>(schema: &'s Value, path: &str) -> Vec<(&'s str, &'s Value)> {
        let all = schema["properties"].as_object().into_iter().flatten();
        all.map(|(field, schema)| (field.as_str(), schema))
            .filter(|(field, _)| {
                !(is_reference(field) || (path.is_empty() && NEVER_SENT.contains(field)))
            })
            .collect()
    }

    /// The first path at or below this one that no spec has set yet.
    fn uncovered(&self, schema: &Value, path: &str) -> Option<String> {
        if self.covered.contains(path) {
            return None;
        }
        if let Some(inner) = schema.get("items").or(schema.get("additionalProperties")) {
            return self.uncovered(inner, path);
        }
        let fields = Self::fields(schema, path);
        if fields.is_empty() {
            return Some(path.into());
        }
        fields
            .iter()
            .find_map(|(field, schema)| self.uncovered(schema, &joined(path, field)))
    }

    /// Sets what is required, and what is not covered yet.
    fn message(&mut self, schema: &Value, path: &str) -> Value {
        let fields = Self::fields(schema, path);
        let is_wanted = |(field, inner): &&(&str, &Value)| {
            items(&schema["required"]).contains(&json!(field))
                || self.uncovered(inner, &joined(path, field)).is_some()
        };
        let mut chosen: Vec<_> = fields.iter().filter(is_wanted).collect();
        for (group, is_required) in choices(schema) {
            let is_in_group = |(field, _): &&(&str, &Value)| group.contains(field);
            let first = chosen.iter().copied().find(is_in_group);
            chosen.retain(|field| !is_in_group(field));
            chosen
                .extend(first.or_else(|| fields.iter().find(is_in_group).filter(|_| is_required)));
        }
        let mut message = Map::new();
        for (field, inner) in chosen {
            message.insert((*field).into(), self.value(inner, &joined(path, field)));
        }
        message.into()
    }

    fn value(&mut self, schema: &Value, path: &str) -> Value {
        self.count += 1;
        let value = if let Some(value) = particular(self.kind, path) {
            value
        } else if let Some(item) = schema.get("items") {
            let most = schema["maxItems"].as_u64().unwrap_or(u64::MAX);
            let length = (schema["minItems"].as_u64().unwrap_or(0).max(1) + 1).min(most);
            let mut list: Vec<_> = (0..length).map(|_| self.value(item, path)).collect();
            list.dedup();
            return list.into();
        } else if path.to_lowercase().ends_with("paramsfrom") {
            let secret = json!({"secretKeyRef": {"name": "oauth", "key": "secret"}});
            json!({"client_secret": secret, "refresh_token": secret})
        } else if let Some(entry) = schema.get("additionalProperties") {
            return json!({"first": self.value(entry, path), "second": self.value(entry, path)});
        } else if !Self::fields(schema, path).is_empty() {
            return self.message(schema, path);
        } else {
            self.plain(schema, path)
        };
        self.covered.insert(path.into());
        value
    }

    /// Never a type's zero, which Google holds as no value at all.
    fn plain(&self, schema: &Value, path: &str) -> Value {
        let word = format!("v{}", self.count);
        if let Some(names) = schema["enum"].as_array() {
            // The first is often the default. A list's second item needs another.
            let skipped = usize::from(self.covered.contains(path));
            let mut names = names
                .iter()
                .rev()
                .filter(|name| !text(name).ends_with("UNSPECIFIED"))
                .cycle();
            return names.nth(skipped).unwrap().clone();
        }
        match text(&schema["type"]) {
            "boolean" => json!(true),
            "integer" => json!(schema["minimum"].as_i64().unwrap_or(0) + 2),
            "number" => json!(0.5),
            "object" if schema["x-kubernetes-preserve-unknown-fields"] == true => {
                json!({"first": format!("{word}-1"), "second": format!("{word}-2")})
            }
            "object" => json!({}),
            _ => json!(
                schema["pattern"]
                    .as_str()
                    .map_or(word.clone(), |pattern| self.matching(pattern, &word, path))
            ),
        }
    }

    fn matching(&self, pattern: &str, word: &str, path: &str) -> String {
        let ids = Regex::new(r"\[[^\]]+\]\+").unwrap();
        let name = ids
            .replace_all(pattern.trim_matches(['^', '$']), word)
            .replace(
                &format!("projects/{word}/locations/{word}"),
                "projects/acme/locations/global",
            )
            .replace(".+", "collections/default_collection/engines/app");
        let seconds = format!("{}s", 3600 + self.count);
        let time = format!("{}-01-01T00:00:00Z", 2030 + self.count);
        let pattern = Regex::new(pattern).unwrap();
        let found = [word.into(), name, seconds, time]
            .into_iter()
            .find(|it| pattern.is_match(it));
        found.unwrap_or_else(|| panic!("{} {path} needs a particular value here", self.kind))
    }
}

/// One spec, and more where fields exclude each other.
pub fn full_specs(kind: &str, schema: &Value) -> Vec<Value> {
    let mut place = sample(kind).spec;
    place
        .as_object_mut()
        .unwrap()
        .retain(|field, _| NEVER_SENT.contains(&field.as_str()));
    let mut generator = Generator {
        kind,
        covered: BTreeSet::new(),
        count: 0,
    };
    // A grant is not a message of Google's, so it has no further fields.
    if kind == "IamGrant" {
        generator.covered.insert("extraFields".into());
    }
    let mut specs = Vec::new();
    while let Some(path) = generator.uncovered(schema, "") {
        assert!(specs.len() < 20, "no spec of {kind} gets {path}");
        specs.push(with(generator.message(schema, ""), place.clone()));
    }
    specs
}

pub fn is_sent(field: &str) -> bool {
    !NEVER_SENT.contains(&field)
}
