//! The flags of `deop status`, and its reads of the cluster and of Google.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::cli::export::{self, FoundResource};
use crate::cli::options::{self, Global, Kube, Throughput};
use crate::cli::status::{self, Fleet, render};
use crate::cli::{CommandResult, Failure, Format, exit_with, tell};
use crate::cluster;
use crate::cluster::status_code;
use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::kinds;
use crate::model::resource::{Kind, Projects, ResourceName};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};
use crate::reconcile::preflight_copy::is_copy;

/// Show the fleet by project and app, problems first. Exits with 0 if all is Ready, 2 if not, 1 for an error
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop status -A
  deop status -A --project acme-prod --unmanaged")]
pub struct Args {
    /// Show every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Show this namespace. The default is the context's
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    /// Show only this project, by id or number
    #[arg(long, value_name = "PROJECT", value_parser = options::project)]
    project: Option<String>,
    /// Also ask Google for what exists in these projects, and has no object
    #[arg(long)]
    unmanaged: bool,
    /// Give each object its own line, even where many alike are Ready
    #[arg(long)]
    all: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    throughput: Throughput,
    #[command(flatten)]
    kube: Kube,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let client = args.kube.client().await?;
    let namespace = args.namespace.as_deref();
    let namespace = (!args.all_namespaces).then(|| namespace.unwrap_or(client.default_namespace()));
    // A resource is managed if an object in any namespace names it, so `--unmanaged` reads them all.
    let cache = match read(&client, namespace.filter(|_| !args.unmanaged)).await {
        Err(error) if status_code(&error) == Some(403) && args.unmanaged && namespace.is_some() => {
            tell(
                "warning: you may not list other namespaces, so what they manage shows as unmanaged",
            );
            read(&client, namespace).await?
        }
        cache => cache?,
    };
    let mut projects = status::known_projects(&cache);
    let is_shown = |cached: &CachedObject, projects: &Projects| {
        let is_its_project = |project| projects.same(project, cached.project()) == Some(true);
        namespace.is_none_or(|name| name == &*cached.key.namespace)
            && args.project.as_deref().is_none_or(is_its_project)
    };
    // The projects of the objects that are shown, and the one that was asked for.
    let in_view = |projects: &Projects| -> BTreeSet<&str> {
        let shown = cache.all().filter(|cached| is_shown(cached, projects));
        let shown = shown.map(CachedObject::project);
        shown.chain(args.project.as_deref()).collect()
    };
    let mut unmanaged = Vec::new();
    let mut is_whole = true;
    if args.unmanaged {
        let google = global.google(args.throughput.rate_limit)?;
        let asked = in_view(&projects).into_iter().filter(|it| !it.is_empty());
        let asked = BTreeSet::from_iter(asked.map(|project| projects.id(project).to_owned()));
        let read = |project| inventory(&google, project, &cache, &args, global);
        let inventories = asked.iter().map(String::as_str).map(read);
        for (found, was_read) in futures::future::try_join_all(inventories).await? {
            for it in &found {
                projects.learn(&it.project, it.live.name.project());
            }
            unmanaged.extend(found);
            is_whole &= was_read;
        }
        status::keep_unmanaged(&mut unmanaged, &cache, &projects);
    }
    let guardrails = cluster::guardrails(&client, &global.wiring()).await?;
    let mut guardrails = guardrails.unwrap_or_default();
    let shown = || cache.all().filter(|cached| is_shown(cached, &projects));
    if let Some(project) = args.project.as_ref().filter(|_| shown().next().is_none())
        && let mut spellings = cache.all().map(CachedObject::project)
        && let Some(other) = spellings.find(|other| projects.same(project, other).is_none())
    {
        bail!(
            "no object spells its project {project}, and it is not known whether that is {other}; use the objects' spelling"
        );
    }
    if namespace.is_some() || args.project.is_some() {
        let in_view = in_view(&projects);
        guardrails.retain(|it| {
            in_view
                .iter()
                .any(|one| it.covers(one, &projects) == Some(true))
        });
    }
    let fleet = Fleet::new(&cache, shown(), &guardrails, &unmanaged, &projects);
    args.output.show(&fleet, &render::text(&fleet, args.all))?;
    exit_with(!is_whole, !fleet.ready)
}

async fn read(client: &kube::Client, namespace: Option<&str>) -> kube::Result<ObjectCache> {
    let list = |kind: &'static Kind| cluster::list(client, kind, namespace, None);
    let lists = futures::future::try_join_all(kinds::ALL.iter().map(list)).await?;
    let mut cache = ObjectCache::default();
    for (kind, objects) in kinds::ALL.iter().zip(lists) {
        for object in objects {
            cache.insert(Arc::new(CachedObject::new(kind, Arc::new(object))));
        }
    }
    Ok(cache)
}

/// What `export` would write and the preflight copies that no object has, and whether every read worked.
async fn inventory(
    google: &Client,
    project: &str,
    cache: &ObjectCache,
    args: &Args,
    global: &Global,
) -> Result<(Vec<FoundResource>, bool), Failure> {
    let used = cache
        .all()
        .filter_map(|it| Some(it.root.as_ref()?.location()));
    let locations: BTreeSet<_> = used.chain(USUAL_LOCATIONS).map(String::from).collect();
    let locations = Vec::from_iter(locations);
    let scope = Scope {
        project,
        locations: &locations,
        collection: DEFAULT_COLLECTION,
        kinds: &[],
        engine: None,
        concurrency: args.throughput.concurrency,
    };
    let inventory = Inventory::read(google, &scope).await?;
    for failure in &inventory.failures {
        tell(&format!("error: {failure}"));
    }
    let (resources, wiring) = (inventory.resources, global.wiring());
    let recorded = cache.all().filter(|it| it.has_rollout_slot);
    let recorded =
        Vec::from_iter(recorded.filter_map(|it| it.object.status().copy()?.parse().ok()));
    let is_unrecorded_copy = |name: &ResourceName| {
        is_copy(name)
            && name.collection() == "engines"
            && recorded
                .iter()
                .all(|it: &ResourceName| it.id() != name.id())
    };
    let copies = resources.iter().filter(|it| is_unrecorded_copy(&it.name));
    let mut found = Vec::from_iter(copies.filter_map(|it| FoundResource::new(it.clone(), project)));
    found.extend(export::worth_exporting(
        resources,
        &scope,
        &wiring,
        &mut Vec::new(),
    ));
    export::sort(&mut found);
    Ok((found, inventory.failures.is_empty()))
}
