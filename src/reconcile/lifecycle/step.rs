//! What a reconcile asks to have done, and what it is told in return.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::{Tombstone, Write};
use crate::model::api::status::Status;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::checks::{RunResults, RunSpec};
use crate::model::resource::{Error, Listing, Live, Request, ResourceName};
use crate::reconcile::diff::references::{Reference, Text};
use crate::reconcile::guardrail::{Evaluation, Violation};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Read these keys of ConfigMaps and Secrets.
    ReadTexts(Vec<Reference>),
    /// Wait until no other reconcile has this resource. A reconcile has one lock at a time, and keeps it to its end.
    Lock(ResourceName),
    /// As `Lock`, for a sibling of the locked resource, or its copy. It replaces an earlier one of these.
    LockAlso(ResourceName),
    Get(Request),
    List(Listing),
    /// Read something that is no resource: an operation or a policy.
    Fetch(Request),
    /// Learn a project's id and number.
    LookUp(String),
    /// Ask the API server whether the CRD of the object's kind is being deleted.
    ReadCrd,
    /// Evaluate guardrails' rules, where that holds up no other task.
    Evaluate(Box<Evaluation>),
    /// Take one write from a small quota.
    Reserve {
        quota: String,
        per_minute: u32,
    },
    /// Send this once, if [`Reconcile::still_wants`](super::Reconcile::still_wants) it at the last moment.
    Write(Box<Write>),
    /// Start these checks, or say how far they are.
    Check(Box<CheckRun>),
    /// Take one of this project's rollout slots. If none is free, the object is woken for one.
    TakeRolloutSlot(String),
    /// Copy the history of the object with this key and uid. It never fails.
    InheritHistory(ObjectKey, String),
    /// Read what a deleted object of this kind and namespace has left for this resource.
    ReadTombstone(ResourceName),
    /// Replace that, or only remove it. A failure holds no deletion up.
    StoreTombstone(ResourceName, Option<Box<Tombstone>>),
    Store(Box<Status>, Precondition),
    /// Only if the object has not changed since the reconcile last saw it.
    Finalizer(Finalizer),
    End(Ending),
}

/// The result of a step, then what the step asked for.
#[derive(Clone, Debug)]
pub enum Reply {
    Texts(Vec<Result<Text, Condition>>),
    Locked(ResourceName),
    LockedAlso(ResourceName),
    Got(Result<Live, Error>, Request),
    Listed(Result<Vec<Live>, Error>, Listing),
    Fetched(Result<Value, Error>, Request),
    LookedUp(Result<(), Error>, String),
    /// Whether the CRD is being deleted, or why that is not known.
    CrdRead(Result<bool, String>),
    Evaluated(Vec<Violation>, Box<Evaluation>),
    /// If the quota is spent, how long until there is a token.
    Reserved(Result<(), Duration>),
    Written(Result<Value, Error>, Box<Write>),
    Checked(Checked, RunId),
    /// If no slot is free, who has them.
    RolloutSlot(Result<(), Vec<ObjectKey>>),
    HistoryInherited,
    TombstoneRead(Result<Option<Box<Tombstone>>, String>),
    TombstoneStored,
    Stored(Result<(), StoreFailure>, Box<Status>),
    Finalized(Result<(), StoreFailure>, Finalizer),
}

/// What must still hold for a status to be stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Precondition {
    /// Nothing in the object has changed.
    SameVersion,
    /// Its status has not changed. What was sent to Google must be recorded even if the spec was edited meanwhile.
    SameStatus,
    /// As `SameVersion`, for the intent of a first create. The same write adds the finalizer.
    FirstCreate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finalizer {
    Add,
    Remove,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StoreFailure {
    /// The precondition failed, or the object is gone.
    Outdated,
    TooLarge,
    Other(String),
}

/// Objects whose runs have the same id share one.
#[derive(Clone, Debug, PartialEq)]
pub struct RunId {
    /// A digest of the checks, and of the state of the app that they are asked of.
    pub revision: String,
    /// Google lacks a value that it was sent, or a write may yet land, so passing them is not final.
    pub is_partial: bool,
    pub is_on_a_copy: bool,
    pub stops_early: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckRun {
    /// A run with another id is of no use.
    pub id: RunId,
    pub spec: RunSpec,
    /// Users or other changes wait for its verdict.
    pub has_rollout_slot: bool,
    /// The object is woken now and then to show the results so far.
    pub shows_progress: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Checked {
    /// The object gets another reconcile when they end. The error is one that they are waiting out.
    Running(Arc<RunResults>, Option<Error>),
    /// After an error, some checks have no result.
    Ended(Arc<RunResults>, Result<(), Error>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Reported(Reason, Again),
    /// The object changed meanwhile, and gets a new reconcile.
    Outdated,
    /// Nothing that the object uses has changed, so its earlier outcome and timer stand.
    Unchanged,
    /// Nothing is left to do for a deleted object.
    Released,
}

/// When the next reconcile is due.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Again {
    /// As suits the reason.
    AsUsual,
    After(Duration),
    /// What it waits for will wake it, so only the drift check needs a timer.
    WhenWoken,
}
