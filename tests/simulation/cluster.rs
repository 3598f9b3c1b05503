//! The two ways to the API server's stand-in: directly for a test, and through a `kube::Client` for a command.

use std::cell::RefCell;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use axum::body::Body;
use futures::StreamExt;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::api_server::{ApiServer, Target};
use super::command::unless_killed;
use super::{Value, clock, json};

/// Each way.
const LATENCY: Duration = Duration::from_millis(1);
/// A test's own writes take time too, so the operator may run between two of them.
const WRITE_TIME: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct Cluster(Arc<Mutex<ApiServer>>);

thread_local! {
    static CURRENT: RefCell<Weak<Mutex<ApiServer>>> = RefCell::default();
}

impl Cluster {
    /// The same one for all worlds of a test that exist at once.
    pub fn shared() -> Self {
        let server = CURRENT.with_borrow(Weak::upgrade).unwrap_or_default();
        CURRENT.set(Arc::downgrade(&server));
        Self(server)
    }

    /// APPLY is a server-side apply, PATCH a merge patch, and JSONPATCH a JSON patch.
    pub fn call(&self, method: &str, path: &str, body: &Value) -> (u16, Value) {
        let target = Target::parse(&path.parse().unwrap());
        let reply = self.0.lock().unwrap().call(method, &target, body.clone());
        if method != "GET" {
            clock::sleep(WRITE_TIME);
        }
        reply
    }

    pub fn hide_from_watches(&self, field: &'static str) {
        self.0.lock().unwrap().hidden_from_watches = Some(field);
    }

    /// Watches bring each change this much later. At first it is about as long as a reply takes.
    pub fn set_watch_delay(&self, delay: Duration) {
        self.0.lock().unwrap().watch_delay = delay;
    }

    /// Makes a change that no watch brings, so that only a new list can show it.
    pub fn patch_unseen(&self, path: &str, patch: Value) {
        let mut server = self.0.lock().unwrap();
        server.compact();
        let target = Target::parse(&path.parse().unwrap());
        assert_eq!(server.call("PATCH", &target, patch).0, 200);
        server.compact();
    }

    pub fn client(&self, killed: CancellationToken) -> kube::Client {
        let cluster = self.clone();
        let serve = move |request| unless_killed(killed.clone(), cluster.clone().serve(request));
        kube::Client::new(tower::service_fn(serve), "default")
    }

    async fn serve(
        self,
        request: http::Request<kube::client::Body>,
    ) -> Result<http::Response<Body>, Infallible> {
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).map_or("", |it| it.to_str().unwrap());
        let target = Target {
            wants_metadata: header("accept").contains("PartialObjectMetadata"),
            ..Target::parse(&head.uri)
        };
        sleep(LATENCY).await;
        if target.query.contains_key("watch") {
            return Ok(http::Response::new(self.watch(target)));
        }
        let method = match header("content-type") {
            "application/json-patch+json" => "JSONPATCH",
            "application/apply-patch+yaml" => "APPLY",
            _ => head.method.as_str(),
        };
        let body = serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default();
        let (code, reply) = self.0.lock().unwrap().call(method, &target, body);
        sleep(LATENCY).await;
        let response = http::Response::builder().status(code);
        Ok(response.body(reply.to_string().into()).unwrap())
    }

    fn watch(&self, target: Target) -> Body {
        let version: usize = target.query["resourceVersion"].parse().unwrap();
        if version < self.0.lock().unwrap().oldest_version {
            let status = json!({"kind": "Status", "status": "Failure", "code": 410, "reason": "Expired", "message": "too old"});
            return format!("{}\n", json!({"type": "ERROR", "object": status})).into();
        }
        let mut changes = self.0.lock().unwrap().watch(target.clone());
        let end = sleep(Duration::from_secs(
            target.query["timeoutSeconds"].parse().unwrap(),
        ));
        let changes = futures::stream::poll_fn(move |context| changes.poll_recv(context));
        let lines = changes.then(move |change| {
            let event = json!({"type": change.r#type, "object": target.shown(&change.object)});
            async move {
                sleep(LATENCY).await;
                sleep(
                    Duration::try_from(change.due.duration_since(clock::now())).unwrap_or_default(),
                )
                .await;
                Ok::<_, Infallible>(format!("{event}\n"))
            }
        });
        Body::from_stream(lines.take_until(end))
    }
}
