//! What Google likely does, going by its guides and users' reports. Each test sets the emulator both ways.

use crate::cli::simulation::*;

fn statuses_of_writes(w: &World) -> Vec<Value> {
    let writes = w.google.take_writes().into_iter();
    writes.map(|call| call["status"].clone()).collect()
}

#[test]
fn a_field_that_may_be_fixed_is_warned_of_and_holds_no_other_edit_up() {
    let titled = json!({"displayName": "Edited"});
    let jira = json!({"dataSource": "jira", "refreshInterval": "86400s"});
    let of_connector = |field, value| {
        let other = json!({"autoRunDisabled": true});
        let setting = ("unlistedConnectorMasks", true);
        ("DataConnector", jira.clone(), field, value, other, setting)
    };
    let cases = [
        (
            "SearchEngine",
            intranet(),
            "disableAnalytics",
            json!(true),
            titled.clone(),
            ("immutableAnalytics", false),
        ),
        (
            "Control",
            json!({"engine": "app", "synonymsAction": {"synonyms": ["a", "b"]}}),
            "useCases",
            json!(["SEARCH_USE_CASE_BROWSE"]),
            titled.clone(),
            ("immutableUseCases", false),
        ),
        (
            "DataStore",
            json!({"contentConfig": "PUBLIC_WEBSITE", "createAdvancedSiteSearch": true}),
            "advancedSiteSearchConfig",
            json!({"disableAutomaticRefresh": true}),
            titled,
            ("immutableSiteSearchConfig", false),
        ),
        of_connector("connectorModes", json!(["FEDERATED"])),
        of_connector("federatedConfig", json!({"additionalParams": {"a": "b"}})),
        of_connector("endUserConfig", json!({"additionalParams": {"a": "b"}})),
        of_connector(
            "identityScheduleConfig",
            json!({"refreshInterval": "3600s"}),
        ),
    ];
    for (kind, spec, field, value, other, (setting, permissive)) in cases {
        let w = World::new();
        let name = w.sync(kind, "x", spec.clone())["resourceName"].take();
        let edited = with(with(spec, other.clone()), json!({field: value}));
        w.put(kind, "x", edited.clone());
        let stalled = w.wait_for(kind, "x", "ImmutableField", field);
        assert_has(message(&stalled), &["another id"]);
        let live = w.google.get(text(&name));
        assert_eq!(with(live.clone(), other), live, "{field}");

        let file = object(kind, "x", edited).to_string();
        let plan = w.deop(&["plan", "-f", "-"], &file).expect(2);
        let warning = format!("warning: Google may refuse to change {field}");
        assert_has(&plan.out, &[&warning]);

        w.google.set(json!({setting: permissive}));
        w.wait(kind, "x", "Synced");
        assert_eq!(w.google.get(text(&name))[field], value);
    }
}

#[test]
fn a_promotion_is_masked_by_leaf() {
    for (masks_whole, reason) in [(false, "Synced"), (true, "Rejected")] {
        let w = World::new();
        w.google
            .set(json!({"promoteActionMasksWhole": masks_whole}));
        let store = w.data_store("docs", json!({}));
        let promotion = |is_enabled| {
            let link = json!({"title": "Guide", "enabled": is_enabled});
            json!({"engine": "app", "promoteAction": {"dataStore": store, "searchLinkPromotion": link}})
        };
        w.sync("Control", "c", promotion(true));
        w.google.take();
        w.put("Control", "c", promotion(false));
        w.wait("Control", "c", reason);
        assert_eq!(
            w.google.writes(),
            ["PATCH c promoteAction.searchLinkPromotion.enabled"]
        );
    }
}

#[test]
fn an_agent_names_its_authorizations_by_the_number_of_their_project() {
    for is_needed in [true, false] {
        let w = World::new();
        w.google.set(json!({"authorizationsNeedNumber": is_needed}));
        let using = |project: &str| {
            let name = |id| format!("projects/{project}/locations/global/authorizations/{id}");
            let config =
                json!({"agentAuthorization": name("own"), "toolAuthorizations": [name("tool")]});
            with(agent("Helper"), json!({"authorizationConfig": config}))
        };
        w.sync("Agent", "a", using("acme"));
        w.sync("Agent", "a", using("other"));
        w.google.await_reads(3);
        assert_eq!(statuses_of_writes(&w), [200, 200]);
    }
}

#[test]
fn a_query_names_its_reasoning_engine_by_the_number_of_its_project() {
    let w = World::new();
    let made = w.sync(
        "ReasoningEngine",
        "r",
        json!({"location": "us-central1", "grantDiscoveryEngineAccess": true}),
    );
    let by_number = text(&made["resourceName"]);
    let by_id = by_number.replacen(by_number.split('/').nth(1).unwrap(), "acme", 1);
    let checks =
        json!([{"name": "c", "query": "Track my order", "expect": {"notContains": ["rude"]}}]);
    let spec = json!({"reasoningEngine": by_id, "verify": {"checks": checks}});
    w.sync("AiModeEngine", "e", spec);
    let calls = w.google.take();
    let sent = calls
        .iter()
        .find_map(|it| it["body"].get("reasoningEngine"));
    assert_eq!(sent, Some(&json!(by_number)));
}

#[test]
fn every_engine_and_every_copy_is_created_with_a_vertical() {
    for is_needed in [true, false] {
        let w = World::new();
        w.google.set(json!({"enginesNeedVertical": is_needed}));
        w.sync("SearchEngine", "search", intranet());
        w.sync("AiModeEngine", "ai", json!({}));
        // The original of this copy shows no vertical.
        w.sync("Assistant", "a", tried_first(GOOD));
        let writes = w.google.take_writes();
        let creates = writes
            .iter()
            .filter(|it| text(&it["path"]).ends_with("/engines"));
        let verticals = creates.map(|it| text(&it["body"]["industryVertical"]));
        assert_eq!(Vec::from_iter(verticals), ["GENERIC"; 3]);
    }
}

#[test]
fn a_trial_needs_no_start_date() {
    let w = World::new();
    let paid = json!({"licenseCount": 5, "subscriptionTier": "SUBSCRIPTION_TIER_SEARCH_AND_ASSISTANT", "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH"});
    let file = object("LicenseConfig", "paid", paid.clone()).to_string();
    let validated = w.deop(&["validate", "-f", "-"], &file).expect(0);
    assert_has(&(validated.out + &validated.err), &["spec.startDate"]);

    w.google.set(json!({"trialsNeedStartDate": true}));
    w.put(
        "LicenseConfig",
        "trial",
        with(paid, json!({"freeTrial": true})),
    );
    w.wait_for("LicenseConfig", "trial", "Rejected", "start_date");
    w.google.set(json!({"trialsNeedStartDate": false}));
    w.wait("LicenseConfig", "trial", "Synced");
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert_has(&export.out, &["freeTrial: true"]);
    w.deop(&["plan", "-f", "-"], &export.out).expect(0);
}
