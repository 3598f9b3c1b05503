//! One scenario for every kind: create, edit, revert, drift, export and delete.

use crate::world::*;

/// What the scenario needs to know about a kind.
struct Sample {
    spec: Value,
    /// What an edit adds to the spec, or changes. Null for none.
    edit: Value,
    /// The methods of the writes that first make it, and that end it.
    begins: &'static [&'static str],
    ends: &'static [&'static str],
}

fn sample(kind: &str) -> Sample {
    let made = |spec, edit| Sample {
        spec,
        edit,
        begins: &["POST"],
        ends: &["DELETE"],
    };
    let automatic = |spec, edit| Sample {
        spec,
        edit,
        begins: &[],
        ends: &[],
    };
    let company = json!({"commonConfig": {"companyName": "Acme"}});
    let key = |id: &str| format!("projects/acme/locations/eu/keyRings/r/cryptoKeys/{id}");
    match kind {
        "AclConfig" => Sample {
            begins: &["PATCH"],
            ..automatic(
                json!({"idpConfig": {"idpType": "THIRD_PARTY"}}),
                json!({"idpConfig": {"idpType": "GSUITE"}}),
            )
        },
        "Agent" => made(agent("Helper"), json!({"languageCode": "en"})),
        "AiModeEngine" => made(json!({}), company),
        "Assistant" => made(json!({"engine": "chat"}), json!({"description": "About"})),
        "Authorization" => made(
            with(authorization(), json!({"displayName": "First"})),
            json!({"displayName": "Renamed"}),
        ),
        "CannedQuery" => {
            let texts =
                json!({"title": "Leave", "suggestedPrompts": [{"promptText": "How much leave?"}]});
            made(
                json!({"engine": "app", "defaultTexts": texts}),
                json!({"enabled": true}),
            )
        }
        "ChatEngine" => {
            let config =
                json!({"agentCreationConfig": {"defaultLanguageCode": "en", "timeZone": "UTC"}});
            made(
                json!({"dataStoreIds": ["site"], "chatEngineConfig": config}),
                company,
            )
        }
        "CmekConfig" => {
            let spec = json!({"location": "eu", "kmsKey": key("a"), "setDefault": false});
            Sample {
                begins: &["PATCH"],
                ..made(spec, json!({"singleRegionKeys": [{"kmsKey": key("b")}]}))
            }
        }
        "CompletionConfig" => automatic(json!({"dataStore": "site"}), json!({"maxSuggestions": 5})),
        "Control" => made(
            json!({"engine": "app", "synonymsAction": {"synonyms": ["leave", "holiday"]}}),
            json!({"synonymsAction": {"synonyms": ["leave", "vacation"]}}),
        ),
        "DataConnector" => made(connector(), json!({"autoRunDisabled": true})),
        "DataStore" => made(
            json!({}),
            json!({"servingConfigDataStore": {"disabledForServing": true}}),
        ),
        "IamGrant" => Sample {
            spec: json!({"engine": "app", "role": "roles/discoveryengine.user", "members": ["user:a@example.com"]}),
            edit: json!({"members": ["user:a@example.com", "user:b@example.com"]}),
            begins: &["POST"],
            ends: &["POST"],
        },
        "IdentityMappingStore" => made(json!({"disableCmek": true}), Value::Null),
        "LicenseConfig" => {
            let spec = json!({
                "licenseCount": 15,
                "subscriptionTier": "SUBSCRIPTION_TIER_NOTEBOOK_LM",
                "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
                "startDate": {"year": 2027, "month": 1, "day": 31},
            });
            Sample {
                ends: &[],
                ..made(spec, json!({"autoRenew": true}))
            }
        }
        "ModelArmorTemplate" => {
            let filters = json!({"maliciousUriFilterSettings": {"filterEnforcement": "ENABLED"}});
            made(
                json!({"location": "eu", "filterConfig": filters}),
                json!({"labels": {"team": "hr"}}),
            )
        }
        "ReasoningEngine" => made(
            json!({"location": "us-central1"}),
            json!({"description": "About"}),
        ),
        "RecommendationEngine" => made(json!({"dataStoreIds": ["site"]}), company),
        "Schema" => {
            let schema = |is_searched| json!({"structSchema": {"properties": {"title": {"type": "string", "searchable": is_searched}}}});
            made(
                with(schema(false), json!({"dataStore": "site", "id": "own"})),
                schema(true),
            )
        }
        "SearchEngine" => made(intranet(), company),
        "ServingConfig" => made(
            json!({"engine": "app"}),
            json!({"rankingExpression": "0.8 * relevance_score"}),
        ),
        "Sitemap" => made(
            json!({"dataStore": "site", "uri": "https://example.com/sitemap.xml"}),
            Value::Null,
        ),
        "TargetSite" => made(
            json!({"dataStore": "site", "providedUriPattern": "example.com/docs"}),
            json!({"type": "EXCLUDE"}),
        ),
        "UserStore" => automatic(json!({}), json!({"enableLicenseAutoRegister": true})),
        "WidgetConfig" => automatic(
            json!({"engine": "app"}),
            json!({"accessSettings": {"enableWebApp": true}}),
        ),
        _ => panic!("the kind {kind} needs a sample here"),
    }
}

fn managed_kinds() -> Vec<String> {
    let listed = SHARED.kubectl(
        &[
            "api-resources",
            "--categories=deop",
            "--namespaced",
            "--no-headers",
        ],
        "",
    );
    let kinds = listed
        .out
        .lines()
        .filter_map(|line| line.split_whitespace().last());
    kinds.map(String::from).collect()
}

fn methods(w: &World) -> Vec<String> {
    w.google
        .take_writes()
        .iter()
        .map(|call| text(&call["method"]).to_owned())
        .collect()
}

/// What Google shows in the fields of an edit.
fn shown(w: &World, resource: &str, edit: &Value) -> Value {
    let live = match resource.split_once("/iamGrants/") {
        Some((holder, _)) => w.google.get(&format!("{holder}:getIamPolicy"))["bindings"][0].take(),
        None => w.google.get(resource),
    };
    edit.as_object()
        .unwrap()
        .keys()
        .map(|field| (field.clone(), live[field].clone()))
        .collect()
}

fn conforms(w: &World, kind: &str) {
    let Sample {
        spec,
        edit,
        begins,
        ends,
    } = sample(kind);
    let spec = with(spec, json!({"deletionPolicy": "Delete"}));
    let name = kind.to_lowercase();
    let status = w.sync(kind, &name, spec.clone());
    assert_eq!(methods(w), begins, "{kind}");
    let resource = text(&status["resourceName"]);
    let export = || {
        let exported = w
            .deop(&["export", "--project", "acme", "--kind", kind], "")
            .expect(0)
            .out;
        assert_has(&exported, &[&format!("kind: {kind}")]);
        w.deop(&["plan", "-f", "-"], &exported).expect(0);
    };
    if edit.is_null() {
        export();
    } else {
        let before = json!(w.google.state());
        w.sync(kind, &name, with(spec.clone(), edit.clone()));
        assert_eq!(
            (methods(w).len(), shown(w, resource, &edit)),
            (1, edit.clone()),
            "{kind}"
        );

        match resource.split_once("/iamGrants/") {
            Some((holder, _)) => crate::grants::set_bindings(w, holder, json!([])),
            None => w.google.load(&before),
        }
        w.request_reconcile(kind, &name);
        w.wait(kind, &name, "Synced");
        assert_eq!(
            (methods(w).len(), shown(w, resource, &edit)),
            (1, edit.clone()),
            "{kind} drifted"
        );
        export();

        w.sync(kind, &name, spec.clone());
        assert_ne!(shown(w, resource, &edit), edit, "{kind}");
        assert_eq!(methods(w).len(), 1, "{kind} reverted");
    }
    w.remove(kind, &name);
    assert_eq!(methods(w), ends, "{kind}");
    if ends.is_empty() {
        until("it says that it left the resource", || {
            w.event("Orphaned").contains(resource)
        });
    } else {
        assert!(!w.google.state().contains_key(resource), "{kind}");
    }
}

#[test]
fn every_kind_is_created_edited_repaired_exported_reverted_and_deleted() {
    let w = World::with(&["--interval=1h"]);
    w.plain_engine("chat");
    w.data_store(
        "site&createAdvancedSiteSearch=true&skipDefaultSchemaCreation=true",
        json!({"contentConfig": "PUBLIC_WEBSITE"}),
    );
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    let kinds = managed_kinds();
    assert_eq!(kinds.len(), 25);
    kinds.iter().for_each(|kind| conforms(&w, kind));
}
