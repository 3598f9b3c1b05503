//! What an assistant may search. Google's web app names that in each question, and an answer without it can lack
//! the app's documents and the web, with no error.

use serde_json::{Map, Value, json};

use super::Target;
use crate::google::{Client, Error};
use crate::model::json::{items, text};
use crate::model::resource::error::Code;
use crate::model::resource::{Request, ResourceName, Service};
use crate::model::text::one_line;

/// The data stores of the engine that a target is under. They have the project's number, which a question needs.
pub async fn data_stores(
    google: &Client,
    target: &ResourceName,
) -> Result<Vec<ResourceName>, Error> {
    let request = Request::get(Service::DiscoveryEngine, &target.parent());
    let engine = google.get(&request).await?;
    let ids = items(&engine.fields["dataStoreIds"]).iter().map(text);
    let names = ids.map(|id| engine.name.parent().child("dataStores", id));
    names
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Unanswered(error.to_string()))
}

fn has_web_grounding(assistant: &Value) -> bool {
    match text(&assistant["webGroundingType"]) {
        "" | "WEB_GROUNDING_TYPE_UNSPECIFIED" => assistant["googleSearchGroundingEnabled"] == true,
        r#type => r#type != "WEB_GROUNDING_TYPE_DISABLED",
    }
}

impl Target {
    /// Reads an assistant's data stores and web grounding as they are now. Other targets need none.
    pub async fn with_tools(mut self, google: &Client) -> Result<Self, Error> {
        if !self.is_assistant() || self.agent.as_ref().is_some_and(|agent| agent.speaks_a2a) {
            return Ok(self);
        }
        let request = Request::get(Service::DiscoveryEngine, &self.name);
        let assistant = if_readable(google.get(&request).await, "web grounding")?;
        let stores = if_readable(
            data_stores(google, &self.name).await,
            "a list of its data stores",
        )?;
        let search = match stores {
            // With no list, Google is left to choose among the app's data stores.
            None => Some(json!({})),
            Some(names) if names.is_empty() => None,
            Some(names) => {
                let specs = names
                    .iter()
                    .map(|name| json!({"dataStore": name.to_string()}));
                Some(json!({"dataStoreSpecs": specs.collect::<Value>()}))
            }
        };
        let mut tools = Map::new();
        if let Some(search) = search {
            tools.insert("vertexAiSearchSpec".into(), search);
        }
        if assistant.is_some_and(|it| has_web_grounding(&it.fields)) {
            tools.insert("webGroundingSpec".into(), json!({}));
        }
        self.tools = (!tools.is_empty()).then(|| tools.into());
        Ok(self)
    }
}

/// An account may be allowed to ask an app, and not to read its settings.
fn if_readable<T>(read: Result<T, Error>, lacking: &str) -> Result<Option<T>, Error> {
    match read {
        Err(error) if error.is(Code::PermissionDenied) => {
            let cause = one_line(&error.to_string());
            tracing::warn!(
                "The assistant is asked without {lacking}, as that can't be read. {cause}"
            );
            Ok(None)
        }
        read => read.map(Some),
    }
}
