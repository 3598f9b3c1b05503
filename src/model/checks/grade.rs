//! What one asking of a check or a case has shown.

use serde::Serialize;

use crate::model::api::Outcome;

/// From best to worst. A conversation has the grade of its worst turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Grade {
    #[default]
    Passed,
    /// It lacks something that is expected.
    Missed,
    /// It has something that is forbidden.
    Forbidden,
}

/// A grade, and as much of the answer as status shows.
#[derive(Clone, Debug, Default)]
pub struct Graded {
    pub grade: Grade,
    pub outcome: Outcome,
    pub message: String,
    pub excerpt: String,
}
