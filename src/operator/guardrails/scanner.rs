//! When one project is looked at: all of it each interval, its new apps more often, and what the audit log names at once.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::repair;
use crate::google::audit::Entry;
use crate::google::scan::{self, Scan};
use crate::google::{Client, Identity};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::guardrail::StatusViolation;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::model::resource::projects::is_number;
use crate::operator::Operator;
use crate::reconcile::guardrail::{Guardrail, Guardrails, Policy};
use crate::reconcile::lifecycle::CachedObject;
use crate::reconcile::schedule::Authors;

/// How soon a new app is found with no audit log, and a sweep that failed is tried again.
const LOOK_FOR_NEW_APPS: Duration = Duration::from_secs(30);
/// It lets an object mend its own resource first, which keeps the repair in that object's history.
const SPACING: Duration = Duration::from_millis(300);
/// Any more reports wait for the next sweep.
const MAX_REPORTS: usize = 1000;
/// Between two looks for new apps. It ends a loop with another writer, or with a value that Google drops.
const MAX_REPAIRS: u32 = 5;

pub struct Beat {
    pub project: String,
    pub state: Mutex<State>,
    has_reports: Notify,
    stop: CancellationToken,
}

#[derive(Default)]
pub struct State {
    /// The edition of the guardrails for which it was last swept.
    pub edition: Option<u64>,
    /// Why that sweep may have missed something.
    pub failure: Option<Condition>,
    /// By cloud name without the project, for each resource that is out of line.
    pub findings: BTreeMap<String, Finding>,
    engines: HashSet<ResourceName>,
    reports: BTreeMap<ResourceName, Authors>,
    unfinished: HashSet<ResourceName>,
    /// For each assistant, the number of repairs lately, and the time of the last.
    repairs: HashMap<String, (u32, Timestamp)>,
    /// When the last sweep began.
    swept: Timestamp,
}

#[derive(Default)]
pub struct Finding {
    /// Each with its guardrail's name.
    pub violations: Vec<(String, StatusViolation)>,
    /// Why the floor doesn't hold.
    pub failure: Option<Condition>,
}

impl Beat {
    pub fn new(project: &str) -> Self {
        Self {
            project: project.into(),
            state: Mutex::default(),
            has_reports: Notify::new(),
            stop: CancellationToken::new(),
        }
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn report(&self, entry: &Entry, now: Timestamp) {
        let state = &mut *self.state.lock().unwrap();
        if state.reports.len() < MAX_REPORTS {
            state
                .reports
                .entry(entry.name.clone())
                .or_default()
                .add(entry.written(), now);
            self.has_reports.notify_one();
        }
    }

    pub async fn walk(self: Arc<Self>, operator: &Operator) {
        let both = futures::future::join(
            self.sweep_regularly(operator),
            self.follow_reports(operator),
        );
        self.stop.run_until_cancelled(both).await;
    }

    /// It acts as the project's tenants do, since the operator itself may have no role there.
    fn client(&self, operator: &Operator) -> Client {
        let identity = operator.look(|view| {
            let mut accesses = view
                .cache
                .grants
                .iter()
                .flat_map(|grants| grants.accesses.values());
            let access =
                accesses.find(|it| view.projects.same(&it.project, &self.project) == Some(true));
            access.map_or_else(Identity::default, |access| access.identity())
        });
        operator.google.client(identity)
    }

    fn own<'a>(&self, guardrails: &'a Guardrails) -> Vec<&'a Guardrail> {
        guardrails
            .all()
            .iter()
            .map(Arc::as_ref)
            .filter(|it| it.projects.contains(&self.project))
            .collect()
    }

    async fn sweep_regularly(&self, operator: &Operator) {
        let mut editions = operator.patrols.edition.subscribe();
        loop {
            let edition = *editions.borrow_and_update();
            let interval = operator.settings.interval;
            let is_whole = self.sweep(operator, edition).await;
            let delay = if is_whole {
                interval
            } else {
                interval.min(LOOK_FOR_NEW_APPS)
            };
            let next = Instant::now() + operator.scheduler.change(|it| it.jitter.lengthen(delay));
            loop {
                tokio::select! {
                                    biased;
                                    _ = editions.changed() => break,
                                    () = sleep_until(next) => break,
                                    () = sleep(LOOK_FOR_NEW_APPS) => {
                                        self.try_again();
                self.look_for_new_apps(operator).await;
                                    }
                                }
            }
        }
    }

    /// Returns whether every read and repair worked.
    async fn sweep(&self, operator: &Operator, edition: u64) -> bool {
        self.learn_spellings(operator).await;
        let started = Timestamp::now();
        self.state.lock().unwrap().repairs.clear();
        let (guardrails, places) = operator.look(|view| {
            let is_here = |cached: &&CachedObject| {
                view.projects.same(cached.project(), &self.project) == Some(true)
            };
            let places: Vec<_> = view
                .cache
                .all()
                .filter(is_here)
                .flat_map(CachedObject::spots)
                .collect();
            (view.cache.guardrails.clone(), places)
        });
        let sweep = Scan::of_project(
            &self.client(operator),
            &self.project,
            &crate::reconcile::guardrail::kinds_of(&self.own(&guardrails)),
            &crate::reconcile::guardrail::locations_of(&self.own(&guardrails)),
            &places,
        )
        .await;
        let mut engines = HashSet::new();
        for (kind, live) in &sweep.resources {
            engines.extend(live.name.ancestor("engines"));
            self.judge(operator, kind, live, None).await;
        }
        let state = &mut *self.state.lock().unwrap();
        if sweep.failure.is_none() {
            let seen: HashSet<_> = sweep
                .resources
                .iter()
                .map(|(_, live)| live.name.local_path())
                .collect();
            state
                .findings
                .retain(|path, _| seen.contains(path.as_str()));
        }
        state.engines.extend(engines);
        state.swept = started;
        state.edition = Some(edition);
        state.failure = sweep.failure;
        operator.patrols.has_findings.notify_one();
        state.failure.is_none()
            && state
                .findings
                .values()
                .all(|finding| finding.failure.is_none())
    }

    /// Goes back to the reads and repairs that have failed, or were held back.
    fn try_again(&self) {
        let state = &mut *self.state.lock().unwrap();
        state.repairs.values_mut().for_each(|(count, _)| *count = 0);
        for name in std::mem::take(&mut state.unfinished) {
            state.reports.entry(name).or_default();
            self.has_reports.notify_one();
        }
    }

    /// Audit entries and grants may spell the project the other way. A failure shows in the sweep, if it matters.
    async fn learn_spellings(&self, operator: &Operator) {
        let unsure: Vec<_> = operator.look(|view| {
            let accesses = view
                .cache
                .grants
                .iter()
                .flat_map(|grants| grants.accesses.values());
            accesses
                .filter(|it| view.projects.same(&it.project, &self.project).is_none())
                .cloned()
                .collect()
        });
        for access in unsure {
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
    }

    async fn look_for_new_apps(&self, operator: &Operator) {
        let mut locations = BTreeSet::from(["global", "us", "eu"].map(String::from));
        locations.extend(
            self.state
                .lock()
                .unwrap()
                .engines
                .iter()
                .map(|name| name.location().into()),
        );
        let listed = HashSet::from_iter(
            scan::engines(
                &self.client(operator),
                &self.project,
                &Vec::from_iter(locations),
            )
            .await,
        );
        let known = std::mem::replace(&mut self.state.lock().unwrap().engines, listed.clone());
        for name in listed.difference(&known).cloned() {
            self.report(
                &Entry {
                    name,
                    reaches_below: true,
                    time: None,
                    author: None,
                },
                operator.now(),
            );
        }
    }

    async fn follow_reports(&self, operator: &Operator) {
        loop {
            self.has_reports.notified().await;
            sleep(SPACING).await;
            let reports = std::mem::take(&mut self.state.lock().unwrap().reports);
            for (name, mut authors) in reports {
                authors.settle(self.settled(&name));
                self.look_at(operator, &name, authors.in_words()).await;
            }
            operator.patrols.has_findings.notify_one();
        }
    }

    /// When the patrol last wrote to a resource, or else began to look at all of them.
    fn settled(&self, name: &ResourceName) -> Timestamp {
        let state = self.state.lock().unwrap();
        state
            .repairs
            .get(name.local_path())
            .map_or(state.swept, |(_, time)| *time)
    }

    async fn look_at(&self, operator: &Operator, name: &ResourceName, authors: Option<String>) {
        let google = self.client(operator);
        let guardrails = operator.scheduler.read().cache.guardrails.clone();
        let own = self.own(&guardrails);
        let found = match kinds::of_collection(name.collection()) {
            Some(kind) if kind == kinds::engines() => {
                Scan::of_engine(&google, name, &crate::reconcile::guardrail::kinds_of(&own)).await
            }
            Some(kind) if own.iter().any(|it| it.is_about(kind)) => {
                Scan::of_resource(&google, kind, name).await
            }
            // A create that names only the collection.
            None if name.collection() == "collections" => {
                return self.look_for_new_apps(operator).await;
            }
            _ => return,
        };
        if found.failure.is_some() {
            let unfinished = &mut self.state.lock().unwrap().unfinished;
            unfinished.extend((unfinished.len() < MAX_REPORTS).then(|| name.clone()));
        } else if found.resources.is_empty() {
            let is_gone =
                |path: &str| format!("{path}/").starts_with(&format!("{}/", name.local_path()));
            self.state
                .lock()
                .unwrap()
                .findings
                .retain(|path, _| !is_gone(path));
        }
        for (kind, live) in &found.resources {
            self.judge(operator, kind, live, authors.clone()).await;
        }
    }

    /// Raises a resource to the floor, and notes what is still out of line.
    async fn judge(
        &self,
        operator: &Operator,
        kind: &'static Kind,
        live: &Live,
        authors: Option<String>,
    ) {
        let path = live.name.local_path().to_owned();
        let mut finding = Finding::default();
        let mut repaired = None;
        let is_below = repair::needed(operator, kind, live).is_some();
        if is_below && self.may_repair(&path) {
            let result = repair::raise(operator, &self.client(operator), &live.name, authors).await;
            let mut state = self.state.lock().unwrap();
            let (count, time) = state.repairs.entry(path.clone()).or_default();
            *count = if result.is_ok() {
                *count + 1
            } else {
                MAX_REPAIRS
            };
            *time = Timestamp::now();
            match result {
                Ok(Some(now)) => repaired = Some(now),
                Ok(None) => return drop(state.findings.remove(&path)),
                Err(condition) => finding.failure = Some(condition),
            }
        }
        let live = repaired.as_ref().unwrap_or(live);
        finding.violations = operator.look(|view| {
            let own = self.own(&view.cache.guardrails).into_iter();
            let breaches =
                own.flat_map(|guardrail| Policy::of(guardrail, view.projects).inspect(kind, live));
            breaches
                .map(|breach| (breach.guardrail.clone(), breach.in_status(kind, live)))
                .collect()
        });
        let state = &mut *self.state.lock().unwrap();
        let earlier = state
            .findings
            .remove(&path)
            .and_then(|finding| finding.failure);
        if is_below && repaired.is_none() {
            let contested = || {
                Reason::Conflict
                    .because("Something keeps lowering it, so the next repair waits a moment.")
            };
            finding.failure = Some(finding.failure.or(earlier).unwrap_or_else(contested));
            state.unfinished.insert(live.name.clone());
        }
        if !finding.violations.is_empty() {
            state.findings.insert(path, finding);
        }
    }

    fn may_repair(&self, path: &str) -> bool {
        self.state
            .lock()
            .unwrap()
            .repairs
            .get(path)
            .is_none_or(|(count, _)| *count < MAX_REPAIRS)
    }
}
