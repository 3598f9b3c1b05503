//! Probes of data stores, engines, assistants and AI mode.

use super::{Service, reported};
use crate::world::*;

pub fn probe(google: &mut Service, seen: &mut Value) {
    let (root, id) = (
        format!("projects/{}/locations/global", google.project),
        google.suffix.clone(),
    );
    let collection = format!("{root}/collections/default_collection");
    let wrong_host = google
        .send(
            "eu-discoveryengine.googleapis.com",
            "GET",
            &format!("{collection}/engines"),
            &Value::Null,
        )
        .unwrap();
    assert_has(
        text(&wrong_host.1["error"]["message"]),
        &["Incorrect API endpoint used"],
    );
    assert_eq!(
        google.get(&format!("{collection}/engines/{id}"))["error"]["status"],
        "NOT_FOUND"
    );

    let stores = ["a", "b"].map(|end| format!("{id}-{end}"));
    let [store, _] = stores.clone().map(|id| {
        google
            .create(
                &collection,
                "dataStores",
                &id,
                json!({"industryVertical": "GENERIC"}),
            )
            .unwrap()
            .0
    });
    assert!(google.patch(
        &store,
        "languageInfo.languageCode",
        json!({"languageInfo": {"languageCode": "en"}})
    ));
    let search = json!({"solutionType": "SOLUTION_TYPE_SEARCH", "industryVertical": "GENERIC", "dataStoreIds": stores, "searchEngineConfig": {}});
    let (plain, operation) = google
        .create(&collection, "engines", &id, search.clone())
        .unwrap();
    let engine = google.get(&plain);
    assert!(
        text(&engine["name"])
            .split('/')
            .nth(1)
            .unwrap()
            .parse::<u64>()
            .is_ok(),
        "names carry the project's number"
    );
    assert_eq!(
        engine["searchEngineConfig"]["searchTier"],
        "SEARCH_TIER_STANDARD"
    );
    assert_eq!(
        google.call("DELETE", &store, Value::Null).1["error"]["status"],
        "FAILED_PRECONDITION"
    );
    assert!(
        !google.patch(&plain, "appType", json!({"appType": "APP_TYPE_INTRANET"})),
        "an immutable path is refused"
    );
    assert!(
        !google.patch(&plain, "noSuchField", json!({}))
            && !google.patch(
                &plain,
                "displayName",
                json!({"displayName": "x", "noSuchField": 1})
            )
    );
    seen["operationsPollable"] = json!(google.get(text(&operation["name"]))["done"] == true);
    seen["reorderDataStores"] = json!(engine["dataStoreIds"] != json!(stores));
    let analytics = json!({"disableAnalytics": true});
    seen["immutableAnalytics"] = json!(!google.patch(&plain, "disableAnalytics", analytics));
    let assistant = google.create(&plain, "assistants", "default_assistant", json!({}));
    seen["assistantsOnAnyEngine"] = json!(assistant.is_ok());

    let (app, _) = google
        .create(
            &collection,
            "engines",
            &format!("{id}-app"),
            with(search, json!({"appType": "APP_TYPE_INTRANET"})),
        )
        .unwrap();
    assert_eq!(
        google
            .create(&app, "assistants", "default_assistant", json!({}))
            .unwrap_err()["error"]["status"],
        "ALREADY_EXISTS"
    );
    seen["customAssistantIds"] = json!(
        google
            .create(&app, "assistants", "custom", json!({}))
            .is_ok()
    );
    probe_assistant(google, &format!("{app}/assistants/default_assistant"), seen);

    let client = json!({"clientId": "i", "clientSecret": "s", "authorizationUri": "https://example.com/a", "tokenUri": "https://example.com/t"});
    let (authorization, _) = google
        .create(
            &root,
            "authorizations",
            &id,
            json!({"serverSideOauth2": client}),
        )
        .unwrap();
    reported::probe(google, &plain, &authorization, seen);
    seen["returnClientSecret"] =
        json!(google.get(&authorization)["serverSideOauth2"]["clientSecret"].is_string());
    probe_ai_mode(
        google,
        &collection,
        &format!("{plain}/servingConfigs/default_search"),
        seen,
    );
}

fn probe_assistant(google: &Service, name: &str, seen: &mut Value) {
    seen["showCatalogDefault"] = json!(google.get(name)["knowledgeCatalogEnabled"] == true);
    let policy = json!({"bannedPhrases": [{"phrase": "falcon", "ignoreDiacritics": false}]});
    let body = json!({"generationConfig": {"defaultLanguage": "en", "defaultModelId": "unsent"}, "customerPolicy": policy, "knowledgeCatalogEnabled": false, "description": "d"});
    assert!(google.patch(
        name,
        "generation_config.default_language,customerPolicy,knowledgeCatalogEnabled,description",
        body
    ));
    let live = google.get(name);
    assert_eq!(
        (
            &live["generationConfig"]["defaultLanguage"],
            &live["generationConfig"]["defaultModelId"]
        ),
        (&json!("en"), &Value::Null)
    );
    assert_eq!(
        live["customerPolicy"]["bannedPhrases"],
        json!([{"phrase": "falcon"}]),
        "defaults are left out"
    );
    seen["showCatalogFalse"] = json!(live["knowledgeCatalogEnabled"] == false);
    seen["addEmptyMessages"] = json!(live["customerPolicy"]["modelArmorConfig"].is_object());
    seen["policyMasks"] = json!(google.patch(
        name,
        "customerPolicy.bannedPhrases",
        json!({"customerPolicy": policy})
    ));
    assert!(
        google.patch(name, "customerPolicy", json!({}))
            && google.get(name)["customerPolicy"]["bannedPhrases"].is_null(),
        "a path with no value clears"
    );
    let maps = google.patch(
        name,
        "mapsGroundingType",
        json!({"mapsGroundingType": "MAPS_GROUNDING_TYPE_GOOGLE_MAPS"}),
    );
    let is_hidden = google.get(name)["mapsGroundingType"].is_null();
    (seen["hiddenFields"], seen["dropHiddenFields"]) = (
        json!(Vec::from_iter(is_hidden.then_some("mapsGroundingType"))),
        json!(maps && is_hidden),
    );
    google.patch(name, "", json!({"displayName": "Unmasked"}));
    seen["emptyMaskUpdatesAll"] = json!(google.get(name)["description"].is_null());
    seen["automaticAssistantDeletable"] = json!(google.call("DELETE", name, Value::Null).0 == 200);
}

fn probe_ai_mode(google: &mut Service, collection: &str, serving_config: &str, seen: &mut Value) {
    let tools = json!([{"toolDescription": "d", "discoveryEngineSearchToolConfig": {"servingConfig": serving_config}}]);
    let agent = json!({"frames": [{"verticalIntent": "A", "verticalIntentPrompt": {"instructions": "i"}, "initialPrompt": {"instructions": "i", "tools": tools}}]});
    seen["aiModeAllowlisted"] = json!(false);
    for (path, body) in [
        (
            "engineConfig.answerAgent",
            json!({"engineConfig": {"answerAgent": agent}}),
        ),
        ("answerAgent", json!({"answerAgent": agent})),
    ] {
        let (id, body) = (
            format!("{}-ai", google.suffix),
            with(
                body,
                json!({"solutionType": "SOLUTION_TYPE_AI_MODE", "industryVertical": "GENERIC"}),
            ),
        );
        match google.create(collection, "engines", &id, body.clone()) {
            Err(refusal) => println!("With frames at {path}: {}", refusal["error"]["message"]),
            Ok((name, _)) => {
                let live = google.get(&name).to_string();
                (seen["aiModeAllowlisted"], seen["answerAgentPath"]) = (json!(true), json!(path));
                (seen["returnFrames"], seen["patchFrames"]) = (
                    json!(live.contains("verticalIntent")),
                    json!(google.patch(&name, path, body)),
                );
                if live.contains("verticalIntent") {
                    seen["rewriteProjectIds"] = json!(!live.contains(serving_config));
                }
                return;
            }
        }
    }
}
