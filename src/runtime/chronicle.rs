//! Writes history in the background. A failure is logged, and holds nothing up.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;

use super::backlog::Backlog;
use crate::api::object::ObjectKey;
use crate::guard::Guardrail;
use crate::history::store::Store;
use crate::history::{Addition, Verdict};
use crate::history::{Cause, Entry};
use crate::lifecycle::{Pass, Peer, Topic, Write};
use crate::resource::error::Error;
use crate::resource::live::Progress;
use crate::text::{one_line, with_causes};

const BACKLOG: usize = 2_000;
const GUARDRAIL_REVISIONS: usize = 100;
/// The longest that a handover or a shutdown waits for it.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Chronicle {
    client: kube::Client,
    backlog: Backlog<(Store, Job)>,
}

enum Job {
    Add(Box<Addition>, usize),
    GiveVerdict(Verdict),
    Confirm,
    Trim(usize),
    Inherit(Box<Store>, usize, oneshot::Sender<()>),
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
    };
    if let Err(error) = result {
        tracing::warn!(
            "The history of {} was not written: {}",
            store.key(),
            one_line(&with_causes(&error))
        );
    }
}

impl Chronicle {
    pub fn start(client: kube::Client) -> Self {
        Self {
            client,
            backlog: Backlog::start(BACKLOG, work),
        }
    }

    fn push(&self, peer: &Peer, job: Job) {
        self.push_for(&peer.key, peer.object.uid(), job);
    }

    fn push_for(&self, key: &ObjectKey, uid: &str, job: Job) {
        if !self
            .backlog
            .push((Store::of(self.client.clone(), key, uid), job))
        {
            tracing::warn!("The history of {key} was not written: too many changes wait for that.");
        }
    }

    /// It is waited for, since Kubernetes deletes the predecessor's revisions as soon as that is gone.
    pub async fn inherit(&self, peer: &Peer, predecessor: &ObjectKey, uid: &str) {
        let from = Store::of(self.client.clone(), predecessor, uid);
        let (running, done) = oneshot::channel();
        self.push(peer, Job::Inherit(from.into(), peer.history_limit, running));
        drop(tokio::time::timeout(PATIENCE, done).await);
    }

    /// A guardrail has no namespace, so its history is in the operator's.
    pub fn add_repair(&self, guardrail: &Guardrail, entry: Entry) {
        let key = ObjectKey {
            namespace: self.client.default_namespace().into(),
            ..guardrail.key()
        };
        let addition = Addition {
            first: None,
            entry: entry.within_limit(),
            verdict: None,
            was_found: false,
        };
        self.push_for(
            &key,
            &guardrail.uid,
            Job::Add(addition.into(), GUARDRAIL_REVISIONS),
        );
    }

    /// Begins the notes of one pass.
    pub fn scribe<'a>(&'a self, peer: &'a Peer) -> Scribe<'a> {
        if peer.may_have_lowered_its_history_limit() {
            self.push(peer, Job::Trim(peer.history_limit));
        }
        Scribe {
            chronicle: self,
            peer,
            has_told_verdict: false,
            has_written: false,
        }
    }

    pub async fn flush(&self) {
        self.backlog.flush(PATIENCE).await;
    }
}

/// Tells what one pass adds to its object's history.
pub struct Scribe<'a> {
    chronicle: &'a Chronicle,
    peer: &'a Peer,
    has_told_verdict: bool,
    has_written: bool,
}

impl Scribe<'_> {
    fn push(&self, job: Job) {
        if self.peer.history_limit > 0 {
            self.chronicle.push(self.peer, job);
        }
    }

    /// Before the pass is given the reply.
    pub fn note_write(
        &mut self,
        pass: &Pass,
        write: &Write,
        reply: &Result<Value, Error>,
        authors: Option<String>,
    ) {
        let confirmed = match reply.as_ref().map(Progress::of) {
            Ok(Progress::Done(_)) => true,
            Ok(Progress::Failed(_)) => return,
            Err(error) if error.surely_had_no_effect() => return,
            Ok(Progress::Running(_)) | Err(_) => false,
        };
        self.has_written = true;
        self.tell_verdict(pass);
        let around = pass.transition_by(write);
        if let Some(mut addition) =
            around.and_then(|it| Addition::of_write(self.peer, write, &it, Timestamp::now()))
        {
            addition.entry.confirmed = confirmed;
            if addition.entry.cause == Cause::DriftRepair {
                addition.entry.actor = authors;
            }
            self.push(Job::Add(addition.into(), self.peer.history_limit));
        }
    }

    pub fn note_end(&mut self, pass: &Pass) {
        self.tell_verdict(pass);
        if self.has_written || !pass.has_matched() {
            return;
        }
        let Some(around) = pass.transition() else {
            return;
        };
        let before = &around.before;
        if before.last_change.is_some()
            && (before.pending_operation.is_some() || before.pending_create.is_some())
        {
            self.push(Job::Confirm);
        }
        if let Some(addition) = Addition::of_finding(self.peer, &around, Timestamp::now()) {
            self.push(Job::Add(addition.into(), self.peer.history_limit));
        }
    }

    /// A verdict belongs to the change before it, so it goes into the history before any further write.
    fn tell_verdict(&mut self, pass: &Pass) {
        let verdict = pass.topics().find_map(|topic| match topic {
            Topic::Verified => Some(Verdict::Passed),
            Topic::ChecksFailed => Some(Verdict::Failed),
            Topic::NoVerdict => Some(Verdict::Inconclusive),
            _ => None,
        });
        if let Some(verdict) = verdict.filter(|_| !self.has_told_verdict) {
            self.has_told_verdict = true;
            self.push(Job::GiveVerdict(verdict));
        }
    }
}
