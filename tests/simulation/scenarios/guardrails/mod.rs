//! Guardrail.

mod commands;
mod floors;
mod phrase_lists;
mod rules;

use super::super::*;

const OFF: &str = "WEB_GROUNDING_TYPE_DISABLED";
const ON: &str = "WEB_GROUNDING_TYPE_GOOGLE_SEARCH";

fn policy(phrases: &[&str]) -> Value {
    json!({"bannedPhrases": phrases.iter().map(|phrase| json!({"phrase": phrase})).collect::<Value>()})
}

fn floor() -> Value {
    json!({"action": "Enforce", "projects": ["acme"], "assistant": {"webGroundingType": OFF, "customerPolicy": policy(&["falcon"])}})
}

fn limits(more: Value) -> Value {
    with(json!({"action": "Enforce", "projects": ["acme"]}), more)
}

fn assistant_of(engine: &str) -> String {
    format!("{COLLECTION}/engines/{engine}/assistants/default_assistant")
}

fn phrases(assistant: &Value) -> Vec<&str> {
    items(&assistant["customerPolicy"]["bannedPhrases"])
        .iter()
        .map(|it| text(&it["phrase"]))
        .collect()
}
