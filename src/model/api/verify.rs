//! `spec.verify`, and the result of one check.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::spec::{duration, read_duration};
use crate::model::schema::field::field;

/// Questions to ask after each change. The object is Ready only when their answers pass.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// Report leaves a change that fails its checks in place. Rollback restores the values that it replaced.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// Live, the default, checks a change once it is live. Preflight first checks it on a temporary copy of the app.
    pub strategy: Option<Strategy>,
    /// How long the checks may take to give a result. After that the change is rolled back, or fails its preflight. The
    /// default is 5m.
    #[schemars(transform = duration())]
    pub timeout: Option<String>,
    /// How many times a question is asked before its check fails, since a model's answers vary.
    #[serde(default = "three")]
    #[schemars(transform = field().min(1).max(5))]
    pub attempts: u32,
    /// For a SearchEngine: false asks without Google's predefined agent, which needs an allowlist.
    pub agentic: Option<bool>,
    /// The questions to ask, in order.
    #[schemars(transform = field().max(20).unique_by("name"))]
    pub checks: Vec<Check>,
}

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

impl Verify {
    pub fn timeout(&self) -> Duration {
        let timeout = self.timeout.as_deref().and_then(read_duration);
        timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub fn rolls_back(&self) -> bool {
        self.on_failure == OnFailure::Rollback
    }

    pub fn preflights(&self) -> bool {
        self.strategy == Some(Strategy::Preflight)
    }
}

/// `spec.verify` in the form that is hashed: what the user wrote, over the defaults of format 1. To keep old digests
/// valid, a field that is added later must have no default in the CRD.
pub fn canonical(written: &Value) -> Value {
    let over = |mut defaults: Value, written: &Value| {
        for (key, value) in crate::model::json::entries(written) {
            defaults[key] = value.clone();
        }
        defaults
    };
    let mut verify = over(json!({"onFailure": "Report", "attempts": 3}), written);
    for check in verify["checks"].as_array_mut().into_iter().flatten() {
        let nothing = json!({"outcome": null, "contains": [], "notContains": [], "cites": []});
        check["expect"] = over(nothing, &check["expect"]);
    }
    verify
}

fn three() -> u32 {
    3
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum OnFailure {
    #[default]
    Report,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
pub enum Strategy {
    Live,
    Preflight,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// Names the check in status and in Events.
    #[schemars(transform = field().min(1).max(63))]
    pub name: String,
    /// The question. Google skips greetings, so ask something real.
    #[schemars(transform = field().min(1).max(4096))]
    pub query: String,
    /// Further questions, asked in the same session.
    #[serde(default)]
    #[schemars(transform = field().max(10), inner(length(min = 1, max = 4096)))]
    pub follow_ups: Vec<String>,
    /// What the last answer must be like. Left out, any answer passes.
    #[serde(default)]
    pub expect: Expect,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Expect {
    /// Answered, which is the default; Blocked by a policy; or Skipped by Google for another reason.
    pub outcome: Option<Outcome>,
    /// Texts that the answer must contain, in any letter case.
    #[schemars(transform = field().max(50))]
    pub contains: Vec<String>,
    /// Texts that the answer must not contain, in any letter case.
    #[schemars(transform = field().max(50))]
    pub not_contains: Vec<String>,
    /// Regular expressions that must each match somewhere in the answer. Start one with (?i) to ignore letter case.
    #[schemars(transform = field().max(50), inner(length(max = 1024)))]
    pub matches: Vec<String>,
    /// Texts that must each appear in the title, URL, domain or document name of a source that the answer cites.
    #[schemars(transform = field().max(50))]
    pub cites: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    #[default]
    Answered,
    Blocked,
    #[serde(other)]
    Skipped,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CheckResult {
    /// The check's name.
    pub name: String,
    /// Whether an answer met every expectation.
    pub passed: bool,
    /// How many times the question was asked.
    pub attempts: u32,
    /// What Google did with the last question.
    pub outcome: Outcome,
    /// The expectations that the last answer missed.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The start of the last answer.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub excerpt: String,
}
