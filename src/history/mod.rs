//! What changed in Google, when and why. Each change is a ControllerRevision that its object owns.

mod snapshot;
pub mod store;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::object::Object;
use crate::api::rollout::Phase;
use crate::api::status::{Action, Origin, Status};
use crate::diff::{Diff, links};
use crate::json::digest;
use crate::lifecycle::{Intent, Peer, Sending};
use crate::shown::FieldChange;
pub use snapshot::with_texts;

/// The API server takes about 1.5 MiB.
const MAX_ENTRY_BYTES: usize = 1 << 20;

/// One change. This is a stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub time: String,
    pub cause: Cause,
    pub fields: Vec<FieldChange>,
    pub actor: Option<String>,
    /// False if Google's reply was lost, so that the change may not have happened.
    pub confirmed: bool,
    /// The spec of what was live afterwards. `None` if the values were too large to keep.
    pub spec: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Create,
    Adopt,
    DriftRepair,
    Rollback,
    #[serde(other)]
    Edit,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Verdict {
    Pending,
    Passed,
    Failed,
    NoVerdict,
    /// Another change came before its verdict.
    Superseded,
}

/// An entry, and the part of it that changes later.
#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    /// Counts up from 1.
    pub revision: i64,
    #[serde(flatten)]
    pub entry: Entry,
    pub verdict: Option<Verdict>,
}

/// What a write adds to the history.
pub struct Addition {
    /// The state before it. It is stored only if there is no history yet, so that a first create costs no write.
    pub first: Revision,
    pub entry: Entry,
    pub verdict: Option<Verdict>,
}

impl Entry {
    /// The same for each try of one write.
    fn digest(&self) -> String {
        digest(&serde_json::json!([self.cause, self.fields]))
    }

    fn within_limit(mut self) -> Self {
        let is_too_large =
            |entry: &Self| serde_json::json!(entry).to_string().len() > MAX_ENTRY_BYTES;
        if is_too_large(&self) {
            self.spec = None;
        }
        if is_too_large(&self) {
            for field in &mut self.fields {
                field.old = "(too large to keep)".into();
                field.new = field.old.clone();
            }
        }
        self
    }
}

impl Revision {
    /// The last change that a status tells of, for an object that has no history.
    pub fn first(object: &Object, status: &Status, spec: Option<Value>) -> Self {
        let last = status.last_change.as_ref();
        let cause = match last.map(|change| change.action) {
            Some(Action::Create) => Cause::Create,
            None if status.origin == Some(Origin::Adopted) => Cause::Adopt,
            _ => Cause::Edit,
        };
        let created = || object.created_at().unwrap_or_default().to_string();
        let time = last.map_or_else(created, |change| change.time.clone());
        let entry = Entry {
            time,
            cause,
            fields: Vec::new(),
            actor: None,
            confirmed: true,
            spec,
        };
        let verdict = match status.verification.as_ref().map(|record| record.phase) {
            Some(Phase::Passed) => Some(Verdict::Passed),
            Some(Phase::Failed) => Some(Verdict::Failed),
            _ => None,
        };
        Self {
            revision: 1,
            entry: entry.within_limit(),
            verdict,
        }
    }
}

impl Addition {
    /// `None` for a write that history doesn't keep.
    pub fn of(peer: &Peer, sending: &Sending, now: Timestamp) -> Option<Self> {
        let Sending {
            write,
            before,
            after,
            ..
        } = sending;
        let (cause, changes, verification) = match &write.intent {
            Intent::Update(update) if update.is_rollback => {
                (Cause::Rollback, &update.changes[..], &None)
            }
            Intent::Update(update) if !update.is_news => return None,
            Intent::Update(update) if update.edits.is_empty() => (
                Cause::DriftRepair,
                &update.changes[..],
                &update.verification,
            ),
            Intent::Update(update) => (Cause::Edit, &update.changes[..], &update.verification),
            Intent::Create(creation) if before.last_change.is_some() || before.origin.is_some() => {
                (
                    Cause::DriftRepair,
                    &Diff::of_create(sending.desired).changes[..],
                    &creation.verification,
                )
            }
            _ => return None,
        };
        let spec = peer.object.spec().ok()?;
        let mut needs = links::needs(peer.kind, &spec);
        needs.retain(|need| need.key.is_some());
        let written = with_texts(spec, &needs, sending.texts);
        let spec_at =
            |record, live| Some(snapshot::of(written.clone(), sending.desired, record, live));
        let text_editors = sending
            .texts
            .iter()
            .flatten()
            .filter_map(|text| text.editor.clone());
        let editor = text_editors
            .chain(peer.object.editor.clone())
            .max_by_key(|it| it.time.clone());
        let entry = Entry {
            time: format!("{now:.3}"),
            cause,
            fields: changes.iter().map(FieldChange::of).collect(),
            actor: match cause {
                Cause::Edit => editor.and_then(|editor| editor.manager),
                Cause::Rollback => Some("deop".into()),
                _ => None,
            },
            confirmed: true,
            spec: spec_at(after, &sending.live_after),
        };
        let is_pending = verification
            .as_ref()
            .is_some_and(|record| record.phase == Phase::Pending);
        Some(Self {
            first: Revision::first(&peer.object, before, spec_at(before, sending.live_before)),
            entry: entry.within_limit(),
            verdict: is_pending.then_some(Verdict::Pending),
        })
    }
}
