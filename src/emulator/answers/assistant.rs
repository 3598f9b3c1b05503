//! `streamAssist`.

use base64::Engine;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::grounding::Grounded;
use super::{is_greeting, pieces, query_of, related};
use crate::emulator::error::Refusal;
use crate::emulator::resources::parent_of;
use crate::emulator::rules::data_stores;
use crate::emulator::{Request, World, list, text};

fn is_banned(rule: &Value, query: &str) -> bool {
    let fold = |text: &str| match rule["ignoreDiacritics"] == true {
        true => text
            .nfd()
            .filter(|c| !is_combining_mark(*c))
            .collect::<String>(),
        false => text.nfc().collect(),
    };
    let (query, phrase) = (fold(query), fold(text(&rule["phrase"])));
    let is_edge = |c: Option<char>| c.is_none_or(|c| !c.is_alphanumeric());
    query
        .char_indices()
        .filter(|(at, _)| query[*at..].starts_with(&phrase))
        .any(|(at, _)| {
            rule["matchType"] != "WORD_BOUNDARY_STRING_MATCH"
                || (is_edge(query[..at].chars().next_back())
                    && is_edge(query[at + phrase.len()..].chars().next()))
        })
}

/// The answer to a question that holds a banned phrase.
fn blocked(assistant: &Value, query: &str) -> Option<Value> {
    let rules = list(&assistant["customerPolicy"]["bannedPhrases"]).iter();
    let banned = rules.filter(|rule| is_banned(rule, query));
    let phrases: Vec<_> = banned.map(|rule| &rule["phrase"]).collect();
    let results = json!([{"bannedPhraseEnforcementResult": {"bannedPhrases": phrases}}]);
    let verdict =
        json!({"verdict": "BLOCK", "violationSource": "PROMPT", "policyResults": results});
    (!phrases.is_empty()).then(|| json!({"state": "SKIPPED", "assistSkippedReasons": ["CUSTOMER_POLICY_VIOLATION"], "customerPolicyEnforcementResult": verdict}))
}

fn searches_the_web(assistant: &Value, tools: &Value) -> bool {
    let grounding = assistant["webGroundingType"].as_str();
    tools.get("webGroundingSpec").is_some() && grounding.is_some_and(|it| it.ends_with("_SEARCH"))
}

fn replies(grounded: &Grounded, query: &str) -> Vec<Value> {
    let suggestions = json!({"recommendedQuestionsResponse": {"questions": related(query)}});
    let suggestions = base64::prelude::BASE64_STANDARD.encode(suggestions.to_string());
    let mut contents = vec![
        json!({"content": {"role": "model", "text": "Emulating a thought.", "thought": true}}),
        json!({}),
    ];
    let spoken = pieces(&grounded.text).into_iter();
    contents.extend(spoken.map(|piece| json!({"content": {"role": "model", "text": piece}})));
    contents.extend(
        grounded
            .metadata()
            .map(|it| json!({"textGroundingMetadata": it})),
    );
    contents.push(json!({"content": {"role": "model", "inlineData": {"mimeType": "application/json+suggestions", "data": suggestions}}}));
    let contents = contents.iter();
    contents
        .map(|content| json!({"groundedContent": content}))
        .collect()
}

impl World {
    pub(super) fn assist(&mut self, request: &Request, name: &str) -> Result<Vec<Value>, Refusal> {
        let body = self
            .schema
            .read("StreamAssistRequest", request.json()?, &request.version)?;
        let (assistant, query) = (self.existing(name)?.clone(), query_of(&body)?);
        let (engine, tools) = (parent_of(name), &body["toolsSpec"]);
        self.admit_question(request, engine)?;
        if is_greeting(query) {
            return Ok(vec![
                json!({"answer": {"state": "SKIPPED", "assistSkippedReasons": ["NON_ASSIST_SEEKING_QUERY_IGNORED"]}, "assistToken": "emulated"}),
            ]);
        }
        let mut grounded = Grounded::default();
        let spec = self.search_spec(engine, tools)?;
        if let Some(spec) = spec.filter(|_| !self.settings.connector_auth_errors) {
            let config = format!("{engine}/servingConfigs/default_search");
            self.retrieve(request, &config, query, &spec, &mut grounded)?;
        }
        let session = self.session(engine, text(&body["session"]), &Value::Null)?;
        let chunk = |answer: Value| json!({"answer": answer, "sessionInfo": {"session": session}, "assistToken": "emulated"});
        if let Some(answer) = blocked(&assistant, query) {
            return Ok(vec![chunk(answer)]);
        }
        let instruction = &assistant["generationConfig"]["systemInstruction"];
        let instruction = instruction["additionalSystemInstruction"].as_str();
        let how = match self.agent_behind_assist(name, &body["agentsSpec"]) {
            Some(agent) => format!("Agent: {}", text(&agent["displayName"])),
            None => format!("Instructions: {}", instruction.unwrap_or("none")),
        };
        let earlier = self.earlier_turn(&session);
        grounded.write(self.with_noise(format!(
            "[emulated answer] You asked: {query}{earlier}\n{how}"
        )));
        let replies = replies(&grounded, query);
        let name = format!("{session}/assistAnswers/{}", self.next_id());
        let mut last = chunk(json!({"name": name, "state": "SUCCEEDED"}));
        if searches_the_web(&assistant, tools) {
            last["invocationTools"] = json!(["web_grounding"]);
        }
        if self.settings.connector_auth_errors {
            let location = engine.split("/collections/").next().unwrap_or_default();
            let connector = format!("{location}/collections/emulated/dataConnector");
            last["connectorAuthErrors"] =
                json!([{"dataConnector": connector, "errorMessage": "The token has expired."}]);
        }
        let turn = json!({"query": {"text": query}, "detailedAssistAnswer": {"replies": replies}});
        self.add_turn(&session, turn);
        let parts = replies
            .iter()
            .map(|reply| json!({"state": "IN_PROGRESS", "replies": [reply]}));
        Ok(parts.map(chunk).chain([last]).collect())
    }

    /// What to search, or `None` for nothing. A connector's data stores are searched only on request.
    fn search_spec(&self, engine: &str, tools: &Value) -> Result<Option<Value>, Refusal> {
        if let Some(spec) = tools.get("vertexAiSearchSpec") {
            return Ok(Some(spec.clone()));
        }
        let specs: Vec<_> = data_stores(self.existing(engine)?)
            .filter(|store| {
                self.settings.connectors_searched_unasked || self.connector_of(store).is_none()
            })
            .map(|store| json!({"dataStore": store}))
            .collect();
        Ok((!specs.is_empty()).then(|| json!({"dataStoreSpecs": specs})))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn banned_phrases_follow_match_type_and_diacritics() {
        for (rule, query, expected) in [
            (json!({"phrase": "cat"}), "a catalog", true),
            (
                json!({"phrase": "cat", "matchType": "WORD_BOUNDARY_STRING_MATCH"}),
                "a catalog",
                false,
            ),
            (
                json!({"phrase": "cat", "matchType": "WORD_BOUNDARY_STRING_MATCH"}),
                "a catalog cat.",
                true,
            ),
            (json!({"phrase": "cafe"}), "the café", false),
            (
                json!({"phrase": "cafe", "ignoreDiacritics": true}),
                "the café",
                true,
            ),
            (json!({"phrase": "café"}), "the cafe\u{301}", true),
        ] {
            assert_eq!(is_banned(&rule, query), expected, "{rule} in {query}");
        }
    }
}
