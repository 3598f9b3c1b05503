//! The parts of a DocumentImport that deop itself reads and stores.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Time;
use super::spec::read_duration;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ImportSpec {
    reconciliation_mode: Option<String>,
    every: Option<String>,
    pub max_failures: i64,
    min_documents: Option<i64>,
}

impl ImportSpec {
    /// Whether it deletes the documents that its source lacks.
    pub fn is_full(&self) -> bool {
        self.reconciliation_mode.as_deref() == Some("FULL")
    }

    pub fn every(&self) -> Option<Duration> {
        read_duration(self.every.as_deref()?)
    }

    pub fn min_documents(&self) -> i64 {
        self.min_documents.unwrap_or(1)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ImportStatus {
    /// How many documents the data store has, from any source.
    pub documents: Option<i64>,
    /// The last generation that was Ready. Until that is the current one, the checks of apps with this data store wait.
    pub ready_generation: Option<i64>,
    /// The last import that has ended.
    pub last_import: Option<Box<LastImport>>,
    /// An import that is running, or whose request may have reached Google.
    pub pending_import: Option<Box<PendingImport>>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct LastImport {
    /// When deop saw that it had ended.
    pub time: Time,
    /// How many documents were imported.
    pub success_count: i64,
    /// How many documents failed.
    pub failure_count: i64,
    /// The first ten documents that failed, each with Google's reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub error_samples: Vec<String>,
    /// The folder in Cloud Storage where Google lists all documents that failed.
    pub error_location: Option<String>,
    /// Why the import failed as a whole, if it did.
    pub error: Option<String>,
    /// How many imports in a row have failed as a whole. The wait for the next doubles with each.
    pub errors_in_a_row: Option<u32>,
    /// A digest of the request. It is empty once another import has been asked for.
    pub revision: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PendingImport {
    /// When the request was sent.
    pub time: Time,
    /// Google's name for the operation. It is missing if the request had no reply.
    pub operation: Option<String>,
    /// A digest of the request. It is empty once another import has been asked for.
    pub revision: String,
}
