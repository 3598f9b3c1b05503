//! `deop freeze` and `deop unfreeze`.

use std::time::Duration;

use super::app_checks::{app, assistant, engine, leave};
use crate::cli::simulation::clock::sleep;
use crate::cli::simulation::*;

const HOT_FIX: &str = "Say please, and quote no prices.";

fn command(w: &World, args: &[&str]) -> Output {
    w.deop(&[args, &["app/app", "--by=ada"]].concat(), "")
}

pub fn freeze(w: &World) -> Output {
    command(w, &["freeze", "--reason=INC-1"]).expect(0)
}

pub fn unfreeze(w: &World) -> Output {
    command(w, &["unfreeze"])
}

fn hot_fix(w: &World) {
    w.edit(ASSISTANT, json!({"generationConfig": instruction(HOT_FIX)}));
}

fn control() -> Value {
    json!({"engine": "app", "synonymsAction": {"synonyms": ["leave", "holiday"]}})
}

#[test]
fn nothing_of_a_frozen_app_is_written_and_its_drift_shows() {
    let mut w = app(&[]);
    w.start(&["--interval=10s"]);
    w.sync("Control", "old", control());
    freeze(&w);
    w.wait_for("SearchEngine", "app", "Suspended", "Google matches");
    w.google.take();
    hot_fix(&w);
    w.put("SearchEngine", "app", engine(&["handbook", "spare"]));
    w.put(
        "DataStore",
        "wiki",
        json!({"contentConfig": "CONTENT_REQUIRED", "displayName": "New"}),
    );
    w.put("Control", "new", control());
    w.delete("Control", "old");
    w.patch(
        "DocumentImport",
        "handbook",
        json!({"metadata": {"annotations": {"deop.dev/reconcile-at": "1"}}}),
    );
    let status = w.wait_for("Assistant", "app", "Suspended", "Google differs in");
    assert_has(message(&status), &["Frozen by ada", "INC-1"]);
    assert_eq!(status["conditions"][0]["status"], "Unknown");

    // As kubectl replace does.
    for object in w.objects() {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        w.patch(
            kind,
            name,
            json!({"metadata": {"annotations": {"deop.dev/freeze": null}}}),
        );
    }
    w.start(&["--interval=10s"]);
    sleep(Duration::from_secs(60));
    assert_eq!((w.google.writes(), questions(&w)), (vec![], 0));
    w.wait_for("Control", "new", "Suspended", "Frozen by ada");
    let shown = w.deop(&["status", "-n", &w.namespace], "").expect(2).out;
    assert_has(&shown, &["Frozen  ", "Frozen by ada", "INC-1"]);

    let refusal = unfreeze(&w).expect(1).err;
    assert_has(&refusal, &["/app: generationConfig.systemInstruction"]);
    assert!(!refusal.contains("SearchEngine"), "{refusal}");
    assert_eq!(w.google.writes(), NO_WRITES);
    command(&w, &["unfreeze", "--discard"]).expect(0);
    w.await_gone("Control", "old");
    await_all_ready(&w);
    assert_eq!(live_prompt(&w), instruction(GOOD));
    assert!(!json!(w.objects()).to_string().contains("INC-1"));
}

#[test]
fn once_git_has_the_fix_unfreezing_writes_nothing() {
    let w = app(&[]);
    freeze(&w);
    hot_fix(&w);
    // No drift check has seen the fix, and Git has another edit of that field.
    w.put("Assistant", "app", assistant("Do say please.", &[leave()]));
    unfreeze(&w).expect(1);
    w.put("Assistant", "app", assistant(HOT_FIX, &[leave()]));
    unfreeze(&w).expect(0);
    await_all_ready(&w);
    assert_eq!(w.google.writes(), NO_WRITES);
    assert_has(&unfreeze(&w).expect(0).out, &["is not frozen"]);
}

#[test]
fn an_unverified_edit_is_named_and_its_overdue_rollback_does_not_undo_the_fix() {
    let w = World::new();
    w.sync("Assistant", "a", checked(GOOD, "Rollback"));
    hold_questions(&w);
    w.put("Assistant", "a", checked(BAD, "Rollback"));
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    assert_has(
        &freeze(&w).err,
        &["an unverified edit of Assistant", "is live"],
    );
    w.google.clear_faults();
    w.google.take();
    hot_fix(&w);
    sleep(Duration::from_secs(600));
    w.put("Assistant", "a", checked(HOT_FIX, "Rollback"));
    unfreeze(&w).expect(0);
    w.wait("Assistant", "a", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn it_returns_only_once_no_earlier_write_can_land_and_fails_with_no_operator() {
    let mut w = World::with(&["--create-grace=40s", "--interval=1h"]);
    w.sync("Assistant", "a", json!({"engine": "app"}));
    w.google.fault(json!({"method": "PATCH", "hold": "before"}));
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "Late"}),
    );
    w.google.await_faults(1);
    w.operator = None;
    let unconfirmed = command(&w, &["freeze", "--reason=x", "--timeout=1s"]);
    assert_has(&unconfirmed.expect(1).err, &["has not confirmed"]);
    w.start(&["--create-grace=40s"]);
    let start = clock::now();
    freeze(&w);
    assert!(clock::now() > start + Duration::from_secs(30));
}

#[test]
fn another_app_goes_on_and_floors_still_hold() {
    let w = World::new();
    let elsewhere = json!({"project": "other"});
    w.sync("SearchEngine", "app", with(intranet(), elsewhere.clone()));
    w.sync("Assistant", "a", json!({"engine": "app"}));
    let ambiguous = command(&w, &["freeze", "--reason=x"]).expect(1).err;
    assert_has(&ambiguous, &["ambiguous", "--project other"]);
    command(&w, &["freeze", "--reason=x", "--project=acme"]).expect(0);
    w.sync(
        "SearchEngine",
        "app",
        with(intranet(), with(elsewhere, json!({"displayName": "New"}))),
    );
    let floor = json!({"action": "Enforce", "projects": ["acme"], "assistant": phrase("falcon")});
    w.put("Guardrail", "company", floor);
    until("the floor holds", || {
        w.google.get(ASSISTANT).to_string().contains("falcon")
    });
}

#[test]
fn a_rename_during_a_freeze_does_not_hide_the_fix() {
    let w = World::new();
    let spec = |prompt| json!({"engine": "app", "generationConfig": instruction(prompt)});
    w.sync("Assistant", "old", spec(GOOD));
    freeze(&w);
    hot_fix(&w);
    w.delete("Assistant", "old");
    w.put("Assistant", "new", spec(GOOD));
    w.google.take();
    assert_has(&unfreeze(&w).expect(1).err, &["generationConfig"]);
    w.put("Assistant", "new", spec(HOT_FIX));
    unfreeze(&w).expect(0);
    w.await_gone("Assistant", "old");
    w.wait("Assistant", "new", "Synced");
    assert_eq!(w.google.writes(), NO_WRITES);
}
