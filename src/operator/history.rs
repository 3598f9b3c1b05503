//! Writes history in the background. A failure is logged, and holds nothing up.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;

use super::Operator;
use super::backlog::Backlog;
use crate::cluster::history::expiry;
use crate::cluster::history::store::Store;
use crate::model::api::ObjectKey;
use crate::model::api::status::Status;
use crate::model::resource::{Error, ResourceName, WriteProgress};
use crate::model::text::{one_line, with_causes};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::history::{Addition, HistoryCause, HistoryEntry, Verdict};
use crate::reconcile::lifecycle::{CachedObject, EventReason, Reconcile, Write};

const BACKLOG_BYTES: usize = 32 << 20;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
const GUARDRAIL_REVISIONS: usize = 100;
/// The longest that a handover or a shutdown waits for it.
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
    Inherit(Box<Store>, usize, oneshot::Sender<()>),
    Leave(ResourceName),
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
        Job::Inherit(predecessor, limit, _ends_the_wait) => {
            store.inherit(&predecessor, limit).await
        }
        Job::Leave(resource) => store.leave(&resource, Timestamp::now()).await,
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
        let (running, done) = oneshot::channel();
        let job = Job::Inherit(from.into(), cached.history_limit, running);
        self.push(cached, job);
        drop(tokio::time::timeout(LONGEST_WAIT, done).await);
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

    /// Begins the record of one reconcile.
    pub fn recorder<'a>(&'a self, cached: &'a CachedObject) -> HistoryRecorder<'a> {
        if cached.may_have_lowered_its_history_limit() {
            self.push(cached, Job::Trim(cached.history_limit));
        }
        HistoryRecorder {
            history: self,
            cached,
            has_told_adoption: false,
            has_told_verdict: false,
            has_written: false,
        }
    }

    pub async fn flush(&self) {
        self.backlog.flush(LONGEST_WAIT).await;
    }
}

/// Works out what one reconcile adds to its object's history.
pub struct HistoryRecorder<'a> {
    history: &'a HistoryWriter,
    cached: &'a CachedObject,
    has_told_adoption: bool,
    has_told_verdict: bool,
    has_written: bool,
}

impl HistoryRecorder<'_> {
    fn push(&self, job: Job) {
        if self.cached.history_limit > 0 {
            self.history.push(self.cached, job);
        }
    }

    /// Call it before the reconcile is given the reply.
    pub fn note_write(
        &mut self,
        reconcile: &Reconcile,
        write: &Write,
        reply: &Result<Value, Error>,
        authors: Option<String>,
    ) {
        let confirmed = match reply.as_ref().map(WriteProgress::of) {
            Ok(WriteProgress::Done(_)) => true,
            Ok(WriteProgress::Failed(_)) => return,
            Err(error) if error.surely_had_no_effect() => return,
            Ok(WriteProgress::Running(_)) | Err(_) => false,
        };
        self.has_written = true;
        self.tell_adoption(reconcile);
        self.tell_verdict(reconcile);
        if let Some(around) = reconcile.transition_by(write)
            && let Some(mut addition) =
                Addition::of_write(self.cached, write, &around, Timestamp::now())
        {
            addition.entry.confirmed = confirmed;
            if addition.entry.cause == HistoryCause::DriftRepair {
                addition.entry.actor = authors;
            }
            self.push(Job::Add(addition.into(), self.cached.history_limit));
        }
    }

    pub fn note_end(&mut self, reconcile: &Reconcile) {
        self.tell_adoption(reconcile);
        self.tell_verdict(reconcile);
        if reconcile
            .events()
            .any(|it| it.reason == EventReason::PreflightFailed)
            && let Some(around) = reconcile.transition()
            && let Some(addition) =
                Addition::of_failed_preflight(self.cached, &around, Timestamp::now())
        {
            self.push(Job::Add(addition.into(), self.cached.history_limit));
        }
        if self.has_written || !reconcile.has_matched() {
            return;
        }
        let Some(around) = reconcile.transition() else {
            return;
        };
        let before = &around.before;
        let was_pending = before.pending_operation.is_some() || before.pending_create.is_some();
        if was_pending && before.last_change.is_some() {
            self.push(Job::Confirm);
        }
        if let Some(addition) = Addition::of_observed_edit(self.cached, &around, Timestamp::now()) {
            self.push(Job::Add(addition.into(), self.cached.history_limit));
        }
    }

    /// The history stays only if the resource does, and no other object has taken that over.
    pub fn note_release(&self, reconcile: &Reconcile, status: &Status) {
        let is_gone = status.is_deleting() || status.missing_since.is_some();
        let is_taken = !status.holds() || has_event(reconcile, EventReason::HandedOver);
        self.push(match status.name() {
            Some(resource) if !is_gone && !is_taken => Job::Leave(resource),
            _ => Job::Trim(0),
        });
    }

    /// The history that was left with the resource comes before any change of this object's.
    fn tell_adoption(&mut self, reconcile: &Reconcile) {
        if !self.has_told_adoption
            && has_event(reconcile, EventReason::Adopted)
            && let Some(resource) = reconcile.transition().and_then(|it| it.after.name())
        {
            self.has_told_adoption = true;
            self.push(Job::Adopt(resource, self.cached.history_limit));
        }
    }

    /// A verdict belongs to the change before it, so it goes into the history before any further write.
    fn tell_verdict(&mut self, reconcile: &Reconcile) {
        let verdict = reconcile.event_reasons().find_map(|reason| match reason {
            EventReason::Verified => Some(Verdict::Passed),
            EventReason::ChecksFailed => Some(Verdict::Failed),
            EventReason::NoVerdict => Some(Verdict::Inconclusive),
            _ => None,
        });
        if let Some(verdict) = verdict.filter(|_| !self.has_told_verdict) {
            self.has_told_verdict = true;
            self.push(Job::GiveVerdict(verdict));
        }
    }
}

pub fn has_event(reconcile: &Reconcile, reason: EventReason) -> bool {
    reconcile.event_reasons().any(|it| it == reason)
}
