//! A project's quotas of calls in a minute.

use std::time::Duration;

use tokio::time::Instant;

use super::error::Refusal;
use super::{Request, World};

impl World {
    /// A limit of 0 is none. A person in the console spends no quota, so that a test can look freely.
    pub(super) fn count_call(
        &mut self,
        request: &Request,
        metric: &str,
        limit: usize,
    ) -> Result<(), Refusal> {
        if request.user.is_some() || limit == 0 {
            return Ok(());
        }
        let name = Self::spelled_by_number(&request.path);
        let project = name.split('/').nth(1).unwrap_or_default();
        let calls = self
            .recent_writes
            .entry(format!("{project} {metric}"))
            .or_default();
        calls.retain(|time| time.elapsed() < Duration::from_secs(60));
        if calls.len() >= limit {
            return Err(Refusal::over_quota(metric));
        }
        calls.push(Instant::now());
        Ok(())
    }
}
