//! `deop plan`: the operator's own lifecycle, run over a set of files with nothing written.

mod assumed_status;
pub mod changed_only;
pub mod command;
mod dry_run;
mod guardrails;
mod item;
mod planned_cluster;
mod planned_google;
pub mod prior_state;
mod protection;
pub mod render;
mod replacements;
mod value_sources;
mod warnings;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::StreamExt;
use indexmap::IndexMap;
use serde::Serialize;

use crate::cli::manifest::foreign_names;
use crate::cli::manifest::{Diagnostic, ManifestSet};
use crate::model::api::condition::Reason;
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Origin;
use crate::model::kinds;
use crate::model::resource::methods::Update;
use crate::reconcile::diff::Manifest;
use crate::reconcile::diff::Wiring;
use crate::reconcile::lifecycle::{Intent, Purpose, Settings, Write};
use assumed_status::{AssumedStatuses, Recall};
use dry_run::{DryRun, PlannedObject, Presence, Trace, Until};
pub use item::{Effect, Item};
use planned_cluster::PlannedCluster;
pub use planned_google::PlannedGoogle;
use prior_state::PriorState;
use value_sources::{NOT_GIVEN, ValueSources};

/// The fields of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    #[serde(rename = "earlierState")]
    pub prior_state: &'static str,
    pub summary: IndexMap<Effect, usize>,
    pub objects: Vec<Item>,
    /// Faults that belong to no object. While there is one, no delete is shown.
    pub errors: Vec<String>,
}

impl Plan {
    pub fn failed(&self) -> bool {
        !self.errors.is_empty() || self.summary[&Effect::Blocked] > 0
    }

    pub fn warnings(&self) -> usize {
        self.objects.iter().map(|item| item.warnings.len()).sum()
    }

    pub fn writes(&self) -> bool {
        self.objects.iter().any(|item| !item.requests.is_empty())
    }
}

type Traces = HashMap<ObjectKey, Vec<Trace>>;

/// A plan shows where things end, so nothing in it waits.
pub fn settings(wiring: &Wiring) -> Settings {
    Settings {
        wiring: wiring.clone(),
        create_grace: Some(Duration::ZERO),
        handover_grace: Duration::ZERO,
        absent_target: NOT_GIVEN,
        purpose: Purpose::Plan,
    }
}

/// Afterwards, `google` shows Google as the plan would leave it.
pub async fn plan(
    google: &PlannedGoogle<'_>,
    wiring: &Wiring,
    files: &ManifestSet,
    prior: &PriorState,
    concurrency: usize,
) -> Plan {
    let of_no_object = files
        .errors()
        .filter(|diagnostic| !is_of_a_planned_object(diagnostic));
    let errors: Vec<_> = of_no_object
        .map(ToString::to_string)
        .chain(prior.errors())
        .chain(prior.unknown_deletions(files))
        .collect();
    let gone: Vec<_> = prior
        .keys()
        .filter(|key| errors.is_empty() && !files.objects.contains_key(*key))
        .collect();
    let settings = &settings(wiring);
    let recall = |applied, origin| Recall {
        google,
        settings,
        applied,
        files,
        origin,
        concurrency,
    };
    let recall = match prior {
        PriorState::Cluster(_) => None,
        PriorState::Base(base) => Some(recall(base, Origin::Created)),
        // With nothing to go by, each object is taken to be applied already, just as it is now.
        PriorState::Unknown => Some(recall(files, Origin::Adopted)),
    };
    let to_recall = recall
        .as_ref()
        .map_or(0, |recall| recall.applied.objects.len());
    let progress = ProgressLog::new(to_recall + files.objects.len() + gone.len());
    let assumed = match recall {
        Some(recall) => recall.run(&|| progress.tick()).await,
        None => AssumedStatuses::new(),
    };
    let mut planned = PlannedCluster::new(files, &gone, prior, &assumed);
    let dry_run = DryRun::new(
        google,
        settings,
        ValueSources::Planned {
            files,
            cluster: prior.cluster(),
        },
    );
    dry_run.set_guardrails(guardrails::all(files, prior));
    dry_run.add_unchanged(files);
    if let Some(cluster) = prior.cluster() {
        dry_run.learn_secrets(cluster).await;
    }
    let traces = run_dry(&dry_run, &mut planned, concurrency, &progress).await;
    progress.bar.finish_and_clear();
    let mut objects = items(&dry_run, &planned, &traces, prior).await;
    replacements::mark(&mut objects, &planned, google, wiring).await;
    let places: Vec<_> = planned
        .objects
        .values()
        .filter_map(|object| object.status.name())
        .collect();
    objects.extend(guardrails::items(&dry_run, files, prior, &places).await);
    if errors.is_empty() {
        objects.extend(guardrails::removed(files, prior));
    }
    for item in objects.iter_mut().filter(|item| !item.requests.is_empty()) {
        let hidden = item.changes.iter().filter_map(warnings::hidden_text);
        item.warnings.extend(hidden);
    }
    let count = |action| {
        (
            action,
            objects.iter().filter(|item| item.action == action).count(),
        )
    };
    Plan {
        prior_state: prior.name(),
        summary: Effect::ALL.map(count).into(),
        objects,
        errors,
    }
}

fn is_of_a_planned_object(diagnostic: &Diagnostic) -> bool {
    let kind = diagnostic
        .object
        .as_ref()
        .and_then(|object| object.split(' ').next());
    kind.and_then(kinds::named).is_some()
}

/// Gives each object a pass, and another while it waits for others that are getting somewhere.
async fn run_dry(
    dry_run: &DryRun<'_>,
    planned: &mut PlannedCluster,
    concurrency: usize,
    progress: &ProgressLog,
) -> Traces {
    for (key, object) in &planned.objects {
        dry_run.put(key, object);
    }
    for (key, object) in &mut planned.others {
        if object.stays_unusable() {
            dry_run.put(key, object);
        } else {
            dry_run.make_usable(key, object);
        }
    }
    let mut traces = Traces::new();
    let mut due: HashSet<_> = planned
        .objects
        .keys()
        .filter(|key| !planned.refused.contains_key(*key))
        .cloned()
        .collect();
    let applies = kinds::ALL.iter().map(|kind| (kind, Presence::Applied));
    let order: Vec<_> = applies
        .chain(
            kinds::ALL
                .iter()
                .rev()
                .map(|kind| (kind, Presence::Deleted)),
        )
        .collect();
    loop {
        let mut waiting = HashSet::new();
        let mut has_moved = false;
        for (kind, presence) in &order {
            let is_due = |key: &ObjectKey, object: &PlannedObject| {
                key.kind == kind.name && object.presence == *presence && due.contains(key)
            };
            let planned_objects = planned
                .objects
                .iter_mut()
                .filter(|(key, object)| is_due(key, object));
            let reconciles = futures::stream::iter(planned_objects).map(async |(key, object)| {
                let trace = dry_run.reconcile(key, object, Until::TheEnd).await;
                if *presence == Presence::Applied
                    && trace.blocker(*presence).is_none()
                    && !object.stays_unusable()
                {
                    dry_run.make_usable(key, object);
                }
                (key, trace)
            });
            let mut reconciles = reconciles.buffer_unordered(concurrency);
            while let Some((key, trace)) = reconciles.next().await {
                let prior = traces.entry(key.clone()).or_default();
                if prior.is_empty() {
                    progress.tick();
                }
                let reason = trace.blocker(*presence).map(|blocker| blocker.reason);
                if matches!(
                    reason,
                    Some(Reason::Conflict | Reason::WaitingForDependency | Reason::Progressing)
                ) {
                    waiting.insert(key.clone());
                } else {
                    has_moved = true;
                }
                if trace.outcome.is_none() {
                    waiting.extend(dry_run.referrers_of(key));
                }
                prior.push(trace);
            }
        }
        waiting.retain(|key| {
            traces
                .get(key)
                .and_then(|all| all.last())
                .is_some_and(|last| last.outcome.is_some())
        });
        if waiting.is_empty() || !has_moved {
            return traces;
        }
        due = waiting;
    }
}

async fn items(
    dry_run: &DryRun<'_>,
    planned: &PlannedCluster,
    traces: &Traces,
    prior: &PriorState,
) -> Vec<Item> {
    let projects = dry_run.google.client.projects().clone();
    let mut items = Vec::new();
    for kind in kinds::ALL.iter() {
        for (key, object) in planned
            .objects
            .iter()
            .filter(|(key, _)| key.kind == kind.name)
        {
            items.push(match planned.refused.get(key) {
                Some(condition) => Item::blocked(key, condition),
                None => {
                    let mut item = Item::of(key, object, &traces[key], &projects);
                    add_caveats(&mut item, object, &traces[key][0], prior);
                    let outcome = warnings::Review { object, traces: &traces[key], google: dry_run.google, prior };
                    item.warnings.extend(outcome.warnings(&item).await);
                    if item.action == Effect::Release && object.status.name().is_some_and(|name| dry_run.google.is_deleted(&name.parent())) {
                        // They say that the resource is left, and a warning says that it is not.
                        item.notes.clear();
                    }
                    if prior.is_invalid(key) {
                        item.warnings.push("It is invalid in --base, so what it clears or revokes is not shown; --cluster can tell.".into());
                    }
                    add_warnings(&mut item, object, prior.manifest(key));
                    if prior.is_deleting(key) {
                        item.notes.push(
                            "Its deletion has begun, and applying it again doesn't stop that."
                                .into(),
                        );
                    }
                    item
                }
            });
        }
    }
    items
}

fn add_warnings(item: &mut Item, object: &PlannedObject, old: Option<&Manifest>) {
    if object.presence == Presence::Deleted {
        return;
    }
    item.warnings.extend(
        old.map(|old| protection::losses(&old.spec, &object.manifest.spec))
            .unwrap_or_default(),
    );
    let prior = old
        .into_iter()
        .flat_map(|old| foreign_names(old.kind, &old.spec));
    let prior: HashSet<_> = prior.map(|(_, warning)| warning).collect();
    let is_new = |warning: &String| !prior.contains(warning);
    let foreign = foreign_names(object.manifest.kind, &object.manifest.spec)
        .into_iter()
        .filter(|(_, warning)| item.action != Effect::NoChange || is_new(warning));
    item.warnings.extend(
        foreign
            .map(|(path, warning)| format!("{path} {warning}."))
            .collect::<Vec<_>>(),
    );
}

/// What only the whole plan shows, and what it had to guess.
fn add_caveats(item: &mut Item, object: &PlannedObject, trace: &Trace, prior: &PriorState) {
    let spec = &object.manifest.spec;
    let name = object.status.name();
    let revokes = |write: &Write| write.intent == Intent::Revoke;
    if prior.cluster().is_none() && trace.writes.iter().any(revokes) {
        item.notes.push(
            "This assumes that deop gave the service agent its role; --cluster can tell.".into(),
        );
    }
    let may_be_hidden =
        prior.cluster().is_none() && object.manifest.kind.address.collection() == "agents";
    if may_be_hidden && item.action == Effect::Create && trace.parent_exists {
        item.notes.push("Google lists only the agents that this account made, unless it has discoveryengine.agents.manage. Without that, this one may exist already.".into());
    }
    match prior {
        PriorState::Base(_)
            if item.action == Effect::Delete && object.manifest.deletion_policy().is_none() =>
        {
            let note = match object.manifest.kind.methods.update {
                Update::Policy => {
                    "This assumes that deop added each member. Those that it didn't add keep the role; --cluster can tell."
                }
                _ => "If this object adopted the resource, it is left instead; --cluster can tell.",
            };
            item.notes.push(note.into());
        }
        PriorState::Unknown if item.action != Effect::Create && item.action != Effect::Blocked => {
            let kind = object.manifest.kind;
            if kind.address.is_assigned()
                && !kind.is_known_by_title()
                && spec["id"].is_null()
                && name.is_some()
            {
                let note = "Found by its display name. If this object is new, it will stall until spec.id is set.";
                item.notes.push(note.into());
            }
            let fields = trace
                .desired
                .iter()
                .flat_map(|desired| desired.fields.values());
            let readable = fields
                .filter(|desired| !desired.field.write_only)
                .map(|desired| &desired.field.path);
            for path in readable.filter(|path| trace.diff.unconfirmed.contains(*path)) {
                item.notes.push(format!(
                    "Google differs in {path}, which is in ignoreDrift. If this object is new, that value is never sent."
                ));
            }
        }
        _ => {}
    }
}

struct ProgressLog {
    bar: indicatif::ProgressBar,
    last_line: Cell<Instant>,
}

impl ProgressLog {
    fn new(steps: usize) -> Self {
        Self {
            bar: indicatif::ProgressBar::new(steps as u64),
            last_line: Cell::new(Instant::now()),
        }
    }

    fn tick(&self) {
        self.bar.inc(1);
        // A CI log is no terminal, and gets a line now and then in place of the bar.
        if self.bar.is_hidden() && self.last_line.get().elapsed().as_secs() >= 5 {
            eprintln!(
                "planning: step {} of {}",
                self.bar.position(),
                self.bar.length().unwrap_or_default()
            );
            self.last_line.set(Instant::now());
        }
    }
}
