//! The questions of one check, in a session that is deleted afterwards.

use reqwest::Method;
use serde_json::Value;

use super::gather::{Gatherer, session_of};
use super::{Answer, Question, Target, stream_reply};
use crate::google::{Client, Error};
use crate::model::api::{Check, Condition};
use crate::model::resource::{Request, ResourceName, Service};

const USER: &str = "deop-verify";

/// Asks a check's question and its follow-ups, and returns the last answer.
pub async fn run(google: &Client, target: &Target, check: &Check) -> Result<Answer, Error> {
    let mut conversation = Conversation {
        google,
        target,
        session: None,
    };
    let answer = conversation.ask_all(check).await;
    if let Some(session) = conversation.session.take() {
        delete(google.clone(), session).await;
    }
    answer.map_err(|error| excuse_if_starting(target, error))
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
    /// The session that Google has made for it.
    session: Option<ResourceName>,
}

impl Conversation<'_> {
    async fn ask_all(&mut self, check: &Check) -> Result<Answer, Error> {
        // An assistant always makes a session. An engine uses its reasoning engine only within one.
        let needs_session = !self.target.is_assistant()
            && (self.target.reasoning_engine.is_some() || !check.follow_ups.is_empty());
        let mut answer = self.ask(&check.query, needs_session).await?;
        for follow_up in &check.follow_ups {
            answer = self.ask(follow_up, needs_session).await?;
        }
        Ok(answer)
    }

    async fn ask(&mut self, text: &str, needs_session: bool) -> Result<Answer, Error> {
        let (google, target) = (self.google, self.target);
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
        let mut gatherer = Gatherer::default();
        let on_chunk = |chunk: Value| {
            self.note_session(&chunk);
            gatherer.take(&chunk, &mut |_| {})
        };
        stream_reply(google, target, &question, on_chunk).await?;
        let answer = gatherer.finish()?;
        match answer.policy_error {
            Some(error) => Err(Error::Unanswered(error)),
            None => Ok(answer),
        }
    }

    /// Only the id is taken from the reply, so that nothing else can be deleted.
    fn note_session(&mut self, chunk: &Value) {
        if let Some((_, id)) = session_of(chunk).and_then(|name| name.rsplit_once("/sessions/")) {
            self.session = self.target.name.parent().child("sessions", id).ok();
        }
    }
}

/// A newer edit can cancel a check in the middle of an answer, and its session must still be deleted.
impl Drop for Conversation<'_> {
    fn drop(&mut self) {
        if let Some(session) = self.session.take() {
            tokio::spawn(delete(self.google.clone(), session));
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
