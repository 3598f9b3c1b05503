//! The emulator's routes, called without a socket.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use tower::util::BoxCloneSyncService;

use super::clock::{self, Clock};
use super::command::unless_killed;
use super::{Value, json};
use crate::google::{Error, Network};

/// Each way. Without it, a loop of calls would keep the clock from ever moving.
const LATENCY: Duration = Duration::from_millis(1);
/// The transport gives up on a stream that is silent for this long.
const SILENCE: Duration = Duration::from_secs(120);

thread_local! {
    static BY_HOST: RefCell<HashMap<String, Router>> = RefCell::default();
}

pub struct Emulator {
    host: String,
    routes: Router,
    clock: Rc<Clock>,
    /// Where the next `take` starts in the log.
    pub(super) mark: AtomicUsize,
}

impl Emulator {
    pub fn start() -> Self {
        let clock = Clock::shared();
        // The licences in tests start on 2027-01-31, and must not expire as time passes.
        let settings = serde_json::from_value(json!({"today": "2027-02-01"})).unwrap();
        let routes = clock.run(async { crate::emulator::routes(settings, clock::now) });
        let host = format!("google-{}.invalid", fastrand::u64(..));
        BY_HOST.with_borrow_mut(|all| all.insert(host.clone(), routes.clone()));
        Self {
            host,
            routes,
            clock,
            mark: AtomicUsize::new(0),
        }
    }

    /// For `--endpoint`. With the host in it, a call to the wrong host fails.
    pub fn endpoint(&self) -> String {
        format!("http://{}/{{host}}", self.host)
    }

    /// A call that meets no fault, and that `take` leaves out.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        self.call_as(Some("console"), method, path, body)
    }

    /// With no user, the call is a client's. A reply that is lost has the code 0.
    pub fn call_as(
        &self,
        user: Option<&str>,
        method: &str,
        path: &str,
        body: &Value,
    ) -> (u16, Value) {
        let body = if body.is_null() {
            String::new()
        } else {
            body.to_string()
        };
        let url = reqwest::Url::parse(&format!("http://{}/{path}", self.host)).unwrap();
        let mut request = http::Request::builder().method(method).uri(url.as_str());
        if let Some(user) = user {
            request = request.header("x-emulator-user", user);
        }
        let request = request.body(body);
        self.clock.run(async {
            let Ok(response) = self.routes.clone().oneshot(request.unwrap()).await;
            let code = response.status().as_u16();
            match to_bytes(response.into_body(), usize::MAX).await {
                Ok(reply) => (code, serde_json::from_slice(&reply).unwrap_or_default()),
                Err(_) => (0, Value::Null),
            }
        })
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        BY_HOST.with_borrow_mut(|all| all.remove(&self.host));
    }
}

/// It reaches this test's emulators, and nothing else.
pub fn network(killed: CancellationToken) -> Network {
    let send = move |request| unless_killed(killed.clone(), send(request));
    Network::Simulated(BoxCloneSyncService::new(tower::service_fn(send)))
}

async fn send(request: reqwest::Request) -> Result<reqwest::Response, Error> {
    let host = request.url().host_str().unwrap_or_default().to_owned();
    let routes = BY_HOST.with_borrow(|all| all.get(&host).cloned());
    let routes = routes.ok_or_else(|| Error::Unsent(format!("can't reach {host}")))?;
    let limit = request.timeout().copied().unwrap_or(SILENCE);
    let request = http::Request::<reqwest::Body>::try_from(request)?.map(Body::new);
    let call = async {
        sleep(LATENCY).await;
        let Ok(response) = routes.oneshot(request).await;
        sleep(LATENCY).await;
        response.map(|body| reqwest::Body::wrap_stream(body.into_data_stream()))
    };
    match timeout(limit, call).await {
        Ok(response) => Ok(response.into()),
        Err(elapsed) => Err(Error::Unanswered(format!(
            "no whole reply from {host}: {elapsed}"
        ))),
    }
}
