//! One reconcile over one object: it asks the decisions what comes next, and keeps what they need to know.

mod results;
mod storing;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::cached::{CachedObject, Management};
use super::context::{Context, Next};
use super::event::Event;
use super::intent::{Outcome, Refusal, Write};
use super::ledger::Ledger;
use super::observed::{Observed, Reads};
use super::retry_state::RetryState;
use super::step::{Again, Checked, Ending, Finalizer, Reply, Step};
use super::{CopyJob, View, apply, freeze, operation, remove};
use crate::model::api::status::Status;
use crate::model::api::{Common, Condition, Reason, SpecSize};
use crate::model::resource::Error;
pub use results::Transition;

/// Far more than any reconcile needs between two steps.
const MAX_DECISIONS: usize = 100;

/// Why a reconcile runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    /// Its timer ran out, or something changed that surely concerns it.
    Due,
    /// A ConfigMap or Secret that it uses changed, perhaps in a part that it doesn't.
    SourceChanged,
}

#[derive(Clone, Debug)]
pub struct Reconcile {
    me: Arc<CachedObject>,
    common: Result<Common, Condition>,
    trigger: Trigger,
    started: Timestamp,
    retry_state: RetryState,
    /// What the API server has.
    stored: Status,
    has_finalizer: bool,
    ledger: Ledger,
    /// When the first intent since the last write was opened.
    opened: Option<Timestamp>,
    /// The API server has taken that intent. Finding it in `stored` is not enough, as that may come from a stale cache.
    is_intent_stored: bool,
    /// An intent was stored or a write was sent, so the ledger must be stored whatever else happens.
    is_committed: bool,
    observed: Observed,
    events: Vec<Event>,
    stage: Stage,
    copy_job: Option<Box<CopyJob>>,
    outcome: Option<Condition>,
}

#[derive(Clone, Debug)]
enum Stage {
    Deciding,
    Reporting(Condition, Again),
    /// A status could not be stored, so only the reason for that is.
    Failing(Condition),
    /// The object has changed, and what was done for the old one must still be stored.
    Leaving,
    Releasing(Option<Event>),
    Over(Ending),
}

impl Reconcile {
    pub fn new(
        me: Arc<CachedObject>,
        mut retry_state: RetryState,
        trigger: Trigger,
        now: Timestamp,
    ) -> Self {
        let stored = me.object.status();
        let known = [retry_state.spec_size, stored.spec_size, Some(me.spec_size)];
        // A status that was restored from a backup may be of any generation.
        let is_current = |size: &SpecSize| size.generation == me.spec_size.generation;
        retry_state.spec_size = known.into_iter().flatten().filter(is_current).max();
        let has_let_go = me.object.is_deleting() && !me.object.has_finalizer();
        Self {
            common: me.object.spec(),
            trigger,
            started: now,
            retry_state,
            has_finalizer: me.object.has_finalizer(),
            ledger: Ledger::of(&stored),
            stored,
            opened: None,
            is_intent_stored: false,
            is_committed: false,
            observed: Observed::default(),
            events: Vec::new(),
            outcome: None,
            copy_job: None,
            stage: if has_let_go {
                Stage::Over(Ending::Released)
            } else {
                Stage::Deciding
            },
            me,
        }
    }

    /// Works only on a preflight copy. It ends as Synced once the job is done.
    pub fn of_copy(me: Arc<CachedObject>, job: CopyJob, now: Timestamp) -> Self {
        Self {
            copy_job: Some(job.into()),
            ..Self::new(me, RetryState::default(), Trigger::Due, now)
        }
    }

    /// The same reconcile from its start, for one that has neither stored nor sent anything.
    pub fn anew(&self, now: Timestamp) -> Self {
        Self::new(self.me.clone(), self.retry_state.clone(), self.trigger, now)
    }

    pub fn next(&mut self, view: View) -> Step {
        for _ in 0..MAX_DECISIONS {
            let step = match self.stage.clone() {
                Stage::Deciding if self.is_outdated(view) => self.enter(Stage::Leaving),
                Stage::Deciding => self.act_on(self.decide(view), view),
                Stage::Reporting(outcome, again) => self.report(&outcome, again, view),
                Stage::Failing(cause) => self.report_failure(&cause, view),
                Stage::Leaving => self.leave(),
                Stage::Releasing(_) => Some(Step::Finalizer(Finalizer::Remove)),
                Stage::Over(ending) => Some(Step::End(ending)),
            };
            if let Some(step) = step {
                return step;
            }
        }
        panic!("the decisions go round in a circle");
    }

    /// Whether it would still decide on this write. Whoever sends it must ask at the last moment.
    pub fn still_wants(&self, write: &Write, view: View) -> bool {
        !self.is_outdated(view)
            && matches!(self.decide(view), Next::Write(wanted) if *wanted == *write)
    }

    pub fn take(&mut self, reply: Reply, now: Timestamp) {
        let observed = &mut self.observed;
        match reply {
            Reply::Texts(texts) => observed.texts = Some(texts),
            Reply::Locked(name) => {
                // What was read before may have been changed by the reconcile that had the lock.
                observed.reads = Reads::default();
                observed.lock = Some(name);
            }
            Reply::LockedAlso(name) => {
                observed.reads = Reads::default();
                observed.second_lock = Some(name);
            }
            Reply::Got(result, request) => observed.reads.resources.push((request, result)),
            Reply::Listed(result, listing) => observed.reads.lists.push((listing, result)),
            Reply::Fetched(result, request) => observed.reads.others.push((request, result)),
            Reply::LookedUp(result, project) => observed.looked_up.push((project, result)),
            Reply::Evaluated(found, evaluation) => observed.evaluated.push((*evaluation, found)),
            Reply::CrdRead(result) => observed.is_crd_deleted = Some(result),
            Reply::Reserved(result) => observed.reserved = Some(result),
            Reply::Checked(checked, id) => {
                // The console may have changed what was checked, so only a later read shows what has passed.
                if matches!(checked, Checked::Ended(_, Ok(()))) {
                    observed.reads = Reads::default();
                }
                observed.checked = Some((id, checked));
            }
            Reply::TombstoneRead(result) => observed.tombstone = Some(result),
            Reply::TombstoneStored => observed.has_stored_tombstone = true,
            Reply::HistoryInherited => observed.inherited_history = true,
            Reply::RolloutSlot(rollout_slot) => observed.rollout_slot = Some(rollout_slot),
            Reply::Written(Err(Error::Withdrawn), _) => {}
            Reply::Written(reply, write) => self.settle(*write, reply, now),
            Reply::Stored(Ok(()), status) => {
                self.has_finalizer |= self.goes_with_the_finalizer(&status);
                self.stored = *status;
                self.is_intent_stored = self.opened.is_some();
                self.is_committed |= self.is_intent_stored;
            }
            Reply::Finalized(Ok(()), Finalizer::Add) => self.has_finalizer = true,
            Reply::Finalized(Ok(()), Finalizer::Remove) => {
                if let Stage::Releasing(event) =
                    std::mem::replace(&mut self.stage, Stage::Over(Ending::Released))
                {
                    self.events.extend(event);
                }
            }
            Reply::Stored(Err(failure), _) | Reply::Finalized(Err(failure), _) => {
                self.fail(failure)
            }
        }
    }

    /// Ends a reconcile that can't go on, with what it has done so far and this cause.
    pub fn abort(&mut self, cause: &str) {
        let cause = Error::Unsent(cause.into());
        let cause = self.observed.redacted(self.me.kind, cause);
        let message = format!(
            "deop failed while working on this object: {cause}. Please report this as a bug."
        );
        self.conclude(Reason::InternalError.because(message), Again::AsUsual);
    }

    fn is_outdated(&self, view: View) -> bool {
        let latest = view.cache.get(&self.me.key);
        let own = &self.me.object;
        latest.is_none_or(|it| it.object.spec_differs_from(own) || it.object.reveals_more_than(own))
    }

    fn decide(&self, view: View) -> Next {
        let common = match &self.common {
            Ok(common) => common,
            Err(condition) => return condition.clone().into(),
        };
        let context = Context {
            view,
            me: &self.me,
            kind: self.me.kind,
            common,
            trigger: self.trigger,
            ledger: &self.ledger,
            is_stored: self.opened.is_some() || self.ledger == Ledger::of(&self.stored),
            shows_ready: self.stored.reason_at(self.me.object.generation()) == Some(Reason::Synced),
            observed: &self.observed,
            retry_state: &self.retry_state,
            started: self.started,
        };
        let decided = if let Some(job) = &self.copy_job {
            job.run(&context)
                .map(|()| Reason::Synced.because("").into())
        } else if let Err(next) = freeze::follow(&context) {
            return next;
        } else if self.me.object.is_deleting() {
            remove::remove(&context).map(Next::Release)
        } else {
            apply::apply(&context).map(|message| Reason::Synced.because(message).into())
        };
        decided.unwrap_or_else(|next| next)
    }

    /// `None` if there is more to decide before anything must be done.
    fn act_on(&mut self, next: Next, view: View) -> Option<Step> {
        match next {
            Next::Ask(step) => return Some(*step),
            Next::Store(doing) => return Some(self.store_ahead(&self.ledger, doing, view)),
            Next::Write(write) => return Some(self.send(write, view)),
            Next::Learn(observation) => self.observed.learn(*observation),
            Next::Record(ledger, event) => {
                self.ledger = *ledger;
                self.events.extend(event);
            }
            Next::Inherit(ledger, event) => {
                self.ledger = *ledger;
                self.observed.inherited = true;
                self.events.push(event);
            }
            Next::Abandon(ledger, condition) => {
                self.ledger = *ledger;
                self.conclude(condition, Again::AsUsual);
            }
            Next::Report(outcome, again) => self.conclude(outcome, again),
            Next::Release(event) => self.stage = Stage::Releasing(event),
            Next::Postpone(wait) => {
                self.stage = Stage::Over(Ending::Reported(Reason::Progressing, Again::After(wait)));
            }
            Next::Unchanged => self.stage = Stage::Over(Ending::Unchanged),
        }
        None
    }

    fn enter(&mut self, stage: Stage) -> Option<Step> {
        self.stage = stage;
        None
    }

    fn conclude(&mut self, outcome: Condition, again: Again) {
        // Not sooner, so that whoever waits for the request to be handled then sees its result.
        let request = self.me.object.unhandled_request(&self.ledger);
        // An import marks a request itself, as it queues the import that is asked for.
        let imports = self.me.kind.is_import() && self.me.management != Management::Observes;
        if let Some(request) = request.filter(|_| self.observed.resolved.is_some() && !imports) {
            self.ledger = self.ledger.with_request_handled(request);
        }
        self.stage = Stage::Reporting(outcome, again);
    }

    fn settle(&mut self, write: Write, reply: Result<Value, Error>, now: Timestamp) {
        let (outcome, error) = Outcome::of(&write.intent, reply);
        let error = error.map(|error| self.observed.redacted(self.me.kind, error));
        self.ledger = self.ledger.settle(&write.intent, &outcome, now);
        self.opened = None;
        self.is_intent_stored = false;
        self.observed
            .note_write(&write.intent, &outcome, error.as_ref());
        if write.intent.side_write().is_some() {
            return;
        }
        let condition = match (outcome, error, &self.ledger.pending_operation) {
            (Outcome::Refused(Refusal::Exists), ..) => Reason::Progressing
                .because("Google says that it exists already; waiting to read it."),
            (_, Some(_), _) if self.observed.refusal.is_some() => return,
            (_, Some(error), _) => write.intent.failure(self.me.kind, error),
            (_, None, Some(running)) => operation::waiting_for(running.action),
            (_, None, None) => return self.events.extend(write.event),
        };
        self.conclude(condition, Again::AsUsual);
    }
}
