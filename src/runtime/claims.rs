//! One owner for each cloud resource, across kinds and namespaces.

use kube::Resource;
use serde_json::json;

use super::pass::Pass;
use super::store::{Entry, Index};
use crate::api::object::{Object, ObjectKey};
use crate::api::problem::{Problem, Reason};
use crate::api::spec::Common;
use crate::api::status::Status;
use crate::google::Caller;
use crate::json::digest;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;
use crate::resource::projects::Projects;

const UNNAMED: &str = "namesakes";

/// Names here always carry the project of the spec, never that of status.
#[derive(Default)]
pub struct Claim {
    /// The name that the object shows.
    recorded: Option<ResourceName>,
    holds: bool,
    /// It would take the resource if that were free.
    contends: bool,
    /// The name that its last pass wanted, where that differs.
    pub asked: Option<ResourceName>,
    /// A running pass has won, and status doesn't show it yet.
    pub reserved: bool,
}

impl Claim {
    pub fn names(&self) -> impl Iterator<Item = &ResourceName> {
        self.recorded.iter().chain(
            self.asked
                .iter()
                .filter(|asked| Some(*asked) != self.recorded.as_ref()),
        )
    }

    /// Whether the later claim gives up something that this one had.
    pub fn yields_to(&self, later: &Self) -> bool {
        (self.holds && (!later.holds || self.recorded != later.recorded))
            || (self.contends && !later.contends && !later.holds)
    }

    fn has(&self, path: &str) -> bool {
        let is_it = |name: &Option<ResourceName>| {
            name.as_ref().is_some_and(|name| name.local_path() == path)
        };
        (self.holds && is_it(&self.recorded))
            || (self.reserved
                && is_it(if self.asked.is_some() {
                    &self.asked
                } else {
                    &self.recorded
                }))
    }
}

/// Stands for a resource that Google has not named yet, so that namesakes are created one at a time.
pub fn unnamed(parent: &ResourceName, display_name: &str) -> Option<ResourceName> {
    parent.child(UNNAMED, &digest(&json!(display_name))).ok()
}

/// Where an object's resource is, as far as the object alone can say.
pub fn recorded_name(
    kind: &Kind,
    object: &Object,
    common: &Common,
    status: &Status,
) -> Option<ResourceName> {
    let (root, object_name) = (common.root().ok()?, object.meta().name.as_deref()?);
    let (name, intent) = (status.name(), status.pending_create.as_ref());
    let recorded_parent = || {
        Some(
            name.as_ref()
                .map(ResourceName::parent)
                .or_else(|| intent?.parent.parse().ok())?
                .rebased(&root),
        )
    };
    let parent = kind.parent_name(common).ok().or_else(recorded_parent)?;
    match kind
        .id(common, object_name)
        .or(name.as_ref().map(ResourceName::id))
    {
        Some(id) => parent.child(kind.address.collection(), id).ok(),
        None => unnamed(&parent, &intent?.display_name),
    }
}

pub fn is_unnamed(name: &ResourceName) -> bool {
    name.collection() == UNNAMED
}

pub fn of(kind: &Kind, object: &Object, common: &Common, status: &Status) -> Claim {
    let cannot_act = matches!(
        status.reason_at(object.generation()),
        Some(Reason::Invalid | Reason::PermissionDenied | Reason::Conflict)
    );
    Claim {
        recorded: recorded_name(kind, object, common, status),
        holds: status.holds()
            && !common.observes()
            && (object.has_finalizer() || !object.is_deleting()),
        contends: !(object.is_deleting() || common.observes() || common.suspend || cannot_act),
        ..Claim::default()
    }
}

/// Lower wins: the holder, then the oldest.
fn rank<'a>(key: &'a ObjectKey, entry: &'a Entry, path: &str) -> impl Ord + use<'a> {
    (
        !entry.claim.has(path),
        entry.object.meta().creation_timestamp.clone(),
        key,
    )
}

enum Verdict {
    Won,
    LostTo(ObjectKey),
    /// A rival spells its project the other way.
    Unsure,
}

fn contest(
    index: &mut Index,
    key: &ObjectKey,
    name: &ResourceName,
    projects: &Projects,
) -> Verdict {
    let path = name.local_path();
    let Some(mut own) = index.take(key) else {
        return Verdict::Won;
    };
    own.claim.asked = (own.claim.recorded.as_ref() != Some(name)).then(|| name.clone());
    own.claim.reserved = false;
    let rivals = index
        .at(name)
        .filter(|(_, rival)| rival.claim.has(path) || (rival.claim.contends && !is_unnamed(name)));
    let ahead = rivals.filter(|(other, rival)| rank(other, rival, path) < rank(key, &own, path));
    // Its status has the number that Google gave, which spares a call to Resource Manager.
    let same_project = |rival: &Entry| {
        let number = || rival.resource_name.as_ref()?.split('/').nth(1);
        projects
            .same(name.project(), &rival.project)
            .or_else(|| projects.same(name.project(), number()?))
    };
    let winner = ahead
        .filter(|(_, rival)| same_project(rival) != Some(false))
        .min_by_key(|(key, rival)| rank(key, rival, path));
    let verdict = match winner {
        Some((winner, rival)) if same_project(rival).is_some() => Verdict::LostTo(winner.clone()),
        Some(_) => Verdict::Unsure,
        None => Verdict::Won,
    };
    own.claim.reserved = matches!(verdict, Verdict::Won);
    index.insert(key, own);
    verdict
}

impl Pass<'_> {
    /// Succeeds if this object is the one that may write to the resource.
    pub async fn claim(&self, google: &Caller, name: &ResourceName) -> Result<(), Problem> {
        let decide = || {
            contest(
                &mut self.context.store.lock(),
                self.key,
                name,
                &google.projects(),
            )
        };
        let mut verdict = decide();
        if matches!(verdict, Verdict::Unsure) {
            google.look_up(name.project()).await?;
            verdict = decide();
        }
        match verdict {
            Verdict::Won => Ok(()),
            Verdict::Unsure => {
                Err(Reason::Retrying.because(format!("Can't tell yet whether another object manages {name}.")))
            }
            Verdict::LostTo(other) if is_unnamed(name) => Err(Reason::Progressing
                .because(format!("Waiting for {other}, which is creating one with the same display name."))),
            Verdict::LostTo(other) => Err(Reason::Conflict.because(format!(
                "{other} already manages {name}. Delete one of the two, or set managementPolicy: Observe on this one."
            ))),
        }
    }

    pub fn is_held_by_another(&self, name: &ResourceName) -> bool {
        let (index, projects, path) = (
            self.context.store.lock(),
            self.context.google.projects(),
            name.local_path(),
        );
        let mut rivals = index.at(name).filter(|(key, _)| *key != self.key);
        rivals.any(|(_, rival)| {
            rival.claim.has(path) && projects.same(name.project(), &rival.project) != Some(false)
        })
    }

    /// The objects that refer to this one, or hold something that Google would delete with it.
    pub fn dependents(&self, name: &ResourceName) -> Vec<String> {
        let (index, projects) = (self.context.store.lock(), self.context.google.projects());
        let beside = |child: &Entry| {
            child.claim.holds && projects.same(name.project(), &child.project) != Some(false)
        };
        let all = index
            .referrers_of(self.key)
            .chain(index.under(name).filter(|(_, child)| beside(child)));
        all.map(|(key, _)| key.to_string())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }
}
