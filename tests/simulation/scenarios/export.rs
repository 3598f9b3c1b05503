//! `deop export`: what it writes plans as empty, and applies with no write.

use crate::cli::simulation::*;

#[test]
fn export_says_what_it_skipped_and_overwrites_nothing() {
    let (w, folder) = (World::idle(), scratch());
    w.plain_engine("chat");
    w.google
        .set(json!({"moreFields": {"Assistant.webGroundingType": "string"}}));
    w.edit(
        ASSISTANT,
        json!({"webGroundingType": "WEB_GROUNDING_TYPE_NEW", "description": "kept"}),
    );
    w.edit(
        ASSISTANT,
        json!({"customerPolicy": {"modelArmorConfig": {"responseTemplate": "t"}}}),
    );
    let export = |flags: &[&str]| {
        w.deop(
            &[
                &[
                    "export",
                    "--project",
                    "acme",
                    "--out",
                    folder.path().to_str().unwrap(),
                ],
                flags,
            ]
            .concat(),
            "",
        )
    };
    assert_has(
        &export(&["--observe"]).expect(0).err,
        &[
            "no kind for SOLUTION_TYPE_GENERATIVE_CHAT",
            "WEB_GROUNDING_TYPE_NEW",
        ],
    );
    let file = || std::fs::read_to_string(folder.path().join("assistant-app.yaml")).unwrap();
    assert_has(&export(&[]).expect(1).err, &["exists and differs"]);
    assert_has(
        &file(),
        &[
            "managementPolicy: Observe",
            "description: kept",
            "failureMode: FAIL_CLOSED",
        ],
    );
    w.google
        .fault(json!({"path": "locations/eu/", "status": 403}));
    assert_has(
        &export(&["--force"]).expect(1).err,
        &[
            "skipped the engines of projects/acme/locations/eu",
            "not everything",
        ],
    );
    assert!(!file().contains("Observe"));
}

const KEY: &str = "projects/acme/locations/eu/keyRings/r/cryptoKeys/k";

fn export(w: &World) -> Output {
    w.deop(&["export", "--project", "acme"], "")
}

/// Has Google show more on the resource whose name ends so, such as fields that no call can set.
fn show(w: &World, end_of_name: &str, fields: Value) {
    let mut state = w.google.state();
    let mut found = state
        .iter_mut()
        .filter(|(name, _)| name.ends_with(end_of_name));
    let (_, resource) = found.next().expect(end_of_name);
    *resource = with(resource.take(), fields);
    w.google.load(&json!(state));
}

/// Applies an export, and checks that this changes nothing in Google.
fn import(w: &World, manifests: &str) {
    let before = w.google.state();
    w.deop(&["plan", "-f", "-"], manifests).expect(0);
    w.apply(manifests);
    await_all_ready(w);
    assert_eq!(w.google.writes(), NO_WRITES);
    assert_eq!(w.google.state(), before);
}

#[test]
fn what_google_shows_elsewhere_is_written_and_what_deop_lacks_is_named() {
    let w = World::with(&["--interval=1h"]);
    w.google.set(json!({"listOwnAgentsOnly": false}));
    let linked = "projects/acme/locations/global/agents/linked";
    w.data_store("keyed", json!({"solutionTypes": ["SOLUTION_TYPE_CHAT"]}));
    show(&w, "/keyed", json!({"cmekConfig": {"kmsKey": KEY}}));
    let people = "projects/acme/locations/eu/identityMappingStores?identityMappingStoreId=people";
    w.google.console("POST", people, json!({}));
    show(&w, "/people", json!({"cmekConfig": {"kmsKey": KEY}}));
    w.engine(
        "bot",
        json!({"solutionType": "SOLUTION_TYPE_CHAT", "dataStoreIds": ["keyed"], "chatEngineConfig": {"dialogflowAgentToLink": linked}}),
    );
    let runtime =
        json!({"reasoningEngine": "projects/acme/locations/us-central1/reasoningEngines/1"});
    let flow = json!({"displayName": "Helper", "description": "Helps.", "dialogflowAgentDefinition": {"dialogflowAgent": linked}});
    let made = w
        .google
        .console("POST", &format!("{ASSISTANT}/agents"), flow);
    let definition =
        json!({"provisionedReasoningEngine": runtime, "toolSettings": {"toolDescription": "Pay"}});
    show(
        &w,
        text(&made["name"]).split_once("/agents").unwrap().1,
        json!({"dialogflowAgentDefinition": null, "adkAgentDefinition": definition}),
    );
    w.edit(
        &format!("{APP}/servingConfigs/default_search"),
        json!({"displayName": "Default"}),
    );
    show(
        &w,
        "app/servingConfigs/default_search",
        json!({"guidedSearchSpec": {"maxRelatedQuestions": 3}}),
    );

    let exported = export(&w).expect(0);
    assert_eq!(
        exported.out.matches(&format!("kmsKeyName: {KEY}")).count(),
        2
    );
    assert_has(
        &exported.out,
        &[
            "dialogflowAgentToLink: projects/",
            "/locations/global/agents/linked",
            "SOLUTION_TYPE_CHAT",
        ],
    );
    assert_has(
        &exported.err,
        &["adkAgentDefinition.toolSettings", "guidedSearchSpec"],
    );
    import(&w, &exported.out);
}

#[test]
fn a_connector_is_imported_whole_and_its_secrets_are_only_named() {
    for are_shown in [false, true] {
        let w = World::with(&["--interval=1h"]);
        w.google.set(
            json!({"returnConnectorParams": are_shown, "collectionsShowConnectors": are_shown}),
        );
        let (secret, as_text) = (json!({"token": "hush"}), r#"{"token": "hush"}"#);
        let connector = json!({
            "dataSource": "jira",
            "refreshInterval": "86400s",
            "params": secret,
            "entities": [{"entityName": "issue", "params": secret}],
            "destinationConfigs": [{"key": "url", "params": secret}],
            "federatedConfig": {"additionalParams": secret},
            "actionConfig": {"actionParams": secret, "useStaticSecrets": true},
        });
        let set_up = "projects/acme/locations/global:setUpDataConnectorV2?collectionId=jira&collectionDisplayName=Tickets";
        w.google.console("POST", set_up, connector);
        let actions = json!({"actionParams": secret, "jsonActionParams": as_text, "useStaticSecrets": true, "isActionConfigured": true});
        show(
            &w,
            "/dataConnector",
            json!({"jsonParams": as_text, "actionConfig": actions}),
        );
        show(&w, "/jira_issue", json!({"cmekConfig": {"kmsKey": KEY}}));

        let only_connectors = ["export", "--project", "acme", "--kind", "DataConnector"];
        let exported = w.deop(&only_connectors, "").expect(0);
        assert_has(
            &exported.out,
            &[
                "collectionDisplayName: Tickets",
                &format!("kmsKeyName: {KEY}"),
                "useStaticSecrets: true",
                "entityName: issue",
                "key: url",
            ],
        );
        assert_has(
            &exported.err,
            &[
                "actionConfig.actionParams",
                "entities[].params.token",
                "destinationConfigs[].params.token",
                "federatedConfig.additionalParams.token",
            ],
        );
        assert_eq!(
            exported.err.contains("actionConfig.jsonActionParams"),
            are_shown
        );
        assert!(!exported.err.contains("isActionConfigured"));
        assert!(!(exported.out.clone() + &exported.err).contains("hush"));
        import(&w, &exported.out);

        w.google.fault(json!({"path": "jira_issue", "status": 403}));
        assert_has(
            &w.deop(&only_connectors, "").expect(1).err,
            &["kmsKeyName", "not everything"],
        );
    }
}

#[test]
fn a_resource_that_fails_to_export_is_an_error_and_the_rest_is_written() {
    let w = World::idle();
    let made = "projects/acme/locations/global/authorizations?authorizationId=broken";
    let client =
        json!({"clientId": "id", "clientSecret": "hush", "authorizationUri": "a", "tokenUri": "t"});
    w.google
        .console("POST", made, json!({"serverSideOauth2": client}));
    show(
        &w,
        "/broken",
        json!({"serverSideOauth2": null, "apiKey": {"header": "x-key"}}),
    );
    let exported = export(&w).expect(1);
    assert_has(
        &exported.err,
        &[
            "failed to export",
            "authorizations/broken",
            "not everything",
        ],
    );
    assert_has(&exported.out, &["kind: SearchEngine"]);
}

#[test]
fn an_exported_site_or_sitemap_is_put_back_after_a_delete_in_the_console() {
    let w = World::new();
    let store = w.data_store(
        "site&createAdvancedSiteSearch=true",
        json!({"contentConfig": "PUBLIC_WEBSITE"}),
    );
    let make = |collection: &str, body| {
        w.google.console(
            "POST",
            &format!("{store}/siteSearchEngine/{collection}"),
            body,
        )
    };
    make(
        "targetSites",
        json!({"providedUriPattern": "example.com/page", "exactMatch": true}),
    );
    make(
        "sitemaps",
        json!({"uri": "https://example.com/sitemap.xml"}),
    );
    import(&w, &export(&w).expect(0).out);

    let patterns = || {
        let all = w.google.state().into_iter();
        let all = all.filter(|(name, _)| name.contains("/siteSearchEngine/"));
        all.map(|(name, it)| (name, [it["generatedUriPattern"].clone(), it["uri"].clone()]))
            .unzip::<_, _, Vec<_>, Vec<_>>()
    };
    let (names, before) = patterns();
    assert_eq!(names.len(), 2);
    for name in &names {
        w.google.console("DELETE", name, Value::Null);
    }
    until("both are back", || patterns().1 == before);
    await_all_ready(&w);
}

#[test]
fn roles_that_end_in_the_same_word_each_get_a_grant() {
    let w = World::with(&["--interval=1h"]);
    let binding = |owner: &str, name: &str| json!({"role": format!("{owner}/roles/reader"), "members": [format!("user:{name}@example.com")]});
    let bindings = json!([
        binding("projects/acme", "a"),
        binding("organizations/1", "b")
    ]);
    set_bindings(&w, APP, bindings);
    let exported = export(&w).expect(0);
    assert_eq!(exported.out.matches("kind: IamGrant").count(), 2);
    import(&w, &exported.out);
}

#[test]
fn a_role_that_has_only_a_conditional_binding_is_named() {
    let w = World::idle();
    let condition = json!({"title": "t", "expression": "true"});
    let binding = json!({"role": "roles/viewer", "members": ["user:ada@example.com"], "condition": condition});
    set_bindings(&w, APP, json!([binding]));
    assert_has(&export(&w).err, &["the binding has a condition"]);
}
