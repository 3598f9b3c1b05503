//! What Google adds to a resource, hides in a reply, and does to other resources.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::collections::Collection;
use super::operations::Effect;
use super::rules::{authorizations, data_stores};
use super::schema::in_version;
use super::{Mark, World, fingerprint, list, mask, text};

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
                if let Some(config) = resource.get("chatEngineConfig").cloned() {
                    let made = format!(
                        "{}/agents/emulated",
                        text(&resource["name"])
                            .split("/collections")
                            .next()
                            .unwrap_or_default()
                    );
                    let agent = config["dialogflowAgentToLink"]
                        .as_str()
                        .map_or(made, String::from);
                    resource["chatEngineMetadata"] = json!({"dialogflowAgent": agent});
                    remove(resource, "chatEngineConfig");
                }
                if resource.get("mediaRecommendationEngineConfig").is_some() {
                    default(
                        resource,
                        "mediaRecommendationEngineConfig.trainingState",
                        json!("TRAINING"),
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
                ["kmsKeyName", "startingSchema"]
                    .into_iter()
                    .for_each(|input_only| remove(resource, input_only));
            }
            "TargetSite" => self.fill_target_site(resource),
            "LicenseConfig" => super::locations::fill_licence(resource),
            "IdentityMappingStore" => remove(resource, "kmsKeyName"),
            "Template" => default(
                resource,
                "templateMetadata.enforcementType",
                json!("INSPECT_AND_BLOCK"),
            ),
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
        self.after(
            millis,
            String::new(),
            collection,
            name,
            Effect::Reach("ENABLED"),
        );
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
        if is_new && name.rsplit('/').nth(1) == Some("engines") {
            let time = Instant::now() + Duration::from_millis(self.settings.new_app_ms);
            self.answers_from.insert(name.into(), time);
        }
        if let Some((location, _)) = name.split_once("/collections/")
            && name.contains("/engines/")
        {
            self.marks.insert((Mark::HasUserStore, location.into()));
        }
        if is_new && name.ends_with("/dataConnector") {
            self.make_stores(resource);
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
        if collection.message == "DataConnector" {
            self.erase_stores(resource);
        }
        if collection.message == "DataStore" {
            self.branches.remove(text(&resource["name"]));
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

    /// A read shows more than the reply to a write.
    pub(super) fn trim_reply_to_a_write(&self, collection: &Collection, shown: &mut Value) {
        let left_out: &[_] = match collection.message {
            "Template" => &["labels"],
            "WidgetConfig" => &["uiSettings.features"],
            "ServingConfig" => &["createTime", "updateTime"],
            _ => &[],
        };
        left_out.iter().for_each(|path| remove(shown, path));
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
            "DataConnector" => self.hide_in_connector(&mut shown),
            "LicenseConfig" => default(&mut shown, "state", json!(self.licence_state(resource))),
            "IdentityMappingStore" => remove(&mut shown, super::identity_mappings::ENTRIES),
            "Schema" => self.show_schema(&mut shown),
            "TargetSite" => {
                remove(&mut shown, "providedUriPattern");
                if !settings.return_exact_match {
                    remove(&mut shown, "exactMatch");
                }
            }
            "Control" => {
                let configs = self.serving_configs_of(text(&resource["name"]));
                if !configs.is_empty() {
                    shown["associatedServingConfigIds"] = json!(configs);
                }
            }
            "WidgetConfig" => {
                let features = json!({"agent-gallery": "FEATURE_STATE_ON"});
                default(&mut shown, "uiSettings.features", features);
                let id = format!("{:016x}", fingerprint(text(&resource["name"])));
                let id = format!("{}-0000-4000-8000-0000{}", &id[..8], &id[8..]);
                default(&mut shown, "configId", json!(id));
            }
            "CompletionConfig" => {
                default(&mut shown, "maxSuggestions", json!(20));
                default(&mut shown, "minPrefixLength", json!(1));
                default(&mut shown, "matchingOrder", json!("exact-prefix"));
            }
            "Template" => shown["name"] = json!(self.spelled_by_id(text(&resource["name"]))),
            "Session" => remove(&mut shown, "reasoningEngine"),
            _ => {}
        }
        shown
    }
}
