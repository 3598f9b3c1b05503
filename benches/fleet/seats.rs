//! The calls, time and room that 10,000 seats take, from a list in a ConfigMap.

use super::operator::{NAMESPACE, await_metric, spawn, warm_cluster};
use super::*;

const USERS: usize = 10_000;
const INTERVAL: u64 = 10;

pub fn run(samples: &mut Samples) {
    let cluster = warm_cluster();
    let google = Emulator::start();
    google.subscribe(LOCATION, "standard", USERS);
    google.set(json!({"latencyMs": 50}));
    let operator = spawn(&google, &cluster, &[&format!("--interval={INTERVAL}s")]);
    operator.await_log("reconciling");

    let users: String = (0..USERS)
        .map(|n| format!("first.last-{n}@subsidiary.example.com\n"))
        .collect();
    let list = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "staff"}, "data": {"users": users}});
    let spec = json!({
        "licenseConfig": format!("{LOCATION}/licenseConfigs/standard"),
        "usersFrom": {"configMapKeyRef": {"name": "staff", "key": "users"}},
    });
    let time = seconds(|| {
        for object in [list, object("LicenseAssignment", "staff", spec)] {
            cluster.try_apply(NAMESPACE, &object).unwrap();
        }
        await_metric(&operator, "LicenseAssignment", "Ready", 1);
    });
    let calls = google.take();
    let writes = calls.iter().filter(|call| Emulator::is_write(call));
    assert_eq!(google.seated(LOCATION, "standard").len(), USERS);
    samples.add("seats, first convergence (s)", time);
    samples.add("seats, calls to converge", calls.len() as f64);
    samples.add("seats, writes among those", writes.count() as f64);

    let path = Cluster::path(NAMESPACE, "LicenseAssignment", "staff");
    let stored = || cluster.call("GET", &path, &Value::Null).1;
    let before = stored();
    let size = before.to_string().len() as f64 / 1024.0;
    samples.add("seats, size of the object (KiB)", size);
    std::thread::sleep(Duration::from_secs(INTERVAL * 3 / 2));
    let calls = google.take();
    let writes = calls.iter().filter(|call| Emulator::is_write(call)).count();
    let writes = writes + usize::from(stored() != before);
    samples.add("seats, calls of a drift check", calls.len() as f64);
    samples.add("seats, writes at rest to either side", writes as f64);
    samples.add(
        "seats, operator's peak (MiB)",
        peak_mib(operator.id()).unwrap(),
    );
}
