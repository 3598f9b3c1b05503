//! `deop run`: the watches, the queue, the Lease and the workers that carry out what the lifecycle decides.

mod audit;
mod backlog;
mod backoff;
mod checks;
mod events;
mod history;
mod last_read;
mod lease;
mod listed;
mod locks;
mod metrics;
mod objects;
mod patrol;
mod queue;
mod reconcile;
mod store;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::google::{self, Google};
use crate::model::resource::kind::Kind;
use crate::reconcile::lifecycle::{self, ProjectAccesses, View};
pub use lease::LeaseName;

/// Shorter than Kubernetes' default grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

pub struct Settings {
    pub kinds: Vec<&'static Kind>,
    /// Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Option<String>,
    pub interval: Duration,
    pub concurrency: usize,
    pub max_unverified: usize,
    pub require_project_access: bool,
    pub guardrails: GuardrailDuty,
    pub audit_subscriptions: Vec<String>,
    pub reads_secrets: bool,
    pub lease: Option<LeaseName>,
    pub lifecycle: lifecycle::Settings,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum GuardrailDuty {
    /// Obey them, keep their floor under every assistant, and write their status
    Patrol,
    /// Only apply them to this shard's objects
    Obey,
    /// Don't read them
    Ignore,
}

/// What all passes share.
struct Operator {
    settings: Settings,
    kube: kube::Client,
    google: Arc<Google>,
    store: store::Store,
    locks: locks::Locks,
    checks: checks::Runs,
    patrols: patrol::Patrols,
    events: events::Events,
    history: history::HistoryWriter,
    metrics: Arc<metrics::Metrics>,
    /// Every watch has listed its objects, or is in a forbidden namespace.
    ready: AtomicBool,
    stop: CancellationToken,
}

impl Operator {
    /// Shows the lifecycle the cluster as it is right now.
    fn look<T>(&self, decide: impl FnOnce(View) -> T) -> T {
        decide(View {
            cache: &self.store.read().cache,
            projects: &self.google.projects(),
            settings: &self.settings.lifecycle,
            now: k8s_openapi::jiff::Timestamp::now(),
        })
    }
}

/// Runs until `stop`, then lets the writes in progress finish.
pub async fn run(
    settings: Settings,
    google: google::Settings,
    kube: kube::Client,
    listener: Option<TcpListener>,
    stop: CancellationToken,
) -> Result<(), String> {
    let metrics = Arc::new(metrics::Metrics::new());
    let fence = Arc::new(google::Fence::default());
    let queue = queue::Queue::new(settings.concurrency, google.rate_limit > 0.0);
    let google = google::Settings {
        fence: settings.lease.as_ref().map(|_| fence.clone()),
        meter: Some(metrics.clone()),
        ..google
    };
    let operator = Arc::new(Operator {
        google: Google::new(google).map_err(|error| error.to_string())?,
        store: store::Store::new(
            queue,
            settings.max_unverified,
            settings
                .require_project_access
                .then(ProjectAccesses::default),
        ),
        locks: locks::Locks::default(),
        checks: checks::Runs::default(),
        patrols: patrol::Patrols::default(),
        events: events::Events::start(kube.clone()),
        history: history::HistoryWriter::start(kube.clone()),
        ready: AtomicBool::new(false),
        settings,
        kube,
        metrics,
        stop: stop.clone(),
    });

    // None of these tasks should end. If one does, the process exits rather than run half blind.
    let mut services = JoinSet::new();
    if let Some(listener) = listener {
        services.spawn(metrics::serve(listener, operator.clone()));
    }
    let listed = watch::start(&operator, &mut services);
    let lead = async {
        let mut lease = operator
            .settings
            .lease
            .clone()
            .map(|name| lease::Lease::new(operator.kube.clone(), name, fence));
        let start = async {
            listed.await;
            operator.ready.store(true, Ordering::Relaxed);
            if let Some(lease) = &mut lease {
                lease.acquire().await;
            }
        };
        stop.run_until_cancelled(start).await;
        let Some(lease) = &mut lease else {
            return work(&operator).await;
        };
        let result = tokio::select! {
            result = work(&operator) => result,
            lost = lease.keep(), if !stop.is_cancelled() => return Err(lost),
        };
        // After an unfinished drain a write may still be on its way, so the lease must run out instead.
        if result.is_ok() {
            lease.release().await;
        }
        result
    };
    let result = tokio::select! {
        result = lead => result,
        ended = services.join_next() => Err(format!("a watch or the metrics server stopped: {ended:?}")),
    };
    tokio::join!(operator.events.flush(), operator.history.flush());
    result
}

async fn work(operator: &Arc<Operator>) -> Result<(), String> {
    if operator.stop.is_cancelled() {
        return Ok(());
    }
    tracing::info!(
        objects = operator.store.activate(operator.settings.interval),
        "reconciling"
    );
    let mut reconciles = JoinSet::new();
    let mut beside = Box::pin(futures::future::join3(
        audit::listen(operator),
        patrol::run(operator),
        history::expire(operator),
    ));
    loop {
        tokio::select! {
            biased;
            () = operator.stop.cancelled() => break,
            _ = &mut beside => unreachable!("the audit log and the patrols never end"),
            Some(_) = reconciles.join_next() => {}
            key = operator.store.queue.next() => drop(reconciles.spawn(reconcile::run(operator.clone(), key))),
        }
    }
    // A patrol may hold a lock that a pass waits for.
    drop(beside);
    tracing::info!(reconciles = reconciles.len(), "draining");
    let drained = tokio::time::timeout(DRAIN_TIMEOUT, reconciles.join_all()).await;
    drained
        .map(drop)
        .map_err(|_| "stopped with calls unanswered; the next start finishes them".into())
}
