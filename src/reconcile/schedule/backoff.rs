//! How long an object waits for its next reconcile.

use std::time::Duration;

use super::queue::Priority;
use crate::model::api::{Reason, State};
use crate::reconcile::lifecycle::RetryState;

/// How often the last outcomes repeated.
#[derive(Clone, Default)]
pub struct Backoff {
    /// The last outcome other than Progressing, which lies between the tries of an operation that keeps failing.
    last: Option<Reason>,
    repeats: u32,
    polls: u32,
}

impl Backoff {
    pub fn next(
        &mut self,
        reason: Reason,
        retry_state: &RetryState,
        interval: Duration,
        jitter: &mut Jitter,
    ) -> (Duration, Priority) {
        let (seconds, millis) = (Duration::from_secs, Duration::from_millis);
        let first_stall = interval.min(seconds(10));
        let (first, longest) = match (reason, reason.state()) {
            (Reason::Progressing, _) => (millis(200), seconds(5)),
            (Reason::Retrying, _) => (millis(400), interval.clamp(seconds(5), seconds(60))),
            (Reason::WaitingForDependency, _) => (seconds(1), interval.max(seconds(2))),
            (Reason::VerificationFailed, _) => (interval, interval),
            (Reason::Conflict, _) if retry_state.is_contested() => (interval * 2, interval * 16),
            (_, State::Stalled) => (first_stall, interval.max(first_stall * 16)),
            _ => (interval, interval),
        };
        let doublings = self.count(reason).min(20);
        let delay = first.saturating_mul(1 << doublings).min(longest);
        let priority = match reason {
            Reason::Progressing => Priority::Urgent,
            _ => Priority::Routine,
        };
        if delay == interval {
            (jitter.lengthen(delay), priority)
        } else {
            (delay + jitter.up_to(delay / 2), priority)
        }
    }

    /// How many times in a row this was the outcome before.
    fn count(&mut self, reason: Reason) -> u32 {
        if reason == Reason::Progressing {
            self.polls += 1;
            return self.polls - 1;
        }
        self.polls = 0;
        let is_a_repeat = self.last.replace(reason) == Some(reason);
        self.repeats = if is_a_repeat { self.repeats + 1 } else { 0 };
        self.repeats
    }
}

/// Spreads timers out, so that objects which began together don't stay together.
pub struct Jitter(fastrand::Rng);

impl Jitter {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn up_to(&mut self, longest: Duration) -> Duration {
        longest.mul_f64(self.0.f64())
    }

    /// Adds up to a tenth. It never shortens, so that no interval holds two reads.
    pub fn lengthen(&mut self, delay: Duration) -> Duration {
        delay + self.up_to(delay / 10)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(backoff: &mut Backoff, reason: Reason) -> Duration {
        backoff
            .next(
                reason,
                &RetryState::default(),
                Duration::from_secs(300),
                &mut Jitter::new(1),
            )
            .0
    }

    #[test]
    fn stalls_back_off_and_rest_keeps_the_interval() {
        let mut backoff = Backoff::default();
        for least in [10, 20, 40, 80, 160, 300, 300] {
            let seconds = wait(&mut backoff, Reason::Rejected).as_secs();
            assert!(
                (least..=least * 3 / 2).contains(&seconds),
                "{seconds} for {least}"
            );
        }
        assert!((300..=330).contains(&wait(&mut backoff, Reason::Synced).as_secs()));
    }

    #[test]
    fn an_operation_that_keeps_failing_backs_off() {
        let mut backoff = Backoff::default();
        let mut attempt =
            || [Reason::Progressing, Reason::Retrying].map(|reason| wait(&mut backoff, reason));
        let [poll, retry] = (0..10).map(|_| attempt()).last().unwrap();
        assert!(poll.as_millis() <= 300 && retry.as_secs() >= 60);
    }
}
