//! HTTP: the request log, faults, the framing of streams, and the control API under `/emulator`.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::{get, patch, put};
use axum::{Json, Router};
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::error::Refusal;
use super::faults::{self, Fault, Hold};
use super::{Answered, Reply, Request, Settings, World, fingerprint};

const LOG_CAPACITY: usize = 200_000;
const PULL_WAIT: Duration = Duration::from_secs(2);
const MAX_BODY: usize = 16 << 20;
const JSON_TYPE: &str = "application/json; charset=UTF-8";

struct Server {
    world: Mutex<World>,
    faults: Mutex<Vec<Fault>>,
    /// The calls that were dropped from the log's start, and the rest as JSON.
    log: Mutex<(usize, std::collections::VecDeque<String>)>,
    released: Notify,
    started: Instant,
}

type Shared = State<Arc<Server>>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Since {
    since: usize,
}

#[derive(Deserialize)]
struct Only {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Copies {
    count: Option<usize>,
}

/// `clock` gives the times that resources show. Delays go by tokio's clock.
pub fn routes(settings: Settings, clock: fn() -> Timestamp) -> Router {
    let (faults, log, released) = Default::default();
    let server = Server {
        world: Mutex::new(World::new(settings, clock)),
        faults,
        log,
        released,
        started: Instant::now(),
    };
    let read_log = async |State(server): Shared, Query(Since { since }): Query<Since>| {
        let (dropped, entries) = &*server.log.lock().unwrap();
        let entries: Vec<_> = entries
            .iter()
            .skip(since.saturating_sub(*dropped))
            .map(String::as_str)
            .collect();
        (
            [(header::CONTENT_TYPE, JSON_TYPE)],
            format!("[{}]", entries.join(",\n")),
        )
    };
    let read_state = async |State(server): Shared, Query(Only { name }): Query<Only>| {
        let mut world = server.world.lock().unwrap();
        world.finish_operations();
        Json(masked(match name {
            Some(name) => json!(world.resources.get(&World::spelled_by_number(&name))),
            None => json!(world.resources),
        }))
    };
    let load_state = async |State(server): Shared, body: Bytes| {
        let resources = serde_json::from_slice(&body).map_err(bad_request);
        resources.map(|loaded| {
            let World {
                resources,
                branches,
                ..
            } = &mut *server.world.lock().unwrap();
            *resources = loaded;
            branches.retain(|store, _| resources.contains_key(store));
        })
    };
    let read_faults = async |State(server): Shared| Json(server.faults.lock().unwrap().clone());
    let add_fault = async |State(server): Shared, body: Bytes| {
        serde_json::from_slice(&body)
            .map(|fault| server.faults.lock().unwrap().push(fault))
            .map_err(bad_request)
    };
    let clear_faults = async |State(server): Shared| {
        server.faults.lock().unwrap().clear();
        server.released.notify_waiters();
    };
    let read_settings =
        async |State(server): Shared| Json(server.world.lock().unwrap().settings.clone());
    let user_info = get(async |State(server): Shared| {
        Json(json!({"email": server.world.lock().unwrap().settings.caller}))
    });
    Router::new()
        .route("/emulator/log", get(read_log))
        .route("/emulator/state", get(read_state).put(load_state))
        .route(
            "/emulator/faults",
            get(read_faults).post(add_fault).delete(clear_faults),
        )
        .route(
            "/emulator/settings",
            get(read_settings).patch(change_settings),
        )
        .merge(source_routes())
        .route("/v1/userinfo", user_info.clone())
        .route("/openidconnect.googleapis.com/v1/userinfo", user_info)
        .fallback(google)
        .layer(DefaultBodyLimit::max(MAX_BODY))
        .with_state(Arc::new(server))
}

/// Fills and empties buckets and tables.
fn source_routes() -> Router<Arc<Server>> {
    type Name = Path<String>;
    let put_files =
        async |State(server): Shared, Path(name): Name, Query(Copies { count }), body: Bytes| {
            let sources = &mut server.world.lock().unwrap().sources;
            let files = serde_json::from_slice(&body).map_err(bad_request);
            files.map(|files| sources.put_files(&name, &files, count))
        };
    let put_table =
        async |State(server): Shared, Path(name): Name, Query(Copies { count }), body: Bytes| {
            let sources = &mut server.world.lock().unwrap().sources;
            let rows = serde_json::from_slice::<Vec<_>>(&body).map_err(bad_request);
            rows.map(|rows| sources.put_table(&name, &rows, count))
        };
    let remove_bucket = async |State(server): Shared, Path(name): Name| {
        server.world.lock().unwrap().sources.remove_bucket(&name);
    };
    let remove_table = async |State(server): Shared, Path(name): Name| {
        server.world.lock().unwrap().sources.remove_table(&name);
    };
    Router::new()
        .route(
            "/emulator/buckets/{name}",
            patch(put_files).delete(remove_bucket),
        )
        .route(
            "/emulator/tables/{name}",
            put(put_table).delete(remove_table),
        )
}

fn bad_request(error: serde_json::Error) -> (StatusCode, String) {
    (StatusCode::BAD_REQUEST, format!("{error}\n"))
}

async fn change_settings(State(server): Shared, body: Bytes) -> Result<(), (StatusCode, String)> {
    let mut world = server.world.lock().unwrap();
    // What was due ends by the old settings.
    world.finish_imports();
    let mut settings = json!(world.settings);
    for (name, value) in
        serde_json::from_slice::<serde_json::Map<_, _>>(&body).map_err(bad_request)?
    {
        settings[name] = value;
    }
    let old_seed = world.settings.noise_seed;
    world.settings = serde_json::from_value(settings).map_err(bad_request)?;
    if world.settings.noise_seed != old_seed {
        world.dice = fastrand::Rng::with_seed(world.settings.noise_seed);
    }
    world.schema = super::schema::Schema::new(&world.settings);
    Ok(())
}

fn hidden(secret: &str) -> String {
    format!("sha256:{:016x}", fingerprint(secret))
}

fn masked(mut value: Value) -> Value {
    for (field, inner) in value.as_object_mut().into_iter().flatten() {
        *inner = if inner.is_string()
            && ["secret", "token", "password"]
                .iter()
                .any(|end| field.to_lowercase().ends_with(end))
        {
            hidden(super::text(inner)).into()
        } else {
            masked(inner.take())
        };
    }
    value
}

impl Server {
    /// A pull waits a while for something to give.
    async fn await_messages(&self, subscription: &str) {
        let start = Instant::now();
        let has_none = || {
            self.world
                .lock()
                .unwrap()
                .topic
                .due(subscription)
                .next()
                .is_none()
        };
        while has_none() && start.elapsed() < PULL_WAIT {
            pause(10).await;
        }
    }

    /// `status` is `None` for a call that is held before its effect.
    fn record(&self, request: &Request, body: Option<Value>, status: Option<u16>, faulted: bool) {
        let (dropped, entries) = &mut *self.log.lock().unwrap();
        let entry = json!({
            "index": *dropped + entries.len(),
            "timeMs": self.started.elapsed().as_millis() as u64,
            "method": request.method,
            "host": request.host,
            "path": request.full_path(),
            "query": request.query,
            "body": body.map(masked),
            "status": status,
            "fault": faulted,
            "user": request.user,
            "token": request.token.as_deref().map(hidden),
            "quotaProject": request.quota_project,
        });
        entries.push_back(entry.to_string());
        if entries.len() > LOG_CAPACITY {
            entries.pop_front();
            *dropped += 1;
        }
    }
}

async fn google(State(server): Shared, parts: Parts, body: Bytes) -> Response {
    let Some(mut request) = Request::parse(&parts, &body) else {
        return refused(Refusal::no_route());
    };
    let sent = request.body.clone().filter(|_| !body.is_empty());
    let (released, mut fault, mut latency) = (server.released.notified(), None, 0);
    if request.user.is_none() {
        fault = faults::strike(&mut server.faults.lock().unwrap(), &request);
        latency = server.world.lock().unwrap().settings.latency_ms;
    }
    let (faulted, fault) = (fault.is_some(), fault.unwrap_or_default());
    let mut released = Some(released);
    if let Some(released) = released.take_if(|_| fault.hold == Some(Hold::Before)) {
        server.record(&request, sent.clone(), None, true);
        released.await;
    }
    if request.verb.as_deref() == Some("pull") && !faulted {
        server.await_messages(&request.path).await;
    }
    pause(latency + fault.delay_ms).await;
    fault.spoil(&mut request);
    let mut refusal = fault.refusal(&request);
    let (answered, chunking) = {
        let mut world = server.world.lock().unwrap();
        world.operations.next_failure = fault.operation_failure();
        let mut answered = refusal
            .take_if(|_| !fault.after_effect && !fault.break_stream)
            .map_or_else(|| world.handle(&request), Err);
        if let (Ok(Reply::Json(value, Some(message))), true) = (
            &mut answered,
            request.parameter("alt").contains("enum-encoding=int"),
        ) {
            world.schema.number_enums(message, value);
        }
        if let (Ok(Reply::Json(page, _)), true) = (&mut answered, fault.endless_pages) {
            page["nextPageToken"] = json!(world.next_id());
        }
        (
            refusal
                .take_if(|_| fault.after_effect)
                .map_or(answered, Err),
            (world.settings.chunk_bytes, world.settings.chunk_delay_ms),
        )
    };
    server.record(
        &request,
        sent,
        Some(
            answered
                .as_ref()
                .map_or_else(|refusal| refusal.code, |_| 200),
        ),
        faulted,
    );
    if request.is_a_question() && request.user.is_none() && answered.is_ok() {
        let answer_ms = server.world.lock().unwrap().settings.answer_ms;
        pause(answer_ms).await;
    }
    if let Some(released) = released.filter(|_| fault.hold == Some(Hold::After)) {
        released.await;
    }
    if fault.lose_reply {
        return Body::from_stream(futures::stream::iter([Err::<Bytes, _>(
            "the reply is lost",
        )]))
        .into_response();
    }
    respond(
        answered,
        &request,
        fault.break_stream.then_some(refusal),
        chunking,
    )
}

async fn pause(millis: u64) {
    if millis > 0 {
        tokio::time::sleep(Duration::from_millis(millis)).await;
    }
}

fn refused(Refusal { code, body }: Refusal) -> Response {
    let code = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    match body {
        Value::Null => (code, Html("<title>Error 404 (Not Found)</title>")).into_response(),
        body => (
            code,
            [(header::CONTENT_TYPE, JSON_TYPE)],
            format!("{body:#}\n"),
        )
            .into_response(),
    }
}

/// `broken` ends a stream early: in the error that it holds, or else in the middle.
fn respond(
    answered: Answered,
    request: &Request,
    broken: Option<Option<Refusal>>,
    (chunk_bytes, delay): (usize, u64),
) -> Response {
    let is_sse = request.parameter("alt") == "sse";
    let mut pieces = match answered {
        Err(Refusal { code, body })
            if !body.is_null()
                && request
                    .verb
                    .as_ref()
                    .is_some_and(|verb| verb.starts_with("stream")) =>
        {
            return refused(Refusal {
                code,
                body: json!([body]),
            });
        }
        Err(refusal) => return refused(refusal),
        Ok(Reply::Json(value, _)) => {
            return ([(header::CONTENT_TYPE, JSON_TYPE)], format!("{value:#}\n")).into_response();
        }
        Ok(Reply::Bare(pieces)) => pieces,
        Ok(Reply::Stream(mut elements)) => {
            if let Some((Some(error), last)) = broken.as_ref().zip(elements.last_mut()) {
                *last = error.body.clone();
            }
            let frame = |(index, element): (usize, &Value)| match (is_sse, index) {
                (true, _) => format!("data: {element}\r\n\r\n"),
                (false, 0) => format!("[{element:#}\n"),
                (false, _) => format!(",\n{element:#}\n"),
            };
            elements
                .iter()
                .enumerate()
                .map(frame)
                .chain((!is_sse).then(|| "]".into()))
                .collect()
        }
    };
    if matches!(broken, Some(None)) {
        pieces.truncate(pieces.len().saturating_sub(2));
    }
    let size = if chunk_bytes == 0 {
        usize::MAX
    } else {
        chunk_bytes
    };
    let chunks: Vec<_> = pieces
        .iter()
        .flat_map(|piece| piece.as_bytes().chunks(size))
        .map(Bytes::copy_from_slice)
        .collect();
    let body = futures::stream::iter(chunks).then(move |chunk| async move {
        pause(delay).await;
        tokio::task::yield_now().await;
        Ok::<_, std::convert::Infallible>(chunk)
    });
    (
        [(
            header::CONTENT_TYPE,
            if is_sse {
                "text/event-stream"
            } else {
                JSON_TYPE
            },
        )],
        Body::from_stream(body),
    )
        .into_response()
}
