//! Reads and writes one object's history.
//!
//! A ControllerRevision's data is immutable, so whatever changes later, or is needed without the data, is in
//! annotations.
//!
//! A revision has no owner reference. With one, a foreground deletion would remove the history before a renamed object
//! could copy it. So the operator deletes revisions itself, here and in [`expiry`](super::expiry).

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use kube::core::Request;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::cluster::{allowing, in_time, status_code};
use crate::model::api::guardrail::GUARDRAIL;
use crate::model::api::{API_VERSION, ObjectKey, Time};
use crate::model::json::digest;
use crate::model::kinds;
use crate::model::resource::ResourceName;
use crate::reconcile::history::{Addition, HistoryCause, HistoryEntry, Revision, Verdict, secrets};

pub(super) const OWNER_LABEL: &str = "deop.dev/owner-uid";
/// Set when the object is deleted and its resource stays in Google. The value is a digest of the resource name.
const LEFT_LABEL: &str = "deop.dev/left-resource";
/// When the object was deleted, or was first found to be gone.
pub(super) const OBJECT_GONE_AT: &str = "deop.dev/object-gone-at";
/// On the history of a deleted object: its kind and name, and the engines of its apps.
pub(super) const OBJECT: &str = "deop.dev/object";
pub(super) const APPS: &str = "deop.dev/apps";
/// Marks a revision that counts toward the limit of notes.
const NOTE: &str = "deop.dev/note";
const VERDICT: &str = "deop.dev/verdict";
/// Marks a change that may not have happened. The value is its digest, so that a retry can replace it.
const UNCONFIRMED: &str = "deop.dev/unconfirmed";

pub struct Store {
    api: Api<ControllerRevision>,
    key: ObjectKey,
    uid: String,
}

/// A revision without its data.
struct Header {
    name: String,
    revision: i64,
    annotations: BTreeMap<String, String>,
}

fn verdict_in(annotations: &BTreeMap<String, String>) -> Option<Verdict> {
    Verdict::deserialize(json!(annotations.get(VERDICT)?)).ok()
}

/// Retries for long enough to get through a short outage of the API server.
pub(super) async fn with_retries<T, Call>(call: impl Fn() -> Call) -> kube::Result<T>
where
    Call: Future<Output = kube::Result<T>>,
{
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_times(4);
    let is_transient =
        |error: &kube::Error| status_code(error).is_none_or(|code| code == 429 || code >= 500);
    (|| in_time(call())).retry(pauses).when(is_transient).await
}

/// A merge patch of a revision's metadata.
pub(super) async fn patch(
    api: &Api<ControllerRevision>,
    name: &str,
    metadata: Value,
) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"metadata": metadata}));
    let parameters = PatchParams::default();
    let send = || with_retries(|| api.patch_metadata(name, &parameters, &patch));
    let mut patched = send().await;
    if patched
        .as_ref()
        .is_err_and(|it| status_code(it) == Some(422))
    {
        write_again(api, name).await?;
        patched = send().await;
    }
    allowing(404, patched)
}

/// Format 2 stored data without the escapes of [`create`], and such a revision takes no patch.
async fn write_again(api: &Api<ControllerRevision>, name: &str) -> kube::Result<()> {
    let selector = ListParams::default().fields(&format!("metadata.name={name}"));
    for mut revision in with_retries(|| api.list(&selector)).await? {
        (revision.metadata.resource_version, revision.metadata.uid) = (None, None);
        delete(api, name).await?;
        create(api, &revision).await?;
    }
    Ok(())
}

/// The API server escapes some characters when it applies a patch, and would then refuse that as a change of the data.
/// So they are escaped from the start.
pub(super) async fn create(
    api: &Api<ControllerRevision>,
    revision: &ControllerRevision,
) -> kube::Result<()> {
    let mut body = json!(revision).to_string();
    for character in ['<', '>', '&', '\u{2028}', '\u{2029}'] {
        body = body.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    let (url, client) = (Request::new(api.resource_url()), api.clone().into_client());
    let send = || async {
        let request = url.create(&PostParams::default(), body.clone().into());
        let request = request.map_err(kube::Error::BuildRequest)?;
        client.request_text(request).await
    };
    allowing(409, with_retries(send).await)
}

pub(super) async fn delete(api: &Api<ControllerRevision>, name: &str) -> kube::Result<()> {
    let parameters = DeleteParams::default();
    allowing(404, with_retries(|| api.delete(name, &parameters)).await)
}

pub(super) fn label_of(resource: &ResourceName) -> String {
    digest(&json!(resource.to_string()))
}

impl Header {
    fn is_a_note(&self) -> bool {
        self.annotations.contains_key(NOTE)
    }

    fn of(metadata: ObjectMeta) -> Option<Self> {
        let name = metadata.name?;
        Some(Self {
            revision: name.rsplit('-').next()?.parse().ok()?,
            name,
            annotations: metadata.annotations.unwrap_or_default(),
        })
    }
}

/// `None` if it can't be read.
pub(super) fn revision_in(stored: ControllerRevision, kind: &str) -> Option<Revision> {
    let annotations = stored.metadata.annotations.unwrap_or_default();
    let mut entry = HistoryEntry::deserialize(stored.data?.0).ok()?;
    entry.confirmed = !annotations.contains_key(UNCONFIRMED);
    // An earlier release may have stored what is now known to be secret.
    if let Some(kind) = kinds::named(kind) {
        secrets::remove_from_entry(kind, &mut entry);
    }
    Some(Revision {
        revision: stored.revision,
        entry,
        verdict: verdict_in(&annotations),
    })
}

impl Store {
    /// It looks only in the object's own namespace, because anyone can copy a label into another.
    pub fn of(client: kube::Client, key: &ObjectKey, uid: &str) -> Self {
        Self {
            api: Api::namespaced(client, &key.namespace),
            key: key.clone(),
            uid: uid.into(),
        }
    }

    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    pub(super) fn name(&self, revision: i64) -> String {
        let (kind, name) = (self.key.kind.to_lowercase(), &self.key.name);
        let short = name[..name.len().min(180)].trim_end_matches(['.', '-']);
        let uid = &digest(&json!(self.uid))[..8];
        format!("{kind}-{short}-{uid}-{revision}")
    }

    fn selector(&self) -> ListParams {
        ListParams::default().labels(&format!("{OWNER_LABEL}={}", self.uid))
    }

    /// The revisions, oldest first. One that can't be parsed is left out.
    pub async fn read(&self) -> kube::Result<Vec<Revision>> {
        let selector = self.selector();
        let stored = with_retries(|| self.api.list(&selector)).await?.into_iter();
        let mut all: Vec<_> = stored
            .filter(|it| it.metadata.name == Some(self.name(it.revision)))
            .filter_map(|it| revision_in(it, self.key.kind))
            .collect();
        all.sort_by_key(|it| it.revision);
        Ok(all)
    }

    /// The revisions' metadata, oldest first.
    async fn headers(&self) -> kube::Result<Vec<Header>> {
        let selector = self.selector();
        let stored = with_retries(|| self.api.list_metadata(&selector))
            .await?
            .into_iter();
        let mut all: Vec<_> = stored
            .filter_map(|it| Header::of(it.metadata))
            .filter(|header| header.name == self.name(header.revision))
            .collect();
        all.sort_by_key(|it| it.revision);
        Ok(all)
    }

    /// Stores a change, and deletes the oldest revisions beyond `limit`.
    pub async fn add(&self, addition: Addition, limit: usize) -> kube::Result<()> {
        let mut headers = self.headers().await?;
        // The removal of a finalizer may take several tries, and each records the deletion first.
        let is_left = |last: &Header| last.annotations.contains_key(OBJECT_GONE_AT);
        if addition.entry.cause == HistoryCause::Deletion && headers.last().is_some_and(is_left) {
            return Ok(());
        }
        let first = addition.first.filter(|_| headers.is_empty());
        let last = headers.last().map(|last| last.revision);
        let next = Revision {
            revision: last.unwrap_or(first.is_some().into()) + 1,
            entry: addition.entry,
            verdict: addition.verdict,
        };
        if let Some(first) = first.filter(|_| limit > 1) {
            self.create(&first).await?;
        }
        let earlier_try =
            headers.pop_if(|last| last.annotations.get(UNCONFIRMED) == Some(&next.entry.digest()));
        if let Some(earlier_try) = earlier_try.as_ref().filter(|_| addition.was_observed) {
            return self.annotate(earlier_try, json!({UNCONFIRMED: null})).await;
        }
        self.create(&next).await?;
        if let Some(earlier_try) = earlier_try {
            delete(&self.api, &earlier_try.name).await?;
        }
        if next.verdict == Some(Verdict::Pending) {
            self.settle(&headers, Verdict::Superseded).await?;
        }
        headers.retain(|it| it.is_a_note() == next.entry.cause.is_a_note());
        self.delete_all_but(&headers, limit.saturating_sub(1)).await
    }

    /// Takes back the last change, if it is the unconfirmed one with this digest.
    pub async fn withdraw(&self, digest: &str) -> kube::Result<()> {
        let is_it = |it: &Header| {
            it.annotations
                .get(UNCONFIRMED)
                .is_some_and(|own| own == digest)
        };
        match self.headers().await?.pop().filter(is_it) {
            Some(last) => delete(&self.api, &last.name).await,
            None => Ok(()),
        }
    }

    pub async fn give_verdict(&self, verdict: Verdict) -> kube::Result<()> {
        self.settle(&self.headers().await?, verdict).await
    }

    /// Marks the last change as confirmed, because its operation has succeeded.
    pub async fn confirm(&self) -> kube::Result<()> {
        match self.headers().await?.iter().rfind(|it| !it.is_a_note()) {
            Some(last) => self.annotate(last, json!({UNCONFIRMED: null})).await,
            None => Ok(()),
        }
    }

    pub async fn trim(&self, limit: usize) -> kube::Result<()> {
        let headers = self.headers().await?.into_iter();
        let (notes, changes): (Vec<_>, Vec<_>) = headers.partition(Header::is_a_note);
        self.delete_all_but(&notes, limit).await?;
        self.delete_all_but(&changes, limit).await
    }

    /// Copies the history of the object that this one replaces. The originals expire after that object is deleted.
    pub async fn inherit(&self, predecessor: &Self, limit: usize) -> kube::Result<()> {
        self.copy(&predecessor.read().await?, limit).await
    }

    /// Marks the history of a deleted object for its apps' timelines. If its resource stays in Google, an object that
    /// adopts that later gets the history.
    pub async fn leave(
        &self,
        resource: Option<&ResourceName>,
        apps: &[ResourceName],
        now: Timestamp,
    ) -> kube::Result<()> {
        let apps = Vec::from_iter(apps.iter().map(ToString::to_string)).join(" ");
        let object = format!("{}/{}", self.key.kind, self.key.name);
        let metadata = json!({
            "labels": {LEFT_LABEL: resource.map(label_of)},
            "annotations": {OBJECT_GONE_AT: Time::from(now), OBJECT: object, APPS: apps},
            "ownerReferences": null,
        });
        for header in self.headers().await? {
            patch(&self.api, &header.name, metadata.clone()).await?;
        }
        Ok(())
    }

    /// Takes over the history that a deleted object of this namespace left for the resource, unless there is one
    /// already.
    pub async fn adopt(&self, resource: &ResourceName, limit: usize) -> kube::Result<()> {
        let selector =
            ListParams::default().labels(&format!("{LEFT_LABEL}={}", label_of(resource)));
        let mut left = with_retries(|| self.api.list(&selector)).await?.items;
        let owner = |it: &ControllerRevision| it.labels().get(OWNER_LABEL).cloned();
        let latest = left
            .iter()
            .max_by_key(|it| it.annotations().get(OBJECT_GONE_AT));
        let Some(predecessor) = latest.map(owner) else {
            return Ok(());
        };
        if !self.headers().await?.is_empty() {
            return Ok(());
        }
        left.retain(|it| owner(it) == predecessor);
        left.sort_by_key(|it| it.revision);
        let names: Vec<_> = left.iter().map(ResourceExt::name_any).collect();
        let revisions = left
            .into_iter()
            .filter_map(|it| revision_in(it, self.key.kind));
        self.copy(&Vec::from_iter(revisions), limit).await?;
        for name in names {
            delete(&self.api, &name).await?;
        }
        Ok(())
    }

    async fn copy(&self, revisions: &[Revision], latest: usize) -> kube::Result<()> {
        for (index, revision) in revisions.iter().enumerate() {
            let is_alike =
                |it: &&Revision| it.entry.cause.is_a_note() == revision.entry.cause.is_a_note();
            if revisions[index..].iter().filter(is_alike).count() <= latest {
                self.create(revision).await?;
            }
        }
        Ok(())
    }

    async fn create(&self, revision: &Revision) -> kube::Result<()> {
        let mut annotations = BTreeMap::new();
        if let Some(verdict) = revision.verdict {
            annotations.insert(VERDICT.into(), verdict.to_string());
        }
        if revision.entry.cause.is_a_note() {
            annotations.insert(NOTE.into(), "true".into());
        }
        if !revision.entry.confirmed {
            annotations.insert(UNCONFIRMED.into(), revision.entry.digest());
        }
        let owner = OwnerReference {
            api_version: API_VERSION.into(),
            kind: self.key.kind.into(),
            name: self.key.name.to_string(),
            uid: self.uid.clone(),
            controller: Some(true),
            block_owner_deletion: None,
        };
        let stored = ControllerRevision {
            metadata: ObjectMeta {
                name: Some(self.name(revision.revision)),
                labels: Some([(OWNER_LABEL.into(), self.uid.clone())].into()),
                annotations: Some(annotations),
                // No other object inherits a guardrail's history, so Kubernetes can delete it.
                owner_references: (self.key.kind == GUARDRAIL).then(|| vec![owner]),
                ..ObjectMeta::default()
            },
            revision: revision.revision,
            data: Some(RawExtension(json!(revision.entry))),
        };
        create(&self.api, &stored).await
    }

    /// Records the result of the checks on the last revision that is waiting for one.
    async fn settle(&self, headers: &[Header], verdict: Verdict) -> kube::Result<()> {
        let is_pending =
            |header: &&Header| verdict_in(&header.annotations) == Some(Verdict::Pending);
        let Some(header) = headers.iter().rfind(is_pending) else {
            return Ok(());
        };
        self.annotate(header, json!({VERDICT: verdict})).await
    }

    async fn annotate(&self, header: &Header, annotations: Value) -> kube::Result<()> {
        patch(&self.api, &header.name, json!({"annotations": annotations})).await
    }

    async fn delete_all_but(&self, headers: &[Header], latest: usize) -> kube::Result<()> {
        for header in &headers[..headers.len().saturating_sub(latest)] {
            delete(&self.api, &header.name).await?;
        }
        Ok(())
    }
}
