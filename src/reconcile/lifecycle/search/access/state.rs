//! One moment of the model, and all that can happen next.

use super::super::events::Fault;
use super::super::state::{Id, Object};

/// A set of members, one bit for each.
pub type Members = u8;
pub const ADA: Members = 1;
pub const BOB: Members = 2;

/// The members of the first role, and of the second.
pub type Policy = [Members; 2];

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct State {
    pub grants: [Option<Grant>; 2],
    pub running: [Option<Running>; 2],
    pub has_applied_second: bool,
    pub policy: Policy,
    /// A write with no reply that is still on its way. Any other write makes its etag stale.
    pub late: Option<Policy>,
    /// Those who hold a role because deop added them.
    pub added: Policy,
    /// Those who hold a role that no manifest has asked to take from them, and that deop didn't give.
    pub protected: Policy,
}

pub type Grant = Object<Spec>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    pub members: Members,
    pub role: usize,
    pub has_other_id: bool,
    pub is_suspended: bool,
    pub is_exclusive: bool,
    pub says_delete: bool,
}

/// A reconcile that has begun.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Running {
    pub reconcile: Id,
    /// The grant as it last saw or wrote it.
    pub latest: Grant,
    pub locks: [Option<Id>; 2],
    /// Nobody has written the policy since it read that.
    pub has_fresh_etag: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    Step(usize, Option<Fault>),
    LateWriteLands,
    /// Every grace runs out, and a late write is lost.
    TimePasses,
    ToggleMember(usize, Members),
    ToggleSuspend(usize),
    ToggleExclusive(usize),
    SayDelete(usize),
    Delete(usize),
    ApplySecond(Spec),
    /// A person gives the first role to a member, or takes it away.
    Console(Members),
    Crash,
}

impl Spec {
    pub const fn of(members: Members) -> Self {
        Self {
            members,
            role: 0,
            has_other_id: false,
            is_suspended: false,
            is_exclusive: false,
            says_delete: false,
        }
    }
}

impl State {
    pub fn is_quiet(&self) -> bool {
        self.running == [None; 2]
    }

    /// The grants that are not being deleted.
    pub fn staying(&self) -> impl Iterator<Item = Grant> + use<> {
        let grants = self.grants.into_iter().flatten();
        grants.filter(|grant| grant.deleted.is_none())
    }
}

impl Event {
    pub fn cost(self) -> u8 {
        let is_free = matches!(
            self,
            Self::Step(_, None) | Self::LateWriteLands | Self::TimePasses
        );
        u8::from(!is_free)
    }

    pub fn all() -> impl Iterator<Item = Self> {
        let of_one = |grant| {
            let faults = [Fault::NoReply, Fault::LostReply, Fault::Late];
            let faulty = faults.map(|fault| Self::Step(grant, Some(fault)));
            faulty.into_iter().chain([
                Self::Step(grant, None),
                Self::ToggleMember(grant, ADA),
                Self::ToggleMember(grant, BOB),
                Self::ToggleSuspend(grant),
                Self::ToggleExclusive(grant),
                Self::SayDelete(grant),
                Self::Delete(grant),
            ])
        };
        let beside = Spec {
            has_other_id: true,
            ..Spec::of(ADA)
        };
        let seconds = [
            Spec::of(ADA),
            Spec::of(BOB),
            Spec {
                role: 1,
                ..Spec::of(ADA)
            },
            beside,
            Spec {
                is_suspended: true,
                ..beside
            },
        ];
        let others = [
            Self::LateWriteLands,
            Self::TimePasses,
            Self::Console(ADA),
            Self::Console(BOB),
            Self::Crash,
        ];
        let all = of_one(0).chain(of_one(1)).chain(others);
        all.chain(seconds.map(Self::ApplySecond))
    }
}
