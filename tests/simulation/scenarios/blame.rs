//! Which edit a failure is held against, and which values a rollback returns to.

use std::time::Duration;

use crate::cli::simulation::clock::sleep;
use crate::cli::simulation::*;

fn by_default(prompt: &str) -> Value {
    let mut spec = checked(prompt, "");
    spec["verify"].as_object_mut().unwrap().remove("onFailure");
    spec
}

fn ready(flags: &[&str], spec: Value) -> World {
    let w = World::with(&[&["--interval=1h"], flags].concat());
    w.sync("Assistant", "a", spec);
    w
}

#[track_caller]
fn await_rollback_to(w: &World, prompt: &str) {
    let status = w.wait("Assistant", "a", "VerificationFailed");
    assert_eq!(status["verification"]["phase"], "RolledBack");
    assert_eq!(live_prompt(w), instruction(prompt));
}

#[test]
fn an_edit_that_fails_is_rolled_back_by_default() {
    let w = ready(&[], by_default(GOOD));
    w.put("Assistant", "a", by_default(BAD));
    await_rollback_to(&w, GOOD);
}

#[test]
fn an_edit_goes_live_beside_a_check_that_failed_before_and_that_failure_still_shows() {
    for strategy in ["Live", "Preflight"] {
        let w = World::new();
        w.edit(
            ASSISTANT,
            json!({"generationConfig": instruction("Be brief.")}),
        );
        let mut spec = by_default("Be brief.");
        spec["verify"]["strategy"] = json!(strategy);
        w.put("Assistant", "a", spec.clone());
        w.wait("Assistant", "a", "VerificationFailed");
        w.put("Assistant", "a", with(spec, phrase("falcon")));
        let status = w.wait_for("Assistant", "a", "VerificationFailed", "as it did before");
        assert_eq!(status["verification"]["phase"], "Failed");
        assert_eq!(
            w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"][0]["phrase"],
            "falcon"
        );

        let words = json!({"engine": "app", "synonymsAction": {"synonyms": ["leave", "holiday"]}});
        assert_has(
            message(&w.sync("Control", "words", words)),
            &["Check polite of Assistant", "as it did before"],
        );
    }
}

#[test]
fn a_check_that_waits_for_a_rolled_back_edit_fails_no_other_edit() {
    let w = ready(&[], by_default(GOOD));
    let mut spec = by_default("Say please, briefly.");
    let thanks =
        json!({"name": "thanks", "query": "And then?", "expect": {"contains": ["thank you"]}});
    spec["verify"]["checks"]
        .as_array_mut()
        .unwrap()
        .push(thanks);
    w.put("Assistant", "a", spec.clone());
    await_rollback_to(&w, GOOD);
    w.put("Assistant", "a", with(spec, phrase("falcon")));
    w.wait_for("Assistant", "a", "VerificationFailed", "as it did before");
    assert_eq!(
        w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"][0]["phrase"],
        "falcon"
    );
    assert_eq!(live_prompt(&w), instruction(GOOD));
}

#[test]
fn answers_from_the_old_settings_neither_pass_a_bad_edit_nor_fail_a_good_one() {
    let w = ready(&["--settle=30s"], by_default(GOOD));
    w.google.set(json!({"servingLagMs": 15_000}));
    w.put("Assistant", "a", by_default(BAD));
    await_rollback_to(&w, GOOD);

    // Google still answers from the bad prompt, and then from one that the new check doesn't fit.
    let mut spec = by_default("Say please, and thank you.");
    let thanks =
        json!({"name": "thanks", "query": "And then?", "expect": {"contains": ["thank you"]}});
    spec["verify"]["checks"]
        .as_array_mut()
        .unwrap()
        .push(thanks);
    w.sync("Assistant", "a", spec);
}

#[test]
fn a_sure_failure_ends_an_edit_before_it_has_settled() {
    let w = ready(&["--settle=60s"], by_default(GOOD));
    let start = clock::now();
    w.put("Assistant", "a", by_default(BAD));
    await_rollback_to(&w, GOOD);
    assert!(clock::now() < start + Duration::from_secs(10));
}

#[test]
fn a_return_to_values_that_have_passed_is_undone_only_by_a_failure() {
    let w = ready(&[], by_default(GOOD));
    w.sync("Assistant", "a", by_default("Say please, and do harm."));
    w.google
        .fault(json!({"path": ":streamAssist", "status": 429}));
    w.put("Assistant", "a", by_default(GOOD));
    sleep(Duration::from_secs(3600));
    w.wait_for("Assistant", "a", "Retrying", "no verdict yet");
    assert_eq!(live_prompt(&w), instruction(GOOD));
    w.google.clear_faults();
    sleep(Duration::from_secs(300));
    w.wait("Assistant", "a", "Synced");
}

#[test]
fn a_rollback_passes_over_values_that_failed_under_report() {
    let w = ready(&[], checked(GOOD, "Report"));
    w.put("Assistant", "a", checked(BAD, "Report"));
    w.wait_for("Assistant", "a", "VerificationFailed", "values are live");
    w.put("Assistant", "a", checked("Be very rude.", "Rollback"));
    await_rollback_to(&w, GOOD);
    w.put("Assistant", "a", checked("Be rude again.", "Rollback"));
    await_rollback_to(&w, GOOD);
}

#[test]
fn a_rollback_returns_to_a_fix_that_was_made_during_a_suspension() {
    let w = ready(&[], by_default("Say please, and do harm."));
    w.put(
        "Assistant",
        "a",
        with(
            by_default("Say please, and do harm."),
            json!({"suspend": true}),
        ),
    );
    w.wait("Assistant", "a", "Suspended");
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("Say please. Hot-fix.")}),
    );
    w.put("Assistant", "a", by_default(BAD));
    await_rollback_to(&w, "Say please. Hot-fix.");
}

#[test]
fn the_slot_of_a_suspended_edit_ends_with_its_timeout() {
    let w = ready(&["--max-unverified=1"], by_default(GOOD));
    w.engine("other", intranet());
    let other = |prompt| with(by_default(prompt), json!({"engine": "other"}));
    w.sync("Assistant", "b", other(GOOD));
    w.google
        .fault(json!({"path": "/app/assistants/default_assistant:streamA", "hold": "before"}));
    w.put("Assistant", "a", by_default("Say please now."));
    w.wait_for("Assistant", "a", "Progressing", "checks are running");
    w.put("Assistant", "b", other("Say please twice."));
    w.wait_for("Assistant", "b", "Progressing", "rollout slot");
    w.put(
        "Assistant",
        "a",
        with(by_default("Say please now."), json!({"suspend": true})),
    );
    sleep(Duration::from_secs(330));
    w.wait("Assistant", "b", "Synced");
}

#[test]
fn a_request_runs_checks_again_that_have_passed() {
    let w = ready(&[], by_default(GOOD));
    let once = questions(&w);
    w.request_reconcile("Assistant", "a");
    w.wait("Assistant", "a", "Synced");
    assert_eq!(questions(&w), once);
}

#[test]
fn status_shows_the_results_so_far_and_slow_answers_get_their_time() {
    let check = |n: usize| json!({"name": format!("c{n}"), "query": format!("Question {n}?"), "samples": 1 + n % 2 * 4});
    let spec = |prompt| json!({"engine": "app", "generationConfig": instruction(prompt), "verify": {"checks": Vec::from_iter((0..20).map(check))}});
    let w = ready(&[], spec("One."));
    w.google.set(json!({"answerMs": 16_000}));
    w.put("Assistant", "a", spec("Two."));
    let status = w.wait_for("Assistant", "a", "Progressing", "10 of 20 have a result");
    assert_eq!(items(&status["verification"]["checks"]).len(), 10);
    w.wait("Assistant", "a", "Synced");
}

#[test]
fn a_further_edit_during_an_outage_does_not_undo_a_return() {
    let w = ready(&[], by_default(GOOD));
    w.sync("Assistant", "a", by_default("Say please, and do harm."));
    w.google
        .fault(json!({"path": ":streamAssist", "status": 429}));
    w.put("Assistant", "a", by_default(GOOD));
    sleep(Duration::from_secs(600));
    w.google.take();
    w.put(
        "Assistant",
        "a",
        with(by_default(GOOD), json!({"description": "New"})),
    );
    sleep(Duration::from_secs(600));
    w.wait_for("Assistant", "a", "VerificationFailed", "no verdict within");
    assert_eq!(sent_prompts(&w, "app"), [Value::Null, Value::Null]);
    assert_eq!(live_prompt(&w), instruction(GOOD));
}
