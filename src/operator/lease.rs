//! Leader election. Expiry is judged on this process's monotonic clock, so clocks need not agree.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use crate::google::Fence;
use crate::model::text::{one_line, with_causes};

const DURATION: Duration = Duration::from_secs(15);
/// Writes stop this long after the last renewal was sent, which leaves those under way time to land.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(750);
const CALL_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct LeaseName {
    pub namespace: String,
    pub name: String,
}

pub struct Lease {
    api: Api<api::Lease>,
    name: String,
    identity: String,
    fence: Arc<Fence>,
    /// When the last successful write was sent.
    renewed: Option<Instant>,
    /// Another holder's record, and since when it has looked like that.
    seen: Option<(api::LeaseSpec, Instant)>,
}

impl Lease {
    pub fn new(client: kube::Client, lease: LeaseName, fence: Arc<Fence>) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "deop".into());
        let identity = format!("{host}_{:08x}", fastrand::u32(..));
        Self {
            api: Api::namespaced(client, &lease.namespace),
            name: lease.name,
            identity,
            fence,
            renewed: None,
            seen: None,
        }
    }

    pub async fn acquire(&mut self) {
        let (lease, identity) = (&self.name, &self.identity);
        tracing::info!(lease, identity, "waiting for the lease");
        while self.attempt().await != Some(true) {
            sleep(POLL_EVERY).await;
        }
        tracing::info!(lease = self.name, "leading");
    }

    /// Renews the Lease until `finished`, and then releases it. The error says that it was lost before then.
    pub async fn hold(mut self, finished: CancellationToken) -> Result<(), String> {
        if let Some(lost) = finished.run_until_cancelled(self.keep()).await {
            return Err(lost);
        }
        self.release().await;
        Ok(())
    }

    /// Renews until that fails for too long, then says why.
    async fn keep(&mut self) -> String {
        while let Some(renewed) = self.renewed
            && timeout_at(renewed + RENEW_DEADLINE, self.renew()).await == Ok(true)
        {}
        self.fence.open_until(Instant::now());
        let name = &self.name;
        format!("lost the lease {name}; exiting so that another replica can lead")
    }

    /// Tries until the API server says whether this replica still holds it.
    async fn renew(&mut self) -> bool {
        sleep(RENEW_EVERY).await;
        loop {
            match self.attempt().await {
                Some(held) => return held,
                None => sleep(POLL_EVERY).await,
            }
        }
    }

    /// Hands over at once, so that a standby need not wait for the lease to run out.
    pub async fn release(&self) {
        self.fence.open_until(Instant::now());
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|it| *it == self.identity).is_some() {
                let params = PostParams::default();
                self.api.replace(&self.name, &params, &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if self.renewed.is_some() && !matches!(timeout(CALL_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("can't release the lease; it will run out");
        }
    }

    /// Whether this replica now holds the lease; `None` if the API server didn't say.
    async fn attempt(&mut self) -> Option<bool> {
        let cause = match timeout(CALL_TIMEOUT, self.take_or_renew()).await {
            Ok(Ok(held)) => return Some(held),
            Ok(Err(error)) if crate::cluster::status_code(&error) == Some(409) => return None,
            Ok(Err(error)) => with_causes(&error),
            Err(elapsed) => elapsed.to_string(),
        };
        let cause = one_line(&cause);
        tracing::warn!(lease = self.name, "can't reach the lease: {cause}");
        None
    }

    async fn take_or_renew(&mut self) -> kube::Result<bool> {
        let existing = self.api.get_opt(&self.name).await?;
        let exists = existing.is_some();
        let mut lease = existing.unwrap_or_default();
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        let holder = spec.holder_identity.as_deref().unwrap_or_default();
        let is_ours = holder == self.identity;
        let is_theirs = !is_ours && !holder.is_empty();
        if is_theirs && self.seen.as_ref().is_none_or(|(seen, _)| seen != spec) {
            self.seen = Some((spec.clone(), Instant::now()));
        }
        // A deleted Lease frees nothing: its holder may not have noticed yet.
        if (is_theirs || !exists)
            && let Some((_, since)) = &self.seen
            && since.elapsed() < DURATION
        {
            return Ok(false);
        }
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        if !is_ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
            spec.acquire_time = spec.renew_time.clone();
        }
        let (sent, params) = (Instant::now(), PostParams::default());
        match exists {
            true => self.api.replace(&self.name, &params, &lease).await?,
            false => self.api.create(&params, &lease).await?,
        };
        (self.renewed, self.seen) = (Some(sent), None);
        self.fence.open_until(sent + RENEW_DEADLINE);
        Ok(true)
    }
}
