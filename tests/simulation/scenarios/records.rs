//! When an object's record of its resource still counts, and when it no longer does.

use crate::cli::simulation::*;

#[test]
fn stray_404s_lose_no_record_at_rest_or_in_a_deletion() {
    let w = World::new();
    for (kind, spec) in [("SearchEngine", intranet()), ("Agent", agent("Helper"))] {
        let before = w.sync(kind, "x", with(spec, json!({"deletionPolicy": "Delete"})));
        let stray = json!({"method": "GET", "path": text(&before["resourceName"]).rsplit('/').next(), "status": 404});
        w.google.take();
        for fault in [
            with(stray.clone(), json!({"times": 1})),
            json!({"status": 404, "times": 5}),
        ] {
            w.google.fault(fault);
            until("the faults strike", || w.google.faults() == 0);
            w.google.await_reads(2);
            let after = w.wait(kind, "x", "Synced");
            assert_eq!(
                (&after["origin"], &after["resourceName"]),
                (&json!("Created"), &before["resourceName"])
            );
        }
        w.google.fault(stray);
        w.delete(kind, "x");
        w.wait_for(kind, "x", "Retrying", "Deletion waits");
        w.google.clear_faults();
        w.await_gone(kind, "x");
        assert_eq!(w.google.writes().len(), 1);
    }
    assert_eq!(
        (w.google.ids("engines"), w.google.ids("agents")),
        (vec!["app".into()], vec![])
    );
}

#[test]
fn a_replacement_made_by_hand_is_not_the_recorded_resource() {
    let mut w = World::new();
    w.sync("SearchEngine", "e", intranet());
    w.google.fault(json!({"method": "POST", "status": 403}));
    w.google
        .console("DELETE", &format!("{COLLECTION}/engines/e"), Value::Null);
    assert_eq!(
        w.wait("SearchEngine", "e", "PermissionDenied")["origin"],
        "Created"
    );
    w.engine("e", intranet());
    assert_eq!(w.wait("SearchEngine", "e", "Synced")["origin"], "Adopted");

    // Where Google gives a creation time, that tells even if the gap was never seen.
    w.google.clear_faults();
    w.plain_engine("chat");
    w.sync("Assistant", "a", json!({"engine": "chat"}));
    w.operator = None;
    let assistants = format!("{COLLECTION}/engines/chat/assistants");
    w.google.console(
        "DELETE",
        &format!("{assistants}/default_assistant"),
        Value::Null,
    );
    w.google.console(
        "POST",
        &format!("{assistants}?assistantId=default_assistant"),
        json!({"displayName": "a"}),
    );
    w.delete("Assistant", "a");
    w.google.take();
    w.start(&[]);
    w.await_gone("Assistant", "a");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_former_owner_does_not_take_back_what_another_has_adopted() {
    let mut w = World::new();
    let spec = |name: &str| json!({"id": "e", "displayName": name});
    w.sync("AiModeEngine", "a", spec("A"));
    let former = w.sync(
        "AiModeEngine",
        "a",
        with(spec("A"), json!({"managementPolicy": "Observe"})),
    );
    w.sync("AiModeEngine", "b", spec("B"));
    // Even if it never got to notice.
    w.operator = None;
    w.patch("AiModeEngine", "a/status", json!({"status": former}));
    w.put("AiModeEngine", "a", spec("A"));
    w.google.take();
    w.start(&[]);
    w.wait_for("AiModeEngine", "a", "Conflict", "/b already manages");
    w.remove("AiModeEngine", "a");
    w.wait("AiModeEngine", "b", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn an_object_with_no_grant_has_no_claim_whatever_its_status() {
    let (mut granted, stranger) = (World::idle(), World::idle());
    stranger.put("SearchEngine", "app", json!({}));
    stranger.patch(
        "SearchEngine",
        "app",
        json!({"metadata": {"finalizers": ["deop.dev/finalizer"]}}),
    );
    stranger.patch(
        "SearchEngine",
        "app/status",
        json!({"status": {"origin": "Created", "tenure": 9}}),
    );
    granted.put(
        "ProjectAccess",
        &granted.namespace,
        json!({"namespaces": [granted.namespace]}),
    );
    let namespaces = format!("--namespace={},{}", granted.namespace, stranger.namespace);
    granted.start(&[&namespaces, "--require-project-access"]);
    assert_eq!(
        granted.sync("SearchEngine", "app", json!({}))["origin"],
        "Adopted"
    );
}
