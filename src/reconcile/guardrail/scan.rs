//! What the scans of a project have found, and the status that a guardrail gets from that.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::jiff::Timestamp;

use super::{Guardrail, Guardrails, Violation};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::guardrail::{Action, Status, StatusViolation};
use crate::model::resource::kind::Kind;
use crate::model::resource::name::ResourceName;
use crate::model::resource::projects::Projects;
use crate::model::text::one_line;

/// Of one assistant, until they are allowed again. It ends a loop with another writer.
const MAX_REPAIRS: u32 = 5;
const MAX_VIOLATIONS_SHOWN: usize = 100;

/// Resources are known by their names without the project, which Google spells in two ways.
#[derive(Default)]
pub struct ScanResults {
    /// When the last scan that has ended began.
    pub scanned: Option<Timestamp>,
    /// Why something may have been missed since then.
    pub failure: Option<Condition>,
    violations: BTreeMap<String, (&'static str, ResourceName, Vec<Violation>)>,
    repairs: HashMap<String, Repairs>,
}

#[derive(Default)]
struct Repairs {
    count: u32,
    last: Timestamp,
    failure: Option<Condition>,
}

impl ScanResults {
    pub fn record(&mut self, kind: &Kind, name: &ResourceName, violations: Vec<Violation>) {
        self.violations.remove(name.local_path());
        if !violations.is_empty() {
            self.violations.insert(
                name.local_path().into(),
                (kind.name, name.clone(), violations),
            );
        }
    }

    pub fn forget(&mut self, is_gone: impl Fn(&ResourceName) -> bool) {
        self.violations.retain(|_, (_, name, _)| !is_gone(name));
    }

    /// The audit log reports a repair too, so one that has failed must not be tried again at once.
    pub fn may_repair(&self, name: &ResourceName) -> bool {
        self.repairs
            .get(name.local_path())
            .is_none_or(|it| it.count < MAX_REPAIRS)
    }

    fn why_unrepaired(&self, name: &ResourceName) -> Option<Condition> {
        let contested = || {
            Reason::Conflict
                .because("Something keeps lowering it, so the next repair waits a moment.")
        };
        let failure = self.repairs.get(name.local_path())?.failure.clone();
        failure.or_else(|| (!self.may_repair(name)).then(contested))
    }

    pub fn note_repair(&mut self, name: &ResourceName, failure: Option<Condition>, now: Timestamp) {
        let repairs = self.repairs.entry(name.local_path().into()).or_default();
        let count = if failure.is_some() {
            MAX_REPAIRS
        } else {
            repairs.count + 1
        };
        *repairs = Repairs {
            count,
            last: now,
            failure,
        };
    }

    /// Says whether a read has failed or a repair was held back, so that the project must be scanned again.
    pub fn allow_repairs(&mut self) -> bool {
        let is_unfinished =
            self.failure.is_some() || self.repairs.values().any(|it| it.count >= MAX_REPAIRS);
        self.repairs.retain(|_, it| Some(it.last) >= self.scanned);
        self.repairs.values_mut().for_each(|it| it.count = 0);
        is_unfinished
    }

    /// Whoever wrote to the resource before this time is not to blame for what is found next.
    pub fn settled(&self, name: &ResourceName) -> Timestamp {
        let repaired = self.repairs.get(name.local_path()).map(|it| it.last);
        repaired.max(self.scanned).unwrap_or_default()
    }

    /// A guardrail's violations, each with the reason if a repair can't end it.
    fn violations_of(&self, guardrail: &Guardrail) -> Vec<(StatusViolation, Option<Condition>)> {
        let mut found = Vec::new();
        for (kind, name, violations) in self.violations.values() {
            for violation in violations
                .iter()
                .filter(|it| it.guardrail == guardrail.name)
            {
                let is_repairable = guardrail.action == Action::Enforce
                    && violation.field.starts_with("assistant.");
                let cause = self.why_unrepaired(name).filter(|_| is_repairable);
                let shown = StatusViolation {
                    kind: kind.to_string(),
                    resource_name: name.to_string(),
                    field: violation.field.clone(),
                    message: one_line(&violation.message),
                };
                found.push((
                    shown,
                    cause.map(|it| {
                        it.reason
                            .because(format!("The floor doesn't hold under {name}. {it}"))
                    }),
                ));
            }
        }
        found
    }
}

impl Guardrails {
    /// Also gives its Ready condition. `None` until each of its projects has been scanned.
    pub fn status_of(
        &self,
        guardrail: &Guardrail,
        results: &HashMap<String, ScanResults>,
        projects: &Projects,
        now: Timestamp,
    ) -> Option<(Status, Condition)> {
        let errors = self.errors_of(guardrail, projects).into_iter();
        let mut failures: Vec<_> = errors
            .map(|(field, it)| it.reason.because(format!("spec.{field}: {it}.")))
            .collect();
        let mut violations = Vec::new();
        for project in &guardrail.projects {
            let results = results.get(project).filter(|it| it.scanned.is_some())?;
            let unread = |cause: &Condition| {
                cause
                    .reason
                    .because(format!("Project {project} can't be read whole: {cause}"))
            };
            failures.extend(results.failure.as_ref().map(unread));
            for (violation, cause) in results.violations_of(guardrail) {
                violations.push(violation);
                failures.extend(cause);
            }
        }
        violations.sort_by_key(|it| (it.resource_name.clone(), it.field.clone()));
        violations.dedup();
        let violation_count = violations.len();
        violations.truncate(MAX_VIOLATIONS_SHOWN);
        let outcome = failures
            .into_iter()
            .next()
            .unwrap_or_else(|| summary(guardrail.action, violation_count));
        let mut common = guardrail.status.common();
        common.report(guardrail.generation, &outcome, now);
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
        (0, _) => Reason::Synced.because("Its projects were read, and nothing violates it."),
        (_, Action::Audit) => Reason::Synced.because(format!(
            "Its projects were read. Violations: {count}; see status.violations. With the action Audit, nothing is sent."
        )),
        (_, Action::Enforce) => Reason::PolicyViolation
            .because(format!("Violations that a person must fix: {count}; see status.violations.")),
    }
}
