//! The entries that come from no write of deop's: freezes, imports, deletions, and other people's edits.

use std::collections::BTreeMap;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{Addition, HistoryCause, HistoryEntry, Revision, secrets};
use crate::model::json::digest;
use crate::model::resource::Kind;
use crate::reconcile::diff::{Field, Wiring};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::lifecycle::{CachedObject, Transition};
use crate::reconcile::manifest_values::fields_of;

/// Every object's values are in memory, so only short ones are kept whole there.
const MAX_REMEMBERED_BYTES: usize = 200;
const MAX_STORED_BYTES: usize = 16 << 10;
const MAX_FIELDS: usize = 50;

/// What a read showed of each modelled field, as JSON or else as a digest. It holds no secret.
#[derive(Default, PartialEq)]
pub struct FieldValues(BTreeMap<Box<str>, Box<str>>);

fn values(kind: &'static Kind, wiring: &Wiring, resource: &Value) -> BTreeMap<String, Value> {
    let spec = Value::from(fields_of(kind, wiring, resource).0);
    let mut all = Field::all_in(kind, wiring, &spec);
    all.retain(|(field, _)| !field.is_extra() && !field.immutable && !field.schema.holds_secret());
    all.into_iter()
        .map(|(field, value)| (field.path, value.clone()))
        .collect()
}

impl FieldValues {
    pub fn of(kind: &'static Kind, wiring: &Wiring, resource: &Value) -> Self {
        let remembered = |(path, mut value): (String, Value)| {
            value.sort_all_objects();
            let text = match value.to_string() {
                text if text.len() <= MAX_REMEMBERED_BYTES => text,
                _ => format!("#{}", digest(&value)),
            };
            (path.into(), text.into())
        };
        Self(
            values(kind, wiring, resource)
                .into_iter()
                .map(remembered)
                .collect(),
        )
    }

    /// What had changed by a reconcile's first read, and was left so until its last, which showed `resource`.
    pub fn changes_until(
        &self,
        [first, last]: [&Self; 2],
        kind: &'static Kind,
        wiring: &Wiring,
        resource: &Value,
    ) -> Vec<FieldChange> {
        if self == first {
            return Vec::new();
        }
        let mut new_values = values(kind, wiring, resource);
        let paths = self
            .0
            .keys()
            .chain(first.0.keys().filter(|it| !self.0.contains_key(*it)));
        let changed = paths.filter(|it| {
            self.0.get(*it) != first.0.get(*it) && first.0.get(*it) == last.0.get(*it)
        });
        let change = |path: &str| FieldChange {
            path: path.to_string(),
            old: self.0.get(path).map_or(Value::Null, |it| {
                serde_json::from_str(it).unwrap_or("(too large to keep)".into())
            }),
            new: match new_values.remove(path).unwrap_or_default() {
                value if value.to_string().len() <= MAX_STORED_BYTES => value,
                _ => "(too large to keep)".into(),
            },
            sensitive: false,
        };
        changed
            .take(MAX_FIELDS)
            .map(AsRef::as_ref)
            .map(change)
            .collect()
    }
}

impl HistoryEntry {
    pub fn of(cause: HistoryCause, now: Timestamp) -> Self {
        Self {
            time: format!("{now:.3}"),
            cause,
            confirmed: true,
            ..Self::default()
        }
    }
}

impl Addition {
    /// Adds an entry that no write has made. An import's gets the object's spec.
    pub fn of_entry(
        cached: &CachedObject,
        transition: Option<&Transition>,
        mut entry: HistoryEntry,
    ) -> Self {
        let status = cached.object.status();
        let mut written = cached.object.spec::<Value>().unwrap_or_default();
        secrets::remove_from_spec(cached.kind, &mut written);
        let exact = transition.filter(|it| !it.live_before.is_null());
        let exact = exact.and_then(|it| {
            Self::new(cached, it, entry.cause, &[], None, Timestamp::UNIX_EPOCH)?.first
        });
        // A deletion is a generation of its own.
        let generation = cached.object.generation() - i64::from(cached.object.is_deleting());
        let was_applied = status.has_applied(generation);
        let first = exact.unwrap_or_else(|| {
            Revision::first(
                &cached.object,
                &status,
                was_applied.then(|| written.clone()),
            )
        });
        if entry.cause == HistoryCause::Import {
            entry.spec = Some(written);
        }
        secrets::remove_from_entry(cached.kind, &mut entry);
        Self {
            first: status.origin.map(|_| first),
            entry: entry.within_limit(),
            verdict: None,
            was_observed: false,
        }
    }
}
