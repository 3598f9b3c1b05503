//! `deop doctor`: checks of the set-up. They only read, but for the question of `--ask`.

pub mod cluster;
pub mod command;
mod copies;
pub mod google;
mod names;
mod permissions;
mod question;

use serde::Serialize;

/// The fields of `deop doctor -o json`.
#[derive(Serialize)]
pub struct Diagnosis {
    pub name: String,
    pub result: Grade,
    pub message: String,
    /// A command, or what else to do.
    #[serde(rename = "mend")]
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    Ok,
    /// Only some set-ups need it, or it could not be checked.
    Warning,
    Problem,
}

impl Grade {
    pub fn of(self, name: &str, message: impl Into<String>) -> Diagnosis {
        Diagnosis {
            name: name.into(),
            result: self,
            message: message.into(),
            fix: None,
        }
    }
}

impl Diagnosis {
    fn fixed_by(mut self, fix: impl Into<String>) -> Self {
        self.fix = Some(fix.into());
        self
    }
}
