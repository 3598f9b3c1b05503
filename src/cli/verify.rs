use std::path::PathBuf;
use std::process::ExitCode;

use serde::Deserialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::options::{self, Format, Global, OfflineArgs};
use super::preflight::PreflightCopy;
use super::{CommandResult, DIFFERS, show, show_json, stop_signal, tell};
use crate::cli::manifest::ManifestSet;
use crate::cli::plan::prior_state::PriorState;
use crate::cli::plan::{Plan, PlannedGoogle, plan};
use crate::google::Client;
use crate::google::answers::{Target, checks};
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::api::verify::{CheckResult, Verify};
use crate::model::resource::name::ResourceName;
use crate::model::text::one_line;
use crate::reconcile::diff::{Wiring, references};

/// With its back-off this waits out a per-minute quota.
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
    google: &'a PlannedGoogle<'a>,
    wiring: Wiring,
    stop: CancellationToken,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    options::one_standard_input(&args.offline.files.paths, &args.base)?;
    let mut manifests = args.offline.read(global);
    manifests.refuse_too_much_text();
    let manifests = &manifests;
    let client = &global.google(0.0)?;
    manifests
        .diagnostics
        .iter()
        .for_each(|diagnostic| tell(&diagnostic.to_string()));
    let google = &PlannedGoogle::new(client);
    let mut verifier = Verifier {
        client,
        manifests,
        preflight: None,
    };
    if args.preflight {
        let prior = match args.base.as_slice() {
            [] => PriorState::Unknown,
            base => PriorState::Base(args.offline.read_other(base, global).into()),
        };
        if let Some(error) = prior.errors().pop() {
            return Err(error.into());
        }
        let plan = plan(
            google,
            &global.wiring(),
            manifests,
            &prior,
            CONCURRENT_READS,
        )
        .await;
        verifier.preflight = Some(PreflightInputs {
            plan,
            google,
            wiring: global.wiring(),
            stop: stop_signal()?,
        });
    }
    verifier.report(args.offline.output).await
}

impl Verifier<'_> {
    async fn report(&self, format: Format) -> CommandResult {
        let mut has_erred = self.manifests.errors().next().is_some();
        let mut all = Vec::new();
        let mut objects = Vec::new();
        for (key, entry) in self
            .manifests
            .objects
            .iter()
            .filter(|(_, it)| it.errors.is_empty())
        {
            let Ok(verify) = Verify::deserialize(&entry.manifest.spec["verify"]) else {
                continue;
            };
            let mut results = Vec::new();
            let error = self
                .check(key, &verify, &mut results)
                .await
                .err()
                .map(|condition| condition.message);
            if format == Format::Text {
                let mut lines: Vec<_> = results.iter().map(|result| line(key, result)).collect();
                lines.extend(error.as_ref().map(|error| format!("ERROR {key}: {error}")));
                lines
                    .iter()
                    .try_for_each(|line| show(&(one_line(line) + "\n")))?;
            }
            has_erred |= error.is_some();
            objects.push(
                json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "checks": results, "error": error}),
            );
            all.extend(results);
            if self
                .preflight
                .as_ref()
                .is_some_and(|it| it.stop.is_cancelled())
            {
                return Err("stopped before all checks had run".into());
            }
        }
        if objects.is_empty() {
            tell("warning: no object has spec.verify, so nothing was checked");
        }
        let passed = all.iter().filter(|result| result.passed).count();
        let failed = all.len() - passed;
        match format {
            Format::Json => {
                show_json(&json!({"passed": passed, "failed": failed, "objects": objects}))?
            }
            Format::Text => show(&format!("Checks passed: {passed}, failed: {failed}.\n"))?,
        }
        Ok(if has_erred {
            ExitCode::FAILURE
        } else {
            ExitCode::from(if failed > 0 { DIFFERS } else { 0 })
        })
    }

    async fn check(
        &self,
        key: &ObjectKey,
        verify: &Verify,
        results: &mut Vec<CheckResult>,
    ) -> Result<(), Condition> {
        let reasoning_engine = self.reasoning_engine(key).await?;
        let ask = async |name: ResourceName| {
            let target = Target::of(
                self.manifests.objects[key].manifest.kind,
                &name,
                reasoning_engine,
            );
            let target =
                target.ok_or_else(|| Reason::Invalid.because("this kind takes no questions"))?;
            Ok(checks::run(self.client, &target, verify, RETRIES, results).await?)
        };
        let Some(PreflightInputs {
            plan,
            google,
            wiring,
            stop,
        }) = &self.preflight
        else {
            return ask(self.manifests.resource_name(key)?).await;
        };
        let mut items = plan.objects.iter();
        let item = items.find(|it| it.key() == *key);
        let mut copy =
            PreflightCopy::new(google, key, &self.manifests.objects[key].manifest, wiring);
        let asked = match copy.make(item.expect("each object is planned")).await {
            Ok(name) => stop.run_until_cancelled(ask(name)).await.unwrap_or(Ok(())),
            Err(condition) => Err(condition),
        };
        match (asked, copy.delete().await) {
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
        let name = server_named(
            self.client,
            self.manifests,
            self.manifests.target(key, reference)?,
        )
        .await?;
        Ok(Some(name.to_string()))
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

/// A resource that Google named is taken to be the only one with its title.
async fn server_named(
    client: &Client,
    manifests: &ManifestSet,
    key: &ObjectKey,
) -> Result<ResourceName, Condition> {
    if let Ok(name) = manifests.resource_name(key) {
        return Ok(name);
    }
    let manifest = &manifests.objects[key].manifest;
    let kind = manifest.kind;
    let parent = kind.address.written_parent(&manifest.common()?);
    let mut found = match parent.and_then(|parent| kind.listing(&parent)) {
        Some(listing) => client.list(&listing).await?,
        None => Vec::new(),
    };
    found.retain(|live| kind.has_title(&live.fields, manifest.title()) == Some(true));
    match found.as_slice() {
        [only] => Ok(only.name.clone()),
        [] => {
            Err(Reason::NotFound.because(format!("{key} does not exist in Google; apply it first")))
        }
        _ => Err(Reason::Conflict.because(format!(
            "Google has several with the display name of {key}; set its spec.id"
        ))),
    }
}
