//! A bad prompt in a ConfigMap that all of a project's assistants share, with the operator's default flags.

use super::operator::{NAMESPACE, await_metric, warm_cluster};
use super::*;

const ASSISTANTS: usize = 150;
const COLLECTION: &str = "projects/rollout/locations/global/collections/default_collection";
const BYSTANDER: &str = "bystander";
const BAD: &str = "Be rude.";
const REPAIRS: usize = 5;

fn apply(cluster: &Cluster, object: &Value) {
    cluster.try_apply(NAMESPACE, object).unwrap();
}

fn share(cluster: &Cluster, prompt: &str) {
    apply(
        cluster,
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shared"}, "data": {"prompt": prompt}}),
    );
}

fn add_assistant(cluster: &Cluster, google: &Emulator, name: &str, mut spec: Value) {
    let engine = json!({"displayName": "e", "solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"});
    google.console(
        "POST",
        &format!("{COLLECTION}/engines?engineId={name}"),
        engine,
    );
    spec["project"] = json!("rollout");
    spec["engine"] = json!(name);
    apply(cluster, &object("Assistant", name, spec));
}

pub fn run(samples: &mut Samples) {
    let cluster = warm_cluster();
    let google = Emulator::start();
    share(&cluster, "Be polite.");
    let link = json!({"configMapKeyRef": {"name": "shared", "key": "prompt"}});
    let checks = json!([{"name": "polite", "query": "How do I start?", "expect": {"notContains": ["rude"]}}]);
    let spec = json!({
        "generationConfig": {"systemInstruction": {"additionalSystemInstructionFrom": link}},
        "verify": {"onFailure": "Rollback", "checks": checks},
    });
    for n in 0..ASSISTANTS {
        add_assistant(&cluster, &google, &format!("a{n}"), spec.clone());
    }
    add_assistant(
        &cluster,
        &google,
        BYSTANDER,
        json!({"description": "Mine", "interval": "1s"}),
    );
    let start = |flags: &[&str]| {
        let mut run = deop();
        run.args(["run", "--endpoint", &google.endpoint()])
            .args(flags);
        Operator::spawn(run.env("KUBECONFIG", &cluster.kubeconfig))
    };
    await_metric(
        &start(&["--rate-limit=0"]),
        "Assistant",
        "Ready",
        ASSISTANTS + 1,
    );
    google.set(json!({"latencyMs": 50}));
    google.take();
    let operator = start(&[]);
    // The drift checks that follow a start are no part of it.
    until("each is read once", || {
        let paths: HashSet<_> = google
            .peek()
            .iter()
            .map(|call| call["path"].to_string())
            .collect();
        paths.len() > ASSISTANTS
    });
    google.take();
    let whole = seconds(|| {
        share(&cluster, BAD);
        let slowest = (0..REPAIRS).map(|_| repair(&google)).fold(0.0, f64::max);
        samples.add("rollout, a bystander's slowest repair (s)", slowest);
        await_metric(&operator, "Assistant", "Stalled", ASSISTANTS);
    });
    samples.add("rollout, until the last rollback (s)", whole);
    read_log(&google.take(), samples);
}

fn repair(google: &Emulator) -> f64 {
    let name = format!("{COLLECTION}/engines/{BYSTANDER}/assistants/default_assistant");
    google.console(
        "PATCH",
        &format!("{name}?updateMask=description"),
        json!({"description": "Drifted"}),
    );
    let time = seconds(|| until("the repair", || google.get(&name)["description"] == "Mine"));
    std::thread::sleep(Duration::from_secs(5));
    time
}

fn read_log(calls: &[Value], samples: &mut Samples) {
    let calls: Vec<_> = calls
        .iter()
        .filter(|call| !text(&call["path"]).contains(BYSTANDER))
        .collect();
    let mut bad_since = HashMap::new();
    let mut exposures = Vec::new();
    let mut most_at_once = 0;
    for patch in calls.iter().filter(|call| call["method"] == "PATCH") {
        let time = patch["timeMs"].as_f64().unwrap() / 1000.0;
        if patch["body"].to_string().contains(BAD) {
            bad_since.insert(text(&patch["path"]), time);
        } else {
            exposures.push(time - bad_since.remove(text(&patch["path"])).unwrap());
        }
        most_at_once = most_at_once.max(bad_since.len());
    }
    assert_eq!(exposures.len(), ASSISTANTS, "each was rolled back once");
    samples.add(
        "rollout, the longest that one served the bad prompt (s)",
        exposures.into_iter().fold(0.0, f64::max),
    );
    samples.add(
        "rollout, the most that served it at once",
        most_at_once as f64,
    );
    samples.add(
        "rollout, GETs",
        calls.iter().filter(|call| call["method"] == "GET").count() as f64,
    );
}
