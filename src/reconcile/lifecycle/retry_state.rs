//! What earlier reconciles went through. It stays out of status, which would otherwise never be at rest, so a restart
//! or an edit forgets it. Nothing about ownership depends on it.

use std::sync::Arc;

use super::{Checked, Observed, RunId};
use crate::model::api::{Condition, LastGood, Reason, SpecSize};
use crate::reconcile::diff::{Cause, Change};

/// Reached by five repairs in a row, or by more with a few quiet checks between.
const CONTESTED_SCORE: u32 = 10;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RetryState {
    /// The last write was accepted, and the read after it didn't match.
    pub mismatched: bool,
    /// In which fields; none if that is not known.
    mismatched_in: Vec<String>,
    /// The last create found no parent.
    pub parent_missing: bool,
    /// Why the last run of the checks gave no verdict.
    pub no_verdict: Option<Condition>,
    /// A digest of what the last reconcile took from outside the object.
    pub inputs: Option<String>,
    /// The checks that were running when the last reconcile ended.
    pub running: Option<RunId>,
    pub awaits_rollout_slot: bool,
    /// Applied values that status doesn't keep. Only these outlast an edit.
    pub last_good: Arc<[LastGood]>,
    /// The most that the API server has shown of the spec, for an object whose status doesn't say.
    pub spec_size: Option<SpecSize>,
    repaired: Vec<String>,
    contest_score: u32,
}

impl RetryState {
    /// After a restart, which must not change the object's reason, or after an edit.
    pub fn recalled(reason: Option<Reason>, earlier: Self) -> Self {
        Self {
            last_good: earlier.last_good,
            mismatched: reason == Some(Reason::NotConverging),
            ..Self::default()
        }
    }

    /// Whether Google has just accepted this field's value, and not kept it.
    pub fn was_dropped(&self, path: &String) -> bool {
        self.mismatched && (self.mismatched_in.is_empty() || self.mismatched_in.contains(path))
    }

    pub fn is_contested(&self) -> bool {
        self.contest_score >= CONTESTED_SCORE
    }

    /// The state after a reconcile that observed this.
    pub(super) fn after(&self, observed: &Observed) -> Self {
        let mut next = self.clone();
        next.inputs = observed.resolved.as_ref().map(|it| it.inputs.clone());
        let exists = observed.compared().is_some();
        next.parent_missing =
            observed.parent_missing || (self.parent_missing && !exists && !observed.wrote);
        let still_differs =
            |change: &Change| change.cause == Cause::Drift || observed.is_unhindered();
        match observed.compared() {
            Some(diff) if !diff.changes.iter().any(still_differs) => {
                next.mismatched = false;
                next.note_repairs(&observed.repaired);
            }
            Some(diff) if observed.wrote => {
                next.mismatched = true;
                next.mismatched_in = diff.paths();
            }
            _ => {}
        }
        next.running = None;
        match &observed.checked {
            Some((id, Checked::Running(_, error))) => {
                next.running = Some(id.clone());
                next.no_verdict = error.clone().map(Condition::from).or(next.no_verdict);
            }
            Some((_, Checked::Ended(_, result))) => {
                next.no_verdict = result.clone().err().map(Condition::from)
            }
            None => {}
        }
        next.awaits_rollout_slot = matches!(observed.rollout_slot, Some(Err(_)));
        if let Some(last_good) = &observed.last_good {
            next.last_good = last_good.clone();
        }
        next
    }

    fn note_repairs(&mut self, repaired: &[String]) {
        if repaired.is_empty() {
            self.contest_score = self.contest_score.saturating_sub(1);
            return;
        }
        let again = repaired.iter().any(|path| self.repaired.contains(path));
        let earlier = if again { self.contest_score } else { 0 };
        self.contest_score = (earlier + 2).min(2 * CONTESTED_SCORE);
        self.repaired = repaired.to_vec();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_repeated_repairs_of_one_field_are_a_contest() {
        let mut retry_state = RetryState::default();
        let mut repair = |path: String| {
            retry_state.note_repairs(&[path]);
            retry_state.is_contested()
        };
        assert!(!(0..20).any(|n| repair(n.to_string())));
        assert_eq!((0..20).position(|_| repair("a".into())), Some(4));
    }
}
