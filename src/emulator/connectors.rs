//! Data connectors, and the collections and data stores that come with them.

use serde_json::{Value, json};

use super::collections::Collection;
use super::error::Refusal;
use super::operations::Effect;
use super::resources::{collection_of, parent_of};
use super::schema::{camel_case, snake_case};
use super::{Answered, Reply, Request, World, list, mask, text};

/// Those that the discovery document lists, and the last three, which working clients send.
const MASKS: [&str; 14] = [
    "refreshInterval",
    "params",
    "autoRunDisabled",
    "actionConfig",
    "actionConfig.actionParams",
    "actionConfig.serviceName",
    "destinationConfigs",
    "syncMode",
    "incrementalSyncDisabled",
    "incrementalRefreshInterval",
    "dataProtectionPolicy",
    "bapConfig",
    "entities.params",
    "entities.keyPropertyMappings",
];

const UNLISTED_MASKS: [&str; 4] = [
    "connectorModes",
    "federatedConfig",
    "endUserConfig",
    "identityScheduleConfig",
];

fn connectors(name: &str) -> Result<&'static Collection, Refusal> {
    collection_of(name).ok_or_else(Refusal::no_route)
}

fn stores_of(connector: &Value) -> Vec<String> {
    let stores = list(&connector["entities"])
        .iter()
        .filter_map(|entity| entity["dataStore"].as_str());
    stores.map(String::from).collect()
}

/// All that a collection shows of its connector.
fn summary_of(connector: &Value) -> Value {
    let only = |message: &Value, fields: [&str; 2]| -> Value {
        let present = fields.map(|field| Some((field, message.get(field)?.clone())));
        present.into_iter().flatten().collect()
    };
    let mut summary = only(connector, ["name", "dataSource"]);
    let entities = list(&connector["entities"]).iter();
    summary["entities"] = entities
        .map(|entity| only(entity, ["entityName", "dataStore"]))
        .collect();
    summary
}

fn is_credential(parameter: &str) -> bool {
    ["secret", "token", "password", "key", "credentials"]
        .iter()
        .any(|end| parameter.to_lowercase().ends_with(end))
}

fn check_intervals(connector: &mut Value) -> Result<(), Refusal> {
    for field in ["refreshInterval", "incrementalRefreshInterval"] {
        let seconds = text(&connector[field])
            .strip_suffix('s')
            .and_then(|number| number.parse::<u64>().ok());
        if seconds.is_some_and(|seconds| seconds != 0 && !(1800..=604_800).contains(&seconds)) {
            return Err(Refusal::invalid(format!(
                "{} must be between 30 minutes and 7 days.",
                snake_case(field)
            )));
        }
    }
    if connector["refreshInterval"] == connector["incrementalRefreshInterval"] {
        connector["incrementalSyncDisabled"] = json!(true);
    }
    Ok(())
}

impl World {
    pub(super) fn set_up_connector(&mut self, request: &Request, location: &str) -> Answered {
        let whole = request.json()?;
        let is_second_version = request.verb.as_deref() == Some("setUpDataConnectorV2");
        let given = |field: &str| {
            if is_second_version {
                request.parameter(field)
            } else {
                text(&whole[field])
            }
        };
        let id = given("collectionId");
        if id.is_empty() || given("collectionDisplayName").is_empty() {
            return Err(Refusal::invalid(
                "collection_id and collection_display_name are required.",
            ));
        }
        let name = format!("{location}/collections/{id}/dataConnector");
        let collection = connectors(&name)?;
        if self.resources.contains_key(&name) || self.is_being_created(&name) {
            return Err(Refusal::new(
                409,
                "ALREADY_EXISTS",
                format!("Collection \"{id}\" already exists."),
            ));
        }
        let body = if is_second_version {
            whole
        } else {
            &whole["dataConnector"]
        };
        let mut connector = self.schema.read("DataConnector", body, &request.version)?;
        connector["name"] = json!(name);
        self.check(collection, &connector, None)?;
        check_intervals(&mut connector)?;
        let mut entities = list(&connector["entities"]).to_vec();
        for entity in &mut entities {
            let store = format!("{id}_{}", text(&entity["entityName"]).to_lowercase());
            entity["dataStore"] = json!(format!(
                "{location}/collections/default_collection/dataStores/{store}"
            ));
            if entity["params"].is_null() {
                entity["params"] = json!({});
            }
            if entity["keyPropertyMappings"].is_null() {
                entity["keyPropertyMappings"] = json!({"summary": "title"});
            }
        }
        match text(&connector["dataSource"]) {
            "outlook" => entities.push(json!({"entityName": "root"})),
            "sharepoint" => entities.push(json!({"entityName": "site"})),
            _ => {}
        }
        connector["entities"] = entities.into();
        connector["collectionDisplayName"] = json!(given("collectionDisplayName"));
        let setup = self.settings.connector_setup_ms;
        connector["state"] = json!(if setup == 0 { "ACTIVE" } else { "CREATING" });
        let reply = self.start(
            collection,
            &name,
            Effect::Create(connector),
            &request.version,
        );
        self.after(
            self.settings.operation_ms + setup,
            String::new(),
            collection,
            &name,
            Effect::Reach("ACTIVE"),
        );
        Ok(reply)
    }

    pub(super) fn make_stores(&mut self, connector: &Value) {
        for name in stores_of(connector) {
            let mut store = json!({"name": name, "displayName": name.rsplit('/').next(), "industryVertical": "GENERIC", "aclEnabled": true});
            if let Some(key) = self.key_for(&name, connector["kmsKeyName"].as_str()) {
                store["cmekConfig"] = key;
            }
            self.resources.insert(name, store);
        }
    }

    pub(super) fn erase_stores(&mut self, connector: &Value) {
        for name in stores_of(connector) {
            if let Some(stores) = collection_of(&name) {
                self.erase(stores, &name);
            }
        }
    }

    pub(super) fn patch_connector(
        &mut self,
        request: &Request,
        collection: &Collection,
        name: &str,
        body: &Value,
    ) -> Answered {
        let mut connector = self.existing(name)?.clone();
        if connector["state"] == "CREATING" {
            return Err(Refusal::precondition(
                "The connector is still being initialized.",
            ));
        }
        for path in request.parameter("updateMask").split(',').map(camel_case) {
            if self.is_immutable(collection, &path) {
                return Err(Refusal::immutable(&path));
            }
            let is_supported = MASKS.contains(&path.as_str())
                || (self.settings.unlisted_connector_masks
                    && UNLISTED_MASKS.contains(&path.as_str()));
            match (path.as_str(), path.strip_prefix("entities.")) {
                _ if !is_supported => return Err(mask::unknown(&path)),
                ("params", _) => {
                    let mut params = connector["params"].as_object().cloned().unwrap_or_default();
                    params.extend(body["params"].as_object().cloned().unwrap_or_default());
                    params.retain(|key, _| !list(&body["removeParamKeys"]).contains(&json!(key)));
                    connector["params"] = params.into();
                }
                (_, Some(field)) => {
                    for entity in connector["entities"].as_array_mut().into_iter().flatten() {
                        let mut sent = list(&body["entities"]).iter();
                        if let Some(sent) =
                            sent.find(|sent| sent["entityName"] == entity["entityName"])
                        {
                            mask::apply(entity, sent, field);
                        }
                    }
                }
                _ => mask::apply(&mut connector, body, &path),
            }
        }
        check_intervals(&mut connector)?;
        Ok(self.stored(request, collection, name, connector))
    }

    pub(super) fn hide_in_connector(&self, connector: &mut Value) {
        let mut hidden = vec![
            "collectionDisplayName",
            "kmsKeyName",
            "syncMode",
            "actionConfig.createBapConnection",
        ];
        if !self.settings.return_connector_params {
            hidden.extend([
                "actionConfig.jsonActionParams",
                "federatedConfig.authParams",
                "endUserConfig.authParams",
                "jsonParams",
            ]);
            if let Some(params) = connector.get_mut("params").and_then(Value::as_object_mut) {
                params.retain(|key, _| key == "instance_uri");
            }
            if let Some(Value::Object(params)) = connector.pointer_mut("/actionConfig/actionParams")
            {
                params.retain(|key, _| !is_credential(key));
            }
        }
        hidden
            .into_iter()
            .for_each(|path| mask::apply(connector, &Value::Null, path));
    }

    /// A collection exists while something is in it.
    fn collection_view(&self, name: &str) -> Option<Value> {
        let prefix = format!("{name}/");
        let (first, _) = self.resources.range(prefix.clone()..).next()?;
        first.starts_with(&prefix).then_some(())?;
        let mut view = json!({"name": name});
        let path = format!("{name}/dataConnector");
        if let Some(connector) = self.resources.get(&path) {
            view["displayName"] = connector["collectionDisplayName"].clone();
            if self.settings.collections_show_connectors {
                view["dataConnector"] = summary_of(connector);
            }
        }
        Some(view)
    }

    pub(super) fn list_collections(&self, path: &str) -> Answered {
        let prefix = format!("{path}/");
        let below = self
            .resources
            .range(prefix.clone()..)
            .map_while(|(name, _)| name.strip_prefix(&prefix));
        let ids: std::collections::BTreeSet<_> =
            below.filter_map(|rest| rest.split('/').next()).collect();
        let all: Vec<_> = ids
            .iter()
            .filter_map(|id| self.collection_view(&format!("{prefix}{id}")))
            .collect();
        Ok(Reply::Json(
            if all.is_empty() {
                json!({})
            } else {
                json!({"collections": all})
            },
            None,
        ))
    }

    pub(super) fn collection(&mut self, request: &Request, name: &str) -> Answered {
        let view = self
            .collection_view(name)
            .ok_or_else(|| Refusal::missing("Collection", name))?;
        let path = format!("{name}/dataConnector");
        match request.method.as_str() {
            "GET" => Ok(Reply::Json(view, None)),
            "DELETE" => {
                for store in stores_of(self.existing(&path)?) {
                    self.check_detached(&store, parent_of(&store))?;
                }
                Ok(self.start(connectors(&path)?, &path, Effect::Delete, &request.version))
            }
            _ => Err(Refusal::no_route()),
        }
    }
}
