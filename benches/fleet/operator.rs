use super::*;

pub const NAMESPACE: &str = "default";
const RESYNC_INTERVAL: u64 = 10;

/// The API server delays creates for the first five seconds of a CRD.
pub fn warm_cluster() -> Cluster {
    let cluster = Cluster::with_crds();
    std::thread::sleep(Duration::from_secs(6));
    cluster
}

fn spawn(fleet: &Fleet, cluster: &Cluster, flags: &[&str]) -> Operator {
    let mut run = deop();
    run.args([
        "run",
        "--concurrency",
        &CONCURRENCY.to_string(),
        "--endpoint",
        &fleet.google.endpoint(),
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

/// Until this many assistants are in a state.
pub fn await_metric(operator: &Operator, state: &str, count: usize) {
    let line = format!("deop_objects{{kind=\"Assistant\",state=\"{state}\"}} {count}\n");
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
    let operator = spawn(fleet, cluster, &["--rate-limit=0"]);
    operator.await_log("reconciling");
    let time = seconds(|| {
        fleet.each(|n| create(fleet, cluster, n));
        await_metric(&operator, "Ready", fleet.size);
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

pub fn fleet(fleet: &Fleet, samples: &mut Samples) {
    let (cluster, folder) = (warm_cluster(), scratch());
    let operator = converge(fleet, &cluster, samples);
    let events = || {
        cluster
            .call(
                "GET",
                &format!("{}?limit=1", Cluster::path(NAMESPACE, "Event", "")),
                &Value::Null,
            )
            .1
    };
    until("the Events are written", || {
        events()["metadata"]["remainingItemCount"] == fleet.size - 1
    });
    let file = write(
        folder.path(),
        "all.yaml",
        (0..fleet.size)
            .map(|n| format!("---\n{}\n", fleet.manifest(n, 0)))
            .collect::<String>(),
    );
    let mut plan = deop();
    plan.args([
        "plan",
        "--rate-limit=0",
        "--concurrency",
        &CONCURRENCY.to_string(),
        "--endpoint",
        &fleet.google.endpoint(),
        "-f",
    ]);
    samples.add("deop, plan with no change (s)", measure(plan.arg(file)).0);
    (0..3).for_each(|n| samples.add("deop, one edit (s)", edit(fleet, &cluster, n * 100, 1)));
    samples.add(
        &format!("deop, peak memory at {} (MiB)", fleet.size),
        peak_mib(operator.id()).unwrap(),
    );
    drop(operator);
    restart(fleet, &cluster, samples);
    repairs(fleet, &cluster, samples);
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
    let operator = spawn(fleet, cluster, &[&interval]);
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

    let operator = spawn(fleet, cluster, &[&interval]);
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
        fleet,
        cluster,
        &[
            "--interval=1h",
            "--audit-subscription=projects/logs/subscriptions/deop",
        ],
    );
    // The drift checks that follow a start are no part of it.
    std::thread::sleep(Duration::from_secs(33));
    for n in (1..fleet.size).step_by(fleet.size / 20) {
        let name = format!(
            "{}/engines/e{n}/assistants/default_assistant",
            fleet.collection(n)
        );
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

pub fn large(fleet: &Fleet, samples: &mut Samples) {
    let cluster = warm_cluster();
    let operator = converge(fleet, &cluster, samples);
    let converging = peak_mib(operator.id()).unwrap();
    drop(operator);
    let restarted = spawn(fleet, &cluster, &[]);
    restarted.await_log("reconciling");
    samples.add(
        &format!("deop, peak memory at {} (MiB)", fleet.size),
        converging.max(peak_mib(restarted.id()).unwrap()),
    );
}

/// The create, the finalizer and the two status writes of each object, with no operator, watch, Event or Google.
pub fn floor(fleet: &Fleet, samples: &mut Samples) {
    let cluster = warm_cluster();
    let operator = spawn(fleet, &cluster, &[]);
    let watch = cluster.lines(&format!(
        "{}?watch=true&resourceVersion=0",
        Cluster::path(NAMESPACE, "Assistant", "")
    ));
    create(fleet, &cluster, 0);
    let versions: Vec<Value> = watch
        .take(4)
        .map(|event| serde_json::from_str(&event).unwrap())
        .collect();
    drop(operator);
    let writes = [
        ("", "/metadata/finalizers"),
        ("/status", "/status"),
        ("/status", "/status"),
    ];
    let time = seconds(|| {
        fleet.each(|n| {
            create(fleet, &cluster, n + 1);
            for ((subresource, pointer), version) in writes.iter().zip(&versions[1..]) {
                let patch = json!([{"op": "add", "path": pointer, "value": version["object"].pointer(pointer)}]);
                assert_eq!(cluster.call("JSONPATCH", &(path(n + 1) + subresource), &patch).0, 200);
            }
        });
    });
    samples.add("bare API server, the same writes (s)", time);
}

pub fn failover(fleet: &Fleet, samples: &mut Samples) {
    let cluster = Cluster::with_crds();
    let mut leader = spawn(fleet, &cluster, &["--leader-elect"]);
    leader.await_log("reconciling");
    for signal in ["TERM", "KILL"] {
        let standby = spawn(fleet, &cluster, &["--leader-elect"]);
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
