//! Sending one call: host, credentials, limits, deadline and retries.

use std::path::PathBuf;
use std::sync::{Arc, RwLock, RwLockReadGuard};
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use reqwest::{RequestBuilder, Response, StatusCode};
use serde_json::Value;
use tokio::time::Instant;

use super::Error;
use super::auth::{Auth, Token};
use super::fence::Fence;
use super::limit::{CallPriority, Limits};
use super::login::Login;
use crate::model::api::Identity;
use crate::model::resource::{Code, Projects, Request, Service};
use crate::model::text::{one_line, with_causes};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A stream may run for long, but not fall silent for long.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_REPLY: usize = 64 << 20;

pub struct Settings {
    pub endpoint: Option<String>,
    pub token_file: Option<PathBuf>,
    pub credentials_file: Option<PathBuf>,
    pub identity: Identity,
    pub rate_limit: f64,
    /// The questions of checks and suites in a minute, for each project. Zero is no limit.
    pub query_rate: usize,
    pub timeout: Duration,
    pub retry_policy: RetryPolicy,
    pub fence: Option<Arc<Fence>>,
    pub meter: Option<Arc<dyn Meter>>,
    pub network: Network,
}

pub enum Network {
    Real,
    /// Sockets don't work with a paused clock, so the simulation answers each request itself.
    #[cfg(test)]
    Simulated(tower::util::BoxCloneSyncService<reqwest::Request, Response, Error>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum RetryPolicy {
    /// For the controller, whose queue retries without holding a worker.
    Brief,
    /// For commands, which have no queue and must outlast a per-minute quota.
    Long,
}

pub trait Meter: Send + Sync {
    fn called(&self, service: &str, method: &str, code: Option<u16>, took: Duration);
    fn waited(&self, time: Duration);
}

pub struct Google {
    settings: Settings,
    pub(super) http: reqwest::Client,
    auth: Auth,
    pub(super) limits: Limits,
    projects: RwLock<Projects>,
}

/// The shared client, acting as one identity.
#[derive(Clone)]
pub struct Client {
    pub(super) google: Arc<Google>,
    identity: Identity,
    pub priority: CallPriority,
}

/// Asked at the last moment before a write leaves, after any wait for credentials or the rate limit.
pub type Gate<'a> = &'a (dyn Fn() -> bool + Sync);

impl Google {
    pub fn new(settings: Settings) -> Result<Arc<Self>, Error> {
        let endpoint = settings.endpoint.as_ref();
        let plain = endpoint.is_some_and(|url| !url.starts_with("https://"));
        let variable = |name: &str| std::env::var_os(name).filter(|it| !it.is_empty());
        let login = match (&settings.token_file, &settings.credentials_file) {
            (Some(file), _) => Login::TokenFile(file.clone()),
            (None, Some(file)) => Login::CredentialsFile(file.clone()),
            (None, None) if plain => Login::Anonymous,
            (None, None) => Login::ambient(|name| variable(name).map(PathBuf::from)),
        };
        let builder = reqwest::Client::builder()
            .user_agent(concat!("deop/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(SILENCE_TIMEOUT.max(settings.timeout));
        let http = match plain {
            true => builder.no_proxy().tls_certs_only([]).build(),
            false => builder.build(),
        };
        Ok(Arc::new(Self {
            http: http.map_err(|error| Error::Unsent(with_causes(&error)))?,
            auth: Auth::new(login),
            limits: Limits::new(settings.rate_limit, settings.query_rate),
            projects: RwLock::default(),
            settings,
        }))
    }

    /// What `identity` leaves out comes from the flags.
    pub fn client(self: &Arc<Self>, identity: Identity) -> Client {
        let own = self.settings.identity.clone();
        let identity = Identity {
            impersonate: identity.impersonate.or(own.impersonate),
            quota_project: identity.quota_project.or(own.quota_project),
        };
        Client {
            google: self.clone(),
            priority: CallPriority::Normal,
            identity,
        }
    }

    pub fn projects(&self) -> RwLockReadGuard<'_, Projects> {
        self.projects.read().unwrap()
    }

    pub(super) fn learn(&self, asked: &str, answered: &str) {
        if self.projects().number(asked).is_none() {
            self.projects.write().unwrap().learn(asked, answered);
            self.limits.join(asked, answered);
        }
    }

    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Error> {
        match &self.settings.network {
            Network::Real => Ok(request.send().await?),
            #[cfg(test)]
            Network::Simulated(service) => {
                tower::ServiceExt::oneshot(service.clone(), request.build()?).await
            }
        }
    }

    pub(super) fn url(&self, service: Service, location: &str, path: &str) -> String {
        let endpoint = self.settings.endpoint.as_deref();
        let base = endpoint.unwrap_or("https://{host}").trim_end_matches('/');
        let base = base.replace("{host}", &service.host(location));
        format!("{base}/{}/{path}", service.version())
    }
}

impl Client {
    pub fn projects(&self) -> RwLockReadGuard<'_, Projects> {
        self.google.projects()
    }

    /// Waits until the project may be asked a question, and returns the client that is to send it.
    pub async fn await_question_quota(&self, project: &str) -> Self {
        self.google.limits.wait_to_ask(project, self.priority).await;
        Self {
            priority: CallPriority::Admitted,
            ..self.clone()
        }
    }

    /// Sends a call and reads its JSON reply. Only reads are retried: a write is decided afresh instead.
    pub async fn json(&self, call: &Request) -> Result<Value, Error> {
        let attempt = || async {
            read_json(self.send(call, Some(self.google.settings.timeout)).await?).await
        };
        let brief = ExponentialBuilder::new()
            .with_jitter()
            .with_min_delay(Duration::from_millis(100))
            .with_max_times(2);
        let long = brief
            .with_max_delay(Duration::from_secs(15))
            .with_max_times(12);
        let outlasts_quota =
            call.only_reads && self.google.settings.retry_policy == RetryPolicy::Long;
        let over_quota = |error: &Error| outlasts_quota && error.is(Code::ResourceExhausted);
        let is_brief =
            |error: &Error| call.only_reads && error.is_transient() && !over_quota(error);
        let briefly = || attempt.retry(brief).when(is_brief);
        let warn = |error: &Error, wait| {
            let error = one_line(&error.to_string());
            tracing::warn!("{error}; trying again in {wait:.1?}")
        };
        briefly.retry(long).when(over_quota).notify(warn).await
    }

    /// Sends a write once. If the gate has closed by then, the error is `Withdrawn`.
    pub async fn write(&self, call: &Request, gate: Gate<'_>) -> Result<Value, Error> {
        match call.is_batched {
            true => self.write_batches(call, gate).await,
            false => self.write_once(call, gate).await,
        }
    }

    pub(super) async fn write_once(&self, call: &Request, gate: Gate<'_>) -> Result<Value, Error> {
        let timeout = Some(self.google.settings.timeout);
        read_json(self.send_gated(call, timeout, gate).await?).await
    }

    /// Returns a 2xx response with its body unread.
    pub async fn send(&self, call: &Request, timeout: Option<Duration>) -> Result<Response, Error> {
        self.send_gated(call, timeout, &|| true).await
    }

    /// After a 401 it gets a new token and tries once more.
    async fn send_gated(
        &self,
        call: &Request,
        timeout: Option<Duration>,
        gate: Gate<'_>,
    ) -> Result<Response, Error> {
        let mut token = self.token(None).await?;
        let mut response = self.send_with(call, &token, timeout, gate).await?;
        if response.status() == StatusCode::UNAUTHORIZED && token.bearer.is_some() {
            token = self.token(token.bearer.as_deref()).await?;
            response = self.send_with(call, &token, timeout, gate).await?;
        }
        succeeded(response)
            .await
            .map_err(|error| error.without(token.bearer.as_deref().unwrap_or_default()))
    }

    pub async fn token(&self, refused: Option<&str>) -> Result<Token, Error> {
        let (google, account) = (&self.google, self.identity.impersonate.as_deref());
        let mut token = google.auth.token(google, account, refused).await?;
        token.quota_project = self.identity.quota_project.clone().or(token.quota_project);
        Ok(token)
    }

    /// Where its credentials come from.
    pub fn login(&self) -> String {
        self.google.auth.login.to_string()
    }

    async fn send_with(
        &self,
        call: &Request,
        token: &Token,
        timeout: Option<Duration>,
        gate: Gate<'_>,
    ) -> Result<Response, Error> {
        let (google, settings) = (&self.google, &self.google.settings);
        let url = google.url(call.service, &call.location, &call.path);
        let request = google.http.request(call.method.clone(), url);
        let mut request = token.add_to(request.query(&call.query));
        if let Some(body) = &call.body {
            request = request.json(body);
        }
        if let Some(timeout) = timeout {
            request = request.timeout(timeout);
        }
        let waited = google.limits.wait(&call.project, self.priority).await;
        if !call.only_reads && settings.fence.as_ref().is_some_and(|it| !it.is_open()) {
            let cause = "this replica no longer holds the lease";
            return Err(Error::Unsent(cause.into()));
        }
        if !gate() {
            return Err(Error::Withdrawn);
        }
        let start = Instant::now();
        let result = google.send(request).await;
        let code = result.as_ref().ok().map(|it| it.status().as_u16());
        tracing::debug!(method = %call.method, path = call.path, code, "called Google");
        if let Some(meter) = &settings.meter {
            meter.waited(waited);
            let (service, method) = (call.service.name(), call.method.as_str());
            meter.called(service, method, code, start.elapsed());
        }
        result
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        let host = error.url().and_then(|url| url.host_str());
        let host = host.unwrap_or("Google").to_owned();
        let unsent = error.is_connect() || error.is_builder();
        let cause = with_causes(&error.without_url());
        match unsent {
            true => Self::Unsent(format!("can't reach {host}: {cause}")),
            false => Self::Unanswered(format!("no whole reply from {host}: {cause}")),
        }
    }
}

pub(super) async fn succeeded(response: Response) -> Result<Response, Error> {
    match response.status() {
        status if status.is_success() => Ok(response),
        status => Err(Error::from_reply(status.as_u16(), &read(response).await?)),
    }
}

async fn read(mut response: Response) -> Result<Vec<u8>, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_REPLY {
            let cause = format!("the reply is over the limit of {} MiB", MAX_REPLY >> 20);
            return Err(Error::Unanswered(cause));
        }
    }
    Ok(body)
}

pub(super) async fn read_json(response: Response) -> Result<Value, Error> {
    let parsed = serde_json::from_slice::<serde_json::Map<_, _>>(&read(response).await?);
    // serde's own message would quote the reply, which may be a token.
    parsed
        .map(Value::Object)
        .map_err(|_| Error::Unanswered("the reply is not a JSON object".into()))
}
