//! Data stores, and what lives in them.

use crate::cli::simulation::*;

fn schema(fields: Value) -> Value {
    json!({"type": "object", "properties": fields})
}

#[test]
fn a_schema_is_not_sent_for_key_order_or_detected_fields_and_its_plan_says_the_cost() {
    for (is_text, reads_as_text) in [(true, false), (false, false), (false, true)] {
        let w = World::new();
        w.google
            .set(json!({"structSchemaReadsAsJson": reads_as_text}));
        let name = format!("{}/schemas/default_schema", w.data_store("docs", json!({})));
        let spec = |fields: Value| match is_text {
            true => json!({"dataStore": "docs", "jsonSchema": format!("{:#}", schema(fields))}),
            false => json!({"dataStore": "docs", "structSchema": schema(fields)}),
        };
        let live = || {
            let live = w.google.get(&name);
            serde_json::from_str(text(&live["jsonSchema"])).unwrap_or(live["structSchema"].clone())
        };
        let mut fields =
            json!({"title": {"type": "string", "retrievable": true}, "year": {"type": "integer"}});
        w.sync("Schema", "s", spec(fields.clone()));
        assert_eq!(w.google.writes(), ["PATCH default_schema"]);
        let mut detected = live();
        detected["properties"]["detected"] = json!({"type": "string"});
        detected["properties"]["year"]["indexable"] = json!(true);
        w.google
            .console("PATCH", &name, json!({"jsonSchema": detected.to_string()}));
        w.google.await_reads(3);
        w.sync(
            "Schema",
            "s",
            spec(json!({"year": fields["year"], "title": fields["title"]})),
        );
        assert_eq!(w.google.writes(), NO_WRITES);

        fields["author"] = json!({"type": "string"});
        let plan = w.deop(
            &["plan", "-f", "-"],
            &object("Schema", "s", spec(fields.clone())).to_string(),
        );
        assert_has(&plan.expect(2).out, &["reindexes every document", "author"]);
        w.sync("Schema", "s", spec(fields));
        detected["properties"]["author"] = json!({"type": "string"});
        assert_eq!((w.google.writes().len(), live()), (1, detected));
    }
}

#[test]
fn a_parser_is_changed_by_its_own_method_and_only_chunking_is_fixed() {
    let w = World::with(&["--interval=1h"]);
    let store = |title: &str, size: u16, layout: Value| {
        let chunking = json!({"layoutBasedChunkingConfig": {"chunkSize": size}});
        let config = json!({"chunkingConfig": chunking, "defaultParsingConfig": {"layoutParsingConfig": layout}});
        json!({"displayName": title, "documentProcessingConfig": config})
    };
    w.sync("DataStore", "d", store("One", 200, json!({})));
    w.google.take();
    let tables = json!({"enableTableAnnotation": true});
    let edited = store("One", 200, tables.clone());
    w.sync("DataStore", "d", edited.clone());
    let [write] = w.google.take_writes().try_into().unwrap();
    assert_eq!(
        (Emulator::brief(&write), &write["body"]),
        (
            "PATCH documentProcessingConfig".into(),
            &edited["documentProcessingConfig"]
        )
    );
    w.sync(
        "DataStore",
        "d",
        store("Two", 200, json!({"enableImageAnnotation": true})),
    );
    assert_eq!(
        w.google.writes(),
        ["PATCH d displayName", "PATCH documentProcessingConfig"]
    );
    w.put("DataStore", "d", store("Two", 300, tables));
    w.wait_for("DataStore", "d", "ImmutableField", "chunkingConfig");
}

#[test]
fn an_advanced_website_is_asked_for_in_the_query() {
    let w = World::new();
    let mut spec = json!({"contentConfig": "PUBLIC_WEBSITE", "advancedSiteSearchConfig": {"disableAutomaticRefresh": true}});
    let validated = w.deop(
        &["validate", "-f", "-"],
        &object("DataStore", "d", spec.clone()).to_string(),
    );
    assert_has(
        &(validated.out + &validated.err),
        &["createAdvancedSiteSearch: true"],
    );
    spec["createAdvancedSiteSearch"] = json!(true);
    w.sync("DataStore", "d", spec);
    let [create] = w.google.take_writes().try_into().unwrap();
    assert_eq!(create["query"]["createAdvancedSiteSearch"], "true");
    assert!(create["body"]["createAdvancedSiteSearch"].is_null());
}

#[test]
fn sites_and_sitemaps_are_found_again_by_their_address() {
    for shows_exact_match in [false, true] {
        let mut w = World::new();
        w.google.set(json!({"returnExactMatch": shows_exact_match}));
        w.data_store(
            "site&createAdvancedSiteSearch=true",
            json!({"contentConfig": "PUBLIC_WEBSITE"}),
        );
        let site = json!({"dataStore": "site", "providedUriPattern": "https://example.com/one", "exactMatch": true});
        let sitemap = json!({"dataStore": "site", "uri": "https://example.com/sitemap.xml"});
        let both = [("TargetSite", site.clone()), ("Sitemap", sitemap)];
        for (kind, spec) in &both {
            w.google
                .fault(json!({"method": "POST", "loseReply": true, "times": 1}));
            assert_eq!(w.sync(kind, "a", spec.clone())["origin"], "Created");
            w.put(kind, "twin", spec.clone());
            w.wait(kind, "twin", "Conflict");
        }
        w.namespace = w.cluster.new_namespace();
        w.start(&[]);
        for (kind, spec) in both {
            assert_eq!(w.sync(kind, "a", spec)["origin"], "Adopted");
        }
        w.sync("TargetSite", "a", with(site, json!({"type": "EXCLUDE"})));
        assert_eq!(w.google.writes().len(), 3);
    }
}

#[test]
fn export_names_what_is_in_another_collection() {
    let w = World::idle();
    let path = COLLECTION.replace("default_collection", "jira") + "/dataStores?dataStoreId=issues";
    w.google.console(
        "POST",
        &path,
        json!({"displayName": "d", "industryVertical": "GENERIC"}),
    );
    let export = w.deop(&["export", "--project", "acme"], "").expect(0);
    assert_has(
        &export.err,
        &["collections/jira/dataStores/issues: export it with --collection jira"],
    );
}

#[test]
fn the_operation_of_a_site_is_followed_to_its_end() {
    let w = World::new();
    w.data_store("site", json!({"contentConfig": "PUBLIC_WEBSITE"}));
    w.google.set(json!({"operationMs": 10_000}));
    let site = |pattern| json!({"dataStore": "site", "providedUriPattern": pattern});
    let made = w.sync("TargetSite", "a", site("example.com/a/*"));
    assert_eq!(made["origin"], "Created");
    assert_eq!(w.google.writes(), ["POST targetSites"]);

    w.google
        .fault(json!({"method": "WRITE", "failOperation": "The site is not verified"}));
    w.put("TargetSite", "b", site("example.com/b/*"));
    w.wait_for("TargetSite", "b", "Rejected", "not verified");
    w.delete("TargetSite", "a");
    w.wait_for("TargetSite", "a", "Rejected", "not verified");
}

#[test]
fn an_identity_mapping_store_is_deleted_only_once_it_is_empty() {
    let w = World::new();
    let name = w.sync("IdentityMappingStore", "m", deleting(json!({})))["resourceName"].take();
    let call = |verb: &str, body| {
        w.google
            .console("POST", &format!("{}:{verb}", text(&name)), body)
    };
    let entries = json!([{"externalIdentity": "staff", "groupId": "staff@example.com"}]);
    call(
        "importIdentityMappings",
        json!({"inlineSource": {"identityMappingEntries": entries}}),
    );
    w.google.take();

    let plan = w.deop(&["plan", "-f", "-", "--cluster", "-n", &w.namespace], "");
    assert_has(&plan.expect(1).out, &["purgeIdentityMappings"]);
    w.delete("IdentityMappingStore", "m");
    w.wait_for(
        "IdentityMappingStore",
        "m",
        "DeletionBlocked",
        "purgeIdentityMappings",
    );
    assert_eq!(w.google.writes(), NO_WRITES);
    call(
        "purgeIdentityMappings",
        json!({"filter": "*", "force": true}),
    );
    w.await_gone("IdentityMappingStore", "m");
    assert_eq!(w.google.writes(), ["DELETE m"]);
}
