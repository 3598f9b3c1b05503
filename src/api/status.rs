//! An object's status: what people read, and the record that the next decision starts from.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::problem::{Reason, State};
use crate::api::verify::Verification;
use crate::resource::name::ResourceName;
use crate::text::{one_line, shorten};

const MAX_MESSAGE: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation that the conditions describe; -1 until the operator has seen the object.
    pub observed_generation: i64,
    /// Ready; with Reconciling while it will resolve by itself, or Stalled when a person must act.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// The cloud name, as Google returns it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_name: Option<String>,
    /// Whether this object created the resource or adopted it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    /// The fields that this object manages. One that leaves the manifest is cleared in Google once.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub owned_fields: BTreeSet<String>,
    /// A digest of each owned field's last applied value. For a secret it covers the Secret's version, not its value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub applied_digests: BTreeMap<String, String>,
    /// The fields where Google differs from the manifest.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<String>,
    /// The last write to Google.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_change: Option<LastChange>,
    /// A create that may have reached Google and has no known result yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_create: Option<PendingCreate>,
    /// When an update that took over new fields was sent and got no reply. They stay owned while it may still land.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_update: Option<String>,
    /// The long-running operation that is being polled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_operation: Option<PendingOperation>,
    /// The last value of the deop.dev/reconcile-at annotation that was acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
    /// The serving config that answers this engine's queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serving_config: Option<String>,
    /// The reasoning engine that client applications pass with multi-turn queries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_engine: Option<String>,
    /// The last run of spec.verify.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Origin {
    Created,
    Adopted,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LastChange {
    /// When Google accepted it.
    pub time: String,
    /// What it was.
    pub action: Action,
    /// The update mask that an update sent.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub update_mask: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingCreate {
    /// When it was about to be sent.
    pub time: String,
    /// The resource that it was sent to.
    pub parent: String,
    /// The display name that it carried, by which a resource that Google names is found again.
    pub display_name: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PendingOperation {
    /// Google's name for the operation.
    pub name: String,
    /// What it does.
    pub action: Action,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Condition {
    /// Ready, Reconciling, Stalled, or Deployed for an Agent.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// The cause and the mend, for people.
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: String,
    /// The generation that this describes.
    pub observed_generation: i64,
}

pub fn now() -> String {
    format!("{:.0}", Timestamp::now())
}

/// The time since an RFC 3339 instant; zero if it is unreadable or ahead of this clock.
pub fn age(time: &str) -> std::time::Duration {
    let since = time
        .parse()
        .ok()
        .map(|time| Timestamp::now().duration_since(time));
    since
        .and_then(|since| since.try_into().ok())
        .unwrap_or_default()
}

impl Status {
    /// The only place that sets Ready, Reconciling and Stalled, so they always agree.
    pub fn report(&mut self, generation: i64, reason: Reason, message: &str) {
        self.observed_generation = generation;
        let (ready, beside) = match reason.state() {
            State::Ready => ("True", None),
            State::Reconciling => ("False", Some("Reconciling")),
            State::Stalled => ("False", Some("Stalled")),
            State::Drifted => ("False", None),
            State::Suspended => ("Unknown", None),
        };
        self.conditions.retain(|c| {
            !matches!(&*c.r#type, "Reconciling" | "Stalled") || beside == Some(&c.r#type)
        });
        self.set_condition("Ready", ready, generation, &reason.to_string(), message);
        if let Some(name) = beside {
            self.set_condition(name, "True", generation, &reason.to_string(), message);
        }
        self.conditions
            .sort_by_key(|condition| condition.r#type != "Ready");
    }

    pub fn set_condition(
        &mut self,
        name: &str,
        status: &str,
        generation: i64,
        reason: &str,
        message: &str,
    ) {
        let earlier = self
            .conditions
            .iter()
            .position(|condition| condition.r#type == name);
        let unchanged = earlier
            .map(|index| &self.conditions[index])
            .filter(|condition| condition.status == status);
        let condition = Condition {
            r#type: name.into(),
            status: status.into(),
            reason: reason.into(),
            message: shorten(&one_line(message), MAX_MESSAGE),
            last_transition_time: unchanged
                .map_or_else(now, |condition| condition.last_transition_time.clone()),
            observed_generation: generation,
        };
        match earlier {
            Some(index) => self.conditions[index] = condition,
            None => self.conditions.push(condition),
        }
    }

    /// The Ready reason, if it describes this generation.
    pub fn reason_at(&self, generation: i64) -> Option<Reason> {
        let ready = self
            .conditions
            .iter()
            .find(|condition| condition.r#type == "Ready")?;
        serde_json::from_value(ready.reason.as_str().into())
            .ok()
            .filter(|_| self.observed_generation == generation)
    }

    pub fn name(&self) -> Option<ResourceName> {
        self.resource_name.as_ref()?.parse().ok()
    }

    /// Whether this object has the resource, or may have made it.
    pub fn holds(&self) -> bool {
        self.origin.is_some() || self.pending_create.is_some()
    }

    pub fn changed(&mut self, action: Action, update_mask: Vec<String>) {
        self.last_change = Some(LastChange {
            time: now(),
            action,
            update_mask,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_agree_and_times_move_only_with_status() {
        let mut status = Status::default();
        status.report(1, Reason::Retrying, "busy");
        status.conditions[0].last_transition_time = "earlier".into();
        status.report(1, Reason::Rejected, "no");
        let seen: Vec<_> = status
            .conditions
            .iter()
            .map(|c| (&*c.r#type, &*c.status))
            .collect();
        assert_eq!(seen, [("Ready", "False"), ("Stalled", "True")]);
        assert_eq!(status.conditions[0].last_transition_time, "earlier");
        status.report(2, Reason::Synced, "fine");
        assert_eq!(status.conditions.len(), 1);
        assert_ne!(status.conditions[0].last_transition_time, "earlier");
        assert_eq!(
            (status.reason_at(2), status.reason_at(3)),
            (Some(Reason::Synced), None)
        );
    }
}
