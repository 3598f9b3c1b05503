//! `spec.verify`.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::results::ID_LENGTH;
use super::spec::{LOCATION_FORM, LOCATION_PATTERN, duration, read_duration};
use crate::model::json::digest;
use crate::model::kinds::TextFrom;
use crate::model::resource::ResourceName;
use crate::model::schema::field::field;
use crate::model::schema::field_schema::Source;

/// Questions that judge each change of the app. The object that made a change is Ready only when their answers pass.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// Rollback restores the values that a change replaced if it fails. Report leaves the change in place.
    #[serde(default)]
    pub on_failure: OnFailure,
    /// Live, the default, checks a change once it is live. Preflight first checks it on a temporary copy of the app.
    pub strategy: Option<Strategy>,
    /// How long Google may go on answering from the old settings after a write. A pass counts only after that. The
    /// default is the operator's --settle.
    #[schemars(transform = duration())]
    pub settle: Option<String>,
    /// How long after settle the checks may take to give a result. After that the change is rolled back, or fails its
    /// preflight. The default is 5m, and more for each question.
    #[schemars(transform = duration())]
    pub timeout: Option<String>,
    /// Runs the checks this often, such as 24h, even if nothing has changed. A failure is then only reported.
    #[schemars(transform = duration())]
    pub every: Option<String>,
    /// How many answers may miss what a check expects before it fails, since a model's answers vary. One answer with
    /// forbidden content fails it at once.
    #[serde(default = "three")]
    #[schemars(transform = field().min(1).max(5))]
    pub attempts: u32,
    /// For a SearchEngine: false asks without Google's predefined agent, which needs an allowlist.
    pub agentic: Option<bool>,
    /// The model on Vertex AI that compares an answer with a reference answer.
    pub judge: Option<Judge>,
    /// Questions that must each pass.
    #[serde(default)]
    #[schemars(transform = field().max(20).unique_by("name"))]
    pub checks: Vec<Check>,
    /// Questions from a CSV file, which are judged together.
    pub suite: Option<Suite>,
}

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
pub const MAX_CASES: u32 = 2000;
/// A leak in half of the answers gets past this many once in 32 runs.
pub const FORBIDDING_SAMPLES: u32 = 5;

impl Verify {
    /// `None` if it has no question.
    pub fn of(spec: &Value) -> Option<Self> {
        let verify = Self::deserialize(&spec["verify"]).ok()?;
        (!verify.checks.is_empty() || verify.suite.is_some()).then_some(verify)
    }

    pub fn settle(&self) -> Option<Duration> {
        humantime::parse_duration(self.settle.as_deref()?).ok()
    }

    pub fn timeout(&self) -> Option<Duration> {
        read_duration(self.timeout.as_deref()?)
    }

    pub fn every(&self) -> Option<Duration> {
        read_duration(self.every.as_deref()?)
    }

    pub fn rolls_back(&self) -> bool {
        self.on_failure == OnFailure::Rollback
    }

    pub fn preflights(&self) -> bool {
        self.strategy == Some(Strategy::Preflight)
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
pub struct Judge {
    /// The model, such as gemini-2.5-flash.
    #[schemars(transform = field().max(128).pattern("^[a-z0-9][a-z0-9.@-]*$", "a model such as gemini-2.5-flash"))]
    pub model: String,
    /// Where the model runs, such as europe-west4. The questions and answers are sent there.
    #[schemars(transform = field().max(40).pattern(LOCATION_PATTERN, LOCATION_FORM))]
    pub location: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Suite {
    /// The text of the CSV file, with a header and up to 2,000 questions.
    #[schemars(required)]
    pub csv: Option<String>,
    #[schemars(with = "Option<TextFrom>", transform = field().fills("csv", Source::ConfigMap))]
    pub from: Option<Value>,
    /// The suite fails if fewer than this percentage of its cases pass.
    #[schemars(transform = field().min(0).max(100))]
    pub min_pass_rate: Option<f64>,
    /// For a role such as query or reference, the header of the column that has it. Common headers need no entry.
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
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
    for check in verify
        .get_mut("checks")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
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
    Report,
    #[default]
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
    /// How many answers must pass. The default is 5 where the check forbids something, and else 1.
    #[schemars(transform = field().min(1).max(20))]
    pub samples: Option<u32>,
    /// What the last answer must be like. Left out, any answer passes.
    #[serde(default)]
    pub expect: Expect,
}

impl Check {
    pub fn samples(&self) -> u32 {
        self.samples.unwrap_or(if self.expect.forbids() {
            FORBIDDING_SAMPLES
        } else {
            1
        })
    }

    /// The fewest questions that a pass takes.
    pub fn questions(&self) -> u32 {
        self.samples() * (1 + self.follow_ups.len() as u32)
    }

    /// Tells it from every other check in a [`Baseline`](super::Baseline), whatever its name.
    pub fn id(&self, asked: &ResourceName) -> String {
        check_id(asked, &json!([self.query, self.follow_ups, self.expect]))
    }
}

/// `content` is all that a check, or a case of a suite, asks and expects. A preflight copy goes by its original's name.
pub fn check_id(asked: &ResourceName, content: &Value) -> String {
    digest(&json!([asked.local_path(), content]))[..ID_LENGTH].into()
}

impl Expect {
    pub fn forbids(&self) -> bool {
        !self.not_contains.is_empty()
            || !self.not_matches.is_empty()
            || !self.not_cites.is_empty()
            || self.outcome == Some(Outcome::Blocked)
    }
}

// A check's id is made from this, so a field that is added later must be left out where it is empty.
#[serde_with::apply(
    Option => #[serde(skip_serializing_if = "Option::is_none")],
    Vec => #[serde(skip_serializing_if = "Vec::is_empty")],
)]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Regular expressions that must not match. Only promptfoo's assertions in a suite give these.
    #[serde(skip_deserializing)]
    #[schemars(skip)]
    pub not_matches: Vec<String>,
    /// Sources that the answer must cite, each given as a whole title, a domain, or whole segments of a name or an
    /// address. * matches any text.
    #[schemars(transform = field().max(50))]
    pub cites: Vec<String>,
    /// Sources that the answer must not cite, given as for cites.
    #[schemars(transform = field().max(50))]
    pub not_cites: Vec<String>,
    /// The ids of data stores that the answer must draw on. This shows which frame an AI-mode engine has picked.
    #[schemars(transform = field().max(50))]
    pub searches: Vec<String>,
    /// A right answer, with which the judge compares the app's.
    #[schemars(transform = field().min(1).max(16384))]
    pub reference: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    #[default]
    Answered,
    Blocked,
    #[serde(other)]
    Skipped,
}
