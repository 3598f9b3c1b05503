//! `deop status`, and what `kubectl get` shows.

use crate::world::*;

#[test]
fn the_fleet_is_a_tree_with_its_problems_first() {
    let w = World::new();
    let status = |more: &[&str]| w.deop(&[&["status", "-n", &w.namespace], more].concat(), "");
    assert_has(&status(&[]).expect(0).out, &["There are no objects here"]);
    w.sync("SearchEngine", "first", intranet());
    for name in ["a", "b", "c", "d"] {
        w.sync(
            "Control",
            name,
            json!({"engineRef": {"name": "first"}, "synonymsAction": {"synonyms": ["x", name]}}),
        );
    }
    let stored = w.sync("DataStore", "docs", json!({"location": "eu"}));
    let number = text(&stored["resourceName"]).split('/').nth(1).unwrap();
    w.sync(
        "Assistant",
        "first",
        json!({"project": number, "engine": "first"}),
    );
    assert_has(
        &status(&[]).expect(0).out,
        &[
            "├─ app first",
            "Control (4 objects)",
            "Create ",
            "Objects: 7 Ready.",
        ],
    );
    assert_has(
        &status(&["--all"]).out,
        &[&format!("Control {}/d", w.namespace)],
    );

    w.put("Assistant", "late", json!({"engine": "missing"}));
    w.wait("Assistant", "late", "WaitingForDependency");
    let shown = status(&["--project", number]).expect(2).out;
    let lines: Vec<_> = shown.lines().collect();
    assert_has(
        &lines[1..4].join("\n"),
        &[
            "project acme",
            "app missing",
            "Reconciling  global",
            "WaitingForDependency: ",
        ],
    );
    assert_eq!(shown.matches("project acme").count(), 1);
    let fleet = status(&["-o", "json"]).expect(2).json();
    assert_eq!(
        (&fleet["ready"], &fleet["summary"]["Ready"]),
        (&json!(false), &json!(7))
    );
    assert_eq!(
        fleet["projects"][0]["apps"][2]["objects"][0]["resourceName"],
        stored["resourceName"]
    );
    status(&["--project", "other"]).expect(0);

    let selected = w
        .kubectl(
            &[
                "get",
                "datastores,assistants",
                "--field-selector=spec.project=acme",
            ],
            "",
        )
        .expect(0)
        .out;
    assert_has(&selected, &["LOCATION", "docs", "eu", "/late"]);
    assert!(!selected.contains("/first"));
}
