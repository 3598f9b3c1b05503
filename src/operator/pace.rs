//! When an object is looked at again.

use std::time::Duration;

use super::queue::Urgency;
use crate::model::api::problem::{Reason, State};
use crate::reconcile::lifecycle::Memory;

/// How often the last outcomes repeated.
#[derive(Clone, Default)]
pub struct Pace {
    /// The last outcome other than Progressing, which lies between the tries of an operation that keeps failing.
    last: Option<Reason>,
    repeats: u32,
    polls: u32,
}

impl Pace {
    pub fn next(
        &mut self,
        reason: Reason,
        memory: &Memory,
        interval: Duration,
    ) -> (Duration, Urgency) {
        let seconds = Duration::from_secs;
        let first_stall = interval.min(seconds(10));
        let (first, longest) = match (reason, reason.state()) {
            (Reason::Progressing, _) => (Duration::from_millis(200), seconds(5)),
            (Reason::Retrying, _) => (
                Duration::from_millis(400),
                interval.clamp(seconds(5), seconds(60)),
            ),
            (Reason::WaitingForDependency, _) => (seconds(1), interval.max(seconds(2))),
            (Reason::VerificationFailed, _) => (interval, interval),
            (Reason::Conflict, _) if memory.is_contested() => (interval * 2, interval * 16),
            (_, State::Stalled) => (first_stall, interval.max(first_stall * 16)),
            _ => (interval, interval),
        };
        let delay = first
            .saturating_mul(1 << self.count(reason).min(20))
            .min(longest);
        let urgency = if reason == Reason::Progressing {
            Urgency::Urgent
        } else {
            Urgency::Routine
        };
        (
            lengthened(delay, if delay == interval { 0.1 } else { 0.5 }),
            urgency,
        )
    }

    /// How many times in a row this was the outcome before.
    fn count(&mut self, reason: Reason) -> u32 {
        if reason == Reason::Progressing {
            self.polls += 1;
            return self.polls - 1;
        }
        self.polls = 0;
        self.repeats = if self.last == Some(reason) {
            self.repeats + 1
        } else {
            0
        };
        self.last = Some(reason);
        self.repeats
    }
}

/// Jitter only lengthens, so that no interval holds two reads.
pub fn lengthened(delay: Duration, by_at_most: f64) -> Duration {
    delay.mul_f64(1.0 + by_at_most * fastrand::f64())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(pace: &mut Pace, reason: Reason) -> Duration {
        pace.next(reason, &Memory::default(), Duration::from_secs(300))
            .0
    }

    #[test]
    fn stalls_back_off_and_rest_keeps_the_interval() {
        let mut pace = Pace::default();
        for least in [10, 20, 40, 80, 160, 300, 300] {
            let seconds = wait(&mut pace, Reason::Rejected).as_secs();
            assert!(
                (least..=least * 3 / 2).contains(&seconds),
                "{seconds} for {least}"
            );
        }
        assert!((300..=330).contains(&wait(&mut pace, Reason::Synced).as_secs()));
    }

    #[test]
    fn an_operation_that_keeps_failing_backs_off() {
        let mut pace = Pace::default();
        let mut attempt =
            || [Reason::Progressing, Reason::Retrying].map(|reason| wait(&mut pace, reason));
        let [poll, retry] = (0..10).map(|_| attempt()).last().unwrap();
        assert!(poll.as_millis() <= 300 && retry.as_secs() >= 60);
    }
}
