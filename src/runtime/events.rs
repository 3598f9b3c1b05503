//! Kubernetes Events, sent in the background: they are worth no delay to a pass.

use std::time::Duration;

use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use tokio::sync::{mpsc, watch};

use super::in_time;
use crate::api::API_VERSION;
use crate::api::object::ObjectKey;
use crate::lifecycle::{Notice, Peer};
use crate::text::{one_line, shorten};

const BACKLOG: usize = 20_000;
const MAX_MESSAGE: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

struct Note {
    key: ObjectKey,
    uid: String,
    severity: &'static str,
    reason: String,
    message: String,
    time: Timestamp,
}

pub struct Events {
    notes: mpsc::Sender<Note>,
    unsent: watch::Sender<usize>,
}

impl Events {
    pub fn start(client: kube::Client) -> Self {
        let (notes, mut backlog) = mpsc::channel::<Note>(BACKLOG);
        let events = Self {
            notes,
            unsent: watch::Sender::new(0),
        };
        let unsent = events.unsent.clone();
        tokio::spawn(async move {
            // One at a time, so that a burst of Events takes little from the status writes that Ready waits for.
            while let Some(note) = backlog.recv().await {
                let api = Api::<Event>::namespaced(client.clone(), &note.key.namespace);
                // A namespace that is being deleted takes no Events, and that is no fault.
                if let Err(error) = in_time(api.create(&PostParams::default(), &note.into())).await
                {
                    tracing::debug!("an Event was not recorded: {error}");
                }
                unsent.send_modify(|count| *count -= 1);
            }
        });
        events
    }

    /// Logs a notice, and sends its Event if it has one.
    pub fn tell(&self, peer: &Peer, notice: &Notice) {
        let reason = notice.topic.to_string();
        let message = one_line(&notice.message);
        let severity = notice.topic.event_type();
        if severity == Some("Warning") {
            tracing::warn!(reason, "{message}");
        } else {
            tracing::info!(reason, "{message}");
        }
        let (Some(severity), Ok(place)) = (severity, self.notes.try_reserve()) else {
            return;
        };
        self.unsent.send_modify(|count| *count += 1);
        place.send(Note {
            key: peer.key.clone(),
            uid: peer.object.uid().into(),
            severity,
            reason,
            message: shorten(&message, MAX_MESSAGE),
            time: Timestamp::now(),
        });
    }

    pub async fn flush(&self) {
        let mut unsent = self.unsent.subscribe();
        drop(tokio::time::timeout(FLUSH_TIMEOUT, unsent.wait_for(|count| *count == 0)).await);
    }
}

impl From<Note> for Event {
    fn from(
        Note {
            key,
            uid,
            severity,
            reason,
            message,
            time,
        }: Note,
    ) -> Self {
        let prefix = key.name[..key.name.len().min(200)].trim_end_matches(['.', '-']);
        Self {
            metadata: ObjectMeta {
                name: Some(format!("{prefix}.{:x}", time.as_nanosecond())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(API_VERSION.into()),
                kind: Some(key.kind.into()),
                namespace: Some(key.namespace),
                name: Some(key.name),
                uid: Some(uid),
                ..ObjectReference::default()
            },
            type_: Some(severity.into()),
            reason: Some(reason),
            message: Some(message),
            source: Some(EventSource {
                component: Some("deop".into()),
                host: None,
            }),
            first_timestamp: Some(Time(time)),
            last_timestamp: Some(Time(time)),
            count: Some(1),
            ..Self::default()
        }
    }
}
