//! A *run* asks the checks and suites of some objects, and ends with their results. This has what a run is given and
//! what it returns. `run.rs` decides what is asked, `trial.rs` when a check or a case has its result, and `suite.rs`
//! what the results of a suite add up to.

mod case;
pub mod csv;
mod grade;
mod run;
mod sources;
mod suite;
#[cfg(test)]
mod tests;
mod trial;

use k8s_openapi::jiff::Timestamp;

use crate::model::api::{CheckResult, ObjectKey, Passes, SuiteResult, SuiteVerdict, Verify};
use crate::model::resource::{Kind, ResourceName};
pub use case::{Case, Turn};
pub use grade::{Grade, Graded};
pub use run::{Ask, Run, Subject};
pub use sources::Source;

/// The checks and the suite of one object.
#[derive(Clone, Debug, PartialEq)]
pub struct CheckSet {
    /// The questions are asked with this object's identity, and its suite's ConfigMap is in its namespace.
    pub owner: ObjectKey,
    pub kind: &'static Kind,
    /// The owner's own resource, which the ids of the checks go by.
    pub resource: ResourceName,
    /// In a preflight, this is asked instead. A suite is then asked of both, and compared in pairs.
    pub copy: Option<ResourceName>,
    pub reasoning_engine: Option<String>,
    /// A suite that has no `csv` has yet to be read from its ConfigMap.
    pub verify: Verify,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RunSpec {
    pub sets: Vec<CheckSet>,
    /// An answer to a question that was asked before this time may come from the old settings.
    pub settled_at: Timestamp,
    /// The old settings are those that `before` is about. So a check that passed then, and fails now, has failed even
    /// before `settled_at`.
    pub trusts_early_failures: bool,
    /// How each check and case did before the change, as far as that is known.
    pub before: Passes,
    /// The run ends at the first sure failure that the change is to blame for.
    pub stops_early: bool,
}

/// What a run has found so far. The `object` of each result is its set's owner.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunResults {
    /// Those that have their verdict, in the order of the sets.
    pub checks: Vec<CheckResult>,
    pub suites: Vec<SuiteResult>,
    /// Each check and case that has its verdict.
    pub passes: Passes,
    /// How many checks and cases there are.
    pub total: usize,
}

impl RunResults {
    /// Whether something has failed that didn't before the change.
    pub fn blame_the_change(&self) -> bool {
        let mut suites = self.suites.iter();
        self.checks.iter().any(|it| !it.passed && !it.failed_before)
            || suites.any(|it| it.verdict == SuiteVerdict::Failed && !it.failed_before)
    }
}
