//! Asking an assistant or an engine a question, and checking the answer.

pub mod agent;
mod asker;
pub mod causes;
pub mod conversation;
mod gather;
mod grading;
mod judge;
mod matching;
pub mod runner;
mod tools;
pub mod transcript;

use serde::Serialize;
use serde_json::{Value, json};

use crate::google::{Client, Error, stream};
use crate::model::api::Outcome;
use crate::model::resource::{Answers, Kind, Request, ResourceName};
use gather::Gatherer;

/// The longest that a whole answer may take. The transport has a shorter timeout for silence.
const DEADLINE: std::time::Duration = std::time::Duration::from_secs(600);

/// The resource that a question goes to.
#[derive(Clone, Debug)]
pub struct Target {
    /// An assistant, or an engine's serving config.
    pub name: ResourceName,
    pub predefined_agent: bool,
    pub reasoning_engine: Option<String>,
    /// Whether it is in a preflight copy, and so in an app that was just made.
    pub is_copy: bool,
    /// What an assistant may search, once `with_tools` has read that.
    tools: Option<Value>,
    /// The agent that is to answer in the assistant's place.
    agent: Option<agent::Agent>,
}

impl Target {
    /// An assistant, or a serving config that is asked without Google's predefined agent.
    pub fn plain(name: ResourceName) -> Self {
        Self {
            name,
            predefined_agent: false,
            reasoning_engine: None,
            is_copy: false,
            tools: None,
            agent: None,
        }
    }

    /// `None` for an agent too, which has to be read first: see `of_agent`.
    pub fn of(kind: &Kind, name: &ResourceName, reasoning_engine: Option<String>) -> Option<Self> {
        kind.answers.filter(|it| *it != Answers::AsAgent)?;
        Some(Self {
            predefined_agent: kind.has_predefined_agent(),
            reasoning_engine,
            ..Self::plain(kind.serving_config(name).unwrap_or_else(|| name.clone()))
        })
    }

    /// Asks for a plain search instead of Google's predefined agent. Only that agent needs the reasoning engine.
    pub fn without_agent(&self) -> Self {
        Self {
            predefined_agent: false,
            reasoning_engine: None,
            ..self.clone()
        }
    }

    /// Agentic retrieval keeps earlier turns only in a reasoning engine.
    pub fn forgets_earlier_turns(&self) -> bool {
        let is_agentic = self.predefined_agent || self.name.id() == "default_agent_answer";
        is_agentic && self.reasoning_engine.is_none()
    }

    pub fn is_assistant(&self) -> bool {
        self.name.collection() == "assistants"
    }

    /// The name that asks Google for a new session.
    pub fn new_session(&self) -> String {
        format!("{}/sessions/-", self.name.parent())
    }
}

#[derive(Default)]
pub struct Question<'a> {
    pub text: &'a str,
    pub session: Option<&'a str>,
    pub user: Option<&'a str>,
    /// Asks an assistant for one reply instead of a stream.
    pub all_at_once: bool,
    /// Stops an assistant from acting through its connectors.
    pub forbids_actions: bool,
    /// Google bills an engine's related questions as a dearer feature.
    pub wants_related: bool,
}

/// The fields of `deop ask -o json`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    pub outcome: Outcome,
    pub text: String,
    /// Why it was skipped or blocked.
    pub reasons: Vec<String>,
    pub sources: Vec<Citation>,
    pub related_questions: Vec<String>,
    pub session: Option<String>,
    /// The error that kept Model Armor from screening it, unless another policy blocked it anyway.
    #[serde(skip)]
    pub policy_error: Option<String>,
    /// Says that it was made without a connector, which could not sign in.
    #[serde(skip)]
    pub connector_error: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Citation {
    pub title: String,
    pub uri: String,
    /// The domain of the site itself, since `uri` may be a redirect.
    pub domain: String,
    pub document: String,
    /// What the agent searched for to find it.
    pub queries: Vec<String>,
    /// False for a source that was retrieved, but that no part of the answer rests on.
    pub cited: bool,
}

/// Calls `on_text` with each piece of the answer as it arrives.
pub async fn ask(
    google: &Client,
    target: &Target,
    question: &Question<'_>,
    mut on_text: impl FnMut(&str),
) -> Result<Answer, Error> {
    if let Some(agent) = target.agent.as_ref().filter(|agent| agent.speaks_a2a) {
        let answer = agent.send(google, question).await?;
        on_text(&answer.text);
        return Ok(answer);
    }
    let mut gatherer = Gatherer::default();
    let on_chunk = |chunk: Value| gatherer.take(&chunk, &mut on_text);
    stream_reply(google, target, question, on_chunk).await?;
    gatherer.finish()
}

async fn stream_reply(
    google: &Client,
    target: &Target,
    question: &Question<'_>,
    on_chunk: impl FnMut(Value) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut body = json!({"query": {"text": question.text}, "session": question.session});
    if target.is_assistant() {
        let no_actions = json!({"actionDisabled": true});
        body["actionSpec"] = json!(question.forbids_actions.then_some(no_actions));
        body["toolsSpec"] = json!(target.tools);
        body["agentsSpec"] = json!(target.agent.as_ref().map(agent::Agent::spec));
    } else {
        body["enableAgentInvocation"] = json!(target.predefined_agent.then_some(true));
        if let Some(name) = &target.reasoning_engine {
            body["reasoningEngine"] = json!(google.spelled_by_number(name).await?);
        }
        body["userPseudoId"] = json!(question.user);
        body["answerGenerationSpec"] = json!({"includeCitations": true});
        body["relatedQuestionsSpec"] =
            json!(question.wants_related.then(|| json!({"enable": true})));
    }
    if let Value::Object(fields) = &mut body {
        fields.retain(|_, value| !value.is_null());
    }
    let method = match (target.is_assistant(), question.all_at_once) {
        (true, true) => "assist",
        (true, false) => "streamAssist",
        (false, _) => "streamAnswer",
    };
    let response = google
        .send(&Request::verb(&target.name, method, body), Some(DEADLINE))
        .await?;
    stream::each_element(response, on_chunk).await
}
