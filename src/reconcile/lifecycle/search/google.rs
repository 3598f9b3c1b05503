//! The model of Google: a few resources of one kind, and the writes that have not taken effect yet.

use super::state::Word;

/// Ids are never used twice, and no history within the bounds makes more resources.
pub const MAX_RESOURCES: usize = 6;
const MAX_IN_FLIGHT: usize = 6;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Google {
    /// By id. Where the caller picks the id, there is only the first.
    pub resources: [Option<Resource>; MAX_RESOURCES],
    next_id: u8,
    in_flight: [Option<InFlight>; MAX_IN_FLIGHT],
    /// The last operation that each object began.
    pub operations: [Option<Operation>; 2],
    /// It answers every create with a 403.
    pub refuses_creates: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Resource {
    pub value: Option<Word>,
    /// A field that only the console sets, under the same mask path as the value.
    pub has_sibling: bool,
    /// Its display name is not the one in the manifests.
    pub has_other_title: bool,
    /// The object whose create made it.
    pub maker: Option<u8>,
    /// It has what the guardrail asks for, beside its value.
    pub has_floor: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    Create(Resource),
    /// `masked` is the value and whether the sibling is there, if the mask has their path.
    Patch {
        id: u8,
        masked: Option<(Option<Word>, bool)>,
        has_floor: bool,
        sets_title: bool,
    },
    Delete {
        id: u8,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InFlight {
    pub change: Change,
    pub sender: u8,
    /// It is the sender's operation, and no request that is merely slow.
    pub is_operation: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Running,
    Done { id: u8 },
    Failed,
}

impl Change {
    pub fn target(self) -> Option<u8> {
        match self {
            Self::Create(_) => None,
            Self::Patch { id, .. } | Self::Delete { id } => Some(id),
        }
    }
}

impl Google {
    pub fn live(&self) -> impl Iterator<Item = (u8, Resource)> + use<> {
        (0..)
            .zip(self.resources)
            .filter_map(|(id, resource)| Some((id, resource?)))
    }

    pub fn in_flight(&self) -> impl Iterator<Item = (u8, InFlight)> + use<> {
        (0..).zip(self.in_flight.into_iter().flatten())
    }

    pub fn is_creating(&self) -> bool {
        self.in_flight()
            .any(|(_, write)| write.is_operation && write.change.target().is_none())
    }

    pub fn postpone(&mut self, write: InFlight) {
        if write.is_operation {
            let earlier = self
                .in_flight
                .iter_mut()
                .flatten()
                .filter(|other| other.sender == write.sender);
            earlier.for_each(|other| other.is_operation = false);
            self.operations[usize::from(write.sender)] = Some(Operation::Running);
        }
        *self
            .in_flight
            .iter_mut()
            .find(|place| place.is_none())
            .expect("room for a write") = Some(write);
    }

    /// Takes a write out of flight. If it is an operation, that fails unless it is carried out next.
    pub fn take(&mut self, index: u8) -> InFlight {
        let from = &mut self.in_flight[usize::from(index)..];
        let write = from[0].take().expect("a write in flight");
        from.rotate_left(1);
        if write.is_operation {
            self.operations[usize::from(write.sender)] = Some(Operation::Failed);
        }
        write
    }

    /// Returns the id of the resource, or `None` if the name is taken or the resource is gone.
    pub fn apply(&mut self, change: Change, picks_ids: bool) -> Option<u8> {
        let id = change
            .target()
            .unwrap_or(if picks_ids { self.next_id } else { 0 });
        let place = &mut self.resources[usize::from(id)];
        match (change, place.as_mut()) {
            (Change::Create(resource), None) => {
                *place = Some(resource);
                self.next_id += u8::from(picks_ids);
            }
            (
                Change::Patch {
                    masked,
                    has_floor,
                    sets_title,
                    ..
                },
                Some(resource),
            ) => {
                if let Some((value, has_sibling)) = masked {
                    resource.value = value;
                    resource.has_sibling = has_sibling;
                    resource.has_floor = has_floor;
                }
                resource.has_other_title &= !sets_title;
            }
            (Change::Delete { .. }, Some(_)) => {
                *place = None;
                // A late write never strikes a later resource of the same name.
                while let Some((index, _)) = self
                    .in_flight()
                    .find(|(_, write)| write.change.target() == Some(id))
                {
                    self.take(index);
                }
            }
            _ => return None,
        }
        Some(id)
    }
}
