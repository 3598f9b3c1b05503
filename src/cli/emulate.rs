//! `deop emulate`: serves the emulator of Google's APIs.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use super::options::{self, Global};
use super::{CommandResult, Failure, process, show, stop_signal};
use crate::emulator;

/// Serve an emulator of Google's APIs on loopback
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop emulate --latency 50ms --set operationMs=2000
  deop emulate --bucket acme-handbook=./handbook
  deop plan -f manifests/ --endpoint 'http://127.0.0.1:8085/{host}'
  curl 127.0.0.1:8085/emulator/log")]
pub struct Args {
    /// A loopback address; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8085")]
    listen: SocketAddr,
    /// Time added to each call
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    latency: Option<Duration>,
    /// Serve a folder as gs://NAME, for imports; repeatable. Each import reads it afresh
    #[arg(long, value_name = "NAME=DIR")]
    bucket: Vec<String>,
    /// Change a setting; repeatable. GET /emulator/settings lists them
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
}

fn bucket_folders(flags: &[String]) -> Result<BTreeMap<String, PathBuf>, Failure> {
    let mut folders = BTreeMap::new();
    for flag in flags {
        let Some((name, folder)) = flag.split_once('=') else {
            bail!("--bucket {flag:?}: write NAME=DIR, such as acme-handbook=./handbook");
        };
        let is_allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.');
        if name.is_empty() || !name.chars().all(is_allowed) {
            bail!(
                "--bucket {flag:?}: a bucket's name has only a-z, 0-9, -, _ and ., with no gs://"
            );
        }
        if let Err(error) = std::fs::read_dir(folder) {
            bail!("--bucket {flag:?}: can't read that folder: {error}");
        }
        if folders.insert(name.into(), folder.into()).is_some() {
            bail!("--bucket {name} is given twice; a bucket is one folder");
        }
    }
    Ok(folders)
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let address = args.listen;
    if !address.ip().is_loopback() {
        bail!("--listen {address}: the emulator has no authentication, so use a loopback address");
    }
    let mut settings = json!({"answerAgentPath": global.wiring().answer_agent_path, "latencyMs": args.latency.unwrap_or_default().as_millis() as u64});
    for setting in &args.set {
        let (name, value) = options::name_and_value("--set", setting)?;
        settings[name] = serde_json::from_str(value).unwrap_or_else(|_| Value::from(value));
    }
    let mut settings: emulator::Settings =
        serde_json::from_value(settings).map_err(|error| format!("--set: {error}"))?;
    settings.bucket_folders = bucket_folders(&args.bucket)?;
    let routes = emulator::routes(settings, process::now);
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener.map_err(|error| format!("--listen {address}: {error}"))?;
    let stop = stop_signal()?;
    show(&format!("listening on http://{}\n", listener.local_addr()?))?;
    let listener =
        axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true)));
    stop.run_until_cancelled(axum::serve(listener, routes).into_future())
        .await
        .transpose()?;
    Ok(ExitCode::SUCCESS)
}
