//! Create, adopt, patch and delete, with the exact requests that Google sees.

use crate::cli::simulation::*;

#[test]
fn an_ai_mode_engine_sends_its_frames_and_edits_them_by_patch() {
    let w = World::new();
    w.apply(&manifests("examples/orders.yaml"));
    let status = w.wait("AiModeEngine", "orders", "Synced");
    assert!(
        text(&status["servingConfig"])
            .ends_with("/engines/orders/servingConfigs/default_agent_answer")
    );
    let frames = w.get("AiModeEngine", "orders")["spec"]["answerAgent"].clone();
    let [create] = &w.google.take_writes()[..] else {
        panic!("not one write")
    };
    assert_eq!(create["host"], "eu-discoveryengine.googleapis.com");
    assert_eq!(
        create["body"],
        json!({"displayName": "Order support", "industryVertical": "GENERIC", "solutionType": "SOLUTION_TYPE_AI_MODE", "engineConfig": {"answerAgent": frames}})
    );
    w.patch(
        "AiModeEngine",
        "orders",
        json!({"spec": {"answerAgent": {"frames": [{"verticalIntent": "RETURNS"}]}}}),
    );
    w.wait("AiModeEngine", "orders", "Synced");
    assert_eq!(w.google.writes(), ["PATCH orders engineConfig.answerAgent"]);
}

#[test]
fn each_location_goes_to_its_own_host() {
    let w = World::new();
    for (location, host) in [("global", ""), ("us", "us-"), ("eu", "eu-")] {
        w.sync("AiModeEngine", location, json!({"location": location}));
        assert_eq!(
            w.google.take_writes()[0]["host"],
            format!("{host}discoveryengine.googleapis.com")
        );
    }
}

#[test]
fn the_automatic_assistant_is_adopted_and_left_unless_told_otherwise() {
    let w = World::new();
    assert_eq!(
        w.sync("Assistant", "a", json!({"engine": "app"}))["origin"],
        "Adopted"
    );
    w.remove("Assistant", "a");
    assert_has(&w.event("Orphaned"), &["deletionPolicy is not Delete"]);
    w.put(
        "Assistant",
        "b",
        json!({"engine": "app", "adoptionPolicy": "Never", "deletionPolicy": "Delete", "description": "x"}),
    );
    w.wait_for("Assistant", "b", "Conflict", "adoptionPolicy");
    w.remove("Assistant", "b");
    assert_eq!(w.google.writes(), NO_WRITES);
    w.sync(
        "Assistant",
        "c",
        json!({"engine": "app", "deletionPolicy": "Delete"}),
    );
    w.remove("Assistant", "c");
    assert_eq!(w.google.writes(), ["DELETE default_assistant"]);
}

#[test]
fn observe_reports_and_never_writes() {
    let w = World::new();
    let observing = json!({"engine": "app", "managementPolicy": "Observe", "deletionPolicy": "Delete", "description": "wanted"});
    w.put("Assistant", "a", observing.clone());
    w.put(
        "AiModeEngine",
        "absent",
        json!({"managementPolicy": "Observe"}),
    );
    assert_eq!(
        w.wait("Assistant", "a", "Drifted")["drift"],
        json!(["description"])
    );
    w.wait("AiModeEngine", "absent", "NotFound");
    w.edit(ASSISTANT, json!({"description": "wanted"}));
    assert!(w.wait("Assistant", "a", "Synced")["origin"].is_null());
    w.sync("Assistant", "owner", json!({"engine": "app"}));
    w.remove("Assistant", "a");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn suspend_stops_every_call_deletion_included() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({"deletionPolicy": "Delete"}));
    w.sync("Assistant", "clock", json!({"engine": "app"}));
    w.put(
        "AiModeEngine",
        "e",
        json!({"suspend": true, "displayName": "new", "deletionPolicy": "Delete"}),
    );
    w.wait("AiModeEngine", "e", "Suspended");
    w.google.take();
    w.delete("AiModeEngine", "e");
    w.wait_for("AiModeEngine", "e", "Suspended", "Deletion waits");
    w.google.await_reads(2);
    assert!(w.google.take().iter().all(|call| call["path"] == ASSISTANT));
    w.patch("AiModeEngine", "e", json!({"spec": {"suspend": false}}));
    w.await_gone("AiModeEngine", "e");
    assert_eq!(w.google.writes(), ["DELETE e"]);
}

#[test]
fn drift_is_repaired_on_request_or_at_the_objects_own_interval() {
    let w = World::with(&["--interval=1h"]);
    let spec = json!({"engine": "app", "description": "wanted"});
    w.sync("Assistant", "a", spec.clone());
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.request_reconcile("Assistant", "a");
    assert_eq!(w.google.get(ASSISTANT)["description"], "wanted");
    assert_has(&w.event("DriftCorrected"), &["description"]);
    w.sync("Assistant", "a", with(spec, json!({"interval": "1s"})));
    w.google.console("DELETE", ASSISTANT, Value::Null);
    until("it is made again", || {
        w.get("Assistant", "a")["status"]["origin"] == "Created"
    });
    assert_eq!(w.google.get(ASSISTANT)["description"], "wanted");
}

#[test]
fn an_immutable_difference_stalls_and_deletes_nothing() {
    let w = World::new();
    w.sync(
        "DataStore",
        "d",
        json!({"contentConfig": "CONTENT_REQUIRED"}),
    );
    w.google.take();
    w.put(
        "DataStore",
        "d",
        json!({"contentConfig": "PUBLIC_WEBSITE", "displayName": "new"}),
    );
    w.wait_for("DataStore", "d", "ImmutableField", "contentConfig");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_second_owner_never_writes_and_takes_over_on_release() {
    let w = World::with(&["--interval=1h"]);
    let first = w.sync(
        "Assistant",
        "first",
        json!({"engine": "app", "description": "first"}),
    );
    let number: u64 = text(&first["resourceName"])
        .split('/')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    let second = json!({"project": number, "engine": "app", "description": "second", "deletionPolicy": "Delete"});
    w.google.take();
    w.put("Assistant", "second", second.clone());
    w.wait_for("Assistant", "second", "Conflict", "/first already manages");
    w.remove("Assistant", "second");
    w.put("Assistant", "second", second);
    w.wait("Assistant", "second", "Conflict");
    assert_eq!(w.google.writes(), NO_WRITES);
    w.remove("Assistant", "first");
    w.wait("Assistant", "second", "Synced");
    assert_eq!(w.google.get(ASSISTANT)["description"], "second");
}

#[test]
fn of_objects_that_start_together_exactly_one_creates() {
    let mut w = World::idle();
    let kinds = ["SearchEngine", "AiModeEngine", "AiModeEngine"];
    let spec = |kind| {
        if kind == "SearchEngine" {
            json!({"id": "same", "appType": "APP_TYPE_INTRANET"})
        } else {
            json!({"id": "same"})
        }
    };
    for (index, kind) in kinds.into_iter().enumerate() {
        w.put(kind, &format!("e{index}"), spec(kind));
    }
    w.start(&[]);
    eventually(|| {
        let objects = kinds
            .iter()
            .enumerate()
            .map(|(index, kind)| w.get(kind, &format!("e{index}")));
        let mut reasons: Vec<_> = objects
            .map(|object| reason_of(&object).unwrap_or_default().to_owned())
            .collect();
        reasons.sort();
        if reasons == ["Conflict", "Conflict", "Synced"] {
            Ok(())
        } else {
            Err(reasons.join(" "))
        }
    });
    assert_eq!(w.google.writes(), ["POST engines"]);
    w.put("AiModeEngine", "app", json!({}));
    w.wait_for("AiModeEngine", "app", "Conflict", "SOLUTION_TYPE_SEARCH");
}
