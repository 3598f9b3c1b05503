//! Google's side, on loopback. It shares no code with the client, or both could agree on the same mistake.
//!
//! Start with `server.rs`, which takes each call, then `resources.rs`, which serves what `collections.rs` lists.

mod answers;
mod apps;
mod audit;
mod automatic;
mod collections;
mod connectors;
mod documents;
mod effects;
mod error;
mod faults;
mod iam;
mod identity_mappings;
mod locations;
mod mask;
mod operations;
mod project_numbers;
mod provisioning;
mod quotas;
mod request;
mod resources;
mod rules;
mod schema;
mod search;
mod seats;
mod server;
mod settings;
mod storage;
mod stores;
mod tuning;

use std::collections::{BTreeMap, HashMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::civil::Date;
use serde_json::Value;
use tokio::time::Instant;

use error::Refusal;
use request::Request;
pub use server::routes;
pub use settings::Settings;

/// Who makes the calls that come from no person in the console, unless a setting says otherwise.
const CLIENT: &str = "deop@example.iam.gserviceaccount.com";

/// All that the emulated Google knows.
struct World {
    settings: Settings,
    clock: fn() -> Timestamp,
    schema: schema::Schema,
    /// By name, with the project's number.
    resources: BTreeMap<String, Value>,
    /// Who made each agent.
    creators: HashMap<String, String>,
    operations: operations::Operations,
    /// By the name of a data store.
    branches: BTreeMap<String, documents::Branch>,
    sources: documents::sources::Sources,
    /// Names that can't be used again yet, and until when.
    lingering: HashMap<String, Instant>,
    /// When each engine starts to answer.
    answers_from: HashMap<String, Instant>,
    old_values: Vec<answers::unsteady::OldValue>,
    /// Decides the noise in answers.
    dice: fastrand::Rng,
    recent_writes: HashMap<String, Vec<Instant>>,
    /// By a project's number and the day.
    agent_creates: HashMap<(String, Date), usize>,
    project_ids: HashMap<String, String>,
    /// By a project's number, or the name of an engine or a data store.
    policies: HashMap<String, Value>,
    /// What is true of a name, and shows in no resource.
    marks: HashSet<(Mark, String)>,
    topic: audit::Topic,
    counter: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mark {
    /// Google would have made it by itself, but it was skipped or deleted.
    NotMade,
    AdvancedWebsite,
    /// Agentic retrieval has answered in this session.
    AgentSession,
    /// A location has had an engine, and so has a user store.
    HasUserStore,
}

enum Reply {
    /// With the message's name, where enums may need to be written as numbers.
    Json(Value, Option<&'static str>),
    /// One array, delivered piecemeal.
    Stream(Vec<Value>),
    /// Pieces with no framing.
    Bare(Vec<String>),
}

type Answered = Result<Reply, Refusal>;

impl World {
    fn new(settings: Settings, clock: fn() -> Timestamp) -> Self {
        Self {
            schema: schema::Schema::new(&settings),
            sources: documents::sources::Sources::new(&settings.bucket_folders),
            branches: BTreeMap::new(),
            old_values: Vec::new(),
            dice: fastrand::Rng::with_seed(settings.noise_seed),
            settings,
            clock,
            resources: BTreeMap::new(),
            creators: HashMap::new(),
            operations: Default::default(),
            lingering: HashMap::new(),
            answers_from: HashMap::new(),
            recent_writes: HashMap::new(),
            agent_creates: HashMap::new(),
            project_ids: HashMap::new(),
            policies: HashMap::new(),
            marks: HashSet::new(),
            topic: Default::default(),
            counter: 0,
        }
    }

    fn now(&self) -> String {
        format!("{:.6}", (self.clock)())
    }

    /// Ids look like Google's, 19 or 20 digits, and are the same in every run.
    fn next_id(&mut self) -> String {
        self.counter += 1;
        (self.counter.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1 << 62).to_string()
    }

    fn next_hex_id(&mut self) -> String {
        format!("{:016x}{:016x}", fingerprint(&self.next_id()), self.counter)
    }

    /// The address of whoever makes a call.
    fn caller<'a>(&'a self, request: &'a Request) -> &'a str {
        let impersonated = || request.token.as_ref()?.strip_prefix("emulated-");
        let named = request.user.as_deref().or_else(impersonated);
        named.unwrap_or(&self.settings.caller)
    }

    fn handle(&mut self, request: &Request) -> Answered {
        self.finish_imports();
        self.finish_operations();
        let answered = match request.is_a_question() {
            true => self.route_question(request),
            false => self.route(request),
        };
        self.audit(request, &answered);
        answered
    }

    fn route(&mut self, request: &Request) -> Answered {
        request.check_host()?;
        self.check_project_numbers(request)?;
        if request.path.starts_with("projects/-/serviceAccounts/") {
            return self.issue_token(request);
        }
        let name = self.numbered(&request.path);
        self.check_provisioned(request, &name)?;
        let segments: Vec<_> = name.split('/').collect();
        match (segments.as_slice(), request.verb.as_deref()) {
            _ if request.is_about_provisioning() => self.provisioning(request, &name),
            (["projects", _, "subscriptions" | "topics", _], _) => self.pub_sub(request),
            (["projects", number], _) => self.project(request, number),
            ([_, _, _, _, _, _, "dataStores", _, "branches", _, ..], _) => {
                self.branch_method(request, &name)
            }
            ([.., "agents", _, "a2a", "v1", _], _) => self.a2a(request, &name),
            ([.., "publishers", "google", "models", model], Some("generateContent")) => {
                self.judge(request, model)
            }
            ([.., "servingConfigs", _], Some("search")) if request.method == "POST" => {
                self.search(request, &name)
            }
            (["projects", _, .., "operations", _], None) if request.method == "GET" => {
                self.poll(&name)
            }
            (
                ["projects", _, "locations", _],
                Some("setUpDataConnector" | "setUpDataConnectorV2"),
            ) => self.set_up_connector(request, &name),
            (["projects", _, "locations", _, "collections"], None) => self.list_collections(&name),
            (["projects", _, "locations", _, "collections", _], None) => {
                self.collection(request, &name)
            }
            ([.., "dataStores", _, "documentProcessingConfig"], None) => {
                self.processing_config(request, &name)
            }
            ([.., "identityMappingStores", _], Some(_)) => self.identity_mappings(request, &name),
            ([.., "siteSearchEngine", "sitemaps"], Some("fetch")) => self.fetch_sitemaps(&name),
            ([.., "userStores", _, "userLicenses"], None) if request.method == "GET" => {
                self.list_seats(request, &name)
            }
            ([.., "userStores", _], Some("batchUpdateUserLicenses")) => {
                self.update_seats(request, &name)
            }
            (
                [.., "engines" | "dataStores" | "agents", _],
                Some("getIamPolicy" | "setIamPolicy"),
            ) => self.resource_policy(request, &name),
            (["projects", _, "locations", _, ..], None) => self.standard_method(request, &name),
            (["projects", _, "locations", _, ..], Some(verb)) if request.method == "POST" => {
                self.answer(request, &name, verb)
            }
            _ => Err(Refusal::no_route()),
        }
    }
}

fn is_service_account(caller: &str) -> bool {
    caller.ends_with(".gserviceaccount.com")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn fingerprint(secret: &str) -> u64 {
    use sha2::Digest;
    sha2::Sha256::digest(secret)
        .iter()
        .take(8)
        .fold(0, |number, byte| number << 8 | u64::from(*byte))
}
