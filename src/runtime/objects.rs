//! A pass's writes to its own object.

use std::sync::Arc;

use kube::Resource;
use kube::api::{Api, Patch, PatchParams};
use serde_json::{Value, json};

use super::{Context, in_time, status_code};
use crate::api::object::Object;
use crate::api::status::Status;
use crate::api::{FIELD_MANAGER, FINALIZER};
use crate::lifecycle::{Finalizer, Guard, Peer, StoreFailure};
use crate::text::with_causes;

pub struct Writer<'a> {
    context: &'a Context,
    peer: &'a Peer,
    /// The object as the pass last saw or wrote it.
    latest: Arc<Object>,
}

impl<'a> Writer<'a> {
    pub fn new(context: &'a Context, peer: &'a Peer) -> Self {
        Self {
            context,
            peer,
            latest: peer.object.clone(),
        }
    }

    pub async fn store(&mut self, status: &Status, guard: Guard) -> Result<(), StoreFailure> {
        let mut operations = match guard {
            Guard::SameVersion => vec![self.same_version()],
            Guard::SameStatus => vec![
                json!({"op": "test", "path": "/metadata/uid", "value": self.latest.uid()}),
                json!({"op": "test", "path": "/status", "value": self.latest.raw_status()}),
            ],
        };
        operations.push(json!({"op": "add", "path": "/status", "value": status}));
        let result = in_time(self.api().patch_status(
            &self.peer.key.name,
            &parameters(),
            &patch(operations),
        ))
        .await;
        self.keep(result)
    }

    pub async fn change_finalizer(&mut self, change: Finalizer) -> Result<(), StoreFailure> {
        let mut finalizers = self.latest.meta().finalizers.clone().unwrap_or_default();
        finalizers.retain(|name| name != FINALIZER);
        if change == Finalizer::Add {
            finalizers.push(FINALIZER.into());
        }
        let set = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
        let patch = patch(vec![self.same_version(), set]);
        let result = in_time(self.api().patch(&self.peer.key.name, &parameters(), &patch)).await;
        self.keep(result)
    }

    fn api(&self) -> Api<Object> {
        let client = self.context.kube.clone();
        Api::namespaced_with(
            client,
            &self.peer.key.namespace,
            &self.peer.kind.api_resource(),
        )
    }

    fn same_version(&self) -> Value {
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": self.latest.meta().resource_version})
    }

    /// Other passes must see a new record at once, not when the watch brings it.
    fn keep(&mut self, result: kube::Result<Object>) -> Result<(), StoreFailure> {
        self.latest = Arc::new(result.map_err(|error| failure(&error))?);
        self.context
            .store
            .update(self.peer.kind, self.latest.clone());
        Ok(())
    }
}

fn parameters() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

fn patch(operations: Vec<Value>) -> Patch<()> {
    Patch::Json(serde_json::from_value(operations.into()).expect("a well-formed JSON patch"))
}

fn failure(error: &kube::Error) -> StoreFailure {
    let cause = with_causes(error);
    match status_code(error) {
        Some(404 | 409) => StoreFailure::Outdated,
        Some(413) => StoreFailure::TooLarge,
        // etcd's own limits come through as a 500.
        _ if cause.contains("too large") || cause.contains("larger than max") => {
            StoreFailure::TooLarge
        }
        _ => StoreFailure::Other(cause),
    }
}
