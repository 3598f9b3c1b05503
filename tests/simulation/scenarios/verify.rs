//! `deop verify` with suites and its reports, and the other commands that help to write checks.

use std::time::Duration;

use base64::Engine;

use crate::cli::simulation::command::Command;
use crate::cli::simulation::*;

/// The emulator's answers repeat the question and the prompt.
fn polite(cases: usize) -> String {
    let rows = (0..cases).map(|index| format!("How do I do task {index}?,please,Ada\n"));
    format!("Question,Contains,Owner\n{}", String::from_iter(rows))
}

fn prompt(text: &str) -> Value {
    json!({"engine": "app", "generationConfig": instruction(text)})
}

fn polite_app() -> World {
    let w = World::idle();
    w.edit(ASSISTANT, json!({"generationConfig": instruction(GOOD)}));
    w
}

fn ask_file(w: &World, csv: &str, more: &[&str]) -> Output {
    w.deop(
        &[&["verify", ASSISTANT, "--questions=-"], more].concat(),
        csv,
    )
}

fn saved(folder: &tempfile::TempDir, name: &str, text: impl AsRef<[u8]>) -> String {
    write(folder.path(), name, text).display().to_string()
}

#[test]
fn a_file_of_questions_is_judged_by_its_pass_rate() {
    let w = polite_app();
    let csv = polite(9) + "What is my pay?,never said,\n";
    let strict = ask_file(&w, &csv, &[]).expect(2);
    assert_has(
        &strict.out,
        &[
            "9 of 10 cases passed (90%)",
            "failed row 11: What is my pay?",
        ],
    );
    assert_has(&strict.err, &["ignored: \"Owner\""]);
    ask_file(&w, &csv, &["--min-pass-rate=91"]).expect(2);
    let json = ask_file(&w, &csv, &["--min-pass-rate=90", "-o=json"])
        .expect(0)
        .json();
    let suite = json!({"cases": 10, "passed": 9, "passRate": 90.0, "worse": 0, "better": 0, "verdict": "Passed"});
    assert_eq!(json["suite"], suite);
    let turn = &json["objects"][0]["cases"][9]["turns"][0];
    assert_has(
        text(&turn["answer"]["text"]),
        &["What is my pay?\nInstructions: Say please."],
    );
    assert_eq!(turn["misses"], json!(["lacks \"never said\""]));

    w.google
        .fault(json!({"path": ":streamAssist", "status": 503}));
    let json = ask_file(&w, &csv, &["-o=json"]).expect(1).json();
    assert_eq!(json["suite"]["verdict"], "Inconclusive");
}

#[test]
fn promptfoos_negations_forbid_and_a_reference_needs_a_judge() {
    let w = polite_app();
    ask_file(&w, "input,__expected\nWhy so?,not-contains:PLEASE", &[]).expect(0);
    let said = ask_file(
        &w,
        "input,__expected\nWhy so?,not-regex:ple.se",
        &["--min-pass-rate=0"],
    );
    assert_has(
        &said.expect(2).out,
        &["matches \"ple.se\"", "forbidden answer"],
    );

    w.google.take();
    let csv = "Question,Right\nWhy so?,Say please.";
    assert_has(
        &ask_file(&w, csv, &[]).expect(1).err,
        &["no column holds an expectation"],
    );
    let column = "--column=reference=Right";
    assert_has(
        &ask_file(&w, csv, &[column]).expect(1).err,
        &["Row 2", "--judge-model"],
    );
    assert_eq!(questions(&w), 0);
    let judge = [
        column,
        "--judge-model=gemini-2.5-flash",
        "--judge-location=europe-west4",
    ];
    ask_file(&w, csv, &judge).expect(0);
}

#[test]
fn a_target_in_the_cluster_has_its_own_checks_and_suite_even_in_utf_16() {
    let w = World::new();
    let csv = format!("\u{feff}{}", polite(3).replace(',', "\t"));
    let bytes = Vec::from_iter(csv.encode_utf16().flat_map(u16::to_le_bytes));
    let data = json!({"golden.csv": base64::prelude::BASE64_STANDARD.encode(bytes)});
    w.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "golden"}, "binaryData": data}).to_string());
    w.sync("Assistant", "a", prompt(GOOD));
    let verify = || w.deop(&["verify", "assistant/a", "-n", &w.namespace], "");
    assert_has(&verify().expect(1).err, &["nothing to check"]);
    let mut spec = checked(GOOD, "Rollback");
    spec["verify"]["suite"] =
        json!({"from": {"configMapKeyRef": {"name": "golden", "key": "golden.csv"}}});
    w.sync("Assistant", "a", spec);
    assert_has(
        &verify().expect(0).out,
        &["/a polite", "3 of 3 cases passed (100%), 0 worse"],
    );
}

#[test]
fn files_with_no_check_fail_and_files_that_differ_are_noted() {
    let w = polite_app();
    let verify = |spec| {
        w.deop(
            &["verify", "-f=-"],
            &object("Assistant", "a", spec).to_string(),
        )
    };
    assert_has(&verify(prompt(GOOD)).expect(1).err, &["nothing to check"]);
    assert_eq!(verify(checked(GOOD, "Report")).expect(0).err, "");
    let differing = verify(checked(BAD, "Report")).expect(0);
    assert_has(
        &differing.err,
        &["differ from what is live (Assistant default/a)"],
    );
}

#[test]
fn a_check_that_needed_a_retry_is_marked() {
    let w = polite_app();
    w.google.set(json!({"noise": {"please": 0.6}}));
    let check = |index| json!({"name": format!("c{index}"), "query": "Why so?", "expect": {"contains": ["please"]}});
    let verify = json!({"attempts": 5, "checks": Value::from_iter((0..10).map(check))});
    let manifest = object(
        "Assistant",
        "a",
        with(prompt(GOOD), json!({"verify": verify})),
    );
    let out = w.deop(&["verify", "-f=-"], &manifest.to_string()).out;
    assert!(
        (1..10).contains(&out.matches("(only after a retry)").count()),
        "{out}"
    );
}

#[test]
fn a_preflight_compares_in_pairs_and_answers_stay_text_in_every_report() {
    let (w, folder) = (polite_app(), scratch());
    w.google.set(json!({"servingLagMs": 15_000}));
    let hostile = "<b>@all</b> ]]> ``` \u{1b}[2J & \u{ffff}";
    let manifest = object("Assistant", "a", prompt(hostile))
        .to_string()
        .replace('\u{ffff}', "\\uffff");
    let [csv, junit, html] = [
        ("q.csv", polite(6)),
        ("r.xml", "".into()),
        ("r.html", "".into()),
    ]
    .map(|(name, text)| saved(&folder, name, text));
    let verify = |format| {
        let args = [
            "verify",
            "--preflight",
            "-f=-",
            "--questions",
            &csv,
            "--junit",
            &junit,
            "--html",
            &html,
            "-o",
            format,
        ];
        w.deop(&args, &manifest).expect(2)
    };
    let json = verify("json").json();
    assert_eq!(
        (&json["suite"]["worse"], &json["suite"]["verdict"]),
        (&json!(6), &json!("Failed"))
    );
    let case = &json["objects"][0]["cases"][0];
    assert_has(text(&case["turns"][0]["answer"]["text"]), &[hostile]);
    assert_has(text(&case["liveTurns"][0]["answer"]["text"]), &[GOOD]);

    let markdown = verify("markdown").out;
    let [before, inside, after] = Vec::from_iter(markdown.split("````")).try_into().unwrap();
    assert_has(before, &["deop verify: Failed", "6 worse"]);
    assert_has(
        inside,
        &["WORSE", "Live app:", "<b>@all</b> ]]> ``` \\u{1b}"],
    );
    assert_eq!(after, "\n");
    let [junit, html] = [&junit, &html].map(|file| std::fs::read_to_string(file).unwrap());
    assert_has(
        &junit,
        &[
            "tests=\"6\" failures=\"6\" errors=\"0\"",
            "&lt;b&gt;@all&lt;/b&gt; ]]&gt;",
        ],
    );
    for report in [junit, html] {
        assert!(!report.contains("<b>@") && !report.contains(['\u{1b}', '\u{ffff}']));
    }
    assert_eq!(
        (copies(&w), live_prompt(&w)),
        (Vec::new(), instruction(GOOD))
    );
}

#[test]
fn ask_talks_to_the_changed_app_beside_the_live_one() {
    let w = polite_app();
    clock::sleep(Duration::from_secs(100));
    w.google.set(json!({"newAppMs": 90_000}));
    let manifest = object("Assistant", "a", prompt(BAD)).to_string();
    let ask = |format| {
        w.deop(
            &[
                "ask",
                "--preflight",
                "-f=-",
                "assistant/a",
                "Why so?",
                "-o",
                format,
            ],
            &manifest,
        )
        .expect(0)
    };
    let json = ask("json").json();
    assert_has(text(&json["live"]["text"]), &[GOOD]);
    assert_has(text(&json["preflight"]["text"]), &[BAD]);
    let out = ask("text").out;
    let (live, changed) = out.split_once("With the change:").unwrap();
    assert!(live.contains(GOOD) && changed.contains(BAD));
    assert_eq!(
        (copies(&w), live_prompt(&w)),
        (Vec::new(), instruction(GOOD))
    );
}

#[test]
fn a_session_becomes_a_check_that_runs() {
    let w = polite_app();
    let first = w
        .deop(&["ask", ASSISTANT, "Why: \"so\"?", "-o=json"], "")
        .json();
    let session = text(&first["session"]);
    w.deop(&["ask", ASSISTANT, "And\nthen?", "--session", session], "")
        .expect(0);
    let out = w
        .deop(&["sessions", "get", session, "-o=check"], "")
        .expect(0)
        .out;
    assert_has(&out, &["#   Instructions: Say please."]);
    let [checks] = parse(&out).try_into().unwrap();
    assert_eq!(checks[0]["query"], "Why: \"so\"?");
    assert_eq!(checks[0]["followUps"], json!(["And\nthen?"]));
    let spec = with(prompt(GOOD), json!({"verify": {"checks": checks}}));
    w.deop(
        &["verify", "-f=-"],
        &object("Assistant", "a", spec).to_string(),
    )
    .expect(0);
}

#[test]
fn the_next_run_deletes_a_copy_that_was_left_and_none_that_is_in_use() {
    let w = polite_app();
    let manifest = object("Assistant", "a", checked(GOOD, "Report")).to_string();
    let start = |settle| {
        let endpoint = [format!("--endpoint={}", w.google.endpoint())];
        let command = Command::spawn(
            &w.cluster,
            &["verify", "--preflight", "-f=-", settle],
            &endpoint,
            &manifest,
        );
        command.await_log("on the copy");
        clock::sleep(Duration::from_secs(5));
        command
    };
    let next_run = || {
        w.deop(&["verify", "--preflight", "-f=-"], &manifest)
            .expect(0)
            .err
    };
    let _running = start("--settle=2h");
    let in_use = copies(&w);
    drop(start("--settle=1h"));
    clock::sleep(Duration::from_secs(1));
    let left = copies(&w)
        .into_iter()
        .find(|it| !in_use.contains(it))
        .unwrap();
    assert_has(
        &w.deop(&["status", "--project=acme", "--unmanaged"], "").out,
        &[&left],
    );
    let doctor = w
        .deop(
            &["doctor", "--project=acme", "--no-cluster", "--rate-limit=0"],
            "",
        )
        .out;
    let line = doctor.lines().find(|line| line.contains(&left)).unwrap();
    assert_has(line, &["warning", "was killed"]);
    assert_has(&next_run(), &["Deleted the copy", &left]);
    assert_eq!(copies(&w), in_use);

    // Another machine has no lock to go by.
    drop(start("--settle=1h"));
    for lock in std::fs::read_dir(crate::cli::process::temporary_folder()).unwrap() {
        std::fs::remove_file(lock.unwrap().path()).unwrap();
    }
    next_run();
    assert_eq!(copies(&w).len(), 2);
    clock::sleep(Duration::from_secs(900));
    next_run();
    assert_eq!(copies(&w), in_use);
}

#[test]
fn a_copy_gets_what_limits_its_answers_before_its_data_stores() {
    let w = World::new();
    let stores = ["hr", "it"].map(|id| w.data_store(id, json!({})));
    w.edit(APP, json!({"dataStoreIds": ["hr", "it"]}));
    let filter = json!({"dataStore": stores[0], "filter": "level: ANY(\"open\")"});
    let control = |id: &str, more| {
        let common = json!({"displayName": id, "solutionType": "SOLUTION_TYPE_SEARCH", "useCases": ["SEARCH_USE_CASE_SEARCH"], "filterAction": filter});
        w.google.console(
            "POST",
            &format!("{APP}/controls?controlId={id}"),
            with(common, more),
        );
    };
    control("open", json!({}));
    control("unlisted", json!({}));
    control(
        "ended",
        json!({"conditions": [{"activeTimeRange": [{"endTime": "2001-01-01T00:00:00Z"}]}]}),
    );
    w.sync("Assistant", "a", tried_first(GOOD));
    w.edit(
        &format!("{APP}/servingConfigs/default_search"),
        json!({"filterControlIds": ["ended", "open"]}),
    );
    w.google.take();
    hold_questions(&w);
    w.put("Assistant", "a", tried_first(BAD));
    w.wait_for(
        "Assistant",
        "a",
        "Progressing",
        "running on a preflight copy",
    );
    let [create, assistant, control, config, attach] = w.google.take_writes().try_into().unwrap();
    assert!(create["body"]["dataStoreIds"].is_null());
    assert_eq!(assistant["body"]["generationConfig"], instruction(BAD));
    assert_eq!(control["body"]["displayName"], "open");
    assert_eq!(control["body"]["filterAction"]["filter"], filter["filter"]);
    assert_eq!(config["body"]["filterControlIds"], json!(["open"]));
    assert_eq!(items(&attach["body"]["dataStoreIds"]).len(), 2);

    // If Google takes no control before its store, that comes first.
    w.google
        .fault(json!({"method": "POST", "path": "/controls", "status": 400, "times": 1}));
    w.put("Assistant", "a", tried_first("Be very rude."));
    w.wait_for(
        "Assistant",
        "a",
        "Progressing",
        "running on a preflight copy",
    );
    let [copy] = copies(&w).try_into().unwrap();
    let config = w.google.get(&format!(
        "{COLLECTION}/engines/{copy}/servingConfigs/default_search"
    ));
    assert_eq!(config["filterControlIds"], json!(["open"]));
}

#[test]
fn a_failed_preflight_is_in_history_and_was_never_live() {
    let w = World::with(&["--interval=1h"]);
    w.sync("Assistant", "a", tried_first(GOOD));
    w.put("Assistant", "a", tried_first(BAD));
    w.wait_for("Assistant", "a", "VerificationFailed", "never went live");
    let history = |more: &[&str]| {
        w.deop(
            &[&["history", "assistant/a", "-n", &w.namespace], more].concat(),
            "",
        )
    };
    until("it is in history", || {
        history(&[]).out.contains("Preflight  Failed (polite)")
    });
    assert_has(&history(&["--diff"]).out, &["rude", "please"]);
    assert_eq!(items(&history(&["-o=json"]).json()["revisions"]).len(), 3);
    assert_has(&history(&["--at=2999-01-01"]).expect(0).out, &[GOOD]);
    assert_has(
        &history(&["--revision=3"]).expect(1).err,
        &["never went live"],
    );
}

#[test]
fn the_plan_counts_the_questions_that_any_edit_of_the_app_will_ask() {
    let (w, folder) = (World::with(&["--interval=1h"]), scratch());
    let files = |title: &str, prompt: &str, cases| {
        let mut assistant = with(
            tried_first(prompt),
            json!({"engine": null, "engineRef": {"name": "e"}}),
        );
        assistant["verify"]["checks"][0]["samples"] = json!(5);
        assistant["verify"]["suite"] =
            json!({"from": {"configMapKeyRef": {"name": "golden", "key": "csv"}}});
        documents(&[
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "golden"}, "data": {"csv": polite(cases)}}),
            object("DataStore", "hr", json!({"displayName": title})),
            object("DataStore", "apart", json!({"displayName": title})),
            object(
                "SearchEngine",
                "e",
                with(intranet(), json!({"dataStoreRefs": [{"name": "hr"}]})),
            ),
            object("Assistant", "a", assistant),
        ])
    };
    w.apply(&files("Old", GOOD, 7));
    await_all_ready(&w);
    let base = saved(&folder, "base.yaml", files("Old", GOOD, 7));
    // A preflight asks the suite of both apps.
    for (head, expected) in [
        (files("Old", GOOD, 7), 0),
        (files("New", GOOD, 7), 5 + 7),
        (files("Old", GOOD, 8), 5 + 8),
        (files("Old", "Do say please.", 7), (5 + 2 * 7) + (5 + 7)),
    ] {
        for prior in [
            &["--base", &base][..],
            &["--base", &base, "--changed-only"],
            &["--cluster"],
        ] {
            let plan = |format| {
                w.deop(
                    &[&["plan", "-f=-", "-n", &w.namespace, "-o", format], prior].concat(),
                    &head,
                )
            };
            assert_eq!(plan("json").json()["questions"], expected, "{prior:?}");
            let total = format!("Billed questions: about {expected}.");
            assert_eq!(plan("text").out.contains(&total), expected > 0);
        }
    }
    w.google.take();
    w.apply(&files("Old", "Do say please.", 7));
    w.wait("Assistant", "a", "Synced");
    assert_eq!(questions(&w), 31);
}
