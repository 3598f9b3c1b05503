use std::process::ExitCode;

use serde_json::json;

use super::options::{Format, Global, OfflineArgs};
use super::{CommandResult, show, show_json};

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
    manifests.refuse_too_much_text();
    manifests.apply_guardrails(&global.wiring());
    let errors = manifests.errors().count();
    if args.offline.output == Format::Json {
        show_json(
            &json!({"valid": errors == 0, "objects": manifests.checked, "findings": manifests.diagnostics}),
        )?;
    } else {
        let lines: String = manifests
            .diagnostics
            .iter()
            .map(|diagnostic| format!("{diagnostic}\n"))
            .collect();
        let verdict = if errors == 0 { "Valid" } else { "Not valid" };
        show(&format!(
            "{lines}{verdict}. Objects: {}, errors: {errors}, warnings: {}.\n",
            manifests.checked,
            manifests.diagnostics.len() - errors
        ))?;
    }
    Ok(if errors == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}
