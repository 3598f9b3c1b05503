//! The `deop` command. Each subcommand has a file, or a folder that holds its `command.rs`. `manifest` reads and
//! validates users' files, and `output` prints. Start with `dispatch` below, then `validate.rs`.

/// Returns from a command with this message as its error.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err(format!($($message)+).into())
    };
}

mod app;
mod ask;
mod call;
mod crds;
mod doctor;
mod emulate;
mod export;
mod freeze;
#[cfg(any(test, feature = "fuzz"))]
mod fuzz;
mod history;
mod html;
mod leftovers;
mod manifest;
mod options;
mod output;
mod plan;
mod preflight;
#[cfg_attr(test, path = "../../tests/simulation/process.rs")]
mod process;
mod pull;
mod report;
mod run;
mod search;
mod sessions;
#[cfg(test)]
#[path = "../../tests/simulation/mod.rs"]
mod simulation;
mod status;
mod target;
mod validate;
mod verify;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::api::Condition;
use crate::model::text::with_causes;
use options::Global;
use output::{Format, show, show_json, table, tell};
use process::stop_signal;

type Failure = Box<dyn std::error::Error + Send + Sync>;
type CommandResult = Result<ExitCode, Failure>;

/// Errors, usage errors too, exit with 1. 2 means that a plan has changes, a check failed, or an object is not Ready.
fn exit_with(has_error: bool, differs: bool) -> CommandResult {
    Ok(ExitCode::from(match (has_error, differs) {
        (true, _) => 1,
        (false, true) => 2,
        (false, false) => 0,
    }))
}

/// Keeps Google Discovery Engine (Gemini Enterprise, Agent Search) the way Git says.
#[derive(Parser)]
#[command(
    name = "deop",
    version,
    max_term_width = 110,
    after_help = "Examples:
  deop doctor --project acme-prod
  deop validate -f manifests/
  deop plan -f manifests/ --cluster
  deop export --project acme-prod --observe --out manifests/
  deop ask assistant/helpdesk 'How many days of leave do I get?'"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    Doctor(doctor::command::Args),
    Run(run::Args),
    Crds(crds::Args),
    Emulate(emulate::Args),
    Validate(validate::Args),
    Plan(plan::command::Args),
    Export(export::command::Args),
    Ask(ask::Args),
    Search(search::Args),
    Sessions(sessions::Args),
    Call(call::Args),
    Verify(verify::command::Args),
    History(history::Args),
    Status(status::command::Args),
    Report(report::Args),
    Freeze(freeze::FreezeArgs),
    Unfreeze(freeze::UnfreezeArgs),
    Pull(pull::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(deop completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            drop(error.print());
            return ExitCode::from(u8::from(error.use_stderr()));
        }
    };
    // It fails only if the embedding program has chosen a provider already.
    drop(rustls::crypto::aws_lc_rs::default_provider().install_default());
    let runtime = tokio::runtime::Runtime::new().map_err(Failure::from);
    exit_code(runtime.and_then(|runtime| {
        let result = runtime.block_on(dispatch(cli));
        runtime.shutdown_background();
        result
    }))
}

/// Also prints the error, if there is one.
fn exit_code(result: CommandResult) -> ExitCode {
    result.unwrap_or_else(|error| {
        let io_error = error.downcast_ref::<std::io::Error>();
        if let Some(error) = error.downcast_ref::<crate::google::Error>() {
            tell(&format!("error: {}", Condition::from(error.clone())));
        } else if io_error.is_none_or(|it| it.kind() != ErrorKind::BrokenPipe) {
            tell(&format!("error: {}", with_causes(&*error)));
        }
        ExitCode::FAILURE
    })
}

async fn dispatch(Cli { command, global }: Cli) -> CommandResult {
    if !matches!(command, Command::Run(_)) {
        run::start_logging(run::LogFormat::Text, tracing::Level::WARN);
    }
    match command {
        Command::Run(args) => run::run(args, &global).await,
        Command::Crds(args) => crds::run(&args),
        Command::Emulate(args) => emulate::run(args, &global).await,
        Command::Validate(args) => validate::run(&args, &global),
        Command::Plan(args) => plan::command::run(args, &global).await,
        Command::Export(args) => export::command::run(args, &global).await,
        Command::Ask(args) => ask::run(args, &global).await,
        Command::Search(args) => search::run(args, &global).await,
        Command::Sessions(args) => sessions::run(args, &global).await,
        Command::Call(args) => call::run(args, &global).await,
        Command::Verify(args) => verify::command::run(args, &global).await,
        Command::History(args) => history::run(args).await,
        Command::Status(args) => status::command::run(args, &global).await,
        Command::Report(args) => report::run(args, &global).await,
        Command::Freeze(args) => freeze::freeze(args).await,
        Command::Unfreeze(args) => freeze::unfreeze(args).await,
        Command::Pull(args) => pull::run(args, &global).await,
        Command::Doctor(args) => doctor::command::run(args, &global).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "deop", &mut script);
            std::io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}
