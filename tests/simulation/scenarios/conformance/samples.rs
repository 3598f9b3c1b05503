//! The least that the scenarios need to know about each kind.

use crate::cli::simulation::*;

/// The kinds that hold nothing but what their manifest says.
pub const MADE_AGAIN_WHOLE: [&str; 10] = [
    "Agent",
    "Authorization",
    "CannedQuery",
    "Control",
    "IamGrant",
    "LicenseAssignment",
    "ModelArmorTemplate",
    "ServingConfig",
    "Sitemap",
    "TargetSite",
];

pub struct Sample {
    pub spec: Value,
    /// What an edit adds to the spec, or changes. Null for none.
    pub edit: Value,
    /// The methods of the writes that first make it, and that end it.
    pub begins: &'static [&'static str],
    pub ends: &'static [&'static str],
}

pub fn sample(kind: &str) -> Sample {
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
        "LicenseAssignment" => Sample {
            spec: json!({"licenseConfig": format!("{LOCATION}/licenseConfigs/pool"), "users": ["a@example.com"]}),
            edit: json!({"users": ["a@example.com", "b@example.com"]}),
            begins: &["POST"],
            ends: &["POST"],
        },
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
        "ProjectProvision" => automatic(terms(), Value::Null),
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
