//! The few places in a request where a name must have the project's number, and not its id.

use super::error::Refusal;
use super::rules::authorizations;
use super::{Request, World};

impl World {
    /// The console writes such names itself.
    pub(super) fn check_project_numbers(&self, request: &Request) -> Result<(), Refusal> {
        let Some(body) = request.body.as_ref().filter(|_| request.user.is_none()) else {
            return Ok(());
        };
        let in_agent = authorizations(body).filter(|_| self.settings.authorizations_need_number);
        let mut names = in_agent.chain(body["reasoningEngine"].as_str());
        match names.find(|name| Self::spelled_by_number(name) != *name) {
            Some(name) => Err(Refusal::invalid(format!(
                "Invalid resource name {name}: it must have the project's number."
            ))),
            None => Ok(()),
        }
    }
}
