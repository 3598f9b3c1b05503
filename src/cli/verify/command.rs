//! The flags of `deop verify`, and the order of its work.

use std::path::PathBuf;

use super::asking::{self, Preflight};
use super::report::Report;
use super::subjects::{self, SuiteArgs};
use super::{junit, page, text};
use crate::cli::options::{self, Global, Kube};
use crate::cli::output::write_file;
use crate::cli::plan::Plan;
use crate::cli::preflight::ChangeArgs;
use crate::cli::target::TargetArgs;
use crate::cli::{CommandResult, exit_with, process, show, show_json, stop_signal, tell};

/// Ask an app's checks, or a file of questions. Exits with 0 if they pass, 2 if they fail, 1 for an error or no verdict
#[derive(clap::Args)]
#[command(after_help = "Examples:
  deop verify assistant/helpdesk
  deop verify assistant/helpdesk --questions golden.csv --min-pass-rate 90 --html report.html
  deop verify -f manifests/
  deop verify --preflight -f head/ --base main/ --questions golden.csv -o markdown")]
pub struct Args {
    /// KIND/NAME, such as assistant/helpdesk, in the files or else in the cluster; or a resource name. The default is
    /// each object in the files that has checks
    #[arg(required_unless_present = "paths")]
    target: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    suite: SuiteArgs,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the results and the answers as one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The namespace of TARGET, and of objects that name none. The default is the context's, or with -f, default
    #[arg(short, long, value_name = "NAME", value_parser = options::namespace)]
    namespace: Option<String>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: ReportFormat,
    #[command(flatten)]
    kube: Kube,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ReportFormat {
    Text,
    Json,
    Markdown,
}

pub async fn run(args: Args, global: &Global) -> CommandResult {
    let mut report = Report::new(process::now(), args.change.preflight);
    let questions = args.suite.read(&args.change)?;
    // A file that can't be written is found out before the questions are paid for, and an old report can't be mistaken
    // for this run's.
    for file in args.junit.iter().chain(&args.html) {
        if args.suite.is_its_file(file) {
            bail!(
                "{} is the file of questions; write the report to another",
                file.display()
            );
        }
        write_file(file, "")?;
    }
    let google = &global.google(0.0)?;
    let namespace = args.namespace.as_deref();
    if args.change.files.paths.is_empty() {
        let target = args.target.expect("it is required without files");
        let target = TargetArgs::new(target, args.namespace, args.kube);
        let subject = subjects::of_target(google, &target, &args.suite, questions).await?;
        report
            .objects
            .push(asking::ask(google, subject, None).await);
    } else {
        let manifests = &args.change.read(namespace, global)?;
        report.input_errors = manifests.errors().map(ToString::to_string).collect();
        let target = args.target.as_deref();
        let subjects =
            subjects::in_files(google, manifests, target, namespace, &args.suite, questions);
        let subjects = subjects.await?;
        let planner = &args.change.planner(google, manifests, namespace, global)?;
        let plan = &planner.plan().await;
        let preflight = match args.change.preflight {
            true => Some(Preflight {
                planner,
                plan,
                settle: args.change.settle,
                stop: stop_signal()?,
            }),
            false => None,
        };
        report
            .notes
            .extend(difference(plan).filter(|_| preflight.is_none()));
        for subject in subjects {
            if preflight.is_some() && !subject.can_be_copied() {
                let key = &subject.key;
                report.notes.push(format!(
                    "A copy has no agents, so the checks of {key} were not asked."
                ));
                continue;
            }
            report
                .objects
                .push(asking::ask(google, subject, preflight.as_ref()).await);
            if preflight.iter().any(|it| it.stop.is_cancelled()) {
                report
                    .objects
                    .iter()
                    .flat_map(|it| &it.error)
                    .for_each(|it| tell(it));
                bail!("stopped before all checks had run");
            }
        }
    }
    if report.objects.is_empty() {
        report
            .notes
            .iter()
            .for_each(|note| tell(&format!("note: {note}")));
        bail!("there is nothing to check; add spec.verify, or give a file with --questions");
    }
    if let Some(file) = &args.junit {
        write_file(file, &junit::write(&report))?;
    }
    if let Some(file) = &args.html {
        write_file(file, &page::write(&report))?;
    }
    report
        .notes
        .iter()
        .for_each(|note| tell(&format!("note: {note}")));
    match args.output {
        ReportFormat::Text => show(&text::plain(&report))?,
        ReportFormat::Markdown => show(&text::markdown(&report))?,
        ReportFormat::Json => show_json(&report.json())?,
    }
    exit_with(report.is_incomplete(), report.has_failed())
}

/// Without a preflight the live app answers, so a pass says nothing of an edit in the files.
fn difference(plan: &Plan) -> Option<String> {
    let differing = plan
        .objects
        .iter()
        .filter(|it| !it.requests.is_empty() || !it.changes.is_empty());
    let mut keys = Vec::from_iter(differing.map(|it| it.key.to_string()));
    if keys.len() > 5 {
        let more = keys.drain(4..).count();
        keys.push(format!("and {more} more"));
    }
    (!keys.is_empty()).then(|| format!(
        "The files differ from what is live ({}), and the live app was asked. Add --preflight to try the files' values.",
        keys.join(", ")
    ))
}
