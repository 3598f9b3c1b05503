//! Laws of the diff and the ledger, over random specs of every kind that has one, against the simplest model of an
//! update mask.

use proptest::prelude::*;

use super::*;
use crate::model::api::Origin;
use crate::model::json::{self, segments};
use crate::model::kinds;
use crate::model::schema::field_schema::EXTRA_FIELDS;
use crate::model::schema::{FieldSchema, Merge, Type};
use crate::model::testing::seeded;
use crate::reconcile::diff::{Bounds, Desired, Diff, Field, Manifest, Patch, is_zero};
use crate::reconcile::lifecycle::Update;
use crate::reconcile::lifecycle::intent::Outcome;

/// Each field is there with a chance of `fill` in 4. Few values are used, so that two samples often agree.
fn sample(schema: &FieldSchema, random: &mut fastrand::Rng, fill: u8) -> Value {
    match schema.r#type {
        _ if !schema.choices.is_empty() => json!(random.choice(&schema.choices)),
        Some(Type::Boolean) => json!(random.bool()),
        Some(Type::Integer | Type::Number) => json!(random.u8(..3)),
        Some(Type::Array) => (0..random.u8(..3))
            .map(|_| sample(schema.item(), random, fill))
            .collect(),
        Some(Type::Object) => {
            let keys = ["a", "b.c"]
                .into_iter()
                .filter_map(|key| Some((key, schema.values.as_deref()?)));
            let fields = schema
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

fn desired(kind: &'static Kind, spec: Value) -> Desired {
    let manifest = Manifest {
        kind,
        name: "n".into(),
        uid: "u".into(),
        spec,
    };
    Desired::new(&manifest, &Default::default(), &wiring())
}

/// A random manifest that leaves the fields alone which Google can't change, doesn't show, or adds to.
fn random_desired(kind: &'static Kind, random: &mut fastrand::Rng) -> Desired {
    let mut desired = desired(kind, sample(kind.spec(), random, 2));
    desired.fields.retain(|_, wanted| {
        !wanted.field.immutable
            && !wanted.field.write_only
            && wanted.field.schema.rules.merge.append_only_key().is_none()
    });
    desired
}

fn masked_kind(random: &mut fastrand::Rng) -> &'static Kind {
    let masked = kinds::ALL
        .iter()
        .filter(|kind| kind.methods.update == crate::model::resource::methods::Update::Masked);
    random.choice(masked.collect::<Vec<_>>()).unwrap()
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

fn diff(desired: &Desired, live: &Value, record: &Ledger) -> Diff {
    Diff::new(
        desired,
        live,
        Some(record),
        &Projects::default(),
        &Bounds::default(),
    )
}

fn differs(desired: &Desired, live: &Value, record: &Ledger) -> bool {
    !diff(desired, live, record).changes.is_empty()
}

fn holding(desired: &Desired) -> Ledger {
    Ledger::assumed(&LOCATION.parse().unwrap(), Origin::Created, desired)
}

/// Sends the patch that a manifest needs, and returns its mask.
fn send(
    desired: &Desired,
    live: &mut Value,
    record: &mut Ledger,
    outcome: &Outcome,
) -> Vec<String> {
    let changes = diff(desired, live, record).changes;
    let Patch {
        mask,
        body,
        members,
    } = Patch::new(desired, live, &changes);
    *live = patched(live, &mask, &body);
    let intent = Intent::Update(
        Update::new(
            desired,
            &changes,
            Patch {
                mask: mask.clone(),
                body,
                members,
            },
        )
        .into(),
    );
    *record = record.settle(&intent, outcome, Timestamp::UNIX_EPOCH);
    mask
}

fn apply(desired: &Desired, live: &mut Value, record: &mut Ledger) -> Vec<String> {
    let mask = send(desired, live, record, &Outcome::Done(None));
    let after = diff(desired, live, record);
    assert_eq!(after.changes, [], "apply, then plan, is empty");
    *record = record.matched(desired, &after, false);
    mask
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn edits_converge_touch_only_what_changed_and_spare_the_rest(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let kind = masked_kind(random);
        let console = desired(kind, sample(kind.spec(), random, 3));
        let mut live = console.create_body();
        for path in ["unknownField", "customerPolicy.unknownField", "generationConfig.systemInstruction.unknownField"] {
            json::set(&mut live, &segments(path), json!("kept"));
        }
        let mut record = holding(&desired(kind, json!({})));
        for _ in 0..3 {
            let (before, owned, manifest) = (live.clone(), record.owned_fields.clone(), random_desired(kind, random));
            let mask = apply(&manifest, &mut live, &mut record);
            for path in mask.iter().map(|path| segments(path)) {
                prop_assert_ne!(json::get(&before, &path), json::get(&live, &path), "{:?} is in the mask for nothing", path);
            }
            for (path, wanted) in console.fields.iter().filter(|(path, _)| !owned.contains(*path) && !manifest.fields.contains_key(*path)) {
                prop_assert_eq!(json::get(&before, &wanted.field.wire), json::get(&live, &wanted.field.wire), "{} was not owned", path);
            }
            for field in owned.iter().filter(|path| !manifest.fields.contains_key(*path)).filter_map(|path| manifest.field(path)) {
                let left = json::get(&live, &field.wire).filter(|value| !is_zero(field.schema, value) || field.schema.rules.assumed.is_some());
                let is_cleared = left.is_none_or(|value| is_zero(field.schema, value) && value.is_string() || Some(value) == field.schema.rules.assumed.as_ref());
                prop_assert!(is_cleared || field.schema.rules.never_cleared, "{} was not cleared", field.path);
            }
            prop_assert_eq!(live.to_string().matches("kept").count(), 3);
            prop_assert!(!differs(&manifest, &live, &record));
        }
    }

    #[test]
    fn a_crash_after_the_patch_and_then_a_revert_leave_nothing_behind(seed: u64) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let kind = masked_kind(random);
        let (first, second) = (random_desired(kind, random), random_desired(kind, random));
        let (mut live, mut record) = (first.create_body(), holding(&first));
        send(&second, &mut live, &mut record, &Outcome::Unknown);
        apply(&first, &mut live, &mut record);
        let mut everything_owned = holding(&first).beside(&Default::default());
        everything_owned.owned_fields.extend(second.fields.keys().cloned());
        prop_assert!(!differs(&first, &live, &Ledger::of(&everything_owned)));
    }
}

#[test]
fn every_leaf_of_every_schema_has_a_field() {
    fn leaves(schema: &FieldSchema, prefix: &str, paths: &mut Vec<String>) {
        for (name, member) in schema
            .properties
            .iter()
            .filter(|(_, member)| member.is_sent())
        {
            match () {
                () if member.rules.merge == Merge::ByKey || name == EXTRA_FIELDS => {
                    paths.push(format!("{prefix}{name}.key"))
                }
                () if member.is_message() && member.rules.merge != Merge::Whole => {
                    leaves(member, &format!("{prefix}{name}."), paths)
                }
                () => paths.push(format!("{prefix}{name}")),
            }
        }
    }
    for kind in kinds::ALL.iter() {
        let mut paths = Vec::new();
        leaves(kind.spec(), "", &mut paths);
        assert!(!paths.is_empty());
        for path in paths {
            assert!(
                Field::at(kind, &wiring(), &path).is_some_and(|field| !field.mask().is_empty()),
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
            Diff::new(
                &desired,
                &live,
                Some(&holding(&desired)),
                &projects,
                &Bounds::default()
            )
            .changes,
            [],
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
        assert!(differs(&desired, &live, &holding(&desired)), "{spec}");
    }
}
