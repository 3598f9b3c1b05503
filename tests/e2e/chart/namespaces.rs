//! `watchNamespaces`: what happens to one namespace doesn't hold up another.

use super::{helm, run_pod};
use crate::world::*;

/// The world's own namespace and another are watched. Returns the other.
fn install(w: &World) -> String {
    let other = w.cluster.new_namespace();
    let system = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "system"}});
    w.cluster.try_apply("", &system).unwrap();
    let values = json!({
        "google": {"endpoint": w.google.endpoint()},
        "watchNamespaces": [w.namespace, other],
        "crds": {"install": false},
        "replicaCount": 1,
        "leaderElection": {"enabled": false},
    });
    helm(&w.cluster, "charts/deop", &values).expect(0);
    other
}

fn sync_in(w: &mut World, namespace: &str, data_store: &str) {
    let own = std::mem::replace(&mut w.namespace, namespace.into());
    w.sync("DataStore", data_store, json!({}));
    w.namespace = own;
}

fn await_forbidden(w: &World, count: usize) {
    let line = format!("\ndeop_forbidden_namespaces {count}\n");
    until(&line, || w.metrics().contains(&line));
}

#[test]
fn a_watched_namespace_can_be_deleted_and_the_others_are_still_served() {
    let (_lock, mut w) = World::exclusive();
    let cluster = w.cluster.clone();
    let other = install(&w);
    run_pod(&mut w);
    w.sync("DataStore", "goes", json!({"deletionPolicy": "Delete"}));
    w.sync("DataStore", "stays", json!({}));
    // Pods go first, and the namespace reports no other content meanwhile.
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "slow", "finalizers": ["example.com/slow"]},
        "spec": {"containers": [{"name": "c", "image": "none"}]},
    });
    w.kubectl(&["create", "-f", "-"], &pod.to_string())
        .expect(0);

    w.delete("Namespace", &w.namespace);
    until("the namespace to report on the pod", || {
        w.get("Namespace", &w.namespace)["status"]["conditions"].is_array()
    });
    let release = r#"--patch={"metadata": {"finalizers": null}}"#;
    w.kubectl(&["patch", "pod", "slow", "--type=merge", release], "")
        .expect(0);
    w.await_gone("Namespace", &w.namespace);
    assert_eq!(w.google.ids("dataStores"), ["stays"]);

    run_pod(&mut w);
    sync_in(&mut w, &other, "later");
    await_forbidden(&w, 1);
    assert_eq!(w.operator().page("/readyz").0, 200);

    // Outside a namespace's deletion, nothing keeps the Role.
    let uninstall = ["uninstall", "deop", "-n", "system"];
    run(cluster.tool("helm").args(uninstall), "").expect(0);
    let roles = cluster.kubectl(&["-n", &other, "get", "roles,rolebindings"], "");
    assert_eq!(roles.expect(0).out, "");
}

#[test]
fn a_namespace_that_is_only_partly_listed_waits_alone() {
    let (_lock, mut w) = World::exclusive();
    let cluster = w.cluster.clone();
    let other = install(&w);
    let role = ["get", "role", "system-deop", "-o", "json"];
    let rules = w.kubectl(&role, "").json()["rules"].to_string();
    let partial = rules.replace("\"searchengines\",", "");
    let set_rules = |namespace: &str, rules: &str| {
        let patch = format!(r#"--patch={{"rules": {rules}}}"#);
        let args = ["-n", namespace, "patch", "role", "system-deop", &patch];
        cluster.kubectl(&args, "").expect(0);
    };

    set_rules(&w.namespace, &partial);
    w.put("DataStore", "first", json!({}));
    run_pod(&mut w);
    sync_in(&mut w, &other, "served");
    assert_eq!(reason_of(&w.get("DataStore", "first")), None);
    assert_eq!(w.google.ids("dataStores"), ["served"]);
    w.operator()
        .await_log(&format!("can't watch searchengines in {}", w.namespace));
    set_rules(&w.namespace, &rules);
    w.wait("DataStore", "first", "Synced");
    await_forbidden(&w, 0);

    // An open watch outlives its permission, until it has to connect again.
    set_rules(&w.namespace, &partial);
    set_rules(&other, &partial);
    cluster.restart_api_server();
    await_forbidden(&w, 2);
    until("not ready", || w.operator().page("/readyz").0 == 503);
    set_rules(&other, &rules);
    w.put("DataStore", "second", json!({}));
    sync_in(&mut w, &other, "served-again");
    assert_eq!(reason_of(&w.get("DataStore", "second")), None);
    set_rules(&w.namespace, &rules);
    w.wait("DataStore", "second", "Synced");
}
