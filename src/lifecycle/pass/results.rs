//! What the one who runs a pass may ask about it.

use super::{Pass, Stage};
use crate::api::problem::Problem;
use crate::api::rollout::Phase;
use crate::diff::{Desired, Diff};
use crate::lifecycle::{Ending, Ledger, Memory, Notice};
use crate::resource::name::ResourceName;

impl Pass {
    /// It may have written to Google, so it must run to its end even during a shutdown.
    pub fn is_committed(&self) -> bool {
        self.is_committed
    }

    pub fn memory(&self) -> &Memory {
        &self.memory
    }

    /// What to tell people. A change of the ledger that was not stored will be made, and told, again.
    pub fn notices(&self) -> impl Iterator<Item = &Notice> {
        let is_stored = self.ledger == Ledger::of(&self.stored)
            || matches!(self.stage, Stage::Over(Ending::Released));
        self.notices
            .iter()
            .filter(move |notice| is_stored || !notice.topic.is_about_the_ledger())
    }

    /// Whether checks that are running may still give a verdict that counts.
    pub fn awaits_checks(&self) -> bool {
        let is_pending = self
            .ledger
            .verification
            .as_ref()
            .is_some_and(|record| record.phase == Phase::Pending);
        let is_barred =
            self.facts.resolved.is_none() && !matches!(self.stage, Stage::Over(Ending::Unchanged));
        is_pending && !is_barred
    }

    /// What it reported; `None` if it ended otherwise.
    pub fn outcome(&self) -> Option<&Problem> {
        self.outcome.as_ref()
    }

    pub fn desired(&self) -> Option<&Desired> {
        self.facts
            .resolved
            .as_ref()
            .map(|resolved| &resolved.desired)
    }

    /// The last comparison with Google.
    pub fn diff(&self) -> Option<&Diff> {
        self.facts.seen.as_ref().map(|seen| &seen.diff)
    }

    /// Whether the last read showed what the manifest, with nothing in its way, asks for.
    pub fn has_matched(&self) -> bool {
        self.facts.matched()
    }

    /// What Google deletes along with the resource.
    pub fn contents(&self) -> &[ResourceName] {
        &self.facts.contents
    }
}
