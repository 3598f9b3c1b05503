//! Carries out one pass: ask the lifecycle, do what it says, and tell it what happened.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tracing::Instrument;

use super::audit::with_authors;
use super::chronicle::Scribe;
use super::locks::Lock;
use super::objects::{Writer, is_crd_deleted};
use super::sighting::Sighting;
use super::store::Start;
use super::{Context, listed};
use crate::cluster::texts;
use crate::google::{Caller, Error, Priority};
use crate::model::api::access::ProjectAccess;
use crate::model::api::object::ObjectKey;
use crate::model::api::problem::Reason;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::model::resource::request::Request;
use crate::reconcile::diff::links::Need;
use crate::reconcile::lifecycle::{Ending, Finalizer, Pass, Peer, Reply, Step, Write};
use crate::reconcile::lifecycle::{Occasion, Topic};
use crate::reconcile::preflight_copy::is_copy;

pub async fn run(context: Arc<Context>, key: ObjectKey) {
    let Some(Start {
        peer,
        memory,
        mut occasion,
        unless,
        is_a_drift_check,
    }) = context.store.begin(&key)
    else {
        context.checks.cancel(&key);
        return context.store.queue.done(&key, None);
    };
    let identity = context.store.read().roster.identity(&peer);
    if let Some((sighting, identity)) = unless.zip(identity)
        && sighting.is_outdated(&context.google.caller(identity)).await
    {
        occasion = Occasion::Due;
    }
    let start = Instant::now();
    let mut runner = Runner {
        pass: Pass::new(peer.clone(), memory, occasion, Timestamp::now()),
        writer: Writer::new(&context, &peer),
        context: &context,
        peer: &peer,
        lock: None,
        second_lock: None,
        scribe: context.chronicle.scribe(&peer),
        sighting: None,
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
        return context.store.queue.done(&key, None);
    };
    runner.finish(ending, start, &span);
}

struct Runner<'a> {
    context: &'a Arc<Context>,
    peer: &'a Peer,
    pass: Pass,
    writer: Writer<'a>,
    lock: Option<Lock<'a>>,
    second_lock: Option<Lock<'a>>,
    scribe: Scribe<'a>,
    sighting: Option<Sighting>,
    reading: Reading,
    /// Whom the audit log named before this pass wrote.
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
        self.scribe.note_end(&self.pass);
        let Self {
            context,
            peer,
            pass,
            lock,
            second_lock,
            sighting,
            authors,
            ..
        } = self;
        drop((lock, second_lock));
        if !pass.awaits_checks() {
            context.checks.cancel(&peer.key);
        }

        for notice in pass.notices() {
            let authors = authors
                .as_deref()
                .filter(|_| notice.topic == Topic::DriftCorrected);
            let notice = notice.topic.says(with_authors(&notice.message, authors));
            span.in_scope(|| context.events.tell(&peer.key, peer.object.uid(), &notice));
            context.metrics.noticed(peer.kind.name, notice.topic);
        }
        if pass
            .topics()
            .any(|topic| matches!(topic, Topic::Created | Topic::Recreated))
        {
            context.patrols.note_creation(context, &peer.key);
        }
        if let Ending::Reported(reason, _) = ending {
            context
                .metrics
                .reconciled(peer.kind, reason, start.elapsed());
            let is_settled = pass.is_committed() || pass.has_matched();
            let settled = sighting.as_ref().filter(|_| is_settled).map(|it| it.time);
            context.store.note_sighting(
                &peer.key,
                sighting.filter(|_| reason != Reason::Synced),
                settled,
            );
        }
        let interval = peer.interval.unwrap_or(context.settings.interval);
        context.store.end(peer, &pass, ending, interval);
    }

    async fn get(&mut self, request: &Request, google: &Caller) -> Result<Live, Error> {
        if self.reading == Reading::MayUseAList
            && let Some(live) = listed::read(self.context, self.peer, request, google).await
        {
            self.reading = Reading::HasUsedAList;
            return Ok(live);
        }
        let time = Timestamp::now();
        let read = google.get(request).await;
        let is_its_own = |name: ResourceName| {
            name.collection() == self.peer.kind.address.collection() && !is_copy(&name)
        };
        if !self.context.settings.audit_subscriptions.is_empty()
            && request.subject().is_some_and(is_its_own)
        {
            self.sighting = Sighting::new(request, &read, time);
        }
        read
    }

    /// `None` if the operator is stopping.
    async fn run_despite_panics(&mut self) -> Option<Ending> {
        match AssertUnwindSafe(self.run()).catch_unwind().await {
            Ok(ending) => return ending,
            Err(panic) => {
                let owned = panic.downcast_ref::<String>().map(String::as_str);
                self.pass.abort(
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
        let context = self.context;
        loop {
            let (step, identity) = context.look(|view| {
                let unsure = || {
                    view.roster
                        .unsure_access(self.peer)
                        .map(ProjectAccess::identity)
                };
                (
                    self.pass.next(view),
                    view.roster.identity(self.peer).or_else(unsure),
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
                    self.pass = self.pass.anew(Timestamp::now());
                    continue;
                }
            }
            let mut google = context.google.caller(identity.unwrap_or_default());
            if self.pass.is_pressing() {
                google.priority = Priority::First;
            }
            let reply = if self.pass.is_committed() {
                self.carry_out(step, &google).await
            } else {
                context
                    .stop
                    .run_until_cancelled(self.carry_out(step, &google))
                    .await?
            };
            self.pass.take(reply, Timestamp::now());
        }
    }

    async fn carry_out(&mut self, step: Step, google: &Caller) -> Reply {
        let context = self.context;
        let key = &self.peer.key;
        match step {
            Step::ReadTexts(needs) => {
                let is_barred =
                    !context.settings.reads_secrets && needs.iter().any(Need::is_secret);
                if is_barred {
                    return Reply::Texts(needs.iter().map(texts::barred).collect());
                }
                Reply::Texts(texts::read(&context.kube, &key.namespace, &needs).await)
            }
            Step::Lock(name) => {
                self.lock = None;
                self.lock = Some(context.locks.acquire(&name, &context.google).await);
                Reply::Locked(name)
            }
            Step::LockAlso(name) => {
                self.second_lock = None;
                self.second_lock = Some(context.locks.acquire(&name, &context.google).await);
                Reply::LockedAlso(name)
            }
            Step::Get(request) => Reply::Got(self.get(&request, google).await, request),
            Step::List(listing) => Reply::Listed(google.list(&listing).await, listing),
            Step::Fetch(request) => Reply::Fetched(google.json(&request).await, request),
            Step::LookUp(project) => {
                let result = google.look_up(&project).await;
                let projects = google.projects().clone();
                context.store.learn_projects(projects);
                Reply::LookedUp(result, project)
            }
            Step::ReadCrd => Reply::CrdRead(is_crd_deleted(&context.kube, self.peer.kind).await),
            Step::Reserve { quota, per_minute } => {
                Reply::Reserved(google.reserve_write(&quota, per_minute).await)
            }
            Step::Write(write) => Reply::Written(self.write(&write, google).await, write),
            Step::Check(run) => {
                let id = run.id.clone();
                Reply::Checked(context.checks.follow(context, self.peer, google, *run), id)
            }
            Step::TakeTurn(project) => Reply::Turn(context.store.take_turn(key, &project)),
            Step::InheritHistory(predecessor, uid) => {
                context
                    .chronicle
                    .inherit(self.peer, &predecessor, &uid)
                    .await;
                Reply::HistoryInherited
            }
            Step::Store(status, guard) => {
                Reply::Stored(self.writer.store(&status, guard).await, status)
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
            .context
            .store
            .read()
            .roster
            .get(&self.peer.key)
            .cloned();
        let latest = latest.filter(|latest| latest.object.uid() == self.peer.object.uid());
        let status = latest.as_deref().unwrap_or(self.peer).object.status();
        self.scribe.note_release(&self.pass, &status);
    }

    async fn write(&mut self, write: &Write, google: &Caller) -> Result<Value, Error> {
        let context = self.context;
        if write.intent.changes_answers() {
            context.checks.cancel_unless_on_a_copy(&self.peer.key);
        }
        self.authors = self
            .authors
            .take()
            .or_else(|| context.store.authors(&self.peer.key));
        let gate = || context.look(|view| self.pass.still_wants(write, view));
        let reply = google.write(&write.request, &gate).await;
        self.scribe
            .note_write(&self.pass, write, &reply, self.authors.clone());
        reply
    }
}
