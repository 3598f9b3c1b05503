//! Finds deop's own credentials. Google's library turns them into tokens.

use std::path::{Path, PathBuf};

use google_cloud_auth::credentials::{
    AccessTokenCredentials, external_account, external_account_authorized_user, impersonated, mds,
    service_account, user_account,
};
use serde_json::{Value, json};

use super::Error;
use crate::model::json::text;
use crate::model::text::{HIDDEN, with_causes};

pub const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const TYPES: &str =
    "service_account, authorized_user, external_account or impersonated_service_account";

#[derive(Clone, Debug, PartialEq)]
pub enum Login {
    Anonymous,
    TokenFile(PathBuf),
    CredentialsFile(PathBuf),
    /// It is at its usual address, unless a test gives another.
    MetadataServer(Option<String>),
}

/// Credentials that have been loaded.
pub struct LoadedCredentials {
    tokens: Tokens,
    pub quota_project: Option<String>,
    pub account: Option<String>,
    /// Texts that must be kept out of error messages.
    secrets: Vec<String>,
}

enum Tokens {
    Refreshed(AccessTokenCredentials),
    /// It is used until Google refuses it.
    Fixed(String),
}

pub async fn read(file: &Path) -> Result<String, Error> {
    let result = tokio::fs::read_to_string(file).await;
    result.map_err(|error| Error::Credentials(format!("can't read {}: {error}", file.display())))
}

impl Login {
    /// Finds the Application Default Credentials. A file that exists is used even if it doesn't work.
    pub fn ambient(variable: impl Fn(&str) -> Option<PathBuf>) -> Self {
        let gcloud =
            variable("CLOUDSDK_CONFIG").or_else(|| Some(variable("HOME")?.join(".config/gcloud")));
        let default = gcloud.map(|folder| folder.join("application_default_credentials.json"));
        let file = variable("GOOGLE_APPLICATION_CREDENTIALS")
            .or(default.filter(|file| file.symlink_metadata().is_ok()));
        file.map_or(Self::MetadataServer(None), Self::CredentialsFile)
    }

    /// Reads its file afresh, so a rotated key is picked up. `None` if there are no credentials.
    pub async fn open(&self) -> Result<Option<LoadedCredentials>, Error> {
        Ok(Some(match self {
            Self::Anonymous => return Ok(None),
            Self::TokenFile(file) => {
                LoadedCredentials::of(Tokens::Fixed(read(file).await?.trim().into()))
            }
            Self::CredentialsFile(file) => from_file(file).await?,
            Self::MetadataServer(address) => from_metadata_server(address.as_deref()).await?,
        }))
    }
}

impl std::fmt::Display for Login {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Anonymous => f.write_str("no credentials, as the endpoint is plain HTTP"),
            Self::TokenFile(file) | Self::CredentialsFile(file) => write!(f, "{}", file.display()),
            Self::MetadataServer(_) => f.write_str("the metadata server, or else gcloud"),
        }
    }
}

async fn from_file(file: &Path) -> Result<LoadedCredentials, Error> {
    let refuse = |why: String| Error::Credentials(format!("{} {why}", file.display()));
    // serde's own message could quote a secret.
    let parsed = serde_json::from_str::<serde_json::Map<_, _>>(&read(file).await?);
    let mut key = Value::Object(parsed.map_err(|_| refuse("is not a JSON object".into()))?);
    if key["type"] == "external_account" && key["token_url"].is_null() {
        key["token_url"] = json!("https://sts.googleapis.com/v1/token");
    }
    // The library asks for these, though a key works without them.
    for field in ["private_key_id", "project_id"] {
        if key["type"] == "service_account" && key[field].is_null() {
            key[field] = json!("");
        }
    }
    let logins = [&key, &key["source_credentials"]].into_iter();
    let secrets = logins.flat_map(|login| {
        ["client_secret", "refresh_token", "private_key"].map(|name| text(&login[name]))
    });
    let mut secrets: Vec<_> = secrets.map(String::from).collect();
    if let Some(subject) = key["credential_source"]["file"].as_str() {
        secrets.push(read(Path::new(subject)).await?);
    }
    let json = key.clone();
    let built = match text(&key["type"]) {
        "service_account" => service_account::Builder::new(json).build_access_token_credentials(),
        "authorized_user" => user_account::Builder::new(json).build_access_token_credentials(),
        "external_account" => external_account::Builder::new(json).build_access_token_credentials(),
        "external_account_authorized_user" => {
            external_account_authorized_user::Builder::new(json).build_access_token_credentials()
        }
        "impersonated_service_account" => {
            impersonated::Builder::new(json).build_access_token_credentials()
        }
        other => return Err(refuse(format!("has type {other:?}; use {TYPES}"))),
    };
    let credentials =
        built.map_err(|error| refuse(format!("can't be used: {}", scrubbed(&error, &secrets))))?;
    let url = text(&key["service_account_impersonation_url"]);
    let impersonated = url.rsplit('/').next().and_then(|it| it.split(':').next());
    let accounts = [
        impersonated,
        key["client_email"].as_str(),
        key["account"].as_str(),
    ];
    let if_set = |it: &str| (!it.is_empty()).then(|| it.to_owned());
    Ok(LoadedCredentials {
        tokens: Tokens::Refreshed(credentials),
        quota_project: if_set(text(&key["quota_project_id"])),
        account: accounts.into_iter().flatten().find_map(if_set),
        secrets,
    })
}

async fn from_metadata_server(address: Option<&str>) -> Result<LoadedCredentials, Error> {
    let builder = address
        .into_iter()
        .fold(mds::Builder::default(), mds::Builder::with_endpoint);
    let built = builder.build_access_token_credentials();
    let credentials = built.map_err(|error| Error::Credentials(with_causes(&error)))?;
    let Err(error) = credentials.access_token().await else {
        return Ok(LoadedCredentials::of(Tokens::Refreshed(credentials)));
    };
    if address.is_none()
        && let Some(token) = from_gcloud().await
    {
        tracing::warn!(
            "there are no Application Default Credentials, so gcloud's own login is used"
        );
        return Ok(LoadedCredentials::of(Tokens::Fixed(token)));
    }
    // This counts as transient, because the metadata server refuses a new pod for some seconds, in several ways.
    Err(Error::Unsent(format!(
        "the metadata server gave no token: {}. Outside Google Cloud, run gcloud auth application-default login",
        with_causes(&error)
    )))
}

async fn from_gcloud() -> Option<String> {
    let mut gcloud = tokio::process::Command::new("gcloud");
    gcloud.args(["auth", "print-access-token", "--quiet"]);
    let output = gcloud.kill_on_drop(true).output().await.ok()?;
    let token = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| token.trim().into())
}

/// The error without any secrets, since a token server may quote what it refuses.
fn scrubbed(error: &(dyn std::error::Error + 'static), secrets: &[String]) -> String {
    let tokens = regex::Regex::new(r"(ey[\w-]+\.[\w-]+\.|ya29\.)[\w.-]*").expect("a valid pattern");
    let message = secrets.iter().fold(with_causes(error), |text, secret| {
        crate::model::text::without_secret(&text, secret)
    });
    tokens.replace_all(&message, HIDDEN).into()
}

impl LoadedCredentials {
    fn of(tokens: Tokens) -> Self {
        Self {
            tokens,
            quota_project: None,
            account: None,
            secrets: Vec::new(),
        }
    }

    pub async fn token(&self) -> Result<String, Error> {
        match &self.tokens {
            Tokens::Fixed(token) => Ok(token.clone()),
            Tokens::Refreshed(credentials) => match credentials.access_token().await {
                Ok(token) => Ok(token.token),
                Err(error) if error.is_transient() => {
                    Err(Error::Unsent(scrubbed(&error, &self.secrets)))
                }
                Err(error) => Err(Error::Credentials(scrubbed(&error, &self.secrets))),
            },
        }
    }
}
