//! Turns Google's audit log into wake-ups. An entry is only a reason to read, and polling goes on without any.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use super::Operator;
use crate::google::audit::{Entry, Message};
use crate::google::{Client, Error, Identity};
use crate::model::api::condition::Condition;
use crate::model::api::object::ObjectKey;
use crate::model::text::one_line;
use crate::reconcile::lifecycle::{CachedObject, View};

/// However many entries come, an object is woken no more often than this.
const SPACING: Duration = Duration::from_millis(150);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
const MAX_AUTHORS: usize = 3;
/// How far Google's clock may be ahead of this one.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(60);

/// Who may have caused the drift that is found next.
#[derive(Default)]
pub struct Authors {
    settled: Timestamp,
    /// The latest few, each with the time of their last write.
    since: Vec<(String, Timestamp)>,
}

impl Authors {
    /// No change from before this time is left in Google, and none of deop's own writes is later.
    pub fn settle(&mut self, settled: Timestamp) {
        self.settled = settled;
        self.since.retain(|(_, time)| *time > settled);
    }

    pub fn add(&mut self, entry: &Entry) {
        let now = Timestamp::now();
        let Some((author, time)) = entry
            .author
            .clone()
            .zip(entry.time.filter(|time| *time < now + CLOCK_SKEW))
        else {
            return;
        };
        // A time in whole seconds takes in all of that second.
        let rest = SignedDuration::from_millis(if time.subsec_nanosecond() == 0 {
            999
        } else {
            0
        });
        let time = (time + rest).min(now);
        if time > self.settled {
            self.since.retain(|(earlier, _)| *earlier != author);
            self.since.push((author, time));
            self.since
                .drain(..self.since.len().saturating_sub(MAX_AUTHORS));
        }
    }

    pub fn in_words(&self) -> Option<String> {
        let names: Vec<_> = self
            .since
            .iter()
            .map(|(author, _)| author.as_str())
            .collect();
        (!names.is_empty()).then(|| names.join(", "))
    }
}

pub fn with_authors(message: &str, authors: Option<&str>) -> String {
    authors.map_or(message.into(), |authors| {
        format!("{message} The audit log names {authors}.")
    })
}

/// Never ends. Only the leader runs it, as a message goes to one reader.
pub async fn listen(operator: &Arc<Operator>) {
    let pulls = operator
        .settings
        .audit_subscriptions
        .iter()
        .map(|name| follow(operator, name));
    let wake = async {
        loop {
            operator.store.wake_reported().await;
            sleep(SPACING).await;
        }
    };
    tokio::join!(futures::future::join_all(pulls), wake);
}

async fn follow(operator: &Operator, subscription: &str) {
    let google = operator.google.client(Identity::default());
    let mut pause = Duration::ZERO;
    loop {
        let result = take(operator, &google, subscription).await;
        let broken = &operator.metrics.broken_subscriptions;
        match (result, pause.is_zero()) {
            (Ok(()), true) => {}
            (Ok(()), false) => {
                broken.dec();
                tracing::info!(subscription, "the audit log can be pulled again");
                pause = Duration::ZERO;
            }
            (Err(error), is_news) => {
                broken.inc_by(is_news.into());
                let cause = one_line(&Condition::from(error).message);
                tracing::warn!(
                    subscription,
                    "can't pull the audit log, so drift waits for the interval: {cause}"
                );
                pause = (pause * 2).clamp(SPACING * 2, LONGEST_PAUSE);
                sleep(pause).await;
            }
        }
    }
}

async fn take(operator: &Operator, google: &Client, subscription: &str) -> Result<(), Error> {
    let messages = match google.pull(subscription).await {
        Err(error) if error.is("DEADLINE_EXCEEDED") => Vec::new(),
        pulled => pulled?,
    };
    if messages.is_empty() {
        sleep(SPACING).await;
        return Ok(());
    }
    for Message { entry, .. } in &messages {
        let was_used = entry.as_ref().is_some_and(|entry| {
            let keys = operator.look(|view| concerned(view, entry));
            keys.iter()
                .for_each(|key| operator.store.report(key, entry));
            operator.patrols.report(operator, entry) || !keys.is_empty()
        });
        operator.metrics.heard(was_used);
    }
    google.acknowledge(subscription, &messages).await
}

fn concerned(view: View, entry: &Entry) -> Vec<ObjectKey> {
    let name = &entry.name;
    let mut cached_objects = view.cache.at(name);
    if entry.reaches_below {
        cached_objects.extend(view.cache.under(name));
    }
    if name.id() == "documentProcessingConfig" {
        cached_objects.extend(view.cache.at(&name.parent()));
    }
    let is_in_its_project = |cached: &&CachedObject| {
        view.projects.same(cached.project(), name.project()) != Some(false)
    };
    cached_objects
        .into_iter()
        .filter(is_in_its_project)
        .map(|cached| cached.key.clone())
        .collect()
}
