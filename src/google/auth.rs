//! Gets the token for a call: the login's own, or that of a service account which it impersonates.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::login::{LoadedCredentials, Login, SCOPE};
use super::transport::{read_json, succeeded};
use super::{Error, Google};
use crate::model::api::time;
use crate::model::json::text;
use crate::model::resource::Service;

const REFRESH_EARLY: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
/// For this long after a failed fetch, other calls get the same error without a new fetch.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// The credentials that a call is sent with.
#[derive(Clone, Default)]
pub struct Token {
    pub bearer: Option<String>,
    pub quota_project: Option<String>,
    /// The account's address, if the credentials give it.
    pub account: Option<String>,
}

#[derive(Default)]
struct Cached<T> {
    value: Option<T>,
    failure: Option<(Error, Instant)>,
}

/// An impersonated account's token, and when it expires.
type Impersonated = tokio::sync::Mutex<Cached<(String, Timestamp)>>;

pub struct Auth {
    pub login: Login,
    credentials: tokio::sync::Mutex<Cached<Option<LoadedCredentials>>>,
    /// By impersonated account.
    impersonated: Mutex<HashMap<String, Arc<Impersonated>>>,
}

async fn in_time<T>(fetch: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Err(Error::Unsent("no token came in time".into()));
    let result = tokio::time::timeout(FETCH_TIMEOUT, Box::pin(fetch)).await;
    result.unwrap_or_else(late)
}

impl<T> Cached<T> {
    /// Fetches a new value. After a failure, it keeps the old one.
    async fn renew(&mut self, fetch: impl Future<Output = Result<T, Error>>) -> Result<&T, Error> {
        if let Some((error, time)) = &self.failure
            && time.elapsed() < FAILURE_PAUSE
        {
            return Err(error.clone());
        }
        let fetched = in_time(fetch).await.map_err(|error| match error {
            _ if error.is_transient() => Error::Unsent(format!("can't get a token: {error}")),
            // Passed on as it is, the token server's 404 would say that the resource is absent.
            Error::Api { .. } => Error::Credentials(error.to_string()),
            other => other,
        });
        let error = fetched.as_ref().err().cloned();
        self.failure = error.map(|error| (error, Instant::now()));
        Ok(self.value.insert(fetched?))
    }
}

async fn token_of(credentials: Option<&LoadedCredentials>) -> Result<Token, Error> {
    let Some(credentials) = credentials else {
        return Ok(Token::default());
    };
    Ok(Token {
        bearer: Some(in_time(credentials.token()).await?),
        quota_project: credentials.quota_project.clone(),
        account: credentials.account.clone(),
    })
}

impl Auth {
    pub fn new(login: Login) -> Self {
        Self {
            login,
            credentials: Default::default(),
            impersonated: Mutex::default(),
        }
    }

    fn impersonated(&self, account: &str) -> Arc<Impersonated> {
        let mut all = self.impersonated.lock().unwrap();
        all.entry(account.into()).or_default().clone()
    }

    /// A token for `account`, or else for the login itself. It is never the one that Google has just `refused`.
    pub async fn token(
        &self,
        google: &Google,
        account: Option<&str>,
        refused: Option<&str>,
    ) -> Result<Token, Error> {
        let Some(account) = account else {
            return self.own(refused).await;
        };
        let entry = self.impersonated(account);
        let mut cached = entry.lock().await;
        cached.value.take_if(|(token, expiry)| {
            Some(token.as_str()) == refused || *expiry <= Timestamp::now()
        });
        let (token, _) = match cached.value.clone() {
            Some(fresh) if fresh.1 > Timestamp::now() + REFRESH_EARLY => fresh,
            earlier => match cached.renew(self.impersonate(google, account)).await {
                Ok(renewed) => renewed.clone(),
                // A token that has not expired yet stays in use.
                Err(error) => earlier.ok_or(error)?,
            },
        };
        Ok(Token {
            bearer: Some(token),
            quota_project: None,
            account: Some(account.into()),
        })
    }

    async fn own(&self, refused: Option<&str>) -> Result<Token, Error> {
        if matches!(self.login, Login::Anonymous | Login::TokenFile(_)) {
            return token_of(self.login.open().await?.as_ref()).await;
        }
        let mut cached = self.credentials.lock().await;
        if let Some(credentials) = &cached.value
            && let Ok(token) = token_of(credentials.as_ref()).await
            && token.bearer.as_deref() != refused
        {
            return Ok(token);
        }
        // The library caches a permanent error for ever, so the credentials are loaded again after each failure.
        cached.value = None;
        let open = async {
            let credentials = self.login.open().await?;
            token_of(credentials.as_ref()).await?;
            Ok(credentials)
        };
        token_of(cached.renew(open).await?.as_ref()).await
    }

    /// The library's own impersonation isn't used, because it ignores `--endpoint` and can't start from every login.
    async fn impersonate(
        &self,
        google: &Google,
        account: &str,
    ) -> Result<(String, Timestamp), Error> {
        let path = format!("projects/-/serviceAccounts/{account}:generateAccessToken");
        let url = google.url(Service::IamCredentials, "global", &path);
        let ask = async |own: &Token| {
            let body = json!({"scope": [SCOPE], "lifetime": "3600s"});
            let request = own.add_to(google.http.post(&url)).json(&body);
            let response = succeeded(google.send(request).await?).await;
            let secret = own.bearer.as_deref().unwrap_or_default();
            read_json(response.map_err(|error| error.without(secret))?).await
        };
        let own = self.own(None).await?;
        let reply = match ask(&own).await {
            Err(Error::Api { code: 401, .. }) => {
                ask(&self.own(own.bearer.as_deref()).await?).await?
            }
            reply => reply?,
        };
        match text(&reply["accessToken"]) {
            "" => Err(Error::Credentials(
                "the token server's reply has no access token".into(),
            )),
            token => Ok((token.into(), time::parse(text(&reply["expireTime"])))),
        }
    }
}

impl Token {
    pub fn add_to(&self, mut request: reqwest::RequestBuilder) -> reqwest::RequestBuilder {
        if let Some(token) = &self.bearer {
            request = request.bearer_auth(token);
        }
        if let Some(project) = &self.quota_project {
            request = request.header("x-goog-user-project", project);
        }
        request
    }
}
