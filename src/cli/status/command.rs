use std::collections::BTreeSet;
use std::process::ExitCode;
use std::sync::Arc;

use crate::cli::export::{self, FoundResource};
use crate::cli::options::{self, Format, Global, Kube, Throughput};
use crate::cli::status::render::{self, Detail};
use crate::cli::status::{self, Fleet};
use crate::cli::{CommandResult, DIFFERS, Failure, show, show_json, tell};
use crate::cluster;
use crate::cluster::status_code;
use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::kinds;
use crate::model::resource::projects::Projects;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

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
    let namespace = args
        .namespace
        .as_deref()
        .unwrap_or(client.default_namespace());
    let namespace = (!args.all_namespaces).then_some(namespace);
    // An object of any namespace makes a resource a managed one.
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
        namespace.is_none_or(|name| name == &*cached.key.namespace)
            && args
                .project
                .as_ref()
                .is_none_or(|project| projects.same(project, cached.project()) == Some(true))
    };
    let mut unmanaged = Vec::new();
    let mut is_whole = true;
    if args.unmanaged {
        let google = global.google(args.throughput.rate_limit)?;
        let shown = cache
            .all()
            .filter(|cached| is_shown(cached, &projects))
            .map(CachedObject::project);
        let asked = shown
            .chain(args.project.as_deref())
            .filter(|project| !project.is_empty());
        let asked: BTreeSet<_> = asked
            .map(|project| projects.id(project).to_owned())
            .collect();
        let inventories = asked
            .iter()
            .map(|project| inventory(&google, project, &cache, &args, global));
        for (found, was_read) in futures::future::try_join_all(inventories).await? {
            found
                .iter()
                .for_each(|it| projects.learn(&it.project, it.live.name.project()));
            unmanaged.extend(found);
            is_whole &= was_read;
        }
        status::keep_unmanaged(&mut unmanaged, &cache, &projects);
    }
    let mut guardrails = cluster::guardrails(&client, &global.wiring())
        .await?
        .unwrap_or_default();
    let shown = || cache.all().filter(|cached| is_shown(cached, &projects));
    if let Some(project) = args.project.as_ref().filter(|_| shown().next().is_none())
        && let Some(other) = cache
            .all()
            .find(|cached| projects.same(project, cached.project()).is_none())
    {
        let other = other.project();
        return Err(format!("no object spells its project {project}, and it is not known whether that is {other}; use the objects' spelling").into());
    }
    if namespace.is_some() || args.project.is_some() {
        let in_view: BTreeSet<_> = shown()
            .map(CachedObject::project)
            .chain(args.project.as_deref())
            .collect();
        guardrails.retain(|it| {
            in_view
                .iter()
                .any(|project| it.covers(project, &projects) == Some(true))
        });
    }
    let fleet = Fleet::new(&cache, shown(), &guardrails, &unmanaged, &projects);
    match args.output {
        Format::Text => show(&render::text(
            &fleet,
            if args.all {
                Detail::All
            } else {
                Detail::Folded
            },
        ))?,
        Format::Json => show_json(&fleet)?,
    }
    Ok(if is_whole {
        ExitCode::from(if fleet.ready { 0 } else { DIFFERS })
    } else {
        ExitCode::FAILURE
    })
}

async fn read(client: &kube::Client, namespace: Option<&str>) -> kube::Result<ObjectCache> {
    let lists = kinds::ALL
        .iter()
        .map(|kind| cluster::list(client, kind, namespace, None));
    let mut cache = ObjectCache::default();
    for (kind, objects) in kinds::ALL
        .iter()
        .zip(futures::future::try_join_all(lists).await?)
    {
        for object in objects {
            cache.insert(Arc::new(CachedObject::new(kind, Arc::new(object))));
        }
    }
    Ok(cache)
}

/// What `export` would write, and whether every read worked.
async fn inventory(
    google: &Client,
    project: &str,
    cache: &ObjectCache,
    args: &Args,
    global: &Global,
) -> Result<(Vec<FoundResource>, bool), Failure> {
    let used = cache
        .all()
        .filter_map(|cached| cached.root.as_ref())
        .map(|root| root.location());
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
    inventory
        .failures
        .iter()
        .for_each(|failure| tell(&format!("error: {failure}")));
    let mut found = export::worth_exporting(
        inventory.resources,
        &scope,
        &global.wiring(),
        &mut Vec::new(),
    );
    export::sort(&mut found);
    Ok((found, inventory.failures.is_empty()))
}
