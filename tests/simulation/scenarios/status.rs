//! `deop status --unmanaged`.

use crate::cli::simulation::*;

#[test]
fn unmanaged_adds_what_has_no_object() {
    let w = World::new();
    let project = &w.namespace;
    w.sync(
        "SearchEngine",
        "e",
        with(intranet(), json!({"project": project})),
    );
    w.sync(
        "Assistant",
        "a",
        json!({"project": project, "engineRef": {"name": "e"}}),
    );
    let made = w.sync(
        "Agent",
        "ours",
        with(agent("Ours"), json!({"project": project, "engine": "e"})),
    );
    let agents = text(&made["resourceName"]).rsplit_once('/').unwrap().0;
    w.google.set(json!({"listOwnAgentsOnly": false}));
    w.google.console(
        "POST",
        agents,
        json!({"displayName": "By \u{1b}[2Jhand", "description": "d"}),
    );
    let status = || w.deop(&["status", "-n", project, "--unmanaged"], "");
    let shown = status().expect(0).out;
    let unmanaged: Vec<_> = shown
        .lines()
        .filter(|line| line.contains("Unmanaged"))
        .collect();
    assert!(
        matches!(unmanaged[..], [line] if line.contains("Agent ") && line.contains(r"By \u{1b}[2Jhand")),
        "{shown}"
    );
    w.google
        .fault(json!({"path": "/dataStores", "status": 403}));
    assert_has(&status().expect(1).err, &["error: skipped the dataStores"]);
}
