//! The part of status that says where a change stands with its checks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::time::Time;
use super::verify::CheckResult;

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Verification {
    /// Pending until there is a verdict, then Passed or Failed; RollingBack and RolledBack with onFailure: Rollback;
    /// PreflightFailed for a change that was never sent.
    pub phase: Phase,
    /// A digest of the field values and checks that the phase is about.
    pub revision: String,
    /// Since when an edit is live with no verdict.
    #[serde(rename = "unprovenSince")]
    pub unverified_since: Option<Time>,
    /// The checks that have a verdict.
    pub checks: Vec<CheckResult>,
    /// Why the change was given up with no verdict.
    pub no_verdict: Option<String>,
    /// A digest of the checks that the change failed. Editing them gives it another try.
    pub checks_digest: Option<String>,
    /// The values that the change under test replaced, kept for a rollback.
    pub replaced: Vec<Replaced>,
    /// Earlier changes that failed, and that the manifest still has.
    pub held: Vec<RolledBackEdit>,
    /// The last applied values, to return to whatever the console has done meanwhile.
    pub kept: Vec<LastGood>,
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
    /// Its earlier value; absent if it had none.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub value: Value,
    /// Whether this object owned the field before the change.
    pub owned: bool,
    /// In an extra field, the keys that it owned. The rest of the value is restored, and then let go.
    pub keys: Option<Vec<String>>,
    /// A digest of the value that the change gave it.
    pub tried: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct RolledBackEdit {
    /// Why it is held.
    pub message: String,
    /// The names of the checks that it failed; none if it got no verdict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// A digest of those checks.
    pub checks_digest: String,
    /// The values that are enforced in its place.
    pub replaced: Vec<Replaced>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LastGood {
    /// The field's path.
    pub path: String,
    /// Its value.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub value: Value,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Preflight {
    /// Copying, then Checking, then Passed; or Over, if only the copy is left to delete.
    pub phase: PreflightPhase,
    /// A digest of the field values and checks that are tried.
    pub revision: String,
    /// When it began.
    pub since: Time,
    /// The copy's cloud name, from before it is created until a read shows it gone.
    pub engine: Option<String>,
    /// When the copy's create was sent, until a read shows its result.
    pub pending_create: Option<Time>,
    /// The operation that is creating or deleting the copy.
    pub operation: Option<String>,
    /// The checks that have a verdict.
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
    /// Whether an edit may be live that has neither a verdict that lets it stay, nor been undone.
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

    /// Why the change failed, in whole sentences.
    pub fn cause(&self) -> String {
        let failed = self.failed_checks();
        let sentences = failed
            .map(|check| format!("Check {} failed: the answer {}.", check.name, check.message));
        sentences
            .chain(self.no_verdict.clone())
            .collect::<Vec<_>>()
            .join(" ")
    }
}
