//! One call, taken apart.

use std::collections::BTreeMap;

use axum::extract::Query;
use axum::http::request::Parts;
use serde_json::{Value, json};

use super::collections::COLLECTIONS;
use super::error::Refusal;
use super::schema::camel_case;

pub struct Request {
    pub method: String,
    /// The host that the call was meant for, if the URL starts with one.
    pub host: Option<String>,
    pub version: String,
    /// From `projects/` on, without a custom verb.
    pub path: String,
    pub verb: Option<String>,
    pub query: BTreeMap<String, String>,
    /// `None` if it is not JSON.
    pub body: Option<Value>,
    /// From `x-emulator-user`. Such a call stands for a person in the console, and meets no fault or latency.
    pub user: Option<String>,
    pub token: Option<String>,
    pub quota_project: Option<String>,
}

impl Request {
    pub fn parse(parts: &Parts, body: &[u8]) -> Option<Self> {
        let header = |name: &str| Some(parts.headers.get(name)?.to_str().ok()?.to_owned());
        let whole = percent_encoding::percent_decode_str(parts.uri.path())
            .decode_utf8()
            .ok()?;
        let (prefix, rest) = whole.split_at(whole.find("/projects/")?);
        let (host, version) = prefix.rsplit_once('/')?;
        let (parent, last) = rest[1..].rsplit_once('/')?;
        // A domain-scoped project id has a colon too, but no capitals.
        let is_a_verb = |word: &str| word.contains(char::is_uppercase) || word == "provision";
        let (last, verb) = match last.rsplit_once(':') {
            Some((last, verb)) if parent != "projects" || is_a_verb(verb) => {
                (last, Some(verb.to_owned()))
            }
            _ => (last, None),
        };
        let Query(query) = Query::<BTreeMap<String, String>>::try_from_uri(&parts.uri).ok()?;
        Some(Self {
            method: parts.method.to_string(),
            host: host.strip_prefix('/').map(String::from),
            version: version.into(),
            path: format!("{parent}/{last}"),
            verb,
            query: query
                .into_iter()
                .map(|(name, value)| (camel_case(name.trim_start_matches('$')), value))
                .collect(),
            body: if body.is_empty() {
                Some(json!({}))
            } else {
                serde_json::from_slice(body).ok()
            },
            user: header("x-emulator-user"),
            token: header("authorization").map(|value| value.trim_start_matches("Bearer ").into()),
            quota_project: header("x-goog-user-project"),
        })
    }

    pub fn full_path(&self) -> String {
        self.verb
            .as_ref()
            .map_or_else(|| self.path.clone(), |verb| format!("{}:{verb}", self.path))
    }

    pub fn is_a_question(&self) -> bool {
        let verbs = ["streamAssist", "assist", "streamAnswer", "send", "stream"];
        self.verb.as_deref().is_some_and(|it| verbs.contains(&it))
    }

    pub fn parameter(&self, name: &str) -> &str {
        self.query.get(name).map_or("", String::as_str)
    }

    pub fn json(&self) -> Result<&Value, Refusal> {
        self.body
            .as_ref()
            .filter(|body| body.is_object())
            .ok_or_else(|| Refusal::invalid("Invalid JSON payload received."))
    }

    /// Resource Manager has the same path for a project, in other versions.
    pub fn is_about_provisioning(&self) -> bool {
        match self.verb.as_deref() {
            Some(verb) => ["provision", "reportConsentChange"].contains(&verb),
            None => self.version == "v1alpha" && self.path.split('/').count() == 2,
        }
    }

    /// The service that has this path, and the versions in which it does.
    pub fn service(&self) -> (&'static str, &'static [&'static str]) {
        let segments: Vec<_> = self.path.split('/').collect();
        match segments[2..] {
            ["serviceAccounts", _] => ("iamcredentials", &["v1"]),
            ["subscriptions" | "topics", _] => ("pubsub", &["v1"]),
            [] if !self.is_about_provisioning() => ("cloudresourcemanager", &["v1", "v3"]),
            [_, _, "templates", ..] => ("modelarmor", &["v1"]),
            [_, _, "reasoningEngines" | "publishers", ..] => ("aiplatform", &["v1", "v1beta1"]),
            [.., "agents", _, "a2a", "v1", _] => ("discoveryengine", &["v1"]),
            _ if segments
                .iter()
                .step_by(2)
                .any(|part| COLLECTIONS.iter().any(|it| it.is_alpha && it.name == *part)) =>
            {
                ("discoveryengine", &["v1alpha"])
            }
            _ => ("discoveryengine", &["v1", "v1beta", "v1alpha"]),
        }
    }

    pub fn check_host(&self) -> Result<(), Refusal> {
        let segments: Vec<_> = self.path.split('/').collect();
        let (service, versions) = self.service();
        if service == "modelarmor" {
            return self.check_model_armor_host(segments[3]);
        }
        if !versions.contains(&self.version.as_str()) {
            return Err(Refusal::no_route());
        }
        let Some(host) = &self.host else {
            return Ok(());
        };
        let region = host
            .strip_suffix(&format!("{service}.googleapis.com"))
            .ok_or_else(Refusal::no_route)?;
        let region = region.strip_suffix('-').unwrap_or("global");
        match segments[2..] {
            ["locations", location, ..] if location != region => Err(Refusal::invalid(format!(
                "Incorrect API endpoint used. The current endpoint can only serve traffic from \"{region}\" region, but got \"{location}\" region from the API request."
            ))),
            _ => Ok(()),
        }
    }

    fn check_model_armor_host(&self, location: &str) -> Result<(), Refusal> {
        match self.host.as_deref() {
            _ if self.version != "v1" => Err(Refusal::no_route()),
            Some("modelarmor.googleapis.com") => Err(Refusal::new(
                403,
                "PERMISSION_DENIED",
                "Write access to project was denied",
            )),
            Some(host) if host != format!("modelarmor.{location}.rep.googleapis.com") => {
                Err(Refusal::no_route())
            }
            _ => Ok(()),
        }
    }
}
