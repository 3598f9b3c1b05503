//! `deop ask`, `deop sessions` and `deop call`.

use std::io::Read;
use std::process::Stdio;

use crate::world::*;

#[test]
fn an_assistant_answers_whole_however_the_stream_is_split() {
    let w = World::idle();
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction("Réponds 📊 \u{1b}[2J\u{9b} \"}]\"")}),
    );
    let whole = w
        .deop(&["ask", ASSISTANT, "Why?", "--no-stream", "-o", "json"], "")
        .expect(0);
    assert_eq!(
        whole.json()["text"],
        "[emulated answer] You asked: Why?\nInstructions: Réponds 📊 \u{1b}[2J\u{9b} \"}]\""
    );
    w.google.set(json!({"chunkBytes": 1}));
    assert_eq!(
        w.deop(&["ask", ASSISTANT, "Why?", "-o", "json"], "").json()["text"],
        whole.json()["text"]
    );
    let shown = w.deop(&["ask", ASSISTANT, "Why?"], "").expect(0).out;
    assert_has(
        &shown,
        &[
            "Réponds 📊 \\u{1b}[2J",
            "Related questions:\n  What else is known about: Why?",
            "Session: projects/",
        ],
    );
    assert!(!(shown + &whole.out).contains(['\u{1b}', '\u{9b}']));
    let calls = w.google.take();
    let questions = calls.iter().filter(|call| call["method"] != "GET");
    let methods: Vec<_> = questions.map(Emulator::brief).collect();
    assert_eq!(
        methods,
        ["assist", "streamAssist", "streamAssist"]
            .map(|verb| format!("POST default_assistant:{verb}"))
    );
}

#[test]
fn text_shows_before_the_stream_ends() {
    let w = World::idle();
    w.edit(
        ASSISTANT,
        json!({"generationConfig": instruction(&"word ".repeat(5000))}),
    );
    w.google.set(json!({"chunkDelayMs": 100}));
    let mut child = w
        .deop_command(&["ask", ASSISTANT, "Why?"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut start = [0; 17];
    child
        .stdout
        .as_mut()
        .unwrap()
        .read_exact(&mut start)
        .unwrap();
    assert_eq!(
        (&start, child.try_wait().unwrap()),
        (b"[emulated answer]", None)
    );
    child.kill().and_then(|()| child.wait()).unwrap();
}

#[test]
fn skips_blocks_and_broken_streams_are_told_apart() {
    let w = World::idle();
    w.edit(ASSISTANT, json!({"customerPolicy": {"bannedPhrases": [{"phrase": "cafe", "ignoreDiacritics": true}]}}));
    assert_has(
        &w.deop(&["ask", ASSISTANT, "Hello!"], "").expect(0).out,
        &["Skipped: NON_ASSIST_SEEKING_QUERY_IGNORED"],
    );
    assert_has(
        &w.deop(&["ask", ASSISTANT, "The café?"], "").expect(0).out,
        &["Blocked: CUSTOMER_POLICY_VIOLATION, banned phrase \"cafe\""],
    );
    for (fault, words) in [
        (
            json!({"breakStream": true, "status": 400}),
            "FAILED_PRECONDITION",
        ),
        (json!({"breakStream": true}), "cut short"),
        (json!({"status": 429}), "Quota exceeded"),
    ] {
        w.google
            .fault(with(fault, json!({"method": "POST", "times": 1})));
        assert_has(
            &w.deop(&["ask", ASSISTANT, "Why?"], "").expect(1).err,
            &[words],
        );
    }
}

#[test]
fn engines_use_their_agent_and_keep_sessions() {
    let w = World::with(&["--interval=1h"]);
    apply_examples(&w);
    let deop = |args: &[&str], input| {
        w.deop(&[args, &["-n", &w.namespace]].concat(), input)
            .expect(0)
    };
    w.google.take();
    let chat = deop(
        &["ask", "aimodeengine/support", "--user", "ada"],
        "Where is my order?\n\nAnd the returns policy?\n",
    )
    .out;
    assert_has(
        &chat,
        &[
            "Intent: TRACK_ORDER",
            "[1] osaka gs://acme-support/offices/osaka.txt",
            "query: Where is my order? in company-policy",
            "Turn 2, after: Where is my order?",
        ],
    );
    let calls = w.google.take();
    assert!(
        text(&calls[0]["path"]).ends_with("/default_agent_answer:streamAnswer")
            && text(&calls[0]["body"]["session"]).ends_with("/sessions/-")
    );
    assert_eq!(
        calls[1]["body"]["reasoningEngine"],
        w.get("ReasoningEngine", "support-sessions")["status"]["resourceName"]
    );

    let search = format!(
        "{}/engines/company-policy",
        COLLECTION.replace("acme", "acme-prod")
    );
    assert_eq!(
        deop(&["ask", &search, "Returns?", "-o", "json"], "").json()["sources"][0]["queries"],
        json!(["Returns? in company-policy"])
    );
    assert_eq!(
        deop(
            &["ask", &search, "Returns?", "-o", "json", "--no-agent"],
            ""
        )
        .json()["sources"][0]["queries"],
        json!([])
    );

    w.google.set(json!({"maxPageSize": 1}));
    assert_eq!(
        items(
            &deop(
                &[
                    "sessions",
                    "list",
                    "searchengine/company-policy",
                    "-o",
                    "json"
                ],
                ""
            )
            .json()
        )
        .len(),
        2
    );
    let listed = deop(
        &["sessions", "list", "aimodeengine/support", "--user", "ada"],
        "",
    )
    .out;
    let [_, row] = listed.lines().collect::<Vec<_>>()[..] else {
        panic!("{listed}")
    };
    let id = row.split(' ').next().unwrap();
    assert_has(
        &deop(
            &["ask", "aimodeengine/support", "More?", "--session", id],
            "",
        )
        .out,
        &["Turn 3"],
    );
    assert_has(
        &deop(&["sessions", "get", "aimodeengine/support", id], "").out,
        &["> And the returns policy?", "Intent: TRACK_ORDER"],
    );
    deop(&["sessions", "delete", "aimodeengine/support", id], "");
    w.deop(
        &[
            "sessions",
            "get",
            "aimodeengine/support",
            id,
            "-n",
            &w.namespace,
        ],
        "",
    )
    .expect(1);

    deop(&["ask", "assistant/people", "Leave?", "--user", "bo"], "");
    assert_has(
        &deop(
            &["sessions", "list", "assistant/people", "--user", "bo"],
            "",
        )
        .out,
        &["Leave?"],
    );
}

#[test]
fn call_passes_body_and_query_through() {
    let w = World::idle();
    for (method, words) in [
        ("generateContent", "\"modelVersion\": \"a&b\""),
        ("streamGenerateContent", "candidates"),
        ("predict", "predictions"),
        ("streamRawPredict", "You sent: {\"any\":[1]}"),
        ("createCachedContent", "cachedContents/"),
        ("deleteCachedContent", "{}"),
    ] {
        assert_has(
            &w.deop(
                &["call", ASSISTANT, method, "--query", "model=a&b"],
                "{\"any\": [1]}",
            )
            .expect(0)
            .out,
            &[words],
        );
        let call = &w.google.take()[0];
        assert_eq!(
            (&call["path"], &call["query"], &call["body"]),
            (
                &json!(format!("{ASSISTANT}:{method}")),
                &json!({"model": "a&b"}),
                &json!({"any": [1]})
            )
        );
    }
    assert_has(
        &w.deop(&["call", ASSISTANT, "predict", "-d", "{"], "")
            .expect(1)
            .err,
        &["not JSON"],
    );
    assert_has(
        &w.deop(&["ask", &format!("{ASSISTANT}?x"), "Why?"], "")
            .expect(1)
            .err,
        &["not a resource name"],
    );
    assert_eq!(w.google.take(), [Value::Null; 0]);
}

#[test]
fn a_folder_is_a_bucket_that_each_import_reads_afresh() {
    let folder = scratch();
    let flag = format!("handbook={}", folder.path().display());
    let google = Emulator::with(&["--bucket", &flag]);
    let fields = json!({"displayName": "d", "industryVertical": "GENERIC", "contentConfig": "CONTENT_REQUIRED"});
    google.console(
        "POST",
        &format!("{COLLECTION}/dataStores?dataStoreId=docs"),
        fields,
    );
    let store = format!("{COLLECTION}/dataStores/docs");
    for word in ["vacation", "holiday"] {
        write(folder.path(), "leave.txt", format!("\u{feff}{word}\r\n"));
        let source =
            json!({"gcsSource": {"inputUris": ["gs://handbook/*"], "dataSchema": "content"}});
        google.console(
            "POST",
            &format!("{store}/branches/0/documents:import"),
            source,
        );
        let search = ["search", &store, word, "--endpoint", &google.endpoint()];
        assert_has(
            &run(deop().args(search), "").expect(0).out,
            &["leave  gs://handbook/leave.txt"],
        );
    }
    let (code, _) = google.call(
        "PATCH",
        "emulator/settings",
        &json!({"bucketFolders": {"more": folder.path()}}),
    );
    assert_eq!(code, 400, "only the command line names folders");
    for (flag, why) in [
        ("handbook", "NAME=DIR"),
        ("gs://a=.", "no gs://"),
        ("a=absent", "can't read"),
    ] {
        assert_has(
            &run(deop().args(["emulate", "--bucket", flag]), "")
                .expect(1)
                .err,
            &[why],
        );
    }
}
