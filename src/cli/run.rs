//! `deop run`: turns flags into the operator's settings, and starts it.

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use clap::ValueEnum;
use clap::builder::BoolishValueParser;
use serde_json::json;
use tokio::net::TcpListener;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::options::{self, Global, Kube, Throughput, duration};
use super::{CommandResult, Failure, exit_with, process, stop_signal};
use crate::google::RetryPolicy;
use crate::model::json::digest;
use crate::model::kinds;
use crate::model::resource::Kind;
use crate::operator::{self, LeaseName};
use crate::reconcile::lifecycle;

/// Run the controller
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop run --leader-elect --listen :8080 --log-format json
  deop run --namespace hr --endpoint 'http://127.0.0.1:8085/{host}'")]
pub struct Args {
    /// Time between drift checks, lengthened by up to a tenth at random
    #[arg(long, env = "DEOP_INTERVAL", value_name = "TIME", default_value = "5m", value_parser = duration)]
    interval: Duration,
    #[command(flatten)]
    throughput: Throughput,
    /// How many changes in one project may be in preflight, or live and not yet verified, at once
    #[arg(long, env = "DEOP_MAX_UNVERIFIED", value_name = "COUNT", default_value = "4", value_parser = options::count())]
    max_unverified: usize,
    /// Manage only this namespace; repeatable
    #[arg(short, long, env = "DEOP_NAMESPACE", value_name = "NAME", value_delimiter = ',', value_parser = options::namespace)]
    namespace: Vec<String>,
    /// Manage only objects with these labels
    #[arg(short = 'l', long, env = "DEOP_SELECTOR", value_name = "SELECTOR")]
    selector: Option<String>,
    /// Leave this kind alone; repeatable. Without Authorization, no Secret is read
    #[arg(long, env = "DEOP_DISABLE_KIND", value_name = "KIND", value_delimiter = ',', value_parser = kinds::parse)]
    disable_kind: Vec<&'static Kind>,
    /// Reconcile only while holding a Lease
    #[arg(long, env = "DEOP_LEADER_ELECT", value_parser = BoolishValueParser::new())]
    leader_elect: bool,
    /// The Lease's name. The default is deop, with a suffix for each --namespace and --selector shard
    #[arg(long, env = "DEOP_LEASE_NAME", value_name = "NAME")]
    lease_name: Option<String>,
    /// The Lease's namespace. The default is the pod's, or the kubeconfig context's
    #[arg(long, env = "DEOP_LEASE_NAMESPACE", value_name = "NAME", value_parser = options::namespace)]
    lease_namespace: Option<String>,
    /// Let a namespace reach only the projects that a ProjectAccess grants it
    #[arg(long, env = "DEOP_REQUIRE_PROJECT_ACCESS", value_parser = BoolishValueParser::new())]
    require_project_access: bool,
    /// What to do about Guardrail objects
    #[arg(
        long,
        env = "DEOP_GUARDRAILS",
        value_name = "DUTY",
        default_value = "patrol"
    )]
    guardrails: operator::GuardrailDuty,
    /// Pull Google's audit log from this Pub/Sub subscription, to see drift at once; repeatable
    #[arg(long, env = "DEOP_AUDIT_SUBSCRIPTION", value_name = "NAME", value_delimiter = ',', value_parser = options::subscription)]
    audit_subscription: Vec<String>,
    /// How long a write with no reply may still take effect. The default is 30s, and 3m for a ReasoningEngine
    #[arg(long, env = "DEOP_CREATE_GRACE", value_name = "TIME", value_parser = duration)]
    create_grace: Option<Duration>,
    /// How long a deleted object waits for another to take its resource over, as in a rename; 0s turns the wait off
    #[arg(long, env = "DEOP_HANDOVER_GRACE", value_name = "TIME", default_value = "5s", value_parser = options::duration_or_zero)]
    handover_grace: Duration,
    /// How long Google may answer from the old settings after a write. A check's pass counts only after that
    #[arg(long, env = "DEOP_SETTLE", value_name = "TIME", default_value = "30s", value_parser = options::duration_or_zero)]
    settle: Duration,
    /// Serve /metrics, /healthz and /readyz at this address, such as 127.0.0.1:8080; :8080 means every address
    #[arg(long, env = "DEOP_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    #[arg(
        long,
        env = "DEOP_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text"
    )]
    log_format: LogFormat,
    /// error, warn, info, or debug for each call to Google
    #[arg(
        long,
        env = "DEOP_LOG_LEVEL",
        value_name = "LEVEL",
        default_value = "info"
    )]
    log_level: Level,
    #[command(flatten)]
    kube: Kube,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Only deop's own lines are let through: libraries log request and reply bodies, Secrets included.
pub fn start_logging(format: LogFormat, level: Level) {
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(process::stderr)
        .with_target(false);
    let coloured = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let lines = match format {
        LogFormat::Text => lines.with_ansi(coloured).boxed(),
        LogFormat::Json => lines
            .json()
            .flatten_event(true)
            .with_span_list(false)
            .boxed(),
    };
    let own_lines = Targets::new().with_target("deop", level);
    let subscriber = tracing_subscriber::registry().with(own_lines).with(lines);
    drop(subscriber.try_init());
}

async fn listen(address: &str) -> Result<TcpListener, Failure> {
    let listener = match address.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port) => {
            // Every address of the pod, whichever IP families its cluster has.
            let families = [Ipv6Addr::UNSPECIFIED.into(), IpAddr::from([0; 4])];
            TcpListener::bind(&families.map(|ip| SocketAddr::new(ip, port))[..]).await
        }
        None => TcpListener::bind(address).await,
    };
    let listener = listener.map_err(|error| format!("--listen {address}: {error}"))?;
    tracing::info!(address = %listener.local_addr()?, "serving metrics and probes");
    Ok(listener)
}

/// Each rollout slot has its share of the quota. However large that is, answers take time: 20 at once, at 20 s each.
fn time_per_question(query_rate: usize, max_unverified: usize) -> Duration {
    let shared = (Duration::from_secs(60) * max_unverified as u32).checked_div(query_rate as u32);
    shared.unwrap_or_default().max(Duration::from_secs(1))
}

pub async fn run(mut args: Args, global: &Global) -> CommandResult {
    start_logging(args.log_format, args.log_level);
    let stop = stop_signal()?;
    let client = args.kube.client().await?;
    let http2_clients = args.kube.http2_clients().await?;
    let listener = match &args.listen {
        Some(address) => Some(listen(address).await?),
        None => None,
    };
    args.namespace.sort();
    args.namespace.dedup();
    let selector = args.selector.filter(|selector| !selector.is_empty());
    let mut lease_name = "deop".to_owned();
    if !args.namespace.is_empty() || selector.is_some() {
        lease_name += &format!("-{}", digest(&json!([args.namespace, selector])));
    }
    let is_on = |name: &str| args.disable_kind.iter().all(|off| off.name != name);
    let mut google = global.google_settings(args.throughput.rate_limit, RetryPolicy::Brief);
    if google.rate_limit == 0.0 {
        google.query_rate = 0;
    }
    let settings = operator::Settings {
        kinds: kinds::ALL.iter().filter(|kind| is_on(kind.name)).collect(),
        lease: args.leader_elect.then(|| LeaseName {
            namespace: args
                .lease_namespace
                .unwrap_or(client.default_namespace().into()),
            name: args.lease_name.unwrap_or(lease_name),
        }),
        namespaces: args.namespace,
        selector,
        interval: args.interval,
        concurrency: args.throughput.concurrency,
        max_unverified: args.max_unverified,
        reads_secrets: is_on("Authorization"),
        require_project_access: args.require_project_access,
        guardrails: args.guardrails,
        audit_subscriptions: args.audit_subscription,
        lifecycle: lifecycle::Settings {
            wiring: global.wiring(),
            create_grace: args.create_grace,
            handover_grace: args.handover_grace,
            settle: args.settle,
            time_per_question: time_per_question(google.query_rate, args.max_unverified),
            absent_target: "does not exist in this namespace and shard. Apply it, or correct the name.",
            purpose: lifecycle::Purpose::Operate,
        },
        clock: process::now,
    };
    let result = operator::run(settings, google, client, http2_clients, listener, stop).await;
    let result = result.inspect_err(|error| tracing::error!("{error}"));
    exit_with(result.is_err(), false)
}
