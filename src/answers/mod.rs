//! Asking an assistant or an engine a question, and checking the answer.

pub mod checks;
mod gather;

use serde::Serialize;
use serde_json::{Value, json};

use crate::api::verify::Outcome;
use crate::google::{Caller, Error, stream};
use crate::resource::kind::{Answers, Kind};
use crate::resource::name::ResourceName;
use crate::resource::request::Request;
use gather::Gatherer;

/// Bounds one answer as a whole; the transport bounds silence.
const DEADLINE: std::time::Duration = std::time::Duration::from_secs(600);

/// Who is asked.
#[derive(Clone, Debug)]
pub struct Target {
    /// An assistant, or an engine's serving config.
    pub name: ResourceName,
    pub predefined_agent: bool,
    pub reasoning_engine: Option<String>,
}

impl Target {
    pub fn of(kind: &Kind, name: &ResourceName, reasoning_engine: Option<String>) -> Option<Self> {
        let predefined_agent = matches!(
            kind.answers?,
            Answers::Serve {
                predefined_agent: true,
                ..
            }
        );
        Some(Self {
            name: kind.serving_config(name).unwrap_or_else(|| name.clone()),
            predefined_agent,
            reasoning_engine,
        })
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
    pub all_at_once: bool,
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
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Citation {
    pub title: String,
    pub uri: String,
    pub document: String,
    /// What the agent searched for to find it.
    pub queries: Vec<String>,
}

/// Calls `on_text` with each piece of the answer as it arrives.
pub async fn ask(
    google: &Caller,
    target: &Target,
    question: &Question<'_>,
    mut on_text: impl FnMut(&str),
) -> Result<Answer, Error> {
    let mut body = json!({"query": {"text": question.text}, "session": question.session});
    if !target.is_assistant() {
        body["enableAgentInvocation"] = json!(target.predefined_agent.then_some(true));
        body["reasoningEngine"] = json!(target.reasoning_engine);
        body["userPseudoId"] = json!(question.user);
        body["relatedQuestionsSpec"] = json!({"enable": true});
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
    let mut gatherer = Gatherer::default();
    stream::each_element(response, |chunk| gatherer.take(&chunk, &mut on_text)).await?;
    gatherer.finish()
}
