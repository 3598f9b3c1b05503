//! The whole answers of a run, for a command's reports. The operator keeps none.

use super::Answer;
use crate::model::api::Expect;
use crate::model::checks::Grade;

/// All that was asked for one check, or one case of a suite.
#[derive(Debug, Default)]
pub struct Transcript {
    /// The index of its set in the run.
    pub set: usize,
    pub name: String,
    /// `None` for a check.
    pub row: Option<usize>,
    /// `None` if the run ended before it had a result.
    pub passed: Option<bool>,
    /// How the live app did in a pair, or else how it did in the run before.
    pub passed_before: Option<bool>,
    /// In the order in which they came.
    pub samples: Vec<Sample>,
    /// The live app's, for a case under a preflight.
    pub live_samples: Vec<Sample>,
}

/// One asking, with an answer for each turn.
#[derive(Debug, Default)]
pub struct Sample {
    pub turns: Vec<GradedTurn>,
}

#[derive(Debug, Default)]
pub struct GradedTurn {
    pub query: String,
    pub expect: Expect,
    pub answer: Answer,
    pub grade: Grade,
    /// Each follows the words "the answer".
    pub misses: Vec<String>,
    /// Why the judge found that it agrees with the reference answer, or that it doesn't.
    pub judge_reason: Option<String>,
}

impl Transcript {
    /// The sample that best explains its result.
    pub fn shown(&self) -> Option<&Sample> {
        explaining(&self.samples, self.passed)
    }

    pub fn shown_of_the_live_app(&self) -> Option<&Sample> {
        explaining(&self.live_samples, self.passed_before)
    }
}

fn explaining(samples: &[Sample], passed: Option<bool>) -> Option<&Sample> {
    match passed {
        Some(true) => samples.iter().min_by_key(|it| it.grade()),
        _ => samples.iter().max_by_key(|it| it.grade()),
    }
}

impl Sample {
    pub fn grade(&self) -> Grade {
        let grades = self.turns.iter().map(|turn| turn.grade);
        grades.max().unwrap_or_default()
    }
}
