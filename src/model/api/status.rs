//! An object's status. People read it, and the next reconcile starts from what it records.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::status_conditions::StatusCondition;
use super::verify::DEFAULT_TIMEOUT;
use super::{FreezeStatus, ImportStatus, Preflight, Reason, Time, Verification};
use crate::model::resource::ResourceName;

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
    /// The size of the spec when the operator last read it. If a spec shrinks without an edit, an outdated CRD is
    /// hiding some fields, and deop doesn't take them as removed.
    pub spec_size: Option<SpecSize>,
    /// The Ready condition. Beside it is Reconciling while deop is still working or retrying, or Stalled when a person
    /// must act.
    pub conditions: Vec<StatusCondition>,
    /// The resource's full name in Google, which starts with projects/.
    pub resource_name: Option<String>,
    /// Whether this object created the resource or adopted it.
    pub origin: Option<Origin>,
    /// When Google created the resource, if Google reports that. A different time means that it was deleted and created
    /// again.
    pub create_time: Option<String>,
    /// When the resource was found to be missing in Google. The rest of the status is kept until it exists again.
    pub missing_since: Option<Time>,
    /// When the resource was last found to have been deleted outside deop, which lost its data.
    pub data_lost_at: Option<Time>,
    /// A counter that goes up each time the resource passes to another object, as in a rename. If several objects claim
    /// the resource, the one with the highest number manages it.
    #[serde(skip_serializing_if = "is_zero")]
    pub tenure: i64,
    /// The fields that this object manages. If you remove one from the manifest, deop clears it in Google once.
    pub owned_fields: BTreeSet<String>,
    /// A digest of the last applied value of each managed field, by which deop tells an edit from drift. The digest of
    /// a secret is salted with the Secret's uid.
    pub applied_digests: BTreeMap<String, String>,
    /// The keys, items or members that this object manages inside a field whose other parts it leaves alone.
    pub owned_keys: BTreeMap<String, Vec<String>>,
    /// For each field that this object is starting to manage, a digest of Google's earlier value, until the update is
    /// confirmed. If you remove the field again while Google still has that value, deop leaves it.
    pub taken_over: BTreeMap<String, String>,
    /// The fields that deop doesn't compare with Google and has never sent, as after an adoption. Google may have other
    /// values for them.
    pub never_sent: BTreeSet<String>,
    /// The fields that are costly to write, such as a schema, whose value Google has accepted but not shown yet. deop
    /// sends them again only after an edit, or on the deop.dev/reconcile-at annotation.
    pub sent_once: BTreeSet<String>,
    /// The access that deop has granted, or may have granted: members that it added to a role, digests of the users
    /// that it gave a seat, or a public switch that it turned on. Deleting the object revokes only this.
    pub granted: Option<BTreeSet<String>>,
    /// A digest of each user that was last read from usersFrom. Other objects revoke no seat of these.
    pub listed: Option<BTreeSet<String>>,
    /// The other resources that this one refers to, such as an engine's data stores. deop doesn't delete a resource
    /// while it is listed here.
    pub uses: BTreeSet<String>,
    /// The fields where Google differs from the manifest.
    pub drift: Vec<String>,
    /// The last write to Google.
    pub last_change: Option<LastChange>,
    /// A create request that may have reached Google, and whose result is not known yet.
    pub pending_create: Option<PendingCreate>,
    /// When an update was sent whose result is not known. Its fields count as managed while it may still take effect.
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
    /// The id by which a web page embeds a widget.
    pub config_id: Option<String>,
    #[serde(flatten)]
    pub sync: SyncState,
    #[serde(flatten)]
    pub import: ImportStatus,
    /// The state of the last change's checks, from spec.verify.
    pub verification: Option<Verification>,
    /// Whether the suite of spec.verify can't be read. Edits of the app's other objects wait meanwhile.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub suite_unreadable: bool,
    /// The trial of a change on a temporary copy of the app before it goes live. It is used with spec.verify.strategy:
    /// Preflight.
    pub preflight: Option<Preflight>,
    /// It is set while deop freeze keeps the object from writing to Google.
    pub freeze: Option<Box<FreezeStatus>>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(default)]
pub struct SpecSize {
    /// The generation whose spec was measured.
    pub generation: i64,
    /// The number of values in the spec, at any depth.
    pub values: i64,
}

// What a connector reports.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SyncState {
    /// A connector's state, as Google reports it.
    pub state: Option<String>,
    /// A connector's errors, and the reasons why it is blocked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    /// When a connector last synced.
    pub last_sync_time: Option<String>,
    /// The ids in Google of the data stores that a connector has made.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data_stores: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    Created,
    // In each enum of the status, an unknown value from a later release is read as the one that does least harm.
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
    /// When Google accepted the write.
    pub time: Time,
    /// The type of write.
    pub action: Action,
    /// The update mask that an update sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub update_mask: Vec<String>,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingCreate {
    /// When the request was sent, or was last known to be in progress.
    pub time: Time,
    /// When the request was first sent, if `time` has been updated since.
    pub since: Option<Time>,
    /// The resource name of the new resource's parent.
    pub parent: String,
    /// The display name in the request. If Google picks the id and the reply is lost, deop finds the resource by this
    /// name.
    pub display_name: String,
    /// The ids of the resources that had the same display name before the request, so that deop doesn't mistake one for
    /// the new resource.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub namesakes: Vec<String>,
    /// When an earlier request for the same resource was sent, if its result is not known either.
    pub earlier_try: Option<Time>,
}

impl PendingCreate {
    /// A resource that was created before this time is not the result of this create.
    pub fn first_sent(&self) -> Time {
        self.since.or(self.earlier_try).unwrap_or(self.time)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingOperation {
    /// Google's name for the operation.
    pub name: String,
    /// The type of write that the operation carries out.
    pub action: Action,
    /// The fields that an update changes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
    /// The fields that the update clears, and for which no read can confirm that. deop stops managing them when the
    /// operation ends.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub forgets: Vec<String>,
}

fn is_zero(number: &i64) -> bool {
    *number == 0
}

impl Status {
    /// Keeps every part that can be parsed, since the status may be the only record of what the object manages.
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

    /// Whether this object manages the resource, or may have created it.
    pub fn holds(&self) -> bool {
        self.origin.is_some() || self.pending_create.is_some()
    }

    /// Whether the last reconcile, of any generation, found the object suspended or frozen.
    pub fn is_suspended(&self) -> bool {
        self.reason_at(self.observed_generation) == Some(Reason::Suspended) || self.freeze.is_some()
    }

    /// Whether this generation was Ready, now or when its freeze began.
    pub fn has_applied(&self, generation: i64) -> bool {
        let before_the_freeze = self.freeze.as_ref().and_then(|it| it.ready_generation);
        self.reason_at(generation) == Some(Reason::Synced) || before_the_freeze == Some(generation)
    }

    /// Whether a delete may have been sent.
    pub fn is_deleting(&self) -> bool {
        let operation = self.pending_operation.as_ref();
        self.pending_delete.is_some()
            || operation.is_some_and(|operation| operation.action == Action::Delete)
    }

    /// The verification of an edit that may be live, and is still waiting for its checks or its rollback.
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

    /// Formats 1 and 2 stored no deadline, and had this default.
    pub fn slot_deadline(&self) -> Option<Timestamp> {
        let of = |deadline: Option<Time>, since: Option<Time>| {
            deadline
                .map(Time::timestamp)
                .or(since?.timestamp().checked_add(DEFAULT_TIMEOUT).ok())
        };
        let edit = self
            .unverified()
            .and_then(|it| of(it.deadline, it.unverified_since));
        let copy = self.preflight.as_ref().filter(|it| it.engine.is_some());
        edit.max(copy.and_then(|it| of(it.deadline, Some(it.since))))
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
    use crate::model::api::Phase;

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
