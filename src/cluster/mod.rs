//! The calls to the Kubernetes API server that the operator and the commands share. `list` lists deop's objects,
//! `texts` reads ConfigMaps and Secrets, and `history` stores each change as a ControllerRevision. Watches and status
//! writes belong to the operator alone, and are not here.
//!
//! Start with `list.rs`. This file has the helpers for timeouts, errors and paging.

// The simulation has no sockets.
#[cfg(not(test))]
pub mod connection;
pub mod history;
mod list;
pub mod texts;

use std::time::Duration;

use kube::api::{ListParams, ObjectList};

pub use list::{guardrails, list};

const KUBE_TIMEOUT: Duration = Duration::from_secs(15);

/// Makes a client with a connection of its own. An API server may allow only 100 streams on one, and a further watch
/// would wait for ever, so one client can't serve many namespaces.
pub type NewClient = Box<dyn Fn() -> kube::Client + Send + Sync>;

/// Gives one call a timeout. The client has none, because it also serves watches.
pub async fn in_time<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(KUBE_TIMEOUT, call)
        .await
        .unwrap_or_else(|elapsed| Err(kube::Error::Service(elapsed.into())))
}

pub fn status_code(error: &kube::Error) -> Option<u16> {
    match error {
        kube::Error::Api(status) => Some(status.code),
        _ => None,
    }
}

/// Counts one status as success, such as 404 for a delete whose first try may have worked.
fn allowing<T>(code: u16, result: kube::Result<T>) -> kube::Result<()> {
    match result {
        Err(error) if status_code(&error) != Some(code) => Err(error),
        _ => Ok(()),
    }
}

/// Reads a list page by page, and hands each item to `take`.
async fn each_item<T: Clone, Page: Future<Output = kube::Result<ObjectList<T>>>>(
    mut parameters: ListParams,
    read_page: impl Fn(ListParams) -> Page,
    mut take: impl FnMut(T),
) -> kube::Result<()> {
    loop {
        let page = read_page(parameters.clone()).await?;
        page.items.into_iter().for_each(&mut take);
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(());
        }
    }
}
