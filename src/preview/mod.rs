//! `deop plan`: what the controller would do with a set of files. It only reads.

pub mod earlier;
mod lookup;
mod object;
pub mod render;

use std::collections::{HashMap, HashSet};

use futures::StreamExt;
use serde::Serialize;
use serde_json::Value;

use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::diff::Wiring;
use crate::google::Caller;
use crate::kinds;
use crate::manifest::{Bundle, Validator};
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;
use earlier::Earlier;

/// The fields of `deop plan -o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    pub earlier_state: &'static str,
    pub summary: indexmap::IndexMap<Effect, usize>,
    pub objects: Vec<Item>,
    /// Faults that belong to no object. While there is one, no delete is shown.
    pub errors: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    Create,
    Adopt,
    Update,
    Delete,
    /// The object goes, and its resource stays.
    Release,
    #[default]
    NoChange,
    Blocked,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub action: Effect,
    pub resource_name: Option<String>,
    pub update_mask: Vec<String>,
    pub changes: Vec<FieldChange>,
    /// The writes that the controller will send.
    pub requests: Vec<Request>,
    pub reason: Option<Reason>,
    pub message: Option<String>,
    pub notes: Vec<String>,
    /// The name that dependents use. For a resource that Google has yet to name, its id is a stand-in.
    #[serde(skip)]
    target: Option<ResourceName>,
    #[serde(skip)]
    claim: Claim,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Claim {
    #[default]
    None,
    Wants,
    Holds,
}

#[derive(Serialize)]
pub struct FieldChange {
    pub path: String,
    pub old: Value,
    pub new: Value,
    pub sensitive: bool,
}

#[derive(Serialize)]
pub struct Request {
    pub method: &'static str,
    /// Below the API version, without the query.
    pub path: String,
    pub body: Value,
}

impl Item {
    fn new(key: &ObjectKey) -> Self {
        Self {
            kind: key.kind,
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            ..Self::default()
        }
    }

    fn block(&mut self, Problem { reason, message }: Problem) {
        (self.action, self.reason, self.message) = (Effect::Blocked, Some(reason), Some(message));
        (self.requests, self.update_mask, self.claim) = (Vec::new(), Vec::new(), Claim::None);
    }
}

impl Preview {
    pub fn failed(&self) -> bool {
        !self.errors.is_empty() || self.summary[&Effect::Blocked] > 0
    }

    pub fn writes(&self) -> bool {
        self.objects.iter().any(|item| !item.requests.is_empty())
    }
}

pub struct Planner<'a> {
    google: &'a Caller,
    wiring: &'a Wiring,
    files: &'a Bundle,
    earlier: &'a Earlier,
    validator: std::cell::RefCell<Validator>,
    /// The objects of the kinds that are done.
    planned: indexmap::IndexMap<ObjectKey, Item>,
    /// Resources that the plan creates, with what a read would then show of those that Google makes unasked.
    coming: HashMap<String, Option<Value>>,
}

pub async fn preview(
    google: &Caller,
    wiring: &Wiring,
    files: &Bundle,
    earlier: &Earlier,
    concurrency: usize,
) -> Preview {
    let mut errors: Vec<_> = files
        .errors()
        .filter(|finding| !is_of_a_planned_object(finding))
        .map(ToString::to_string)
        .collect();
    errors.extend(earlier.errors());
    let gone: Vec<_> = earlier
        .keys()
        .filter(|key| errors.is_empty() && !files.objects.contains_key(*key))
        .collect();
    let progress = indicatif::ProgressBar::new((files.objects.len() + gone.len()) as u64);
    let mut last_word = std::time::Instant::now();
    let mut tick = || {
        progress.inc(1);
        // A CI log is no terminal, and gets a line now and then in place of the bar.
        if progress.is_hidden() && last_word.elapsed().as_secs() >= 5 {
            eprintln!(
                "planned {} of {} objects",
                progress.position(),
                progress.length().unwrap_or_default()
            );
            last_word = std::time::Instant::now();
        }
    };
    let mut planner = Planner {
        google,
        wiring,
        files,
        earlier,
        validator: Default::default(),
        planned: Default::default(),
        coming: HashMap::new(),
    };
    for kind in kinds::ALL.iter() {
        let keys = files
            .objects
            .keys()
            .chain(gone.iter().copied())
            .filter(|key| key.kind == kind.name);
        let planned = futures::stream::iter(keys.enumerate())
            .map(async |(order, key)| (order, key.clone(), planner.item(kind, key).await));
        let mut items: Vec<_> = planned
            .buffer_unordered(concurrency)
            .inspect(|_| tick())
            .collect()
            .await;
        items.sort_by_key(|(order, ..)| *order);
        items
            .into_iter()
            .for_each(|(_, key, item)| planner.add(kind, key, item));
    }
    progress.finish_and_clear();
    planner.settle_claims();
    planner.note_waiting_deletes();
    let objects: Vec<_> = planner.planned.into_values().collect();
    let actions = [
        Effect::Create,
        Effect::Adopt,
        Effect::Update,
        Effect::Delete,
        Effect::Release,
        Effect::NoChange,
        Effect::Blocked,
    ];
    let summary = actions
        .into_iter()
        .map(|action| {
            (
                action,
                objects.iter().filter(|item| item.action == action).count(),
            )
        })
        .collect();
    Preview {
        earlier_state: earlier.name(),
        summary,
        objects,
        errors,
    }
}

fn is_of_a_planned_object(finding: &crate::manifest::Finding) -> bool {
    finding
        .object
        .as_ref()
        .is_some_and(|object| kinds::named(object.split(' ').next().unwrap_or_default()).is_some())
}

impl Planner<'_> {
    fn add(&mut self, kind: &Kind, key: ObjectKey, item: Item) {
        if let (Effect::Create, Some(name), Some(request)) =
            (item.action, &item.target, item.requests.first())
        {
            self.coming.insert(self.identity(name), None);
            if let Some(mut implied) = kind.implies.and_then(|implies| implies(&request.body))
                && let Ok(child) = name.child(implied.collection, implied.id)
            {
                implied.resource["name"] = child.to_string().into();
                self.coming
                    .insert(self.identity(&child), Some(implied.resource));
            }
        }
        self.planned.insert(key, item);
    }

    /// One spelling for a name, as far as project numbers are known.
    fn identity(&self, name: &ResourceName) -> String {
        format!(
            "{}/{}",
            self.google
                .projects()
                .number(name.project())
                .unwrap_or(name.project()),
            name.local_path()
        )
    }

    /// As in the controller: the holder wins, then the first.
    fn settle_claims(&mut self) {
        let claims = self
            .planned
            .iter()
            .filter(|(_, item)| item.claim > Claim::None && item.resource_name.is_some());
        let mut claims: Vec<_> = claims
            .filter_map(|(key, item)| {
                Some((
                    item.claim,
                    self.identity(item.target.as_ref()?),
                    key.clone(),
                ))
            })
            .collect();
        claims.sort_by_key(|(claim, ..)| *claim != Claim::Holds);
        let outside = self
            .earlier
            .holders()
            .filter(|(key, _)| !self.planned.contains_key(*key));
        let mut owners: HashMap<_, _> = outside
            .map(|(key, name)| (self.identity(&name), key.clone()))
            .collect();
        for (_, name, key) in claims {
            match owners.get(&name) {
                Some(owner)
                    if self
                        .planned
                        .get(owner)
                        .is_some_and(|item| item.action == Effect::Delete) =>
                {
                    let note = format!(
                        "{key} names this resource too, and would create it again. To keep it, set deletionPolicy: Orphan first."
                    );
                    self.planned[owner].notes.push(note);
                }
                Some(owner) => self.planned[&key].block(Reason::Conflict.because(format!(
                    "{owner} manages the same resource. Remove one of the two."
                ))),
                None => drop(owners.insert(name, key)),
            }
        }
    }

    fn note_waiting_deletes(&mut self) {
        let deleted: HashSet<_> = self
            .planned
            .iter()
            .filter(|(_, item)| item.action == Effect::Delete)
            .map(|(key, _)| key.clone())
            .collect();
        for (key, written) in self.files.objects.iter().filter(|_| !deleted.is_empty()) {
            for need in crate::diff::links::needs(written.manifest.kind, &written.manifest.spec) {
                for target in need
                    .kinds
                    .iter()
                    .map(|kind| key.beside(kind, &need.name))
                    .filter(|target| deleted.contains(target))
                {
                    self.planned[&target]
                        .notes
                        .push(format!("The delete waits while {key} refers to it."));
                }
            }
        }
    }
}
