//! What checks and suites have shown, as status has it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Outcome, Time};
use crate::model::checks::Grade;

pub const ID_LENGTH: usize = 8;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CheckResult {
    /// The check's name.
    pub name: String,
    /// The object that has the check, if that is another one of the app.
    pub object: Option<String>,
    /// Whether the answers met every expectation.
    pub passed: bool,
    /// Whether it was failing before the change, which is then not blamed for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed_before: bool,
    /// How many times the question was asked.
    pub attempts: u32,
    /// Whether it passed only after an answer had missed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub retried: bool,
    /// What Google did with the last question.
    pub outcome: Outcome,
    /// The expectations that the last answer missed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The start of the last answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SuiteResult {
    /// The object that has the suite, if that is another one of the app.
    pub object: Option<String>,
    /// How many cases the suite has.
    pub cases: u32,
    /// How many of them have passed.
    pub passed: u32,
    /// The percentage of the cases with a result that have passed.
    pub pass_rate: f64,
    /// How many cases fail that passed before the change.
    pub worse: u32,
    /// How many cases pass that failed before the change.
    pub better: u32,
    /// Passed, Failed, or Inconclusive while cases that could decide it have no result.
    pub verdict: SuiteVerdict,
    /// Whether it was failing in the same way before the change, which is then not blamed for it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub failed_before: bool,
    /// Why it has not passed, as the end of a sentence.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum SuiteVerdict {
    Passed,
    Failed,
    #[default]
    #[serde(other)]
    Inconclusive,
}

/// By the id of a check, or of a case of a suite: how it did.
pub type Passes = BTreeMap<String, Grade>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Baseline {
    /// When the run ended.
    pub time: Time,
    /// The digests of the checks and cases that passed, eight characters each.
    #[serde(skip_serializing_if = "String::is_empty")]
    passing: String,
    /// The digests of those that missed something.
    #[serde(skip_serializing_if = "String::is_empty")]
    failing: String,
    /// The digests of those that got a forbidden answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    forbidden: String,
}

impl Baseline {
    pub fn new(time: Time, passes: &Passes) -> Self {
        let ids = |grade| {
            passes
                .iter()
                .filter(|it| *it.1 == grade)
                .map(|it| it.0.as_str())
                .collect()
        };
        Self {
            time,
            passing: ids(Grade::Passed),
            failing: ids(Grade::Missed),
            forbidden: ids(Grade::Forbidden),
        }
    }

    pub fn passes(&self) -> impl Iterator<Item = (String, Grade)> {
        let lists = [
            (&self.passing, Grade::Passed),
            (&self.failing, Grade::Missed),
            (&self.forbidden, Grade::Forbidden),
        ]
        .into_iter();
        lists.flat_map(|(ids, grade)| {
            let ids = ids.as_bytes().chunks(ID_LENGTH);
            ids.map(move |id| (String::from_utf8_lossy(id).into(), grade))
        })
    }
}

impl CheckResult {
    /// `None` if it has passed.
    pub fn failure(&self) -> Option<String> {
        let Self { name, message, .. } = self;
        let (of, when) = (of_object(&self.object), before(self.failed_before));
        (!self.passed).then(|| format!("Check {name}{of} failed{when}: the answer {message}."))
    }
}

impl SuiteResult {
    /// `None` unless it has failed.
    pub fn failure(&self) -> Option<String> {
        let (of, when) = (of_object(&self.object), before(self.failed_before));
        (self.verdict == SuiteVerdict::Failed)
            .then(|| format!("The suite{of} failed{when}: {}.", self.message))
    }
}

fn of_object(object: &Option<String>) -> String {
    object
        .as_ref()
        .map_or(String::new(), |it| format!(" of {it}"))
}

fn before(failed_before: bool) -> &'static str {
    if failed_before {
        ", as it did before"
    } else {
        ""
    }
}
