//! What is particular to each collection: its rules, and what the server adds or hides.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::error::Refusal;
use super::operations::Effect;
use super::resources::parent_of;
use super::schema::{in_version, snake_case};
use super::{Request, World, list, mask, text};

pub struct Collection {
    pub name: &'static str,
    pub message: &'static str,
    pub parents: &'static [&'static str],
    /// `None` where the server picks the id.
    pub id_parameter: Option<&'static str>,
    pub creates_later: bool,
    pub deletes_later: bool,
    /// The default and the most.
    pub page_sizes: (usize, usize),
    pub times: &'static [&'static str],
    required: &'static [&'static str],
    immutable: &'static [&'static str],
    max_display_name: usize,
}

const PLAIN: Collection = Collection {
    name: "",
    message: "",
    parents: &["locations"],
    id_parameter: None,
    creates_later: false,
    deletes_later: false,
    page_sizes: (100, 1000),
    times: &["createTime", "updateTime"],
    required: &["displayName"],
    immutable: &[],
    max_display_name: 128,
};

const SLOW: Collection = Collection {
    creates_later: true,
    deletes_later: true,
    ..PLAIN
};

pub static COLLECTIONS: [Collection; 7] = [
    Collection {
        name: "assistants",
        message: "Assistant",
        parents: &["engines"],
        id_parameter: Some("assistantId"),
        ..PLAIN
    },
    Collection {
        name: "engines",
        message: "Engine",
        parents: &["collections"],
        id_parameter: Some("engineId"),
        page_sizes: (usize::MAX, usize::MAX),
        times: &[],
        required: &["displayName", "solutionType"],
        immutable: &["appType", "solutionType", "industryVertical"],
        max_display_name: 1024,
        ..SLOW
    },
    Collection {
        name: "dataStores",
        message: "DataStore",
        parents: &["collections"],
        id_parameter: Some("dataStoreId"),
        page_sizes: (10, 50),
        times: &["createTime"],
        required: &["displayName", "industryVertical"],
        immutable: &[
            "industryVertical",
            "contentConfig",
            "aclEnabled",
            "identityMappingStore",
            "kmsKeyName",
            "startingSchema",
        ],
        ..SLOW
    },
    Collection {
        name: "agents",
        message: "Agent",
        parents: &["assistants"],
        deletes_later: true,
        required: &["displayName", "description"],
        max_display_name: usize::MAX,
        ..PLAIN
    },
    Collection {
        name: "authorizations",
        message: "Authorization",
        id_parameter: Some("authorizationId"),
        times: &[],
        required: &[
            "serverSideOauth2.clientId",
            "serverSideOauth2.clientSecret",
            "serverSideOauth2.authorizationUri",
            "serverSideOauth2.tokenUri",
        ],
        ..PLAIN
    },
    Collection {
        name: "reasoningEngines",
        message: "ReasoningEngine",
        immutable: &["encryptionSpec"],
        ..SLOW
    },
    Collection {
        name: "sessions",
        message: "Session",
        parents: &["engines", "dataStores"],
        id_parameter: Some("sessionId"),
        page_sizes: (50, 1000),
        times: &["startTime", "endTime"],
        required: &[],
        ..PLAIN
    },
];

fn authorizations(agent: &Value) -> impl Iterator<Item = &str> {
    let config = &agent["authorizationConfig"];
    list(&config["toolAuthorizations"])
        .iter()
        .chain([&config["agentAuthorization"]])
        .filter_map(Value::as_str)
}

pub fn data_stores(engine: &Value) -> impl Iterator<Item = String> {
    list(&engine["dataStoreIds"]).iter().map(|id| {
        format!(
            "{}/dataStores/{}",
            parent_of(text(&engine["name"])),
            text(id)
        )
    })
}

fn default(resource: &mut Value, path: &str, value: Value) {
    let slot = path
        .split('.')
        .fold(resource, |parent, field| &mut parent[field]);
    if slot.is_null() {
        *slot = value;
    }
}

fn remove(resource: &mut Value, path: &str) {
    mask::apply(resource, &Value::Null, path);
}

impl World {
    pub(super) fn is_immutable(&self, collection: &Collection, path: &str) -> bool {
        let (field, settings) = (path.split('.').next().unwrap_or_default(), &self.settings);
        field == "name"
            || collection.immutable.contains(&field)
            || (field == "disableAnalytics" && settings.immutable_analytics)
            || (!settings.patch_frames
                && settings.answer_agent_path.split('.').next() == Some(field))
    }

    fn lingers(&self, name: &str) -> bool {
        self.lingering
            .get(name)
            .is_some_and(|until| Instant::now() < *until)
    }

    /// `patched` holds the mask's paths, and is `None` for a create.
    pub(super) fn check(
        &self,
        collection: &Collection,
        resource: &Value,
        patched: Option<&[String]>,
    ) -> Result<(), Refusal> {
        if let Some(path) = collection
            .required
            .iter()
            .find(|path| resource.pointer(&mask::pointer(path)).is_none())
        {
            return Err(Refusal::invalid(format!(
                "Field \"{}\" is a required field, but no value is found.",
                snake_case(path)
            )));
        }
        if text(&resource["displayName"]).chars().count() > collection.max_display_name {
            return Err(Refusal::invalid(format!(
                "Field \"display_name\" is longer than {} characters.",
                collection.max_display_name
            )));
        }
        let name = text(&resource["name"]);
        match collection.message {
            "Assistant" => self.check_assistant(resource, patched.is_none()),
            "Engine" => self.check_engine(resource, patched),
            "DataStore" if patched.is_none() && self.lingers(name) => {
                Err(Refusal::precondition(format!(
                    "DataStore {name} is being deleted, please wait for deletion to complete before recreating with the same ID. The deletion could take a couple of hours."
                )))
            }
            "Agent" => self.check_agent(resource),
            _ => Ok(()),
        }
    }

    fn check_assistant(&self, assistant: &Value, is_new: bool) -> Result<(), Refusal> {
        let name = text(&assistant["name"]);
        let engine_fits = self.settings.assistants_on_any_engine
            || self.existing(parent_of(name))?["appType"] == "APP_TYPE_INTRANET";
        if is_new
            && !(engine_fits
                && (self.settings.custom_assistant_ids || name.ends_with("/default_assistant")))
        {
            return Err(Refusal::invalid("Only default_assistant is allowed."));
        }
        Ok(())
    }

    fn check_engine(&self, engine: &Value, patched: Option<&[String]>) -> Result<(), Refusal> {
        let (count, is_intranet) = (
            list(&engine["dataStoreIds"]).len(),
            engine["appType"] == "APP_TYPE_INTRANET",
        );
        if engine["solutionType"] == "SOLUTION_TYPE_AI_MODE" && !self.settings.ai_mode_allowlisted {
            return Err(Refusal::invalid(
                "SOLUTION_TYPE_AI_MODE is not available to this project.",
            ));
        }
        if engine["solutionType"] == "SOLUTION_TYPE_SEARCH" && !is_intranet && count == 0 {
            return Err(Refusal::invalid(
                "At least one data store id or one data store must be present",
            ));
        }
        if is_intranet
            && count == 1
            && patched.is_some_and(|paths| paths.iter().any(|path| path == "dataStoreIds"))
        {
            return Err(Refusal::invalid("Number of DataStores must be 0 or >= 2"));
        }
        data_stores(engine).try_for_each(|name| self.existing(&name).map(drop))
    }

    fn check_agent(&self, agent: &Value) -> Result<(), Refusal> {
        let own = text(&agent["name"]);
        for name in authorizations(agent).map(Self::spelled_by_number) {
            let others = self.resources.iter().filter(|(other, _)| *other != own);
            if self.lingers(&name)
                || others
                    .flat_map(|(_, other)| authorizations(other))
                    .any(|used| Self::spelled_by_number(used) == name)
            {
                return Err(Refusal::precondition(format!(
                    "The authorization {name} is used by another agent."
                )));
            }
        }
        Ok(())
    }

    pub(super) fn check_delete(
        &self,
        collection: &Collection,
        resource: &Value,
        request: &Request,
    ) -> Result<(), Refusal> {
        let name = text(&resource["name"]);
        let attached = || {
            self.members(&format!("{}/engines", parent_of(name)))
                .any(|(_, engine)| data_stores(engine).any(|used| used == name))
        };
        let is_automatic = || {
            self.resources
                .get(parent_of(name))
                .is_some_and(|engine| engine["appType"] == "APP_TYPE_INTRANET")
        };
        let has_sessions = || {
            self.resources
                .values()
                .any(|session| session["reasoningEngine"] == name)
        };
        match collection.message {
            "DataStore" if attached() => Err(Refusal::precondition(format!(
                "DataStore {name} is still associated with Engines."
            ))),
            "Assistant" if !self.settings.automatic_assistant_deletable && is_automatic() => Err(
                Refusal::precondition("The default assistant cannot be deleted."),
            ),
            "ReasoningEngine" if request.parameter("force") != "true" && has_sessions() => {
                Err(Refusal::precondition(format!(
                    "The ReasoningEngine \"{name}\" contains child resources: sessions."
                )))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn count_write(
        &mut self,
        collection: &Collection,
        path: &str,
    ) -> Result<(), Refusal> {
        let limit = self.settings.reasoning_engine_writes_per_minute;
        if collection.message != "ReasoningEngine" || limit == 0 {
            return Ok(());
        }
        let writes = self
            .recent_writes
            .entry(path.split('/').take(4).collect())
            .or_default();
        writes.retain(|time| time.elapsed() < Duration::from_secs(60));
        if writes.len() >= limit {
            return Err(Refusal::over_quota("Reasoning Engine write requests"));
        }
        writes.push(Instant::now());
        Ok(())
    }

    /// What the server adds to a resource.
    pub(super) fn fill(&self, collection: &Collection, resource: &mut Value, is_new: bool) {
        match collection.message {
            "Engine" => {
                if self.settings.reorder_data_stores {
                    resource
                        .get_mut("dataStoreIds")
                        .and_then(Value::as_array_mut)
                        .into_iter()
                        .for_each(|ids| ids.sort_by(|a, b| text(b).cmp(text(a))));
                }
                if resource["solutionType"] == "SOLUTION_TYPE_SEARCH" {
                    default(
                        resource,
                        "searchEngineConfig.searchTier",
                        json!("SEARCH_TIER_STANDARD"),
                    );
                    default(
                        resource,
                        "marketplaceAgentVisibility",
                        json!("SHOW_ALL_AGENTS"),
                    );
                    default(
                        resource,
                        "observabilityConfig",
                        json!({"observabilityEnabled": true}),
                    );
                }
                if resource["appType"] == "APP_TYPE_INTRANET" {
                    default(
                        resource,
                        "sessionConfig",
                        json!({"sessionManagementPolicy": "VERTEX_AI_MANAGED"}),
                    );
                    if is_new {
                        default(
                            resource,
                            "features.agent-gallery",
                            json!("FEATURE_STATE_ON"),
                        );
                    }
                }
            }
            "DataStore" => {
                default(resource, "defaultSchemaId", json!("default_schema"));
                default(
                    resource,
                    "naturalLanguageQueryUnderstandingConfig.mode",
                    json!("ENABLED"),
                );
                if let Some(code) = resource["languageInfo"]["languageCode"]
                    .as_str()
                    .map(String::from)
                {
                    resource["languageInfo"] = json!({"languageCode": code, "normalizedLanguageCode": code, "language": code.split('-').next()});
                }
                if let Some(key) = resource.get("kmsKeyName").cloned() {
                    resource["cmekConfig"] = json!({"kmsKey": key, "state": "ACTIVE"});
                }
                ["kmsKeyName", "startingSchema"]
                    .into_iter()
                    .for_each(|input_only| remove(resource, input_only));
            }
            "Session" if is_new => default(resource, "state", json!("IN_PROGRESS")),
            _ => {}
        }
    }

    pub(super) fn deploy(
        &mut self,
        collection: &'static Collection,
        name: &str,
        agent: &mut Value,
    ) {
        let millis = self.settings.agent_deploy_ms;
        agent["state"] = json!(if millis == 0 { "ENABLED" } else { "DEPLOYING" });
        self.after(millis, String::new(), collection, name, Effect::Enable);
    }

    /// What a write does to other resources.
    pub(super) fn follow_write(&mut self, resource: &Value, is_new: bool) {
        let name = text(&resource["name"]);
        for name in data_stores(resource) {
            if let Some(data_store) = self
                .resources
                .get_mut(&name)
                .filter(|found| !list(&found["solutionTypes"]).contains(&resource["solutionType"]))
            {
                data_store["solutionTypes"] = [
                    list(&data_store["solutionTypes"]),
                    std::slice::from_ref(&resource["solutionType"]),
                ]
                .concat()
                .into();
            }
        }
        if is_new && resource["appType"] == "APP_TYPE_INTRANET" {
            let assistant = format!("{name}/assistants/default_assistant");
            let agent = format!("{assistant}/agents/deep_research");
            let about = "Emulated built-in agent.";
            for made in [
                json!({"name": assistant, "displayName": "Default Assistant", "webGroundingType": "WEB_GROUNDING_TYPE_GOOGLE_SEARCH"}),
                json!({"name": agent, "displayName": "Deep Research", "description": about, "managedAgentDefinition": {}, "state": "ENABLED"}),
            ] {
                self.resources.insert(text(&made["name"]).into(), made);
            }
        }
    }

    pub(super) fn follow_delete(&mut self, collection: &Collection, resource: &Value) {
        let until = |millis| Instant::now() + Duration::from_millis(millis);
        if collection.message == "DataStore" {
            self.lingering.insert(
                text(&resource["name"]).into(),
                until(self.settings.data_store_deletion_ms),
            );
        }
        self.lingering.extend(authorizations(resource).map(|name| {
            (
                Self::spelled_by_number(name),
                until(self.settings.authorization_linger_ms),
            )
        }));
    }

    /// A resource as a reply shows it.
    pub(super) fn shown(&self, collection: &Collection, resource: &Value, version: &str) -> Value {
        let (mut shown, settings) = (resource.clone(), &self.settings);
        match collection.message {
            "Assistant" => {
                if !settings.show_catalog_false && shown["knowledgeCatalogEnabled"] == false {
                    remove(&mut shown, "knowledgeCatalogEnabled");
                } else if settings.show_catalog_default {
                    default(&mut shown, "knowledgeCatalogEnabled", json!(true));
                }
                if settings.add_empty_messages {
                    default(&mut shown, "generationConfig.systemInstruction", json!({}));
                    if shown.get("customerPolicy").is_some() {
                        default(&mut shown, "customerPolicy.modelArmorConfig", json!({}));
                    }
                    if shown["webGroundingType"] == "WEB_GROUNDING_TYPE_GOOGLE_SEARCH" {
                        shown["googleSearchGroundingEnabled"] = json!(true);
                    }
                }
                shown.as_object_mut().into_iter().for_each(|fields| {
                    fields.retain(|field, _| in_version("Assistant", field, version))
                });
            }
            "Engine" if !settings.return_frames => remove(&mut shown, &settings.answer_agent_path),
            "Authorization" if !settings.return_client_secret => {
                remove(&mut shown, "serverSideOauth2.clientSecret")
            }
            "Session" => remove(&mut shown, "reasoningEngine"),
            _ => {}
        }
        shown
    }
}
