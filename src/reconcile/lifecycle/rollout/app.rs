//! The app is what checks judge. This says whose checks judge an object's changes, and what the app's other objects
//! are doing.

use std::collections::BTreeSet;

use serde_json::json;

use crate::model::api::status::{Action, Status};
use crate::model::api::{ObjectKey, Phase, Reason, Time};
use crate::model::json::digest;
use crate::model::resource::{Projects, ResourceName, Service};
use crate::reconcile::lifecycle::cached::Management;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, reachable};

/// Where an object's changes stand, as the other objects of its app see it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutSummary {
    /// Changes with each change that the object tries, and stays when that is rolled back.
    pub revision: Option<String>,
    /// When it last changed something in Google.
    pub written: Option<Time>,
    /// A digest of the values that it has applied, since two writes can have the same time.
    pub applied: Option<String>,
    /// When it sent an update that has no result yet.
    pub writing_since: Option<Time>,
    pub phase: Option<Phase>,
    /// It has a change that may yet be rolled back.
    pub is_provisional: bool,
    /// It is at work on a change, other than another try at one that failed.
    pub is_busy: bool,
    pub has_failed: bool,
    pub is_rolled_back: bool,
    pub app_revision: Option<String>,
    pub retries_alone: bool,
    pub last_run_time: Option<Time>,
    /// The other objects whose checks its last run found failing on the live app.
    pub failing: Vec<String>,
    pub is_suite_unreadable: bool,
    only_awaits_checks: bool,
}

impl RolloutSummary {
    pub fn of(status: &Status, reason: Option<Reason>) -> Self {
        let import = status.import.last_import.as_ref();
        let operation = status.pending_operation.as_ref();
        let is_working = operation.is_some()
            || status.pending_create.is_some()
            || status.import.pending_import.is_some();
        let written = status.last_change.as_ref().map(|it| it.time);
        let mut summary = Self {
            revision: import.map(|it| format!("{} {}", it.revision, it.success_count)),
            written: written.max(import.map(|it| it.time)),
            writing_since: status
                .pending_update
                .or(written.filter(|_| operation.is_some_and(|it| it.action == Action::Update))),
            is_busy: matches!(reason, None | Some(Reason::Progressing)),
            is_suite_unreadable: status.suite_unreadable,
            ..Self::default()
        };
        let Some(record) = &status.verification else {
            return summary;
        };
        let (is_unverified, is_progressing) = (
            status.unverified().is_some(),
            reason == Some(Reason::Progressing),
        );
        let is_past_its_change =
            (record.phase == Phase::Pending || record.has_failed()) && !is_working;
        let has_a_new_edit = (is_unverified || status.copy().is_some()) && !record.is_retry;
        summary
            .revision
            .get_or_insert_with(|| record.revision.clone());
        summary.phase = Some(record.phase);
        summary.applied = Some(digest(&json!(status.applied_digests)));
        summary.is_provisional = is_unverified && !record.replaced.is_empty();
        summary.is_busy = (summary.is_busy && !(is_progressing && is_past_its_change))
            || (is_progressing && (has_a_new_edit || record.phase == Phase::RollingBack));
        summary.has_failed = record.has_failed();
        summary.is_rolled_back = record.phase.is_rolled_back() || !record.held.is_empty();
        summary.app_revision = record.app_revision.clone();
        summary.retries_alone = record.retries_alone;
        summary.last_run_time = record.last_run_time;
        summary.only_awaits_checks = is_progressing && is_past_its_change && !is_unverified;
        if matches!(record.phase, Phase::Passed | Phase::Failed) {
            let suite = record.failed_suite().map(|it| &it.object);
            let owners = record.failed_checks().map(|it| &it.object).chain(suite);
            summary.failing = owners.flatten().cloned().collect();
        }
        summary
    }

    /// Whether Google has its values for good, so that other objects may build on it.
    pub fn only_awaits_checks(&self) -> bool {
        self.only_awaits_checks
    }
}

impl CachedObject {
    /// The engine whose changes its checks judge. They do so even while it is suspended.
    pub fn checked_engine(&self) -> Option<ResourceName> {
        let is_settled_in = self.holds() && self.record?.is_confirmed && !self.object.is_deleting();
        let name = self
            .resource_name
            .as_ref()
            .filter(|_| self.has_checks && is_settled_in)?;
        name.ancestor("engines")
    }

    /// Whether it is to send what its manifest says, and would be judged for it.
    pub fn is_active(&self) -> bool {
        self.management != Management::Observes && !self.object.is_deleting()
    }
}

/// The engines with checks whose answers an object can change: its own, and those that use or search its resource.
pub fn checked_engines(
    cache: &ObjectCache,
    projects: &Projects,
    cached: &CachedObject,
) -> Vec<ResourceName> {
    if cache.checked.is_empty() {
        return Vec::new();
    }
    let mut found = cache.apps_of(cached, projects);
    found.retain(|engine| !checkers(cache, projects, std::slice::from_ref(engine)).is_empty());
    found
}

/// The objects of these engines that have checks, in the order of their keys.
pub fn checkers<'a>(
    cache: &'a ObjectCache,
    projects: &Projects,
    engines: &[ResourceName],
) -> Vec<&'a CachedObject> {
    let of = |engine| {
        let all = cache.checked.get(&ResourceName::local_path(engine).into());
        all.filter(move |it| it.is_in(engine, projects) && cache.identity(it).is_some())
    };
    reachable(engines.iter().flat_map(of), |_| Vec::new())
}

/// The objects whose changes can alter the answers of these engines, in the order of their keys.
pub fn members<'a>(
    cache: &'a ObjectCache,
    projects: &Projects,
    engines: &[ResourceName],
) -> Vec<&'a CachedObject> {
    let (mut open, mut seen, mut found) = (engines.to_vec(), BTreeSet::new(), Vec::new());
    while let Some(engine) = open.pop() {
        if seen.insert(engine.local_path().to_owned()) {
            let app = cache
                .app(&engine)
                .into_iter()
                .filter(|it| it.is_active() && cache.identity(it).is_some());
            let app = Vec::from_iter(app.filter(|it| {
                it.kind.address.service != Service::DiscoveryEngine || it.is_in(&engine, projects)
            }));
            // An AI-mode engine searches other engines, with their controls.
            open.extend(
                app.iter()
                    .filter_map(|it| cache.name_of(it)?.ancestor("engines")),
            );
            found.extend(app);
        }
    }
    reachable(found, |_| Vec::new())
}

/// A digest of what an app's other objects have tried. A rollback doesn't alter it, so two can't set each other off.
pub fn revision_without(members: &[&CachedObject], key: &ObjectKey) -> String {
    let others = members.iter().filter(|it| it.key != *key);
    // Keys are left out, so that a rename is no change.
    let tried = others.filter_map(|it| {
        Some((
            it.resource_name.as_ref()?.local_path(),
            &it.rollout.revision,
        ))
    });
    digest(&json!(BTreeSet::from_iter(tried)))
}

/// Whether what failed for an object gets another try now.
///
/// All that are rolled back are tried together, each time that the rest of the app has changed and come to rest. Edits
/// that have failed together are then tried alone, one after the other, since one may be harmless.
pub fn is_retry_due(cache: &ObjectCache, projects: &Projects, cached: &CachedObject) -> bool {
    let is_waiting = |it: &CachedObject| {
        matches!(
            it.reason,
            Some(Reason::VerificationFailed | Reason::Progressing)
        )
    };
    let may_retry = |it: &CachedObject| {
        is_waiting(it) && it.rollout.has_failed && it.rollout.phase != Some(Phase::RollingBack)
    };
    let Some(failed_in) = cached
        .rollout
        .app_revision
        .as_ref()
        .filter(|_| may_retry(cached))
    else {
        return false;
    };
    let members = members(cache, projects, &checked_engines(cache, projects, cached));
    if members.is_empty() || members.iter().any(|it| it.rollout.is_busy) {
        return false;
    }
    match members
        .iter()
        .find(|it| it.rollout.retries_alone && may_retry(it))
    {
        Some(first) => {
            // A try has begun before it has a slot or a write to show.
            let is_trying = |it: &&CachedObject| {
                (it.has_rollout_slot && it.reason == Some(Reason::Progressing))
                    || (it.rollout.phase == Some(Phase::Pending) && is_waiting(it))
            };
            first.key == cached.key && !members.iter().any(is_trying)
        }
        None => revision_without(&members, &cached.key) != *failed_in,
    }
}

/// The objects whose rollout may go on, or must begin again, because of what this one has done.
pub fn waiting_for<'a>(cache: &'a ObjectCache, cached: &CachedObject) -> Vec<&'a CachedObject> {
    let projects = &Projects::default();
    let mut found = members(cache, projects, &checked_engines(cache, projects, cached));
    let has_failed_for_it =
        |it: &CachedObject| cached.rollout.failing.contains(&it.key.to_string());
    found.retain(|it| {
        it.rollout.has_failed
            || matches!(
                it.reason,
                Some(Reason::Progressing | Reason::WaitingForDependency)
            )
            || has_failed_for_it(it)
    });
    found
}
