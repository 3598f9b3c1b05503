//! `deop validate`: checks manifests without a cluster or Google.

use serde_json::json;

use super::options::{Global, OfflineArgs};
use super::{CommandResult, exit_with};

/// Check manifests offline, as the API server would. Exits with 0 if they are valid, else 1
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop validate -R -f manifests/
  kustomize build overlays/prod | deop validate -f -")]
pub struct Args {
    #[command(flatten)]
    offline: OfflineArgs,
}

pub fn run(args: &Args, global: &Global) -> CommandResult {
    let mut manifests = args.offline.read(global);
    manifests.refuse_unusable_text();
    manifests.check_suites();
    manifests.apply_guardrails(&global.wiring());
    let (objects, all) = (manifests.checked, &manifests.diagnostics);
    let errors = manifests.errors().count();
    let warnings = all.len() - errors;
    let verdict = if errors == 0 { "Valid" } else { "Not valid" };
    let mut text: String = all.iter().map(|it| format!("{it}\n")).collect();
    text += &format!("{verdict}. Objects: {objects}, errors: {errors}, warnings: {warnings}.\n");
    let json = json!({"valid": errors == 0, "objects": objects, "findings": all});
    args.offline.output.show(&json, &text)?;
    exit_with(errors > 0, false)
}
