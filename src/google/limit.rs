//! The rate limits on calls to Google.

use std::collections::{HashMap, VecDeque};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use governor::clock::Clock;
use governor::middleware::NoOpMiddleware;
use governor::state::{InMemoryState, NotKeyed};
use governor::{Quota, RateLimiter};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CallPriority {
    Normal,
    /// It waits behind at most one normal call.
    First,
    /// It has had its wait already.
    Admitted,
}

/// A minute, and a little for a question that is slow to arrive.
const QUESTION_WINDOW: Duration = Duration::from_secs(61);

/// The limits go by the same clock as the sleeps that wait for them, which tests can pause.
struct TokioClock;

impl Clock for TokioClock {
    type Instant = std::time::Instant;

    fn now(&self) -> Self::Instant {
        Instant::now().into_std()
    }
}

type Limiter = RateLimiter<NotKeyed, InMemoryState, TokioClock, NoOpMiddleware<std::time::Instant>>;

/// The mutexes are fair, so calls go out in order and none starves.
struct Waiters {
    /// Normal calls line up here first.
    queue: tokio::sync::Mutex<()>,
    limiter: tokio::sync::Mutex<Limiter>,
}

/// A project's questions. All of a minute's may go at once, which a steady rate would not allow.
#[derive(Default)]
struct Questions {
    /// Normal ones line up here first.
    queue: tokio::sync::Mutex<()>,
    sent: tokio::sync::Mutex<VecDeque<Instant>>,
}

pub struct Limits {
    questions_per_minute: usize,
    questions: Mutex<HashMap<String, Arc<Questions>>>,
    per_project: Option<Quota>,
    by_key: Mutex<HashMap<String, Arc<Waiters>>>,
}

impl Limits {
    /// A rate of zero is no limit.
    pub fn new(per_second: f64, questions_per_minute: usize) -> Self {
        let burst = NonZeroU32::new((per_second / 3.0) as u32).unwrap_or(NonZeroU32::MIN);
        let period = Duration::try_from_secs_f64(per_second.recip());
        let quota = period.ok().and_then(Quota::with_period);
        Self {
            per_project: quota.map(|quota| quota.allow_burst(burst)),
            by_key: Mutex::default(),
            questions_per_minute,
            questions: Mutex::default(),
        }
    }

    fn waiters(&self, key: &str, quota: Quota) -> Arc<Waiters> {
        let mut by_key = self.by_key.lock().unwrap();
        let new = || Waiters {
            queue: Default::default(),
            limiter: RateLimiter::direct_with_clock(quota, TokioClock).into(),
        };
        let waiters = by_key.entry(key.into()).or_insert_with(|| new().into());
        waiters.clone()
    }

    /// Makes a project's id and number draw on one budget.
    pub fn join(&self, id: &str, number: &str) {
        fn join<T>(by_key: &Mutex<HashMap<String, Arc<T>>>, id: &str, number: &str) {
            let mut by_key = by_key.lock().unwrap();
            if let Some(shared) = by_key.get(number).or(by_key.get(id)).cloned() {
                by_key.extend([(id.into(), shared.clone()), (number.into(), shared)]);
            }
        }
        self.questions_of(number, id);
        join(&self.by_key, id, number);
        join(&self.questions, id, number);
    }

    fn questions_of(&self, project: &str, other_spelling: &str) -> Arc<Questions> {
        let mut all = self.questions.lock().unwrap();
        let known = all.get(other_spelling).cloned();
        let questions = all.entry(project.into());
        questions.or_insert(known.unwrap_or_default()).clone()
    }

    /// Waits until both the quota of questions and the rate limit allow a question, so that it can leave at once.
    pub async fn wait_to_ask(&self, project: &str, priority: CallPriority) {
        if self.questions_per_minute == 0 {
            self.wait(project, priority).await;
            return;
        }
        let questions = self.questions_of(project, project);
        let _place = match priority {
            CallPriority::Normal => Some(questions.queue.lock().await),
            CallPriority::First | CallPriority::Admitted => None,
        };
        let mut sent = questions.sent.lock().await;
        if sent.len() >= self.questions_per_minute {
            tokio::time::sleep_until(sent[0] + QUESTION_WINDOW).await;
            sent.pop_front();
        }
        self.wait(project, priority).await;
        sent.push_back(Instant::now());
    }

    /// Waits until the project's rate limit allows a call, and returns how long that took.
    pub async fn wait(&self, project: &str, priority: CallPriority) -> Duration {
        let Some(quota) = self.per_project else {
            return Duration::ZERO;
        };
        let (start, waiters) = (Instant::now(), self.waiters(project, quota));
        let _place = match priority {
            CallPriority::Normal => Some(waiters.queue.lock().await),
            CallPriority::First => None,
            CallPriority::Admitted => return Duration::ZERO,
        };
        let limiter = waiters.limiter.lock().await;
        while let Err(refusal) = limiter.check() {
            tokio::time::sleep(refusal.wait_time_from(limiter.clock().now())).await;
        }
        start.elapsed()
    }

    /// Takes one write from a small quota, or says how long until there is one.
    pub async fn take(&self, key: &str, per_minute: u32) -> Result<(), Duration> {
        // Half the quota is a burst and half is spread out, so that no minute has more than the whole.
        let Some(half) = NonZeroU32::new(per_minute / 2).filter(|_| self.per_project.is_some())
        else {
            return Ok(());
        };
        let waiters = self.waiters(key, Quota::per_minute(half));
        let limiter = waiters.limiter.lock().await;
        limiter
            .check()
            .map_err(|refusal| refusal.wait_time_from(limiter.clock().now()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_first_call_passes_the_normal_ones_that_wait() {
        let limits = Limits::new(2.0, 0);
        limits.wait("p", CallPriority::Normal).await;
        let priorities = [
            CallPriority::Normal,
            CallPriority::Normal,
            CallPriority::First,
        ];
        let calls = priorities.map(async |priority| limits.wait("p", priority).await);
        let waits = futures::future::join_all(calls).await;
        assert!(waits[0] < waits[2] && waits[2] < waits[1], "{waits:?}");
    }

    #[tokio::test(start_paused = true)]
    async fn a_small_quota_refuses_instead_of_blocking() {
        let limits = Limits::new(10.0, 0);
        for _ in 0..5 {
            assert_eq!(limits.take("p/eu", 10).await, Ok(()));
        }
        assert!(limits.take("p/eu", 10).await.unwrap_err() <= Duration::from_secs(12));
        assert_eq!(limits.take("p/us", 10).await, Ok(()));
    }

    #[tokio::test(start_paused = true)]
    async fn a_minutes_questions_go_at_once_under_either_spelling_of_the_project() {
        let (limits, start) = (Limits::new(0.0, 2), Instant::now());
        limits.join("p", "1");
        let mut times = Vec::new();
        for project in ["p", "1", "other", "1", "p", "p"] {
            limits.wait_to_ask(project, CallPriority::Normal).await;
            times.push(start.elapsed().as_secs());
        }
        assert_eq!(times, [0, 0, 0, 61, 61, 122]);
    }
}
