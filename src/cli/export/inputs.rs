//! What a create was given, where Google shows it in another form or on another resource.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::FoundResource;
use crate::google::{Client, Error};
use crate::model::api::condition::Condition;
use crate::model::json::{entries, items, text};
use crate::model::resource::address::Naming;
use crate::model::resource::kind::Kind;
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::Request;

/// The resource, with the inputs that its other fields tell of.
pub fn with_inputs(kind: &Kind, resource: &Value) -> Value {
    let agent = resource["chatEngineMetadata"]["dialogflowAgent"].as_str();
    let pattern = resource["generatedUriPattern"].as_str();
    let inputs = [
        ("kmsKeyName", resource["cmekConfig"].get("kmsKey").cloned()),
        (
            "chatEngineConfig",
            agent.map(|agent| json!({"dialogflowAgentToLink": agent})),
        ),
        // Google ends any other pattern with a wildcard.
        (
            "exactMatch",
            pattern.filter(|it| !it.ends_with('*')).map(|_| json!(true)),
        ),
        // No other data store can have these settings.
        (
            "createAdvancedSiteSearch",
            entries(&resource["advancedSiteSearchConfig"])
                .next()
                .map(|_| json!(true)),
        ),
    ];
    let mut resource = resource.clone();
    for (field, value) in inputs {
        let is_taken = kind.spec().member(field).is_some() && resource[field].is_null();
        if let Some(value) = value.filter(|_| is_taken) {
            resource[field] = value;
        }
    }
    resource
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
        for (field, read) in inputs {
            match read {
                Ok(Some(value)) => connector.live.fields[field] = value.into(),
                Ok(None) => {}
                Err(why) => failures.push(format!(
                    "left out of {}: {field}, as {why}",
                    connector.live.name
                )),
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
    google.json(&request).await.or_else(|error: Error| {
        if error.is_not_found() {
            return Ok(Value::Null);
        }
        Err(format!("{name} can't be read: {}", Condition::from(error)))
    })
}
