//! `deop history`: shows an object's revisions, or the manifest of one of them. `timeline` does so for a whole app.

pub mod timeline;

use std::process::ExitCode;

use k8s_openapi::jiff::tz::TimeZone;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::Resource;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::app::{self, AppArgs};
use super::options::{self, Kube};
use super::target::{fetch, kind_and_name};
use super::{CommandResult, Failure, Format, table, tell};
use crate::cluster::history::store::Store;
use crate::cluster::texts;
use crate::model::api::{API_VERSION, Object, ObjectKey, Time, time};
use crate::model::resource::Kind;
use crate::model::text::one_line;
use crate::model::{kinds, yaml};
use crate::reconcile::diff::references;
use crate::reconcile::field_diff::{FieldChange, coloured};
use crate::reconcile::history::{HistoryCause, Revision, secrets, with_texts};

const NO_PARAMETERS: &str = "note: history keeps no parameters and no extraFields, which may be secret; add spec.params and its like again";

/// Show what changed in Google, when and why; or print the manifest as it was at some time
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop history app/intranet --since 24h
  deop history assistant/helpdesk --diff
  deop history assistant/helpdesk --at 2026-03-10T14:00:00Z >helpdesk.yaml")]
pub struct Args {
    /// KIND/NAME in the cluster, such as assistant/helpdesk; or app/ID for all objects of an app
    target: String,
    /// Leave out what came before this time, written as for --at
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with_all = ["at", "revision"])]
    since: Option<Timestamp>,
    #[command(flatten)]
    app: AppArgs,
    /// Show the values before and after each change
    #[arg(long, conflicts_with_all = ["at", "revision"])]
    diff: bool,
    /// Print the manifest of what was live then: 2026-03-10T14:00:00Z, 2026-03-10 (its start, in UTC), or 2h for that long ago
    #[arg(long, value_name = "TIME", value_parser = parse_time, conflicts_with = "revision")]
    at: Option<Timestamp>,
    /// Print the manifest of what was live after this revision
    #[arg(long, value_name = "N")]
    revision: Option<i64>,
    /// The object's namespace. The default is the context's, or for an app all that you may list
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    kube: Kube,
}

/// A time given in whole seconds means the end of that second, so that it includes the revisions made within it.
pub fn parse_time(text: &str) -> Result<Timestamp, String> {
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse().ok()?).ok();
    let duration = humantime::parse_duration(text).ok();
    let ago = || Timestamp::now().checked_sub(duration?).ok();
    let time = text.parse().ok().or_else(in_utc).or_else(ago);
    let rest = SignedDuration::from_millis(if text.contains('.') { 0 } else { 999 });
    let time = time.and_then(|time| time.checked_add(rest).ok());
    time.ok_or("write a time such as 2026-03-10T14:00:00Z, or how long ago, such as 2h".into())
}

pub async fn run(args: Args) -> CommandResult {
    if app::id_in(&args.target).is_some() {
        return timeline::run(&args).await;
    }
    let no_target = || format!("{:?} is no object; write KIND/NAME or app/ID", args.target);
    let (kind, name) = kind_and_name(&args.target).ok_or_else(no_target)?;
    if ["guardrail", "guardrails"].contains(&kind.to_lowercase().as_str()) {
        return of_guardrail(&args, name).await;
    }
    let kind = kinds::parse(kind)?;
    let client = args.kube.client().await?;
    let object = fetch(&client, kind, args.namespace.as_deref(), name).await?;
    let key = ObjectKey::of(kind.name, object.meta());
    let mut revisions = Store::of(client.clone(), &key, object.uid()).read().await?;
    if revisions.is_empty() {
        revisions.extend(only_revision(&client, kind, &key, &object).await?);
    }
    if let Some(chosen) = choose(&args, &key, &revisions)? {
        let manifest = manifest(kind, &key, chosen)?;
        if kind.spec().holds_secret() {
            tell(NO_PARAMETERS);
        }
        args.output.show(&manifest, &yaml::write(&manifest))?;
        return Ok(ExitCode::SUCCESS);
    }
    list(&args, &key, &revisions)
}

/// A guardrail's history lists the repairs that it made to assistants.
async fn of_guardrail(args: &Args, name: &str) -> CommandResult {
    if args.at.is_some() || args.revision.is_some() {
        bail!("a guardrail's history has its repairs, and no manifest; use --diff");
    }
    let client = args.kube.client().await?;
    let resource = kinds::GUARDRAILS.api_resource();
    let api = kube::Api::<DynamicObject>::all_with(client.clone(), &resource);
    let object = api.get(name).await?;
    let key = ObjectKey::of(kinds::GUARDRAILS.name, object.meta());
    // A tenant can forge a revision in its own namespace, but can't write a guardrail's status.
    let recorded = object.data["status"]["historyNamespace"].as_str();
    let namespace = recorded.or(args.namespace.as_deref()).ok_or_else(|| {
        format!("{key} has no status.historyNamespace yet; give the operator's namespace with --namespace")
    })?;
    let kept_in = ObjectKey {
        namespace: namespace.into(),
        ..key.clone()
    };
    let uid = object.metadata.uid.unwrap_or_default();
    list(args, &key, &Store::of(client, &kept_in, &uid).read().await?)
}

fn list(args: &Args, key: &ObjectKey, revisions: &[Revision]) -> CommandResult {
    let revisions = &revisions
        [revisions.partition_point(|it| Some(time::parse(&it.entry.time)) < args.since)..];
    if revisions.is_empty() && args.output == Format::Text && args.since.is_none() {
        tell(&format!("{key} has no history."));
    } else {
        let mut json = json!(key);
        json["revisions"] = json!(revisions);
        args.output.show(&json, &text(args, revisions))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// No revision is stored until the first change after a create. Until then, the only one is made from the object.
async fn only_revision(
    client: &kube::Client,
    kind: &'static Kind,
    key: &ObjectKey,
    object: &Object,
) -> Result<Option<Revision>, Failure> {
    let status = object.status();
    let mut spec: Value = object.spec()?;
    secrets::remove_from_spec(kind, &mut spec);
    if status.origin.is_none() || spec["revisionHistoryLimit"] == 0 {
        return Ok(None);
    }
    let mut applied = None;
    if status.has_applied(object.generation()) {
        let mut references = references::in_spec(kind, &spec);
        references.retain(|reference| reference.key.is_some() && !reference.is_secret());
        let texts = texts::read(client, &key.namespace, &references).await;
        applied = texts
            .iter()
            .all(Result::is_ok)
            .then(|| with_texts(spec, &references, &texts));
    }
    Ok(Some(Revision::first(object, &status, applied)))
}

fn choose<'a>(
    args: &Args,
    key: &ObjectKey,
    revisions: &'a [Revision],
) -> Result<Option<&'a Revision>, String> {
    let chosen = match (args.at, args.revision) {
        (Some(at), _) => revisions
            .iter()
            .filter(|it| !it.entry.cause.is_a_note())
            .rfind(|it| time::parse(&it.entry.time) <= at),
        (None, Some(number)) => revisions.iter().find(|it| it.revision == number),
        (None, None) => return Ok(None),
    };
    match (chosen, revisions.first().zip(revisions.last())) {
        (Some(chosen), _) => Ok(Some(chosen)),
        (None, Some((first, last))) => Err(format!(
            "the history of {key} doesn't have that; it has revisions {} to {}, from {} on",
            first.revision, last.revision, first.entry.time
        )),
        (None, None) => Err(format!("{key} has no history")),
    }
}

fn manifest(kind: &Kind, key: &ObjectKey, chosen: &Revision) -> Result<Value, String> {
    if chosen.entry.cause == HistoryCause::Preflight {
        let number = chosen.revision;
        return Err(format!(
            "revision {number} failed its preflight, and never went live; --diff shows it"
        ));
    }
    if chosen.entry.cause.is_a_note() || chosen.entry.cause == HistoryCause::Deletion {
        let (number, cause) = (chosen.revision, chosen.entry.cause);
        return Err(format!(
            "revision {number} ({cause}) has no manifest; choose the one before it"
        ));
    }
    let Some(Value::Object(stored)) = &chosen.entry.spec else {
        return Err(format!(
            "the manifest of revision {} is not known: it was over 1 MiB, or the object has not applied it",
            chosen.revision
        ));
    };
    let mut spec = serde_json::Map::new();
    for (field, schema) in &kind.spec().properties {
        // The API server filled in the defaults, so the user's manifest didn't have them.
        let is_default = |it: &Value| schema.rules.local && schema.default.as_ref() == Some(it);
        if let Some(value) = stored.get(field).filter(|value| !is_default(value)) {
            spec.insert(field.clone(), value.clone());
        }
    }
    let metadata = json!({"name": key.name, "namespace": key.namespace});
    Ok(json!({"apiVersion": API_VERSION, "kind": key.kind, "metadata": metadata, "spec": spec}))
}

fn text(args: &Args, revisions: &[Revision]) -> String {
    let heading = ["REVISION", "TIME", "CAUSE", "VERDICT", "ACTOR", "FIELDS"].map(String::from);
    let lines = table([heading].into_iter().chain(revisions.iter().map(row)));
    with_diffs(args, lines, revisions.iter())
}

/// `lines` has a heading, and then a line for each revision.
fn with_diffs<'a>(
    args: &Args,
    lines: Vec<String>,
    revisions: impl Iterator<Item = &'a Revision>,
) -> String {
    let mut lines = lines.into_iter();
    let mut out = lines.next().unwrap_or_default() + "\n";
    for (revision, line) in revisions.zip(lines) {
        out += &(line + "\n");
        if args.diff {
            let lines = revision.entry.fields.iter().flat_map(FieldChange::lines);
            out.extend(lines.map(|(sign, text)| coloured((sign, one_line(&text)))));
        }
    }
    out
}

pub fn row(revision: &Revision) -> [String; 6] {
    let entry = &revision.entry;
    let mut cause = entry.cause.to_string();
    if !entry.confirmed {
        cause += " (unconfirmed)";
    }
    let mut fields = Vec::from_iter(entry.fields.iter().map(|it| &*it.path)).join(", ");
    fields.extend(entry.resource.iter().map(|name| format!(" of {name}")));
    fields.extend(entry.message.clone());
    let mut verdict = String::from_iter(revision.verdict.iter().map(ToString::to_string));
    if !entry.failed_checks.is_empty() {
        verdict += &format!(" ({})", entry.failed_checks.join(", "));
    }
    let cells = [
        revision.revision.to_string(),
        Time::from(entry.time.clone()).to_string(),
        cause,
        verdict,
        entry
            .change_cause
            .clone()
            .or(entry.actor.clone())
            .unwrap_or_default(),
        fields,
    ];
    cells.map(|cell| if cell.is_empty() { "-".into() } else { cell })
}
