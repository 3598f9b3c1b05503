//! What guardrails need a real API server or a real clock for. The simulation has the rest.

#[path = "../shared/floors.rs"]
mod specs;

use std::sync::MutexGuard;

use crate::audit::SUBSCRIPTION;
use crate::world::*;
use specs::*;

fn world(flags: &[&str]) -> (MutexGuard<'static, ()>, World) {
    let (lock, mut w) = World::exclusive();
    w.engine("app", intranet());
    w.start(flags);
    (lock, w)
}

#[track_caller]
fn await_floor(w: &World, engine: &str) {
    eventually(|| {
        let live = w.google.get(&assistant_of(engine));
        let holds = live["webGroundingType"] == OFF && phrases(&live).contains(&"falcon");
        holds
            .then_some(())
            .ok_or(format!("{engine} is below the floor: {live}"))
    });
}

#[test]
fn the_audit_log_starts_a_repair_which_names_the_author_and_never_loops() {
    let (_lock, w) = world(&["--interval=1h", SUBSCRIPTION]);
    w.sync("Guardrail", "company", floor());
    w.edit(ASSISTANT, json!({"webGroundingType": ON}));
    await_floor(&w, "app");
    until("the author in the history", || {
        let history = w
            .deop(&["history", "guardrail/company", "-o", "json"], "")
            .expect(0)
            .json();
        items(&history["revisions"])
            .last()
            .is_some_and(|it| it["actor"] == "console" && it["fields"][0]["old"] == ON)
    });
    until("the Event", || {
        let events = w.cluster.kubectl(
            &[
                "get",
                "events",
                "-n",
                "default",
                "--field-selector=type=Warning",
            ],
            "",
        );
        events
            .out
            .contains("to the floor (update mask webGroundingType). The audit log names console.")
    });
    w.engine("new", intranet());
    await_floor(&w, "new");

    w.google.take();
    w.google
        .fault(json!({"method": "PATCH", "dropField": "customerPolicy"}));
    w.edit(ASSISTANT, json!({"customerPolicy": policy(&[])}));
    w.wait("Guardrail", "company", "NotConverging");
    w.edit(&assistant_of("new"), json!({"webGroundingType": ON}));
    await_floor(&w, "new");
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_assistant customerPolicy",
            "PATCH default_assistant webGroundingType"
        ]
    );
    until("the metric", || {
        w.metrics()
            .contains("deop_guardrail_violations{action=\"Enforce\"} 1")
    });
    let all = w.kubectl(
        &["delete", "deop", "--all", "--dry-run=client", "-o", "name"],
        "",
    );
    assert!(!all.expect(0).out.contains("guardrail"));
}

#[test]
fn costly_rules_hold_up_neither_the_lease_nor_the_queue() {
    let (_lock, w) = world(&["--leader-elect"]);
    for index in 0..100 {
        w.data_store(&format!("d{index}"), json!({}));
    }
    for index in 0..4 {
        w.sync("DataStore", &format!("managed{index}"), json!({}));
    }
    let costly = format!(
        "{}true{}",
        "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(x, ".repeat(7),
        ")".repeat(7)
    );
    let rules = vec![json!({"kind": "DataStore", "expression": costly}); 5];
    for index in 0..10 {
        w.put(
            "Guardrail",
            &format!("g{index}"),
            limits(json!({"rules": rules})),
        );
    }
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Ours"}),
    );
    let renewed = || w.get("Lease", "")["items"][0]["spec"]["renewTime"].take();
    let before = renewed();
    until("a renewal of the Lease", || renewed() != before);
    let status = w.get("Guardrail", "g0")["status"].take();
    assert_eq!(
        status["observedGeneration"], -1,
        "the scan has ended too soon to tell"
    );
}
