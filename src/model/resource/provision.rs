//! A project's provisioning, seen as a resource in a location. Google shows it only for the whole project.

use http::Method;
use serde_json::{Value, json};

use super::{Error, Live, Request, ResourceName, Service};
use crate::model::json::text;

const TERMS: &str = "GA_DATA_USE_TERMS";

fn request(method: Method, project: &str, suffix: &str) -> Request {
    Request {
        service: Service::DiscoveryEngine,
        ..Request::to_project(method, project, suffix)
    }
}

/// Google answers NOT_FOUND until someone provisions the project.
pub fn read_request(project: &str) -> Request {
    request(Method::GET, project, "")
}

/// Adds the accepted terms under the names that a manifest has for them.
pub fn resource(name: &ResourceName, mut project: Value) -> Result<Live, Error> {
    let terms = project["serviceTermsMap"][TERMS].clone();
    if terms["state"] == "TERMS_ACCEPTED" {
        project["acceptDataUseTerms"] = json!(true);
        project["dataUseTermsVersion"] = terms["version"].clone();
    }
    project["name"] = format!("{}/locations/{}", text(&project["name"]), name.local_path()).into();
    Live::new(project)
}

/// Accepts a version of the terms in a project that is provisioned already.
pub fn consent_request(live: &Live, version: &Value) -> Request {
    let body = json!({"consentChangeAction": "ACCEPT", "serviceTermId": TERMS, "serviceTermVersion": version});
    request(Method::POST, live.name.project(), ":reportConsentChange").with_body(body)
}
