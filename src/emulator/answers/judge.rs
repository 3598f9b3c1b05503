//! Gemini on Vertex AI as a judge. With no model, it goes by the words that an answer shares with its reference.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::emulator::error::Refusal;
use crate::emulator::{Answered, Reply, Request, World, list, text};

const MIN_SHARE: f64 = 0.6;

fn is_number(word: &str) -> bool {
    word.chars().all(|c| c.is_ascii_digit())
}

fn words(text: &str) -> BTreeSet<String> {
    let all = text.split(|c: char| !c.is_alphanumeric());
    all.filter(|word| word.len() > 3 || (!word.is_empty() && is_number(word)))
        .map(str::to_lowercase)
        .collect()
}

/// Whether the answer agrees, and why.
fn compare(reference: &str, answer: &str) -> (bool, String) {
    let (wanted, said) = (words(reference), words(answer));
    let lacking = Vec::from_iter(wanted.difference(&said).map(String::as_str));
    let found = wanted.len() - lacking.len();
    let agrees = found as f64 >= MIN_SHARE * wanted.len() as f64
        && !lacking.iter().any(|word| is_number(word));
    let mut reason = format!(
        "[emulated judge] The answer has {found} of the reference's {} words.",
        wanted.len()
    );
    if !agrees {
        reason += &format!(" It lacks: {}.", lacking.join(", "));
    }
    (agrees, reason)
}

/// An enum's first value stands for agreement, and its last for the opposite. Any other field gets the reason.
fn filled(schema: &Value, agrees: bool, reason: &str) -> Value {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let mut fields = Vec::from_iter(properties);
    let order = list(&schema["propertyOrdering"]);
    fields.sort_by_key(|(name, _)| (order.iter().position(|it| it == *name), *name));
    let value = |field: &Value| match (list(&field["enum"]), agrees) {
        ([first, ..], true) => first.clone(),
        ([.., last], false) => last.clone(),
        ([], _) => json!(reason),
    };
    let fields = fields.into_iter();
    Map::from_iter(fields.map(|(name, field)| (name.clone(), value(field)))).into()
}

impl World {
    pub(in crate::emulator) fn judge(&self, request: &Request, model: &str) -> Answered {
        if !model.starts_with("gemini-") {
            return Err(Refusal::missing("Publisher Model", &request.path));
        }
        let body = request.json()?;
        let Some(prompt) = body["contents"][0]["parts"][0]["text"].as_str() else {
            return Err(Refusal::invalid("At least one contents field is required."));
        };
        let data: Value = serde_json::from_str(prompt).unwrap_or_default();
        let (agrees, reason) = compare(text(&data["reference"]), text(&data["answer"]));
        let config = &body["generationConfig"];
        let said = match config.get("responseSchema") {
            Some(schema) if config["responseMimeType"] == "application/json" => {
                filled(schema, agrees, &reason).to_string()
            }
            _ => reason,
        };
        let content = json!({"role": "model", "parts": [{"text": said}]});
        let candidate =
            json!({"content": content, "finishReason": self.settings.judge_finish_reason});
        Ok(Reply::Json(
            json!({"candidates": [candidate], "modelVersion": model}),
            None,
        ))
    }
}
