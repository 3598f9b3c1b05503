//! Renames and moves.

use std::time::Duration;

use crate::cli::simulation::*;

const GRACE: &str = "--handover-grace=3s";

#[track_caller]
fn await_hold_for_a_prune(w: &World, kind: &str, name: &str) {
    w.wait_for(kind, name, "Progressing", "in case this object replaces");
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
    let control = json!({"engine": "app", "synonymsAction": {"synonyms": ["a", "b"]}});
    old.sync("Control", "granted", control.clone());
    old.sync("Control", "refused", control.clone());
    new.put("Control", "refused", control.clone());
    new.wait("Control", "refused", "PermissionDenied");
    old.remove("Control", "refused");
    new.remove("Control", "refused");
    assert_eq!(old.google.ids("controls"), ["granted"]);

    grant(&[&old.namespace, &new.namespace]);
    old.google.take();
    old.delete("Control", "granted");
    assert_eq!(new.sync("Control", "granted", control)["origin"], "Created");
    old.await_gone("Control", "granted");
    old.assert_only_reads();
    new.remove("Control", "granted");
    assert_eq!(old.google.writes(), ["DELETE granted"]);
}

#[test]
fn a_rename_beats_a_rival_in_another_namespace_which_gets_nothing_from_an_orphan() {
    let (mut own, rival) = (World::idle(), World::idle());
    own.start(&[
        &format!("--namespace={},{}", own.namespace, rival.namespace),
        GRACE,
    ]);
    let spec = json!({"engine": "app", "id": "c", "synonymsAction": {"synonyms": ["a", "b"]}});
    own.sync("Control", "first", spec.clone());
    rival.put("Control", "rival", spec.clone());
    rival.wait("Control", "rival", "Conflict");
    own.delete("Control", "first");
    own.wait_for("Control", "first", "Progressing", "Waiting a moment");
    let orphan = with(
        spec.clone(),
        json!({"deletionPolicy": "Orphan", "displayName": "Edited"}),
    );
    assert_eq!(
        own.sync("Control", "second", orphan.clone())["origin"],
        "Created"
    );
    rival.wait("Control", "rival", "Conflict");

    own.delete("Control", "second");
    assert_eq!(own.sync("Control", "third", orphan)["origin"], "Adopted");
    own.remove("Control", "third");
    let status = rival.wait("Control", "rival", "Synced");
    assert_eq!(status["origin"], "Adopted");
    assert_eq!(
        own.google.get(text(&status["resourceName"]))["displayName"],
        "Edited"
    );
    assert!(items(&rival.get("ControllerRevision", "")["items"]).is_empty());
}

#[test]
fn a_twin_of_the_same_release_takes_over_before_the_prune_but_only_if_that_changes_nothing() {
    let w = World::with(&["--interval=1h"]);
    let apply = |kind: &str, name: &str, spec: Value| {
        let mut manifest = object(kind, name, spec);
        manifest["metadata"]["annotations"] =
            json!({"argocd.argoproj.io/tracking-id": format!("hr:{name}")});
        w.cluster.try_apply(&w.namespace, &manifest).unwrap();
    };
    let assistant = json!({"engine": "app", "description": "Same"});
    for (kind, spec) in [("Assistant", assistant), ("Agent", agent("Helper"))] {
        apply(kind, "a", spec.clone());
        let name = w.wait(kind, "a", "Synced")["resourceName"].take();
        w.google.take();
        apply(kind, "b", spec);
        assert_eq!(w.wait(kind, "b", "Synced")["resourceName"], name);
        until("the old one lets go", || {
            w.get(kind, "a")["status"]["origin"].is_null()
        });
        w.remove(kind, "a");
        w.assert_only_reads();
    }
    apply(
        "Assistant",
        "c",
        json!({"engine": "app", "description": "A copy's"}),
    );
    await_hold_for_a_prune(&w, "Assistant", "c");
    w.assert_only_reads();
}

#[test]
fn a_new_agent_waits_for_the_prune_of_its_namesake() {
    let w = World::with(&["--handover-grace=20s"]);
    let name = w.sync("Agent", "old", agent("Helper"))["resourceName"].clone();
    w.google.take();
    w.put("Agent", "new", agent("Helper"));
    await_hold_for_a_prune(&w, "Agent", "new");
    w.remove("Agent", "old");
    assert_eq!(w.wait("Agent", "new", "Synced")["resourceName"], name);
    w.assert_only_reads();
}

#[test]
fn a_renamed_agent_makes_no_copy_however_late_the_prune() {
    let w = World::with(&["--interval=1h", "--handover-grace=1s"]);
    let name = w.sync("Agent", "old", agent("Helper"))["resourceName"].clone();
    // Objects of one apply are meant to be two.
    clock::sleep(Duration::from_secs(6));
    w.google.take();
    w.put("Agent", "new", agent("Helper"));
    w.wait_for("Agent", "new", "Conflict", "adoptionPolicy: Never");
    w.remove("Agent", "old");
    assert_eq!(w.wait("Agent", "new", "Synced")["resourceName"], name);
    w.assert_only_reads();
}

#[test]
fn an_agent_that_moves_just_before_the_prune_keeps_its_resource() {
    let (mut old, new) = (World::idle(), World::idle());
    let namespaces = format!("--namespace={},{}", old.namespace, new.namespace);
    old.start(&[&namespaces, "--interval=1h", "--handover-grace=8s"]);
    let name = old.sync("Agent", "a", agent("Helper"))["resourceName"].take();
    old.google.take();
    new.put("Agent", "a", agent("Helper"));
    clock::sleep(Duration::from_secs(2));
    old.remove("Agent", "a");
    assert_eq!(new.wait("Agent", "a", "Synced")["resourceName"], name);
    old.assert_only_reads();
}

#[test]
fn an_object_that_never_adopts_is_no_successor_and_nothing_is_deleted_from_under_it() {
    let w = World::with(&[GRACE]);
    let spec = json!({"id": "e", "adoptionPolicy": "Never", "deletionPolicy": "Delete"});
    w.sync("AiModeEngine", "old", spec.clone());
    w.put("AiModeEngine", "new", spec);
    w.google.take();
    w.remove("AiModeEngine", "old");
    w.wait_for("AiModeEngine", "new", "Conflict", "adoptionPolicy is Never");
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn a_rename_clears_a_dropped_field_even_if_the_old_object_is_gone_first() {
    let w = World::with(&["--interval=1h"]);
    let both = json!({"engine": "app", "description": "Dropped", "displayName": "Kept"});
    let one = json!({"engine": "app", "displayName": "Kept"});
    w.sync("Assistant", "old", both.clone());
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("The console's")}),
    );
    w.remove("Assistant", "old");
    let plan = ["plan", "-f", "-", "--cluster", "-n", &w.namespace];
    let manifest = object("Assistant", "new", one.clone()).to_string();
    assert_has(&w.deop(&plan, &manifest).expect(2).out, &["(cleared)"]);
    w.google.take();
    assert_eq!(w.sync("Assistant", "new", one.clone())["origin"], "Adopted");
    assert_eq!(w.google.writes(), ["PATCH default_assistant description"]);
    assert_eq!(w.google.get(ASSISTANT)["description"], Value::Null);

    w.sync(
        "Assistant",
        "new",
        with(both, json!({"deletionPolicy": "Orphan"})),
    );
    w.remove("Assistant", "new");
    w.sync("Assistant", "stranger", one);
    assert_eq!(w.google.get(ASSISTANT)["description"], "Dropped");
}

#[test]
fn an_agent_that_is_renamed_and_edited_in_one_release_makes_no_copy() {
    let w = World::with(&["--interval=1h"]);
    let apply = |name: &str, spec: Value| {
        let mut manifest = object("Agent", name, spec);
        manifest["metadata"]["annotations"] =
            json!({"argocd.argoproj.io/tracking-id": format!("hr:{name}")});
        w.cluster.try_apply(&w.namespace, &manifest).unwrap();
    };
    apply("old", agent("Helper"));
    let name = w.wait("Agent", "old", "Synced")["resourceName"].take();
    // Objects of one apply are meant to be two.
    clock::sleep(Duration::from_secs(6));
    apply(
        "new",
        with(agent("Helper"), json!({"description": "Edited"})),
    );
    await_hold_for_a_prune(&w, "Agent", "new");
    w.remove("Agent", "old");
    assert_eq!(w.wait("Agent", "new", "Synced")["resourceName"], name);
    assert_eq!(w.google.get(text(&name))["description"], "Edited");
}
