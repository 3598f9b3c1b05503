//! What a command gets from outside its process: standard streams, signals, the clock and connections.
//!
//! `cargo test --lib` compiles `tests/simulation/process.rs` in place of this file, to run commands in a simulation.

pub use std::io::{stderr, stdin};
use std::path::Path;

pub use anstream::stdout;
use k8s_openapi::jiff::Timestamp;
use kube::config::{KubeConfigOptions, Kubeconfig};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use super::Failure;
use crate::cluster::{NewClient, connection};
use crate::google::Network;

pub fn now() -> Timestamp {
    Timestamp::now()
}

/// Cancelled by SIGTERM or Ctrl-C.
pub fn stop_signal() -> std::io::Result<CancellationToken> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(guard);
    });
    Ok(stop)
}

pub fn temporary_folder() -> std::path::PathBuf {
    std::env::temp_dir()
}

pub fn network() -> Network {
    Network::Real
}

pub async fn kube_client(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Client, Failure> {
    Ok(kube_config(kubeconfig, context).await?.try_into()?)
}

pub async fn http2_clients(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<NewClient, Failure> {
    let config = kube_config(kubeconfig, context).await?;
    Ok(connection::http2_clients(config).map_err(|error| error.to_string())?)
}

async fn kube_config(
    kubeconfig: Option<&Path>,
    context: Option<String>,
) -> Result<kube::Config, Failure> {
    let options = KubeConfigOptions {
        context,
        ..KubeConfigOptions::default()
    };
    let mut config = match (kubeconfig, &options.context) {
        (Some(file), _) => {
            kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?
        }
        (None, Some(_)) => kube::Config::from_kubeconfig(&options).await?,
        (None, None) => kube::Config::infer().await.map_err(|error| {
            format!("no cluster is configured; set KUBECONFIG, or give --kubeconfig ({error})")
        })?,
    };
    // The queue and the Lease do their own retries, on their own clocks.
    config.default_retry = false;
    Ok(config)
}
