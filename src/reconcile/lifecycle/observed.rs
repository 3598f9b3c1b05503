//! What one reconcile has found out so far. None of it outlives the reconcile.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::intent::{Outcome, Refusal, SideWrite};
use super::{Checked, Gate, Intent, RunId, Tombstone};
use crate::model::api::{Condition, LastGood, ObjectKey};
use crate::model::resource::{Code, Error, Health, Kind, Listing, Live, Request, ResourceName};
use crate::reconcile::diff::references::Text;
use crate::reconcile::diff::{Desired, Diff};
use crate::reconcile::guardrail::{Evaluation, Violation};

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub texts: Option<Vec<Result<Text, Condition>>>,
    pub resolved: Option<Arc<Resolved>>,
    pub lock: Option<ResourceName>,
    pub second_lock: Option<ResourceName>,
    pub reads: Reads,
    pub looked_up: Vec<(String, Result<(), Error>)>,
    pub is_crd_deleted: Option<Result<bool, String>>,
    pub evaluated: Vec<(Evaluation, Vec<Violation>)>,
    pub reserved: Option<Result<(), Duration>>,
    pub checked: Option<(RunId, Checked)>,
    pub rollout_slot: Option<Result<(), Vec<ObjectKey>>>,
    /// The manifest's edits wait for a rollout slot or a preflight, or a guardrail refuses them.
    pub defers_edits: bool,
    side_writes: Vec<(SideWrite, Result<(), Error>)>,
    /// Applied values that status doesn't keep.
    pub last_good: Option<Arc<[LastGood]>>,
    /// The last comparison with Google.
    pub seen: Option<Seen>,
    /// Google has carried out a write of this reconcile's, so a read must now show it.
    pub wrote: bool,
    /// The fields that this reconcile has patched.
    pub patched: Vec<String>,
    /// The siblings that this reconcile has taken the resource out of.
    pub detached: Vec<ResourceName>,
    pub wrote_project_policy: bool,
    /// This reconcile took the ledger of another object.
    pub inherited: bool,
    pub inherited_history: bool,
    pub tombstone: Option<Result<Option<Box<Tombstone>>, String>>,
    pub has_stored_tombstone: bool,
    /// The fields that this reconcile set back.
    pub repaired: Vec<String>,
    /// A write that Google refused, after which there is still something to do.
    pub refusal: Option<Condition>,
    /// Google refused a create because the parent doesn't exist.
    pub parent_missing: bool,
    create_failed_a_precondition: bool,
    /// What goes with the resource when it is deleted.
    pub contents: Vec<ResourceName>,
}

/// Google's replies since the last write.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    pub resources: Vec<(Request, Result<Live, Error>)>,
    pub lists: Vec<(Listing, Result<Vec<Live>, Error>)>,
    pub others: Vec<(Request, Result<Value, Error>)>,
}

/// The spec, with its references filled in.
pub struct Resolved {
    pub desired: Desired,
    /// Why it can't be applied as it is. What was applied before can still be repaired.
    pub blocked_by: Option<Condition>,
    /// It is blocked by a name that the namespace has no ProjectAccess for, which not even a repair may send.
    pub is_refused: bool,
    pub is_suite_unreadable: bool,
    /// `None` if no checks judge the object's changes.
    pub gate: Option<Gate>,
    /// A digest of what came from outside the object.
    pub inputs: String,
    /// To keep out of messages.
    pub secrets: Vec<String>,
}

/// Leaves out the values, some of which are secret.
impl std::fmt::Debug for Resolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?}", (&self.inputs, &self.blocked_by))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Seen {
    pub diff: Diff,
    pub exists: bool,
    pub health: Option<Health>,
    /// A field that gives access, and is not in effect though there is nothing to send for it.
    pub ungranted: Option<&'static str>,
    /// A widget's `configId`.
    pub config_id: Option<String>,
}

/// Something that a decision worked out, and that later ones or the report need.
#[derive(Debug)]
pub enum Observation {
    Resolved(Arc<Resolved>),
    Seen(Box<Seen>),
    Contents(Vec<ResourceName>),
    /// An operation ended well, which counts as this reconcile's write.
    OperationDone,
    EditsDeferred,
    LastGood(Arc<[LastGood]>),
}

impl Observed {
    pub fn learn(&mut self, observation: Observation) {
        match observation {
            Observation::Resolved(resolved) => self.resolved = Some(resolved),
            Observation::Seen(seen) => self.seen = Some(*seen),
            Observation::Contents(contents) => self.contents = contents,
            Observation::OperationDone => self.wrote = true,
            Observation::EditsDeferred => self.defers_edits = true,
            Observation::LastGood(last_good) => self.last_good = Some(last_good),
        }
    }

    /// `None` if this reconcile has not sent it.
    pub fn result_of(&self, side_write: SideWrite) -> Option<&Result<(), Error>> {
        let mut all = self.side_writes.iter();
        all.find_map(|(sent, result)| (*sent == side_write).then_some(result))
    }

    pub fn note_write(&mut self, intent: &Intent, outcome: &Outcome, error: Option<&Error>) {
        self.reads = Reads::default();
        self.reserved = None;
        if intent.changes_answers() {
            self.checked = None;
        }
        if let Some(side_write) = intent.side_write() {
            let result = error.cloned().map_or(Ok(()), Err);
            return self.side_writes.push((side_write, result));
        }
        self.refusal = self.refusal.take().filter(|_| error.is_none());
        let is_absent = error.is_some_and(|error| error.is_not_found());
        self.create_failed_a_precondition = matches!(intent, Intent::Create(_))
            && error.is_some_and(|error| error.is(Code::FailedPrecondition));
        let is_worth_another_look = match (intent, outcome) {
            // The edit may be what Google minds. Drift must still be repaired, and an earlier edit judged.
            (Intent::Update(update), Outcome::Refused(Refusal::ForGood)) => {
                !update.edits.is_empty()
                    && (!update.repairs.is_empty() || update.verification.is_some())
            }
            // An earlier try may have taken effect just before Google began to refuse, or the project may be new.
            (Intent::Create(creation), Outcome::Refused(Refusal::ForGood)) => {
                creation.is_repeated || self.create_failed_a_precondition
            }
            (Intent::Delete, _) => is_absent,
            _ => false,
        };
        if is_worth_another_look {
            self.refusal = error.cloned().map(Condition::from);
        }
        match (intent, outcome) {
            (Intent::Grant | Intent::Revoke, Outcome::Done(_)) => self.wrote_project_policy = true,
            (Intent::Detach(holder), Outcome::Done(_)) => self.detached.push(holder.name.clone()),
            (Intent::Update(update), Outcome::Done(_)) => {
                let paths = update.changes.iter().map(|it| it.field.path.clone());
                self.patched.extend(paths);
                self.wrote = true;
                self.defers_edits &= update.edits.is_empty();
                self.repaired.clone_from(&update.repairs);
            }
            (_, Outcome::Done(_)) => self.wrote = true,
            (Intent::Create(_), _) => self.parent_missing = is_absent,
            _ => {}
        }
    }

    /// Whether Google has answered a read or a create with FAILED_PRECONDITION.
    pub fn met_a_failed_precondition(&self) -> bool {
        let gets = self.reads.resources.iter().map(|(_, it)| it.as_ref().err());
        let lists = self.reads.lists.iter().map(|(_, it)| it.as_ref().err());
        let mut errors = gets.chain(lists).flatten();
        self.create_failed_a_precondition || errors.any(|it| it.is(Code::FailedPrecondition))
    }

    /// The secrets that this reconcile has read.
    pub fn secrets(&self) -> &[String] {
        self.resolved.as_ref().map_or(&[], |it| &it.secrets)
    }

    /// For every error of Google's.
    pub fn redacted(&self, kind: &Kind, error: Error) -> Error {
        if kind.spec().holds_secret() {
            error.redacted(self.secrets())
        } else {
            error
        }
    }

    /// Whether the whole manifest can be applied, and not only repaired.
    pub fn is_unhindered(&self) -> bool {
        self.refusal.is_none() && !self.defers_edits && self.applicable().is_some()
    }

    /// What the manifest asks for, unless it is unresolved, invalid or has a reference that leads nowhere.
    pub fn applicable(&self) -> Option<&Desired> {
        let resolved = self.resolved.as_ref()?;
        resolved.blocked_by.is_none().then_some(&resolved.desired)
    }

    pub fn is_blocked(&self) -> bool {
        self.resolved.is_some() && self.applicable().is_none()
    }

    /// The last comparison, if that found the resource.
    pub fn compared(&self) -> Option<&Diff> {
        self.seen.as_ref().filter(|it| it.exists).map(|it| &it.diff)
    }

    /// Whether the last read showed all that the manifest asks for.
    pub fn matched(&self) -> bool {
        let is_granted = self.seen.as_ref().is_some_and(|it| it.ungranted.is_none());
        self.is_unhindered() && self.compared().is_some_and(Diff::is_empty) && is_granted
    }
}
