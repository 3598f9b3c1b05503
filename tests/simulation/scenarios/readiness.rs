//! Ready means that Google has what the manifest says, and no longer has what it stopped saying.

use crate::cli::simulation::*;

fn rebuild_the_cluster(w: &mut World) {
    w.namespace = w.cluster.new_namespace();
    w.start(&[]);
    w.google.take();
}

#[test]
fn a_schema_loses_a_dropped_setting_and_stalls_on_a_dropped_field() {
    let w = World::new();
    let name = format!("{}/schemas/default_schema", w.data_store("docs", json!({})));
    let spec = |fields| json!({"dataStore": "docs", "structSchema": {"properties": fields}});
    let plain = json!({"type": "string"});
    let retrievable = json!({"type": "string", "retrievable": true});
    w.sync(
        "Schema",
        "s",
        spec(json!({"title": retrievable, "body": plain})),
    );
    w.sync("Schema", "s", spec(json!({"title": plain, "body": plain})));
    assert_eq!(
        w.google.get(&name)["structSchema"]["properties"]["title"],
        plain
    );
    w.put("Schema", "s", spec(json!({"title": plain})));
    w.wait_for(
        "Schema",
        "s",
        "ImmutableField",
        "structSchema.properties.body",
    );
}

#[test]
fn a_field_that_google_cannot_clear_stalls_until_it_is_back_or_ignored() {
    let w = World::new();
    let fixed = json!({"aclEnabled": true, "industryVertical": "GENERIC", "displayName": "Title"});
    let name = w.sync("DataStore", "d", fixed)["resourceName"].take();
    w.put("DataStore", "d", json!({}));
    let status = w.wait_for(
        "DataStore",
        "d",
        "ImmutableField",
        "can't remove aclEnabled, which",
    );
    assert_has(message(&status), &["ignoreDrift"]);
    w.sync("DataStore", "d", json!({"ignoreDrift": ["aclEnabled"]}));
    assert_eq!(w.google.get(text(&name))["displayName"], "d");
}

#[test]
fn a_rebuilt_cluster_adopts_a_matching_agent_and_sends_a_secret_once() {
    let mut w = World::new();
    w.google.set(json!({"returnClientSecret": true}));
    w.put_text("Secret", "oauth", json!({"secret": "hush-old"}));
    let oauth = w.sync("Authorization", "oauth", authorization())["resourceName"].take();
    let helper = w.sync("Agent", "helper", agent("Helper"))["resourceName"].take();
    w.sync("Agent", "other", agent("Other"));
    rebuild_the_cluster(&mut w);
    w.put_text("Secret", "oauth", json!({"secret": "hush-new"}));
    w.sync("Authorization", "oauth", authorization());
    assert_eq!(
        w.google.get(text(&oauth))["serverSideOauth2"]["clientSecret"],
        "hush-new"
    );
    assert_eq!(
        w.sync("Agent", "helper", agent("Helper"))["resourceName"],
        helper
    );
    w.put(
        "Agent",
        "other",
        with(agent("Other"), json!({"description": "Differs."})),
    );
    w.wait_for("Agent", "other", "Conflict", "Set spec.id");
    w.google.await_reads(6);
    assert_eq!(w.google.writes(), ["PATCH oauth serverSideOauth2"]);
}

#[test]
fn a_new_apps_assistant_gets_the_first_value_of_what_drift_is_ignored_in() {
    let w = World::new();
    let values = json!({
        "customerPolicy": {"bannedPhrases": [{"phrase": "falcon"}]},
        "webGroundingType": "WEB_GROUNDING_TYPE_DISABLED",
    });
    let ignoring =
        json!({"engineRef": {"name": "e"}, "ignoreDrift": ["customerPolicy", "webGroundingType"]});
    w.put("SearchEngine", "e", intranet());
    let status = w.sync("Assistant", "a", with(values.clone(), ignoring));
    let live = w.google.get(text(&status["resourceName"]));
    assert_eq!(
        live["customerPolicy"]["bannedPhrases"],
        values["customerPolicy"]["bannedPhrases"]
    );
    assert_eq!(live["webGroundingType"], values["webGroundingType"]);
    assert!(status["neverSent"].is_null());
}

#[test]
fn an_adopted_resource_is_ready_only_if_it_shows_the_declared_key() {
    let mut w = World::new();
    let key = json!({"kmsKeyName": "projects/acme/locations/eu/keyRings/r/cryptoKeys/k"});
    let in_eu = |spec| with(spec, json!({"location": "eu"}));
    let kinds = [
        ("DataConnector", connector()),
        ("IdentityMappingStore", json!({})),
    ];
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    for (kind, spec) in &kinds {
        w.put(kind, "plain", in_eu(spec.clone()));
        w.sync(kind, "keyed", with(in_eu(spec.clone()), key.clone()));
        w.wait(kind, "plain", "Synced");
    }
    rebuild_the_cluster(&mut w);
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    for (kind, spec) in kinds {
        let spec = with(in_eu(spec), key.clone());
        w.put(kind, "plain", spec.clone());
        w.wait_for(
            kind,
            "plain",
            "ImmutableField",
            "is not encrypted as kmsKeyName says",
        );
        assert!(w.sync(kind, "keyed", spec)["neverSent"].is_null());
    }
}

#[test]
fn an_expired_subscription_is_not_ready() {
    let w = World::new();
    let spec = json!({
        "licenseCount": 1,
        "subscriptionTier": "SUBSCRIPTION_TIER_NOTEBOOK_LM",
        "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
        "startDate": {"year": 2027, "month": 1, "day": 31},
    });
    w.sync("LicenseConfig", "l", spec);
    w.google.set(json!({"today": "2028-01-01"}));
    w.wait_for("LicenseConfig", "l", "Rejected", "EXPIRED");
}

#[test]
fn what_a_locations_settings_govern_is_created_after_them() {
    let w = World::with(&["--interval=1h"]);
    w.google.set(json!({"latencyMs": 300}));
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    let key = "projects/acme/locations/eu/keyRings/r/cryptoKeys/k";
    let in_eu = |spec| with(spec, json!({"location": "eu"}));
    let all = [
        ("DataConnector", connector()),
        ("SearchEngine", intranet()),
        ("AclConfig", json!({"idpConfig": {"idpType": "GSUITE"}})),
        ("CmekConfig", json!({"kmsKey": key})),
    ];
    all.iter()
        .for_each(|(kind, spec)| w.put(kind, "x", in_eu(spec.clone())));
    all.iter()
        .for_each(|(kind, _)| drop(w.wait(kind, "x", "Synced")));
    let writes = w.google.writes();
    let place = |write: &str| writes.iter().position(|it| it == write).unwrap();
    let connector = place("POST eu:setUpDataConnectorV2");
    assert!(place("PATCH aclConfig") < connector, "{writes:?}");
    assert!(
        place("PATCH x") < connector.min(place("POST engines")),
        "{writes:?}"
    );
}

#[test]
fn an_exact_site_is_not_its_wildcard_form_and_a_pinned_one_is_put_back() {
    let w = World::new();
    w.data_store("site", json!({"contentConfig": "PUBLIC_WEBSITE"}));
    let site = |pattern| json!({"dataStore": "site", "providedUriPattern": pattern});
    let exact = with(
        site("example.com/docs"),
        json!({"exactMatch": true, "type": "EXCLUDE"}),
    );
    w.sync("TargetSite", "index", exact);
    let all = with(
        site("example.com/docs/*"),
        json!({"deletionPolicy": "Orphan"}),
    );
    let name = w.sync("TargetSite", "all", all.clone())["resourceName"].take();
    w.remove("TargetSite", "all");
    let id = text(&name).rsplit('/').next();
    assert_eq!(
        w.sync("TargetSite", "all", with(all, json!({"id": id})))["resourceName"],
        name
    );
    w.google.console("DELETE", text(&name), Value::Null);
    until("it is put back", || w.google.ids("targetSites").len() == 2);
    assert_ne!(
        w.wait("TargetSite", "all", "Synced")["resourceName"],
        Value::Null
    );
}
