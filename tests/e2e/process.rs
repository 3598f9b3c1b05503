//! What needs a real process: signals, sockets, colours and threads.

use crate::world::*;

#[test]
fn a_call_that_never_ends_meets_its_deadline() {
    let w = World::with(&["--request-timeout=1s"]);
    w.google.fault(json!({"hold": "before"}));
    w.put("AiModeEngine", "e", json!({}));
    w.wait_for("AiModeEngine", "e", "Retrying", "timed out");
    w.google.clear_faults();
    w.wait("AiModeEngine", "e", "Synced");
}

#[test]
fn sigterm_lets_a_write_finish_and_be_recorded() {
    let mut w = World::new();
    w.google.fault(json!({"method": "POST", "hold": "after"}));
    w.put("Agent", "a", agent("Helper"));
    w.google.await_faults(1);
    w.operator().signal("TERM");
    w.operator().await_log("draining");
    w.google.clear_faults();
    assert_eq!(w.operator.as_mut().unwrap().exit_code(), Some(0));
    assert_eq!(reason_of(&w.get("Agent", "a")), Some("Synced"));
}

#[test]
fn prompts_get_a_line_diff_and_stay_text() {
    let w = World::idle();
    let prompt = |middle: &str| instruction(&format!("1\n2\n3\n4\n{middle}\n6\n"));
    w.edit(ASSISTANT, json!({"generationConfig": prompt("five")}));
    let head = object(
        "Assistant",
        "a",
        json!({"engine": "app", "generationConfig": prompt("````\n@team \u{1b}[31m")}),
    )
    .to_string();
    let plain = w.deop(&["plan", "-f", "-"], &head).expect(2).out;
    assert_has(
        &plain,
        &[
            "update mask: generationConfig.systemInstruction\n",
            "      3\n      4\n-     five\n+     ````\n+     @team \\u{1b}[31m\n",
        ],
    );
    assert!(!plain.contains('\u{1b}') && !plain.contains("  2\n"));
    let markdown = w.deop(&["plan", "-f", "-", "-o", "markdown"], &head).out;
    assert!(
        markdown.contains("\n`````diff\n") && markdown.ends_with("\n`````\n"),
        "{markdown}"
    );
    let coloured = |no_color| {
        run(
            w.deop_command(&["plan", "-f", "-"])
                .env("CLICOLOR_FORCE", "1")
                .env("NO_COLOR", no_color),
            &head,
        )
        .out
        .contains("\u{1b}[32m+")
    };
    assert_eq!((coloured(""), coloured("1")), (true, false));
}

#[test]
fn deop_verify_tries_files_on_a_copy_and_cleans_up_on_ctrl_c() {
    let w = World::idle();
    w.google.set(json!({"operationMs": 300}));
    w.edit(ASSISTANT, phrase("start"));
    let folder = scratch();
    let file = |name, spec| {
        write(
            folder.path(),
            name,
            object("Assistant", "a", spec).to_string(),
        )
    };
    let base = file("base.yaml", with(tried_first(GOOD), phrase("start")));
    let verify = |prompt| {
        let mut command = w.deop_command(&["verify", "--preflight", "--settle=0s", "-f"]);
        command.arg(file("head.yaml", tried_first(prompt)));
        command
    };
    assert_has(&run(&mut verify(GOOD), "").expect(2).out, &["was Blocked"]);
    assert_has(
        &run(verify(GOOD).arg("--base").arg(&base), "").expect(0).out,
        &["PASS"],
    );
    assert_has(
        &run(verify(BAD).arg("--base").arg(&base), "").expect(2).out,
        &["holds \"rude\""],
    );
    assert_eq!(copies(&w), NO_WRITES);

    hold_questions(&w);
    let mut interrupted = Operator::spawn(&mut verify(GOOD));
    w.google.await_faults(1);
    assert_eq!(copies(&w).len(), 1);
    interrupted.signal("INT");
    assert_eq!(interrupted.exit_code(), Some(1));
    assert_eq!(copies(&w), NO_WRITES);
    assert_eq!(sent_prompts(&w, "app"), [Value::Null; 0]);
}

#[test]
fn a_check_with_follow_ups_judges_the_last_answer_takes_no_action_and_leaves_no_session() {
    let w = World::new();
    let verify = |pattern: &str| {
        let expect = json!({"matches": [pattern]});
        let check = json!({"name": "leave", "query": "How much leave?", "followUps": ["And in Spain?"], "expect": expect});
        json!({"attempts": 1, "checks": [check]})
    };
    let second_turn = r"Spain\?\sTurn \d, after: How much";
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "verify": verify(second_turn)}),
    );
    let calls = w.google.take();
    let is_question = |call: &&Value| text(&call["path"]).ends_with(":streamAssist");
    let questions: Vec<_> = calls.iter().filter(is_question).collect();
    assert_eq!(questions.len(), 2);
    for question in questions {
        assert_eq!(question["body"]["actionSpec"]["actionDisabled"], true);
    }
    assert_eq!(
        sessions(&w, ASSISTANT.split("/assistants/").next().unwrap()),
        0
    );

    let runtime = json!({"location": "us-central1", "grantDiscoveryEngineAccess": true});
    w.sync("ReasoningEngine", "r", runtime);
    let remembering = json!({"reasoningEngineRef": {"name": "r"}, "verify": verify(second_turn)});
    let status = w.sync("AiModeEngine", "e", remembering);
    assert_eq!(sessions(&w, text(&status["resourceName"])), 0);
    w.put("AiModeEngine", "e", json!({"verify": verify("SPAIN")}));
    w.wait_for(
        "AiModeEngine",
        "e",
        "VerificationFailed",
        "doesn't match \"SPAIN\"",
    );
    w.put("AiModeEngine", "e", json!({"verify": verify("(days")}));
    w.wait_for(
        "AiModeEngine",
        "e",
        "Invalid",
        "matches[0]: is not a regular expression (unclosed group)",
    );
}
