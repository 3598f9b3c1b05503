//! Finds the creates that take the place of a deleted or released resource, as after a rename without `id`.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use serde::Serialize;
use serde_json::Value;

use super::Planner;
use super::item::{Item, PlanAction};
use super::planned_cluster::PlannedCluster;
use super::planned_google::PlannedGoogle;
use crate::model::api::ObjectKey;
use crate::model::json::{digest, strings};
use crate::model::resource::projects::is_number;
use crate::model::resource::{Create, Holds, Projects, ResourceName};
use crate::reconcile::diff::{Field, Manifest, Wiring};
use crate::reconcile::field_diff::FieldChange;

/// Where more pairs than this could be made under one parent, only objects with equal fields are paired.
const MAX_PAIRS: usize = 100_000;
/// The least likeness, from 0 to 1, at which two objects count as related.
const ALIKE: f64 = 0.5;
/// Only this many bytes of a name or display name are compared, to bound the time.
const MAX_COMPARED: usize = 256;

type Swaps = HashSet<(String, String)>;

/// The `replaces` of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplacedObject {
    #[serde(flatten)]
    pub key: ObjectKey,
    pub resource_name: String,
    /// The `spec.id` with which the new object would keep the resource; `None` if no id would do that.
    pub id: Option<String>,
    /// Where the old object is among the plan's.
    #[serde(skip)]
    pub index: usize,
}

/// An object that is deleted, or one whose resource is created.
struct Candidate<'a> {
    index: usize,
    manifest: &'a Manifest,
    name: ResourceName,
    /// The fields that it sends to Google, except its display name.
    fields: BTreeMap<String, &'a Value>,
}

/// Pairs creates with deletes. `items` must have parents before their children.
pub async fn mark(items: &mut [Item], planned: &PlannedCluster, planner: &Planner<'_>) {
    let (google, wiring) = (&planner.google, &planner.settings.wiring);
    if !items.iter().any(is_removed) {
        return;
    }
    let projects = projects(planned, google).await;
    let place = |name: &ResourceName| {
        let project = projects.number(name.project()).unwrap_or(name.project());
        format!("{project}/{}", name.local_path())
    };
    let swaps = swaps(items);
    // Maps each replaced resource to its replacement, so that their children can be paired too.
    let mut successors = HashMap::<String, String>::new();
    for kind in crate::model::kinds::ALL.iter() {
        // A resource that Google makes along with its parent is never created, and so replaces nothing.
        if kind.methods.create == Create::Preexisting || kind.is_import() {
            continue;
        }
        let mut groups = BTreeMap::<String, (Vec<_>, Vec<_>)>::new();
        for (index, item) in items.iter().enumerate() {
            let is_new = item.action == PlanAction::Create;
            if item.key.kind != kind.name || !(is_new || is_removed(item)) {
                continue;
            }
            let object = &planned.objects[&item.key];
            let is_there = is_new || (object.is_deleted() && object.status.missing_since.is_none());
            let Some(name) = object.status.name().filter(|_| is_there) else {
                continue;
            };
            let parent = kind.address.parent_of(&name);
            let mut levels = std::iter::once(parent.clone()).chain(parent.ancestors());
            let moved = levels.find_map(|level| {
                let below = &parent.local_path()[level.local_path().len()..];
                Some(format!("{}{below}", successors.get(&place(&level))?))
            });
            let candidate = Candidate::new(index, &object.manifest, name, wiring);
            if is_new {
                groups.entry(place(&parent)).or_default().1.push(candidate);
            } else {
                let parent = moved.unwrap_or_else(|| place(&parent));
                groups.entry(parent).or_default().0.push(candidate);
            }
        }
        for (old, new) in groups
            .values()
            .flat_map(|(old, new)| pairs(old, new, &swaps))
        {
            successors.insert(place(&old.name), place(&new.name));
            let (key, resource_name) = (items[old.index].key.clone(), old.name.to_string());
            let is_deleted = items[old.index].action == PlanAction::Delete
                || google.is_deleted(&old.name.parent());
            let fate = match is_deleted {
                true => "deleted",
                false => "left in Google",
            };
            let loss = match kind.holds {
                Holds::Settings => "",
                _ => ", with nothing of what it holds",
            };
            let (id, advice) = way_to_keep(old, new);
            let warning = format!(
                "This replaces {key}: {resource_name} is {fate}, and a new one is created{loss}. {advice}"
            );
            items[new.index].warnings.insert(0, warning);
            items[new.index].replaces = Some(ReplacedObject {
                key,
                resource_name,
                id,
                index: old.index,
            });
        }
    }
}

/// Matches project ids with numbers. A release reads nothing from Google, so the statuses may be the only source.
async fn projects(planned: &PlannedCluster, google: &PlannedGoogle<'_>) -> Projects {
    let spellings = planned.objects.values().map(|it| it.manifest.project());
    let (numbers, ids): (BTreeSet<_>, BTreeSet<_>) = spellings.partition(|it| is_number(it));
    for id in ids.iter().filter(|_| !numbers.is_empty()) {
        if google.client.projects().number(id).is_none() {
            // Without its number, the project counts as another one.
            drop(google.client.look_up(id).await);
        }
    }
    let mut projects = google.client.projects().clone();
    for object in planned.objects.values() {
        if let Some(name) = object.status.name() {
            projects.learn(&object.manifest.project(), name.project());
        }
    }
    projects
}

/// The pairs of ids of which an edit replaces one with the other, as when an engine moves to another data store.
fn swaps(items: &[Item]) -> Swaps {
    fn ids(value: &Value) -> BTreeSet<&str> {
        let names = strings(value).into_iter();
        names.filter_map(|name| name.rsplit('/').next()).collect()
    }
    let changes = items.iter().flat_map(|item| &item.changes);
    let swap = |change: &FieldChange| {
        let (old, new) = (ids(&change.old), ids(&change.new));
        let (removed, added) = (Vec::from_iter(&old - &new), Vec::from_iter(&new - &old));
        (removed.len() == 1 && added.len() == 1).then(|| (removed[0].into(), added[0].into()))
    };
    changes.filter_map(swap).collect()
}

fn is_removed(item: &Item) -> bool {
    matches!(item.action, PlanAction::Delete | PlanAction::Release)
}

/// The id that avoids a replacement, and the advice in words.
fn way_to_keep(old: &Candidate, new: &Candidate) -> (Option<String>, String) {
    let address = new.manifest.kind.address;
    if let Some(path) = new.immutable_difference(old) {
        let advice = format!("No id avoids that, as Google can't change {path}.");
        return (None, advice);
    }
    let id = address.id_of(&old.name);
    let mut steps = Vec::new();
    let parent = address.parent_of(&old.name);
    if parent.local_path() != address.parent_of(&new.name).local_path() {
        steps.push("keep what it lives under".to_owned());
    }
    // Where Google picks ids, the same display name under the same parent is enough for a handover.
    let has_the_same_title = old.manifest.title() == new.manifest.title();
    let is_recognized =
        address.is_assigned() && has_the_same_title && new.manifest.spec["id"].is_null();
    if let Some(id) = id.filter(|_| id != address.id_of(&new.name) && !is_recognized) {
        let is_a_number = id.bytes().all(|byte| byte.is_ascii_digit());
        let quote = if is_a_number { "\"" } else { "" };
        steps.push(format!("set id: {quote}{id}{quote} in its spec"));
    }
    if !new.manifest.adopts() {
        steps.push("set adoptionPolicy: Adopt".into());
    }
    let advice = match id {
        Some(id) if steps.is_empty() => format!("To avoid that, set id: \"{id}\" in its spec."),
        _ => format!("To avoid that, {}.", steps.join(", and ")),
    };
    (id.map(String::from), advice)
}

/// Pairs the most alike first, with each object in at most one pair.
fn pairs<'a, 'b>(
    old: &'a [Candidate<'b>],
    new: &'a [Candidate<'b>],
    swaps: &Swaps,
) -> Vec<(&'a Candidate<'b>, &'a Candidate<'b>)> {
    if old.len() * new.len() > MAX_PAIRS {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        for it in old {
            waiting.entry(it.digest()).or_default().push_back(it);
        }
        let equal =
            |new: &'a Candidate<'b>| Some((waiting.get_mut(&new.digest())?.pop_front()?, new));
        return new.iter().filter_map(equal).collect();
    }
    let mut scored = Vec::new();
    for old in old {
        let with_score = |new| Some((old.likeness(new, swaps)?, old, new));
        scored.extend(new.iter().filter_map(with_score));
    }
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    let mut taken = HashSet::new();
    let mut pairs = Vec::new();
    for (_, old, new) in scored {
        if !taken.contains(&old.index) && !taken.contains(&new.index) {
            taken.extend([old.index, new.index]);
            pairs.push((old, new));
        }
    }
    pairs
}

impl<'a> Candidate<'a> {
    fn new(index: usize, manifest: &'a Manifest, name: ResourceName, wiring: &Wiring) -> Self {
        let all = Field::all_in(manifest.kind, wiring, &manifest.spec).into_iter();
        let fields = all
            .filter(|(field, _)| field.path != manifest.kind.title_field())
            .map(|(field, value)| (field.path, value));
        Self {
            index,
            manifest,
            name,
            fields: fields.collect(),
        }
    }

    /// The display name; `None` if it only repeats the object's name.
    fn own_title(&self) -> Option<&str> {
        Some(self.manifest.title()).filter(|title| !self.manifest.name.starts_with(title))
    }

    fn digest(&self) -> String {
        digest(&serde_json::json!([self.own_title(), self.fields]))
    }

    /// A field that both set, and that no update could take from the one value to the other.
    fn immutable_difference(&self, old: &Self) -> Option<&str> {
        let kind = self.manifest.kind;
        if kind.is_known_by_title() && self.manifest.title() != old.manifest.title() {
            return Some(kind.title_field());
        }
        let is_immutable = |path: &str| {
            let mut schema = Some(kind.spec());
            path.split('.').any(|key| {
                schema = schema.and_then(|schema| schema.member(key));
                schema.is_some_and(|schema| schema.rules.immutable)
            })
        };
        let differs = |(path, value): &(&String, &&Value)| {
            old.fields.get(*path).is_some_and(|other| other != *value) && is_immutable(path)
        };
        Some(self.fields.iter().find(differs)?.0)
    }

    /// A score, or `None` if they are unrelated: no edit swaps them, their names differ, and so do their display names
    /// or most of their fields.
    fn likeness(&self, other: &Self, swaps: &Swaps) -> Option<f64> {
        let names = text_likeness(&self.manifest.name, &other.manifest.name);
        let titles = self.own_title().zip(other.own_title());
        let titles = titles.map(|(one, other)| text_likeness(one, other));
        let is_shared = |(path, value): &(&String, &&Value)| other.fields.get(*path) == Some(value);
        let fields = match self.fields.len().min(other.fields.len()) {
            0 => 1.0,
            fewest => self.fields.iter().filter(is_shared).count() as f64 / fewest as f64,
        };
        let is_swapped = swaps.contains(&(self.name.id().into(), other.name.id().into()));
        let is_related = is_swapped || names >= ALIKE || titles.unwrap_or(fields) >= ALIKE;
        let are_equal = f64::from(self.fields == other.fields);
        is_related.then(|| names + 2.0 * titles.unwrap_or_default() + fields + are_equal)
    }
}

/// A text with a prefix or a suffix added counts as alike, however long the addition is.
fn text_likeness(one: &str, other: &str) -> f64 {
    let [one, other] =
        [one, other].map(|text| text[..text.floor_char_boundary(MAX_COMPARED)].to_lowercase());
    let extends = |long: &str, short: &str| long.starts_with(short) || long.ends_with(short);
    let likeness = strsim::sorensen_dice(&one, &other);
    if extends(&one, &other) || extends(&other, &one) {
        ALIKE + likeness / 2.0
    } else {
        likeness
    }
}
