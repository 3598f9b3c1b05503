//! The promises that hold in every state. The witness knows what really happened, which the operator can't.

use super::events::{ConsoleEdit, Fault};
use super::google::{Change, InFlight, MAX_RESOURCES, Resource};
use super::state::{Age, Deletion, OBJECTS, Object, Running, Word};
use super::subject::{NOW, word_in};
use super::world::{Broken, World, require};
use crate::model::api::{Origin, Reason};
use crate::reconcile::lifecycle::Ending;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Witness {
    pub titles: [Title; MAX_RESOURCES],
    /// The object has not had a whole reconcile since a resource went away.
    is_behind: [bool; 2],
    /// The object may have sent a create whose result it doesn't know.
    in_doubt: [Option<Age>; 2],
    /// The object is gone, and its policy was to leave what it made.
    has_left_all: [bool; 2],
    /// A write with no reply landed after the repair's read, which no lock can prevent.
    had_a_late_write: bool,
}

/// Who has a right to a resource, and to the parts of it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Title {
    /// The object made it or took it over from its maker, and so must delete it in the end.
    pub answers_for_it: [bool; 2],
    /// The object that last took it, where that is beyond doubt.
    owner: Option<u8>,
    /// The object whose value it has, as long as that object has kept it.
    pub author: Option<u8>,
    /// An edit gave it a value that fails the checks, and there was something to return to.
    pub must_be_undone: bool,
    /// It had such a value when it was adopted, so that value is the adopter's way back.
    was_adopted_bad: bool,
    value_is_foreign: bool,
    sibling_is_foreign: bool,
}

impl Witness {
    pub fn saw_time_pass(&mut self) {
        self.in_doubt = self.in_doubt.map(|doubt| doubt.map(|_| Age::Old));
    }
}

impl World<'_> {
    fn title(&mut self, id: u8) -> &mut Title {
        &mut self.state.witness.titles[usize::from(id)]
    }

    /// No write leaves that the last manifest which the operator has seen forbids.
    pub fn saw_send(&mut self, object: usize, change: Change) -> Result<(), Broken> {
        let seen = self.state.seen[object].ok_or("a write was sent for an object that is gone")?;
        let spec = seen.spec;
        require(
            !spec.observes && !spec.suspended,
            "a write was sent under Observe or suspend",
        )?;
        if let Some(id) = change.target() {
            let other = 1 - object;
            let other_has_it =
                self.state.stored[other].is_some_and(|it| self.recorded(it) == Some(id));
            require(
                !(other_has_it && self.title(id).owner == Some(other as u8)),
                "a second owner wrote",
            )?;
        }
        let keeps_the_floor = match change {
            Change::Create(resource) => resource.has_floor,
            Change::Patch {
                masked, has_floor, ..
            } => masked.is_none() || has_floor,
            Change::Delete { .. } => true,
        };
        require(
            keeps_the_floor || !self.catalogue.subject.is_guarded(),
            "a write went below the floor",
        )?;
        let value = match change {
            Change::Delete { id } => return self.saw_delete(object, seen, id),
            Change::Create(resource) => resource.value,
            Change::Patch { masked, .. } => masked.map_or(spec.value, |(value, _)| value),
        };
        if self.returns_to(object, value) {
            return Ok(());
        }
        require(
            seen.deleted.is_none(),
            "a deleted object created or patched",
        )?;
        require(
            spec.value.is_none() || value == spec.value,
            "a value was sent that the manifest doesn't have",
        )
    }

    /// Whether the object's record has this as an earlier value.
    fn returns_to(&self, object: usize, value: Option<Word>) -> bool {
        let record = self.state.stored[object].and_then(|it| self.status(it).verification.as_ref());
        let held = record
            .iter()
            .flat_map(|it| &it.held)
            .flat_map(|hold| &hold.replaced);
        let mut replaced = record.iter().flat_map(|it| &it.replaced).chain(held);

        replaced.any(|it| !it.owned && value.is_none() || word_in(&it.value) == value)
    }

    fn saw_delete(&mut self, object: usize, seen: Object, id: u8) -> Result<(), Broken> {
        let subject = &self.catalogue.subject;
        let is_due = seen
            .deleted
            .is_some_and(|age| age == Age::Old || subject.handover_grace.is_zero());
        let is_asked_for = is_due && subject.deletes(seen.spec);
        require(is_asked_for, "a delete was sent that the manifest forbids")?;
        let is_successor = |other: Object| {
            other.deleted.is_none()
                && !other.spec.observes
                && !other.spec.never_adopts
                && !self.status(other).holds()
        };
        require(
            !self.state.seen[1 - object].is_some_and(is_successor),
            "a rename deleted the resource",
        )?;
        let names_it = |other: Object| other.deleted.is_none() && !subject.picks_ids();
        require(
            !self.state.seen[1 - object].is_some_and(names_it),
            "a resource was deleted that another object names",
        )?;
        let is_gone = self.state.google.resources[usize::from(id)].is_none();
        let is_its_own = is_gone || self.title(id).answers_for_it[object];
        require(
            is_its_own || seen.spec.deletion == Deletion::Delete,
            "something foreign was deleted",
        )
    }

    pub fn saw_landing(
        &mut self,
        write: InFlight,
        id: u8,
        before: Option<Resource>,
    ) -> Result<(), Broken> {
        let sender = usize::from(write.sender);
        self.state.witness.had_a_late_write |= self.state.repair.is_some()
            && self.state.reconciles[sender].is_none_or(|it| it.lock.is_none());
        match write.change {
            Change::Create(resource) => {
                // Of two objects with one title, either may end up with the resource that the other made.
                let others = self.state.stored[1 - sender].and_then(|other| self.recorded(other));
                let mut rest = self
                    .state
                    .google
                    .live()
                    .filter(|(id, _)| Some(*id) != others);
                let has_another = rest.any(|(id, _)| self.title(id).answers_for_it[sender]);
                require(!has_another, "a resource was duplicated")?;
                self.title(id).answers_for_it[sender] = !self.state.witness.has_left_all[sender];
                self.title(id).author = Some(write.sender);
                let record =
                    self.state.stored[sender].and_then(|it| self.status(it).verification.as_ref());
                let had_a_good_value = record
                    .iter()
                    .flat_map(|it| &it.kept)
                    .any(|it| word_in(&it.value) == Some(Word::One));
                self.title(id).must_be_undone =
                    had_a_good_value && resource.value == Some(Word::Two);
            }
            Change::Patch {
                masked: Some((value, has_sibling)),
                ..
            } => {
                let has_checks = self.catalogue.subject.has_checks();
                let title = self.title(id);
                title.must_be_undone =
                    has_checks && value == Some(Word::Two) && !title.was_adopted_bad;
                require(
                    has_sibling || !title.sibling_is_foreign,
                    "a foreign field was wiped",
                )?;
                require(
                    value.is_some() || !title.value_is_foreign,
                    "a foreign value was cleared",
                )?;
                if value != before.and_then(|resource| resource.value) {
                    title.value_is_foreign = false;
                    title.author = Some(write.sender);
                }
            }
            Change::Patch { masked: None, .. } => {}
            Change::Delete { .. } => self.saw_resource_go(id),
        }
        Ok(())
    }

    /// The repair adds the floor, and changes nothing else but what the console has raced with.
    pub fn saw_repair_write(
        &mut self,
        change: Change,
        before: Option<Resource>,
    ) -> Result<(), Broken> {
        let Change::Patch {
            masked: Some((value, has_sibling)),
            has_floor: true,
            sets_title: false,
            ..
        } = change
        else {
            return Err("the repair sent more than the floor");
        };
        let title = *self.title(0);
        require(
            has_sibling || !title.sibling_is_foreign,
            "the repair wiped a foreign field",
        )?;
        let overwritten = before
            .and_then(|resource| resource.value)
            .filter(|old| Some(*old) != value);
        let is_racing = self.state.witness.had_a_late_write
            || (overwritten == Some(Word::Console) && !title.value_is_foreign);
        require(
            overwritten.is_none() || is_racing,
            "the repair undid a write",
        )
    }

    fn saw_resource_go(&mut self, id: u8) {
        *self.title(id) = Title::default();
        self.state.witness.is_behind = self.state.stored.map(|stored| stored.is_some());
    }

    /// `before` is the object before this write to the API server.
    pub fn saw_store(
        &mut self,
        object: usize,
        running: &Running,
        before: Object,
        fault: Option<Fault>,
    ) -> Result<(), Broken> {
        let Some(after) = self.state.stored[object] else {
            self.saw_object_go(object, before);
            return Ok(());
        };
        let status = self.status(after);
        let claims_ready = status.reason_at(running.generation.into()) == Some(Reason::Synced);
        let was_ready = self.status(before).conditions == status.conditions;
        let has_new_intent = status
            .pending_create
            .as_ref()
            .is_some_and(|create| create.time.to_string() == NOW);
        let inherits_an_intent = status.pending_create.is_some() && !self.status(before).holds();
        let origin = status.origin;
        if claims_ready && !was_ready {
            self.saw_ready(running)?;
        }
        if has_new_intent {
            self.state.witness.in_doubt[object] = Some(Age::Fresh);
        } else if inherits_an_intent {
            self.state.witness.in_doubt[object] = Some(Age::Old);
        }
        let (had, has) = (self.recorded(before), self.recorded(after));
        if let Some(id) = had.filter(|_| had != has) {
            self.title(id)
                .author
                .take_if(|author| usize::from(*author) == object);
        }
        match has.filter(|_| had != has) {
            Some(id) => self.saw_taking(object, id, origin, running, fault),
            None => Ok(()),
        }
    }

    fn saw_taking(
        &mut self,
        object: usize,
        id: u8,
        origin: Option<Origin>,
        running: &Running,
        fault: Option<Fault>,
    ) -> Result<(), Broken> {
        let other = 1 - object;
        let is_handover = self.state.stored[other].is_some_and(|it| it.deleted.is_some());
        let exists = self.state.google.resources[usize::from(id)].is_some();
        let was_creating = self.state.witness.in_doubt[object].is_some();
        // A handover stands if the predecessor left after the successor had decided on it.
        let is_late_handover = exists
            && !was_creating
            && self.state.stored[other].is_none()
            && self.state.witness.has_left_all[other];
        let title = self.title(id);
        title.owner = fault.is_none().then_some(object as u8);
        let takes_it_over = (is_handover || was_creating) && title.answers_for_it[other];
        if origin == Some(Origin::Created) && (takes_it_over || is_late_handover) {
            title.answers_for_it[object] = true;
        }
        if origin == Some(Origin::Adopted) {
            title.answers_for_it[other] = false;
            // Its maker has let go, under Observe, and an adopter knows no earlier value than the one it finds.
            title.was_adopted_bad |= std::mem::take(&mut title.must_be_undone);
        }
        let may_have_it = title.answers_for_it[object] || !running.spec.never_adopts || !exists;
        require(
            may_have_it,
            "an object that never adopts claimed what it did not make",
        )
    }

    fn saw_object_go(&mut self, object: usize, last: Object) {
        let other = 1 - object;
        let subject = &self.catalogue.subject;
        let is_kept_for =
            |it: Object| it.spec.never_adopts && !subject.picks_ids() && !self.status(it).holds();
        // The operator can't know of a deletion that its watch has yet to bring.
        let versions = [self.state.stored[other], self.state.seen[other]];
        let leaves = !subject.deletes(last.spec) || versions.into_iter().flatten().any(is_kept_for);
        let others_record = self.state.stored[other].and_then(|it| self.recorded(it));
        self.state.witness.has_left_all[object] = leaves;
        for (id, _) in self.state.google.live() {
            let title = self.title(id);
            title
                .author
                .take_if(|author| usize::from(*author) == object);
            // The object could not act, and says so in an Event.
            title.must_be_undone &= !last.spec.suspended && !last.spec.observes;
            if leaves || others_record == Some(id) {
                title.answers_for_it[object] = false;
            }
            if leaves && title.owner == Some(object as u8) {
                title.answers_for_it[other] = false;
            }
        }
    }

    fn saw_ready(&self, running: &Running) -> Result<(), Broken> {
        let wanted = running.spec.value;
        let matches =
            |read: Resource| !read.has_other_title && (wanted.is_none() || read.value == wanted);
        require(
            running.read.flatten().is_some_and(matches),
            "Ready was reported without a matching read",
        )
    }

    pub fn saw_end(
        &mut self,
        object: usize,
        running: &Running,
        ending: Ending,
    ) -> Result<(), Broken> {
        let Ending::Reported(reason, _) = ending else {
            return Ok(());
        };
        let is_current = self.state.stored[object].is_some_and(|stored| {
            stored == running.latest && stored.generation == running.generation
        });
        if reason == Reason::Synced && is_current {
            self.saw_ready(running)?;
        }
        let is_all_there_is = self.state.google.live().next().is_none();
        let witness = &mut self.state.witness;
        if is_current && !running.met_a_fault && is_all_there_is {
            if running.read == Some(None) || reason == Reason::PermissionDenied {
                witness.is_behind[object] = false;
            }
            if (running.read == Some(None) && witness.in_doubt[object] == Some(Age::Old))
                || reason == Reason::PermissionDenied
            {
                witness.in_doubt[object] = None;
            }
        }
        Ok(())
    }

    /// Google has no etag for these resources, so an edit between a read and the write that follows can be lost.
    fn is_racing(&self) -> bool {
        let has_read = |running: &Running| running.read.is_some();
        self.state.repair.is_some()
            || self.state.reconciles.iter().flatten().any(has_read)
            || self.state.google.in_flight().next().is_some()
    }

    pub fn saw_console_edit(&mut self, id: u8, edit: ConsoleEdit) {
        let is_safe = !self.is_racing();
        let path = self.catalogue.subject.value_path();
        let is_owned = self
            .state
            .stored
            .iter()
            .flatten()
            .any(|it| self.status(*it).owned_fields.contains(&path));
        match edit {
            ConsoleEdit::SetValue => {
                self.title(id).value_is_foreign = is_safe && !is_owned;
                self.title(id).must_be_undone = false;
            }
            ConsoleEdit::SetSibling => self.title(id).sibling_is_foreign = is_safe,
            ConsoleEdit::DropFloor => {}
            ConsoleEdit::Delete => self.saw_resource_go(id),
        }
    }

    /// A resource that a person makes now is beyond telling from deop's own in two cases, which the search leaves out:
    /// it replaces one whose absence the operator has had no chance to read, or it has the title of a create whose
    /// result is still open.
    pub fn could_be_told_apart(&self, has_other_title: bool) -> bool {
        let subject = &self.catalogue.subject;
        let witness = &self.state.witness;
        let mut present = OBJECTS
            .into_iter()
            .filter(|object| self.state.stored[*object].is_some());
        present.all(|object| {
            let replaces = witness.is_behind[object] && !subject.picks_ids();
            let is_about_to_create = self.state.reconciles[object].is_some();
            let is_alike = !has_other_title && subject.kind.address.uid_label().is_none();
            !replaces && !(is_alike && (witness.in_doubt[object].is_some() || is_about_to_create))
        })
    }

    /// A value that an object wrote, and that its manifest no longer has.
    pub fn is_left_behind(&self, object: usize, id: u8, value: Option<Word>) -> bool {
        let is_its_own = self.state.witness.titles[usize::from(id)].author == Some(object as u8);
        is_its_own && matches!(value, Some(Word::One | Word::Two))
    }
}
