//! `/metrics`, `/healthz` and `/readyz`. No label holds a project, namespace or name.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, header};
use axum::routing::get;
use kube::Resource;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::net::TcpListener;

use super::{GuardrailDuty, Operator};
use crate::google::Meter;
use crate::model::api::guardrail::{Action, GUARDRAIL};
use crate::model::api::{Reason, State};
use crate::model::resource::Kind;
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::EventReason;

const STUCK_AFTER_SECONDS: i64 = 300;

type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

pub struct Metrics {
    registry: Registry,
    reconciles: Labelled<Counter>,
    reconcile_time: Labelled<Histogram>,
    requests: Labelled<Counter>,
    request_time: Labelled<Histogram>,
    rate_limit_wait: Histogram,
    corrections: Labelled<Counter>,
    verifications: Labelled<Counter>,
    rollbacks: Labelled<Counter>,
    objects: Labelled<Gauge>,
    stuck_deletions: Labelled<Gauge>,
    leader: Gauge,
    forbidden_namespaces: Gauge,
    violations: Labelled<Gauge>,
    audit_entries: Labelled<Counter>,
    pub broken_subscriptions: Gauge,
}

fn seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.01, 2.5, 10))
}

fn of_kind(kind: &str, more: Option<(&'static str, String)>) -> Vec<(&'static str, String)> {
    [("kind", kind.to_owned())]
        .into_iter()
        .chain(more)
        .collect()
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("deop");
        let timer = || Labelled::<Histogram>::new_with_constructor(seconds);
        let r = &mut registry;
        Self {
            reconciles: add(
                r,
                "reconciles",
                "Reconciles of an object, by the reason they ended with",
                Family::default(),
            ),
            reconcile_time: add(
                r,
                "reconcile_duration_seconds",
                "Time for one reconcile",
                timer(),
            ),
            requests: add(
                r,
                "google_requests",
                "Calls to Google, by HTTP status; none if there was no reply",
                Family::default(),
            ),
            request_time: add(
                r,
                "google_request_duration_seconds",
                "Time until Google's reply begins",
                timer(),
            ),
            rate_limit_wait: add(
                r,
                "rate_limit_wait_seconds",
                "Time that a call waited for --rate-limit",
                seconds(),
            ),
            corrections: add(
                r,
                "drift_corrections",
                "Patches that undid a change made in Google",
                Family::default(),
            ),
            verifications: add(
                r,
                "verifications",
                "Verdicts of spec.verify",
                Family::default(),
            ),
            rollbacks: add(
                r,
                "rollbacks",
                "Changes undone after failing their checks",
                Family::default(),
            ),
            objects: add(
                r,
                "objects",
                "Objects by state; zero on a standby",
                Family::default(),
            ),
            stuck_deletions: add(
                r,
                "stuck_deletions",
                "Objects whose deletion has waited over five minutes",
                Family::default(),
            ),
            leader: add(
                r,
                "leader",
                "1 on the replica that reconciles",
                Gauge::default(),
            ),
            forbidden_namespaces: add(
                r,
                "forbidden_namespaces",
                "Watched namespaces that the operator may not list, and so does not reconcile",
                Gauge::default(),
            ),
            violations: add(
                r,
                "guardrail_violations",
                "Ways in which resources are out of line, by the guardrail's action",
                Family::default(),
            ),
            audit_entries: add(
                r,
                "audit_entries",
                "Messages from --audit-subscription, by whether they concerned anything",
                Family::default(),
            ),
            broken_subscriptions: add(
                r,
                "audit_subscriptions_broken",
                "Audit subscriptions whose last pull failed",
                Gauge::default(),
            ),
            registry,
        }
    }

    pub fn reconciled(&self, kind: &Kind, reason: Reason, took: Duration) {
        self.reconciles
            .get_or_create(&of_kind(kind.name, Some(("reason", reason.to_string()))))
            .inc();
        self.reconcile_time
            .get_or_create(&of_kind(kind.name, None))
            .observe(took.as_secs_f64());
    }

    pub fn count_event(&self, kind: &str, reason: EventReason) {
        let (counter, result) = match reason {
            EventReason::DriftCorrected => (&self.corrections, None),
            EventReason::RolledBack => (&self.rollbacks, None),
            EventReason::Verified | EventReason::PreflightPassed => {
                (&self.verifications, Some("passed"))
            }
            EventReason::ChecksFailed | EventReason::PreflightFailed => {
                (&self.verifications, Some("failed"))
            }
            _ => return,
        };
        let labels = of_kind(kind, result.map(|result| ("result", result.into())));
        counter.get_or_create(&labels).inc();
    }

    pub fn heard(&self, was_used: bool) {
        let result = if was_used { "used" } else { "ignored" };
        self.audit_entries
            .get_or_create(&vec![("result", result.into())])
            .inc();
    }

    fn count_guardrails(&self, guardrails: &[Arc<Guardrail>]) {
        for action in [Action::Enforce, Action::Audit] {
            let counts = guardrails
                .iter()
                .filter(|it| it.action == action)
                .map(|it| it.status.violation_count as i64);
            self.violations
                .get_or_create(&vec![("action", action.to_string())])
                .set(counts.sum());
        }
        for state in State::ALL {
            let count = guardrails
                .iter()
                .filter(|it| it.reason().map_or(State::Reconciling, Reason::state) == state)
                .count();
            self.objects
                .get_or_create(&of_kind(GUARDRAIL, Some(("state", state.to_string()))))
                .set(count as i64);
        }
        self.corrections
            .get_or_create(&of_kind(GUARDRAIL, None))
            .inc_by(0);
    }

    fn count_objects(&self, operator: &Operator) {
        let scheduler = operator.scheduler.read();
        let now = operator.now().as_second();
        self.leader.set(scheduler.active.into());
        self.forbidden_namespaces
            .set(scheduler.forbidden_namespaces() as i64);
        let scans = scheduler.active && operator.settings.guardrails == GuardrailDuty::Patrol;
        self.count_guardrails(if scans {
            scheduler.cache.guardrails.all()
        } else {
            &[]
        });
        for result in ["used", "ignored"] {
            self.audit_entries
                .get_or_create(&vec![("result", result.into())])
                .inc_by(0);
        }
        for kind in &operator.settings.kinds {
            let entries: Vec<_> = scheduler
                .cache
                .all()
                .filter(|entry| scheduler.active && entry.kind.name == kind.name)
                .collect();
            for state in State::ALL {
                let count = entries
                    .iter()
                    .filter(|entry| entry.reason.map_or(State::Reconciling, Reason::state) == state)
                    .count();
                self.objects
                    .get_or_create(&of_kind(kind.name, Some(("state", state.to_string()))))
                    .set(count as i64);
            }
            let held = entries.iter().filter(|entry| entry.object.has_finalizer());
            let since = held.filter_map(|entry| entry.object.meta().deletion_timestamp.as_ref());
            let stuck = since
                .filter(|time| now - time.0.as_second() > STUCK_AFTER_SECONDS)
                .count();
            self.stuck_deletions
                .get_or_create(&of_kind(kind.name, None))
                .set(stuck as i64);
            // A counter must be seen at zero for its first rise to count in Prometheus.
            for counter in [&self.corrections, &self.rollbacks] {
                counter.get_or_create(&of_kind(kind.name, None)).inc_by(0);
            }
        }
    }
}

impl Meter for Metrics {
    fn called(&self, service: &str, method: &str, code: Option<u16>, took: Duration) {
        let mut labels = vec![
            ("service", service.to_owned()),
            ("method", method.to_owned()),
        ];
        self.request_time
            .get_or_create(&labels)
            .observe(took.as_secs_f64());
        labels.push((
            "code",
            code.map_or_else(|| "none".into(), |code| code.to_string()),
        ));
        self.requests.get_or_create(&labels).inc();
    }

    fn waited(&self, time: Duration) {
        self.rate_limit_wait.observe(time.as_secs_f64());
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
        (
            [(
                header::CONTENT_TYPE,
                "application/openmetrics-text; version=1.0.0; charset=utf-8",
            )],
            text,
        )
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
