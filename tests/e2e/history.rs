//! `deop history`, and the ControllerRevisions behind it.

mod lifetime;
#[path = "../shared/history.rs"]
mod reading;

use crate::world::*;
use reading::*;

#[test]
fn history_tells_each_change_and_gives_a_manifest_that_goes_back() {
    let w = World::new();
    w.plain_engine("chat");
    let name = format!("{COLLECTION}/engines/chat/assistants/default_assistant");
    w.put_text("ConfigMap", "prompt", json!({"prompt": GOOD}));
    let linked = with(
        with(checked("", "Rollback"), prompt_from("prompt")),
        json!({"engine": "chat"}),
    );
    w.sync("Assistant", "a", linked);
    await_history(&w, "assistant/a", &["1 Create Passed"]);
    assert_has(
        &history(&w, "assistant/a", &["--revision=1"]).expect(0).out,
        &[GOOD],
    );
    assert!(stored(&w).is_empty(), "a first create costs no write");

    let patch = json!({"data": {"prompt": "Do say please."}}).to_string();
    // Kubernetes dates an edit to the second.
    let edited =
        || text(&w.get("ConfigMap", "prompt")["metadata"]["managedFields"][0]["time"]).to_owned();
    let created = w.get("Assistant", "a")["metadata"]["creationTimestamp"].take();
    until("a later second", || {
        w.put_text(
            "ConfigMap",
            "prompt",
            json!({"prompt": GOOD, "other": fastrand::u64(..).to_string()}),
        );
        *edited() > *text(&created)
    });
    w.kubectl(
        &[
            "patch",
            "configmap",
            "prompt",
            "--field-manager=pipeline",
            "-p",
            &patch,
        ],
        "",
    )
    .expect(0);
    await_history(&w, "assistant/a", &["1 Create Passed", "2 Edit Passed"]);
    w.edit(
        &name,
        json!({"generationConfig": instruction("A hotfix\u{1b}[2J")}),
    );
    await_history(
        &w,
        "assistant/a",
        &["1 Create Passed", "2 Edit Passed", "3 DriftRepair Passed"],
    );
    w.put_text("ConfigMap", "prompt", json!({"prompt": BAD}));
    let expected = [
        "1 Create Passed",
        "2 Edit Passed",
        "3 DriftRepair Passed",
        "4 Edit Failed",
        "5 Rollback",
    ];
    let all = await_history(&w, "assistant/a", &expected);
    assert!(all[1]["actor"].is_string() && all[2]["actor"].is_null());
    assert_eq!(all[4]["actor"], "deop");
    assert_has(
        &history(&w, "assistant/a", &["--diff"]).expect(0).out,
        &["DriftRepair", "A hotfix\\u001b"],
    );

    let manifest = |flag: &str| history(&w, "assistant/a", &[flag]).expect(0).out;
    assert_has(
        &manifest(&format!("--at={}", text(&all[3]["time"]))),
        &[BAD],
    );
    assert_has(&manifest("--at=0s"), &["Do say please."]);
    assert_has(
        &history(&w, "assistant/a", &["--at=2020-01-01"])
            .expect(1)
            .err,
        &["revisions 1 to 5"],
    );
    let first = manifest("--revision=1");
    w.deop(&["validate", "-f", "-"], &first).expect(0);
    w.kubectl(&["replace", "-f", "-"], &first).expect(0);
    w.wait("Assistant", "a", "Synced");
    assert_eq!(w.google.get(&name)["generationConfig"], instruction(GOOD));
}

#[test]
fn no_parameter_of_a_connector_is_kept_or_shown_from_an_older_revision() {
    let w = World::with(&["--interval=1h"]);
    w.google
        .set(json!({"returnConnectorParams": true, "unlistedConnectorMasks": true}));
    let spec = |secret: &str| {
        let params = json!({"token": secret});
        json!({
            "dataSource": "jira",
            "refreshInterval": "86400s",
            "entities": [{"entityName": "issue", "params": params}],
            "destinationConfigs": [{"key": "url", "params": params}],
            "federatedConfig": {"additionalParams": params, "authParams": params},
            "extraFields": {"authProvider": "hush"},
        })
    };
    let assert_hidden = || {
        for flag in ["--output=json", "--diff", "--revision=1"] {
            let shown = history(&w, "dataconnector/c", &[flag]).expect(0).out;
            assert!(!shown.contains("hush"), "{shown}");
        }
    };
    w.sync("DataConnector", "c", spec("hush-one"));
    assert_hidden();
    w.sync("DataConnector", "c", spec("hush-two"));
    // federatedConfig goes in a write of its own.
    let revisions = ["1 Create", "2 Edit", "3 Edit"];
    let all = await_history(&w, "dataconnector/c", &revisions);
    assert_eq!(all[1]["spec"]["entities"], json!([{"entityName": "issue"}]));
    assert!(!json!(stored(&w)).to_string().contains("hush"));

    // Release e6161f6 kept all of these.
    let mut old = stored(&w).remove(0);
    w.delete("ControllerRevision", text(&old["metadata"]["name"]));
    let change = |path: &str| json!({"path": path, "old": "hush-old", "new": "hush-new", "sensitive": false});
    let paths = [
        "entities",
        "destinationConfigs",
        "federatedConfig.additionalParams",
        "extraFields.jsonParams",
    ];
    old["data"]["fields"] = paths.into_iter().map(change).collect();
    old["data"]["spec"] = spec("hush-one");
    old["metadata"]["resourceVersion"].take();
    let all = Cluster::path(&w.namespace, "ControllerRevision", "");
    assert_eq!(w.cluster.call("POST", &all, &old).0, 201);
    let all = await_history(&w, "dataconnector/c", &revisions);
    assert_eq!(items(&all[0]["fields"]).len(), paths.len());
    assert_hidden();
}

#[test]
fn history_that_cannot_be_stored_holds_up_no_rollback() {
    let w = World::new();
    // With no controller to count, a quota refuses all that it covers.
    let hard = json!({"count/controllerrevisions.apps": "0"});
    let quota = json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "none"}, "spec": {"hard": hard}});
    w.apply(&quota.to_string());
    let status = json!({"status": {"hard": hard, "used": hard}}).to_string();
    w.kubectl(
        &[
            "patch",
            "quota",
            "none",
            "--subresource=status",
            "-p",
            &status,
        ],
        "",
    )
    .expect(0);
    w.sync("Assistant", "a", checked(GOOD, "Rollback"));
    w.put("Assistant", "a", checked(BAD, "Rollback"));
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "values are restored",
    );
    assert_eq!(live_prompt(&w), instruction(GOOD));
    w.operator().await_log("was not written");
}

#[test]
fn a_revision_with_markup_takes_its_verdict_and_outlives_its_object() {
    let w = World::with(&["--interval=1h"]);
    let check = json!({"name": "c", "query": "What is new?", "expect": {"notContains": ["guess"]}});
    let prompt = instruction("Answer in <b>bold</b> & \u{2028} briefly.");
    let spec = json!({"engine": "app", "generationConfig": prompt, "verify": {"checks": [check]}});
    w.sync("Assistant", "a", spec.clone());
    await_history(&w, "assistant/a", &["1 Adopt", "2 Edit Passed"]);

    // Format 2 stored such data without escapes.
    let mut revision = stored(&w).pop().unwrap();
    let all = format!(
        "/apis/apps/v1/namespaces/{}/controllerrevisions",
        w.namespace
    );
    let path = format!("{all}/{}", text(&revision["metadata"]["name"]));
    assert_eq!(w.cluster.call("DELETE", &path, &Value::Null).0, 200);
    revision["metadata"]["resourceVersion"].take();
    assert_eq!(w.cluster.call("POST", &all, &revision).0, 201);

    w.kubectl(&["delete", "assistant", "a"], "").expect(0);
    until("all revisions are left", || {
        let is_left = |it: &&Value| it["metadata"]["labels"]["deop.dev/left-resource"].is_string();
        stored(&w).iter().filter(is_left).count() == 3
    });
    w.sync("Assistant", "b", spec);
    await_history(
        &w,
        "assistant/b",
        &["1 Adopt", "2 Edit Passed", "3 Deletion"],
    );
}
