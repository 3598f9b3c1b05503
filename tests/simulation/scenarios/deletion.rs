//! What a deleted object does in Google, and what holds its deletion up.

use crate::cli::simulation::*;

fn filter(store: &str) -> Value {
    json!({"engine": "app", "filterAction": {"dataStore": store, "filter": "audience: ANY(\"all\")"}})
}

fn template() -> Value {
    json!({"location": "eu", "filterConfig": {"maliciousUriFilterSettings": {"filterEnforcement": "ENABLED"}}})
}

const TEMPLATE: &str = "projects/acme/locations/eu/templates/t";

fn screened() -> Value {
    json!({"customerPolicy": {"modelArmorConfig": {"userPromptTemplate": TEMPLATE}}})
}

#[test]
fn an_app_outlasts_its_objects_and_the_next_ones_adopt_it() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({}));
    w.sync("Assistant", "a", json!({"engine": "e"}));
    w.google.take();
    w.remove("Assistant", "a");
    w.remove("AiModeEngine", "e");
    assert_has(&w.event("Orphaned"), &["it holds data"]);
    let status = w.sync("AiModeEngine", "renamed", json!({"id": "e"}));
    assert_eq!(status["origin"], "Adopted");
    w.sync("Assistant", "renamed", json!({"engine": "e"}));
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn delete_takes_an_engine_with_all_that_it_holds_and_names_that() {
    let w = World::new();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    w.sync("SearchEngine", "e", deleting(intranet()));
    let agents = format!("{}/agents", ASSISTANT.replace("app", "e"));
    let fields = json!({"displayName": "Mine", "description": "d"});
    let by_hand = w.google.console("POST", &agents, fields);
    w.remove("SearchEngine", "e");
    assert_has(&w.event("Deleted"), &[text(&by_hand["name"])]);
    assert_eq!(w.google.ids("engines"), ["app"]);
}

#[test]
fn a_deletion_waits_for_what_any_manifest_names_in_any_project() {
    let w = World::with(&["--interval=1h"]);
    w.sync("ModelArmorTemplate", "t", deleting(template()));
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    let jira = w.sync("DataConnector", "jira", deleting(connector()));
    let unapplied = |spec| with(spec, json!({"suspend": true}));
    let elsewhere = with(screened(), json!({"project": "other", "engine": "e"}));
    w.put("Assistant", "a", unapplied(elsewhere));
    let stores = json!({"dataStoreIds": [jira["dataStores"][0]]});
    w.put("SearchEngine", "e", unapplied(stores));
    w.wait("SearchEngine", "e", "Suspended");
    w.google.take();
    for (kind, name, user) in [
        ("ModelArmorTemplate", "t", ("Assistant", "a")),
        ("DataConnector", "jira", ("SearchEngine", "e")),
    ] {
        w.delete(kind, name);
        w.wait_for(kind, name, "WaitingForDependency", user.0);
        assert_eq!(w.google.writes(), NO_WRITES);
        w.remove(user.0, user.1);
        w.await_gone(kind, name);
        assert_eq!(w.google.writes().len(), 1);
    }
}

#[test]
fn plan_sees_that_a_delete_waits_for_a_child_named_by_id() {
    let w = World::new();
    w.sync("AiModeEngine", "e", deleting(json!({})));
    w.sync("Assistant", "a", json!({"engine": "e"}));
    let head = object("Assistant", "a", json!({"engine": "e"})).to_string();
    let plan = w
        .deop(&["plan", "-f", "-", "--cluster", "-n", &w.namespace], &head)
        .expect(2);
    assert_has(&plan.out, &["e: delete", "still used by Assistant"]);
}

#[test]
fn a_resource_is_not_deleted_before_its_user_has_moved_on_in_google() {
    let w = World::with(&["--interval=1h"]);
    let runtime = deleting(json!({"location": "us-central1"}));
    let agent_on = |name: &str| {
        let definition =
            json!({"provisionedReasoningEngine": {"reasoningEngineRef": {"name": name}}});
        json!({"engine": "app", "description": "d", "adkAgentDefinition": definition})
    };
    w.sync("ReasoningEngine", "old", runtime.clone());
    w.sync("Agent", "a", agent_on("old"));
    w.put("Agent", "a", agent_on("new"));
    w.wait("Agent", "a", "WaitingForDependency");
    w.delete("ReasoningEngine", "old");
    w.wait_for(
        "ReasoningEngine",
        "old",
        "WaitingForDependency",
        "used by Agent",
    );
    w.google.take();
    w.sync("ReasoningEngine", "new", runtime);
    w.await_gone("ReasoningEngine", "old");
    let writes = w.google.take_writes();
    let methods: Vec<_> = writes.iter().map(|call| text(&call["method"])).collect();
    assert_eq!(methods, ["POST", "PATCH", "DELETE"]);
}

#[test]
fn a_template_is_left_for_an_assistant_that_was_left() {
    let w = World::new();
    w.sync("ModelArmorTemplate", "t", template());
    w.sync("Assistant", "a", with(screened(), json!({"engine": "app"})));
    w.google.take();
    w.remove("Assistant", "a");
    w.remove("ModelArmorTemplate", "t");
    assert_eq!(w.google.writes(), NO_WRITES);
    until("it says why", || {
        w.event("Orphaned").contains("still used by")
    });
}

#[test]
fn a_listed_control_is_taken_out_only_under_delete() {
    let w = World::new();
    let spec = filter(&w.data_store("docs", json!({})));
    w.sync("Control", "public-only", spec.clone());
    let config = format!("{APP}/servingConfigs/default_search");
    w.edit(&config, json!({"filterControlIds": ["public-only"]}));
    w.google.take();
    w.delete("Control", "public-only");
    w.wait_for(
        "Control",
        "public-only",
        "DeletionBlocked",
        "default_search",
    );
    assert_eq!(w.google.writes(), NO_WRITES);
    w.put("Control", "public-only", deleting(spec));
    w.await_gone("Control", "public-only");
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_search filterControlIds",
            "DELETE public-only"
        ]
    );
}

#[test]
fn deleting_the_objects_of_a_whole_app_ends_and_leaves_its_filter_in_force() {
    for engine in [
        json!({"engine": null, "engineRef": {"name": "app"}}),
        json!({"engine": "app"}),
    ] {
        let w = World::with(&["--interval=1h", "--handover-grace=3s"]);
        let control = with(filter(&w.data_store("docs", json!({}))), engine.clone());
        let config = json!({"id": "default_search", "filterControlRefs": [{"name": "c"}]});
        let all = documents(&[
            object("SearchEngine", "app", intranet()),
            object("Control", "c", control),
            object("ServingConfig", "s", with(config, engine)),
        ]);
        w.apply(&all);
        await_all_ready(&w);
        w.google.take();
        w.remove_all(&parse(&all));
        assert_eq!(w.google.writes(), NO_WRITES);
    }
}

#[test]
fn a_filter_stays_in_force_while_the_deletion_of_its_engine_is_held_up() {
    let w = World::with(&["--interval=1h"]);
    w.sync("SearchEngine", "app", deleting(intranet()));
    w.sync("Assistant", "a", json!({"engine": "app"}));
    w.sync("Control", "c", filter(&w.data_store("docs", json!({}))));
    let config = format!("{APP}/servingConfigs/default_search");
    w.edit(&config, json!({"filterControlIds": ["c"]}));
    w.google.take();
    w.delete("Control", "c");
    w.wait("Control", "c", "DeletionBlocked");
    w.delete("SearchEngine", "app");
    w.await_gone("Control", "c");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_deleted_object_that_is_suspended_keeps_what_it_uses() {
    let w = World::with(&["--interval=1h"]);
    w.sync("ModelArmorTemplate", "t", deleting(template()));
    let assistant = deleting(with(screened(), json!({"engine": "app"})));
    w.sync("Assistant", "a", assistant.clone());
    w.put("Assistant", "a", with(assistant, json!({"suspend": true})));
    w.delete("Assistant", "a");
    w.wait("Assistant", "a", "Suspended");
    w.delete("ModelArmorTemplate", "t");
    w.wait_for(
        "ModelArmorTemplate",
        "t",
        "WaitingForDependency",
        "Assistant",
    );
}

#[test]
fn a_template_is_left_if_its_users_may_not_be_listed() {
    let w = World::new();
    w.sync("ModelArmorTemplate", "t", template());
    w.google.fault(json!({"path": "/engines", "status": 403}));
    w.google.take();
    w.remove("ModelArmorTemplate", "t");
    assert_has(&w.event("Orphaned"), &["may not list"]);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn what_lived_under_an_engine_comes_back_with_it() {
    let w = World::with(&["--interval=1h"]);
    let engine = w.sync("SearchEngine", "e", intranet())["resourceName"].take();
    w.sync("Agent", "a", with(agent("Helper"), json!({"engine": "e"})));
    w.google.console("DELETE", text(&engine), Value::Null);
    assert!(w.google.ids("agents").is_empty());
    w.request_reconcile("SearchEngine", "e");
    until("the agent is back", || w.google.ids("agents").len() == 1);
}

#[test]
fn a_default_key_is_unset_and_deleted_once_it_protects_nothing() {
    let w = World::new();
    let key = "projects/acme/locations/eu/keyRings/r/cryptoKeys/k";
    w.sync(
        "CmekConfig",
        "key",
        deleting(json!({"location": "eu", "kmsKey": key})),
    );
    let store = w.sync("DataStore", "d", json!({"location": "eu"}))["resourceName"].take();
    w.remove("DataStore", "d");
    w.google.take();
    w.delete("CmekConfig", "key");
    w.wait_for("CmekConfig", "key", "DeletionBlocked", text(&store));
    assert_eq!(w.google.writes(), NO_WRITES);
    w.google.console("DELETE", text(&store), Value::Null);
    w.await_gone("CmekConfig", "key");
    assert_eq!(w.google.writes(), ["PATCH key", "DELETE key"]);
}

#[test]
fn a_store_that_was_deleted_in_the_console_comes_back_with_a_warning() {
    let w = World::new();
    w.google.set(json!({"dataStoreDeletionMs": 0}));
    let name = w.sync("DataStore", "d", json!({}))["resourceName"].take();
    w.google.console("DELETE", text(&name), Value::Null);
    let status = w.wait_for("DataStore", "d", "Synced", "what it held is gone");
    assert!(status["dataLostAt"].is_string());
    assert_has(&w.event("Recreated"), &["made again empty"]);
    let events = w.get("Event", "");
    let is_the_warning = |it: &Value| it["type"] == "Warning" && it["reason"] == "Recreated";
    assert!(items(&events["items"]).iter().any(is_the_warning));
}
