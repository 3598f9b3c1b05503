//! What deop expects of Google, by plain HTTP. A probe asserts what is confirmed, and notes how each unknown falls, as
//! the emulator's setting that matches. `report.rs` runs the probes on a real project, if the environment names one.

mod documents;
mod optional;
mod questions;
mod report;
mod reported;
mod resources;
mod service;

use crate::world::*;
use service::Service;

type Probe = fn(&mut Service, &mut Value);

const PROBES: [(&str, Probe); 10] = [
    ("resources", resources::probe),
    ("documents", documents::probe),
    ("questions", questions::probe),
    ("trial", optional::trial),
    ("key", optional::key),
    ("audit log", optional::audit_log),
    ("connector", optional::connector),
    ("agent", optional::agent),
    ("tools", questions::probe_tools),
    ("new project", optional::new_project),
];

/// The settings that the manual lists as assumptions.
fn assumptions() -> Vec<String> {
    let manual = std::fs::read_to_string(root().join("docs/concepts/evidence.md")).unwrap();
    let (_, section) = manual.split_once("## What is assumed").unwrap();
    let (section, _) = section.split_once("\n## ").unwrap();
    let cells = section.lines().filter_map(|row| row.split('|').nth(1));
    let names = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2));
    names.map(String::from).collect()
}

/// Runs every probe on an emulator with these settings, and with all that the optional probes need.
fn probe_emulator(settings: &Value) -> (Value, Value) {
    let w = World::on(&SHARED);
    w.app_with_a_connector("28 days of leave");
    let connector = "projects/acme/locations/global/collections/jira/dataConnector";
    let secret = json!({"params": {"client_secret": "hidden"}});
    w.edit(connector, secret);
    let card = json!({"protocolVersion": "0.3.0", "name": "Theirs", "description": "Helps.", "url": "https://example.com", "version": "1", "capabilities": {}, "skills": [], "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]});
    let agent = json!({"displayName": "Theirs", "description": "Helps.", "a2aAgentDefinition": {"jsonAgentCard": card.to_string()}});
    let agent = w
        .google
        .console("POST", &format!("{ASSISTANT}/agents"), agent);
    let options = [
        ("TRIAL", "yes"),
        (
            "KEY",
            "projects/acme/locations/us/keyRings/ring/cryptoKeys/key",
        ),
        ("SUBSCRIPTION", "projects/logs/subscriptions/deop"),
        ("CONNECTOR", connector),
        ("AGENT", text(&agent["name"])),
        ("ASSISTANT", ASSISTANT),
        ("QUESTION", "How many days of leave do I get?"),
        ("NEW_PROJECT", "fresh"),
    ];
    let mut google = Service::emulated(&w.google);
    google.options = options
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    w.google.set(with(
        settings.clone(),
        json!({"caller": "probe@acme.iam.gserviceaccount.com", "today": null}),
    ));
    let wanted = w.google.call("GET", "emulator/settings", &Value::Null).1;

    let (mut seen, suffix) = (json!({}), google.suffix.clone());
    for (name, probe) in PROBES {
        match name {
            "agent" => w
                .google
                .set(json!({"caller": "ada@example.com", "callersNeedSeats": false})),
            "new project" => w.google.set(json!({"provisioned": false})),
            _ => {}
        }
        probe(&mut google, &mut seen);
    }
    w.google.set(json!({"provisioned": true}));
    drop(google);
    let mut left = w.google.state();
    left.retain(|name, _| name.contains(&suffix) && !name.contains("/licenseConfigs/"));
    assert!(left.is_empty(), "it cleans up after itself: {left:?}");
    (seen, wanted)
}

#[track_caller]
fn assert_is_seen(settings: &Value) -> Value {
    let (seen, wanted) = probe_emulator(settings);
    for (name, value) in seen.as_object().unwrap() {
        match value.as_u64() {
            Some(time) => assert_eq!(time == 0, wanted[name] == 0, "{name} with {settings}"),
            None => assert_eq!(*value, wanted[name], "{name} with {settings}"),
        }
    }
    seen
}

/// Each probe must tell its two sides apart, or a run on Google would settle nothing.
#[test]
fn each_assumption_has_a_probe_that_sees_both_sides() {
    let seen = assert_is_seen(&json!({}));
    let mut flipped = json!({"answerAgentPath": "answerAgent", "hiddenFields": ["mapsGroundingType"], "newAppMs": 3000, "servingLagMs": 3000});
    // These two keep other probes from running.
    let blocking = json!({"aiModeAllowlisted": false, "callersNeedSeats": true});
    for name in assumptions() {
        assert!(!seen[&name].is_null(), "{name} has no probe");
        if let Some(value) = seen[&name].as_bool().filter(|_| blocking[&name].is_null()) {
            flipped[name] = json!(!value);
        }
    }
    assert_is_seen(&flipped);
    assert_is_seen(&blocking);
}
