//! Writes history in the background. A failure is logged, and holds nothing up.

mod recorder;

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::oneshot;

use super::Operator;
use super::backlog::Backlog;
use crate::cluster::history::expiry;
use crate::cluster::history::store::Store;
use crate::model::api::ObjectKey;
use crate::model::resource::ResourceName;
use crate::model::text::{one_line, with_causes};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::history::{Addition, HistoryEntry, Verdict};
use crate::reconcile::lifecycle::CachedObject;
pub use recorder::{HistoryRecorder, has_event};

const BACKLOG_BYTES: usize = 32 << 20;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
const GUARDRAIL_REVISIONS: usize = 100;
/// The longest that a handover, a repair or a shutdown waits for it.
const LONGEST_WAIT: Duration = Duration::from_secs(3);

pub struct HistoryWriter {
    client: kube::Client,
    backlog: Backlog<(Store, Job)>,
}

enum Job {
    Add(Box<Addition>, usize),
    GiveVerdict(Verdict),
    Confirm,
    Trim(usize),
    Withdraw(String),
    Inherit(Box<Store>, usize),
    /// The resource if it stays, and the engines of the apps.
    Leave(Option<ResourceName>, Vec<ResourceName>),
    Signal(oneshot::Sender<()>),
    Adopt(ResourceName, usize),
}

/// Deletes the history of objects that are long gone, at the start and then every hour. It never ends.
pub async fn expire(operator: Arc<Operator>) {
    let settings = &operator.settings;
    loop {
        for namespace in settings.scopes() {
            let now = operator.now();
            if let Err(error) = expiry::run(&operator.kube, namespace, &settings.kinds, now).await {
                let cause = one_line(&with_causes(&error));
                tracing::warn!("The history of deleted objects was not cleaned up: {cause}");
            }
        }
        tokio::time::sleep(EXPIRY_INTERVAL).await;
    }
}

async fn work((store, job): (Store, Job)) {
    let result = match job {
        Job::Add(addition, limit) => store.add(*addition, limit).await,
        Job::GiveVerdict(verdict) => store.give_verdict(verdict).await,
        Job::Confirm => store.confirm().await,
        Job::Trim(limit) => store.trim(limit).await,
        Job::Withdraw(digest) => store.withdraw(&digest).await,
        Job::Inherit(predecessor, limit) => store.inherit(&predecessor, limit).await,
        Job::Leave(resource, apps) => {
            store
                .leave(resource.as_ref(), &apps, Timestamp::now())
                .await
        }
        Job::Signal(_ends_the_wait) => Ok(()),
        Job::Adopt(resource, limit) => store.adopt(&resource, limit).await,
    };
    if let Err(error) = result {
        let (key, cause) = (store.key(), one_line(&with_causes(&error)));
        tracing::warn!("The history of {key} was not written: {cause}");
    }
}

impl HistoryWriter {
    pub fn start(client: kube::Client) -> Self {
        Self {
            client,
            backlog: Backlog::start(BACKLOG_BYTES, work),
        }
    }

    fn push(&self, cached: &CachedObject, job: Job) {
        self.push_for(&cached.key, cached.object.uid(), job);
    }

    fn push_for(&self, key: &ObjectKey, uid: &str, job: Job) {
        let bytes = match &job {
            Job::Add(addition, _) => addition.bytes(),
            _ => 0,
        };
        let store = Store::of(self.client.clone(), key, uid);
        if !self.backlog.push((store, job), bytes) {
            tracing::warn!("The history of {key} was not written: too many changes wait for that.");
        }
    }

    /// It is waited for, since the predecessor's revisions are deleted as soon as that lets go.
    pub async fn inherit(&self, cached: &CachedObject, predecessor: &ObjectKey, uid: &str) {
        let from = Store::of(self.client.clone(), predecessor, uid);
        self.push(cached, Job::Inherit(from.into(), cached.history_limit));
        self.catch_up(cached).await;
    }

    /// A guardrail has no namespace, so its history is in the operator's.
    pub fn add_repair(&self, guardrail: &Guardrail, entry: HistoryEntry) {
        let key = ObjectKey {
            namespace: self.client.default_namespace().into(),
            ..guardrail.key()
        };
        let addition = Addition {
            first: None,
            entry: entry.within_limit(),
            verdict: None,
            was_observed: false,
        };
        let job = Job::Add(addition.into(), GUARDRAIL_REVISIONS);
        self.push_for(&key, &guardrail.uid, job);
    }

    /// Waits, for a bounded time, until all that was pushed so far is stored.
    async fn catch_up(&self, cached: &CachedObject) {
        let (running, done) = oneshot::channel();
        self.push(cached, Job::Signal(running));
        drop(tokio::time::timeout(LONGEST_WAIT, done).await);
    }

    pub async fn flush(&self) {
        self.backlog.flush(LONGEST_WAIT).await;
    }
}
