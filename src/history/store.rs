//! An object's history in the API server.
//!
//! A ControllerRevision's data can't be changed, so what comes later, or is needed without the data, is in annotations.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use k8s_openapi::api::apps::v1::ControllerRevision;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use k8s_openapi::apimachinery::pkg::runtime::RawExtension;
use kube::api::{Api, DeleteParams, ListParams, Patch, PatchParams, PostParams};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Addition, Entry, Revision, Verdict};
use crate::api::API_VERSION;
use crate::api::object::ObjectKey;
use crate::json::digest;
use crate::runtime::{in_time, status_code};

const OWNER_LABEL: &str = "deop.dev/owner-uid";
const VERDICT: &str = "deop.dev/verdict";
/// On a change that is not confirmed, its digest. The next try of it takes its place.
const UNCONFIRMED: &str = "deop.dev/unconfirmed";

pub struct Store {
    api: Api<ControllerRevision>,
    key: ObjectKey,
    uid: String,
}

/// A revision without its data.
struct Header {
    revision: i64,
    annotations: BTreeMap<String, String>,
}

fn verdict_in(annotations: &BTreeMap<String, String>) -> Option<Verdict> {
    Verdict::deserialize(json!(annotations.get(VERDICT)?)).ok()
}

/// Outlasts a short outage of the API server.
async fn patiently<T, Call>(call: impl Fn() -> Call) -> kube::Result<T>
where
    Call: Future<Output = kube::Result<T>>,
{
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_times(4);
    let may_pass =
        |error: &kube::Error| status_code(error).is_none_or(|code| code == 429 || code >= 500);
    (|| in_time(call())).retry(pauses).when(may_pass).await
}

/// For a call that is repeated, and whose first try may have worked.
fn allowing<T>(code: u16, result: kube::Result<T>) -> kube::Result<()> {
    match result {
        Err(error) if status_code(&error) != Some(code) => Err(error),
        _ => Ok(()),
    }
}

impl Store {
    /// With no namespace, it can only be read, and looks in all.
    pub fn of(client: kube::Client, key: &ObjectKey, uid: &str) -> Self {
        Self {
            api: if key.namespace.is_empty() {
                Api::all(client)
            } else {
                Api::namespaced(client, &key.namespace)
            },
            key: key.clone(),
            uid: uid.into(),
        }
    }

    pub fn key(&self) -> &ObjectKey {
        &self.key
    }

    fn name(&self, revision: i64) -> String {
        let ObjectKey { kind, name, .. } = &self.key;
        let short = name[..name.len().min(180)].trim_end_matches(['.', '-']);
        format!(
            "{}-{short}-{}-{revision}",
            kind.to_lowercase(),
            &digest(&json!(self.uid))[..8]
        )
    }

    fn selector(&self) -> ListParams {
        ListParams::default().labels(&format!("{OWNER_LABEL}={}", self.uid))
    }

    /// From the oldest. One that can't be read is left out.
    pub async fn read(&self) -> kube::Result<Vec<Revision>> {
        let selector = self.selector();
        let stored = patiently(|| self.api.list(&selector)).await?.into_iter();
        let read = |stored: ControllerRevision| {
            let annotations = stored.metadata.annotations.unwrap_or_default();
            let entry = Entry::deserialize(stored.data?.0).ok()?;
            Some(Revision {
                revision: stored.revision,
                entry: Entry {
                    confirmed: !annotations.contains_key(UNCONFIRMED),
                    ..entry
                },
                verdict: verdict_in(&annotations),
            })
        };
        let mut all: Vec<_> = stored.filter_map(read).collect();
        all.sort_by_key(|it| it.revision);
        Ok(all)
    }

    /// From the oldest.
    async fn headers(&self) -> kube::Result<Vec<Header>> {
        let selector = self.selector();
        let stored = patiently(|| self.api.list_metadata(&selector))
            .await?
            .into_iter();
        let read = |metadata: ObjectMeta| {
            Some(Header {
                revision: metadata.name?.rsplit('-').next()?.parse().ok()?,
                annotations: metadata.annotations.unwrap_or_default(),
            })
        };
        let mut all: Vec<_> = stored.filter_map(|it| read(it.metadata)).collect();
        all.sort_by_key(|it| it.revision);
        Ok(all)
    }

    pub async fn add(&self, addition: Addition, limit: usize) -> kube::Result<()> {
        let Addition {
            first,
            entry,
            verdict,
            was_found,
        } = addition;
        let mut headers = self.headers().await?;
        let first = first.filter(|_| headers.is_empty());
        let next = headers
            .last()
            .map_or(first.is_some().into(), |last| last.revision)
            + 1;
        if let Some(first) = first.filter(|_| limit > 1) {
            self.create(&first).await?;
        }
        let earlier_try =
            headers.pop_if(|last| last.annotations.get(UNCONFIRMED) == Some(&entry.digest()));
        if let Some(earlier_try) = earlier_try.as_ref().filter(|_| was_found) {
            return self.annotate(earlier_try, json!({UNCONFIRMED: null})).await;
        }
        self.create(&Revision {
            revision: next,
            entry,
            verdict,
        })
        .await?;
        if let Some(earlier_try) = earlier_try {
            self.delete(&earlier_try).await?;
        }
        if verdict.is_some() {
            self.settle(&headers, Verdict::Superseded).await?;
        }
        self.delete_all_but(&headers, limit.saturating_sub(1)).await
    }

    pub async fn give_verdict(&self, verdict: Verdict) -> kube::Result<()> {
        self.settle(&self.headers().await?, verdict).await
    }

    /// The operation of the last change has ended well.
    pub async fn confirm(&self) -> kube::Result<()> {
        match self.headers().await?.last() {
            Some(last) => self.annotate(last, json!({UNCONFIRMED: null})).await,
            None => Ok(()),
        }
    }

    pub async fn trim(&self, limit: usize) -> kube::Result<()> {
        self.delete_all_but(&self.headers().await?, limit).await
    }

    /// The predecessor's own revisions go with it.
    pub async fn inherit(&self, predecessor: &Self, limit: usize) -> kube::Result<()> {
        let all = predecessor.read().await?;
        for revision in &all[all.len().saturating_sub(limit)..] {
            self.create(revision).await?;
        }
        Ok(())
    }

    async fn create(&self, revision: &Revision) -> kube::Result<()> {
        let mut annotations = BTreeMap::new();
        annotations.extend(
            revision
                .verdict
                .map(|verdict| (VERDICT.into(), format!("{verdict:?}"))),
        );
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
                owner_references: Some(vec![owner]),
                ..ObjectMeta::default()
            },
            revision: revision.revision,
            data: Some(RawExtension(json!(revision.entry))),
        };
        let parameters = PostParams::default();
        allowing(
            409,
            patiently(|| self.api.create(&parameters, &stored)).await,
        )
    }

    /// Gives a verdict to the last revision that waits for one.
    async fn settle(&self, headers: &[Header], verdict: Verdict) -> kube::Result<()> {
        let is_pending =
            |header: &&Header| verdict_in(&header.annotations) == Some(Verdict::Pending);
        let Some(header) = headers.iter().rfind(is_pending) else {
            return Ok(());
        };
        self.annotate(header, json!({VERDICT: verdict})).await
    }

    async fn annotate(&self, header: &Header, annotations: Value) -> kube::Result<()> {
        let name = self.name(header.revision);
        let patch = Patch::Merge(json!({"metadata": {"annotations": annotations}}));
        let parameters = PatchParams::default();
        allowing(
            404,
            patiently(|| self.api.patch_metadata(&name, &parameters, &patch)).await,
        )
    }

    async fn delete_all_but(&self, headers: &[Header], latest: usize) -> kube::Result<()> {
        for header in &headers[..headers.len().saturating_sub(latest)] {
            self.delete(header).await?;
        }
        Ok(())
    }

    async fn delete(&self, header: &Header) -> kube::Result<()> {
        let name = self.name(header.revision);
        let parameters = DeleteParams::default();
        allowing(404, patiently(|| self.api.delete(&name, &parameters)).await)
    }
}
