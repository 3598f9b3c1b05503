//! `tests/golden/format-2`, which release e6161f6 stored.

use std::collections::BTreeSet;

use super::{assert_untouched, calls_that_cost, differences, everything};
use crate::world::*;

fn restore(scenario: &str) -> World {
    super::restore::restore(World::on(&SHARED), &format!("format-2/{scenario}"))
}

/// The cause and verdict of each revision.
fn history(w: &World, target: &str) -> Vec<String> {
    let shown = w.deop(&["history", target, "-n", &w.namespace, "-o", "json"], "");
    let brief = |it: &Value| {
        format!("{} {}", text(&it["cause"]), text(&it["verdict"]))
            .trim_end()
            .to_owned()
    };
    items(&shown.expect(0).json()["revisions"])
        .iter()
        .map(brief)
        .collect()
}

fn members(w: &World, role: &str) -> Value {
    let policy = w.google.get(&format!("{APP}:getIamPolicy"));
    let binding = items(&policy["bindings"])
        .iter()
        .find(|it| it["role"] == role);
    binding.map_or(Value::Null, |it| it["members"].clone())
}

/// Format 2 lacks which parts of a connector or a schema are owned, a licence's state, a widget's id, and where a
/// guardrail's history is. They are written down once.
fn completes_a_record(change: &str) -> bool {
    let additions: [(_, &[_]); 5] = [
        ("/WidgetConfig/people/", &["status/configId"]),
        (
            "/DataConnector/jira/",
            &["status/ownedKeys", "metadata/annotations"],
        ),
        ("/Guardrail/company/", &["status/historyNamespace"]),
        ("/Schema/handbook/", &["status/ownedKeys"]),
        ("/LicenseConfig/notebooks/", &["status/conditions"]),
    ];
    additions.iter().any(|(object, paths)| {
        let mut paths = paths
            .iter()
            .chain(&["metadata/resourceVersion", "status/specSize"]);
        paths.any(|path| change.starts_with(&format!("{object}{path}")))
    })
}

#[test]
fn every_kind_at_rest_gets_no_write_and_no_question_and_its_record_still_counts() {
    let (_lock, w) = World::exclusive();
    let mut w = super::restore::restore(w, "format-2/at-rest");
    let everything = |w: &World| {
        let mut all = everything(w);
        for (kind, name) in [("Guardrail", "company"), ("ProjectAccess", "acme")] {
            let mut object = w.get(kind, name);
            object["metadata"]["managedFields"].take();
            all.insert(format!("{kind}/{name}"), object);
        }
        all
    };
    let before = everything(&w);
    let kinds: BTreeSet<_> = before.values().map(|it| text(&it["kind"])).collect();
    assert_eq!(kinds.len(), 28, "each kind, and revisions");
    let revisions = history(&w, "assistant/people");
    assert_eq!(
        revisions,
        ["Adopt", "Edit Passed", "Edit Passed", "DriftRepair Passed"]
    );

    w.start(&["--require-project-access"]);
    w.google.await_reads(200);
    assert_eq!(calls_that_cost(&w), NO_WRITES);
    let after = everything(&w);
    let mut changes = differences(&json!(before), &json!(after), "");
    changes.retain(|change| !completes_a_record(change));
    assert!(changes.is_empty(), "{changes:#?}");
    w.wait("LicenseConfig", "notebooks", "Synced");

    w.start(&["--require-project-access"]);
    w.google.await_reads(100);
    assert_eq!(calls_that_cost(&w), NO_WRITES);
    assert_eq!(
        differences(&json!(after), &json!(everything(&w)), ""),
        NO_WRITES
    );

    history_goes_on(&w, &revisions);
    a_new_secret_is_sent(&w);
    grants_revoke_only_their_own(&w);
    an_exported_site_is_put_back(&w);
}

fn history_goes_on(w: &World, earlier: &[String]) {
    w.patch(
        "Assistant",
        "people",
        json!({"spec": {"generationConfig": instruction(GOOD)}}),
    );
    w.wait("Assistant", "people", "Synced");
    let expected = [earlier, &["Edit Passed".into()]].concat();
    until("the edit follows the old revisions", || {
        history(w, "assistant/people") == expected
    });
    w.google.take();
}

fn a_new_secret_is_sent(w: &World) {
    w.put_text("Secret", "oauth", json!({"secret": "rotated"}));
    w.google
        .set(json!({"returnClientSecret": true, "returnConnectorParams": true}));
    for (name, pointer) in [
        ("authorizations/oauth", "/serverSideOauth2/clientSecret"),
        ("collections/jira/dataConnector", "/params/client_secret"),
        (
            "collections/jira/dataConnector",
            "/actionConfig/actionParams/client_secret",
        ),
    ] {
        let name = format!("projects/acme/locations/global/{name}");
        until(pointer, || {
            w.google.get(&name).pointer(pointer) == Some(&json!("rotated"))
        });
    }
}

fn grants_revoke_only_their_own(w: &World) {
    w.remove("IamGrant", "adopted");
    assert_eq!(
        members(w, "roles/discoveryengine.viewer"),
        json!(["user:cy@example.com"])
    );

    w.patch(
        "IamGrant",
        "added",
        json!({"spec": {"members": ["user:bo@example.com"]}}),
    );
    w.wait("IamGrant", "added", "Synced");
    assert_eq!(
        members(w, "roles/discoveryengine.user"),
        json!(["user:bo@example.com", "user:outsider@example.com"])
    );
    // Format 2 doesn't say that Bo had the role before, so a grant that wrote takes back all that it lists.
    w.remove("IamGrant", "added");
    assert_eq!(
        members(w, "roles/discoveryengine.user"),
        json!(["user:outsider@example.com"])
    );
}

fn an_exported_site_is_put_back(w: &World) {
    let status = w.wait("TargetSite", "example-org-help", "Synced");
    w.google
        .console("DELETE", text(&status["resourceName"]), Value::Null);
    until("the site is back", || {
        let listed = w.google.get(&format!(
            "{COLLECTION}/dataStores/legacy/siteSearchEngine/targetSites"
        ));
        listed["targetSites"][0]["generatedUriPattern"] == "example.org/help/*"
    });
    w.wait("TargetSite", "example-org-help", "Synced");
}

#[test]
fn a_create_that_only_its_annotation_records_is_recognized() {
    let mut w = restore("mid-create");
    w.start(&[]);
    for (kind, name) in [
        ("Agent", "a"),
        ("AiModeEngine", "e"),
        ("Authorization", "o"),
        ("Control", "c"),
        ("ReasoningEngine", "r"),
    ] {
        assert_eq!(w.wait(kind, name, "Synced")["origin"], "Created", "{kind}");
    }
    assert_eq!(calls_that_cost(&w), NO_WRITES);
}

#[test]
fn a_failed_edit_stays_held() {
    let mut w = restore("rolled-back");
    let before = everything(&w);
    w.start(&[]);
    w.google.await_reads(3);
    assert_eq!(calls_that_cost(&w), NO_WRITES);
    assert_untouched(&w, &before);
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("Drifted.")}),
    );
    until("the held value is enforced", || {
        live_prompt(&w) == instruction(GOOD)
    });
}

#[test]
fn a_rollback_under_way_is_finished_without_asking_again() {
    let mut w = restore("mid-rollback");
    w.start(&[]);
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "values are restored",
    );
    assert_eq!(
        calls_that_cost(&w),
        ["PATCH default_assistant description,generationConfig.systemInstruction"]
    );
    assert_eq!(live_prompt(&w), instruction(GOOD));
    assert!(w.google.get(ASSISTANT)["description"].is_null());
}

#[test]
fn preflights_under_way_end_on_the_copies_that_they_have() {
    let mut w = restore("mid-preflight");
    w.start(&[]);
    w.wait_for("Assistant", "bad", "VerificationFailed", "never went live");
    w.wait("Assistant", "good", "Synced");
    assert_eq!(w.google.ids("engines"), ["app", "other"]);
    let makes_a_copy =
        |call: &Value| call["method"] == "POST" && text(&call["path"]).ends_with("/engines");
    assert!(!w.google.peek().iter().any(makes_a_copy));
    assert_eq!(sent_prompts(&w, "app"), [Value::Null; 0]);
    assert_eq!(
        w.google.get(&ASSISTANT.replace("/app/", "/other/"))["generationConfig"],
        instruction("Do say please.")
    );
}
