//! An unverified change is judged or undone, whatever else happens; and only a few are live at once.

use crate::cli::simulation::*;

fn with_rollback(prompt: &str) -> Value {
    checked(prompt, "Rollback")
}

fn ready(flags: &[&str]) -> World {
    let w = World::with(flags);
    w.sync("Assistant", "a", with_rollback(GOOD));
    w.google.take();
    w
}

/// The bad prompt is live, and its checks hang until the faults are cleared.
fn unverified() -> World {
    let w = ready(&["--interval=1h"]);
    hold_questions(&w);
    w.put("Assistant", "a", with_rollback(BAD));
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w
}

#[track_caller]
fn await_rollback(w: &World, words: &str) {
    let status = w.wait_for("Assistant", "a", "VerificationFailed", words);
    assert_has(message(&status), &["values are restored"]);
    assert_eq!(live_prompt(w), instruction(GOOD));
}

#[test]
fn a_field_that_google_drops_holds_up_no_verdict() {
    let w = ready(&[]);
    w.google
        .fault(json!({"method": "PATCH", "dropField": "description"}));
    let dropped = json!({"description": "Never kept"});
    w.put("Assistant", "a", with(with_rollback(BAD), dropped.clone()));
    await_rollback(&w, "holds \"rude\"");

    w.google.take();
    w.put(
        "Assistant",
        "a",
        with(with_rollback("Do say please."), dropped),
    );
    until("the good change has passed", || {
        let status = w.wait("Assistant", "a", "NotConverging");
        status["verification"]["phase"] == "Passed"
    });
    w.google.await_reads(4);
    assert_eq!(live_prompt(&w), instruction("Do say please."));
    assert_eq!(questions(&w), 1);
}

#[test]
fn a_change_whose_questions_are_refused_is_undone_at_once() {
    let w = ready(&["--interval=1h"]);
    w.google
        .fault(json!({"path": ":streamAssist", "status": 400}));
    w.put("Assistant", "a", with_rollback(BAD));
    await_rollback(&w, "The checks could not run. Google answered 400");
}

#[test]
fn a_change_with_no_verdict_is_undone_at_its_timeout() {
    for fault in [json!({"hold": "before"}), json!({"status": 429})] {
        let w = ready(&["--interval=1h"]);
        w.google
            .fault(with(fault, json!({"path": ":streamAssist"})));
        let mut impatient = with_rollback(BAD);
        impatient["verify"]["timeout"] = json!("2s");
        w.put("Assistant", "a", impatient);
        await_rollback(&w, "no verdict within 2s");
    }
}

#[test]
fn a_second_edit_that_cannot_be_applied_holds_up_no_rollback() {
    let refused = json!({"extraFields": {"noSuchField": 1}});
    let faulty = json!({"ignoreDrift": ["noSuchField"]});
    for (second, reason) in [
        (prompt_from("absent"), "WaitingForDependency"),
        (faulty, "Invalid"),
        (refused, "Rejected"),
    ] {
        let w = unverified();
        w.put("Assistant", "a", with(with_rollback(BAD), second));
        w.wait_for("Assistant", "a", "Progressing", "checks are running");
        w.google.clear_faults();
        w.event("RolledBack");
        w.wait("Assistant", "a", reason);
        assert_eq!(live_prompt(&w), instruction(GOOD));
    }
}

#[test]
fn a_change_that_may_not_be_undone_is_called_unverified_and_keeps_its_way_back() {
    for (policy, reason) in [
        (json!({"suspend": true}), "Suspended"),
        (json!({"managementPolicy": "Observe"}), "Synced"),
    ] {
        let w = unverified();
        w.put("Assistant", "a", with(with_rollback(BAD), policy));
        let status = w.wait_for("Assistant", "a", reason, "An unverified change is live");
        assert_eq!(status["verification"]["replaced"][0]["value"], GOOD);
        w.google.clear_faults();
        w.put("Assistant", "a", with_rollback(BAD));
        await_rollback(&w, "holds \"rude\"");
    }
    let w = ready(&[]);
    w.google
        .fault(json!({"method": "PATCH", "skip": 1, "status": 403}));
    w.put("Assistant", "a", with_rollback(BAD));
    w.wait_for(
        "Assistant",
        "a",
        "PermissionDenied",
        "An unverified change is live",
    );
    w.google.clear_faults();
    await_rollback(&w, "holds \"rude\"");
}

#[test]
fn a_deleted_object_leaves_no_unverified_change_behind() {
    let w = unverified();
    w.delete("Assistant", "a");
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w.google.clear_faults();
    w.await_gone("Assistant", "a");
    assert_eq!(live_prompt(&w), instruction(GOOD));

    let w = unverified();
    w.put(
        "Assistant",
        "a",
        with(with_rollback(BAD), json!({"suspend": true})),
    );
    w.delete("Assistant", "a");
    w.wait_for("Assistant", "a", "Suspended", "Deletion waits");
    w.patch(
        "Assistant",
        "a",
        json!({"spec": {"deletionPolicy": "Orphan"}}),
    );
    w.await_gone("Assistant", "a");
    assert_has(&w.event("Abandoned"), &["An unverified change is live"]);
}

#[test]
fn a_rollback_returns_to_what_was_proved_and_not_to_the_consoles_value() {
    for in_the_console in ["Be rude, says the console.", BAD] {
        let mut w = ready(&[]);
        w.operator = None;
        w.edit(
            ASSISTANT,
            json!({"generationConfig": instruction(in_the_console)}),
        );
        w.put("Assistant", "a", with_rollback(BAD));
        w.start(&[]);
        await_rollback(&w, "holds \"rude\"");
    }
}

#[test]
fn a_value_too_large_for_status_is_returned_to_from_memory() {
    let w = World::with(&["--interval=1h"]);
    let long = format!("{GOOD} {}", "x".repeat(200_000));
    let status = w.sync("Assistant", "a", with_rollback(&long));
    assert!(status["verification"]["kept"].is_null());
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("The console's.")}),
    );
    w.put("Assistant", "a", with_rollback(BAD));
    w.wait("Assistant", "a", "VerificationFailed");
    assert!(live_prompt(&w) == instruction(&long));
}

#[test]
fn a_failed_value_stays_held_while_other_edits_are_tried_alone() {
    let w = ready(&[]);
    w.put("Assistant", "a", with_rollback(BAD));
    await_rollback(&w, "holds \"rude\"");
    w.google.take();
    w.put("Assistant", "a", with(with_rollback(BAD), phrase("falcon")));
    await_rollback(&w, "The rest of the manifest is live");
    assert_eq!(
        w.google.writes(),
        ["PATCH default_assistant customerPolicy"]
    );

    // This phrase blocks the check's own question.
    w.put("Assistant", "a", with(with_rollback(BAD), phrase("start")));
    await_rollback(&w, "was Blocked");
    assert_eq!(
        w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"][0]["phrase"],
        "falcon"
    );
    assert_eq!(sent_prompts(&w, "app"), [Value::Null, Value::Null]);
    w.sync(
        "Assistant",
        "a",
        with(with_rollback("Do say please."), phrase("hawk")),
    );
}

#[test]
fn what_a_rollback_needs_is_not_deleted_before_the_verdict() {
    let w = World::with(&["--interval=1h"]);
    w.data_store("kept", json!({}));
    for store in ["old", "new"] {
        let status = w.sync("DataStore", store, json!({"deletionPolicy": "Delete"}));
        w.add_record(
            text(&status["resourceName"]),
            "1",
            json!({"text": "New rules"}),
        );
    }
    let engine = |store: &str, cited: &str| {
        let checks =
            json!([{"name": "cites", "query": "What is new?", "expect": {"cites": [cited]}}]);
        let verify = json!({"onFailure": "Rollback", "attempts": 1, "checks": checks});
        answering(
            json!({"dataStoreIds": ["kept"], "dataStoreRefs": [{"name": store}], "verify": verify}),
        )
    };
    let name = w.sync("SearchEngine", "e", engine("old", "dataStores/old"))["resourceName"].take();
    hold_questions(&w);
    w.put("SearchEngine", "e", engine("new", "dataStores/old"));
    w.wait_for("SearchEngine", "e", "Progressing", "checks are running");
    w.delete("DataStore", "old");
    w.wait_for(
        "DataStore",
        "old",
        "WaitingForDependency",
        "used by SearchEngine",
    );
    w.google.clear_faults();
    w.wait_for(
        "SearchEngine",
        "e",
        "VerificationFailed",
        "values are restored",
    );
    assert_eq!(
        w.google.get(text(&name))["dataStoreIds"],
        json!(["old", "kept"])
    );
    w.sync("SearchEngine", "e", engine("new", "dataStores/new"));
    w.await_gone("DataStore", "old");
}

/// Makes assistants whose prompt is in the ConfigMap `shared`, and returns their names.
fn share_a_prompt(w: &World, count: usize) -> Vec<String> {
    w.put_text("ConfigMap", "shared", json!({"prompt": GOOD}));
    let names: Vec<_> = (0..count).map(|n| format!("e{n}")).collect();
    for name in &names {
        w.plain_engine(name);
        let spec = with(with_rollback(""), prompt_from("shared"));
        w.sync("Assistant", name, with(spec, json!({"engine": name})));
    }
    names
}

#[test]
fn only_a_few_changes_are_unverified_at_once_and_the_rest_wait_without_calling_google() {
    let mut w = World::with(&["--interval=1h", "--max-unverified=2"]);
    let names = share_a_prompt(&w, 6);
    w.google.take();
    hold_questions(&w);
    w.put_text("ConfigMap", "shared", json!({"prompt": BAD}));
    let those = |w: &World, words: &str| -> Vec<&String> {
        let says_so = |name: &&String| message(&w.get("Assistant", name)["status"]).contains(words);
        names.iter().filter(says_so).collect()
    };
    until("two are checked, and four wait", || {
        those(&w, "checks are running").len() == 2
            && those(&w, "Waiting for a rollout slot").len() == 4
    });
    w.google.await_faults(2);
    assert_eq!(
        w.google.peek().len(),
        2 * 6,
        "a read, the patch, a read, two for the tools, and the question"
    );

    w.start(&["--interval=1h", "--max-unverified=2"]);
    let waiter = those(&w, "Waiting for a rollout slot")[0];
    let assistant = format!("{COLLECTION}/engines/{waiter}/assistants/default_assistant");
    w.put(
        "Assistant",
        "bystander",
        json!({"engine": "app", "description": "Needs no turn"}),
    );
    w.wait("Assistant", "bystander", "Synced");
    w.request_reconcile("Assistant", waiter);
    assert_eq!(
        w.google.get(&assistant)["generationConfig"],
        instruction(GOOD)
    );

    w.google.clear_faults();
    until("all are rolled back", || {
        those(&w, "values are restored").len() == 6
    });
    let (mut live, mut most) = (0, 0);
    for call in w.google.take_writes() {
        let prompt = &call["body"]["generationConfig"];
        live += i32::from(*prompt == instruction(BAD)) - i32::from(*prompt == instruction(GOOD));
        most = most.max(live);
    }
    assert_eq!((most, live), (2, 0));
}

#[test]
fn rollouts_that_use_up_the_rate_limit_hold_up_no_other_objects_drift_check() {
    let mut w = World::with(&["--interval=1h"]);
    let names = share_a_prompt(&w, 24);
    let spec = json!({"engine": "app", "interval": "1s"});
    w.sync("Assistant", "bystander", spec);
    w.start(&["--interval=1h", "--rate-limit=10"]);
    w.google.set(json!({"latencyMs": 50}));
    w.google.await_reads(names.len() * 2);
    w.google.take();

    w.put_text("ConfigMap", "shared", json!({"prompt": BAD}));
    for name in &names {
        w.wait("Assistant", name, "VerificationFailed");
    }
    let calls = w.google.take();
    let time = |call: &Value| call["timeMs"].as_u64().unwrap();
    let checks = calls
        .iter()
        .filter(|call| text(&call["path"]).contains("/engines/app/"));
    let times: Vec<_> = calls
        .first()
        .into_iter()
        .chain(checks)
        .chain(calls.last())
        .map(time)
        .collect();
    let gaps: Vec<_> = times.windows(2).map(|pair| pair[1] - pair[0]).collect();
    assert!(
        gaps.len() > 10 && gaps.iter().all(|ms| *ms < 2500),
        "{gaps:?}"
    );
}

#[test]
fn an_edit_that_waits_for_a_slot_still_gets_its_drift_repaired() {
    let w = ready(&["--max-unverified=1"]);
    w.plain_engine("other");
    let other = |prompt| {
        with(
            with_rollback(prompt),
            json!({"engine": "other", "description": "Mine"}),
        )
    };
    let name = w.sync("Assistant", "other", other(GOOD))["resourceName"].take();
    hold_questions(&w);
    w.put("Assistant", "a", with_rollback(BAD));
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w.put("Assistant", "other", other("Do say please."));
    w.wait_for(
        "Assistant",
        "other",
        "Progressing",
        "Waiting for a rollout slot",
    );
    w.edit(text(&name), json!({"description": "Drifted"}));
    until("the repair", || {
        w.google.get(text(&name))["description"] == "Mine"
    });
    assert_eq!(
        w.google.get(text(&name))["generationConfig"],
        instruction(GOOD)
    );
    w.google.clear_faults();
    w.wait("Assistant", "other", "Synced");
}

#[test]
fn a_pass_on_the_consoles_value_proves_nothing() {
    let w = ready(&["--interval=1h"]);
    w.google
        .fault(json!({"method": "PATCH", "dropField": "description"}));
    w.google
        .fault(json!({"path": ":streamAssist", "delayMs": 2000, "times": 1}));
    w.put(
        "Assistant",
        "a",
        with(with_rollback(BAD), json!({"description": "Never kept"})),
    );
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("The console says please.")}),
    );
    await_rollback(&w, "holds \"rude\"");
}

#[test]
fn an_edit_that_only_reports_gives_up_its_slot_at_its_timeout() {
    let w = ready(&["--interval=1h", "--max-unverified=1"]);
    w.plain_engine("other");
    let other = |prompt| with(with_rollback(prompt), json!({"engine": "other"}));
    w.sync("Assistant", "other", other(GOOD));
    w.google
        .fault(json!({"path": "/app/assistants/default_assistant:stream", "status": 403}));
    let mut reporting = checked("Do say please.", "Report");
    reporting["verify"]["timeout"] = json!("2s");
    w.put("Assistant", "a", reporting);
    w.wait_for("Assistant", "a", "PermissionDenied", "no verdict yet");
    w.sync("Assistant", "other", other("Do say please."));
}

#[test]
fn a_rollback_gives_back_the_keys_that_it_restores_in_an_extra_field() {
    for strategy in ["Live", "Preflight"] {
        let w = World::new();
        w.google
            .set(json!({"moreFields": {"Assistant.future": "{}string"}}));
        let extra = |prompt, keys| {
            let mut spec = with(
                with_rollback(prompt),
                json!({"extraFields": {"future": keys}}),
            );
            spec["verify"]["strategy"] = json!(strategy);
            spec
        };
        let both = json!({"a": "mine", "b": "theirs"});
        w.sync("Assistant", "a", extra(GOOD, json!({"a": "mine"})));
        w.edit(ASSISTANT, json!({"future": both}));
        w.put(
            "Assistant",
            "a",
            extra(BAD, json!({"a": "mine", "b": "mine"})),
        );
        w.wait("Assistant", "a", "VerificationFailed");
        w.sync("Assistant", "a", extra(GOOD, json!({"a": "mine"})));
        assert_eq!(w.google.get(ASSISTANT)["future"], both);
    }
}
