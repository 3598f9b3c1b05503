//! Names and specs that many tests use.

use super::{Value, json};

pub const COLLECTION: &str = "projects/acme/locations/global/collections/default_collection";
pub const APP: &str = "projects/acme/locations/global/collections/default_collection/engines/app";
pub const ASSISTANT: &str = "projects/acme/locations/global/collections/default_collection/engines/app/assistants/default_assistant";

pub fn instruction(text: &str) -> Value {
    json!({"systemInstruction": {"additionalSystemInstruction": text}})
}

pub fn agent(display_name: &str) -> Value {
    let definition = json!({"dialogflowAgent": "projects/acme/locations/global/agents/flow"});
    json!({"engine": "app", "displayName": display_name, "description": "Helps.", "dialogflowAgentDefinition": definition})
}

pub fn authorization() -> Value {
    let client = json!({"clientId": "id", "clientSecretRef": {"name": "oauth", "key": "secret"}, "authorizationUri": "https://example.com/a", "tokenUri": "https://example.com/t"});
    json!({"serverSideOauth2": client})
}

pub fn connector() -> Value {
    json!({
        "dataSource": "jira",
        "refreshInterval": "86400s",
        "params": {"instance_uri": "https://example.com"},
        "paramsFrom": {"client_secret": {"secretKeyRef": {"name": "oauth", "key": "secret"}}},
        "entities": [{"entityName": "issue"}, {"entityName": "project"}],
    })
}

/// A spec with some fields added or replaced.
pub fn with(mut spec: Value, more: Value) -> Value {
    spec.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    spec
}

/// JSON is YAML too.
pub fn documents(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{object}\n"))
        .collect()
}

/// The least spec of a SearchEngine.
pub fn intranet() -> Value {
    json!({"appType": "APP_TYPE_INTRANET"})
}

/// An engine's spec with the add-on that generated answers need.
pub fn answering(spec: Value) -> Value {
    with(
        spec,
        json!({"searchEngineConfig": {"searchAddOns": ["SEARCH_ADD_ON_LLM"]}}),
    )
}

/// An Assistant whose one check wants a polite answer.
pub fn checked(prompt: &str, on_failure: &str) -> Value {
    let checks = json!([{"name": "polite", "query": "How do I start?", "samples": 1, "expect": {"contains": ["PLEASE"], "notContains": ["rude"]}}]);
    json!({"engine": "app", "generationConfig": instruction(prompt), "verify": {"onFailure": on_failure, "attempts": 2, "checks": checks}})
}

pub const GOOD: &str = "Say please.";
pub const BAD: &str = "Be rude.";

pub fn prompt_from(config_map: &str) -> Value {
    let link = json!({"configMapKeyRef": {"name": config_map, "key": "prompt"}});
    json!({"generationConfig": {"systemInstruction": {"additionalSystemInstructionFrom": link}}})
}

pub fn phrase(text: &str) -> Value {
    json!({"customerPolicy": {"bannedPhrases": [{"phrase": text}]}})
}

pub fn tried_first(prompt: &str) -> Value {
    let mut spec = checked(prompt, "Rollback");
    spec["verify"]["strategy"] = json!("Preflight");
    with(spec, json!({"description": "Mine"}))
}

pub fn deleting(spec: Value) -> Value {
    with(spec, json!({"deletionPolicy": "Delete"}))
}

/// The spec of a ProjectProvision.
pub fn terms() -> Value {
    json!({"acceptDataUseTerms": true, "dataUseTermsVersion": "2022-11-23"})
}
