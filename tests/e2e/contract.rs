//! What deop expects of Google, by plain HTTP. It runs on the emulator; with `DEOP_CONTRACT_PROJECT` and
//! `DEOP_CONTRACT_TOKEN_FILE`, it runs on that real project instead and prints how each unknown falls.

mod questions;
mod reported;

use crate::world::*;

struct Service {
    http: reqwest::blocking::Client,
    /// With `{host}` in it.
    endpoint: String,
    token: String,
    project: String,
    /// What this run made, to be deleted in reverse order whatever happens.
    made: Vec<String>,
    suffix: String,
    /// A trial licence can never be deleted, so on Google one is made only with `DEOP_CONTRACT_TRIAL`.
    may_start_a_trial: bool,
}

impl Service {
    fn new(
        http: reqwest::blocking::Client,
        endpoint: String,
        token: String,
        project: String,
    ) -> Self {
        Self {
            http,
            endpoint,
            token,
            project,
            made: Vec::new(),
            may_start_a_trial: true,
            suffix: format!("deop-contract-{:08x}", fastrand::u32(..)),
        }
    }

    /// The real project that the environment names, if it does.
    fn real() -> Option<Self> {
        let project = std::env::var("DEOP_CONTRACT_PROJECT").ok()?;
        let file = std::env::var("DEOP_CONTRACT_TOKEN_FILE");
        let token = std::fs::read_to_string(file.expect("DEOP_CONTRACT_TOKEN_FILE is needed too"));
        let (http, endpoint) = (reqwest::blocking::Client::new(), "https://{host}".into());
        Some(Self::new(
            http,
            endpoint,
            token.unwrap().trim().into(),
            project,
        ))
    }

    fn send(
        &self,
        host: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> reqwest::Result<(u16, Value)> {
        let url = format!("{}/v1alpha/{path}", self.endpoint.replace("{host}", host));
        let request = self
            .http
            .request(method.parse().unwrap(), url)
            .bearer_auth(&self.token)
            .header("x-goog-user-project", &self.project);
        let response = if body.is_null() {
            request
        } else {
            request.json(body)
        }
        .send()?;
        Ok((
            response.status().as_u16(),
            response.json().unwrap_or_default(),
        ))
    }

    fn call(&self, method: &str, path: &str, body: Value) -> (u16, Value) {
        self.send("discoveryengine.googleapis.com", method, path, &body)
            .unwrap()
    }

    fn get(&self, name: &str) -> Value {
        self.call("GET", name, Value::Null).1
    }

    fn patch(&self, name: &str, mask: &str, body: Value) -> bool {
        self.call("PATCH", &format!("{name}?updateMask={mask}"), body)
            .0
            == 200
    }

    /// Returns the new name and Google's reply, once the resource can be read.
    fn create(
        &mut self,
        parent: &str,
        collection: &str,
        id: &str,
        body: Value,
    ) -> Result<(String, Value), Value> {
        let (name, parameter) = (
            format!("{parent}/{collection}/{id}"),
            format!("{}Id", collection.trim_end_matches('s')),
        );
        self.made.push(name.clone());
        let (code, reply) = self.call(
            "POST",
            &format!("{parent}/{collection}?{parameter}={id}"),
            with(json!({"displayName": id}), body),
        );
        if code != 200 {
            return Err(reply);
        }
        eventually(|| {
            Some(self.get(&name))
                .filter(|found| found["name"].is_string())
                .ok_or_else(|| format!("{name} never showed"))
        });
        Ok((name, reply))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        for name in self.made.iter().rev() {
            if !self
                .send(
                    "discoveryengine.googleapis.com",
                    "DELETE",
                    name,
                    &Value::Null,
                )
                .is_ok_and(|(code, _)| matches!(code, 200 | 404))
            {
                eprintln!("Check that this is gone: {name}");
            }
        }
    }
}

/// Asserts what is confirmed, and returns the emulator settings that match what it saw of the unknowns.
fn probe(google: &mut Service) -> Value {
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
    let mut seen = json!({
        "operationsPollable": google.get(text(&operation["name"]))["done"] == true,
        "reorderDataStores": engine["dataStoreIds"] != json!(stores),
        "immutableAnalytics": !google.patch(&plain, "disableAnalytics", json!({"disableAnalytics": true})),
        "assistantsOnAnyEngine": google.create(&plain, "assistants", "default_assistant", json!({})).is_ok(),
    });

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
    probe_assistant(
        google,
        &format!("{app}/assistants/default_assistant"),
        &mut seen,
    );

    let client = json!({"clientId": "i", "clientSecret": "s", "authorizationUri": "https://example.com/a", "tokenUri": "https://example.com/t"});
    let (authorization, _) = google
        .create(
            &root,
            "authorizations",
            &id,
            json!({"serverSideOauth2": client}),
        )
        .unwrap();
    reported::probe(google, &plain, &authorization, &mut seen);
    seen["returnClientSecret"] =
        json!(google.get(&authorization)["serverSideOauth2"]["clientSecret"].is_string());
    probe_ai_mode(
        google,
        &collection,
        &format!("{plain}/servingConfigs/default_search"),
        &mut seen,
    );
    seen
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

#[test]
fn the_contract_holds() {
    if let Some(mut google) = Service::real() {
        google.may_start_a_trial = std::env::var_os("DEOP_CONTRACT_TRIAL").is_some();
        return println!(
            "Google behaves as these emulator settings do:\n{:#}",
            probe(&mut google)
        );
    }
    // Each probe must also tell its two sides apart, or a run on Google would settle nothing.
    let mut flipped =
        json!({"answerAgentPath": "answerAgent", "hiddenFields": ["mapsGroundingType"]});
    for round in 0..3 {
        let emulator = Emulator::start();
        emulator.set(
            [
                json!({}),
                flipped.clone(),
                json!({"aiModeAllowlisted": false}),
            ][round]
                .clone(),
        );
        let seen = probe(&mut Service::new(
            http().build().unwrap(),
            emulator.endpoint(),
            "emulated".into(),
            "acme".into(),
        ));
        let settings = emulator.call("GET", "emulator/settings", &Value::Null).1;
        for name in [
            "authorizationsNeedNumber",
            "unlistedConnectorMasks",
            "trialsNeedStartDate",
        ] {
            assert!(seen[name].is_boolean(), "the probe of {name} gave up");
        }
        for (name, value) in seen.as_object().unwrap() {
            assert_eq!(*value, settings[name], "{name} in round {round}");
            if let Some(value) = value.as_bool().filter(|_| name != "aiModeAllowlisted") {
                flipped[name] = json!(!value);
            }
        }
        let mut left = emulator.state();
        left.retain(|name, _| !name.contains("/licenseConfigs/"));
        assert!(left.is_empty(), "it cleans up after itself: {left:?}");
    }
}
