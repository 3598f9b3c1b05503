//! What the scans of a project have found, and the status that a guardrail gets from that.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::{Guardrail, Violation};
use crate::model::api::guardrail::{Action, Status};
use crate::model::api::{Condition, Reason, StatusViolation};
use crate::model::resource::{Kind, ResourceName};
use crate::model::text::one_line;
use crate::reconcile::lifecycle::View;

/// The most repairs of one assistant between two calls of `allow_repairs`. It ends a loop with another writer.
const MAX_REPAIRS: u32 = 5;
const MAX_VIOLATIONS_SHOWN: usize = 100;

#[derive(Default)]
pub struct ScanResults {
    /// When the last scan that has ended began.
    pub scanned: Option<Timestamp>,
    /// Why something may have been missed since then.
    pub failure: Option<Condition>,
    /// By name without the project, which has two spellings.
    pub resources: BTreeMap<String, Scanned>,
}

pub struct Scanned {
    pub name: ResourceName,
    kind: &'static str,
    pub violations: Vec<Violation>,
    repairs: u32,
    repaired: Option<Timestamp>,
    /// Why the last repair has not settled it.
    failure: Option<Condition>,
}

impl Scanned {
    pub fn may_repair(&self) -> bool {
        self.repairs < MAX_REPAIRS
    }

    /// The audit log reports a repair too, so one that has failed must not be tried again at once.
    pub fn note_repair(&mut self, failure: Option<Condition>, now: Timestamp) {
        let contested = "Something keeps lowering it, so the next repair waits a moment.";
        self.repairs += if failure.is_some() { MAX_REPAIRS } else { 1 };
        self.repaired = Some(now);
        self.failure =
            failure.or((!self.may_repair()).then(|| Reason::Conflict.because(contested)));
    }
}

impl ScanResults {
    pub fn of(&mut self, kind: &Kind, name: &ResourceName) -> &mut Scanned {
        let entry = self.resources.entry(name.local_path().into());
        entry.or_insert_with(|| Scanned {
            name: name.clone(),
            kind: kind.name,
            violations: Vec::new(),
            repairs: 0,
            repaired: None,
            failure: None,
        })
    }

    /// Says whether a read has failed or a repair was held back, so that the project must be scanned again.
    pub fn allow_repairs(&mut self) -> bool {
        let is_held_back = self.resources.values().any(|it| !it.may_repair());
        self.resources.values_mut().for_each(|it| it.repairs = 0);
        is_held_back || self.failure.is_some()
    }

    /// Whoever wrote to the resource before this time is not to blame for what is found next.
    pub fn settled(&self, name: &ResourceName) -> Timestamp {
        let found = self.resources.get(name.local_path());
        let repaired = found.and_then(|it| it.repaired);
        repaired.max(self.scanned).unwrap_or_default()
    }
}

impl Guardrail {
    /// Also gives its Ready condition. `None` until each of its projects has been scanned.
    pub fn status_from(
        &self,
        results: &HashMap<String, ScanResults>,
        view: View,
    ) -> Option<(Status, Condition)> {
        let mut failures = view.cache.guardrails.errors_of(self, view.projects);
        let mut violations = Vec::new();
        for project in &self.projects {
            let results = results.get(project).filter(|it| it.scanned.is_some())?;
            if let Some(cause) = &results.failure {
                let message = format!("Project {project} can't be read whole: {cause}");
                failures.push(cause.reason.because(message));
            }
            for scanned in results.resources.values() {
                let (name, all) = (&scanned.name, scanned.violations.iter());
                for violation in all.filter(|it| it.guardrail == self.name) {
                    violations.push(StatusViolation {
                        resource_name: name.to_string(),
                        kind: scanned.kind.into(),
                        field: violation.field.clone(),
                        message: one_line(&violation.message),
                    });
                    let is_repaired = self.action == Action::Enforce && violation.is_of_the_floor();
                    if let Some(cause) = scanned.failure.as_ref().filter(|_| is_repaired) {
                        let message = format!("The floor doesn't hold under {name}. {cause}");
                        failures.push(cause.reason.because(message));
                    }
                }
            }
        }
        violations.sort_by_key(|it| (it.resource_name.clone(), it.field.clone()));
        violations.dedup();
        let violation_count = violations.len();
        violations.truncate(MAX_VIOLATIONS_SHOWN);
        failures.push(summary(self.action, violation_count));
        let outcome = failures.swap_remove(0);
        let mut common = self.status.common();
        common.report(self.generation, &outcome, view.now);
        let status = Status {
            observed_generation: common.observed_generation,
            conditions: common.conditions,
            violation_count,
            violations,
            history_namespace: None,
        };
        Some((status, outcome))
    }
}

fn summary(action: Action, count: usize) -> Condition {
    match (count, action) {
        (0, _) => Reason::Synced.because("Its projects were read. Nothing is out of line."),
        (_, Action::Audit) => Reason::Synced.because(format!(
            "Its projects were read. Violations: {count}; see status.violations. With the action Audit, nothing is sent."
        )),
        (_, Action::Enforce) => Reason::PolicyViolation
            .because(format!("Violations that a person must fix: {count}; see status.violations.")),
    }
}
