//! `deop freeze` and `deop unfreeze`: annotate an app's objects, and wait until the operator has confirmed that.

use std::collections::BTreeSet;
use std::process::ExitCode;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{Api, Patch, PatchParams, PostParams};
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::app::{AppArgs, Objects};
use super::options::{self, Kube};
use super::{CommandResult, Failure, process, show, tell};
use crate::cluster::{in_time, status_code};
use crate::model::api::freeze::FREEZE_ANNOTATION;
use crate::model::api::status::Status;
use crate::model::api::{FIELD_MANAGER, Freeze, FreezeRequest, Object, Reason};
use crate::model::resource::ResourceName;
use crate::model::text::{one_line, with_causes};
use crate::reconcile::lifecycle::{CachedObject, listed};

const POLL: Duration = Duration::from_millis(250);
const CONCURRENT_CALLS: usize = 16;
const MAX_TEXT_BYTES: usize = 500;

/// Stop deop's writes to a whole app, so that you can fix it in the console. It returns once that holds
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  deop freeze app/intranet --reason 'INC-4711: it quotes old prices'"
)]
pub struct FreezeArgs {
    /// Why; deop status and the history show it
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: String,
    #[command(flatten)]
    shared: SharedArgs,
}

/// End a freeze. It refuses if deop would then overwrite an edit that was made in the console
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  deop pull -f manifests/    # then commit and apply\n  deop unfreeze app/intranet"
)]
pub struct UnfreezeArgs {
    /// Let deop overwrite what was changed in the console
    #[arg(long)]
    discard: bool,
    #[command(flatten)]
    shared: SharedArgs,
}

#[derive(clap::Args)]
struct SharedArgs {
    /// app/ID, with the id of the app's engine in Google
    target: String,
    #[command(flatten)]
    app: AppArgs,
    /// Your name. The default is your user's in Kubernetes
    #[arg(long, value_name = "NAME", value_parser = short_text)]
    by: Option<String>,
    /// How long to wait for the operator
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = options::duration_or_zero)]
    timeout: Duration,
    /// Look only in this namespace. The default is all, or the context's if you may not list all
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    #[command(flatten)]
    kube: Kube,
}

fn short_text(text: &str) -> Result<String, String> {
    match one_line(text.trim()) {
        line if (1..=MAX_TEXT_BYTES).contains(&line.len()) => Ok(line),
        _ => Err(format!("write 1 to {MAX_TEXT_BYTES} bytes")),
    }
}

struct App {
    client: kube::Client,
    objects: Objects,
    engine: ResourceName,
    user: String,
    deadline: Instant,
}

impl App {
    async fn find(args: &SharedArgs) -> Result<Self, Failure> {
        let client = args.kube.client().await?;
        let objects = Objects::read_widely(&client, args.namespace.as_deref()).await?;
        let user = match &args.by {
            Some(name) => name.clone(),
            None => own_name(&client)
                .await
                .ok_or("the cluster doesn't say who you are; give your name with --by")?,
        };
        Ok(Self {
            engine: args.app.find(&args.target, &objects, &[])?,
            deadline: Instant::now() + args.timeout,
            client,
            objects,
            user,
        })
    }

    fn is_about_it(&self, freeze: &Freeze) -> bool {
        freeze
            .app
            .parse()
            .is_ok_and(|it| self.objects.spelled(&it) == self.engine)
    }

    /// An object has room for one freeze. One that is shared with another frozen app is frozen already.
    fn members(&self) -> Vec<&CachedObject> {
        let mut members = self.objects.of_app(&self.engine);
        members.retain(|it| it.freeze.as_ref().is_none_or(|own| self.is_about_it(own)));
        members
    }

    fn api(&self, cached: &CachedObject) -> Api<Object> {
        Api::namespaced_with(
            self.client.clone(),
            &cached.key.namespace,
            &cached.kind.api_resource(),
        )
    }

    /// It goes on after a failure, so that as much as possible is frozen.
    async fn annotate(
        &self,
        members: &[&CachedObject],
        request: Option<&FreezeRequest>,
    ) -> Result<(), Failure> {
        let value = request.map(|it| json!(it).to_string());
        let patch = &Patch::Merge(json!({"metadata": {"annotations": {FREEZE_ANNOTATION: value}}}));
        // History doesn't take deop's own field manager for the author of an edit.
        let parameters = &PatchParams {
            field_manager: Some(FIELD_MANAGER.into()),
            ..PatchParams::default()
        };
        let each = |index: usize| async move {
            let cached = members[index];
            let error = in_time(self.api(cached).patch(&cached.key.name, parameters, patch))
                .await
                .err()?;
            (status_code(&error) != Some(404)).then(|| (cached.key.clone(), with_causes(&error)))
        };
        let results = stream::iter(0..members.len())
            .map(each)
            .buffered(CONCURRENT_CALLS);
        let failures = Vec::from_iter(results.collect::<Vec<_>>().await.into_iter().flatten());
        match failures.first() {
            Some((_, cause)) => bail!(
                "{} could not be annotated, so the command is only partly done: {cause}",
                listed(failures.iter().map(|it| &it.0))
            ),
            None => Ok(()),
        }
    }

    /// Gives the status of each object that is still there, once all pass the test.
    async fn wait<'a>(
        &self,
        members: &[&'a CachedObject],
        is_done: impl Fn(&Status) -> bool,
    ) -> Result<Vec<(&'a CachedObject, Status)>, Failure> {
        let (mut open, mut done) = (members.to_vec(), Vec::new());
        loop {
            let read = |index: usize| {
                let cached = open[index];
                async move {
                    (
                        cached,
                        in_time(self.api(cached).get_opt(&cached.key.name)).await,
                    )
                }
            };
            let reads = stream::iter(0..open.len())
                .map(read)
                .buffered(CONCURRENT_CALLS);
            let reads = reads.collect::<Vec<_>>().await;
            open.clear();
            for (cached, object) in reads {
                match object?.map(|it| it.status()) {
                    Some(status) if is_done(&status) => done.push((cached, status)),
                    Some(_) => open.push(cached),
                    None => {}
                }
            }
            if open.is_empty() {
                return Ok(done);
            }
            if Instant::now() >= self.deadline {
                bail!(
                    "the operator has not confirmed it for {}; check that it runs, and that it and the CRDs have this version, and run the command again",
                    listed(open.iter().map(|it| &it.key))
                );
            }
            sleep(POLL).await;
        }
    }
}

async fn own_name(client: &kube::Client) -> Option<String> {
    let (api, review) = (Api::all(client.clone()), SelfSubjectReview::default());
    let review = in_time(api.create(&PostParams::default(), &review))
        .await
        .ok()?;
    short_text(&review.status?.user_info?.username?).ok()
}

pub async fn freeze(args: FreezeArgs) -> CommandResult {
    let app = App::find(&args.shared).await?;
    let members = app.members();
    let earlier = members.iter().find_map(|it| it.freeze.as_deref());
    if let Some(earlier) = earlier {
        tell(&format!(
            "note: it has a freeze already, which stays. {earlier}"
        ));
    }
    let freeze = earlier.cloned().unwrap_or(Freeze {
        app: app.engine.to_string(),
        by: app.user.clone(),
        reason: args.reason,
        time: process::now().into(),
    });
    let request = FreezeRequest {
        freeze,
        ..FreezeRequest::default()
    };
    app.annotate(&members, Some(&request)).await?;
    let is_confirmed = |status: &Status| {
        status
            .freeze
            .as_ref()
            .is_some_and(|it| it.freeze == request.freeze)
    };
    for (cached, status) in app.wait(&members, is_confirmed).await? {
        let key = &cached.key;
        if let Some(edit) = status.unverified() {
            let paths = match listed(edit.replaced.iter().map(|it| &it.path)) {
                paths if paths.is_empty() => paths,
                paths => format!(" ({paths})"),
            };
            tell(&format!(
                "warning: an unverified edit of {key} is live{paths}, and is not rolled back during the freeze"
            ));
        }
        if status.pending_operation.is_some() || status.import.pending_import.is_some() {
            tell(&format!(
                "warning: Google may still be carrying out an earlier write of {key}"
            ));
        }
    }
    show(&format!(
        "app/{} is frozen. Objects: {}.\n",
        app.engine.id(),
        members.len()
    ))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn unfreeze(args: UnfreezeArgs) -> CommandResult {
    let app = App::find(&args.shared).await?;
    let (members, id) = (app.members(), app.engine.id());
    // A run that was cut short leaves requests that are ended, which this one takes away.
    let requested = members
        .iter()
        .filter_map(|it| Some(&it.object.freeze_request.as_ref()?.freeze));
    let mut freezes = members
        .iter()
        .filter_map(|it| it.freeze.as_deref())
        .chain(requested);
    let Some(freeze) = freezes.find(|it| app.is_about_it(it)).cloned() else {
        let all = app.objects.of_app(&app.engine);
        let others = BTreeSet::from_iter(
            all.iter()
                .filter_map(|it| Some(format!("app/{}", it.freeze.as_ref()?.engine_id()))),
        );
        if !others.is_empty() {
            tell(&format!(
                "note: objects that it shares are frozen with {}",
                listed(others)
            ));
        }
        show(&format!("app/{id} is not frozen.\n"))?;
        return Ok(ExitCode::SUCCESS);
    };
    let mut request = FreezeRequest {
        freeze,
        ..FreezeRequest::default()
    };
    if !args.discard && members.iter().any(|it| it.freeze.is_some()) {
        request.read = Some(format!("{:x}", fastrand::u64(..)));
        refuse_to_overwrite(&app, &members, &request).await?;
    }
    request.ended_by = Some(app.user.clone());
    app.annotate(&members, Some(&request)).await?;
    let has_ended = |status: &Status| {
        status
            .freeze
            .as_ref()
            .is_none_or(|it| it.freeze != request.freeze)
    };
    app.wait(&members, has_ended).await?;
    app.annotate(&members, None).await?;
    show(&format!("app/{id} is no longer frozen.\n"))?;
    Ok(ExitCode::SUCCESS)
}

/// The operator reads Google for this, so the user needs no access there.
async fn refuse_to_overwrite(
    app: &App,
    members: &[&CachedObject],
    request: &FreezeRequest,
) -> Result<(), Failure> {
    app.annotate(members, Some(request)).await?;
    let has_read = |status: &Status| {
        status
            .freeze
            .as_ref()
            .is_some_and(|it| it.read == request.read)
            && status.reason_at(status.observed_generation) == Some(Reason::Suspended)
    };
    let mut lines = Vec::new();
    for (cached, status) in app.wait(members, has_read).await? {
        match status.freeze.and_then(|it| it.console_edits) {
            Some(paths) if paths.is_empty() => {}
            Some(paths) => lines.push(format!("  {}: {}", cached.key, listed(paths))),
            None => lines.push(format!(
                "  {}: not known, as it could not be compared with Google; its status says why",
                cached.key
            )),
        }
    }
    if !lines.is_empty() {
        bail!(
            "the app stays frozen, since deop would overwrite these edits:\n{}\nKeep them with deop pull, a commit and an apply, or give them up with --discard.",
            lines.join("\n")
        );
    }
    Ok(())
}
