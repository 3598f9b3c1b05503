//! Runs the lifecycle over a cluster that exists only in memory, and records the writes in place of sending them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::planned_google::PlannedGoogle;
use super::prior_state::ClusterState;
use super::value_sources::ValueSources;
use crate::cli::manifest::ManifestSet;
use crate::model::api::FINALIZER;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::{Object, ObjectKey};
use crate::model::api::status::Status;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::references::{self, Reference};
use crate::reconcile::diff::{Desired, Diff, Manifest};
use crate::reconcile::guardrail::{Guardrails, Repair};
use crate::reconcile::lifecycle::{
    CachedObject, Checked, Event, Intent, ObjectCache, Reconcile, Reply, RetryState, Settings,
    Step, Trigger, View, Write,
};

/// An object in the rehearsed cluster.
#[derive(Clone)]
pub struct PlannedObject {
    pub manifest: Manifest,
    pub status: Status,
    pub created: Timestamp,
    pub presence: Presence,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    Applied,
    Deleted,
}

pub struct DryRun<'a> {
    pub google: &'a PlannedGoogle<'a>,
    pub settings: &'a Settings,
    pub sources: ValueSources<'a>,
    cache: RefCell<ObjectCache>,
    /// By name without the project.
    locks: RefCell<HashMap<String, Arc<Mutex<()>>>>,
}

/// What one pass did.
#[derive(Default)]
pub struct Trace {
    /// `None` once a deleted object is gone.
    pub outcome: Option<Condition>,
    pub status: Status,
    pub writes: Vec<Write>,
    /// How Google differed before them.
    pub diff: Diff,
    pub desired: Option<Desired>,
    pub has_matched: bool,
    pub events: Vec<Event>,
    /// What goes with a deleted resource.
    pub contents: Vec<ResourceName>,
    /// The parent of a create, if it neither exists nor is planned.
    pub missing_parent: Option<ResourceName>,
    /// Google has the parent of its create already.
    pub parent_exists: bool,
}

/// How far a pass is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    TheEnd,
    TheManifestIsResolved,
}

/// What is kept from one call to the next.
#[derive(Default)]
struct CallState {
    last_read: Option<Live>,
    second_lock: Option<OwnedMutexGuard<()>>,
}

const GENERATION: i64 = 1;

impl PlannedObject {
    /// Whether it is content in a state on which no new dependent can build.
    pub fn stays_unusable(&self) -> bool {
        let reason = self.status.reason_at(self.status.observed_generation);
        matches!(reason, Some(Reason::Suspended | Reason::NotFound))
    }
}

impl<'a> DryRun<'a> {
    pub fn new(
        google: &'a PlannedGoogle<'a>,
        settings: &'a Settings,
        sources: ValueSources<'a>,
    ) -> Self {
        Self {
            google,
            settings,
            sources,
            cache: RefCell::default(),
            locks: RefCell::default(),
        }
    }

    /// Parents come first, since a child's name follows from its parent's.
    pub fn add_unchanged(&self, files: &ManifestSet) {
        for kind in kinds::ALL.iter() {
            for (key, manifest) in files
                .unchanged
                .iter()
                .filter(|(key, _)| key.kind == kind.name)
            {
                let mut object = PlannedObject {
                    manifest: manifest.clone(),
                    status: Status::default(),
                    created: Timestamp::UNIX_EPOCH,
                    presence: Presence::Applied,
                };
                self.put(key, &object);
                self.make_usable(key, &mut object);
            }
        }
    }

    /// The operator has seen the applied secrets, so it doesn't send one again whose Secret is only renamed.
    pub async fn learn_secrets(&self, cluster: &ClusterState) {
        let sources = ValueSources::Planned {
            files: &ManifestSet::default(),
            cluster: Some(cluster),
        };
        let before = DryRun::new(self.google, self.settings, sources);
        for (key, stored) in &cluster.objects {
            let mut object = stored.object.clone();
            let references = references::in_spec(object.manifest.kind, &object.manifest.spec);
            if object.presence == Presence::Deleted || !references.iter().any(Reference::is_secret)
            {
                continue;
            }
            let trace = before
                .reconcile(key, &mut object, Until::TheManifestIsResolved)
                .await;
            if let Some(desired) = &trace.desired {
                self.cache.borrow_mut().secrets.learn(desired);
            }
        }
    }

    pub fn set_guardrails(&self, guardrails: Guardrails) {
        self.cache.borrow_mut().guardrails = guardrails;
    }

    pub fn put(&self, key: &ObjectKey, object: &PlannedObject) -> Arc<CachedObject> {
        let is_deleted = object.presence == Presence::Deleted;
        let metadata = ObjectMeta {
            name: Some(key.name.to_string()),
            namespace: Some(key.namespace.to_string()),
            uid: Some(object.manifest.uid.clone()),
            generation: Some(GENERATION),
            finalizers: Some(vec![FINALIZER.into()]),
            creation_timestamp: Some(Time(object.created)),
            deletion_timestamp: is_deleted.then_some(Time(Timestamp::UNIX_EPOCH)),
            ..ObjectMeta::default()
        };
        let stored = Object::in_memory(metadata, &object.manifest.spec, &object.status);
        let cached = Arc::new(CachedObject::new(object.manifest.kind, Arc::new(stored)));
        self.cache.borrow_mut().insert(cached.clone());
        cached
    }

    /// The name that an object's manifest and references give it.
    pub fn name_of(&self, key: &ObjectKey) -> Option<ResourceName> {
        let cache = self.cache.borrow();
        cache.name_of(cache.get(key)?)
    }

    pub fn referrers_of(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        self.cache
            .borrow()
            .referrers_of(key)
            .map(|cached| cached.key.clone())
            .collect()
    }

    /// Lets dependents build on an object, as they could once it is ready.
    pub fn make_usable(&self, key: &ObjectKey, object: &mut PlannedObject) {
        let status = &mut object.status;
        if status.resource_name.is_none() {
            status.resource_name = self.name_of(key).map(|name| name.to_string());
        }
        status.report(GENERATION, &Reason::Synced.because(""), Timestamp::now());
        self.put(key, object);
    }

    pub fn with_view<T>(&self, decide: impl FnOnce(View) -> T) -> T {
        decide(View {
            cache: &self.cache.borrow(),
            projects: &self.google.client.projects(),
            settings: self.settings,
            now: Timestamp::now(),
        })
    }

    /// Objects that write to one policy or serving config take turns, as in the operator, so each sees the others' writes.
    async fn lock(&self, name: &ResourceName) -> OwnedMutexGuard<()> {
        let key = name.local_path().to_owned();
        let lock = self.locks.borrow_mut().entry(key).or_default().clone();
        lock.lock_owned().await
    }

    pub async fn reconcile(
        &self,
        key: &ObjectKey,
        object: &mut PlannedObject,
        until: Until,
    ) -> Trace {
        let kind = object.manifest.kind;
        let mut reconcile = Reconcile::new(
            self.put(key, object),
            RetryState::default(),
            Trigger::Due,
            Timestamp::now(),
        );
        let mut trace = Trace::default();
        let mut calls = CallState::default();
        loop {
            let step = self.with_view(|view| reconcile.next(view));
            if until == Until::TheManifestIsResolved && reconcile.desired().is_some() {
                break;
            }
            let reply = match step {
                Step::End(_) => break,
                Step::ReadTexts(references) => {
                    Reply::Texts(self.sources.read(key, &references).await)
                }
                Step::Lock(_)
                | Step::LockAlso(_)
                | Step::Get(_)
                | Step::List(_)
                | Step::Fetch(_)
                | Step::LookUp(_) => self.call(kind, step, &mut calls).await,
                Step::Evaluate(evaluation) => Reply::Evaluated(evaluation.run(), evaluation),
                Step::ReadCrd => Reply::CrdRead(Ok(false)),
                Step::Reserve { .. } => Reply::Reserved(Ok(())),
                // A plan can't foresee a verdict, and shows what follows a good one.
                Step::Check(run) => Reply::Checked(Checked::Ended(Vec::new(), Ok(())), run.id),
                Step::InheritHistory(..) => Reply::HistoryInherited,
                Step::ReadTombstone(resource) => {
                    Reply::TombstoneRead(match self.sources.cluster() {
                        Some(cluster) => cluster.tombstone(key, &resource).await,
                        None => Ok(None),
                    })
                }
                // In a plan, the successor is there in time for a handover.
                Step::StoreTombstone(..) => Reply::TombstoneStored,
                Step::TakeRolloutSlot(_) => Reply::RolloutSlot(Ok(())),
                Step::Write(ref write) => {
                    self.note_write(&mut trace, &reconcile, write).await;
                    self.call(kind, step, &mut calls).await
                }
                Step::Store(status, _) => {
                    object.status.clone_from(&status);
                    self.put(key, object);
                    Reply::Stored(Ok(()), status)
                }
                // Every actor has the finalizer, so this removes it.
                Step::Finalizer(change) => {
                    self.cache.borrow_mut().remove(key);
                    Reply::Finalized(Ok(()), change)
                }
            };
            reconcile.take(reply, Timestamp::now());
        }
        if trace.writes.is_empty() {
            trace.diff = reconcile.diff().cloned().unwrap_or_default();
        }
        Trace {
            outcome: reconcile.outcome().cloned(),
            status: object.status.clone(),
            desired: reconcile.desired().cloned(),
            has_matched: reconcile.has_matched(),
            events: reconcile.events().cloned().collect(),
            contents: reconcile.contents().to_vec(),
            ..trace
        }
    }

    /// Raises an assistant to the floor as the guardrail controller would, and gives the writes.
    pub async fn repair(&self, repair: &mut Repair) -> Vec<Write> {
        let (mut calls, mut writes) = (CallState::default(), Vec::new());
        while let Some(step) = self.with_view(|view| repair.next(view)) {
            if let Step::Write(write) = &step {
                writes.push((**write).clone());
            }
            repair.take(self.call(kinds::assistants(), step, &mut calls).await);
        }
        writes
    }

    /// Carries out a step that concerns Google.
    async fn call(&self, kind: &Kind, step: Step, calls: &mut CallState) -> Reply {
        let google = self.google;
        match step {
            Step::Lock(name) => Reply::Locked(name),
            Step::LockAlso(name) => {
                drop(calls.second_lock.take());
                calls.second_lock = Some(self.lock(&name).await);
                Reply::LockedAlso(name)
            }
            Step::Get(request) => {
                let read = google.get(&request).await;
                calls.last_read = read.clone().ok();
                Reply::Got(read, request)
            }
            Step::List(listing) => Reply::Listed(google.list(&listing).await, listing),
            Step::Fetch(request) => Reply::Fetched(google.fetch(&request).await, request),
            Step::LookUp(project) => {
                Reply::LookedUp(google.client.look_up(&project).await, project)
            }
            Step::Write(write) => {
                Reply::Written(google.write(kind, &write, calls.last_read.as_ref()), write)
            }
            other => unreachable!("only an object's reconcile has the step {other:?}"),
        }
    }

    async fn note_write(&self, trace: &mut Trace, reconcile: &Reconcile, write: &Write) {
        if trace.writes.is_empty() {
            trace.diff = reconcile.diff().cloned().unwrap_or_default();
        }
        trace.writes.push(write.clone());
        if let Intent::Create(creation) = &write.intent
            && let Some(kind) = kinds::of_collection(creation.parent.collection())
        {
            let parent = kind.get_request(&creation.parent);
            let is_missing = self
                .google
                .get(&parent)
                .await
                .is_err_and(|error| error.is_not_found());
            trace.missing_parent = is_missing.then(|| creation.parent.clone());
            trace.parent_exists = self.google.has_read(&parent);
        }
    }
}
