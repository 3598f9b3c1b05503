//! A guardrail's rules give the answers of Kubernetes' CEL. A unit test holds deop to the same corpus.

use crate::world::*;

const CORPUS: &str = include_str!("../../src/reconcile/guardrail/cel/corpus.txt");
const RESOURCE: &str = include_str!("../../src/reconcile/guardrail/cel/corpus.json");

/// The fields of an Assistant that the corpus reads. The bounds keep the API server's cost estimate low.
fn schema() -> Value {
    let string = json!({"type": "string", "maxLength": 40});
    let object = |fields| json!({"type": "object", "properties": fields});
    let list = |item| json!({"type": "array", "maxItems": 4, "items": item});
    let phrase = object(
        json!({"phrase": string, "matchType": string, "ignoreDiacritics": {"type": "boolean"}}),
    );
    let tools = object(json!({"toolInfo": list(object(json!({"toolName": string})))}));
    object(json!({
        "displayName": string,
        "description": string,
        "webGroundingType": string,
        "generationConfig": object(json!({"defaultModelId": string, "allowedModelIds": list(string.clone())})),
        "enabledTools": {"type": "object", "maxProperties": 4, "additionalProperties": tools},
        "customerPolicy": object(json!({
            "bannedPhrases": list(phrase),
            "modelArmorConfig": object(json!({"responseTemplate": string})),
        })),
    }))
}

#[test]
fn the_api_server_gives_the_answers_of_the_corpus() {
    let lines = CORPUS
        .lines()
        .filter(|line| !line.starts_with('#') && !line.starts_with("refused"));
    let cases: Vec<_> = lines.filter_map(|line| line.split_once(' ')).collect();
    let rule = |(index, (_, expression)): (usize, &(&str, &str))| json!({"rule": expression.replace("resource", "self"), "message": format!("case {index}.")});
    let mut spec = schema();
    spec["x-kubernetes-validations"] = cases.iter().enumerate().map(rule).collect();
    let root = json!({"type": "object", "properties": {"spec": spec}});
    let crd = json!({"metadata": {"name": "samples.corpus.test"}, "spec": {
        "group": "corpus.test",
        "scope": "Cluster",
        "names": {"kind": "Sample", "plural": "samples"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": root}}],
    }});
    let (_lock, World { cluster, .. }) = World::exclusive();
    let (code, reply) = cluster.call(
        "POST",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        &crd,
    );
    assert_eq!(code, 201, "{}", reply["message"]);

    let resource: Value = serde_json::from_str(RESOURCE).unwrap();
    let sample = json!({"apiVersion": "corpus.test/v1", "kind": "Sample", "metadata": {"name": "a"}, "spec": resource});
    let reply =
        eventually(
            || match cluster.call("POST", "/apis/corpus.test/v1/samples", &sample) {
                (422, reply) => Ok(reply),
                (_, other) => Err(other.to_string()),
            },
        );
    let failures: Vec<_> = items(&reply["details"]["causes"])
        .iter()
        .map(|it| text(&it["message"]))
        .collect();
    let mut wrong = Vec::new();
    for (index, (expected, expression)) in cases.iter().enumerate() {
        let name = format!("case {index}.");
        let found = match failures.iter().find(|it| it.ends_with(&name)) {
            None => "true",
            Some(failure)
                if failure.contains("evaluating rule") || failure.contains("for rule") =>
            {
                "error"
            }
            Some(_) => "false",
        };
        if found != *expected {
            wrong.push(format!("{found} {expression}"));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
