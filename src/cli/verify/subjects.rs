//! Works out what `deop verify` asks of which resource, from the flags and from the files or the cluster.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::cli::manifest::{ManifestSet, read_text};
use crate::cli::preflight::ChangeArgs;
use crate::cli::target::{self, TargetArgs};
use crate::cli::{Failure, options, tell};
use crate::cluster::texts;
use crate::google::Client;
use crate::model::api::verify::{Judge, Suite};
use crate::model::api::{Condition, ObjectKey, Passes, Reason, Verify};
use crate::model::checks::csv::{self, Sheet};
use crate::model::checks::{Case, CheckSet};
use crate::model::kinds;
use crate::model::resource::{Kind, ResourceName};
use crate::reconcile::diff::references;

#[derive(clap::Args)]
pub struct SuiteArgs {
    /// A CSV file of up to 2,000 questions, or - for standard input. It takes the place of the object's own suite
    #[arg(long, value_name = "FILE")]
    questions: Option<PathBuf>,
    /// The header of the column for a role, such as reference=Answer; repeatable
    #[arg(long, value_name = "ROLE=HEADER", value_parser = column)]
    column: Vec<(String, String)>,
    /// The suite fails if fewer than this percentage of its cases pass
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    min_pass_rate: Option<f64>,
    /// The model on Vertex AI that compares answers with reference answers, such as gemini-2.5-flash
    #[arg(long, value_name = "MODEL", value_parser = model)]
    judge_model: Option<String>,
    /// Where that model runs, such as europe-west4. The questions and answers are sent there
    #[arg(long, value_name = "LOCATION", value_parser = options::namespace)]
    judge_location: Option<String>,
}

fn column(text: &str) -> Result<(String, String), String> {
    let (role, header) = text
        .split_once('=')
        .ok_or("write ROLE=HEADER, such as reference=Answer")?;
    Ok((role.into(), header.into()))
}

fn percent(text: &str) -> Result<f64, String> {
    match text.trim_end_matches('%').parse::<f64>() {
        // Whoever writes 0.9 means 90%, and would get a gate that is always open.
        Ok(share) if share > 0.0 && share < 1.0 => {
            Err("write a percentage, such as 90 for 0.9".into())
        }
        Ok(rate) if (0.0..=100.0).contains(&rate) => Ok(rate),
        _ => Err("write a percentage from 0 to 100".into()),
    }
}

fn model(text: &str) -> Result<String, String> {
    match text.starts_with(char::is_alphanumeric) && options::is_plain(text, ".@-") {
        true => Ok(text.into()),
        false => Err("write a model such as gemini-2.5-flash".into()),
    }
}

/// One object, or a resource that was named without one.
pub struct Subject {
    pub key: ObjectKey,
    pub questions: Result<Questions, Condition>,
}

pub struct Questions {
    pub set: CheckSet,
    pub cases: Vec<Case>,
    /// The results of the operator's last run.
    pub before: Passes,
}

impl Subject {
    pub fn can_be_copied(&self) -> bool {
        kinds::named(self.key.kind).is_some_and(target::can_be_copied)
    }
}

impl SuiteArgs {
    pub fn is_its_file(&self, file: &Path) -> bool {
        let own = self
            .questions
            .as_ref()
            .and_then(|it| it.canonicalize().ok());
        own.is_some() && own == file.canonicalize().ok()
    }

    /// The file of `--questions`.
    pub fn read(&self, change: &ChangeArgs) -> Result<Option<Sheet>, Failure> {
        let Some(file) = &self.questions else {
            return Ok(None);
        };
        let others = [&change.files.paths[..], &change.base].concat();
        options::one_standard_input(std::slice::from_ref(file), &others)?;
        let (name, columns) = (file.display(), self.column.iter().cloned().collect());
        let text = read_text(file).map_err(|error| format!("{name} {error}"))?;
        let sheet = csv::read(&text, &columns).map_err(|error| format!("{name}: {error}"))?;
        sheet
            .note()
            .inspect(|note| tell(&format!("note: {name}: {note}")));
        Ok(Some(sheet))
    }

    /// Whether a flag is about a suite, and none is given with them.
    fn is_unused(&self, verifies: &[Option<Verify>]) -> bool {
        (self.min_pass_rate.is_some() || !self.column.is_empty())
            && self.questions.is_none()
            && verifies.iter().flatten().all(|it| it.suite.is_none())
    }

    /// The object's `verify` with the flags applied, and the cases of its suite.
    fn apply(
        &self,
        key: &ObjectKey,
        own: Option<Verify>,
        given: Option<Sheet>,
    ) -> Result<(Verify, Vec<Case>), Condition> {
        let mut verify =
            own.unwrap_or_else(|| Verify::deserialize(json!({})).expect("no field is required"));
        let sheet = match (given, &mut verify.suite) {
            (Some(sheet), suite) => {
                *suite = Some(Suite::default());
                sheet
            }
            (None, Some(suite)) => {
                suite.columns.extend(self.column.iter().cloned());
                let read = csv::read(suite.csv.as_deref().unwrap_or_default(), &suite.columns);
                let sheet = read.map_err(|error| {
                    Reason::Invalid.because(format!("spec.verify.suite: {error}."))
                })?;
                sheet
                    .note()
                    .inspect(|note| tell(&format!("note: the suite of {key}: {note}")));
                sheet
            }
            (None, None) => Sheet::default(),
        };
        if let Some(suite) = &mut verify.suite {
            suite.min_pass_rate = self.min_pass_rate.or(suite.min_pass_rate);
        }
        let (own_model, own_location) = verify
            .judge
            .take()
            .map(|it| (it.model, it.location))
            .unzip();
        let model = self.judge_model.clone().or(own_model);
        let location = self.judge_location.clone().or(own_location);
        verify.judge = model
            .zip(location)
            .map(|(model, location)| Judge { model, location });
        let checks = verify
            .checks
            .iter()
            .filter(|it| it.expect.reference.is_some());
        let cases = sheet.cases.iter().filter(|it| it.needs_a_judge());
        let mut judged = checks
            .map(|it| format!("Check {}", it.name))
            .chain(cases.map(|it| format!("Row {}", it.row)));
        if let Some(first) = judged.next().filter(|_| verify.judge.is_none()) {
            return Err(Reason::Invalid.because(format!(
                "{first} has a reference answer, which needs a judge. Give --judge-model and --judge-location."
            )));
        }
        drop(judged);
        Ok((verify, sheet.cases))
    }
}

const NO_SUITE: &str = "--min-pass-rate and --column are for a suite; give one with --questions";

fn questions(
    key: &ObjectKey,
    kind: &'static Kind,
    resource: ResourceName,
    reasoning_engine: Option<String>,
    (verify, cases): (Verify, Vec<Case>),
) -> Questions {
    let set = CheckSet {
        owner: key.clone(),
        kind,
        resource,
        copy: None,
        reasoning_engine,
        verify,
    };
    Questions {
        set,
        cases,
        before: Passes::new(),
    }
}

/// An object in the cluster, or a resource name.
pub async fn of_target(
    google: &Client,
    target: &TargetArgs,
    args: &SuiteArgs,
    given: Option<Sheet>,
) -> Result<Subject, Failure> {
    let found = target.find(target::takes_questions).await?;
    let (kind, name) = found.asked(google).await?;
    let mut key = ObjectKey {
        kind: kind.name,
        namespace: "".into(),
        name: name.id().into(),
    };
    let (mut own, mut before) = (None, Passes::new());
    if let Some((object, client)) = &found.object {
        key = ObjectKey::of(kind.name, kube::Resource::meta(object));
        let mut spec: Value = object.spec()?;
        if let Some(reference) = references::of_suite(kind, &spec).filter(|_| given.is_none()) {
            let mut texts =
                texts::read(client, &key.namespace, std::slice::from_ref(&reference)).await;
            reference.inline(&mut spec, &texts.remove(0).map_err(|it| it.message)?);
        }
        own = Verify::of(&spec);
        let baseline = object.status().verification.and_then(|it| it.baseline);
        before.extend(baseline.iter().flat_map(|it| it.passes()));
    }
    if own.is_none() && given.is_none() {
        bail!(
            "there is nothing to check: {key} has no spec.verify here; give a file with --questions"
        );
    }
    if args.is_unused(std::slice::from_ref(&own)) {
        bail!("{NO_SUITE}");
    }
    let applied = args.apply(&key, own, given).map_err(|it| it.message)?;
    let questions = questions(&key, kind, name, found.reasoning_engine, applied);
    Ok(Subject {
        key,
        questions: Ok(Questions {
            before,
            ..questions
        }),
    })
}

/// The target's object, or without one each object that has checks.
pub async fn in_files(
    google: &Client,
    manifests: &ManifestSet,
    target: Option<&str>,
    namespace: Option<&str>,
    args: &SuiteArgs,
    mut given: Option<Sheet>,
) -> Result<Vec<Subject>, Failure> {
    let chosen = match (target, &given) {
        (Some(target), _) => Some(target::in_files(manifests, target, namespace)?),
        (None, Some(_)) => Some(only_app(manifests)?),
        (None, None) => None,
    };
    let (mut subjects, mut verifies) = (Vec::new(), Vec::new());
    for (key, manifest) in manifests.valid() {
        let (is_chosen, written) = (chosen == Some(key), Verify::of(&manifest.spec));
        let given = given.take_if(|_| is_chosen);
        if (target.is_some() && !is_chosen) || (written.is_none() && given.is_none()) {
            continue;
        }
        verifies.push(written.clone());
        let prepare = async {
            let own = match given {
                Some(_) => written,
                None => manifests.verify_of(key)?,
            };
            let applied = args.apply(key, own, given)?;
            let reasoning_engine = reasoning_engine(google, manifests, key).await?;
            let name = find_resource(google, manifests, key).await?;
            Ok(questions(
                key,
                manifest.kind,
                name,
                reasoning_engine,
                applied,
            ))
        };
        subjects.push(Subject {
            key: key.clone(),
            questions: prepare.await,
        });
    }
    if args.is_unused(&verifies) {
        bail!("{NO_SUITE}");
    }
    Ok(subjects)
}

/// The object that `--questions` is for. People talk to an app's assistant, so that goes before its engine.
fn only_app(manifests: &ManifestSet) -> Result<&ObjectKey, Failure> {
    let all = manifests
        .valid()
        .filter(|(_, it)| target::can_be_copied(it.kind));
    let mut all = Vec::from_iter(all.map(|(key, it)| (key, it, manifests.resource_name(key).ok())));
    let parents = Vec::from_iter(
        all.iter()
            .filter_map(|(.., name)| Some(name.as_ref()?.parent())),
    );
    all.retain(|(.., name)| name.as_ref().is_none_or(|it| !parents.contains(it)));
    match &all[..] {
        [(key, ..)] => Ok(key),
        [] => bail!("the files have no valid Assistant or engine to ask"),
        _ => {
            let names = all
                .iter()
                .take(5)
                .map(|(key, ..)| format!("{}/{}", key.kind.to_lowercase(), key.name));
            let names = Vec::from_iter(names).join(", ");
            bail!(
                "the files have several apps; name the one for --questions as TARGET, such as {names}"
            )
        }
    }
}

async fn reasoning_engine(
    google: &Client,
    manifests: &ManifestSet,
    key: &ObjectKey,
) -> Result<Option<String>, Condition> {
    let manifest = &manifests.objects[key].manifest;
    let mut references = references::in_spec(manifest.kind, &manifest.spec).into_iter();
    let is_an_engines = target::can_be_copied(manifest.kind);
    let Some(reference) = references.find(|it| is_an_engines && it.fills() == "reasoningEngine")
    else {
        return Ok(manifest.spec["reasoningEngine"].as_str().map(String::from));
    };
    let target = manifests.target(key, &reference)?;
    Ok(Some(
        find_resource(google, manifests, target).await?.to_string(),
    ))
}

/// Where Google picked the id, the resource is taken to be the only one with the manifest's display name.
async fn find_resource(
    google: &Client,
    manifests: &ManifestSet,
    key: &ObjectKey,
) -> Result<ResourceName, Condition> {
    let manifest = &manifests.objects[key].manifest;
    let (kind, named) = (manifest.kind, manifests.resource_name(key));
    let parent = manifests
        .graph
        .get(key)
        .and_then(|it| manifests.graph.parent_of(it));
    let listing = parent.and_then(|parent| kind.listing(&parent));
    let Some(listing) = listing.filter(|_| named.is_err() && kind.address.is_assigned()) else {
        return named;
    };
    let mut found = google.list(&listing).await?;
    found.retain(|live| kind.has_title(&live.fields, manifest.title()) == Some(true));
    match found.as_slice() {
        [only] => Ok(only.name.clone()),
        [] => {
            Err(Reason::NotFound.because(format!("{key} does not exist in Google; apply it first")))
        }
        _ => Err(Reason::Conflict.because(format!(
            "Google has several with the display name of {key}; set its spec.id"
        ))),
    }
}
