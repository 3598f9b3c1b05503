//! What `deop verify` has found, and its JSON.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::google::answers::transcript::{GradedTurn, Sample, Transcript};
use crate::model::api::{CheckResult, ObjectKey, SuiteResult, SuiteVerdict, Time};
use crate::model::checks::Grade;

pub struct Report {
    pub time: Time,
    pub is_preflight: bool,
    pub objects: Vec<Verified>,
    pub notes: Vec<String>,
    /// The objects that these are about were not asked.
    pub input_errors: Vec<String>,
}

/// The results of one object.
#[derive(Default)]
pub struct Verified {
    pub key: ObjectKey,
    pub resource: Option<String>,
    /// Those that have a result.
    pub checks: Vec<CheckResult>,
    pub suite: Option<SuiteResult>,
    pub min_pass_rate: Option<f64>,
    pub transcripts: Vec<Transcript>,
    pub error: Option<String>,
}

/// In the order in which a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumIter)]
pub enum Standing {
    Worse,
    Failed,
    NoResult,
    Better,
    Passed,
}

/// A check, or a case of a suite.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub object: &'a Verified,
    pub transcript: &'a Transcript,
}

impl<'a> Entry<'a> {
    pub fn standing(&self) -> Standing {
        match (self.transcript.passed_before, self.transcript.passed) {
            (_, None) => Standing::NoResult,
            (Some(true), Some(false)) => Standing::Worse,
            (_, Some(false)) => Standing::Failed,
            (Some(false), Some(true)) => Standing::Better,
            (_, Some(true)) => Standing::Passed,
        }
    }

    /// `None` for a case.
    pub fn check(&self) -> Option<&'a CheckResult> {
        let mut checks = self.object.checks.iter();
        checks.find(|it| self.transcript.row.is_none() && it.name == self.transcript.name)
    }

    pub fn is_retried(&self) -> bool {
        self.check().is_some_and(|it| it.retried)
    }

    pub fn turns(&self) -> &'a [GradedTurn] {
        self.transcript.shown().map_or(&[], |it| &it.turns)
    }

    pub fn live_turns(&self) -> &'a [GradedTurn] {
        self.transcript
            .shown_of_the_live_app()
            .map_or(&[], |it| &it.turns)
    }

    /// The turn that failed, or else the last.
    pub fn deciding_turn(&self) -> Option<&'a GradedTurn> {
        self.turns().iter().max_by_key(|it| it.grade)
    }

    /// Why it failed, as a sentence without its capital and full stop.
    pub fn failure(&self) -> Option<String> {
        let misses = match self.check() {
            Some(check) => check.message.clone(),
            None => self.deciding_turn()?.misses.join("; "),
        };
        (self.transcript.passed == Some(false)).then(|| format!("the answer {misses}"))
    }

    fn json(&self) -> Value {
        let Transcript {
            name,
            row,
            passed,
            passed_before,
            ..
        } = self.transcript;
        let mut json = match self.check() {
            Some(check) => json!(check),
            None => {
                json!({"name": name, "row": row, "passed": passed, "passedBefore": passed_before})
            }
        };
        json["turns"] = turns_json(self.transcript.shown());
        if let Some(live) = self.transcript.shown_of_the_live_app() {
            json["liveTurns"] = turns_json(Some(live));
        }
        json
    }
}

fn turns_json(sample: Option<&Sample>) -> Value {
    let turns = sample.iter().flat_map(|it| &it.turns);
    Value::from_iter(turns.map(|turn| {
        let GradedTurn {
            query,
            expect,
            answer,
            misses,
            ..
        } = turn;
        let mut json =
            json!({"query": query, "expect": expect, "answer": answer, "misses": misses});
        json["passed"] = json!(turn.grade == Grade::Passed);
        if let Some(reason) = &turn.judge_reason {
            json["judgeReason"] = json!(reason);
        }
        json
    }))
}

/// What an app said, or why it said nothing.
pub fn said(turn: &GradedTurn) -> String {
    let answer = &turn.answer;
    match (answer.text.trim(), answer.reasons.join(", ")) {
        ("", reasons) if reasons.is_empty() => format!("({:?}, with no text)", answer.outcome),
        ("", reasons) => format!("({:?}: {reasons})", answer.outcome),
        (text, _) => text.replace("\r\n", "\n"),
    }
}

impl Verified {
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.transcripts.iter().map(|transcript| Entry {
            object: self,
            transcript,
        })
    }

    fn json(&self) -> Value {
        let mut json = json!(self.key);
        let checks = self.entries().filter(|it| it.check().is_some());
        json["checks"] = checks.map(|it| it.json()).collect();
        json["error"] = json!(self.error);
        if let Some(suite) = &self.suite {
            let cases = self.entries().filter(|it| it.transcript.row.is_some());
            json["suite"] = json!(suite);
            json["cases"] = cases.map(|it| it.json()).collect();
        }
        json
    }
}

impl Report {
    pub fn new(now: Timestamp, is_preflight: bool) -> Self {
        Self {
            time: now.into(),
            is_preflight,
            objects: Vec::new(),
            notes: Vec::new(),
            input_errors: Vec::new(),
        }
    }

    /// What needs a look comes first.
    pub fn entries(&self) -> Vec<Entry<'_>> {
        let mut all = Vec::from_iter(self.objects.iter().flat_map(Verified::entries));
        all.sort_by_key(Entry::standing);
        all
    }

    /// How many checks passed, and how many failed.
    pub fn checks(&self) -> (usize, usize) {
        let all = || self.objects.iter().flat_map(|it| &it.checks);
        let passed = all().filter(|it| it.passed).count();
        (passed, all().count() - passed)
    }

    fn has_suite(&self, verdict: SuiteVerdict) -> bool {
        let mut suites = self.objects.iter().flat_map(|it| &it.suite);
        suites.any(|it| it.verdict == verdict)
    }

    pub fn has_failed(&self) -> bool {
        self.checks().1 > 0 || self.has_suite(SuiteVerdict::Failed)
    }

    pub fn is_incomplete(&self) -> bool {
        !self.input_errors.is_empty()
            || self.objects.iter().any(|it| it.error.is_some())
            || self.has_suite(SuiteVerdict::Inconclusive)
    }

    pub fn verdict(&self) -> SuiteVerdict {
        match (self.has_failed(), self.is_incomplete()) {
            (true, _) => SuiteVerdict::Failed,
            (false, true) => SuiteVerdict::Inconclusive,
            (false, false) => SuiteVerdict::Passed,
        }
    }

    /// Of several suites, the first that did worst.
    fn suite(&self) -> Option<&SuiteResult> {
        let suites = self.objects.iter().flat_map(|it| &it.suite);
        suites.min_by_key(|it| {
            (
                it.verdict != SuiteVerdict::Failed,
                it.verdict == SuiteVerdict::Passed,
            )
        })
    }

    pub fn json(&self) -> Value {
        let (passed, failed) = self.checks();
        let mut json = json!({"verdict": self.verdict(), "passed": passed, "failed": failed});
        if let Some(suite) = self.suite() {
            json["suite"] = json!(suite);
        }
        json["notes"] = json!(self.notes);
        json["objects"] = self.objects.iter().map(Verified::json).collect();
        json
    }
}
