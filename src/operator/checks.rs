//! Checks run beside the reconciles, so a slow answer holds up no other object.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Operator;
use crate::cluster::texts;
use crate::google::answers::runner::{self, Options, SetInput};
use crate::google::{CallPriority, Client, Error};
use crate::model::api::ObjectKey;
use crate::model::checks::{Case, CheckSet, csv};
use crate::reconcile::diff::references;
use crate::reconcile::lifecycle::{CachedObject, CheckRun, Checked, RunId};

/// How many questions the runs without a rollout slot may have under way in one project. The others come on top, as
/// `--max-unverified` bounds them.
const QUESTIONS_PER_PROJECT: usize = 20;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(2);
/// Each report of progress is a write to status, so a long suite makes one for about this many cases.
const PROGRESS_PER_CASE: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Runs {
    /// A run stops when the last object lets go of it.
    followers: Mutex<HashMap<ObjectKey, Follower>>,
    permits: Mutex<HashMap<String, Arc<Semaphore>>>,
}

struct Follower {
    run: Arc<Run>,
    shows_progress: bool,
}

struct Run {
    id: RunId,
    state: State,
    _task: AbortOnDropHandle<()>,
}

type State = Arc<Mutex<Checked>>;

impl Run {
    fn checked(&self) -> Checked {
        self.state.lock().unwrap().clone()
    }
}

fn is_an_error(checked: &Checked) -> bool {
    matches!(checked, Checked::Ended(_, Err(_)))
}

impl Runs {
    pub fn cancel(&self, key: &ObjectKey) {
        self.followers.lock().unwrap().remove(key);
    }

    /// A write to the resource spoils the checks on it, for all who share them, but not those on a preflight's copy.
    pub fn cancel_unless_on_a_copy(&self, operator: &Operator, key: &ObjectKey) {
        let mut followers = self.followers.lock().unwrap();
        let run = followers.get(key).map(|it| it.run.clone());
        let Some(run) = run.filter(|run| !run.id.is_on_a_copy) else {
            return;
        };
        let spoiled = followers.extract_if(|_, it| Arc::ptr_eq(&it.run, &run));
        let others = Vec::from_iter(spoiled.map(|it| it.0).filter(|other| other != key));
        drop(followers);
        operator.scheduler.change(|it| it.wake(others));
    }

    /// Starts the run unless it is under way. An error is given once; a verdict stays until the run is cancelled.
    pub fn follow(
        &self,
        operator: &Arc<Operator>,
        cached: &CachedObject,
        google: &Client,
        requested: CheckRun,
    ) -> Checked {
        let shows_progress = requested.shows_progress;
        let mut followers = self.followers.lock().unwrap();
        let own = followers.remove(&cached.key).map(|it| it.run);
        let of_another = || {
            let mut runs = followers.values().map(|it| &it.run);
            runs.find(|run| run.id == requested.id && !is_an_error(&run.checked()))
                .cloned()
        };
        let run = match own.filter(|run| run.id == requested.id).or_else(of_another) {
            Some(run) => run,
            None => self.start(operator, cached, google, requested).into(),
        };
        let checked = run.checked();
        if !is_an_error(&checked) {
            followers.insert(
                cached.key.clone(),
                Follower {
                    run,
                    shows_progress,
                },
            );
        }
        checked
    }

    fn publish(&self, operator: &Operator, state: &State, checked: Checked) {
        let has_ended = matches!(checked, Checked::Ended(..));
        *state.lock().unwrap() = checked;
        let followers = self.followers.lock().unwrap();
        let woken = followers.iter().filter(|(_, it)| {
            Arc::ptr_eq(&it.run.state, state) && (has_ended || it.shows_progress)
        });
        let woken = Vec::from_iter(woken.map(|(key, _)| key.clone()));
        drop(followers);
        operator.scheduler.change(|it| it.wake(woken));
    }

    fn start(
        &self,
        operator: &Arc<Operator>,
        cached: &CachedObject,
        google: &Client,
        run: CheckRun,
    ) -> Run {
        let permits = (!run.has_rollout_slot).then(|| {
            let mut by_project = self.permits.lock().unwrap();
            let permits = by_project.entry(cached.project().into());
            Arc::clone(permits.or_insert_with(|| Semaphore::new(QUESTIONS_PER_PROJECT).into()))
        });
        let (operator, google, key) = (operator.clone(), google.clone(), cached.key.clone());
        let state = State::new(Checked::Running(Arc::default(), None).into());
        let (id, shared) = (run.id.clone(), state.clone());
        let task = async move {
            let publish = |checked| operator.checks.publish(&operator, &shared, checked);
            let inputs = match inputs(&operator, &run, &key, &google).await {
                Ok(inputs) => inputs,
                Err(error) => return publish(Checked::Ended(Arc::default(), Err(error))),
            };
            let cases: usize = inputs.iter().map(|input| input.cases.len()).sum();
            let options = Options {
                now: operator.now(),
                retries: None,
                keeps_answers: false,
                progress_interval: PROGRESS_INTERVAL.max(PROGRESS_PER_CASE * cases as u32),
                permits,
            };
            let on_progress = |results, error| publish(Checked::Running(Arc::new(results), error));
            let ended = runner::run(&run.spec, &inputs, options, on_progress).await;
            publish(Checked::Ended(ended.results.into(), ended.result));
        };
        Run {
            id,
            state,
            _task: AbortOnDropHandle::new(tokio::spawn(task.in_current_span())),
        }
    }
}

/// `google` is the client of `starter`, the object that asked for the run.
async fn inputs(
    operator: &Operator,
    run: &CheckRun,
    starter: &ObjectKey,
    google: &Client,
) -> Result<Vec<SetInput>, Error> {
    let mut inputs = Vec::new();
    for set in &run.spec.sets {
        let owner = &set.owner;
        let identity = operator.look(|view| view.cache.identity(view.cache.get(owner)?));
        let mut google = match identity {
            Some(identity) => operator.google.client(identity),
            None if owner == starter => google.clone(),
            None => {
                return Err(Error::Unsent(format!(
                    "The checks of {owner} can't be asked, as no ProjectAccess covers it"
                )));
            }
        };
        if run.has_rollout_slot {
            google.priority = CallPriority::First;
        }
        let cases = cases(operator, set).await.ok_or_else(|| {
            // The cause may quote a file in another namespace.
            Error::Unsent(format!(
                "The suite of {owner} can't be read; that object's status says why"
            ))
        })?;
        inputs.push(SetInput { google, cases });
    }
    Ok(inputs)
}

async fn cases(operator: &Operator, set: &CheckSet) -> Option<Vec<Case>> {
    let Some(suite) = &set.verify.suite else {
        return Some(Vec::new());
    };
    let text = match &suite.csv {
        Some(text) => text.clone(),
        None => {
            let spec = json!({"verify": {"suite": {"from": suite.from}}});
            let references = references::in_spec(set.kind, &spec);
            let mut read = texts::read(&operator.kube, &set.owner.namespace, &references).await;
            read.pop()?.ok()?.value
        }
    };
    Some(csv::read(&text, &suite.columns).ok()?.cases)
}
