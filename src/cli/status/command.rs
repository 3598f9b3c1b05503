//! The flags of `deop status`, and its reads of the cluster and of Google.

use std::collections::BTreeSet;

use crate::cli::app::Objects;
use crate::cli::export::{self, FoundResource};
use crate::cli::options::{self, Global, Kube, Throughput};
use crate::cli::status::{self, Fleet, render};
use crate::cli::{CommandResult, Failure, Format, exit_with, tell};
use crate::cluster;
use crate::cluster::status_code;
use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::ObjectKey;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::resource::{Projects, ResourceName};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};
use crate::reconcile::preflight_copy::is_copy;

/// Show the fleet by project and app, problems first. Exits with 0 if all is Ready, 2 if not, 1 for an error
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop status -A
  deop status -A --project acme-prod --unmanaged")]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

// The flags that `report` has too. A doc comment here would replace the command's own help.
#[derive(clap::Args)]
pub struct Selection {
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
    #[command(flatten)]
    throughput: Throughput,
    #[command(flatten)]
    pub kube: Kube,
}

/// What the flags have selected.
pub struct Seen {
    pub fleet: Fleet,
    pub objects: Objects,
    /// `None` if the user may not list them.
    pub guardrails: Option<Vec<Guardrail>>,
    pub has_read_google: bool,
    /// Whether every read of Google has worked.
    pub is_whole: bool,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let client = args.selection.kube.client().await?;
    let Seen {
        fleet, is_whole, ..
    } = args.selection.read(&client, global).await?;
    args.output
        .show(&fleet, &render::text(&fleet, args.selection.all))?;
    exit_with(!is_whole, !fleet.ready)
}

impl Selection {
    fn namespace<'a>(&'a self, client: &'a kube::Client) -> Option<&'a str> {
        let named = self.namespace.as_deref();
        (!self.all_namespaces).then(|| named.unwrap_or(client.default_namespace()))
    }

    pub fn shows(
        &self,
        client: &kube::Client,
        key: &ObjectKey,
        project: &str,
        projects: &Projects,
    ) -> bool {
        let is_its_project = |wanted| projects.same(wanted, project) == Some(true);
        self.namespace(client)
            .is_none_or(|name| name == &*key.namespace)
            && self.project.as_deref().is_none_or(is_its_project)
    }

    pub async fn read(&self, client: &kube::Client, global: &Global) -> Result<Seen, Failure> {
        let namespace = self.namespace(client);
        // A resource is managed if an object in any namespace names it, so `--unmanaged` reads them all.
        let mut objects = match Objects::read(client, namespace.filter(|_| !self.unmanaged)).await {
            Err(error)
                if status_code(&error) == Some(403) && self.unmanaged && namespace.is_some() =>
            {
                tell(
                    "warning: you may not list other namespaces, so what they manage shows as unmanaged",
                );
                Objects::read(client, namespace).await?
            }
            objects => objects?,
        };
        let (cache, mut projects) = (&objects.cache, objects.projects.clone());
        let is_shown = |cached: &CachedObject, projects: &Projects| {
            self.shows(client, &cached.key, cached.project(), projects)
        };
        // The projects of the objects that are shown, and the one that was asked for.
        let in_view = |projects: &Projects| -> BTreeSet<&str> {
            let shown = cache.all().filter(|cached| is_shown(cached, projects));
            let shown = shown.map(CachedObject::project);
            shown.chain(self.project.as_deref()).collect()
        };
        let mut unmanaged = Vec::new();
        let mut is_whole = true;
        if self.unmanaged {
            let google = global.google(self.throughput.rate_limit)?;
            let asked = in_view(&projects).into_iter().filter(|it| !it.is_empty());
            let asked = BTreeSet::from_iter(asked.map(|project| projects.id(project).to_owned()));
            let read = |project| inventory(&google, project, cache, self, global);
            let inventories = asked.iter().map(String::as_str).map(read);
            for (found, was_read) in futures::future::try_join_all(inventories).await? {
                for it in &found {
                    projects.learn(&it.project, it.live.name.project());
                }
                unmanaged.extend(found);
                is_whole &= was_read;
            }
            status::keep_unmanaged(&mut unmanaged, cache, &projects);
        }
        let guardrails = cluster::guardrails(client, &global.wiring()).await?;
        let may_list_guardrails = guardrails.is_some();
        let mut guardrails = guardrails.unwrap_or_default();
        let shown = || cache.all().filter(|cached| is_shown(cached, &projects));
        if let Some(project) = self.project.as_ref().filter(|_| shown().next().is_none())
            && let mut spellings = cache.all().map(CachedObject::project)
            && let Some(other) = spellings.find(|other| projects.same(project, other).is_none())
        {
            bail!(
                "no object spells its project {project}, and it is not known whether that is {other}; use the objects' spelling"
            );
        }
        if namespace.is_some() || self.project.is_some() {
            let in_view = in_view(&projects);
            guardrails.retain(|it| {
                in_view
                    .iter()
                    .any(|one| it.covers(one, &projects) == Some(true))
            });
        }
        let fleet = Fleet::new(cache, shown(), &guardrails, &unmanaged, &projects);
        objects.projects = projects;
        Ok(Seen {
            fleet,
            objects,
            guardrails: may_list_guardrails.then_some(guardrails),
            has_read_google: self.unmanaged,
            is_whole,
        })
    }
}

/// What `export` would write and the preflight copies that no object has, and whether every read worked.
async fn inventory(
    google: &Client,
    project: &str,
    cache: &ObjectCache,
    args: &Selection,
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
