//! One pass over one object, and its writes to Kubernetes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use futures::FutureExt;
use kube::Resource;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};
use tracing::Instrument;

use super::pace::Pace;
use super::queue::Urgency;
use super::{Context, in_time, status_code};
use crate::api::FINALIZER;
use crate::api::object::{Object, ObjectKey};
use crate::api::problem::{Problem, Reason, State};
use crate::api::spec::Common;
use crate::api::status::Status;
use crate::google::Error;
use crate::resource::kind::Kind;
use crate::text::{one_line, with_causes};

/// Why a pass ended early.
pub enum Halt {
    Problem(Problem),
    /// The object changed or went away meanwhile.
    Outdated,
    Kubernetes(kube::Error),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Problem(problem)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Problem(error.into())
    }
}

pub struct Pass<'a> {
    pub context: &'a Arc<Context>,
    pub key: &'a ObjectKey,
    pub kind: &'static Kind,
    /// The object as the pass found it.
    pub object: Arc<Object>,
    /// The object as the pass last wrote it.
    latest: Arc<Object>,
    pub status: Status,
    pub saved: Status,
    pub pace: Pace,
    /// Overrides the usual delay before the next pass.
    pub retry_in: Option<Duration>,
    /// Set once the pass may write to Google. It must then record the result, even during a shutdown.
    committed: &'a AtomicBool,
}

pub async fn run(context: Arc<Context>, key: ObjectKey) {
    let found = context
        .store
        .lock()
        .entries
        .get(&key)
        .map(|entry| (entry.kind, entry.object.clone(), entry.pace.clone()));
    let Some((kind, object, pace)) = found else {
        context.checks.cancel(&key);
        return context.store.queue.done(&key, None);
    };
    // An unreadable status counts as lost: the resource is adopted again, and nothing is cleared.
    let status = object.status().unwrap_or_default();
    let (committed, latest, saved) = (&AtomicBool::new(false), object.clone(), status.clone());
    let mut pass = Pass {
        context: &context,
        key: &key,
        kind,
        object,
        latest,
        status,
        saved,
        pace,
        retry_in: None,
        committed,
    };
    let span = tracing::error_span!(
        "reconcile",
        kind = key.kind,
        namespace = key.namespace,
        object = key.name
    );
    let abandoned = async {
        context.stop.cancelled().await;
        if committed.load(Ordering::Relaxed) {
            std::future::pending().await
        }
    };
    let next = tokio::select! {
        result = AssertUnwindSafe(pass.reconcile().instrument(span)).catch_unwind() => {
            result.unwrap_or(Some((context.settings.interval, Urgency::Routine)))
        }
        () = abandoned => None,
    };
    if let Some(entry) = context.store.lock().entries.get_mut(&key) {
        entry.claim.reserved = false;
        if !entry.object.asks_otherwise_than(&pass.object) {
            entry.pace = pass.pace;
        }
    }
    context.store.queue.done(&key, next);
}

impl Pass<'_> {
    async fn reconcile(&mut self) -> Option<(Duration, Urgency)> {
        let start = Instant::now();
        let common = self.object.spec::<Common>();
        let interval = common
            .as_ref()
            .ok()
            .and_then(Common::interval)
            .unwrap_or(self.context.settings.interval);
        let result = match common {
            _ if self.object.is_deleting() && !self.object.has_finalizer() => return None,
            Ok(common) if self.object.is_deleting() => self.remove(&common).await.map(|()| None),
            Ok(common) => self.apply(&common).await.map(|()| {
                Some(Reason::Synced.because("Google was read back and matches the manifest."))
            }),
            Err(problem) => Err(problem.into()),
        };
        let reported = match result {
            Ok(Some(outcome)) | Err(Halt::Problem(outcome)) => self.report(outcome).await,
            Ok(None) => return None,
            Err(halt) => Err(halt),
        };
        let reason = match reported {
            Ok(reason) => reason,
            Err(Halt::Kubernetes(error)) => {
                tracing::warn!(
                    "can't write to the API server: {}",
                    one_line(&with_causes(&error))
                );
                Reason::Retrying
            }
            Err(_) => Reason::Progressing,
        };
        self.context
            .metrics
            .reconciled(self.kind, reason, start.elapsed());
        let (delay, urgency) = self.pace.next(reason, interval);
        Some((self.retry_in.unwrap_or(delay), urgency))
    }

    async fn report(&mut self, Problem { reason, message }: Problem) -> Result<Reason, Halt> {
        let generation = self.object.generation();
        let is_news = self
            .object
            .status()
            .unwrap_or_default()
            .reason_at(generation)
            != Some(reason);
        self.status.report(generation, reason, &message);
        self.save().await?;
        match reason.state() {
            State::Stalled | State::Drifted if is_news => self.warn(&reason.to_string(), &message),
            _ if is_news => tracing::info!(%reason, "{}", one_line(&message)),
            _ => {}
        }
        Ok(reason)
    }

    pub fn last_reason(&self) -> Option<Reason> {
        self.saved.reason_at(self.object.generation())
    }

    /// Makes the finalizer and the record durable before a write to Google.
    pub async fn commit(&mut self, doing: &str) -> Result<(), Halt> {
        self.set_finalizer(true).await?;
        // A retry keeps showing why the last try failed.
        if self.status != self.saved
            && self
                .last_reason()
                .is_none_or(|reason| matches!(reason, Reason::Synced | Reason::VerificationFailed))
        {
            self.status
                .report(self.object.generation(), Reason::Progressing, doing);
        }
        self.save().await?;
        self.committed.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Writes status, if it changed.
    pub async fn save(&mut self) -> Result<(), Halt> {
        if self.status != self.saved {
            // What Google did must be recorded even if the spec was edited meanwhile.
            let any_version = self.committed.load(Ordering::Relaxed);
            self.write("/status", json!(self.status), any_version)
                .await?;
            self.saved = self.status.clone();
        }
        Ok(())
    }

    pub async fn set_finalizer(&mut self, wanted: bool) -> Result<(), Halt> {
        if self.latest.has_finalizer() == wanted || (wanted && self.latest.is_deleting()) {
            return Ok(());
        }
        let others = self
            .latest
            .meta()
            .finalizers
            .iter()
            .flatten()
            .map(String::as_str)
            .filter(|name| *name != FINALIZER);
        let finalizers: Vec<_> = others.chain(wanted.then_some(FINALIZER)).collect();
        self.write("/metadata/finalizers", json!(finalizers), false)
            .await
    }

    async fn write(&mut self, path: &str, value: Value, any_version: bool) -> Result<(), Halt> {
        let guard = match any_version {
            true => json!({"op": "test", "path": "/metadata/uid", "value": self.object.uid()}),
            false => {
                json!({"op": "replace", "path": "/metadata/resourceVersion", "value": self.latest.meta().resource_version})
            }
        };
        let operations =
            serde_json::from_value(json!([guard, {"op": "add", "path": path, "value": value}]));
        let patch = Patch::<()>::Json(operations.expect("a well-formed JSON patch"));
        let api = Api::<Object>::namespaced_with(
            self.context.kube.clone(),
            &self.key.namespace,
            &self.kind.api_resource(),
        );
        let params = PatchParams {
            field_manager: Some("deop".into()),
            ..PatchParams::default()
        };
        let result = match path {
            "/status" => in_time(api.patch_status(&self.key.name, &params, &patch)).await,
            _ => in_time(api.patch(&self.key.name, &params, &patch)).await,
        };
        self.latest = Arc::new(result.map_err(|error| match status_code(&error) {
            Some(404 | 409) => Halt::Outdated,
            _ => Halt::Kubernetes(error),
        })?);
        self.context.store.put(self.kind, self.latest.clone(), true);
        Ok(())
    }

    pub fn note(&self, reason: &str, message: &str) {
        tracing::info!(reason, "{}", one_line(message));
        self.context
            .events
            .send(self.key, self.object.uid(), "Normal", reason, message);
    }

    pub fn warn(&self, reason: &str, message: &str) {
        tracing::warn!(reason, "{}", one_line(message));
        self.context
            .events
            .send(self.key, self.object.uid(), "Warning", reason, message);
    }
}
