//! `deop doctor`: checks of the set-up, which only read.

pub mod cluster;
pub mod command;
pub mod google;
mod names;
mod permissions;

use serde::Serialize;

/// The fields of `deop doctor -o json`.
#[derive(Serialize)]
pub struct Check {
    pub name: String,
    pub result: Verdict,
    pub message: String,
    /// A command, or what else to do.
    pub mend: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Ok,
    /// Only some set-ups need it, or it could not be checked.
    Warning,
    Problem,
}

impl Verdict {
    pub fn of(self, name: &str, message: impl Into<String>) -> Check {
        Check {
            name: name.into(),
            result: self,
            message: message.into(),
            mend: None,
        }
    }
}

impl Check {
    fn mended_by(self, mend: impl Into<String>) -> Self {
        Self {
            mend: Some(mend.into()),
            ..self
        }
    }
}
