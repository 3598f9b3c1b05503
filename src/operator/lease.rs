//! Leader election. Expiry is judged on this process's monotonic clock, so clocks need not agree.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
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
    pub fn new(
        client: kube::Client,
        LeaseName { namespace, name }: LeaseName,
        fence: Arc<Fence>,
    ) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "deop".into());
        let identity = format!("{host}_{:08x}", fastrand::u32(..));
        Self {
            api: Api::namespaced(client, &namespace),
            name,
            identity,
            fence,
            renewed: None,
            seen: None,
        }
    }

    pub async fn acquire(&mut self) {
        tracing::info!(
            lease = self.name,
            identity = self.identity,
            "waiting for the lease"
        );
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
        loop {
            let deadline = self
                .renewed
                .map_or_else(Instant::now, |time| time + RENEW_DEADLINE);
            let renew = async {
                sleep(RENEW_EVERY).await;
                loop {
                    match self.attempt().await {
                        Some(held) => return held,
                        None => sleep(POLL_EVERY).await,
                    }
                }
            };
            if timeout_at(deadline, renew).await != Ok(true) {
                self.fence.open_until(Instant::now());
                return format!(
                    "lost the lease {}; exiting so that another replica can lead",
                    self.name
                );
            }
        }
    }

    /// Hands over at once, so that a standby need not wait for the lease to run out.
    pub async fn release(&self) {
        self.fence.open_until(Instant::now());
        let release = async {
            let mut lease = self.api.get(&self.name).await?;
            if lease
                .spec
                .as_mut()
                .and_then(|spec| {
                    spec.holder_identity
                        .take_if(|holder| *holder == self.identity)
                })
                .is_some()
            {
                self.api
                    .replace(&self.name, &PostParams::default(), &lease)
                    .await?;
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
        tracing::warn!(
            lease = self.name,
            "can't reach the lease: {}",
            one_line(&cause)
        );
        None
    }

    async fn take_or_renew(&mut self) -> kube::Result<bool> {
        let existing = self.api.get_opt(&self.name).await?;
        let mut spec = existing
            .as_ref()
            .and_then(|lease| lease.spec.clone())
            .unwrap_or_default();
        let holder = spec
            .holder_identity
            .as_deref()
            .filter(|holder| !holder.is_empty());
        let (ours, now) = (
            holder == Some(&self.identity),
            Some(MicroTime(Timestamp::now())),
        );
        if holder.is_some() && !ours && self.seen.as_ref().is_none_or(|(seen, _)| *seen != spec) {
            self.seen = Some((spec.clone(), Instant::now()));
        }
        // A deleted Lease frees nothing: its holder may not have noticed yet.
        let may_be_held = !ours && (holder.is_some() || existing.is_none());
        if may_be_held
            && self
                .seen
                .as_ref()
                .is_some_and(|(_, since)| since.elapsed() < DURATION)
        {
            return Ok(false);
        }
        if !ours {
            spec.holder_identity = Some(self.identity.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count + 1));
            spec.acquire_time.clone_from(&now);
        }
        (spec.renew_time, spec.lease_duration_seconds) = (now, Some(DURATION.as_secs() as i32));
        let (sent, params) = (Instant::now(), PostParams::default());
        match existing {
            Some(lease) => {
                self.api
                    .replace(
                        &self.name,
                        &params,
                        &api::Lease {
                            spec: Some(spec),
                            ..lease
                        },
                    )
                    .await?
            }
            None => {
                let metadata = ObjectMeta {
                    name: Some(self.name.clone()),
                    ..ObjectMeta::default()
                };
                self.api
                    .create(
                        &params,
                        &api::Lease {
                            metadata,
                            spec: Some(spec),
                        },
                    )
                    .await?
            }
        };
        (self.renewed, self.seen) = (Some(sent), None);
        self.fence.open_until(sent + RENEW_DEADLINE);
        Ok(true)
    }
}
