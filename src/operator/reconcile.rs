//! Carries out one reconcile: ask the lifecycle, do what it says, and tell it what happened.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use serde_json::Value;
use tokio::time::Instant;
use tracing::Instrument;

use super::audit::with_authors;
use super::calls::Calls;
use super::history::{HistoryRecorder, has_event};
use super::objects::{Writer, is_crd_deleted};
use super::{Operator, guardrails};
use crate::cluster::history::tombstone;
use crate::cluster::texts;
use crate::google::audit::AuditEntry;
use crate::google::{CallPriority, Client, Error};
use crate::model::api::{ObjectKey, Reason};
use crate::model::kinds;
use crate::model::resource::{Live, Request, ResourceName};
use crate::model::text::{one_line, with_causes};
use crate::reconcile::diff::references::Reference;
use crate::reconcile::history::FieldValues;
use crate::reconcile::lifecycle::{
    CachedObject, Ending, EventReason, Finalizer, Reconcile, Reply, Step, Trigger, View, Write,
};
use crate::reconcile::preflight_copy::is_copy;
use crate::reconcile::schedule::LastRead;

pub async fn run(operator: Arc<Operator>, key: ObjectKey) {
    let scheduler = &operator.scheduler;
    let Some(mut start) = scheduler.change(|it| it.begin(&key, scheduler.uptime())) else {
        return operator.checks.cancel(&key);
    };
    let cached = &start.cached;
    let identity = scheduler.read().cache.identity(cached);
    if let Some((last_read, identity)) = start.unless.zip(identity) {
        let google = operator.google.client(identity);
        if last_read.differs_from(&google.get(&last_read.request).await) {
            start.trigger = Trigger::Due;
        }
    }
    let (started, now) = (Instant::now(), operator.now());
    let mut runner = Runner {
        reconcile: Reconcile::new(cached.clone(), start.retry_state, start.trigger, now),
        writer: Writer::new(&operator, cached),
        operator: &operator,
        cached,
        calls: Calls::new(&operator),
        recorder: HistoryRecorder::new(&operator.history, cached),
        own_reads: Vec::new(),
        has_found_it_missing: false,
        last_read: None,
        may_use_a_list: start.is_a_drift_check,
        has_used_a_list: false,
        authors: None,
    };
    let (kind, namespace, object) = (key.kind, &*key.namespace, &*key.name);
    let span = tracing::error_span!("reconcile", kind, namespace, object);
    match runner.run_despite_panics().instrument(span.clone()).await {
        Some(ending) => span.in_scope(|| runner.finish(ending, started)),
        None => scheduler.change(|it| it.abandon(&key)),
    }
}

struct Runner<'a> {
    operator: &'a Arc<Operator>,
    cached: &'a CachedObject,
    reconcile: Reconcile,
    writer: Writer<'a>,
    calls: Calls<'a>,
    recorder: HistoryRecorder<'a>,
    last_read: Option<LastRead>,
    /// With the audit log, the first and the last read of its resource.
    own_reads: Vec<Value>,
    has_found_it_missing: bool,
    may_use_a_list: bool,
    has_used_a_list: bool,
    /// Whom the audit log named before this reconcile wrote.
    authors: Option<String>,
}

impl Runner<'_> {
    /// Tells people what happened, and sets the timer.
    fn finish(mut self, ending: Ending, started: Instant) {
        self.note_console_edits();
        let (operator, cached, reconcile) = (self.operator, self.cached, &self.reconcile);
        let (scheduler, metrics, key) = (&operator.scheduler, &operator.metrics, &cached.key);
        self.recorder.note_end(reconcile);
        drop(self.calls);
        if !reconcile.awaits_checks() {
            operator.checks.cancel(key);
        }
        for mut event in reconcile.events().cloned() {
            if event.reason == EventReason::DriftCorrected {
                event.message = with_authors(&event.message, self.authors.as_deref());
            }
            operator.events.tell(key, cached.object.uid(), &event);
            metrics.count_event(key.kind, event.reason);
        }
        if (has_event(reconcile, EventReason::Created)
            || has_event(reconcile, EventReason::Recreated))
            && cached.kind.address.collection() == kinds::engines().address.collection()
            && let Some(name) = operator.look(|view| view.cache.get(key)?.resource_name.clone())
        {
            // A new app may have come with an assistant.
            guardrails::report(operator, &AuditEntry::of_create(name));
        }
        if let Ending::Reported(reason, _) = ending {
            metrics.reconciled(cached.kind, reason, started.elapsed());
            let is_settled = reconcile.is_committed() || reconcile.has_matched();
            let last_read = self.last_read;
            let settled = last_read.as_ref().filter(|_| is_settled).map(|it| it.time);
            let last_read = last_read.filter(|_| reason != Reason::Synced);
            scheduler.change(|it| it.note_last_read(key, last_read, settled));
        }
        let (uptime, time) = (scheduler.uptime(), operator.now());
        scheduler.change(|it| it.end(cached, reconcile, ending, uptime, time));
    }

    fn note_console_edits(&self) {
        let (operator, cached) = (self.operator, self.cached);
        let authors = || {
            self.authors
                .clone()
                .or_else(|| operator.scheduler.read().authors(&cached.key))
        };
        if self.has_found_it_missing && !cached.object.is_deleting() {
            if operator
                .scheduler
                .change(|it| it.take_field_values(&cached.key))
                .is_some()
            {
                self.recorder
                    .note_console_edit(&self.reconcile, Vec::new(), authors());
            }
            return;
        }
        let (Some(first), Some(last)) = (self.own_reads.first(), self.own_reads.last()) else {
            return;
        };
        let wiring = &operator.look(|view| view.settings.wiring.clone());
        let [at_first, at_last] = [first, last].map(|it| FieldValues::of(cached.kind, wiring, it));
        let earlier = operator
            .scheduler
            .change(|it| it.take_field_values(&cached.key));
        // What a write of its own has done may show only in a later reconcile.
        let status = cached.object.status();
        let was_writing = status.pending_update.is_some()
            || status.pending_operation.is_some()
            || cached.reason == Some(Reason::Progressing);
        if let Some(earlier) = earlier.filter(|_| !was_writing && status.holds()) {
            let changes = earlier.changes_until([&at_first, &at_last], cached.kind, wiring, last);
            if !changes.is_empty() {
                self.recorder
                    .note_console_edit(&self.reconcile, changes, authors());
            }
        }
        operator
            .scheduler
            .change(|it| it.keep_field_values(&cached.key, at_last));
    }

    fn note_own_read(&mut self, live: &Live) {
        let is_the_recorded_one = self
            .cached
            .resource_name
            .as_ref()
            .is_none_or(|it| *it == live.name);
        if !self.operator.settings.audit_subscriptions.is_empty() && is_the_recorded_one {
            self.own_reads.truncate(1);
            self.own_reads.push(live.fields.clone());
        }
    }

    /// The resource as a list has just shown it. `None` means that it must be read by itself.
    async fn get_from_list(&self, request: &Request, google: &Client) -> Option<Live> {
        let (operator, cached, scheduler) = (self.operator, self.cached, &self.operator.scheduler);
        let listing = cached.kind.listing_in_place_of(request)?;
        let collection = cached.kind.address.collection();
        let list = cached.parent.as_ref()?.child("lists", collection).ok()?;
        // Siblings that are due together wait for the first one's list.
        let _lock = operator.locks.acquire(&list, &operator.google).await;
        if let Some(listed) = scheduler.change(|it| it.take_listed(&cached.key)) {
            return listed.if_fresh(scheduler.uptime());
        }
        let siblings = scheduler.read().siblings_at_rest(cached)?;
        let members = google.list(&listing).await.unwrap_or_default().into_iter();
        let mut by_id: HashMap<_, _> = members.map(|it| (it.name.id().to_owned(), it)).collect();
        let own = by_id.remove(cached.id.as_ref()?);
        scheduler.change(|it| it.share_list(siblings, by_id, scheduler.uptime()));
        own
    }

    async fn get(&mut self, request: &Request, google: &Client) -> Result<Live, Error> {
        if self.may_use_a_list
            && let Some(live) = self.get_from_list(request, google).await
        {
            (self.may_use_a_list, self.has_used_a_list) = (false, true);
            self.note_own_read(&live);
            return Ok(live);
        }
        let time = self.operator.now();
        let read = google.get(request).await;
        let is_its_own = |name: ResourceName| {
            name.collection() == self.cached.kind.address.collection() && !is_copy(&name)
        };
        if !self.operator.settings.audit_subscriptions.is_empty()
            && request.subject().is_some_and(is_its_own)
        {
            self.last_read = LastRead::new(request, &read, time);
            match &read {
                Ok(live) => self.note_own_read(live),
                Err(error) => self.has_found_it_missing |= error.is_not_found(),
            }
        }
        read
    }

    /// `None` if the operator is stopping.
    async fn run_despite_panics(&mut self) -> Option<Ending> {
        let panic = match AssertUnwindSafe(self.run()).catch_unwind().await {
            Ok(ending) => return ending,
            Err(panic) => panic,
        };
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied());
        self.reconcile.abort(message.unwrap_or("a panic"));
        let again = AssertUnwindSafe(self.run()).catch_unwind().await;
        again.unwrap_or(Some(Ending::Outdated))
    }

    async fn run(&mut self) -> Option<Ending> {
        let operator = self.operator;
        loop {
            let (step, identity) = operator.look(|view| {
                let unsure = || Some(view.cache.unsure_access(self.cached)?.identity());
                let identity = view.cache.identity(self.cached).or_else(unsure);
                (self.reconcile.next(view), identity)
            });
            if let Step::End(ending) = step {
                return Some(ending);
            }
            // Whatever is to be done, it is decided on a fresh read.
            if matches!(step, Step::Write(_) | Step::Store(..) | Step::Finalizer(_)) {
                self.may_use_a_list = false;
                if std::mem::take(&mut self.has_used_a_list) {
                    self.reconcile = self.reconcile.anew(operator.now());
                    continue;
                }
            }
            let mut google = operator.google.client(identity.unwrap_or_default());
            if self.reconcile.is_pressing() {
                google.priority = CallPriority::First;
            }
            let is_committed = self.reconcile.is_committed();
            let work = self.carry_out(step, &google);
            let reply = match is_committed {
                true => work.await,
                false => operator.stop.run_until_cancelled(work).await?,
            };
            self.reconcile.take(reply, operator.now());
        }
    }

    async fn carry_out(&mut self, step: Step, google: &Client) -> Reply {
        let (operator, cached, key) = (self.operator, self.cached, &self.cached.key);
        let scheduler = &operator.scheduler;
        match step {
            Step::ReadTexts(references) => {
                if !operator.settings.reads_secrets && references.iter().any(Reference::is_secret) {
                    return Reply::Texts(references.iter().map(texts::forbidden_secret).collect());
                }
                Reply::Texts(texts::read(&operator.kube, &key.namespace, &references).await)
            }
            Step::Lock(_)
            | Step::LockAlso(_)
            | Step::List(_)
            | Step::Fetch(_)
            | Step::LookUp(_)
            | Step::Reserve { .. } => self.call(step, google).await,
            Step::Get(request) => Reply::Got(self.get(&request, google).await, request),
            Step::Evaluate(evaluation) => {
                let run = move || Reply::Evaluated(evaluation.run(), evaluation);
                operator.guardrails.evaluate(run).await
            }
            Step::ReadCrd => Reply::CrdRead(is_crd_deleted(&operator.kube, self.cached.kind).await),
            Step::Write(write) => self.write(write, google).await,
            Step::Check(run) => {
                let id = run.id.clone();
                Reply::Checked(operator.checks.follow(operator, cached, google, *run), id)
            }
            Step::TakeRolloutSlot(project) => Reply::RolloutSlot(
                scheduler.change(|it| it.take_rollout_slot(key, &project, operator.now())),
            ),
            Step::InheritHistory(predecessor, uid) => {
                operator.history.inherit(cached, &predecessor, &uid).await;
                Reply::HistoryInherited
            }
            Step::ReadTombstone(resource) => {
                let read = tombstone::read(&operator.kube, key, &resource).await;
                Reply::TombstoneRead(read.map_err(|error| with_causes(&error)))
            }
            Step::StoreTombstone(resource, new) => {
                let stored = tombstone::replace(&operator.kube, key, &resource, new.as_deref());
                if let Err(error) = stored.await {
                    let cause = one_line(&with_causes(&error));
                    tracing::warn!("No tombstone was stored: {cause}");
                }
                Reply::TombstoneStored
            }
            Step::Store(status, precondition) => {
                Reply::Stored(self.writer.store(&status, precondition).await, status)
            }
            Step::Finalizer(change) => {
                if change == Finalizer::Remove {
                    self.note_release();
                }
                Reply::Finalized(self.writer.change_finalizer(change).await, change)
            }
            Step::End(_) => unreachable!("an ending takes no work"),
        }
    }

    /// Before the object goes, so that its history is ready for an object that comes just after it.
    fn note_release(&self) {
        let scheduler = &self.operator.scheduler;
        let latest = scheduler.read().cache.get(&self.cached.key).cloned();
        let latest = latest.filter(|latest| latest.object.uid() == self.cached.object.uid());
        let status = latest.as_deref().unwrap_or(self.cached).object.status();
        let apps = self
            .operator
            .look(|view| view.cache.apps_of(self.cached, view.projects));
        self.recorder.note_release(&self.reconcile, &status, apps);
    }

    async fn call(&mut self, step: Step, google: &Client) -> Reply {
        let still_wants = |write: &Write, view: View| self.reconcile.still_wants(write, view);
        self.calls.carry_out(step, google, still_wants).await
    }

    async fn write(&mut self, write: Box<Write>, google: &Client) -> Reply {
        let operator = self.operator;
        if write.intent.changes_answers() {
            operator
                .checks
                .cancel_unless_on_a_copy(operator, &self.cached.key);
        }
        if self.authors.is_none() {
            self.authors = operator.scheduler.read().authors(&self.cached.key);
        }
        self.recorder
            .before_write(&self.reconcile, &write, self.authors.clone())
            .await;
        let reply = self.call(Step::Write(write), google).await;
        if let Reply::Written(result, write) = &reply {
            self.recorder
                .note_write(&self.reconcile, write, result, self.authors.clone());
        }
        reply
    }
}
