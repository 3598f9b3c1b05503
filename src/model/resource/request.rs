//! A call to Google, as a value.

use std::time::Duration;

use http::Method;
use serde_json::Value;

use super::methods::Read;
use super::{ResourceName, Service};

/// After this time, a batched write sends no further batch. The next reconcile sends the rest.
pub const BATCHES_TIME: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    pub method: Method,
    pub service: Service,
    /// The project whose rate limit it counts against.
    pub project: String,
    /// Selects the host.
    pub location: String,
    /// Below the API version.
    pub path: String,
    pub query: Vec<(String, String)>,
    pub body: Option<Value>,
    /// Changes nothing, so it is safe to send again.
    pub only_reads: bool,
    /// The body is a list of bodies, which are sent one after another.
    pub is_batched: bool,
    /// Set where the reply is not the resource under the name that was asked for.
    pub stands_for: Option<StandIn>,
}

/// The resource that a reply is to be taken as.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StandIn {
    pub name: ResourceName,
    pub read: Read,
    /// The resource is the members of this role, or the users of this subscription.
    pub role: Option<String>,
}

/// A list, with all its pages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Listing {
    pub first_page: Request,
    /// The member of each page that holds the resources.
    pub field: &'static str,
    /// The member of each entry that is the resource, if that is not the entry itself.
    pub member: Option<&'static str>,
}

impl Request {
    /// `suffix` is empty, `/collection` or `:verb`.
    pub fn new(method: Method, service: Service, name: &ResourceName, suffix: &str) -> Self {
        Self {
            service,
            location: name.location().into(),
            path: format!("{name}{suffix}"),
            ..Self::to_project(method, name.project(), "")
        }
    }

    pub fn get(service: Service, name: &ResourceName) -> Self {
        Self::new(Method::GET, service, name, "")
    }

    /// A custom method of Discovery Engine.
    pub fn verb(name: &ResourceName, verb: &str, body: Value) -> Self {
        let suffix = format!(":{verb}");
        Self::new(Method::POST, Service::DiscoveryEngine, name, &suffix).with_body(body)
    }

    /// A call about the project itself. With no suffix it reads the project's id and number.
    pub fn to_project(method: Method, project: &str, suffix: &str) -> Self {
        Self {
            only_reads: method == Method::GET,
            method,
            service: Service::ResourceManager,
            project: project.into(),
            location: "global".into(),
            path: format!("projects/{project}{suffix}"),
            query: Vec::new(),
            body: None,
            is_batched: false,
            stands_for: None,
        }
    }

    /// The resource that a read is about.
    pub fn subject(&self) -> Option<ResourceName> {
        let stand_in = self.stands_for.as_ref().map(|it| it.name.clone());
        stand_in.or_else(|| self.path.parse().ok())
    }

    pub fn with_body(mut self, body: Value) -> Self {
        self.body = Some(body);
        self
    }

    pub fn with_parameter(mut self, name: &str, value: &str) -> Self {
        self.query.push((name.into(), value.into()));
        self
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        let found = self.query.iter().find(|(known, _)| known == name);
        found.map(|(_, value)| value.as_str())
    }
}

impl Listing {
    /// Fifty is the most that every paged list accepts.
    pub fn paged(first_page: Request, field: &'static str) -> Self {
        Self {
            first_page: first_page.with_parameter("pageSize", "50"),
            field,
            member: None,
        }
    }
}
