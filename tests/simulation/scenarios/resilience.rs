//! Slow, failing and lying servers, and an operator that dies.

use crate::cli::simulation::*;

#[test]
fn a_long_operation_survives_a_restart_and_holds_up_nothing() {
    let mut w = World::with(&["--concurrency=1"]);
    w.google.set(json!({"operationMs": 4000}));
    w.put("AiModeEngine", "slow", json!({"deletionPolicy": "Delete"}));
    assert_eq!(
        w.wait_for("AiModeEngine", "slow", "Progressing", "operation")["pendingOperation"]["action"],
        "Create"
    );
    w.sync("Assistant", "other", json!({"engine": "app"}));
    w.start(&[]);
    assert_eq!(
        w.wait("AiModeEngine", "slow", "Synced")["origin"],
        "Created"
    );
    w.delete("AiModeEngine", "slow");
    w.wait_for("AiModeEngine", "slow", "Progressing", "delete operation");
    w.await_gone("AiModeEngine", "slow");
    assert_eq!(
        (w.google.writes(), w.google.ids("engines")),
        (
            vec!["POST engines".into(), "DELETE slow".into()],
            vec!["app".into()]
        )
    );
}

#[test]
fn a_kill_just_after_the_post_makes_no_duplicate_of_any_kind() {
    let mut w = World::new();
    for (kind, collection, spec) in [
        ("AiModeEngine", "engines", json!({})),
        ("Agent", "agents", agent("Helper")),
        (
            "ReasoningEngine",
            "reasoningEngines",
            json!({"location": "us-central1"}),
        ),
    ] {
        w.google.fault(json!({"method": "POST", "hold": "after"}));
        w.put(kind, "x", spec);
        w.google.await_faults(1);
        w.operator = None;
        w.google.clear_faults();
        w.start(&[]);
        assert_eq!(w.wait(kind, "x", "Synced")["origin"], "Created");
        assert_eq!(w.google.writes(), [format!("POST {collection}")]);
    }
}

#[test]
fn a_create_that_never_arrived_is_sent_again_after_the_grace() {
    let w = World::new();
    w.google
        .fault(json!({"method": "POST", "status": 503, "times": 1}));
    w.put("Agent", "a", agent("Helper"));
    w.wait_for("Agent", "a", "Progressing", "no reply");
    w.wait("Agent", "a", "Synced");
    assert_eq!(w.google.ids("agents").len(), 1);
}

#[test]
fn an_object_deleted_after_a_lost_reply_leaks_nothing() {
    let mut w = World::new();
    w.google.fault(json!({"method": "POST", "hold": "after"}));
    w.put("Agent", "a", agent("Helper"));
    w.put("AiModeEngine", "e", json!({"deletionPolicy": "Delete"}));
    w.google.await_faults(2);
    w.operator = None;
    w.google.clear_faults();
    w.delete("Agent", "a");
    w.delete("AiModeEngine", "e");
    w.start(&[]);
    w.await_gone("Agent", "a");
    w.await_gone("AiModeEngine", "e");
    assert_eq!(
        (w.google.ids("agents"), w.google.ids("engines")),
        (vec![], vec!["app".into()])
    );
}

#[test]
fn a_kill_after_a_patch_and_then_a_revert_clears_the_field() {
    let mut w = World::new();
    w.sync("Assistant", "a", json!({"engine": "app"}));
    w.google.fault(json!({"method": "PATCH", "hold": "after"}));
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "brief"}),
    );
    w.google.await_faults(1);
    w.operator = None;
    w.google.clear_faults();
    w.put("Assistant", "a", json!({"engine": "app"}));
    w.start(&[]);
    w.wait("Assistant", "a", "Synced");
    assert!(w.google.get(ASSISTANT)["description"].is_null());
}

#[test]
fn passing_trouble_is_no_stall_and_only_404_means_absent() {
    let w = World::new();
    w.put("Assistant", "early", json!({"engine": "later"}));
    w.wait_for(
        "Assistant",
        "early",
        "WaitingForDependency",
        "engines/later",
    );
    w.plain_engine("later");
    w.wait("Assistant", "early", "Synced");
    w.google.take();
    for (status, reason, words) in [
        (429, "Retrying", "Quota exceeded"),
        (500, "Retrying", "Internal error"),
        (403, "PermissionDenied", "roles/discoveryengine.admin"),
    ] {
        w.google.fault(json!({"status": status}));
        w.wait_for("Assistant", "early", reason, words);
        w.google.clear_faults();
        w.wait("Assistant", "early", "Synced");
    }
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_project_that_is_gone_lets_go_by_orphan() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({"deletionPolicy": "Delete"}));
    w.google.fault(json!({"status": 403}));
    w.delete("AiModeEngine", "e");
    w.wait_for(
        "AiModeEngine",
        "e",
        "PermissionDenied",
        "deletionPolicy: Orphan",
    );
    w.patch(
        "AiModeEngine",
        "e",
        json!({"spec": {"deletionPolicy": "Orphan"}}),
    );
    w.await_gone("AiModeEngine", "e");
}

#[test]
fn a_dropped_field_is_named_and_retried_ever_more_slowly() {
    let w = World::new();
    w.google
        .fault(json!({"method": "PATCH", "dropField": "description"}));
    let spec = json!({"engine": "app", "description": "lost", "displayName": "Kept"});
    w.put("Assistant", "a", spec.clone());
    assert_eq!(
        w.wait_for("Assistant", "a", "NotConverging", "description")["drift"],
        json!(["description"])
    );
    let version = w.get("Assistant", "a")["metadata"]["resourceVersion"].clone();
    w.google.await_faults(5);
    let times: Vec<_> = w
        .google
        .take_writes()
        .iter()
        .map(|call| call["timeMs"].as_u64().unwrap())
        .collect();
    assert!(times[4] - times[3] >= 4000, "{times:?}");
    assert_eq!(
        w.get("Assistant", "a")["metadata"]["resourceVersion"],
        version
    );
    w.sync(
        "Assistant",
        "a",
        with(spec, json!({"ignoreDrift": ["description"]})),
    );
}

#[test]
fn two_clusters_that_disagree_are_reported() {
    let (one, mut other) = (World::new(), World::idle());
    other.start(&["--endpoint", &one.google.endpoint()]);
    one.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "one"}),
    );
    other.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "other"}),
    );
    until("a conflict", || {
        [&one, &other]
            .map(|w| w.get("Assistant", "a"))
            .iter()
            .any(|a| {
                reason_of(a) == Some("Conflict") && message(&a["status"]).contains("description")
            })
    });
}

#[test]
fn after_a_restart_the_rate_limit_holds_and_an_edit_goes_first() {
    let mut w = World::new();
    (0..40).for_each(|n| w.put("AiModeEngine", &format!("e{n}"), json!({})));
    (0..40).for_each(|n| drop(w.wait("AiModeEngine", &format!("e{n}"), "Synced")));
    w.operator = None;
    w.put("AiModeEngine", "e39", json!({"displayName": "edited"}));
    w.google.take();
    w.start(&["--rate-limit=5"]);
    w.google.await_reads(20);
    let calls = w.google.take();
    assert!(
        calls
            .iter()
            .position(|call| call["method"] == "PATCH")
            .is_some_and(|at| at < 8),
        "the edit waited for the drift checks"
    );
    let span = calls[19]["timeMs"].as_u64().unwrap() - calls[0]["timeMs"].as_u64().unwrap();
    assert!(span >= 3000, "20 calls at 5 a second took only {span} ms");
}

#[test]
fn a_patch_that_lands_late_is_still_undone() {
    let w = World::with(&["--request-timeout=1s", "--create-grace=1m"]);
    w.sync("ReasoningEngine", "r", json!({"location": "us-central1"}));
    w.google
        .set(json!({"operationMs": 3000, "reasoningEngineWritesPerMinute": 0}));
    w.google
        .fault(json!({"method": "PATCH", "loseReply": true}));
    w.put(
        "ReasoningEngine",
        "r",
        json!({"location": "us-central1", "description": "late"}),
    );
    w.google.await_faults(1);
    w.put("ReasoningEngine", "r", json!({"location": "us-central1"}));
    w.google.clear_faults();
    until("the field is cleared", || {
        w.google
            .peek()
            .iter()
            .any(|call| call["method"] == "PATCH" && call["body"] == json!({}))
    });
}

#[test]
fn edits_of_an_unused_key_do_not_cut_a_backoff_short() {
    let w = World::with(&["--interval=1h"]);
    w.put_text("ConfigMap", "prompts", json!({"prompt": "Be brief."}));
    w.google.fault(json!({"method": "PATCH", "status": 400}));
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "generationConfig": prompt_from("prompts")["generationConfig"]}),
    );
    w.wait("Assistant", "a", "Rejected");
    w.google.take();
    let start = clock::now();
    for count in 0..50 {
        w.put_text(
            "ConfigMap",
            "prompts",
            json!({"prompt": "Be brief.", "unused": count.to_string()}),
        );
    }
    w.put_text("ConfigMap", "prompts", json!({"prompt": "Be short."}));
    until("the edit is sent", || {
        w.google
            .peek()
            .iter()
            .any(|call| call.to_string().contains("Be short."))
    });
    let retries_due = clock::now().duration_since(start).as_secs() as usize / 10;
    assert!(w.google.writes().len() <= 1 + retries_due);
}

#[test]
fn a_list_with_no_end_stalls_at_its_limit() {
    let w = World::with(&["--interval=1h"]);
    w.google
        .fault(json!({"path": "/agents", "endlessPages": true}));
    w.put("Agent", "a", agent("Helper"));
    w.wait_for("Agent", "a", "Rejected", "limit of 1000 pages");
}

#[test]
fn a_field_that_a_watch_hides_just_after_a_crd_upgrade_is_sent_and_never_cleared() {
    for watch_delay in [0, 1].map(std::time::Duration::from_secs) {
        let w = World::with(&["--interval=1h"]);
        w.cluster.set_watch_delay(watch_delay);
        w.sync("Assistant", "a", json!({"engine": "app"}));
        w.cluster.hide_from_watches("description");
        w.google.take();
        for name in ["One", "Two"] {
            let spec = json!({"engine": "app", "displayName": name, "description": "New"});
            w.sync("Assistant", "a", spec);
            let live = w.google.get(ASSISTANT);
            assert_eq!([&live["displayName"], &live["description"]], [name, "New"]);
        }
        assert_eq!(w.google.take_writes().len(), 2);
    }
}
