//! `deop history app/ID`, and the entries that only it needs.

use std::time::Duration;

use super::app_checks::{app, assistant, engine, leave};
use super::freeze::{freeze, unfreeze};
use crate::cli::simulation::*;

fn history(w: &World, flags: &[&str]) -> Output {
    w.deop(&[&["history", "app/app"], flags].concat(), "")
}

/// The kind and the cause of each entry.
fn causes(w: &World, flags: &[&str]) -> Vec<String> {
    let all = history(w, &[&["-o=json"], flags].concat()).expect(0).json();
    let brief = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["cause"]));
    items(&all["entries"]).iter().map(brief).collect()
}

/// History goes by the wall clock, so this one sleeps for real.
fn moment() -> String {
    clock::sleep(Duration::from_secs(1));
    std::thread::sleep(Duration::from_millis(2));
    let now = format!("{:.3}", k8s_openapi::jiff::Timestamp::now());
    std::thread::sleep(Duration::from_millis(2));
    now
}

#[test]
fn one_timeline_has_all_that_happened_to_an_app_in_order() {
    let w = World::new();
    let described = |text: &str| json!({"engine": "app", "description": text});
    let control = json!({"engine": "app", "synonymsAction": {"synonyms": ["leave", "holiday"]}});
    w.sync("Assistant", "a", described("One"));
    w.sync("Control", "c", control);
    let since = format!("--since={}", moment());
    let cause = json!({"kubernetes.io/change-cause": "3f2a1c by grace"});
    w.patch(
        "Assistant",
        "a",
        json!({"metadata": {"annotations": cause, "managedFields": [{"manager": "helm"}]}}),
    );
    w.patch("Assistant", "a", json!({"spec": {"description": "Two"}}));
    w.wait("Assistant", "a", "Synced");
    moment();
    w.edit(ASSISTANT, json!({"description": "By hand"}));
    w.event("DriftCorrected");
    moment();
    freeze(&w);
    moment();
    unfreeze(&w).expect(0);
    moment();
    w.remove("Control", "c");
    moment();
    let mut all = causes(&w, &[&since]);
    // Status has its times from the test's clock.
    all.retain(|it| !it.ends_with("Create") && !it.ends_with("Adopt"));
    let expected =
        "Assistant Edit,Assistant DriftRepair,Assistant Freeze,Assistant Unfreeze,Control Deletion";
    assert_eq!(all.join(","), expected);
    let shown = history(&w, &[&since, "--diff"]).out;
    assert_has(&shown, &["3f2a1c by grace", "By hand", "ada", "INC-1"]);
}

#[test]
fn a_deletion_is_recorded_once_though_its_finalizer_takes_two_tries() {
    let w = World::with(&["--interval=1h"]);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "One"}),
    );
    w.cluster.set_watch_delay(Duration::from_secs(10));
    w.delete("Assistant", "a");
    clock::sleep(Duration::from_secs(5));
    w.patch(
        "Assistant",
        "a",
        json!({"metadata": {"labels": {"late": "yes"}}}),
    );
    w.await_gone("Assistant", "a");
    moment();
    let mut all = causes(&w, &[]);
    all.retain(|it| it.ends_with("Deletion"));
    assert_eq!(all, ["Assistant Deletion"]);
}

#[test]
fn at_gives_the_whole_app_with_what_has_left_it_since() {
    let w = app(&[]);
    assert!(causes(&w, &[]).contains(&"DocumentImport Import".into()));
    w.sync("Assistant", "app", assistant("Do say please.", &[leave()]));
    w.sync("SearchEngine", "app", engine(&["handbook", "spare"]));
    freeze(&w);
    moment();
    let at = history(&w, &["--at=2999-01-01"]).expect(0).out;
    let names = |manifests: &str| {
        let name = |it: &Value| format!("{}/{}", text(&it["kind"]), text(&it["metadata"]["name"]));
        Vec::from_iter(parse(manifests).iter().map(name)).join(" ")
    };
    assert_has(
        &names(&at),
        &[
            "DataStore/spare",
            "DocumentImport/handbook",
            "SearchEngine/app",
            "Assistant/app",
        ],
    );
    assert!(!at.contains("wiki"), "{at}");
    w.deop(&["plan", "-f=-", "--cluster", "-n", &w.namespace], &at)
        .expect(0);
}

#[test]
fn a_kill_does_not_lose_the_value_that_a_repair_overwrote() {
    let mut w = World::new();
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Mine"}),
    );
    w.google.fault(json!({"method": "PATCH", "hold": "after"}));
    w.edit(ASSISTANT, json!({"description": "A hot-fix"}));
    w.google.await_faults(1);
    w.operator = None;
    assert_eq!(w.google.get(ASSISTANT)["description"], "Mine");
    assert_has(
        &history(&w, &["--diff"]).out,
        &["DriftRepair (unconfirmed)", "A hot-fix"],
    );
}

#[test]
fn console_edits_of_other_fields_are_kept_with_their_author_and_push_out_no_manifest() {
    let w = World::with(&[
        "--interval=1h",
        "--audit-subscription=projects/acme/subscriptions/deop",
    ]);
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Mine", "revisionHistoryLimit": 3}),
    );
    for number in 0..5 {
        w.edit(ASSISTANT, json!({"displayName": format!("Name {number}")}));
        clock::sleep(Duration::from_secs(2));
    }
    let all = history(&w, &["-o=json"]).json();
    let last = items(&all["entries"])
        .iter()
        .rfind(|it| it["cause"] == "ConsoleEdit")
        .unwrap();
    assert_eq!(
        last["fields"],
        json!([{"path": "displayName", "old": "Name 3", "new": "Name 4", "sensitive": false}])
    );
    assert!(last["actor"].is_string());
    let mut causes = causes(&w, &[]);
    causes.sort();
    assert_eq!(
        causes.join(",").replace("Assistant ", ""),
        "Adopt,ConsoleEdit,ConsoleEdit,ConsoleEdit,Edit"
    );
}
