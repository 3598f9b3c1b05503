//! `deop plan`: the operator's own lifecycle, run over a set of files with nothing written.

pub mod changed;
mod cloud;
pub mod command;
mod dry_run;
pub mod earlier;
mod guardrails;
mod item;
mod planned;
mod protection;
mod recall;
pub mod render;
mod replacements;
mod texts;
mod warnings;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use futures::StreamExt;
use indexmap::IndexMap;
use serde::Serialize;

use crate::cli::manifest::foreign_names;
use crate::cli::manifest::{Finding, ManifestSet};
use crate::model::api::condition::Reason;
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Origin;
use crate::model::kinds;
use crate::model::resource::methods::Update;
use crate::reconcile::diff::Manifest;
use crate::reconcile::diff::Wiring;
use crate::reconcile::lifecycle::{Intent, Purpose, Settings, Write};
pub use cloud::Cloud;
use dry_run::{DryRun, PlannedObject, Presence, Scene, Until};
use earlier::PriorState;
pub use item::{Effect, Item};
use planned::PlannedObjects;
use recall::{Recall, Recalled};
use texts::{NOT_GIVEN, Texts};

/// The fields of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    pub earlier_state: &'static str,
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

type Scenes = HashMap<ObjectKey, Vec<Scene>>;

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

/// Afterwards, `cloud` shows Google as the plan would leave it.
pub async fn plan(
    cloud: &Cloud<'_>,
    wiring: &Wiring,
    files: &ManifestSet,
    earlier: &PriorState,
    concurrency: usize,
) -> Plan {
    let of_no_object = files
        .errors()
        .filter(|finding| !is_of_a_planned_object(finding));
    let errors: Vec<_> = of_no_object
        .map(ToString::to_string)
        .chain(earlier.errors())
        .chain(earlier.unknown_deletions(files))
        .collect();
    let gone: Vec<_> = earlier
        .keys()
        .filter(|key| errors.is_empty() && !files.objects.contains_key(*key))
        .collect();
    let settings = &settings(wiring);
    let recall = |applied, origin| Recall {
        cloud,
        settings,
        applied,
        files,
        origin,
        concurrency,
    };
    let recall = match earlier {
        PriorState::Cluster(_) => None,
        PriorState::Base(base) => Some(recall(base, Origin::Created)),
        // With nothing to go by, each object is taken to be applied already, just as it is now.
        PriorState::Unknown => Some(recall(files, Origin::Adopted)),
    };
    let to_recall = recall
        .as_ref()
        .map_or(0, |recall| recall.applied.objects.len());
    let progress = Progress::new(to_recall + files.objects.len() + gone.len());
    let recalled = match recall {
        Some(recall) => recall.run(&|| progress.tick()).await,
        None => Recalled::new(),
    };
    let mut planned = PlannedObjects::new(files, &gone, earlier, &recalled);
    let dry_run = DryRun::new(
        cloud,
        settings,
        Texts::Planned {
            files,
            cluster: earlier.cluster(),
        },
    );
    dry_run.obey(guardrails::all(files, earlier));
    dry_run.set_scenery(files);
    if let Some(cluster) = earlier.cluster() {
        dry_run.learn_secrets(cluster).await;
    }
    let scenes = run_dry(&dry_run, &mut planned, concurrency, &progress).await;
    progress.bar.finish_and_clear();
    let mut objects = items(&dry_run, &planned, &scenes, earlier).await;
    replacements::mark(&mut objects, &planned, cloud, wiring).await;
    let places: Vec<_> = planned
        .planned
        .values()
        .filter_map(|actor| actor.status.name())
        .collect();
    objects.extend(guardrails::items(&dry_run, files, earlier, &places).await);
    if errors.is_empty() {
        objects.extend(guardrails::removed(files, earlier));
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
        earlier_state: earlier.name(),
        summary: Effect::ALL.map(count).into(),
        objects,
        errors,
    }
}

fn is_of_a_planned_object(finding: &Finding) -> bool {
    let kind = finding
        .object
        .as_ref()
        .and_then(|object| object.split(' ').next());
    kind.and_then(kinds::named).is_some()
}

/// Gives each object a pass, and another while it waits for others that are getting somewhere.
async fn run_dry(
    dry_run: &DryRun<'_>,
    planned: &mut PlannedObjects,
    concurrency: usize,
    progress: &Progress,
) -> Scenes {
    for (key, actor) in &planned.planned {
        dry_run.put(key, actor);
    }
    for (key, actor) in &mut planned.others {
        if actor.stays_unusable() {
            dry_run.put(key, actor);
        } else {
            dry_run.make_usable(key, actor);
        }
    }
    let mut scenes = Scenes::new();
    let mut due: HashSet<_> = planned
        .planned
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
            let is_due = |key: &ObjectKey, actor: &PlannedObject| {
                key.kind == kind.name && actor.presence == *presence && due.contains(key)
            };
            let planned_objects = planned
                .planned
                .iter_mut()
                .filter(|(key, actor)| is_due(key, actor));
            let reconciles = futures::stream::iter(planned_objects).map(async |(key, actor)| {
                let scene = dry_run.play(key, actor, Until::TheEnd).await;
                if *presence == Presence::Applied
                    && scene.blocker(*presence).is_none()
                    && !actor.stays_unusable()
                {
                    dry_run.make_usable(key, actor);
                }
                (key, scene)
            });
            let mut reconciles = reconciles.buffer_unordered(concurrency);
            while let Some((key, scene)) = reconciles.next().await {
                let earlier = scenes.entry(key.clone()).or_default();
                if earlier.is_empty() {
                    progress.tick();
                }
                let reason = scene.blocker(*presence).map(|blocker| blocker.reason);
                if matches!(
                    reason,
                    Some(Reason::Conflict | Reason::WaitingForDependency | Reason::Progressing)
                ) {
                    waiting.insert(key.clone());
                } else {
                    has_moved = true;
                }
                if scene.outcome.is_none() {
                    waiting.extend(dry_run.referrers_of(key));
                }
                earlier.push(scene);
            }
        }
        waiting.retain(|key| {
            scenes
                .get(key)
                .and_then(|all| all.last())
                .is_some_and(|last| last.outcome.is_some())
        });
        if waiting.is_empty() || !has_moved {
            return scenes;
        }
        due = waiting;
    }
}

async fn items(
    dry_run: &DryRun<'_>,
    planned: &PlannedObjects,
    scenes: &Scenes,
    earlier: &PriorState,
) -> Vec<Item> {
    let projects = dry_run.cloud.google.projects().clone();
    let mut items = Vec::new();
    for kind in kinds::ALL.iter() {
        for (key, actor) in planned
            .planned
            .iter()
            .filter(|(key, _)| key.kind == kind.name)
        {
            items.push(match planned.refused.get(key) {
                Some(condition) => Item::blocked(key, condition),
                None => {
                    let mut item = Item::of(key, actor, &scenes[key], &projects);
                    add_caveats(&mut item, actor, &scenes[key][0], earlier);
                    let outcome = warnings::Outcome { actor, scenes: &scenes[key], cloud: dry_run.cloud, earlier };
                    item.warnings.extend(outcome.warnings(&item).await);
                    if item.action == Effect::Release && actor.status.name().is_some_and(|name| dry_run.cloud.is_deleted(&name.parent())) {
                        // They say that the resource is left, and a warning says that it is not.
                        item.notes.clear();
                    }
                    if earlier.is_invalid(key) {
                        item.warnings.push("It is invalid in --base, so what it clears or revokes is not shown; --cluster can tell.".into());
                    }
                    add_warnings(&mut item, actor, earlier.manifest(key));
                    if earlier.is_deleting(key) {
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

fn add_warnings(item: &mut Item, actor: &PlannedObject, old: Option<&Manifest>) {
    if actor.presence == Presence::Deleted {
        return;
    }
    item.warnings.extend(
        old.map(|old| protection::losses(&old.spec, &actor.manifest.spec))
            .unwrap_or_default(),
    );
    let earlier = old
        .into_iter()
        .flat_map(|old| foreign_names(old.kind, &old.spec));
    let earlier: HashSet<_> = earlier.map(|(_, warning)| warning).collect();
    let is_new = |warning: &String| !earlier.contains(warning);
    let foreign = foreign_names(actor.manifest.kind, &actor.manifest.spec)
        .into_iter()
        .filter(|(_, warning)| item.action != Effect::NoChange || is_new(warning));
    item.warnings.extend(
        foreign
            .map(|(path, warning)| format!("{path} {warning}."))
            .collect::<Vec<_>>(),
    );
}

/// What only the whole plan shows, and what it had to guess.
fn add_caveats(item: &mut Item, actor: &PlannedObject, scene: &Scene, earlier: &PriorState) {
    let spec = &actor.manifest.spec;
    let name = actor.status.name();
    let revokes = |write: &Write| write.intent == Intent::Revoke;
    if earlier.cluster().is_none() && scene.writes.iter().any(revokes) {
        item.notes.push(
            "This assumes that deop gave the service agent its role; --cluster can tell.".into(),
        );
    }
    let may_be_hidden =
        earlier.cluster().is_none() && actor.manifest.kind.address.collection() == "agents";
    if may_be_hidden && item.action == Effect::Create && scene.parent_exists {
        item.notes.push("Google lists only the agents that this account made, unless it has discoveryengine.agents.manage. Without that, this one may exist already.".into());
    }
    match earlier {
        PriorState::Base(_)
            if item.action == Effect::Delete && actor.manifest.deletion_policy().is_none() =>
        {
            let note = match actor.manifest.kind.methods.update {
                Update::Policy => {
                    "This assumes that deop added each member. Those that it didn't add keep the role; --cluster can tell."
                }
                _ => "If this object adopted the resource, it is left instead; --cluster can tell.",
            };
            item.notes.push(note.into());
        }
        PriorState::Unknown if item.action != Effect::Create && item.action != Effect::Blocked => {
            let kind = actor.manifest.kind;
            if kind.address.is_assigned()
                && !kind.is_known_by_title()
                && spec["id"].is_null()
                && name.is_some()
            {
                let note = "Found by its display name. If this object is new, it will stall until spec.id is set.";
                item.notes.push(note.into());
            }
            let fields = scene
                .desired
                .iter()
                .flat_map(|desired| desired.fields.values());
            let readable = fields
                .filter(|wanted| !wanted.field.write_only)
                .map(|wanted| &wanted.field.path);
            for path in readable.filter(|path| scene.diff.unconfirmed.contains(*path)) {
                item.notes.push(format!(
                    "Google differs in {path}, which is in ignoreDrift. If this object is new, that value is never sent."
                ));
            }
        }
        _ => {}
    }
}

struct Progress {
    bar: indicatif::ProgressBar,
    last_word: Cell<Instant>,
}

impl Progress {
    fn new(steps: usize) -> Self {
        Self {
            bar: indicatif::ProgressBar::new(steps as u64),
            last_word: Cell::new(Instant::now()),
        }
    }

    fn tick(&self) {
        self.bar.inc(1);
        // A CI log is no terminal, and gets a line now and then in place of the bar.
        if self.bar.is_hidden() && self.last_word.get().elapsed().as_secs() >= 5 {
            eprintln!(
                "planning: step {} of {}",
                self.bar.position(),
                self.bar.length().unwrap_or_default()
            );
            self.last_word.set(Instant::now());
        }
    }
}
