//! What a plan shows to whoever reviews a pull request.

use crate::cli::simulation::*;

fn plan(w: &World, format: &str, old: Value, new: Value) -> Output {
    let folder = scratch();
    let base = write(folder.path(), "base.yaml", old.to_string());
    w.deop(
        &[
            "plan",
            "-f",
            "-",
            "--base",
            base.to_str().unwrap(),
            "-o",
            format,
        ],
        &new.to_string(),
    )
}

fn assistant(more: Value) -> Value {
    object("Assistant", "a", with(json!({"engine": "app"}), more))
}

#[test]
fn each_loss_of_protection_is_called_out_and_the_exit_code_stays() {
    let w = World::idle();
    let old = assistant(
        json!({"verify": {"onFailure": "Rollback", "checks": [{"name": "c", "query": "Why?"}]}}),
    );
    let new = assistant(json!({"ignoreDrift": ["customerPolicy"], "deletionPolicy": "Delete"}));
    let losses = [
        "Warnings: 4.",
        "verify is removed",
        "no longer rolled back",
        "ignoreDrift gains customerPolicy",
        "deletionPolicy becomes Delete",
    ];
    assert_has(
        &plan(&w, "markdown", old.clone(), new.clone()).expect(0).out,
        &losses,
    );
    assert!(!plan(&w, "text", new, old).expect(0).out.contains("warning"));

    let guardrail = |action, phrase| {
        let floor = json!({"customerPolicy": {"bannedPhrases": [{"phrase": phrase}]}});
        object(
            "Guardrail",
            "g",
            json!({"action": action, "projects": ["acme"], "assistant": floor}),
        )
    };
    let said = plan(
        &w,
        "text",
        guardrail("Enforce", "a"),
        guardrail("Audit", "b"),
    )
    .expect(0)
    .out;
    assert_has(
        &said,
        &[
            "no longer enforced",
            "the earlier customerPolicy.bannedPhrases",
        ],
    );
}

#[test]
fn the_words_that_changed_in_a_long_line_are_marked() {
    let w = World::idle();
    let filler = "Answer from company policy only. ".repeat(20);
    let prompt = |days| json!({"generationConfig": instruction(&format!("{filler}Everyone gets {days} days. {filler}"))});
    w.edit(ASSISTANT, prompt(10));
    let said = plan(&w, "text", assistant(prompt(10)), assistant(prompt(30)))
        .expect(2)
        .out;
    assert!(
        said.contains("Everyone gets [-10-]{+30+} days.") && said.len() < 600,
        "{said}"
    );
}

#[test]
fn a_prompt_of_backticks_fits_a_comment() {
    let w = World::idle();
    for prompt in [
        "`".repeat(30_000),
        format!("{}\n", "`".repeat(3000)).repeat(50),
    ] {
        let said = plan(
            &w,
            "markdown",
            assistant(json!({})),
            assistant(json!({"generationConfig": instruction(&prompt)})),
        )
        .expect(2)
        .out;
        assert!(said.len() < 65_536 && said.contains("update mask"));
    }
}

#[test]
fn a_name_in_another_project_and_an_agent_that_may_be_hidden_are_pointed_out() {
    let w = World::idle();
    let armor = json!({"modelArmorConfig": {"responseTemplate": "projects/acme-dev/locations/eu/templates/t"}});
    let new = assistant(json!({"customerPolicy": armor}));
    let words = [
        "spec.customerPolicy.modelArmorConfig.responseTemplate",
        "the project acme-dev, and the object is in acme",
    ];
    assert_has(
        &w.deop(&["validate", "-f", "-"], &new.to_string())
            .expect(0)
            .out,
        &words,
    );
    assert_has(
        &plan(&w, "markdown", assistant(json!({})), new)
            .expect(2)
            .out,
        &words,
    );

    w.google.console(
        "POST",
        &format!("{ASSISTANT}/agents"),
        json!({"displayName": "Helper", "description": "d"}),
    );
    let helper = object("Agent", "helper", agent("Helper"));
    assert_has(
        &plan(&w, "text", helper.clone(), helper).expect(2).out,
        &["discoveryengine.agents.manage"],
    );
}

#[test]
fn an_edit_of_a_config_map_withdraws_ready_before_google_is_called() {
    let w = World::with(&["--interval=1h"]);
    w.put_text("ConfigMap", "prompts", json!({"k": "One"}));
    let link = json!({"additionalSystemInstructionFrom": {"configMapKeyRef": {"name": "prompts", "key": "k"}}});
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "generationConfig": {"systemInstruction": link}}),
    );
    w.google.fault(json!({"method": "GET", "hold": "before"}));
    w.put_text("ConfigMap", "prompts", json!({"k": "Two"}));
    w.google.await_faults(1);
    assert_eq!(reason_of(&w.get("Assistant", "a")), Some("Progressing"));
}

#[test]
fn a_limit_on_sessions_keeps_the_newest() {
    let w = World::idle();
    w.google.set(json!({"maxPageSize": 2}));
    let make = |_| {
        w.google
            .console("POST", &format!("{APP}/sessions"), json!({}))["name"]
            .take()
    };
    let newest: Vec<_> = (0..8)
        .map(make)
        .collect::<Vec<_>>()
        .into_iter()
        .rev()
        .take(3)
        .collect();
    let listed = w
        .deop(&["sessions", "list", APP, "--limit=3", "-o", "json"], "")
        .expect(0)
        .json();
    assert_eq!(
        items(&listed)
            .iter()
            .map(|it| it["name"].clone())
            .collect::<Vec<_>>(),
        newest
    );
}
