//! The part of status that says how a change has done in the checks of `spec.verify`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Baseline, CheckResult, SuiteResult, SuiteVerdict, Time};

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Verification {
    /// Pending until the checks have a result, then Passed or Failed. With onFailure: Rollback, a failed change goes
    /// through RollingBack to RolledBack. PreflightFailed means that it failed on the temporary copy, and was never
    /// made live.
    pub phase: Phase,
    /// A digest of the field values and checks that the phase applies to.
    pub revision: String,
    /// When the change went live, as long as its checks have no result.
    #[serde(rename = "unprovenSince")]
    pub unverified_since: Option<Time>,
    /// The results of the checks that have finished.
    pub checks: Vec<CheckResult>,
    /// The result of the suite. If the app has several, this is one that failed, or else the object's own.
    pub suite: Option<SuiteResult>,
    /// When the checks last gave a result.
    pub last_run_time: Option<Time>,
    /// When the change is rolled back if its checks have no result, and stops counting toward --max-unverified.
    pub deadline: Option<Time>,
    /// Why the change counts as failed although its checks have no result, such as a timeout.
    pub no_verdict: Option<String>,
    /// A digest of the checks that the change failed. If you edit those checks, the change is tried again.
    pub checks_digest: Option<String>,
    /// The values that the change being checked has replaced, which a rollback restores.
    pub replaced: Vec<Replaced>,
    /// Earlier changes that failed their checks and are still in the manifest. deop keeps them out of Google until you
    /// edit the values or the checks.
    pub held: Vec<RolledBackEdit>,
    /// The last good values that deop applied. A rollback returns to these, even if someone has changed the resource in
    /// the console since.
    pub kept: Vec<LastGood>,
    /// With onFailure: Report, the values from before the changes that have not passed. A later rollback returns to
    /// these.
    pub last_passed: Vec<Replaced>,
    /// Digests of the last ten sets of values that passed. A return to one is rolled back only if a check fails.
    pub passed_revisions: Vec<String>,
    /// What the checks last showed of the live app. The next change is compared with this.
    pub baseline: Option<Baseline>,
    /// A digest of the checks and of the app's state that the results are for. Other objects of the app use them too.
    pub run: Option<String>,
    /// A digest of the app's other objects when a change failed. It is tried again once they differ.
    pub app_revision: Option<String>,
    /// Whether this is another try at what failed before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_retry: bool,
    /// Whether a change of another object was rolled back when this one began. If this one fails too, both are tried
    /// together.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub follows_rollback: bool,
    /// Whether it failed while a change of another object was live too. It then gets one try alone.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retries_alone: bool,
    /// Whether Google had had time to serve the object's previous write, so that a miss can't be due to that.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_settled: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Passed,
    Failed,
    PreflightFailed,
    RollingBack,
    #[serde(other)]
    RolledBack,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Replaced {
    /// The field's path.
    pub path: String,
    /// The field's value before the change. It is absent if the field had none.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub value: Value,
    /// Whether this object managed the field before the change.
    pub owned: bool,
    /// The parts of the field, such as keys under extraFields, that this object managed before the change. A rollback
    /// restores the whole value, and then manages only these parts.
    pub keys: Option<Vec<String>>,
    /// A digest of the value that the change gave the field.
    pub tried: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolledBackEdit {
    /// Why the change is kept out of Google.
    pub message: String,
    /// The names of the checks that the change failed. It is empty if they gave no result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// A digest of those checks.
    pub checks_digest: String,
    /// The earlier values, which deop enforces instead of the manifest's.
    pub replaced: Vec<Replaced>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LastGood {
    /// The field's path.
    pub path: String,
    /// The value that deop applied.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub value: Value,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Preflight {
    /// Copying, then Checking, then Passed. Over means that the preflight has ended, and only the copy is left to
    /// delete.
    pub phase: PreflightPhase,
    /// A digest of the field values and checks that are being tried.
    pub revision: String,
    /// When the preflight began.
    pub since: Time,
    /// When the copy was given its last setting.
    pub set_up_time: Option<Time>,
    /// When the preflight fails if its checks have no result, and stops counting toward --max-unverified.
    pub deadline: Option<Time>,
    /// The copy's resource name in Google. It is set from before the copy is created until it is known to be deleted.
    pub engine: Option<String>,
    /// When the request to create the copy was sent, as long as its result is unknown.
    pub pending_create: Option<Time>,
    /// The operation that is creating or deleting the copy.
    pub operation: Option<String>,
    /// The results of the checks that have finished on the copy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum PreflightPhase {
    #[default]
    Copying,
    Checking,
    Passed,
    #[serde(other)]
    Over,
}

impl Phase {
    /// Whether earlier values are enforced in place of the manifest's.
    pub fn is_rolled_back(self) -> bool {
        matches!(
            self,
            Self::PreflightFailed | Self::RollingBack | Self::RolledBack
        )
    }
}

impl PreflightPhase {
    pub fn is_running(self) -> bool {
        matches!(self, Self::Copying | Self::Checking)
    }
}

impl Verification {
    /// Whether an edit may be live that is still waiting for its checks, or for its rollback.
    pub fn is_unverified(&self) -> bool {
        match self.phase {
            Phase::Pending => self.unverified_since.is_some() || !self.replaced.is_empty(),
            Phase::RollingBack => true,
            _ => false,
        }
    }

    pub fn failed_checks(&self) -> impl Iterator<Item = &CheckResult> {
        self.checks.iter().filter(|check| !check.passed)
    }

    /// Whether one of the object's own checks failed.
    pub fn has_own_failure(&self) -> bool {
        self.failed_checks().any(|it| it.object.is_none())
            || self.failed_suite().is_some_and(|it| it.object.is_none())
    }

    pub fn failed_suite(&self) -> Option<&SuiteResult> {
        self.suite
            .as_ref()
            .filter(|it| it.verdict == SuiteVerdict::Failed)
    }

    /// Whether the object has a failure to show, of its last change or of an earlier one that is still rolled back.
    pub fn has_failed(&self) -> bool {
        match self.phase {
            Phase::Pending => false,
            Phase::Passed => !self.held.is_empty(),
            _ => true,
        }
    }

    /// Why the change failed, in whole sentences.
    pub fn cause(&self) -> String {
        let sentences = self.checks.iter().filter_map(CheckResult::failure);
        let sentences = sentences.chain(self.suite.as_ref().and_then(SuiteResult::failure));
        Vec::from_iter(sentences.chain(self.no_verdict.clone())).join(" ")
    }
}
