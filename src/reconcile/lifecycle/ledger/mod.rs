//! The ledger: what an object owns, and which of its writes are still open. It is stored in status.
//!
//! Ownership changes only in this module. Each method gives the ledger after one event.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;

use crate::model::api::status::{Action, Status};
use crate::model::api::{
    FreezeStatus, LastChange, Origin, Preflight, Replaced, Time, Verification,
};
use crate::model::json::{digest, items};
use crate::model::resource::{Kind, Live, ResourceName};
use crate::reconcile::diff::{ASSUMED_UNCHANGED, Desired, DesiredField, Diff, part};
use crate::reconcile::lifecycle::share;
use crate::reconcile::migration;

mod imports;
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
        let mut status = Status {
            resource_name: Some(name.to_string()),
            origin: Some(origin),
            ..Status::default()
        };
        desired.fields.values().for_each(|it| own(&mut status, it));
        if origin == Origin::Created {
            status.granted = share::all_applied(desired.kind, &status);
        }
        Self(status)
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

    pub fn with_freeze(&self, freeze: Option<FreezeStatus>) -> Self {
        self.with(|status| status.freeze = freeze.map(Box::new))
    }

    /// A read showed the resource, or its absence. That alone owns nothing.
    pub fn with_name(&self, name: Option<&ResourceName>) -> Self {
        self.with(|status| status.resource_name = name.map(ToString::to_string))
    }

    /// The resource that a read showed is the result of the open create. If that was sent twice it stays open, since
    /// the other try could bring the resource back after a delete.
    pub fn created(&self, live: &Live, now: Timestamp) -> Self {
        self.with(|status| {
            take(status, live, Origin::Created);
            status
                .pending_create
                .take_if(|create| create.earlier_try.is_none());
            status.last_change = Some(last_change(Action::Create, Vec::new(), now));
        })
    }

    /// Takes over a resource, with the fields that need no write. The others are owned when they are sent.
    pub fn adopted(&self, live: &Live, desired: &Desired, diff: &Diff) -> Self {
        self.with(|status| {
            disown_fields(status);
            take(status, live, Origin::Adopted);
            if share::all_applied(desired.kind, status).is_some() {
                status.granted.get_or_insert_default();
            }
            let changed = diff.paths();
            for (path, field) in &desired.fields {
                let is_unconfirmed = diff.unconfirmed.contains(path);
                if is_unconfirmed && desired.is_sent_on_adoption(field, &live.fields) {
                    continue;
                }
                if is_unconfirmed {
                    status.never_sent.insert(path.clone());
                }
                if !changed.contains(path) {
                    own(status, field);
                }
            }
            status.uses = desired.uses();
        })
    }

    /// Takes over a resource with the fields that a deleted object managed, but not with its right to delete.
    pub fn adopted_after(&self, live: &Live, predecessor: &Status) -> Self {
        self.with(|status| {
            disown_fields(status);
            take(status, live, Origin::Adopted);
            copy_fields(status, predecessor);
        })
    }

    /// What a tombstone keeps.
    pub fn fields_only(&self) -> Status {
        let mut status = Status {
            create_time: self.create_time.clone(),
            ..Status::default()
        };
        copy_fields(&mut status, self);
        // The object has closed what it opened, so whoever opens that again is not its successor.
        status.granted.iter_mut().for_each(BTreeSet::clear);
        status
    }

    /// A read has shown a value that was never sent.
    pub fn confirmed(&self, path: &str) -> Self {
        self.with(|status| status.never_sent.retain(|other| other != path))
    }

    /// A costly value that a read has shown may be sent again if it drifts.
    pub fn without_shown(&self, diff: &Diff) -> Self {
        self.with(|status| status.sent_once.retain(|path| diff.paths().contains(path)))
    }

    /// Takes all that another object had.
    pub fn inherited(predecessor: &Status) -> Self {
        Self::of(predecessor).with(|status| {
            status.tenure = status.tenure.saturating_add(1);
            // The predecessor deletes its own copy.
            status.preflight = None;
        })
    }

    /// What an object left under `Orphan` is no one's to delete by default.
    pub fn without_right_to_delete(&self, kind: &Kind) -> Self {
        self.with(|status| {
            status.origin = status.origin.map(|_| Origin::Adopted);
            let gives_access =
                status.granted.is_some() || share::all_applied(kind, status).is_some();
            status.granted = gives_access.then(BTreeSet::new);
        })
    }

    pub fn with_granted(&self, granted: BTreeSet<String>) -> Self {
        self.with(|status| status.granted = Some(granted))
    }

    pub fn with_listed(&self, listed: Option<BTreeSet<String>>) -> Self {
        self.with(|status| status.listed = listed)
    }

    /// Claims an IamGrant's name before any read, so that it can record members that deop added for another grant.
    pub fn holding(&self, name: &ResourceName) -> Self {
        self.with(|status| {
            status.resource_name = Some(name.to_string());
            status.origin = Some(Origin::Adopted);
        })
    }

    /// Comes after every other object that ever held the resource.
    pub fn ranked_after(&self, tenure: i64) -> Self {
        self.with(|status| status.tenure = tenure.saturating_add(1))
    }

    /// The resource is surely gone. The record stays until there is a replacement.
    pub fn missing(&self, now: Timestamp) -> Self {
        self.with(|status| status.missing_since = self.missing_since.or(Some(now.into())))
    }

    /// The resource held data, and someone has deleted it.
    pub fn with_data_lost(&self, now: Timestamp) -> Self {
        self.with(|status| status.data_lost_at = Some(Time::from(now)))
    }

    /// The resource is another object's now, or was replaced by someone else's.
    pub fn lost(&self) -> Self {
        Self(Status {
            last_change: self.last_change.clone(),
            data_lost_at: self.data_lost_at,
            preflight: self.preflight.clone(),
            listed: self.listed.clone(),
            last_handled_reconcile_at: self.last_handled_reconcile_at.clone(),
            ..Status::default()
        })
    }

    /// A read showed that Google matches `desired`. It `may_yet_change` while an update with no known result can land.
    pub fn matched(&self, desired: &Desired, diff: &Diff, may_yet_change: bool) -> Self {
        self.with(|status| {
            let is_desired = |path: &String| desired.fields.contains_key(path);
            if !may_yet_change {
                status.pending_update = None;
                status.taken_over.clear();
                status.owned_fields.retain(is_desired);
                status.owned_keys.retain(|path, _| is_desired(path));
            }
            status.applied_digests.retain(|path, _| is_desired(path));
            status.taken_over.retain(|path, _| !is_desired(path));
            let lingers = |path: &String| !is_desired(path) && status.owned_fields.contains(path);
            let stays = |path: &String| diff.unconfirmed.contains(path) || lingers(path);
            status.never_sent.retain(stays);
            for (path, field) in &desired.fields {
                let is_news = status.applied_digests.get(path) != field.digest.as_ref();
                let has_revoked = || {
                    let owned = status.owned_keys.get(path).map_or(0, Vec::len);
                    desired.kind.lists_members() && owned > items(&field.value).len()
                };
                if is_news
                    || has_revoked()
                    || migration::lacks_keys(status, field)
                    || !status.owned_fields.contains(path)
                {
                    own(status, field);
                }
            }
            if migration::may_record_uses(self, status) {
                if !may_yet_change {
                    status.uses.clear();
                }
                status.uses.extend(desired.uses());
                let replaced = status.verification.iter().flat_map(|it| &it.replaced);
                status.uses.extend(
                    replaced.flat_map(|earlier| desired.named_in(&earlier.path, &earlier.value)),
                );
            }
        })
    }

    pub fn with_request_handled(&self, request: &str) -> Self {
        self.with(|status| status.last_handled_reconcile_at = Some(request.into()))
    }

    pub fn with_verification(&self, verification: Option<Verification>) -> Self {
        self.with(|status| status.verification = verification)
    }

    pub fn with_preflight(&self, preflight: Option<Preflight>) -> Self {
        self.with(|status| status.preflight = preflight)
    }

    /// A rollback has restored these values. What the failed change had taken from others is theirs again.
    pub fn given_back(&self, restored: &[Replaced]) -> Self {
        self.with(|status| {
            for replaced in restored {
                if !replaced.owned {
                    disown(status, &replaced.path);
                } else if let Some(keys) = &replaced.keys {
                    let digest = digest(&part(&replaced.value, keys));
                    own_value(status, &replaced.path, &digest, keys.clone());
                }
            }
        })
    }
}

fn with_output_of(status: &Status, shown: &Status) -> Status {
    Status {
        observed_generation: shown.observed_generation,
        spec_size: shown.spec_size,
        conditions: shown.conditions.clone(),
        drift: shown.drift.clone(),
        serving_config: shown.serving_config.clone(),
        reasoning_engine: shown.reasoning_engine.clone(),
        config_id: shown.config_id.clone(),
        suite_unreadable: shown.suite_unreadable,
        sync: shown.sync.clone(),
        ..status.clone()
    }
}

fn take(status: &mut Status, live: &Live, origin: Origin) {
    status.resource_name = Some(live.name.to_string());
    status.create_time = live.create_time().map(String::from);
    status.origin = Some(origin);
    status.missing_since = None;
}

/// Records that Google has the manifest's value.
fn own(status: &mut Status, field: &DesiredField) {
    let path = &field.field.path;
    let digest = field.digest.as_deref().unwrap_or(ASSUMED_UNCHANGED);
    own_value(status, path, digest, field.keys());
}

fn own_value(status: &mut Status, path: &str, digest: &str, keys: Vec<String>) {
    status.owned_fields.insert(path.into());
    status.applied_digests.insert(path.into(), digest.into());
    if keys.is_empty() {
        status.owned_keys.remove(path);
    } else {
        status.owned_keys.insert(path.into(), keys);
    }
}

fn copy_fields(status: &mut Status, from: &Status) {
    status.owned_fields.clone_from(&from.owned_fields);
    status.applied_digests.clone_from(&from.applied_digests);
    status.owned_keys.clone_from(&from.owned_keys);
    status.taken_over.clone_from(&from.taken_over);
    status.never_sent.clone_from(&from.never_sent);
    status.sent_once.clone_from(&from.sent_once);
    status.granted.clone_from(&from.granted);
    status.uses.clone_from(&from.uses);
}

fn disown(status: &mut Status, path: &str) {
    status.owned_fields.remove(path);
    status.applied_digests.remove(path);
    status.owned_keys.remove(path);
}

fn disown_fields(status: &mut Status) {
    status.owned_fields.clear();
    status.applied_digests.clear();
    status.owned_keys.clear();
    status.taken_over.clear();
    status.never_sent.clear();
    status.sent_once.clear();
    status.uses.clear();
    status.pending_update = None;
    status.verification = None;
}

fn last_change(action: Action, update_mask: Vec<String>, now: Timestamp) -> LastChange {
    LastChange {
        time: Time::from(now),
        action,
        update_mask,
    }
}
