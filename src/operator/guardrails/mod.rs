//! The guardrail controller, which acts on what Google holds, with or without an object. Each guarded project has a
//! task that scans it and repairs its assistants. This task writes the results into each guardrail's status.

mod scanner;
mod status;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use tokio::task::JoinSet;

use super::{GuardrailDuty, Operator};
use crate::google::audit::AuditEntry;
use crate::reconcile::guardrail::{Guardrails, ScanResults};
use scanner::Scanner;

#[derive(Default)]
pub struct Controller {
    scanners: Mutex<Vec<Arc<Scanner>>>,
    pub spec_changed: Notify,
}

/// What the scanners share. It lasts until the spec of some guardrail changes.
#[derive(Default)]
struct Scans {
    guardrails: Guardrails,
    /// By project, as a guardrail spells it.
    results: Mutex<HashMap<String, ScanResults>>,
    has_results: Notify,
    /// Rules are evaluated for one resource at a time, so that they take at most one core.
    evaluating: tokio::sync::Mutex<()>,
}

/// Has a resource read again soon. Returns whether it is in a guarded project.
pub fn report(operator: &Operator, entry: &AuditEntry) -> bool {
    let scanners = operator.guardrails.scanners.lock().unwrap();
    let is_its_own = |it: &&Arc<Scanner>| {
        operator
            .google
            .projects()
            .same(&it.project, entry.name.project())
            == Some(true)
    };
    scanners
        .iter()
        .filter(is_its_own)
        .map(|it| it.report(entry, operator.now()))
        .count()
        > 0
}

/// Ends only if a scanner panics.
pub async fn run(operator: Arc<Operator>) {
    if operator.settings.guardrails != GuardrailDuty::Patrol {
        return std::future::pending().await;
    }
    loop {
        let guardrails = operator.scheduler.read().cache.guardrails.clone();
        let scans = Arc::new(Scans {
            guardrails,
            ..Scans::default()
        });
        let projects: BTreeSet<_> = scans
            .guardrails
            .all()
            .iter()
            .flat_map(|it| &it.projects)
            .collect();
        let scanners: Vec<_> = projects
            .into_iter()
            .map(|it| Scanner::new(it, &scans))
            .collect();
        let mut tasks: JoinSet<_> = scanners
            .iter()
            .map(|it| it.clone().run(operator.clone()))
            .collect();
        *operator.guardrails.scanners.lock().unwrap() = scanners;
        tokio::select! {
            biased;
            () = operator.guardrails.spec_changed.notified() => {}
            Some(_) = tasks.join_next() => return,
            () = status::keep_current(&operator, &scans) => {}
        }
    }
}
