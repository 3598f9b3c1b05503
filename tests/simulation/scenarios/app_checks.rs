//! An app's checks judge the changes of all its objects.

use std::time::Duration;

use crate::cli::simulation::clock::sleep;
use crate::cli::simulation::*;

pub fn engine(stores: &[&str]) -> Value {
    let references = Vec::from_iter(stores.iter().map(|name| json!({"name": name})));
    with(intranet(), json!({"dataStoreRefs": references}))
}

pub fn cites(name: &str, query: &str, store: &str) -> Value {
    json!({"name": name, "query": query, "expect": {"searches": [store], "contains": ["Found"]}})
}

pub fn assistant(prompt: &str, checks: &[Value]) -> Value {
    json!({"engineRef": {"name": "app"}, "generationConfig": instruction(prompt), "verify": {"checks": checks}})
}

pub fn leave() -> Value {
    cites("leave", "How many days of leave?", "handbook")
}

fn import(store: &str, folder: &str) -> Value {
    json!({"dataStoreRef": {"name": store}, "gcsSource": {"inputUris": [format!("gs://files/{folder}/*")], "dataSchema": "content"}})
}

fn put_store(w: &World, name: &str) {
    w.put(
        "DataStore",
        name,
        json!({"contentConfig": "CONTENT_REQUIRED"}),
    );
    w.put("DocumentImport", name, import(name, name));
}

/// An app that answers a question on leave from `handbook`, one of three data stores.
pub fn app(flags: &[&str]) -> World {
    let mut w = World::empty();
    let files = json!({
        "handbook/leave.txt": "Staff get 28 days of leave.",
        "wiki/lunch.txt": "Lunch is at noon.",
        "spare/parking.txt": "Parking is free.",
        "travel/trains.txt": "Book trains a week ahead.",
    });
    w.google.bucket("files", files);
    w.google.set(json!({"importsPerMinute": 0}));
    w.start(&[&["--interval=24h"], flags].concat());
    ["handbook", "wiki", "spare"]
        .iter()
        .for_each(|name| put_store(&w, name));
    w.put("SearchEngine", "app", engine(&["handbook", "wiki"]));
    w.put("Assistant", "app", assistant(GOOD, &[leave()]));
    rest(&w);
    await_all_ready(&w);
    w.google.take();
    w
}

/// Long enough for every rollout and retry, and too short for a drift check to make up for a lost wake-up.
pub fn rest(w: &World) {
    sleep(Duration::from_secs(400));
    let progressing = w
        .objects()
        .into_iter()
        .find(|it| reason_of(it) == Some("Progressing"));
    assert_eq!(progressing, None);
}

fn stores(w: &World) -> Vec<String> {
    let mut ids = Vec::from_iter(
        items(&w.google.get(APP)["dataStoreIds"])
            .iter()
            .map(|it| text(it).to_owned()),
    );
    ids.sort();
    ids
}

fn reason(w: &World, kind: &str, name: &str) -> String {
    reason_of(&w.get(kind, name)).unwrap_or_default().into()
}

#[test]
fn a_swapped_data_store_is_judged_by_the_assistants_checks_and_rolled_back() {
    let w = app(&[]);
    w.put("SearchEngine", "app", engine(&["spare", "wiki"]));
    let status = w.wait_for(
        "SearchEngine",
        "app",
        "VerificationFailed",
        "Check leave of Assistant",
    );
    assert_eq!(status["verification"]["phase"], "RolledBack");
    assert_eq!(stores(&w), ["handbook", "wiki"]);
    assert_eq!(reason(&w, "Assistant", "app"), "Synced");

    // The next edit is not blamed, and the swap gets one more try after it.
    w.google.take();
    w.put("Assistant", "app", assistant("Be brief.", &[leave()]));
    rest(&w);
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_assistant generationConfig.systemInstruction",
            "PATCH app dataStoreIds",
            "PATCH app dataStoreIds"
        ]
    );
    assert_eq!(reason(&w, "Assistant", "app"), "Synced");
    assert_eq!(reason(&w, "SearchEngine", "app"), "VerificationFailed");
    assert_eq!(stores(&w), ["handbook", "wiki"]);
}

#[test]
fn an_object_is_not_ready_until_the_apps_checks_have_judged_its_edit() {
    let w = app(&[]);
    let words = |word: &str| json!({"engineRef": {"name": "app"}, "synonymsAction": {"synonyms": ["leave", word]}});
    let edits = [
        ("Control", "words", words("holiday")),
        ("Control", "words", words("vacation")),
        ("Agent", "helper", agent("Helper")),
        (
            "DataStore",
            "wiki",
            json!({"contentConfig": "CONTENT_REQUIRED", "displayName": "Wiki"}),
        ),
        ("DocumentImport", "wiki", import("wiki", "travel")),
    ];
    for (kind, name, spec) in edits {
        hold_questions(&w);
        w.put(kind, name, spec);
        w.wait_for(kind, name, "Progressing", "checks are running");
        w.google.clear_faults();
        assert_eq!(
            w.wait(kind, name, "Synced")["verification"]["checks"][0]["name"],
            "leave"
        );
        assert_ne!(questions(&w), 0, "{kind}");
    }
    w.sync(
        "DataStore",
        "spare",
        json!({"contentConfig": "CONTENT_REQUIRED", "displayName": "In no app"}),
    );
    rest(&w);
    assert_eq!(questions(&w), 0);
}

#[test]
fn an_edit_of_an_engine_that_another_searches_is_judged_by_that_ones_checks() {
    let w = app(&[]);
    w.sync(
        "SearchEngine",
        "source",
        answering(json!({"dataStoreRefs": [{"name": "spare"}, {"name": "wiki"}]})),
    );
    let tools = json!([{"discoveryEngineSearchToolConfig": {"engineRef": {"name": "source"}}}]);
    let frame = json!({"verticalIntent": "parking", "initialPrompt": {"tools": tools}});
    let verify = json!({"checks": [cites("parking", "Is parking free?", "spare")]});
    w.sync(
        "AiModeEngine",
        "front",
        json!({"answerAgent": {"frames": [frame]}, "verify": verify}),
    );
    w.put(
        "SearchEngine",
        "source",
        answering(json!({"dataStoreRefs": [{"name": "handbook"}, {"name": "wiki"}]})),
    );
    w.wait_for(
        "SearchEngine",
        "source",
        "VerificationFailed",
        "Check parking of AiModeEngine",
    );
}

#[test]
fn an_import_that_breaks_the_answers_reports_and_recovers_with_the_next() {
    let w = app(&[]);
    let full = |folder| {
        with(
            import("handbook", folder),
            json!({"reconciliationMode": "FULL"}),
        )
    };
    w.put("DocumentImport", "handbook", full("travel"));
    w.wait_for(
        "DocumentImport",
        "handbook",
        "VerificationFailed",
        "Check leave of Assistant",
    );
    w.wait_for(
        "Assistant",
        "app",
        "VerificationFailed",
        "Check leave failed",
    );
    w.put("DocumentImport", "handbook", full("handbook"));
    rest(&w);
    await_all_ready(&w);
}

#[test]
fn a_commit_that_adds_a_store_and_a_check_for_it_ends_ready_and_never_stalls() {
    for (strategy, settle) in [
        ("Live", "0s"),
        ("Preflight", "0s"),
        ("Live", "30s"),
        ("Preflight", "30s"),
    ] {
        let w = app(&[&format!("--settle={settle}")]);
        w.google
            .set(json!({"importMs": 20_000, "indexingMs": 10_000}));
        let mut spec = assistant(
            "Know about trains.",
            &[leave(), cites("trains", "When do I book trains?", "travel")],
        );
        spec["verify"]["strategy"] = json!(strategy);
        w.put("Assistant", "app", spec);
        w.put(
            "SearchEngine",
            "app",
            engine(&["handbook", "wiki", "travel"]),
        );
        put_store(&w, "travel");
        rest(&w);
        await_all_ready(&w);
        assert_eq!(
            stores(&w),
            ["handbook", "travel", "wiki"],
            "{strategy} {settle}"
        );
        let log = w.operator().log();
        let (_, since) = log.split_once("object=\"travel\"").unwrap();
        assert!(
            !since.contains("reason=\"VerificationFailed\""),
            "{strategy} {settle}: {since}"
        );
    }
}

#[test]
fn two_edits_that_pass_only_together_end_ready_however_far_apart() {
    for pause in [0, 1, 100] {
        let w = app(&["--max-unverified=1"]);
        let both = json!({"name": "both", "query": "Is parking free, and what of leave?", "expect": {"matches": ["(?s)(Old.*28 days|New.*Parking is)"]}});
        let spec = |prompt| assistant(prompt, std::slice::from_ref(&both));
        w.sync("Assistant", "app", spec("Old."));
        w.put("Assistant", "app", spec("New."));
        sleep(Duration::from_secs(pause));
        w.put("SearchEngine", "app", engine(&["spare", "wiki"]));
        rest(&w);
        await_all_ready(&w);
        assert_eq!(
            (stores(&w), live_prompt(&w)),
            (vec!["spare".into(), "wiki".into()], instruction("New."))
        );
    }
}

#[test]
fn a_harmless_edit_that_fails_beside_a_bad_one_goes_live_alone_and_then_all_is_silent() {
    for settle in ["--settle=0s", "--settle=30s"] {
        let w = app(&[settle]);
        w.put("Assistant", "app", assistant("Be brief.", &[leave()]));
        w.put("SearchEngine", "app", engine(&["spare", "wiki"]));
        rest(&w);
        assert_eq!(
            [
                reason(&w, "Assistant", "app"),
                reason(&w, "SearchEngine", "app")
            ],
            ["Synced", "VerificationFailed"]
        );
        assert_eq!(
            (stores(&w), live_prompt(&w)),
            (
                vec!["handbook".into(), "wiki".into()],
                instruction("Be brief.")
            )
        );
        w.google.take();
        sleep(Duration::from_secs(3 * 24 * 3600));
        assert!(w.google.take().iter().all(|call| call["method"] == "GET"));
    }
}

#[test]
fn a_revocation_is_never_rolled_back() {
    let w = app(&[]);
    let grant = |members: Value| json!({"engineRef": {"name": "app"}, "role": "roles/discoveryengine.user", "members": members});
    w.sync(
        "IamGrant",
        "staff",
        grant(json!(["user:ada@example.com", "user:eve@example.com"])),
    );
    w.edit(APP, json!({"dataStoreIds": ["spare", "wiki"]}));
    w.put("IamGrant", "staff", grant(json!(["user:ada@example.com"])));
    w.wait_for("IamGrant", "staff", "VerificationFailed", "values are live");
    assert_eq!(
        iam_policy(&w, APP)["bindings"][0]["members"],
        json!(["user:ada@example.com"])
    );
}

#[test]
fn another_namespace_learns_that_a_check_failed_and_not_what_the_app_answered() {
    let mut w = World::idle();
    let other = w.cluster.new_namespace();
    w.start(&[&format!("--namespace={},{other}", w.namespace)]);
    let check =
        json!({"name": "calm", "query": "A secret question?", "expect": {"notContains": ["rude"]}});
    w.sync(
        "SearchEngine",
        "app",
        with(
            answering(intranet()),
            json!({"verify": {"agentic": false, "checks": [check]}}),
        ),
    );
    let control = object(
        "Control",
        "c",
        json!({"engine": "app", "synonymsAction": {"synonyms": ["a", "b"]}}),
    );
    w.cluster.try_apply(&other, &control).unwrap();
    w.namespace = other;
    let status = w.wait("Control", "c", "Synced");
    assert_eq!(status["verification"]["checks"][0]["name"], "calm");
    assert!(!status.to_string().contains("secret question"), "{status}");
}

#[test]
fn with_every_a_change_outside_deop_shows_and_nothing_is_rolled_back() {
    let w = app(&[]);
    let mut spec = assistant(GOOD, &[leave()]);
    spec["verify"]["every"] = json!("1h");
    let first = w.sync("Assistant", "app", spec);
    w.google.take();
    sleep(Duration::from_secs(3500));
    assert_eq!(questions(&w), 0);
    sleep(Duration::from_secs(500));
    assert_eq!(questions(&w), 1);
    let second = w.wait("Assistant", "app", "Synced");
    assert_eq!(second["conditions"], first["conditions"]);
    assert_ne!(
        second["verification"]["lastRunTime"],
        first["verification"]["lastRunTime"]
    );

    let documents = w.google.get(&format!(
        "{COLLECTION}/dataStores/handbook/branches/0/documents"
    ));
    w.google.console(
        "DELETE",
        text(&documents["documents"][0]["name"]),
        Value::Null,
    );
    sleep(Duration::from_secs(4000));
    w.wait_for(
        "Assistant",
        "app",
        "VerificationFailed",
        "Check leave failed",
    );
    assert_has(&w.event("ChecksDegraded"), &["Check leave failed"]);
    assert_eq!(w.google.writes(), NO_WRITES);

    w.request_reconcile("DocumentImport", "handbook");
    sleep(Duration::from_secs(4000));
    await_all_ready(&w);
}

#[test]
fn an_edit_stays_rolled_back_when_the_object_with_the_checks_is_deleted() {
    let mut w = app(&[]);
    w.put("SearchEngine", "app", engine(&["spare", "wiki"]));
    w.wait("SearchEngine", "app", "VerificationFailed");
    w.remove("Assistant", "app");
    w.start(&[]);
    rest(&w);
    w.wait("SearchEngine", "app", "VerificationFailed");
    assert_eq!(stores(&w), ["handbook", "wiki"]);
    w.request_reconcile("SearchEngine", "app");
    w.wait("SearchEngine", "app", "Synced");
    assert_eq!(stores(&w), ["spare", "wiki"]);
}
