//! What Google's guides and users' reports say of apps, controls, agents, connectors and websites.

use super::Service;
use crate::world::*;

/// `blended` is a search engine with two data stores.
pub fn probe(google: &mut Service, blended: &str, authorization: &str, seen: &mut Value) {
    let root = format!("projects/{}/locations/global", google.project);
    let collection = format!("{root}/collections/default_collection");
    let website = probe_website(google, &collection, seen);
    let single = probe_engines(google, &collection, blended, &website, seen);
    probe_controls(google, blended, &single, &website, seen);
    probe_agent(google, &collection, authorization, seen);
    probe_connector(google, &root, seen);
    probe_configs(google, &single, seen);
}

fn id_of(name: &str) -> &str {
    name.rsplit('/').next().unwrap()
}

fn search(stores: Value) -> Value {
    json!({"solutionType": "SOLUTION_TYPE_SEARCH", "industryVertical": "GENERIC", "dataStoreIds": stores})
}

fn probe_website(google: &mut Service, collection: &str, seen: &mut Value) -> String {
    let id = format!("{}-site", google.suffix);
    let name = format!("{collection}/dataStores/{id}");
    google.made.push(name.clone());
    let create = format!("{collection}/dataStores?dataStoreId={id}&createAdvancedSiteSearch=true");
    let store = json!({"displayName": id, "industryVertical": "GENERIC", "contentConfig": "PUBLIC_WEBSITE"});
    assert_eq!(google.call("POST", &create, store).0, 200);
    until("the website shows", || {
        google.get(&name)["name"].is_string()
    });
    let config = json!({"advancedSiteSearchConfig": {"disableAutomaticRefresh": true}});
    seen["immutableSiteSearchConfig"] =
        json!(!google.patch(&name, "advancedSiteSearchConfig", config));
    let sites = format!("{name}/siteSearchEngine/targetSites");
    let site =
        json!({"providedUriPattern": "example.com/page", "exactMatch": true, "type": "INCLUDE"});
    assert_eq!(google.call("POST", &sites, site).0, 200);
    until("the site shows", || {
        google.get(&sites)["targetSites"].is_array()
    });
    seen["returnExactMatch"] = json!(google.get(&sites)["targetSites"][0]["exactMatch"] == true);
    name
}

/// Returns an engine that searches only the website.
fn probe_engines(
    google: &mut Service,
    collection: &str,
    blended: &str,
    website: &str,
    seen: &mut Value,
) -> String {
    let suffix = google.suffix.clone();
    let mut create =
        |end: &str, body| google.create(collection, "engines", &format!("{suffix}-{end}"), body);
    let of_website = search(json!([id_of(website)]));
    let (single, _) = create("single", of_website.clone()).unwrap();
    assert!(
        create("web", with(of_website.clone(), intranet())).is_err(),
        "a Gemini Enterprise app takes no website"
    );
    let plain = with(of_website, json!({"industryVertical": null}));
    seen["enginesNeedVertical"] = json!(create("plain", plain).is_err());

    let two = google.get(blended)["dataStoreIds"].take();
    for (engine, stores, words) in [
        (single.as_str(), two.clone(), "with a single data store"),
        (&single, json!([two[0]]), "with a single data store"),
        (blended, json!([two[0]]), "<2 data stores remain"),
        (blended, json!([]), "<2 data stores remain"),
    ] {
        let patch = format!("{engine}?updateMask=dataStoreIds");
        let (_, reply) = google.call("PATCH", &patch, json!({"dataStoreIds": stores}));
        assert_has(text(&reply["error"]["message"]), &[words]);
    }
    single
}

fn probe_controls(
    google: &mut Service,
    blended: &str,
    single: &str,
    website: &str,
    seen: &mut Value,
) {
    let for_search =
        json!({"solutionType": "SOLUTION_TYPE_SEARCH", "useCases": ["SEARCH_USE_CASE_SEARCH"]});
    let control = |action| with(for_search.clone(), action);
    let redirect = json!({"redirectAction": {"redirectUri": "https://example.com"}});
    assert!(
        google
            .create(blended, "controls", "redirect", control(redirect))
            .is_err(),
        "an app with several data stores takes no redirect"
    );

    let link = json!({"title": "Guide", "uri": "https://example.com"});
    let conditions = json!([{"queryTerms": [{"value": "guide", "fullMatch": true}]}]);
    let promotion = json!({"conditions": conditions, "promoteAction": {"dataStore": website, "searchLinkPromotion": link}});
    let (name, _) = google
        .create(single, "controls", "promote", control(promotion.clone()))
        .unwrap();
    let by_leaf = google.patch(&name, "promoteAction.searchLinkPromotion.title", promotion);
    seen["promoteActionMasksWhole"] = json!(!by_leaf);
    let browsing = json!({"useCases": ["SEARCH_USE_CASE_BROWSE"]});
    seen["immutableUseCases"] = json!(!google.patch(&name, "useCases", browsing));
}

/// An agent needs a licence, so a refusal tells something only if the same create then works with the number.
fn probe_agent(google: &mut Service, collection: &str, authorization: &str, seen: &mut Value) {
    let (id, app) = (
        format!("{}-agents", google.suffix),
        with(search(json!([])), intranet()),
    );
    let (app, _) = google.create(collection, "engines", &id, app).unwrap();
    let by_number = google.get(authorization)["name"].take();
    for (name, is_needed) in [(authorization, false), (text(&by_number), true)] {
        let card = json!({"protocolVersion": "0.3.0", "name": "Probe", "description": "A probe.", "url": "https://example.com", "version": "1", "capabilities": {}, "skills": [], "defaultInputModes": ["text/plain"], "defaultOutputModes": ["text/plain"]});
        let agent = json!({
            "displayName": "Probe",
            "description": "A probe.",
            "a2aAgentDefinition": {"jsonAgentCard": card.to_string()},
            "authorizationConfig": {"agentAuthorization": name},
        });
        match google.call(
            "POST",
            &format!("{app}/assistants/default_assistant/agents"),
            agent,
        ) {
            (200, _) => return seen["authorizationsNeedNumber"] = json!(is_needed),
            (_, refusal) => println!("With {name}: {}", refusal["error"]["message"]),
        }
    }
}

/// The connector is paused, so it imports nothing.
fn probe_connector(google: &mut Service, root: &str, seen: &mut Value) {
    let id = google.suffix.clone();
    let connector = json!({
        "dataSource": "gcs",
        "refreshInterval": "86400s",
        "autoRunDisabled": true,
        "params": {"instance_uris": [format!("gs://{id}/*")]},
        "entities": [{"entityName": "gcs_store"}],
    });
    let collection = format!("{root}/collections/{id}");
    google.made.push(collection.clone());
    let set_up =
        format!("{root}:setUpDataConnectorV2?collectionId={id}&collectionDisplayName={id}");
    if let (400.., refusal) = google.call("POST", &set_up, connector) {
        return println!("No connector: {}", refusal["error"]["message"]);
    }
    let name = format!("{collection}/dataConnector");
    until("the connector is set up", || {
        !matches!(text(&google.get(&name)["state"]), "" | "CREATING")
    });
    let summary = google.get(&collection)["dataConnector"].take();
    assert!(summary["refreshInterval"].is_null(), "{summary}");
    seen["collectionsShowConnectors"] = json!(summary.is_object());
    let modes = json!({"connectorModes": ["DATA_INGESTION"]});
    seen["unlistedConnectorMasks"] = json!(google.patch(&name, "connectorModes", modes));
}

fn probe_configs(google: &Service, engine: &str, seen: &mut Value) {
    let widget = format!("{engine}/widgetConfigs/default_search_widget_config");
    let scores = json!({"enableResultScore": true});
    seen["widgetMasksOnlyAutocomplete"] =
        json!(!google.patch(&widget, "enableResultScore", scores));
    let config = format!("{engine}/servingConfigs/default_search");
    let is_deleted = |name: &str| google.call("DELETE", name, Value::Null).0 == 200;
    let attach = |ids: Value| {
        google.patch(
            &config,
            "promoteControlIds",
            json!({"promoteControlIds": ids}),
        )
    };
    assert!(attach(json!(["promote"])));
    seen["attachedControlDeletable"] = json!(is_deleted(&format!("{engine}/controls/promote")));
    assert!(attach(json!([])));
    seen["defaultServingConfigDeletable"] = json!(is_deleted(&config));
}
