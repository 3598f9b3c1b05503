//! Why an object is, or is not, ready.

use serde::{Deserialize, Serialize};

use crate::model::resource::BadName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
pub enum Reason {
    Synced,
    Progressing,
    WaitingForDependency,
    Retrying,
    Invalid,
    Rejected,
    PermissionDenied,
    ImmutableField,
    Conflict,
    NotConverging,
    VerificationFailed,
    DeletionBlocked,
    PolicyViolation,
    InternalError,
    Drifted,
    NotFound,
    Suspended,
}

/// The group that a reason belongs to, which says whether anyone must act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::Display)]
pub enum State {
    Ready,
    /// It will resolve by itself.
    Reconciling,
    /// A person must act.
    Stalled,
    /// An observed resource differs or is missing.
    Drifted,
    Suspended,
}

impl State {
    pub const ALL: [Self; 5] = [
        Self::Ready,
        Self::Reconciling,
        Self::Stalled,
        Self::Drifted,
        Self::Suspended,
    ];
}

impl Reason {
    pub fn state(self) -> State {
        match self {
            Self::Synced => State::Ready,
            Self::Progressing | Self::WaitingForDependency | Self::Retrying => State::Reconciling,
            Self::Invalid
            | Self::Rejected
            | Self::PermissionDenied
            | Self::ImmutableField
            | Self::Conflict
            | Self::NotConverging
            | Self::VerificationFailed
            | Self::DeletionBlocked
            | Self::PolicyViolation
            | Self::InternalError => State::Stalled,
            Self::Drifted | Self::NotFound => State::Drifted,
            Self::Suspended => State::Suspended,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Condition {
        Condition {
            reason: self,
            message: message.into(),
        }
    }
}

/// A reason with its message. It becomes the object's Ready condition, and is also the error type of a reconcile.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Condition {
    pub reason: Reason,
    pub message: String,
}

impl Condition {
    /// Puts a sentence before the message.
    pub fn after(&self, sentence: &str) -> Self {
        self.reason.because(format!("{sentence} {self}"))
    }

    /// Rewords it as the reason why a deletion has not finished.
    pub fn while_deleting(self) -> Self {
        if self.reason == Reason::Progressing {
            return self;
        }
        self.reason.because(format!(
            "Deletion waits. {} To let the object go and leave the resource, set deletionPolicy: Orphan.",
            self.message
        ))
    }
}

impl From<BadName> for Condition {
    fn from(error: BadName) -> Self {
        Reason::Invalid.because(error.to_string())
    }
}
