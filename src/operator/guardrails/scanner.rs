//! The task of one project. It scans all of it each interval, looks for new apps more often, and reads at once what
//! the audit log names.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Scans, status};
use crate::google::Client;
use crate::google::audit::AuditEntry;
use crate::google::scan::{self, Guarded, Scan};
use crate::model::api::ProjectAccess;
use crate::model::resource::projects::is_number;
use crate::model::resource::{Kind, Live, ResourceName};
use crate::operator::Operator;
use crate::operator::calls::Calls;
use crate::reconcile::guardrail::{self, Guardrail, Guardrails, Policy, Repair, ScanResults};
use crate::reconcile::lifecycle::{CachedObject, Step, View, Write};
use crate::reconcile::schedule::Authors;

/// How soon a new app is found with no audit log, and a scan that failed is tried again.
const SHORT_INTERVAL: Duration = Duration::from_secs(30);
/// It lets an object repair its own resource first, which keeps the repair in that object's history.
const REPORT_DELAY: Duration = Duration::from_millis(300);
/// Any more reports wait for the next scan.
const MAX_REPORTS: usize = 1000;

pub struct Scanner {
    operator: Arc<Operator>,
    scans: Arc<Scans>,
    project: String,
    /// Those that name the project.
    guardrails: Vec<Arc<Guardrail>>,
    guarded: Guarded,
    engines: Mutex<BTreeSet<ResourceName>>,
    reports: Mutex<BTreeMap<ResourceName, Authors>>,
    has_reports: Notify,
}

impl Scanner {
    pub(super) fn new(
        operator: &Arc<Operator>,
        scans: &Arc<Scans>,
        project: &String,
        all: &Guardrails,
    ) -> Arc<Self> {
        let mut guardrails = all.all().to_vec();
        guardrails.retain(|it| it.projects.contains(project));
        Arc::new(Self {
            operator: operator.clone(),
            scans: scans.clone(),
            project: project.clone(),
            guarded: guardrail::scope_of(&guardrails),
            guardrails,
            engines: Mutex::default(),
            reports: Mutex::default(),
            has_reports: Notify::new(),
        })
    }

    /// Returns whether the entry is about this project.
    pub fn report(&self, entry: &AuditEntry) -> bool {
        let operator = &self.operator;
        let is_here = operator.look(|view| self.is(entry.name.project(), view)) == Some(true);
        let mut reports = self.reports.lock().unwrap();
        if is_here && reports.len() < MAX_REPORTS {
            let authors = reports.entry(entry.name.clone()).or_default();
            authors.add(entry.written(), operator.now());
            self.has_reports.notify_one();
        }
        is_here
    }

    pub async fn run(self: Arc<Self>) {
        tokio::join!(self.scan_regularly(), self.follow_reports());
    }

    /// Whether that is this project. `None` until it is known whether an id and a number are one project.
    fn is(&self, project: &str, view: View) -> Option<bool> {
        view.projects.same(project, &self.project)
    }

    fn results<T>(&self, work: impl FnOnce(&mut ScanResults) -> T) -> T {
        let mut all = self.scans.results.lock().unwrap();
        work(all.entry(self.project.clone()).or_default())
    }

    /// With `Some(true)`, the ProjectAccess objects for this project. With `None`, those that may turn out to be.
    fn accesses(&self, is_same: Option<bool>) -> Vec<ProjectAccess> {
        self.operator.look(|view| {
            let all = view.cache.project_accesses.iter();
            let all = all.flat_map(|it| it.accesses.values());
            let found = all.filter(|it| self.is(&it.project, view) == is_same);
            found.cloned().collect()
        })
    }

    /// It acts as the project's tenants do, since the operator itself may have no role there.
    fn client(&self) -> Client {
        let identity = self.accesses(Some(true)).first().map(|it| it.identity());
        self.operator.google.client(identity.unwrap_or_default())
    }

    async fn scan_regularly(&self) {
        let (scheduler, interval) = (&self.operator.scheduler, self.operator.settings.interval);
        loop {
            self.learn_spellings().await;
            self.scan().await;
            let due = Instant::now() + scheduler.change(|it| it.jitter.lengthen(interval));
            loop {
                sleep_until(due.min(Instant::now() + SHORT_INTERVAL)).await;
                if self.results(ScanResults::allow_repairs) || Instant::now() >= due {
                    break;
                }
                self.look_for_new_apps().await;
            }
        }
    }

    /// Audit entries and ProjectAccess may spell the project the other way. A failure shows in the scan, if it matters.
    async fn learn_spellings(&self) {
        let google = &self.operator.google;
        for access in self.accesses(None) {
            let client = google.client(access.identity());
            drop(client.look_up(&access.project).await);
        }
        if is_number(google.projects().id(&self.project)) {
            drop(self.client().look_up(&self.project).await);
        }
    }

    async fn scan(&self) {
        let started = self.operator.now();
        let places: Vec<_> = self.operator.look(|view| {
            let is_here = |it: &&CachedObject| self.is(it.project(), view) == Some(true);
            let objects = view.cache.all().filter(is_here);
            objects.flat_map(CachedObject::claimed_names).collect()
        });
        let scan = Scan::of_project(&self.client(), &self.project, &self.guarded, &places).await;
        let seen = BTreeSet::from_iter(scan.resources.iter().map(|(_, it)| it.name.clone()));
        let engines = seen.iter().filter_map(|name| name.ancestor("engines"));
        self.engines.lock().unwrap().extend(engines);
        for (kind, live) in scan.resources {
            self.judge(kind, live, None).await;
        }
        self.results(|results| {
            if scan.failure.is_none() {
                results.resources.retain(|_, it| seen.contains(&it.name));
            }
            (results.scanned, results.failure) = (Some(started), scan.failure);
        });
        self.scans.has_results.notify_one();
    }

    async fn look_for_new_apps(&self) {
        let known = self.engines.lock().unwrap().clone();
        let mut locations = BTreeSet::from(["global", "us", "eu"]);
        locations.extend(known.iter().map(ResourceName::location));
        let listed = scan::engines(&self.client(), &self.project, locations).await;
        for name in listed.difference(&known) {
            self.report(&AuditEntry::of_create(name.clone()));
        }
        *self.engines.lock().unwrap() = listed;
    }

    async fn follow_reports(&self) {
        loop {
            self.has_reports.notified().await;
            sleep(REPORT_DELAY).await;
            let reports = std::mem::take(&mut *self.reports.lock().unwrap());
            for (name, mut authors) in reports {
                authors.settle(self.results(|it| it.settled(&name)));
                self.look_at(&name, authors.in_words()).await;
            }
            self.scans.has_results.notify_one();
        }
    }

    async fn look_at(&self, name: &ResourceName, authors: Option<String>) {
        // The entry of a create may name only the collection.
        if name.collection() == "collections" {
            return self.look_for_new_apps().await;
        }
        let Some(scan) = Scan::of_name(&self.client(), name, &self.guarded).await else {
            return;
        };
        if scan.failure.is_some() {
            self.results(|it| it.failure = scan.failure);
        } else if scan.resources.is_empty() {
            self.results(|it| it.resources.retain(|_, it| !it.name.is_within(name)));
        }
        for (kind, live) in scan.resources {
            self.judge(kind, live, authors.clone()).await;
        }
    }

    /// Raises a resource to the floor, and records the violations that are left.
    async fn judge(&self, kind: &'static Kind, live: Live, authors: Option<String>) {
        let (operator, name) = (&self.operator, live.name.clone());
        let mut repair = Repair::new(kind, live);
        let is_below = operator.look(|view| repair.next(view)).is_some();
        if is_below && self.results(|it| it.of(kind, &name).may_repair()) {
            repair = self.carry_out(repair, name.clone(), authors).await;
            let failure = operator.look(|view| repair.failure(view));
            self.results(|it| it.of(kind, &name).note_repair(failure, operator.now()));
        }
        let mut violations = Vec::new();
        if let Some(live) = repair.into_resource() {
            let live = operator.look(|view| guardrail::with_unshown_values(view, kind, live));
            let (all, projects) = (self.guardrails.clone(), operator.google.projects().clone());
            let inspect = move |it: &Arc<Guardrail>| Policy::of(it, &projects).inspect(kind, &live);
            let run = move || all.iter().flat_map(inspect).collect();
            violations = operator.guardrails.evaluate(run).await;
        }
        self.results(|it| it.of(kind, &name).violations = violations);
    }

    /// On a task of its own, a write gets into history even if an edit of a guardrail ends this scan.
    async fn carry_out(
        &self,
        mut repair: Repair,
        name: ResourceName,
        authors: Option<String>,
    ) -> Repair {
        let (operator, google) = (self.operator.clone(), self.client());
        let task = tokio::spawn(async move {
            let mut calls = Calls::new(&operator);
            while let Some(step) = operator.look(|view| repair.next(view)) {
                let still_wants = |write: &Write, view: View| {
                    let is_next = repair.next(view) == Some(Step::Write(write.clone().into()));
                    is_next && !operator.stop.is_cancelled()
                };
                let reply = calls.carry_out(step, &google, still_wants).await;
                repair.take(reply);
            }
            status::tell_of_repair(&operator, &name, &repair, authors.as_deref());
            repair
        });
        task.await.expect("a repair doesn't panic")
    }
}
