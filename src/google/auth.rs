//! Which token a call carries: the cache, and its refreshes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Error;
use super::tokens::{self, Token};
use super::transport::{Google, Settings};
use crate::resource::service::Service;

const REFRESH_EARLY: Duration = Duration::from_secs(300);
const FETCH_TIMEOUT: Duration = Duration::from_secs(20);
/// Callers that queue behind a failed fetch share its result.
const FAILURE_PAUSE: Duration = Duration::from_secs(1);

enum Login {
    Anonymous,
    TokenFile(PathBuf),
    CredentialsFile(PathBuf),
    Ambient,
}

#[derive(Default)]
struct Cached {
    token: Option<Token>,
    refresh_at: Option<Instant>,
    failure: Option<Error>,
}

pub struct Auth {
    login: Login,
    /// By impersonated account; `None` is the operator's own identity.
    cache: Mutex<HashMap<Option<String>, Arc<tokio::sync::Mutex<Cached>>>>,
}

impl Auth {
    pub fn new(settings: &Settings, may_look_around: bool) -> Self {
        let login = match (&settings.token_file, &settings.credentials_file) {
            (Some(file), _) => Login::TokenFile(file.clone()),
            (None, Some(file)) => Login::CredentialsFile(file.clone()),
            (None, None) if may_look_around => Login::Ambient,
            (None, None) => Login::Anonymous,
        };
        Self {
            login,
            cache: Mutex::default(),
        }
    }

    /// A token for `account`, other than the one that Google just `refused`.
    pub async fn token(
        &self,
        google: &Google,
        account: Option<&str>,
        refused: Option<&str>,
    ) -> Result<Option<String>, Error> {
        let Some(account) = account else {
            return self.own(google, refused).await;
        };
        let url = google.url(
            Service::IamCredentials,
            "global",
            &format!("projects/-/serviceAccounts/{account}:generateAccessToken"),
        );
        let fetch = async {
            let own = self.own(google, None).await?;
            match tokens::impersonate(&google.http, &url, own.as_deref()).await {
                Err(Error::Api { code: 401, .. }) => {
                    tokens::impersonate(
                        &google.http,
                        &url,
                        self.own(google, own.as_deref()).await?.as_deref(),
                    )
                    .await
                }
                result => result,
            }
        };
        self.cached(Some(account), refused, fetch).await
    }

    async fn own(&self, google: &Google, refused: Option<&str>) -> Result<Option<String>, Error> {
        match &self.login {
            Login::Anonymous => Ok(None),
            Login::TokenFile(file) => Ok(Some(tokens::read(file).await?.trim().into())),
            Login::CredentialsFile(file) => {
                self.cached(None, refused, tokens::from_file(&google.http, file))
                    .await
            }
            Login::Ambient => {
                self.cached(None, refused, tokens::ambient(&google.http))
                    .await
            }
        }
    }

    async fn cached(
        &self,
        account: Option<&str>,
        refused: Option<&str>,
        fetch: impl Future<Output = Result<Token, Error>>,
    ) -> Result<Option<String>, Error> {
        let entry = self
            .cache
            .lock()
            .unwrap()
            .entry(account.map(String::from))
            .or_default()
            .clone();
        let mut cached = entry.lock().await;
        let dropped = cached.token.take_if(|token| {
            Some(token.value.as_str()) == refused || token.expires <= Instant::now()
        });
        if dropped.is_some() || cached.refresh_at.is_none_or(|time| time <= Instant::now()) {
            let result = tokio::time::timeout(FETCH_TIMEOUT, Box::pin(fetch)).await;
            let now = Instant::now();
            match result.unwrap_or_else(|_| Err(Error::Unsent("no token came in time".into()))) {
                Ok(token) => {
                    let early = REFRESH_EARLY.min(token.expires.saturating_duration_since(now) / 2);
                    *cached = Cached {
                        refresh_at: Some(token.expires - early),
                        token: Some(token),
                        failure: None,
                    };
                }
                // A token that has not expired yet stays in use.
                Err(error) => {
                    (cached.failure, cached.refresh_at) = (Some(error), Some(now + FAILURE_PAUSE))
                }
            }
        }
        match (&cached.token, &cached.failure) {
            (None, Some(error)) if error.is_transient() => {
                Err(Error::Unsent(format!("can't get a token: {error}")))
            }
            // Passed on as it is, the token server's 404 would say that the resource is absent.
            (None, Some(error @ Error::Api { .. })) => Err(Error::Credentials(error.to_string())),
            (None, Some(error)) => Err(error.clone()),
            (token, _) => Ok(token.as_ref().map(|token| token.value.clone())),
        }
    }
}
