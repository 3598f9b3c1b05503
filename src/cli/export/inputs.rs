//! Recovers the create-only fields that Google shows in another form, or on another resource.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::FoundResource;
use crate::google::Client;
use crate::model::api::Condition;
use crate::model::json::{entries, items, text};
use crate::model::resource::{Kind, Naming, Request, ResourceName};

/// The resource, with the create-only fields that follow from its other fields.
pub fn with_inputs(kind: &Kind, resource: &Value) -> Value {
    let mut filled = resource.clone();
    let mut fill = |field: &str, value: Value| {
        if kind.spec().member(field).is_some() && resource[field].is_null() {
            filled[field] = value;
        }
    };
    if let Some(key) = resource["cmekConfig"].get("kmsKey") {
        fill("kmsKeyName", key.clone());
    }
    if let Some(agent) = resource["chatEngineMetadata"]["dialogflowAgent"].as_str() {
        fill("chatEngineConfig", json!({"dialogflowAgentToLink": agent}));
    }
    // Google ends the pattern with a wildcard unless it is an exact match.
    if resource["generatedUriPattern"]
        .as_str()
        .is_some_and(|it| !it.ends_with('*'))
    {
        fill("exactMatch", json!(true));
    }
    // Only an advanced site search can have these settings.
    if entries(&resource["advancedSiteSearchConfig"]).count() > 0 {
        fill("createAdvancedSiteSearch", json!(true));
    }
    filled
}

/// A connector's collection shows its display name, and its data stores show its key. Returns the reads that failed.
pub async fn read_connector_inputs(google: &Client, found: &mut [FoundResource]) -> Vec<String> {
    let mut failures = Vec::new();
    let is_a_connector =
        |it: &&mut FoundResource| matches!(it.kind.address.naming, Naming::OfItsCollection);
    for connector in found.iter_mut().filter(is_a_connector) {
        let inputs = [
            ("collectionDisplayName", title(google, connector).await),
            ("kmsKeyName", key(google, connector).await),
        ];
        let name = &connector.live.name;
        for (field, read) in inputs {
            match read {
                Ok(Some(value)) => connector.live.fields[field] = value.into(),
                Ok(None) => {}
                Err(why) => failures.push(format!("left out of {name}: {field}, as {why}")),
            }
        }
    }
    failures
}

async fn title(google: &Client, connector: &FoundResource) -> Result<Option<String>, String> {
    let collection = read(google, connector, &connector.live.name.parent()).await?;
    Ok(collection["displayName"].as_str().map(String::from))
}

async fn key(google: &Client, connector: &FoundResource) -> Result<Option<String>, String> {
    let mut keys = BTreeSet::new();
    for entity in items(&connector.live.fields["entities"]) {
        if let Ok(name) = text(&entity["dataStore"]).parse() {
            let store = read(google, connector, &name).await?;
            keys.extend(store["cmekConfig"]["kmsKey"].as_str().map(String::from));
        }
    }
    if keys.len() > 1 {
        let keys = Vec::from_iter(keys).join(", ");
        return Err(format!("its data stores have different keys: {keys}"));
    }
    Ok(keys.pop_first())
}

/// Null if there is no such resource.
async fn read(
    google: &Client,
    connector: &FoundResource,
    name: &ResourceName,
) -> Result<Value, String> {
    let request = Request::get(connector.kind.address.service, name);
    match google.json(&request).await {
        Err(error) if error.is_not_found() => Ok(Value::Null),
        read => read.map_err(|error| format!("{name} can't be read: {}", Condition::from(error))),
    }
}
