//! Builds the entries of an object's history: what changed in Google, when and why. `cluster::history` stores them.

mod notes;
pub mod secrets;
mod snapshot;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::api::status::{Action, Status};
use crate::model::api::{Object, Origin, Phase, Verification};
use crate::model::json::digest;
use crate::reconcile::diff::{Cause, Change, Diff, references};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::lifecycle::{CachedObject, Intent, Transition, Write};
pub use notes::FieldValues;
pub use snapshot::with_texts;

/// The API server takes about 1.5 MiB.
const MAX_ENTRY_BYTES: usize = 1 << 20;

/// One change. This is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    pub time: String,
    pub cause: HistoryCause,
    pub fields: Vec<FieldChange>,
    pub actor: Option<String>,
    /// False while the change may not have happened: Google's reply was lost, or its operation has not ended well.
    pub confirmed: bool,
    /// The spec of what was live afterwards. `None` if the values were too large to keep.
    pub spec: Option<Value>,
    /// For a guardrail, the resource that it repaired.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// For a failed preflight, the names of the checks that failed. A suite is called `suite`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<String>,
    /// For an edit, the annotation `kubernetes.io/change-cause`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change_cause: Option<String>,
    /// What happened, where no field says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum HistoryCause {
    Create,
    Adopt,
    DriftRepair,
    Rollback,
    /// An edit failed on a copy of the app, and never went live.
    Preflight,
    Import,
    Freeze,
    Unfreeze,
    /// Someone else changed fields that deop did not put back.
    ConsoleEdit,
    /// The object was deleted.
    Deletion,
    #[default]
    #[serde(other)]
    Edit,
}

impl HistoryCause {
    /// A *note* leaves what deop has applied as it was. Notes have their own limit, so they push out no manifest.
    pub fn is_a_note(self) -> bool {
        matches!(
            self,
            Self::Preflight | Self::Freeze | Self::Unfreeze | Self::ConsoleEdit
        )
    }
}

/// The result of the checks on a change.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
pub enum Verdict {
    Pending,
    Passed,
    Failed,
    Inconclusive,
    /// Another change came before the checks had a result.
    Superseded,
}

/// An entry, and the part of it that changes later.
#[derive(Clone, Debug, Serialize)]
pub struct Revision {
    /// Counts up from 1.
    pub revision: i64,
    #[serde(flatten)]
    pub entry: HistoryEntry,
    pub verdict: Option<Verdict>,
}

/// What a write adds to the history.
pub struct Addition {
    /// The state before the write. It is stored only if there is no history yet, so that a first create costs no extra
    /// write.
    pub first: Option<Revision>,
    pub entry: HistoryEntry,
    pub verdict: Option<Verdict>,
    /// The change was seen in a read, and not sent. If an earlier write with no reply made it, this only confirms that
    /// write.
    pub was_observed: bool,
}

fn bytes_of(value: &Value) -> usize {
    let below = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(bytes_of).sum(),
        Value::Object(members) => members
            .iter()
            .map(|(key, value)| size_of::<String>() + key.len() + bytes_of(value))
            .sum(),
        _ => 0,
    };
    size_of::<Value>() + below
}

impl HistoryEntry {
    /// It is the same for each retry of one write.
    pub fn digest(&self) -> String {
        let changes = self.fields.iter().map(|it| json!([it.path, it.new]));
        digest(&changes.collect())
    }

    /// About how much memory its values take.
    fn bytes(&self) -> usize {
        let values = self.fields.iter().flat_map(|it| [&it.old, &it.new]);
        let paths: usize = self.fields.iter().map(|field| field.path.len()).sum();
        paths + values.chain(&self.spec).map(bytes_of).sum::<usize>()
    }

    pub fn within_limit(mut self) -> Self {
        let is_too_large = |entry: &Self| json!(entry).to_string().len() > MAX_ENTRY_BYTES;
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
            Some(Action::Create) => HistoryCause::Create,
            None if status.origin == Some(Origin::Adopted) => HistoryCause::Adopt,
            _ => HistoryCause::Edit,
        };
        let created = || object.created_at().unwrap_or_default().to_string();
        let time = last.map_or_else(created, |change| change.time.to_string());
        let entry = HistoryEntry {
            time,
            cause,
            confirmed: true,
            spec,
            ..HistoryEntry::default()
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
    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let first = self.first.as_ref().map_or(0, |first| first.entry.bytes());
        size_of::<Self>() + first + self.entry.bytes()
    }

    /// `None` for a write that history doesn't keep.
    pub fn of_write(
        cached: &CachedObject,
        write: &Write,
        transition: &Transition,
        now: Timestamp,
    ) -> Option<Self> {
        let before = &transition.before;
        let all_fields;
        let (cause, changes, verification) = match &write.intent {
            Intent::Update(update) if update.is_rollback => {
                (HistoryCause::Rollback, &update.changes, &None)
            }
            Intent::Update(update) if !update.is_news => return None,
            Intent::Update(update) if update.edits.is_empty() => (
                HistoryCause::DriftRepair,
                &update.changes,
                &update.verification,
            ),
            Intent::Update(update) => (HistoryCause::Edit, &update.changes, &update.verification),
            Intent::Create(creation) if before.last_change.is_some() || before.origin.is_some() => {
                all_fields = Diff::of_create(transition.desired).changes;
                (
                    HistoryCause::DriftRepair,
                    &all_fields,
                    &creation.verification,
                )
            }
            _ => return None,
        };
        Self::new(
            cached,
            transition,
            cause,
            changes,
            verification.as_ref(),
            now,
        )
    }

    /// For an edit that Google already had, because someone made it in the console first or its write had no reply.
    pub fn of_observed_edit(
        cached: &CachedObject,
        transition: &Transition,
        now: Timestamp,
    ) -> Option<Self> {
        let (desired, before, after) = (transition.desired, &transition.before, &transition.after);
        let mut changes = Diff::of_create(desired).changes;
        changes.retain(|change| {
            let desired_field = &desired.fields[&change.field.path];
            let was_managed = before.owned_fields.contains(&change.field.path);
            was_managed
                && desired_field.is_edited_since(before)
                && !desired_field.is_edited_since(after)
        });
        if changes.is_empty() {
            return None;
        }
        let verification = after.verification.as_ref();
        let mut addition = Self::new(
            cached,
            transition,
            HistoryCause::Edit,
            &changes,
            verification,
            now,
        )?;
        addition.first.as_mut()?.entry.spec = None;
        addition.was_observed = true;
        Some(addition)
    }

    /// For an edit that has just failed its preflight.
    pub fn of_failed_preflight(
        cached: &CachedObject,
        transition: &Transition,
        now: Timestamp,
    ) -> Option<Self> {
        let (desired, record) = (transition.desired, transition.after.verification.as_ref()?);
        let (replaced, failed_checks) = match record.held.last() {
            // The record is still that of an earlier change, whose rollback is stuck.
            Some(held) if record.phase != Phase::PreflightFailed => {
                (&held.replaced, held.failed_checks.clone())
            }
            _ => {
                let checks = record.failed_checks().filter(|it| !it.failed_before);
                let suite = record.failed_suite().map(|_| "suite".into());
                (
                    &record.replaced,
                    checks.map(|it| it.name.clone()).chain(suite).collect(),
                )
            }
        };
        let tried = Diff::of_create(desired).changes;
        let changes = Vec::from_iter(replaced.iter().filter_map(|it| {
            let new = tried.iter().find(|change| change.field.path == it.path);
            let new = new.map_or(Value::Null, |change| change.new.clone());
            Some(Change {
                field: desired.field(&it.path)?,
                cause: Cause::Edit,
                old: it.value.clone(),
                sent: new.clone(),
                new,
                taken: Vec::new(),
                earlier_keys: Vec::new(),
                members: Default::default(),
            })
        }));
        let mut addition = Self::new(cached, transition, HistoryCause::Edit, &changes, None, now)?;
        if transition.live_before.is_null() {
            addition.first.as_mut()?.entry.spec = None;
        }
        addition.verdict = Some(match failed_checks.is_empty() {
            true => Verdict::Inconclusive,
            false => Verdict::Failed,
        });
        addition.entry = HistoryEntry {
            cause: HistoryCause::Preflight,
            spec: None,
            failed_checks,
            ..addition.entry
        };
        Some(addition)
    }

    fn new(
        cached: &CachedObject,
        transition: &Transition,
        cause: HistoryCause,
        changes: &[Change],
        verification: Option<&Verification>,
        now: Timestamp,
    ) -> Option<Self> {
        let spec = cached.object.spec().ok()?;
        let mut references = references::in_spec(cached.kind, &spec);
        references.retain(|it| it.key.is_some());
        let written = with_texts(spec, &references, transition.texts);
        let spec_at = |record, live| {
            Some(snapshot::of(
                written.clone(),
                transition.desired,
                record,
                live,
            ))
        };
        let texts = transition.texts.iter().flatten();
        let editors = texts
            .flat_map(|text| &text.editor)
            .chain(&cached.object.editor);
        let editor = editors.max_by_key(|it| &it.time);
        let mut entry = HistoryEntry {
            time: format!("{now:.3}"),
            cause,
            fields: changes.iter().map(FieldChange::of).collect(),
            actor: match cause {
                HistoryCause::Edit => editor.and_then(|editor| editor.manager.clone()),
                HistoryCause::Rollback => Some("deop".into()),
                _ => None,
            },
            change_cause: editor
                .and_then(|it| it.change_cause.as_deref())
                .filter(|_| cause == HistoryCause::Edit)
                .map(String::from),
            confirmed: true,
            spec: spec_at(&transition.after, &transition.live_after),
            ..HistoryEntry::default()
        };
        secrets::remove_from_entry(cached.kind, &mut entry);
        let is_pending = verification.is_some_and(|record| record.phase == Phase::Pending);
        let spec_before = spec_at(&transition.before, transition.live_before);
        Some(Self {
            first: Some(Revision::first(
                &cached.object,
                &transition.before,
                spec_before,
            )),
            entry: entry.within_limit(),
            verdict: is_pending.then_some(Verdict::Pending),
            was_observed: false,
        })
    }
}
