//! Writes a guardrail's status when it changes, and tells people of its repairs.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::Api;
use serde_json::json;

use super::Scans;
use crate::cluster::in_time;
use crate::model::api::Object;
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::kinds::GUARDRAILS;
use crate::model::resource::ResourceName;
use crate::model::text::{one_line, with_causes};
use crate::operator::Operator;
use crate::operator::audit::with_authors;
use crate::operator::objects::{parameters, patch};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::guardrail::{Guardrail, Guardrails, Repair};
use crate::reconcile::history::{HistoryCause, HistoryEntry};
use crate::reconcile::lifecycle::{Event, EventReason, listed};

const RETRY: Duration = Duration::from_secs(2);

/// Never ends.
pub async fn keep_current(operator: &Operator, scans: &Scans, scanned: &Guardrails) {
    loop {
        scans.has_results.notified().await;
        let current = operator.scheduler.read().cache.guardrails.clone();
        for guardrail in current.all().iter().filter(|it| scanned.contains(it)) {
            if let Err(error) = store(operator, scans, guardrail).await {
                let cause = one_line(&with_causes(&error));
                tracing::warn!("The status of {} was not written: {cause}", guardrail.key());
                tokio::time::sleep(RETRY).await;
                scans.has_results.notify_one();
            }
        }
    }
}

async fn store(operator: &Operator, scans: &Scans, guardrail: &Guardrail) -> kube::Result<()> {
    let decided = operator.look(|view| guardrail.status_from(&scans.results.lock().unwrap(), view));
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
        tell(operator, guardrail, &event);
    }
    Ok(())
}

fn tell(operator: &Operator, guardrail: &Guardrail, event: &Event) {
    let _span = tracing::error_span!("scan", kind = GUARDRAIL, object = guardrail.name).entered();
    let key = guardrail.key();
    operator.events.tell(&key, &guardrail.uid, event);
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
        let changes = operator.look(|view| repair.made_for(guardrail, view));
        if changes.is_empty() {
            continue;
        }
        let paths = listed(changes.iter().map(|it| &it.field.path));
        let mask = BTreeSet::from_iter(changes.iter().map(|it| it.field.mask().join(".")));
        let mask = Vec::from_iter(mask).join(",");
        let message = format!("Raised {paths} of {name} to the floor (update mask {mask}).");
        let event = EventReason::DriftCorrected.says(with_authors(&message, authors));
        tell(operator, guardrail, &event);
        operator.metrics.count_event(GUARDRAIL, event.reason);
        let entry = HistoryEntry {
            time: format!("{:.3}", operator.now()),
            cause: HistoryCause::DriftRepair,
            fields: changes.into_iter().map(FieldChange::of).collect(),
            actor: authors.map(String::from),
            confirmed: true,
            resource: Some(name.to_string()),
            ..HistoryEntry::default()
        };
        operator.history.add_repair(guardrail, entry);
    }
}
