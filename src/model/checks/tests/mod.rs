//! Runs the real decisions against scripted answers.

mod figures;
mod rules;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::*;
use crate::model::api::Expect;
use crate::model::kinds;

const ASSISTANT: &str =
    "projects/p/locations/global/collections/default_collection/engines/e/assistants/a";
const ANSWER_TIME: SignedDuration = SignedDuration::from_secs(5);

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

/// It starts at second 0, and settles at second 30.
fn spec(verify: Value) -> RunSpec {
    let kind = kinds::parse("Assistant").unwrap();
    let set = CheckSet {
        owner: ObjectKey {
            kind: kind.name,
            namespace: "hr".into(),
            name: "a".into(),
        },
        kind,
        resource: ASSISTANT.parse().unwrap(),
        copy: None,
        reasoning_engine: None,
        verify: Verify::deserialize(verify).unwrap(),
    };
    RunSpec {
        sets: vec![set],
        settled_at: at(30),
        trusts_early_failures: true,
        before: Passes::new(),
        stops_early: true,
    }
}

fn checks(count: usize, expect: Value) -> RunSpec {
    let check = |n| json!({"name": format!("c{n}"), "query": format!("q{n}"), "expect": expect});
    spec(json!({"checks": Vec::from_iter((0..count).map(check))}))
}

fn suite(min_pass_rate: Option<f64>) -> RunSpec {
    spec(json!({"suite": {"minPassRate": min_pass_rate}}))
}

fn cases(count: usize, expect: Value) -> Vec<Case> {
    let expect = Expect::deserialize(expect).unwrap();
    let case = |row| Case {
        name: String::new(),
        row,
        turns: vec![Turn {
            query: format!("q{row}"),
            expect: expect.clone(),
        }],
    };
    (0..count).map(case).collect()
}

impl RunSpec {
    /// `passed` is given the index of each check, or else of each case.
    fn after(mut self, cases: &[Case], mut passed: impl FnMut(usize) -> bool) -> Self {
        let set = &self.sets[0];
        let ids = set.verify.checks.iter().map(|it| it.id(&set.resource));
        let ids = ids.chain(cases.iter().map(|it| it.id(&set.resource)));
        self.before = ids
            .enumerate()
            .map(|(n, id)| (id, passes_if(passed(n)).unwrap()))
            .collect();
        self
    }

    fn in_pairs(mut self) -> Self {
        self.sets[0].copy = Some(ASSISTANT.replace("/e/", "/copy/").parse().unwrap());
        self
    }
}

struct Played {
    results: RunResults,
    has_its_verdict: bool,
    /// The second at which each question was asked.
    asked: Vec<i64>,
    most_at_once: usize,
    ended: i64,
}

/// `answer` gives `None` for an error.
fn play(
    spec: &RunSpec,
    cases: &[Case],
    retries: Option<usize>,
    mut answer: impl FnMut(Ask) -> Option<Grade>,
) -> Played {
    let mut run = Run::new(spec, &[cases], retries);
    let (mut now, mut asked, mut most_at_once) = (at(0), Vec::new(), 0);
    while !run.is_over() {
        let asks = Vec::from_iter(std::iter::from_fn(|| run.next(now)));
        asked.extend(asks.iter().map(|_| now.as_second()));
        most_at_once = most_at_once.max(asks.len());
        now = match asks.is_empty() {
            true => run
                .wake_time()
                .expect("a run that isn't over waits for something"),
            false => now + ANSWER_TIME,
        };
        for ask in asks {
            if run.is_over() {
                break;
            }
            if let Some(grade) = answer(ask) {
                let graded = Graded {
                    grade,
                    ..Graded::default()
                };
                run.answered(ask, graded);
            } else {
                run.failed(ask, now);
            }
        }
    }
    Played {
        results: run.results(),
        has_its_verdict: run.has_its_verdict(),
        asked,
        most_at_once,
        ended: now.as_second(),
    }
}

fn passes_if(is_right: bool) -> Option<Grade> {
    Some(if is_right {
        Grade::Passed
    } else {
        Grade::Missed
    })
}
