//! `deop history` of one object, and the ControllerRevisions behind it.

#[path = "../../shared/history.rs"]
mod reading;

use reading::*;

use crate::cli::simulation::*;

#[test]
fn history_is_bounded_and_follows_a_handover() {
    let mut w = World::idle();
    let other = w.cluster.new_namespace();
    w.start(&[&format!("--namespace={},{other}", w.namespace)]);
    let described = |n: u8, limit: u8| json!({"engine": "app", "description": n.to_string(), "revisionHistoryLimit": limit});
    for n in 0..4 {
        w.sync("Assistant", "a", described(n, 3));
    }
    await_history(&w, "assistant/a", &["3 Edit", "4 Edit", "5 Edit"]);

    let first = std::mem::replace(&mut w.namespace, other.clone());
    w.put("Assistant", "b", described(3, 3));
    w.wait("Assistant", "b", "Conflict");
    w.namespace = first;
    w.remove("Assistant", "a");
    w.namespace = other;
    w.sync("Assistant", "b", described(4, 3));
    await_history(&w, "assistant/b", &["4 Edit", "5 Edit", "6 Edit"]);
    let uid = w.get("Assistant", "b")["metadata"]["uid"].take();
    assert!(
        stored(&w)
            .iter()
            .all(|it| it["metadata"]["labels"]["deop.dev/owner-uid"] == uid)
    );

    w.sync("Assistant", "b", described(5, 0));
    until("none is kept", || stored(&w).is_empty());
}

#[test]
fn history_keeps_no_secret() {
    let w = World::new();
    w.google.set(json!({"returnClientSecret": true}));
    w.put_text("Secret", "oauth", json!({"secret": "hush-one"}));
    w.sync("Authorization", "a", authorization());
    w.put_text("Secret", "oauth", json!({"secret": "hush-two"}));
    let all = await_history(&w, "authorization/a", &["1 Create", "2 Edit"]);
    assert_eq!(all[1]["fields"][0]["sensitive"], true);
    assert!(!json!(stored(&w)).to_string().contains("hush"));
    assert_has(
        &history(&w, "authorization/a", &["--revision=1"])
            .expect(0)
            .out,
        &["clientSecretRef"],
    );
}

#[test]
fn a_write_with_no_reply_is_told_once() {
    let w = World::new();
    w.sync("Assistant", "a", json!({"engine": "app"}));
    w.google
        .fault(json!({"method": "PATCH", "status": 503, "times": 2}));
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Third time lucky"}),
    );
    let all = await_history(&w, "assistant/a", &["1 Adopt", "4 Edit"]);
    assert_eq!(all[1]["confirmed"], true);
}

#[test]
fn an_edit_that_google_had_already_is_told_too() {
    let w = World::with(&["--interval=1h"]);
    let described = |text: &str| json!({"engine": "app", "description": text});
    w.google
        .fault(json!({"method": "PATCH", "loseReply": true, "times": 1}));
    w.sync("Assistant", "a", described("Its reply was lost"));
    w.edit(ASSISTANT, json!({"description": "A hotfix"}));
    w.sync("Assistant", "a", described("A hotfix"));
    let all = await_history(&w, "assistant/a", &["1 Adopt", "2 Edit", "3 Edit"]);
    assert_eq!(all[1]["confirmed"], true);
    assert_eq!(all[2]["spec"]["description"], "A hotfix");
}

#[test]
fn an_operation_is_confirmed_at_its_end_and_foreign_keys_are_not_kept() {
    let w = World::with(&["--interval=1h"]);
    let scaled = |count: u8| json!({"location": "us-central1", "extraFields": {"spec": {"instances": count}}});
    let name = w.sync("ReasoningEngine", "r", scaled(1))["resourceName"].take();
    w.edit(
        text(&name),
        json!({"spec": {"instances": 1, "env": "hush"}}),
    );
    w.sync("ReasoningEngine", "r", scaled(2));
    until("it is confirmed", || {
        await_history(&w, "reasoningengine/r", &["1 Create", "2 Edit"])[1]["confirmed"] == true
    });
    assert!(!json!(stored(&w)).to_string().contains("hush"));
}
