//! Writes history in the background. A failure is logged, and holds nothing up.

use std::time::Duration;

use tokio::sync::oneshot;

use super::backlog::Backlog;
use crate::api::object::ObjectKey;
use crate::history::store::Store;
use crate::history::{Addition, Verdict};
use crate::lifecycle::Peer;
use crate::text::{one_line, with_causes};

const BACKLOG: usize = 2_000;
/// The longest that a handover or a shutdown waits for it.
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Chronicle {
    client: kube::Client,
    backlog: Backlog<(Store, Job)>,
}

enum Job {
    Add(Box<Addition>, usize),
    GiveVerdict(Verdict),
    Trim(usize),
    Inherit(Box<Store>, usize, oneshot::Sender<()>),
}

async fn work((store, job): (Store, Job)) {
    let result = match job {
        Job::Add(addition, limit) => store.add(*addition, limit).await,
        Job::GiveVerdict(verdict) => store.give_verdict(verdict).await,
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
        let store = Store::of(self.client.clone(), &peer.key, peer.object.uid());
        if !self.backlog.push((store, job)) {
            tracing::warn!(
                "The history of {} was not written: too many changes wait for that.",
                peer.key
            );
        }
    }

    pub fn add(&self, peer: &Peer, addition: Addition) {
        self.push(peer, Job::Add(addition.into(), peer.history_limit));
    }

    pub fn give_verdict(&self, peer: &Peer, verdict: Verdict) {
        self.push(peer, Job::GiveVerdict(verdict));
    }

    pub fn trim(&self, peer: &Peer) {
        self.push(peer, Job::Trim(peer.history_limit));
    }

    /// It is waited for, since Kubernetes deletes the predecessor's revisions as soon as that is gone.
    pub async fn inherit(&self, peer: &Peer, predecessor: &ObjectKey, uid: &str) {
        let from = Store::of(self.client.clone(), predecessor, uid);
        let (running, done) = oneshot::channel();
        self.push(peer, Job::Inherit(from.into(), peer.history_limit, running));
        drop(tokio::time::timeout(PATIENCE, done).await);
    }

    pub async fn flush(&self) {
        self.backlog.flush(PATIENCE).await;
    }
}
