//! Writes a guardrail's status when it changes, and tells people of its repairs.

use std::time::Duration;

use kube::Api;
use serde_json::json;

use super::Scans;
use crate::cluster::in_time;
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::api::object::Object;
use crate::model::kinds::GUARDRAILS;
use crate::model::resource::name::ResourceName;
use crate::model::text::{one_line, with_causes};
use crate::operator::Operator;
use crate::operator::audit::with_authors;
use crate::operator::objects::{parameters, patch};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::guardrail::{Guardrail, Repair};
use crate::reconcile::history::{HistoryCause, HistoryEntry};
use crate::reconcile::lifecycle::EventReason;

const RETRY: Duration = Duration::from_secs(2);

/// Never ends.
pub async fn keep_current(operator: &Operator, scans: &Scans) {
    loop {
        scans.has_results.notified().await;
        let current = operator.scheduler.read().cache.guardrails.clone();
        let is_scanned = |it: &Guardrail| {
            scans
                .guardrails
                .all()
                .iter()
                .any(|own| own.version() == it.version())
        };
        for guardrail in current.all().iter().filter(|it| is_scanned(it)) {
            if let Err(error) = store(operator, scans, guardrail).await {
                tracing::warn!(
                    "The status of {} was not written: {}",
                    guardrail.key(),
                    one_line(&with_causes(&error))
                );
                tokio::time::sleep(RETRY).await;
                scans.has_results.notify_one();
            }
        }
    }
}

async fn store(operator: &Operator, scans: &Scans, guardrail: &Guardrail) -> kube::Result<()> {
    let projects = operator.google.projects().clone();
    let decided = scans.guardrails.status_of(
        guardrail,
        &scans.results.lock().unwrap(),
        &projects,
        operator.now(),
    );
    let Some((mut status, outcome)) = decided else {
        return Ok(());
    };
    status.history_namespace = Some(operator.kube.default_namespace().into());
    if status == guardrail.status {
        return Ok(());
    }
    let api = Api::<Object>::all_with(operator.kube.clone(), &GUARDRAILS.api_resource());
    let operations = vec![
        json!({"op": "test", "path": "/metadata/uid", "value": guardrail.uid}),
        json!({"op": "add", "path": "/status", "value": status}),
    ];
    in_time(api.patch_status(&guardrail.name, &parameters(), &patch(operations))).await?;
    if guardrail.reason() != Some(outcome.reason) {
        let event = EventReason::Became(outcome.reason).says(outcome.message);
        operator
            .events
            .tell(&guardrail.key(), &guardrail.uid, &event);
    }
    Ok(())
}

/// Each guardrail that the assistant fell short of gets an Event, and a record of the values that were overwritten.
pub fn tell_of_repair(
    operator: &Operator,
    name: &ResourceName,
    repair: &Repair,
    authors: Option<&str>,
) {
    let guardrails = operator.scheduler.read().cache.guardrails.clone();
    for guardrail in guardrails.all() {
        for (update, changes) in operator.look(|view| repair.made_for(guardrail, view)) {
            let fields: Vec<_> = changes.iter().map(FieldChange::of).collect();
            let paths: Vec<_> = fields.iter().map(|field| field.path.as_str()).collect();
            let message = format!(
                "Raised {} of {name} to the floor (update mask {}).",
                paths.join(", "),
                update.mask.join(",")
            );
            let event = EventReason::DriftCorrected.says(with_authors(&message, authors));
            let span = tracing::error_span!("repair", kind = GUARDRAIL, object = guardrail.name);
            span.in_scope(|| {
                operator
                    .events
                    .tell(&guardrail.key(), &guardrail.uid, &event)
            });
            operator.metrics.count_event(GUARDRAIL, event.reason);
            let entry = HistoryEntry {
                time: format!("{:.3}", operator.now()),
                cause: HistoryCause::DriftRepair,
                fields,
                actor: authors.map(String::from),
                confirmed: true,
                spec: None,
                resource: Some(name.to_string()),
            };
            operator.history.add_repair(guardrail, entry);
        }
    }
}
