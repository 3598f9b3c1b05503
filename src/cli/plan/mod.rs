//! `deop plan`: the operator's own lifecycle, run over a set of files with nothing written.

mod cast;
pub mod changed;
mod cloud;
pub mod command;
pub mod earlier;
mod entangled;
mod item;
mod patrol;
mod protection;
mod recall;
mod rehearsal;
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
use crate::cli::manifest::{Bundle, Finding};
use crate::model::api::object::ObjectKey;
use crate::model::api::problem::Reason;
use crate::model::api::status::Origin;
use crate::model::kinds;
use crate::model::resource::methods::Update;
use crate::reconcile::diff::Manifest;
use crate::reconcile::diff::Wiring;
use crate::reconcile::lifecycle::{Intent, Purpose, Settings, Write};
use cast::Cast;
pub use cloud::Cloud;
use earlier::Earlier;
pub use item::{Effect, Item};
use recall::{Recall, Recalled};
use rehearsal::{Actor, Presence, Rehearsal, Scene, Until};
use texts::{NOT_GIVEN, Texts};

/// The fields of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub earlier_state: &'static str,
    pub summary: IndexMap<Effect, usize>,
    pub objects: Vec<Item>,
    /// Faults that belong to no object. While there is one, no delete is shown.
    pub errors: Vec<String>,
}

impl Preview {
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

/// Afterwards, `cloud` shows Google as the plan would leave it.
pub async fn preview(
    cloud: &Cloud<'_>,
    wiring: &Wiring,
    files: &Bundle,
    earlier: &Earlier,
    concurrency: usize,
) -> Preview {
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
    // A plan shows where things end, so nothing in it waits.
    let settings = &Settings {
        wiring: wiring.clone(),
        create_grace: Some(Duration::ZERO),
        handover_grace: Duration::ZERO,
        absent_target: NOT_GIVEN,
        purpose: Purpose::Plan,
    };
    let recall = |applied, origin| Recall {
        cloud,
        settings,
        applied,
        files,
        origin,
        concurrency,
    };
    let recall = match earlier {
        Earlier::Cluster(_) => None,
        Earlier::Base(base) => Some(recall(base, Origin::Created)),
        // With nothing to go by, each object is taken to be applied already, just as it is now.
        Earlier::Unknown => Some(recall(files, Origin::Adopted)),
    };
    let to_recall = recall
        .as_ref()
        .map_or(0, |recall| recall.applied.objects.len());
    let progress = Progress::new(to_recall + files.objects.len() + gone.len());
    let recalled = match recall {
        Some(recall) => recall.run(&|| progress.tick()).await,
        None => Recalled::new(),
    };
    let mut cast = Cast::new(files, &gone, earlier, &recalled);
    let rehearsal = Rehearsal::new(
        cloud,
        settings,
        Texts::Planned {
            files,
            cluster: earlier.cluster(),
        },
    );
    let guardrails = patrol::guardrails(files, earlier);
    rehearsal.obey(guardrails.clone());
    rehearsal.set_scenery(files);
    if let Some(cluster) = earlier.cluster() {
        rehearsal.learn_secrets(cluster).await;
    }
    let scenes = rehearse(&rehearsal, &mut cast, concurrency, &progress).await;
    progress.bar.finish_and_clear();
    let mut objects = items(&rehearsal, &cast, &scenes, earlier).await;
    replacements::mark(&mut objects, &cast, cloud, wiring).await;
    let places = cast
        .planned
        .values()
        .filter_map(|actor| actor.status.name())
        .collect();
    let patrol = patrol::Patrol {
        cloud,
        wiring,
        all: &guardrails,
        places,
    };
    for (guardrail, _) in files.guardrails.values() {
        if files.guardrails_at_rest.contains(&guardrail.name) {
            objects.extend(patrol.items_of_planned(guardrail));
            continue;
        }
        let mut items = patrol.items(guardrail).await;
        items[0].warnings.extend(
            earlier
                .guardrail(&guardrail.name)
                .map(|old| guardrail.losses_since(old))
                .unwrap_or_default(),
        );
        objects.extend(items);
    }
    if errors.is_empty() {
        objects.extend(patrol::removed(files, earlier));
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
    Preview {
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
async fn rehearse(
    rehearsal: &Rehearsal<'_>,
    cast: &mut Cast,
    concurrency: usize,
    progress: &Progress,
) -> Scenes {
    for (key, actor) in &cast.planned {
        rehearsal.put(key, actor);
    }
    for (key, actor) in &mut cast.others {
        if actor.stays_unusable() {
            rehearsal.put(key, actor);
        } else {
            rehearsal.make_usable(key, actor);
        }
    }
    let mut scenes = Scenes::new();
    let mut due: HashSet<_> = cast
        .planned
        .keys()
        .filter(|key| !cast.refused.contains_key(*key))
        .cloned()
        .collect();
    let applies = kinds::ALL.iter().map(|kind| (kind, Presence::Applied));
    let turns: Vec<_> = applies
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
        for (kind, presence) in &turns {
            let is_due = |key: &ObjectKey, actor: &Actor| {
                key.kind == kind.name && actor.presence == *presence && due.contains(key)
            };
            let actors = cast
                .planned
                .iter_mut()
                .filter(|(key, actor)| is_due(key, actor));
            let passes = futures::stream::iter(actors).map(async |(key, actor)| {
                let scene = rehearsal.play(key, actor, Until::TheEnd).await;
                if *presence == Presence::Applied
                    && scene.blocker(*presence).is_none()
                    && !actor.stays_unusable()
                {
                    rehearsal.make_usable(key, actor);
                }
                (key, scene)
            });
            let mut passes = passes.buffer_unordered(concurrency);
            while let Some((key, scene)) = passes.next().await {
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
                    waiting.extend(rehearsal.referrers_of(key));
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
    rehearsal: &Rehearsal<'_>,
    cast: &Cast,
    scenes: &Scenes,
    earlier: &Earlier,
) -> Vec<Item> {
    let projects = rehearsal.cloud.google.projects().clone();
    let mut items = Vec::new();
    for kind in kinds::ALL.iter() {
        for (key, actor) in cast.planned.iter().filter(|(key, _)| key.kind == kind.name) {
            items.push(match cast.refused.get(key) {
                Some(problem) => Item::blocked(key, problem),
                None => {
                    let mut item = Item::of(key, actor, &scenes[key], &projects);
                    add_caveats(&mut item, actor, &scenes[key][0], earlier);
                    let outcome = warnings::Outcome { actor, scenes: &scenes[key], cloud: rehearsal.cloud, earlier };
                    item.warnings.extend(outcome.warnings(&item).await);
                    if item.action == Effect::Release && actor.status.name().is_some_and(|name| rehearsal.cloud.is_deleted(&name.parent())) {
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

fn add_warnings(item: &mut Item, actor: &Actor, old: Option<&Manifest>) {
    if actor.presence == Presence::Deleted {
        return;
    }
    item.warnings.extend(
        old.map(|old| protection::losses(&old.spec, &actor.manifest.spec))
            .unwrap_or_default(),
    );
    let earlier = old.into_iter().flat_map(|old| foreign_names(&old.spec));
    let earlier: HashSet<_> = earlier.map(|(_, warning)| warning).collect();
    let is_new = |warning: &String| !earlier.contains(warning);
    let foreign = foreign_names(&actor.manifest.spec)
        .into_iter()
        .filter(|(_, warning)| item.action != Effect::NoChange || is_new(warning));
    item.warnings.extend(
        foreign
            .map(|(path, warning)| format!("{path} {warning}."))
            .collect::<Vec<_>>(),
    );
}

/// What only the whole plan shows, and what it had to guess.
fn add_caveats(item: &mut Item, actor: &Actor, scene: &Scene, earlier: &Earlier) {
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
        Earlier::Base(_) if item.action == Effect::Delete && spec["deletionPolicy"].is_null() => {
            let note = match actor.manifest.kind.methods.update {
                Update::Policy => {
                    "This assumes that deop added each member. Those that it didn't add keep the role; --cluster can tell."
                }
                _ => "If this object adopted the resource, it is left instead; --cluster can tell.",
            };
            item.notes.push(note.into());
        }
        Earlier::Unknown if item.action != Effect::Create && item.action != Effect::Blocked => {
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
                .filter(|wanted| !wanted.slot.write_only)
                .map(|wanted| &wanted.slot.path);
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
