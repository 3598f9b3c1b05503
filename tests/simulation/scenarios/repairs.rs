//! Which fields a repair restores, and which it leaves alone.

use crate::cli::simulation::*;

#[test]
fn keys_that_others_add_inside_an_extra_field_survive() {
    let w = World::new();
    w.google.set(json!({"reasoningEngineWritesPerMinute": 0}));
    let spec = |extra| json!({"location": "us-central1", "extraFields": extra});
    let instances = |count| spec(json!({"spec": {"deploymentSpec": {"minInstances": count}}}));
    let name = w.sync("ReasoningEngine", "r", instances(1))["resourceName"].clone();
    let live = || w.google.get(text(&name))["spec"].clone();
    let package = json!({"packageSpec": {"pickleObjectGcsUri": "gs://bucket/agent"}});
    w.edit(text(&name), json!({"spec": with(live(), package.clone())}));
    w.sync("ReasoningEngine", "r", instances(2));
    assert_eq!(
        live(),
        with(
            package.clone(),
            json!({"deploymentSpec": {"minInstances": 2}})
        )
    );
    w.sync("ReasoningEngine", "r", json!({"location": "us-central1"}));
    assert_eq!(live(), package);
}

#[test]
fn a_data_stores_key_is_read_back() {
    let w = World::new();
    let spec = json!({"kmsKeyName": "projects/acme/locations/us/keyRings/r/cryptoKeys/k"});
    w.sync("DataStore", "with-key", spec.clone());
    let bare = json!({"displayName": "d", "industryVertical": "GENERIC"});
    w.google.console(
        "POST",
        &format!("{COLLECTION}/dataStores?dataStoreId=bare"),
        bare,
    );
    w.put("DataStore", "bare", spec);
    w.wait_for("DataStore", "bare", "ImmutableField", "kmsKeyName");
}

#[test]
fn what_an_adoption_never_sent_is_named_and_never_cleared() {
    let w = World::new();
    let theirs = json!({"bannedPhrases": [{"phrase": "console"}]});
    w.edit(ASSISTANT, json!({"customerPolicy": theirs}));
    let policy = |phrase| json!({"customerPolicy": {"bannedPhrases": [{"phrase": phrase}]}});
    let ignoring = json!({"engine": "app", "ignoreDrift": ["customerPolicy"]});
    let manifest = object("Assistant", "a", with(ignoring.clone(), policy("git"))).to_string();
    let named = ["customerPolicy.bannedPhrases", "never sent"];
    for earlier in [&["--cluster"][..], &[]] {
        let plan = w.deop(
            &[&["plan", "-f", "-", "-n", &w.namespace], earlier].concat(),
            &manifest,
        );
        assert_has(&plan.expect(0).out, &named);
    }
    let status = w.sync("Assistant", "a", with(ignoring.clone(), policy("git")));
    assert_eq!(status["neverSent"], json!([named[0]]));
    assert_has(message(&status), &named);
    w.sync("Assistant", "a", ignoring.clone());
    assert_eq!(w.google.writes(), NO_WRITES);
    assert!(w.sync("Assistant", "a", with(ignoring, policy("edited")))["neverSent"].is_null());
    assert_eq!(w.google.writes().len(), 1);
}

#[test]
fn applied_values_are_repaired_whatever_holds_up_the_manifest() {
    let w = World::new();
    w.put_text("ConfigMap", "prompts", json!({"prompt": "Be brief."}));
    let policy = json!({"bannedPhrases": [{"phrase": "falcon"}]});
    let spec = json!({"engine": "app", "customerPolicy": policy, "generationConfig": prompt_from("prompts")["generationConfig"]});
    w.sync("Assistant", "a", spec.clone());
    for (edit, reason) in [
        (
            json!({"generationConfig": prompt_from("absent")["generationConfig"]}),
            "WaitingForDependency",
        ),
        (json!({"extraFields": {"not_camel": 1}}), "Invalid"),
        (json!({"extraFields": {"unknown": 1}}), "Rejected"),
    ] {
        w.put(
            "Assistant",
            "a",
            with(with(spec.clone(), edit), json!({"description": "waits"})),
        );
        w.wait("Assistant", "a", reason);
        w.edit(ASSISTANT, json!({"customerPolicy": {}}));
        until(reason, || {
            w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"] == policy["bannedPhrases"]
        });
        w.wait("Assistant", "a", reason);
        let live = w.google.get(ASSISTANT);
        assert_eq!(
            (&live["generationConfig"], &live["description"]),
            (&instruction("Be brief."), &Value::Null)
        );
    }

    w.sync("DataStore", "d", json!({"displayName": "Wanted"}));
    w.put(
        "DataStore",
        "d",
        json!({"displayName": "Wanted", "aclEnabled": true}),
    );
    w.wait("DataStore", "d", "ImmutableField");
    let store = format!("{COLLECTION}/dataStores/d");
    w.edit(&store, json!({"displayName": "Drifted"}));
    until("the name is repaired", || {
        w.google.get(&store)["displayName"] == "Wanted"
    });
}

#[test]
fn a_repair_never_goes_without_the_secret_under_its_mask() {
    let w = World::new();
    w.google.set(json!({"returnClientSecret": true}));
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    w.sync(
        "Authorization",
        "auth",
        with(authorization(), json!({"displayName": "Wanted"})),
    );
    w.delete("Secret", "oauth");
    w.wait("Authorization", "auth", "WaitingForDependency");
    let name = "projects/acme/locations/global/authorizations/auth";
    let client = with(
        w.google.get(name)["serverSideOauth2"].clone(),
        json!({"clientId": "drifted"}),
    );
    w.google.take();
    w.edit(
        name,
        json!({"displayName": "Drifted", "serverSideOauth2": client}),
    );
    until("the name is repaired", || {
        w.google.get(name)["displayName"] == "Wanted"
    });
    assert_eq!(w.google.writes(), ["PATCH auth displayName"]);
}
