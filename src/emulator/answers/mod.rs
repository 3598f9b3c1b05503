//! Synthetic answers in the real framing. They follow from the stored configuration, and involve no model.

use base64::Engine;
use serde_json::{Value, json};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::error::Refusal;
use super::resources::{collection_of, parent_of};
use super::rules::data_stores;
use super::{Answered, Reply, Request, World, list, mask, text};

const GREETINGS: [&str; 6] = ["hello", "hi", "hey", "thanks", "thank you", "good morning"];
const WORDS_PER_CHUNK: usize = 6;

fn is_greeting(query: &str) -> bool {
    GREETINGS.contains(
        &query
            .to_lowercase()
            .trim_matches(|c: char| !c.is_alphanumeric()),
    )
}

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

/// The frame whose intent and intent prompt share the most words with the query.
fn frame_for<'a>(frames: &'a [Value], query: &str) -> Option<&'a Value> {
    let words = |text: &str| {
        text.to_lowercase()
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| word.len() > 3)
            .map(String::from)
            .collect::<Vec<_>>()
    };
    let score = |frame: &Value| {
        let known = words(&format!(
            "{} {}",
            text(&frame["verticalIntent"]),
            text(&frame["verticalIntentPrompt"]["instructions"])
        ));
        words(query)
            .iter()
            .filter(|word| known.contains(word))
            .count()
    };
    frames
        .iter()
        .rev()
        .filter(|frame| score(frame) > 0)
        .max_by_key(|frame| score(frame))
}

fn pieces(text: &str) -> Vec<String> {
    text.split_inclusive(' ')
        .collect::<Vec<_>>()
        .chunks(WORDS_PER_CHUNK)
        .map(<[&str]>::concat)
        .collect()
}

fn document_in(source: &str) -> Value {
    let id = source.rsplit('/').next().unwrap_or_default();
    json!({"document": format!("{source}/branches/0/documents/emulated"), "title": id, "uri": format!("https://example.com/{id}")})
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

    /// Finds or starts a session, and returns its name with a line about its earlier turns.
    fn session(
        &mut self,
        engine: &str,
        asked: &str,
        user: &Value,
    ) -> Result<(String, String), Refusal> {
        let mut name = Self::spelled_by_number(asked);
        if asked.is_empty() || name == format!("{engine}/sessions/-") {
            name = format!("{engine}/sessions/{}", self.next_id());
            let mut session =
                json!({"name": name, "state": "IN_PROGRESS", "startTime": self.now()});
            if !user.is_null() {
                session["userPseudoId"] = user.clone();
            }
            self.resources.insert(name.clone(), session);
        } else if parent_of(&name) != engine {
            return Err(Refusal::invalid(format!(
                "The session \"{asked}\" is not a session name of {engine}."
            )));
        }
        let turns = list(&self.existing(&name)?["turns"]);
        let earlier = turns.last().map(|turn| {
            format!(
                "\nTurn {}, after: {}",
                turns.len() + 1,
                text(&turn["query"]["text"])
            )
        });
        Ok((name, earlier.unwrap_or_default()))
    }

    fn add_turn(&mut self, session: &str, turn: Value) {
        if let Some(session) = self.resources.get_mut(session) {
            session["turns"] = [list(&session["turns"]), &[turn]].concat().into();
        }
    }

    fn assist(&mut self, request: &Request, name: &str) -> Result<Vec<Value>, Refusal> {
        let body = self
            .schema
            .read("StreamAssistRequest", request.json()?, &request.version)?;
        let (assistant, query) = (self.existing(name)?.clone(), query_of(&body)?);
        if is_greeting(query) {
            return Ok(vec![
                json!({"answer": {"state": "SKIPPED", "assistSkippedReasons": ["NON_ASSIST_SEEKING_QUERY_IGNORED"]}, "assistToken": "emulated"}),
            ]);
        }
        let (session, earlier) =
            self.session(parent_of(name), text(&body["session"]), &Value::Null)?;
        let chunk = |answer: Value| json!({"answer": answer, "sessionInfo": {"session": session}, "assistToken": "emulated"});
        let banned = list(&assistant["customerPolicy"]["bannedPhrases"])
            .iter()
            .filter(|rule| is_banned(rule, query));
        let phrases: Vec<_> = banned.map(|rule| &rule["phrase"]).collect();
        if !phrases.is_empty() {
            let results = json!([{"bannedPhraseEnforcementResult": {"bannedPhrases": phrases}}]);
            let verdict =
                json!({"verdict": "BLOCK", "violationSource": "PROMPT", "policyResults": results});
            return Ok(vec![chunk(
                json!({"state": "SKIPPED", "assistSkippedReasons": ["CUSTOMER_POLICY_VIOLATION"], "customerPolicyEnforcementResult": verdict}),
            )]);
        }
        let instruction =
            assistant["generationConfig"]["systemInstruction"]["additionalSystemInstruction"]
                .as_str()
                .unwrap_or("none");
        let said =
            format!("[emulated answer] You asked: {query}{earlier}\nInstructions: {instruction}");
        let references: Vec<_> = data_stores(self.existing(parent_of(name))?)
            .map(|name| json!({"documentMetadata": document_in(&name)}))
            .collect();
        let suggestions = base64::prelude::BASE64_STANDARD.encode(
            json!({"recommendedQuestionsResponse": {"questions": related(query)}}).to_string(),
        );
        let mut contents = vec![
            json!({"content": {"role": "model", "text": "Emulating a thought.", "thought": true}}),
            json!({}),
        ];
        contents.extend(
            pieces(&said)
                .iter()
                .map(|piece| json!({"content": {"role": "model", "text": piece}})),
        );
        contents.extend(
            (!references.is_empty())
                .then(|| json!({"textGroundingMetadata": {"references": references}})),
        );
        contents.push(json!({"content": {"role": "model", "inlineData": {"mimeType": "application/json+suggestions", "data": suggestions}}}));
        let replies: Vec<_> = contents
            .iter()
            .map(|content| json!({"groundedContent": content}))
            .collect();
        let last = json!({"name": format!("{session}/assistAnswers/{}", self.next_id()), "state": "SUCCEEDED"});
        self.add_turn(
            &session,
            json!({"query": {"text": query}, "detailedAssistAnswer": {"replies": replies}}),
        );
        Ok(replies
            .iter()
            .map(|reply| json!({"state": "IN_PROGRESS", "replies": [reply]}))
            .chain([last])
            .map(chunk)
            .collect())
    }

    fn stream_answer(&mut self, request: &Request, name: &str) -> Answered {
        let body = self
            .schema
            .read("AnswerQueryRequest", request.json()?, &request.version)?;
        let (engine, query) = (self.existing(parent_of(name))?.clone(), query_of(&body)?);
        let is_ai_mode = engine["solutionType"] == "SOLUTION_TYPE_AI_MODE";
        if !name.ends_with(if is_ai_mode {
            "/default_agent_answer"
        } else {
            "/default_search"
        }) {
            return Err(Refusal::missing("ServingConfig", name));
        }
        if body.get("enableAgentInvocation").is_some() && !self.settings.ai_mode_allowlisted {
            return Err(Refusal::invalid(
                "Invalid JSON payload received. Unknown name \"enableAgentInvocation\": Cannot find field.",
            ));
        }
        let runtime = body["reasoningEngine"]
            .as_str()
            .map(Self::spelled_by_number);
        if let Some(runtime) = &runtime {
            self.existing(runtime)?;
            if !self.may_use_reasoning_engines(runtime.split('/').nth(1).unwrap_or_default()) {
                return Err(Refusal::new(
                    403,
                    "PERMISSION_DENIED",
                    "Permission 'aiplatform.sessions.create' denied to the Discovery Engine service agent.",
                ));
            }
        }
        let session = body["session"]
            .as_str()
            .map(|asked| self.session(parent_of(name), asked, &body["userPseudoId"]))
            .transpose()?;
        let (how, references) = self.retrieve(
            &engine,
            query,
            is_ai_mode || body["enableAgentInvocation"] == true,
        );
        let said = format!(
            "[emulated answer] You asked: {query}{}\n{how}",
            session.as_ref().map_or("", |(_, earlier)| earlier)
        );
        let mut last = json!({"state": "SUCCEEDED", "answerText": said, "references": references});
        if body["relatedQuestionsSpec"]["enable"] == true {
            last["relatedQuestions"] = related(query);
        }
        let mut chunks: Vec<_> = pieces(&said)
            .iter()
            .map(|piece| json!({"answer": {"state": "STREAMING", "answerText": piece}}))
            .collect();
        if is_greeting(query) {
            (last, chunks) = (
                json!({"state": "SUCCEEDED", "answerSkippedReasons": ["NON_ANSWER_SEEKING_QUERY_IGNORED"]}),
                Vec::new(),
            );
        }
        let mut closing = json!({"answer": last});
        if let Some((session, _)) = session {
            self.add_turn(
                &session,
                json!({"query": {"text": query}, "detailedAnswer": last}),
            );
            closing["session"] = json!({"name": session});
            self.resources
                .entry(session)
                .and_modify(|session| session["reasoningEngine"] = json!(runtime));
        }
        Ok(Reply::Stream(chunks.into_iter().chain([closing]).collect()))
    }

    /// Says how the query was handled, and cites the data stores that this reaches.
    fn retrieve(&self, engine: &Value, query: &str, by_agent: bool) -> (String, Vec<Value>) {
        let frames = engine
            .pointer(&mask::pointer(&self.settings.answer_agent_path))
            .map_or(&[][..], |agent| list(&agent["frames"]));
        let (how, sources): (_, Vec<_>) = match frame_for(frames, query) {
            Some(frame) => {
                let prompt = &frame["initialPrompt"];
                let configs = list(&prompt["tools"]).iter().filter_map(|tool| {
                    tool["discoveryEngineSearchToolConfig"]["servingConfig"].as_str()
                });
                let behind = |config: &str| {
                    let name = Self::spelled_by_number(parent_of(config));
                    self.resources
                        .get(&name)
                        .map_or_else(|| vec![name], |engine| data_stores(engine).collect())
                };
                (
                    format!(
                        "Intent: {}\nInstructions: {}",
                        text(&frame["verticalIntent"]),
                        text(&prompt["instructions"])
                    ),
                    configs.flat_map(behind).collect(),
                )
            }
            None if by_agent => (
                "Intent: DEFAULT_ANSWER_SEEKING".into(),
                data_stores(engine).collect(),
            ),
            None => (
                "One search pass, with no agent.".into(),
                data_stores(engine).collect(),
            ),
        };
        let reference = |source: &String| {
            let mut reference = json!({"chunkInfo": {"documentMetadata": document_in(source)}});
            if by_agent {
                reference["queries"] = json!([format!(
                    "{query} in {}",
                    source.rsplit('/').next().unwrap_or_default()
                )]);
            }
            reference
        };
        (how, sources.iter().map(reference).collect())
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
