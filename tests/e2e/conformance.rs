//! One scenario for every kind: create, edit, revert, drift, export and delete.

use crate::world::*;

/// What the scenario needs to know about a kind.
struct Sample {
    spec: Value,
    /// A top-level field that the spec leaves out, and a value for it.
    optional: (&'static str, Value),
}

fn sample(kind: &str) -> Sample {
    let company = ("commonConfig", json!({"companyName": "Acme"}));
    let (spec, optional) = match kind {
        "Agent" => (agent("Helper"), ("languageCode", json!("en"))),
        "AiModeEngine" => (json!({}), company),
        "Assistant" => (json!({"engine": "chat"}), ("description", json!("About"))),
        "Authorization" => (authorization(), ("displayName", json!("Renamed"))),
        "DataStore" => (
            json!({}),
            (
                "servingConfigDataStore",
                json!({"disabledForServing": true}),
            ),
        ),
        "ReasoningEngine" => (
            json!({"location": "us-central1"}),
            ("description", json!("About")),
        ),
        "SearchEngine" => (json!({"appType": "APP_TYPE_INTRANET"}), company),
        _ => panic!("the kind {kind} needs a sample here"),
    };
    Sample {
        spec: with(
            spec,
            json!({"displayName": "Sample", "deletionPolicy": "Delete"}),
        ),
        optional,
    }
}

fn managed_kinds() -> Vec<String> {
    let listed = SHARED.kubectl(
        &[
            "api-resources",
            "--categories=deop",
            "--namespaced",
            "--no-headers",
        ],
        "",
    );
    let kinds = listed
        .out
        .lines()
        .filter_map(|line| line.split_whitespace().last());
    kinds.map(String::from).collect()
}

fn methods(w: &World) -> Vec<String> {
    w.google
        .take_writes()
        .iter()
        .map(|call| text(&call["method"]).to_owned())
        .collect()
}

fn conforms(w: &World, kind: &str) {
    let Sample {
        spec,
        optional: (field, value),
    } = sample(kind);
    let name = kind.to_lowercase();
    let status = w.sync(kind, &name, spec.clone());
    assert_eq!(
        (methods(w), &status["origin"]),
        (vec!["POST".into()], &json!("Created")),
        "{kind}"
    );
    let resource = text(&status["resourceName"]);
    let created = w.google.get(resource);

    w.sync(kind, &name, with(spec.clone(), json!({field: value})));
    assert_eq!(w.google.get(resource)[field], value, "{kind}");
    w.sync(kind, &name, spec.clone());
    let reverted = w.google.get(resource);
    assert!(
        reverted[field] == created[field] || reverted[field] == json!({}),
        "{reverted}"
    );
    assert_eq!(methods(w), ["PATCH"; 2], "{kind}");

    w.edit(resource, json!({"displayName": "Drifted"}));
    w.request_reconcile(kind, &name);
    w.wait(kind, &name, "Synced");
    assert_eq!(
        (methods(w), &w.google.get(resource)["displayName"]),
        (vec!["PATCH".into()], &json!("Sample"))
    );

    let exported = w
        .deop(&["export", "--project", "acme", "--kind", kind], "")
        .expect(0)
        .out;
    assert_has(&exported, &["displayName: Sample"]);
    w.deop(&["plan", "-f", "-"], &exported).expect(0);

    w.remove(kind, &name);
    assert_eq!(methods(w), ["DELETE"], "{kind}");
    assert!(!w.google.state().contains_key(resource), "{kind}");
}

#[test]
fn every_kind_is_created_edited_reverted_repaired_exported_and_deleted() {
    let w = World::with(&["--interval=1h"]);
    w.plain_engine("chat");
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    let kinds = managed_kinds();
    assert!(!kinds.is_empty());
    kinds.iter().for_each(|kind| conforms(&w, kind));
}
