//! An edit stops a write that has not left yet, and hides none that has.

use crate::cli::simulation::*;

#[test]
fn no_write_starts_after_a_change_that_forbids_it() {
    let w = World::with(&["--interval=1h"]);
    let forbid = |kind: &str, name: &str, spec: Value| {
        w.google.await_faults(1);
        w.patch(kind, name, json!({"spec": spec}));
        w.sync(
            "AiModeEngine",
            &format!("after-{name}"),
            json!({"id": "watch", "managementPolicy": "Observe"}),
        );
        w.google.clear_faults();
    };
    w.engine("watch", json!({"solutionType": "SOLUTION_TYPE_AI_MODE"}));
    w.sync("DataStore", "d", json!({"deletionPolicy": "Delete"}));
    w.google.take();
    w.google
        .fault(json!({"path": "dataStores/d", "hold": "after"}));
    w.delete("DataStore", "d");
    forbid("DataStore", "d", json!({"deletionPolicy": "Orphan"}));
    w.await_gone("DataStore", "d");
    assert_has(&w.event("Orphaned"), &["Left", "dataStores/d"]);
    assert_eq!(w.google.writes(), NO_WRITES);

    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "wanted"}),
    );
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.google.take();
    w.google
        .fault(json!({"path": "assistants/", "hold": "after"}));
    w.patch(
        "Assistant",
        "a",
        json!({"metadata": {"annotations": {"deop.dev/reconcile-at": "now"}}}),
    );
    forbid("Assistant", "a", json!({"suspend": true}));
    w.wait("Assistant", "a", "Suspended");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_write_that_waits_for_the_rate_limit_is_withdrawn_too() {
    let mut w = World::new();
    w.sync("DataStore", "d", json!({"deletionPolicy": "Delete"}));
    w.start(&["--rate-limit=0.2", "--interval=1h"]);
    w.google.take();
    w.delete("DataStore", "d");
    until("the delete is recorded", || {
        w.get("DataStore", "d")["status"]["pendingDelete"].is_string()
    });
    w.patch(
        "DataStore",
        "d",
        json!({"spec": {"deletionPolicy": "Orphan"}}),
    );
    w.await_gone("DataStore", "d");
    assert_has(&w.event("Orphaned"), &["Left"]);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_deletion_is_announced_when_it_has_ended_and_orphan_does_not_hide_one_under_way() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({"deletionPolicy": "Delete"}));
    w.google.set(json!({"operationMs": 600_000}));
    w.delete("AiModeEngine", "e");
    w.wait_for("AiModeEngine", "e", "Progressing", "delete operation");
    w.patch(
        "AiModeEngine",
        "e",
        json!({"spec": {"deletionPolicy": "Orphan"}}),
    );
    assert_has(&w.event("Orphaned"), &["may be gone"]);
    assert!(!w.get("Event", "").to_string().contains("Deleted"));
}
