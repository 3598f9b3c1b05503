//! Times as objects store them: RFC 3339, cut to whole seconds.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(from = "String", into = "String")]
pub struct Time(Timestamp);

impl Time {
    pub fn timestamp(self) -> Timestamp {
        self.0
    }

    /// How much is left of a period that began then; `None` once it is surely over.
    pub fn left_of(self, period: Duration, now: Timestamp) -> Option<Duration> {
        left(self.0, period, now)
    }
}

impl From<Timestamp> for Time {
    fn from(time: Timestamp) -> Self {
        Self(Timestamp::from_second(time.as_second()).unwrap_or(time))
    }
}

impl From<String> for Time {
    fn from(text: String) -> Self {
        parse(&text).into()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.to_string()
    }
}

impl std::fmt::Display for Time {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// An unreadable time is long past, so that nothing waits on it for ever.
pub fn parse(stamp: &str) -> Timestamp {
    stamp.parse().unwrap_or(Timestamp::UNIX_EPOCH)
}

/// How much is left of a period that began at a stored time; `None` once it is surely over.
pub fn left(start: Timestamp, period: Duration, now: Timestamp) -> Option<Duration> {
    if period.is_zero() {
        return None;
    }
    // The real start may be up to a second after the stored one.
    let end = start.checked_add(period + Duration::from_secs(1)).ok()?;
    let left = Duration::try_from(end.duration_since(now)).ok()?;
    (!left.is_zero()).then_some(left)
}
