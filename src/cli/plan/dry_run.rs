//! Runs the lifecycle over a cluster that exists only in memory, and records the writes in place of sending them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Planner;
use super::planned_google::PlannedGoogle;
use super::prior_state::ClusterState;
use super::value_sources::ValueSources;
use crate::cli::manifest::ManifestSet;
use crate::model::api::status::Status;
use crate::model::api::{Condition, FINALIZER, Object, ObjectKey, Origin, Reason, Verify};
use crate::model::kinds;
use crate::model::resource::{Kind, Live, ResourceName};
use crate::reconcile::diff::references::{self, Reference};
use crate::reconcile::diff::{Desired, Diff, Manifest};
use crate::reconcile::guardrail::{Guardrails, Repair};
use crate::reconcile::lifecycle::{
    CachedObject, Checked, Event, Gate, Intent, ObjectCache, Reconcile, Reply, RetryState,
    Settings, Step, Trigger, View, Write,
};

/// An object in the in-memory cluster.
#[derive(Clone)]
pub struct PlannedObject {
    pub key: ObjectKey,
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
    settings: &'a Settings,
    pub sources: ValueSources<'a>,
    cache: RefCell<ObjectCache>,
    /// Keyed by resource name without the project, which may be spelled in two ways.
    locks: RefCell<HashMap<String, Arc<Mutex<()>>>>,
}

/// What one reconcile did.
#[derive(Default)]
pub struct Trace {
    /// `None` once a deleted object is gone.
    pub outcome: Option<Condition>,
    pub writes: Vec<Write>,
    /// How Google differed from the manifest before the writes.
    pub diff: Diff,
    pub desired: Option<Arc<Desired>>,
    pub gate: Option<Gate>,
    pub has_run_checks: bool,
    pub has_matched: bool,
    pub events: Vec<Event>,
    /// The resources that Google deletes along with this one.
    pub contents: Vec<ResourceName>,
    /// The parent of a create, if it neither exists nor is planned.
    pub missing_parent: Option<ResourceName>,
    /// Whether the parent of a create exists in Google already.
    pub parent_exists: bool,
    pub has_imported_before: bool,
}

/// How far a reconcile is run.
#[derive(Clone, Copy, PartialEq)]
pub enum Until {
    TheEnd,
    TheManifestIsResolved,
}

/// What a reconcile keeps between its calls to Google.
#[derive(Default)]
struct CallState {
    last_read: Option<Live>,
    second_lock: Option<OwnedMutexGuard<()>>,
}

const GENERATION: i64 = 1;

impl PlannedObject {
    pub fn new(key: &ObjectKey, manifest: &Manifest) -> Self {
        Self {
            key: key.clone(),
            manifest: manifest.clone(),
            status: Status::default(),
            created: Timestamp::UNIX_EPOCH,
            presence: Presence::Applied,
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.presence == Presence::Deleted
    }

    pub fn is_ready(&self) -> bool {
        self.status.reason_at(GENERATION) == Some(Reason::Synced)
            && self.status.resource_name.is_some()
    }

    /// Whether it has settled in a state in which new dependents must wait for it.
    pub fn stays_unusable(&self) -> bool {
        let reason = self.status.reason_at(self.status.observed_generation);
        matches!(reason, Some(Reason::Suspended | Reason::NotFound))
    }
}

impl<'a> DryRun<'a> {
    pub fn new(planner: &'a Planner<'a>, sources: ValueSources<'a>) -> Self {
        Self {
            google: &planner.google,
            settings: &planner.settings,
            sources,
            cache: RefCell::default(),
            locks: RefCell::default(),
        }
    }

    /// Adds the objects that `--changed-only` doesn't plan, as if they were Ready.
    pub fn add_unchanged(&self, files: &ManifestSet) {
        for (key, manifest) in &files.unchanged {
            let mut object = PlannedObject::new(key, manifest);
            self.put(&object);
            // Only the checks of an object that has its resource judge others.
            object.status.origin = Verify::of(&manifest.spec).map(|_| Origin::Adopted);
            self.make_usable(&mut object);
        }
    }

    /// The operator has seen the applied secrets, so it doesn't send one again if only its Secret is renamed.
    pub async fn learn_secrets(&self, planner: &Planner<'_>, cluster: &ClusterState) {
        let no_files = ManifestSet::default();
        let before = DryRun::new(planner, ValueSources::new(&no_files, Some(cluster)));
        for object in cluster.objects.values().filter(|it| !it.is_deleted()) {
            let references = references::in_spec(object.manifest.kind, &object.manifest.spec);
            if references.iter().any(Reference::is_secret)
                && let Some(desired) = before.resolve(object.clone()).await
            {
                self.cache.borrow_mut().secrets.learn(&desired);
            }
        }
    }

    /// The desired state, with references and values filled in.
    pub async fn resolve(&self, mut object: PlannedObject) -> Option<Arc<Desired>> {
        self.put(&object);
        let trace = self.reconcile(&mut object, Until::TheManifestIsResolved);
        trace.await.desired
    }

    pub fn set_guardrails(&self, guardrails: Guardrails) {
        self.cache.borrow_mut().guardrails = guardrails;
    }

    pub fn put(&self, object: &PlannedObject) -> Arc<CachedObject> {
        let metadata = ObjectMeta {
            name: Some(object.key.name.to_string()),
            namespace: Some(object.key.namespace.to_string()),
            uid: Some(object.manifest.uid.clone()),
            generation: Some(GENERATION),
            finalizers: Some(vec![FINALIZER.into()]),
            creation_timestamp: Some(Time(object.created)),
            deletion_timestamp: object.is_deleted().then_some(Time(Timestamp::UNIX_EPOCH)),
            ..ObjectMeta::default()
        };
        let stored = Object::in_memory(metadata, &object.manifest.spec, &object.status);
        let cached = Arc::new(CachedObject::new(object.manifest.kind, Arc::new(stored)));
        self.cache.borrow_mut().insert(cached.clone());
        cached
    }

    pub fn referrers_of(&self, key: &ObjectKey) -> Vec<ObjectKey> {
        let cache = self.cache.borrow();
        cache.referrers_of(key).map(|it| it.key.clone()).collect()
    }

    /// Marks an object as Ready, so that its dependents can go ahead.
    pub fn make_usable(&self, object: &mut PlannedObject) {
        let status = &mut object.status;
        if status.resource_name.is_none() {
            let cache = self.cache.borrow();
            let name = cache.get(&object.key).and_then(|it| cache.name_of(it));
            status.resource_name = name.map(|name| name.to_string());
        }
        status.report(GENERATION, &Reason::Synced.because(""), Timestamp::now());
        self.put(object);
    }

    pub fn with_view<T>(&self, decide: impl FnOnce(View) -> T) -> T {
        decide(View {
            cache: &self.cache.borrow(),
            projects: &self.google.client.projects(),
            settings: self.settings,
            now: Timestamp::now(),
        })
    }

    /// Objects that write to one policy or serving config do so one at a time, as in the operator, so that each sees
    /// the others' writes.
    async fn lock(&self, name: &ResourceName) -> OwnedMutexGuard<()> {
        let key = name.local_path().to_owned();
        let lock = self.locks.borrow_mut().entry(key).or_default().clone();
        lock.lock_owned().await
    }

    /// The object must have been `put` as it is now.
    pub async fn reconcile(&self, object: &mut PlannedObject, until: Until) -> Trace {
        let (key, kind) = (&object.key.clone(), object.manifest.kind);
        let cached = self.cache.borrow().get(key).cloned();
        let (cached, now) = (cached.expect("the object was put"), Timestamp::now());
        let mut reconcile = Reconcile::new(cached, RetryState::default(), Trigger::Due, now);
        let mut trace = Trace {
            has_imported_before: object.status.import.last_import.is_some(),
            ..Trace::default()
        };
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
                Step::ReadCrd => Reply::CrdRead(Ok(false)),
                Step::Evaluate(evaluation) => Reply::Evaluated(evaluation.run(), evaluation),
                Step::Reserve { .. } => Reply::Reserved(Ok(())),
                // A plan can't know whether checks will pass, so it assumes that they do.
                Step::Check(run) => {
                    trace.has_run_checks = true;
                    Reply::Checked(Checked::Ended(Arc::default(), Ok(())), run.id)
                }
                Step::InheritHistory(..) => Reply::HistoryInherited,
                Step::ReadTombstone(resource) => Reply::TombstoneRead(match self.sources.cluster {
                    Some(cluster) => cluster.tombstone(key, &resource).await,
                    None => Ok(None),
                }),
                // In a plan, the new object always exists in time for a handover, so no tombstone is needed.
                Step::StoreTombstone(..) => Reply::TombstoneStored,
                Step::TakeRolloutSlot(_) => Reply::RolloutSlot(Ok(())),
                Step::Write(ref write) => {
                    self.note_write(&mut trace, &reconcile, write).await;
                    self.call(kind, step, &mut calls).await
                }
                Step::Store(status, _) => {
                    object.status.clone_from(&status);
                    self.put(object);
                    Reply::Stored(Ok(()), status)
                }
                // Every planned object starts with the finalizer, so this step can only remove it.
                Step::Finalizer(change) => {
                    self.cache.borrow_mut().remove(key);
                    Reply::Finalized(Ok(()), change)
                }
                Step::Lock(_)
                | Step::LockAlso(_)
                | Step::Get(_)
                | Step::List(_)
                | Step::Fetch(_)
                | Step::LookUp(_) => self.call(kind, step, &mut calls).await,
            };
            reconcile.take(reply, Timestamp::now());
        }
        if trace.writes.is_empty() {
            trace.diff = reconcile.diff().cloned().unwrap_or_default();
        }
        Trace {
            outcome: reconcile.outcome().cloned(),
            desired: reconcile.desired().cloned().map(Arc::new),
            gate: reconcile.gate().cloned(),
            has_matched: reconcile.has_matched(),
            events: reconcile.events().cloned().collect(),
            contents: reconcile.contents().to_vec(),
            ..trace
        }
    }

    /// Repairs an assistant as the guardrail controller would, and returns the writes.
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
                // The subscription of some seats, or the agent of a grant, is not what a write changes.
                if request.stands_for.is_some() || !kind.lists_members() {
                    calls.last_read = read.clone().ok();
                }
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
            other => unreachable!("the step {other:?} doesn't concern Google"),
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
            let read = self.google.get(&parent).await;
            let is_missing = read.is_err_and(|error| error.is_not_found());
            trace.missing_parent = is_missing.then(|| creation.parent.clone());
            trace.parent_exists = self.google.has_read(&parent);
        }
    }
}
