//! `spec.verify`, rollbacks, and `deop verify`.

use crate::cli::simulation::*;

#[test]
fn checks_run_once_for_each_change_and_never_at_rest_or_on_a_restart() {
    let mut w = World::new();
    let status = w.sync("Assistant", "a", checked("Say please.", "Report"));
    assert_has(
        text(&status["verification"]["checks"][0]["excerpt"]),
        &["Say please."],
    );
    assert_eq!(questions(&w), 1);
    w.start(&[]);
    w.google.await_reads(2);
    assert_eq!(questions(&w), 0);
    w.request_reconcile("Assistant", "a");
    w.wait("Assistant", "a", "Synced");
    assert_eq!(questions(&w), 1);
    let mut other_checks = checked("Say please.", "Report");
    other_checks["verify"]["checks"][0]["query"] = json!("And then?");
    w.sync("Assistant", "a", other_checks);
    assert_eq!(questions(&w), 1);

    w.put("Assistant", "a", checked("Be rude.", "Report"));
    let status = w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "lacks \"PLEASE\"; holds \"rude\"",
    );
    w.google.await_reads(2);
    assert_eq!(
        (
            questions(&w),
            &status["verification"]["checks"][0]["attempts"],
            live_prompt(&w)
        ),
        (1, &json!(1), instruction("Be rude."))
    );
}

#[test]
fn ready_waits_for_a_verdict_and_an_outage_is_none() {
    let w = World::with(&["--concurrency=1"]);
    w.google
        .fault(json!({"path": ":streamAssist", "hold": "before", "status": 429}));
    w.put("Assistant", "a", checked("Say please.", "Rollback"));
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w.sync("AiModeEngine", "other", json!({}));
    w.google.clear_faults();
    w.google
        .fault(json!({"path": ":streamAssist", "status": 503, "times": 2}));
    w.wait_for("Assistant", "a", "Retrying", "no verdict");
    assert_eq!(
        w.wait("Assistant", "a", "Synced")["verification"]["checks"][0]["attempts"],
        1
    );
}

#[test]
fn a_bad_change_is_rolled_back_and_held_until_the_manifest_changes_or_a_retry_is_asked() {
    let mut w = World::new();
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.sync(
        "Assistant",
        "a",
        with(
            checked("Say please.", "Rollback"),
            json!({"disableLocationContext": true}),
        ),
    );
    let before = w.google.get(ASSISTANT);
    let bad = with(
        checked("Be rude.", "Rollback"),
        json!({"description": "mine", "enableEndUserAgentCreation": true}),
    );
    w.put("Assistant", "a", bad.clone());
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "values are restored",
    );
    assert_eq!(
        with(
            w.google.get(ASSISTANT),
            json!({"updateTime": before["updateTime"]})
        ),
        before
    );
    assert_has(
        &w.event("RolledBack"),
        &["description", "additionalSystemInstruction"],
    );

    w.google.take();
    w.start(&[]);
    w.edit(ASSISTANT, json!({"description": "console again"}));
    w.google.await_reads(3);
    assert!(
        w.google.take().iter().all(|call| call["method"] == "GET"),
        "it must not flap, ask again, or keep a field that it gave back"
    );
    let plan = w.deop(
        &["plan", "-f", "-", "--cluster", "-n", &w.namespace],
        &object("Assistant", "a", bad).to_string(),
    );
    assert_has(&plan.expect(0).out, &["stay rolled back"]);
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("Drifted.")}),
    );
    until("the held value is enforced", || {
        live_prompt(&w) == instruction("Say please.")
    });

    w.google.take();
    w.request_reconcile("Assistant", "a");
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "values are restored",
    );
    assert_eq!(w.google.writes().len(), 2);
    w.sync("Assistant", "a", checked("Always say please.", "Rollback"));
    assert!(w.google.get(ASSISTANT)["disableLocationContext"].is_null());
}

#[test]
fn a_rollback_survives_a_kill_at_each_step() {
    let mut w = World::new();
    w.sync("Assistant", "a", checked("Say please.", "Rollback"));
    let steps = [
        ("PATCH", 0, "before"),
        ("PATCH", 0, "after"),
        ("POST", 0, "before"),
        ("PATCH", 1, "before"),
        ("PATCH", 1, "after"),
    ];
    for (index, (method, skip, hold)) in steps.into_iter().enumerate() {
        w.google.take();
        w.google
            .fault(json!({"method": method, "skip": skip, "hold": hold}));
        w.put(
            "Assistant",
            "a",
            checked(&format!("Be rude {index}."), "Rollback"),
        );
        w.google.await_faults(1);
        w.operator = None;
        w.start(&[]);
        w.operator = None;
        w.google.clear_faults();
        w.start(&[]);
        w.wait_for(
            "Assistant",
            "a",
            "VerificationFailed",
            "values are restored",
        );
        assert_eq!(live_prompt(&w), instruction("Say please."), "step {index}");
    }
}

#[test]
fn a_second_edit_before_the_verdict_rolls_back_to_the_last_good_values() {
    let w = World::new();
    w.sync("Assistant", "a", checked("Say please.", "Rollback"));
    w.google
        .fault(json!({"path": ":streamAssist", "hold": "before"}));
    for prompt in ["Be rude.", "Be very rude."] {
        w.put("Assistant", "a", checked(prompt, "Rollback"));
        w.wait_for("Assistant", "a", "Progressing", "checks are running");
    }
    w.google.clear_faults();
    w.wait("Assistant", "a", "VerificationFailed");
    assert_eq!(live_prompt(&w), instruction("Say please."));
}

#[test]
fn a_first_create_only_reports() {
    let w = World::new();
    w.plain_engine("chat");
    w.put(
        "Assistant",
        "a",
        with(checked("Be rude.", "Rollback"), json!({"engine": "chat"})),
    );
    w.wait_for("Assistant", "a", "VerificationFailed", "values are live");
    assert_eq!(w.google.writes(), ["POST assistants"]);
}

#[test]
fn deop_verify_runs_the_same_checks_from_files() {
    let w = World::new();
    apply_examples(&w);
    let passed = w
        .deop(
            &[
                "verify",
                "-f",
                "examples/gemini-enterprise",
                "-f",
                "examples/blended-ai-mode",
                "-o",
                "json",
            ],
            "",
        )
        .expect(0);
    assert_eq!(
        (&passed.json()["passed"], &passed.json()["failed"]),
        (&json!(3), &json!(0))
    );
    let verify = |spec| {
        w.deop(
            &["verify", "-f", "-"],
            &object("Assistant", "a", spec).to_string(),
        )
    };
    w.google
        .fault(json!({"path": ":streamAssist", "status": 429, "times": 1}));
    assert_has(
        &verify(checked("", "Report")).expect(2).out,
        &["FAIL  Assistant default/a polite: the answer lacks"],
    );
    assert_has(
        &verify(with(checked("", "Report"), json!({"engine": "absent"})))
            .expect(1)
            .out,
        &["ERROR", "does not exist"],
    );
}

#[test]
fn a_session_that_cannot_be_deleted_withholds_no_verdict() {
    let w = World::new();
    w.google
        .fault(json!({"method": "DELETE", "path": "/sessions/", "status": 403}));
    w.sync("Assistant", "a", checked("Say please.", "Report"));
    assert_eq!(
        sessions(&w, ASSISTANT.split("/assistants/").next().unwrap()),
        1
    );
}

#[test]
fn a_search_engine_can_be_checked_without_the_allowlisted_agent() {
    let w = World::new();
    w.google.set(json!({"aiModeAllowlisted": false}));
    let check = json!({"name": "plain", "query": "What is new?", "expect": {"contains": ["with no agent"]}});
    let mut spec = with(
        answering(intranet()),
        json!({"verify": {"checks": [check]}}),
    );
    w.put("SearchEngine", "e", spec.clone());
    w.wait_for(
        "SearchEngine",
        "e",
        "Rejected",
        "spec.verify.agentic: false",
    );
    spec["verify"]["agentic"] = json!(false);
    w.sync("SearchEngine", "e", spec.clone());
    w.put("AiModeEngine", "other", json!({"verify": spec["verify"]}));
    w.wait_for("AiModeEngine", "other", "Invalid", "only a SearchEngine");
}
