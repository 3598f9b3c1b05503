//! From the beats' findings to each guardrail's status. It is written only when it changes.

use k8s_openapi::jiff::Timestamp;
use kube::Api;
use serde_json::json;

use crate::cluster::in_time;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::guardrail::{Action, Status, StatusViolation};
use crate::model::api::object::Object;
use crate::model::kinds::GUARDRAILS;
use crate::model::text::{one_line, with_causes};
use crate::operator::Operator;
use crate::operator::objects::{parameters, patch};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::EventReason;

const MAX_VIOLATIONS: usize = 100;
const RETRY: std::time::Duration = std::time::Duration::from_secs(2);

pub async fn publish(operator: &Operator) {
    let edition = *operator.patrols.edition.borrow();
    let guardrails = operator.scheduler.read().cache.guardrails.clone();
    for guardrail in guardrails.all() {
        let Some((mut violations, failure)) = findings(operator, guardrail, edition) else {
            continue;
        };
        let validation_errors = guardrails.errors_of(guardrail, &operator.google.projects());
        let error = validation_errors
            .first()
            .map(|(field, error)| error.reason.because(format!("spec.{field}: {error}.")));
        let outcome = error
            .or(failure)
            .unwrap_or_else(|| summary(guardrail, violations.len()));
        let mut common = guardrail.status.common();
        common.report(guardrail.generation, &outcome, Timestamp::now());
        let violation_count = violations.len();
        violations.truncate(MAX_VIOLATIONS);
        let status = Status {
            observed_generation: common.observed_generation,
            conditions: common.conditions,
            violation_count,
            violations,
            history_namespace: Some(operator.kube.default_namespace().into()),
        };
        if status == guardrail.status {
            continue;
        }
        if let Err(error) = store(operator, guardrail, &status).await {
            tracing::warn!(
                "The status of {} was not written: {}",
                guardrail.key(),
                one_line(&with_causes(&error))
            );
            tokio::time::sleep(RETRY).await;
            operator.patrols.has_findings.notify_one();
        } else if guardrail.reason() != Some(outcome.reason) {
            let event = EventReason::Became(outcome.reason).says(outcome.message);
            operator
                .events
                .tell(&guardrail.key(), &guardrail.uid, &event);
        }
    }
}

/// `None` until each of its projects was swept for this edition of the guardrails.
fn findings(
    operator: &Operator,
    guardrail: &Guardrail,
    edition: u64,
) -> Option<(Vec<StatusViolation>, Option<Condition>)> {
    let beats = operator.patrols.beats.lock().unwrap();
    let mut violations = Vec::new();
    let mut failure = None;
    for project in &guardrail.projects {
        let state = beats.get(project)?.state.lock().unwrap();
        state.edition.filter(|swept| *swept == edition)?;
        let unread = state.failure.as_ref().map(|cause| {
            cause
                .reason
                .because(format!("Project {project} can't be read whole: {cause}"))
        });
        failure = failure.or(unread);
        for finding in state.findings.values() {
            for (_, violation) in finding
                .violations
                .iter()
                .filter(|(name, _)| *name == guardrail.name)
            {
                let cause = finding.failure.as_ref().filter(|_| {
                    guardrail.action == Action::Enforce && violation.field.starts_with("assistant.")
                });
                let name = &violation.resource_name;
                failure = failure.or(cause.map(|cause| {
                    cause
                        .reason
                        .because(format!("The floor doesn't hold under {name}. {cause}"))
                }));
                violations.push(violation.clone());
            }
        }
    }
    violations.sort_by(|one, other| {
        (&one.resource_name, &one.field).cmp(&(&other.resource_name, &other.field))
    });
    violations.dedup();
    Some((violations, failure))
}

fn summary(guardrail: &Guardrail, violations: usize) -> Condition {
    let found = match (violations, guardrail.action) {
        (0, _) => "Nothing is out of line.".into(),
        (count, Action::Audit) => format!(
            "Violations: {count}; see status.violations. With the action Audit, nothing is sent."
        ),
        (count, Action::Enforce) => {
            return Reason::PolicyViolation.because(format!(
                "Violations that a person must fix: {count}; see status.violations."
            ));
        }
    };
    Reason::Synced.because(format!("Its projects were read. {found}"))
}

async fn store(
    operator: &Operator,
    guardrail: &Guardrail,
    status: &Status,
) -> kube::Result<Object> {
    let api = Api::<Object>::all_with(operator.kube.clone(), &GUARDRAILS.api_resource());
    let operations = vec![
        json!({"op": "test", "path": "/metadata/uid", "value": guardrail.uid}),
        json!({"op": "add", "path": "/status", "value": status}),
    ];
    in_time(api.patch_status(&guardrail.name, &parameters(), &patch(operations))).await
}
