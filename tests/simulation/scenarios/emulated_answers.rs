//! The emulator's own answers, called with no operator.

use std::time::Duration;

use crate::cli::simulation::clock::sleep;
use crate::cli::simulation::*;

/// The last chunk of an engine's answer.
fn ask(w: &World, config: &str, request: Value) -> (u16, Value) {
    let path = format!("v1alpha/{COLLECTION}/engines/{config}:streamAnswer");
    let (code, chunks) = w.google.call_as(None, "POST", &path, &request);
    (code, items(&chunks).last().unwrap().clone())
}

fn question(text: &str) -> Value {
    json!({"query": {"text": text}, "answerGenerationSpec": {"includeCitations": true}})
}

/// A data store and a search app of the same id.
fn app(w: &World, id: &str, texts: &[(&str, &str)]) {
    let store = w.data_store(id, json!({"contentConfig": "CONTENT_REQUIRED"}));
    w.fill(&store, texts);
    w.engine(
        id,
        answering(json!({"dataStoreIds": [id], "industryVertical": "GENERIC"})),
    );
}

#[test]
fn an_answer_cites_the_bytes_that_quote_a_document_and_only_retrieves_a_weak_match() {
    let w = World::empty();
    let leave = "Welcome.\n\nParental leave is 16 weeks, in the café too.";
    app(
        &w,
        "hr",
        &[
            ("family", leave),
            ("keys", "Never leave keys."),
            ("pay", "Monthly."),
        ],
    );
    let config = "hr/servingConfigs/default_search";
    let answer = ask(&w, config, question("Parental leave, in weeks, à Paris?")).1["answer"].take();
    let titles = items(&answer["references"]).iter();
    let titles: Vec<_> = titles
        .map(|it| text(&it["chunkInfo"]["documentMetadata"]["title"]))
        .collect();
    assert_eq!(titles, ["family", "keys"]);
    let [citation] = items(&answer["citations"]) else {
        panic!("{answer}")
    };
    let [start, end] = ["startIndex", "endIndex"].map(|it| text(&citation[it]).parse().unwrap());
    assert_eq!(
        &text(&answer["answerText"])[start..end],
        "Found: \"Parental leave is 16 weeks, in the café too.\""
    );
    assert_eq!(citation["sources"], json!([{"referenceId": "0"}]));

    let unasked = ask(&w, config, json!({"query": {"text": "Parental leave?"}})).1;
    assert!(unasked["answer"]["citations"].is_null());
    let unmatched = ask(&w, config, question("What is the weather?")).1;
    assert!(unmatched["answer"]["references"].is_null(), "{unmatched}");
}

#[test]
fn a_frame_searches_only_its_own_tools_and_its_sessions_come_only_from_questions() {
    let w = World::empty();
    let frames = [("orders", "parcel"), ("refunds", "money")].map(|(id, word)| {
        app(&w, id, &[(id, "It takes three days.")]);
        let config = format!("{COLLECTION}/engines/{id}/servingConfigs/default_search");
        let tool = json!({"discoveryEngineSearchToolConfig": {"servingConfig": config}});
        json!({"verticalIntent": id, "verticalIntentPrompt": {"instructions": word}, "initialPrompt": {"tools": [tool]}})
    });
    w.engine("ai", json!({"solutionType": "SOLUTION_TYPE_AI_MODE", "industryVertical": "GENERIC", "dataStoreIds": ["orders", "refunds"], "engineConfig": {"answerAgent": {"frames": frames}}}));
    let (config, mut session) = ("ai/servingConfigs/default_agent_answer", json!("-"));
    for (word, store) in [("parcel", "orders"), ("money", "refunds")] {
        let request = question(&format!("How many days for my {word}?"));
        let mut last = ask(&w, config, with(request, json!({"session": session}))).1;
        let [only] = items(&last["answer"]["references"]) else {
            panic!("{last}")
        };
        assert_eq!(only["chunkInfo"]["documentMetadata"]["title"], store);
        assert!(
            !text(&last["answer"]["answerText"]).contains("Turn 2"),
            "it has no reasoning engine"
        );
        session = last["session"]["name"].take();
    }
    let change = |method, path: &str| {
        w.google
            .call(method, &format!("v1alpha/{path}"), &json!({}))
            .0
    };
    assert_eq!(
        change("POST", &format!("{COLLECTION}/engines/ai/sessions")),
        400
    );
    assert_eq!(change("PATCH", text(&session)), 400);
    assert_eq!(change("DELETE", text(&session)), 200);
}

#[test]
fn the_assistant_answers_for_an_agent_that_stream_assist_cannot_reach() {
    let w = World::idle();
    let definition = json!({"jsonAgentCard": "{}"});
    let agent =
        json!({"displayName": "Booker", "description": "d", "a2aAgentDefinition": definition});
    let made = w
        .google
        .console("POST", &format!("{ASSISTANT}/agents"), agent);
    let said = |id: &str| {
        let request =
            json!({"query": {"text": "Why?"}, "agentsSpec": {"agentSpecs": [{"agentId": id}]}});
        let chunks = w
            .google
            .console("POST", &format!("{ASSISTANT}:streamAssist"), request);
        let parts = items(&chunks).iter();
        let parts =
            parts.map(|it| text(&it["answer"]["replies"][0]["groundedContent"]["content"]["text"]));
        parts.collect::<String>()
    };
    assert_has(&said("deep_research"), &["Agent: Deep Research"]);
    for id in [text(&made["name"]).rsplit('/').next().unwrap(), "typo"] {
        assert_has(&said(id), &["Instructions: none"]);
    }
}

fn set_prompt(w: &World, prompt: &str) {
    let instruction = json!({"additionalSystemInstruction": prompt});
    let path = format!("{ASSISTANT}?updateMask=generationConfig");
    let fields = json!({"generationConfig": {"systemInstruction": instruction}});
    w.google.console("PATCH", &path, fields);
}

fn said(w: &World) -> String {
    let path = format!("{ASSISTANT}:streamAssist");
    w.google
        .console("POST", &path, json!({"query": {"text": "Why?"}}))
        .to_string()
}

#[test]
fn answers_lag_behind_each_write_and_reads_do_not() {
    let w = World::idle();
    set_prompt(&w, "first");
    w.google.set(json!({"servingLagMs": 15_000}));
    set_prompt(&w, "second");
    sleep(Duration::from_secs(10));
    set_prompt(&w, "third");
    for prompt in ["first", "second", "third"] {
        assert_has(&said(&w), &[prompt]);
        let read = w.google.console("GET", ASSISTANT, json!({}));
        assert_has(&read.to_string(), &["third"]);
        sleep(Duration::from_secs(8));
    }
}

#[test]
fn noise_shows_a_word_in_a_share_of_the_answers_and_repeats_with_its_seed() {
    let w = World::idle();
    set_prompt(&w, "falcon");
    let leaks = |seed: u64| {
        w.google
            .set(json!({"noise": {"falcon": 0.5}, "noiseSeed": seed}));
        Vec::from_iter((0..100).map(|_| said(&w).contains("falcon")))
    };
    let (first, other, again) = (leaks(1), leaks(2), leaks(1));
    assert!((35..=65).contains(&first.iter().filter(|it| **it).count()));
    assert!(first == again && first != other);
}
