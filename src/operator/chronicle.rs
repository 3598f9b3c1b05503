//! Writes history in the background. A failure is logged, and holds nothing up.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tokio::sync::oneshot;

use super::Context;
use super::backlog::Backlog;
use crate::cluster::history::expiry;
use crate::cluster::history::store::Store;
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Status;
use crate::model::resource::error::Error;
use crate::model::resource::live::Progress;
use crate::model::resource::name::ResourceName;
use crate::model::text::{one_line, with_causes};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::history::{Addition, Cause, Entry, Verdict};
use crate::reconcile::lifecycle::{Pass, Peer, Topic, Write};

const BACKLOG_BYTES: usize = 32 << 20;
const EXPIRY_INTERVAL: Duration = Duration::from_secs(3600);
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
    Leave(ResourceName),
    Adopt(ResourceName, usize),
}

/// Deletes the history of objects that are long gone, at the start and then every hour. It never ends.
pub async fn expire(context: &Context) {
    let settings = &context.settings;
    let watched = settings.namespaces.iter().map(|name| Some(name.as_str()));
    let scopes: Vec<_> = watched
        .chain(settings.namespaces.is_empty().then_some(None))
        .collect();
    loop {
        for namespace in &scopes {
            let now = Timestamp::now();
            if let Err(error) = expiry::run(&context.kube, *namespace, &settings.kinds, now).await {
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
            backlog: Backlog::start(BACKLOG_BYTES, work),
        }
    }

    fn push(&self, peer: &Peer, job: Job) {
        self.push_for(&peer.key, peer.object.uid(), job);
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
            has_told_adoption: false,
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
    has_told_adoption: bool,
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
        self.tell_adoption(pass);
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
        self.tell_adoption(pass);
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

    /// The history stays only if the resource does, and no other object has taken that over.
    pub fn note_release(&self, pass: &Pass, status: &Status) {
        let is_gone = status.is_deleting() || status.missing_since.is_some();
        let is_taken = !status.holds() || pass.topics().any(|topic| topic == Topic::HandedOver);
        self.push(match status.name() {
            Some(resource) if !is_gone && !is_taken => Job::Leave(resource),
            _ => Job::Trim(0),
        });
    }

    /// The history that was left with the resource comes before any change of this object's.
    fn tell_adoption(&mut self, pass: &Pass) {
        if self.has_told_adoption || !pass.topics().any(|topic| topic == Topic::Adopted) {
            return;
        }
        if let Some(resource) = pass.transition().and_then(|around| around.after.name()) {
            self.has_told_adoption = true;
            self.push(Job::Adopt(resource, self.peer.history_limit));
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
