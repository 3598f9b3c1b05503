//! A create with no known result claims only what it has made.

use crate::cli::simulation::*;

#[test]
fn a_create_that_google_went_on_to_refuse_claims_nothing() {
    let w = World::with(&["--create-grace=10m"]);
    w.google
        .fault(json!({"method": "POST", "status": 503, "times": 1}));
    w.google.fault(json!({"method": "POST", "status": 403}));
    w.put(
        "SearchEngine",
        "e",
        with(intranet(), json!({"adoptionPolicy": "Never"})),
    );
    w.wait("SearchEngine", "e", "PermissionDenied");
    w.engine("e", intranet());
    w.wait_for("SearchEngine", "e", "Conflict", "adoptionPolicy");
    w.remove("SearchEngine", "e");
    assert_eq!(w.google.ids("engines"), ["app", "e"]);
}

#[test]
fn an_open_create_expires_while_reads_are_refused_and_never_claims_another_title() {
    let w = World::new();
    let never = with(intranet(), json!({"adoptionPolicy": "Never"}));
    w.google
        .fault(json!({"method": "POST", "status": 503, "times": 1}));
    w.google
        .fault(json!({"path": "engines/e", "status": 403, "skip": 1}));
    w.put("SearchEngine", "e", never.clone());
    w.wait("SearchEngine", "e", "PermissionDenied");
    until("the intent expires", || {
        w.get("SearchEngine", "e")["status"]["pendingCreate"].is_null()
    });
    w.engine("e", intranet());
    w.google.clear_faults();
    w.wait("SearchEngine", "e", "Conflict");

    w.google.fault(json!({"method": "POST", "status": 503}));
    w.put(
        "SearchEngine",
        "f",
        with(never, json!({"displayName": "From Git"})),
    );
    w.wait("SearchEngine", "f", "Retrying");
    w.engine("f", intranet());
    w.wait("SearchEngine", "f", "Conflict");
}

#[test]
fn a_resource_older_than_a_create_is_not_its_result() {
    let w = World::with(&["--create-grace=10m"]);
    w.data_store("d", json!({"displayName": "d"}));
    let mut state = w.google.state();
    let (_, store) = state
        .iter_mut()
        .find(|(name, _)| name.ends_with("dataStores/d"))
        .unwrap();
    store["createTime"] = json!("2020-01-01T00:00:00Z");
    w.google.load(&state.into());
    w.google
        .fault(json!({"method": "GET", "path": "dataStores/d", "status": 404, "times": 1}));
    w.google
        .fault(json!({"method": "POST", "status": 503, "times": 1}));
    w.put("DataStore", "d", json!({"adoptionPolicy": "Never"}));
    w.wait_for("DataStore", "d", "Conflict", "adoptionPolicy");
}

fn lose_status(w: &World, kind: &str, name: &str) {
    let path = Cluster::path(&w.namespace, kind, name) + "/status";
    let removal = json!([{"op": "remove", "path": "/status"}]);
    assert_eq!(w.cluster.call("JSONPATCH", &path, &removal).0, 200);
}

#[test]
fn a_lost_status_revives_no_first_create_that_is_outdated() {
    let w = World::with(&["--interval=1h"]);
    let await_no_intent = |kind: &str, name: &str| {
        until("the annotation is gone", || {
            w.get(kind, name)["metadata"]["annotations"]["deop.dev/first-create"].is_null()
        })
    };
    w.google.fault(json!({"method": "POST", "status": 403}));
    w.put("SearchEngine", "e", intranet());
    w.wait("SearchEngine", "e", "PermissionDenied");
    w.engine("e", intranet());
    w.wait("SearchEngine", "e", "Synced");
    w.google.clear_faults();
    await_no_intent("SearchEngine", "e");
    lose_status(&w, "SearchEngine", "e");
    assert_eq!(w.wait("SearchEngine", "e", "Synced")["origin"], "Adopted");

    w.plain_engine("bare");
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "bare", "description": "From Git"}),
    );
    w.sync("Assistant", "a", json!({"engine": "bare"}));
    await_no_intent("Assistant", "a");
    w.edit(
        &ASSISTANT.replace("/app/", "/bare/"),
        json!({"description": "By hand"}),
    );
    w.google.take();
    lose_status(&w, "Assistant", "a");
    w.wait("Assistant", "a", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_finalizer_that_is_lost_during_a_create_comes_back_at_once() {
    let w = World::with(&["--interval=1h"]);
    w.google.fault(json!({"method": "POST", "hold": "after"}));
    w.put("SearchEngine", "e", intranet());
    w.google.await_faults(1);
    w.patch(
        "SearchEngine",
        "e",
        json!({"metadata": {"finalizers": null, "annotations": null}}),
    );
    w.google.clear_faults();
    assert_eq!(w.wait("SearchEngine", "e", "Synced")["origin"], "Created");
    until("the finalizer", || {
        w.get("SearchEngine", "e")["metadata"]["finalizers"].is_array()
    });
}
