//! Renames and moves, and deletions that would take other things along.

use crate::app::await_all_ready;
use crate::world::*;

const GRACE: &str = "--handover-grace=3s";

/// Both examples, as Kustomize renders them with a name prefix. Each cloud id is pinned, as the docs advise.
fn rendered(prefix: &str) -> String {
    let folder = scratch();
    let mut objects = Vec::new();
    for example in ["gemini-enterprise", "blended-ai-mode"] {
        let file = format!("examples/{example}/app.yaml");
        let read = SHARED.kubectl(
            &["label", "--local", "-f", &file, "app=renamed", "-o", "json"],
            "",
        );
        let stream = serde_json::Deserializer::from_str(&read.out).into_iter::<Value>();
        objects.extend(stream.map(Result::unwrap));
    }
    for object in &mut objects {
        let name = object["metadata"]["name"].clone();
        match text(&object["kind"]) {
            "DataStore" | "SearchEngine" | "AiModeEngine" | "Authorization" => {
                object["spec"]["id"] = name
            }
            "ReasoningEngine" => object["spec"]["displayName"] = name,
            _ => {}
        }
    }
    write(folder.path(), "app.yaml", documents(&objects));
    let references = root().join("integrations/kustomize/name-references.yaml");
    write(
        folder.path(),
        "references.yaml",
        std::fs::read(references).unwrap(),
    );
    let kustomization = json!({"namePrefix": prefix, "resources": ["app.yaml"], "configurations": ["references.yaml"]});
    write(
        folder.path(),
        "kustomization.yaml",
        kustomization.to_string(),
    );
    run(command("kustomize").arg("build").arg(folder.path()), "")
        .expect(0)
        .out
}

/// What each object owns, whatever it is called.
fn records(w: &World) -> Vec<String> {
    let all = w
        .kubectl(&["get", "deop", "-l", "app=renamed", "-o", "json"], "")
        .json();
    let record = |object: &Value| {
        let status = &object["status"];
        format!(
            "{} {} {}",
            status["resourceName"], status["origin"], status["ownedFields"]
        )
    };
    let mut records: Vec<_> = items(&all["items"]).iter().map(record).collect();
    records.sort();
    records
}

fn await_no_more_than(w: &World, count: usize) {
    until("the old objects are gone", || records(w).len() == count);
    await_all_ready(w);
}

fn only_reads(w: &World) {
    let calls = w.google.take();
    let costly = calls
        .iter()
        .filter(|call| call["method"] != "GET" && !text(&call["path"]).ends_with(":getIamPolicy"));
    assert_eq!(costly.map(Emulator::brief).collect::<Vec<_>>(), NO_WRITES);
}

#[test]
fn renaming_every_kind_in_either_order_changes_nothing_in_google() {
    let w = World::with(&["--interval=1h", "--handover-grace=8s"]);
    let [first, second, third] = ["one-", "two-", "three-"].map(rendered);
    w.kubectl(&["apply", "-f", "-"], &first).expect(0);
    await_all_ready(&w);
    let before = records(&w);
    assert_eq!(before.len(), 11);
    w.google.take();

    let plan = w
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
            &second,
        )
        .expect(0)
        .json();
    assert_eq!(plan["summary"]["move"], 22, "{plan:#}");
    let folder = scratch();
    let base = write(folder.path(), "base.yaml", &first);
    assert_has(
        &w.deop(
            &["plan", "-f", "-", "--base", base.to_str().unwrap()],
            &second,
        )
        .expect(0)
        .out,
        &["22 move"],
    );

    w.kubectl(&["apply", "-f", "-"], &second).expect(0);
    w.wait("DataStore", "two-hr-handbook", "Conflict");
    w.kubectl(&["delete", "--wait=false", "-f", "-"], &first)
        .expect(0);
    await_no_more_than(&w, before.len());
    assert_eq!(records(&w), before);

    w.kubectl(&["delete", "--wait=false", "-f", "-"], &second)
        .expect(0);
    w.kubectl(&["apply", "-f", "-"], &third).expect(0);
    await_no_more_than(&w, before.len());
    assert_eq!(records(&w), before);
    only_reads(&w);
    assert_has(&w.event("TookOver"), &["over from"]);
    let status = w.wait("Authorization", "three-calendar", "Synced");
    assert_has(
        message(&status),
        &["serverSideOauth2.clientSecret", "never sent"],
    );
}

#[test]
fn a_move_needs_a_grant_in_the_new_namespace_and_keeps_the_right_to_delete() {
    let (mut old, new) = (World::idle(), World::idle());
    let namespaces = format!("--namespace={},{}", old.namespace, new.namespace);
    old.start(&[&namespaces, "--require-project-access", GRACE]);
    let grant = |namespaces: &[&str]| {
        old.put(
            "ProjectAccess",
            &old.namespace,
            json!({"namespaces": namespaces}),
        )
    };
    grant(&[&old.namespace]);
    old.sync("AiModeEngine", "granted", json!({}));
    old.sync("AiModeEngine", "refused", json!({}));
    new.put("AiModeEngine", "refused", json!({}));
    new.wait("AiModeEngine", "refused", "PermissionDenied");
    old.remove("AiModeEngine", "refused");
    new.remove("AiModeEngine", "refused");
    assert_eq!(old.google.ids("engines"), ["app", "granted"]);

    grant(&[&old.namespace, &new.namespace]);
    old.google.take();
    old.delete("AiModeEngine", "granted");
    assert_eq!(
        new.sync("AiModeEngine", "granted", json!({}))["origin"],
        "Created"
    );
    old.await_gone("AiModeEngine", "granted");
    only_reads(&old);
    new.remove("AiModeEngine", "granted");
    assert_eq!(old.google.writes(), ["DELETE granted"]);
}

#[test]
fn a_new_agent_waits_for_the_prune_of_its_namesake() {
    let w = World::with(&["--handover-grace=20s"]);
    let name = w.sync("Agent", "old", agent("Helper"))["resourceName"].clone();
    w.google.take();
    w.put("Agent", "new", agent("Helper"));
    w.wait_for(
        "Agent",
        "new",
        "Progressing",
        "in case this object replaces",
    );
    w.remove("Agent", "old");
    assert_eq!(w.wait("Agent", "new", "Synced")["resourceName"], name);
    only_reads(&w);
}

#[test]
fn an_object_that_never_adopts_is_no_successor_and_a_delete_waits_out_the_grace() {
    let w = World::with(&[GRACE]);
    w.sync("AiModeEngine", "old", json!({"id": "e"}));
    w.put(
        "AiModeEngine",
        "new",
        json!({"id": "e", "adoptionPolicy": "Never"}),
    );
    w.google.take();
    let asked = std::time::Instant::now();
    w.remove("AiModeEngine", "old");
    assert!(asked.elapsed().as_secs() >= 3);
    w.wait("AiModeEngine", "new", "Synced");
    assert_eq!(w.google.writes(), ["DELETE e", "POST engines"]);
}

#[test]
fn an_engine_is_not_deleted_with_what_no_object_is_deleting() {
    let w = World::new();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    let engine = json!({"appType": "APP_TYPE_INTRANET"});
    let kept = with(
        agent("Kept"),
        json!({"engine": "e", "deletionPolicy": "Orphan"}),
    );
    w.sync("SearchEngine", "e", engine.clone());
    let orphan = w.sync("Agent", "kept", kept)["resourceName"].clone();
    let agents = format!("{}/agents", ASSISTANT.replace("app", "e"));
    let by_hand = w.google.console(
        "POST",
        &agents,
        json!({"displayName": "Mine", "description": "d"}),
    )["name"]
        .clone();
    let names = [text(&orphan), text(&by_hand)];
    let plan = || w.deop(&["plan", "-f", "-", "--cluster", "-n", &w.namespace], "");
    let blocked = plan().expect(1).out;
    assert_has(&blocked, &["DeletionBlocked", names[0], names[1]]);

    w.patch(
        "SearchEngine",
        "e",
        json!({"spec": {"deletionPolicy": "Delete"}}),
    );
    let allowed = plan().expect(2).out;
    assert_has(
        &allowed,
        &["e: delete", names[0], names[1], "It is deleted along with"],
    );
    w.patch(
        "SearchEngine",
        "e",
        json!({"spec": {"deletionPolicy": null}}),
    );

    w.google.take();
    w.delete("SearchEngine", "e");
    w.delete("Agent", "kept");
    let status = w.wait("SearchEngine", "e", "DeletionBlocked");
    assert_has(
        message(&status),
        &[
            names[0],
            names[1],
            "deletionPolicy: Delete",
            "deletionPolicy: Orphan",
        ],
    );
    assert!(!message(&status).contains("deep_research"));
    assert_has(
        &w.event("Orphaned"),
        &["Deleting what it lives under deletes it too"],
    );
    assert_eq!(w.google.writes(), NO_WRITES);
    w.patch(
        "SearchEngine",
        "e",
        json!({"spec": {"deletionPolicy": "Delete"}}),
    );
    w.await_gone("SearchEngine", "e");
    assert_has(&w.event("Deleted"), &names);
}

#[test]
fn an_assistant_is_not_deleted_with_its_agents_nor_when_they_cannot_be_listed() {
    let w = World::new();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    w.plain_engine("chat");
    w.sync("Assistant", "a", json!({"engine": "chat"}));
    let agents = format!("{}/agents", ASSISTANT.replace("app", "chat"));
    let by_hand = w.google.console(
        "POST",
        &agents,
        json!({"displayName": "Mine", "description": "d"}),
    );
    w.google.fault(json!({"path": "/agents", "status": 404}));
    w.delete("Assistant", "a");
    w.wait_for(
        "Assistant",
        "a",
        "Retrying",
        "Can't tell what would be deleted",
    );
    w.google.clear_faults();
    w.wait("Assistant", "a", "DeletionBlocked");
    w.google
        .console("DELETE", text(&by_hand["name"]), Value::Null);
    w.await_gone("Assistant", "a");
}

#[test]
fn plan_sees_that_a_delete_waits_for_a_child_named_by_id() {
    let w = World::new();
    w.sync("AiModeEngine", "e", json!({}));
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
    let runtime = json!({"location": "us-central1", "deletionPolicy": "Delete"});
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
