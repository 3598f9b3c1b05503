//! The real lifecycle in the model's terms. It is pure, so each distinct step is computed once.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::super::catalogue::Table;
use super::super::state::Id;
use super::super::subject::{LONG_AGO, NOW, object_name, wiring};
use super::state::{ADA, BOB, Grant, Members, Policy};
use crate::model::api::FINALIZER;
use crate::model::api::status::Status;
use crate::model::json::text;
use crate::model::kinds;
use crate::model::resource::policy::members;
use crate::model::resource::{Error, Live, Projects};
use crate::reconcile::lifecycle::{
    CachedObject, Finalizer, ObjectCache, Precondition, Purpose, Reconcile, Reply, RetryState,
    Settings, Step, StoreFailure, Trigger, View,
};

const ROLES: [&str; 2] = ["roles/first", "roles/second"];

type ProjectAccesses = [Option<Grant>; 2];

/// What a step means to the model.
#[derive(Clone, Copy)]
pub enum Call {
    /// The first lock of a reconcile, or its second.
    Lock(usize),
    Read,
    Write(Policy),
    Store(Id, Precondition),
    Finalizer(Finalizer),
    ReadCrd,
    End,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Answer {
    Yes,
    Policy(Policy),
    NoReply,
    /// The etag or the resource version is stale.
    Stale,
}

pub struct Lifecycle {
    pub statuses: Table<Status>,
    reconciles: Table<Reconcile>,
    steps: Table<Step>,
    cached_objects: HashMap<(usize, Grant), Arc<CachedObject>>,
    begun: HashMap<(usize, Grant), Id>,
    decided: HashMap<(Id, ProjectAccesses), (Id, Id, Call)>,
    answered: HashMap<(Id, Id, Answer), Id>,
    aged: HashMap<Id, Id>,
}

impl Default for Lifecycle {
    fn default() -> Self {
        Self {
            statuses: Table::of([Status::default()]),
            reconciles: Table::of([]),
            steps: Table::of([]),
            cached_objects: HashMap::new(),
            begun: HashMap::new(),
            decided: HashMap::new(),
            answered: HashMap::new(),
            aged: HashMap::new(),
        }
    }
}

fn spelled(members: Members, ada: &str) -> Vec<String> {
    let all = [(ADA, ada), (BOB, "bob")].into_iter();
    let listed = all.filter(|(bit, _)| members & bit != 0);
    listed.map(|(_, it)| format!("user:{it}@x.com")).collect()
}

fn policy_in(body: &Value) -> Policy {
    let bit = |member: &Value| {
        if text(member).contains("bob") {
            BOB
        } else {
            ADA
        }
    };
    ROLES.map(|role| members(body, role).iter().map(bit).fold(0, |a, b| a | b))
}

/// Google spells Ada with a capital, and the manifests don't.
fn shown(policy: Policy) -> Value {
    let binding =
        |role: usize| json!({"role": ROLES[role], "members": spelled(policy[role], "Ada")});
    json!({"etag": "e", "bindings": [binding(0), binding(1)]})
}

impl Lifecycle {
    fn cached(&mut self, index: usize, grant: Grant) -> Arc<CachedObject> {
        let make = || {
            let Grant { spec, .. } = grant;
            let object = json!({
                "metadata": {
                    "name": object_name(index),
                    "uid": object_name(index),
                    "resourceVersion": super::fingerprint(&grant).to_string(),
                    "generation": grant.generation,
                    "creationTimestamp": grant.created.stamp(),
                    "deletionTimestamp": grant.deleted.map(|age| age.stamp()),
                    "finalizers": Vec::from_iter(grant.has_finalizer.then_some(FINALIZER)),
                },
                "spec": {
                    "project": 1,
                    "engine": "app",
                    "id": if spec.has_other_id { "other" } else { "grant" },
                    "role": ROLES[spec.role],
                    "members": spelled(spec.members, "ada"),
                    "exclusive": spec.is_exclusive,
                    "suspend": spec.is_suspended,
                    "deletionPolicy": spec.says_delete.then_some("Delete"),
                    "revisionHistoryLimit": 0,
                },
                "status": self.statuses[grant.status],
            });
            let object = serde_json::from_str(&object.to_string()).unwrap();
            let kind = kinds::named("IamGrant").unwrap();
            Arc::new(CachedObject::new(kind, Arc::new(object)))
        };
        let cached = self
            .cached_objects
            .entry((index, grant))
            .or_insert_with(make);
        cached.clone()
    }

    pub fn begin(&mut self, index: usize, grant: Grant) -> Id {
        if !self.begun.contains_key(&(index, grant)) {
            let cached = self.cached(index, grant);
            let reconcile = Reconcile::new(
                cached,
                RetryState::default(),
                Trigger::Due,
                NOW.parse().unwrap(),
            );
            self.begun
                .insert((index, grant), self.reconciles.id(reconcile));
        }
        self.begun[&(index, grant)]
    }

    /// The reconcile after deciding, its next step, and what that means.
    pub fn next(&mut self, reconcile: Id, grants: ProjectAccesses) -> (Id, Id, Call) {
        if let Some(known) = self.decided.get(&(reconcile, grants)) {
            return *known;
        }
        let mut cache = ObjectCache::default();
        for (index, grant) in grants.into_iter().enumerate() {
            if let Some(grant) = grant {
                cache.insert(self.cached(index, grant));
            }
        }
        let mut after = self.reconciles[reconcile].clone();
        let step = after.next(View {
            cache: &cache,
            projects: &Projects::default(),
            settings: &Settings {
                wiring: wiring(),
                create_grace: None,
                handover_grace: Duration::from_secs(5),
                settle: Duration::ZERO,
                time_per_question: Duration::ZERO,
                absent_target: "",
                purpose: Purpose::Operate,
            },
            now: NOW.parse().unwrap(),
        });
        let call = self.call(&step);
        let decided = (self.reconciles.id(after), self.steps.id(step), call);
        self.decided.insert((reconcile, grants), decided);
        decided
    }

    fn call(&mut self, step: &Step) -> Call {
        match step {
            Step::Lock(_) => Call::Lock(0),
            Step::LockAlso(_) => Call::Lock(1),
            Step::Get(_) => Call::Read,
            Step::Write(write) => {
                Call::Write(policy_in(&write.request.body.as_ref().unwrap()["policy"]))
            }
            Step::Store(status, precondition) => {
                Call::Store(self.statuses.id((**status).clone()), *precondition)
            }
            Step::Finalizer(change) => Call::Finalizer(*change),
            Step::ReadCrd => Call::ReadCrd,
            Step::End(_) => Call::End,
            other => unreachable!("no grant needs {other:?}"),
        }
    }

    pub fn take(&mut self, reconcile: Id, step: Id, answer: Answer) -> Id {
        if let Some(known) = self.answered.get(&(reconcile, step, answer)) {
            return *known;
        }
        let mut after = self.reconciles[reconcile].clone();
        after.take(answer.to(self.steps[step].clone()), NOW.parse().unwrap());
        let after = self.reconciles.id(after);
        self.answered.insert((reconcile, step, answer), after);
        after
    }

    /// The same status, with every time in it long past.
    pub fn aged(&mut self, status: Id) -> Id {
        *self.aged.entry(status).or_insert_with(|| {
            let text = json!(self.statuses[status]).to_string();
            self.statuses.id(Status::read(&text.replace(NOW, LONG_AGO)))
        })
    }
}

impl Answer {
    fn to(self, step: Step) -> Reply {
        let from_google = match self {
            Self::Yes => Ok(json!({})),
            Self::Policy(policy) => Ok(shown(policy)),
            Self::NoReply => Err(Error::Unanswered("no reply".into())),
            Self::Stale => Err(Error::from_status(
                &json!({"code": 409, "status": "ABORTED"}),
            )),
        };
        let from_kubernetes = match self {
            Self::Stale => Err(StoreFailure::Outdated),
            Self::NoReply => Err(StoreFailure::Other("no reply".into())),
            _ => Ok(()),
        };
        match step {
            Step::Lock(name) => Reply::Locked(name),
            Step::LockAlso(name) => Reply::LockedAlso(name),
            Step::Get(request) => {
                Reply::Got(from_google.and_then(|it| Live::read(&request, it)), request)
            }
            Step::Write(write) => Reply::Written(from_google, write),
            Step::Store(status, _) => Reply::Stored(from_kubernetes, status),
            Step::Finalizer(change) => Reply::Finalized(from_kubernetes, change),
            Step::ReadCrd => Reply::CrdRead(Ok(false)),
            other => unreachable!("{other:?} has no reply"),
        }
    }
}
