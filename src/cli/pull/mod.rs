//! `deop pull`: writes Google's values of the declared fields into the files.
//!
//! A plan in which every object only observes finds what differs. `values` works out what each manifest should say,
//! `sources` finds the file where a value stands, and `splice` changes just that part of its text.

mod sources;
mod splice;
mod tree;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::manifest::ManifestSet;
use super::options::{self, Files, Global, Throughput};
use super::plan::prior_state::PriorState;
use super::plan::{PlanAction, PlannedGoogle, Planner};
use super::{CommandResult, Failure, exit_with, show, tell};
use crate::model::api::{ObjectKey, Reason};
use crate::model::text::one_line;
use crate::reconcile::field_diff::{FieldChange, coloured};
use sources::{Place, Sources};
use values::{Edit, Pulled};

/// Write Google's values of the declared fields into the files. Exits with 2 if a value could not be placed
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop pull -f manifests/ --dry-run
  deop pull -f overlays/prod/                    # a folder with a kustomization.yaml
  helm template helpdesk chart/ | deop pull -f -  # only prints")]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Only show what would change
    #[arg(long)]
    dry_run: bool,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", default_value = "default", value_parser = options::namespace)]
    namespace: String,
    #[command(flatten)]
    throughput: Throughput,
}

/// One field that differs, and what has come of it.
struct Difference {
    key: ObjectKey,
    /// `None` if the whole resource is missing.
    shown: Option<FieldChange>,
    /// Or why it can't be written.
    edits: Result<Vec<(Place, Edit)>, String>,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let (mut set, sources) = Sources::read(&args.files, &args.namespace, global).await?;
    set.errors().for_each(|it| tell(&it.to_string()));
    if set.errors().next().is_some() {
        bail!("the files have errors, so nothing was written");
    }
    if set.objects.is_empty() {
        bail!("the files hold none of deop's objects; check the path");
    }
    let (mut differences, is_whole) = compare(&mut set, &sources, &args, global).await?;
    let mut texts = BTreeMap::new();
    refuse_shared_values(&mut differences, &set, &sources);
    for difference in &mut differences {
        if let Ok(edits) = &difference.edits
            && let Err(why) = sources.apply(edits, &mut texts)
        {
            difference.edits = Err(why);
        }
    }
    if !args.dry_run {
        sources::write_all(&texts)?;
    }
    show(&text(&differences))?;
    let left = differences.iter().filter(|it| it.edits.is_err()).count();
    let (pulled, files) = (differences.len() - left, texts.len());
    tell(&match (differences.is_empty(), args.dry_run) {
        (true, _) if is_whole => "Google has what the files say.".into(),
        (_, true) => format!(
            "Fields to pull: {pulled}. Files to change: {files}. Left to you: {left}. Nothing was written."
        ),
        (_, false) => {
            format!("Fields pulled: {pulled}. Files changed: {files}. Left to you: {left}.")
        }
    });
    exit_with(!is_whole, left > 0)
}

/// Also says whether every object could be compared.
async fn compare(
    set: &mut ManifestSet,
    sources: &Sources,
    args: &Args,
    global: &Global,
) -> Result<(Vec<Difference>, bool), Failure> {
    set.guardrails.clear();
    set.objects.retain(|_, it| !it.manifest.kind.is_import());
    for entry in set.objects.values_mut() {
        entry.manifest.spec["managementPolicy"] = json!("Observe");
        entry.manifest.spec["suspend"] = json!(false);
    }
    let google = global.google(args.throughput.rate_limit)?;
    let mut planner = Planner::new(
        PlannedGoogle::new(&google, args.throughput.concurrency),
        global.wiring(),
        set,
        PriorState::Unknown,
        args.throughput.concurrency,
    );
    planner.settings.absent_target = "is not among the files. Add it with -f.";
    let (plan, projects) = (planner.plan().await, google.projects().clone());
    let (mut differences, mut is_whole) = (Vec::new(), true);
    for item in &plan.objects {
        let (key, message) = (&item.key, item.message.as_deref().unwrap_or_default());
        if item.reason == Some(Reason::NotFound) {
            let why = "Google has no such resource. Remove the object, or set spec.id if its display name was changed";
            differences.push(Difference {
                key: key.clone(),
                shown: None,
                edits: Err(why.into()),
            });
        } else if item.action == PlanAction::Blocked {
            is_whole = false;
            tell(&format!("error: {key} was not compared. {message}"));
        }
        for change in item
            .differences
            .iter()
            .filter(|_| item.reason != Some(Reason::NotFound))
        {
            let Pulled { shown, edits } = values::pull(set, key, change, &projects);
            let placed = |edit: Edit| Ok((sources.find(&edit)?, edit));
            differences.push(Difference {
                key: key.clone(),
                shown: Some(shown),
                edits: edits.and_then(|edits| edits.into_iter().map(placed).collect()),
            });
        }
    }
    Ok((differences, is_whole))
}

/// A text or a base that several objects use is changed only if Google has the same new value for all of them.
fn refuse_shared_values(differences: &mut [Difference], set: &ManifestSet, sources: &Sources) {
    let mut all = Vec::new();
    for difference in differences.iter() {
        let edits = difference.edits.iter().flatten();
        all.extend(
            edits.map(|(place, edit)| (difference.key.clone(), place.clone(), edit.new.clone())),
        );
    }
    for difference in differences {
        let mut edits = difference.edits.iter().flatten();
        let other = edits.find_map(|(place, edit)| {
            let agrees = |user: &ObjectKey, new: &Option<Value>| {
                all.iter()
                    .any(|it| (&it.0, &it.1, &it.2) == (user, place, new))
            };
            sources
                .users_of(place, edit, set)
                .into_iter()
                .find(|user| !agrees(user, &edit.new))
        });
        if let Some(other) = other {
            difference.edits = Err(format!(
                "{other} has its value from the same place, and Google has another for it"
            ));
        }
    }
}

fn text(differences: &[Difference]) -> String {
    let mut out = String::new();
    for Difference { key, shown, edits } in differences {
        let heading = match edits {
            Ok(edits) => {
                let mut files = Vec::from_iter(edits.iter().map(|(place, _)| &place.file));
                files.dedup();
                let files = Vec::from_iter(
                    files
                        .into_iter()
                        .map(|it: &PathBuf| it.display().to_string()),
                );
                ('~', format!("{key}, in {}", files.join(", ")))
            }
            Err(why) => ('!', format!("{key}, not placed: {why}")),
        };
        let lines = [heading]
            .into_iter()
            .chain(shown.iter().flat_map(FieldChange::lines));
        out.extend(lines.map(|(sign, text)| coloured((sign, one_line(&text)))));
        // A diff leaves lines out, and whoever places the value by hand needs it whole.
        if let Some(shown) = shown.as_ref().filter(|it| edits.is_err() && !it.sensitive) {
            out += &coloured((' ', one_line(&format!("  Google has: {}", shown.new))));
        }
    }
    out
}
