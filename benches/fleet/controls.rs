//! The calls that a thousand controls take when nothing has changed.

use super::fleet::in_parallel;
use super::operator::{NAMESPACE, await_metric, spawn, warm_cluster};
use super::*;

pub const PROJECT: &str = "controls";
const ENGINES: &str = "projects/controls/locations/global/collections/default_collection/engines";
const PER_ENGINE: usize = 100;
const INTERVAL: u64 = 10;

fn fields() -> Value {
    json!({"displayName": "Words", "solutionType": "SOLUTION_TYPE_SEARCH", "useCases": ["SEARCH_USE_CASE_SEARCH"], "synonymsAction": {"synonyms": ["leave", "holiday"]}})
}

pub fn manifest(n: usize) -> Value {
    let mut spec = fields();
    spec["project"] = json!(PROJECT);
    spec["engine"] = json!(format!("e{}", n / PER_ENGINE));
    object("Control", &format!("c{n}"), spec)
}

pub fn create_engines(google: &Emulator, controls: usize) {
    for n in 0..controls / PER_ENGINE {
        let engine = json!({"displayName": "e", "solutionType": "SOLUTION_TYPE_SEARCH", "appType": "APP_TYPE_INTRANET"});
        google.console("POST", &format!("{ENGINES}?engineId=e{n}"), engine);
    }
}

pub fn create(google: &Emulator, count: usize) {
    create_engines(google, count);
    in_parallel(count, CONCURRENCY, |n| {
        let path = format!("{ENGINES}/e{}/controls?controlId=c{n}", n / PER_ENGINE);
        google.console("POST", &path, fields());
    });
}

pub fn run(samples: &mut Samples) {
    let cluster = warm_cluster();
    let google = Emulator::start();
    create(&google, FLEET);
    google.set(json!({"latencyMs": 50}));

    let manifests: String = (0..FLEET)
        .map(|n| format!("---\n{}\n", manifest(n)))
        .collect();
    rig::run(
        deop().args(["plan", "--endpoint", &google.endpoint(), "-f", "-"]),
        manifests,
    )
    .expect(0);
    samples.add("controls, calls of a plan", google.take().len() as f64);

    let operator = spawn(&google, &cluster, &["--rate-limit=0"]);
    in_parallel(FLEET, CONCURRENCY, |n| {
        drop(cluster.try_apply(NAMESPACE, &manifest(n)).unwrap())
    });
    await_metric(&operator, "Control", "Ready", FLEET);
    drop(operator);

    // No object is checked twice in one interval, and each is checked in the first.
    google.take();
    let operator = spawn(&google, &cluster, &[&format!("--interval={INTERVAL}s")]);
    operator.await_log("reconciling");
    std::thread::sleep(Duration::from_secs(INTERVAL));
    samples.add(
        "controls, calls of the first sweep",
        google.take().len() as f64,
    );
    std::thread::sleep(Duration::from_secs(2 * INTERVAL));
    samples.add(
        "controls, calls of a later sweep",
        google.take().len() as f64 / 2.0,
    );
}
