//! The values that every assistant must have.

use std::time::Duration;

use super::*;

#[track_caller]
fn await_floor(w: &World, engine: &str) {
    eventually(|| {
        let live = w.google.get(&assistant_of(engine));
        let holds = live["webGroundingType"] == OFF && phrases(&live).contains(&"falcon");
        holds
            .then_some(())
            .ok_or(format!("{engine} is below the floor: {live}"))
    });
}

#[track_caller]
fn assert_silent(w: &World) {
    let version = || w.get("Guardrail", "company")["metadata"]["resourceVersion"].take();
    w.google.await_reads(40);
    w.google.take();
    let before = version();
    w.google.await_reads(60);
    assert_eq!(w.google.writes(), NO_WRITES);
    assert_eq!(version(), before);
}

#[test]
fn the_floor_holds_under_every_assistant_and_nothing_else_is_lost() {
    let w = World::new();
    let checked = json!({"onFailure": "Rollback", "checks": [{"name": "c", "query": "What is it?", "expect": {"notContains": ["BAD"]}}]});
    let own = json!({"customerPolicy": policy(&["own"])});
    let missing = json!({"systemInstruction": {"additionalSystemInstructionFrom": {"configMapKeyRef": {"name": "none", "key": "k"}}}});
    let cases = [
        ("managed", json!({}), "Synced"),
        ("suspended", json!({"suspend": true}), "Suspended"),
        ("observed", json!({"managementPolicy": "Observe"}), "Synced"),
        (
            "ignoring",
            json!({"ignoreDrift": ["customerPolicy"]}),
            "Synced",
        ),
        (
            "waiting",
            json!({"generationConfig": missing}),
            "WaitingForDependency",
        ),
        (
            "rolled",
            json!({"customerPolicy": policy(&["other"]), "generationConfig": instruction("BAD")}),
            "VerificationFailed",
        ),
    ];
    for (name, more, reason) in &cases {
        w.engine(name, intranet());
        let spec = with(
            own.clone(),
            json!({"engine": name, "verify": checked, "generationConfig": instruction("Fine")}),
        );
        w.sync("Assistant", name, spec.clone());
        w.put("Assistant", name, with(spec, more.clone()));
        w.wait("Assistant", name, reason);
    }
    let armor = json!({"modelArmorConfig": {"responseTemplate": "theirs"}});
    w.edit(
        ASSISTANT,
        json!({"customerPolicy": with(policy(&["theirs"]), armor), "description": "Theirs"}),
    );
    w.google.take();

    w.sync("Guardrail", "company", floor());
    await_floor(&w, "app");
    let writes = w.google.take_writes();
    let unmanaged: Vec<_> = writes
        .iter()
        .filter(|call| text(&call["path"]).contains("/app/"))
        .map(Emulator::brief)
        .collect();
    assert_eq!(
        unmanaged,
        ["PATCH default_assistant customerPolicy,webGroundingType"]
    );
    w.engine("new", intranet());
    await_floor(&w, "new");
    for (name, _, reason) in &cases {
        await_floor(&w, name);
        w.edit(
            &assistant_of(name),
            json!({"customerPolicy": policy(&["own"]), "webGroundingType": ON}),
        );
        await_floor(&w, name);
        w.wait("Assistant", name, reason);
        assert_eq!(
            phrases(&w.google.get(&assistant_of(name))),
            ["own", "falcon"],
            "{name}"
        );
    }
    assert_silent(&w);

    w.remove("Guardrail", "company");
    until("the team's list is its own again", || {
        phrases(&w.google.get(&assistant_of("managed"))) == ["own"]
    });
    let live = w.google.get(ASSISTANT);
    assert_eq!(
        (phrases(&live), text(&live["webGroundingType"])),
        (vec!["theirs", "falcon"], OFF)
    );
    assert_eq!(
        live["customerPolicy"]["modelArmorConfig"]["responseTemplate"],
        "theirs"
    );
}

#[test]
fn a_teams_value_loses_and_the_rest_of_its_manifest_applies() {
    let w = World::new();
    let number = text(&w.google.get(APP)["name"])
        .split('/')
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap();
    w.sync(
        "Guardrail",
        "company",
        with(floor(), json!({"projects": [number]})),
    );
    w.plain_engine("plain");
    let spec = json!({"engine": "plain", "webGroundingType": ON, "description": "Ours", "customerPolicy": policy(&["own"])});
    w.put("Assistant", "a", spec.clone());
    w.wait_for(
        "Assistant",
        "a",
        "PolicyViolation",
        "Guardrail company, assistant.webGroundingType",
    );
    let create = w
        .google
        .take_writes()
        .into_iter()
        .find(|call| call["method"] == "POST")
        .unwrap();
    assert_eq!(
        (
            text(&create["body"]["webGroundingType"]),
            phrases(&create["body"])
        ),
        (OFF, vec!["own", "falcon"])
    );
    let mut agent = with(agent("Helper"), json!({"assistantRef": {"name": "a"}}));
    agent.as_object_mut().unwrap().shift_remove("engine");
    w.sync("Agent", "helper", agent);

    w.sync(
        "Assistant",
        "a",
        json!({"engine": "plain", "description": "Edited"}),
    );
    let live = w.google.get(&assistant_of("plain"));
    assert_eq!(
        (
            text(&live["description"]),
            text(&live["webGroundingType"]),
            phrases(&live)
        ),
        ("Edited", OFF, vec!["falcon"])
    );
    assert_silent(&w);
}

#[test]
fn a_preflight_copy_has_the_floor_before_it_is_asked() {
    let mut w = World::with(&["--interval=1h"]);
    let check = json!({"name": "c", "query": "About falcon", "expect": {"outcome": "Blocked"}});
    w.sync("SearchEngine", "app", intranet());
    w.sync("Guardrail", "company", floor());
    w.start(&["--interval=1h", "--guardrails=obey"]);
    let spec = json!({"engine": "app", "verify": {"strategy": "Preflight", "checks": [check]}});
    w.sync("Assistant", "a", spec.clone());
    w.sync(
        "Assistant",
        "a",
        with(spec, json!({"customerPolicy": policy(&["own"])})),
    );
    w.event("PreflightPassed");

    w.edit(ASSISTANT, json!({"customerPolicy": policy(&[])}));
    w.remove("Assistant", "a");
    w.google.take();
    let verify =
        json!({"strategy": "Preflight", "checks": [{"name": "c", "query": "What is new?"}]});
    w.put(
        "SearchEngine",
        "app",
        with(
            answering(intranet()),
            json!({"verify": verify, "displayName": "Edited"}),
        ),
    );
    w.wait("SearchEngine", "app", "Synced");
    let copied = w
        .google
        .take_writes()
        .into_iter()
        .find(|call| text(&call["path"]).ends_with("default_assistant"))
        .unwrap();
    assert_eq!(phrases(&copied["body"]), ["falcon"]);
}

#[test]
fn only_a_listed_namespace_writes_to_the_template_of_a_floor() {
    let w = World::new();
    let template = |switch| {
        let filters = json!({"maliciousUriFilterSettings": {"filterEnforcement": switch}});
        json!({"location": "us", "filterConfig": filters, "deletionPolicy": "Delete"})
    };
    let armor = json!({"modelArmorConfig": {"userPromptTemplate": "projects/acme/locations/us/templates/t"}});
    let floor = limits(json!({"assistant": {"customerPolicy": armor}}));
    w.sync("ModelArmorTemplate", "t", template("ENABLED"));
    w.sync("Guardrail", "company", floor.clone());
    w.google.take();
    w.put("ModelArmorTemplate", "t", template("DISABLED"));
    w.wait_for(
        "ModelArmorTemplate",
        "t",
        "PolicyViolation",
        "The edit is not sent",
    );
    w.delete("ModelArmorTemplate", "t");
    w.wait_for(
        "ModelArmorTemplate",
        "t",
        "PolicyViolation",
        "It is not deleted",
    );
    assert_eq!(w.google.writes(), NO_WRITES);

    w.put(
        "Guardrail",
        "company",
        with(floor, json!({"templateNamespaces": [w.namespace]})),
    );
    until("the delete", || w.google.writes() == ["DELETE t"]);
}

#[test]
fn audit_only_reports_and_invalid_guardrails_stall() {
    let w = World::new();
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "webGroundingType": ON}),
    );
    w.google.take();
    let status = w.sync(
        "Guardrail",
        "company",
        with(floor(), json!({"action": "Audit"})),
    );
    assert_eq!(status["violationCount"], 2);
    assert_eq!(w.google.writes(), NO_WRITES);
    w.remove("Assistant", "a");

    let broken = json!([{"kind": "Agent", "expression": "resource.name.matches('(')"}]);
    w.put(
        "Guardrail",
        "company",
        with(floor(), json!({"rules": broken})),
    );
    w.wait_for(
        "Guardrail",
        "company",
        "Invalid",
        "spec.rules[0].expression: doesn't compile",
    );
    await_floor(&w, "app");
    w.put("Agent", "helper", agent("Helper"));
    w.wait_for(
        "Agent",
        "helper",
        "PolicyViolation",
        "writes of this kind wait",
    );
    w.sync("Guardrail", "company", floor());
    w.wait("Agent", "helper", "Synced");
    w.put(
        "Guardrail",
        "younger",
        limits(
            json!({"assistant": {"webGroundingType": ON, "customerPolicy": policy(&["eagle"])}}),
        ),
    );
    w.wait_for(
        "Guardrail",
        "company",
        "Conflict",
        "spec.assistant.webGroundingType: contradicts Guardrail younger",
    );
    w.wait_for(
        "Guardrail",
        "younger",
        "Conflict",
        "contradicts Guardrail company",
    );
    let live = w.google.get(ASSISTANT);
    assert_eq!(
        (text(&live["webGroundingType"]), phrases(&live)),
        (OFF, vec!["falcon", "eagle"])
    );
    assert_silent(&w);

    w.remove("Guardrail", "younger");
    w.google.fault(json!({"method": "PATCH", "status": 403}));
    w.edit(ASSISTANT, json!({"webGroundingType": ON}));
    w.wait_for(
        "Guardrail",
        "company",
        "PermissionDenied",
        "The floor doesn't hold under",
    );
    w.google.clear_faults();
    w.wait("Guardrail", "company", "Synced");
}

#[test]
fn a_disputed_field_is_written_by_neither_a_repair_nor_an_object() {
    let mut w = World::idle();
    w.edit(ASSISTANT, json!({"webGroundingType": OFF}));
    for (name, value) in [("older", ON), ("younger", OFF)] {
        w.put(
            "Guardrail",
            name,
            limits(json!({"assistant": {"webGroundingType": value}})),
        );
    }
    w.google.take();
    w.start(&[]);
    w.wait_for(
        "Guardrail",
        "older",
        "Conflict",
        "webGroundingType is not written",
    );
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "webGroundingType": ON, "description": "Ours"}),
    );
    w.wait_for("Assistant", "a", "PolicyViolation", "Guardrails disagree");
    assert_eq!(w.google.writes(), ["PATCH default_assistant description"]);
    w.remove("Guardrail", "younger");
    w.wait("Assistant", "a", "Synced");
    assert_eq!(w.google.get(ASSISTANT)["webGroundingType"], ON);
}

#[test]
fn a_new_app_and_a_failed_repair_wait_for_no_interval() {
    let w = World::with(&["--interval=1h"]);
    w.sync("Guardrail", "company", floor());
    w.engine("new", intranet());
    w.google.fault(json!({"method": "PATCH", "status": 403}));
    clock::sleep(Duration::from_secs(31));
    w.wait("Guardrail", "company", "PermissionDenied");
    w.google.clear_faults();
    clock::sleep(Duration::from_secs(31));
    assert_eq!(w.google.get(&assistant_of("new"))["webGroundingType"], OFF);
    w.wait("Guardrail", "company", "Synced");
}
