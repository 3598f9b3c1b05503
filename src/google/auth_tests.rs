//! Each source of credentials, against a local token server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode, Uri};
use serde_json::{Value, json};

use super::*;
use crate::resource::request::Request;
use crate::resource::service::Service;

/// Hands out `token-1`, `token-2` and so on, and notes each call as path, bearer token and body.
#[derive(Default)]
struct Server {
    calls: Vec<(String, String, String)>,
    issued: usize,
    lifetime: i64,
    refused: Vec<&'static str>,
    is_down: bool,
}

struct Rig {
    url: String,
    server: Arc<Mutex<Server>>,
    folder: tempfile::TempDir,
}

impl Rig {
    async fn new() -> Self {
        drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
        let server = Arc::new(Mutex::new(Server {
            lifetime: 3600,
            ..Server::default()
        }));
        let shared = server.clone();
        let routes = axum::Router::new().fallback(async move |uri: Uri, headers: HeaderMap, body: String| {
            let (mut server, path) = (shared.lock().unwrap(), uri.path().to_owned());
            let bearer = headers.get("authorization").map_or("", |value| &value.to_str().unwrap()["Bearer ".len()..]).to_owned();
            server.calls.push((path.clone(), bearer.clone(), body));
            let (code, reply) = if server.refused.contains(&bearer.as_str()) {
                (401, json!({"error": {"code": 401, "status": "UNAUTHENTICATED", "message": format!("bad {bearer}")}}))
            } else if path.contains("/locations/") {
                (200, json!({"name": "projects/1/locations/eu"}))
            } else if server.is_down {
                (503, json!({}))
            } else {
                server.issued += 1;
                let (token, expiry) = (format!("token-{}", server.issued), k8s_openapi::jiff::Timestamp::now() + Duration::from_secs(3600));
                (200, json!({"access_token": token, "expires_in": server.lifetime, "accessToken": token, "expireTime": expiry.to_string()}))
            };
            (StatusCode::from_u16(code).unwrap(), axum::Json(reply))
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
            endpoint,
            token_file,
            credentials_file,
            identity,
            rate_limit,
            timeout,
            patience: Patience::Brief,
            fence,
            meter,
        }
    }

    fn with_credentials(&self, credentials: &Value) -> Caller {
        let credentials_file = Some(self.file("credentials.json", &credentials.to_string()));
        Google::new(Settings {
            credentials_file,
            ..self.settings()
        })
        .unwrap()
        .caller(Identity::default())
    }

    fn as_user(&self) -> Caller {
        let token_uri = format!("{}/token", self.url);
        self.with_credentials(&json!({"type": "authorized_user", "client_id": "i", "client_secret": "s", "refresh_token": "r", "token_uri": token_uri}))
    }

    /// Makes one call, and returns the token that it carried in the end.
    async fn token_of(&self, caller: &Caller) -> Result<String, Error> {
        caller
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
                .caller(Identity::default())
        )
        .await
        .unwrap(),
        ""
    );
    let token_file = Some(rig.file("token", "first\n"));
    let caller = Google::new(Settings {
        token_file,
        ..rig.settings()
    })
    .unwrap()
    .caller(Identity::default());
    assert_eq!(rig.token_of(&caller).await.unwrap(), "first");
    rig.file("token", "second");
    assert_eq!(rig.token_of(&caller).await.unwrap(), "second");
}

#[tokio::test]
async fn a_token_is_cached_and_refreshed_once_after_a_401() {
    let rig = Rig::new().await;
    let caller = rig.as_user();
    let tokens = futures::future::try_join_all((0..5).map(|_| rig.token_of(&caller)))
        .await
        .unwrap();
    assert_eq!(tokens, ["token-1"; 5]);
    rig.server.lock().unwrap().refused = vec!["token-1"];
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-2");
    rig.server.lock().unwrap().refused = vec!["token-2", "token-3"];
    let error = rig.token_of(&caller).await.unwrap_err().to_string();
    assert_eq!(
        (error.as_str(), rig.server.lock().unwrap().issued),
        ("Google answered 401 UNAUTHENTICATED: bad (sensitive)", 3)
    );
}

#[tokio::test]
async fn a_token_is_refreshed_early_and_outlives_a_failed_refresh() {
    let rig = Rig::new().await;
    rig.server.lock().unwrap().lifetime = 8;
    let caller = rig.as_user();
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-1");
    tokio::time::sleep(Duration::from_millis(4100)).await;
    rig.server.lock().unwrap().is_down = true;
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-1");
    assert_eq!(rig.call(2).0, "/token");
    rig.server.lock().unwrap().is_down = false;
    tokio::time::sleep(Duration::from_millis(1100)).await;
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-2");
}

#[tokio::test]
async fn federation_trades_the_current_cluster_token_then_impersonates() {
    let rig = Rig::new().await;
    let caller = rig.with_credentials(&json!({
        "type": "external_account",
        "audience": "pool",
        "subject_token_type": "jwt",
        "token_url": format!("{}/sts", rig.url),
        "service_account_impersonation_url": format!("{}/impersonate", rig.url),
        "credential_source": {"file": rig.file("subject", "cluster-one\n")},
    }));
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-2");
    assert!(
        rig.call(0)
            .2
            .ends_with("audience=pool&subject_token_type=jwt&subject_token=cluster-one")
    );
    assert_eq!(
        (rig.call(1).0.as_str(), rig.call(1).1.as_str()),
        ("/impersonate", "token-1")
    );
    rig.file("subject", "cluster-two");
    rig.server.lock().unwrap().refused = vec!["token-2"];
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-4");
    assert!(rig.call(4).2.ends_with("cluster-two"));
}

#[tokio::test]
async fn each_impersonated_account_has_its_own_token() {
    let rig = Rig::new().await;
    let google = rig.as_user().google;
    let acting_as = |account: &str| {
        google.caller(Identity {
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
    let (private_key, token_uri) = (
        String::from_utf8(key).unwrap(),
        format!("{}/token", rig.url),
    );
    let caller = rig.with_credentials(
        &json!({"type": "service_account", "client_email": "a@x", "private_key": private_key, "token_uri": token_uri}),
    );
    assert_eq!(rig.token_of(&caller).await.unwrap(), "token-1");
    assert!(rig.call(0).2.contains("jwt-bearer&assertion=ey"));
}

#[tokio::test]
async fn a_closed_fence_stops_writes_and_lets_reads_through() {
    let rig = Rig::new().await;
    let caller = Google::new(Settings {
        fence: Some(Arc::default()),
        ..rig.settings()
    })
    .unwrap()
    .caller(Identity::default());
    let name = "projects/1/locations/eu".parse().unwrap();
    assert!(matches!(
        caller.json(&Request::verb(&name, "write", json!({}))).await,
        Err(Error::Unsent(_))
    ));
    rig.token_of(&caller).await.unwrap();
    assert_eq!(rig.server.lock().unwrap().calls.len(), 1);
}
