//! Reads the history of many objects with one list, those of deleted objects too.

use std::collections::HashMap;

use k8s_openapi::api::apps::v1::ControllerRevision;
use kube::ResourceExt;
use kube::api::{Api, ListParams};

use super::store::{APPS, OBJECT, OWNER_LABEL, Store, revision_in, with_retries};
use crate::cluster::each_item;
use crate::model::api::ObjectKey;
use crate::model::kinds;
use crate::model::resource::ResourceName;
use crate::reconcile::history::Revision;
use crate::reconcile::lifecycle::ObjectCache;

const PAGE_SIZE: u32 = 500;

pub struct History {
    pub key: ObjectKey,
    /// For a deleted object, the engines of the apps that it was in.
    pub former_apps: Option<Vec<ResourceName>>,
    /// The oldest comes first.
    pub revisions: Vec<Revision>,
}

/// The object that a revision says it was left by, and that object's apps.
fn left_by(stored: &ControllerRevision) -> Option<(ObjectKey, Vec<ResourceName>)> {
    let (kind, name) = stored.annotations().get(OBJECT)?.split_once('/')?;
    let key = ObjectKey {
        kind: kinds::named(kind)?.name,
        namespace: stored.namespace()?.into(),
        name: Some(name).filter(|it| it.is_ascii())?.into(),
    };
    let apps = stored.annotations().get(APPS)?.split(' ');
    Some((key, apps.filter_map(|it| it.parse().ok()).collect()))
}

/// Without a namespace, it reads all namespaces.
pub async fn read(
    client: &kube::Client,
    namespace: Option<&str>,
    cache: &ObjectCache,
) -> kube::Result<Vec<History>> {
    let api: &Api<ControllerRevision> = &match namespace {
        Some(namespace) => Api::namespaced(client.clone(), namespace),
        None => Api::all(client.clone()),
    };
    let objects: HashMap<_, _> = cache.all().map(|it| (it.object.uid(), &it.key)).collect();
    let mut all = HashMap::new();
    let add = |stored: ControllerRevision| {
        let uid = stored
            .labels()
            .get(OWNER_LABEL)
            .cloned()
            .unwrap_or_default();
        let (key, former_apps) = match (objects.get(&*uid), left_by(&stored)) {
            (Some(key), _) => ((*key).clone(), None),
            (None, Some((key, apps))) => (key, Some(apps)),
            (None, None) => return,
        };
        // Anyone can copy a label into another namespace.
        let is_genuine = stored.metadata.namespace.as_deref() == Some(&key.namespace)
            && stored.metadata.name
                == Some(Store::of(client.clone(), &key, &uid).name(stored.revision));
        if is_genuine && let Some(revision) = revision_in(stored, key.kind) {
            let history = all.entry((key.clone(), uid)).or_insert(History {
                key,
                former_apps,
                revisions: Vec::new(),
            });
            history.revisions.push(revision);
        }
    };
    let read_page = |page| async move { with_retries(|| api.list(&page)).await };
    each_item(
        ListParams::default().labels(OWNER_LABEL).limit(PAGE_SIZE),
        read_page,
        add,
    )
    .await?;
    let mut all = Vec::from_iter(all.into_values());
    for history in &mut all {
        history.revisions.sort_by_key(|it| it.revision);
    }
    Ok(all)
}
