//! What a resource says of its own state.

use crate::model::api::{Condition, Reason, SyncState};
use crate::model::text::camel_case;

#[derive(Clone, Debug, PartialEq)]
pub struct Health {
    pub readiness: Readiness,
    /// Google's word for it, as the reason of a condition.
    pub state: String,
    pub message: String,
    pub sync: SyncState,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Readiness {
    Working,
    /// It isn't running, and nothing is wrong.
    Idle,
    Starting,
    /// It is starting, and must get no write meanwhile.
    Busy,
    /// The text says what went wrong and how to fix it.
    Failed(String),
}

impl Health {
    pub fn of(what: &str, state: &str, readiness: Readiness) -> Self {
        let mut message = format!("Google reports the {what} as {state}.");
        if let Readiness::Failed(cause) = &readiness {
            message = format!("{message} {cause}");
        }
        let state = camel_case(&format!("_{}", state.to_lowercase()));
        Self {
            readiness,
            state,
            message,
            sync: SyncState::default(),
        }
    }

    /// Why the object can't be Ready in this state.
    pub fn into_condition(self) -> Option<Condition> {
        match self.readiness {
            Readiness::Working | Readiness::Idle => None,
            Readiness::Starting | Readiness::Busy => {
                Some(Reason::Progressing.because(self.message))
            }
            Readiness::Failed(_) => Some(Reason::Rejected.because(self.message)),
        }
    }
}
