//! `/metrics`, `/healthz` and `/readyz`. No label holds a project, namespace or name.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::routing::get;
use k8s_openapi::jiff::Timestamp;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::net::TcpListener;

use super::{GuardrailDuty, Operator};
use crate::google::Meter;
use crate::model::api::guardrail::{Action, GUARDRAIL};
use crate::model::api::{Phase, Reason, State};
use crate::model::resource::Kind;
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::{CachedObject, EventReason, import};

const STUCK_AFTER_SECONDS: i64 = 300;

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

/// Declares each metric once. The field's name is the metric's, after `deop_`, and its comment is the help text.
macro_rules! metrics {
    ($(#[doc = $help:literal] $visible:vis $name:ident: $type:ty = $new:expr,)+) => {
        pub struct Metrics {
            registry: Registry,
            $($visible $name: $type,)+
        }

        impl Metrics {
            pub fn new() -> Self {
                let mut registry = Registry::with_prefix("deop");
                $(
                    let $name: $type = $new;
                    registry.register(stringify!($name), $help.trim(), $name.clone());
                )+
                Self { registry, $($name,)+ }
            }
        }
    };
}

metrics! {
    /// Reconciles of an object, by the reason they ended with
    reconciles: Labelled<Counter> = Family::default(),
    /// Time for one reconcile
    reconcile_duration_seconds: Labelled<Histogram> = Family::new_with_constructor(seconds),
    /// Calls to Google, by HTTP status; none if there was no reply
    google_requests: Labelled<Counter> = Family::default(),
    /// Time until Google's reply begins
    google_request_duration_seconds: Labelled<Histogram> = Family::new_with_constructor(seconds),
    /// Time that a call waited for --rate-limit
    rate_limit_wait_seconds: Histogram = seconds(),
    /// Patches that undid a change made in Google
    drift_corrections: Labelled<Counter> = Family::default(),
    /// Verdicts of spec.verify
    verifications: Labelled<Counter> = Family::default(),
    /// Changes undone after failing their checks
    rollbacks: Labelled<Counter> = Family::default(),
    /// Objects by state; zero on a standby
    objects: Labelled<Gauge> = Family::default(),
    /// Objects whose deletion has waited over five minutes
    stuck_deletions: Labelled<Gauge> = Family::default(),
    /// Objects whose checks fail on the live app, with no change left to roll back
    checks_failing: Labelled<Gauge> = Family::default(),
    /// DocumentImports that have failed and need a person
    imports_failed: Gauge = Gauge::default(),
    /// DocumentImports whose import has not ended long after it was due
    imports_overdue: Gauge = Gauge::default(),
    /// How long the oldest freeze has lasted; 0 if there is none
    freeze_age_seconds: Gauge = Gauge::default(),
    /// 1 on the replica that reconciles
    leader: Gauge = Gauge::default(),
    /// Watched namespaces that the operator may not list, and so does not reconcile
    forbidden_namespaces: Gauge = Gauge::default(),
    /// Ways in which resources are out of line, by the guardrail's action
    guardrail_violations: Labelled<Gauge> = Family::default(),
    /// Messages from --audit-subscription, by whether they concerned anything
    audit_entries: Labelled<Counter> = Family::default(),
    /// Audit subscriptions whose last pull failed
    pub audit_subscriptions_broken: Gauge = Gauge::default(),
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.01, 2.5, 10))
}

/// The member of a family that has these labels. It is made on first use.
fn with<M: Clone>(family: &Labelled<M>, labels: &[(&'static str, &str)]) -> M {
    let labels = labels
        .iter()
        .map(|(name, value)| (*name, value.to_string()));
    family.get_or_create(&labels.collect()).clone()
}

impl Metrics {
    pub fn reconciled(&self, kind: &Kind, reason: Reason, took: Duration) {
        let kind = ("kind", kind.name);
        with(&self.reconciles, &[kind, ("reason", &reason.to_string())]).inc();
        with(&self.reconcile_duration_seconds, &[kind]).observe(took.as_secs_f64());
    }

    pub fn count_event(&self, kind: &str, reason: EventReason) {
        let kind = ("kind", kind);
        let verdicts = |result| with(&self.verifications, &[kind, ("result", result)]);
        let counter = match reason {
            EventReason::DriftCorrected => with(&self.drift_corrections, &[kind]),
            EventReason::RolledBack => with(&self.rollbacks, &[kind]),
            EventReason::Verified | EventReason::PreflightPassed => verdicts("passed"),
            EventReason::ChecksFailed
            | EventReason::PreflightFailed
            | EventReason::ChecksDegraded => verdicts("failed"),
            _ => return,
        };
        counter.inc();
    }

    pub fn count_audit_entry(&self, was_used: bool) {
        let result = if was_used { "used" } else { "ignored" };
        with(&self.audit_entries, &[("result", result)]).inc();
    }

    fn count_states(&self, kind: &str, reasons: impl Iterator<Item = Option<Reason>>) {
        let states = Vec::from_iter(reasons.map(|it| it.map_or(State::Reconciling, Reason::state)));
        for state in State::ALL {
            let labels = [("kind", kind), ("state", &state.to_string())];
            let count = states.iter().filter(|it| **it == state).count();
            with(&self.objects, &labels).set(count as i64);
        }
    }

    fn count_guardrails(&self, guardrails: &[Arc<Guardrail>]) {
        for action in [Action::Enforce, Action::Audit] {
            let alike = guardrails.iter().filter(|it| it.action == action);
            let count = alike.map(|it| it.status.violation_count as i64).sum();
            let label = ("action", &*action.to_string());
            with(&self.guardrail_violations, &[label]).set(count);
        }
        self.count_states(GUARDRAIL, guardrails.iter().map(|it| it.reason()));
    }

    fn count_imports(&self, imports: &[&CachedObject], now: Timestamp) {
        let has_failed = |it: &&&CachedObject| it.reason.map(Reason::state) == Some(State::Stalled);
        self.imports_failed
            .set(imports.iter().filter(has_failed).count() as i64);
        let overdue = imports.iter().filter(|it| import::is_overdue(it, now));
        self.imports_overdue.set(overdue.count() as i64);
    }

    fn count_objects(&self, operator: &Operator) {
        let scheduler = operator.scheduler.read();
        self.leader.set(scheduler.active.into());
        let forbidden = scheduler.forbidden_namespaces();
        self.forbidden_namespaces.set(forbidden as i64);
        let scans = scheduler.active && operator.settings.guardrails == GuardrailDuty::Scan;
        let guardrails = scheduler.cache.guardrails.all();
        self.count_guardrails(if scans { guardrails } else { &[] });
        let imports = scheduler
            .cache
            .all()
            .filter(|it| scheduler.active && it.kind.is_import());
        self.count_imports(&Vec::from_iter(imports), operator.now());
        let now = operator.now().as_second();
        let freezes = scheduler.cache.all().filter_map(|it| it.freeze.as_ref());
        let oldest = freezes.map(|it| it.time).min().filter(|_| scheduler.active);
        self.freeze_age_seconds
            .set(oldest.map_or(0, |it| now - it.timestamp().as_second()));
        for kind in operator.settings.kinds.iter().map(|kind| kind.name) {
            let all = scheduler.cache.all();
            let objects = Vec::from_iter(all.filter(|it| scheduler.active && it.kind.name == kind));
            self.count_states(kind, objects.iter().map(|it| it.reason));
            let failing = objects
                .iter()
                .filter(|it| it.rollout.phase == Some(Phase::Failed));
            with(&self.checks_failing, &[("kind", kind)]).set(failing.count() as i64);
            let held = objects.iter().filter(|it| it.object.has_finalizer());
            let deletions = held.filter_map(|it| it.object.deleted_at());
            let stuck = deletions.filter(|time| now - time.as_second() > STUCK_AFTER_SECONDS);
            with(&self.stuck_deletions, &[("kind", kind)]).set(stuck.count() as i64);
            // A counter must be seen at zero for its first rise to count in Prometheus.
            with(&self.drift_corrections, &[("kind", kind)]);
            with(&self.rollbacks, &[("kind", kind)]);
        }
        with(&self.drift_corrections, &[("kind", GUARDRAIL)]);
        with(&self.audit_entries, &[("result", "used")]);
        with(&self.audit_entries, &[("result", "ignored")]);
    }
}

impl Meter for Metrics {
    fn called(&self, service: &str, method: &str, code: Option<u16>, took: Duration) {
        let (service, method) = (("service", service), ("method", method));
        with(&self.google_request_duration_seconds, &[service, method]).observe(took.as_secs_f64());
        let code = code.map_or("none".into(), |code| code.to_string());
        with(&self.google_requests, &[service, method, ("code", &code)]).inc();
    }

    fn waited(&self, time: Duration) {
        self.rate_limit_wait_seconds.observe(time.as_secs_f64());
    }
}

/// One forbidden namespace must not stop a rollout of the operator that serves the others.
fn why_not_ready(operator: &Operator) -> Option<&'static str> {
    if !operator.ready.load(Ordering::Relaxed) {
        return Some("the watches have not listed yet; see the log\n");
    }
    let forbidden = operator.scheduler.read().forbidden_namespaces();
    (forbidden > 0 && forbidden == operator.settings.namespaces.len())
        .then_some("every watched namespace is forbidden; see the log\n")
}

pub async fn serve(listener: TcpListener, operator: Arc<Operator>) {
    let metrics = async |Shared(operator): Shared<Arc<Operator>>| {
        operator.metrics.count_objects(&operator);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &operator.metrics.registry)
            .expect("a String takes any text");
        let format = "application/openmetrics-text; version=1.0.0; charset=utf-8";
        ([(header::CONTENT_TYPE, format)], text)
    };
    let ready = async |Shared(operator): Shared<Arc<Operator>>| match why_not_ready(&operator) {
        None => (StatusCode::OK, "ok\n"),
        Some(why) => (StatusCode::SERVICE_UNAVAILABLE, why),
    };
    let routes = Router::new()
        .route("/metrics", get(metrics))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready));
    if let Err(error) = axum::serve(listener, routes.with_state(operator)).await {
        tracing::error!("the metrics server failed: {error}");
    }
}
