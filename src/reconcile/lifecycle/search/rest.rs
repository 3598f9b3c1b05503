//! The promises about the end: once nothing more goes wrong, the operator settles, falls silent, and has leaked
//! nothing.

use super::events::Event;
use super::state::{OBJECTS, Object, Word};
use super::world::{Broken, World, require};
use crate::model::api::{Origin, Reason};

/// Far more than any state needs.
const MAX_ROUNDS: usize = 20;
const MAX_STEPS: usize = 50;

impl World<'_> {
    /// Gives each object a reconcile and lets time go by, until that changes nothing.
    pub fn come_to_rest(&mut self) -> Result<(), Broken> {
        self.state.google.refuses_creates = false;
        for _ in 0..MAX_ROUNDS {
            let before = self.state;
            let mut has_written = false;
            for object in OBJECTS {
                has_written |= self.whole_reconcile(object)?;
                if self.narrate(Event::ChecksEnd(object))? {
                    has_written = true;
                    self.whole_reconcile(object)?;
                }
            }
            while self.state.google.in_flight().next().is_some() {
                self.narrate(Event::Lands(0))?;
            }
            while self.narrate(Event::Repairs)? {
                has_written = true;
            }
            self.narrate(Event::TimePasses)?;
            if self.state == before && !has_written {
                return self.check_rest();
            }
        }
        Err("it never falls silent")
    }

    /// Returns whether it wrote to either side.
    fn whole_reconcile(&mut self, object: usize) -> Result<bool, Broken> {
        let before = self.state.stored;
        let mut has_written = false;
        for _ in 0..MAX_STEPS {
            self.narrate(Event::Step(object))?;
            let Some(running) = self.state.reconciles[object] else {
                return Ok(has_written);
            };
            has_written |= running.waiting.is_some() || self.state.stored != before;
        }
        Err("a pass never ends")
    }

    pub fn narrate(&mut self, event: Event) -> Result<bool, Broken> {
        let start = self.story.as_ref().map_or(0, |story| story.len());
        self.tell(|| format!("\n{event:?}"));
        let has_changed = self.happen(event)?;
        if let Some(story) = self.story.as_mut().filter(|_| !has_changed) {
            story.truncate(start);
        }
        Ok(has_changed)
    }

    /// A bad value is undone, or else an object that may not act says so and keeps the way back.
    fn check_rollbacks(&self) -> Result<(), Broken> {
        let excuses = |object: &Object| {
            let status = self.status(*object);
            let keeps_the_way_back = status
                .unverified()
                .is_some_and(|it| !it.replaced.is_empty());
            let says_so = status
                .conditions
                .iter()
                .any(|it| it.message.contains("unverified"));
            (object.spec.suspended || object.spec.observes) && keeps_the_way_back && says_so
        };
        let is_excused = self.state.stored.iter().flatten().any(excuses);
        let stays_bad = self
            .state
            .witness
            .titles
            .iter()
            .any(|title| title.must_be_undone);
        require(
            !stays_bad || is_excused,
            "a change that fails its checks stays live",
        )
    }

    fn check_rest(&self) -> Result<(), Broken> {
        self.check_rollbacks()?;
        let has_the_floor = self
            .state
            .google
            .live()
            .all(|(_, resource)| resource.has_floor);
        require(
            has_the_floor || !self.catalogue.subject.is_guarded(),
            "an assistant stays below the floor",
        )?;
        // A suspended object may hold the other up, and can't settle what it began.
        if self
            .state
            .stored
            .iter()
            .flatten()
            .any(|object| object.spec.suspended)
        {
            return Ok(());
        }
        for (index, object) in self.state.stored.into_iter().enumerate() {
            if let Some(object) = object {
                self.check_object(index, object)?;
            }
        }
        for (id, _) in self.state.google.live() {
            let records = self
                .state
                .stored
                .iter()
                .flatten()
                .filter(|object| self.recorded(**object) == Some(id));
            require(
                records.clone().count() <= 1,
                "two objects have one resource",
            )?;
            let is_anyones = self.state.witness.titles[usize::from(id)]
                .answers_for_it
                .contains(&true);
            let will_be_deleted = records
                .into_iter()
                .any(|object| self.status(*object).origin == Some(Origin::Created));
            require(!is_anyones || will_be_deleted, "a resource has leaked")?;
        }
        Ok(())
    }

    fn check_object(&self, index: usize, object: Object) -> Result<(), Broken> {
        let status = self.status(object);
        let is_open = status.pending_create.is_some() || status.pending_operation.is_some();
        require(!is_open, "an intent stays open")?;
        let held = self
            .recorded(object)
            .and_then(|id| Some((id, self.state.google.resources[usize::from(id)]?)));
        let reason = status.reason_at(object.generation.into());
        match (reason, held) {
            (Some(Reason::WaitingForDependency), Some(_)) if object.deleted.is_some() => require(
                self.state.stored[1 - index].is_some_and(|other| other.spec.observes),
                "a deletion waits for nothing",
            ),
            _ if object.deleted.is_some() => Err("a deletion never ends"),
            _ if object.spec.observes || object.spec.is_broken => Ok(()),
            (Some(Reason::VerificationFailed), Some(_)) => Ok(()),
            (
                Some(
                    Reason::Progressing
                    | Reason::Retrying
                    | Reason::PermissionDenied
                    | Reason::WaitingForDependency,
                ),
                Some((_, resource)),
            ) if self.state.questions_hang => require(
                // The first value has passed, and only a failure undoes a return to it.
                status.unverified().is_none_or(|it| it.replaced.is_empty())
                    || resource.value == Some(Word::One),
                "a rollback never comes",
            ),
            (Some(Reason::Synced), Some((id, resource))) => {
                let is_left_behind =
                    object.spec.value.is_none() && self.is_left_behind(index, id, resource.value);
                require(
                    !is_left_behind,
                    "a value that left the manifest stays in Google",
                )
            }
            (Some(Reason::Conflict | Reason::WaitingForDependency), None) => require(
                self.state.google.live().next().is_some(),
                "an object waits for a resource that is free",
            ),
            _ => Err("an object never becomes Ready"),
        }
    }
}
