//! An object's status: what people read, and the record that the next decision starts from.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::rollout::{Preflight, Verification};
use super::status_conditions::StatusCondition;
use super::time::Time;
use crate::model::resource::name::ResourceName;

#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
    BTreeSet => #[serde(skip_serializing_if = "BTreeSet::is_empty")],
    BTreeMap => #[serde(skip_serializing_if = "BTreeMap::is_empty")] #[schemars(extend("x-kubernetes-map-type" = "atomic"))],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation that the conditions describe; -1 until the operator has seen the object.
    pub observed_generation: i64,
    /// How much of the spec the API server showed. With an older CRD it shows less, though nobody has edited it.
    pub spec_size: Option<SpecSize>,
    /// Ready; with Reconciling while it will resolve by itself, or Stalled when a person must act.
    pub conditions: Vec<StatusCondition>,
    /// The cloud name, as Google returns it.
    pub resource_name: Option<String>,
    /// Whether this object created the resource or adopted it.
    pub origin: Option<Origin>,
    /// When Google made the resource, if it says. A resource with another time is a replacement.
    pub create_time: Option<String>,
    /// Since when the resource is known to be gone. The rest of the record stays until there is a replacement.
    pub missing_since: Option<Time>,
    /// When the resource was last found deleted outside deop. Its data went with it.
    pub data_lost_at: Option<Time>,
    /// Counts up as the resource passes between objects. The object with the highest has it.
    #[serde(skip_serializing_if = "is_zero")]
    pub tenure: i64,
    /// The fields that this object manages. One that leaves the manifest is cleared in Google once.
    pub owned_fields: BTreeSet<String>,
    /// A digest of each owned field's last applied value. That of a secret is salted with the Secret's uid.
    pub applied_digests: BTreeMap<String, String>,
    /// The parts that this object manages inside a field, where others may own the rest.
    pub owned_keys: BTreeMap<String, Vec<String>>,
    /// For each field that an unfinished update takes over, a digest of Google's value before. While Google still has
    /// that value, the field is not cleared.
    pub taken_over: BTreeMap<String, String>,
    /// The fields that are not compared, and whose value in the manifest this object has never sent.
    pub never_sent: BTreeSet<String>,
    /// The access that deop has given, or may have: members that it added to a role, or a switch that it turned on.
    /// Deleting the object takes back only this.
    pub granted: Option<BTreeSet<String>>,
    /// The resources that the applied values name. No object deletes one of them meanwhile.
    pub uses: BTreeSet<String>,
    /// The fields where Google differs from the manifest.
    pub drift: Vec<String>,
    /// The last write to Google.
    pub last_change: Option<LastChange>,
    /// A create that may have reached Google and has no known result yet.
    pub pending_create: Option<PendingCreate>,
    /// When an update with no known result was sent. Its fields stay owned while it may still land.
    pub pending_update: Option<Time>,
    /// When a delete was sent that may have reached Google.
    pub pending_delete: Option<Time>,
    /// The long-running operation that is being polled.
    pub pending_operation: Option<PendingOperation>,
    /// The last value of the deop.dev/reconcile-at annotation that was acted on.
    pub last_handled_reconcile_at: Option<String>,
    /// The serving config that answers this engine's queries.
    pub serving_config: Option<String>,
    /// The reasoning engine that client applications pass with multi-turn queries.
    pub reasoning_engine: Option<String>,
    #[serde(flatten)]
    pub sync: SyncState,
    /// The last run of spec.verify.
    pub verification: Option<Verification>,
    /// The try of a change on a temporary copy of the app.
    pub preflight: Option<Preflight>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct SpecSize {
    /// The generation that was counted.
    pub generation: i64,
    /// Its number of values, at any depth.
    pub values: i64,
}

// What a connector reports.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncState {
    /// A connector's state, as Google reports it.
    pub state: Option<String>,
    /// A connector's errors, and what blocks it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// When a connector last synced.
    pub last_sync_time: Option<String>,
    /// The cloud ids of the data stores that a connector has made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data_stores: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    Created,
    // In each enum of a status, a value of some later release is read as the one that does least harm.
    #[serde(other)]
    Adopted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
pub enum Action {
    Create,
    Delete,
    #[serde(other)]
    Update,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastChange {
    /// When Google accepted it.
    pub time: Time,
    /// What it was.
    pub action: Action,
    /// The update mask that an update sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub update_mask: Vec<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingCreate {
    /// When it was about to be sent, or was last known to be under way.
    pub time: Time,
    /// When it was first sent, if `time` has moved on since.
    pub since: Option<Time>,
    /// The resource that it was sent to.
    pub parent: String,
    /// The display name that it carried, by which a resource that Google names is found again.
    pub display_name: String,
    /// The ids of those that had this display name already. None of them is its result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namesakes: Vec<String>,
    /// When the same create was sent before, with no known result.
    pub earlier_try: Option<Time>,
}

impl PendingCreate {
    /// No result of it is older than this.
    pub fn first_sent(&self) -> Time {
        self.since.or(self.earlier_try).unwrap_or(self.time)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingOperation {
    /// Google's name for the operation.
    pub name: String,
    /// What it does.
    pub action: Action,
    /// The fields that an update changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// Those of them that it clears and that no read could show gone, so they are let go when it ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forgets: Vec<String>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Status {
    /// Keeps every part that can be read, since the rest of the record may be all that says what is owned.
    pub fn read(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|_| {
            let mut parts: Map<String, Value> = serde_json::from_str(json).unwrap_or_default();
            parts.retain(|name, part| Self::deserialize(serde_json::json!({name: part})).is_ok());
            Self::deserialize(Value::Object(parts)).unwrap_or_default()
        })
    }

    /// Whether no operator has written it yet.
    pub fn is_blank(&self) -> bool {
        let blank = Self {
            observed_generation: self.observed_generation,
            ..Self::default()
        };
        self.observed_generation <= 0 && *self == blank
    }

    pub fn name(&self) -> Option<ResourceName> {
        self.resource_name.as_ref()?.parse().ok()
    }

    /// Whether this object has the resource, or may have made it.
    pub fn holds(&self) -> bool {
        self.origin.is_some() || self.pending_create.is_some()
    }

    /// Whether a delete may have been sent.
    pub fn is_deleting(&self) -> bool {
        let operation = self.pending_operation.as_ref();
        self.pending_delete.is_some()
            || operation.is_some_and(|operation| operation.action == Action::Delete)
    }

    /// The record of an edit that may be live, and is not judged or undone yet.
    pub fn unverified(&self) -> Option<&Verification> {
        let record = self.verification.as_ref()?;
        (record.is_unverified() && self.missing_since.is_none()).then_some(record)
    }

    /// The name of a preflight's copy that may exist.
    pub fn copy(&self) -> Option<&str> {
        self.preflight.as_ref()?.engine.as_deref()
    }

    /// Whether it counts toward `--max-unverified`.
    pub fn has_rollout_slot(&self) -> bool {
        self.unverified().is_some() || self.copy().is_some()
    }

    pub fn data_loss_in_words(&self) -> Option<String> {
        let time = self.data_lost_at.as_ref()?;
        Some(format!(
            "It was found deleted outside deop at {time}, and is made again empty: what it held is gone."
        ))
    }

    pub fn never_sent_in_words(&self) -> Option<String> {
        let paths: Vec<_> = self.never_sent.iter().map(String::as_str).collect();
        (!paths.is_empty()).then(|| {
            format!(
                "Google may differ in {}, which this object never sent: such a value is sent only when the \
                 manifest changes it.",
                paths.join(", ")
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::api::rollout::Phase;

    #[test]
    fn what_a_later_release_wrote_costs_only_its_own_part() {
        let status = json!({
            "origin": "Created",
            "ownedFields": ["description"],
            "lastChange": {"time": "t", "action": "Renamed"},
            "verification": {"phase": "Canary", "revision": "r"},
            "drift": {"now": "an object"},
        });
        let status = Status::read(&status.to_string());
        assert_eq!(status.origin, Some(Origin::Created));
        assert_eq!(status.owned_fields.len(), 1);
        assert_eq!(status.verification.unwrap().phase, Phase::RolledBack);
        assert_eq!(
            Status::read(r#"{"origin": "Borrowed"}"#).origin,
            Some(Origin::Adopted)
        );
    }
}
