//! The ledger: what an object owns, and which of its writes are still open. It is stored in status.
//!
//! Ownership changes only in this module. Each method gives the ledger after one event.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use crate::model::api::status::{Action, Status};
use crate::model::api::{LastChange, Origin, Preflight, Replaced, Time, Verification};
use crate::model::json::digest;
use crate::model::resource::{Kind, Live, ResourceName};
use crate::reconcile::diff::{ASSUMED_UNCHANGED, Desired, DesiredField, Diff, part};
use crate::reconcile::lifecycle::share;
use crate::reconcile::migration;

mod writes;

/// A status without the parts that are only there for people.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger(Status);

impl std::ops::Deref for Ledger {
    type Target = Status;

    fn deref(&self) -> &Status {
        &self.0
    }
}

impl Ledger {
    pub fn of(status: &Status) -> Self {
        Self(with_output_of(status, &Status::default()))
    }

    /// The ledger of an object that is known to have applied this, where its status can't be read.
    pub fn assumed(name: &ResourceName, origin: Origin, desired: &Desired) -> Self {
        let mut record = Status {
            resource_name: Some(name.to_string()),
            origin: Some(origin),
            ..Status::default()
        };
        desired.fields.values().for_each(|it| own(&mut record, it));
        if origin == Origin::Created {
            record.granted = share::all_applied(desired.kind, &record);
        }
        Self(record)
    }

    /// This ledger, with the conditions and other output of `shown`.
    pub fn beside(&self, shown: &Status) -> Status {
        with_output_of(self, shown)
    }

    fn with(&self, change: impl FnOnce(&mut Status)) -> Self {
        let mut next = self.clone();
        change(&mut next.0);
        next
    }

    /// Whether Google took a create whose result no read has shown yet.
    pub fn awaits_accepted_create(&self) -> bool {
        self.pending_create.is_some() && self.resource_name.is_some() && self.origin.is_none()
    }

    /// Whether the recorded resource is gone, and a create may have made another.
    pub fn is_replacing(&self) -> bool {
        self.missing_since.is_some() && self.pending_create.is_some()
    }

    /// A read showed the resource, or its absence. That alone owns nothing.
    pub fn with_name(&self, name: Option<&ResourceName>) -> Self {
        self.with(|record| record.resource_name = name.map(ToString::to_string))
    }

    /// The resource that a read showed is the result of the open create. If that was sent twice it stays open, since
    /// the other try could bring the resource back after a delete.
    pub fn created(&self, live: &Live, now: Timestamp) -> Self {
        self.with(|record| {
            take(record, live, Origin::Created);
            record
                .pending_create
                .take_if(|create| create.earlier_try.is_none());
            record.last_change = Some(last_change(Action::Create, Vec::new(), now));
        })
    }

    /// Takes over a resource, with the fields that need no write. The others are owned when they are sent.
    pub fn adopted(&self, live: &Live, desired: &Desired, diff: &Diff) -> Self {
        self.with(|record| {
            disown_fields(record);
            take(record, live, Origin::Adopted);
            if share::all_applied(desired.kind, record).is_some() {
                record.granted.get_or_insert_default();
            }
            let changed = diff.paths();
            for (path, wanted) in &desired.fields {
                let is_unconfirmed = diff.unconfirmed.contains(path);
                if is_unconfirmed && desired.is_sent_on_adoption(wanted, &live.fields) {
                    continue;
                }
                if is_unconfirmed {
                    record.never_sent.insert(path.clone());
                }
                if !changed.contains(path) {
                    own(record, wanted);
                }
            }
            record.uses = desired.uses();
        })
    }

    /// Takes over a resource with the fields that a deleted object managed, but not with its right to delete.
    pub fn adopted_after(&self, live: &Live, predecessor: &Status) -> Self {
        self.with(|record| {
            disown_fields(record);
            take(record, live, Origin::Adopted);
            copy_fields(record, predecessor);
        })
    }

    /// What a tombstone keeps.
    pub fn fields_only(&self) -> Status {
        let mut record = Status {
            create_time: self.create_time.clone(),
            ..Status::default()
        };
        copy_fields(&mut record, self);
        // The object has closed what it opened, so whoever opens that again is not its successor.
        record.granted.iter_mut().for_each(BTreeSet::clear);
        record
    }

    /// A read has shown a value that was never sent.
    pub fn confirmed(&self, path: &str) -> Self {
        self.with(|record| record.never_sent.retain(|other| other != path))
    }

    /// Takes all that another object had.
    pub fn inherited(predecessor: &Status) -> Self {
        Self::of(predecessor).with(|record| {
            record.tenure = record.tenure.saturating_add(1);
            // The predecessor deletes its own copy.
            record.preflight = None;
        })
    }

    /// What an object left under `Orphan` is no one's to delete by default.
    pub fn without_right_to_delete(&self, kind: &Kind) -> Self {
        self.with(|record| {
            record.origin = record.origin.map(|_| Origin::Adopted);
            let gives_access =
                record.granted.is_some() || share::all_applied(kind, record).is_some();
            record.granted = gives_access.then(BTreeSet::new);
        })
    }

    pub fn with_granted(&self, granted: BTreeSet<String>) -> Self {
        self.with(|record| record.granted = Some(granted))
    }

    /// Claims an IamGrant's name before any read, so that it can record members that deop added for another grant.
    pub fn holding(&self, name: &ResourceName) -> Self {
        self.with(|record| {
            record.resource_name = Some(name.to_string());
            record.origin = Some(Origin::Adopted);
        })
    }

    /// Comes after every other object that ever held the resource.
    pub fn ranked_after(&self, tenure: i64) -> Self {
        self.with(|record| record.tenure = tenure.saturating_add(1))
    }

    /// The resource is surely gone. The record stays until there is a replacement.
    pub fn missing(&self, now: Timestamp) -> Self {
        self.with(|record| record.missing_since = self.missing_since.or(Some(now.into())))
    }

    /// The resource held data, and someone has deleted it.
    pub fn with_data_lost(&self, now: Timestamp) -> Self {
        self.with(|record| record.data_lost_at = Some(Time::from(now)))
    }

    /// The resource is another object's now, or was replaced by someone else's.
    pub fn lost(&self) -> Self {
        Self(Status {
            last_change: self.last_change.clone(),
            data_lost_at: self.data_lost_at.clone(),
            preflight: self.preflight.clone(),
            last_handled_reconcile_at: self.last_handled_reconcile_at.clone(),
            ..Status::default()
        })
    }

    /// A read showed that Google matches `desired`. It `may_yet_change` while an update with no known result can land.
    pub fn matched(&self, desired: &Desired, diff: &Diff, may_yet_change: bool) -> Self {
        self.with(|record| {
            let is_wanted = |path: &String| desired.fields.contains_key(path);
            if !may_yet_change {
                record.pending_update = None;
                record.taken_over.clear();
                record.owned_fields.retain(is_wanted);
                record.owned_keys.retain(|path, _| is_wanted(path));
            }
            record.applied_digests.retain(|path, _| is_wanted(path));
            record.taken_over.retain(|path, _| !is_wanted(path));
            let lingers = |path: &String| !is_wanted(path) && record.owned_fields.contains(path);
            let stays = |path: &String| diff.unconfirmed.contains(path) || lingers(path);
            record.never_sent.retain(stays);
            for (path, wanted) in &desired.fields {
                let is_news = record.applied_digests.get(path) != wanted.digest.as_ref();
                if is_news
                    || migration::lacks_keys(record, wanted)
                    || !record.owned_fields.contains(path)
                {
                    own(record, wanted);
                }
            }
            if migration::may_record_uses(self, record) {
                if !may_yet_change {
                    record.uses.clear();
                }
                record.uses.extend(desired.uses());
                let replaced = record.verification.iter().flat_map(|it| &it.replaced);
                record.uses.extend(
                    replaced.flat_map(|earlier| desired.named_in(&earlier.path, &earlier.value)),
                );
            }
        })
    }

    pub fn with_request_handled(&self, request: &str) -> Self {
        self.with(|record| record.last_handled_reconcile_at = Some(request.into()))
    }

    pub fn with_verification(&self, verification: Option<Verification>) -> Self {
        self.with(|record| record.verification = verification)
    }

    pub fn with_preflight(&self, preflight: Option<Preflight>) -> Self {
        self.with(|record| record.preflight = preflight)
    }

    /// A rollback has restored these values. What the failed change had taken from others is theirs again.
    pub fn given_back(&self, restored: &[Replaced]) -> Self {
        self.with(|record| {
            for replaced in restored {
                if !replaced.owned {
                    disown(record, &replaced.path);
                } else if let Some(keys) = &replaced.keys {
                    let digest = digest(&part(&replaced.value, keys));
                    own_value(record, &replaced.path, &digest, keys.clone());
                }
            }
        })
    }
}

fn with_output_of(record: &Status, shown: &Status) -> Status {
    Status {
        observed_generation: shown.observed_generation,
        spec_size: shown.spec_size,
        conditions: shown.conditions.clone(),
        drift: shown.drift.clone(),
        serving_config: shown.serving_config.clone(),
        reasoning_engine: shown.reasoning_engine.clone(),
        sync: shown.sync.clone(),
        ..record.clone()
    }
}

fn take(record: &mut Status, live: &Live, origin: Origin) {
    record.resource_name = Some(live.name.to_string());
    record.create_time = live.create_time().map(String::from);
    record.origin = Some(origin);
    record.missing_since = None;
}

/// Records that Google has the manifest's value.
fn own(record: &mut Status, wanted: &DesiredField) {
    let path = &wanted.field.path;
    let digest = wanted.digest.as_deref().unwrap_or(ASSUMED_UNCHANGED);
    own_value(record, path, digest, wanted.keys());
}

fn own_value(record: &mut Status, path: &str, digest: &str, keys: Vec<String>) {
    record.owned_fields.insert(path.into());
    record.applied_digests.insert(path.into(), digest.into());
    if keys.is_empty() {
        record.owned_keys.remove(path);
    } else {
        record.owned_keys.insert(path.into(), keys);
    }
}

fn copy_fields(record: &mut Status, from: &Status) {
    record.owned_fields.clone_from(&from.owned_fields);
    record.applied_digests.clone_from(&from.applied_digests);
    record.owned_keys.clone_from(&from.owned_keys);
    record.taken_over.clone_from(&from.taken_over);
    record.never_sent.clone_from(&from.never_sent);
    record.granted.clone_from(&from.granted);
    record.uses.clone_from(&from.uses);
}

fn disown(record: &mut Status, path: &str) {
    record.owned_fields.remove(path);
    record.applied_digests.remove(path);
    record.owned_keys.remove(path);
}

fn disown_fields(record: &mut Status) {
    record.owned_fields.clear();
    record.applied_digests.clear();
    record.owned_keys.clear();
    record.taken_over.clear();
    record.never_sent.clear();
    record.uses.clear();
    record.pending_update = None;
    record.verification = None;
}

fn last_change(action: Action, update_mask: Vec<String>, now: Timestamp) -> LastChange {
    LastChange {
        time: Time::from(now),
        action,
        update_mask,
    }
}
