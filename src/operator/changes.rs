//! A watch that lists nothing first. Even the metadata of a ConfigMap or Secret can hold all its data, in the
//! annotation that `kubectl apply` leaves, so a page of them can be as large as a few hundred of the objects.

use std::fmt::Debug;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::Resource;
use kube::api::{Api, ListParams, WatchEvent, WatchParams};
use kube::runtime::watcher::{Error, Event, Result};
use serde::de::DeserializeOwned;

use crate::cluster::in_time;

/// The API server ends a watch sooner than this, so a longer silence means that the connection is lost.
const LONGEST_SILENCE: Duration = Duration::from_secs(300);

struct Changes<K> {
    api: Api<K>,
    /// The `resourceVersion` up to which all changes have been given.
    version: Option<String>,
    open: Option<BoxStream<'static, kube::Result<WatchEvent<K>>>>,
}

/// Gives `Apply` and `Delete` as `watcher` does. `InitDone` means that any object may have changed unseen until now.
pub fn watch<K>(api: Api<K>) -> BoxStream<'static, Result<Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let changes = Changes {
        api,
        version: None,
        open: None,
    };
    stream::unfold(changes, async |mut it| Some((it.next().await, it))).boxed()
}

impl<K: Resource + Clone + DeserializeOwned + Debug + Send + 'static> Changes<K> {
    async fn next(&mut self) -> Result<Event<K>> {
        loop {
            let Some(version) = &self.version else {
                let one = in_time(self.api.list(&ListParams::default().limit(1))).await;
                let list = one.map_err(Error::InitialListFailed)?.metadata;
                self.version = Some(list.resource_version.ok_or(Error::NoResourceVersion)?);
                return Ok(Event::InitDone);
            };
            let mut open = match self.open.take() {
                Some(open) => open,
                None => {
                    let opened = in_time(self.api.watch(&WatchParams::default(), version)).await;
                    opened.map_err(Error::WatchStartFailed)?.boxed()
                }
            };
            let Ok(Some(event)) = tokio::time::timeout(LONGEST_SILENCE, open.next()).await else {
                continue;
            };
            let (version, event) = match event.map_err(Error::WatchFailed)? {
                WatchEvent::Added(it) | WatchEvent::Modified(it) => {
                    (it.meta().resource_version.clone(), Some(Event::Apply(it)))
                }
                WatchEvent::Deleted(it) => {
                    (it.meta().resource_version.clone(), Some(Event::Delete(it)))
                }
                WatchEvent::Bookmark(mark) => (Some(mark.metadata.resource_version), None),
                WatchEvent::Error(status) => {
                    // Most often the version is too old to resume from.
                    self.version = None;
                    return Err(Error::WatchError(status));
                }
            };
            (self.version, self.open) = (version, Some(open));
            if let Some(event) = event {
                return Ok(event);
            }
        }
    }
}
