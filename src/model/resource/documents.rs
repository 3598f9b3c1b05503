//! The calls that show what a data store holds, and how to read their replies. None of them grows with the number of
//! documents.

use http::Method;
use serde_json::{Value, json};

use super::name::BadName;
use super::{Error, Listing, Request, ResourceName, Service};
use crate::model::api::{Condition, LastImport};
use crate::model::json::{items, text};
use crate::model::text::{one_line, shorten};

const MAX_ERROR_SAMPLES: usize = 10;
const MAX_SAMPLE_BYTES: usize = 512;

fn get(branch: &ResourceName, suffix: &str) -> Request {
    Request::new(Method::GET, Service::DiscoveryEngine, branch, suffix)
}

/// Google writes a count as a string, and leaves a zero out.
fn count(value: &Value) -> i64 {
    let number = value.as_i64().or_else(|| text(value).parse().ok());
    number.unwrap_or_default()
}

pub fn count_request(branch: &ResourceName) -> Request {
    get(branch, "").with_parameter("view", "BRANCH_VIEW_FULL")
}

pub fn count_in(branch: &Value) -> i64 {
    count(&branch["branchStats"]["documentCounts"]["all"])
}

/// The list says whether an import is running, but not from which source.
pub fn operations(branch: &ResourceName) -> Listing {
    Listing::paged(get(branch, "/operations"), "operations")
}

pub fn sample_request(branch: &ResourceName) -> Request {
    get(branch, "/documents").with_parameter("pageSize", "50")
}

/// The reads of the sampled documents that were indexed longest ago, or never. Only such a read is sure to say whether
/// a document is still being indexed.
pub fn least_fresh(branch: &ResourceName, sample: &Value) -> Vec<Request> {
    let mut documents = Vec::from_iter(items(&sample["documents"]));
    documents.sort_by_key(|it| text(&it["indexTime"]));
    let names = documents
        .iter()
        .filter_map(|it| branch.child("documents", text(&it["id"])).ok());
    names.take(3).map(|name| get(&name, "")).collect()
}

pub fn is_being_indexed(document: &Value) -> bool {
    !document["indexStatus"]["pendingMessage"].is_null()
}

/// An empty query matches every document that the caller may read.
pub fn search_request(store: &ResourceName) -> Result<Request, BadName> {
    let config = store.child("servingConfigs", "default_search")?;
    let request = Request::verb(&config, "search", json!({"query": "", "pageSize": 1}));
    Ok(Request {
        only_reads: true,
        ..request
    })
}

pub fn count_found(search: &Value) -> i64 {
    count(&search["totalSize"]).max(items(&search["results"]).len() as i64)
}

/// What an operation that is done says. One with no error may still have failed for every document.
pub fn result_of(operation: &Value) -> LastImport {
    let (metadata, response) = (&operation["metadata"], &operation["response"]);
    let samples = items(&response["errorSamples"]);
    let failure_count = count(&metadata["failureCount"]).max(samples.len() as i64);
    let location = response["errorConfig"]["gcsPrefix"]
        .as_str()
        .filter(|_| failure_count > 0);
    let error = operation.get("error").map(Error::from_status);
    LastImport {
        success_count: count(&metadata["successCount"]),
        failure_count,
        error_samples: samples
            .iter()
            .take(MAX_ERROR_SAMPLES)
            .map(in_words)
            .collect(),
        error_location: location.map(|it| shorten(&one_line(it), MAX_SAMPLE_BYTES)),
        error: error.map(|error| Condition::from(error).message),
        ..LastImport::default()
    }
}

/// The message gives the reason, and the details name the document.
fn in_words(sample: &Value) -> String {
    let names = items(&sample["details"])
        .iter()
        .filter_map(|it| it["resourceName"].as_str());
    let parts = names.take(1).chain([text(&sample["message"])]);
    Vec::from_iter(parts.map(|it| shorten(&one_line(it), MAX_SAMPLE_BYTES))).join(": ")
}
