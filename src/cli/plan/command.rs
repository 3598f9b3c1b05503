//! The flags of `deop plan`, and the reading of its files and prior state.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::cli::manifest::{Diagnostic, Severity};
use crate::cli::options::{self, Files, Global, Kube, Throughput};
use crate::cli::plan::prior_state::{ClusterState, PriorState};
use crate::cli::plan::{PlannedGoogle, Planner, changed_only, render};
use crate::cli::{CommandResult, exit_with, show, show_json, tell};
use crate::reconcile::diff::Manifest;

/// The base is read on a second thread, which needs as much stack as the main one for deeply nested YAML.
const MAIN_STACK_BYTES: usize = 8 << 20;

/// Show what the controller would do in Google, without writing. Exits with 0 for no write, 2 for writes, 1 for an error
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop plan -f manifests/
  deop plan -f manifests/ --cluster -n hr
  deop plan -f head/manifests --base main/manifests -o markdown")]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// The previous revision of the manifests, so that the plan shows cleared fields and deleted objects; repeatable
    #[arg(long, value_name = "PATH", conflicts_with = "cluster")]
    base: Vec<PathBuf>,
    /// With --base, plan only the objects that differ from it, and what they affect
    #[arg(long, requires = "base", conflicts_with = "cluster")]
    changed_only: bool,
    /// Take the prior state from the cluster. Its objects that the files lack, in the files' namespaces, count as
    /// deleted
    #[arg(long)]
    cluster: bool,
    /// With --cluster, count only objects with these labels as deleted
    #[arg(short = 'l', long, value_name = "SELECTOR", requires = "cluster")]
    selector: Option<String>,
    /// Exit with 1 if the plan has a warning, such as for a deletion, a revocation or a replacement
    #[arg(long)]
    fail_on_warning: bool,
    /// The namespace of objects that name none. The default is the context's with --cluster, else default
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: PlanFormat,
    #[command(flatten)]
    throughput: Throughput,
    #[command(flatten)]
    kube: Kube,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PlanFormat {
    Text,
    Json,
    Markdown,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    options::one_standard_input(&args.files.paths, &args.base)?;
    let client = match args.cluster {
        true => Some(args.kube.client().await?),
        false => None,
    };
    let of_context = client.as_ref().map(kube::Client::default_namespace);
    let namespace = args
        .namespace
        .as_deref()
        .or(of_context)
        .unwrap_or("default");
    let google = global.google(args.throughput.rate_limit)?;
    let concurrency = args.throughput.concurrency;
    let planned_google = PlannedGoogle::new(&google, concurrency);
    // Google must not be read before the cluster, or what the operator creates in between would look lost.
    let reads_ahead = !args.cluster && !args.changed_only;
    let on_manifest = |manifest: &Manifest| {
        if reads_ahead {
            planned_google.read_ahead.start(manifest);
        }
    };
    let read = |paths| args.files.read(paths, namespace, global);
    let (mut files, mut base) = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(MAIN_STACK_BYTES);
        let base = (!args.base.is_empty()).then(|| thread.spawn_scoped(scope, || read(&args.base)));
        let base = base.map(|spawned| spawned.expect("a thread can be started"));
        let files = args.files.read_each(namespace, global, &on_manifest);
        (
            files,
            base.map(|it| it.join().expect("reading doesn't panic")),
        )
    });
    if let Some(base) = base.as_mut().filter(|_| args.changed_only) {
        changed_only::narrow(&mut files, base);
    }
    let is_warning = |it: &&Diagnostic| it.severity == Severity::Warning;
    for warning in files.diagnostics.iter().filter(is_warning) {
        tell(&warning.to_string());
    }
    // A warning about a whole file or folder means that the base may hold objects that were not read.
    for warning in base
        .iter()
        .flat_map(|it| &it.diagnostics)
        .filter(is_warning)
    {
        if warning.object.is_none() && warning.line.is_none() {
            tell(&format!("--base: {warning}"));
        }
    }
    let prior = match &client {
        Some(client) => {
            let mut namespaces = BTreeSet::from_iter(files.objects.keys().map(|it| &*it.namespace));
            namespaces.retain(|name| options::namespace(name).is_ok());
            // Files that hold only guardrails replace no namespace's objects.
            let needs_a_default = namespaces.is_empty() && files.guardrails.is_empty();
            namespaces.extend((needs_a_default || args.namespace.is_some()).then_some(namespace));
            let selector = args.selector.as_deref();
            let cluster =
                ClusterState::read(client.clone(), &namespaces, selector, &global.wiring()).await?;
            if cluster.guardrails.is_none() {
                tell(
                    "warning: the cluster's guardrails are not applied, as you may not list them; ask for that, or add them with -f",
                );
            }
            PriorState::Cluster(cluster)
        }
        None => base.map_or(PriorState::Unknown, |base| PriorState::Base(base.into())),
    };
    let planner = Planner::new(planned_google, global.wiring(), &files, prior, concurrency);
    let plan = planner.plan().await;
    match args.output {
        PlanFormat::Text => show(&render::text(&plan))?,
        PlanFormat::Markdown => show(&render::markdown(&plan))?,
        PlanFormat::Json => show_json(&plan)?,
    }
    let is_stopped = args.fail_on_warning && plan.warnings() > 0;
    if is_stopped {
        tell("error: the plan has warnings, and --fail-on-warning is set");
    }
    let exit = exit_with(plan.failed() || is_stopped, plan.writes());
    // The end of the process frees these much faster.
    std::mem::forget((plan, planner));
    std::mem::forget(files);
    exit
}
