//! `deop verify`: runs the manifests' checks against Google, or against a preflight copy.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::options::{self, Global, OfflineArgs};
use super::preflight::PreflightCopy;
use super::{CommandResult, Format, exit_with, show, stop_signal, tell};
use crate::cli::manifest::ManifestSet;
use crate::cli::plan::prior_state::PriorState;
use crate::cli::plan::{Plan, Planner};
use crate::google::Client;
use crate::google::answers::{Target, checks};
use crate::model::api::{CheckResult, Condition, ObjectKey, Reason, Verify};
use crate::model::resource::ResourceName;
use crate::model::text::one_line;
use crate::reconcile::diff::references;
use crate::reconcile::preflight_copy::is_copy;

/// With backoff, this many retries outlast a per-minute quota.
const RETRIES: usize = 6;

const CONCURRENT_READS: usize = 8;

/// Run the manifests' checks against what is live in Google. Exits with 0 if they pass, 2 if one fails, 1 for an error
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop verify -f manifests/
  deop verify --preflight -f head/manifests --base main/manifests")]
pub struct Args {
    #[command(flatten)]
    offline: OfflineArgs,
    /// Check the manifests' own values, on a temporary copy of each app. The real one is not changed
    #[arg(long)]
    preflight: bool,
    /// The previous revision of the manifests, so that a removed field is cleared on the copy; repeatable
    #[arg(long, value_name = "PATH", requires = "preflight")]
    base: Vec<PathBuf>,
}

struct Verifier<'a> {
    client: &'a Client,
    manifests: &'a ManifestSet,
    preflight: Option<PreflightInputs<'a>>,
}

struct PreflightInputs<'a> {
    plan: Plan,
    planner: Planner<'a>,
    stop: CancellationToken,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    options::one_standard_input(&args.offline.files.paths, &args.base)?;
    let mut manifests = args.offline.read(global);
    manifests.refuse_unusable_text();
    let manifests = &manifests;
    let client = &global.google(0.0)?;
    for diagnostic in &manifests.diagnostics {
        tell(&diagnostic.to_string());
    }
    let mut preflight = None;
    if args.preflight {
        let prior = match args.base.as_slice() {
            [] => PriorState::Unknown,
            base => PriorState::Base(args.offline.read_other(base, global).into()),
        };
        if let Some(error) = prior.errors().pop() {
            bail!("{error}");
        }
        let planner = Planner::new(client, global.wiring(), manifests, prior, CONCURRENT_READS);
        preflight = Some(PreflightInputs {
            plan: planner.plan().await,
            planner,
            stop: stop_signal()?,
        });
    }
    let verifier = Verifier {
        client,
        manifests,
        preflight,
    };
    verifier.report(args.offline.output).await
}

impl Verifier<'_> {
    async fn report(&self, format: Format) -> CommandResult {
        let mut has_error = self.manifests.errors().next().is_some();
        let (mut all, mut objects) = (Vec::new(), Vec::new());
        for (key, manifest) in self.manifests.valid() {
            let Ok(verify) = Verify::deserialize(&manifest.spec["verify"]) else {
                continue;
            };
            let mut results = Vec::new();
            let ended = self.check(key, &verify, &mut results).await;
            let error = ended.err().map(|condition| condition.message);
            if format == Format::Text {
                let lines = results.iter().map(|result| line(key, result));
                for line in lines.chain(error.iter().map(|it| format!("ERROR {key}: {it}"))) {
                    show(&(one_line(&line) + "\n"))?;
                }
            }
            has_error |= error.is_some();
            let mut object = json!(key);
            (object["checks"], object["error"]) = (json!(results), json!(error));
            objects.push(object);
            all.extend(results);
            if self.preflight.iter().any(|it| it.stop.is_cancelled()) {
                bail!("stopped before all checks had run");
            }
        }
        if objects.is_empty() {
            tell("warning: no object has spec.verify, so nothing was checked");
        }
        let passed = all.iter().filter(|result| result.passed).count();
        let failed = all.len() - passed;
        let json = json!({"passed": passed, "failed": failed, "objects": objects});
        let text = format!("Checks passed: {passed}, failed: {failed}.\n");
        format.show(&json, &text)?;
        exit_with(has_error, failed > 0)
    }

    async fn check(
        &self,
        key: &ObjectKey,
        verify: &Verify,
        results: &mut Vec<CheckResult>,
    ) -> Result<(), Condition> {
        let reasoning_engine = self.reasoning_engine(key).await?;
        let manifest = &self.manifests.objects[key].manifest;
        let ask = async |name: ResourceName| {
            let mut target = Target::of(manifest.kind, &name, reasoning_engine)
                .ok_or_else(|| Reason::Invalid.because("this kind takes no questions"))?;
            target.is_copy = is_copy(&name);
            // A copy is a new app, so it gets the whole timeout to start answering.
            let for_a_copy = verify.timeout().div_duration_f64(checks::MAX_PAUSE) as usize;
            let retries = RETRIES + if target.is_copy { for_a_copy } else { 0 };
            Ok(checks::run(self.client, &target, verify, retries, results).await?)
        };
        let Some(preflight) = &self.preflight else {
            return ask(self.manifests.resource_name(key)?).await;
        };
        let item = preflight.plan.objects.iter().find(|it| it.key == *key);
        let mut copy = PreflightCopy::new(&preflight.planner, key, manifest);
        let asked = match copy.make(item.expect("each object is planned")).await {
            Ok(name) => preflight.stop.run_until_cancelled(ask(name)).await,
            Err(condition) => Some(Err(condition)),
        };
        match (asked.unwrap_or(Ok(())), copy.delete().await) {
            (Err(first), Err(second)) => Err(first.reason.because(format!("{first} {second}"))),
            (asked, deleted) => asked.and(deleted),
        }
    }

    async fn reasoning_engine(&self, key: &ObjectKey) -> Result<Option<String>, Condition> {
        let manifest = &self.manifests.objects[key].manifest;
        let references = references::in_spec(manifest.kind, &manifest.spec);
        let Some(reference) = references
            .iter()
            .find(|reference| reference.fills() == "reasoningEngine")
        else {
            return Ok(manifest.spec["reasoningEngine"].as_str().map(String::from));
        };
        let target = self.manifests.target(key, reference)?;
        Ok(Some(self.find_resource(target).await?.to_string()))
    }

    /// Where Google picked the id, the resource is taken to be the only one with the manifest's display name.
    async fn find_resource(&self, key: &ObjectKey) -> Result<ResourceName, Condition> {
        if let Ok(name) = self.manifests.resource_name(key) {
            return Ok(name);
        }
        let manifest = &self.manifests.objects[key].manifest;
        let kind = manifest.kind;
        let parent = kind.address.written_parent(&manifest.common()?);
        let mut found = match parent.and_then(|parent| kind.listing(&parent)) {
            Some(listing) => self.client.list(&listing).await?,
            None => Vec::new(),
        };
        found.retain(|live| kind.has_title(&live.fields, manifest.title()) == Some(true));
        match found.as_slice() {
            [only] => Ok(only.name.clone()),
            [] => {
                Err(Reason::NotFound
                    .because(format!("{key} does not exist in Google; apply it first")))
            }
            _ => Err(Reason::Conflict.because(format!(
                "Google has several with the display name of {key}; set its spec.id"
            ))),
        }
    }
}

fn line(key: &ObjectKey, result: &CheckResult) -> String {
    match result.passed {
        true => format!("PASS  {key} {}", result.name),
        false => format!(
            "FAIL  {key} {}: the answer {}: {}",
            result.name, result.message, result.excerpt
        ),
    }
}
