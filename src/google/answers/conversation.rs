//! The questions of one check or case, in a session that is deleted afterwards.

use reqwest::Method;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::gather::{Gatherer, session_of};
use super::{Answer, Question, Target, stream_reply};
use crate::google::{Client, Error};
use crate::model::api::Condition;
use crate::model::resource::{Request, ResourceName, Service};

const USER: &str = "deop-verify";

/// Asks each question in turn, within the project's quota. Once `stop` is cancelled, it ends as soon as it knows of its
/// session.
pub async fn run(
    google: &Client,
    target: &Target,
    queries: &[&str],
    stop: &CancellationToken,
) -> Result<Vec<Answer>, Error> {
    let mut conversation = Conversation {
        google,
        target,
        stop,
        session: None,
    };
    let answers = conversation.ask_all(queries).await;
    if let Some(session) = conversation.session.take() {
        delete(google.clone(), session).await;
    }
    answers.map_err(|error| excuse_if_starting(target, error))
}

/// A new app can answer 400 for five minutes, and nothing tells that from a real refusal. So a copy's 400 is no
/// verdict, and the question is asked again until the checks time out.
fn excuse_if_starting(target: &Target, error: Error) -> Error {
    if !target.is_copy || !matches!(error, Error::Api { code: 400, .. }) {
        return error;
    }
    let cause = Condition::from(error).message;
    Error::Unanswered(format!(
        "The preflight copy is a new app, and may not be answering yet. {cause}"
    ))
}

struct Conversation<'a> {
    google: &'a Client,
    target: &'a Target,
    stop: &'a CancellationToken,
    /// The session that Google has made for it.
    session: Option<ResourceName>,
}

impl Conversation<'_> {
    async fn ask_all(&mut self, queries: &[&str]) -> Result<Vec<Answer>, Error> {
        // An assistant always makes a session. An engine uses its reasoning engine only within one.
        let needs_session = !self.target.is_assistant()
            && (self.target.reasoning_engine.is_some() || queries.len() > 1);
        let mut answers = Vec::new();
        for query in queries {
            let answer = self.ask(query, needs_session).await?;
            if let Some(error) = answer
                .policy_error
                .as_ref()
                .or(answer.connector_error.as_ref())
            {
                return Err(Error::Unanswered(error.clone()));
            }
            answers.push(answer);
        }
        Ok(answers)
    }

    async fn ask(&mut self, text: &str, needs_session: bool) -> Result<Answer, Error> {
        let (target, stop) = (self.target, self.stop);
        let admitted = self.google.await_question_quota(target.name.project());
        let google = &stop
            .run_until_cancelled(admitted)
            .await
            .ok_or(Error::Withdrawn)?;
        let known = self.session.as_ref().map(ToString::to_string);
        let session = known.or(needs_session.then(|| target.new_session()));
        let question = Question {
            text,
            session: session.as_deref(),
            user: needs_session.then_some(USER),
            all_at_once: false,
            forbids_actions: true,
            wants_related: false,
        };
        if let Some(agent) = target.agent.as_ref().filter(|agent| agent.speaks_a2a) {
            let message = agent.reply(google, &question).await?;
            self.note_session(message["contextId"].as_str());
            return agent.answer_in(&message);
        }
        let mut gatherer = Gatherer::default();
        let on_chunk = |chunk: Value| {
            self.note_session(session_of(&chunk));
            if stop.is_cancelled() && self.session.is_some() {
                return Err(Error::Withdrawn);
            }
            gatherer.take(&chunk, &mut |_| {})
        };
        stream_reply(google, target, &question, on_chunk).await?;
        gatherer.finish()
    }

    /// Only the id is taken from the reply, so that nothing else can be deleted.
    fn note_session(&mut self, name: Option<&str>) {
        if let Some((_, id)) = name.and_then(|name| name.rsplit_once("/sessions/")) {
            self.session = self.target.name.parent().child("sessions", id).ok();
        }
    }
}

/// A failure is only logged, since the check's result is still valid.
async fn delete(google: Client, session: ResourceName) {
    let request = Request::new(Method::DELETE, Service::DiscoveryEngine, &session, "");
    if let Err(error) = google.json(&request).await
        && !error.is_not_found()
    {
        let cause = Condition::from(error).message;
        tracing::warn!("The session of a check, {session}, was not deleted. {cause}");
    }
}
