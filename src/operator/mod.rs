//! `deop run`: the tasks that carry out what `reconcile` decides. The watches fill the scheduler, the dispatcher starts
//! a reconcile for each object that is due, and the Lease says whether this replica may. The audit log, the guardrail
//! controller and history's expiry each have a task beside those. Start with `run` below, then read `reconcile.rs`.

mod audit;
mod backlog;
mod calls;
mod changes;
mod checks;
mod events;
mod guardrails;
mod history;
mod lease;
mod locks;
mod metrics;
mod objects;
mod reconcile;
mod scheduler;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::cluster::NewClient;
use crate::google::{self, Google};
use crate::model::resource::Kind;
use crate::reconcile::lifecycle::{self, View};
use crate::reconcile::schedule;
pub use lease::LeaseName;

/// Shorter than Kubernetes' default grace period.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

/// The wall clock. Timers use tokio's clock instead.
pub type Clock = fn() -> Timestamp;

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
    pub clock: Clock,
}

impl Settings {
    /// The namespaces to list in. `None` stands for all.
    fn scopes(&self) -> impl Iterator<Item = Option<&str>> {
        let named = self.namespaces.iter().map(|name| Some(name.as_str()));
        named.chain(self.namespaces.is_empty().then_some(None))
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum GuardrailDuty {
    /// Obey them, keep their floor under every assistant, and write their status
    #[value(name = "patrol")]
    Scan,
    /// Only apply them to this shard's objects
    Obey,
    /// Don't read them
    Ignore,
}

/// What all tasks share.
struct Operator {
    settings: Settings,
    kube: kube::Client,
    google: Arc<Google>,
    scheduler: scheduler::SharedScheduler,
    locks: locks::Locks,
    checks: checks::Runs,
    guardrails: guardrails::Controller,
    events: events::Events,
    history: history::HistoryWriter,
    metrics: Arc<metrics::Metrics>,
    /// Every watch has listed its objects, or is in a forbidden namespace.
    ready: AtomicBool,
    stop: CancellationToken,
}

impl Operator {
    fn now(&self) -> Timestamp {
        (self.settings.clock)()
    }

    /// Shows the lifecycle the cluster as it is right now.
    fn look<T>(&self, decide: impl FnOnce(View) -> T) -> T {
        decide(View {
            cache: &self.scheduler.read().cache,
            projects: &self.google.projects(),
            settings: &self.settings.lifecycle,
            now: self.now(),
        })
    }
}

/// Runs until `stop`, then lets the writes in progress finish.
pub async fn run(
    settings: Settings,
    google: google::Settings,
    lease_client: kube::Client,
    http2_clients: NewClient,
    listener: Option<TcpListener>,
    stop: CancellationToken,
) -> Result<(), String> {
    let metrics = Arc::new(metrics::Metrics::new());
    let fence = Arc::new(google::Fence::default());
    let scheduler = scheduler::SharedScheduler::new(schedule::Settings {
        interval: settings.interval,
        concurrency: settings.concurrency,
        is_rate_limited: google.rate_limit > 0.0,
        max_unverified: settings.max_unverified,
        require_project_access: settings.require_project_access,
    });
    let google = google::Settings {
        fence: settings.lease.as_ref().map(|_| fence.clone()),
        meter: Some(metrics.clone()),
        ..google
    };
    // The Lease has a client of its own, so that no burst of writes can hold up its renewal.
    let kube = http2_clients();
    let operator = Arc::new(Operator {
        google: Google::new(google).map_err(|error| error.to_string())?,
        scheduler,
        locks: locks::Locks::default(),
        checks: checks::Runs::default(),
        guardrails: guardrails::Controller::default(),
        events: events::Events::start(kube.clone(), settings.clock),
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
    let listed = watch::start(&operator, &http2_clients, &mut services);
    let result = tokio::select! {
        result = lead(&operator, lease_client, listed, fence) => result,
        ended = services.join_next() => Err(format!("a watch or the metrics server stopped: {ended:?}")),
    };
    tokio::join!(operator.events.flush(), operator.history.flush());
    result
}

/// Waits for the watches and for the Lease, and works for as long as it holds that.
async fn lead(
    operator: &Arc<Operator>,
    lease_client: kube::Client,
    listed: impl Future<Output = ()>,
    fence: Arc<google::Fence>,
) -> Result<(), String> {
    let name = operator.settings.lease.clone();
    let mut lease = name.map(|name| lease::Lease::new(lease_client, name, fence));
    let start = async {
        listed.await;
        operator.ready.store(true, Ordering::Relaxed);
        if let Some(lease) = &mut lease {
            lease.acquire().await;
        }
    };
    if operator.stop.run_until_cancelled(start).await.is_none() {
        return Ok(());
    }
    let Some(lease) = lease else {
        return work(operator).await;
    };
    let finished = CancellationToken::new();
    let mut holding = AbortOnDropHandle::new(tokio::spawn(lease.hold(finished.clone())));
    tokio::select! {
        // After an unfinished drain a write may still be on its way, so the Lease must run out instead.
        result = work(operator) => result?,
        lost = &mut holding => return lost.map_err(|error| error.to_string())?,
    }
    finished.cancel();
    holding.await.map_err(|error| error.to_string())?
}

/// Runs the leader's duties until the operator is told to stop.
async fn work(operator: &Arc<Operator>) -> Result<(), String> {
    let scheduler = &operator.scheduler;
    let objects = scheduler.change(|it| it.activate(scheduler.uptime()));
    tracing::info!(objects, "reconciling");
    let dispatcher = AbortOnDropHandle::new(tokio::spawn(dispatch(operator.clone())));
    let mut duties = JoinSet::new();
    for subscription in &operator.settings.audit_subscriptions {
        duties.spawn(audit::follow(operator.clone(), subscription.clone()));
    }
    duties.spawn(history::expire(operator.clone()));
    duties.spawn(guardrails::run(operator.clone()));
    if let Some(ended) = operator.stop.run_until_cancelled(duties.join_next()).await {
        return Err(format!("one of the leader's tasks stopped: {ended:?}"));
    }
    // The guardrail controller may hold a lock that a reconcile waits for.
    duties.shutdown().await;
    match tokio::time::timeout(DRAIN_TIMEOUT, dispatcher).await {
        Ok(drained) => drained.map_err(|error| error.to_string()),
        Err(_) => Err("stopped with calls unanswered; the next start finishes them".into()),
    }
}

/// Starts a reconcile for each object that is due. Once the operator is told to stop, it waits for those that run.
async fn dispatch(operator: Arc<Operator>) {
    // If this task panics, the operator must stop rather than idle.
    let _stop = operator.stop.clone().drop_guard();
    let mut reconciles = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            () = operator.stop.cancelled() => break,
            Some(_) = reconciles.join_next() => {}
            key = operator.scheduler.next() => drop(reconciles.spawn(reconcile::run(operator.clone(), key))),
        }
    }
    tracing::info!(reconciles = reconciles.len(), "draining");
    reconciles.join_all().await;
}
