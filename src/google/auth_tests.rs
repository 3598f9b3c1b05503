//! Each source of credentials, against a local token server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::auth::Auth;
use super::login::Login;
use super::*;
use crate::model::api::{Condition, Reason};
use crate::model::resource::{Request, Service};

/// Hands out `token-1`, `token-2` and so on, and notes each call as path, bearer token and body.
#[derive(Default)]
struct Server {
    calls: Vec<(String, String, String)>,
    issued: usize,
    refused: Vec<&'static str>,
    /// The status with which it refuses to give tokens.
    failure: Option<u16>,
}

struct Rig {
    url: String,
    server: Arc<Mutex<Server>>,
    folder: tempfile::TempDir,
}

impl Rig {
    async fn new() -> Self {
        drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
        let server = Arc::new(Mutex::new(Server::default()));
        let shared = server.clone();
        let routes = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            let (mut server, path) = (shared.lock().unwrap(), uri.path().to_owned());
            let bearer = headers.get("authorization").map_or("", |value| &value.to_str().unwrap()["Bearer ".len()..]).to_owned();
            server.calls.push((path.clone(), bearer.clone(), body.clone()));
            let (code, reply) = if server.refused.contains(&bearer.as_str()) {
                (401, json!({"error": {"code": 401, "status": "UNAUTHENTICATED", "message": format!("bad {bearer}")}}))
            } else if path.contains("/locations/") {
                (200, json!({"name": "projects/1/locations/eu"}))
            } else if let Some(code) = server.failure { (code, json!({"error": "invalid_grant", "error_description": body}))
            } else {
                server.issued += 1;
                let (token, expiry) = (format!("token-{}", server.issued), k8s_openapi::jiff::Timestamp::now() + Duration::from_secs(3600));
                (200, json!({
                            "access_token": token, "expires_in": 3600, "token_type": "Bearer", "issued_token_type": "access_token",
                            "accessToken": token, "expireTime": expiry.to_string(),
                            "AccessKeyId": "id", "SecretAccessKey": "key", "Token": "session",
                        }))
            };
            let reply = if path.ends_with("/region") || path.ends_with("/role") { "eu-west-1a".into() } else { reply.to_string() };
                (StatusCode::from_u16(code).unwrap(), [("metadata-flavor", "Google")], reply)
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self {
            url,
            server,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn file(&self, name: &str, text: &str) -> std::path::PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    fn settings(&self) -> Settings {
        let (token_file, credentials_file, identity, rate_limit, fence, meter) = Default::default();
        let (endpoint, timeout) = (Some(self.url.clone()), Duration::from_secs(20));
        Settings {
            query_rate: 0,
            endpoint,
            token_file,
            credentials_file,
            identity,
            rate_limit,
            timeout,
            retry_policy: RetryPolicy::Brief,
            fence,
            meter,
            network: super::Network::Real,
        }
    }

    fn with_credentials(&self, credentials: &Value) -> Client {
        let credentials_file = Some(self.file("credentials.json", &credentials.to_string()));
        Google::new(Settings {
            credentials_file,
            ..self.settings()
        })
        .unwrap()
        .client(Identity::default())
    }

    fn user(&self) -> Value {
        json!({"type": "authorized_user", "client_id": "i", "client_secret": "hush-1", "refresh_token": "hush-2", "token_uri": format!("{}/token", self.url)})
    }

    fn as_user(&self) -> Client {
        self.with_credentials(&self.user())
    }

    /// Makes one call, and returns the token that it carried in the end.
    async fn token_of(&self, client: &Client) -> Result<String, Error> {
        client
            .get(&Request::get(
                Service::DiscoveryEngine,
                &"projects/1/locations/eu".parse().unwrap(),
            ))
            .await?;
        Ok(self.server.lock().unwrap().calls.last().unwrap().1.clone())
    }

    fn call(&self, index: usize) -> (String, String, String) {
        self.server.lock().unwrap().calls[index].clone()
    }
}

#[tokio::test]
async fn a_plain_http_endpoint_gets_no_token_but_a_token_file_is_read_afresh() {
    let rig = Rig::new().await;
    assert_eq!(
        rig.token_of(
            &Google::new(rig.settings())
                .unwrap()
                .client(Identity::default())
        )
        .await
        .unwrap(),
        ""
    );
    let token_file = Some(rig.file("token", "first\n"));
    let client = Google::new(Settings {
        token_file,
        ..rig.settings()
    })
    .unwrap()
    .client(Identity::default());
    assert_eq!(rig.token_of(&client).await.unwrap(), "first");
    rig.file("token", "second");
    assert_eq!(rig.token_of(&client).await.unwrap(), "second");
}

#[tokio::test]
async fn a_token_is_cached_and_refreshed_once_after_a_401() {
    let rig = Rig::new().await;
    let client = rig.as_user();
    let tokens = futures::future::try_join_all((0..5).map(|_| rig.token_of(&client)))
        .await
        .unwrap();
    assert_eq!(tokens, ["token-1"; 5]);
    rig.server.lock().unwrap().refused = vec!["token-1"];
    assert_eq!(rig.token_of(&client).await.unwrap(), "token-2");
    rig.server.lock().unwrap().refused = vec!["token-2", "token-3"];
    let error = rig.token_of(&client).await.unwrap_err().to_string();
    assert_eq!(
        (error.as_str(), rig.server.lock().unwrap().issued),
        ("Google answered 401 UNAUTHENTICATED: bad (sensitive)", 3)
    );
}

#[tokio::test]
async fn a_refusal_poisons_nothing_and_quotes_no_secret() {
    let rig = Rig::new().await;
    let client = rig.as_user();
    rig.server.lock().unwrap().failure = Some(400);
    let condition = Condition::from(rig.token_of(&client).await.unwrap_err());
    assert_eq!(condition.reason, Reason::PermissionDenied);
    assert!(
        condition.message.contains("application-default login")
            && !condition.message.contains("hush"),
        "{condition}"
    );
    rig.server.lock().unwrap().failure = None;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(rig.token_of(&client).await.unwrap(), "token-1");
}

#[test]
fn gclouds_default_file_decides_whatever_it_holds() {
    let home = tempfile::tempdir().unwrap();
    let login = || Login::ambient(|name| (name == "HOME").then(|| home.path().into()));
    assert_eq!(login(), Login::MetadataServer(None));
    let file = home
        .path()
        .join(".config/gcloud/application_default_credentials.json");
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, "broken").unwrap();
    assert_eq!(login(), Login::CredentialsFile(file));
}

#[tokio::test]
async fn a_metadata_server_that_refuses_a_new_pod_is_tried_again() {
    let rig = Rig::new().await;
    let google = Google::new(rig.settings()).unwrap();
    let auth = Auth::new(Login::MetadataServer(Some(rig.url.clone())));
    rig.server.lock().unwrap().failure = Some(403);
    let condition = Condition::from(auth.token(&google, None, None).await.err().unwrap());
    assert!(
        condition.reason == Reason::Retrying && condition.message.contains("403"),
        "{condition}"
    );
    rig.server.lock().unwrap().failure = None;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(
        auth.token(&google, None, None)
            .await
            .unwrap()
            .bearer
            .unwrap(),
        "token-1"
    );
}

#[tokio::test]
async fn an_impersonating_file_and_federation_from_a_url_or_from_aws_work() {
    let rig = Rig::new().await;
    let url = |path: &str| format!("{}/{path}", rig.url);
    let federated = |source| json!({"type": "external_account", "audience": "pool", "subject_token_type": "jwt", "token_url": url("sts"), "credential_source": source});
    let from_aws = json!({
        "environment_id": "aws1",
        "region_url": url("region"),
        "url": url("role"),
        "regional_cred_verification_url": "https://sts.{region}.example.com?Action=GetCallerIdentity",
    });
    let impersonating = json!({
        "type": "impersonated_service_account",
        "service_account_impersonation_url": url("v1/projects/-/serviceAccounts/a@x:generateAccessToken"),
        "source_credentials": rig.user(),
    });
    for (credentials, last_call) in [
        (impersonating, "a@x:generateAccessToken"),
        (
            federated(
                json!({"url": url("subject"), "format": {"type": "json", "subject_token_field_name": "access_token"}}),
            ),
            "/sts",
        ),
        (federated(from_aws), "/sts"),
    ] {
        let token = rig
            .token_of(&rig.with_credentials(&credentials))
            .await
            .unwrap();
        let server = rig.server.lock().unwrap();
        assert_eq!(token, format!("token-{}", server.issued));
        assert!(
            server.calls[server.calls.len() - 2].0.ends_with(last_call),
            "{credentials}"
        );
    }
}

#[tokio::test]
async fn federation_trades_the_current_cluster_token_then_impersonates() {
    let rig = Rig::new().await;
    let client = rig.with_credentials(&json!({
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "jwt",
        "token_url": format!("{}/sts", rig.url),
        "service_account_impersonation_url": format!("{}/impersonate", rig.url),
        "credential_source": {"file": rig.file("subject", "cluster-one\n")},
    }));
    assert_eq!(rig.token_of(&client).await.unwrap(), "token-2");
    assert!(rig.call(0).2.contains("subject_token=cluster-one"));
    assert_eq!(
        (rig.call(1).0.as_str(), rig.call(1).1.as_str()),
        ("/impersonate", "token-1")
    );
    rig.file("subject", "cluster-two");
    rig.server.lock().unwrap().refused = vec!["token-2"];
    assert_eq!(rig.token_of(&client).await.unwrap(), "token-4");
    assert!(rig.call(4).2.contains("cluster-two"));
}

#[tokio::test]
async fn each_impersonated_account_has_its_own_token() {
    let rig = Rig::new().await;
    let google = rig.as_user().google;
    let acting_as = |account: &str| {
        google.client(Identity {
            impersonate: Some(account.into()),
            quota_project: None,
        })
    };
    for (account, token) in [("a@x", "token-2"), ("b@x", "token-3"), ("a@x", "token-2")] {
        assert_eq!(rig.token_of(&acting_as(account)).await.unwrap(), token);
    }
    assert_eq!(
        (rig.call(1).0.as_str(), rig.call(1).1.as_str()),
        (
            "/v1/projects/-/serviceAccounts/a@x:generateAccessToken",
            "token-1"
        )
    );
}

#[tokio::test]
async fn a_service_account_key_signs_its_own_assertion() {
    let rig = Rig::new().await;
    let key = std::process::Command::new("openssl")
        .args(["genpkey", "-algorithm", "RSA"])
        .output()
        .unwrap()
        .stdout;
    let key = json!({"type": "service_account", "client_email": "a@x", "private_key_id": "1", "project_id": "p", "private_key": String::from_utf8(key).unwrap()});
    let token = rig.token_of(&rig.with_credentials(&key)).await.unwrap();
    assert!(token.starts_with("ey") && token.split('.').count() == 3);
}

#[tokio::test]
async fn a_closed_fence_stops_writes_and_lets_reads_through() {
    let rig = Rig::new().await;
    let client = Google::new(Settings {
        fence: Some(Arc::default()),
        ..rig.settings()
    })
    .unwrap()
    .client(Identity::default());
    let name = "projects/1/locations/eu".parse().unwrap();
    assert!(matches!(
        client.json(&Request::verb(&name, "write", json!({}))).await,
        Err(Error::Unsent(_))
    ));
    rig.token_of(&client).await.unwrap();
    assert_eq!(rig.server.lock().unwrap().calls.len(), 1);
}
