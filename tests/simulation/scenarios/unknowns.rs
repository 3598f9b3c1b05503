//! The operator, with each thing that is not known about Google set the other way. Other tests use the defaults.

mod likely;
mod reported;

use crate::cli::simulation::*;

#[test]
fn whole_apps_converge_edit_and_rest_with_the_harmless_unknowns_flipped() {
    let w = World::with(&["--answer-agent-path=answerAgent"]);
    w.google.set(json!({
        "operationMs": 700, "operationsPollable": false, "rewriteProjectIds": false, "reorderDataStores": false,
        "addEmptyMessages": false, "showCatalogDefault": true, "returnClientSecret": true, "policyMasks": true,
        "enginesNeedVertical": false, "authorizationsNeedNumber": false,
        "emptyMaskUpdatesAll": false, "customAssistantIds": true, "listOwnAgentsOnly": false, "answerAgentPath": "answerAgent",
    }));
    apply_examples(&w);
    w.put(
        "Assistant",
        "custom",
        json!({"engine": "app", "id": "custom", "knowledgeCatalogEnabled": false}),
    );
    w.patch(
        "Assistant",
        "people",
        json!({"spec": {"knowledgeCatalogEnabled": true, "customerPolicy": {"modelArmorConfig": null}}}),
    );
    w.patch(
        "AiModeEngine",
        "support",
        json!({"spec": {"answerAgent": {"frames": []}}}),
    );
    await_all_ready(&w);
    let writes = w.google.writes();
    assert!(
        writes.contains(&"PATCH support answerAgent".into())
            && w.google.ids("reasoningEngines").len() == 1,
        "{writes:?}"
    );
    w.google.await_reads(24);
    assert_eq!(w.google.writes(), NO_WRITES);
    for kind in ["AiModeEngine", "SearchEngine"] {
        for engine in items(&w.get(kind, "")["items"]) {
            let name = text(&engine["metadata"]["name"]);
            w.patch(kind, name, json!({"spec": {"deletionPolicy": "Delete"}}));
        }
    }
    let kinds = [
        "Assistant",
        "Agent",
        "AiModeEngine",
        "SearchEngine",
        "Authorization",
    ];
    let mut objects = w.objects();
    objects.retain(|it| kinds.contains(&text(&it["kind"])));
    w.remove_all(&objects);
    assert_eq!(w.google.ids("engines"), ["app"]);
}

#[test]
fn the_unknowns_that_hurt_are_reported_and_never_called_healthy() {
    let frames = |intent| json!({"answerAgent": {"frames": [{"verticalIntent": intent}]}});
    let maps = json!({"engine": "app", "mapsGroundingType": "MAPS_GROUNDING_TYPE_GOOGLE_MAPS"});
    for (settings, kind, spec, reason, words) in [
        (
            json!({"hiddenFields": ["mapsGroundingType"]}),
            "Assistant",
            maps.clone(),
            "Rejected",
            "ask Google to show it",
        ),
        (
            json!({"hiddenFields": ["mapsGroundingType"], "dropHiddenFields": true}),
            "Assistant",
            maps,
            "NotConverging",
            "mapsGroundingType",
        ),
        (
            json!({"showCatalogFalse": false}),
            "Assistant",
            json!({"engine": "app", "knowledgeCatalogEnabled": false}),
            "NotConverging",
            "ignoreDrift",
        ),
        (
            json!({}),
            "Assistant",
            json!({"engine": "app", "id": "custom"}),
            "Rejected",
            "Only default_assistant",
        ),
        (
            json!({"assistantsOnAnyEngine": false}),
            "Assistant",
            json!({"engine": "ai"}),
            "Rejected",
            "Only default_assistant",
        ),
        (
            json!({"immutableAnalytics": true}),
            "SearchEngine",
            json!({"id": "app", "disableAnalytics": true}),
            "ImmutableField",
            "disable_analytics",
        ),
        (
            json!({"aiModeAllowlisted": false}),
            "AiModeEngine",
            frames("A"),
            "Rejected",
            "allowlist",
        ),
        (
            json!({"answerAgentPath": "answerAgent"}),
            "AiModeEngine",
            frames("A"),
            "Rejected",
            "--answer-agent-path",
        ),
        (
            json!({"returnFrames": false}),
            "AiModeEngine",
            frames("A"),
            "NotConverging",
            "answerAgent.frames",
        ),
        (
            json!({"returnFrames": false}),
            "AiModeEngine",
            with(frames("A"), json!({"ignoreDrift": ["answerAgent"]})),
            "Synced",
            "",
        ),
        (
            json!({"patchFrames": false}),
            "AiModeEngine",
            with(frames("A"), json!({"id": "ai"})),
            "ImmutableField",
            "engine_config",
        ),
    ] {
        let w = World::new();
        w.engine("ai", json!({"solutionType": "SOLUTION_TYPE_AI_MODE"}));
        w.google.set(settings);
        w.put(kind, "x", spec);
        w.wait_for(kind, "x", reason, words);
        assert!(
            !w.google
                .writes()
                .iter()
                .any(|write| write.starts_with("DELETE"))
        );
    }
}

#[test]
fn an_automatic_assistant_that_cannot_be_deleted_says_so() {
    let w = World::new();
    w.google.set(json!({"automaticAssistantDeletable": false}));
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "deletionPolicy": "Delete"}),
    );
    w.delete("Assistant", "a");
    w.wait_for("Assistant", "a", "Rejected", "deletionPolicy: Orphan");
}
