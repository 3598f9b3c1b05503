//! Asks one subject's questions, of the live app or of a copy, and shows how far that has got.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use k8s_openapi::jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::report::Verified;
use super::subjects::{Questions, Subject};
use crate::cli::plan::{Plan, PlanAction, Planner};
use crate::cli::preflight::with_copy;
use crate::cli::{process, tell};
use crate::google::answers::runner::{self, Options, SetInput};
use crate::google::{Client, Error};
use crate::model::api::{Condition, ObjectKey};
use crate::model::checks::{Grade, RunResults, RunSpec};
use crate::model::text::one_line;

/// A CI log is no terminal, and gets a line this often in place of the bar.
const LINE_INTERVAL: Duration = Duration::from_secs(15);

pub struct Preflight<'a> {
    pub planner: &'a Planner<'a>,
    pub plan: &'a Plan,
    pub settle: Duration,
    pub stop: CancellationToken,
}

pub async fn ask(google: &Client, subject: Subject, preflight: Option<&Preflight<'_>>) -> Verified {
    let mut verified = Verified {
        key: subject.key,
        ..Verified::default()
    };
    let result = match (subject.questions, preflight) {
        (Err(condition), _) => Err(condition),
        (Ok(questions), None) => run(google, questions, Timestamp::UNIX_EPOCH, &mut verified).await,
        (
            Ok(mut questions),
            Some(Preflight {
                planner,
                plan,
                settle,
                stop,
            }),
        ) => {
            let item = plan.objects.iter().find(|it| it.key == verified.key);
            let item = item.expect("each object is planned");
            let settle = questions.set.verify.settle().unwrap_or(*settle);
            with_copy(planner, item, stop, async |copy| {
                match item.action {
                    // There is no live app to compare with.
                    PlanAction::Create => questions.set.resource = copy,
                    _ => questions.set.copy = Some(copy),
                }
                let settled_at = process::now().checked_add(settle).unwrap_or_default();
                run(google, questions, settled_at, &mut verified).await
            })
            .await
        }
    };
    verified.error = result.err().map(|condition| condition.message);
    verified
}

async fn run(
    google: &Client,
    Questions { set, cases, before }: Questions,
    settled_at: Timestamp,
    verified: &mut Verified,
) -> Result<(), Condition> {
    verified.resource = Some(set.resource.to_string());
    verified.min_pass_rate = set.verify.suite.as_ref().and_then(|it| it.min_pass_rate);
    let mut progress = Progress::new(&set.owner, set.verify.checks.len() + cases.len());
    let spec = RunSpec {
        sets: vec![set],
        settled_at,
        trusts_early_failures: false,
        before,
        stops_early: false,
    };
    let google = google.clone();
    let (inputs, options) = (
        [SetInput { google, cases }],
        Options::for_a_command(process::now()),
    );
    let ended = runner::run(&spec, &inputs, options, |results, error| {
        progress.show(&results, error)
    });
    let mut ended = ended.await;
    verified.checks = ended.results.checks;
    verified.checks.iter_mut().for_each(|it| it.object = None);
    verified.suite = ended.results.suites.pop();
    verified.suite.iter_mut().for_each(|it| it.object = None);
    verified.transcripts = ended.transcripts;
    Ok(ended.result?)
}

struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    fn new(key: &ObjectKey, total: usize) -> Self {
        let style = ProgressStyle::with_template("{prefix} {bar:30} {pos}/{len} {wide_msg}");
        let bar = ProgressBar::new(total as u64).with_prefix(key.to_string());
        let bar = bar.with_style(style.expect("a valid template"));
        bar.tick();
        Self {
            bar,
            last_line: Instant::now(),
        }
    }

    fn show(&mut self, results: &RunResults, error: Option<Error>) {
        let (done, total) = (results.passes.len(), results.total);
        let failed = results
            .passes
            .values()
            .filter(|it| **it != Grade::Passed)
            .count();
        let mut message = format!("{failed} failed");
        if let Some(error) = error {
            message += &format!("; asking again after: {}", one_line(&error.to_string()));
        }
        if self.bar.is_hidden() && self.last_line.elapsed() >= LINE_INTERVAL {
            tell(&format!(
                "{}: {done} of {total} done, {message}",
                self.bar.prefix()
            ));
            self.last_line = Instant::now();
        }
        self.bar.set_length(total as u64);
        self.bar.set_position(done as u64);
        self.bar.set_message(message);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
