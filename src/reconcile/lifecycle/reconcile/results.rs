//! What the one who runs a reconcile may ask about it.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::{Reconcile, Stage};
use crate::model::api::status::Status;
use crate::model::api::{Condition, Phase, PreflightPhase, Reason};
use crate::model::resource::ResourceName;
use crate::reconcile::diff::references::Text;
use crate::reconcile::diff::{Desired, Diff};
use crate::reconcile::lifecycle::intent::Outcome;
use crate::reconcile::lifecycle::{
    Checked, Ending, Event, EventReason, Gate, Intent, Ledger, RetryState, Write, import, rollout,
};

/// An object's ledger and resource before a change, and after it.
pub struct Transition<'a> {
    pub desired: &'a Desired,
    pub texts: &'a [Result<Text, Condition>],
    pub before: Ledger,
    pub after: Ledger,
    /// Null if there is no resource.
    pub live_before: &'a Value,
    pub live_after: Value,
}

impl Reconcile {
    /// From its start until now, with the resource as it was last read.
    pub fn transition(&self) -> Option<Transition<'_>> {
        let reads = self.observed.reads.resources.iter();
        let mut reads = reads.filter_map(|(_, read)| read.as_ref().ok());
        let own = reads.find(|live| self.ledger.name().as_ref() == Some(&live.name));
        let live = own.map_or(&Value::Null, |live| &live.fields);
        Some(Transition {
            desired: self.desired()?,
            texts: self.observed.texts.as_deref().unwrap_or_default(),
            before: Ledger::of(&self.me.object.status()),
            after: self.ledger.clone(),
            live_before: live,
            live_after: live.clone(),
        })
    }

    /// What the write that it has just asked for will do.
    pub fn transition_by(&self, write: &Write) -> Option<Transition<'_>> {
        let so_far = self.transition()?;
        let body = write.request.body.clone()?;
        let live_after = match &write.intent {
            Intent::Update(update) => update.patch.applied_to(self.me.kind, so_far.live_before),
            _ => body,
        };
        Some(Transition {
            before: self.ledger.clone(),
            after: self
                .ledger
                .settle(&write.intent, &Outcome::Done(None), self.started),
            live_after,
            ..so_far
        })
    }

    /// All that it has found so far, stored or not.
    pub fn event_reasons(&self) -> impl Iterator<Item = EventReason> {
        self.events.iter().map(|event| event.reason)
    }

    /// It may have written to Google, so it must run to its end even during a shutdown.
    pub fn is_committed(&self) -> bool {
        self.is_committed
    }

    /// The status that the API server has.
    pub fn stored(&self) -> &Status {
        &self.stored
    }

    pub fn retry_state(&self) -> &RetryState {
        &self.retry_state
    }

    /// What to tell people. A change of the ledger that was not stored will be made, and told, again.
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        let is_stored = self.ledger == Ledger::of(&self.stored)
            || matches!(self.stage, Stage::Over(Ending::Released));
        let is_due = move |event: &&Event| is_stored || !event.reason.is_about_the_ledger();
        self.events.iter().filter(is_due)
    }

    /// Whether checks that are running may still give a verdict that counts.
    pub fn awaits_checks(&self) -> bool {
        let verification = self.ledger.verification.as_ref();
        let preflight = self.ledger.preflight.as_ref();
        let is_pending = verification.is_some_and(|record| record.phase == Phase::Pending)
            || preflight.is_some_and(|record| record.phase == PreflightPhase::Checking);
        let is_barred = self.observed.resolved.is_none()
            && matches!(self.stage, Stage::Over(Ending::Reported(..)));
        let is_running = matches!(self.observed.checked, Some((_, Checked::Running(..))));
        (is_pending || is_running)
            && self.ledger.freeze.is_none()
            && !is_barred
            && !matches!(self.stage, Stage::Over(Ending::Released))
    }

    /// Whether users may be meeting a change that has no verdict, so that its calls go first.
    pub fn is_pressing(&self) -> bool {
        self.ledger.unverified().is_some()
    }

    /// The longest that the next reconcile may wait.
    pub fn deadline(&self, now: Timestamp) -> Option<Duration> {
        let waits = [
            self.until_a_rollout_times_out(now),
            self.until_the_next_import(now),
            self.until_the_next_run(now),
        ];
        waits.into_iter().flatten().min()
    }

    fn until_the_next_run(&self, now: Timestamp) -> Option<Duration> {
        let due = rollout::next_run(&self.me, self.ledger.verification.as_ref()?, self.gate()?)?;
        (due > self.started)
            .then(|| Duration::try_from(due.duration_since(now)).unwrap_or_default())
    }

    fn until_the_next_import(&self, now: Timestamp) -> Option<Duration> {
        let last = self.ledger.import.last_import.as_ref()?;
        let due = import::next_due(&self.me.object.spec().ok()?, last)?;
        // An import that was due at the start waits for something else, unless it only waited for this verdict.
        let was_progressing = self.me.reason == Some(Reason::Progressing);
        let has_a_verdict = self.outcome.as_ref()?.reason != Reason::Progressing;
        let left = Duration::try_from(due.duration_since(now)).unwrap_or_default();
        (due > self.started || (was_progressing && has_a_verdict))
            .then_some(left.max(Duration::from_secs(1)))
    }

    fn until_a_rollout_times_out(&self, now: Timestamp) -> Option<Duration> {
        let gate = self.gate()?;
        // A deadline that was over at the start could not be acted on, and must not cause a busy loop.
        rollout::deadline(&self.ledger, gate, self.started).filter(|left| !left.is_zero())?;
        rollout::deadline(&self.ledger, gate, now)
    }

    /// What it reported; `None` if it ended otherwise.
    pub fn outcome(&self) -> Option<&Condition> {
        self.outcome.as_ref()
    }

    pub fn desired(&self) -> Option<&Desired> {
        self.observed.resolved.as_ref().map(|it| &it.desired)
    }

    pub fn gate(&self) -> Option<&Gate> {
        self.observed.resolved.as_ref()?.gate.as_ref()
    }

    /// The last comparison with Google.
    pub fn diff(&self) -> Option<&Diff> {
        self.observed.seen.as_ref().map(|seen| &seen.diff)
    }

    /// Whether the last read showed what the manifest, with nothing in its way, asks for.
    pub fn has_matched(&self) -> bool {
        self.observed.matched()
    }

    /// What Google deletes along with the resource.
    pub fn contents(&self) -> &[ResourceName] {
        &self.observed.contents
    }
}
