use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use futures::StreamExt;
use serde_json::Value;

use super::options::{self, Global, Throughput};
use super::{Failure, Outcome, show, tell};
use crate::api::problem::Problem;
use crate::api::spec::DEFAULT_COLLECTION;
use crate::copy::is_copy;
use crate::google::{Caller, Error};
use crate::json::text;
use crate::kinds;
use crate::manifest::export::Exporter;
use crate::manifest::yaml;
use crate::resource::address::Parent;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;
use crate::resource::service::Service;

/// Write manifests of what a project holds. Standard error says what was skipped
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop export --project acme-prod --observe --out manifests/
  deop export --project acme-prod --location eu --kind Assistant")]
pub struct Args {
    /// The project, by id or number
    #[arg(long, value_name = "PROJECT", value_parser = options::project)]
    project: String,
    /// Repeatable. Regions that an exported resource names a reasoning engine in are added
    #[arg(long, value_name = "LOCATION", value_delimiter = ',', default_values = ["global", "us", "eu", "us-central1"])]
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
    /// Replace files in --out that differ
    #[arg(long, requires = "out")]
    force: bool,
    #[command(flatten)]
    throughput: Throughput,
}

struct Survey<'a> {
    google: &'a Caller,
    args: &'a Args,
    found: Vec<(ResourceName, Value)>,
    listed: BTreeSet<&'static str>,
    incomplete: bool,
}

impl Survey<'_> {
    fn wants(&self, kind: &Kind) -> bool {
        self.args.kind.is_empty() || self.args.kind.iter().any(|wanted| wanted.name == kind.name)
    }

    fn parents(&self, kind: &Kind) -> Result<Vec<ResourceName>, Failure> {
        let found = |collection| {
            self.found
                .iter()
                .filter(move |(name, _)| name.collection() == collection)
                .map(|(name, _)| name.clone())
        };
        let mut locations: BTreeSet<_> = self.args.location.iter().cloned().collect();
        if kind.address.service == Service::AiPlatform {
            let pattern = regex::Regex::new(&format!(
                "/locations/([a-z0-9-]+)/{}/",
                kind.address.collection()
            ))?;
            for (_, resource) in &self.found {
                locations.extend(
                    pattern
                        .captures_iter(&resource.to_string())
                        .map(|found| found[1].to_owned()),
                );
            }
            locations.retain(|location| location.contains('-'));
        } else {
            locations.retain(|location| {
                !location.contains('-') || kind.address.service.is_known_in(location)
            });
        }
        let roots = locations
            .iter()
            .map(|location| ResourceName::root(&self.args.project, location))
            .collect::<Result<Vec<_>, _>>()?;
        let mut parents = Vec::new();
        for parent in kind.address.parents {
            match parent {
                Parent::Location => parents.extend(roots.iter().cloned()),
                Parent::Collection => {
                    for root in &roots {
                        parents.push(root.child("collections", &self.args.collection)?);
                    }
                }
                _ => parents.extend(found(parent.collection())),
            }
        }
        Ok(parents)
    }

    /// Whether a kind is wanted, or something that lives under it is.
    fn needs(&self, kind: &Kind) -> bool {
        let is_child = |other: &&Kind| {
            let mut parents = other.address.parents.iter();
            parents.any(|parent| parent.collection() == kind.address.collection())
        };
        self.wants(kind)
            || kinds::ALL
                .iter()
                .filter(is_child)
                .any(|child| self.needs(child))
    }

    async fn list(&mut self, kind: &'static Kind) -> Result<(), Failure> {
        if !self.needs(kind) || !self.listed.insert(kind.address.collection()) {
            return Ok(());
        }
        let google = self.google;
        let parents = self.parents(kind)?;
        let listings = parents
            .iter()
            .filter_map(|parent| Some((kind.listing(parent)?, parent)));
        let lists = futures::stream::iter(listings)
            .map(async |(listing, parent)| (google.list(&listing).await, parent));
        for (list, parent) in lists
            .buffered(self.args.throughput.concurrency)
            .collect::<Vec<_>>()
            .await
        {
            match list {
                Ok(resources) => {
                    let lasting = resources.into_iter().filter(|live| !is_copy(&live.name));
                    self.found
                        .extend(lasting.map(|live| (live.name, live.fields)));
                }
                Err(error) if error.is("NOT_FOUND") => {}
                Err(error @ (Error::Credentials(_) | Error::Unsent(_))) => return Err(error.into()),
                Err(error) => {
                    // Most projects never turn on Agent Runtime, so a refusal there is expected.
                    self.incomplete |= kind.address.service != Service::AiPlatform
                        || !error.is("PERMISSION_DENIED");
                    tell(&format!(
                        "skipped the {} of {parent}: {}",
                        kind.address.collection(),
                        Problem::from(error)
                    ));
                }
            }
        }
        Ok(())
    }
}

pub async fn run(args: Args, global: &Global) -> Outcome {
    let google = global.google(args.throughput.rate_limit)?;
    for location in args.location.iter().filter(|location| {
        !kinds::ALL
            .iter()
            .any(|kind| kind.address.service.is_known_in(location))
    }) {
        tell(&format!(
            "warning: {location} is not a known location; most apps are in global, us or eu"
        ));
    }
    let mut survey = Survey {
        google: &google,
        args: &args,
        found: Vec::new(),
        listed: BTreeSet::new(),
        incomplete: false,
    };
    for service in [Service::DiscoveryEngine, Service::AiPlatform] {
        for kind in kinds::ALL
            .iter()
            .filter(|kind| kind.address.service == service)
        {
            survey.list(kind).await?;
        }
    }
    survey.found.sort_by_cached_key(|(name, _)| {
        (name.location() != "global", name.local_path().to_owned())
    });
    let (projects, wiring) = (google.projects().clone(), global.wiring());
    let mut exporter = Exporter::new(
        &args.project,
        &projects,
        args.namespace.as_deref(),
        args.observe,
        &wiring,
    );
    let is_of = |kind: &Kind, name: &ResourceName, resource: &Value| {
        kind.address.collection() == name.collection() && kind.matches(resource)
    };
    for (name, resource) in survey
        .found
        .iter()
        .filter(|(name, resource)| !kinds::ALL.iter().any(|kind| is_of(kind, name, resource)))
    {
        tell(&format!(
            "skipped {name}: deop has no kind for {}",
            text(&resource["solutionType"])
        ));
    }
    let mut manifests = Vec::new();
    for kind in kinds::ALL.iter().filter(|kind| survey.wants(kind)) {
        for (name, resource) in survey
            .found
            .iter()
            .filter(|(name, resource)| is_of(kind, name, resource))
        {
            match kind.is_built_in(resource) {
                true => tell(&format!(
                    "skipped {name}: it is built in, and Google manages it"
                )),
                false => manifests.extend(exporter.manifest(kind, name, resource)),
            }
        }
    }
    if survey.listed.contains("agents")
        && survey
            .found
            .iter()
            .any(|(name, _)| name.collection() == "assistants")
    {
        tell(
            "note: Google says that it lists only the agents that the caller created; adopt others by id",
        );
    }
    exporter.notes.iter().for_each(|note| tell(note));
    match &args.out {
        Some(folder) => write_files(folder, &manifests, args.force)?,
        None => manifests
            .iter()
            .try_for_each(|manifest| show(&format!("---\n{}", yaml::write(manifest))))?,
    }
    tell(&format!(
        "Objects exported: {}.{}",
        manifests.len(),
        if survey.incomplete {
            " Some lists failed, so this is not everything."
        } else {
            ""
        }
    ));
    Ok(ExitCode::from(u8::from(survey.incomplete)))
}

/// Writes nothing if it would replace a file that someone may have edited.
fn write_files(folder: &Path, manifests: &[Value], force: bool) -> Result<(), Failure> {
    let file = |manifest: &Value| {
        folder.join(format!(
            "{}-{}.yaml",
            text(&manifest["kind"]).to_lowercase(),
            text(&manifest["metadata"]["name"])
        ))
    };
    let files: Vec<_> = manifests
        .iter()
        .map(|manifest| (file(manifest), yaml::write(manifest)))
        .collect();
    if let Some((file, _)) = files
        .iter()
        .find(|(file, text)| !force && std::fs::read(file).is_ok_and(|old| old != text.as_bytes()))
    {
        return Err(format!(
            "{} exists and differs; use an empty folder, or --force",
            file.display()
        )
        .into());
    }
    let written = std::fs::create_dir_all(folder).and_then(|()| {
        files
            .iter()
            .try_for_each(|(file, text)| std::fs::write(file, text))
    });
    Ok(written.map_err(|error| format!("--out {}: {error}", folder.display()))?)
}
