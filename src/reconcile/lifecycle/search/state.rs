//! One moment of the modelled world: the API server, the operator and Google. It is small, so that millions fit.

use super::google::{Change, Google, Resource};
use super::witness::Witness;

/// Objects `a` and `b`, which name the same resource.
pub const OBJECTS: [usize; 2] = [0, 1];

/// The place of a value in one of the catalogue's tables.
pub type Id = u32;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct State {
    /// What the API server has.
    pub stored: [Option<Object>; 2],
    /// What the operator's watches have brought.
    pub seen: [Option<Object>; 2],
    pub reconciles: [Option<Running>; 2],
    pub memories: [Id; 2],
    /// The checks that each object has begun.
    pub runs: [Option<Run>; 2],
    /// No question is ever answered again.
    pub questions_hang: bool,
    /// The write that the repair has decided on, and holds the lock for.
    pub repair: Option<Change>,
    pub google: Google,
    pub witness: Witness,
    pub has_applied_b: bool,
    /// How many more edits and faults may happen.
    pub budget: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Object<S = Spec> {
    pub spec: S,
    pub generation: u8,
    pub created: Age,
    pub deleted: Option<Age>,
    pub has_finalizer: bool,
    pub status: Id,
}

/// The model has two times: just now, and longer ago than any grace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Age {
    Fresh,
    Old,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Spec {
    /// The one field that comes and goes.
    pub value: Option<Word>,
    pub deletion: Deletion,
    pub observes: bool,
    pub never_adopts: bool,
    pub suspended: bool,
    /// It has a fault that keeps it from being applied.
    pub is_broken: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    One,
    /// Where there are checks, this fails them.
    Two,
    /// Only the console writes this.
    Console,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Deletion {
    #[default]
    Unset,
    Delete,
    Orphan,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Run {
    /// A digest of what it is about.
    pub id: u64,
    pub end: Option<RunEnd>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RunEnd {
    Passed,
    Failed,
    /// With this HTTP status.
    Refused(u16),
}

/// A reconcile that has begun.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Running {
    pub reconcile: Id,
    /// The manifest that it works from, and its generation.
    pub spec: Spec,
    pub generation: u8,
    /// The object as the reconcile last saw or wrote it.
    pub latest: Object,
    pub lock: Option<Id>,
    /// A lock or a write that waits for its turn.
    pub waiting: Option<Id>,
    /// What its last read of the resource showed, if that came after its last write.
    pub read: Option<Option<Resource>>,
    pub met_a_fault: bool,
}

impl<S> Object<S> {
    pub fn new(spec: S) -> Self {
        Self {
            spec,
            generation: 1,
            created: Age::Fresh,
            deleted: None,
            has_finalizer: false,
            status: 0,
        }
    }

    pub fn spec_differs_from(self, other: Self) -> bool {
        self.generation != other.generation
    }
}

impl State {
    /// Nothing is under way anywhere.
    pub fn is_quiet(&self) -> bool {
        self.reconciles == [None; 2]
            && self.repair.is_none()
            && self.seen == self.stored
            && self.google.in_flight().next().is_none()
    }

    pub fn end_run(&mut self, object: usize, end: RunEnd) {
        if let Some(run) = self.runs[object].as_mut().filter(|_| !self.questions_hang) {
            run.end.get_or_insert(end);
        }
    }

    /// The watch brings an object up to date.
    pub fn deliver(&mut self, object: usize) {
        let both = self.seen[object].zip(self.stored[object]);
        if both.is_none_or(|(seen, stored)| seen.spec_differs_from(stored)) {
            self.memories[object] = 0;
        }
        if self.stored[object].is_none() {
            self.runs[object] = None;
        }
        self.seen[object] = self.stored[object];
    }
}
