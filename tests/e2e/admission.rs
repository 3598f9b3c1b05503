//! What the API server refuses, and that `deop validate` agrees with it.

use crate::world::*;

/// Each line is `ok` or the words that `deop validate` must say, then a kind, then a spec or a whole document.
const CORPUS: &str = include_str!("corpus.txt");

fn corpus() -> Vec<(String, String)> {
    let cases = CORPUS
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .enumerate();
    let document = |(index, line): (usize, &str)| {
        let [expected, kind, body] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let body = body
            .replace("LONG", &"é".repeat(128))
            .replace("NAME", &format!("case-{index}"));
        let body = if body.starts_with('{') {
            format!("metadata: {{name: case-{index}}}\nspec: {body}")
        } else {
            body.replace("\\n", "\n")
        };
        (
            expected.trim().into(),
            format!("apiVersion: {API_VERSION}\nkind: {kind}\n{body}\n"),
        )
    };
    cases.map(document).collect()
}

#[test]
fn validate_and_the_api_server_agree_on_the_corpus() {
    let (w, valid, invalid) = (World::idle(), scratch(), scratch());
    let mut disagreements = Vec::new();
    for (index, (expected, document)) in corpus().into_iter().enumerate() {
        let is_valid = expected == "ok";
        let folder = if is_valid { &valid } else { &invalid };
        let file = write(folder.path(), &format!("case-{index}.yaml"), &document);
        let ours = run(deop().arg("validate").arg("-f").arg(&file), "");
        if ours.code != i32::from(!is_valid) || !(is_valid || ours.out.contains(&expected)) {
            disagreements.push(format!("expected {expected}\n{document}deop: {}", ours.out));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));

    // kubectl goes on after a refusal, and prints each object that was taken.
    let create = |folder: &tempfile::TempDir| {
        let path = folder.path().to_str().unwrap();
        w.kubectl(&["create", "--dry-run=server", "-f", path], "")
    };
    create(&valid).expect(0);
    let refused = create(&invalid).expect(1);
    assert_eq!(refused.out, "");
    let last = corpus().iter().rposition(|(expected, _)| expected != "ok");
    assert_has(&refused.err, &[&format!("case-{}", last.unwrap())]);
}

#[test]
fn identity_cannot_be_edited() {
    let w = World::idle();
    let by_ref = json!({"engineRef": {"name": "e"}});
    for (index, (kind, before, after)) in [
        ("AiModeEngine", json!({}), json!({"location": "eu"})),
        ("AiModeEngine", json!({}), json!({"project": "other"})),
        (
            "AiModeEngine",
            json!({"project": 123456789012_u64}),
            json!({"project": 123456789013_u64}),
        ),
        ("AiModeEngine", json!({}), json!({"collection": "other"})),
        ("AiModeEngine", json!({}), json!({"id": "other"})),
        ("AiModeEngine", json!({"id": "other"}), json!({})),
        ("Assistant", json!({"engine": "a"}), json!({"engine": "b"})),
        (
            "Assistant",
            json!({"engine": "a"}),
            json!({"engine": "a", "id": "other"}),
        ),
        ("Assistant", json!({"engine": "e"}), by_ref.clone()),
        ("Assistant", by_ref, json!({"engineRef": {"name": "f"}})),
        (
            "Agent",
            agent("A"),
            with(agent("A"), json!({"assistant": "other"})),
        ),
        (
            "ReasoningEngine",
            json!({"location": "us-east4", "id": "1"}),
            json!({"location": "us-east4", "id": "2"}),
        ),
    ]
    .into_iter()
    .enumerate()
    {
        let (before, after) = (
            object(kind, &format!("o{index}"), before),
            object(kind, &format!("o{index}"), after),
        );
        w.cluster.try_apply(&w.namespace, &before).unwrap();
        assert_has(
            &w.cluster.try_apply(&w.namespace, &after).unwrap_err(),
            &["is immutable"],
        );
        let folder = scratch();
        let base = write(folder.path(), "base.yaml", before.to_string());
        assert_has(
            &w.deop(
                &["plan", "-f", "-", "--base", base.to_str().unwrap()],
                &after.to_string(),
            )
            .expect(1)
            .out,
            &["is immutable"],
        );
    }
    // Spelling out what was implied changes nothing.
    w.put("AiModeEngine", "same", json!({"project": 123456789012_u64}));
    w.put(
        "AiModeEngine",
        "same",
        json!({"project": "123456789012", "id": "same", "location": "global"}),
    );
}

#[test]
fn kubectl_explain_and_deop_crds_show_the_same_schema() {
    let explain = [
        "explain",
        "--cache-dir=",
        "assistant.spec.customerPolicy.bannedPhrases",
    ];
    until("the schema is published", || {
        SHARED.kubectl(&explain, "").out.contains("The text to ban")
    });
    let printed = run(deop().arg("crds"), "").expect(0).out;
    SHARED
        .kubectl(&["diff", "--server-side", "-f", "-"], &printed)
        .expect(0);
}
