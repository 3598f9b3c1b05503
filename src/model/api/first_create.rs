//! The annotation that records a new object's first create before it is sent.
//!
//! Such a record, or *intent*, usually goes in status. As an annotation it is stored in the same write as the
//! finalizer, which saves one write for each object.

use serde::{Deserialize, Serialize};

use super::status::Status;
use super::{Origin, Reason};

pub const ANNOTATION: &str = "deop.dev/first-create";

/// All of an object's annotations share 256 KiB, and kubectl keeps a copy of the manifest there.
const MAX_BYTES: usize = 16 << 10;

#[derive(Serialize, Deserialize)]
struct Annotation {
    /// A copy of the object has the annotation too, but has created nothing.
    uid: String,
    #[serde(flatten)]
    intent: Status,
}

/// The part of a status that the annotation may hold. Anyone who can edit an object can write its annotations, so this
/// leaves out all that could win a resource from another object.
fn intent_in(status: &Status) -> Status {
    let status = status.clone();
    Status {
        observed_generation: status.observed_generation,
        pending_create: status.pending_create,
        owned_fields: status.owned_fields,
        applied_digests: status.applied_digests,
        owned_keys: status.owned_keys,
        uses: status.uses,
        verification: status.verification.filter(|record| !record.is_unverified()),
        ..Status::default()
    }
}

/// Whether the annotation can hold all of this status but its conditions.
pub fn can_hold(status: &Status) -> bool {
    let whole = Status {
        conditions: status.conditions.clone(),
        ..intent_in(status)
    };
    let is_small = || serde_json::json!(status).to_string().len() <= MAX_BYTES;
    status.pending_create.is_some()
        && status.observed_generation > 0
        && whole == *status
        && is_small()
}

pub fn write(uid: &str, status: &Status) -> String {
    let (uid, intent) = (uid.into(), intent_in(status));
    serde_json::json!(Annotation { uid, intent }).to_string()
}

pub fn read(uid: &str, annotation: &str) -> Option<Status> {
    let annotation = serde_json::from_str::<Annotation>(annotation).ok();
    let annotation = annotation.filter(|it| it.uid == uid)?;
    let mut status = intent_in(&annotation.intent);
    let time = status.pending_create.as_ref()?.time.timestamp();
    let progressing = Reason::Progressing.because("Creating it in Google.");
    status.report(status.observed_generation.max(1), &progressing, time);
    Some(status)
}

/// Whether the annotation would mislead if the status were lost, because its create failed or the owned fields have
/// changed.
pub fn is_outdated(intent: &Status, status: &Status) -> bool {
    let has_result = status.origin == Some(Origin::Created) && status.missing_since.is_none();
    !(has_result || status.pending_create == intent.pending_create)
        || status.owned_fields != intent.owned_fields
        || status.owned_keys != intent.owned_keys
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::ANNOTATION;
    use crate::model::api::Object;
    use crate::model::api::status::Status;

    fn status_of(uid: &str, status: serde_json::Value) -> Status {
        let create = json!({"time": "2026-01-01T00:00:00Z", "parent": "p", "displayName": "d"});
        let annotation = json!({"uid": "u", "observedGeneration": 1, "pendingCreate": create, "origin": "Created", "tenure": 9});
        let object = json!({"metadata": {"uid": uid, "annotations": {ANNOTATION: annotation.to_string()}}, "status": status});
        serde_json::from_str::<Object>(&object.to_string())
            .unwrap()
            .status()
    }

    #[test]
    fn it_counts_only_for_its_own_object_until_that_has_a_status_and_only_as_a_create() {
        let first = status_of("u", json!({"observedGeneration": -1}));
        assert_eq!(
            (first.pending_create.is_some(), first.origin, first.tenure),
            (true, None, 0)
        );
        assert!(!status_of("a copy", json!(null)).holds());
        assert!(!status_of("u", json!({"observedGeneration": 1})).holds());
    }
}
