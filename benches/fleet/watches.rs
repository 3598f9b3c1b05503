//! What watches cost: many namespaces, and ConfigMaps that deop has no use for.

use super::operator::{spawn, warm_cluster};
use super::*;

const NAMESPACES: usize = 40;
const CONFIG_MAPS: usize = 150;
const CONFIG_MAP_BYTES: usize = 150_000;

fn started(google: &Emulator, cluster: &Cluster, flags: &[&str]) -> Operator {
    let operator = spawn(google, cluster, flags);
    operator.await_log("reconciling");
    // Each watch begins only after its list.
    std::thread::sleep(Duration::from_secs(3));
    operator
}

fn peak(operator: &Operator) -> f64 {
    peak_mib(operator.id()).unwrap()
}

pub fn run(samples: &mut Samples) {
    let (google, cluster) = (Emulator::start(), warm_cluster());
    let namespaces = [(); NAMESPACES].map(|()| cluster.new_namespace());
    let operator = started(&google, &cluster, &["--namespace", &namespaces.join(",")]);
    let descriptors = std::fs::read_dir(format!("/proc/{}/fd", operator.id())).unwrap();
    samples.add("40 namespaces, descriptors", descriptors.count() as f64);
    samples.add("40 namespaces, peak memory (MiB)", peak(&operator));
    drop(operator);

    let operator = started(&google, &cluster, &[]);
    let before = peak(&operator);
    let config_map = |n| {
        let (metadata, data) = (
            json!({"name": format!("c{n}")}),
            "x".repeat(CONFIG_MAP_BYTES),
        );
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": data}}).to_string()
    };
    let all: String = (0..CONFIG_MAPS).map(config_map).collect();
    cluster.kubectl(&["apply", "-f", "-"], &all).expect(0);
    let most = peak(&operator).max(peak(&started(&google, &cluster, &[])));
    samples.add("150 ConfigMaps of 150 kB, more memory (MiB)", most - before);
}
