//! `streamAnswer`, with and without an agent.

use serde_json::{Value, json};

use super::grounding::Grounded;
use super::{is_greeting, pieces, query_of, related};
use crate::emulator::error::Refusal;
use crate::emulator::resources::parent_of;
use crate::emulator::{Answered, Mark, Reply, Request, World, list, mask, text};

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

fn is_ai_mode(engine: &Value) -> bool {
    engine["solutionType"] == "SOLUTION_TYPE_AI_MODE"
}

impl World {
    pub(super) fn stream_answer(&mut self, request: &Request, name: &str) -> Answered {
        let body = self
            .schema
            .read("AnswerQueryRequest", request.json()?, &request.version)?;
        let (engine, query) = (self.existing(parent_of(name))?.clone(), query_of(&body)?);
        self.check_answerable(&engine, name, &body)?;
        self.admit_question(request, parent_of(name))?;
        let runtime = self.runtime(&body)?;
        let by_agent = is_ai_mode(&engine) || body["enableAgentInvocation"] == true;
        let (how, mut grounded) = self.work_out(request, &engine, name, &body, by_agent)?;
        let session = body["session"]
            .as_str()
            .map(|asked| self.session(parent_of(name), asked, &body["userPseudoId"]))
            .transpose()?;
        // An agent remembers earlier turns only in a reasoning engine.
        let remembered = session.as_ref().filter(|_| !by_agent || runtime.is_some());
        let earlier = remembered.map_or(String::new(), |session| self.earlier_turn(session));
        grounded.write(self.with_noise(format!(
            "[emulated answer] You asked: {query}{earlier}\n{how}"
        )));
        let with_citations = body["answerGenerationSpec"]["includeCitations"] == true;
        let mut last = grounded.answer(by_agent, with_citations);
        if body["relatedQuestionsSpec"]["enable"] == true {
            last["relatedQuestions"] = related(query);
        }
        let mut chunks: Vec<_> = pieces(&grounded.text)
            .iter()
            .map(|piece| json!({"answer": {"state": "STREAMING", "answerText": piece}}))
            .collect();
        if is_greeting(query) {
            last = json!({"state": "SUCCEEDED", "answerSkippedReasons": ["NON_ANSWER_SEEKING_QUERY_IGNORED"]});
            chunks.clear();
        }
        let mut closing = json!({"answer": last});
        if let Some(session) = session {
            self.add_turn(
                &session,
                json!({"query": {"text": query}, "detailedAnswer": last}),
            );
            closing["session"] = json!({"name": session});
            if by_agent {
                self.marks.insert((Mark::AgentSession, session.clone()));
            }
            self.resources
                .entry(session)
                .and_modify(|session| session["reasoningEngine"] = json!(runtime));
        }
        Ok(Reply::Stream(chunks.into_iter().chain([closing]).collect()))
    }

    fn check_answerable(&self, engine: &Value, config: &str, body: &Value) -> Result<(), Refusal> {
        let served = match is_ai_mode(engine) {
            true => "/default_agent_answer",
            false => "/default_search",
        };
        if !config.ends_with(served) {
            return Err(Refusal::missing("ServingConfig", config));
        }
        if body.get("enableAgentInvocation").is_some() && !self.settings.ai_mode_allowlisted {
            return Err(Refusal::invalid(
                "Invalid JSON payload received. Unknown name \"enableAgentInvocation\": Cannot find field.",
            ));
        }
        let add_ons = list(&engine["searchEngineConfig"]["searchAddOns"]);
        if engine["solutionType"] == "SOLUTION_TYPE_SEARCH"
            && !add_ons.contains(&json!("SEARCH_ADD_ON_LLM"))
        {
            return Err(Refusal::precondition(
                "This feature is only available when Large Language Model add-on is enabled.",
            ));
        }
        Ok(())
    }

    /// The reasoning engine that a question names.
    fn runtime(&self, body: &Value) -> Result<Option<String>, Refusal> {
        let Some(runtime) = body["reasoningEngine"]
            .as_str()
            .map(Self::spelled_by_number)
        else {
            return Ok(None);
        };
        self.existing(&runtime)?;
        if !self.may_use_reasoning_engines(runtime.split('/').nth(1).unwrap_or_default()) {
            return Err(Refusal::new(
                403,
                "PERMISSION_DENIED",
                "Permission 'aiplatform.sessions.create' denied to the Discovery Engine service agent.",
            ));
        }
        Ok(Some(runtime))
    }

    /// Says how the query is handled, and searches. A frame searches through its own tools, and nothing else.
    fn work_out(
        &self,
        request: &Request,
        engine: &Value,
        config: &str,
        body: &Value,
        by_agent: bool,
    ) -> Result<(String, Grounded), Refusal> {
        let (query, mut grounded) = (query_of(body)?, Grounded::default());
        let frames = engine
            .pointer(&mask::pointer(&self.settings.answer_agent_path))
            .map_or(&[][..], |agent| list(&agent["frames"]));
        let Some(frame) = frame_for(frames, query) else {
            let spec = &body["searchSpec"]["searchParams"];
            self.retrieve(request, config, query, spec, &mut grounded)?;
            let how = match by_agent {
                true => "Intent: DEFAULT_ANSWER_SEEKING",
                false => "One search pass, with no agent.",
            };
            return Ok((how.into(), grounded));
        };
        let prompt = &frame["initialPrompt"];
        for tool in list(&prompt["tools"]) {
            let tool = &tool["discoveryEngineSearchToolConfig"];
            let config = Self::spelled_by_number(text(&tool["servingConfig"]));
            // A tool whose app is missing finds nothing, and the answer doesn't say so.
            if self.resources.contains_key(&config) || self.automatic(&config).is_some() {
                let spec = json!({"maxReturnResults": tool["pageSize"]});
                self.retrieve(request, &config, query, &spec, &mut grounded)?;
            }
        }
        let (intent, instructions) = (
            text(&frame["verticalIntent"]),
            text(&prompt["instructions"]),
        );
        Ok((
            format!("Intent: {intent}\nInstructions: {instructions}"),
            grounded,
        ))
    }
}
