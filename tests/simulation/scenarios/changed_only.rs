//! `deop plan --changed-only` reads only what a change can affect, and plans the same writes as a whole plan.

use std::collections::BTreeSet;

use crate::cli::simulation::*;

fn prompts(text: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "prompts"}, "data": {"prompt": text}})
}

/// Three apps. The assistant of `b` takes its prompt from a ConfigMap, and `c` has a control.
fn base() -> Vec<Value> {
    let source = json!({"configMapKeyRef": {"name": "prompts", "key": "prompt"}});
    let shared = json!({"systemInstruction": {"additionalSystemInstructionFrom": source}});
    let mut objects = vec![prompts("Be brief.")];
    for (app, generation) in [
        ("a", instruction("Be kind.")),
        ("b", shared),
        ("c", instruction("Be kind.")),
    ] {
        objects.push(object(
            "SearchEngine",
            app,
            with(intranet(), json!({"id": app})),
        ));
        objects.push(object(
            "Assistant",
            app,
            json!({"engineRef": {"name": app}, "generationConfig": generation}),
        ));
    }
    objects.push(object(
        "Control",
        "words",
        json!({"id": "words", "engine": "c", "synonymsAction": {"synonyms": ["leave", "holiday"]}}),
    ));
    objects
}

fn find<'a>(objects: &'a mut [Value], kind: &str, name: &str) -> &'a mut Value {
    objects
        .iter_mut()
        .find(|it| it["kind"] == kind && it["metadata"]["name"] == name)
        .unwrap()
}

/// Plans an edit both ways. Returns the apps that the narrow plan read.
#[track_caller]
fn apps_read(w: &World, edit: impl FnOnce(&mut Vec<Value>)) -> String {
    apps_read_from(w, base(), edit)
}

#[track_caller]
fn apps_read_from(
    w: &World,
    mut objects: Vec<Value>,
    edit: impl FnOnce(&mut Vec<Value>),
) -> String {
    let folder = scratch();
    let earlier = write(folder.path(), "base.yaml", documents(&objects));
    edit(&mut objects);
    let plan = |flags: &[&str]| {
        w.google.take();
        let args = [
            "plan",
            "-f",
            "-",
            "-o",
            "json",
            "--base",
            earlier.to_str().unwrap(),
        ];
        let output = w.deop(&[&args, flags].concat(), &documents(&objects));
        let mut planned = items(&output.json()["objects"]).to_vec();
        planned.retain(|item| item["action"] != "noChange");
        (output.code, planned)
    };
    let whole = plan(&[]);
    assert_eq!(plan(&["--changed-only"]), whole);
    let calls = w.google.take();
    let apps = calls.iter().filter_map(|call| {
        text(&call["path"])
            .split("/engines/")
            .nth(1)?
            .split(['/', ':'])
            .next()
    });
    apps.collect::<BTreeSet<_>>().into_iter().collect()
}

#[test]
fn it_reads_only_what_changed_and_what_that_affects() {
    let mut w = World::new();
    w.apply(&documents(&base()));
    await_all_ready(&w);
    w.operator = None;

    assert_eq!(apps_read(&w, |_| {}), "");
    assert_eq!(
        apps_read(
            &w,
            |all| find(all, "Assistant", "a")["spec"]["description"] = json!("New")
        ),
        "a"
    );
    assert_eq!(apps_read(&w, |all| all[0] = prompts("Be long.")), "b");
    assert_eq!(
        apps_read(&w, |all| all.retain(|it| it["kind"] != "Control")),
        "c"
    );
    assert_eq!(
        apps_read(
            &w,
            |all| find(all, "Control", "words")["metadata"]["name"] = json!("renamed")
        ),
        "c"
    );
    // The control names its engine by id, so no reference leads to it.
    assert_eq!(
        apps_read(&w, |all| all.retain(|it| it["metadata"]["name"] != "c")),
        "c"
    );
    let rival = object(
        "Assistant",
        "rival",
        json!({"engine": "a", "description": "Mine"}),
    );
    assert_eq!(apps_read(&w, |all| all.push(rival)), "a");
    let floor = json!({"customerPolicy": {"bannedPhrases": [{"phrase": "falcon"}]}});
    let guardrail = object(
        "Guardrail",
        "g",
        json!({"action": "Enforce", "projects": ["acme"], "assistant": floor}),
    );
    assert_eq!(apps_read(&w, |all| all.push(guardrail)), "aappbc");
}

#[test]
fn it_finds_what_no_reference_leads_to() {
    let mut w = World::new();
    let role = "roles/discoveryengine.agentspaceUser";
    let grant = |name| {
        object(
            "IamGrant",
            name,
            json!({"engine": "app", "role": role, "members": ["user:a@example.com"]}),
        )
    };
    let mut live = vec![
        grant("one"),
        grant("two"),
        object("Agent", "by-title", agent("Helper")),
    ];
    w.apply(&documents(&live));
    await_all_ready(&w);
    w.operator = None;
    assert_eq!(
        apps_read_from(&w, live.clone(), |all| drop(all.remove(0))),
        "app"
    );
    let by_id = with(agent("Renamed"), json!({"id": w.google.ids("agents")[0]}));
    live.push(object("Agent", "by-id", by_id));
    assert_eq!(apps_read_from(&w, live, |all| drop(all.remove(2))), "app");

    let waiting = vec![
        object(
            "SearchEngine",
            "new",
            with(intranet(), json!({"suspend": true})),
        ),
        object(
            "Agent",
            "a",
            with(agent("Helper"), json!({"engine": "new"})),
        ),
    ];
    apps_read_from(&w, waiting, |all| all[0]["spec"]["suspend"] = json!(false));

    let engine = object(
        "SearchEngine",
        "new",
        with(intranet(), json!({"dataStoreIds": ["jira_issue"]})),
    );
    let jira = object(
        "DataConnector",
        "jira",
        json!({"dataSource": "jira", "refreshInterval": "86400s", "entities": [{"entityName": "issue"}]}),
    );
    apps_read_from(&w, vec![engine], |all| all.push(jira));

    let floor = json!({"customerPolicy": {"bannedPhrases": [{"phrase": "falcon"}]}});
    let guardrail = object(
        "Guardrail",
        "g",
        json!({"action": "Enforce", "projects": ["acme"], "assistant": floor}),
    );
    w.edit(ASSISTANT, floor);
    let engine = object("SearchEngine", "new", intranet());
    apps_read_from(&w, vec![guardrail], |all| all.push(engine));
}

#[test]
fn it_blocks_what_a_whole_plan_blocks() {
    let w = World::idle();
    let assistant = object("Assistant", "a", json!({"engineRef": {"name": "absent"}}));
    for idle in [
        json!({"suspend": true}),
        json!({"managementPolicy": "Observe"}),
    ] {
        let engine = object("SearchEngine", "absent", with(intranet(), idle));
        apps_read_from(&w, vec![engine], |all| all.push(assistant.clone()));
    }

    // Only the ConfigMap changes, and the object that reads it has a rival.
    let source = json!({"configMapKeyRef": {"name": "prompts", "key": "prompt"}});
    let shared = json!({"systemInstruction": {"additionalSystemInstructionFrom": source}});
    let rivals = vec![
        prompts("Be brief."),
        object("Assistant", "first", json!({"engine": "app"})),
        object(
            "Assistant",
            "second",
            json!({"engine": "app", "generationConfig": shared}),
        ),
    ];
    apps_read_from(&w, rivals, |all| all[0] = prompts("Be long."));
}

#[test]
fn a_deletion_still_waits_for_a_user_in_another_project() {
    let w = World::idle();
    let store = w.data_store("docs", json!({}));
    let widget = json!({"project": "other", "engine": "app", "uiSettings": {"dataStoreUiConfigs": [{"name": store}]}});
    w.google.console(
        "POST",
        &format!("{}/engines?engineId=app", COLLECTION.replace("acme", "other")),
        json!({"displayName": "app", "solutionType": "SOLUTION_TYPE_SEARCH", "appType": "APP_TYPE_INTRANET"}),
    );
    let live = vec![
        object("DataStore", "docs", json!({"deletionPolicy": "Delete"})),
        object("WidgetConfig", "w", widget),
    ];
    assert_eq!(apps_read_from(&w, live, |all| drop(all.remove(0))), "app");
}
