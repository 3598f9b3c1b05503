//! Carries out one reconcile: ask the lifecycle, do what it says, and tell it what happened.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use tokio::time::Instant;
use tracing::Instrument;

use super::audit::with_authors;
use super::calls::Calls;
use super::history::HistoryRecorder;
use super::objects::{Writer, is_crd_deleted};
use super::{Operator, guardrails};
use crate::cluster::history::tombstone;
use crate::cluster::texts;
use crate::google::audit::AuditEntry;
use crate::google::{CallPriority, Client, Error};
use crate::model::api::{ObjectKey, ProjectAccess, Reason};
use crate::model::kinds;
use crate::model::resource::{Live, Request, ResourceName};
use crate::model::text::{one_line, with_causes};
use crate::reconcile::diff::references::Reference;
use crate::reconcile::lifecycle::{
    CachedObject, Ending, EventReason, Finalizer, Reconcile, Reply, Step, Trigger, Write,
};
use crate::reconcile::preflight_copy::is_copy;
use crate::reconcile::schedule::{LastRead, Start};

pub async fn run(operator: Arc<Operator>, key: ObjectKey) {
    let scheduler = &operator.scheduler;
    let Some(Start {
        cached,
        retry_state,
        mut trigger,
        unless,
        is_a_drift_check,
    }) = scheduler.change(|it| it.begin(&key, scheduler.uptime()))
    else {
        return operator.checks.cancel(&key);
    };
    let identity = scheduler.read().cache.identity(&cached);
    if let Some((last_read, identity)) = unless.zip(identity) {
        let google = operator.google.client(identity);
        if last_read.differs_from(&google.get(&last_read.request).await) {
            trigger = Trigger::Due;
        }
    }
    let start = Instant::now();
    let mut runner = Runner {
        reconcile: Reconcile::new(cached.clone(), retry_state, trigger, operator.now()),
        writer: Writer::new(&operator, &cached),
        operator: &operator,
        cached: &cached,
        calls: Calls::new(&operator),
        recorder: operator.history.recorder(&cached),
        last_read: None,
        reading: if is_a_drift_check {
            Reading::MayUseAList
        } else {
            Reading::Fresh
        },
        authors: None,
    };
    let span = tracing::error_span!(
        "reconcile",
        kind = key.kind,
        namespace = &*key.namespace,
        object = &*key.name
    );
    let Some(ending) = runner.run_despite_panics().instrument(span.clone()).await else {
        return scheduler.change(|it| it.abandon(&key));
    };
    runner.finish(ending, start, &span);
}

struct Runner<'a> {
    operator: &'a Arc<Operator>,
    cached: &'a CachedObject,
    reconcile: Reconcile,
    writer: Writer<'a>,
    calls: Calls<'a>,
    recorder: HistoryRecorder<'a>,
    last_read: Option<LastRead>,
    reading: Reading,
    /// Whom the audit log named before this reconcile wrote.
    authors: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Fresh,
    MayUseAList,
    HasUsedAList,
}

impl Runner<'_> {
    /// Tells people what happened, and sets the timer.
    fn finish(mut self, ending: Ending, start: Instant, span: &tracing::Span) {
        self.recorder.note_end(&self.reconcile);
        let Self {
            operator,
            cached,
            reconcile,
            calls,
            last_read,
            authors,
            ..
        } = self;
        drop(calls);
        if !reconcile.awaits_checks() {
            operator.checks.cancel(&cached.key);
        }

        for event in reconcile.events() {
            let authors = authors
                .as_deref()
                .filter(|_| event.reason == EventReason::DriftCorrected);
            let event = event.reason.says(with_authors(&event.message, authors));
            span.in_scope(|| {
                operator
                    .events
                    .tell(&cached.key, cached.object.uid(), &event)
            });
            operator.metrics.count_event(cached.kind.name, event.reason);
        }
        if reconcile
            .event_reasons()
            .any(|reason| matches!(reason, EventReason::Created | EventReason::Recreated))
            && cached.kind.address.collection() == kinds::engines().address.collection()
            && let Some(name) =
                operator.look(|view| view.cache.get(&cached.key)?.resource_name.clone())
        {
            // A new app may have come with an assistant.
            guardrails::report(operator, &AuditEntry::of_create(name));
        }
        if let Ending::Reported(reason, _) = ending {
            operator
                .metrics
                .reconciled(cached.kind, reason, start.elapsed());
            let is_settled = reconcile.is_committed() || reconcile.has_matched();
            let settled = last_read.as_ref().filter(|_| is_settled).map(|it| it.time);
            let last_read = last_read.filter(|_| reason != Reason::Synced);
            operator
                .scheduler
                .change(|it| it.note_last_read(&cached.key, last_read, settled));
        }
        let (uptime, time) = (operator.scheduler.uptime(), operator.now());
        operator
            .scheduler
            .change(|it| it.end(cached, &reconcile, ending, uptime, time));
    }

    /// The resource as a list has just shown it. `None` means that it must be read by itself.
    async fn get_from_list(&self, request: &Request, google: &Client) -> Option<Live> {
        let (cached, scheduler) = (self.cached, &self.operator.scheduler);
        let listing = cached.kind.listing_in_place_of(request)?;
        let parent = cached.parent.as_ref()?;
        let list = parent
            .child("lists", cached.kind.address.collection())
            .ok()?;
        // Siblings that are due together wait for the first one's list.
        let _lock = self
            .operator
            .locks
            .acquire(&list, &self.operator.google)
            .await;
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
        if self.reading == Reading::MayUseAList
            && let Some(live) = self.get_from_list(request, google).await
        {
            self.reading = Reading::HasUsedAList;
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
        }
        read
    }

    /// `None` if the operator is stopping.
    async fn run_despite_panics(&mut self) -> Option<Ending> {
        match AssertUnwindSafe(self.run()).catch_unwind().await {
            Ok(ending) => return ending,
            Err(panic) => {
                let owned = panic.downcast_ref::<String>().map(String::as_str);
                self.reconcile.abort(
                    owned
                        .or(panic.downcast_ref::<&str>().copied())
                        .unwrap_or("a panic"),
                );
            }
        }
        AssertUnwindSafe(self.run())
            .catch_unwind()
            .await
            .unwrap_or(Some(Ending::Outdated))
    }

    async fn run(&mut self) -> Option<Ending> {
        let operator = self.operator;
        loop {
            let (step, identity) = operator.look(|view| {
                let unsure = || {
                    view.cache
                        .unsure_access(self.cached)
                        .map(ProjectAccess::identity)
                };
                (
                    self.reconcile.next(view),
                    view.cache.identity(self.cached).or_else(unsure),
                )
            });
            if let Step::End(ending) = step {
                return Some(ending);
            }
            // Whatever is to be done, it is decided on a fresh read.
            if matches!(step, Step::Write(_) | Step::Store(..) | Step::Finalizer(_)) {
                let has_used_a_list = self.reading == Reading::HasUsedAList;
                self.reading = Reading::Fresh;
                if has_used_a_list {
                    self.reconcile = self.reconcile.anew(operator.now());
                    continue;
                }
            }
            let mut google = operator.google.client(identity.unwrap_or_default());
            if self.reconcile.is_pressing() {
                google.priority = CallPriority::First;
            }
            let reply = if self.reconcile.is_committed() {
                self.carry_out(step, &google).await
            } else {
                operator
                    .stop
                    .run_until_cancelled(self.carry_out(step, &google))
                    .await?
            };
            self.reconcile.take(reply, operator.now());
        }
    }

    async fn carry_out(&mut self, step: Step, google: &Client) -> Reply {
        let operator = self.operator;
        let key = &self.cached.key;
        match step {
            Step::ReadTexts(references) => {
                let is_barred =
                    !operator.settings.reads_secrets && references.iter().any(Reference::is_secret);
                if is_barred {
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
                Reply::Checked(
                    operator.checks.follow(operator, self.cached, google, *run),
                    id,
                )
            }
            Step::TakeRolloutSlot(project) => Reply::RolloutSlot(
                operator
                    .scheduler
                    .change(|it| it.take_rollout_slot(key, &project)),
            ),
            Step::InheritHistory(predecessor, uid) => {
                operator
                    .history
                    .inherit(self.cached, &predecessor, &uid)
                    .await;
                Reply::HistoryInherited
            }
            Step::ReadTombstone(resource) => {
                let read = tombstone::read(&operator.kube, key, &resource).await;
                Reply::TombstoneRead(read.map_err(|error| with_causes(&error)))
            }
            Step::StoreTombstone(resource, new) => {
                let stored = tombstone::replace(&operator.kube, key, &resource, new.as_deref());
                if let Err(error) = stored.await {
                    tracing::warn!(
                        "No tombstone was stored: {}",
                        one_line(&with_causes(&error))
                    );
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
        let latest = self
            .operator
            .scheduler
            .read()
            .cache
            .get(&self.cached.key)
            .cloned();
        let latest = latest.filter(|latest| latest.object.uid() == self.cached.object.uid());
        let status = latest.as_deref().unwrap_or(self.cached).object.status();
        self.recorder.note_release(&self.reconcile, &status);
    }

    async fn call(&mut self, step: Step, google: &Client) -> Reply {
        let reconcile = &self.reconcile;
        self.calls
            .carry_out(step, google, |write, view| {
                reconcile.still_wants(write, view)
            })
            .await
    }

    async fn write(&mut self, write: Box<Write>, google: &Client) -> Reply {
        let operator = self.operator;
        if write.intent.changes_answers() {
            operator.checks.cancel_unless_on_a_copy(&self.cached.key);
        }
        self.authors = self
            .authors
            .take()
            .or_else(|| operator.scheduler.read().authors(&self.cached.key));
        let reply = self.call(Step::Write(write), google).await;
        if let Reply::Written(result, write) = &reply {
            self.recorder
                .note_write(&self.reconcile, write, result, self.authors.clone());
        }
        reply
    }
}
