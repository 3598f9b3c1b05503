//! How long a suite takes, and how soon a bad edit is undone, with 5 s answers and the operator's default flags.

use super::operator::{NAMESPACE, await_metric, warm_cluster};
use super::*;

const CASES: usize = 200;
const CHECKS: usize = 20;
/// Questions a minute: Google's quota, and the default of --query-rate.
const QUOTA: usize = 60;

/// Each has a project of its own, and so its own quota.
fn assistant(project: &str, prompt: &str, verify: &Value) -> Value {
    let instruction = json!({"systemInstruction": {"additionalSystemInstruction": prompt}});
    let spec = json!({"project": project, "engine": "app", "generationConfig": instruction, "verify": verify});
    object("Assistant", project, spec)
}

fn times(calls: &[Value], is_meant: impl Fn(&Value) -> bool) -> Vec<f64> {
    let meant = calls.iter().filter(|call| is_meant(call));
    meant
        .map(|call| call["timeMs"].as_f64().unwrap() / 1000.0)
        .collect()
}

pub fn run(samples: &mut Samples) {
    let (cluster, google) = (warm_cluster(), Emulator::start());
    for project in ["checks", "suite"] {
        let engines =
            format!("projects/{project}/locations/global/collections/default_collection/engines");
        let engine = json!({"displayName": "e", "solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"});
        google.console("POST", &format!("{engines}?engineId=app"), engine);
    }
    google.set(json!({"latencyMs": 50, "answerMs": 5000, "questionsPerMinute": QUOTA}));
    let mut command = deop();
    command.args(["run", "--endpoint", &google.endpoint()]);
    let operator = Operator::spawn(command.env("KUBECONFIG", &cluster.kubeconfig));
    let apply = |object: Value| drop(cluster.try_apply(NAMESPACE, &object).unwrap());

    let rows = String::from_iter((0..CASES).map(|n| format!("What about {n}?,please\n")));
    let verify = json!({"suite": {"csv": format!("query,contains\n{rows}")}});
    apply(assistant("suite", "Say please.", &verify));
    await_metric(&operator, "Assistant", "Ready", 1);
    // The log's times are the emulator's, so one more call marks the end.
    google.get("projects/suite/locations/global/collections/default_collection/engines/app");
    let calls = google.log(0);
    let asked = times(&calls, |call| {
        text(&call["path"]).ends_with(":streamAssist")
    });
    let whole = times(&calls, |_| true).last().unwrap() - asked[0];
    samples.add(
        "gate, a suite of 200, from its first question to Ready (s)",
        whole,
    );
    let needed = 60.0 * CASES as f64 / QUOTA as f64;
    samples.add(
        "gate, that as a multiple of 200 questions at the quota",
        whole / needed,
    );
    samples.add("gate, questions sent for it", asked.len() as f64);

    let check = |n| {
        let word = if n + 1 == CHECKS { "please" } else { "say" };
        json!({"name": format!("c{n}"), "query": format!("What about {n}?"), "expect": {"contains": [word]}})
    };
    let verify = json!({"checks": Vec::from_iter((0..CHECKS).map(check))});
    apply(assistant("checks", "Say please.", &verify));
    await_metric(&operator, "Assistant", "Ready", 2);
    google.take();
    apply(assistant("checks", "Say no.", &verify));
    await_metric(&operator, "Assistant", "Stalled", 1);
    let [edit, rollback] = times(&google.take(), |call| call["method"] == "PATCH")[..] else {
        panic!("the edit was not sent and undone once");
    };
    samples.add(
        "gate, an edit that breaks one of 20 checks is live (s)",
        rollback - edit,
    );
}
