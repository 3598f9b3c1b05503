//! Google's audit log, pulled from a Pub/Sub subscription.

use std::time::Duration;

use base64::Engine;
use k8s_openapi::jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use super::transport::read_json;
use super::{Client, Error};
use crate::model::json::{items, text};
use crate::model::resource::{Request, ResourceName, Service};
use crate::model::text::{one_line, shorten};

const MAX_MESSAGES: usize = 500;
/// Google holds a pull open while there is nothing to give.
const PULL_TIMEOUT: Duration = Duration::from_secs(110);
/// The prefixes of the methods that write. Others are ignored, so that deop's own reads trigger no reconcile.
const WRITES: &str = "Create BatchCreate BatchUpdate Update Patch Delete Set Enable Disable Pause Resume Deploy Suspend";

/// Says that someone wrote to a resource. Anyone who can publish can forge one, so it only ever triggers a read.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditEntry {
    pub name: ResourceName,
    /// Whether the resources under it may have changed too.
    pub reaches_below: bool,
    pub time: Option<Timestamp>,
    /// Safe to show.
    pub author: Option<String>,
}

pub struct Message {
    pub ack_id: String,
    /// `None` if it is malformed, or about no write that took effect.
    pub entry: Option<AuditEntry>,
}

impl AuditEntry {
    /// The entry for a create that deop has made or noticed itself.
    pub fn of_create(name: ResourceName) -> Self {
        Self {
            name,
            reaches_below: true,
            time: None,
            author: None,
        }
    }

    /// Who wrote and when, if it says both.
    pub fn written(&self) -> Option<(&str, Timestamp)> {
        self.author.as_deref().zip(self.time)
    }

    pub fn parse(data: &[u8]) -> Option<Self> {
        let whole: Value = serde_json::from_slice(data).ok()?;
        let call = &whole["protoPayload"];
        let method = text(&call["methodName"]).rsplit('.').next()?;
        let has_failed = call["status"]["code"].as_i64().unwrap_or_default() != 0;
        if has_failed || !WRITES.split(' ').any(|verb| method.starts_with(verb)) {
            return None;
        }
        let name_in = |field: &Value| -> Option<ResourceName> {
            let name: ResourceName = text(field)[text(field).find("projects/")?..].parse().ok()?;
            Some(name).filter(|name| !name.is_operation())
        };
        // A create names the parent, and has the new resource only in its response.
        let is_a_create = method.contains("Create") || method.starts_with("SetUp");
        let made = name_in(&call["response"]["name"]).filter(|_| is_a_create);
        let who = &call["authenticationInfo"];
        let (email, subject) = (&who["principalEmail"], &who["principalSubject"]);
        let author = email.as_str().unwrap_or(text(subject));
        Some(Self {
            reaches_below: method.starts_with("Delete")
                || ["SetIamPolicy", "BatchUpdateUserLicenses"].contains(&method),
            name: made.or_else(|| name_in(&call["resourceName"]))?,
            time: text(&whole["timestamp"]).parse().ok(),
            author: (!author.is_empty()).then(|| shorten(&one_line(author), 200)),
        })
    }
}

fn request(subscription: &str, verb: &str, body: Value) -> Request {
    Request {
        service: Service::PubSub,
        path: format!("{subscription}:{verb}"),
        only_reads: true,
        // A subscription has its own rate limit, so pulls don't use up that of the project.
        ..Request::to_project(Method::POST, subscription, "").with_body(body)
    }
}

impl Client {
    pub async fn pull(&self, subscription: &str) -> Result<Vec<Message>, Error> {
        let pull = request(subscription, "pull", json!({"maxMessages": MAX_MESSAGES}));
        let reply = read_json(self.send(&pull, Some(PULL_TIMEOUT)).await?).await?;
        let read = |received: &Value| {
            let data = base64::prelude::BASE64_STANDARD.decode(text(&received["message"]["data"]));
            Message {
                ack_id: text(&received["ackId"]).into(),
                entry: data.ok().and_then(|data| AuditEntry::parse(&data)),
            }
        };
        Ok(items(&reply["receivedMessages"]).iter().map(read).collect())
    }

    pub async fn acknowledge(&self, subscription: &str, messages: &[Message]) -> Result<(), Error> {
        let ids: Vec<_> = messages.iter().map(|message| &message.ack_id).collect();
        let acknowledge = request(subscription, "acknowledge", json!({"ackIds": ids}));
        self.json(&acknowledge).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: &str = "projects/1/locations/eu/collections/c/engines/e/assistants/a";

    fn parse(method: &str, mut call: Value) -> Option<AuditEntry> {
        call["methodName"] = json!(format!(
            "google.cloud.discoveryengine.v1main.Service.{method}"
        ));
        AuditEntry::parse(json!({"protoPayload": call}).to_string().as_bytes())
    }

    #[test]
    fn a_create_is_about_what_it_made_and_its_author_is_text() {
        let agent = format!("{APP}/agents/7");
        let call = json!({"resourceName": APP, "response": {"name": agent}, "authenticationInfo": {"principalSubject": "a\u{1b}[2J\nb"}});
        let entry = parse("CreateAgent", call).unwrap();
        assert_eq!(
            (entry.name.to_string(), entry.author.unwrap()),
            (agent, r"a\u{1b}[2J\nb".into())
        );
    }

    #[test]
    fn reads_failures_and_nonsense_are_no_entries() {
        let named = json!({"resourceName": format!("//discoveryengine.googleapis.com/{APP}")});
        assert_eq!(
            parse("UpdateAssistant", named.clone())
                .unwrap()
                .name
                .to_string(),
            APP
        );
        assert_eq!(parse("GetAssistant", named), None);
        assert_eq!(
            parse(
                "UpdateAssistant",
                json!({"resourceName": APP, "status": {"code": 7}})
            ),
            None
        );
        assert_eq!(
            parse(
                "UpdateAssistant",
                json!({"resourceName": "projects/1/locations/eu/../x"})
            ),
            None
        );
        assert_eq!(AuditEntry::parse(b"[1]"), None);
    }
}
