//! Times as objects store them: RFC 3339, cut to whole seconds.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

pub fn stamp(time: Timestamp) -> String {
    format!("{time:.0}")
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
