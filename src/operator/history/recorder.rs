//! Turns what one reconcile does into jobs for the history writer.

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{HistoryWriter, Job};
use crate::model::api::status::Status;
use crate::model::resource::{Error, ResourceName, WriteProgress};
use crate::reconcile::field_diff::FieldChange;
use crate::reconcile::history::{Addition, HistoryCause, HistoryEntry, Verdict};
use crate::reconcile::lifecycle::{CachedObject, EventReason, Intent, Reconcile, Write};

/// Works out what one reconcile adds to its object's history.
pub struct HistoryRecorder<'a> {
    history: &'a HistoryWriter,
    cached: &'a CachedObject,
    has_told_adoption: bool,
    has_told_verdict: bool,
    has_written: bool,
    /// The digest of the entry that was stored ahead of the write that is under way.
    stored_ahead: Option<String>,
}

impl<'a> HistoryRecorder<'a> {
    pub fn new(history: &'a HistoryWriter, cached: &'a CachedObject) -> Self {
        if cached.may_have_lowered_its_history_limit() {
            history.push(cached, Job::Trim(cached.history_limit));
        }
        Self {
            history,
            cached,
            has_told_adoption: false,
            has_told_verdict: false,
            has_written: false,
            stored_ahead: None,
        }
    }

    fn push(&self, job: Job) {
        if self.cached.history_limit > 0 {
            self.history.push(self.cached, job);
        }
    }

    fn add(&self, addition: Addition) {
        self.push(Job::Add(addition.into(), self.cached.history_limit));
    }

    fn add_entry(&self, reconcile: &Reconcile, entry: HistoryEntry) {
        self.add(Addition::of_entry(
            self.cached,
            reconcile.transition().as_ref(),
            entry,
        ));
    }

    /// Gives the digest of the entry that it has added, if the write makes one.
    fn add_write(
        &mut self,
        reconcile: &Reconcile,
        write: &Write,
        confirmed: bool,
        authors: Option<String>,
    ) -> Option<String> {
        self.tell_adoption(reconcile);
        self.tell_verdict(reconcile);
        let around = reconcile.transition_by(write)?;
        let mut addition = Addition::of_write(self.cached, write, &around, Timestamp::now())?;
        addition.entry.confirmed = confirmed;
        if addition.entry.cause == HistoryCause::DriftRepair {
            addition.entry.actor = authors;
        }
        let digest = addition.entry.digest();
        self.add(addition);
        Some(digest)
    }

    /// A repair overwrites a value that is nowhere else, so its entry is stored first.
    pub async fn before_write(
        &mut self,
        reconcile: &Reconcile,
        write: &Write,
        authors: Option<String>,
    ) {
        let is_a_repair = matches!(&write.intent, Intent::Update(it) if !it.repairs.is_empty() && !it.is_rollback);
        if is_a_repair && self.cached.history_limit > 0 {
            self.stored_ahead = self.add_write(reconcile, write, false, authors);
            self.history.catch_up(self.cached).await;
        }
    }

    /// Call it before the reconcile is given the reply.
    pub fn note_write(
        &mut self,
        reconcile: &Reconcile,
        write: &Write,
        reply: &Result<Value, Error>,
        authors: Option<String>,
    ) {
        let confirmed = match reply.as_ref().map(WriteProgress::of) {
            Ok(WriteProgress::Done(_)) => Some(true),
            Ok(WriteProgress::Failed(_)) => None,
            Err(error) if error.surely_had_no_effect() => None,
            Ok(WriteProgress::Running(_)) | Err(_) => Some(false),
        };
        self.has_written |= confirmed.is_some();
        match (self.stored_ahead.take(), confirmed) {
            (Some(_), Some(true)) => self.push(Job::Confirm),
            (Some(digest), None) => self.push(Job::Withdraw(digest)),
            (None, Some(confirmed)) => drop(self.add_write(reconcile, write, confirmed, authors)),
            (Some(_), Some(false)) | (None, None) => {}
        }
    }

    /// With no fields, the resource was deleted.
    pub fn note_console_edit(
        &self,
        reconcile: &Reconcile,
        fields: Vec<FieldChange>,
        actor: Option<String>,
    ) {
        let mut entry = HistoryEntry::of(HistoryCause::ConsoleEdit, Timestamp::now());
        entry.message = fields
            .is_empty()
            .then(|| "The resource was deleted.".into());
        self.add_entry(
            reconcile,
            HistoryEntry {
                fields,
                actor,
                ..entry
            },
        );
    }

    /// `status` is the one that the reconcile has left.
    fn tell_import(&self, reconcile: &Reconcile, status: &Status) {
        let earlier = self.cached.object.status().import.last_import;
        let last = status.import.last_import.as_ref();
        if let Some(import) =
            last.filter(|it| earlier.is_none_or(|earlier| earlier.time != it.time))
        {
            let (imported, failed) = (import.success_count, import.failure_count);
            let counts = format!("Documents imported: {imported}. Failed: {failed}.");
            let entry = HistoryEntry::of(HistoryCause::Import, Timestamp::now());
            let message = import.error.clone().or(Some(counts));
            self.add_entry(reconcile, HistoryEntry { message, ..entry });
        }
    }

    /// An app has few objects that take questions, so its history says this only a few times.
    fn tell_freeze(&self, reconcile: &Reconcile) {
        let request = self.cached.object.freeze_request.as_ref();
        let Some(request) = request.filter(|_| self.cached.kind.answers.is_some()) else {
            return;
        };
        for event in reconcile.events() {
            let (cause, actor, message) = match event.reason {
                EventReason::Frozen => (
                    HistoryCause::Freeze,
                    Some(request.freeze.by.clone()),
                    Some(request.freeze.reason.clone()),
                ),
                EventReason::Unfrozen => (HistoryCause::Unfreeze, request.ended_by.clone(), None),
                _ => continue,
            };
            let entry = HistoryEntry::of(cause, Timestamp::now());
            self.add_entry(
                reconcile,
                HistoryEntry {
                    actor,
                    message,
                    ..entry
                },
            );
        }
    }

    pub fn note_end(&mut self, reconcile: &Reconcile) {
        self.tell_freeze(reconcile);
        if self.cached.kind.is_import() {
            self.tell_import(reconcile, reconcile.stored());
        }
        self.tell_adoption(reconcile);
        self.tell_verdict(reconcile);
        if reconcile
            .events()
            .any(|it| it.reason == EventReason::PreflightFailed)
            && let Some(around) = reconcile.transition()
            && let Some(addition) =
                Addition::of_failed_preflight(self.cached, &around, Timestamp::now())
        {
            self.add(addition);
        }
        if self.has_written || !reconcile.has_matched() {
            return;
        }
        let Some(around) = reconcile.transition() else {
            return;
        };
        let before = &around.before;
        let was_pending = before.pending_operation.is_some() || before.pending_create.is_some();
        if was_pending && before.last_change.is_some() {
            self.push(Job::Confirm);
        }
        if let Some(addition) = Addition::of_observed_edit(self.cached, &around, Timestamp::now()) {
            self.add(addition);
        }
    }

    /// The history stays for the timelines of the object's apps, or for whoever adopts its resource. One that has
    /// taken that over has a copy already.
    pub fn note_release(&self, reconcile: &Reconcile, status: &Status, apps: Vec<ResourceName>) {
        let is_gone = status.is_deleting() || status.missing_since.is_some();
        let is_taken =
            has_event(reconcile, EventReason::HandedOver) || (!status.holds() && !is_gone);
        let resource = status.name().filter(|_| !is_gone);
        if is_taken || (resource.is_none() && apps.is_empty()) {
            return self.push(Job::Trim(0));
        }
        if !apps.is_empty() {
            let entry = HistoryEntry::of(HistoryCause::Deletion, Timestamp::now());
            let message = Some(match resource {
                Some(_) => "The resource stays in Google.".into(),
                None => "The resource is deleted too.".into(),
            });
            self.add_entry(reconcile, HistoryEntry { message, ..entry });
        }
        self.push(Job::Leave(resource, apps));
    }

    /// The history that was left with the resource comes before any change of this object's.
    fn tell_adoption(&mut self, reconcile: &Reconcile) {
        if !self.has_told_adoption
            && has_event(reconcile, EventReason::Adopted)
            && let Some(resource) = reconcile.transition().and_then(|it| it.after.name())
        {
            self.has_told_adoption = true;
            self.push(Job::Adopt(resource, self.cached.history_limit));
        }
    }

    /// A verdict belongs to the change before it, so it goes into the history before any further write.
    fn tell_verdict(&mut self, reconcile: &Reconcile) {
        let verdict = reconcile.event_reasons().find_map(|reason| match reason {
            EventReason::Verified => Some(Verdict::Passed),
            EventReason::ChecksFailed => Some(Verdict::Failed),
            EventReason::NoVerdict => Some(Verdict::Inconclusive),
            _ => None,
        });
        if let Some(verdict) = verdict.filter(|_| !self.has_told_verdict) {
            self.has_told_verdict = true;
            self.push(Job::GiveVerdict(verdict));
        }
    }
}

pub fn has_event(reconcile: &Reconcile, reason: EventReason) -> bool {
    reconcile.event_reasons().any(|it| it == reason)
}
