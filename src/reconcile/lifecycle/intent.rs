//! A write to Google, what it is meant to do, and how it can end.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Event, costly};
use crate::model::api::{Condition, Preflight, Reason, Verification};
use crate::model::resource::{Code, Error, Kind, Live, Request, ResourceName, WriteProgress};
use crate::model::text::shorten;
use crate::reconcile::diff::{ASSUMED_UNCHANGED, Cause, Change, Desired, DesiredField, Patch};

#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    pub request: Request,
    pub intent: Intent,
    /// What to tell people once Google has carried it out.
    pub event: Option<Event>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Intent {
    Create(Box<Creation>),
    Update(Box<Update>),
    Delete,
    /// Adding the binding of Google's service agent to the project's IAM policy.
    Grant,
    /// Taking it out again.
    Revoke,
    /// Taking the resource out of a sibling, which is then like this.
    Detach(Box<Live>),
    /// A write to a preflight's copy, and not to the object's resource.
    Copy(CopyWrite),
    /// Importing documents, with the request's revision.
    Import(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum CopyWrite {
    Create(Box<Preflight>),
    /// Giving it one of the original's settings. The text tells this write from the others.
    Configure(String),
    Delete,
}

/// A write that is sent at most once in a reconcile, and whose failure doesn't end that.
#[derive(Clone, Debug, PartialEq)]
pub enum SideWrite {
    Rollback,
    CreateCopy,
    ConfigureCopy(String),
    DeleteCopy,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Creation {
    pub parent: ResourceName,
    /// `None` where Google picks it.
    pub name: Option<ResourceName>,
    pub title: String,
    /// Where Google picks the name: the ids of those that have this title already.
    pub namesakes: Vec<String>,
    pub fields: BTreeMap<String, Applied>,
    /// The fields that are costly to write.
    pub costly: Vec<String>,
    /// The resources that its values name.
    pub uses: BTreeSet<String>,
    /// Where the rollout stands once it is sent.
    pub verification: Option<Verification>,
    /// The same create was sent before, with no known result.
    pub is_repeated: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    /// As it is sent. Some methods take none.
    pub mask: Vec<String>,
    pub patch: Patch,
    pub changes: Vec<Change>,
    pub edits: Vec<Edit>,
    /// The fields that had drifted.
    pub repairs: Vec<String>,
    /// The fields that are costly to write.
    pub costly: Vec<String>,
    /// Every field whose value it takes from the manifest.
    pub carries: Vec<String>,
    /// The resources that the edited fields name, before it or after it.
    pub uses: BTreeSet<String>,
    /// The access that it gives, as `status.granted` has it.
    pub grants: BTreeSet<String>,
    /// False for another try at a value that Google keeps dropping.
    pub is_news: bool,
    pub is_rollback: bool,
    /// Where the rollout stands once it is sent.
    pub verification: Option<Verification>,
}

/// A field that the manifest has changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub path: String,
    pub effect: Effect,
    /// As in [`Change::taken`].
    pub taken: Vec<(String, String)>,
    /// The keys of an extra field that are owned while the result is unknown: the old and the new.
    pub keys_meanwhile: Vec<String>,
    /// If the manifest went back, a plain comparison would miss that this value was sent.
    pub hides_from_comparison: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Set(Applied),
    /// It stays owned until a read shows it gone.
    ClearAndCheck,
    /// No read could show it gone, as Google refills it or it is not compared.
    ClearAndForget,
}

/// What is remembered of a value that was sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Applied {
    pub digest: String,
    pub keys: Vec<String>,
}

#[derive(Debug, PartialEq)]
pub enum Outcome {
    /// With the resource's name, if the reply has it.
    Done(Option<ResourceName>),
    /// Google took it, and this operation will carry it out.
    Running(ResourceName),
    /// It surely had no effect.
    Refused(Refusal),
    /// It may have had its effect, or may have it yet.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Refusal {
    /// It says nothing about the request: a quota, a race, a missing token.
    ForNow,
    /// Google would refuse the same request again.
    ForGood,
    /// The name is taken.
    Exists,
}

impl Outcome {
    /// Also gives the error, if it is one.
    pub fn of(intent: &Intent, reply: Result<Value, Error>) -> (Self, Option<Error>) {
        // Even if an import is done at once, its counts are read from the operation.
        if let (Intent::Import(_), Ok(Ok(operation))) =
            (intent, reply.as_ref().map(ResourceName::of))
        {
            return (Self::Running(operation), None);
        }
        let error = match reply.as_ref().map(WriteProgress::of) {
            Ok(WriteProgress::Done(name)) => return (Self::Done(name), None),
            Ok(WriteProgress::Running(operation)) => return (Self::Running(operation), None),
            Ok(WriteProgress::Failed(error)) => error,
            Err(error) => error.clone(),
        };
        let outcome = if !error.surely_had_no_effect() {
            Self::Unknown
        } else if error.is(Code::AlreadyExists) {
            Self::Refused(Refusal::Exists)
        } else if error.is_a_lasting_refusal() {
            Self::Refused(Refusal::ForGood)
        } else {
            Self::Refused(Refusal::ForNow)
        };
        (outcome, Some(error))
    }
}

impl Intent {
    /// A repair that gives no access needs none: if it is lost, the next read finds the same drift.
    pub fn needs_a_record(&self) -> bool {
        match self {
            Self::Create(_)
            | Self::Delete
            | Self::Grant
            | Self::Copy(CopyWrite::Create(_))
            | Self::Import(_) => true,
            Self::Update(update) => !update.edits.is_empty() || !update.grants.is_empty(),
            Self::Revoke | Self::Detach(_) | Self::Copy(_) => false,
        }
    }

    pub fn side_write(&self) -> Option<SideWrite> {
        match self {
            Self::Update(update) if update.is_rollback => Some(SideWrite::Rollback),
            Self::Copy(CopyWrite::Create(_)) => Some(SideWrite::CreateCopy),
            Self::Copy(CopyWrite::Configure(key)) => Some(SideWrite::ConfigureCopy(key.clone())),
            Self::Copy(CopyWrite::Delete) => Some(SideWrite::DeleteCopy),
            _ => None,
        }
    }

    /// Whether checks that began on the resource before it are of no use afterwards.
    pub fn changes_answers(&self) -> bool {
        match self {
            Self::Create(_) | Self::Delete | Self::Import(_) => true,
            Self::Update(update) => update.is_news,
            Self::Grant | Self::Revoke | Self::Detach(_) | Self::Copy(_) => false,
        }
    }

    /// The condition that an error of this write leads to.
    pub fn failure(&self, kind: &Kind, error: Error) -> Condition {
        let first = match self {
            Self::Delete => return Condition::from(error).while_deleting(),
            Self::Update(update) if error.is_about_the_mask() => update.changes.first(),
            _ => None,
        };
        match first.map(|change| &change.field.keys[0]) {
            Some(field) if kind.rules(field).may_be_fixed => Reason::ImmutableField.because(format!(
                "Google can't change {field} once the resource exists. Set it back, or make a new object with \
                 another id. {}",
                shorten(&error.to_string(), 1500)
            )),
            _ => error.into(),
        }
    }

    /// The message of the Progressing condition.
    pub fn doing(&self) -> &'static str {
        match self {
            Self::Create(_) => "Creating it in Google.",
            Self::Update(_) | Self::Grant | Self::Revoke => "Updating it in Google.",
            Self::Delete | Self::Detach(_) => "Deleting it in Google.",
            Self::Import(_) => "Starting the import.",
            Self::Copy(_) => "Working on a preflight copy of the app.",
        }
    }
}

impl Applied {
    pub fn of(desired_field: &DesiredField) -> Self {
        Self {
            digest: desired_field
                .digest
                .as_deref()
                .unwrap_or(ASSUMED_UNCHANGED)
                .into(),
            keys: desired_field.keys(),
        }
    }

    fn along_with(mut self, earlier: &[String]) -> Self {
        let own = BTreeSet::from_iter(self.keys.clone());
        let others = earlier.iter().filter(|key| !own.contains(*key));
        self.keys.extend(others.cloned());
        self
    }
}

impl Update {
    pub fn new(desired: &Desired, changes: &[Change], patch: Patch) -> Self {
        let path = |change: &Change| change.field.path.clone();
        let along = desired.sent_along(changes).map(|it| it.field.path.clone());
        let with_cause = |cause| changes.iter().filter(move |it| it.cause == cause);
        let is_the_manifests =
            |change: &&Change| change.cause == Cause::Edit || desired.is_compared(&change.field);
        let carried = changes.iter().filter(is_the_manifests).map(path);
        let named = |change: &Change| {
            [&change.old, &change.new].map(|value| desired.named_in(&change.field.path, value))
        };
        let edits = with_cause(Cause::Edit).map(|change| Edit::of(change, desired));
        let grants = changes.iter().flat_map(|it| grants(desired.kind, it));
        Self {
            mask: patch.mask.clone(),
            patch,
            changes: changes.to_vec(),
            uses: with_cause(Cause::Edit).flat_map(named).flatten().collect(),
            edits: edits.collect(),
            repairs: with_cause(Cause::Drift).map(path).collect(),
            costly: costly::paths(desired.kind, changes),
            carries: carried.chain(along).collect(),
            grants: grants.collect(),
            is_news: true,
            is_rollback: false,
            verification: None,
        }
    }

    pub fn forgotten(&self) -> Vec<String> {
        let is_forgotten = |edit: &&Edit| edit.effect == Effect::ClearAndForget;
        let cleared = self.edits.iter().filter(is_forgotten);
        cleared.map(|edit| edit.path.clone()).collect()
    }

    pub fn edited(&self) -> Vec<String> {
        self.edits.iter().map(|edit| edit.path.clone()).collect()
    }
}

fn grants(kind: &Kind, change: &Change) -> BTreeSet<String> {
    if let Some(members) = kind.members() {
        let added = change.members.added.iter();
        return added.map(|member| members.key(member)).collect();
    }
    let opens =
        kind.public_switch == Some(&change.field.path) && change.new == true && change.old != true;
    BTreeSet::from_iter(opens.then(|| change.field.path.clone()))
}

impl Edit {
    pub fn of(change: &Change, desired: &Desired) -> Self {
        let field = &change.field;
        let desired_field = desired.fields.get(&field.path);
        let compared = desired.is_compared(field);
        let mut keys_meanwhile = change.earlier_keys.clone();
        // A member that it adds is in `granted`, and one that was there is not this object's before the write lands.
        let lists_members = field.schema.rules.merge.members().is_some();
        let new_keys = desired_field.filter(|_| !lists_members);
        let new_keys = new_keys.map(DesiredField::keys).unwrap_or_default();
        let earlier: BTreeSet<_> = change.earlier_keys.iter().collect();
        keys_meanwhile.extend(new_keys.into_iter().filter(|key| !earlier.contains(key)));
        Self {
            path: field.path.clone(),
            effect: match desired_field {
                // A member that has left the list stays owned until a read shows it revoked.
                Some(list) if lists_members => {
                    Effect::Set(Applied::of(list).along_with(&change.earlier_keys))
                }
                Some(desired_field) => Effect::Set(Applied::of(desired_field)),
                None if compared && !field.refills => Effect::ClearAndCheck,
                None => Effect::ClearAndForget,
            },
            taken: change.taken.clone(),
            keys_meanwhile,
            hides_from_comparison: !compared || change.new.is_array() || change.new.is_object(),
        }
    }
}
