//! The task of one project. It scans all of it each interval, looks for new apps more often, and reads at once what
//! the audit log names.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Scans, status};
use crate::google::audit::AuditEntry;
use crate::google::scan::{self, Scan};
use crate::google::{Client, Identity};
use crate::model::api::access::ProjectAccess;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::model::resource::projects::is_number;
use crate::operator::Operator;
use crate::operator::calls::Calls;
use crate::reconcile::guardrail::{self, Guardrail, Policy, Repair, ScanResults};
use crate::reconcile::lifecycle::{CachedObject, Step, View, Write};
use crate::reconcile::schedule::Authors;

/// How soon a new app is found with no audit log, and a scan that failed is tried again.
const SHORT_INTERVAL: Duration = Duration::from_secs(30);
/// It lets an object repair its own resource first, which keeps the repair in that object's history.
const REPORT_DELAY: Duration = Duration::from_millis(300);
/// Any more reports wait for the next scan.
const MAX_REPORTS: usize = 1000;

pub struct Scanner {
    pub project: String,
    /// Those that name the project.
    guardrails: Vec<Arc<Guardrail>>,
    scans: Arc<Scans>,
    engines: Mutex<HashSet<ResourceName>>,
    reports: Mutex<BTreeMap<ResourceName, Authors>>,
    has_reports: Notify,
}

impl Scanner {
    pub(super) fn new(project: &String, scans: &Arc<Scans>) -> Arc<Self> {
        let own = scans
            .guardrails
            .all()
            .iter()
            .filter(|it| it.projects.contains(project));
        Arc::new(Self {
            project: project.clone(),
            guardrails: own.cloned().collect(),
            scans: scans.clone(),
            engines: Mutex::default(),
            reports: Mutex::default(),
            has_reports: Notify::new(),
        })
    }

    pub fn report(&self, entry: &AuditEntry, now: Timestamp) {
        let mut reports = self.reports.lock().unwrap();
        if reports.len() < MAX_REPORTS {
            reports
                .entry(entry.name.clone())
                .or_default()
                .add(entry.written(), now);
            self.has_reports.notify_one();
        }
    }

    pub async fn run(self: Arc<Self>, operator: Arc<Operator>) {
        tokio::join!(
            self.scan_regularly(&operator),
            self.follow_reports(&operator)
        );
    }

    fn results<T>(&self, work: impl FnOnce(&mut ScanResults) -> T) -> T {
        work(
            self.scans
                .results
                .lock()
                .unwrap()
                .entry(self.project.clone())
                .or_default(),
        )
    }

    /// Those that are for this project; with `None`, those of which that is not known yet.
    fn accesses(&self, operator: &Operator, is_same: Option<bool>) -> Vec<ProjectAccess> {
        operator.look(|view| {
            let all = view
                .cache
                .project_accesses
                .iter()
                .flat_map(|it| it.accesses.values());
            all.filter(|it| view.projects.same(&it.project, &self.project) == is_same)
                .cloned()
                .collect()
        })
    }

    /// It acts as the project's tenants do, since the operator itself may have no role there.
    fn client(&self, operator: &Operator) -> Client {
        let accesses = self.accesses(operator, Some(true));
        operator.google.client(
            accesses
                .first()
                .map_or_else(Identity::default, ProjectAccess::identity),
        )
    }

    async fn scan_regularly(&self, operator: &Arc<Operator>) {
        loop {
            self.scan(operator).await;
            let due = Instant::now()
                + operator
                    .scheduler
                    .change(|it| it.jitter.lengthen(operator.settings.interval));
            loop {
                sleep_until(due.min(Instant::now() + SHORT_INTERVAL)).await;
                if self.results(ScanResults::allow_repairs) || Instant::now() >= due {
                    break;
                }
                self.look_for_new_apps(operator).await;
            }
        }
    }

    async fn scan(&self, operator: &Arc<Operator>) {
        // Audit entries and ProjectAccess may spell the project the other way. A failure shows in the scan, if it matters.
        for access in self.accesses(operator, None) {
            drop(
                operator
                    .google
                    .client(access.identity())
                    .look_up(&access.project)
                    .await,
            );
        }
        if is_number(operator.google.projects().id(&self.project)) {
            drop(self.client(operator).look_up(&self.project).await);
        }
        let started = operator.now();
        let places: Vec<_> = operator.look(|view| {
            let objects = view
                .cache
                .all()
                .filter(|it| view.projects.same(it.project(), &self.project) == Some(true));
            objects.flat_map(CachedObject::claimed_names).collect()
        });
        let (kinds, locations) = guardrail::scope_of(&self.guardrails);
        let scan = Scan::of_project(
            &self.client(operator),
            &self.project,
            &kinds,
            &locations,
            &places,
        )
        .await;
        let seen: HashSet<_> = scan
            .resources
            .iter()
            .map(|(_, live)| live.name.clone())
            .collect();
        self.engines
            .lock()
            .unwrap()
            .extend(seen.iter().filter_map(|name| name.ancestor("engines")));
        for (kind, live) in scan.resources {
            self.judge(operator, kind, live, None).await;
        }
        self.results(|results| {
            results.forget(|name| scan.failure.is_none() && !seen.contains(name));
            (results.scanned, results.failure) = (Some(started), scan.failure);
        });
        self.scans.has_results.notify_one();
    }

    async fn look_for_new_apps(&self, operator: &Operator) {
        let mut locations = BTreeSet::from(["global", "us", "eu"].map(String::from));
        locations.extend(
            self.engines
                .lock()
                .unwrap()
                .iter()
                .map(|name| name.location().into()),
        );
        let listed = scan::engines(
            &self.client(operator),
            &self.project,
            &Vec::from_iter(locations),
        )
        .await;
        let known = std::mem::replace(
            &mut *self.engines.lock().unwrap(),
            listed.iter().cloned().collect(),
        );
        for name in listed.into_iter().filter(|name| !known.contains(name)) {
            self.report(&AuditEntry::of_create(name), operator.now());
        }
    }

    async fn follow_reports(&self, operator: &Arc<Operator>) {
        loop {
            self.has_reports.notified().await;
            sleep(REPORT_DELAY).await;
            let reports = std::mem::take(&mut *self.reports.lock().unwrap());
            for (name, mut authors) in reports {
                authors.settle(self.results(|it| it.settled(&name)));
                self.look_at(operator, &name, authors.in_words()).await;
            }
            self.scans.has_results.notify_one();
        }
    }

    async fn look_at(
        &self,
        operator: &Arc<Operator>,
        name: &ResourceName,
        authors: Option<String>,
    ) {
        let (google, (guarded, _)) = (self.client(operator), guardrail::scope_of(&self.guardrails));
        let scan = match kinds::of_collection(name.collection()) {
            Some(kind) if kind == kinds::engines() => {
                Scan::of_engine(&google, name, &guarded).await
            }
            Some(kind) if guarded.contains(&kind) => Scan::of_resource(&google, kind, name).await,
            // A create that names only the collection.
            None if name.collection() == "collections" => {
                return self.look_for_new_apps(operator).await;
            }
            _ => return,
        };
        self.results(|results| match scan.failure {
            None => results.forget(|other| scan.resources.is_empty() && other.is_within(name)),
            failure => results.failure = failure,
        });
        for (kind, live) in scan.resources {
            self.judge(operator, kind, live, authors.clone()).await;
        }
    }

    /// Raises a resource to the floor, and records the violations that are left.
    async fn judge(
        &self,
        operator: &Arc<Operator>,
        kind: &'static Kind,
        live: Live,
        authors: Option<String>,
    ) {
        let name = live.name.clone();
        let mut repair = Repair::new(live);
        if operator.look(|view| repair.next(view)).is_some()
            && self.results(|it| it.may_repair(&name))
        {
            // On a task of its own, a write gets into history even if a guardrail's edit ends this scan.
            let task = carry_out(
                operator.clone(),
                self.client(operator),
                name.clone(),
                repair,
                authors,
            );
            repair = tokio::spawn(task).await.expect("a repair doesn't panic");
            let failure = operator.look(|view| repair.failure(view));
            self.results(|it| it.note_repair(&name, failure, operator.now()));
        }
        let Some(live) = repair.live else {
            return self.results(|it| it.record(kind, &name, Vec::new()));
        };
        let (live, projects) = operator.look(|view| {
            (
                guardrail::with_unshown_values(view, kind, live),
                view.projects.clone(),
            )
        });
        let guardrails = self.guardrails.clone();
        let inspect = move || {
            guardrails
                .iter()
                .flat_map(|it| Policy::of(it, &projects).inspect(kind, &live))
                .collect()
        };
        let _evaluating = self.scans.evaluating.lock().await;
        let violations = tokio::task::spawn_blocking(inspect)
            .await
            .expect("a rule doesn't panic");
        self.results(|it| it.record(kind, &name, violations));
    }
}

async fn carry_out(
    operator: Arc<Operator>,
    google: Client,
    name: ResourceName,
    mut repair: Repair,
    authors: Option<String>,
) -> Repair {
    let mut calls = Calls::new(&operator);
    while let Some(step) = operator.look(|view| repair.next(view)) {
        let still_wants = |write: &Write, view: View| {
            !operator.stop.is_cancelled()
                && matches!(repair.next(view), Some(Step::Write(wanted)) if *wanted == *write)
        };
        let reply = calls.carry_out(step, &google, still_wants).await;
        repair.take(reply);
    }
    status::tell_of_repair(&operator, &name, &repair, authors.as_deref());
    repair
}
