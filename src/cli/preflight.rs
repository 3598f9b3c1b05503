//! `--preflight`: a temporary copy of an app as a plan would leave it. The lifecycle makes and deletes it, just as for the
//! operator, and the status that records it is kept in memory.

use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;

use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::leftovers::{self, Lock};
use super::options::{self, Files, Global};
use super::{Failure, process, tell};
use crate::cli::manifest::ManifestSet;
use crate::cli::plan::prior_state::PriorState;
use crate::cli::plan::{Item, PlanAction, PlannedGoogle, Planner};
use crate::google::Client;
use crate::model::api::status::Status;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::resource::{Live, ResourceName};
use crate::reconcile::diff::Manifest;
use crate::reconcile::lifecycle::{
    CachedObject, CopyJob, ObjectCache, Reconcile, Reply, Settings, Step, View,
};
use crate::reconcile::preflight_copy::{self, LIFETIME, counterpart, engine_of, is_copy};

const POLL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(900);
const RETRIES: u32 = 4;
const CONCURRENT_READS: usize = 8;

// The flags of the commands that can try a change. A doc comment here would replace their own help.
#[derive(clap::Args)]
#[command(mut_arg("paths", |it| it.required(false)))]
pub struct ChangeArgs {
    #[command(flatten)]
    pub files: Files,
    /// Ask a temporary copy of the app that has the files' values, beside the live one, which is not changed
    #[arg(long, requires = "paths")]
    pub preflight: bool,
    /// The previous revision of the manifests, so that a removed field is cleared on the copy; repeatable
    #[arg(long, value_name = "PATH", requires = "preflight")]
    pub base: Vec<PathBuf>,
    /// How long a copy may take to serve its settings, unless spec.verify.settle says
    #[arg(long, env = "DEOP_SETTLE", value_name = "TIME", default_value = "30s", value_parser = options::duration_or_zero)]
    pub settle: Duration,
}

impl ChangeArgs {
    /// Also prints what is wrong with the files.
    pub fn read(&self, namespace: Option<&str>, global: &Global) -> Result<ManifestSet, Failure> {
        options::one_standard_input(&self.files.paths, &self.base)?;
        let mut manifests =
            self.files
                .read(&self.files.paths, namespace.unwrap_or("default"), global);
        manifests.refuse_unusable_text();
        for diagnostic in &manifests.diagnostics {
            tell(&diagnostic.to_string());
        }
        Ok(manifests)
    }

    pub fn planner<'a>(
        &self,
        google: &'a Client,
        manifests: &'a ManifestSet,
        namespace: Option<&str>,
        global: &Global,
    ) -> Result<Planner<'a>, Failure> {
        let prior = match self.base.as_slice() {
            [] => PriorState::Unknown,
            base => PriorState::Base(
                self.files
                    .read(base, namespace.unwrap_or("default"), global)
                    .into(),
            ),
        };
        if let Some(error) = prior.errors().pop() {
            bail!("{error}");
        }
        Ok(Planner::new(
            PlannedGoogle::new(google, CONCURRENT_READS),
            global.wiring(),
            manifests,
            prior,
            CONCURRENT_READS,
        ))
    }
}

/// Makes a copy of the item's app, gives `work` the item's counterpart in it, and deletes the copy whatever comes of that.
pub async fn with_copy(
    planner: &Planner<'_>,
    item: &Item,
    stop: &CancellationToken,
    work: impl AsyncFnOnce(ResourceName) -> Result<(), Condition>,
) -> Result<(), Condition> {
    let (in_use, mut settings) = (&RefCell::new(None), planner.settings.clone());
    settings.create_grace = None;
    let mut copy = PreflightCopy {
        google: &planner.google,
        key: &item.key,
        manifest: &planner.files.objects[&item.key].manifest,
        settings,
        status: Status::default(),
        in_use,
    };
    let work = async {
        let name = copy.make(item).await?;
        let stopped = || Err(Reason::Retrying.because("It was stopped."));
        stop.run_until_cancelled(Box::pin(work(name)))
            .await
            .unwrap_or_else(stopped)
    };
    let worked = tokio::select! {
        worked = work => worked,
        never = keep_in_use(planner.google.client, &item.key, in_use) => match never {},
    };
    match (worked, copy.delete().await) {
        (Err(first), Err(second)) => Err(first.reason.because(format!("{first} {second}"))),
        (worked, deleted) => worked.and(deleted),
    }
}

type InUse = RefCell<Option<(ResourceName, Option<Lock>)>>;

/// Several renewals in a row may fail before the copy counts as left.
async fn keep_in_use(
    google: &Client,
    owner: &ObjectKey,
    in_use: &InUse,
) -> std::convert::Infallible {
    loop {
        tokio::time::sleep(LIFETIME / 5).await;
        let name = in_use.borrow().as_ref().map(|(name, _)| name.clone());
        if let Some(name) = name {
            drop(
                google
                    .json(&preflight_copy::renew(&name, owner, process::now()))
                    .await,
            );
        }
    }
}

struct PreflightCopy<'a> {
    google: &'a PlannedGoogle<'a>,
    key: &'a ObjectKey,
    manifest: &'a Manifest,
    settings: Settings,
    status: Status,
    in_use: &'a InUse,
}

impl PreflightCopy<'_> {
    /// Creates the copy, and returns the name of the resource in it that the checks should ask.
    async fn make(&mut self, item: &Item) -> Result<ResourceName, Condition> {
        let changed = self.planned(item).await?;
        leftovers::remove(self.google.client, &engine_of(&changed.name).parent()).await;
        self.run(CopyJob::Make(changed.clone())).await?;
        let copy = self.status.copy().expect("the lifecycle recorded it");
        Ok(counterpart(&copy.parse()?, &changed.name))
    }

    async fn delete(mut self) -> Result<(), Condition> {
        let name = self.status.copy().unwrap_or_default().to_owned();
        let advice = format!("The copy {name} may be left in Google; the next run deletes it.");
        let result = self.run(CopyJob::Delete).await;
        result.map_err(|cause| cause.reason.because(format!("{advice} {cause}")))?;
        self.in_use
            .take()
            .inspect(|(name, _)| leftovers::forget(name));
        Ok(())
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
                Step::List(listing) if listing.first_page.path.ends_with("/engines") => {
                    Reply::Listed(client.list(&listing).await, listing)
                }
                Step::List(listing) => Reply::Listed(google.list(&listing).await, listing),
                Step::Fetch(request) => Reply::Fetched(client.json(&request).await, request),
                Step::Write(write) => {
                    Reply::Written(client.write(&write.request, &|| true).await, write)
                }
                Step::Store(status, _) => {
                    if let Some(copy) = status.copy().filter(|_| self.status.copy().is_none()) {
                        tell(&format!("Trying {} on the copy {copy}.", self.key));
                        let locked = copy.parse().ok().map(|name| (Lock::take(&name), name));
                        self.in_use.replace(locked.map(|(lock, name)| (name, lock)));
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
