//! `tests/golden/format-1`, which commit cec2569 stored.

use super::{assert_untouched, calls_that_cost, everything};
use crate::world::*;

fn restore(scenario: &str) -> World {
    super::restore::restore(World::on(&SHARED), &format!("format-1/{scenario}"))
}

#[test]
fn every_kind_at_rest_gets_no_write_and_no_question() {
    let mut w = restore("at-rest");
    let project = w
        .google
        .call("GET", "v3/projects/acme-prod", &Value::Null)
        .1;
    let number = text(&project["name"]).trim_start_matches("projects/");
    let agent =
        format!("serviceAccount:service-{number}@gcp-sa-discoveryengine.iam.gserviceaccount.com");
    let bindings =
        json!([{"role": "roles/aiplatform.reasoningEngineServiceAgent", "members": [agent]}]);
    w.google.console(
        "POST",
        "projects/acme-prod:setIamPolicy",
        json!({"policy": {"bindings": bindings}}),
    );
    let before = everything(&w);
    w.start(&[]);
    w.google.await_reads(60);
    assert_eq!(calls_that_cost(&w), NO_WRITES);
    assert_untouched(&w, &before);
}

#[test]
fn a_create_with_no_reply_is_recognized() {
    let mut w = restore("mid-create");
    w.start(&[]);
    for (kind, name) in [
        ("AiModeEngine", "e"),
        ("Agent", "a"),
        ("ReasoningEngine", "r"),
    ] {
        assert_eq!(w.wait(kind, name, "Synced")["origin"], "Created");
    }
    assert_eq!(calls_that_cost(&w), NO_WRITES);
}

#[test]
fn an_operation_is_followed_to_its_end() {
    let mut w = restore("mid-operation");
    w.start(&[]);
    for (kind, name) in [
        ("DataStore", "creating"),
        ("ReasoningEngine", "creating"),
        ("ReasoningEngine", "updating"),
    ] {
        let status = w.wait(kind, name, "Synced");
        assert_eq!(status["origin"], "Created");
        assert!(status["pendingOperation"].is_null());
    }
    assert_eq!(calls_that_cost(&w), NO_WRITES);
}

#[test]
fn a_held_rollback_stays_held() {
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
        w.google.get(ASSISTANT)["generationConfig"] == instruction("Good.")
    });
}

#[test]
fn a_held_rollback_stays_held_while_another_field_is_edited() {
    let mut w = restore("rolled-back");
    w.start(&[]);
    w.patch("Assistant", "a", json!({"spec": phrase("falcon")}));
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "The rest of the manifest is live",
    );
    assert_eq!(
        w.google.writes(),
        ["PATCH default_assistant customerPolicy"]
    );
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
    assert_eq!(
        w.google.get(ASSISTANT)["generationConfig"],
        instruction("Good.")
    );
}
