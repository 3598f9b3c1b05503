//! The operator on a real API server.

use super::*;

pub const NAMESPACE: &str = "default";
const RESYNC_INTERVAL: u64 = 10;
/// The drift checks that follow a start are over by then.
const FIRST_CHECKS: Duration = Duration::from_secs(32);

/// The API server delays creates for the first five seconds of a CRD.
pub fn warm_cluster() -> Cluster {
    let cluster = Cluster::with_crds();
    std::thread::sleep(Duration::from_secs(6));
    cluster
}

pub fn spawn(google: &Emulator, cluster: &Cluster, flags: &[&str]) -> Operator {
    let mut run = deop();
    run.args([
        "run",
        "--concurrency",
        &CONCURRENCY.to_string(),
        "--endpoint",
        &google.endpoint(),
    ])
    .args(flags);
    Operator::spawn(run.env("KUBECONFIG", &cluster.kubeconfig))
}

fn path(n: usize) -> String {
    Cluster::path(NAMESPACE, "Assistant", &format!("a{n}"))
}

fn create(fleet: &Fleet, cluster: &Cluster, n: usize) {
    assert_eq!(
        cluster
            .call(
                "POST",
                &Cluster::path(NAMESPACE, "Assistant", ""),
                &fleet.manifest(n, 0)
            )
            .0,
        201
    );
}

/// Until this many objects of a kind are in a state.
pub fn await_metric(operator: &Operator, kind: &str, state: &str, count: usize) {
    let line = format!("deop_objects{{kind=\"{kind}\",state=\"{state}\"}} {count}\n");
    let (client, url) = (http().build().unwrap(), operator.url() + "/metrics");
    while !client
        .get(&url)
        .send()
        .unwrap()
        .text()
        .unwrap()
        .contains(&line)
    {
        std::thread::sleep(Duration::from_millis(count.max(1000) as u64 / 20));
    }
}

/// From the first create until all are Ready.
fn converge(fleet: &Fleet, cluster: &Cluster, samples: &mut Samples) -> Operator {
    let operator = spawn(fleet.google, cluster, &["--rate-limit=0"]);
    operator.await_log("reconciling");
    let time = seconds(|| {
        fleet.each(|n| create(fleet, cluster, n));
        await_metric(&operator, "Assistant", "Ready", fleet.size);
    });
    samples.add(
        &format!("deop, first convergence of {} (s)", fleet.size),
        time,
    );
    operator
}

fn edit(fleet: &Fleet, cluster: &Cluster, n: usize, edit: usize) -> f64 {
    seconds(|| {
        let generation = cluster
            .try_apply(NAMESPACE, &fleet.manifest(n, edit))
            .unwrap()["metadata"]["generation"]
            .take();
        let is_ready = |status: &Value| {
            status["observedGeneration"] == generation
                && status["conditions"][0]["status"] == "True"
        };
        while !is_ready(&cluster.call("GET", &path(n), &Value::Null).1["status"]) {
            std::thread::sleep(Duration::from_millis(5));
        }
    })
}

fn await_events(fleet: &Fleet, cluster: &Cluster) {
    let path = format!("{}?limit=1", Cluster::path(NAMESPACE, "Event", ""));
    until("the Events are written", || {
        let events = cluster.call("GET", &path, &Value::Null).1;
        events["metadata"]["remainingItemCount"].as_u64() >= Some(fleet.size as u64 - 1)
    });
}

/// A first convergence, and then what a team does on an ordinary day.
pub fn fleet(fleet: &Fleet, samples: &mut Samples) {
    let size = fleet.size;
    let cluster = warm_cluster();
    let operator = converge(fleet, &cluster, samples);
    await_events(fleet, &cluster);
    for n in (0..size).step_by(size / 10) {
        fleet.google.take();
        samples.add(
            &format!("deop, one edit among {size} (s)"),
            edit(fleet, &cluster, n, 1),
        );
        let mut calls = fleet.google.take();
        calls.retain(|call| text(&call["path"]).contains(&format!("/e{n}/")));
        samples.add(
            &format!("bare calls of that edit, {size} (s)"),
            fleet.replay(&calls, 1),
        );
    }
    let mut status = deop();
    status
        .args(["status", "-A"])
        .env("KUBECONFIG", &cluster.kubeconfig);
    samples.add_run(&format!("deop status, {size}"), &mut status);
    let (folder, mut report) = (scratch(), deop());
    report
        .args(["report", "-A", "--html"])
        .arg(folder.path().join("report.html"));
    report
        .env("KUBECONFIG", &cluster.kubeconfig)
        .stderr(Stdio::null());
    samples.add_run(&format!("deop report, {size}"), &mut report);

    let converging = peak_mib(operator.id()).unwrap();
    drop(operator);
    let restarted = spawn(fleet.google, &cluster, &[]);
    restarted.await_log("reconciling");
    samples.add(
        &format!("deop, peak memory at {size} (MiB)"),
        converging.max(peak_mib(restarted.id()).unwrap()),
    );
}

/// What a fleet at rest gets: edits beside other work, a restart, and changes in the console.
pub fn rest(fleet: &Fleet, samples: &mut Samples) {
    let cluster = warm_cluster();
    let operator = converge(fleet, &cluster, &mut Samples::default());
    await_events(fleet, &cluster);
    drop(operator);
    restart(fleet, &cluster, samples);
    repairs(fleet, &cluster, samples);
    edits_beside_a_convergence(fleet, &cluster, samples);
}

/// The other project's objects come one after another, as from kubectl, and go to Google at the default rate limit.
fn edits_beside_a_convergence(fleet: &Fleet, cluster: &Cluster, samples: &mut Samples) {
    const EDITS: usize = 100;
    let operator = spawn(fleet.google, cluster, &[]);
    controls::create_engines(fleet.google, FLEET);
    std::thread::sleep(FIRST_CHECKS);
    let mut times: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..FLEET).for_each(|n| {
                drop(
                    cluster
                        .try_apply(NAMESPACE, &controls::manifest(n))
                        .unwrap(),
                )
            })
        });
        // Each edit is in another project than the last, so that none waits for its own rate limit.
        (0..EDITS)
            .map(|n| edit(fleet, cluster, n * 101 % fleet.size, 3))
            .collect()
    });
    assert!(
        fleet.google.ids("controls").len() < FLEET,
        "it is still converging"
    );
    drop(operator);
    times.sort_by(f64::total_cmp);
    samples.add(
        "deop, an edit while another project converges, 99th percentile (s)",
        times[EDITS * 99 / 100 - 1],
    );
}

/// At this interval the drift checks ask for all that the default rate limit gives.
fn restart(fleet: &Fleet, cluster: &Cluster, samples: &mut Samples) {
    let versions = || {
        let list = cluster
            .call(
                "GET",
                &Cluster::path(NAMESPACE, "Assistant", ""),
                &Value::Null,
            )
            .1;
        items(&list["items"])
            .iter()
            .map(|object| object["metadata"]["resourceVersion"].clone())
            .collect::<Vec<_>>()
    };
    let (before, interval) = (versions(), format!("--interval={RESYNC_INTERVAL}s"));
    fleet.google.take();
    let operator = spawn(fleet.google, cluster, &[&interval]);
    std::thread::sleep(Duration::from_secs(RESYNC_INTERVAL * 5 / 2));
    drop(operator);
    let (calls, mut last_read, mut least_gap) = (fleet.google.take(), HashMap::new(), f64::MAX);
    for call in &calls {
        let time = call["timeMs"].as_f64().unwrap() / 1000.0;
        least_gap = last_read
            .insert(text(&call["path"]), time)
            .map_or(least_gap, |last| least_gap.min(time - last));
    }
    let rewritten = versions()
        .iter()
        .zip(before)
        .filter(|(now, before)| *now != before)
        .count();
    assert_eq!(last_read.len(), fleet.size, "every object was checked");
    samples.add(
        "deop, writes to either side after a restart",
        (calls.iter().filter(|call| Emulator::is_write(call)).count() + rewritten) as f64,
    );
    samples.add(
        &format!("deop, least time between reads of one object, {interval} (s)"),
        least_gap,
    );

    let operator = spawn(fleet.google, cluster, &[&interval]);
    operator.await_log("reconciling");
    for n in 0..3 {
        std::thread::sleep(Duration::from_secs(2));
        samples.add(
            "deop, one edit during a resync (s)",
            edit(fleet, cluster, n * 100, 2),
        );
    }
}

/// From an edit in the console until Google has the repair, where only the audit log can tell of it.
fn repairs(fleet: &Fleet, cluster: &Cluster, samples: &mut Samples) {
    fleet.google.take();
    let operator = spawn(
        fleet.google,
        cluster,
        &[
            "--interval=1h",
            "--audit-subscription=projects/logs/subscriptions/deop",
        ],
    );
    std::thread::sleep(FIRST_CHECKS);
    for n in (1..fleet.size).step_by(fleet.size / 20) {
        let name = fleet.assistant(n);
        let time = seconds(|| {
            fleet.google.console(
                "PATCH",
                &format!("{name}?updateMask=displayName"),
                json!({"displayName": "By hand"}),
            );
            while fleet.google.get(&name)["displayName"] != "Helpdesk" {
                std::thread::sleep(Duration::from_millis(5));
            }
        });
        samples.add("deop, from a console edit to its repair (s)", time);
        std::thread::sleep(Duration::from_millis(fastrand::u64(..300)));
    }
    drop(operator);
}

/// The create, the finalizer with the intent, and the status of each object, with no operator, watch, Event or Google.
pub fn floor(fleet: &Fleet, samples: &mut Samples) {
    let cluster = warm_cluster();
    let operator = spawn(fleet.google, &cluster, &[]);
    let watch = cluster.lines(&format!(
        "{}?watch=true&resourceVersion=0",
        Cluster::path(NAMESPACE, "Assistant", "")
    ));
    create(fleet, &cluster, 0);
    let versions: Vec<Value> = watch
        .take(3)
        .map(|event| serde_json::from_str(&event).unwrap())
        .collect();
    drop(operator);
    let metadata = &versions[1]["object"]["metadata"];
    let intent = json!({"metadata": {"finalizers": metadata["finalizers"], "annotations": metadata["annotations"]}});
    let status = json!({"op": "add", "path": "/status", "value": versions[2]["object"]["status"]});
    let call = |method: &str, path: &str, body: &Value| {
        let (code, mut stored) = cluster.call(method, path, body);
        assert!(code < 300, "{stored}");
        stored["metadata"]["resourceVersion"].take()
    };
    let write = |n: usize, has_finalizer: bool| {
        let all = Cluster::path(NAMESPACE, "Assistant", "");
        let mut version = call("POST", &all, &fleet.manifest(n, 0));
        if has_finalizer {
            version = call("PATCH", &path(n), &intent);
        }
        let test = json!({"op": "test", "path": "/metadata/resourceVersion", "value": version});
        call("JSONPATCH", &(path(n) + "/status"), &json!([test, status]));
    };
    let time = seconds(|| fleet.each(|n| write(1 + n, true)));
    samples.add("bare API server, the same writes (s)", time);
    let time = seconds(|| fleet.each(|n| write(1 + fleet.size + n, false)));
    samples.add("bare API server, without the finalizer's write (s)", time);
}

pub fn failover(fleet: &Fleet, samples: &mut Samples) {
    let cluster = Cluster::with_crds();
    let mut leader = spawn(fleet.google, &cluster, &["--leader-elect"]);
    leader.await_log("reconciling");
    for signal in ["TERM", "KILL"] {
        let standby = spawn(fleet.google, &cluster, &["--leader-elect"]);
        standby.await_log("waiting for the lease");
        std::thread::sleep(Duration::from_millis(fastrand::u64(2000..4000)));
        let time = seconds(|| {
            leader.signal(signal);
            standby.await_log("reconciling");
        });
        samples.add(&format!("deop, takeover after SIG{signal} (s)"), time);
        leader = standby;
    }
}
