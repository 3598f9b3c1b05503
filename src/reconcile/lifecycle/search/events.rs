//! All that can happen next. Edits and faults cost one from the budget; the rest is free, and happens in any order.

use super::calls::Call;
use super::google::{Change, Resource};
use super::operator::Advance;
use super::state::{Age, Deletion, OBJECTS, Object, RunEnd, Spec, State, Word};
use super::world::{Broken, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The reconcile over an object takes its next step.
    Step(usize),
    FaultyStep(usize, Fault),
    WatchDelivers(usize),
    /// A guardrail's repair takes its next step.
    Repairs,
    /// A write in flight takes effect.
    Lands(u8),
    /// A late request never arrives, or an operation fails.
    Fails(u8),
    /// Every grace runs out.
    TimePasses,
    Edit(usize, Edit),
    Delete(usize),
    ApplyB(Spec),
    Console(u8, ConsoleEdit),
    ConsoleCreates {
        has_other_title: bool,
    },
    /// The operator dies, and another starts.
    Crash,
    GoogleRefusesCreates,
    /// An object's checks end, going by what Google holds at this moment.
    ChecksEnd(usize),
    /// They end with this HTTP status.
    ChecksRefused(usize, u16),
    QuestionsHang,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    Value(Option<Word>),
    Deletion(Deletion),
    ToggleObserve,
    ToggleNeverAdopt,
    ToggleSuspend,
    ToggleBroken,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConsoleEdit {
    SetValue,
    SetSibling,
    DropFloor,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// No effect, and no way to know that.
    NoReply,
    /// It takes effect, and the reply is lost.
    LostReply,
    /// No reply, and it may take effect later.
    Late,
    OverQuota,
    Stray404,
}

impl Fault {
    const ALL: [Self; 5] = [
        Self::NoReply,
        Self::LostReply,
        Self::Late,
        Self::OverQuota,
        Self::Stray404,
    ];

    pub fn fits(self, call: Call) -> bool {
        match call {
            Call::Write(_) => true,
            Call::Store(..) | Call::Finalizer(_) => matches!(self, Self::NoReply | Self::LostReply),
            Call::Lock | Call::Reserve | Call::Check { .. } | Call::End(_) => false,
            _ => matches!(self, Self::NoReply | Self::Stray404),
        }
    }
}

impl Edit {
    const ALL: [Self; 10] = [
        Self::Value(None),
        Self::Value(Some(Word::One)),
        Self::Value(Some(Word::Two)),
        Self::Deletion(Deletion::Unset),
        Self::Deletion(Deletion::Delete),
        Self::Deletion(Deletion::Orphan),
        Self::ToggleObserve,
        Self::ToggleNeverAdopt,
        Self::ToggleSuspend,
        Self::ToggleBroken,
    ];

    fn applied_to(self, mut spec: Spec) -> Spec {
        match self {
            Self::Value(value) => spec.value = value,
            Self::Deletion(deletion) => spec.deletion = deletion,
            Self::ToggleObserve => spec.observes ^= true,
            Self::ToggleNeverAdopt => spec.never_adopts ^= true,
            Self::ToggleSuspend => spec.suspended ^= true,
            Self::ToggleBroken => spec.is_broken ^= true,
        }
        spec
    }
}

impl Event {
    pub fn cost(self) -> u8 {
        u8::from(!matches!(
            self,
            Self::Step(_)
                | Self::WatchDelivers(_)
                | Self::Lands(_)
                | Self::ChecksEnd(_)
                | Self::TimePasses
                | Self::Repairs
        ))
    }

    /// Some turn out to be impossible, or to change nothing.
    pub fn candidates(state: &State) -> Vec<Self> {
        let mut events = vec![Self::TimePasses, Self::Repairs];
        events.extend(OBJECTS.into_iter().flat_map(|object| {
            [
                Self::Step(object),
                Self::WatchDelivers(object),
                Self::ChecksEnd(object),
            ]
        }));
        events.extend(
            state
                .google
                .in_flight()
                .map(|(index, _)| Self::Lands(index)),
        );
        if state.budget == 0 {
            return events;
        }
        events.extend([Self::Crash, Self::GoogleRefusesCreates, Self::QuestionsHang]);
        events.extend(
            state
                .google
                .in_flight()
                .map(|(index, _)| Self::Fails(index)),
        );
        for object in OBJECTS {
            events.extend(Fault::ALL.map(|fault| Self::FaultyStep(object, fault)));
            events.extend(Edit::ALL.map(|edit| Self::Edit(object, edit)));
            events.push(Self::Delete(object));
            events.extend([403, 429].map(|code| Self::ChecksRefused(object, code)));
        }
        let like_a = Spec {
            value: Some(Word::One),
            ..Spec::default()
        };
        let kinds_of_b = [
            like_a,
            Spec::default(),
            Spec {
                never_adopts: true,
                ..like_a
            },
        ];
        events.extend(kinds_of_b.map(Self::ApplyB));
        events
            .extend([false, true].map(|has_other_title| Self::ConsoleCreates { has_other_title }));
        for (id, _) in state.google.live() {
            use ConsoleEdit::{Delete, DropFloor, SetSibling, SetValue};
            events.extend(
                [SetValue, SetSibling, DropFloor, Delete].map(|edit| Self::Console(id, edit)),
            );
        }
        events
    }
}

impl World<'_> {
    /// Returns whether it changed anything.
    pub fn happen(&mut self, event: Event) -> Result<bool, Broken> {
        let before = self.state;
        let state = &mut self.state;
        match event {
            Event::QuestionsHang | Event::Edit(_, Edit::ToggleBroken)
                if !self.catalogue.subject.has_checks() => {}
            Event::QuestionsHang => state.questions_hang = true,
            Event::ChecksEnd(object) => {
                let end = match state.google.resources[0] {
                    Some(resource) if resource.value == Some(Word::Two) => RunEnd::Failed,
                    Some(_) => RunEnd::Passed,
                    None => RunEnd::Refused(404),
                };
                state.end_run(object, end);
            }
            Event::ChecksRefused(object, code) => state.end_run(object, RunEnd::Refused(code)),
            Event::Step(object) => {
                self.advance(object, None)?;
            }
            Event::FaultyStep(object, fault) => {
                if self.advance(object, Some(fault))? == Advance::Impossible {
                    return Ok(false);
                }
            }
            Event::WatchDelivers(object) if state.seen[object] != state.stored[object] => {
                state.deliver(object)
            }
            Event::WatchDelivers(_) => {}
            Event::Lands(index) => {
                let write = state.google.take(index);
                self.land(write)?;
            }
            Event::Fails(index) => drop(state.google.take(index)),
            Event::TimePasses => self.pass_time(),
            Event::Repairs => self.repair()?,
            Event::Edit(object, edit) => {
                if let Some(stored) = state.stored[object]
                    .as_mut()
                    .filter(|it| edit.applied_to(it.spec) != it.spec)
                {
                    stored.spec = edit.applied_to(stored.spec);
                    stored.generation += 1;
                }
            }
            Event::Delete(object) => {
                state.stored[object].take_if(|stored| !stored.has_finalizer);
                if let Some(stored) = state.stored[object]
                    .as_mut()
                    .filter(|stored| stored.deleted.is_none())
                {
                    stored.deleted = Some(Age::Fresh);
                    stored.generation += 1;
                }
            }
            Event::ApplyB(spec) if !state.has_applied_b => {
                state.stored[1] = Some(Object::new(spec));
                state.has_applied_b = true;
            }
            Event::ApplyB(_) => {}
            Event::Console(id, edit) => self.edit_in_console(id, edit),
            Event::ConsoleCreates { has_other_title } => self.create_in_console(has_other_title),
            Event::Crash => {
                state.reconciles = [None; 2];
                state.repair = None;
                state.memories = [0; 2];
                state.runs = [None; 2];
                state.seen = state.stored;
            }
            // Google answers equal creates alike, so one that it is working on is no longer refused.
            Event::GoogleRefusesCreates => {
                state.google.refuses_creates |= state.google.in_flight().next().is_none()
            }
        }
        let has_changed = self.state != before;
        self.state.budget -= event.cost();
        Ok(has_changed)
    }

    /// A write whose result is not known takes effect within its grace, or never. Only an operation that an object is
    /// following may run for longer.
    fn pass_time(&mut self) {
        let state = &self.state;
        let mut statuses = state
            .stored
            .iter()
            .flatten()
            .map(|stored| &self.catalogue.statuses[stored.status]);
        let is_followed = statuses.any(|status| status.pending_operation.is_some());
        let may_go_on = state
            .google
            .in_flight()
            .all(|(_, write)| write.is_operation && is_followed);
        if state.reconciles != [None; 2] || state.seen != state.stored || !may_go_on {
            return;
        }
        for stored in self.state.stored.iter_mut().flatten() {
            stored.created = Age::Old;
            stored.deleted = stored.deleted.map(|_| Age::Old);
            stored.status = self.catalogue.aged(stored.status);
        }
        self.state.seen = self.state.stored;
        self.state.witness.saw_time_pass();
    }

    fn edit_in_console(&mut self, id: u8, edit: ConsoleEdit) {
        let picks_ids = self.catalogue.subject.picks_ids();
        let google = &mut self.state.google;
        let Some(resource) = &mut google.resources[usize::from(id)] else {
            return;
        };
        match edit {
            ConsoleEdit::SetValue if resource.value != Some(Word::Console) => {
                resource.value = Some(Word::Console)
            }
            ConsoleEdit::SetSibling if !resource.has_sibling => resource.has_sibling = true,
            ConsoleEdit::DropFloor if resource.has_floor => resource.has_floor = false,
            ConsoleEdit::Delete => drop(google.apply(Change::Delete { id }, picks_ids)),
            _ => return,
        }
        self.saw_console_edit(id, edit);
    }

    fn create_in_console(&mut self, has_other_title: bool) {
        let picks_ids = self.catalogue.subject.picks_ids();
        // Where Google picks ids, one with another title concerns nobody.
        let matters = !(picks_ids && has_other_title);
        let is_free =
            (picks_ids || !self.state.google.is_creating()) && self.state.repair.is_none();
        if matters && is_free && self.could_be_told_apart(has_other_title) {
            let resource = Resource {
                has_other_title,
                ..Resource::default()
            };
            self.state.google.apply(Change::Create(resource), picks_ids);
        }
    }
}
