//! What `validate` and `plan` make of guardrails.

use super::*;

#[test]
fn validate_and_plan_apply_guardrails() {
    let w = World::idle();
    w.engine("theirs", intranet());
    let team = object(
        "Assistant",
        "a",
        json!({"engine": "app", "webGroundingType": ON}),
    );
    let guardrail = |more| object("Guardrail", "company", with(floor(), more));
    let run = |args: &[&str], objects: &[Value]| {
        w.deop(&[args, &["-f", "-"]].concat(), &documents(objects))
    };
    let both = [guardrail(json!({"locations": ["eu"]})), team.clone()];
    assert_has(
        &run(&["validate"], &both).expect(1).out,
        &[
            "Assistant a: spec.webGroundingType: Guardrail company",
            "spec.location: ",
        ],
    );
    assert_has(
        &run(
            &["validate"],
            &[guardrail(json!({"action": "Audit"})), team.clone()],
        )
        .expect(0)
        .out,
        &["It only audits"],
    );
    let broken = guardrail(json!({"rules": [{"kind": "Agent", "expression": "self.a"}]}));
    assert_has(
        &run(&["validate"], &[broken]).expect(1).out,
        &["spec.rules[0].expression: doesn't compile"],
    );
    let rival = object(
        "Guardrail",
        "rival",
        limits(json!({"assistant": {"webGroundingType": ON}})),
    );
    assert_has(
        &run(&["validate"], &[guardrail(json!({})), rival])
            .expect(1)
            .out,
        &["contradicts Guardrail company"],
    );

    let audited = run(&["plan"], &[guardrail(json!({"action": "Audit"}))])
        .expect(0)
        .out;
    assert_has(
        &audited,
        &[
            "With the action Enforce, it would change",
            "engines/theirs/",
            "falcon",
        ],
    );
    let new = object("SearchEngine", "new", intranet());
    let plan = run(&["plan", "-o", "json"], &[guardrail(json!({})), new])
        .expect(2)
        .json();
    assert_eq!(
        (
            &plan["summary"]["update"],
            &plan["objects"][1]["updateMask"]
        ),
        (&json!(3), &json!(["customerPolicy", "webGroundingType"]))
    );

    let second = object(
        "Guardrail",
        "second",
        limits(json!({"assistant": {"customerPolicy": policy(&["eagle"])}})),
    );
    let plan = run(&["plan", "-o", "json"], &[guardrail(json!({})), second])
        .expect(2)
        .json();
    let requests = items(&plan["objects"])
        .iter()
        .flat_map(|it| items(&it["requests"]));
    let sent: Vec<_> = requests.map(|it| phrases(&it["body"])).collect();
    assert_eq!(
        sent,
        [["falcon", "eagle"]; 2],
        "one write for each assistant"
    );

    w.put("Guardrail", "company", floor());
    let plan = run(&["plan", "--cluster", "-n", &w.namespace], &[team])
        .expect(1)
        .out;
    assert_has(
        &plan,
        &[
            "PolicyViolation: Guardrail company, assistant.webGroundingType",
            "falcon",
        ],
    );
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn validate_fails_only_on_what_the_files_prove() {
    let w = World::idle();
    let validate = |objects: &[Value]| w.deop(&["validate", "-f", "-"], &documents(objects));
    let expression = format!("resource.?webGroundingType.orValue('') == '{OFF}'");
    let rules = json!({"rules": [{"kind": "Assistant", "expression": expression}]});
    let guardrail = object("Guardrail", "company", limits(rules));
    let beside = |fields| {
        [
            guardrail.clone(),
            object("Assistant", "a", with(json!({"engine": "app"}), fields)),
        ]
    };
    // Google makes the default assistant, which may have the value already.
    let unset = validate(&beside(json!({}))).expect(0);
    assert_has(&unset.out, &["deop plan can tell"]);
    validate(&beside(json!({"webGroundingType": ON}))).expect(1);
    validate(&beside(json!({"id": "second"}))).expect(1);

    let twice = validate(&[guardrail.clone(), guardrail.clone()]).expect(0);
    assert_has(&twice.out, &["metadata.name: is also used in <stdin>"]);
}
