//! Kubernetes Events, sent in the background: they are worth no delay to a reconcile.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::api::core::v1::{Event as KubeEvent, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use tokio::time::Instant;

use super::Clock;
use super::backlog::Backlog;
use crate::cluster::in_time;
use crate::model::api::{API_VERSION, ObjectKey};
use crate::model::text::{one_line, shorten};
use crate::reconcile::lifecycle::{Event, EventReason};

const BACKLOG_BYTES: usize = 16 << 20;
const MAX_MESSAGE: usize = 1024;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);
/// In a burst, which is this many Events with no quiet moment between them, the API server has better things to do.
const BURST: usize = 20;
const QUIET: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// Kept small, as a first convergence leaves one waiting for each object.
struct Unsent {
    key: ObjectKey,
    uid: Box<str>,
    reason: EventReason,
    message: Box<str>,
    time: Timestamp,
}

pub struct Events {
    backlog: Backlog<Unsent>,
    streak: Arc<Mutex<Streak>>,
    clock: Clock,
}

/// The Events since the last quiet moment.
#[derive(Default)]
struct Streak {
    length: usize,
    last: Option<Instant>,
}

impl Streak {
    fn length(&self) -> usize {
        let is_running = self.last.is_some_and(|last| last.elapsed() < QUIET);
        if is_running { self.length } else { 0 }
    }
}

async fn await_quiet(streak: &Mutex<Streak>, since: Timestamp, clock: Clock) {
    let is_overdue = || clock().duration_since(since).unsigned_abs() > LONGEST_WAIT;
    while streak.lock().unwrap().length() >= BURST && !is_overdue() {
        tokio::time::sleep(QUIET / 5).await;
    }
}

async fn send(client: kube::Client, unsent: Unsent) {
    // Kubernetes keeps the Events of cluster-scoped objects there.
    let namespace = match &*unsent.key.namespace {
        "" => "default",
        own => own,
    };
    let api = Api::<KubeEvent>::namespaced(client, namespace);
    // A namespace that is being deleted takes no Events, which is no cause for a warning.
    if let Err(error) = in_time(api.create(&PostParams::default(), &unsent.into())).await {
        tracing::debug!("an Event was not recorded: {error}");
    }
}

impl Events {
    pub fn start(client: kube::Client, clock: Clock) -> Self {
        let streak = Arc::<Mutex<Streak>>::default();
        let shared = streak.clone();
        let backlog = Backlog::start(BACKLOG_BYTES, move |unsent: Unsent| {
            let (client, streak) = (client.clone(), shared.clone());
            async move {
                await_quiet(&streak, unsent.time, clock).await;
                send(client, unsent).await;
            }
        });
        Self {
            backlog,
            streak,
            clock,
        }
    }

    /// Logs an Event, and sends it unless its reason is only for the log.
    pub fn tell(&self, key: &ObjectKey, uid: &str, event: &Event) {
        let reason = event.reason.to_string();
        let message = one_line(&event.message);
        let severity = event.reason.event_type();
        if severity == Some("Warning") {
            tracing::warn!(reason, "{message}");
        } else {
            tracing::info!(reason, "{message}");
        }
        if severity.is_none() {
            return;
        }
        let mut streak = self.streak.lock().unwrap();
        *streak = Streak {
            length: streak.length() + 1,
            last: Some(Instant::now()),
        };
        let unsent = Unsent {
            key: key.clone(),
            uid: uid.into(),
            reason: event.reason,
            message: shorten(&message, MAX_MESSAGE).into(),
            time: (self.clock)(),
        };
        let bytes = unsent.uid.len() + unsent.message.len();
        self.backlog.push(unsent, bytes);
    }

    pub async fn flush(&self) {
        self.backlog.flush(FLUSH_TIMEOUT).await;
    }
}

impl From<Unsent> for KubeEvent {
    fn from(unsent: Unsent) -> Self {
        let (key, reason, time) = (unsent.key, unsent.reason, unsent.time);
        let prefix = key.name[..key.name.len().min(200)].trim_end_matches(['.', '-']);
        Self {
            metadata: ObjectMeta {
                name: Some(format!("{prefix}.{:x}", time.as_nanosecond())),
                ..ObjectMeta::default()
            },
            involved_object: ObjectReference {
                api_version: Some(API_VERSION.into()),
                kind: Some(key.kind.into()),
                namespace: Some(key.namespace.to_string()),
                name: Some(key.name.to_string()),
                uid: Some(unsent.uid.into()),
                ..ObjectReference::default()
            },
            type_: reason.event_type().map(String::from),
            reason: Some(reason.to_string()),
            message: Some(unsent.message.into()),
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
