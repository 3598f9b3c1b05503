//! Work that is done in the background, in order, since it is worth no delay to a pass.

use std::time::Duration;

use tokio::sync::{mpsc, watch};

pub struct Backlog<Job> {
    jobs: mpsc::Sender<Job>,
    unfinished: watch::Sender<usize>,
}

impl<Job: Send + 'static> Backlog<Job> {
    /// One job runs at a time, so that a burst takes little from the status writes that Ready waits for.
    pub fn start<Work>(capacity: usize, work: impl Fn(Job) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = ()> + Send,
    {
        let (jobs, mut waiting) = mpsc::channel(capacity);
        let unfinished = watch::Sender::new(0);
        let counter = unfinished.clone();
        tokio::spawn(async move {
            while let Some(job) = waiting.recv().await {
                work(job).await;
                counter.send_modify(|count| *count -= 1);
            }
        });
        Self { jobs, unfinished }
    }

    /// Returns false, and drops the job, if the backlog is full.
    pub fn push(&self, job: Job) -> bool {
        let Ok(place) = self.jobs.try_reserve() else {
            return false;
        };
        self.unfinished.send_modify(|count| *count += 1);
        place.send(job);
        true
    }

    pub async fn flush(&self, patience: Duration) {
        let mut unfinished = self.unfinished.subscribe();
        drop(tokio::time::timeout(patience, unfinished.wait_for(|count| *count == 0)).await);
    }
}
