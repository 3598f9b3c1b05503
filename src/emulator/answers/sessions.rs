//! The sessions that questions start and continue.

use serde_json::{Value, json};

use crate::emulator::error::Refusal;
use crate::emulator::resources::parent_of;
use crate::emulator::{Mark, World, list, text};

impl World {
    /// Finds or starts a session, and returns its name.
    pub(super) fn session(
        &mut self,
        engine: &str,
        asked: &str,
        user: &Value,
    ) -> Result<String, Refusal> {
        let name = Self::spelled_by_number(asked);
        if ["", "-"].contains(&asked) || name == format!("{engine}/sessions/-") {
            let name = format!("{engine}/sessions/{}", self.next_id());
            let mut session =
                json!({"name": name, "state": "IN_PROGRESS", "startTime": self.now()});
            if !user.is_null() {
                session["userPseudoId"] = user.clone();
            }
            self.resources.insert(name.clone(), session);
            return Ok(name);
        }
        if parent_of(&name) != engine {
            return Err(Refusal::invalid(format!(
                "The session \"{asked}\" is not a session name of {engine}."
            )));
        }
        self.existing(&name)?;
        Ok(name)
    }

    /// A line that shows that the conversation is remembered. It is empty on the first turn.
    pub(super) fn earlier_turn(&self, session: &str) -> String {
        let turns = self
            .resources
            .get(session)
            .map_or(&[][..], |it| list(&it["turns"]));
        turns.last().map_or(String::new(), |turn| {
            format!(
                "\nTurn {}, after: {}",
                turns.len() + 1,
                text(&turn["query"]["text"])
            )
        })
    }

    pub(super) fn add_turn(&mut self, session: &str, turn: Value) {
        if let Some(session) = self.resources.get_mut(session) {
            session["turns"] = [list(&session["turns"]), &[turn]].concat().into();
        }
    }

    /// Only a question can start or change a session of agentic retrieval.
    pub(in crate::emulator) fn check_session(&self, name: &str) -> Result<(), Refusal> {
        let is_of_an_agent = self.marks.contains(&(Mark::AgentSession, name.into()))
            || self.existing(parent_of(name))?["solutionType"] == "SOLUTION_TYPE_AI_MODE";
        match is_of_an_agent {
            true => Err(Refusal::precondition(
                "Sessions of agentic retrieval can't be created or updated.",
            )),
            false => Ok(()),
        }
    }
}
