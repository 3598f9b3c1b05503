//! Locations and rules.

use super::*;

const PRIVATE: &str =
    "!has(resource.accessSettings.allowPublicAccess) || !resource.accessSettings.allowPublicAccess";

#[test]
fn a_write_that_would_break_a_location_or_a_rule_is_not_sent() {
    let w = World::new();
    let widget = |is_public, language| json!({"engine": "app", "accessSettings": {"allowPublicAccess": is_public, "languageCode": language}});
    let name = format!("{APP}/widgetConfigs/default_search_widget_config");
    w.sync("WidgetConfig", "w", widget(true, "en"));
    let stray =
        "projects/acme/locations/us/collections/default_collection/dataStores?dataStoreId=stray";
    w.google.console(
        "POST",
        stray,
        json!({"displayName": "d", "industryVertical": "GENERIC"}),
    );
    let rules = json!([
        {"kind": "WidgetConfig", "expression": PRIVATE, "message": "Widgets need a login."},
        {"kind": "AiModeEngine", "expression": "resource.createTime != ''"},
        {"kind": "DataStore", "expression": "has(resource.aclEnabled) || resource.displayName == 'd'"},
    ]);
    w.put(
        "Guardrail",
        "company",
        limits(json!({"locations": ["global"], "rules": rules})),
    );
    w.wait_for("Guardrail", "company", "PolicyViolation", "must fix: 2");
    assert_has(
        &w.deop(&["status", "-n", &w.namespace], "").expect(2).out,
        &["PolicyViolation"],
    );
    let status = w.get("Guardrail", "company")["status"].take();
    let fields: Vec<_> = items(&status["violations"])
        .iter()
        .map(|it| (text(&it["kind"]), text(&it["field"])))
        .collect();
    assert_eq!(
        fields,
        [("WidgetConfig", "rules[0]"), ("DataStore", "locations")]
    );
    w.wait_for(
        "WidgetConfig",
        "w",
        "PolicyViolation",
        "Widgets need a login.",
    );

    w.google.take();
    w.edit(&name, json!({"accessSettings": {"languageCode": "de"}}));
    until("the other field's repair", || {
        w.google.get(&name)["accessSettings"]["languageCode"] == "en"
    });
    w.wait_for(
        "WidgetConfig",
        "w",
        "PolicyViolation",
        "So that is not sent",
    );
    w.put("WidgetConfig", "w", widget(true, "fr"));
    w.wait_for("WidgetConfig", "w", "PolicyViolation", "is not sent");
    w.put("DataStore", "open", json!({"aclEnabled": false}));
    w.wait_for("DataStore", "open", "PolicyViolation", "It is not created");
    w.put("DataStore", "d", json!({"location": "eu"}));
    w.wait_for(
        "DataStore",
        "d",
        "PolicyViolation",
        "Guardrail company, locations: The location eu is not allowed",
    );
    w.put("AiModeEngine", "e", json!({}));
    w.wait_for(
        "AiModeEngine",
        "e",
        "PolicyViolation",
        "rules[1]: The rule can't be evaluated",
    );
    assert_eq!(
        w.google.writes(),
        ["PATCH default_search_widget_config accessSettings"]
    );
    assert!(w.google.get(&name)["accessSettings"]["allowPublicAccess"].is_null());
    w.sync("WidgetConfig", "w", widget(false, "fr"));
    w.remove("Guardrail", "company");
    w.wait("DataStore", "d", "Synced");
}

#[test]
fn neither_ignored_drift_nor_a_deletion_gets_around_a_rule() {
    let w = World::new();
    w.sync(
        "Control",
        "c",
        json!({"engine": "app", "synonymsAction": {"synonyms": ["a", "b"]}, "deletionPolicy": "Delete"}),
    );
    w.edit(
        &format!("{APP}/servingConfigs/default_search"),
        json!({"synonymsControlIds": ["c"]}),
    );
    w.edit(
        &format!("{APP}/widgetConfigs/default_search_widget_config"),
        json!({"accessSettings": {"allowlistedDomains": ["example.org"]}}),
    );
    let rules = json!([
        {"kind": "WidgetConfig", "expression": format!("{PRIVATE} || 'example.com' in resource.accessSettings.allowlistedDomains")},
        {"kind": "ServingConfig", "expression": "has(resource.synonymsControlIds) && size(resource.synonymsControlIds) > 0"},
    ]);
    w.sync("Guardrail", "company", limits(json!({"rules": rules})));
    w.google.take();
    let access = json!({"allowPublicAccess": true, "allowlistedDomains": ["example.com"]});
    w.put("WidgetConfig", "w", json!({"engine": "app", "accessSettings": access, "ignoreDrift": ["accessSettings.allowlistedDomains"]}));
    w.wait("WidgetConfig", "w", "PolicyViolation");
    w.delete("Control", "c");
    w.wait_for(
        "Control",
        "c",
        "PolicyViolation",
        "default_search is not changed",
    );
    assert_eq!(w.google.writes(), NO_WRITES);
}

#[test]
fn an_outsider_from_the_console_stops_only_an_edit_that_adds_another() {
    let w = World::new();
    let role = "roles/discoveryengine.user";
    let grant = |members: &[&str]| json!({"engine": "app", "role": role, "members": members});
    let (ada, bob, outsider) = (
        "user:ada@example.com",
        "user:bob@example.com",
        "user:eve@example.org",
    );
    let members = || iam_policy(&w, APP)["bindings"][0]["members"].take();
    let rule = json!({"kind": "IamGrant", "expression": "resource.members.all(m, m.endsWith('@example.com'))"});
    w.sync("IamGrant", "g", grant(&[ada, bob]));
    w.sync("Guardrail", "company", limits(json!({"rules": [rule]})));
    set_bindings(
        &w,
        APP,
        json!([{"role": role, "members": [ada, bob, outsider]}]),
    );
    w.wait("Guardrail", "company", "PolicyViolation");

    w.put("IamGrant", "g", grant(&[ada]));
    w.wait_for(
        "IamGrant",
        "g",
        "PolicyViolation",
        "Otherwise, Google matches",
    );
    assert_eq!(members(), json!([ada, outsider]));
    w.put("IamGrant", "g", grant(&[ada, "user:mallory@example.org"]));
    w.wait_for("IamGrant", "g", "PolicyViolation", "The edit is not sent");
    assert_eq!(members(), json!([ada, outsider]));
}

#[test]
fn a_value_that_google_never_shows_counts_for_the_object_and_for_the_scan() {
    let w = World::new();
    let rule = json!({"kind": "DataStore", "expression": "has(resource.solutionTypes) && has(resource.skipDefaultSchemaCreation)"});
    w.sync(
        "DataStore",
        "d",
        json!({"solutionTypes": ["SOLUTION_TYPE_SEARCH"], "skipDefaultSchemaCreation": true}),
    );
    w.sync("Guardrail", "company", limits(json!({"rules": [rule]})));
    w.data_store("theirs", json!({}));
    w.wait_for("Guardrail", "company", "PolicyViolation", "must fix: 1");
    w.wait("DataStore", "d", "Synced");
}

#[test]
fn an_edit_is_judged_with_the_hidden_values_that_it_leaves_alone() {
    let w = World::new();
    let expression = "!has(resource.skipDefaultSchemaCreation) || resource.displayName == 'Bare'";
    w.sync(
        "Guardrail",
        "company",
        limits(json!({"rules": [{"kind": "DataStore", "expression": expression}]})),
    );
    let store = |name: &str| json!({"displayName": name, "skipDefaultSchemaCreation": true});
    w.sync("DataStore", "d", store("Bare"));
    w.put("DataStore", "d", store("Other"));
    w.wait_for("DataStore", "d", "PolicyViolation", "The edit is not sent");
}
