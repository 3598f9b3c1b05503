//! Every decision about an object, with no I/O and no clock.
//!
//! A [`Reconcile`] over one object returns one [`Step`] at a time. Whoever runs it carries the step out, and hands back
//! the [`Reply`]: the operator does so for real, `deop plan` only records the writes, and the search over faults
//! answers from a model. To follow a reconcile, start at `apply::apply` or `remove::remove`.

// One reconcile, and what it works with.
mod context;
mod event;
mod observed;
mod reconcile;
mod report;
mod retry_state;
mod step;

// What is known about objects.
mod cache;
mod cached;
mod graph;
mod index;
mod intent;
mod ledger;
mod tenants;

// The decisions. `apply.rs` and `remove.rs` show their order.
mod admit;
mod app_limits;
mod apply;
mod claim;
mod converge;
mod costly;
mod create;
mod encryption;
mod freeze;
mod guardrails;
mod handover;
pub mod import;
mod locate;
mod location;
mod operation;
mod provision;
mod remove;
mod resolve;
mod rollout;
mod service_agent;
mod tombstone;

mod cascade;
mod dependents;
mod detach;
mod members;
mod public;
mod seats;
mod share;

#[cfg(test)]
mod search;
#[cfg(test)]
mod tests;

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use crate::model::resource::Projects;
use crate::reconcile::diff::Wiring;
pub use cache::ObjectCache;
pub use cached::CachedObject;
use context::{Context, Flow, Next};
pub use event::{Event, EventReason, listed};
pub use graph::reachable;
pub use intent::{Intent, Update, Write};
pub use ledger::Ledger;
use observed::{Observation, Observed, Resolved};
pub use reconcile::{Reconcile, Transition, Trigger};
pub use retry_state::RetryState;
pub use rollout::{CopyJob, Gate, app};
pub use step::{
    Again, CheckRun, Checked, Ending, Finalizer, Precondition, Reply, RunId, Step, StoreFailure,
};
pub use tenants::ProjectAccesses;
pub use tombstone::Tombstone;

#[derive(Clone, Debug)]
pub struct Settings {
    pub wiring: Wiring,
    /// How long a write with no known result may still take effect, in place of each kind's own time.
    pub create_grace: Option<Duration>,
    /// How long a deleted object waits for a successor.
    pub handover_grace: Duration,
    /// How long Google may answer from the old settings after a write, unless `verify.settle` says otherwise.
    pub settle: Duration,
    /// How long a question may have to wait for its turn in the project's quota, which a default timeout allows for.
    pub time_per_question: Duration,
    /// What to say of a reference to an object that is not in the cache.
    pub absent_target: &'static str,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Operate,
    /// A plan shows where things end, so it looks past what only takes time.
    Plan,
}

/// What a reconcile sees around its object. It is given afresh for each step.
#[derive(Clone, Copy)]
pub struct View<'a> {
    pub cache: &'a ObjectCache,
    pub projects: &'a Projects,
    pub settings: &'a Settings,
    pub now: Timestamp,
}
