//! The flags of `deop export`, and the writing of its files.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::cli::export::terraform::TerraformState;
use crate::cli::export::{self, Exporter, FoundResource};
use crate::cli::manifest::{read_text, unknown_location};
use crate::cli::options::{self, Global, Throughput};
use crate::cli::output::write_file;
use crate::cli::{CommandResult, Failure, exit_with, show, tell};
use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::text;
use crate::model::resource::Kind;
use crate::model::{kinds, yaml};

/// Write manifests of what a project holds. Standard error says what was skipped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop export --project acme-prod --observe --out manifests/
  deop export --project acme-prod --layout app --out apps/
  deop export --project acme-prod --location eu --kind Assistant
  deop export --from-terraform terraform.tfstate --removed-blocks removed.tf --out manifests/")]
pub struct Args {
    /// The project, by id or number
    #[arg(long, value_name = "PROJECT", value_parser = options::project, required_unless_present = "from_terraform")]
    project: Option<String>,
    /// Export only this app, and what it needs
    #[arg(long, value_name = "ID", conflicts_with = "kind")]
    engine: Option<String>,
    /// Export exactly the resources in this state file, or output of show -json; - is standard input
    #[arg(long, value_name = "FILE", conflicts_with_all = ["project", "engine", "kind", "location", "collection"])]
    from_terraform: Option<PathBuf>,
    /// Write the blocks that make Terraform forget the exported resources, and leave them in Google
    #[arg(
        long,
        value_name = "FILE",
        requires = "from_terraform",
        conflicts_with = "project"
    )]
    removed_blocks: Option<PathBuf>,
    /// Search this location; repeatable. The regions of the reasoning engines and templates that exported resources
    /// name are searched too
    #[arg(long, value_name = "LOCATION", value_delimiter = ',', default_values = USUAL_LOCATIONS)]
    location: Vec<String>,
    #[arg(long, value_name = "ID", default_value = DEFAULT_COLLECTION)]
    collection: String,
    /// Export only this kind; repeatable
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = kinds::parse)]
    kind: Vec<&'static Kind>,
    /// Set managementPolicy: Observe, so that applying the result can't write to Google
    #[arg(long)]
    observe: bool,
    /// Set this namespace on each object
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    /// Write one file per object into this folder, in place of standard output
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With app, write a Kustomize folder for each app and one for what they share, fit to commit
    #[arg(
        long,
        value_name = "LAYOUT",
        default_value = "flat",
        requires_if("app", "out")
    )]
    layout: Layout,
    /// Replace files that differ
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    throughput: Throughput,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Layout {
    Flat,
    App,
}

struct Selection {
    found: Vec<FoundResource>,
    is_incomplete: bool,
    /// For `--removed-blocks`.
    removed_blocks: String,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let google = global.google(args.throughput.rate_limit)?;
    let mut selection = match &args.from_terraform {
        Some(state) => in_terraform(state, &google).await?,
        None => in_project(&args, &google, global).await?,
    };
    let found = &mut selection.found;
    export::split_long_lists(found);
    export::sort(found);
    let failures = export::read_connector_inputs(&google, found).await;
    failures.iter().for_each(|note| tell(note));
    let (projects, wiring) = (google.projects().clone(), global.wiring());
    let mut exporter = Exporter::new(&projects, args.namespace.as_deref(), args.observe, &wiring);
    exporter.names_by_title = args.layout == Layout::App;
    let manifests = found
        .iter()
        .enumerate()
        .filter_map(|(index, it)| Some((index, exporter.manifest(it)?)));
    let manifests = Vec::from_iter(manifests);
    let count = manifests.len();
    exporter.notes.iter().for_each(|note| tell(note));
    let has_failed = manifests.len() < found.len() || !failures.is_empty();
    let mut files = Vec::new();
    match args.removed_blocks {
        Some(_) if has_failed => tell(
            "The removed blocks were not written, as Terraform would forget a resource that has no whole manifest.",
        ),
        file => files.extend(file.map(|file| (file, selection.removed_blocks))),
    }
    let mut printed = String::new();
    match (&args.out, args.layout) {
        (Some(folder), Layout::App) => {
            let below = export::layout::files(found, manifests).into_iter();
            files.extend(below.map(|(file, text)| (folder.join(file), text)));
        }
        (Some(folder), Layout::Flat) => files.extend(
            manifests
                .iter()
                .map(|(_, it)| (folder.join(file_name(it)), yaml::write(it))),
        ),
        (None, _) => printed.extend(
            manifests
                .iter()
                .map(|(_, it)| format!("---\n{}", yaml::write(it))),
        ),
    }
    write_files(&files, args.force)?;
    show(&printed)?;
    let is_incomplete = selection.is_incomplete || has_failed;
    let caveat = match is_incomplete {
        true => " Some resources could not be read or exported, so this is not everything.",
        false => "",
    };
    tell(&format!("Objects exported: {count}.{caveat}"));
    exit_with(is_incomplete, false)
}

async fn in_terraform(file: &Path, google: &Client) -> Result<Selection, Failure> {
    let state = read_text(file).and_then(|content| TerraformState::read(&content));
    let state = state.map_err(|error| format!("--from-terraform {}: {error}", file.display()))?;
    let migration = state.migrate(google).await;
    migration.notes.iter().for_each(|note| tell(note));
    Ok(Selection {
        removed_blocks: migration.removed_blocks(),
        is_incomplete: migration.is_incomplete,
        found: migration.found,
    })
}

async fn in_project(args: &Args, google: &Client, global: &Global) -> Result<Selection, Failure> {
    for location in &args.location {
        if !(kinds::ALL.iter()).any(|kind| kind.address.service.is_known_in(location)) {
            tell(&format!("warning: {}", unknown_location(location)));
        }
    }
    let scope = Scope {
        project: args.project.as_deref().unwrap_or_default(),
        locations: &args.location,
        collection: &args.collection,
        kinds: &args.kind,
        engine: args.engine.as_deref(),
        concurrency: args.throughput.concurrency,
    };
    let mut inventory = Inventory::read(google, &scope).await?;
    inventory.note_blind_spots().await?;
    let (resources, notes) = (inventory.resources, &mut inventory.notes);
    let mut found = export::worth_exporting(resources, &scope, &global.wiring(), notes);
    notes.iter().for_each(|note| tell(note));
    if let Some(engine) = scope.engine {
        let absent = || format!("no engine {engine:?} was found; check its id, and --location");
        found = export::app_of(engine, found).ok_or_else(absent)?;
    }
    Ok(Selection {
        found,
        is_incomplete: !inventory.failures.is_empty(),
        removed_blocks: String::new(),
    })
}

fn file_name(manifest: &Value) -> String {
    let kind = text(&manifest["kind"]).to_lowercase();
    format!("{kind}-{}.yaml", text(&manifest["metadata"]["name"]))
}

/// Writes nothing if it would replace a file that someone may have edited.
fn write_files(files: &[(PathBuf, String)], force: bool) -> Result<(), Failure> {
    for (file, text) in files {
        if !force && std::fs::read(file).is_ok_and(|old| old != text.as_bytes()) {
            let file = file.display();
            bail!("{file} exists and differs; use an empty folder, or --force");
        }
    }
    Ok(files
        .iter()
        .try_for_each(|(file, text)| write_file(file, text))?)
}
