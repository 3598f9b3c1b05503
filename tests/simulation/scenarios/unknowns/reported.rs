//! What the emulator copies from reports about Google, which other tests rely on.

use crate::cli::simulation::*;

const EU: &str = "projects/acme/locations/eu";

fn key(id: &str) -> String {
    format!("{EU}/keyRings/r/cryptoKeys/{id}")
}

#[test]
fn a_member_reads_back_once_as_its_account_spells_it() {
    let w = World::idle();
    w.google
        .set(json!({"memberSpellings": ["user:Ada.Lovelace@example.com"]}));
    let federated = "principal://iam.googleapis.com/locations/global/workforcePools/p/subject/Cy";
    let members = [
        "user:ada.lovelace@example.com",
        "user:ADA.LOVELACE@example.com",
        "serviceAccount:Bo@Example.com",
        federated,
    ];
    set_bindings(
        &w,
        APP,
        json!([{"role": "roles/discoveryengine.user", "members": members}]),
    );
    assert_eq!(
        w.google.get(&format!("{APP}:getIamPolicy"))["bindings"][0]["members"],
        json!([
            "user:Ada.Lovelace@example.com",
            "serviceAccount:bo@example.com",
            federated
        ])
    );
}

#[test]
fn stores_show_the_key_that_protects_them_and_a_default_key_stays() {
    let google = Emulator::start();
    let config = format!("{EU}/cmekConfigs/main");
    google.console(
        "PATCH",
        &format!("{config}?setDefault=true"),
        json!({"kmsKey": key("main")}),
    );
    let (code, reply) = google.call("DELETE", &format!("v1alpha/{config}"), &Value::Null);
    assert_eq!(code, 400);
    assert_has(&reply.to_string(), &["must be unset"]);

    let own = json!({"kmsKeyName": key("own")});
    for (id, query, body, expected) in [
        ("plain", String::new(), json!({}), json!(key("main"))),
        ("own", String::new(), own.clone(), json!(key("own"))),
        (
            "named",
            format!("&cmekConfigName={config}"),
            json!({}),
            json!(key("main")),
        ),
        ("bare", "&disableCmek=true".into(), json!({}), Value::Null),
    ] {
        let stores = format!("{EU}/identityMappingStores");
        google.console(
            "POST",
            &format!("{stores}?identityMappingStoreId={id}{query}"),
            body,
        );
        assert_eq!(
            google.get(&format!("{stores}/{id}"))["cmekConfig"]["kmsKey"],
            expected,
            "{id}"
        );
    }

    let connector = json!({"dataSource": "jira", "refreshInterval": "86400s", "entities": [{"entityName": "issue"}]});
    let set_up = format!("{EU}:setUpDataConnectorV2?collectionId=jira&collectionDisplayName=Jira");
    google.console("POST", &set_up, with(connector, own));
    let store = google.get(&format!(
        "{EU}/collections/default_collection/dataStores/jira_issue"
    ));
    assert_eq!(store["cmekConfig"]["kmsKey"], key("own"));
}

#[test]
fn a_connector_shows_its_plain_parameters_and_a_masked_action_config_replaces_them() {
    let google = Emulator::start();
    let params =
        json!({"instance_uri": "https://example.com", "client_id": "id", "client_secret": "hush"});
    google.console(
        "POST",
        &format!("{EU}:setUpDataConnectorV2?collectionId=jira&collectionDisplayName=Jira"),
        json!({"dataSource": "jira", "refreshInterval": "86400s", "params": params, "actionConfig": {"actionParams": params}}),
    );
    let name = format!("{EU}/collections/jira/dataConnector");
    let shown = google.get(&name);
    assert_eq!(
        shown["params"],
        json!({"instance_uri": "https://example.com"})
    );
    assert_eq!(
        shown["actionConfig"]["actionParams"],
        json!({"instance_uri": "https://example.com", "client_id": "id"})
    );

    let config = json!({"actionParams": {"client_id": "other"}});
    google.console(
        "PATCH",
        &format!("{name}?updateMask=actionConfig"),
        json!({"actionConfig": config}),
    );
    google.set(json!({"returnConnectorParams": true}));
    assert_eq!(google.get(&name)["actionConfig"], config);
}

#[test]
fn a_licence_starts_and_expires_by_its_dates() {
    let google = Emulator::start();
    let licence = json!({
        "licenseCount": 1,
        "subscriptionTier": "SUBSCRIPTION_TIER_NOTEBOOK_LM",
        "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
        "startDate": {"year": 2027, "month": 3, "day": 10},
    });
    google.console(
        "POST",
        &format!("{EU}/licenseConfigs?licenseConfigId=l"),
        licence,
    );
    for (today, state) in [
        ("2027-03-09", "NOT_STARTED"),
        ("2027-03-10", "ACTIVE"),
        ("2027-04-10", "ACTIVE"),
        ("2027-04-11", "EXPIRED"),
    ] {
        google.set(json!({"today": today}));
        assert_eq!(
            google.get(&format!("{EU}/licenseConfigs/l"))["state"],
            state,
            "{today}"
        );
    }
}

#[test]
fn only_an_exact_site_has_a_pattern_with_no_wildcard() {
    let w = World::idle();
    let store = w.data_store("site", json!({"contentConfig": "PUBLIC_WEBSITE"}));
    for (provided, is_exact, generated) in [
        ("example.com/docs/*", false, "example.com/docs/*"),
        ("example.com/docs/*", true, "example.com/docs/*"),
        ("https://example.com/docs", false, "example.com/docs/*"),
        ("https://example.com/docs", true, "example.com/docs"),
    ] {
        let made = w.google.console(
            "POST",
            &format!("{store}/siteSearchEngine/targetSites"),
            json!({"providedUriPattern": provided, "exactMatch": is_exact}),
        );
        let site = w.google.get(text(&made["response"]["name"]));
        assert_eq!(site["generatedUriPattern"], generated);
    }
}
