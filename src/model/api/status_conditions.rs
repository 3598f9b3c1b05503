//! The conditions in an object's status.

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::status::Status;
use super::{Condition, Phase, Reason, State, Time, Verification};
use crate::model::text::{one_line, shorten};

const MAX_MESSAGE: usize = 2048;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StatusCondition {
    /// Ready, Reconciling, Stalled or Suspended. Deployed is added for a kind whose resource reports its own state.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    pub reason: String,
    /// What happened and how to fix it.
    pub message: String,
    /// When the condition's status last changed.
    pub last_transition_time: Time,
    /// The generation that this describes.
    pub observed_generation: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Suspended,
    Deployed,
}

#[derive(Clone, Copy, Debug, strum::Display)]
pub enum Truth {
    True,
    False,
    Unknown,
}

impl StatusCondition {
    fn is(&self, r#type: ConditionType) -> bool {
        self.r#type == r#type.to_string()
    }
}

impl Status {
    /// The only place that sets Ready, Reconciling, Stalled and Suspended, so they always agree.
    pub fn report(&mut self, generation: i64, condition: &Condition, now: Timestamp) {
        use ConditionType::{Ready, Reconciling, Stalled, Suspended};
        self.observed_generation = generation;
        let ready = |truth| (Ready, truth);
        let expected: &[_] = match condition.reason.state() {
            State::Ready => &[ready(Truth::True)],
            State::Reconciling => &[ready(Truth::False), (Reconciling, Truth::True)],
            State::Stalled => &[ready(Truth::False), (Stalled, Truth::True)],
            State::Drifted => &[ready(Truth::False)],
            // Helm and Flux wait for as long as there is a Ready condition that is not True.
            State::Suspended if self.has_unaccepted_change() => {
                &[ready(Truth::Unknown), (Suspended, Truth::True)]
            }
            State::Suspended => &[(Suspended, Truth::True)],
        };
        for r#type in [Ready, Reconciling, Stalled, Suspended] {
            if expected.iter().all(|(other, _)| *other != r#type) {
                self.conditions.retain(|condition| !condition.is(r#type));
            }
        }
        let reason = condition.reason.to_string();
        for (r#type, truth) in expected {
            self.set_condition(*r#type, *truth, &reason, &condition.message, now);
        }
        self.conditions
            .sort_by_key(|condition| !condition.is(expected[0].0));
    }

    /// Whether a change has failed its checks or has yet to pass them, or a freeze keeps it from Google.
    fn has_unaccepted_change(&self) -> bool {
        let is_open =
            |record: &Verification| record.phase != Phase::Passed || !record.held.is_empty();
        let is_held_back =
            self.freeze.is_some() && (!self.drift.is_empty() || self.resource_name.is_none());
        self.verification.as_ref().is_some_and(is_open) || self.preflight.is_some() || is_held_back
    }

    /// Sets one condition, for the generation that was last reported.
    pub fn set_condition(
        &mut self,
        r#type: ConditionType,
        truth: Truth,
        reason: &str,
        message: &str,
        now: Timestamp,
    ) {
        let mut condition = StatusCondition {
            r#type: r#type.to_string(),
            status: truth.to_string(),
            reason: reason.into(),
            message: shorten(&one_line(message), MAX_MESSAGE),
            last_transition_time: Time::from(now),
            observed_generation: self.observed_generation,
        };
        let Some(earlier) = self.conditions.iter_mut().find(|it| it.is(r#type)) else {
            return self.conditions.push(condition);
        };
        if earlier.status == condition.status {
            condition.last_transition_time = earlier.last_transition_time;
        }
        *earlier = condition;
    }

    /// The Ready reason, if it describes this generation.
    pub fn reason_at(&self, generation: i64) -> Option<Reason> {
        if self.observed_generation != generation {
            return None;
        }
        let summary = self.conditions.iter().find(|condition| {
            condition.is(ConditionType::Ready) || condition.is(ConditionType::Suspended)
        })?;
        serde_json::from_value(summary.reason.as_str().into()).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_agree_and_times_move_only_with_status() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let mut status = Status::default();
        status.report(1, &Reason::Retrying.because("busy"), at(1));
        status.report(1, &Reason::Rejected.because("no"), at(2));
        let seen: Vec<_> = status
            .conditions
            .iter()
            .map(|c| (&*c.r#type, &*c.status))
            .collect();
        assert_eq!(seen, [("Ready", "False"), ("Stalled", "True")]);
        assert_eq!(status.conditions[0].last_transition_time, Time::from(at(1)));
        status.report(2, &Reason::Synced.because("fine"), at(3));
        assert_eq!(status.conditions.len(), 1);
        assert_eq!(status.conditions[0].last_transition_time, Time::from(at(3)));
        assert_eq!(status.reason_at(2), Some(Reason::Synced));
        assert_eq!(status.reason_at(3), None);
    }
}
