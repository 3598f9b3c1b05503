//! The objects of the campaign's apps. A kind with logic of its own needs a role here.

use crate::world::*;

pub const APPS: usize = 2;
/// A prompt that holds this fails its check.
pub const BANNED: &str = "rude";
/// A member that only the console gives the role.
pub const FOREIGN_MEMBER: &str = "user:console@example.com";
/// A user whom only the console gives a seat.
pub const FOREIGN_USER: &str = "console@example.com";
pub const GRANTED_ROLE: &str = "roles/discoveryengine.user";

#[derive(Clone, Copy, PartialEq)]
pub enum Life {
    /// Its object creates and deletes it.
    Made,
    /// It was there before, and stays.
    Adopted,
    /// Its first object creates it, and Google can't delete it.
    Left,
}

#[derive(Clone, Copy)]
pub struct Role {
    pub name: &'static str,
    pub kind: &'static str,
    pub life: Life,
    /// The roles that it refers to, directly or not.
    needs: &'static [&'static str],
    /// The path of a field that only the console sets, after its mask. Where it can, it shares an owned field's mask.
    pub unowned: Option<(&'static str, &'static str)>,
    /// A field that comes and goes in the manifest.
    pub optional: Option<&'static str>,
    pub has_display_name: bool,
    /// Further fields that Google must show as the manifest has them.
    pub compared: &'static [&'static str],
}

const fn role(name: &'static str, kind: &'static str, needs: &'static [&'static str]) -> Role {
    Role {
        name,
        kind,
        life: Life::Made,
        needs,
        unowned: None,
        optional: None,
        has_display_name: true,
        compared: &[],
    }
}

impl Role {
    /// Whether its resource is one that the emulator stores under the name in the object's status.
    pub fn is_stored(&self) -> bool {
        !["IamGrant", "LicenseAssignment", "ProjectProvision"].contains(&self.kind)
    }

    const fn life(self, life: Life) -> Self {
        Self { life, ..self }
    }

    const fn unowned(self, mask: &'static str, below: &'static str) -> Self {
        Self {
            unowned: Some((mask, below)),
            ..self
        }
    }

    const fn optional(self, path: &'static str) -> Self {
        Self {
            optional: Some(path),
            ..self
        }
    }

    const fn nameless(self) -> Self {
        Self {
            has_display_name: false,
            ..self
        }
    }

    const fn compared(self, compared: &'static [&'static str]) -> Self {
        Self { compared, ..self }
    }

    const fn engine(self) -> Self {
        self.unowned("connectorTenantInfo", "console")
            .optional("commonConfig.companyName")
    }

    const fn assistant(self) -> Self {
        self.unowned("customerPolicy", "modelArmorConfig.responseTemplate")
            .compared(&[
                "customerPolicy.bannedPhrases",
                "generationConfig.systemInstruction.additionalSystemInstruction",
            ])
    }
}

static ROLES: [Role; 29] = [
    role("store", "DataStore", &[])
        .unowned(
            "dataProtectionPolicy",
            "sensitiveDataProtectionPolicy.policy",
        )
        .optional("languageInfo.languageCode"),
    role("runtime", "ReasoningEngine", &[])
        .unowned("labels", "console")
        .optional("description")
        .compared(&["labels.owned"]),
    role("oauth", "Authorization", &[])
        .unowned("serverSideOauth2.privateNetworkConfig", "instanceResource"),
    role("search", "SearchEngine", &["store"]).engine(),
    role("aimode", "AiModeEngine", &["store", "runtime", "search"]).engine(),
    role("preflighted", "Assistant", &["store", "search"])
        .assistant()
        .optional("generationConfig.defaultLanguage"),
    role(
        "agent",
        "Agent",
        &["store", "runtime", "oauth", "search", "preflighted"],
    )
    .unowned("observabilityConfig", "artifactGcsBucket")
    .optional("languageCode")
    .compared(&["description"]),
    role("checked", "Assistant", &[])
        .assistant()
        .life(Life::Adopted),
    role("website", "DataStore", &[]),
    role("schema", "Schema", &["website"])
        .nameless()
        .compared(&["structSchema"]),
    role("pages", "TargetSite", &["website"])
        .nameless()
        .compared(&["type"]),
    role("sitemap", "Sitemap", &["website"])
        .nameless()
        .compared(&["uri"]),
    role("chat", "ChatEngine", &["website"]).engine(),
    role("recommender", "RecommendationEngine", &["website"]).engine(),
    role("control", "Control", &["store", "search"]).compared(&["synonymsAction"]),
    role("serving", "ServingConfig", &["store", "search", "control"]).optional("modelId"),
    role("canned", "CannedQuery", &["store", "search", "preflighted"]).compared(&["defaultTexts"]),
    role("widget", "WidgetConfig", &[])
        .life(Life::Adopted)
        .unowned("accessSettings", "workforceIdentityPoolProvider")
        .compared(&["accessSettings.languageCode"]),
    role("completion", "CompletionConfig", &[])
        .life(Life::Adopted)
        .nameless()
        .compared(&["maxSuggestions"]),
    role("grant", "IamGrant", &[])
        .life(Life::Adopted)
        .nameless(),
    role("armor", "ModelArmorTemplate", &[])
        .nameless()
        .unowned("labels", "console")
        .compared(&["labels.owned"]),
    role("connector", "DataConnector", &[])
        .nameless()
        .compared(&["refreshInterval"]),
    role("identity", "AclConfig", &[])
        .life(Life::Adopted)
        .nameless()
        .compared(&["idpConfig"]),
    role("users", "UserStore", &[]).life(Life::Adopted),
    role("key", "CmekConfig", &[])
        .nameless()
        .compared(&["singleRegionKeys"]),
    role("licence", "LicenseConfig", &[])
        .life(Life::Left)
        .nameless()
        .compared(&["licenseCount"]),
    role("mappings", "IdentityMappingStore", &[]).nameless(),
    role("seats", "LicenseAssignment", &[])
        .life(Life::Adopted)
        .nameless(),
    role("terms", "ProjectProvision", &[])
        .life(Life::Left)
        .nameless(),
];

/// An app and a role in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(usize, usize);

impl Slot {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..APPS).flat_map(|app| (0..ROLES.len()).map(move |role| Self(app, role)))
    }

    pub fn role(self) -> &'static Role {
        &ROLES[self.1]
    }

    pub fn name(self) -> String {
        format!("app{}-{}", self.0, self.role().name)
    }

    /// The id of the engine that a person made for this app.
    pub fn console_engine(self) -> String {
        format!("console{}", self.0)
    }

    pub fn needs(self) -> impl Iterator<Item = Self> {
        let index = |name| ROLES.iter().position(|role| role.name == name).unwrap();
        self.role()
            .needs
            .iter()
            .map(move |name| Self(self.0, index(*name)))
    }

    /// Each version differs from most others. A Secret has the object's name.
    pub fn spec(self, version: u16) -> Value {
        let word = format!("v{version}");
        let to = |role: &str| json!({"name": format!("app{}-{role}", self.0)});
        let secret = json!({"name": self.name(), "key": "secret"});
        let console = self.console_engine();
        let location = ["us", "eu"][self.0];
        let key =
            |id: &str| format!("projects/acme/locations/{location}/keyRings/r/cryptoKeys/{id}");
        let checked = |strategy: &str| {
            json!({
                "customerPolicy": {"bannedPhrases": [{"phrase": word}]},
                "generationConfig": instruction(&format!("polite {word}")),
                "verify": {
                    "strategy": strategy,
                    "onFailure": "Rollback",
                    "attempts": 1,
                    "checks": [{"name": "polite", "query": "How do I start?", "expect": {"notContains": [BANNED]}}],
                },
            })
        };
        let mut spec = match self.role().name {
            "store" => json!({}),
            "runtime" => json!({"location": "us-central1", "labels": {"owned": word}}),
            "oauth" => {
                let mut spec = authorization();
                spec["serverSideOauth2"]["clientSecretRef"] = secret;
                spec
            }
            "search" => json!({"dataStoreRefs": [to("store")]}),
            "aimode" => {
                let tools =
                    json!([{"discoveryEngineSearchToolConfig": {"engineRef": to("search")}}]);
                let frame = json!({"verticalIntent": word, "initialPrompt": {"tools": tools}});
                json!({"reasoningEngineRef": to("runtime"), "answerAgent": {"frames": [frame]}})
            }
            "preflighted" => with(checked("Preflight"), json!({"engineRef": to("search")})),
            "checked" => with(checked("Live"), json!({"engine": console})),
            "agent" => json!({
                "assistantRef": to("preflighted"),
                "description": word,
                "adkAgentDefinition": {"provisionedReasoningEngine": {"reasoningEngineRef": to("runtime")}},
                "authorizationConfig": {"agentAuthorizationRef": to("oauth")},
            }),
            "website" => {
                json!({"contentConfig": "PUBLIC_WEBSITE", "createAdvancedSiteSearch": true, "skipDefaultSchemaCreation": true})
            }
            "schema" => {
                let fields = json!({"title": {"type": "string", "description": word}});
                json!({"dataStoreRef": to("website"), "id": self.name(), "structSchema": {"properties": fields}})
            }
            "pages" => json!({
                "dataStoreRef": to("website"),
                "providedUriPattern": format!("example.com/{}", self.name()),
                "type": if version.is_multiple_of(2) { "INCLUDE" } else { "EXCLUDE" },
            }),
            "sitemap" => {
                json!({"dataStoreRef": to("website"), "uri": format!("https://example.com/{}", self.name())})
            }
            "chat" => {
                let agent = json!({"defaultLanguageCode": "en", "timeZone": "UTC"});
                json!({"dataStoreRefs": [to("website")], "chatEngineConfig": {"agentCreationConfig": agent}})
            }
            "recommender" => json!({"dataStoreRefs": [to("website")]}),
            "control" => {
                json!({"engineRef": to("search"), "synonymsAction": {"synonyms": ["leave", word]}})
            }
            "serving" => json!({"engineRef": to("search"), "synonymsControlRefs": [to("control")]}),
            "canned" => {
                let texts = json!({"title": word, "suggestedPrompts": [{"promptText": "How?"}]});
                json!({"assistantRef": to("preflighted"), "defaultTexts": texts})
            }
            "widget" => json!({"engine": console, "accessSettings": {"languageCode": word}}),
            "completion" => json!({"engine": console, "maxSuggestions": version % 19 + 1}),
            "grant" => {
                json!({"engine": console, "role": GRANTED_ROLE, "members": [format!("user:{word}@example.com")]})
            }
            "seats" => {
                // Enough for two batches, and one user whom the other app lists too.
                let own =
                    (0..120).map(|n| format!("app{}-{}@example.com", self.0, version % 200 + n));
                let users = Vec::from_iter(own.chain(["both@example.com".into()]));
                json!({"licenseConfig": format!("{LOCATION}/licenseConfigs/console"), "users": users})
            }
            "terms" => with(terms(), json!({"location": location})),
            "armor" => {
                let filters =
                    json!({"maliciousUriFilterSettings": {"filterEnforcement": "ENABLED"}});
                json!({"location": location, "filterConfig": filters, "labels": {"owned": word}})
            }
            "connector" => {
                let interval = format!("{}s", 1800 + u32::from(version));
                with(
                    connector(),
                    json!({"refreshInterval": interval, "paramsFrom": {"client_secret": {"secretKeyRef": secret}}}),
                )
            }
            "identity" => {
                let pool =
                    json!({"workforcePoolName": format!("locations/global/workforcePools/{word}")});
                json!({"location": location, "idpConfig": {"idpType": "THIRD_PARTY", "externalIdpConfig": pool}})
            }
            "users" | "mappings" => json!({"location": location}),
            "key" => {
                json!({"location": location, "kmsKey": key("main"), "setDefault": false, "singleRegionKeys": [{"kmsKey": key(&word)}]})
            }
            "licence" => json!({
                "licenseCount": u32::from(version) + 1,
                "subscriptionTier": "SUBSCRIPTION_TIER_NOTEBOOK_LM",
                "subscriptionTerm": "SUBSCRIPTION_TERM_ONE_MONTH",
                "startDate": {"year": 2027, "month": 1, "day": 31},
            }),
            other => panic!("the role {other} needs a spec here"),
        };
        if self.role().has_display_name {
            spec["displayName"] = json!(format!("{} {word}", self.name()));
        }
        let holds_data = [
            "store",
            "search",
            "aimode",
            "chat",
            "recommender",
            "preflighted",
            "runtime",
            "website",
            "schema",
            "connector",
            "key",
            "mappings",
        ];
        if holds_data.contains(&self.role().name) {
            spec["deletionPolicy"] = json!("Delete");
        }
        spec
    }
}

impl std::fmt::Debug for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name())
    }
}
