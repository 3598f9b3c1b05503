//! The state before the change, from `--base` or `--cluster`. A plan needs it to show cleared fields and deletes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::Resource;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind};

use super::dry_run::{PlannedObject, Presence};
use crate::cli::manifest::{Diagnostic, Folder, ManifestSet, Severity};
use crate::cluster;
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::api::{Object, ObjectKey};
use crate::model::kinds;
use crate::model::resource::{Kind, ResourceName};
use crate::model::text::with_causes;
use crate::reconcile::diff::{Manifest, Wiring};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::Tombstone;

pub enum PriorState {
    Unknown,
    Base(Box<ManifestSet>),
    Cluster(ClusterState),
}

pub struct ClusterState {
    client: kube::Client,
    pub objects: BTreeMap<ObjectKey, PlannedObject>,
    /// Those that match `--selector`, and so count as deleted if the files lack them.
    selected: BTreeSet<ObjectKey>,
    /// `None` if this user may not list them.
    pub guardrails: Option<Vec<Arc<Guardrail>>>,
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
    pub fn keys(&self) -> Vec<&ObjectKey> {
        match self {
            Self::Unknown => Vec::new(),
            Self::Base(base) => base.objects.keys().collect(),
            Self::Cluster(cluster) => cluster.selected.iter().collect(),
        }
    }

    pub fn manifest(&self, key: &ObjectKey) -> Option<&Manifest> {
        match self {
            Self::Unknown => None,
            Self::Base(base) => base.valid_manifest(key),
            Self::Cluster(cluster) => Some(&cluster.objects.get(key)?.manifest),
        }
    }

    pub fn guardrail(&self, name: &str) -> Option<&Arc<Guardrail>> {
        match self {
            Self::Unknown => None,
            Self::Base(base) => Some(&base.guardrails.get(name)?.0),
            Self::Cluster(it) => it.guardrails.iter().flatten().find(|it| it.name == name),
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
        stored.is_some_and(PlannedObject::is_deleted)
    }

    /// The errors of a base that can't be read completely, which would hide cleared fields and deletes.
    pub fn errors(&self) -> Vec<String> {
        let Self::Base(base) = self else {
            return Vec::new();
        };
        let hides_objects = |diagnostic: &&Diagnostic| match diagnostic.severity {
            // An empty base is no error, because a folder is empty before its first pull request.
            Severity::Error => diagnostic.folder != Some(Folder::Empty),
            // If no object was found, they may all be in the folders that were skipped.
            Severity::Warning => base.checked == 0 && diagnostic.folder == Some(Folder::NotRead),
        };
        let of_files = base.diagnostics.iter().filter(|it| it.object.is_none());
        let as_error = |it: &Diagnostic| Diagnostic {
            severity: Severity::Error,
            ..it.clone()
        };
        let errors = of_files.filter(hides_objects).map(as_error);
        errors.map(|error| format!("--base: {error}")).collect()
    }

    /// Whether the base has the object only in a form that the API server refuses.
    pub fn is_invalid(&self, key: &ObjectKey) -> bool {
        matches!(self, Self::Base(base) if base.objects.get(key).is_some_and(|it| !it.is_valid()))
    }

    /// An object that is invalid in the base may be in the cluster in an older form, so its deletion can't be planned.
    pub fn unknown_deletions(&self, files: &ManifestSet) -> Vec<String> {
        let Self::Base(base) = self else {
            return Vec::new();
        };
        let mut errors = Vec::new();
        for (key, entry) in &base.objects {
            if !files.objects.contains_key(key) {
                errors.extend(entry.errors.first().cloned());
            }
        }
        for error in base.errors() {
            if let Some((GUARDRAIL, name)) = error.kind_and_name()
                && !base.guardrails.contains_key(name)
                && !files.guardrails.contains_key(name)
            {
                errors.push(error.to_string());
            }
        }
        let explain =
            |it| format!("--base: {it} (so its deletion can't be planned; --cluster can)");
        errors.into_iter().map(explain).collect()
    }
}

impl ClusterState {
    pub async fn read(
        client: kube::Client,
        namespaces: &BTreeSet<&str>,
        selector: Option<&str>,
        wiring: &Wiring,
    ) -> kube::Result<Self> {
        let (mut objects, mut selected) = (BTreeMap::new(), BTreeSet::new());
        for kind in kinds::ALL.iter() {
            for &namespace in namespaces {
                let list = |selector| cluster::list(&client, kind, Some(namespace), selector);
                let key_of = |stored: &Object| ObjectKey::of(kind.name, stored.meta());
                let all = list(None).await?;
                match selector {
                    Some(_) => selected.extend(list(selector).await?.iter().map(key_of)),
                    None => selected.extend(all.iter().map(key_of)),
                }
                objects.extend(all.iter().map(|it| (key_of(it), planned_object(kind, it))));
            }
        }
        let guardrails = cluster::guardrails(&client, wiring).await?;
        Ok(Self {
            client,
            objects,
            selected,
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
        let api = Api::namespaced_with(self.client.clone(), &key.namespace, &resource);
        api.get(&key.name).await.ok()
    }
}

fn planned_object(kind: &'static Kind, stored: &Object) -> PlannedObject {
    let key = ObjectKey::of(kind.name, stored.meta());
    PlannedObject {
        manifest: Manifest {
            kind,
            name: key.name.to_string(),
            uid: stored.uid().into(),
            spec: stored.spec().unwrap_or_default(),
        },
        key,
        status: stored.status(),
        created: stored.created_at().unwrap_or_default(),
        presence: match stored.is_deleting() {
            true => Presence::Deleted,
            false => Presence::Applied,
        },
    }
}
