//! One asking of a check or a case: its conversation, and the grades of the answers.

use std::sync::Arc;

use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use super::judge::Judging;
use super::transcript::Sample;
use super::{Target, causes, conversation, grading};
use crate::google::{Client, Error};
use crate::model::checks::{CheckSet, Grade, Graded, Turn};
use crate::model::resource::Answers;

/// Asks for one set of a run.
pub struct Asker {
    pub google: Client,
    pub set: CheckSet,
    pub permits: Option<Arc<Semaphore>>,
    /// Cancelled when the run has ended.
    pub stop: CancellationToken,
    /// The owner's own resource, and its copy. Each is read once.
    pub targets: [OnceCell<Target>; 2],
}

impl Asker {
    async fn target(&self, may_be_the_copy: bool) -> Result<&Target, Error> {
        let (google, set) = (&self.google, &self.set);
        let copy = set.copy.as_ref().filter(|_| may_be_the_copy);
        let name = copy.unwrap_or(&set.resource);
        let read = async || {
            let mut target = match set.kind.answers {
                Some(Answers::AsAgent) => Target::of_agent(google, name).await?,
                _ => Target::of(set.kind, name, set.reasoning_engine.clone())
                    .expect("a kind with checks takes questions"),
            };
            if set.verify.agentic == Some(false) {
                target = target.without_agent();
            }
            target.is_copy = copy.is_some();
            target.with_tools(google).await
        };
        let cell = &self.targets[usize::from(copy.is_some())];
        cell.get_or_try_init(read).await
    }

    /// With `explains_a_miss`, it looks for a cause that lies outside the prompt.
    pub async fn ask(
        &self,
        turns: &[Turn],
        may_be_the_copy: bool,
        explains_a_miss: bool,
    ) -> Result<(Graded, Sample), Error> {
        let prepare = async {
            let permit = match &self.permits {
                Some(permits) => permits.acquire().await.ok(),
                None => None,
            };
            Ok((permit, self.target(may_be_the_copy).await?))
        };
        let (_permit, target) = self.unless_stopped(prepare).await?;
        let queries = Vec::from_iter(turns.iter().map(|turn| turn.query.as_str()));
        let answers = conversation::run(&self.google, target, &queries, &self.stop).await?;

        let judge = self.set.verify.judge.as_ref().map(|judge| Judging {
            google: &self.google,
            project: self.set.resource.project(),
            judge,
        });
        let grade = async {
            let mut sample = Sample::default();
            for (index, (turn, answer)) in turns.iter().zip(answers).enumerate() {
                let is_last = index + 1 == turns.len();
                let graded = grading::grade(turn, is_last, answer, judge.as_ref());
                sample.turns.push(graded.await?);
            }
            let worst = sample.turns.iter().max_by_key(|turn| turn.grade);
            let worst = worst.expect("there is at least one turn");
            let mut graded = worst.summary();
            if explains_a_miss && graded.grade == Grade::Missed {
                graded.message +=
                    &causes::of_a_miss(&self.google, target, turns.len(), worst).await;
            }
            Ok((graded, sample))
        };
        self.unless_stopped(grade).await
    }

    async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let done = self.stop.run_until_cancelled(work).await;
        done.unwrap_or(Err(Error::Withdrawn))
    }
}
