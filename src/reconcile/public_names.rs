//! The names of enum variants that users' programs and stored objects rely on. Whoever renames a variant must give it
//! its old text with `#[strum(to_string = "...")]`, and `#[serde(rename = "...")]` if it is stored.

use std::fmt::Display;

use super::history::{HistoryCause, Verdict};
use super::lifecycle::EventReason;
use crate::model::api::{ConditionType, Reason, State, Truth, guardrail, status};

fn names(variants: &[impl Display]) -> String {
    let names: Vec<_> = variants.iter().map(ToString::to_string).collect();
    names.join(" ")
}

#[test]
fn conditions_and_metric_labels_keep_their_text() {
    use ConditionType::{Deployed, Ready, Reconciling, Stalled, Suspended};
    let types = [Ready, Reconciling, Stalled, Suspended, Deployed];
    assert_eq!(
        names(&types),
        "Ready Reconciling Stalled Suspended Deployed"
    );
    assert_eq!(
        names(&[Truth::True, Truth::False, Truth::Unknown]),
        "True False Unknown"
    );
    assert_eq!(
        names(&State::ALL),
        "Ready Reconciling Stalled Drifted Suspended"
    );
    assert_eq!(
        names(&[guardrail::Action::Enforce, guardrail::Action::Audit]),
        "Enforce Audit"
    );
    use status::Action::{Create, Delete, Update};
    assert_eq!(names(&[Create, Update, Delete]), "Create Update Delete");
}

#[test]
fn ready_reasons_keep_their_text() {
    let stored = "Synced Progressing WaitingForDependency Retrying Invalid Rejected PermissionDenied ImmutableField \
        Conflict NotConverging VerificationFailed DeletionBlocked PolicyViolation InternalError Drifted NotFound Suspended";
    for text in stored.split(' ') {
        let reason: Reason = serde_json::from_value(text.into()).unwrap();
        assert_eq!(reason.to_string(), text);
        assert_eq!(EventReason::Became(reason).to_string(), text);
    }
}

#[test]
fn event_reasons_keep_their_text() {
    use EventReason::*;
    let reasons = [
        Created,
        Recreated,
        Adopted,
        Updated,
        DriftCorrected,
        Deleted,
        Orphaned,
        HandedOver,
        TookOver,
        Granted,
        Revoked,
        Detached,
        Verified,
        ChecksFailed,
        NoVerdict,
        RolledBack,
        PreflightPassed,
        PreflightFailed,
        Abandoned,
    ];
    assert_eq!(
        names(&reasons),
        "Created Recreated Adopted Updated DriftCorrected Deleted Orphaned HandedOver TookOver Granted Revoked Detached \
         Verified ChecksFailed NoVerdict RolledBack PreflightPassed PreflightFailed Abandoned"
    );
}

#[test]
fn history_keeps_its_text() {
    for text in ["Pending", "Passed", "Failed", "Inconclusive", "Superseded"] {
        let verdict: Verdict = serde_json::from_value(text.into()).unwrap();
        assert_eq!(verdict.to_string(), text);
    }
    for text in ["Create", "Adopt", "DriftRepair", "Rollback", "Edit"] {
        let cause: HistoryCause = serde_json::from_value(text.into()).unwrap();
        assert_eq!(cause.to_string(), text);
    }
}
