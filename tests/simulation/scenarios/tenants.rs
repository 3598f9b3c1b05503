//! ProjectAccess.

use crate::cli::simulation::*;

fn grant(w: &World, spec: Value) {
    w.put("ProjectAccess", &w.namespace, spec);
}

#[test]
fn a_namespace_reaches_only_what_it_is_granted_and_as_whom() {
    let w = World::with(&["--require-project-access", "--interval=1h"]);
    w.put("AiModeEngine", "e", json!({}));
    w.put(
        "AiModeEngine",
        "elsewhere",
        json!({"project": "other", "managementPolicy": "Observe"}),
    );
    w.wait_for(
        "AiModeEngine",
        "e",
        "PermissionDenied",
        "No ProjectAccess lets namespace",
    );
    let selector = json!({"matchLabels": {"team": w.namespace}});
    grant(
        &w,
        json!({"namespaceSelector": selector, "impersonate": "tenant@acme.iam.gserviceaccount.com", "quotaProject": "billing"}),
    );
    w.put(
        "AiModeEngine",
        "e",
        json!({"displayName": "Edited", "deletionPolicy": "Delete"}),
    );
    w.wait("AiModeEngine", "e", "PermissionDenied");
    assert_eq!(w.google.take(), [Value::Null; 0]);

    w.patch(
        "Namespace",
        &w.namespace,
        json!({"metadata": {"labels": {"team": w.namespace}}}),
    );
    w.wait("AiModeEngine", "e", "Synced");
    let calls = w.google.take();
    assert_eq!(
        calls[0]["path"],
        "projects/-/serviceAccounts/tenant@acme.iam.gserviceaccount.com:generateAccessToken"
    );
    assert!(calls[1..].iter().all(|call| call["token"].is_string()
        && call["quotaProject"] == "billing"
        && text(&call["path"]).contains("/engines")));
    w.wait("AiModeEngine", "elsewhere", "PermissionDenied");

    w.remove("ProjectAccess", &w.namespace);
    w.wait("AiModeEngine", "e", "PermissionDenied");
    w.delete("AiModeEngine", "e");
    w.wait_for("AiModeEngine", "e", "PermissionDenied", "Deletion waits");
    assert_eq!(w.google.take(), [Value::Null; 0]);
    grant(&w, json!({"namespaces": [w.namespace]}));
    w.await_gone("AiModeEngine", "e");
    assert_eq!(w.google.writes(), ["DELETE e"]);
}

#[test]
fn a_forged_status_reaches_no_other_project() {
    let mut w = World::idle();
    grant(&w, json!({"project": "mine", "namespaces": [w.namespace]}));
    let victim = w.google.console(
        "POST",
        &format!("{ASSISTANT}/agents"),
        json!({"displayName": "Victim", "description": "d"}),
    );
    let operation = json!({"name": format!("{COLLECTION}/operations/x"), "action": "Delete"});
    let intent =
        json!({"time": "2020-01-01T00:00:00Z", "parent": ASSISTANT, "displayName": "Victim"});
    let forged = [
        json!({"origin": "Created", "resourceName": victim["name"], "pendingOperation": operation}),
        json!({"pendingCreate": intent}),
    ];
    for (index, status) in forged.iter().enumerate() {
        for name in [format!("kept-{index}"), format!("deleted-{index}")] {
            let mut spec = with(agent("Victim"), json!({"project": "mine"}));
            spec["dialogflowAgentDefinition"]["dialogflowAgent"] =
                json!("projects/mine/locations/global/agents/flow");
            if name.starts_with("deleted") {
                spec.as_object_mut().unwrap().shift_remove("engine");
                spec["assistantRef"] = json!({"name": "absent"});
            }
            w.put("Agent", &name, spec);
            w.patch(
                "Agent",
                &name,
                json!({"metadata": {"finalizers": ["deop.dev/finalizer"]}}),
            );
            w.patch(
                "Agent",
                &format!("{name}/status"),
                json!({"status": status}),
            );
        }
        w.delete("Agent", &format!("deleted-{index}"));
    }
    w.start(&["--require-project-access"]);
    w.await_gone("Agent", "deleted-0");
    w.await_gone("Agent", "deleted-1");
    w.wait("Agent", "kept-1", "WaitingForDependency");
    let calls = w.google.take();
    assert!(
        calls.len() > 3
            && calls
                .iter()
                .all(|call| text(&call["path"]).starts_with("projects/mine")),
        "{calls:?}"
    );
    assert_eq!(w.google.ids("agents").len(), 1);
}

#[test]
fn a_404_from_the_token_server_is_not_an_absent_resource() {
    let mut w = World::new();
    let name = w.sync("Agent", "a", agent("Helper"))["resourceName"].clone();
    w.google
        .fault(json!({"path": ":generateAccessToken", "status": 404}));
    w.start(&["--impersonate-service-account=gone@acme.iam.gserviceaccount.com"]);
    assert_eq!(
        w.wait("Agent", "a", "PermissionDenied")["resourceName"],
        name
    );
    w.delete("Agent", "a");
    w.wait_for("Agent", "a", "PermissionDenied", "Deletion waits");
}

/// The test's namespace has made an engine, and then lost its ProjectAccess to the namespace that is returned.
fn after_a_move_of_the_grant(w: &mut World) -> String {
    let other = w.cluster.new_namespace();
    let namespaces = format!("--namespace={},{other}", w.namespace);
    w.start(&["--require-project-access", &namespaces]);
    grant(w, json!({"namespaces": [w.namespace]}));
    w.sync("AiModeEngine", "e", json!({}));
    grant(w, json!({"namespaces": [other]}));
    w.wait("AiModeEngine", "e", "PermissionDenied");
    other
}

#[test]
fn a_project_access_that_comes_back_gives_no_right_to_what_another_has_adopted() {
    let mut w = World::idle();
    let other = after_a_move_of_the_grant(&mut w);
    let first = std::mem::replace(&mut w.namespace, other.clone());
    assert_eq!(w.sync("AiModeEngine", "e", json!({}))["origin"], "Adopted");
    w.namespace = first;
    w.delete("AiModeEngine", "e");
    w.google.take();
    grant(&w, json!({"namespaces": [w.namespace, other]}));
    w.await_gone("AiModeEngine", "e");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn orphan_lets_an_object_with_no_grant_go_while_its_successor_is_held_up() {
    let mut w = World::idle();
    let other = after_a_move_of_the_grant(&mut w);
    let first = std::mem::replace(&mut w.namespace, other);
    w.put(
        "AiModeEngine",
        "e",
        json!({"dataStoreRefs": [{"name": "absent"}]}),
    );
    w.wait("AiModeEngine", "e", "WaitingForDependency");
    w.namespace = first;
    w.put("AiModeEngine", "e", json!({"deletionPolicy": "Orphan"}));
    w.remove("AiModeEngine", "e");
}

#[test]
fn a_grant_covers_its_project_under_the_id_and_the_number() {
    let mut w = World::idle();
    let number: u64 = text(&w.google.get(APP)["name"])
        .split('/')
        .nth(1)
        .unwrap()
        .parse()
        .unwrap();
    for (name, granted, written) in [
        ("by-number", json!("acme"), json!(number)),
        ("by-id", json!(number), json!("acme")),
    ] {
        grant(&w, json!({"project": granted, "namespaces": [w.namespace]}));
        w.start(&["--require-project-access", "--interval=1h"]);
        w.sync("AiModeEngine", name, json!({"project": written}));
    }
    w.google.take();
    for project in [json!(number + 1), json!("other")] {
        w.put("DataStore", "elsewhere", json!({"project": project}));
        w.wait("DataStore", "elsewhere", "PermissionDenied");
        w.remove("DataStore", "elsewhere");
    }
    assert!(
        w.google
            .take()
            .iter()
            .all(|call| text(&call["path"]).contains("/engines/by-"))
    );
}

#[test]
fn ids_and_kinds_keep_two_teams_of_one_project_apart() {
    let w = World::with(&["--require-project-access", "--interval=1h"]);
    w.data_store("it-wiki", json!({}));
    let kinds = ["SearchEngine", "IamGrant", "ReasoningEngine"];
    grant(
        &w,
        json!({"namespaces": [w.namespace], "ids": ["hr-*"], "kinds": kinds}),
    );
    let admin = |engine| json!({"engine": engine, "role": "roles/discoveryengine.admin", "members": ["user:a@example.com"]});
    let attaching = with(intranet(), json!({"dataStoreIds": ["it-wiki"]}));
    for (kind, name, spec, words) in [
        ("IamGrant", "hr-admin", admin("app"), "the id app"),
        ("DataStore", "hr-docs", json!({}), "the kind DataStore"),
        ("SearchEngine", "hr-app", attaching, "dataStores/it-wiki"),
        (
            "ReasoningEngine",
            "hr-theirs",
            json!({"location": "us-central1", "id": "7"}),
            "the id 7",
        ),
    ] {
        w.put(kind, name, spec);
        w.wait_for(kind, name, "PermissionDenied", words);
    }
    assert_eq!(w.google.take(), [Value::Null; 0]);
    w.sync("SearchEngine", "hr-app", intranet());
    w.sync("IamGrant", "own", admin("hr-app"));
    w.sync(
        "ReasoningEngine",
        "hr-sessions",
        json!({"location": "us-central1"}),
    );
}

#[test]
fn a_name_inside_a_value_needs_a_grant_for_its_project() {
    let w = World::with(&["--require-project-access", "--interval=1h"]);
    grant(&w, json!({"namespaces": [w.namespace]}));
    let flow = json!({"dialogflowAgent": "projects/other/locations/global/agents/flow"});
    w.put(
        "Agent",
        "a",
        with(agent("A"), json!({"dialogflowAgentDefinition": flow})),
    );
    w.wait_for("Agent", "a", "PermissionDenied", "projects/other");
    w.put_text(
        "Secret",
        "oauth",
        json!({"secret": "projects/other/secrets/hush/versions/1"}),
    );
    w.put("DataConnector", "jira", connector());
    assert!(!message(&w.wait("DataConnector", "jira", "PermissionDenied")).contains("hush"));
    assert_eq!(w.google.take(), [Value::Null; 0]);

    let naming = json!({"project": "other", "namespaces": [w.namespace], "kinds": []});
    w.put("ProjectAccess", &format!("{}-other", w.namespace), naming);
    w.wait("Agent", "a", "Synced");
    w.put("AiModeEngine", "e", json!({"project": "other"}));
    w.wait("AiModeEngine", "e", "PermissionDenied");
}
