//! Asking one agent. Where Google can't reach the agent that a question names, the default assistant answers, with no
//! error. So the agent is read first, its type picks the route, and a reply that names another author is refused.

use reqwest::Method;
use serde_json::{Value, json};

use super::gather::Gatherer;
use super::{Answer, DEADLINE, Question, Target};
use crate::google::transport::read_json;
use crate::google::{Client, Error};
use crate::model::api::Outcome;
use crate::model::json::{entries, items, text};
use crate::model::resource::error::Code;
use crate::model::resource::{Request, ResourceName, Service};
use crate::model::text::shorten;

/// The agents that `streamAssist` reaches: Google's own, and those that people make in the app.
const BEHIND_THE_ASSISTANT: [&str; 4] = [
    "managedAgentDefinition",
    "lowCodeAgentDefinition",
    "noCodeAgentDefinition",
    "workflowAgentDefinition",
];

#[derive(Clone, Debug)]
pub struct Agent {
    /// With the project's number, which the A2A route needs.
    name: ResourceName,
    /// Whether it is reached by the Agent2Agent protocol, and not through its assistant.
    pub(super) speaks_a2a: bool,
}

impl Target {
    pub async fn of_agent(google: &Client, name: &ResourceName) -> Result<Self, Error> {
        let live = google
            .get(&Request::get(Service::DiscoveryEngine, name))
            .await?;
        let state = live.fields["state"].as_str().unwrap_or("STATE_UNSPECIFIED");
        if !["ENABLED", "PRIVATE"].contains(&state) {
            return Err(Error::Unsent(format!(
                "the agent {} is {state}, so the default assistant would answer for it; ask once it is ENABLED",
                name.id()
            )));
        }
        let is_behind = |field: &&str| live.fields.get(field).is_some();
        let agent = Agent {
            speaks_a2a: !BEHIND_THE_ASSISTANT.iter().any(is_behind),
            name: live.name,
        };
        if agent.speaks_a2a {
            agent.check_route(google).await?;
        }
        Ok(Self {
            agent: Some(agent),
            ..Self::plain(name.parent())
        })
    }
}

fn has_field(value: &Value, field: &str) -> bool {
    entries(value).any(|(key, inner)| key == field || has_field(inner, field))
        || items(value).iter().any(|inner| has_field(inner, field))
}

impl Agent {
    /// The `agentsSpec` of a question. Each turn needs it.
    pub(super) fn spec(&self) -> Value {
        json!({"agentSpecs": [{"agentId": self.name.id()}]})
    }

    async fn check_route(&self, google: &Client) -> Result<(), Error> {
        let card = Request::new(Method::GET, Service::A2a, &self.name, "/a2a/v1/card");
        match google.json(&card).await {
            Err(error) if error.is(Code::Unimplemented) => Err(Error::Unsent(format!(
                "Google has no route to the agent {}: streamAssist is not known to reach its type, and it doesn't offer A2A; ask it in the web app",
                self.name.id()
            ))),
            other => other.map(drop),
        }
    }

    /// An agent may hand over to others, so one reply of its own is enough. Google doesn't always name an author.
    fn check_author(&self, answer: &Value) -> Result<(), Error> {
        let authors = items(&answer["replies"])
            .iter()
            .filter_map(|it| it["agent"].as_str());
        let ids: Vec<_> = authors.filter_map(|name| name.rsplit('/').next()).collect();
        match ids.first() {
            Some(other) if !ids.contains(&self.name.id()) => Err(Error::Unanswered(format!(
                "{} answered in place of the agent {}, so the answer is not shown; check that the agent is deployed, and shared with you",
                shorten(other, 100),
                self.name.id()
            ))),
            _ => Ok(()),
        }
    }

    /// Asks for the whole reply at once, so that nothing is shown before its author is known.
    pub(super) async fn send(
        &self,
        google: &Client,
        question: &Question<'_>,
    ) -> Result<Answer, Error> {
        self.answer_in(&self.reply(google, question).await?)
    }

    pub(super) async fn reply(
        &self,
        google: &Client,
        question: &Question<'_>,
    ) -> Result<Value, Error> {
        let id = format!("{:032x}", fastrand::u128(..));
        let mut message =
            json!({"role": "ROLE_USER", "content": [{"text": question.text}], "messageId": id});
        if let Some(session) = question.session {
            message["contextId"] = json!(session);
        }
        let request = Request::new(
            Method::POST,
            Service::A2a,
            &self.name,
            "/a2a/v1/message:send",
        )
        .with_body(json!({"message": message}));
        let mut reply = read_json(google.send(&request, Some(DEADLINE)).await?).await?;
        Ok(reply["message"].take())
    }

    pub(super) fn answer_in(&self, message: &Value) -> Result<Answer, Error> {
        let details = &message["metadata"]["answer"];
        self.check_author(details)?;
        let mut gatherer = Gatherer::default();
        gatherer.take(&json!({"answer": details}), &mut |_| {})?;
        if matches!(text(&details["state"]), "" | "IN_PROGRESS") {
            gatherer.take(&json!({"answer": {"state": "SUCCEEDED"}}), &mut |_| {})?;
        }
        let answer = Answer {
            text: items(&message["content"])
                .iter()
                .map(|part| text(&part["text"]))
                .collect(),
            session: message["contextId"].as_str().map(String::from),
            ..gatherer.finish()?
        };
        if !answer.text.is_empty() || answer.outcome != Outcome::Answered {
            return Ok(answer);
        }
        // The addresses in a request for authorization are not to be shown.
        let why = match has_field(message, "requiredAuthorizations") {
            true => "needs your authorization; open it once in the web app, and grant that",
            false => "gave no text",
        };
        Err(Error::Unanswered(format!(
            "the agent {} {why}",
            self.name.id()
        )))
    }
}
