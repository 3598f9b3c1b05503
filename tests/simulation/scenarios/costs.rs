//! How many calls the common things take.

use crate::cli::simulation::*;

const ENGINES: usize = 2;
const CONTROLS_EACH: usize = 12;

#[test]
fn events_wait_out_a_burst_and_none_is_lost() {
    const BURST: usize = 40;
    let w = World::with(&["--interval=1h"]);
    for n in 0..BURST {
        w.put("Control", &format!("c{n}"), control("app"));
    }
    until("an Event for each", || {
        items(&w.get("Event", "")["items"]).len() == BURST
    });
}

fn control(engine: &str) -> Value {
    json!({"engine": engine, "displayName": "Words", "synonymsAction": {"synonyms": ["leave", "holiday"]}})
}

/// Ready controls on several engines, with the operator stopped.
fn many_controls() -> (World, Vec<Value>) {
    let mut w = World::with(&["--interval=1h"]);
    let mut objects = Vec::new();
    for engine in (0..ENGINES).map(|n| format!("e{n}")) {
        w.engine(&engine, intranet());
        for n in 0..CONTROLS_EACH {
            let name = format!("{engine}-c{n}");
            w.put("Control", &name, control(&engine));
            objects.push(object("Control", &name, control(&engine)));
        }
    }
    for object in &objects {
        w.wait("Control", text(&object["metadata"]["name"]), "Synced");
    }
    w.operator = None;
    w.google.take();
    (w, objects)
}

fn is_list(call: &Value) -> bool {
    text(&call["path"]).ends_with("/controls")
}

fn control_name(n: usize) -> String {
    format!("{COLLECTION}/engines/e0/controls/e0-c{n}")
}

#[test]
fn a_plan_lists_siblings_and_reads_only_what_the_list_lacks() {
    let (w, objects) = many_controls();
    w.deop(&["plan", "-f", "-"], &documents(&objects)).expect(0);
    let calls = w.google.take();
    assert!(calls.len() <= 3 * ENGINES, "{calls:#?}");

    w.google.console("DELETE", &control_name(7), Value::Null);
    let plan = w.deop(&["plan", "-f", "-", "-o", "json"], &documents(&objects));
    assert_eq!(plan.expect(2).json()["summary"]["create"], 1);
    assert!(
        w.google
            .take()
            .iter()
            .any(|call| text(&call["path"]).ends_with("e0-c7"))
    );
}

#[test]
fn a_plan_reads_what_the_manifests_name_at_once_and_only_once() {
    let w = World::idle();
    w.engine("held", intranet());
    let objects = [
        object("SearchEngine", "app", intranet()),
        object("Assistant", "a", json!({"engine": "app"})),
        object("Assistant", "b", json!({"engine": "held", "suspend": true})),
    ];
    w.google.set(json!({"latencyMs": 1000}));
    w.google.take();
    w.deop(&["plan", "-f", "-"], &documents(&objects));

    let calls = w.google.take();
    let times = |end: &str| {
        let reads = calls.iter().filter(|it| text(&it["path"]).ends_with(end));
        Vec::from_iter(reads.map(|it| it["timeMs"].as_f64().unwrap()))
    };
    let (engine, assistant) = (times("/app"), times("/app/assistants/default_assistant"));
    assert_eq!((engine.len(), assistant.len()), (1, 1), "{calls:#?}");
    assert!((engine[0] - assistant[0]).abs() < 500.0, "{calls:#?}");
    assert!(times("/held/assistants/default_assistant").is_empty());
}

#[test]
fn a_list_stands_for_reads_at_rest_and_a_write_follows_a_fresh_read() {
    let (mut w, _) = many_controls();
    w.start(&["--interval=2s"]);
    let lists = |w: &World| w.google.peek().into_iter().filter(is_list).count();
    until("three sweeps", || lists(&w) >= 3 * ENGINES);
    let calls = w.google.take();
    assert!(
        calls.iter().filter(|call| !is_list(call)).count() <= ENGINES,
        "{calls:#?}"
    );

    w.google.console("DELETE", &control_name(4), Value::Null);
    w.edit(&control_name(5), json!({"displayName": "By hand"}));
    until("the repairs", || {
        let state = w.google.state();
        let mut controls = state.iter().filter(|(name, _)| name.contains("/controls/"));
        w.google.ids("controls").len() == ENGINES * CONTROLS_EACH
            && controls.all(|(_, it)| it["displayName"] == "Words")
    });
    let calls = w.google.take();
    for id in ["e0-c4", "e0-c5"] {
        let about =
            |call: &&Value| text(&call["path"]).ends_with(id) || call["query"]["controlId"] == id;
        assert_eq!(calls.iter().find(about).unwrap()["method"], "GET", "{id}");
    }
}

#[test]
fn a_sibling_with_a_short_interval_wakes_no_others() {
    let (mut w, _) = many_controls();
    w.patch("Control", "e0-c0", json!({"spec": {"interval": "1s"}}));
    w.start(&["--interval=1h"]);
    w.google.await_reads(6);
    let calls = w.google.take();
    assert!(
        calls.iter().filter(|call| is_list(call)).count() <= ENGINES,
        "{calls:#?}"
    );
}

#[test]
fn a_list_that_fails_leaves_each_sibling_to_read_for_itself() {
    let (mut w, _) = many_controls();
    w.google
        .fault(json!({"method": "GET", "path": "/controls", "status": 403, "times": 1}));
    w.start(&["--interval=2s"]);
    w.google.await_reads(ENGINES * (CONTROLS_EACH + 1));
    assert!(
        w.google
            .peek()
            .iter()
            .any(|call| call["fault"] == true && is_list(call))
    );
    assert_eq!(w.google.writes(), NO_WRITES);
    let controls = w.get("Control", "");
    assert!(
        items(&controls["items"])
            .iter()
            .all(|it| reason_of(it) == Some("Synced"))
    );
}
