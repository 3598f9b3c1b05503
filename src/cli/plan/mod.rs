//! `deop plan`: the operator's own lifecycle, run over a set of files with nothing written.

mod assumed_status;
pub mod changed_only;
pub mod command;
mod dry_run;
mod guardrails;
mod item;
mod planned_cluster;
mod planned_google;
pub mod prior_state;
mod progress;
mod protection;
pub mod render;
mod replacements;
mod review;
mod rounds;
mod value_sources;
mod warnings;

use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;

use crate::cli::manifest::{Diagnostic, ManifestSet};
use crate::model::api::status::Origin;
use crate::model::kinds;
use crate::reconcile::diff::Wiring;
use crate::reconcile::lifecycle::{Purpose, Settings};
use assumed_status::{AssumedStatuses, Recall};
use dry_run::DryRun;
pub use item::{Effect, Item};
use planned_cluster::PlannedCluster;
pub use planned_google::PlannedGoogle;
use prior_state::PriorState;
use progress::ProgressLog;
use value_sources::{NOT_GIVEN, ValueSources};

/// The fields of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(rename = "earlierState")]
    pub prior_state: &'static str,
    pub summary: IndexMap<Effect, usize>,
    pub objects: Vec<Item>,
    /// Faults that belong to no object. While there is one, no delete is shown.
    pub errors: Vec<String>,
}

impl Plan {
    pub fn failed(&self) -> bool {
        !self.errors.is_empty() || self.summary[&Effect::Blocked] > 0
    }

    pub fn warnings(&self) -> usize {
        self.objects.iter().map(|item| item.warnings.len()).sum()
    }

    pub fn writes(&self) -> bool {
        self.objects.iter().any(|item| !item.requests.is_empty())
    }
}

/// A plan shows where things end, so nothing in it waits.
pub fn settings(wiring: &Wiring) -> Settings {
    Settings {
        wiring: wiring.clone(),
        create_grace: Some(Duration::ZERO),
        handover_grace: Duration::ZERO,
        absent_target: NOT_GIVEN,
        purpose: Purpose::Plan,
    }
}

/// Afterwards, `google` shows Google as the plan would leave it.
pub async fn plan(
    google: &PlannedGoogle<'_>,
    wiring: &Wiring,
    files: &ManifestSet,
    prior: &PriorState,
    concurrency: usize,
) -> Plan {
    let of_no_object = files
        .errors()
        .filter(|diagnostic| !is_of_a_planned_object(diagnostic));
    let errors: Vec<_> = of_no_object
        .map(ToString::to_string)
        .chain(prior.errors())
        .chain(prior.unknown_deletions(files))
        .collect();
    let gone: Vec<_> = prior
        .keys()
        .filter(|key| errors.is_empty() && !files.objects.contains_key(*key))
        .collect();
    let settings = &settings(wiring);
    let recall = |applied, origin| Recall {
        google,
        settings,
        applied,
        files,
        origin,
        concurrency,
    };
    let recall = match prior {
        PriorState::Cluster(_) => None,
        PriorState::Base(base) => Some(recall(base, Origin::Created)),
        // With nothing to go by, each object is taken to be applied already, just as it is now.
        PriorState::Unknown => Some(recall(files, Origin::Adopted)),
    };
    let to_recall = recall
        .as_ref()
        .map_or(0, |recall| recall.applied.objects.len());
    let progress = ProgressLog::new(to_recall + files.objects.len() + gone.len());
    let assumed = match recall {
        Some(recall) => recall.run(&|| progress.tick()).await,
        None => AssumedStatuses::new(),
    };
    let mut planned = PlannedCluster::new(files, &gone, prior, &assumed);
    let dry_run = DryRun::new(
        google,
        settings,
        ValueSources::Planned {
            files,
            cluster: prior.cluster(),
        },
    );
    dry_run.set_guardrails(guardrails::all(files, prior));
    dry_run.add_unchanged(files);
    if let Some(cluster) = prior.cluster() {
        dry_run.learn_secrets(cluster).await;
    }
    let traces = rounds::run_dry(&dry_run, &mut planned, concurrency, &progress).await;
    progress.bar.finish_and_clear();
    let mut objects = review::items(&dry_run, &planned, &traces, prior).await;
    replacements::mark(&mut objects, &planned, google, wiring).await;
    let places: Vec<_> = planned
        .objects
        .values()
        .filter_map(|object| object.status.name())
        .collect();
    objects.extend(guardrails::items(&dry_run, files, prior, &places).await);
    if errors.is_empty() {
        objects.extend(guardrails::removed(files, prior));
    }
    for item in objects.iter_mut().filter(|item| !item.requests.is_empty()) {
        let hidden = item.changes.iter().filter_map(warnings::hidden_text);
        item.warnings.extend(hidden);
    }
    let count = |action| {
        (
            action,
            objects.iter().filter(|item| item.action == action).count(),
        )
    };
    Plan {
        prior_state: prior.name(),
        summary: Effect::ALL.map(count).into(),
        objects,
        errors,
    }
}

fn is_of_a_planned_object(diagnostic: &Diagnostic) -> bool {
    let kind = diagnostic
        .object
        .as_ref()
        .and_then(|object| object.split(' ').next());
    kind.and_then(kinds::named).is_some()
}
