//! The ledger around a write. An intent is opened before the write is sent, and settled by what is known of its result.

use k8s_openapi::jiff::Timestamp;

use super::imports::pending_import;
use super::{Ledger, disown, disown_fields, last_change, own_value};
use crate::model::api::status::{Action, Status};
use crate::model::api::{PendingCreate, PendingOperation, Preflight};
use crate::model::resource::{ResourceName, WriteProgress};
use crate::reconcile::lifecycle::intent::{CopyWrite, Creation, Effect, Outcome, Refusal};
use crate::reconcile::lifecycle::share::SERVICE_AGENT;
use crate::reconcile::lifecycle::{Intent, Update};

/// It matches no value, so the field is compared strictly, or sent again.
const UNKNOWN_DIGEST: &str = "unknown";

impl Ledger {
    /// What must be stored before the write leaves. Whatever happens next, a later reconcile can finish or undo it.
    pub fn open(&self, intent: &Intent, now: Timestamp) -> Self {
        self.with(|status| match intent {
            Intent::Create(creation) => open_create(status, creation, now),
            Intent::Update(update) => open_update(status, update, now),
            Intent::Delete => status.pending_delete = Some(now.into()),
            Intent::Copy(CopyWrite::Create(preflight)) => {
                status.preflight = Some(Preflight {
                    pending_create: Some(now.into()),
                    ..(**preflight).clone()
                })
            }
            Intent::Grant => {
                let granted = status.granted.get_or_insert_default();
                granted.insert(SERVICE_AGENT.into());
            }
            Intent::Import(revision) => {
                status.import.pending_import = pending_import(revision, now)
            }
            Intent::Revoke | Intent::Detach(_) | Intent::Copy(_) => {}
        })
    }

    /// `self` is the ledger from before the intent was opened, so a refusal has nothing to take back.
    pub fn settle(&self, intent: &Intent, outcome: &Outcome, now: Timestamp) -> Self {
        match (intent, outcome) {
            (Intent::Revoke | Intent::Detach(_), _) => self.clone(),
            (Intent::Copy(_), Outcome::Running(operation)) => {
                self.open(intent, now).with(|status| {
                    if let Some(preflight) = &mut status.preflight {
                        preflight.operation = Some(operation.to_string());
                    }
                })
            }
            (Intent::Import(_), Outcome::Running(operation)) => {
                self.open(intent, now).with(|status| {
                    if let Some(pending) = &mut status.import.pending_import {
                        pending.operation = Some(operation.to_string());
                    }
                })
            }
            (Intent::Update(update), Outcome::Done(_)) => {
                self.accepted(intent, None, now).with(|status| {
                    finish_update(status, &update.edited(), &update.forgotten());
                })
            }
            (_, Outcome::Done(name)) => self.accepted(intent, name.as_ref(), now),
            (_, Outcome::Running(operation)) => self.accepted(intent, None, now).with(|status| {
                status.pending_operation = Some(pending_operation(intent, operation));
            }),
            (Intent::Update(_), Outcome::Unknown) => self
                .open(intent, now)
                .with(|status| status.pending_update = Some(now.into())),
            (_, Outcome::Unknown) => self.open(intent, now),
            // The name was taken while an earlier create could land, so that one may still be running.
            (Intent::Create(_), Outcome::Refused(Refusal::Exists)) => {
                self.with(|status| renew_create(status, now))
            }
            (_, Outcome::Refused(_)) => self.clone(),
        }
    }

    fn accepted(&self, intent: &Intent, name: Option<&ResourceName>, now: Timestamp) -> Self {
        self.open(intent, now).with(|status| match intent {
            Intent::Create(creation) => {
                status.sent_once.extend(creation.costly.iter().cloned());
                accept_create(status, name);
            }
            Intent::Update(update) => {
                status.pending_update.clone_from(&self.pending_update);
                accept_update(status, update, now);
            }
            Intent::Delete => {
                status.last_change = Some(last_change(Action::Delete, Vec::new(), now))
            }
            Intent::Grant
            | Intent::Revoke
            | Intent::Detach(_)
            | Intent::Copy(_)
            | Intent::Import(_) => {}
        })
    }

    /// The recorded operation is over. `progress` is `None` if Google has forgotten how it ended.
    pub fn after_operation(&self, progress: Option<&WriteProgress>, now: Timestamp) -> Self {
        let Some(operation) = &self.pending_operation else {
            return self.clone();
        };
        let ledger = self.with(|status| status.pending_operation = None);
        match (operation.action, progress) {
            (_, Some(WriteProgress::Running(_))) => self.clone(),
            (Action::Create, Some(WriteProgress::Failed(_))) => ledger.without_last_try(),
            (Action::Create, Some(WriteProgress::Done(name))) => ledger.with(|status| {
                renew_create(status, now);
                accept_create(status, name.as_ref());
            }),
            (Action::Create, None) => ledger.with(|status| renew_create(status, now)),
            (Action::Update, Some(WriteProgress::Done(_))) => ledger.with(|status| {
                finish_update(status, &operation.fields, &operation.forgets);
                // Google begins to serve the new values only now.
                status
                    .last_change
                    .iter_mut()
                    .for_each(|it| it.time = now.into());
            }),
            (Action::Update, Some(WriteProgress::Failed(_))) => ledger.with(|status| {
                status.sent_once.clear();
                let digests = &mut status.applied_digests;
                digests.retain(|path, _| !operation.fields.contains(path));
            }),
            (Action::Update, None) => {
                ledger.with(|status| status.pending_update = Some(now.into()))
            }
            (Action::Delete, Some(WriteProgress::Failed(_))) => ledger.without_delete(),
            (Action::Delete, _) => ledger.with(|status| status.pending_delete = Some(now.into())),
        }
    }

    /// The last create had no effect. It may have failed because an earlier one had, so that one stays open.
    fn without_last_try(&self) -> Self {
        let mut rest = self.clone();
        if let Some(create) = &mut rest.0.pending_create
            && let Some(earlier) = create.earlier_try.take()
        {
            create.time = earlier;
            return rest;
        }
        self.without_create()
    }

    /// The open create had no effect, and never will.
    pub fn without_create(&self) -> Self {
        self.with(|status| {
            if status.pending_create.take().is_some() && status.origin.is_none() {
                status.resource_name = None;
                disown_fields(status);
            }
        })
    }

    /// The open delete had no effect, and never will.
    pub fn without_delete(&self) -> Self {
        self.with(|status| status.pending_delete = None)
    }
}

fn open_create(status: &mut Status, creation: &Creation, now: Timestamp) {
    status.pending_create = Some(PendingCreate {
        earlier_try: status.pending_create.take().map(|earlier| earlier.time),
        time: now.into(),
        since: None,
        parent: creation.parent.to_string(),
        display_name: creation.title.clone(),
        namesakes: creation.namesakes.clone(),
    });
    if status.origin.is_none() {
        status.resource_name = None;
    }
    disown_fields(status);
    status.uses.clone_from(&creation.uses);
    status.verification.clone_from(&creation.verification);
    for (path, value) in &creation.fields {
        own_value(status, path, &value.digest, value.keys.clone());
    }
}

/// A replacement exists now, so the record of the earlier resource ends.
fn accept_create(status: &mut Status, name: Option<&ResourceName>) {
    status.resource_name = name.map(ToString::to_string);
    status.origin = None;
    status.create_time = None;
    status.missing_since = None;
}

/// The grace starts again. The result may be there already, made at any time since the create was sent.
fn renew_create(status: &mut Status, now: Timestamp) {
    if let Some(create) = &mut status.pending_create {
        create.since = Some(create.first_sent());
        create.time = now.into();
    }
}

fn open_update(status: &mut Status, update: &Update, now: Timestamp) {
    status.verification.clone_from(&update.verification);
    status.uses.extend(update.uses.iter().cloned());
    if !update.grants.is_empty() {
        let granted = status.granted.get_or_insert_default();
        granted.extend(update.grants.iter().cloned());
        status.pending_update = Some(now.into());
    }
    for edit in &update.edits {
        status.pending_update = Some(now.into());
        status.owned_fields.insert(edit.path.clone());
        status.taken_over.extend(edit.taken.iter().cloned());
        let (path, keys) = (edit.path.clone(), edit.keys_meanwhile.clone());
        if !keys.is_empty() {
            status.owned_keys.insert(path.clone(), keys);
        }
        if edit.hides_from_comparison {
            status.applied_digests.insert(path, UNKNOWN_DIGEST.into());
        }
    }
}

fn accept_update(status: &mut Status, update: &Update, now: Timestamp) {
    for edit in &update.edits {
        match &edit.effect {
            Effect::Set(value) => own_value(status, &edit.path, &value.digest, value.keys.clone()),
            Effect::ClearAndCheck | Effect::ClearAndForget => {
                drop(status.applied_digests.remove(&edit.path))
            }
        }
    }
    status.never_sent.retain(|it| !update.carries.contains(it));
    status.sent_once.extend(update.costly.iter().cloned());
    if update.is_news {
        status.last_change = Some(last_change(Action::Update, update.mask.clone(), now));
    }
}

/// The update took effect, so what it took over is ours whatever Google shows there.
fn finish_update(status: &mut Status, edited: &[String], forgotten: &[String]) {
    let is_edited = |unit: &str| edited.iter().any(|it| unit.split('#').next() == Some(it));
    status.taken_over.retain(|unit, _| !is_edited(unit));
    forgotten.iter().for_each(|path| disown(status, path));
}

fn pending_operation(intent: &Intent, name: &ResourceName) -> PendingOperation {
    let mut operation = PendingOperation {
        name: name.to_string(),
        action: Action::Update,
        fields: Vec::new(),
        forgets: Vec::new(),
    };
    match intent {
        Intent::Create(_) => operation.action = Action::Create,
        Intent::Delete => operation.action = Action::Delete,
        Intent::Update(update) => {
            operation.fields = update.edited();
            operation.forgets = update.forgotten();
        }
        Intent::Grant
        | Intent::Revoke
        | Intent::Detach(_)
        | Intent::Copy(_)
        | Intent::Import(_) => {}
    }
    operation
}
