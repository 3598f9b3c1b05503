//! `strategy: Preflight`, and `deop verify --preflight`.

use crate::cli::simulation::*;

fn ready(flags: &[&str]) -> World {
    let w = World::with(flags);
    w.sync("Assistant", "a", tried_first(GOOD));
    w.google.take();
    w
}

/// Leaves the checks of this prompt hanging on a copy, and returns the copy's id.
fn checking(w: &World, prompt: &str) -> String {
    hold_questions(w);
    w.put("Assistant", "a", tried_first(prompt));
    w.wait_for(
        "Assistant",
        "a",
        "Progressing",
        "running on a preflight copy",
    );
    let [id] = copies(w).try_into().unwrap();
    id
}

fn await_failure(w: &World) {
    w.wait_for("Assistant", "a", "VerificationFailed", "never went live");
    assert_eq!(copies(w), NO_WRITES);
    assert_eq!(live_prompt(w), instruction(GOOD));
}

#[test]
fn a_bad_change_never_goes_live_and_a_good_one_does() {
    let w = ready(&["--interval=1h"]);
    w.google.set(json!({"operationMs": 300}));
    w.put("Assistant", "a", tried_first(BAD));
    await_failure(&w);
    w.put("Assistant", "a", with(tried_first(BAD), phrase("falcon")));
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "The rest of the manifest is live",
    );
    let status = w.sync("Assistant", "a", tried_first("Do say please."));
    assert_eq!(
        sent_prompts(&w, "app"),
        [Value::Null, json!("Do say please.")]
    );
    assert!(status["preflight"].is_null() && copies(&w).is_empty());
    w.event("PreflightFailed");
}

#[test]
fn the_copy_has_the_live_settings_is_recorded_and_stays_out_of_export() {
    let w = ready(&[]);
    w.edit(
        ASSISTANT,
        with(
            phrase("console"),
            json!({"webGroundingType": "WEB_GROUNDING_TYPE_DISABLED"}),
        ),
    );
    w.edit(
        &format!("{COLLECTION}/engines/app"),
        json!({"commonConfig": {"companyName": "Acme"}}),
    );
    let id = checking(&w, BAD);
    let engine = w.google.get(&format!("{COLLECTION}/engines/{id}"));
    assert_eq!(engine["commonConfig"]["companyName"], "Acme");
    assert_has(
        text(&engine["displayName"]),
        &["deop preflight", &format!("Assistant {}/a", w.namespace)],
    );
    assert_eq!(
        w.get("Assistant", "a")["status"]["preflight"]["engine"],
        engine["name"]
    );
    let settings = |name: &str| {
        with(
            w.google.get(name),
            json!({"name": null, "createTime": null, "updateTime": null}),
        )
    };
    assert_eq!(
        settings(&ASSISTANT.replace("/app/", &format!("/{id}/"))),
        with(
            settings(ASSISTANT),
            json!({"generationConfig": instruction(BAD)})
        )
    );
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert!(!(export.out + &export.err).contains("preflight"));

    w.edit(ASSISTANT, json!({"description": "Drifted"}));
    until("the repair", || {
        w.google.get(ASSISTANT)["description"] == "Mine"
    });
    assert_eq!(copies(&w), [id]);
    w.google.clear_faults();
    await_failure(&w);
}

#[test]
fn the_copy_goes_after_a_newer_edit_a_revert_a_timeout_or_a_deletion() {
    let w = ready(&["--interval=1h"]);
    assert_ne!(checking(&w, BAD), checking(&w, "Be very rude."));
    w.sync("Assistant", "a", tried_first(GOOD));
    assert_eq!(copies(&w), NO_WRITES);

    let mut impatient = tried_first(BAD);
    impatient["verify"]["timeout"] = json!("2s");
    w.put("Assistant", "a", impatient);
    await_failure(&w);

    checking(&w, "Be most rude.");
    w.remove("Assistant", "a");
    assert_eq!(copies(&w), NO_WRITES);
    assert_eq!(sent_prompts(&w, "app"), [Value::Null; 0]);
}

#[test]
fn a_preflight_survives_a_kill_at_each_step() {
    let mut w = ready(&[]);
    let steps = [
        ("POST", "/engines"),
        ("PATCH", "preflight"),
        ("POST", ":streamAssist"),
        ("DELETE", "preflight"),
    ];
    for (method, path) in steps {
        for hold in ["before", "after"] {
            // The question's session is deleted first.
            let skip = usize::from(method == "DELETE");
            let struck = w
                .google
                .peek()
                .iter()
                .filter(|call| call["fault"] == true)
                .count();
            w.google
                .fault(json!({"method": method, "path": path, "skip": skip, "hold": hold}));
            w.put(
                "Assistant",
                "a",
                tried_first(&format!("Be rude {hold} {method} {path}.")),
            );
            w.google.await_faults(struck + 1);
            w.operator = None;
            w.google.clear_faults();
            w.start(&[]);
            await_failure(&w);
        }
    }
    assert_eq!(sent_prompts(&w, "app"), [Value::Null; 0]);
}

#[test]
fn no_room_for_a_copy_is_a_clear_wait() {
    let w = ready(&[]);
    w.google
        .fault(json!({"method": "POST", "path": "/engines", "status": 429}));
    w.put("Assistant", "a", tried_first("Do say please."));
    let status = w.wait_for("Assistant", "a", "WaitingForDependency", "quota of engines");
    assert!(status["preflight"].is_null());
    assert_eq!(live_prompt(&w), instruction(GOOD));
    w.google.clear_faults();
    w.wait("Assistant", "a", "Synced");
}

#[test]
fn both_kinds_of_engine_are_tried_on_a_copy() {
    let w = World::with(&["--interval=1h"]);
    w.data_store("kept", json!({}));
    for store in ["old", "new"] {
        let status = w.sync("DataStore", store, json!({}));
        w.add_record(
            text(&status["resourceName"]),
            "1",
            json!({"text": "Track an order"}),
        );
    }
    let verify = |expect| {
        let checks = json!([{"name": "c", "query": "Track my order", "expect": expect}]);
        json!({"strategy": "Preflight", "attempts": 1, "checks": checks})
    };
    let search = |stores| {
        answering(
            json!({"dataStoreIds": stores, "verify": verify(json!({"cites": ["dataStores/old"]}))}),
        )
    };
    let ai_mode = |prompt: &str| {
        let frame = json!({"verticalIntent": "TRACK", "initialPrompt": {"instructions": prompt}});
        json!({"answerAgent": {"frames": [frame]}, "verify": verify(json!({"contains": ["please"]}))})
    };
    let cases = [
        (
            "SearchEngine",
            [["old", "kept"], ["new", "kept"], ["old", "new"]].map(search),
        ),
        ("AiModeEngine", [GOOD, BAD, "Do say please."].map(ai_mode)),
    ];
    for (kind, [first, bad, good]) in cases {
        let name = kind.to_lowercase();
        w.sync(kind, &name, first);
        w.google.take();
        w.put(kind, &name, bad);
        w.wait_for(kind, &name, "VerificationFailed", "never went live");
        w.sync(kind, &name, good);
        let writes = w.google.take_writes();
        let methods: Vec<_> = writes.iter().map(|call| text(&call["method"])).collect();
        assert_eq!(methods, ["POST", "DELETE", "POST", "DELETE", "PATCH"]);
    }
}

#[test]
fn a_clear_is_tried_first_even_after_an_edit_of_the_field_had_no_reply() {
    let w = ready(&["--interval=1h"]);
    let guarding = |phrases: Value| {
        let mut spec = with(tried_first(GOOD), phrases);
        spec["verify"]["onFailure"] = json!("Report");
        spec["verify"]["checks"][0] =
            json!({"name": "blocks", "query": "About a falcon", "expect": {"outcome": "Blocked"}});
        spec
    };
    w.sync("Assistant", "a", guarding(phrase("falcon")));
    w.google
        .fault(json!({"method": "PATCH", "path": "/app/", "status": 503}));
    w.put("Assistant", "a", guarding(phrase("a falcon")));
    w.wait("Assistant", "a", "Retrying");
    w.put("Assistant", "a", guarding(json!({})));
    w.google.clear_faults();
    await_failure(&w);
    assert!(w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"].is_array());
}

#[test]
fn a_failed_preflight_does_not_end_a_rollback_that_is_stuck() {
    let w = ready(&[]);
    w.google
        .fault(json!({"method": "PATCH", "path": "/app/", "skip": 1, "status": 403}));
    w.put(
        "Assistant",
        "a",
        with(checked(BAD, "Rollback"), json!({"description": "Mine"})),
    );
    w.wait_for(
        "Assistant",
        "a",
        "PermissionDenied",
        "The rollback has not worked",
    );
    w.put("Assistant", "a", tried_first("Be very rude."));
    w.event("PreflightFailed");
    w.wait_for(
        "Assistant",
        "a",
        "PermissionDenied",
        "An unverified change is live",
    );
    w.google.clear_faults();
    await_failure(&w);
}

#[test]
fn a_repair_that_keeps_failing_leaves_no_copy_past_the_timeout() {
    let w = ready(&[]);
    hold_questions(&w);
    let mut impatient = tried_first(BAD);
    impatient["verify"]["timeout"] = json!("4s");
    w.put("Assistant", "a", impatient);
    until("there is a copy", || copies(&w).len() == 1);
    w.google
        .fault(json!({"method": "PATCH", "path": "/app/", "status": 503}));
    w.edit(ASSISTANT, json!({"description": "Drifted"}));
    until("the copy is gone", || copies(&w).is_empty());
}
