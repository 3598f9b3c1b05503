//! The real lifecycle, behind tables. It is pure, so each distinct step of a pass is computed once and then looked up.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::Arc;

use serde_json::{Value, json};

use super::calls::{Answer, Call};
use super::explore::fingerprint;
use super::google::{Change, Resource};
use super::state::{Id, Object};
use super::subject::wiring;
use super::subject::{LONG_AGO, NOW, Subject, object_name};
use crate::model::api::FINALIZER;
use crate::model::api::status::Status;
use crate::model::resource::live::Live;
use crate::model::resource::projects::Projects;
use crate::reconcile::lifecycle::{
    Memory, Occasion, Pass, Peer, Purpose, Roster, Settings, Step, View,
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
    passes: Table<Pass>,
    steps: Table<Step>,
    memories: Table<Memory>,
    peers: HashMap<(usize, Object), Arc<Peer>>,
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
                absent_target: "",
                purpose: Purpose::Operate,
            },
            subject,
            statuses: Table::of([Status::default()]),
            memories: Table::of([Memory::default()]),
            passes: Table::of([]),
            steps: Table::of([]),
            peers: HashMap::new(),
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

    fn peer(&mut self, index: usize, object: Object) -> Arc<Peer> {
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
            Arc::new(Peer::new(self.subject.kind, Arc::new(object)))
        };
        self.peers
            .entry((index, object))
            .or_insert_with(make)
            .clone()
    }

    fn look<T>(&mut self, seen: Seen, decide: impl FnOnce(&Self, View) -> T) -> T {
        let mut roster = Roster::default();
        roster.guardrails = self.subject.guardrails.clone();
        for (index, object) in seen.into_iter().enumerate() {
            if let Some(object) = object {
                roster.insert(self.peer(index, object));
            }
        }
        let projects = &Projects::default();
        decide(
            self,
            View {
                roster: &roster,
                projects,
                settings: &self.settings,
                now: NOW.parse().unwrap(),
            },
        )
    }

    pub fn begin(&mut self, index: usize, object: Object, memory: Id) -> Id {
        if let Some(known) = self.begun.get(&(index, object, memory)) {
            return *known;
        }
        let peer = self.peer(index, object);
        let pass = Pass::new(
            peer,
            self.memories[memory].clone(),
            Occasion::Due,
            NOW.parse().unwrap(),
        );
        let pass = self.passes.id(pass);
        self.begun.insert((index, object, memory), pass);
        pass
    }

    /// The pass after deciding, and its next step.
    pub fn next(&mut self, pass: Id, seen: Seen) -> (Id, Id) {
        if let Some(known) = self.decided.get(&(pass, seen)) {
            return *known;
        }
        let mut after = self.passes[pass].clone();
        let step = self.look(seen, |_, view| after.next(view));
        let decided = (self.passes.id(after), self.steps.id(step));
        self.decided.insert((pass, seen), decided);
        decided
    }

    pub fn still_wants(&mut self, pass: Id, step: Id, seen: Seen) -> bool {
        if let Some(known) = self.gates.get(&(pass, step, seen)) {
            return *known;
        }
        let wants = self.look(seen, |catalogue, view| match &catalogue.steps[step] {
            Step::Write(write) => catalogue.passes[pass].still_wants(write, view),
            _ => unreachable!("only a write has a gate"),
        });
        self.gates.insert((pass, step, seen), wants);
        wants
    }

    pub fn take(&mut self, pass: Id, step: Id, answer: Answer) -> Id {
        if let Some(known) = self.answered.get(&(pass, step, answer)) {
            return *known;
        }
        let mut after = self.passes[pass].clone();
        after.take(
            answer.reply(self.steps[step].clone(), &self.subject),
            NOW.parse().unwrap(),
        );
        let after = self.passes.id(after);
        self.answered.insert((pass, step, answer), after);
        after
    }

    /// The write that the patrol decides on.
    pub fn repair(&mut self, resource: Resource) -> Option<Change> {
        let subject = &self.subject;
        *self.repairs.entry(resource).or_insert_with(|| {
            let live = Live::new(subject.resource(0, resource)).unwrap();
            let repair = subject
                .guardrails
                .in_force("1", &Projects::default())
                .repair(subject.kind, &live, &wiring())?;
            Some(super::calls::change(&repair.request, subject))
        })
    }

    /// What a step means to the model.
    pub fn call(&mut self, step: Id) -> Call {
        let read = || Call::of(&self.steps[step], &self.subject, &mut self.statuses);
        *self.calls.entry(step).or_insert_with(read)
    }

    pub fn awaits_checks(&self, pass: Id) -> bool {
        self.passes[pass].awaits_checks()
    }

    pub fn changes_answers(&self, step: Id) -> bool {
        matches!(&self.steps[step], Step::Write(write) if write.intent.changes_answers())
    }

    pub fn memory_of(&mut self, pass: Id) -> Id {
        *self
            .remembered
            .entry(pass)
            .or_insert_with(|| self.memories.id(self.passes[pass].memory().clone()))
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
