//! Guardrail. Every operator of a cluster acts on one, so these tests run one at a time on a control plane of their own.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::audit::SUBSCRIPTION;
use crate::world::*;

pub static CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::with_crds);
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
const OFF: &str = "WEB_GROUNDING_TYPE_DISABLED";
const ON: &str = "WEB_GROUNDING_TYPE_GOOGLE_SEARCH";
const PRIVATE: &str =
    "!has(resource.accessSettings.allowPublicAccess) || !resource.accessSettings.allowPublicAccess";

/// Bind the lock first, so that the operator ends before that is released.
fn world(flags: &[&str]) -> (MutexGuard<'static, ()>, World) {
    let lock = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let mut w = World::on(&CLUSTER);
    w.kubectl(&["delete", "guardrails", "--all"], "").expect(0);
    w.engine("app", intranet());
    w.start(flags);
    (lock, w)
}

fn policy(phrases: &[&str]) -> Value {
    json!({"bannedPhrases": phrases.iter().map(|phrase| json!({"phrase": phrase})).collect::<Value>()})
}

fn floor() -> Value {
    json!({"action": "Enforce", "projects": ["acme"], "assistant": {"webGroundingType": OFF, "customerPolicy": policy(&["falcon"])}})
}

fn limits(more: Value) -> Value {
    with(json!({"action": "Enforce", "projects": ["acme"]}), more)
}

fn assistant_of(engine: &str) -> String {
    format!("{COLLECTION}/engines/{engine}/assistants/default_assistant")
}

fn phrases(assistant: &Value) -> Vec<&str> {
    items(&assistant["customerPolicy"]["bannedPhrases"])
        .iter()
        .map(|it| text(&it["phrase"]))
        .collect()
}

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
    let (_lock, w) = world(&[]);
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

    w.kubectl(
        &["delete", "deop", "--all", "--dry-run=client", "-o", "name"],
        "",
    )
    .expect(0)
    .out
    .lines()
    .for_each(|it| assert!(!it.contains("guardrail")));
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
    let (_lock, w) = world(&[]);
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
    let (_lock, mut w) = world(&["--interval=1h"]);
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
            intranet(),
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
fn a_write_that_would_break_a_location_or_a_rule_is_not_sent() {
    let (_lock, w) = world(&[]);
    let widget = |is_public, language| json!({"engine": "app", "accessSettings": {"allowPublicAccess": is_public, "languageCode": language}});
    let name = format!("{APP}/widgetConfigs/default_search_widget_config");
    w.sync("WidgetConfig", "w", widget(true, "en"));
    let stray =
        "projects/acme/locations/us/collections/default_collection/dataStores?dataStoreId=stray";
    w.google.console(
        "POST",
        stray,
        json!({"displayName": "d", "industryVertical": "GENERIC"}),
    );
    let rules = json!([
        {"kind": "WidgetConfig", "expression": PRIVATE, "message": "Widgets need a login."},
        {"kind": "AiModeEngine", "expression": "resource.createTime != ''"},
        {"kind": "DataStore", "expression": "has(resource.aclEnabled) || resource.displayName == 'd'"},
    ]);
    w.put(
        "Guardrail",
        "company",
        limits(json!({"locations": ["global"], "rules": rules})),
    );
    w.wait_for("Guardrail", "company", "PolicyViolation", "must fix: 2");
    assert_has(
        &w.deop(&["status", "-n", &w.namespace], "").expect(2).out,
        &["PolicyViolation"],
    );
    let status = w.get("Guardrail", "company")["status"].take();
    let fields: Vec<_> = items(&status["violations"])
        .iter()
        .map(|it| (text(&it["kind"]), text(&it["field"])))
        .collect();
    assert_eq!(
        fields,
        [("WidgetConfig", "rules[0]"), ("DataStore", "locations")]
    );
    until("the metric", || {
        w.metrics()
            .contains("deop_guardrail_violations{action=\"Enforce\"} 2")
    });
    w.wait_for(
        "WidgetConfig",
        "w",
        "PolicyViolation",
        "Widgets need a login.",
    );

    w.google.take();
    w.edit(&name, json!({"accessSettings": {"languageCode": "de"}}));
    until("the other field's repair", || {
        w.google.get(&name)["accessSettings"]["languageCode"] == "en"
    });
    w.wait_for(
        "WidgetConfig",
        "w",
        "PolicyViolation",
        "So that is not sent",
    );
    w.put("WidgetConfig", "w", widget(true, "fr"));
    w.wait_for("WidgetConfig", "w", "PolicyViolation", "is not sent");
    w.put("DataStore", "open", json!({"aclEnabled": false}));
    w.wait_for("DataStore", "open", "PolicyViolation", "It is not created");
    w.put("DataStore", "d", json!({"location": "eu"}));
    w.wait_for(
        "DataStore",
        "d",
        "PolicyViolation",
        "Guardrail company, locations: The location eu is not allowed",
    );
    w.put("AiModeEngine", "e", json!({}));
    w.wait_for(
        "AiModeEngine",
        "e",
        "PolicyViolation",
        "rules[1]: The rule can't be evaluated",
    );
    assert_eq!(
        w.google.writes(),
        ["PATCH default_search_widget_config accessSettings"]
    );
    assert!(w.google.get(&name)["accessSettings"]["allowPublicAccess"].is_null());
    w.sync("WidgetConfig", "w", widget(false, "fr"));
    w.remove("Guardrail", "company");
    w.wait("DataStore", "d", "Synced");
}

#[test]
fn neither_ignored_drift_nor_a_deletion_gets_around_a_rule() {
    let (_lock, w) = world(&[]);
    w.sync(
        "Control",
        "c",
        json!({"engine": "app", "synonymsAction": {"synonyms": ["a", "b"]}, "deletionPolicy": "Delete"}),
    );
    w.edit(
        &format!("{APP}/servingConfigs/default_search"),
        json!({"synonymsControlIds": ["c"]}),
    );
    w.edit(
        &format!("{APP}/widgetConfigs/default_search_widget_config"),
        json!({"accessSettings": {"allowlistedDomains": ["example.org"]}}),
    );
    let rules = json!([
        {"kind": "WidgetConfig", "expression": format!("{PRIVATE} || 'example.com' in resource.accessSettings.allowlistedDomains")},
        {"kind": "ServingConfig", "expression": "has(resource.synonymsControlIds) && size(resource.synonymsControlIds) > 0"},
    ]);
    w.sync("Guardrail", "company", limits(json!({"rules": rules})));
    w.google.take();
    let access = json!({"allowPublicAccess": true, "allowlistedDomains": ["example.com"]});
    w.put("WidgetConfig", "w", json!({"engine": "app", "accessSettings": access, "ignoreDrift": ["accessSettings.allowlistedDomains"]}));
    w.wait("WidgetConfig", "w", "PolicyViolation");
    w.delete("Control", "c");
    w.wait_for(
        "Control",
        "c",
        "PolicyViolation",
        "default_search is not changed",
    );
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn only_a_listed_namespace_writes_to_the_template_of_a_floor() {
    let (_lock, w) = world(&[]);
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
    let (_lock, w) = world(&[]);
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
fn the_audit_log_starts_a_repair_which_names_the_author_and_never_loops() {
    let (_lock, w) = world(&["--interval=1h", SUBSCRIPTION]);
    w.sync("Guardrail", "company", floor());
    w.edit(ASSISTANT, json!({"webGroundingType": ON}));
    await_floor(&w, "app");
    until("the author in the history", || {
        let history = w
            .deop(&["history", "guardrail/company", "-o", "json"], "")
            .expect(0)
            .json();
        items(&history["revisions"])
            .last()
            .is_some_and(|it| it["actor"] == "console" && it["fields"][0]["old"] == ON)
    });
    until("the Event", || {
        let events = w.cluster.kubectl(
            &[
                "get",
                "events",
                "-n",
                "default",
                "--field-selector=type=Warning",
            ],
            "",
        );
        events
            .out
            .contains("to the floor (update mask webGroundingType). The audit log names console.")
    });
    w.engine("new", intranet());
    await_floor(&w, "new");

    w.google.take();
    w.google
        .fault(json!({"method": "PATCH", "dropField": "customerPolicy"}));
    w.edit(ASSISTANT, json!({"customerPolicy": policy(&[])}));
    w.wait("Guardrail", "company", "NotConverging");
    w.edit(&assistant_of("new"), json!({"webGroundingType": ON}));
    await_floor(&w, "new");
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_assistant customerPolicy",
            "PATCH default_assistant webGroundingType"
        ]
    );
}

#[test]
fn validate_and_plan_apply_guardrails() {
    let (_lock, mut w) = world(&[]);
    w.operator = None;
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
