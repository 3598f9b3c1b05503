use super::*;
use crate::reconcile::diff::{Bounds, Desired, Diff, Manifest};

const TEMPLATE: &str = "projects/2/locations/us/templates/t";

fn armor(config: Value) -> Value {
    json!({"customerPolicy": {"modelArmorConfig": config}})
}

/// What an object with this spec sends to this assistant, and the fields that it is told it can't have.
fn outcome(all: &Guardrails, spec: Value, live: Value) -> (Value, Vec<String>) {
    let (kind, projects) = (kinds::assistants(), Projects::default());
    let manifest = Manifest {
        kind,
        name: "a".into(),
        uid: String::new(),
        spec,
    };
    let desired = Desired::new(&manifest, &Default::default(), &wiring());
    let policy = all.in_force("1", &projects);
    let bounds = Bounds {
        floor: policy.floor(kind),
        ..Bounds::default()
    };
    let changes = Diff::new(&desired, &live, None, &projects, &bounds).changes;
    (
        changes
            .into_iter()
            .map(|it| (it.field.path, it.sent))
            .collect(),
        policy
            .contradictions(&desired)
            .into_iter()
            .map(|it| it.field)
            .collect(),
    )
}

#[test]
fn no_other_field_undoes_a_floor() {
    let instruction = json!({"generationConfig": {"systemInstruction": {"additionalSystemInstruction": "Be safe."}}});
    let actions = json!({"enabledActions": {"mail": {"actionInfo": [{"actionName": "send"}]}}});
    for (floor, other, path, raised) in [
        (
            json!({"webGroundingType": OFF}),
            json!({"googleSearchGroundingEnabled": true}),
            "googleSearchGroundingEnabled",
            json!(false),
        ),
        (
            json!({"enabledTools": {}}),
            actions,
            "enabledActions",
            json!({}),
        ),
        (
            instruction,
            json!({"styleAndFormattingInstructions": "Don't."}),
            "styleAndFormattingInstructions",
            json!(""),
        ),
        (
            armor(json!({"responseTemplate": TEMPLATE})),
            armor(json!({"failureMode": "FAIL_OPEN"})),
            "customerPolicy.modelArmorConfig.failureMode",
            json!("FAIL_CLOSED"),
        ),
    ] {
        let all = floors(std::slice::from_ref(&floor));
        assert_eq!(
            outcome(&all, other.clone(), floor.clone()),
            (json!({}), vec![format!("assistant.{path}")])
        );
        let mut lowered = floor;
        json_patch::merge(&mut lowered, &other);
        assert_eq!(outcome(&all, json!({}), lowered).0, json!({path: raised}));
    }
}

fn models(allowed: &[&str], default: Option<&str>) -> Value {
    let mut config = json!({"allowedModelIds": allowed, "defaultModelId": default});
    config
        .as_object_mut()
        .unwrap()
        .retain(|_, it| !it.is_null() && *it != json!([]));
    json!({"generationConfig": config})
}

#[test]
fn the_default_model_is_one_that_the_floor_allows_or_is_left_to_google() {
    const PATH: &str = "generationConfig.defaultModelId";
    let all = floors(&[models(&["a", "b"], None)]);
    for (declared, live, sent, is_refused) in [
        (None, None, json!({}), false),
        (None, Some("b"), json!({}), false),
        (None, Some("c"), json!({PATH: "a"}), false),
        (Some("b"), Some("c"), json!({PATH: "b"}), false),
        (Some("c"), Some("a"), json!({}), true),
        (Some("c"), Some("c"), json!({PATH: "a"}), true),
    ] {
        let (patch, refused) = outcome(&all, models(&[], declared), models(&["a", "b"], live));
        assert_eq!(
            (patch, !refused.is_empty()),
            (sent, is_refused),
            "{declared:?} {live:?}"
        );
    }
}

#[test]
fn another_guardrail_may_set_the_default_model_only_to_an_allowed_one() {
    let projects = Projects::default();
    for (default, sent) in [
        ("b", json!({"generationConfig.defaultModelId": "b"})),
        ("c", json!({})),
    ] {
        let mut both = [models(&["a", "b"], None), models(&[], Some(default))];
        for _ in 0..2 {
            both.reverse();
            let all = floors(&both);
            assert_eq!(
                outcome(&all, json!({}), models(&["a", "b"], Some("x"))).0,
                sent
            );
            for guardrail in all.all() {
                assert_eq!(
                    all.contradictions(guardrail, &projects).is_empty(),
                    default == "b"
                );
            }
        }
    }
}

#[test]
fn an_object_is_told_that_its_default_model_is_not_sent_while_the_list_is_disputed() {
    let all = floors(&[models(&["a", "b"], None), models(&["a", "c"], None)]);
    assert_eq!(
        outcome(&all, models(&[], Some("a")), models(&["a", "b"], Some("b"))),
        (
            json!({}),
            vec!["assistant.generationConfig.defaultModelId".into()]
        )
    );
}

#[test]
fn a_floor_leaves_a_mirror_to_google_and_may_set_a_deprecated_field_itself() {
    let mirrored = json!({"webGroundingType": ON, "googleSearchGroundingEnabled": true});
    let sent = |floor| outcome(&floors(&[floor]), json!({}), mirrored.clone()).0;
    assert_eq!(
        sent(json!({"webGroundingType": OFF})),
        json!({"webGroundingType": OFF})
    );
    assert_eq!(sent(json!({"webGroundingType": ON})), json!({}));
    let open = armor(json!({"responseTemplate": TEMPLATE, "failureMode": "FAIL_OPEN"}));
    assert_eq!(
        outcome(&floors(std::slice::from_ref(&open)), open.clone(), open),
        (json!({}), vec![])
    );
}

#[test]
fn a_floor_in_a_field_that_a_team_could_overrule_is_invalid() {
    let all = floors(&[json!({"googleSearchGroundingEnabled": false})]);
    let invalid = all
        .in_force("1", &Projects::default())
        .invalid_parts(kinds::assistants());
    assert_eq!(invalid[0].field, "assistant.googleSearchGroundingEnabled");
}

#[test]
fn a_disputed_field_is_not_written_and_the_rest_of_both_floors_is() {
    let all = floors(&[
        json!({"webGroundingType": ON}),
        json!({"webGroundingType": OFF, "disableLocationContext": true}),
    ]);
    for (spec, live) in [
        (json!({}), OFF),
        (json!({}), ON),
        (json!({"webGroundingType": ON}), OFF),
        (json!({"googleSearchGroundingEnabled": true}), OFF),
        (json!({"googleSearchGroundingEnabled": false}), OFF),
    ] {
        let (sent, refused) = outcome(&all, spec.clone(), json!({"webGroundingType": live}));
        assert_eq!(sent, json!({"disableLocationContext": true}));
        assert_eq!(refused.is_empty(), spec == json!({}));
    }
    assert_eq!(
        all.in_force("1", &Projects::default())
            .disputes(kinds::assistants())
            .len(),
        1
    );
}

#[test]
fn a_floors_template_is_protected_in_any_project_and_under_either_spelling() {
    let floor = armor(json!({"userPromptTemplate": TEMPLATE}));
    let all = guardrails(&[json!({"assistant": floor, "templateNamespaces": ["security"]})]);
    let is_protected = |name: &str, namespace| {
        !all.protection_of(&name.parse().unwrap(), namespace, &Projects::default())
            .is_empty()
    };
    assert!(is_protected(TEMPLATE, "team"));
    assert!(is_protected(
        "projects/acme/locations/us/templates/t",
        "team"
    ));
    assert!(!is_protected(TEMPLATE, "security"));
    assert!(!is_protected("projects/3/locations/us/templates/t", "team"));
    assert!(!is_protected(
        "projects/2/locations/us/templates/own",
        "team"
    ));
}

#[test]
fn a_floor_that_misnames_its_template_is_invalid_and_sends_no_such_name() {
    let projects = Projects::default();
    for field in ["userPromptTemplate", "responseTemplate"] {
        for (name, is_valid) in [
            (TEMPLATE, true),
            ("", true),
            ("t", false),
            (&format!("{TEMPLATE}/"), false),
        ] {
            let all = floors(&[armor(json!({field: name}))]);
            let (policy, kind) = (all.in_force("1", &projects), kinds::assistants());
            assert_eq!(policy.invalid_parts(kind).is_empty(), is_valid, "{name}");
            assert_eq!(policy.floor(kind).is_empty(), !is_valid, "{name}");
        }
    }
}
