//! The model's runtime: it carries out one step of a reconcile, perhaps with a fault.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::calls::{Answer, Call};
use super::events::Fault;
use super::google::{Change, InFlight, Operation};
use super::state::{Id, Object, Run, RunEnd, Running};
use super::world::{Broken, World};
use crate::reconcile::lifecycle::{Finalizer, Precondition};

/// What became of an attempt to advance a reconcile.
#[derive(PartialEq)]
pub enum Advance {
    Made,
    /// The reconcile waits for a lock, or the fault doesn't fit its step.
    Impossible,
}

impl World<'_> {
    /// Begins a reconcile if none is running.
    pub fn advance(&mut self, object: usize, fault: Option<Fault>) -> Result<Advance, Broken> {
        let Some(mut running) = self.state.reconciles[object].or_else(|| self.begin(object)) else {
            return Ok(Advance::Impossible);
        };
        let had_to_wait = running.waiting.is_some();
        let step = match running.waiting.take() {
            Some(step) => step,
            None => {
                let decide = || self.catalogue.next(running.reconcile, self.state.seen);
                let (reconcile, step) =
                    catch_unwind(AssertUnwindSafe(decide)).map_err(|_| "the lifecycle panicked")?;
                running.reconcile = reconcile;
                step
            }
        };
        let call = self.catalogue.call(step);
        self.tell_call(call);
        // Much can happen between deciding on a write and sending it.
        let must_wait = match call {
            Call::Write(_) => !had_to_wait,
            Call::Lock => {
                self.state.repair.is_some()
                    || self.state.reconciles[1 - object]
                        .is_some_and(|other| other.lock == Some(step))
            }
            _ => false,
        };
        if fault.is_some_and(|fault| must_wait || !fault.fits(call)) || (must_wait && had_to_wait) {
            return Ok(Advance::Impossible);
        }
        running.met_a_fault |= fault.is_some();
        if let Call::End(ending) = call {
            self.saw_end(object, &running, ending)?;
            let is_current =
                self.state.seen[object].is_some_and(|seen| seen.generation == running.generation);
            self.state.memories[object] = if is_current {
                self.catalogue.retry_state_of(running.reconcile)
            } else {
                0
            };
            if !self.catalogue.awaits_checks(running.reconcile) {
                self.state.runs[object] = None;
            }
            self.state.reconciles[object] = None;
            return Ok(Advance::Made);
        }
        if must_wait {
            running.lock = running.lock.filter(|_| !matches!(call, Call::Lock));
            running.waiting = Some(step);
        } else {
            let answer = self.carry_out(object, &mut running, step, fault)?;
            self.tell(|| format!("-> {answer:?}"));
            running.reconcile = self.catalogue.take(running.reconcile, step, answer);
        }
        self.state.reconciles[object] = Some(running);
        Ok(Advance::Made)
    }

    fn begin(&mut self, object: usize) -> Option<Running> {
        // With a watch that lags for ever, the same repair could be sent without end.
        let latest =
            self.state.seen[object].filter(|_| self.state.google.in_flight().count() < 3)?;
        Some(Running {
            reconcile: self
                .catalogue
                .begin(object, latest, self.state.memories[object]),
            spec: latest.spec,
            generation: latest.generation,
            latest,
            lock: None,
            waiting: None,
            read: None,
            met_a_fault: false,
        })
    }

    fn carry_out(
        &mut self,
        object: usize,
        running: &mut Running,
        step: Id,
        fault: Option<Fault>,
    ) -> Result<Answer, Broken> {
        if self.catalogue.changes_answers(step) {
            self.state.runs[object] = None;
        }
        let google = &self.state.google;
        Ok(match (self.catalogue.call(step), fault) {
            (Call::Check { id }, _) => {
                let known = self.state.runs[object].filter(|run| run.id == id);
                let run = known.unwrap_or(Run { id, end: None });
                self.state.runs[object] =
                    Some(run).filter(|_| !matches!(run.end, Some(RunEnd::Refused(_))));
                Answer::Checked(run.end)
            }
            (Call::Lock, _) => {
                running.lock = Some(step);
                Answer::Yes
            }
            (Call::Write(change), _)
                if self
                    .catalogue
                    .still_wants(running.reconcile, step, self.state.seen) =>
            {
                running.read = None;
                self.send(object, change, fault)?
            }
            (Call::Write(_), _) => Answer::Withdrawn,
            (_, Some(Fault::NoReply)) => Answer::NoReply,
            (_, Some(Fault::Stray404)) => Answer::Refused(404),
            (Call::Store(status, precondition), _) => {
                self.store(object, running, precondition, fault, |stored| {
                    stored.status = status;
                    stored.has_finalizer |= precondition == Precondition::FirstCreate;
                })?
            }
            (Call::Finalizer(change), _) => self.store(
                object,
                running,
                Precondition::SameVersion,
                fault,
                |stored| {
                    stored.has_finalizer = change == Finalizer::Add;
                },
            )?,
            (Call::Get { id }, _) => {
                let found = google.resources[usize::from(id)];
                running.read = Some(found);
                found.map_or(Answer::Refused(404), |resource| Answer::One(id, resource))
            }
            (Call::ListOwnKind, _) => {
                running.read.get_or_insert(None);
                Answer::Many(google.resources)
            }
            (Call::ListChildren, _) => Answer::NoChildren,
            (Call::Poll { sender }, _) => {
                let state = google.operations[usize::from(sender)];
                state.map_or(Answer::Refused(404), |state| Answer::Operation {
                    sender,
                    state,
                })
            }
            (Call::GetParent | Call::ListOthers | Call::Reserve | Call::End(_), _) => Answer::Yes,
        })
    }

    fn send(
        &mut self,
        object: usize,
        mut change: Change,
        fault: Option<Fault>,
    ) -> Result<Answer, Broken> {
        let sender = object as u8;
        if let Change::Create(resource) = &mut change {
            resource.maker = Some(sender);
        }
        self.saw_send(object, change)?;
        let google = &self.state.google;
        let is_taken = !self.catalogue.subject.picks_ids()
            && (google.resources[0].is_some() || google.is_creating());
        let refusal = match change.target() {
            _ if fault == Some(Fault::OverQuota) => Some(429),
            _ if fault == Some(Fault::Stray404) => Some(404),
            None if google.refuses_creates => Some(403),
            None => is_taken.then_some(409),
            Some(id) => google.resources[usize::from(id)].is_none().then_some(404),
        };
        let write = InFlight {
            change,
            sender,
            is_operation: self.is_slow && fault.is_none(),
        };
        Ok(match (fault, refusal) {
            (Some(Fault::NoReply), _) | (Some(Fault::LostReply | Fault::Late), Some(_)) => {
                Answer::NoReply
            }
            (_, Some(code)) => Answer::Refused(code),
            (Some(Fault::Late), _) => {
                self.state.google.postpone(write);
                Answer::NoReply
            }
            _ if write.is_operation => {
                self.state.google.postpone(write);
                Answer::Operation {
                    sender,
                    state: Operation::Running,
                }
            }
            _ => {
                let id = self.land(write)?.expect("nothing stands in its way");
                if fault.is_some() {
                    Answer::NoReply
                } else {
                    Answer::Written { id }
                }
            }
        })
    }

    /// The repair takes the lock and reads, or sends what it has decided on.
    pub fn repair(&mut self) -> Result<(), Broken> {
        if let Some(change) = self.state.repair.take() {
            let before = self.state.google.resources[0];
            self.state.google.apply(change, false);
            return self.saw_repair_write(change, before);
        }
        let is_locked = self
            .state
            .reconciles
            .iter()
            .flatten()
            .any(|running| running.lock.is_some());
        if let Some(resource) = self.state.google.resources[0]
            .filter(|_| !is_locked && self.catalogue.subject.is_guarded())
        {
            self.state.repair = self.catalogue.repair(resource);
        }
        Ok(())
    }

    /// A write takes effect, if it still can.
    pub fn land(&mut self, write: InFlight) -> Result<Option<u8>, Broken> {
        let before = self.state.google.resources;
        let Some(id) = self
            .state
            .google
            .apply(write.change, self.catalogue.subject.picks_ids())
        else {
            return Ok(None);
        };
        if write.is_operation {
            self.state.google.operations[usize::from(write.sender)] = Some(Operation::Done { id });
        }
        self.saw_landing(write, id, before[usize::from(id)])?;
        Ok(Some(id))
    }

    fn store(
        &mut self,
        object: usize,
        running: &mut Running,
        precondition: Precondition,
        fault: Option<Fault>,
        change: impl FnOnce(&mut Object),
    ) -> Result<Answer, Broken> {
        let precondition_holds = |stored: &Object| match precondition {
            Precondition::SameVersion | Precondition::FirstCreate => *stored == running.latest,
            Precondition::SameStatus => stored.status == running.latest.status,
        };
        let Some(before) = self.state.stored[object].filter(precondition_holds) else {
            return Ok(Answer::Outdated);
        };
        let mut after = before;
        change(&mut after);
        self.state.stored[object] =
            (after.deleted.is_none() || after.has_finalizer).then_some(after);
        self.saw_store(object, running, before, fault)?;
        if fault.is_some() {
            return Ok(Answer::NoReply);
        }
        running.latest = after;
        self.state.deliver(object);
        Ok(Answer::Yes)
    }
}
