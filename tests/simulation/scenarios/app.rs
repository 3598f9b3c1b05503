//! Whole apps: references, ordered deletion, ConfigMaps, Secrets, and the kinds that Google names.

use crate::cli::simulation::*;

#[test]
fn an_engine_waits_for_what_refers_to_it_or_lives_under_it() {
    let w = World::new();
    w.put("Assistant", "by-ref", json!({"engineRef": {"name": "e"}}));
    w.wait_for(
        "Assistant",
        "by-ref",
        "WaitingForDependency",
        "spec.engineRef: SearchEngine or AiModeEngine e does not exist",
    );
    w.sync(
        "SearchEngine",
        "e",
        with(intranet(), json!({"deletionPolicy": "Delete"})),
    );
    w.wait("Assistant", "by-ref", "Synced");
    w.sync(
        "Agent",
        "by-id",
        with(agent("Helper"), json!({"engine": "e"})),
    );
    w.delete("SearchEngine", "e");
    assert_has(
        message(&w.wait("SearchEngine", "e", "WaitingForDependency")),
        &["Assistant", "/by-ref", "Agent", "/by-id"],
    );
    w.remove("Assistant", "by-ref");
    assert_eq!(w.google.ids("engines"), ["app", "e"]);
    w.remove("Agent", "by-id");
    w.await_gone("SearchEngine", "e");
    assert_eq!(w.google.ids("engines"), ["app"]);
}

#[test]
fn a_reference_into_another_location_or_to_two_kinds_is_refused() {
    let w = World::new();
    w.sync("DataStore", "d", json!({"location": "eu"}));
    w.put(
        "SearchEngine",
        "e",
        json!({"dataStoreRefs": [{"name": "d"}]}),
    );
    w.wait_for("SearchEngine", "e", "Invalid", "same project, location");
    w.sync("AiModeEngine", "e", json!({"id": "other"}));
    w.put("Assistant", "a", json!({"engineRef": {"name": "e"}}));
    w.wait_for("Assistant", "a", "Invalid", "Add kind");
    w.sync(
        "Assistant",
        "b",
        json!({"engineRef": {"name": "e", "kind": "AiModeEngine"}}),
    );
}

#[test]
fn a_data_store_waits_while_attached_and_while_being_deleted() {
    let w = World::new();
    w.google.set(json!({"dataStoreDeletionMs": 10_000}));
    w.sync("DataStore", "d", json!({"deletionPolicy": "Delete"}));
    w.engine("console", json!({"dataStoreIds": ["d"]}));
    w.delete("DataStore", "d");
    w.wait_for("DataStore", "d", "WaitingForDependency", "still associated");
    w.google.console(
        "DELETE",
        &format!("{COLLECTION}/engines/console"),
        Value::Null,
    );
    w.await_gone("DataStore", "d");
    w.put("DataStore", "d", json!({}));
    w.wait_for("DataStore", "d", "WaitingForDependency", "is being deleted");
    w.wait("DataStore", "d", "Synced");
    w.remove("DataStore", "d");
    assert_eq!(w.google.ids("dataStores"), ["d"]);
}

#[test]
fn a_prompt_follows_its_config_map_and_a_missing_key_clears_nothing() {
    let w = World::with(&["--interval=1h"]);
    let live = || w.google.get(ASSISTANT)["generationConfig"].clone();
    let from = json!({"additionalSystemInstructionFrom": {"configMapKeyRef": {"name": "prompts", "key": "system.md"}}});
    w.put_text(
        "ConfigMap",
        "prompts",
        json!({"system.md": "\u{feff}# One\n"}),
    );
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "generationConfig": {"systemInstruction": from}}),
    );
    assert_eq!(live(), instruction("# One\n"));
    w.put_text("ConfigMap", "prompts", json!({"system.md": "# Two\n"}));
    until("the edit rolls out", || live() == instruction("# Two\n"));
    let path = Cluster::path(&w.namespace, "ConfigMap", "prompts");
    for prompt in ["# Unseen\n", "# Two\n"] {
        let edit = json!({"data": {"system.md": prompt}});
        w.cluster.patch_unseen(&path, edit);
        until("an edit that the watch missed rolls out", || {
            live() == instruction(prompt)
        });
    }
    w.put_text("ConfigMap", "prompts", json!({"other.md": ""}));
    w.wait_for(
        "Assistant",
        "a",
        "WaitingForDependency",
        "ConfigMap prompts has no key \"system.md\"",
    );
    assert_eq!(live(), instruction("# Two\n"));
}

#[test]
fn a_secret_rotates_and_shows_nowhere() {
    let w = World::with(&["--log-level=debug"]);
    w.google.set(json!({"returnClientSecret": true}));
    let name = "projects/acme/locations/global/authorizations/auth";
    let live = || w.google.get(name)["serverSideOauth2"]["clientSecret"].clone();
    w.put("Authorization", "auth", authorization());
    w.wait_for(
        "Authorization",
        "auth",
        "WaitingForDependency",
        "Secret oauth does not exist",
    );
    w.put_text("Secret", "oauth", json!({"secret": "hush-one"}));
    w.wait("Authorization", "auth", "Synced");
    w.google
        .fault(json!({"method": "PATCH", "status": 400, "message": "Bad value hush-two."}));
    w.put_text("Secret", "oauth", json!({"secret": "hush-two"}));
    let mut shown = w
        .wait_for("Authorization", "auth", "Rejected", "Bad value (sensitive)")
        .to_string();
    let manifest = documents(&[object("Authorization", "auth", authorization())]);
    shown += &w
        .deop(
            &[
                "plan",
                "-f",
                "-",
                "--cluster",
                "-n",
                &w.namespace,
                "-o",
                "json",
            ],
            &manifest,
        )
        .expect(2)
        .out;
    assert_eq!(live(), "hush-one");
    w.google.clear_faults();
    w.wait("Authorization", "auth", "Synced");
    assert_eq!(live(), "hush-two");
    w.google.take();
    w.google.await_reads(2);
    assert_eq!(w.google.writes(), NO_WRITES);
    shown += &(w.deop(&["export", "--project", "acme"], "").expect(0).out
        + &w.get("Event", "").to_string()
        + &w.operator().log());
    assert!(
        !shown.contains("hush") && !shown.contains("aHVzaC"),
        "{shown}"
    );
    w.delete("Secret", "oauth");
    w.remove("Authorization", "auth");
    assert_eq!(w.google.writes(), ["DELETE auth"]);
}

#[test]
fn agents_show_their_deployment_and_those_of_one_display_name_stay_apart() {
    let w = World::new();
    w.google
        .set(json!({"agentDeployMs": 3000, "maxPageSize": 1}));
    w.google.fault(json!({"method": "POST", "loseReply": true}));
    ["a", "b", "c"]
        .iter()
        .for_each(|name| w.put("Agent", name, agent("Twin")));
    let deployed = |status: Value| {
        items(&status["conditions"])
            .iter()
            .find(|c| c["type"] == "Deployed")
            .map(|c| (c["status"].clone(), c["reason"].clone()))
    };
    assert_eq!(
        deployed(w.wait_for("Agent", "a", "Progressing", "DEPLOYING")),
        Some((json!("False"), json!("Deploying")))
    );
    let statuses = ["a", "b", "c"].map(|name| w.wait("Agent", name, "Synced"));
    let names: std::collections::HashSet<_> = statuses
        .iter()
        .map(|status| status["resourceName"].to_string())
        .collect();
    assert_eq!((names.len(), w.google.ids("agents").len()), (3, 3));
    assert_eq!(
        deployed(statuses[0].clone()),
        Some((json!("True"), json!("Enabled")))
    );

    let card = json!({"engine": "app", "displayName": "Twin", "description": "Helps.", "a2aAgentDefinition": {"jsonAgentCard": "{\"name\": \"x\"}"}});
    w.google.take();
    w.sync("Agent", "a", card);
    assert_eq!(
        w.google.take_writes()[0]["query"]["updateMask"],
        "a2aAgentDefinition,dialogflowAgentDefinition"
    );
}

#[test]
fn a_new_cluster_adopts_everything_and_sends_only_its_secrets_and_imports() {
    let mut lost = World::new();
    apply_examples(&lost);
    lost.operator = None;
    lost.google.take();
    let mut new = World::idle();
    new.start(&["--endpoint", &lost.google.endpoint()]);
    new.apply(&manifests("examples/gemini-enterprise"));
    new.apply(&manifests("examples/blended-ai-mode"));
    await_all_ready(&new);
    let writes = lost.google.take_writes();
    let paths = writes.iter().map(|call| text(&call["path"]));
    let (imports, paths): (Vec<_>, Vec<_>) = paths.partition(|it| it.ends_with(":import"));
    assert_eq!(imports.len(), 3);
    assert!(
        matches!(paths[..], [only] if only.contains("/authorizations/")),
        "{paths:?}"
    );
}

#[test]
fn the_grant_keeps_other_bindings_and_retries_when_aborted() {
    let w = World::new();
    let role = "roles/aiplatform.reasoningEngineServiceAgent";
    let others = json!([
        {"role": "roles/viewer", "members": ["group:all@example.com"]},
        {"role": role, "members": ["group:some@example.com"], "condition": {"title": "t", "expression": "false"}},
    ]);
    w.google.console(
        "POST",
        "projects/acme:setIamPolicy",
        json!({"policy": {"version": 3, "bindings": others, "auditConfigs": [{"service": "allServices"}]}}),
    );
    let policy = || {
        w.google.console(
            "POST",
            "projects/acme:getIamPolicy",
            json!({"options": {"requestedPolicyVersion": 3}}),
        )
    };
    w.google
        .fault(json!({"path": ":setIamPolicy", "hold": "before", "times": 1}));
    w.put(
        "ReasoningEngine",
        "r",
        json!({"location": "us-central1", "grantDiscoveryEngineAccess": true, "deletionPolicy": "Delete"}),
    );
    w.google.await_faults(1);
    let mut meanwhile = policy();
    meanwhile["bindings"][0]["members"] = json!(["group:new@example.com"]);
    w.google.console(
        "POST",
        "projects/acme:setIamPolicy",
        json!({"policy": meanwhile}),
    );
    w.google.clear_faults();
    let status = w.wait("ReasoningEngine", "r", "Synced");
    assert!(w.google.take().iter().any(|call| call["status"] == 409));
    let member = format!(
        "serviceAccount:service-{}@gcp-sa-discoveryengine.iam.gserviceaccount.com",
        text(&status["resourceName"]).split('/').nth(1).unwrap()
    );
    assert_eq!(
        policy()["bindings"],
        json!([meanwhile["bindings"][0], others[1], {"role": role, "members": [member]}])
    );
    w.remove("ReasoningEngine", "r");
    assert_eq!(w.google.take_writes()[0]["query"], json!({"force": "true"}));
    assert_eq!(policy()["bindings"], meanwhile["bindings"]);
    assert_eq!(policy()["auditConfigs"], meanwhile["auditConfigs"]);
}

#[test]
fn reasoning_engines_stay_within_their_write_quota() {
    let w = World::with(&["--rate-limit=100"]);
    (0..12).for_each(|n| {
        w.put(
            "ReasoningEngine",
            &format!("r{n}"),
            json!({"location": "us-central1"}),
        )
    });
    until("six are made", || {
        w.google.ids("reasoningEngines").len() >= 6
    });
    assert!(
        w.get("ReasoningEngine", "")
            .to_string()
            .contains("quota of writes")
    );
    assert!(w.google.take().iter().all(|call| call["status"] != 429));
}

#[test]
fn a_record_never_passes_to_another_resource() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({"deletionPolicy": "Orphan"}));
    w.sync(
        "Assistant",
        "a",
        json!({"engineRef": {"name": "e"}, "deletionPolicy": "Delete"}),
    );
    w.remove("AiModeEngine", "e");
    w.sync("SearchEngine", "e", json!({"id": "app"}));
    w.wait_for("Assistant", "a", "Invalid", "now leads to");
    w.remove("Assistant", "a");
    assert!(
        text(&w.google.take_writes().last().unwrap()["path"])
            .ends_with("engines/e/assistants/default_assistant")
    );

    // Someone deletes an agent and makes another of the same name.
    let name = w.sync("Agent", "x", agent("Helper"))["resourceName"].clone();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    let theirs = w.google.console(
        "POST",
        &format!("{ASSISTANT}/agents"),
        json!({"displayName": "Helper", "description": "d"}),
    );
    w.google.console("DELETE", text(&name), Value::Null);
    w.wait_for("Agent", "x", "Conflict", "Set spec.id");
    let status = w.sync(
        "Agent",
        "x",
        with(
            agent("Helper"),
            json!({"id": text(&theirs["name"]).rsplit('/').next()}),
        ),
    );
    assert_eq!(status["origin"], "Adopted");
}

#[test]
fn a_field_dropped_by_an_update_operation_is_named() {
    let w = World::new();
    w.sync("ReasoningEngine", "r", json!({"location": "us-central1"}));
    w.google
        .fault(json!({"method": "PATCH", "dropField": "description"}));
    w.put(
        "ReasoningEngine",
        "r",
        json!({"location": "us-central1", "description": "lost"}),
    );
    w.wait_for("ReasoningEngine", "r", "NotConverging", "description");
}
