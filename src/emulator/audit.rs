//! The audit log, and a Pub/Sub that carries it. Every subscription exists, and gets all that is published.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use base64::Engine;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::error::Refusal;
use super::request::Request;
use super::{Answered, Reply, World, list, text};

const CAPACITY: usize = 20_000;

#[derive(Default)]
pub struct Topic {
    /// In base64.
    messages: VecDeque<String>,
    /// How many were dropped from its start.
    dropped: usize,
    subscriptions: HashMap<String, Subscription>,
}

#[derive(Default)]
struct Subscription {
    next: usize,
    /// Delivered and not acknowledged, with when each is delivered again.
    open: BTreeMap<usize, Instant>,
}

impl Topic {
    fn publish(&mut self, data: String) -> usize {
        self.messages.push_back(data);
        if self.messages.len() > CAPACITY {
            self.messages.pop_front();
            self.dropped += 1;
        }
        self.dropped + self.messages.len() - 1
    }

    /// The ids of the messages that a pull would get.
    pub fn due(&self, subscription: &str) -> impl Iterator<Item = usize> {
        let known = self.subscriptions.get(subscription);
        let overdue = known
            .into_iter()
            .flat_map(|it| &it.open)
            .filter(|(_, again)| **again <= Instant::now());
        let fresh =
            known.map_or(0, |it| it.next).max(self.dropped)..self.dropped + self.messages.len();
        overdue
            .map(|(id, _)| *id)
            .filter(|id| *id >= self.dropped)
            .chain(fresh)
    }

    fn pull(&mut self, name: &str, most: usize, deadline: Duration, now: &str) -> Value {
        let ids: Vec<_> = self.due(name).take(most).collect();
        let subscription = self.subscriptions.entry(name.into()).or_default();
        let mut received = Vec::new();
        for id in ids {
            subscription.next = subscription.next.max(id + 1);
            subscription.open.insert(id, Instant::now() + deadline);
            let message = json!({"data": self.messages[id - self.dropped], "messageId": id.to_string(), "publishTime": now});
            received.push(json!({"ackId": id.to_string(), "message": message}));
        }
        if received.is_empty() {
            json!({})
        } else {
            json!({"receivedMessages": received})
        }
    }
}

/// `assistants` gives `Assistant`.
fn singular(collection: &str) -> String {
    let word = collection
        .strip_suffix("ies")
        .map_or(collection.trim_end_matches('s').into(), |stem| {
            format!("{stem}y")
        });
    let mut letters = word.chars();
    letters
        .next()
        .map(|first| first.to_ascii_uppercase())
        .into_iter()
        .chain(letters)
        .collect()
}

impl World {
    pub(super) fn pub_sub(&mut self, request: &Request) -> Answered {
        let body = request.json()?;
        let reply = match (request.method.as_str(), request.verb.as_deref()) {
            ("POST", Some("pull")) => {
                let most = body["maxMessages"]
                    .as_u64()
                    .filter(|most| *most > 0)
                    .ok_or_else(|| Refusal::invalid("max_messages must be positive."))?;
                self.topic.pull(
                    &request.path,
                    most as usize,
                    Duration::from_millis(self.settings.ack_deadline_ms),
                    &self.now(),
                )
            }
            ("POST", Some("acknowledge")) if list(&body["ackIds"]).is_empty() => {
                return Err(Refusal::invalid("ack_ids must not be empty."));
            }
            ("POST", Some("acknowledge")) => {
                let subscription = self
                    .topic
                    .subscriptions
                    .entry(request.path.clone())
                    .or_default();
                for id in list(&body["ackIds"])
                    .iter()
                    .filter_map(|id| text(id).parse().ok())
                {
                    subscription.open.remove(&id);
                }
                json!({})
            }
            ("POST", Some("publish")) => {
                let ids = list(&body["messages"]).iter().map(|message| {
                    self.topic
                        .publish(text(&message["data"]).into())
                        .to_string()
                });
                json!({"messageIds": ids.collect::<Vec<_>>()})
            }
            _ => return Err(Refusal::no_route()),
        };
        Ok(Reply::Json(reply, None))
    }

    /// Publishes a write to Discovery Engine, whether or not it worked.
    pub(super) fn audit(&mut self, request: &Request, answered: &Answered) {
        let words: Vec<_> = request.path.split('/').collect();
        let is_a_create = request.method == "POST" && request.verb.is_none();
        // A collection's name is in the plural, and a singleton's is not.
        let collection = words
            .iter()
            .rev()
            .take(2)
            .rfind(|word| word.ends_with('s') && !is_a_create)
            .or(words.last());
        let noun = singular(collection.unwrap_or(&""));
        let method = match (request.method.as_str(), request.verb.as_deref()) {
            ("POST", None) => format!("Create{noun}"),
            ("PATCH", None) => format!("Update{noun}"),
            ("DELETE", None) => format!("Delete{noun}"),
            ("POST", Some(verb)) if verb.starts_with("set") => singular(verb),
            ("POST", Some("batchUpdateUserLicenses")) => "BatchUpdateUserLicenses".into(),
            _ => return,
        };
        let is_another_service = words.len() < 4
            || ["reasoningEngines", "templates"]
                .iter()
                .any(|it| words.get(4) == Some(it));
        if is_another_service
            || (["Control", "Session"].contains(&noun.as_str()) && !self.settings.audit_data_access)
        {
            return;
        }
        let spell = |name: &str| match Self::spelled_by_number(name) {
            numbered if self.settings.audit_project_ids => self.spelled_by_id(&numbered),
            numbered => numbered,
        };
        let mut call = json!({
            "serviceName": "discoveryengine.googleapis.com",
            "methodName": format!("google.cloud.discoveryengine.{}.{noun}Service.{method}", request.version),
            "resourceName": spell(&words[..words.len() - usize::from(is_a_create)].join("/")),
            "authenticationInfo": {"principalEmail": request.user.as_deref().unwrap_or(super::CLIENT)},
        });
        match answered {
            Ok(Reply::Json(reply, _)) => {
                let name = reply["response"]["name"]
                    .as_str()
                    .or(reply["name"].as_str());
                call["response"] = json!({"name": name.map(spell)});
            }
            _ => call["status"] = json!({"code": 3}),
        }
        let entry = json!({
            "logName": format!("projects/{}/logs/cloudaudit.googleapis.com%2Factivity", words[1]),
            "insertId": (self.topic.dropped + self.topic.messages.len()).to_string(),
            "timestamp": self.now(),
            "resource": {"type": "audited_resource"},
            "protoPayload": call,
        });
        self.topic
            .publish(base64::prelude::BASE64_STANDARD.encode(entry.to_string()));
    }
}
