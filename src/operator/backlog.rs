//! Work that is done in the background, in order, since it is worth no delay to a reconcile.

use std::time::Duration;

use tokio::sync::{mpsc, watch};

pub struct Backlog<Job> {
    jobs: mpsc::UnboundedSender<(Job, usize)>,
    /// The memory that the unfinished jobs take.
    bytes: watch::Sender<usize>,
    max_bytes: usize,
}

impl<Job: Send + 'static> Backlog<Job> {
    /// One job runs at a time, so that a burst takes little from the status writes that Ready waits for.
    pub fn start<Work>(max_bytes: usize, work: impl Fn(Job) -> Work + Send + 'static) -> Self
    where
        Work: Future<Output = ()> + Send,
    {
        let (jobs, mut waiting) = mpsc::unbounded_channel();
        let bytes = watch::Sender::new(0);
        let counter = bytes.clone();
        tokio::spawn(async move {
            while let Some((job, size)) = waiting.recv().await {
                work(job).await;
                counter.send_modify(|bytes| *bytes -= size);
            }
        });
        Self {
            jobs,
            bytes,
            max_bytes,
        }
    }

    /// `heap_bytes` is the memory that the job points to. Returns false, and drops the job, if there is no room for it.
    pub fn push(&self, job: Job, heap_bytes: usize) -> bool {
        let size = size_of::<(Job, usize)>() + heap_bytes;
        let has_room = self.bytes.send_if_modified(|bytes| {
            let has_room = *bytes + size <= self.max_bytes;
            if has_room {
                *bytes += size;
            }
            has_room
        });
        has_room && self.jobs.send((job, size)).is_ok()
    }

    pub async fn flush(&self, timeout: Duration) {
        let mut bytes = self.bytes.subscribe();
        drop(tokio::time::timeout(timeout, bytes.wait_for(|bytes| *bytes == 0)).await);
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    #[tokio::test]
    async fn jobs_are_taken_up_to_the_limit_in_bytes_and_again_once_they_are_done() {
        let backlog = Backlog::start(1_000_000, async |job: oneshot::Receiver<()>| {
            drop(job.await)
        });
        let push = |bytes| {
            let (end, job) = oneshot::channel();
            backlog.push(job, bytes).then_some(end)
        };
        let unfinished: Vec<_> = (0..100).filter_map(|_| push(150_000)).collect();
        assert_eq!(unfinished.len(), 6);
        assert!(push(0).is_some(), "a small job still fits");
        drop(unfinished);
        backlog.flush(Duration::from_secs(60)).await;
        assert!(push(900_000).is_some());
    }
}
