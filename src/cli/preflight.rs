//! `deop verify --preflight`: a temporary copy of an app as a plan would leave it. The lifecycle makes and deletes it,
//! just as for the operator, and the status that records it is kept in memory.

use std::time::Duration;

use tokio::time::Instant;

use super::{process, tell};
use crate::cli::plan::{self, Effect, Item, PlannedGoogle};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::status::Status;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::reconcile::diff::{Manifest, Wiring};
use crate::reconcile::lifecycle::{
    CachedObject, CopyJob, ObjectCache, Reconcile, Reply, Settings, Step, View,
};
use crate::reconcile::preflight_copy::{counterpart, is_copy};

const POLL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(900);
const RETRIES: u32 = 4;

pub struct PreflightCopy<'a> {
    google: &'a PlannedGoogle<'a>,
    key: &'a ObjectKey,
    manifest: &'a Manifest,
    settings: Settings,
    status: Status,
}

impl<'a> PreflightCopy<'a> {
    /// Nothing is sent yet.
    pub fn new(
        google: &'a PlannedGoogle<'a>,
        key: &'a ObjectKey,
        manifest: &'a Manifest,
        wiring: &Wiring,
    ) -> Self {
        let settings = Settings {
            create_grace: None,
            ..plan::settings(wiring)
        };
        Self {
            google,
            key,
            manifest,
            settings,
            status: Status::default(),
        }
    }

    /// Returns what takes the questions.
    pub async fn make(&mut self, item: &Item) -> Result<ResourceName, Condition> {
        let changed = self.planned(item).await?;
        self.run(CopyJob::Make(changed.clone())).await?;
        let copy = self
            .status
            .copy()
            .expect("a copy is recorded before it is made");
        Ok(counterpart(&copy.parse()?, &changed.name))
    }

    pub async fn delete(mut self) -> Result<(), Condition> {
        let name = self.status.copy().unwrap_or_default().to_owned();
        self.run(CopyJob::Delete).await.map_err(|cause| {
            cause.reason.because(format!(
                "The copy {name} may be left in Google; delete it. {cause}"
            ))
        })
    }

    /// The object's resource as the plan would leave it.
    async fn planned(&self, item: &Item) -> Result<Live, Condition> {
        let name = item
            .resource_name
            .as_ref()
            .filter(|_| item.action != Effect::Blocked);
        let (Some(name), Some(desired)) = (name, &item.desired) else {
            let cause = item
                .message
                .as_deref()
                .unwrap_or("It is suspended, or has no resource.");
            return Err(Reason::Invalid
                .because(format!("It can't be applied, so no copy was made. {cause}")));
        };
        let mut changed = self
            .google
            .get(&desired.kind.get_request(&name.parse()?))
            .await?;
        desired.fill_hidden(&mut changed.fields);
        Ok(changed)
    }

    async fn run(&mut self, job: CopyJob) -> Result<(), Condition> {
        let (start, mut retries) = (Instant::now(), 0);
        loop {
            let outcome = self.reconcile(job.clone()).await;
            match outcome.reason {
                Reason::Synced => return Ok(()),
                Reason::Progressing if start.elapsed() < TIMEOUT => {}
                Reason::Retrying if retries < RETRIES => retries += 1,
                _ => return Err(outcome),
            }
            tokio::time::sleep(POLL * (1 << retries)).await;
        }
    }

    async fn reconcile(&mut self, job: CopyJob) -> Condition {
        let (google, client) = (self.google, self.google.client);
        let cached = CachedObject::in_memory(
            self.manifest.kind,
            self.key,
            &self.manifest.spec,
            &self.status,
        );
        let mut cache = ObjectCache::default();
        cache.insert(cached.clone());
        let mut reconcile = Reconcile::of_copy(cached, job, process::now());
        loop {
            let step = reconcile.next(View {
                cache: &cache,
                projects: &client.projects(),
                settings: &self.settings,
                now: process::now(),
            });
            let reply = match step {
                Step::Get(request) if request.subject().is_some_and(|name| is_copy(&name)) => {
                    Reply::Got(client.get(&request).await, request)
                }
                // The original is read as the plan would leave it.
                Step::Get(request) => Reply::Got(google.get(&request).await, request),
                Step::List(listing) => Reply::Listed(client.list(&listing).await, listing),
                Step::Fetch(request) => Reply::Fetched(client.json(&request).await, request),
                Step::Write(write) => {
                    Reply::Written(client.write(&write.request, &|| true).await, write)
                }
                Step::Store(status, _) => {
                    if let Some(copy) = status.copy().filter(|_| self.status.copy().is_none()) {
                        tell(&format!("Trying {} on the copy {copy}.", self.key));
                    }
                    self.status.clone_from(&status);
                    Reply::Stored(Ok(()), status)
                }
                Step::End(_) => return reconcile.outcome().expect("nothing outdates it").clone(),
                other => unreachable!("a copy needs no {other:?}"),
            };
            reconcile.take(reply, process::now());
        }
    }
}
