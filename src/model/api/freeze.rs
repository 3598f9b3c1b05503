//! A *freeze* stops deop's writes to a whole app. `deop freeze` asks for it with an annotation on each of the app's
//! objects, and the operator confirms it in their status.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;

pub const FREEZE_ANNOTATION: &str = "deop.dev/freeze";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Freeze {
    /// The resource name of the app's engine.
    pub app: String,
    /// Who froze it.
    pub by: String,
    /// Why.
    pub reason: String,
    /// When.
    pub time: Time,
}

/// The value of the annotation.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FreezeRequest {
    #[serde(flatten)]
    pub freeze: Freeze,
    /// Each new value has the object read Google again.
    pub read: Option<String>,
    /// Only this ends a freeze. A missing annotation doesn't, since `kubectl replace` drops it.
    pub ended_by: Option<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct FreezeStatus {
    #[serde(flatten)]
    pub freeze: Freeze,
    /// Whether the object came later, and is frozen only because others of its app are.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
    /// The generation that was Ready when the freeze began, if one was.
    pub ready_generation: Option<i64>,
    /// For each field, a digest of Google's value when that last matched what deop had applied.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub matched: BTreeMap<String, String>,
    /// The last request of deop unfreeze for a fresh read that was acted on.
    pub read: Option<String>,
    /// The fields that were changed in Google, and that unfreezing would overwrite. It is missing if that is not known.
    pub console_edits: Option<Vec<String>>,
}

impl std::fmt::Display for Freeze {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let reason = self.reason.trim_end_matches('.');
        write!(f, "Frozen by {} at {}: {reason}.", self.by, self.time)
    }
}

impl Freeze {
    pub fn engine_id(&self) -> &str {
        self.app.rsplit('/').next().unwrap_or_default()
    }
}
