//! Stores a [`Tombstone`] as a ControllerRevision, since the operator may already write those.

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Api, ListParams, ObjectMeta};
use serde::Deserialize;
use serde_json::json;

use super::store::{create, delete, label_of, with_retries};
use crate::cluster::{allowing, in_time, status_code};
use crate::model::api::{ObjectKey, time};
use crate::model::resource::ResourceName;
use crate::reconcile::lifecycle::Tombstone;

const LABEL: &str = "deop.dev/tombstone";

fn name(key: &ObjectKey, resource: &ResourceName) -> String {
    let kind = key.kind.to_lowercase();
    format!("{kind}-tombstone-{}", label_of(resource))
}

/// A user who may not list revisions gets `None`, as if there were no tombstone.
pub async fn read(
    client: &kube::Client,
    key: &ObjectKey,
    resource: &ResourceName,
) -> kube::Result<Option<Box<Tombstone>>> {
    let api = Api::<ControllerRevision>::namespaced(client.clone(), &key.namespace);
    // The operator's role has list and not get.
    let by_name = ListParams::default().fields(&format!("metadata.name={}", name(key, resource)));
    let mut stored = match in_time(api.list(&by_name)).await {
        Err(error) if status_code(&error) == Some(403) => return Ok(None),
        listed => listed?.into_iter(),
    };
    Ok(stored.find_map(|it| Box::deserialize(it.data?.0).ok()))
}

pub async fn replace(
    client: &kube::Client,
    key: &ObjectKey,
    resource: &ResourceName,
    tombstone: Option<&Tombstone>,
) -> kube::Result<()> {
    let api = Api::namespaced(client.clone(), &key.namespace);
    // The data of a revision can't be changed.
    delete(&api, &name(key, resource)).await?;
    let Some(tombstone) = tombstone else {
        return Ok(());
    };
    let stored = ControllerRevision {
        metadata: ObjectMeta {
            name: Some(name(key, resource)),
            labels: Some([(LABEL.into(), "true".into())].into()),
            ..ObjectMeta::default()
        },
        revision: 0,
        data: Some(RawExtension(json!(tombstone))),
    };

    // A namespace that is being deleted refuses new objects, and no object there will need the tombstone.
    allowing(403, create(&api, &stored).await)
}

/// Deletes the expired tombstones in the namespaces that `api` covers.
pub async fn expire(
    client: &kube::Client,
    api: &Api<ControllerRevision>,
    now: Timestamp,
) -> kube::Result<()> {
    let labelled = ListParams::default().labels(LABEL);
    for stored in with_retries(|| api.list_metadata(&labelled)).await? {
        let created = stored.creation_timestamp().map_or(now, |time| time.0);
        if time::left(created, Tombstone::LIFETIME, now).is_none() {
            let api = Api::namespaced(client.clone(), &stored.namespace().unwrap_or_default());
            delete(&api, &stored.name_any()).await?;
        }
    }
    Ok(())
}
