//! What each event does, and the promises that must hold after it and at rest.

use super::super::events::Fault;
use super::super::state::Age;
use super::super::world::{Broken, require};
use super::operator::{Answer, Call, Lifecycle};
use super::state::{Event, Grant, Members, Policy, Running, Spec, State};
use crate::model::api::Reason;
use crate::reconcile::lifecycle::{Finalizer, Precondition};

/// Far more than any state needs.
const MAX_ROUNDS: usize = 20;
const MAX_STEPS: usize = 50;

pub struct World {
    pub state: State,
    pub lifecycle: Lifecycle,
}

impl World {
    pub fn happen(&mut self, event: Event) -> Result<(), Broken> {
        let state = &mut self.state;
        match event {
            Event::Step(index, fault) => return self.step(index, fault),
            Event::LateWriteLands => {
                if let Some(policy) = state.late {
                    return self.land(policy);
                }
            }
            Event::TimePasses if state.is_quiet() => {
                state.late = None;
                for grant in state.grants.iter_mut().flatten() {
                    grant.created = Age::Old;
                    grant.deleted = grant.deleted.map(|_| Age::Old);
                    grant.status = self.lifecycle.aged(grant.status);
                }
            }
            Event::TimePasses => {}
            Event::ToggleMember(index, member) => self.edit(index, |it| it.members ^= member),
            Event::ToggleSuspend(index) => self.edit(index, |it| it.is_suspended ^= true),
            Event::ToggleExclusive(index) => self.edit(index, |it| it.is_exclusive ^= true),
            Event::SayDelete(index) => self.edit(index, |it| it.says_delete = true),
            Event::Delete(index) => {
                state.grants[index].take_if(|grant| !grant.has_finalizer);
                if let Some(grant) = state.grants[index]
                    .as_mut()
                    .filter(|it| it.deleted.is_none())
                {
                    grant.deleted = Some(Age::Fresh);
                    grant.generation += 1;
                }
            }
            Event::ApplySecond(spec) if !state.has_applied_second => {
                state.has_applied_second = true;
                state.grants[1] = Some(Grant::new(spec));
                // It may be a rename, which drops from the list all that it lacks.
                if !spec.has_other_id {
                    state.protected[spec.role] &= spec.members;
                }
            }
            Event::ApplySecond(_) => {}
            Event::Console(member) => self.edit_in_console(member),
            Event::Crash => state.running = [None; 2],
        }
        Ok(())
    }

    fn edit(&mut self, index: usize, change: impl FnOnce(&mut Spec)) {
        let Some(grant) = &mut self.state.grants[index] else {
            return;
        };
        let old = grant.spec;
        change(&mut grant.spec);
        let new = grant.spec;
        grant.generation += u8::from(new != old);
        let mut asked_to_revoke = old.members & !new.members;
        if new.is_exclusive {
            asked_to_revoke |= !new.members;
        }
        if new.says_delete {
            asked_to_revoke |= new.members;
        }
        self.state.protected[new.role] &= !asked_to_revoke;
    }

    fn edit_in_console(&mut self, member: Members) {
        let state = &mut self.state;
        // Otherwise deop may be about to add the member, or to take it out.
        let concerns_nobody = state.grants.iter().flatten().all(|grant| {
            let is_untouched = grant.generation == 1 && !state.has_applied_second;
            is_untouched && grant.spec.members & member == 0
        });
        state.policy[0] ^= member;
        state.added[0] &= !member;
        state.protected[0] &= !member;
        if concerns_nobody {
            state.protected[0] |= state.policy[0] & member;
        }
        self.make_etags_stale();
    }

    fn make_etags_stale(&mut self) {
        self.state.late = None;
        for running in self.state.running.iter_mut().flatten() {
            running.has_fresh_etag = false;
        }
    }

    fn land(&mut self, policy: Policy) -> Result<(), Broken> {
        let state = &mut self.state;
        for (role, members) in policy.into_iter().enumerate() {
            require(
                state.protected[role] & !members == 0,
                "a member that deop never touched lost the role",
            )?;
            state.added[role] = members & (state.added[role] | !state.policy[role]);
        }
        state.policy = policy;
        self.make_etags_stale();
        Ok(())
    }

    /// Begins a reconcile if none is running. Nothing happens if it waits for a lock, or the fault doesn't fit.
    fn step(&mut self, index: usize, fault: Option<Fault>) -> Result<(), Broken> {
        let begin = |latest| Running {
            reconcile: self.lifecycle.begin(index, latest),
            latest,
            locks: [None; 2],
            has_fresh_etag: false,
        };
        let Some(mut running) =
            self.state.running[index].or_else(|| self.state.grants[index].map(begin))
        else {
            return Ok(());
        };
        let (reconcile, step, call) = self.lifecycle.next(running.reconcile, self.state.grants);
        let answer = match (call, fault) {
            (Call::End, None) => {
                self.state.running[index] = None;
                return Ok(());
            }
            (Call::Lock(which), None) => {
                if self.state.running[1 - index].is_some_and(|it| it.locks[which] == Some(step)) {
                    return Ok(());
                }
                running.locks[which] = Some(step);
                Answer::Yes
            }
            (Call::ReadCrd, None) => Answer::Yes,
            (Call::Read, None) => {
                running.has_fresh_etag = true;
                Answer::Policy(self.state.policy)
            }
            (
                Call::Read | Call::Write(_) | Call::Store(..) | Call::Finalizer(_),
                Some(Fault::NoReply),
            ) => Answer::NoReply,
            (Call::Write(policy), _) => self.write(&mut running, policy, fault)?,
            (Call::Store(status, precondition), None | Some(Fault::LostReply)) => {
                self.store(index, &mut running, precondition, fault, |it| {
                    it.status = status
                })
            }
            (Call::Finalizer(change), None | Some(Fault::LostReply)) => {
                let change = |it: &mut Grant| it.has_finalizer = change == Finalizer::Add;
                self.store(
                    index,
                    &mut running,
                    Precondition::SameVersion,
                    fault,
                    change,
                )
            }
            _ => return Ok(()),
        };
        running.reconcile = self.lifecycle.take(reconcile, step, answer);
        self.state.running[index] = Some(running);
        Ok(())
    }

    fn write(
        &mut self,
        running: &mut Running,
        policy: Policy,
        fault: Option<Fault>,
    ) -> Result<Answer, Broken> {
        require(!running.latest.spec.is_suspended, "a suspended grant wrote")?;
        if !std::mem::take(&mut running.has_fresh_etag) {
            return Ok(Answer::Stale);
        }
        for grant in self
            .state
            .staying()
            .filter(|it| self.holds(*it) && !self.has_a_twin(*it))
        {
            let Spec { role, members, .. } = grant.spec;
            let revoked = self.state.policy[role] & !policy[role];
            require(revoked & members == 0, "a listed member lost the role")?;
        }
        if fault == Some(Fault::Late) {
            self.state.late = Some(policy);
        } else {
            self.land(policy)?;
        }
        Ok(fault.map_or(Answer::Yes, |_| Answer::NoReply))
    }

    fn store(
        &mut self,
        index: usize,
        running: &mut Running,
        precondition: Precondition,
        fault: Option<Fault>,
        change: impl FnOnce(&mut Grant),
    ) -> Answer {
        let precondition_holds = |stored: &Grant| match precondition {
            Precondition::SameStatus => stored.status == running.latest.status,
            _ => *stored == running.latest,
        };
        let Some(mut grant) = self.state.grants[index].filter(precondition_holds) else {
            return Answer::Stale;
        };
        change(&mut grant);
        self.state.grants[index] =
            (grant.deleted.is_none() || grant.has_finalizer).then_some(grant);
        if fault.is_some() {
            return Answer::NoReply;
        }
        running.latest = grant;
        Answer::Yes
    }

    fn holds(&self, grant: Grant) -> bool {
        self.lifecycle.statuses[grant.status].holds()
    }

    /// Whether both grants have one id and one role, so that only one of them may act.
    fn has_a_twin(&self, grant: Grant) -> bool {
        let is_alike = |other: &Grant| {
            (other.spec.role, other.spec.has_other_id) == (grant.spec.role, grant.spec.has_other_id)
        };
        self.state
            .grants
            .into_iter()
            .flatten()
            .filter(is_alike)
            .count()
            > 1
    }

    /// Resumes what is suspended, and reconciles until that changes nothing.
    pub fn come_to_rest(&mut self) -> Result<(), Broken> {
        for index in [0, 1] {
            self.edit(index, |spec| spec.is_suspended = false);
        }
        for _ in 0..MAX_ROUNDS {
            let before = self.state;
            let has_written = self.reconcile(0)? | self.reconcile(1)?;
            self.happen(Event::LateWriteLands)?;
            self.happen(Event::TimePasses)?;
            if self.state == before && !has_written {
                return self.check_rest();
            }
        }
        Err("it never falls silent")
    }

    /// Returns whether it changed either side on the way.
    fn reconcile(&mut self, index: usize) -> Result<bool, Broken> {
        let before = (self.state.grants, self.state.policy);
        let mut has_written = false;
        for _ in 0..MAX_STEPS {
            self.step(index, None)?;
            has_written |= (self.state.grants, self.state.policy) != before;
            if self.state.running[index].is_none() {
                return Ok(has_written);
            }
        }
        Err("a reconcile never ends")
    }

    fn check_rest(&self) -> Result<(), Broken> {
        let state = &self.state;
        let mut listed = Policy::default();
        for grant in state.grants.into_iter().flatten() {
            require(grant.deleted.is_none(), "a deletion never ends")?;
            let Spec {
                role,
                members,
                is_exclusive,
                ..
            } = grant.spec;
            if self.holds(grant) {
                listed[role] |= members;
            }
            match self.lifecycle.statuses[grant.status].reason_at(grant.generation.into()) {
                Some(Reason::Synced) => {
                    let holders = state.policy[role];
                    require(members & !holders == 0, "a Ready grant lacks a member")?;
                    let has_outsiders = is_exclusive && holders != members;
                    require(!has_outsiders, "an exclusive grant is Ready beside others")?;
                }
                Some(Reason::Conflict) => require(
                    self.has_a_twin(grant) || state.staying().any(|it| it.spec.is_exclusive),
                    "a grant is in conflict with nothing",
                )?,
                _ => return Err("a grant never becomes Ready"),
            }
        }
        let is_all_listed = (0..2).all(|role| state.added[role] & !listed[role] == 0);
        require(is_all_listed, "access is left behind")
    }
}
