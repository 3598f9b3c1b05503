//! Checks run beside the passes, so a slow answer holds up no other object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

use super::Context;
use crate::answers::{Target, checks};
use crate::api::object::ObjectKey;
use crate::google::Caller;
use crate::lifecycle::{CheckRun, Checked, Peer};

/// Queries have a small quota per project.
const RUNS_PER_PROJECT: usize = 2;

#[derive(Default)]
pub struct Runs {
    runs: Mutex<HashMap<ObjectKey, Run>>,
    turns: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Run {
    revision: String,
    ended: Arc<OnceLock<Checked>>,
    _task: AbortOnDropHandle<()>,
}

impl Runs {
    pub fn cancel(&self, key: &ObjectKey) {
        self.runs.lock().unwrap().remove(key);
    }

    /// Starts the run unless it is under way. Its results are given once.
    pub fn follow(
        &self,
        context: &Arc<Context>,
        peer: &Peer,
        google: &Caller,
        wanted: CheckRun,
    ) -> Checked {
        let mut runs = self.runs.lock().unwrap();
        let run = match runs.remove(&peer.key) {
            Some(run) if run.revision == wanted.revision => run,
            _ => self.start(context, peer, google, wanted),
        };
        if let Some(ended) = run.ended.get() {
            return ended.clone();
        }
        runs.insert(peer.key.clone(), run);
        Checked::Running
    }

    fn start(&self, context: &Arc<Context>, peer: &Peer, google: &Caller, wanted: CheckRun) -> Run {
        let CheckRun {
            revision,
            resource,
            reasoning_engine,
            verify,
            mut results,
        } = wanted;
        let target = Target::of(peer.kind, &resource, reasoning_engine)
            .expect("a kind with checks takes questions");
        let mut turns = self.turns.lock().unwrap();
        let turn = turns
            .entry(peer.project().into())
            .or_insert_with(|| Semaphore::new(RUNS_PER_PROJECT).into());
        let ended = Arc::new(OnceLock::new());
        let task = {
            let turn = turn.clone();
            let ended = ended.clone();
            let context = context.clone();
            let google = google.clone();
            let key = peer.key.clone();
            async move {
                let _turn = turn.acquire().await;
                let result = checks::run(&google, &target, &verify, 0, &mut results).await;
                ended.get_or_init(|| Checked::Ended(results, result));
                context.store.wake_now(&key);
            }
        };
        Run {
            revision,
            ended,
            _task: AbortOnDropHandle::new(tokio::spawn(task)),
        }
    }
}
