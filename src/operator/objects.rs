//! What a reconcile writes to its own object.

use std::fmt::Display;
use std::sync::Arc;

use kube::Resource;
use kube::api::{Api, Patch, PatchParams};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Operator;
use crate::cluster::{in_time, status_code};
use crate::model::api::status::Status;
use crate::model::api::{API_VERSION, FIELD_MANAGER, FINALIZER, Object, first_create};
use crate::model::resource::Kind;
use crate::model::text::with_causes;
use crate::reconcile::lifecycle::{CachedObject, Finalizer, Precondition, StoreFailure};
use crate::reconcile::schedule::Seen;

pub struct Writer<'a> {
    operator: &'a Operator,
    cached: &'a CachedObject,
    /// The object as the reconcile last saw or wrote it.
    latest: Arc<Object>,
}

impl<'a> Writer<'a> {
    pub fn new(operator: &'a Operator, cached: &'a CachedObject) -> Self {
        Self {
            operator,
            cached,
            latest: cached.object.clone(),
        }
    }

    pub async fn store(
        &mut self,
        status: &Status,
        precondition: Precondition,
    ) -> Result<(), StoreFailure> {
        let stored = match precondition {
            Precondition::FirstCreate => return self.store_first_create(status).await,
            Precondition::SameVersion => self.patch_status(self.same_version(), status).await,
            Precondition::SameStatus => self.replace_same_status(status).await,
        };
        self.keep(stored)?;
        if self.latest.has_outdated_first_create() {
            // If this fails, it is tried again after the next status.
            let removal = json!({"annotations": {first_create::ANNOTATION: null}});
            self.patch_metadata(removal).await.ok();
        }
        Ok(())
    }

    /// The API server tries a patch on its cached copy first. Under load that lacks our last write, and if the patch
    /// fits it, everything is validated twice. A test of the version fails on such a copy at once, so it comes first.
    async fn replace_same_status(&self, status: &Status) -> kube::Result<Object> {
        let test = |path: &str, value: Value| json!({"op": "test", "path": path, "value": value});
        let version = json!(self.latest.meta().resource_version);
        let is_unchanged = test("/metadata/resourceVersion", version);
        match self.patch_status(is_unchanged, status).await {
            Err(error) if status_code(&error) == Some(422) => {}
            stored => return stored,
        }
        // The API server compares text by its escapes, so the status must go back exactly as it came.
        let has_same_status = format!(
            r#"{}, {{"op": "test", "path": "/status", "value": {}}}"#,
            test("/metadata/uid", json!(self.latest.uid())),
            self.latest.raw_status().map_or("null", RawValue::get)
        );
        self.patch_status(has_same_status, status).await
    }

    /// `precondition` is one or more operations of a JSON patch.
    async fn patch_status(
        &self,
        precondition: impl Display,
        status: &Status,
    ) -> kube::Result<Object> {
        let api = kube::core::Request::new(self.api().resource_url());
        let name = &self.cached.key.name;
        let request = api.patch_subresource("status", name, &parameters(), &patch(Vec::new()));
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        let set = json!({"op": "add", "path": "/status", "value": status});
        *request.body_mut() = format!("[{precondition}, {set}]").into();
        in_time(self.operator.kube.request(request)).await
    }

    async fn store_first_create(&mut self, status: &Status) -> Result<(), StoreFailure> {
        let metadata = json!({
            "finalizers": self.finalizers_after(Finalizer::Add),
            "annotations": {first_create::ANNOTATION: first_create::write(self.latest.uid(), status)},
        });
        self.patch_metadata(metadata).await
    }

    async fn patch_metadata(&mut self, mut metadata: Value) -> Result<(), StoreFailure> {
        metadata["resourceVersion"] = json!(self.latest.meta().resource_version);
        self.send(Patch::Merge(json!({"metadata": metadata}))).await
    }

    async fn send(&mut self, patch: Patch<Value>) -> Result<(), StoreFailure> {
        let name = &self.cached.key.name;
        self.keep(in_time(self.api().patch(name, &parameters(), &patch)).await)
    }

    fn finalizers_after(&self, change: Finalizer) -> Vec<String> {
        let mut finalizers = self.latest.meta().finalizers.clone().unwrap_or_default();
        finalizers.retain(|name| name != FINALIZER);
        if change == Finalizer::Add {
            finalizers.push(FINALIZER.into());
        }
        finalizers
    }

    pub async fn change_finalizer(&mut self, change: Finalizer) -> Result<(), StoreFailure> {
        let finalizers = self.finalizers_after(change);
        let set = json!({"op": "add", "path": "/metadata/finalizers", "value": finalizers});
        self.send(patch(vec![self.same_version(), set])).await
    }

    fn api(&self) -> Api<Object> {
        let (client, resource) = (self.operator.kube.clone(), self.cached.kind.api_resource());
        Api::namespaced_with(client, &self.cached.key.namespace, &resource)
    }

    fn same_version(&self) -> Value {
        json!({"op": "replace", "path": "/metadata/resourceVersion", "value": self.latest.meta().resource_version})
    }

    /// Other reconciles must see a new record at once, not when the watch brings it.
    fn keep(&mut self, result: kube::Result<Object>) -> Result<(), StoreFailure> {
        self.latest = Arc::new(result.map_err(|error| failure(&error))?);
        let scheduler = &self.operator.scheduler;
        scheduler.put(self.cached.kind, self.latest.clone(), Seen::InReply);
        Ok(())
    }
}

/// The API server takes no new objects of a CRD that is being deleted, and its discovery document says so. Anyone may
/// read that, whereas reading the CRD itself would take a ClusterRole.
pub async fn is_crd_deleted(client: &kube::Client, kind: &Kind) -> Result<bool, String> {
    let served = in_time(client.list_api_group_resources(API_VERSION)).await;
    let served = served.map_err(|error| with_causes(&error))?.resources;
    let own = served.iter().find(|resource| resource.name == kind.plural);
    Ok(own.is_none_or(|resource| !resource.verbs.iter().any(|verb| verb == "create")))
}

pub fn parameters() -> PatchParams {
    PatchParams {
        field_manager: Some(FIELD_MANAGER.into()),
        ..PatchParams::default()
    }
}

pub fn patch(operations: Vec<Value>) -> Patch<Value> {
    Patch::Json(serde_json::from_value(operations.into()).expect("a well-formed JSON patch"))
}

fn failure(error: &kube::Error) -> StoreFailure {
    let cause = match error {
        kube::Error::Api(status) => status.message.clone(),
        other => with_causes(other),
    };
    // etcd's own limits come through as a 500.
    let is_too_large = cause.contains("too large") || cause.contains("larger than max");
    match status_code(error) {
        Some(404 | 409) => StoreFailure::Outdated,
        code if code == Some(413) || is_too_large => StoreFailure::TooLarge,
        _ => StoreFailure::Other(cause),
    }
}
