//! What a question sends, and the causes of a miss that lie outside the prompt.

use std::time::Duration;

use crate::cli::simulation::*;

const LEAVE: &str = "How many days of leave do I get?";

fn citing(part: &str) -> Value {
    let checks = json!([{"name": "c", "query": LEAVE, "expect": {"cites": [part]}}]);
    json!({"attempts": 1, "onFailure": "Rollback", "checks": checks})
}

/// A Gemini Enterprise app `app` with these stores, and an empty one.
fn app_with(w: &World, stores: &[&str]) {
    w.data_store("empty", json!({}));
    let fields =
        json!({"dataStoreIds": ([stores, &["empty"]].concat()), "industryVertical": "GENERIC"});
    w.engine("app", answering(with(intranet(), fields)));
}

fn with_handbook() -> World {
    let w = World::empty();
    let store = w.data_store("hr", json!({"contentConfig": "CONTENT_REQUIRED"}));
    w.fill(
        &store,
        &[
            ("holidays", "You get 28 days of leave."),
            ("keys", "Never leave keys."),
        ],
    );
    app_with(&w, &["hr"]);
    w
}

fn verify(w: &World, kind: &str, spec: Value) -> Output {
    w.deop(
        &["verify", "-f", "-"],
        &object(kind, "app", spec).to_string(),
    )
}

fn doctor(w: &World, target: &str) -> Value {
    let flags = [
        "doctor",
        "--project=acme",
        "--no-cluster",
        "--kind=Assistant",
        "--rate-limit=0",
        "-o=json",
    ];
    let report = w
        .deop(
            &[&flags[..], &["--ask", target, "--question", LEAVE]].concat(),
            "",
        )
        .json();
    items(&report["checks"]).last().unwrap().clone()
}

#[test]
fn an_assistant_is_asked_with_its_apps_stores_and_its_web_grounding() {
    for unasked in [false, true] {
        let mut w = World::empty();
        w.google.set(json!({"connectorsSearchedUnasked": unasked}));
        w.app_with_a_connector("28 days of leave");
        w.start(&[]);
        for grounding in ["GOOGLE_SEARCH", "DISABLED"] {
            let spec = json!({"engine": "app", "webGroundingType": format!("WEB_GROUNDING_TYPE_{grounding}"), "verify": citing("jira_issue")});
            w.sync("Assistant", "a", spec);
            let calls = w.google.take();
            let asked = calls
                .iter()
                .rfind(|it| text(&it["path"]).ends_with(":streamAssist"));
            let tools = &asked.unwrap()["body"]["toolsSpec"];
            assert_eq!(
                items(&tools["vertexAiSearchSpec"]["dataStoreSpecs"]).len(),
                2
            );
            assert_eq!(
                tools["webGroundingSpec"].is_object(),
                grounding != "DISABLED"
            );
        }
        let answer = w.deop(&["ask", ASSISTANT, LEAVE], "").expect(0).out;
        assert_has(
            &answer,
            &[
                "Found: \"28 days of leave\"",
                "jira_issue/branches/0/documents/1",
            ],
        );
    }
}

#[test]
fn a_source_that_was_only_retrieved_is_shown_apart_and_meets_no_check() {
    let w = with_handbook();
    for (kind, target, spec) in [
        ("Assistant", ASSISTANT, json!({"engine": "app"})),
        ("SearchEngine", APP, answering(intranet())),
    ] {
        let shown = w.deop(&["ask", target, LEAVE], "").expect(0).out;
        assert_has(
            &shown,
            &[
                "Sources:\n  [1] holidays gs://hr/holidays.txt",
                "Retrieved, but not cited:\n  [2] keys",
            ],
        );
        let checking = |part| with(spec.clone(), json!({"verify": citing(part)}));
        w.google.take();
        verify(&w, kind, checking("holidays")).expect(0);
        assert_has(
            &verify(&w, kind, checking("keys")).expect(2).out,
            &["doesn't cite \"keys\", though it was retrieved"],
        );
        assert!(
            w.google
                .take()
                .iter()
                .all(|call| call["body"]["relatedQuestionsSpec"].is_null())
        );
    }
    assert_eq!(
        doctor(&w, ASSISTANT)["message"],
        "It answers this account. Sources cited: 1."
    );
}

#[test]
fn a_workspace_store_is_named_as_the_cause_and_no_role_is_advised() {
    let mut w = World::empty();
    w.data_store("drive", json!({"contentConfig": "GOOGLE_WORKSPACE"}));
    app_with(&w, &["drive"]);
    w.start(&[]);
    w.put("Assistant", "a", checked(GOOD, "Rollback"));
    let status = w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "Workspace data stores answer only people",
    );
    assert!(!status.to_string().contains("roles/"), "{status}");
    let diagnosis = doctor(&w, ASSISTANT);
    assert_eq!(diagnosis["result"], "problem");
    assert_has(text(&diagnosis["message"]), &["answer only people"]);
    assert_has(
        &w.deop(&["search", APP, "leave"], "").expect(1).err,
        &["answer only people"],
    );

    w.google.set(json!({"caller": "ada@example.com"}));
    assert_has(
        text(&doctor(&w, ASSISTANT)["message"]),
        &["It answers this account"],
    );
    w.google.set(
        json!({"caller": "deop@acme.iam.gserviceaccount.com", "workspaceRefusesAnswers": false}),
    );
    w.request_reconcile("Assistant", "a");
    w.wait("Assistant", "a", "Synced");
}

#[test]
fn an_account_that_may_ask_but_not_read_the_app_still_asks_for_its_stores() {
    let w = with_handbook();
    w.google.fault(json!({"method": "GET", "status": 403}));
    assert_has(
        &w.deop(&["ask", ASSISTANT, LEAVE], "").expect(0).out,
        &["[1] holidays"],
    );
    let asked = w.google.take().pop().unwrap();
    assert_eq!(
        asked["body"]["toolsSpec"],
        json!({"vertexAiSearchSpec": {}})
    );
}

#[test]
fn access_lists_and_a_missing_seat_are_named_as_causes() {
    let w = World::empty();
    let store = w.data_store("secret", json!({"aclEnabled": true}));
    let readers = json!({"readers": [{"idpWide": true}]});
    let document =
        json!({"id": "1", "structData": {"text": "28 days of leave"}, "aclInfo": readers});
    let import = format!("{store}/branches/0/documents:import");
    w.google.console(
        "POST",
        &import,
        json!({"inlineSource": {"documents": [document]}}),
    );
    app_with(&w, &["secret"]);
    let spec = json!({"engine": "app", "verify": citing("secret")});
    let cause = "the data store secret has access lists";
    assert_has(
        &verify(&w, "Assistant", spec.clone()).expect(2).out,
        &[cause],
    );
    assert_has(text(&doctor(&w, ASSISTANT)["message"]), &[cause]);
    assert_eq!(sessions(&w, APP), 0);

    w.google.set(json!({"callersNeedSeats": true}));
    assert_has(
        &verify(&w, "Assistant", spec.clone()).expect(1).out,
        &["has no Gemini Enterprise seat"],
    );
    w.google.set(json!({"caller": "ada@example.com"}));
    let mut state = w.google.state();
    let location = state
        .keys()
        .next()
        .unwrap()
        .split("/collections/")
        .next()
        .unwrap();
    let row = format!("{location}/userStores/default_user_store/userLicenses/ada");
    state.insert(
        row,
        json!({"userPrincipal": "ada@example.com", "licenseAssignmentState": "ASSIGNED"}),
    );
    w.google.load(&state.into());
    verify(&w, "Assistant", spec).expect(0);
}

#[test]
fn a_new_copy_that_is_not_answering_yet_gives_no_verdict() {
    let w = World::with(&["--interval=1h"]);
    w.sync("Assistant", "a", tried_first(GOOD));
    w.google.set(json!({"newAppMs": 120_000}));
    w.put("Assistant", "a", tried_first("Do say please."));
    w.wait_for("Assistant", "a", "Retrying", "may not be answering yet");
    clock::sleep(Duration::from_secs(240));
    w.wait("Assistant", "a", "Synced");
    assert_eq!(live_prompt(&w), instruction("Do say please."));
    let manifest = object("Assistant", "a", tried_first("Please, always.")).to_string();
    w.deop(&["verify", "--preflight", "-f", "-"], &manifest)
        .expect(0);

    w.google.set(json!({"newAppMs": 3_600_000}));
    w.put("Assistant", "a", tried_first("Just say please."));
    clock::sleep(Duration::from_secs(600));
    w.wait_for(
        "Assistant",
        "a",
        "VerificationFailed",
        "no verdict within 10m",
    );
    assert_eq!(live_prompt(&w), instruction("Do say please."));
}

#[test]
fn a_missing_add_on_and_a_missing_reasoning_engine_are_warned_of_and_named() {
    let w = World::idle();
    let check = json!({"name": "c", "query": "Why?", "followUps": ["And?"], "expect": {"contains": ["Turn 2"]}});
    let spec = with(
        intranet(),
        json!({"verify": {"attempts": 1, "checks": [check]}}),
    );
    let warnings = |spec: &Value| {
        let manifest = object("SearchEngine", "app", spec.clone()).to_string();
        w.deop(&["validate", "-f", "-", "-o", "json"], &manifest)
            .expect(0)
            .json()["findings"]
            .take()
    };
    assert_has(
        &warnings(&spec).to_string(),
        &["add SEARCH_ADD_ON_LLM", "checks[0].followUps"],
    );
    assert_has(
        &verify(&w, "SearchEngine", spec.clone()).expect(1).out,
        &["Add SEARCH_ADD_ON_LLM"],
    );

    w.edit(APP, answering(json!({})));
    let mut spec = answering(spec);
    assert_has(
        &verify(&w, "SearchEngine", spec.clone()).expect(2).out,
        &["without spec.reasoningEngineRef"],
    );
    assert_has(
        &w.deop(&["ask", APP, "Why?", "--session=-"], "").err,
        &["forgets earlier turns"],
    );
    spec["verify"]["agentic"] = json!(false);
    assert_eq!(warnings(&spec), json!([]));
    verify(&w, "SearchEngine", spec).expect(0);
}

#[test]
fn ask_reaches_the_very_agent_or_fails() {
    let w = World::new();
    let a2a = json!({"engine": "app", "description": "Books.", "a2aAgentDefinition": {"jsonAgentCard": "{}"}});
    let name = w.sync("Agent", "booker", a2a.clone())["resourceName"].take();
    w.sync("Agent", "flow", agent("Flow"));
    let ask = |target: &str, more: &[&str]| {
        w.deop(
            &[&["ask", target, "Book it", "-n", &w.namespace], more].concat(),
            "",
        )
    };
    let first = ask("agent/booker", &["-o=json"]).expect(0).json();
    assert_has(text(&first["text"]), &["Agent: booker"]);
    let by_id = format!(
        "{ASSISTANT}/agents/{}",
        text(&name).rsplit('/').next().unwrap()
    );
    let second = ask(&by_id, &["--session", text(&first["session"])])
        .expect(0)
        .out;
    assert_has(&second, &["Turn 2", "Agent: booker"]);
    let research = ask(&format!("{ASSISTANT}/agents/deep_research"), &[])
        .expect(0)
        .out;
    assert_has(&research, &["Agent: Deep Research"]);

    let fails = |target: &str, why: &str| {
        let output = ask(target, &[]).expect(1);
        assert_has(&output.err, &[why]);
        assert!(output.out.is_empty() && !output.err.contains("https://"));
    };
    fails("agent/flow", "no route to the agent");
    fails(&format!("{ASSISTANT}/agents/typo"), "does not exist");
    w.put_text("Secret", "oauth", json!({"secret": "s"}));
    w.sync("Authorization", "login", authorization());
    let config = json!({"authorizationConfig": {"agentAuthorizationRef": {"name": "login"}}});
    w.sync("Agent", "locked", with(a2a.clone(), config));
    fails("agent/locked", "needs your authorization");
    w.google
        .set(json!({"agentsAuthorized": true, "agentDeployMs": 3_600_000}));
    ask("agent/locked", &[]).expect(0);
    w.put("Agent", "slow", with(a2a, json!({"description": "Slow."})));
    w.wait_for("Agent", "slow", "Progressing", "DEPLOYING");
    fails("agent/slow", "is DEPLOYING");
    w.google.set(json!({"a2aFallsBack": true}));
    fails("agent/booker", "default_assistant answered in place of");
}

#[test]
fn search_lists_what_a_store_or_an_engine_finds() {
    let mut w = with_handbook();
    w.start(&[]);
    w.sync("DataStore", "hr", json!({}));
    w.sync("SearchEngine", "app", json!({}));
    let search = |args: &[&str]| w.deop(&[&["search", "-n", &w.namespace], args].concat(), "");
    for target in ["datastore/hr", "searchengine/app", APP] {
        let found = search(&[target, "days of leave", "-o=json"])
            .expect(0)
            .json();
        let first = &found["results"][0];
        assert_eq!(
            (text(&first["title"]), text(&first["uri"])),
            ("holidays", "gs://hr/holidays.txt")
        );
        assert_eq!(
            (text(&first["id"]).len(), &found["totalSize"]),
            (32, &json!(2))
        );
    }
    assert_has(&search(&[APP, "weather"]).expect(0).out, &["No results."]);

    let empty = format!("{COLLECTION}/dataStores/empty");
    for year in 2000..2060 {
        w.add_record(
            &empty,
            &year.to_string(),
            json!({"title": "A\u{1b}[2J\nB", "year": year}),
        );
    }
    let listed = search(&[&empty, "", "--limit=40", "--filter=year >= 2010"])
        .expect(0)
        .out;
    assert_has(&listed, &["2049  A\\u{1b}[2J", "Results: 40 of 50."]);
    assert_eq!(listed.lines().count(), 43);
    assert_has(
        &search(&[&empty, "", "--filter=year"]).expect(1).err,
        &["Invalid filter"],
    );
    assert_has(
        &search(&["assistant/a", "x"]).expect(1).err,
        &["can't be searched"],
    );
}
