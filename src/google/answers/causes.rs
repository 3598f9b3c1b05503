//! Why an answer can miss a check though the prompt is good. Google reports none of these causes.

use super::transcript::GradedTurn;
use super::{Target, tools};
use crate::google::Client;
use crate::model::resource::{Request, Service};

/// A text to follow the list of what a check missed. It is empty if no such cause applies.
pub async fn of_a_miss(
    google: &Client,
    target: &Target,
    turns: usize,
    missed: &GradedTurn,
) -> String {
    let mut causes = Vec::new();
    if turns > 1 && target.forgets_earlier_turns() {
        causes.push("follow-ups lose their earlier turns without spec.reasoningEngineRef".into());
    }
    if !missed.expect.cites.is_empty() || missed.answer.sources.is_empty() {
        causes.extend(access_lists(google, target).await);
    }
    causes.iter().map(|cause| format!(" ({cause})")).collect()
}

/// Names a data store of the app that has access lists. This is only a hint, so a failed read gives none.
pub async fn access_lists(google: &Client, target: &Target) -> Option<String> {
    for name in tools::data_stores(google, &target.name).await.ok()? {
        let request = Request::get(Service::DiscoveryEngine, &name);
        if google.get(&request).await.ok()?.fields["aclEnabled"] == true {
            return Some(format!(
                "the data store {} has access lists, and shows only what the account that asks may read, which for a service account is nothing",
                name.id()
            ));
        }
    }
    None
}
