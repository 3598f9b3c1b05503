//! How many billed questions the checks of a planned change will ask.

use std::collections::HashMap;

use super::dry_run::{DryRun, Trace};
use super::item::{Item, PlanAction};
use super::prior_state::PriorState;
use super::rounds::Traces;
use super::{PlannedCluster, Planner};
use crate::cli::target::can_be_copied;
use crate::model::api::{Check, ObjectKey, Verify};
use crate::model::checks::csv;
use crate::reconcile::diff::references;
use crate::reconcile::lifecycle::app;

/// The fewest questions that one object's checks and suite take to pass.
#[derive(Clone, Copy, Default)]
struct Count {
    checks: u32,
    suite: u32,
    /// Whether it can be asked of a preflight copy.
    is_copied: bool,
}

impl Planner<'_> {
    pub(super) async fn count_questions(
        &self,
        items: &mut [Item],
        dry_run: &DryRun<'_>,
        planned: &PlannedCluster,
        traces: &Traces,
    ) {
        let mut counts = HashMap::new();
        for item in items {
            let traces = traces.get(&item.key).map_or(&[][..], Vec::as_slice);
            let gate = traces.last().and_then(|last| last.gate.as_ref());
            let Some(gate) = gate.filter(|_| self.is_checked(item, traces, planned)) else {
                continue;
            };
            let checkers = dry_run.with_view(|view| {
                let found = app::checkers(view.cache, view.projects, &gate.engines).into_iter();
                Vec::from_iter(found.map(|it| it.key.clone()))
            });
            for key in checkers {
                if !counts.contains_key(&key) {
                    counts.insert(key.clone(), count(dry_run, &key).await);
                }
                let Count {
                    checks,
                    suite,
                    is_copied,
                } = counts[&key];
                item.questions += checks + suite;
                // A preflight asks the copy first, and the suite of the live app beside it.
                if gate.preflights && is_copied && !item.update_mask.is_empty() {
                    item.questions += checks + 2 * suite;
                }
            }
            if item.questions > 0 {
                let count = item.questions;
                item.note(format!("Billed questions that the app's checks will ask: {count}, or more if an answer misses."));
            }
        }
    }

    /// Checks run after a write, and after an edit of the checks themselves.
    fn is_checked(&self, item: &Item, traces: &[Trace], planned: &PlannedCluster) -> bool {
        let object = &planned.objects[&item.key];
        if object.is_deleted() || item.action == PlanAction::Blocked {
            return false;
        }
        let has_new_checks = || match &self.prior {
            PriorState::Unknown => false,
            PriorState::Cluster(_) => traces.iter().any(|it| it.has_run_checks),
            PriorState::Base(base) => {
                let new = &object.manifest;
                let old = base.valid_manifest(&item.key).map(|it| &it.spec["verify"]);
                let is_edited = references::of_suite(new.kind, &new.spec).is_some_and(|it| {
                    let source = item.key.beside(it.kinds[0], &it.name);
                    let text = |source| it.text_in(source).ok();
                    base.value_sources.get(&source).map(text)
                        != self.files.value_sources.get(&source).map(text)
                });
                Verify::of(&new.spec).is_some() && (old != Some(&new.spec["verify"]) || is_edited)
            }
        };
        !item.requests.is_empty() || has_new_checks()
    }
}

/// A suite that can't be read counts for nothing. Its own object is blocked for that.
async fn count(dry_run: &DryRun<'_>, key: &ObjectKey) -> Count {
    let Some(cached) = dry_run.with_view(|view| view.cache.get(key).cloned()) else {
        return Count::default();
    };
    let mut spec = cached.object.spec().unwrap_or_default();
    if let Some(reference) = references::of_suite(cached.kind, &spec)
        && let [Ok(text)] = &dry_run
            .sources
            .read(key, std::slice::from_ref(&reference))
            .await[..]
    {
        reference.inline(&mut spec, text);
    }
    let Some(verify) = Verify::of(&spec) else {
        return Count::default();
    };
    let sheet = verify
        .suite
        .and_then(|it| csv::read(&it.csv?, &it.columns).ok());
    Count {
        checks: verify.checks.iter().map(Check::questions).sum(),
        suite: sheet.map_or(0, |it| it.questions()),
        is_copied: can_be_copied(cached.kind),
    }
}
