//! Calls to the Kubernetes API server that the operator and the commands share: listing deop's objects (`list`),
//! reading ConfigMaps and Secrets (`texts`), and storing history as ControllerRevisions (`history`). Start with `list.rs`.

pub mod history;
mod list;
pub mod texts;

use std::time::Duration;

pub use list::{guardrails, list};

const KUBE_TIMEOUT: Duration = Duration::from_secs(15);

/// The client has no deadline of its own that suits both watches and single calls.
pub async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(KUBE_TIMEOUT, call)
        .await
        .unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}

pub fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error {
        Some(status.code)
    } else {
        None
    }
}
