//! Carries out one pass: ask the lifecycle, do what it says, and tell it what happened.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures::FutureExt;
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use tracing::Instrument;

use super::chronicle::Scribe;
use super::locks::Lock;
use super::objects::Writer;
use super::{Context, texts};
use crate::api::object::ObjectKey;
use crate::diff::links::Need;
use crate::google::{Caller, Error, Priority};
use crate::lifecycle::{Ending, Pass, Peer, Reply, Step, Write};

pub async fn run(context: Arc<Context>, key: ObjectKey) {
    let Some((peer, memory, occasion)) = context.store.begin(&key) else {
        context.checks.cancel(&key);
        return context.store.queue.done(&key, None);
    };
    let start = Instant::now();
    let mut runner = Runner {
        pass: Pass::new(peer.clone(), memory, occasion, Timestamp::now()),
        writer: Writer::new(&context, &peer),
        context: &context,
        peer: &peer,
        lock: None,
        second_lock: None,
        scribe: context.chronicle.scribe(&peer),
    };
    let span = tracing::error_span!(
        "reconcile",
        kind = key.kind,
        namespace = key.namespace,
        object = key.name
    );
    let Some(ending) = runner.run_despite_panics().instrument(span.clone()).await else {
        return context.store.queue.done(&key, None);
    };
    runner.scribe.note_end(&runner.pass);
    let Runner {
        pass,
        lock,
        second_lock,
        ..
    } = runner;
    drop((lock, second_lock));
    if !pass.awaits_checks() {
        context.checks.cancel(&key);
    }
    for notice in pass.notices() {
        span.in_scope(|| context.events.tell(&peer, notice));
        context.metrics.noticed(peer.kind, notice.topic);
    }
    if let Ending::Reported(reason, _) = ending {
        context
            .metrics
            .reconciled(peer.kind, reason, start.elapsed());
    }
    let interval = peer.interval.unwrap_or(context.settings.interval);
    context.store.end(&peer, &pass, ending, interval);
}

struct Runner<'a> {
    context: &'a Arc<Context>,
    peer: &'a Peer,
    pass: Pass,
    writer: Writer<'a>,
    lock: Option<Lock<'a>>,
    second_lock: Option<Lock<'a>>,
    scribe: Scribe<'a>,
}

impl Runner<'_> {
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
            let (step, identity) =
                context.look(|view| (self.pass.next(view), view.roster.identity(self.peer)));
            if let Step::End(ending) = step {
                return Some(ending);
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
            Step::Get(request) => Reply::Got(google.get(&request).await, request),
            Step::List(listing) => Reply::Listed(google.list(&listing).await, listing),
            Step::Fetch(request) => Reply::Fetched(google.json(&request).await, request),
            Step::LookUp(project) => Reply::LookedUp(google.look_up(&project).await, project),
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
                Reply::Finalized(self.writer.change_finalizer(change).await, change)
            }
            Step::End(_) => unreachable!("an ending takes no work"),
        }
    }

    async fn write(&mut self, write: &Write, google: &Caller) -> Result<Value, Error> {
        let context = self.context;
        if write.intent.changes_answers() {
            context.checks.cancel_unless_on_a_copy(&self.peer.key);
        }
        let gate = || context.look(|view| self.pass.still_wants(write, view));
        let reply = google.write(&write.request, &gate).await;
        self.scribe.note_write(&self.pass, write, &reply);
        reply
    }
}
