//! Laws of the planner, over random specs of every kind, against the simplest model of an update mask.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::api::problem::Reason;
use crate::api::status::{Origin, Status};
use crate::json::{self, segments};
use crate::kinds;
use crate::resource::kind::Kind;
use crate::resource::projects::Projects;
use crate::schema::shape::{EXTRA_FIELDS, Shape, Type};
use crate::testing::seeded;

fn wiring() -> Wiring {
    Wiring {
        answer_agent_path: "engineConfig.answerAgent".into(),
    }
}

/// Each field is there with a chance of `fill` in 4. Few values are used, so that two samples often agree.
fn sample(shape: &Shape, random: &mut fastrand::Rng, fill: u8) -> Value {
    match shape.r#type {
        _ if !shape.choices.is_empty() => json!(random.choice(&shape.choices)),
        Some(Type::Boolean) => json!(random.bool()),
        Some(Type::Integer) => json!(random.u8(..3)),
        Some(Type::Array) => (0..random.u8(..3))
            .map(|_| sample(shape.item(), random, fill))
            .collect(),
        Some(Type::Object) => {
            let keys = ["a", "b.c"]
                .into_iter()
                .filter_map(|key| Some((key, shape.values.as_deref()?)));
            let fields = shape
                .visible()
                .filter(|(name, member)| member.is_sent() && *name != EXTRA_FIELDS);
            let members = fields
                .map(|(name, member)| (name.as_str(), member))
                .chain(keys);
            let chosen: Vec<_> = members.filter(|_| random.u8(..4) < fill).collect();
            chosen
                .into_iter()
                .map(|(name, member)| (name, sample(member, random, fill)))
                .collect()
        }
        _ => json!(random.choice(["", "x", "y"])),
    }
}

fn desired(kind: &'static Kind, mut spec: Value) -> Desired {
    (spec["project"], spec["engine"]) = (json!("p"), json!("e"));
    if kind.spec().member("engine").is_none() {
        json::remove(&mut spec, &segments("engine"));
    }
    Desired::new(
        &Manifest {
            kind,
            name: "n".into(),
            uid: "u".into(),
            spec,
        },
        &SecretVersions::new(),
        &wiring(),
    )
    .unwrap()
}

/// A random manifest that leaves the fields alone which Google can't change.
fn random_desired(kind: &'static Kind, random: &mut fastrand::Rng) -> Desired {
    let mut desired = desired(kind, sample(kind.spec(), random, 2));
    desired.fields.retain(|_, wanted| !wanted.slot.immutable);
    desired
}

fn patched(live: &Value, mask: &[String], body: &Value) -> Value {
    let mut live = live.clone();
    for path in mask.iter().map(|path| segments(path)) {
        match json::get(body, &path) {
            Some(value) => json::set(&mut live, &path, value.clone()),
            None => json::remove(&mut live, &path),
        }
    }
    live
}

fn step(desired: &Desired, live: &Value, record: &Status) -> Step {
    decide(desired, Some(live), record, &Projects::default()).step
}

fn holding(desired: &Desired) -> Status {
    let mut record = Status {
        origin: Some(Origin::Created),
        ..Status::default()
    };
    desired.record_synced(&mut record);
    record
}

/// Applies one manifest as the controller does, and returns the mask that it took.
fn apply(desired: &Desired, live: &mut Value, record: &mut Status) -> Vec<String> {
    let decision = decide(desired, Some(live), record, &Projects::default());
    let Step::Patch { mask, body } = decision.step else {
        assert_eq!(decision.step, Step::Nothing);
        desired.record_synced(record);
        return Vec::new();
    };
    desired.record_intent(record, &decision.changes);
    *live = patched(live, &mask, &body);
    desired.record_sent(record);
    assert_eq!(
        step(desired, live, record),
        Step::Nothing,
        "apply, then plan, is empty"
    );
    desired.record_synced(record);
    mask
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn edits_converge_touch_only_what_changed_and_spare_the_rest(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let kind = random.choice(kinds::ALL.iter()).unwrap();
        let console = desired(kind, sample(kind.spec(), random, 3));
        let mut live = console.create_body();
        for path in ["unknownField", "customerPolicy.unknownField", "generationConfig.systemInstruction.unknownField"] {
            json::set(&mut live, &segments(path), json!("kept"));
        }
        let mut record = Status { origin: Some(Origin::Adopted), ..Status::default() };
        for _ in 0..3 {
            let (before, owned, manifest) = (live.clone(), record.owned_fields.clone(), random_desired(kind, random));
            let mask = apply(&manifest, &mut live, &mut record);
            for path in mask.iter().map(|path| segments(path)) {
                prop_assert_ne!(json::get(&before, &path), json::get(&live, &path), "{:?} is in the mask for nothing", path);
            }
            for (path, wanted) in console.fields.iter().filter(|(path, _)| !owned.contains(*path) && !manifest.fields.contains_key(*path)) {
                prop_assert_eq!(json::get(&before, &wanted.slot.wire), json::get(&live, &wanted.slot.wire), "{} was not owned", path);
            }
            for slot in owned.iter().filter(|path| !manifest.fields.contains_key(*path)).filter_map(|path| manifest.slot(path)) {
                let left = json::get(&live, &slot.wire).filter(|value| !is_zero(slot.shape, value) || slot.shape.traits.assumed.is_some());
                let is_cleared = left.is_none_or(|value| is_zero(slot.shape, value) && value.is_string() || Some(value) == slot.shape.traits.assumed.as_ref());
                prop_assert!(is_cleared || slot.shape.traits.never_cleared, "{} was not cleared", slot.path);
            }
            prop_assert_eq!(live.to_string().matches("kept").count(), 3);
            prop_assert_eq!(step(&manifest, &live, &record), Step::Nothing);
        }
    }

    #[test]
    fn a_crash_after_the_patch_and_then_a_revert_leave_nothing_behind(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let kind = random.choice(kinds::ALL.iter()).unwrap();
        let (first, second) = (random_desired(kind, random), random_desired(kind, random));
        let (mut live, mut record) = (first.create_body(), holding(&first));
        let decision = decide(&second, Some(&live), &record, &Projects::default());
        if let Step::Patch { mask, body } = &decision.step {
            second.record_intent(&mut record, &decision.changes);
            live = patched(&live, mask, body);
        }
        apply(&first, &mut live, &mut record);
        let mut everything_owned = holding(&first);
        everything_owned.owned_fields.extend(second.fields.keys().cloned());
        prop_assert_eq!(step(&first, &live, &everything_owned), Step::Nothing);
    }
}

#[test]
fn every_leaf_of_every_schema_has_a_slot() {
    fn leaves(shape: &Shape, prefix: &str, paths: &mut Vec<String>) {
        for (name, member) in shape
            .properties
            .iter()
            .filter(|(_, member)| member.is_sent())
        {
            match () {
                () if member.traits.per_key || name == EXTRA_FIELDS => {
                    paths.push(format!("{prefix}{name}.key"))
                }
                () if member.is_message() && !member.traits.whole => {
                    leaves(member, &format!("{prefix}{name}."), paths)
                }
                () => paths.push(format!("{prefix}{name}")),
            }
        }
    }
    for kind in kinds::ALL.iter() {
        let mut paths = Vec::new();
        leaves(kind.spec(), "", &mut paths);
        assert!(paths.len() > 2);
        for path in paths {
            assert!(
                Slot::at(kind, &wiring(), &path).is_some_and(|slot| !slot.mask().is_empty()),
                "{} {path}",
                kind.name
            );
        }
    }
}

#[test]
fn what_means_the_same_is_no_drift() {
    let name =
        |project: &str| format!("projects/{project}/locations/us/collections/c/dataConnector");
    let mut projects = Projects::default();
    projects.learn("acme", "42");
    for (kind, spec, live) in [
        (
            "Assistant",
            json!({"description": "", "customerPolicy": {"bannedPhrases": []}, "disableLocationContext": false}),
            json!({}),
        ),
        (
            "Assistant",
            json!({"knowledgeCatalogEnabled": true, "webGroundingType": "WEB_GROUNDING_TYPE_UNSPECIFIED"}),
            json!({}),
        ),
        (
            "Assistant",
            json!({"customerPolicy": {"modelArmorConfig": {"failureMode": "FAIL_CLOSED"}}}),
            json!({"customerPolicy": {}}),
        ),
        (
            "Assistant",
            json!({"customerPolicy": {"bannedPhrases": [{"phrase": "x"}]}}),
            json!({"customerPolicy": {"bannedPhrases": [{"phrase": "x", "matchType": "SIMPLE_STRING_MATCH", "added": 1}]}}),
        ),
        (
            "Assistant",
            json!({"enabledTools": {name("acme"): {"toolInfo": [{"toolName": "t"}]}}}),
            json!({"enabledTools": {name("42"): {"toolInfo": [{"toolName": "t"}]}}}),
        ),
        (
            "Assistant",
            json!({"extraFields": {"limits": {"max_tokens": 5}}}),
            json!({"limits": {"maxTokens": "5"}}),
        ),
        (
            "Agent",
            json!({"a2aAgentDefinition": {"jsonAgentCard": "{\"a\": 1, \"b\": 2}"}}),
            json!({"a2aAgentDefinition": {"jsonAgentCard": "{\"b\":2,\"a\":1}"}}),
        ),
    ] {
        let desired = desired(kinds::named(kind).unwrap(), spec.clone());
        assert_eq!(
            decide(&desired, Some(&live), &holding(&desired), &projects).step,
            Step::Nothing,
            "{spec}"
        );
    }
}

#[test]
fn what_only_looks_the_same_is_drift() {
    for (spec, live) in [
        (json!({"knowledgeCatalogEnabled": false}), json!({})),
        (json!({"description": "STATE_UNSPECIFIED"}), json!({})),
        (
            json!({"generationConfig": {"allowedModelIds": ["a", "b"]}}),
            json!({"generationConfig": {"allowedModelIds": ["b", "a"]}}),
        ),
        (
            json!({"enabledTools": {}}),
            json!({"enabledTools": {"connector": {"toolInfo": [{"toolName": "t"}]}}}),
        ),
    ] {
        let desired = desired(kinds::named("Assistant").unwrap(), spec.clone());
        assert!(
            matches!(
                step(&desired, &live, &holding(&desired)),
                Step::Patch { .. }
            ),
            "{spec}"
        );
    }
}

#[test]
fn an_immutable_difference_blocks_the_whole_patch() {
    let desired = desired(
        kinds::named("DataStore").unwrap(),
        json!({"displayName": "new", "aclEnabled": true}),
    );
    let Step::Blocked(problem) = step(&desired, &json!({"displayName": "old"}), &holding(&desired))
    else {
        panic!("not blocked")
    };
    assert_eq!(
        (problem.reason, problem.message.contains("aclEnabled")),
        (Reason::ImmutableField, true)
    );
}
