//! Raising one assistant to the floor. It takes the lock that a pass takes, and decides on a fresh read.

use k8s_openapi::jiff::Timestamp;

use crate::google::Client;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::operator::Operator;
use crate::operator::audit::with_authors;
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::guardrail::Repair;
use crate::reconcile::history::{Cause, Entry};
use crate::reconcile::lifecycle::EventReason;

pub fn needed(operator: &Operator, kind: &'static Kind, live: &Live) -> Option<Repair> {
    operator.look(|view| {
        let policy = view
            .cache
            .guardrails
            .in_force(live.name.project(), view.projects);
        policy.repair(kind, live, &view.settings.wiring)
    })
}

/// Gives the assistant as it is afterwards; `None` if it is gone.
pub async fn raise(
    operator: &Operator,
    google: &Client,
    name: &ResourceName,
    authors: Option<String>,
) -> Result<Option<Live>, Condition> {
    let kind = kinds::assistants();
    let _lock = operator.locks.acquire(name, &operator.google).await;
    let live = match google.get(&kind.get_request(name)).await {
        Err(error) if error.is("NOT_FOUND") => return Ok(None),
        read => read?,
    };
    for project in needed(operator, kind, &live)
        .into_iter()
        .flat_map(|repair| repair.unsure)
    {
        // If it fails, the write that follows is at worst needless.
        drop(google.look_up(&project).await);
    }
    let Some(repair) = needed(operator, kind, &live) else {
        return Ok(Some(live));
    };
    let is_still_wanted =
        || needed(operator, kind, &live).is_some_and(|now| now.request == repair.request);
    let written = google.write(&repair.request, &is_still_wanted).await;
    let after = google.get(&kind.get_request(name)).await?;
    if needed(operator, kind, &after).is_some() {
        written?;
        return Err(Reason::NotConverging.because("Google accepts the floor, but doesn't keep it."));
    }
    if !written.is_err_and(|error| error.surely_had_no_effect()) {
        tell(operator, &live, &repair, authors);
    }
    Ok(Some(after))
}

/// Each guardrail that the assistant fell short of gets an Event, and a record of the values that were overwritten.
fn tell(operator: &Operator, before: &Live, repair: &Repair, authors: Option<String>) {
    let guardrails = operator.scheduler.read().cache.guardrails.clone();
    let projects = operator.google.projects().clone();
    let breaches = guardrails
        .in_force(before.name.project(), &projects)
        .inspect(kinds::assistants(), before);
    operator
        .metrics
        .count_event(GUARDRAIL, EventReason::DriftCorrected);
    for guardrail in guardrails.all() {
        let is_its_own = |path: &str| {
            breaches
                .iter()
                .any(|it| it.guardrail == guardrail.name && it.field == format!("assistant.{path}"))
        };
        let fields: Vec<_> = repair
            .changes
            .iter()
            .filter(|it| is_its_own(&it.field.path))
            .map(FieldChange::of)
            .collect();
        if fields.is_empty() {
            continue;
        }
        let paths: Vec<_> = fields.iter().map(|field| field.path.as_str()).collect();
        let message = format!(
            "Raised {} of {} to the floor (update mask {}).",
            paths.join(", "),
            before.name,
            repair.patch.mask.join(",")
        );
        let event = EventReason::DriftCorrected.says(with_authors(&message, authors.as_deref()));
        let span = tracing::error_span!("patrol", kind = GUARDRAIL, object = guardrail.name);
        span.in_scope(|| {
            operator
                .events
                .tell(&guardrail.key(), &guardrail.uid, &event)
        });
        let entry = Entry {
            time: format!("{:.3}", Timestamp::now()),
            cause: Cause::DriftRepair,
            fields,
            actor: authors.clone(),
            confirmed: true,
            spec: None,
            resource: Some(before.name.to_string()),
        };
        operator.history.add_repair(guardrail, entry);
    }
}
