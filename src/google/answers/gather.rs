//! Builds one answer from the chunks of streamAssist or streamAnswer.

use std::collections::HashSet;

use base64::Engine;
use serde_json::Value;

use super::{Answer, Citation};
use crate::google::Error;
use crate::model::api::Outcome;
use crate::model::json::{items, text};

const MAX_TEXT: usize = 8 << 20;
/// The most sources, reasons or related questions that are kept of one answer.
const MAX_ITEMS: usize = 200;
const MAX_ITEM_BYTES: usize = 4096;
const POLICY_REASONS: [&str; 2] = ["CUSTOMER_POLICY_VIOLATION", "POTENTIAL_POLICY_VIOLATION"];

#[derive(Default)]
pub struct Gatherer {
    answer: Answer,
    state: String,
    blocked: bool,
    /// An engine's references in the order sent, and the indices that its citations name.
    references: Vec<Citation>,
    cited: Vec<usize>,
}

fn add<T: PartialEq>(list: &mut Vec<T>, new: impl IntoIterator<Item = T>) {
    for item in new {
        if list.len() < MAX_ITEMS && !list.contains(&item) {
            list.push(item);
        }
    }
}

fn short(value: &Value) -> String {
    crate::model::text::shorten(text(value), MAX_ITEM_BYTES)
}

fn texts(list: &Value) -> impl Iterator<Item = String> {
    items(list).iter().take(MAX_ITEMS).map(short)
}

pub fn session_of(chunk: &Value) -> Option<&str> {
    chunk["sessionInfo"]["session"]
        .as_str()
        .or(chunk["session"]["name"].as_str())
}

/// Model Armor's error, if it had one. It doesn't matter once any policy has found a violation.
fn policy_error(results: &[Value]) -> Option<String> {
    let has_found_something = |result: &Value| {
        !items(&result["bannedPhraseEnforcementResult"]["bannedPhrases"]).is_empty()
            || !text(&result["modelArmorEnforcementResult"]["modelArmorViolation"]).is_empty()
    };
    let error = results
        .iter()
        .find_map(|result| result["modelArmorEnforcementResult"].get("error"))?;
    (!results.iter().any(has_found_something))
        .then(|| format!("Model Armor failed: {}", short(&error["message"])))
}

fn source(reference: &Value) -> Citation {
    let places = [
        "/documentMetadata",
        "/chunkInfo/documentMetadata",
        "/unstructuredDocumentInfo",
        "/structuredDocumentInfo",
    ];
    let about = places
        .iter()
        .find_map(|place| reference.pointer(place))
        .unwrap_or(&Value::Null);
    let [title, uri, domain, document] =
        ["title", "uri", "domain", "document"].map(|field| short(&about[field]));
    Citation {
        title,
        uri,
        domain,
        document,
        queries: texts(&reference["queries"]).collect(),
        cited: false,
    }
}

/// Several passages of one document are one source, which is cited if any of them is.
fn add_source(sources: &mut Vec<Citation>, new: Citation) {
    let is_same = |known: &&mut Citation| {
        (&known.document, &known.uri, &known.title) == (&new.document, &new.uri, &new.title)
    };
    match sources.iter_mut().find(is_same) {
        Some(known) => {
            known.cited |= new.cited;
            add(&mut known.queries, new.queries);
        }
        None => add(sources, [new]),
    }
}

/// Segments say which references are cited. Without any, the references are those of the reply's own text, if it has one.
fn sources_of_reply(content: &Value) -> impl Iterator<Item = Citation> {
    let grounding = &content["textGroundingMetadata"];
    let segments = items(&grounding["segments"]);
    let indices = segments
        .iter()
        .flat_map(|it| items(&it["referenceIndices"]));
    let cited: HashSet<_> = indices.filter_map(Value::as_u64).collect();
    let spoken = &content["content"];
    let cites_all =
        segments.is_empty() && !text(&spoken["text"]).is_empty() && spoken["thought"] != true;
    (0..)
        .zip(items(&grounding["references"]))
        .map(move |(index, reference)| Citation {
            cited: cites_all || cited.contains(&index),
            ..source(reference)
        })
}

/// An assistant sends its related questions as a JSON file inside the answer.
fn suggestions(inline: &Value) -> Option<Value> {
    let encoded = inline["data"]
        .as_str()
        .filter(|_| inline["mimeType"] == "application/json+suggestions")?;
    serde_json::from_slice(&base64::prelude::BASE64_STANDARD.decode(encoded).ok()?).ok()
}

impl Gatherer {
    pub fn take(&mut self, chunk: &Value, on_text: &mut impl FnMut(&str)) -> Result<(), Error> {
        let part = &chunk["answer"];
        if let Some(state) = part["state"].as_str() {
            self.state = state.into();
        }
        if let Some(session) = session_of(chunk) {
            self.answer.session = Some(session.into());
        }
        if let Some(error) = items(&chunk["connectorAuthErrors"]).first() {
            let [connector, cause] = ["dataConnector", "errorMessage"].map(|it| short(&error[it]));
            self.answer.connector_error = Some(format!(
                "the answer was made without the connector {connector}, which could not sign in for this account: {cause}"
            ));
        }
        self.take_text(part, on_text);
        self.take_reasons(part);
        self.take_sources(part);
        if self.answer.text.len() > MAX_TEXT {
            return Err(Error::Unanswered(format!(
                "the answer is over the limit of {} MiB",
                MAX_TEXT >> 20
            )));
        }
        Ok(())
    }

    fn take_sources(&mut self, part: &Value) {
        let sources = &mut self.answer.sources;
        let related = &mut self.answer.related_questions;
        if part["state"] == "SUCCEEDED" && part.get("references").is_some() {
            self.references.clear();
        }
        if part["state"] == "SUCCEEDED" && part.get("citations").is_some() {
            self.cited.clear();
        }
        let room = MAX_ITEMS - self.references.len();
        let references = items(&part["references"]).iter().take(room);
        self.references.extend(references.map(source));
        let cited = items(&part["citations"])
            .iter()
            .flat_map(|it| items(&it["sources"]));
        add(
            &mut self.cited,
            cited.filter_map(|it| text(&it["referenceId"]).parse().ok()),
        );
        add(related, texts(&part["relatedQuestions"]));
        for reply in items(&part["replies"]) {
            let content = &reply["groundedContent"];
            sources_of_reply(content).for_each(|source| add_source(sources, source));
            if let Some(file) = suggestions(&content["content"]["inlineData"]) {
                let questions = &file["recommendedQuestionsResponse"]["questions"];
                add(related, texts(questions));
            }
        }
    }

    fn take_text(&mut self, part: &Value, on_text: &mut impl FnMut(&str)) {
        let (gathered, piece) = (&mut self.answer.text, text(&part["answerText"]));
        if part["state"] == "SUCCEEDED" && !piece.is_empty() {
            // streamAnswer's last chunk repeats the whole text, and is the one that counts.
            match piece.strip_prefix(gathered.as_str()) {
                Some(rest) => on_text(rest),
                None => on_text(&format!("\n\n{piece}")),
            }
            *gathered = piece.into();
            return;
        }
        let replies = items(&part["replies"])
            .iter()
            .map(|reply| &reply["groundedContent"]["content"]);
        let spoken = replies
            .filter(|content| content["thought"] != true)
            .map(|content| text(&content["text"]));
        for piece in spoken.chain([piece]) {
            on_text(piece);
            gathered.push_str(piece);
        }
    }

    fn take_reasons(&mut self, part: &Value) {
        let reasons = &mut self.answer.reasons;
        add(reasons, texts(&part["assistSkippedReasons"]));
        add(reasons, texts(&part["answerSkippedReasons"]));
        let policy = &part["customerPolicyEnforcementResult"];
        let is_of_a_policy = |reason: &String| POLICY_REASONS.contains(&reason.as_str());
        self.blocked |= policy["verdict"] == "BLOCK" || reasons.iter().any(is_of_a_policy);
        if let Some(error) = policy_error(items(&policy["policyResults"])) {
            add(reasons, self.blocked.then(|| error.clone()));
            self.answer.policy_error = Some(error);
        }
        if policy["verdict"] != "BLOCK" {
            return;
        }
        for result in items(&policy["policyResults"]) {
            let phrases = texts(&result["bannedPhraseEnforcementResult"]["bannedPhrases"]);
            add(reasons, phrases.map(|it| format!("banned phrase {it:?}")));
            let violation = result["modelArmorEnforcementResult"].get("modelArmorViolation");
            let violation = violation.map(|it| format!("Model Armor: {}", short(it)));
            add(reasons, violation);
        }
    }

    pub fn finish(mut self) -> Result<Answer, Error> {
        for (index, mut source) in self.references.into_iter().enumerate() {
            source.cited = self.cited.contains(&index);
            add_source(&mut self.answer.sources, source);
        }
        let fail = |why| Err(Error::Unanswered(why));
        let outcome = match self.state.as_str() {
            "SUCCEEDED" | "SKIPPED" if self.blocked => Outcome::Blocked,
            "SUCCEEDED" if self.answer.reasons.is_empty() => Outcome::Answered,
            "SUCCEEDED" | "SKIPPED" => Outcome::Skipped,
            state @ ("FAILED" | "CANCELLED") => {
                return fail(format!("Google ended the answer as {state}"));
            }
            _ => return fail("the stream ended before the answer did".into()),
        };
        Ok(Answer {
            outcome,
            ..self.answer
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn gather(parts: &[Value]) -> (String, Result<Answer, Error>) {
        let (mut gatherer, mut printed) = (Gatherer::default(), String::new());
        for part in parts {
            gatherer
                .take(&json!({"answer": part}), &mut |text| printed.push_str(text))
                .unwrap();
        }
        (printed, gatherer.finish())
    }

    #[test]
    fn the_last_chunk_of_an_engine_replaces_the_text() {
        let deltas = ["One ", "two"].map(|text| json!({"state": "STREAMING", "answerText": text}));
        let (printed, answer) = gather(
            &[
                &deltas[..],
                &[json!({"state": "SUCCEEDED", "answerText": "One two."})],
            ]
            .concat(),
        );
        assert_eq!(
            (printed.as_str(), answer.unwrap().text.as_str()),
            ("One two.", "One two.")
        );
    }

    #[test]
    fn an_assistant_keeps_its_text_and_hides_its_thoughts() {
        let reply = |content| json!({"state": "IN_PROGRESS", "replies": [{"groundedContent": {"content": content}}]});
        let parts = [
            reply(json!({"text": "hm", "thought": true})),
            reply(json!({"text": "Yes"})),
            json!({"state": "SUCCEEDED"}),
        ];
        assert_eq!(gather(&parts).1.unwrap().text, "Yes");
        assert!(gather(&parts[..2]).1.is_err());
        assert!(gather(&[json!({"state": "FAILED"})]).1.is_err());
    }

    #[test]
    fn an_error_of_model_armor_is_kept_unless_a_policy_found_something() {
        let failed =
            json!({"modelArmorEnforcementResult": {"error": {"code": 14, "message": "down"}}});
        let banned = json!({"bannedPhraseEnforcementResult": {"bannedPhrases": ["falcon"]}});
        let error = |state, verdict, results: &[&Value]| {
            let policy = json!({"verdict": verdict, "policyResults": results});
            let part = json!({"state": state, "customerPolicyEnforcementResult": policy});
            gather(&[part]).1.unwrap().policy_error
        };
        let down = Some("Model Armor failed: down".into());
        assert_eq!(error("SKIPPED", "BLOCK", &[&failed]), down);
        assert_eq!(error("SUCCEEDED", "ALLOW", &[&failed]), down);
        assert_eq!(error("SKIPPED", "BLOCK", &[&failed, &banned]), None);
    }

    #[test]
    fn an_engine_skips_by_reason_not_by_state() {
        let outcome = |reason| {
            gather(&[json!({"state": "SUCCEEDED", "answerSkippedReasons": [reason]})])
                .1
                .unwrap()
                .outcome
        };
        assert_eq!(outcome("NO_RELEVANT_CONTENT"), Outcome::Skipped);
        assert_eq!(outcome("CUSTOMER_POLICY_VIOLATION"), Outcome::Blocked);
    }
}
