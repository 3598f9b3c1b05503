//! Synthetic answers in the real framing. They follow from the stored configuration and documents, and involve no model.

mod agents;
mod assistant;
mod engine;
mod grounding;
mod judge;
mod sessions;
pub mod unsteady;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::error::Refusal;
use super::resources::collection_of;
use super::{Answered, Reply, Request, World, list, text};

const GREETINGS: [&str; 6] = ["hello", "hi", "hey", "thanks", "thank you", "good morning"];
const WORDS_PER_CHUNK: usize = 6;

fn is_greeting(query: &str) -> bool {
    GREETINGS.contains(
        &query
            .to_lowercase()
            .trim_matches(|c: char| !c.is_alphanumeric()),
    )
}

fn pieces(text: &str) -> Vec<String> {
    text.split_inclusive(' ')
        .collect::<Vec<_>>()
        .chunks(WORDS_PER_CHUNK)
        .map(<[&str]>::concat)
        .collect()
}

fn related(query: &str) -> Value {
    json!([format!("What else is known about: {query}")])
}

impl World {
    pub(super) fn answer(&mut self, request: &Request, name: &str, verb: &str) -> Answered {
        let is_assistant =
            collection_of(name).is_some_and(|collection| collection.message == "Assistant");
        match verb {
            "streamAnswer" if name.contains("/servingConfigs/") => {
                self.stream_answer(request, name)
            }
            "streamAssist" if is_assistant => self.assist(request, name).map(Reply::Stream),
            _ if !is_assistant || request.version != "v1alpha" => Err(Refusal::no_route()),
            "assist" => {
                let mut chunks = self.assist(request, name)?;
                let replies: Vec<_> = chunks
                    .iter()
                    .flat_map(|chunk| list(&chunk["answer"]["replies"]))
                    .cloned()
                    .collect();
                let mut whole = chunks.pop().unwrap_or_default();
                if !replies.is_empty() {
                    whole["answer"]["replies"] = replies.into();
                }
                Ok(Reply::Json(whole, None))
            }
            _ => self.existing(name).and_then(|_| passthrough(request, verb)),
        }
    }

    fn has_seat(&self, request: &Request, engine: &str) -> bool {
        let location = engine.split("/collections/").next().unwrap_or_default();
        let mut rows = self.members(&format!(
            "{location}/userStores/default_user_store/userLicenses"
        ));
        rows.any(|(_, row)| {
            row["licenseAssignmentState"] == "ASSIGNED"
                && text(&row["userPrincipal"]).eq_ignore_ascii_case(self.caller(request))
        })
    }

    /// What keeps an app from answering at all, or from answering this caller.
    fn admit_question(&self, request: &Request, engine: &str) -> Result<(), Refusal> {
        let is_intranet = self.existing(engine)?["appType"] == "APP_TYPE_INTRANET";
        let answers_from = self.answers_from.get(engine);
        if answers_from.is_some_and(|time| Instant::now() < *time) {
            return Err(Refusal::precondition("The app is not ready to answer."));
        }
        if is_intranet && self.settings.callers_need_seats && !self.has_seat(request, engine) {
            let refusal = Refusal::precondition("The user has no subscription tier.");
            return Err(refusal.with_reason("LICENSE_WITHOUT_SUBSCRIPTION_TIER"));
        }
        Ok(())
    }
}

fn query_of(body: &Value) -> Result<&str, Refusal> {
    body["query"]["text"].as_str().ok_or_else(|| {
        Refusal::invalid("Field \"query.text\" is a required field, but no value is found.")
    })
}

/// These have no public schema, so any JSON object is taken and echoed.
fn passthrough(request: &Request, verb: &str) -> Answered {
    let body = request.json()?;
    let content = |text: &str| json!({"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}}], "modelVersion": request.parameter("model")});
    let said = format!("[emulated answer] You sent: {body}");
    Ok(match verb {
        "generateContent" => Reply::Json(content(&said), None),
        "streamGenerateContent" => Reply::Bare(
            pieces(&said)
                .iter()
                .map(|piece| content(piece).to_string())
                .collect(),
        ),
        "streamRawPredict" => Reply::Bare(pieces(&said)),
        "predict" => Reply::Json(json!({"predictions": [said]}), None),
        "createCachedContent" => Reply::Json(json!({"name": "cachedContents/emulated"}), None),
        "deleteCachedContent" => Reply::Json(json!({}), None),
        _ => return Err(Refusal::no_route()),
    })
}
