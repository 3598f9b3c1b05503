//! `--audit-subscription`.

use base64::Engine;

use crate::world::*;

pub const SUBSCRIPTION: &str = "--audit-subscription=projects/logs/subscriptions/deop";

fn world() -> World {
    let w = World::with(&["--interval=1h", SUBSCRIPTION]);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Ours"}),
    );
    w
}

fn entry(name: &str, time: &str) -> String {
    let call = json!({"methodName": "Service.UpdateAssistant", "resourceName": name, "authenticationInfo": {"principalEmail": "forged"}});
    json!({"timestamp": time, "protoPayload": call}).to_string()
}

/// Returns once the operator has taken them all.
fn publish(w: &World, entries: &[String]) {
    let heard = || -> usize {
        let metrics = w.metrics();
        let counts = metrics
            .lines()
            .filter(|line| line.starts_with("deop_audit_entries_total"));
        counts
            .map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap())
            .sum()
    };
    let goal = heard() + entries.len();
    let messages: Vec<_> = entries
        .iter()
        .map(|it| json!({"data": base64::prelude::BASE64_STANDARD.encode(it)}))
        .collect();
    assert_eq!(
        w.google
            .call(
                "POST",
                "v1/projects/logs/topics/audit:publish",
                &json!({"messages": messages})
            )
            .0,
        200
    );
    until("the entries to be pulled", || heard() >= goal);
}

#[test]
fn a_console_edit_is_repaired_at_once_and_its_author_is_named() {
    for names_projects_by_id in [false, true] {
        let w = world();
        w.google
            .set(json!({"auditProjectIds": names_projects_by_id}));
        // A read that came between the edit and its entry would repair it with no author to name.
        w.google.fault(json!({"method": "GET", "hold": "before"}));
        w.edit(ASSISTANT, json!({"description": "Hotfix"}));
        publish(
            &w,
            &[
                entry(ASSISTANT, "2020-01-01T00:00:00Z"),
                entry(ASSISTANT, "2999-01-01T00:00:00Z"),
            ],
        );
        w.google.clear_faults();
        assert_eq!(
            w.event("DriftCorrected"),
            "Restored description (update mask description). The audit log names console."
        );
        assert!(
            items(&w.get("Event", "")["items"])
                .iter()
                .any(|it| it["reason"] == "DriftCorrected" && it["type"] == "Warning")
        );
        until("the author in the history", || {
            let history = w
                .deop(
                    &["history", "assistant/a", "-n", &w.namespace, "-o", "json"],
                    "",
                )
                .json();
            items(&history["revisions"])
                .last()
                .is_some_and(|it| it["cause"] == "DriftRepair" && it["actor"] == "console")
        });
    }
}

#[test]
fn a_deletion_above_a_resource_and_a_policy_wake_it_too() {
    let w = world();
    w.sync(
        "IamGrant",
        "g",
        json!({"engine": "app", "role": "roles/viewer", "members": ["user:a@example.com"]}),
    );
    set_bindings(&w, APP, json!([]));
    w.event("DriftCorrected");
    w.google.console("DELETE", APP, Value::Null);
    w.wait("Assistant", "a", "WaitingForDependency");
}

#[test]
fn a_flood_and_the_echo_of_a_write_that_google_drops_cause_no_write() {
    let w = world();
    let kinds = [
        entry(ASSISTANT, "2020-01-01T00:00:00Z"),
        entry("projects/other/locations/eu/x", ""),
        "\u{0}not JSON".into(),
        "{}".into(),
    ];
    let flood: Vec<_> = kinds.iter().cycle().take(4000).cloned().collect();
    w.google.take();
    publish(&w, &flood);
    until("a read", || {
        w.google.peek().iter().any(|call| call["method"] == "GET")
    });
    let calls = w.google.take();
    assert!(
        calls.iter().filter(|call| call["method"] == "GET").count() < 100
            && !calls.iter().any(Emulator::is_write)
    );

    w.google
        .fault(json!({"method": "PATCH", "dropField": "description"}));
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Dropped"}),
    );
    w.wait("Assistant", "a", "NotConverging");
    w.google.take();
    for _ in 0..5 {
        publish(&w, &flood[..1]);
        until("a read", || {
            w.google.peek().iter().any(|call| call["method"] == "GET")
        });
    }
    // Its back-off may have run out meanwhile.
    assert!(w.google.writes().len() < 2);
}

#[test]
fn a_broken_subscription_shows_in_a_metric_and_polling_goes_on() {
    let w = World::with(&[SUBSCRIPTION]);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Ours"}),
    );
    w.google.fault(json!({"path": ":pull", "status": 403, "message": "Permission pubsub.subscriptions.consume denied"}));
    until("the metric", || {
        w.metrics().contains("deop_audit_subscriptions_broken 1")
    });
    w.operator().await_log("Grant roles/pubsub.subscriber");
    w.edit(ASSISTANT, json!({"description": "Hotfix"}));
    assert!(!w.event("DriftCorrected").contains("audit log"));
    w.google.clear_faults();
    until("the metric", || {
        w.metrics().contains("deop_audit_subscriptions_broken 0")
    });
    assert_has(
        &w.deop(&["run", "--audit-subscription=deop"], "")
            .expect(1)
            .err,
        &["projects/PROJECT/subscriptions/ID"],
    );
}
