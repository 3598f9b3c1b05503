//! What a reconcile tells people: each is a log line, and most are also a Kubernetes Event and count in a metric.

use crate::model::api::{Reason, State};

/// So that a message stays readable.
const NAMES_SHOWN: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub reason: EventReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum EventReason {
    Created,
    /// A resource that held data was deleted by someone else, and is made again without that.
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
    Imported,
    Verified,
    ChecksFailed,
    NoVerdict,
    /// Checks that ran with no change of their object have begun to fail.
    ChecksDegraded,
    ChecksRecovered,
    RolledBack,
    PreflightPassed,
    PreflightFailed,
    /// A deleted object left an unverified change or a preflight's copy behind.
    Abandoned,
    Frozen,
    Unfrozen,
    /// The object has a new Ready reason.
    #[strum(transparent)]
    Became(Reason),
}

impl EventReason {
    pub fn says(self, message: impl Into<String>) -> Event {
        Event {
            reason: self,
            message: message.into(),
        }
    }

    /// Whether it tells of something that only the ledger shows.
    pub fn is_about_the_ledger(self) -> bool {
        !matches!(
            self,
            Self::Updated
                | Self::DriftCorrected
                | Self::Granted
                | Self::Revoked
                | Self::Detached
                | Self::Became(_)
        )
    }

    /// The type of its Event; `None` if it is only logged.
    pub fn event_type(self) -> Option<&'static str> {
        match self {
            Self::Became(reason) if matches!(reason.state(), State::Stalled | State::Drifted) => {
                Some("Warning")
            }
            Self::Became(_) | Self::ChecksFailed | Self::NoVerdict => None,
            Self::Recreated
            | Self::DriftCorrected
            | Self::ChecksDegraded
            | Self::RolledBack
            | Self::PreflightFailed
            | Self::Abandoned => Some("Warning"),
            _ => Some("Normal"),
        }
    }
}

/// The first few, and how many more there are.
pub fn listed(names: impl IntoIterator<Item = impl ToString>) -> String {
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.split_at_checked(NAMES_SHOWN) {
        Some((shown, rest)) if !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// For an update that Google has carried out.
pub fn updated(edits: &[String], repairs: &[String], mask: &[String]) -> Event {
    let mut fields = [edits, repairs].concat();
    fields.sort();
    let fields = if fields.is_empty() {
        "the applied values".into()
    } else {
        fields.join(", ")
    };
    let mask = if mask.is_empty() {
        "no update mask".into()
    } else {
        format!("update mask {}", mask.join(","))
    };
    let summary = format!("{fields} ({mask}).");
    if edits.is_empty() {
        EventReason::DriftCorrected.says(format!("Restored {summary}"))
    } else {
        EventReason::Updated.says(format!("Updated {summary}"))
    }
}
