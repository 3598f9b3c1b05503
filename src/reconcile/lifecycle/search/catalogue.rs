//! The real lifecycle, behind tables. It is pure, so each distinct step of a reconcile is computed once and then looked
//! up.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use serde_json::{Value, json};

use super::calls::{Answer, Call};
use super::explore::fingerprint;
use super::google::{Change, Resource};
use super::state::{Id, Object};
use super::subject::{LONG_AGO, NOW, Subject, object_name, wiring};
use crate::model::api::FINALIZER;
use crate::model::api::status::Status;
use crate::model::resource::{Live, Projects};
use crate::reconcile::guardrail::Repair;
use crate::reconcile::lifecycle::{
    CachedObject, ObjectCache, Purpose, Reconcile, Reply, RetryState, Settings, Step, Trigger, View,
};

type Seen = [Option<Object>; 2];

/// Gives equal values one id. Values are equal if they print alike.
pub struct Table<T> {
    values: Vec<T>,
    ids: HashMap<u64, Id>,
}

impl<T: Debug> Table<T> {
    /// The first value has the id 0.
    pub fn of(values: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self {
            values: Vec::new(),
            ids: HashMap::new(),
        };
        for value in values {
            table.id(value);
        }
        table
    }

    pub fn id(&mut self, value: T) -> Id {
        *self
            .ids
            .entry(fingerprint(&format!("{value:?}")))
            .or_insert_with(|| {
                self.values.push(value);
                self.values.len() as Id - 1
            })
    }
}

impl<T> std::ops::Index<Id> for Table<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.values[id as usize]
    }
}

pub struct Catalogue {
    pub subject: Subject,
    settings: Settings,
    pub statuses: Table<Status>,
    reconciles: Table<Reconcile>,
    steps: Table<Step>,
    memories: Table<RetryState>,
    cached_objects: HashMap<(usize, Object), Arc<CachedObject>>,
    begun: HashMap<(usize, Object, Id), Id>,
    decided: HashMap<(Id, Seen), (Id, Id)>,
    gates: HashMap<(Id, Id, Seen), bool>,
    answered: HashMap<(Id, Id, Answer), Id>,
    calls: HashMap<Id, Call>,
    remembered: HashMap<Id, Id>,
    aged: HashMap<Id, Id>,
    repairs: HashMap<Resource, Option<Change>>,
}

impl Catalogue {
    pub fn new(subject: Subject) -> Self {
        Self {
            settings: Settings {
                wiring: wiring(),
                create_grace: None,
                handover_grace: subject.handover_grace,
                settle: Default::default(),
                time_per_question: Default::default(),
                absent_target: "",
                purpose: Purpose::Operate,
            },
            subject,
            statuses: Table::of([Status::default()]),
            memories: Table::of([RetryState::default()]),
            reconciles: Table::of([]),
            steps: Table::of([]),
            cached_objects: HashMap::new(),
            begun: HashMap::new(),
            decided: HashMap::new(),
            gates: HashMap::new(),
            answered: HashMap::new(),
            calls: HashMap::new(),
            remembered: HashMap::new(),
            aged: HashMap::new(),
            repairs: HashMap::new(),
        }
    }

    /// How many times the lifecycle was asked for a step.
    pub fn decisions(&self) -> usize {
        self.decided.len()
    }

    fn cached(&mut self, index: usize, object: Object) -> Arc<CachedObject> {
        let make = || {
            let metadata = json!({
                "name": object_name(index),
                "uid": object_name(index),
                "resourceVersion": fingerprint(&object).to_string(),
                "generation": object.generation,
                "creationTimestamp": object.created.stamp(),
                "deletionTimestamp": object.deleted.map(|age| age.stamp()),
                "finalizers": Vec::from_iter(object.has_finalizer.then_some(FINALIZER)),
            });
            let spec = self.subject.manifest(object.spec);
            let whole: Value =
                json!({"metadata": metadata, "spec": spec, "status": self.statuses[object.status]});
            let object = serde_json::from_str(&whole.to_string()).unwrap();
            Arc::new(CachedObject::new(self.subject.kind, Arc::new(object)))
        };
        self.cached_objects
            .entry((index, object))
            .or_insert_with(make)
            .clone()
    }

    fn look<T>(&mut self, seen: Seen, decide: impl FnOnce(&Self, View) -> T) -> T {
        let mut cache = ObjectCache::default();
        cache.guardrails = self.subject.guardrails.clone();
        for (index, object) in seen.into_iter().enumerate() {
            if let Some(object) = object {
                cache.insert(self.cached(index, object));
            }
        }
        let projects = &Projects::default();
        decide(
            self,
            View {
                cache: &cache,
                projects,
                settings: &self.settings,
                now: NOW.parse().unwrap(),
            },
        )
    }

    pub fn begin(&mut self, index: usize, object: Object, retry_state: Id) -> Id {
        if let Some(known) = self.begun.get(&(index, object, retry_state)) {
            return *known;
        }
        let cached = self.cached(index, object);
        let reconcile = Reconcile::new(
            cached,
            self.memories[retry_state].clone(),
            Trigger::Due,
            NOW.parse().unwrap(),
        );
        let reconcile = self.reconciles.id(reconcile);
        self.begun.insert((index, object, retry_state), reconcile);
        reconcile
    }

    /// The reconcile after deciding, and its next step.
    pub fn next(&mut self, reconcile: Id, seen: Seen) -> (Id, Id) {
        if let Some(known) = self.decided.get(&(reconcile, seen)) {
            return *known;
        }
        let mut after = self.reconciles[reconcile].clone();
        let step = self.look(seen, |_, view| {
            loop {
                // The model keeps no tombstones, as if each had expired.
                match after.next(view) {
                    Step::ReadTombstone(_) => after.take(Reply::TombstoneRead(Ok(None)), view.now),
                    Step::StoreTombstone(..) => after.take(Reply::TombstoneStored, view.now),
                    step => return step,
                }
            }
        });
        let decided = (self.reconciles.id(after), self.steps.id(step));
        self.decided.insert((reconcile, seen), decided);
        decided
    }

    pub fn still_wants(&mut self, reconcile: Id, step: Id, seen: Seen) -> bool {
        if let Some(known) = self.gates.get(&(reconcile, step, seen)) {
            return *known;
        }
        let wants = self.look(seen, |catalogue, view| match &catalogue.steps[step] {
            Step::Write(write) => catalogue.reconciles[reconcile].still_wants(write, view),
            _ => unreachable!("only a write has a gate"),
        });
        self.gates.insert((reconcile, step, seen), wants);
        wants
    }

    pub fn take(&mut self, reconcile: Id, step: Id, answer: Answer) -> Id {
        if let Some(known) = self.answered.get(&(reconcile, step, answer)) {
            return *known;
        }
        let mut after = self.reconciles[reconcile].clone();
        after.take(
            answer.reply(self.steps[step].clone(), &self.subject),
            NOW.parse().unwrap(),
        );
        let after = self.reconciles.id(after);
        self.answered.insert((reconcile, step, answer), after);
        after
    }

    /// The write that a guardrail's repair decides on.
    pub fn repair(&mut self, resource: Resource) -> Option<Change> {
        if let Some(known) = self.repairs.get(&resource) {
            return *known;
        }
        let live = Live::new(self.subject.resource(0, resource)).unwrap();
        let change = self.look(Seen::default(), |catalogue, view| {
            let mut repair = Repair::new(catalogue.subject.kind, live.clone());
            loop {
                repair.take(match repair.next(view)? {
                    Step::Lock(name) => Reply::Locked(name),
                    Step::Get(request) => Reply::Got(Ok(live.clone()), request),
                    Step::Write(write) => {
                        return Some(super::calls::change(&write.request, &catalogue.subject));
                    }
                    other => panic!("the model has no {other:?}"),
                });
            }
        });
        *self.repairs.entry(resource).or_insert(change)
    }

    /// What a step means to the model.
    pub fn call(&mut self, step: Id) -> Call {
        let read = || Call::of(&self.steps[step], &self.subject, &mut self.statuses);
        *self.calls.entry(step).or_insert_with(read)
    }

    pub fn awaits_checks(&self, reconcile: Id) -> bool {
        self.reconciles[reconcile].awaits_checks()
    }

    pub fn changes_answers(&self, step: Id) -> bool {
        matches!(&self.steps[step], Step::Write(write) if write.intent.changes_answers())
    }

    pub fn retry_state_of(&mut self, reconcile: Id) -> Id {
        *self.remembered.entry(reconcile).or_insert_with(|| {
            self.memories
                .id(self.reconciles[reconcile].retry_state().clone())
        })
    }

    /// The same status, with every time in it long past.
    pub fn aged(&mut self, status: Id) -> Id {
        *self.aged.entry(status).or_insert_with(|| {
            let text = json!(self.statuses[status])
                .to_string()
                .replace(NOW, LONG_AGO);
            self.statuses.id(Status::read(&text))
        })
    }
}
