//! The part of status that says where a change stands with its checks.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::verify::CheckResult;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Verification {
    /// Pending until there is a verdict, then Passed or Failed; RollingBack and RolledBack with onFailure: Rollback.
    pub phase: Phase,
    /// A digest of the field values and checks that the phase is about.
    pub revision: String,
    /// The checks that have a verdict.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CheckResult>,
    /// The values that the change under test replaced, kept for a rollback.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replaced: Vec<Replaced>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    #[default]
    Pending,
    Passed,
    Failed,
    RollingBack,
    #[serde(other)]
    RolledBack,
}

impl Phase {
    pub fn has_failed(self) -> bool {
        self == Self::Failed || self.holds_back()
    }

    /// Whether earlier values are enforced in place of the manifest's.
    pub fn holds_back(self) -> bool {
        matches!(self, Self::RollingBack | Self::RolledBack)
    }
}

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
}
