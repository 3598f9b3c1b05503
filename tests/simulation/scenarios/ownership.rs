//! Which fields are written, cleared or left alone.

use crate::cli::simulation::*;

/// A value for each of an assistant's writable fields.
fn every_assistant_field() -> Value {
    let connector = "projects/acme/locations/global/collections/c/dataConnector";
    json!({
        "displayName": "Name",
        "description": "About",
        "generationConfig": {"defaultModelId": "m", "allowedModelIds": ["m"], "defaultLanguage": "no", "systemInstruction": {"additionalSystemInstruction": "Be brief."}},
        "googleSearchGroundingEnabled": true,
        "webGroundingType": "WEB_GROUNDING_TYPE_ENTERPRISE_WEB_SEARCH",
        "defaultWebGroundingToggleOff": true,
        "mapsGroundingType": "MAPS_GROUNDING_TYPE_GOOGLE_MAPS",
        "defaultMapsGroundingToggleOff": true,
        "vertexAiAgentConfigs": [{"displayName": "d", "name": "projects/acme/locations/global/agents/a", "toolDescription": "t"}],
        "enabledActions": {connector: {"actionInfo": [{"actionName": "a", "actionDisplayName": "A"}]}},
        "enabledTools": {connector: {"toolInfo": [{"toolName": "t", "toolDisplayName": "T"}]}},
        "customerPolicy": {
            "bannedPhrases": [{"phrase": "p", "matchType": "WORD_BOUNDARY_STRING_MATCH", "ignoreDiacritics": true}],
            "modelArmorConfig": {"userPromptTemplate": "projects/acme/locations/us/templates/t", "responseTemplate": "", "failureMode": "FAIL_OPEN"},
            "dataProtectionPolicy": {"sensitiveDataProtectionPolicy": {"policy": "policy"}},
        },
        "vertexAiSearchToolConfig": {"llmSystemInstructions": "Cite."},
        "styleAndFormattingInstructions": "Plain.",
        "agentConfigs": [{"id": "a", "displayName": "d", "toolDescription": "t", "icon": {"uri": "u"}, "httpAgentConnectionInfo": {"httpUri": "h"}}],
        "enableEndUserAgentCreation": true,
        "disableLocationContext": true,
        "knowledgeCatalogEnabled": false,
    })
}

#[test]
fn each_field_set_alone_is_in_the_mask_and_each_removed_alone_is_cleared() {
    let w = World::with(&["--interval=1h"]);
    w.plain_engine("chat");
    let (name, fields, mut spec) = (
        ASSISTANT.replace("app", "chat"),
        every_assistant_field(),
        json!({"engine": "chat"}),
    );
    let fields = fields.as_object().unwrap();
    assert_eq!(fields.len(), 18);
    w.sync("Assistant", "a", spec.clone());
    w.google.take();
    let mask = |field: &str| match field {
        "generationConfig" => [
            "allowedModelIds",
            "defaultLanguage",
            "defaultModelId",
            "systemInstruction",
        ]
        .map(|part| format!("{field}.{part}"))
        .join(","),
        _ => field.into(),
    };
    for (field, value) in fields {
        spec[field] = value.clone();
        w.sync("Assistant", "a", spec.clone());
        assert_eq!(
            w.google.writes(),
            [format!("PATCH default_assistant {}", mask(field))]
        );
        assert!(!w.google.get(&name)[field].is_null(), "{field}");
    }
    for field in fields.keys() {
        spec.as_object_mut().unwrap().shift_remove(field);
        w.sync("Assistant", "a", spec.clone());
        let expected = [format!("PATCH default_assistant {}", mask(field))];
        assert_eq!(w.google.writes(), expected);
    }
    let left = w.google.get(&name);
    assert_eq!(
        left.as_object().unwrap().len(),
        5,
        "only the name, display name, times and an empty message: {left}"
    );
}

#[test]
fn console_settings_and_unknown_fields_survive_every_patch() {
    let w = World::new();
    w.google
        .set(json!({"moreFields": {"AssistantCustomerPolicy.future": "string"}}));
    let armor = json!({"userPromptTemplate": "projects/acme/locations/us/templates/t"});
    w.edit(
        ASSISTANT,
        json!({"customerPolicy": {"modelArmorConfig": armor, "future": "kept"}, "description": "console"}),
    );
    for policy in [
        json!({"bannedPhrases": [{"phrase": "x"}]}),
        json!({"bannedPhrases": []}),
        json!({"bannedPhrases": [{"phrase": "y"}]}),
        Value::Null,
    ] {
        let fields = if policy.is_null() {
            json!({})
        } else {
            json!({"customerPolicy": policy})
        };
        w.sync("Assistant", "a", with(json!({"engine": "app"}), fields));
        assert_eq!(
            w.google.writes(),
            ["PATCH default_assistant customerPolicy"]
        );
        let live = w.google.get(ASSISTANT);
        assert_eq!(
            (
                &live["customerPolicy"]["modelArmorConfig"],
                &live["customerPolicy"]["future"]
            ),
            (&armor, &json!("kept"))
        );
        assert_eq!(live["description"], "console");
    }
    // Cleared once, then forgotten.
    w.edit(
        ASSISTANT,
        json!({"customerPolicy": {"bannedPhrases": [{"phrase": "console"}]}}),
    );
    w.google.await_reads(2);
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn false_and_empty_are_enforced() {
    let w = World::new();
    w.edit(ASSISTANT, json!({"description": "console", "disableLocationContext": true, "generationConfig": {"allowedModelIds": ["m"]}}));
    w.sync("Assistant", "a", json!({"engine": "app", "description": "", "disableLocationContext": false, "generationConfig": {"allowedModelIds": []}}));
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_assistant description,disableLocationContext,generationConfig.allowedModelIds"
        ]
    );
}

#[test]
fn features_are_owned_per_key() {
    let w = World::new();
    let name = format!("{COLLECTION}/engines/app");
    w.sync(
        "SearchEngine",
        "app",
        json!({"features": {"mine": "FEATURE_STATE_OFF"}, "modelConfigs": {"gemini-2.5-pro": "MODEL_DISABLED"}}),
    );
    assert_eq!(
        w.google.get(&name)["features"],
        json!({"agent-gallery": "FEATURE_STATE_ON", "mine": "FEATURE_STATE_OFF"})
    );
    w.sync("SearchEngine", "app", json!({}));
    let live = w.google.get(&name);
    assert_eq!(
        (&live["features"], &live["modelConfigs"]),
        (&json!({"agent-gallery": "FEATURE_STATE_ON"}), &Value::Null)
    );
}

#[test]
fn an_ignored_field_is_sent_only_when_the_manifest_changes_it() {
    let w = World::new();
    let spec = |description| json!({"engine": "app", "description": description, "ignoreDrift": ["description"]});
    w.edit(ASSISTANT, json!({"description": "theirs"}));
    w.sync("Assistant", "a", spec("one"));
    w.sync("Assistant", "a", spec("two"));
    assert_eq!(w.google.writes(), ["PATCH default_assistant description"]);
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.google.await_reads(2);
    w.sync(
        "Assistant",
        "a",
        with(spec("two"), json!({"displayName": "New"})),
    );
    assert_eq!(w.google.writes(), ["PATCH default_assistant displayName"]);
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "ignoreDrift": ["descripton"]}),
    );
    w.wait_for("Assistant", "a", "Invalid", "did you mean description?");
}

#[test]
fn extra_fields_are_managed_whole_and_may_not_collide() {
    let w = World::new();
    w.google.set(
        json!({"moreFields": {"Assistant.future": "{}any", "FrameTool.mapsToolConfig": "{}any"}}),
    );
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "extraFields": {"future": {"a": 1, "b": 2}}}),
    );
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "extraFields": {"future": {"a": 1}}}),
    );
    assert_eq!(w.google.get(ASSISTANT)["future"], json!({"a": 1}));
    w.sync("Assistant", "a", json!({"engine": "app"}));
    assert_eq!(w.google.writes(), ["PATCH default_assistant future"; 3]);
    for (extra, words) in [
        ("description", "modelled field description"),
        ("display_name", "displayName"),
        ("a,b", "not a field name"),
    ] {
        w.put(
            "Assistant",
            "a",
            json!({"engine": "app", "extraFields": {extra: "x"}}),
        );
        w.wait_for("Assistant", "a", "Invalid", words);
    }
    let frames = json!([{"verticalIntent": "A", "initialPrompt": {"tools": [{"extraFields": {"mapsToolConfig": {"zoom": 3}}}]}}]);
    w.sync(
        "AiModeEngine",
        "e",
        json!({"answerAgent": {"frames": frames}}),
    );
    let sent = &w.google.take_writes()[0]["body"]["engineConfig"]["answerAgent"]["frames"][0]["initialPrompt"]
        ["tools"];
    assert_eq!(*sent, json!([{"mapsToolConfig": {"zoom": 3}}]));
}

#[test]
fn a_rejected_field_is_not_cleared_when_it_is_taken_back() {
    let w = World::new();
    w.edit(ASSISTANT, json!({"description": "console"}));
    w.sync("Assistant", "a", json!({"engine": "app"}));
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "mine", "extraFields": {"unknown": 1}}),
    );
    w.wait_for("Assistant", "a", "Rejected", "Unknown name \"unknown\"");
    w.sync("Assistant", "a", json!({"engine": "app"}));
    assert_eq!(w.google.get(ASSISTANT)["description"], "console");
}

#[test]
fn lost_status_means_adopted_and_clears_nothing() {
    let mut w = World::new();
    w.sync(
        "AiModeEngine",
        "e",
        json!({"commonConfig": {"companyName": "Acme"}}),
    );
    w.operator = None;
    // A restore brings back the annotations, but neither the uid nor the status.
    let saved = w.get("AiModeEngine", "e")["metadata"]["annotations"].take();
    w.patch(
        "AiModeEngine",
        "e",
        json!({"metadata": {"finalizers": null}}),
    );
    w.remove("AiModeEngine", "e");
    w.put("AiModeEngine", "e", json!({}));
    w.patch(
        "AiModeEngine",
        "e",
        json!({"metadata": {"annotations": saved}}),
    );
    w.google.take();
    w.start(&[]);
    assert_eq!(w.wait("AiModeEngine", "e", "Synced")["origin"], "Adopted");
    w.remove("AiModeEngine", "e");
    assert_eq!(w.google.writes(), NO_WRITES);
}

/// What the first release stores. Every later one must read it whole.
#[test]
fn a_stored_status_of_the_first_release_is_honoured() {
    let mut w = World::idle();
    w.edit(
        ASSISTANT,
        json!({"description": "console", "disableLocationContext": true}),
    );
    w.put(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "x", "ignoreDrift": ["description"], "deletionPolicy": "Delete"}),
    );
    w.patch(
        "Assistant",
        "a",
        json!({"metadata": {"finalizers": ["deop.dev/finalizer"]}}),
    );
    let status = json!({"origin": "Created", "ownedFields": ["description", "disableLocationContext"], "appliedDigests": {"description": "ba2df4903a2c14e8"}});
    w.patch("Assistant", "a/status", json!({"status": status}));
    w.start(&[]);
    w.wait("Assistant", "a", "Synced");
    w.remove("Assistant", "a");
    assert_eq!(
        w.google.writes(),
        [
            "PATCH default_assistant disableLocationContext",
            "DELETE default_assistant"
        ]
    );
}

#[test]
fn a_clear_that_google_undoes_can_be_let_go() {
    let w = World::new();
    w.sync(
        "DataStore",
        "d",
        json!({"naturalLanguageQueryUnderstandingConfig": {"mode": "DISABLED"}}),
    );
    w.sync("DataStore", "d", json!({}));
    w.sync(
        "Assistant",
        "a",
        json!({"engine": "app", "description": "sticky"}),
    );
    w.google.fault(json!({"method": "PATCH", "status": 200}));
    w.put("Assistant", "a", json!({"engine": "app"}));
    w.wait_for("Assistant", "a", "NotConverging", "ignoreDrift");
    assert!(
        w.sync(
            "Assistant",
            "a",
            json!({"engine": "app", "ignoreDrift": ["description"]})
        )["ownedFields"]
            .is_null()
    );
}

#[test]
fn a_resource_of_the_same_display_name_that_was_only_observed_is_not_adopted() {
    let w = World::new();
    w.google.set(json!({"listOwnAgentsOnly": false}));
    let theirs = json!({"displayName": "Helper", "description": "An employee's"});
    w.google
        .console("POST", &format!("{ASSISTANT}/agents"), theirs);
    w.put(
        "Agent",
        "a",
        with(agent("Helper"), json!({"managementPolicy": "Observe"})),
    );
    w.wait("Agent", "a", "Drifted");
    w.put("Agent", "a", agent("Helper"));
    w.wait_for("Agent", "a", "Conflict", "Set spec.id");
    assert_eq!(w.sync("Agent", "a", agent("Mine"))["origin"], "Created");
    assert_eq!(w.google.writes(), ["POST agents"]);
}

#[test]
fn a_reference_into_another_project_is_refused_after_a_restart_too() {
    let mut w = World::new();
    w.sync(
        "SearchEngine",
        "app",
        with(intranet(), json!({"project": "dev"})),
    );
    w.operator = None;
    w.google.take();
    w.put(
        "Assistant",
        "a",
        json!({"engineRef": {"name": "app"}, "description": "For dev"}),
    );
    w.start(&["--interval=1h"]);
    w.wait_for("Assistant", "a", "Invalid", "the same project");
    assert_eq!(w.google.writes(), NO_WRITES);
}
