//! Keyword search over the documents of a data store, or of an engine's data stores.

pub mod bm25;
mod controls;
mod filter;
mod hit;

use serde_json::{Value, json};

use super::error::Refusal;
use super::resources::parent_of;
use super::rules::data_stores;
use super::{Answered, Reply, Request, World, is_service_account, list, text};
use controls::Controls;
use filter::Filter;
pub use hit::Hit;

/// A boost of 1 multiplies a score by this, and one of -1 divides it.
const FULL_BOOST: f64 = 10.0;

const WORKSPACE_SOURCES: [&str; 3] = ["google_drive", "google_mail", "google_calendar"];

pub struct Found<'a> {
    /// The best comes first.
    pub hits: Vec<Hit<'a>>,
    /// The words that were looked for.
    pub terms: Vec<String>,
    /// Set if a Google Workspace store was left out, because the caller is a service account.
    pub withheld: Option<Refusal>,
}

impl World {
    pub(super) fn search(&mut self, request: &Request, config: &str) -> Answered {
        let body = self
            .schema
            .read("SearchRequest", request.json()?, &request.version)?;
        self.count_call(
            request,
            "Search requests",
            self.settings.searches_per_minute,
        )?;
        let query = text(&body["query"]);
        let Found {
            hits,
            terms,
            withheld,
        } = self.find(config, query, &body, self.caller(request))?;
        if let Some(refusal) = withheld {
            return Err(refusal);
        }
        let mut reply = json!({"attributionToken": "emulated", "summary": {}});
        if let Some(uri) = self.controls(config, query).redirect() {
            reply["redirectUri"] = uri.clone();
            return Ok(Reply::Json(reply, None));
        }
        let number = |field: &str| usize::try_from(body[field].as_i64().unwrap_or_default());
        let (Ok(size), Ok(offset)) = (number("pageSize"), number("offset")) else {
            return Err(Refusal::invalid(
                "page_size and offset must not be negative.",
            ));
        };
        let size = if size == 0 { 10 } else { size };
        let size = size.min(self.settings.max_page_size.clamp(1, 100));
        let start = text(&body["pageToken"])
            .parse()
            .unwrap_or(offset)
            .min(hits.len());
        let wants_snippets = body["contentSearchSpec"]["snippetSpec"]["returnSnippet"] == true;
        if start < hits.len() {
            let page = hits[start..].iter().take(size);
            reply["results"] = page
                .map(|hit| hit.shown(wants_snippets.then_some(&terms)))
                .collect();
        }
        if !hits.is_empty() {
            reply["totalSize"] = json!(hits.len());
        }
        if start + size < hits.len() {
            reply["nextPageToken"] = json!((start + size).to_string());
        }
        Ok(Reply::Json(reply, None))
    }

    /// Searches through a serving config. `spec` may have a `filter` and `dataStoreSpecs`. An empty query finds all.
    pub(super) fn find(
        &self,
        config: &str,
        query: &str,
        spec: &Value,
        caller: &str,
    ) -> Result<Found<'_>, Refusal> {
        let owner = self.existing(parent_of(config))?;
        if self.automatic(config).is_none() {
            self.existing(config)?;
        }
        let controls = self.controls(config, query);
        let terms = controls.terms(query);
        let (mut hits, mut withheld) = (Vec::new(), None);
        for (store, own_filter) in self.stores_to_search(owner, list(&spec["dataStoreSpecs"]))? {
            let name = text(&store["name"]);
            if is_service_account(caller) && self.is_of_workspace(store) {
                let why = "Search using service account credentials is not supported for workspace datastores.";
                withheld = Some(Refusal::new(403, "PERMISSION_DENIED", why));
                continue;
            }
            let documents = self.searchable(store, caller).into_iter();
            let mut found: Vec<_> = documents
                .map(|(id, version)| Hit {
                    store: name,
                    id,
                    version,
                    score: 1.0,
                })
                .collect();
            for filter in [text(&spec["filter"]), own_filter] {
                keep(&mut found, filter)?;
            }
            // A website's filters have a grammar of their own, and the emulator has no pages for them.
            if !found.is_empty() {
                tune(&mut found, &controls, name)?;
            }
            hits.append(&mut found);
        }
        if !query.trim().is_empty() {
            let scores = bm25::scores(&terms, hits.iter().map(Hit::indexed_text));
            for (hit, score) in hits.iter_mut().zip(scores) {
                hit.score *= score;
            }
            hits.retain(|hit| hit.score > 0.0);
        }
        hits.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(Found {
            hits,
            terms,
            withheld,
        })
    }

    /// The connector that made a data store. The store's id starts with that of the connector's collection.
    pub(super) fn connector_of(&self, store: &str) -> Option<&Value> {
        let (collections, id) = store.split_once("/default_collection/dataStores/")?;
        let name = |(end, _)| format!("{collections}/{}/dataConnector", &id[..end]);
        let connectors = id.match_indices('_').map(name);
        connectors
            .filter_map(|name| self.resources.get(&name))
            .find(|connector| {
                list(&connector["entities"])
                    .iter()
                    .any(|it| it["dataStore"] == store)
            })
    }

    fn is_of_workspace(&self, store: &Value) -> bool {
        let connector = self.connector_of(text(&store["name"]));
        store["contentConfig"] == "GOOGLE_WORKSPACE"
            || connector.is_some_and(|it| WORKSPACE_SOURCES.contains(&text(&it["dataSource"])))
    }

    /// Each with the filter that its spec gives.
    fn stores_to_search<'a, 'b>(
        &'a self,
        owner: &'a Value,
        specs: &'b [Value],
    ) -> Result<Vec<(&'a Value, &'b str)>, Refusal> {
        let name = text(&owner["name"]);
        let own: Vec<_> = match name.contains("/dataStores/") {
            true => vec![name.into()],
            false => data_stores(owner).collect(),
        };
        if specs.is_empty() {
            return own
                .iter()
                .map(|store| Ok((self.existing(store)?, "")))
                .collect();
        }
        let chosen = |spec: &'b Value| match text(&spec["dataStore"]) {
            store if own.iter().any(|own| own == store) => {
                Ok((self.existing(store)?, text(&spec["filter"])))
            }
            store => Err(Refusal::invalid(format!(
                "The data store \"{store}\" is not one of {name}. Its name must have the project's number."
            ))),
        };
        specs.iter().map(chosen).collect()
    }
}

fn keep(hits: &mut Vec<Hit>, expression: &str) -> Result<(), Refusal> {
    if !expression.is_empty() {
        let filter = Filter::parse(expression)?;
        hits.retain(|hit| filter.matches(&hit.data()));
    }
    Ok(())
}

fn tune(hits: &mut Vec<Hit>, controls: &Controls, store: &str) -> Result<(), Refusal> {
    for action in controls.on_store("filterAction", store) {
        keep(hits, text(&action["filter"]))?;
    }
    for action in controls.on_store("boostAction", store) {
        let filter = Filter::parse(text(&action["filter"]))?;
        let boost = action["fixedBoost"].as_f64().or(action["boost"].as_f64());
        for hit in hits.iter_mut().filter(|hit| filter.matches(&hit.data())) {
            hit.score *= FULL_BOOST.powf(boost.unwrap_or_default());
        }
    }
    Ok(())
}
