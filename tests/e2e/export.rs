//! `deop export` of random apps: kubectl reads what it writes, and that applies with no write.

use fastrand::Rng;

use crate::world::*;

/// Text that YAML writers and readers disagree about.
const PIECES: [&str; 30] = [
    "no",
    "y",
    "On",
    "null",
    "~",
    "1e3",
    "007",
    "0x1f",
    "1_0",
    "1:30",
    "2026-01-01",
    "<<",
    "=",
    "---",
    "\n",
    "\n",
    " ",
    "\t",
    "\r\n",
    ": ",
    " #",
    "'",
    "\"",
    "\\",
    "é📊",
    "\u{85}",
    "\u{2028}",
    "\u{1b}",
    "word",
    "- ",
];

fn random_text(random: &mut Rng) -> String {
    (0..random.usize(1..6).pow(2) / 3 + 1)
        .map(|_| random.choice(PIECES).unwrap())
        .collect()
}

/// Builds an app as a person would in the console, with each optional field there or not.
fn random_app(w: &World, random: &mut Rng, index: usize) {
    let root = format!(
        "projects/acme/locations/{}",
        random.choice(["global", "us", "eu"]).unwrap()
    );
    let (collection, id) = (
        format!("{root}/collections/default_collection"),
        format!("name-{}_1742357955434", index / 2) + ["", "_"][index % 2],
    );
    let texts: Vec<_> = (0..12).map(|_| random_text(random)).collect();
    let mut create = |path: String, required: Value, optional: Value| {
        let chosen = optional
            .as_object()
            .unwrap()
            .clone()
            .into_iter()
            .filter(|_| random.u8(..4) > 0)
            .collect();
        let body = with(json!({"displayName": random.choice(&texts)}), required);
        let body = with(body, Value::Object(chosen));
        let reply = w.google.console("POST", &path, body);
        text(&reply["name"])
            .split("/operations")
            .next()
            .unwrap()
            .to_owned()
    };
    let parsing = json!({"defaultParsingConfig": {"digitalParsingConfig": {}}, "chunkingConfig": {"layoutBasedChunkingConfig": {"chunkSize": 200}}});
    let optional = json!({"languageInfo": {"languageCode": "no"}, "documentProcessingConfig": parsing, "aclEnabled": true});
    create(
        format!("{collection}/dataStores?dataStoreId={id}"),
        json!({"industryVertical": "GENERIC"}),
        optional,
    );
    let optional = json!({"features": {"*": "FEATURE_STATE_OFF", "no": "FEATURE_STATE_ON"}, "commonConfig": {"companyName": texts[0]}, "globalFeatureToggleState": "EARLY"});
    create(
        format!("{collection}/engines?engineId={id}"),
        json!({"solutionType": "SOLUTION_TYPE_SEARCH", "dataStoreIds": [id]}),
        optional,
    );
    let search = json!({"servingConfig": format!("{collection}/engines/{id}/servingConfigs/default_search")});
    let tools =
        json!([{"discoveryEngineSearchToolConfig": search}, {"mapsToolConfig": {"zoom": 3}}]);
    let frames = json!([{"verticalIntent": texts[1], "initialPrompt": {"instructions": texts[2], "tools": tools}}]);
    create(
        format!("{collection}/engines?engineId=ai-{id}"),
        json!({"solutionType": "SOLUTION_TYPE_AI_MODE"}),
        json!({"engineConfig": {"answerAgent": {"frames": frames}}}),
    );
    let optional = json!({
        "description": texts[3],
        "generationConfig": instruction(&format!("First line\n{}", texts[4])),
        "knowledgeCatalogEnabled": false,
        "webGroundingType": "WEB_GROUNDING_TYPE_GOOGLE_SEARCH",
        "customerPolicy": {"bannedPhrases": [{"phrase": texts[5]}, {"phrase": texts[6], "ignoreDiacritics": true}]},
    });
    let assistant = create(
        format!("{collection}/engines/{id}/assistants?assistantId=default_assistant"),
        json!({}),
        optional,
    );
    let runtime = create(
        "projects/acme/locations/europe-west1/reasoningEngines".into(),
        json!({}),
        json!({"labels": {"a": "1"}, "description": texts[7]}),
    );
    let client = json!({"clientId": texts[8], "clientSecret": "hush", "authorizationUri": "a", "tokenUri": "t"});
    let authorization = create(
        format!("{root}/authorizations?authorizationId={id}"),
        json!({"serverSideOauth2": client}),
        json!({}),
    );
    let required = json!({"description": texts[9], "adkAgentDefinition": {"provisionedReasoningEngine": {"reasoningEngine": runtime}}});
    create(
        format!("{assistant}/agents"),
        required,
        json!({"authorizationConfig": {"toolAuthorizations": [authorization]}, "starterPrompts": [{"text": texts[10]}]}),
    );
}

#[test]
fn any_export_plans_as_empty_and_its_apply_sends_only_secrets() {
    for seed in 0..3 {
        let w = World::with(&["--interval=1h"]);
        w.google.set(json!({"maxPageSize": 2, "listOwnAgentsOnly": false, "reasoningEngineWritesPerMinute": 0, "moreFields": {"FrameTool.mapsToolConfig": "{}any"}}));
        let random = &mut Rng::with_seed(seed);
        (0..6).for_each(|index| random_app(&w, random, index));
        let exported = w.deop(&["export", "--project", "acme"], "").expect(0);
        assert_has(
            &exported.err,
            &[
                "Objects exported: 44.",
                "deep_research: it is built in",
                "model them: globalFeatureToggleState",
                "put it in Secret",
            ],
        );
        assert_has(
            &exported.out,
            &[
                "additionalSystemInstruction: |",
                "dataStoreRefs",
                "assistantRef",
                "reasoningEngineRef",
                "toolAuthorizationRefs",
                "mapsToolConfig",
            ],
        );
        assert!(
            !["createTime", "hush", "servingConfig:", "defaultSchemaId"]
                .iter()
                .any(|word| exported.out.contains(word))
        );
        assert_has(
            &w.deop(&["plan", "-f", "-"], &exported.out).expect(0).out,
            &["Plan: 44 no change."],
        );
        w.kubectl(&["create", "-f", "-"], &exported.out).expect(0);
        for authorization in items(&w.get("Authorization", "")["items"]) {
            w.put_text(
                "Secret",
                text(&authorization["metadata"]["name"]),
                json!({"secret": "hush"}),
            );
        }
        await_all_ready(&w);
        let mut writes = w.google.writes();
        writes.retain(|write| !write.ends_with(" serverSideOauth2"));
        assert_eq!(writes, NO_WRITES, "seed {seed}");
    }
}
