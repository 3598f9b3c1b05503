//! When a reconcile writes its status: before a write to Google, and at its end.

use super::{Reconcile, Stage};
use crate::model::api::status::Status;
use crate::model::api::{Condition, Reason, first_create};
use crate::reconcile::lifecycle::cached::Management;
use crate::reconcile::lifecycle::{
    Again, Ending, EventReason, Finalizer, Ledger, Precondition, Step, StoreFailure, View, Write,
    report,
};

impl Reconcile {
    /// Record before acting: a write leaves only once the API server has its intent.
    pub(super) fn send(&mut self, write: Box<Write>, view: View) -> Step {
        let opened = *self.opened.get_or_insert(view.now);
        let with_intent = self.ledger.open(&write.intent, opened);
        let is_recorded = with_intent == Ledger::of(&self.stored)
            && (self.is_intent_stored || !write.intent.needs_a_record());
        if is_recorded && !self.lacks_finalizer(&with_intent) {
            self.is_committed = true;
            return Step::Write(write);
        }
        self.store_ahead(&with_intent, write.intent.doing(), view)
    }

    /// What is about to be done rests on this version of the object.
    pub(super) fn store_ahead(&self, ledger: &Ledger, doing: &str, view: View) -> Step {
        let status = report::under_way(&self.me, ledger, &self.stored, doing, view.now);
        if self.goes_with_the_finalizer(&status) {
            return Step::Store(status.into(), Precondition::FirstCreate);
        }
        self.store(status, Precondition::SameVersion)
    }

    pub(super) fn goes_with_the_finalizer(&self, status: &Status) -> bool {
        self.lacks_finalizer(status) && self.stored.is_blank() && first_create::can_hold(status)
    }

    fn store(&self, status: Status, precondition: Precondition) -> Step {
        if self.lacks_finalizer(&status) {
            return Step::Finalizer(Finalizer::Add);
        }
        Step::Store(status.into(), precondition)
    }

    fn lacks_finalizer(&self, status: &Status) -> bool {
        status.holds() && self.me.management != Management::Observes && !self.has_finalizer
    }

    pub(super) fn report(&mut self, outcome: &Condition, again: Again, view: View) -> Option<Step> {
        let mut status = report::interim(&self.me, &self.ledger, &self.stored);
        report::conclude(&mut status, &self.me, &self.observed, outcome, view.now);
        if status != self.stored || self.lacks_finalizer(&status) {
            // Only along with another change, so that an upgrade writes nothing.
            status.spec_size = self.retry_state.spec_size;
            let precondition = if self.is_committed {
                Precondition::SameStatus
            } else {
                Precondition::SameVersion
            };
            return Some(self.store(status, precondition));
        }
        self.retry_state = self.retry_state.after(&self.observed);
        self.end_with(outcome, again)
    }

    pub(super) fn report_failure(&mut self, cause: &Condition, view: View) -> Option<Step> {
        let mut status = self.stored.clone();
        let shown = report::with_loose_ends(cause, &self.stored);
        status.report(self.me.object.generation(), &shown, view.now);
        if status != self.stored {
            return Some(Step::Store(status.into(), Precondition::SameVersion));
        }
        self.end_with(cause, Again::AsUsual)
    }

    fn end_with(&mut self, outcome: &Condition, again: Again) -> Option<Step> {
        self.outcome = Some(outcome.clone());
        if self.me.reason != Some(outcome.reason) {
            self.events
                .push(EventReason::Became(outcome.reason).says(&outcome.message));
        }
        self.enter(Stage::Over(Ending::Reported(outcome.reason, again)))
    }

    pub(super) fn leave(&mut self) -> Option<Step> {
        if self.is_committed && self.ledger != Ledger::of(&self.stored) {
            let status = report::interim(&self.me, &self.ledger, &self.stored);
            return Some(Step::Store(status.into(), Precondition::SameStatus));
        }
        self.enter(Stage::Over(Ending::Outdated))
    }

    pub(super) fn fail(&mut self, failure: StoreFailure) {
        self.stage = match (failure, &self.stage) {
            (StoreFailure::Outdated, Stage::Deciding) => Stage::Leaving,
            (StoreFailure::Outdated, _) | (_, Stage::Leaving) => Stage::Over(Ending::Outdated),
            (_, Stage::Failing(cause)) => {
                self.events.push(EventReason::Became(cause.reason).says(&cause.message));
                Stage::Over(Ending::Reported(cause.reason, Again::AsUsual))
            }
            (StoreFailure::TooLarge, _) => Stage::Failing(Reason::Invalid.because(
                "Its status doesn't fit the API server's size limit, so nothing more is sent. Shorten the spec, \
                 or the values that a rollback must keep.",
            )),
            (StoreFailure::Other(cause), _) => {
                Stage::Failing(Reason::Retrying.because(format!("Can't write to the API server: {cause}")))
            }
        };
    }
}
