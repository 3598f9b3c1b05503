//! `deop emulate`: serves the emulator of Google's APIs.

use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use serde_json::{Value, json};

use super::options::{self, Global};
use super::{CommandResult, process, show, stop_signal};
use crate::emulator;

/// Serve an emulator of Google's APIs on loopback
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop emulate --latency 50ms --set operationMs=2000
  deop plan -f manifests/ --endpoint 'http://127.0.0.1:8085/{host}'
  curl 127.0.0.1:8085/emulator/log")]
pub struct Args {
    /// A loopback address; port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8085")]
    listen: SocketAddr,
    /// Time added to each call
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    latency: Option<Duration>,
    /// Change a setting; repeatable. GET /emulator/settings lists them
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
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
    let settings = serde_json::from_value(settings).map_err(|error| format!("--set: {error}"))?;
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
