use std::process::ExitCode;

use serde::Deserialize;
use serde_json::json;

use super::options::{Format, Global, Report};
use super::{DIFFERS, Outcome, show, show_json, tell};
use crate::answers::{Target, checks};
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::api::verify::{CheckResult, Verify};
use crate::diff::links;
use crate::google::Caller;
use crate::manifest::Bundle;
use crate::resource::name::ResourceName;
use crate::text::one_line;

/// With its back-off this waits out a per-minute quota.
const RETRIES: usize = 6;

/// Run the manifests' checks against what is live in Google. Exits with 0 if they pass, 2 if one fails, 1 for an error
#[derive(clap::Args)]
#[command(after_help = "Example:\n  deop verify -f manifests/")]
pub struct Args {
    #[command(flatten)]
    report: Report,
}

pub async fn run(args: Args, global: &Global) -> Outcome {
    let (bundle, google) = (args.report.read(global), global.google(0.0)?);
    bundle
        .findings
        .iter()
        .for_each(|finding| tell(&finding.to_string()));
    let (mut erred, mut passed, mut failed, mut objects) =
        (bundle.errors().next().is_some(), 0, 0, Vec::new());
    for (key, written) in bundle
        .objects
        .iter()
        .filter(|(_, written)| written.errors.is_empty())
    {
        let Ok(verify) = Verify::deserialize(&written.manifest.spec["verify"]) else {
            continue;
        };
        let mut results = Vec::new();
        let error = check(&google, &bundle, key, &verify, &mut results)
            .await
            .err()
            .map(|problem| problem.message);
        let mut lines: Vec<_> = results.iter().map(|result| line(key, result)).collect();
        lines.extend(error.as_ref().map(|error| format!("ERROR {key}: {error}")));
        if args.report.output == Format::Text {
            show(
                &lines
                    .iter()
                    .map(|line| one_line(line) + "\n")
                    .collect::<String>(),
            )?;
        }
        erred |= error.is_some();
        results.iter().for_each(|result| {
            *(if result.passed {
                &mut passed
            } else {
                &mut failed
            }) += 1
        });
        objects.push(
            json!({"kind": key.kind, "namespace": key.namespace, "name": key.name, "checks": results, "error": error}),
        );
    }
    if objects.is_empty() {
        tell("warning: no object has spec.verify, so nothing was checked");
    }
    match args.report.output {
        Format::Json => {
            show_json(&json!({"passed": passed, "failed": failed, "objects": objects}))?
        }
        Format::Text => show(&format!("Checks passed: {passed}, failed: {failed}.\n"))?,
    }
    Ok(if erred {
        ExitCode::FAILURE
    } else {
        ExitCode::from(if failed > 0 { DIFFERS } else { 0 })
    })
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

async fn check(
    google: &Caller,
    bundle: &Bundle,
    key: &ObjectKey,
    verify: &Verify,
    results: &mut Vec<CheckResult>,
) -> Result<(), Problem> {
    let manifest = &bundle.objects[key].manifest;
    let mut reasoning_engine = manifest.spec["reasoningEngine"].as_str().map(String::from);
    if let Some(need) = links::needs(manifest.kind, &manifest.spec)
        .iter()
        .find(|need| need.fills() == "reasoningEngine")
    {
        reasoning_engine = Some(
            server_named(google, bundle, bundle.target(key, need)?)
                .await?
                .to_string(),
        );
    }
    let target = Target::of(manifest.kind, &bundle.cloud_name(key)?, reasoning_engine);
    let target = target.ok_or_else(|| Reason::Invalid.because("this kind takes no questions"))?;
    Ok(checks::run(google, &target, verify, RETRIES, results).await?)
}

/// A resource that Google named is taken to be the only one with its title.
async fn server_named(
    google: &Caller,
    bundle: &Bundle,
    key: &ObjectKey,
) -> Result<ResourceName, Problem> {
    if let Ok(name) = bundle.cloud_name(key) {
        return Ok(name);
    }
    let manifest = &bundle.objects[key].manifest;
    let kind = manifest.kind;
    let parent = kind.address.written_parent(&manifest.common()?);
    let mut found = match parent.and_then(|parent| kind.listing(&parent)) {
        Some(listing) => google.list(&listing).await?,
        None => Vec::new(),
    };
    found.retain(|live| live.fields[kind.title_field()] == manifest.title());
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
