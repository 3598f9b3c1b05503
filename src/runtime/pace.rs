//! When an object is looked at again.

use std::time::Duration;

use super::queue::Urgency;
use crate::api::problem::{Reason, State};

/// Reached by five corrections in a row, or by more with a few quiet checks between.
const CONTESTED_SCORE: u32 = 10;

/// What the last passes went through. It stays out of status, which would otherwise never be at rest.
#[derive(Clone, Default)]
pub struct Pace {
    /// The last outcome other than Progressing, which lies between the tries of an operation that keeps failing.
    last: Option<Reason>,
    repeats: u32,
    polls: u32,
    /// Writes in a row whose read-back didn't match.
    pub mismatches: u32,
    corrected: Vec<String>,
    contest_score: u32,
}

impl Pace {
    /// Notes the fields that a check had to correct, and says whether someone keeps changing them.
    pub fn is_contested(&mut self, corrected: Vec<String>) -> bool {
        if corrected.is_empty() {
            self.contest_score = self.contest_score.saturating_sub(1);
            return false;
        }
        let again = corrected.iter().any(|path| self.corrected.contains(path));
        self.contest_score = if again {
            (self.contest_score + 2).min(2 * CONTESTED_SCORE)
        } else {
            2
        };
        self.corrected = corrected;
        self.contest_score >= CONTESTED_SCORE
    }

    pub fn next(&mut self, reason: Reason, interval: Duration) -> (Duration, Urgency) {
        let doublings = if reason == Reason::Progressing {
            self.polls += 1;
            self.polls - 1
        } else {
            (self.polls, self.repeats) = (
                0,
                if self.last.replace(reason) == Some(reason) {
                    self.repeats + 1
                } else {
                    0
                },
            );
            self.repeats
        };
        let (millis, seconds) = (Duration::from_millis, Duration::from_secs);
        let first_stall = interval.min(seconds(10));
        let (first, longest, urgency) = match (reason, reason.state()) {
            (Reason::Progressing, _) => (millis(200), seconds(5), Urgency::Urgent),
            (Reason::Retrying, _) => (
                millis(400),
                interval.clamp(seconds(5), seconds(60)),
                Urgency::Routine,
            ),
            (Reason::WaitingForDependency, _) => {
                (seconds(1), interval.max(seconds(2)), Urgency::Routine)
            }
            (Reason::VerificationFailed, _) => (interval, interval, Urgency::Routine),
            (Reason::Conflict, _) if self.contest_score >= CONTESTED_SCORE => {
                (interval * 2, interval * 16, Urgency::Routine)
            }
            (_, State::Stalled) => (
                first_stall,
                interval.max(first_stall * 16),
                Urgency::Routine,
            ),
            _ => (interval, interval, Urgency::Routine),
        };
        let delay = first.saturating_mul(1 << doublings.min(20)).min(longest);
        // Jitter only lengthens, so that no interval holds two reads.
        let jitter = if delay == interval { 0.1 } else { 0.5 };
        (delay.mul_f64(1.0 + jitter * fastrand::f64()), urgency)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stalls_back_off_and_rest_keeps_the_interval() {
        let (mut pace, interval) = (Pace::default(), Duration::from_secs(300));
        let waits: Vec<_> = (0..7)
            .map(|_| pace.next(Reason::Rejected, interval).0.as_secs())
            .collect();
        for (wait, least) in waits.into_iter().zip([10, 20, 40, 80, 160, 300, 300]) {
            assert!(
                (least..=least * 3 / 2).contains(&wait),
                "{wait} for {least}"
            );
        }
        assert!((300..=330).contains(&pace.next(Reason::Synced, interval).0.as_secs()));
    }

    #[test]
    fn an_operation_that_keeps_failing_backs_off() {
        let (mut pace, interval) = (Pace::default(), Duration::from_secs(300));
        let mut attempt =
            || [Reason::Progressing, Reason::Retrying].map(|reason| pace.next(reason, interval).0);
        let [poll, retry] = (0..10).map(|_| attempt()).last().unwrap();
        assert!(poll.as_millis() <= 300 && retry.as_secs() >= 60);
    }

    #[test]
    fn only_repeated_corrections_of_one_field_are_a_contest() {
        let mut pace = Pace::default();
        assert!(!(0..20).any(|n| pace.is_contested(vec![n.to_string()])));
        assert_eq!(
            (0..20).position(|_| pace.is_contested(vec!["a".into()])),
            Some(4)
        );
        assert!(
            pace.next(Reason::Conflict, Duration::from_secs(300))
                .0
                .as_secs()
                >= 600
        );
    }
}
