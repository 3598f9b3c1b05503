//! Objects as an earlier release stored them, under today's operator.
//!
//! Each file in `tests/golden/format-1` was saved from a run of commit cec2569: its objects, and what the emulator
//! held at that moment. The files are a record of that format, so never regenerate them with a later build.

use sha2::{Digest, Sha256};

use crate::world::*;

const SECRET_PATH: &str = "serverSideOauth2.clientSecret";

/// The digest of a Secret's key, as format 1 makes it.
fn secret_digest(secret: &Value) -> String {
    let metadata = &secret["metadata"];
    let version = format!(
        "{}@{}/secret",
        text(&metadata["uid"]),
        text(&metadata["resourceVersion"])
    );
    let hash = Sha256::digest(json!(version).to_string());
    hash[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Puts a saved moment back, with no operator running. Only what the API server assigns differs from the file.
fn restore(scenario: &str) -> World<'static> {
    let w = World::idle();
    let file = root().join(format!("tests/golden/format-1/{scenario}.json"));
    let saved: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    let mut google = saved["google"].to_string();
    let mut new_digests = Vec::new();
    for old in items(&saved["objects"]) {
        let kind = text(&old["kind"]);
        let name = text(&old["metadata"]["name"]);
        let metadata = json!({"name": name, "finalizers": old["metadata"]["finalizers"]});
        let list = Cluster::path(&w.namespace, kind, "");
        let (code, new) = w.cluster.call(
            "POST",
            &list,
            &with(old.clone(), json!({"metadata": metadata})),
        );
        assert_eq!(code, 201, "{new}");
        google = google.replace(text(&old["metadata"]["uid"]), text(&new["metadata"]["uid"]));
        if kind == "Secret" {
            new_digests.push((secret_digest(old), secret_digest(&new)));
        }
        let mut status = old["status"].clone();
        if status.is_null() {
            continue;
        }
        if let Some(digest) = status.pointer_mut(&format!("/appliedDigests/{SECRET_PATH}")) {
            let (_, renewed) = new_digests.iter().find(|(old, _)| digest == old).unwrap();
            *digest = json!(renewed);
        }
        // The restored object is at its first generation.
        status["observedGeneration"] = json!(1);
        for condition in status["conditions"].as_array_mut().unwrap() {
            condition["observedGeneration"] = json!(1);
        }
        w.patch(kind, &format!("{name}/status"), json!({"status": status}));
        assert_eq!(
            w.get(kind, name)["status"],
            status,
            "the CRD keeps all of it"
        );
    }
    w.google.load(&serde_json::from_str(&google).unwrap());
    w
}

/// The version of each object and Event, which any write changes.
fn everything(w: &World) -> Vec<Value> {
    let all = w
        .kubectl(&["get", "deop,events", "-o", "json"], "")
        .expect(0)
        .json();
    let ours = items(&all["items"])
        .iter()
        .filter(|object| object["metadata"]["namespace"] == w.namespace);
    ours.map(|object| object["metadata"]["resourceVersion"].clone())
        .collect()
}

/// Writes and questions alike.
fn calls_that_cost(w: &World) -> Vec<String> {
    let calls = w.google.take();
    let is_read =
        |call: &&Value| call["method"] == "GET" || text(&call["path"]).ends_with(":getIamPolicy");
    calls
        .iter()
        .filter(|call| !is_read(call))
        .map(Emulator::brief)
        .collect()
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
    assert_eq!(everything(&w), before);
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
    assert_eq!(everything(&w), before);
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
    w.patch(
        "Assistant",
        "a",
        json!({"spec": crate::rollouts::phrase("falcon")}),
    );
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
    w.wait_for("Assistant", "a", "VerificationFailed", "restored and held");
    assert_eq!(
        calls_that_cost(&w),
        ["PATCH default_assistant description,generationConfig.systemInstruction"]
    );
    assert_eq!(
        w.google.get(ASSISTANT)["generationConfig"],
        instruction("Good.")
    );
}
