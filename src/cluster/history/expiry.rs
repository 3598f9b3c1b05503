//! Deletes the revisions whose object has been gone for a week, and old tombstones.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, DynamicObject, ListParams, ObjectMeta};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::store::{self, OBJECT_GONE_AT, OWNER_LABEL, with_retries};
use crate::cluster::{allowing, each_item};
use crate::model::api::{Time, time};
use crate::model::resource::Kind;

const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);
const PAGE_SIZE: u32 = 250;

/// The little that is remembered of each revision while all are listed.
struct Stored {
    name: String,
    owner: String,
    has_owner_reference: bool,
    object_gone_at: Option<Timestamp>,
}

/// Without a namespace, it covers all namespaces. A failure in one doesn't stop the others.
pub async fn run(
    client: &kube::Client,
    namespace: Option<&str>,
    kinds: &[&'static Kind],
    now: Timestamp,
) -> kube::Result<()> {
    let api: Api<ControllerRevision> = match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let mut groups = BTreeMap::<_, (&Kind, Vec<_>)>::new();
    let add = |metadata: ObjectMeta| {
        let name = metadata.name.unwrap_or_default();
        let prefix = name.split('-').next().unwrap_or_default();
        let Some(kind) = kinds.iter().find(|it| it.name.eq_ignore_ascii_case(prefix)) else {
            return;
        };
        let mut labels = metadata.labels.unwrap_or_default();
        let annotations = metadata.annotations.unwrap_or_default();
        let group = (metadata.namespace.unwrap_or_default(), kind.name);
        let (_, revisions) = groups.entry(group).or_insert((kind, Vec::new()));
        revisions.push(Stored {
            name,
            owner: labels.remove(OWNER_LABEL).unwrap_or_default(),
            has_owner_reference: metadata.owner_references.is_some(),
            object_gone_at: annotations.get(OBJECT_GONE_AT).map(|at| time::parse(at)),
        });
    };
    each_metadata(&api, ListParams::default().labels(OWNER_LABEL), add).await?;
    let mut result = super::tombstone::expire(client, &api, now).await;
    for ((namespace, _), (kind, revisions)) in groups {
        result = result.and(expire(client, &namespace, kind, &revisions, now).await);
    }
    result
}

async fn expire(
    client: &kube::Client,
    namespace: &str,
    kind: &Kind,
    revisions: &[Stored],
    now: Timestamp,
) -> kube::Result<()> {
    let objects = uids(client, namespace, kind).await?;
    let api = Api::namespaced(client.clone(), namespace);
    for revision in revisions {
        let name = &revision.name;
        match (objects.contains(&revision.owner), revision.object_gone_at) {
            // An earlier format gave it an owner reference, with which Kubernetes would delete it when its object is
            // renamed.
            (true, _) if revision.has_owner_reference => {
                store::patch(&api, name, json!({"ownerReferences": null})).await?;
            }
            (false, None) => {
                let metadata = json!({"annotations": {OBJECT_GONE_AT: Time::from(now)}});
                store::patch(&api, name, metadata).await?;
            }
            (false, Some(gone_at)) if time::left(gone_at, KEPT_FOR, now).is_none() => {
                store::delete(&api, name).await?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// The uids of the objects that exist. It asks the API server, since the object cache lacks the objects of other
/// shards.
async fn uids(
    client: &kube::Client,
    namespace: &str,
    kind: &Kind,
) -> kube::Result<HashSet<String>> {
    let api =
        Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind.api_resource());
    let mut uids = HashSet::new();
    let listed = each_metadata(&api, ListParams::default(), |it| uids.extend(it.uid)).await;
    // A kind with no CRD has no objects.
    allowing(404, listed).map(|()| uids)
}

async fn each_metadata<K: Clone + DeserializeOwned + std::fmt::Debug>(
    api: &Api<K>,
    parameters: ListParams,
    mut take: impl FnMut(ObjectMeta),
) -> kube::Result<()> {
    let read_page = |page| async move { with_retries(|| api.list_metadata(&page)).await };
    each_item(parameters.limit(PAGE_SIZE), read_page, |it| {
        take(it.metadata)
    })
    .await
}
