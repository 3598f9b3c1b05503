//! Turns Google's audit log into wake-ups. An entry is only a reason to read, and polling goes on without any.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::Operator;
use crate::google::audit::{AuditEntry, Message};
use crate::google::{Client, Error, Identity};
use crate::model::api::{Condition, ObjectKey};
use crate::model::resource::Code;
use crate::model::text::one_line;
use crate::reconcile::lifecycle::View;

/// A subscription that has nothing to give is asked no more often than this.
const SPACING: Duration = Duration::from_millis(150);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

pub fn with_authors(message: &str, authors: Option<&str>) -> String {
    authors.map_or(message.into(), |authors| {
        format!("{message} The audit log names {authors}.")
    })
}

/// Never ends. Only the leader runs it, as a message goes to one reader.
pub async fn follow(operator: Arc<Operator>, subscription: String) {
    let google = operator.google.client(Identity::default());
    let mut pause = Duration::ZERO;
    loop {
        let result = take(&operator, &google, &subscription).await;
        let broken = &operator.metrics.audit_subscriptions_broken;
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
                let message = "can't pull the audit log, so drift waits for the interval";
                tracing::warn!(subscription, "{message}: {cause}");
                pause = (pause * 2).clamp(SPACING * 2, LONGEST_PAUSE);
                sleep(pause).await;
            }
        }
    }
}

async fn take(operator: &Operator, google: &Client, subscription: &str) -> Result<(), Error> {
    let messages = match google.pull(subscription).await {
        Err(error) if error.is(Code::DeadlineExceeded) => Vec::new(),
        pulled => pulled?,
    };
    if messages.is_empty() {
        sleep(SPACING).await;
        return Ok(());
    }
    for Message { entry, .. } in &messages {
        let was_used = entry.as_ref().is_some_and(|it| report(operator, it));
        operator.metrics.count_audit_entry(was_used);
    }
    google.acknowledge(subscription, &messages).await
}

/// Has the resources that an entry is about read again. Returns whether there are any.
fn report(operator: &Operator, entry: &AuditEntry) -> bool {
    let (scheduler, keys) = (
        &operator.scheduler,
        operator.look(|view| concerned(view, entry)),
    );
    for key in &keys {
        scheduler.change(|it| it.report(key, entry.written(), operator.now()));
    }
    super::guardrails::report(operator, entry) || !keys.is_empty()
}

fn concerned(view: View, entry: &AuditEntry) -> Vec<ObjectKey> {
    let name = &entry.name;
    let mut found = view.cache.at(name);
    if entry.reaches_below {
        found.extend(view.cache.under(name));
    }
    if name.id() == "documentProcessingConfig" {
        found.extend(view.cache.at(&name.parent()));
    }
    found.retain(|it| view.projects.same(it.project(), name.project()) != Some(false));
    found.iter().map(|it| it.key.clone()).collect()
}
