//! An object of any of our kinds, as the API server sends it.

use std::borrow::Cow;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use k8s_openapi::jiff::Timestamp;
use kube::core::{ApiResource, DynamicResourceScope, Resource, ResourceExt};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::{RawValue, to_raw_value};

use super::{Editor, FINALIZER, FreezeRequest};
use crate::model::api::status::Status;
use crate::model::api::{Condition, Reason, first_create};

/// Spec and status stay unparsed text: one malformed object can't fail a list, and a large fleet stays small.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Wire")]
pub struct Object {
    meta: ObjectMeta,
    reconcile_at: Option<String>,
    first_create: FirstCreate,
    pub freeze_request: Option<Box<FreezeRequest>>,
    pub editor: Option<Editor>,
    /// The Argo CD Application, Helm release or Flux Kustomization that applied it.
    pub release: Option<Box<str>>,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// What is remembered of the [`first_create`] annotation.
#[derive(Clone, Debug)]
enum FirstCreate {
    /// The object has no annotation of its own, or its status agrees with it.
    Settled,
    /// The object has no status yet, so the annotation is used as its status.
    Open(Box<Status>),
    Outdated,
}

impl FirstCreate {
    fn new(metadata: &Metadata, status: Option<&RawValue>) -> Self {
        let annotation = metadata.annotations.first_create.as_deref();
        let written = metadata.uid.as_deref().zip(annotation);
        let Some(intent) = written.and_then(|(uid, text)| first_create::read(uid, text)) else {
            return Self::Settled;
        };
        let status = Status::read(status.map_or("{}", RawValue::get));
        if status.is_blank() {
            Self::Open(intent.into())
        } else if first_create::is_outdated(&intent, &status) {
            Self::Outdated
        } else {
            Self::Settled
        }
    }
}

#[derive(Deserialize)]
struct Wire {
    metadata: Metadata,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

/// Leaves out the sets in managedFields and kubectl's last-applied annotation, each as large as the spec.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Metadata {
    name: Option<String>,
    namespace: Option<String>,
    uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    /// A `Vec` would allocate room for four, and most objects have one.
    finalizers: Option<Box<[String]>>,
    annotations: Annotations,
    labels: Labels,
    managed_fields: Vec<Editor>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "deop.dev/reconcile-at")]
    reconcile_at: Option<String>,
    #[serde(rename = "deop.dev/first-create")]
    first_create: Option<String>,
    #[serde(rename = "deop.dev/freeze")]
    freeze: Option<String>,
    #[serde(rename = "kubernetes.io/change-cause")]
    change_cause: Option<String>,
    #[serde(rename = "argocd.argoproj.io/tracking-id")]
    argo_cd: Option<String>,
    #[serde(rename = "meta.helm.sh/release-name")]
    helm: Option<String>,
}

#[derive(Default, Deserialize)]
struct Labels {
    #[serde(rename = "kustomize.toolkit.fluxcd.io/name")]
    flux: Option<String>,
    /// Argo CD can be set to track objects by this.
    #[serde(rename = "app.kubernetes.io/instance")]
    instance: Option<String>,
}

impl Metadata {
    fn release(&self) -> Option<&str> {
        let tracking_id = self.annotations.argo_cd.as_deref();
        let application = tracking_id.and_then(|id| id.split(':').next());
        application
            .or(self.annotations.helm.as_deref())
            .or(self.labels.flux.as_deref())
            .or(self.labels.instance.as_deref())
    }
}

impl From<Wire> for Object {
    fn from(wire: Wire) -> Self {
        let metadata = wire.metadata;
        let first_create = FirstCreate::new(&metadata, wire.status.as_deref());
        let release = metadata.release().map(Box::from);
        let meta = ObjectMeta {
            name: metadata.name,
            namespace: metadata.namespace,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            creation_timestamp: metadata.creation_timestamp,
            deletion_timestamp: metadata.deletion_timestamp,
            finalizers: metadata.finalizers.map(Vec::from),
            ..ObjectMeta::default()
        };
        Self {
            meta,
            reconcile_at: metadata.annotations.reconcile_at,
            first_create,
            release,
            freeze_request: metadata
                .annotations
                .freeze
                .and_then(|text| serde_json::from_str(&text).ok()),
            editor: Editor::latest(
                metadata.managed_fields,
                metadata.annotations.change_cause.as_deref(),
            ),
            spec: wire.spec,
            status: wire.status,
        }
    }
}

/// Names an object of any kind, ConfigMaps and Secrets too. The many copies of one share their text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
pub struct ObjectKey {
    pub kind: &'static str,
    pub namespace: Arc<str>,
    pub name: Arc<str>,
}

impl ObjectKey {
    pub fn of(kind: &'static str, meta: &ObjectMeta) -> Self {
        Self {
            kind,
            namespace: meta.namespace.as_deref().unwrap_or_default().into(),
            name: meta.name.as_deref().unwrap_or_default().into(),
        }
    }

    /// The key of another object in the same namespace.
    pub fn beside(&self, kind: &'static str, name: &str) -> Self {
        Self {
            kind,
            namespace: self.namespace.clone(),
            name: name.into(),
        }
    }
}

impl std::fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &*self.namespace {
            "" => write!(f, "{} {}", self.kind, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind, self.name),
        }
    }
}

impl Object {
    /// An object that exists only in memory, as for a plan.
    pub fn in_memory(meta: ObjectMeta, spec: &serde_json::Value, status: &Status) -> Self {
        Self {
            meta,
            reconcile_at: None,
            first_create: FirstCreate::Settled,
            freeze_request: None,
            editor: None,
            release: None,
            spec: to_raw_value(spec).ok(),
            status: to_raw_value(status).ok(),
        }
    }

    pub fn spec<T: DeserializeOwned>(&self) -> Result<T, Condition> {
        serde_json::from_str(self.spec.as_deref().map_or("{}", RawValue::get)).map_err(|error| {
            Reason::Invalid.because(format!(
                "spec can't be read: {error}. Correct it; it may nest at most 127 levels deep."
            ))
        })
    }

    /// Until a status is written, it comes from the first-create annotation.
    pub fn status(&self) -> Status {
        match &self.first_create {
            FirstCreate::Open(intent) => (**intent).clone(),
            _ => Status::read(self.raw_status().map_or("{}", RawValue::get)),
        }
    }

    pub fn has_outdated_first_create(&self) -> bool {
        matches!(self.first_create, FirstCreate::Outdated)
    }

    pub fn raw_status(&self) -> Option<&RawValue> {
        self.status.as_deref()
    }

    pub fn created_at(&self) -> Option<Timestamp> {
        self.meta.creation_timestamp.as_ref().map(|time| time.0)
    }

    pub fn deleted_at(&self) -> Option<Timestamp> {
        self.meta.deletion_timestamp.as_ref().map(|time| time.0)
    }

    pub fn uid(&self) -> &str {
        self.meta.uid.as_deref().unwrap_or_default()
    }

    pub fn generation(&self) -> i64 {
        self.meta.generation.unwrap_or_default()
    }

    pub fn is_deleting(&self) -> bool {
        self.meta.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers().iter().any(|name| name == FINALIZER)
    }

    /// The value of the reconcile-at annotation, if it was not acted on yet.
    pub fn unhandled_request(&self, status: &Status) -> Option<&str> {
        let request = self.reconcile_at.as_deref()?;
        (status.last_handled_reconcile_at.as_deref() != Some(request)).then_some(request)
    }

    /// Whether the parts that users write differ: the object itself, its spec, deop's annotations or its deletion.
    pub fn spec_differs_from(&self, other: &Self) -> bool {
        self.uid() != other.uid()
            || self.generation() != other.generation()
            || self.reconcile_at != other.reconcile_at
            || self.freeze_request != other.freeze_request
            || self.is_deleting() != other.is_deleting()
    }

    /// Whether it shows more of the same spec than `other`. For some seconds after a CRD is upgraded, an open watch
    /// still hides the new fields, while the reply to a write has them.
    pub fn reveals_more_than(&self, other: &Self) -> bool {
        let size = |object: &Self| object.spec.as_ref().map(|spec| spec.get().len());
        self.generation() == other.generation() && size(self) > size(other)
    }

    /// Whether the parts that the operator writes differ.
    pub fn status_differs_from(&self, other: &Self) -> bool {
        self.status.as_deref().map(RawValue::get) != other.status.as_deref().map(RawValue::get)
            || self.has_finalizer() != other.has_finalizer()
    }

    /// Whether this is a later version of the same object than `other`.
    pub fn supersedes(&self, other: &Self) -> bool {
        let version = |object: &Self| object.meta.resource_version.as_ref()?.parse::<u128>().ok();
        self.uid() == other.uid()
            && matches!((version(self), version(other)), (Some(own), Some(theirs)) if own > theirs)
    }
}

impl Resource for Object {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.meta
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.meta
    }
}
