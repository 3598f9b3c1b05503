//! Carries out a run of checks and suites, for the operator and for `deop verify`.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;

use super::asker::Asker;
use super::transcript::{Sample, Transcript};
use crate::google::{Client, Error};
use crate::model::checks::{Ask, Case, Graded, Run, RunResults, RunSpec, Subject};
use crate::model::text::one_line;

/// An error is reported this soon, however seldom results are.
const ERROR_INTERVAL: Duration = Duration::from_secs(2);
const CLEAN_UP_TIME: Duration = Duration::from_secs(30);

/// What the caller supplies for one set of a run.
pub struct SetInput {
    /// It acts as the set's owner.
    pub google: Client,
    /// The cases of the set's suite, if it has one.
    pub cases: Vec<Case>,
}

pub struct Options {
    /// When the run starts, by the clock of `settled_at`.
    pub now: Timestamp,
    /// How often one question is asked again after an error, before that ends the run. `None` is for ever.
    pub retries: Option<usize>,
    pub keeps_answers: bool,
    /// The least time between two reports of progress.
    pub progress_interval: Duration,
    /// Each asking holds one of these.
    pub permits: Option<Arc<Semaphore>>,
}

impl Options {
    pub fn for_a_command(now: Timestamp) -> Self {
        Self {
            now,
            // With backoff, this many retries outlast a per-minute quota.
            retries: Some(6),
            keeps_answers: true,
            progress_interval: Duration::from_millis(100),
            permits: None,
        }
    }
}

pub struct Ended {
    pub results: RunResults,
    /// After an error, some checks or cases have no result.
    pub result: Result<(), Error>,
    /// With `keeps_answers`, one for each check and then each case, set by set.
    pub transcripts: Vec<Transcript>,
}

/// `inputs` has one entry for each of the spec's sets. When there is news, `on_progress` gets the results so far, and
/// the error that is being waited out. Dropping the future stops the run.
pub async fn run(
    spec: &RunSpec,
    inputs: &[SetInput],
    options: Options,
    on_progress: impl FnMut(RunResults, Option<Error>),
) -> Ended {
    let cases = Vec::from_iter(inputs.iter().map(|input| &input.cases[..]));
    let stop = CancellationToken::new();
    let askers = spec.sets.iter().zip(inputs).map(|(set, input)| {
        Arc::new(Asker {
            google: input.google.clone(),
            set: set.clone(),
            permits: options.permits.clone(),
            stop: stop.clone(),
            targets: Default::default(),
        })
    });
    let mut runner = Runner {
        run: Run::new(spec, &cases, options.retries),
        askers: askers.collect(),
        askings: Askings {
            under_way: FuturesUnordered::new(),
            stop,
        },
        started: Instant::now(),
        samples: HashMap::new(),
        error: None,
        spec,
        inputs,
        options,
    };
    let result = runner.drive(on_progress).await;
    if runner.options.keeps_answers {
        // A command is about to exit, and would leave their sessions behind.
        runner.askings.stop.cancel();
        let rest = runner.askings.under_way.by_ref().count();
        drop(timeout(CLEAN_UP_TIME, rest).await);
    }
    Ended {
        results: runner.run.results(),
        transcripts: runner.transcripts(),
        result,
    }
}

type Reply = Result<(Graded, Sample), Error>;

struct Askings {
    under_way: FuturesUnordered<BoxFuture<'static, (Ask, Reply)>>,
    stop: CancellationToken,
}

/// A question that has left has made a session, whose name comes only with the answer. So it is seen to its end.
impl Drop for Askings {
    fn drop(&mut self) {
        self.stop.cancel();
        if !self.under_way.is_empty()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(std::mem::take(&mut self.under_way).count());
        }
    }
}

struct Runner<'a> {
    spec: &'a RunSpec,
    inputs: &'a [SetInput],
    options: Options,
    started: Instant,
    run: Run<'a>,
    askers: Vec<Arc<Asker>>,
    askings: Askings,
    samples: HashMap<(usize, Subject), Vec<Sample>>,
    /// The latest that may pass.
    error: Option<Error>,
}

impl Runner<'_> {
    fn now(&self) -> Timestamp {
        self.options.now + self.started.elapsed()
    }

    async fn drive(
        &mut self,
        mut report: impl FnMut(RunResults, Option<Error>),
    ) -> Result<(), Error> {
        self.refuse_references_without_a_judge()?;
        let (mut reported_at, mut has_new_results, mut shows_an_error) =
            (self.started, false, false);
        while !self.run.is_over() {
            while let Some(ask) = self.run.next(self.now()) {
                self.start(ask);
            }
            let wait = self
                .run
                .wake_time()
                .map(|time| time.duration_since(self.now()));
            let wait = wait.map(|it| Duration::try_from(it).unwrap_or_default());
            let has_an_error = self.run.is_waiting_out_an_error();
            let mut interval = self.options.progress_interval;
            if has_an_error && !shows_an_error {
                interval = interval.min(ERROR_INTERVAL);
            }
            let has_news = has_new_results || has_an_error != shows_an_error;
            tokio::select! {
                biased;
                Some((ask, reply)) = self.askings.under_way.next() => has_new_results |= self.take(ask, reply)?,
                () = sleep(wait.unwrap_or_default()), if wait.is_some() => {}
                () = sleep_until(reported_at + interval), if has_news => {
                    report(self.run.results(), self.error.clone().filter(|_| has_an_error));
                    (reported_at, has_new_results, shows_an_error) = (Instant::now(), false, has_an_error);
                }
            }
        }
        match self.error.take() {
            Some(error) if !self.run.has_its_verdict() => Err(error),
            _ => Ok(()),
        }
    }

    /// Without this, such a check or case would pass whatever the answer.
    fn refuse_references_without_a_judge(&self) -> Result<(), Error> {
        for (set, input) in self.spec.sets.iter().zip(self.inputs) {
            let mut checks = set.verify.checks.iter();
            let needs_one = checks.any(|it| it.expect.reference.is_some())
                || input.cases.iter().any(Case::needs_a_judge);
            if needs_one && set.verify.judge.is_none() {
                return Err(Error::Unsent(format!(
                    "{} has reference answers, and no judge for them; set spec.verify.judge",
                    set.owner
                )));
            }
        }
        Ok(())
    }

    fn start(&mut self, ask: Ask) {
        let asker = self.askers[ask.set].clone();
        let turns = match ask.subject {
            Subject::Check(index) => asker.set.verify.checks[index].turns(),
            Subject::Case(index) | Subject::LiveCase(index) => {
                self.inputs[ask.set].cases[index].turns.clone()
            }
        };
        let may_be_the_copy = !matches!(ask.subject, Subject::LiveCase(_));
        self.askings.under_way.push(Box::pin(async move {
            let reply = asker.ask(&turns, may_be_the_copy, ask.is_last_attempt);
            (ask, reply.await)
        }));
    }

    /// Returns whether there is a new result.
    fn take(&mut self, ask: Ask, reply: Reply) -> Result<bool, Error> {
        match reply {
            Ok((graded, sample)) => {
                if self.options.keeps_answers {
                    let samples = self.samples.entry((ask.set, ask.subject));
                    samples.or_default().push(sample);
                }
                return Ok(self.run.answered(ask, graded));
            }
            // The old settings may refuse a question that the new ones take, such as one that names a new data store.
            Err(Error::Api { code: 400, .. }) if ask.is_early => self.run.postponed(ask),
            Err(error) if error.is_transient() => {
                let is_the_first = !self.run.is_waiting_out_an_error();
                if self.run.failed(ask, self.now()).is_some() && is_the_first {
                    tracing::warn!("{}; asking again", one_line(&error.to_string()));
                }
                self.error = Some(error);
            }
            Err(error) => return Err(error),
        }
        Ok(false)
    }

    fn transcripts(&mut self) -> Vec<Transcript> {
        let outcomes = self.run.outcomes().filter(|_| self.options.keeps_answers);
        let mut all = Vec::from_iter(outcomes.map(|(set, subject, passed, passed_before)| {
            let mut take = |subject| self.samples.remove(&(set, subject)).unwrap_or_default();
            let (name, row, live_samples) = match subject {
                Subject::Check(index) => (
                    &self.spec.sets[set].verify.checks[index].name,
                    None,
                    Vec::new(),
                ),
                Subject::Case(index) | Subject::LiveCase(index) => {
                    let case = &self.inputs[set].cases[index];
                    (&case.name, Some(case.row), take(Subject::LiveCase(index)))
                }
            };
            Transcript {
                set,
                name: name.clone(),
                row,
                passed,
                passed_before,
                samples: take(subject),
                live_samples,
            }
        }));
        all.sort_by_key(|it| it.set);
        all
    }
}
