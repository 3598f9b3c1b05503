//! `deop plan`: runs the operator's own lifecycle over a set of files, and writes nothing.
//!
//! Start with `Planner::plan`. It builds the cluster as it would be after an apply (`planned_cluster`), reconciles each
//! object in a dry run (`rounds`, `dry_run`) against a view of Google that remembers the writes (`planned_google`), and
//! turns each result into an item (`item`, `review`), which `render` prints.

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
mod questions;
mod read_ahead;
pub mod render;
mod replacements;
mod review;
mod rounds;
mod value_sources;
mod warnings;

use std::time::Duration;

use indexmap::IndexMap;
use serde::Serialize;
use strum::IntoEnumIterator;

use crate::cli::manifest::{Diagnostic, ManifestSet};
use crate::model::kinds;
use crate::reconcile::diff::Wiring;
use crate::reconcile::lifecycle::{Purpose, Settings};
use dry_run::DryRun;
pub use item::{Item, PlanAction};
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
    pub summary: IndexMap<PlanAction, usize>,
    /// The sum of the objects' billed questions.
    pub questions: u32,
    pub objects: Vec<Item>,
    /// Errors that belong to no object. While there is one, no delete is shown, because an object that could not be
    /// read would look deleted.
    pub errors: Vec<String>,
}

impl Plan {
    pub fn failed(&self) -> bool {
        !self.errors.is_empty() || self.summary[&PlanAction::Blocked] > 0
    }

    pub fn warnings(&self) -> usize {
        self.objects.iter().map(|item| item.warnings.len()).sum()
    }

    pub fn writes(&self) -> bool {
        self.objects.iter().any(|item| !item.requests.is_empty())
    }
}

/// What a plan is made from.
pub struct Planner<'a> {
    /// After `plan`, it shows Google as the plan would leave it.
    pub google: PlannedGoogle<'a>,
    pub settings: Settings,
    pub files: &'a ManifestSet,
    prior: PriorState,
    concurrency: usize,
}

impl<'a> Planner<'a> {
    pub fn new(
        google: PlannedGoogle<'a>,
        wiring: Wiring,
        files: &'a ManifestSet,
        prior: PriorState,
        concurrency: usize,
    ) -> Self {
        Self {
            google,
            // A plan shows the final state, so it skips every grace period.
            settings: Settings {
                wiring,
                create_grace: Some(Duration::ZERO),
                handover_grace: Duration::ZERO,
                settle: Duration::ZERO,
                time_per_question: Duration::ZERO,
                absent_target: NOT_GIVEN,
                purpose: Purpose::Plan,
            },
            files,
            prior,
            concurrency,
        }
    }

    pub async fn plan(&self) -> Plan {
        let (files, prior) = (self.files, &self.prior);
        let errors = self.input_errors();
        let mut gone = prior.keys();
        gone.retain(|key| errors.is_empty() && !files.objects.contains_key(*key));
        let to_assume = self.assumed_applied().map_or(0, |(it, _)| it.objects.len());
        let progress = ProgressLog::new(to_assume + files.objects.len() + gone.len());
        let assumed = self.assumed_statuses(&progress).await;
        let mut planned = PlannedCluster::new(files, &gone, prior, &assumed);

        let dry_run = DryRun::new(self, ValueSources::new(files, prior.cluster()));
        dry_run.set_guardrails(guardrails::all(files, prior));
        dry_run.add_unchanged(files);
        if let Some(cluster) = prior.cluster() {
            dry_run.learn_secrets(self, cluster).await;
        }
        let traces = rounds::run(&dry_run, &mut planned, self.concurrency, &progress).await;
        progress.bar.finish_and_clear();

        let mut objects = self.items(&planned, &traces).await;
        self.count_questions(&mut objects, &dry_run, &planned, &traces)
            .await;
        replacements::mark(&mut objects, &planned, self).await;
        let places = Vec::from_iter(planned.objects.values().filter_map(|it| it.status.name()));
        objects.extend(guardrails::items(&dry_run, files, prior, &places).await);
        if errors.is_empty() {
            objects.extend(guardrails::removed(files, prior));
        }
        for item in objects.iter_mut().filter(|item| !item.requests.is_empty()) {
            let hidden = item.changes.iter().filter_map(warnings::hidden_text);
            item.warnings.extend(hidden);
        }
        // To free these takes a fifth of the time after the last call, and the process is about to end.
        std::mem::forget((dry_run, planned, traces, assumed));
        let count = |action| objects.iter().filter(|it| it.action == action).count();
        Plan {
            prior_state: prior.name(),
            summary: PlanAction::iter().map(|it| (it, count(it))).collect(),
            questions: objects.iter().map(|it| it.questions).sum(),
            objects,
            errors,
        }
    }

    /// The errors that no item shows, because they are not about an object that is planned.
    fn input_errors(&self) -> Vec<String> {
        let has_no_item = |it: &&Diagnostic| {
            it.kind_and_name()
                .is_none_or(|(kind, _)| kinds::named(kind).is_none())
        };
        let errors = self.files.errors().filter(has_no_item);
        errors
            .map(ToString::to_string)
            .chain(self.prior.errors())
            .chain(self.prior.unknown_deletions(self.files))
            .collect()
    }
}
