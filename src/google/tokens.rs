//! Getting a fresh access token from each kind of credentials.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use gcp_auth::TokenProvider;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::Error;
use super::transport::{read_json, succeeded};
use crate::json::text;
use crate::text::with_causes;

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";

pub struct Token {
    pub value: String,
    pub expires: Instant,
}

impl Token {
    fn new(value: &str, seconds_left: i64) -> Result<Self, Error> {
        if value.is_empty() {
            return Err(Error::Credentials(
                "the token server's reply has no access token".into(),
            ));
        }
        Ok(Self {
            value: value.into(),
            expires: Instant::now() + Duration::from_secs(seconds_left.clamp(1, 86_400) as u64),
        })
    }

    fn until(value: &str, unix_time: i64) -> Result<Self, Error> {
        Self::new(value, unix_time - Timestamp::now().as_second())
    }
}

pub async fn read(file: &Path) -> Result<String, Error> {
    let result = tokio::fs::read_to_string(file).await;
    result.map_err(|error| Error::Credentials(format!("can't read {}: {error}", file.display())))
}

async fn read_object(file: &Path) -> Result<Value, Error> {
    let parsed = serde_json::from_str::<serde_json::Map<_, _>>(&read(file).await?);
    parsed
        .map(Value::Object)
        .map_err(|_| Error::Credentials(format!("{} is not a JSON object", file.display())))
}

/// Application Default Credentials. gcp_auth's search ends at the metadata server.
pub async fn ambient(http: &reqwest::Client) -> Result<Token, Error> {
    match std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").filter(|file| !file.is_empty()) {
        Some(file) => from_file(http, &PathBuf::from(file)).await,
        None => from_provider(&*gcp_auth::provider().await?).await,
    }
}

/// The file is read at each refresh, so a rotated key is picked up.
pub async fn from_file(http: &reqwest::Client, file: &Path) -> Result<Token, Error> {
    let key = read_object(file).await?;
    match text(&key["type"]) {
        "service_account" => {
            from_provider(&gcp_auth::CustomServiceAccount::from_json(
                &key.to_string(),
            )?)
            .await
        }
        "external_account" => federate(http, &key).await,
        "authorized_user" => {
            let url = key["token_uri"]
                .as_str()
                .unwrap_or("https://oauth2.googleapis.com/token");
            let mut form = ["client_id", "client_secret", "refresh_token"]
                .map(|name| (name, text(&key[name])))
                .to_vec();
            form.push(("grant_type", "refresh_token"));
            exchange(http, url, &form)
                .await
                .map_err(|error| error.without(form[1].1).without(form[2].1))
        }
        other => Err(Error::Credentials(format!(
            "{} has type {other:?}; use service_account, external_account or authorized_user",
            file.display()
        ))),
    }
}

/// Providers cache by their own rules, so each refresh uses a new one.
async fn from_provider(provider: &dyn TokenProvider) -> Result<Token, Error> {
    let token = provider.token(&[SCOPE]).await?;
    Token::until(token.as_str(), token.expires_at().as_second())
}

impl From<gcp_auth::Error> for Error {
    fn from(error: gcp_auth::Error) -> Self {
        Self::Credentials(with_causes(&error))
    }
}

/// Workload identity federation: trades the cluster's own token for one of Google's.
async fn federate(http: &reqwest::Client, account: &Value) -> Result<Token, Error> {
    let source = &account["credential_source"];
    let file = source["file"].as_str().map(Path::new).ok_or_else(|| {
        Error::Credentials(
            "an external_account needs credential_source.file; other sources are not supported"
                .into(),
        )
    })?;
    let subject = match source["format"]["subject_token_field_name"].as_str() {
        Some(field) => text(&read_object(file).await?[field]).to_owned(),
        None => read(file).await?,
    };
    let form = [
        (
            "grant_type",
            "urn:ietf:params:oauth:grant-type:token-exchange",
        ),
        (
            "requested_token_type",
            "urn:ietf:params:oauth:token-type:access_token",
        ),
        ("scope", SCOPE),
        ("audience", text(&account["audience"])),
        ("subject_token_type", text(&account["subject_token_type"])),
        ("subject_token", subject.trim()),
    ];
    let url = account["token_url"]
        .as_str()
        .unwrap_or("https://sts.googleapis.com/v1/token");
    let federated = exchange(http, url, &form)
        .await
        .map_err(|error| error.without(&subject))?;
    match account["service_account_impersonation_url"].as_str() {
        Some(url) => impersonate(http, url, Some(&federated.value)).await,
        None => Ok(federated),
    }
}

async fn exchange(
    http: &reqwest::Client,
    url: &str,
    form: &[(&str, &str)],
) -> Result<Token, Error> {
    let response = succeeded(http.post(url).form(form).send().await?)
        .await
        .map_err(|error| match error {
            Error::Api { ref message, .. } if !error.is_transient() => {
                Error::Credentials(format!("{url} refused them: {message}"))
            }
            other => other,
        })?;
    let reply = read_json(response).await?;
    Token::new(
        text(&reply["access_token"]),
        reply["expires_in"].as_i64().unwrap_or(3600),
    )
}

pub async fn impersonate(
    http: &reqwest::Client,
    url: &str,
    own_token: Option<&str>,
) -> Result<Token, Error> {
    let mut request = http
        .post(url)
        .json(&json!({"scope": [SCOPE], "lifetime": "3600s"}));
    if let Some(token) = own_token {
        request = request.bearer_auth(token);
    }
    let response = succeeded(request.send().await?)
        .await
        .map_err(|error| error.without(own_token.unwrap_or_default()))?;
    let reply = read_json(response).await?;
    Token::until(
        text(&reply["accessToken"]),
        text(&reply["expireTime"])
            .parse()
            .map_or(0, Timestamp::as_second),
    )
}
