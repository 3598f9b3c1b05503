//! `deop verify --preflight`: a temporary copy of an app as a plan would leave it. The lifecycle makes and deletes it,
//! just as for the operator, and the status that records it is kept in memory.

use std::time::Duration;

use tokio::time::Instant;

use super::{process, tell};
use crate::cli::plan::{Item, PlanAction, PlannedGoogle, Planner};
use crate::model::api::status::Status;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::resource::{Live, ResourceName};
use crate::reconcile::diff::Manifest;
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
    /// This sends nothing to Google; `make` does.
    pub fn new(planner: &'a Planner<'a>, key: &'a ObjectKey, manifest: &'a Manifest) -> Self {
        let mut settings = planner.settings.clone();
        settings.create_grace = None;
        Self {
            google: &planner.google,
            key,
            manifest,
            settings,
            status: Status::default(),
        }
    }

    /// Creates the copy, and returns the name of the resource in it that the checks should ask.
    pub async fn make(&mut self, item: &Item) -> Result<ResourceName, Condition> {
        let changed = self.planned(item).await?;
        self.run(CopyJob::Make(changed.clone())).await?;
        let copy = self.status.copy().expect("the lifecycle recorded it");
        Ok(counterpart(&copy.parse()?, &changed.name))
    }

    pub async fn delete(mut self) -> Result<(), Condition> {
        let name = self.status.copy().unwrap_or_default().to_owned();
        let advice = format!("The copy {name} may be left in Google; delete it.");
        let result = self.run(CopyJob::Delete).await;
        result.map_err(|cause| cause.reason.because(format!("{advice} {cause}")))
    }

    /// The object's resource as the plan would leave it.
    async fn planned(&self, item: &Item) -> Result<Live, Condition> {
        let (Some(name), Some(desired), false) = (
            &item.resource_name,
            &item.desired,
            item.action == PlanAction::Blocked,
        ) else {
            let cause = item.message.as_deref();
            let cause = cause.unwrap_or("It is suspended, or has no resource.");
            let message = format!("It can't be applied, so no copy was made. {cause}");
            return Err(Reason::Invalid.because(message));
        };
        let request = desired.kind.get_request(&name.parse()?);
        let mut changed = self.google.get(&request).await?;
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
        let Manifest { kind, spec, .. } = self.manifest;
        let cached = CachedObject::in_memory(kind, self.key, spec, &self.status);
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
