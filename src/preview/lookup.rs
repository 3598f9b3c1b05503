//! Filling an object's links from the files, and then from the cluster.

use serde_json::json;

use super::Planner;
use super::earlier::Earlier;
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::diff::links::{self, Found, Need};
use crate::diff::{Desired, Manifest};
use crate::json::digest;
use crate::manifest::Bundle;
use crate::resource::kind::Kind;
use crate::resource::name::ResourceName;

/// Stands for an id that Google has yet to pick.
pub const UNKNOWN_ID: &str = "known-after-create";

const NOT_GIVEN: &str =
    "is not among the files. Add it with -f, or use --cluster if it is applied there.";

impl Planner<'_> {
    /// `bundle` is where the manifest's ConfigMaps and Secrets are: the files, or the base.
    pub(super) async fn desired(
        &self,
        key: &ObjectKey,
        manifest: &Manifest,
        bundle: &Bundle,
    ) -> Result<Desired, Problem> {
        let is_base = !std::ptr::eq(bundle, self.files);
        let mut found = Vec::new();
        for need in links::needs(manifest.kind, &manifest.spec) {
            let value = if need.key.is_some() {
                self.text(key, &need, bundle).await
            } else {
                self.target(key, &need)
            };
            let value = match value {
                // Of the base, only which fields it set must be known.
                Err(_) if is_base => stand_in(&need, manifest)?,
                other => other?,
            };
            found.push((need, value));
        }
        links::desire(
            manifest.clone(),
            found,
            &self.google.projects(),
            self.wiring,
        )
    }

    fn target(&self, key: &ObjectKey, need: &Need) -> Result<Found, Problem> {
        let candidate = |kind: &'static Kind| {
            let key = key.beside(kind.name, &need.name);
            let stored = if let Earlier::Cluster(cluster) = self.earlier {
                cluster.objects.get(&key)
            } else {
                None
            };
            let planned = self.planned.get(&key).map(|item| item.target.clone());
            Some((kind, planned.or(stored.map(|stored| stored.status.name()))?))
        };
        match need.one_of(
            links::target_kinds(need).filter_map(candidate).collect(),
            NOT_GIVEN,
        )? {
            (kind, Some(name)) => Ok(Found::Object(kind, name)),
            (_, None) => Err(need.problem(
                Reason::WaitingForDependency,
                "is blocked or not ready. Mend that first.",
            )),
        }
    }

    async fn text(&self, key: &ObjectKey, need: &Need, bundle: &Bundle) -> Result<Found, Problem> {
        let key = key.beside(need.kinds[0], &need.name);
        let written = bundle
            .holders
            .get(&key)
            .map(|holder| need.text_in(holder))
            .transpose()?;
        let stored = match self.earlier {
            Earlier::Cluster(cluster) if written.is_none() || need.is_secret() => {
                cluster.holder(&key).await
            }
            _ => None,
        };
        match (written, stored) {
            (written, Some(stored))
                if written.is_none() || need.text_in(&stored.data).ok() == written =>
            {
                Ok(Found::Text {
                    value: need.text_in(&stored.data)?,
                    version: Some(links::version(&stored.metadata)),
                })
            }
            (Some(value), _) => Ok(Found::Text {
                version: Some(digest(&json!(value))),
                value,
            }),
            (None, _) if need.is_secret() => Ok(Found::unread()),
            (None, _) => Err(need.problem(Reason::WaitingForDependency, NOT_GIVEN)),
        }
    }
}

fn stand_in(need: &Need, manifest: &Manifest) -> Result<Found, Problem> {
    let Some(kind) = links::target_kinds(need).next() else {
        return Ok(Found::unread());
    };
    let common = manifest.common()?;
    let name: ResourceName = common
        .root()?
        .child("collections", &common.collection)?
        .child("engines", UNKNOWN_ID)?;
    Ok(Found::Object(kind, name))
}
