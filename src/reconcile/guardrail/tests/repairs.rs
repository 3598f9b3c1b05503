use std::collections::HashMap;

use super::*;
use crate::model::resource::{Error, Live};
use crate::reconcile::lifecycle::{
    CachedObject, Intent, ObjectCache, Purpose, Reply, Settings, Step, View,
};

const NAME: &str = "projects/1/locations/global/collections/c/engines/e/assistants/a";

fn assistant(mut fields: Value) -> Live {
    fields["name"] = json!(NAME);
    Live::new(fields).unwrap()
}

fn phrases(phrases: &[&str]) -> Value {
    json!({"customerPolicy": {"bannedPhrases": Value::from_iter(phrases.iter().map(|it| json!({"phrase": it})))}})
}

fn look<T>(cache: &ObjectCache, decide: impl FnOnce(View) -> T) -> T {
    let settings = &Settings {
        wiring: wiring(),
        create_grace: None,
        handover_grace: Default::default(),
        settle: Default::default(),
        time_per_question: Default::default(),
        absent_target: "",
        purpose: Purpose::Operate,
    };
    decide(View {
        cache,
        projects: &Projects::default(),
        settings,
        now: Timestamp::UNIX_EPOCH,
    })
}

#[derive(Debug, Default, PartialEq)]
struct Run {
    steps: Vec<String>,
    failure: Option<Reason>,
    /// The guardrails that get an Event.
    credited: Vec<String>,
}

/// `google` makes the stored fields from the body of a write, or refuses it.
fn run(
    floors: &[Value],
    scanned: Value,
    mut stored: Value,
    google: fn(&mut Value, &Value) -> Result<Value, Error>,
) -> Run {
    let mut cache = ObjectCache::default();
    cache.guardrails = super::floors(floors);
    look(&cache, |view| {
        let (mut repair, mut run) = (
            Repair::new(kinds::assistants(), assistant(scanned)),
            Run::default(),
        );
        while let Some(step) = repair.next(view) {
            let (brief, reply) = match step {
                Step::Lock(name) => ("lock".into(), Reply::Locked(name)),
                Step::Get(request) => (
                    "get".into(),
                    Reply::Got(Ok(assistant(stored.clone())), request),
                ),
                Step::Write(write) if let Intent::Update(update) = write.intent.clone() => (
                    update.patch.body.to_string(),
                    Reply::Written(google(&mut stored, &update.patch.body), write),
                ),
                other => panic!("{other:?}"),
            };
            run.steps.push(brief);
            repair.take(reply);
        }
        run.failure = repair.failure(view).map(|it| it.reason);
        let credited = cache
            .guardrails
            .all()
            .iter()
            .filter(|it| !repair.made_for(it, view).is_empty());
        run.credited = credited.map(|it| it.name.clone()).collect();
        run
    })
}

fn keeps(stored: &mut Value, body: &Value) -> Result<Value, Error> {
    json_patch::merge(stored, body);
    Ok(json!({}))
}

#[test]
fn one_write_on_a_fresh_read_meets_every_floor() {
    let floors = [phrases(&["falcon"]), phrases(&["eagle"]), phrases(&["own"])];
    let run = run(&floors, json!({}), phrases(&["own"]), keeps);
    assert_eq!(
        run.steps,
        [
            "lock",
            "get",
            &phrases(&["own", "falcon", "eagle"]).to_string(),
            "get"
        ]
    );
    assert_eq!(
        (run.failure, run.credited),
        (None, vec!["g0".into(), "g1".into()])
    );
}

#[test]
fn nothing_is_sent_to_an_assistant_that_has_the_floor() {
    let floor = [phrases(&["falcon"])];
    assert_eq!(
        run(&floor, floor[0].clone(), json!({}), keeps),
        Run::default()
    );
    assert_eq!(
        run(&floor, json!({}), floor[0].clone(), keeps).steps,
        ["lock", "get"]
    );
}

#[test]
fn a_deprecated_switch_that_stays_on_gets_a_second_write() {
    let both = json!({"webGroundingType": ON, "googleSearchGroundingEnabled": true});
    let run = run(
        &[json!({"webGroundingType": OFF})],
        both.clone(),
        both,
        keeps,
    );
    assert_eq!(
        run.steps[4..],
        [r#"{"googleSearchGroundingEnabled":false}"#, "get"]
    );
    assert_eq!(run.failure, None);
}

#[test]
fn a_write_that_does_not_hold_is_not_repeated() {
    let floor = [phrases(&["falcon"])];
    let dropped = run(&floor, json!({}), json!({}), |_, _| Ok(json!({})));
    let refused = run(&floor, json!({}), json!({}), |_, _| {
        Err(Error::from_status(&json!({"code": 7})))
    });
    for (run, reason) in [
        (dropped, Reason::NotConverging),
        (refused, Reason::PermissionDenied),
    ] {
        assert_eq!(
            (run.steps.len(), run.failure, run.credited),
            (4, Some(reason), vec![])
        );
    }
}

fn reason(action: &str, results: ScanResults) -> Option<Reason> {
    let guardrail = guardrail("g", json!({"action": action}));
    let results = HashMap::from([("1".into(), results)]);
    let status = look(&ObjectCache::default(), |view| {
        guardrail.status_from(&results, view)
    });
    status.map(|(_, outcome)| outcome.reason)
}

fn below_the_floor() -> ScanResults {
    let mut results = ScanResults {
        scanned: Some(Timestamp::UNIX_EPOCH),
        ..ScanResults::default()
    };
    let violation = Violation::new("g", "assistant.webGroundingType", "It is below the floor.");
    results
        .of(kinds::assistants(), &NAME.parse().unwrap())
        .violations
        .push(violation);
    results
}

#[test]
fn only_an_audit_is_ready_with_violations() {
    assert_eq!(reason("Enforce", ScanResults::default()), None);
    assert_eq!(
        reason("Enforce", below_the_floor()),
        Some(Reason::PolicyViolation)
    );
    assert_eq!(reason("Audit", below_the_floor()), Some(Reason::Synced));
    let mut emptied = below_the_floor();
    emptied.resources.clear();
    assert_eq!(reason("Enforce", emptied), Some(Reason::Synced));
}

#[test]
fn a_loop_with_another_writer_is_paused_and_shown() {
    let (name, mut results) = (NAME.parse().unwrap(), below_the_floor());
    for _ in 0..5 {
        assert!(results.of(kinds::assistants(), &name).may_repair());
        results
            .of(kinds::assistants(), &name)
            .note_repair(None, Timestamp::UNIX_EPOCH);
    }
    assert!(!results.of(kinds::assistants(), &name).may_repair());
    assert!(results.allow_repairs() && results.of(kinds::assistants(), &name).may_repair());
    assert_eq!(reason("Enforce", results), Some(Reason::Conflict));
}

#[test]
fn a_scan_sees_a_hidden_value_only_once_its_object_has_sent_it() {
    let (kind, name) = (
        kind("DataConnector"),
        "projects/1/locations/global/collections/c/dataConnector",
    );
    let seen = |applied: &str| {
        let digests = json!({"kmsKeyName": crate::model::json::digest(&json!(applied))});
        let status = json!({"resourceName": name, "origin": "Created", "appliedDigests": digests});
        let object = json!({"metadata": {"name": "c"}, "spec": {"project": 1, "kmsKeyName": "key"}, "status": status});
        let mut cache = ObjectCache::default();
        cache.insert(
            CachedObject::new(
                kind,
                Arc::new(serde_json::from_str(&object.to_string()).unwrap()),
            )
            .into(),
        );
        look(&cache, |view| {
            with_unshown_values(view, kind, Live::new(json!({"name": name})).unwrap())
        })
        .fields["kmsKeyName"]
            .take()
    };
    assert_eq!([seen("key"), seen("another")], [json!("key"), Value::Null]);
}
