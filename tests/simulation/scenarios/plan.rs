//! `deop plan`, and that the controller then does what it said.

use std::path::Path;

use crate::cli::simulation::*;

/// Method, mask, path and body, with one spelling for the project and none for ids that Google picks.
fn comparable(method: &Value, mask: &str, path: &Value, body: &Value) -> String {
    let mut body = if text(path).ends_with("IamPolicy") {
        Value::Null
    } else {
        body.clone()
    };
    body.sort_all_objects();
    let words = format!("{method} {mask} {path} {body}").replace("acme-prod", "0");
    let hidden =
        regex::Regex::new(r#"[0-9]{12,}|"deop-uid":"[^"]*"|"clientSecret":"[^"]*""#).unwrap();
    hidden.replace_all(&words, "0").into()
}

/// Plans a folder, applies it with pruning, and compares the requests.
fn plan_then_apply(w: &World, folder: &Path, earlier: &[&str]) -> Value {
    let folder = folder.to_str().unwrap();
    let plan = w
        .deop(
            &[
                &["plan", "-f", folder, "-n", &w.namespace, "-o", "json"],
                earlier,
            ]
            .concat(),
            "",
        )
        .expect(2)
        .json();
    assert_eq!(w.google.writes(), NO_WRITES, "plan only reads");
    w.fill_example_buckets();
    w.apply(&manifests(folder));
    let mut announced = Vec::new();
    for item in items(&plan["objects"]) {
        let mask = items(&item["updateMask"])
            .iter()
            .map(text)
            .collect::<Vec<_>>()
            .join(",");
        announced.extend(
            items(&item["requests"])
                .iter()
                .map(|call| comparable(&call["method"], &mask, &call["path"], &call["body"])),
        );
        if item["action"] == "delete" {
            w.remove(text(&item["kind"]), text(&item["name"]));
        }
    }
    until("as many writes as announced", || {
        w.google
            .peek()
            .iter()
            .filter(|call| Emulator::is_write(call))
            .count()
            >= announced.len()
    });
    await_all_ready(w);
    let as_sent = |call: &Value| {
        comparable(
            &call["method"],
            text(&call["query"]["updateMask"]),
            &call["path"],
            &call["body"],
        )
    };
    let mut sent: Vec<_> = w.google.take_writes().iter().map(as_sent).collect();
    sent.sort();
    announced.sort();
    assert_eq!(sent, announced);
    for earlier in [&["--cluster"][..], &[]] {
        w.deop(
            &[&["plan", "-f", folder, "-n", &w.namespace], earlier].concat(),
            "",
        )
        .expect(0);
    }
    plan["summary"].clone()
}

#[test]
fn the_controller_sends_exactly_what_the_plan_announced() {
    let (w, folder) = (World::with(&["--interval=1h"]), scratch());
    w.google.set(json!({"addEmptyMessages": false}));
    let read = |name: &str| {
        std::fs::read_to_string(root().join("examples").join(name).join("app.yaml")).unwrap()
    };
    let revision = |name: &str, text: &str| {
        write(folder.path(), &format!("{name}/app.yaml"), text)
            .parent()
            .unwrap()
            .to_owned()
    };
    let first = read("gemini-enterprise") + "---\n" + &read("blended-ai-mode");
    let summary = plan_then_apply(&w, &revision("first", &first), &["--cluster"]);
    assert_eq!(
        (&summary["create"], &summary["adopt"]),
        (&json!(15), &json!(1))
    );

    let second = first
        .replace("      failureMode: FAIL_CLOSED\n", "")
        .replace("  starterPrompts: [{text: Book next Friday off}]\n", "");
    let second = second
        .replace("pageSize: 5", "pageSize: 7")
        .replace("replace-me", "rotated")
        .replace("Leave booker", "Booker");
    let second = second.replace("    no-code-agent-builder:", "    other-feature:");
    let base = revision("first", &first);
    assert_eq!(
        plan_then_apply(
            &w,
            &revision("second", &second),
            &["--base", base.to_str().unwrap()]
        )["update"],
        4
    );

    let third = second
        .split_once("---\n")
        .unwrap()
        .1
        .replace("Use the handbook", "Cite the handbook");
    let summary = plan_then_apply(&w, &revision("third", &third), &["--cluster"]);
    assert_eq!(
        (&summary["delete"], &summary["update"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn clears_and_deletes_need_an_earlier_state_and_the_plan_says_which_it_had() {
    let (w, folder) = (World::idle(), scratch());
    w.edit(ASSISTANT, json!({"description": "old"}));
    w.engine("gone", json!({"solutionType": "SOLUTION_TYPE_AI_MODE"}));
    w.google.console(
        "POST",
        &format!("{COLLECTION}/dataStores?dataStoreId=kept"),
        json!({"displayName": "k", "industryVertical": "GENERIC"}),
    );
    let assistant = |fields| object("Assistant", "a", with(json!({"engine": "app"}), fields));
    let before = [
        assistant(json!({"description": "old"})),
        object("AiModeEngine", "gone", json!({"deletionPolicy": "Delete"})),
        object("DataStore", "kept", json!({})),
    ];
    let (base, head) = (
        write(folder.path(), "base.yaml", documents(&before)),
        assistant(json!({})).to_string(),
    );
    assert_has(
        &w.deop(&["plan", "-f", "-"], &head).expect(0).out,
        &["1 no change", "neither --base nor --cluster"],
    );
    let with_base =
        |head: &str| w.deop(&["plan", "-f", "-", "--base", base.to_str().unwrap()], head);
    let out = with_base(&head).expect(2).out;
    assert_has(
        &out,
        &[
            "description: \"old\" -> (cleared)",
            "AiModeEngine default/gone: delete",
            "DataStore default/kept: release",
            "of --base",
        ],
    );
    let broken = with_base(&format!("---\n{head}\n---\n[\n")).expect(1).out;
    assert!(
        broken.contains("(cleared)") && !broken.contains(": delete"),
        "an unreadable file must not pass for a deletion: {broken}"
    );
}

#[test]
fn one_failing_object_hides_no_other() {
    let w = World::idle();
    w.google
        .fault(json!({"path": "projects/denied/", "status": 403}));
    w.google
        .fault(json!({"path": "engines/fine", "status": 429, "times": 3}));
    let objects = [
        object("AiModeEngine", "denied", json!({"project": "denied"})),
        object("AiModeEngine", "invalid", json!({"displayname": "x"})),
        object("AiModeEngine", "fine", json!({})),
        object("AiModeEngine", "twin", json!({"id": "fine"})),
        object(
            "Assistant",
            "orphan",
            json!({"engineRef": {"name": "absent"}}),
        ),
    ];
    let plan = w
        .deop(&["plan", "-f", "-", "-o", "json"], &documents(&objects))
        .expect(1)
        .json();
    let seen: Vec<_> = items(&plan["objects"])
        .iter()
        .map(|item| item["reason"].as_str().unwrap_or(text(&item["action"])))
        .collect();
    assert_eq!(
        seen,
        [
            "PermissionDenied",
            "Invalid",
            "create",
            "Conflict",
            "WaitingForDependency"
        ]
    );
}

#[test]
fn plan_and_controller_agree_on_who_holds_a_resource() {
    let w = World::new();
    w.sync("Assistant", "holder", json!({"engine": "app"}));
    let second = json!({"engine": "app", "description": "second"});
    let plan = || {
        w.deop(
            &[
                "plan",
                "-f",
                "-",
                "--cluster",
                "-l",
                "none",
                "-n",
                &w.namespace,
            ],
            &object("Assistant", "b", second.clone()).to_string(),
        )
    };
    assert_has(&plan().expect(1).out, &["Conflict", "/holder"]);
    w.put("Assistant", "b", second.clone());
    w.wait("Assistant", "b", "Conflict");
    w.patch("Assistant", "b", json!({"spec": {"suspend": true}}));
    w.sync(
        "Assistant",
        "holder",
        json!({"engine": "app", "managementPolicy": "Observe"}),
    );
    assert_has(&plan().expect(2).out, &["b: adopt"]);
    w.patch("Assistant", "b", json!({"spec": {"suspend": false}}));
    w.wait("Assistant", "b", "Synced");
}

#[test]
fn a_diff_does_not_show_the_projects_number_as_a_change() {
    let w = World::idle();
    let agents = |about| json!([{"displayName": "d", "name": "projects/acme/locations/global/agents/a", "toolDescription": about}]);
    w.edit(ASSISTANT, json!({"vertexAiAgentConfigs": agents("old")}));
    let head = object(
        "Assistant",
        "a",
        json!({"engine": "app", "vertexAiAgentConfigs": agents("new")}),
    );
    assert_has(
        &w.deop(&["plan", "-f", "-"], &head.to_string())
            .expect(2)
            .out,
        &[
            "\n        name: projects/acme/",
            "\n-       toolDescription: old",
        ],
    );
}

#[test]
fn two_new_reasoning_engines_are_two_creates() {
    let engines =
        ["a", "b"].map(|name| object("ReasoningEngine", name, json!({"location": "us-central1"})));
    let plan = World::idle().deop(&["plan", "-f", "-", "-o", "json"], &documents(&engines));
    let plan = plan.expect(2).json();
    assert_eq!(plan["summary"]["create"], 2);
    let labels = &plan["objects"][1]["requests"][0]["body"]["labels"];
    assert_eq!(labels["deop-uid"], "known-after-apply");
}

#[test]
fn a_new_dependent_of_a_suspended_object_is_blocked() {
    let w = World::new();
    w.sync("SearchEngine", "app", intranet());
    let suspended = with(intranet(), json!({"suspend": true}));
    w.put("SearchEngine", "app", suspended.clone());
    w.wait("SearchEngine", "app", "Suspended");
    let assistant = object("Assistant", "a", json!({"engineRef": {"name": "app"}}));
    let both = [assistant, object("SearchEngine", "app", suspended)];
    for files in [&both[..], &both[..1]] {
        let args = [
            "plan",
            "-f",
            "-",
            "--cluster",
            "-l",
            "none",
            "-n",
            &w.namespace,
        ];
        assert_has(
            &w.deop(&args, &documents(files)).expect(1).out,
            &["is not ready yet"],
        );
    }
}

#[test]
fn a_deletion_that_waits_is_still_planned_with_all_that_it_takes_along() {
    let w = World::new();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    let theirs = json!({"displayName": "Theirs", "description": "d"});
    let theirs = w
        .google
        .console("POST", &format!("{ASSISTANT}/agents"), theirs);
    let engine = with(intranet(), json!({"deletionPolicy": "Delete"}));
    let assistant = json!({"engineRef": {"name": "app"}});
    w.sync("SearchEngine", "app", engine.clone());
    w.sync("Assistant", "a", assistant.clone());
    w.delete("SearchEngine", "app");
    w.wait("SearchEngine", "app", "WaitingForDependency");
    let reverted = [
        object("SearchEngine", "app", engine),
        object("Assistant", "a", assistant),
    ];
    let plan = w.deop(
        &["plan", "-f", "-", "--cluster", "-n", &w.namespace],
        &documents(&reverted),
    );
    let contents = format!("Google deletes {} with it", text(&theirs["name"]));
    assert_has(
        &plan.expect(2).out,
        &["app: delete", "deletion has begun", &contents],
    );
}
