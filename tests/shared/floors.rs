//! The guardrails that tests use, and how they read an assistant's phrases.

use super::*;

pub const OFF: &str = "WEB_GROUNDING_TYPE_DISABLED";
pub const ON: &str = "WEB_GROUNDING_TYPE_GOOGLE_SEARCH";

pub fn policy(phrases: &[&str]) -> Value {
    json!({"bannedPhrases": phrases.iter().map(|phrase| json!({"phrase": phrase})).collect::<Value>()})
}

pub fn floor() -> Value {
    json!({"action": "Enforce", "projects": ["acme"], "assistant": {"webGroundingType": OFF, "customerPolicy": policy(&["falcon"])}})
}

pub fn limits(more: Value) -> Value {
    with(json!({"action": "Enforce", "projects": ["acme"]}), more)
}

pub fn assistant_of(engine: &str) -> String {
    format!("{COLLECTION}/engines/{engine}/assistants/default_assistant")
}

pub fn phrases(assistant: &Value) -> Vec<&str> {
    items(&assistant["customerPolicy"]["bannedPhrases"])
        .iter()
        .map(|it| text(&it["phrase"]))
        .collect()
}
