//! The state before the change, without which no clear or delete can be foreseen.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::Resource;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

use super::dry_run::{PlannedObject, Presence};
use crate::cli::manifest::{Diagnostic, Folder, ManifestSet, Severity};
use crate::cluster;
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::api::object::{Object, ObjectKey};
use crate::model::kinds;
use crate::model::resource::name::ResourceName;
use crate::model::text::with_causes;
use crate::reconcile::diff::Manifest;
use crate::reconcile::diff::Wiring;
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::Tombstone;

pub enum PriorState {
    Unknown,
    Base(Box<ManifestSet>),
    Cluster(ClusterState),
}

pub struct ClusterState {
    client: kube::Client,
    pub objects: BTreeMap<ObjectKey, Stored>,
    /// `None` if they may not be read.
    pub guardrails: Option<Vec<Arc<Guardrail>>>,
}

pub struct Stored {
    pub(super) object: PlannedObject,
    /// It matches `--selector`, so being absent from the files means being deleted.
    selected: bool,
}

impl PriorState {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Unknown => "none",
            Self::Base(_) => "base",
            Self::Cluster(_) => "cluster",
        }
    }

    /// The objects that the files replace.
    pub fn keys(&self) -> Box<dyn Iterator<Item = &ObjectKey> + '_> {
        match self {
            Self::Unknown => Box::new(std::iter::empty()),
            Self::Base(manifests) => Box::new(manifests.objects.keys()),
            Self::Cluster(cluster) => Box::new(
                cluster
                    .objects
                    .iter()
                    .filter(|(_, stored)| stored.selected)
                    .map(|(key, _)| key),
            ),
        }
    }

    pub fn manifest(&self, key: &ObjectKey) -> Option<&Manifest> {
        match self {
            Self::Unknown => None,
            // An invalid object never reached the cluster.
            Self::Base(manifests) => manifests
                .objects
                .get(key)
                .filter(|entry| entry.errors.is_empty())
                .map(|entry| &entry.manifest),
            Self::Cluster(cluster) => cluster
                .objects
                .get(key)
                .map(|stored| &stored.object.manifest),
        }
    }

    pub fn guardrail(&self, name: &str) -> Option<&Arc<Guardrail>> {
        match self {
            Self::Unknown => None,
            Self::Base(manifests) => manifests
                .guardrails
                .get(name)
                .map(|(guardrail, _)| guardrail),
            Self::Cluster(cluster) => cluster
                .guardrails
                .iter()
                .flatten()
                .find(|it| it.name == name),
        }
    }

    pub fn cluster(&self) -> Option<&ClusterState> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            Self::Unknown | Self::Base(_) => None,
        }
    }

    pub fn is_deleting(&self, key: &ObjectKey) -> bool {
        let stored = self.cluster().and_then(|cluster| cluster.objects.get(key));
        stored.is_some_and(|stored| stored.object.presence == Presence::Deleted)
    }

    /// A base that can't be read whole would hide clears and deletes.
    pub fn errors(&self) -> Vec<String> {
        let Self::Base(base) = self else {
            return Vec::new();
        };
        let hides_objects = |diagnostic: &&Diagnostic| match diagnostic.severity {
            // A folder is empty before its first pull request.
            Severity::Error => diagnostic.folder != Some(Folder::Empty),
            // All its objects may be in the folders that were passed over.
            Severity::Warning => base.checked == 0 && diagnostic.folder == Some(Folder::NotRead),
        };
        let of_files = base.diagnostics.iter().filter(|it| it.object.is_none());
        of_files
            .filter(hides_objects)
            .map(|diagnostic| {
                let diagnostic = Diagnostic {
                    severity: Severity::Error,
                    ..diagnostic.clone()
                };
                format!("--base: {diagnostic}")
            })
            .collect()
    }

    /// Whether the base has the object only in a form that the API server refuses.
    pub fn is_invalid(&self, key: &ObjectKey) -> bool {
        matches!(self, Self::Base(base) if base.objects.get(key).is_some_and(|it| !it.errors.is_empty()))
    }

    /// An object that is invalid in the base may be in the cluster in an older form, so its deletion can't be planned.
    pub fn unknown_deletions(&self, files: &ManifestSet) -> Vec<String> {
        let Self::Base(base) = self else {
            return Vec::new();
        };
        let gone = base
            .objects
            .iter()
            .filter(|(key, _)| !files.objects.contains_key(*key));
        let of_objects = gone.filter_map(|(_, entry)| entry.errors.first().cloned());
        let is_of_a_lost_guardrail = |diagnostic: &&Diagnostic| {
            let found = diagnostic
                .object
                .as_deref()
                .and_then(|it| it.split_once(' '));
            found.is_some_and(|(kind, name)| {
                kind == GUARDRAIL
                    && !base.guardrails.contains_key(name)
                    && !files.guardrails.contains_key(name)
            })
        };
        let of_guardrails = base.errors().filter(is_of_a_lost_guardrail);
        of_objects
            .chain(of_guardrails.map(ToString::to_string))
            .map(|error| {
                format!("--base: {error} (so its deletion can't be planned; --cluster can)")
            })
            .collect()
    }
}

impl ClusterState {
    pub async fn read(
        client: kube::Client,
        namespaces: &[&str],
        selector: Option<&str>,
        wiring: &Wiring,
    ) -> kube::Result<Self> {
        let mut objects = BTreeMap::new();
        for (kind, namespace) in kinds::ALL
            .iter()
            .flat_map(|kind| namespaces.iter().map(move |namespace| (kind, namespace)))
        {
            let all = cluster::list(&client, kind, Some(namespace), None).await?;
            let chosen = match selector {
                Some(_) => cluster::list(&client, kind, Some(namespace), selector).await?,
                None => Vec::new(),
            };
            let chosen: std::collections::HashSet<_> = chosen.iter().map(Object::uid).collect();
            for found in &all {
                let key = ObjectKey::of(kind.name, found.meta());
                let manifest = Manifest {
                    kind,
                    name: key.name.to_string(),
                    uid: found.uid().into(),
                    spec: found.spec().unwrap_or_default(),
                };
                let selected = selector.is_none() || chosen.contains(found.uid());
                let object = PlannedObject {
                    manifest,
                    status: found.status(),
                    created: found.created_at().unwrap_or_default(),
                    presence: if found.is_deleting() {
                        Presence::Deleted
                    } else {
                        Presence::Applied
                    },
                };
                objects.insert(key, Stored { object, selected });
            }
        }
        let guardrails = cluster::guardrails(&client, wiring).await?;
        Ok(Self {
            client,
            objects,
            guardrails: guardrails.map(|all| all.into_iter().map(Arc::new).collect()),
        })
    }

    pub async fn tombstone(
        &self,
        key: &ObjectKey,
        resource: &ResourceName,
    ) -> Result<Option<Box<Tombstone>>, String> {
        let read = cluster::history::tombstone::read(&self.client, key, resource).await;
        read.map_err(|error| with_causes(&error))
    }

    /// A ConfigMap or Secret; `None` if it is absent or may not be read.
    pub async fn value_source(&self, key: &ObjectKey) -> Option<DynamicObject> {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", key.kind));
        Api::namespaced_with(self.client.clone(), &key.namespace, &resource)
            .get(&key.name)
            .await
            .ok()
    }
}
