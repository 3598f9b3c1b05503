//! The guardrail controller, which acts on what Google holds, with or without an object. Each guarded project has a
//! task that scans it and repairs its assistants. This task writes the results into each guardrail's status.

mod scanner;
mod status;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_blocking};

use super::{GuardrailDuty, Operator};
use crate::google::audit::AuditEntry;
use crate::reconcile::guardrail::ScanResults;
use scanner::Scanner;

#[derive(Default)]
pub struct Controller {
    scanners: Mutex<Vec<Weak<Scanner>>>,
    pub spec_changed: Notify,
    evaluating: tokio::sync::Mutex<()>,
}

impl Controller {
    /// Rules are evaluated on a blocking thread, for one resource at a time, so they hold up no task and take one core.
    pub async fn evaluate<T: Send + 'static>(&self, run: impl FnOnce() -> T + Send + 'static) -> T {
        let _evaluating = self.evaluating.lock().await;
        spawn_blocking(run).await.expect("a rule doesn't panic")
    }
}

/// What the scanners share. It lasts until the spec of some guardrail changes.
#[derive(Default)]
struct Scans {
    /// By project, as a guardrail spells it.
    results: Mutex<HashMap<String, ScanResults>>,
    has_results: Notify,
}

/// Has a resource read again soon. Returns whether it is in a guarded project.
pub fn report(operator: &Operator, entry: &AuditEntry) -> bool {
    let scanners = operator.guardrails.scanners.lock().unwrap();
    let alive = scanners.iter().filter_map(Weak::upgrade);
    alive.filter(|it| it.report(entry)).count() > 0
}

/// Ends only if a scanner panics.
pub async fn run(operator: Arc<Operator>) {
    if operator.settings.guardrails != GuardrailDuty::Scan {
        return std::future::pending().await;
    }
    loop {
        let guardrails = operator.scheduler.read().cache.guardrails.clone();
        let scans = Arc::new(Scans::default());
        let projects = guardrails.all().iter().flat_map(|it| &it.projects);
        let (mut tasks, mut scanners) = (JoinSet::new(), Vec::new());
        for project in BTreeSet::from_iter(projects) {
            let scanner = Scanner::new(&operator, &scans, project, &guardrails);
            scanners.push(Arc::downgrade(&scanner));
            tasks.spawn(scanner.run());
        }
        *operator.guardrails.scanners.lock().unwrap() = scanners;
        tokio::select! {
            biased;
            () = operator.guardrails.spec_changed.notified() => {}
            Some(_) = tasks.join_next() => return,
            () = status::keep_current(&operator, &scans, &guardrails) => {}
        }
    }
}
