//! Banned phrases from a ConfigMap, by themselves and under a guardrail.

use super::*;

fn assistant() -> Value {
    let from = json!({"configMapKeyRef": {"name": "banned", "key": "list"}, "matchType": "WORD_BOUNDARY_STRING_MATCH"});
    json!({"engine": "app", "customerPolicy": with(policy(&["inline"]), json!({"bannedPhrasesFrom": from}))})
}

fn put_list(w: &World, text: &str) {
    w.put_text("ConfigMap", "banned", json!({"list": text}));
}

#[track_caller]
fn await_phrases(w: &World, expected: &[&str]) {
    eventually(|| {
        let live = w.google.get(ASSISTANT);
        (phrases(&live) == expected)
            .then_some(())
            .ok_or(live.to_string())
    });
}

#[test]
fn a_list_that_is_saved_another_way_changes_nothing() {
    let w = World::new();
    put_list(&w, "project x\n#secret\n");
    w.sync("Assistant", "a", assistant());
    await_phrases(&w, &["inline", "project x", "#secret"]);
    let sent = w.google.get(ASSISTANT)["customerPolicy"]["bannedPhrases"].take();
    assert_eq!(sent[1]["matchType"], "WORD_BOUNDARY_STRING_MATCH");
    assert_eq!(sent[0]["matchType"], Value::Null);
    w.google.take();
    put_list(&w, "\u{feff} project x \r\n\r\n#secret\r\nproject x");
    w.google.await_reads(3);
    w.remove("ConfigMap", "banned");
    w.wait("Assistant", "a", "WaitingForDependency");
    assert_eq!(w.google.writes(), NO_WRITES);
    let history = w.deop(
        &["history", "assistant/a", "-n", &w.namespace, "-o", "json"],
        "",
    );
    assert_has(&history.expect(0).out, &["project x"]);
}

#[test]
fn floors_and_rules_hold_over_phrases_from_a_config_map() {
    let w = World::new();
    let expression = "!has(resource.customerPolicy.bannedPhrases) || resource.customerPolicy.bannedPhrases.all(p, p.phrase != 'union')";
    let rule =
        json!({"kind": "Assistant", "expression": expression, "message": "That can't be banned."});
    let guardrail = with(floor(), json!({"rules": [rule]}));
    w.put("Guardrail", "company", guardrail.clone());
    put_list(&w, "a\n");
    w.sync("Assistant", "a", assistant());
    await_phrases(&w, &["inline", "a", "falcon"]);
    put_list(&w, "");
    await_phrases(&w, &["inline", "falcon"]);
    put_list(&w, " union\r\n");
    w.wait_for("Assistant", "a", "PolicyViolation", "That can't be banned.");
    await_phrases(&w, &["inline", "falcon"]);

    let files = [
        object("Guardrail", "company", guardrail),
        object("Assistant", "a", assistant()),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "banned"}, "data": {"list": "union\n"}}),
    ];
    let validated = w.deop(&["validate", "-f", "-"], &documents(&files));
    assert_has(&validated.expect(1).out, &["That can't be banned."]);
}
