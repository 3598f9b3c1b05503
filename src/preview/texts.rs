//! The keys of ConfigMaps and Secrets, from the files and then from the cluster.

use serde_json::json;

use super::earlier::Cluster;
use crate::api::object::ObjectKey;
use crate::api::problem::{Problem, Reason};
use crate::diff::links::{self, Need, Text};
use crate::json::digest;
use crate::manifest::Bundle;

pub const NOT_GIVEN: &str =
    "is not among the files. Add it with -f, or use --cluster if it is applied there.";

pub enum Texts<'a> {
    /// For the manifests that are planned.
    Planned {
        files: &'a Bundle,
        cluster: Option<&'a Cluster>,
    },
    /// For an earlier revision, of which only the fields that it set must be known.
    Earlier(&'a Bundle),
}

impl Texts<'_> {
    pub async fn read(&self, key: &ObjectKey, needs: &[Need]) -> Vec<Result<Text, Problem>> {
        let mut texts = Vec::new();
        for need in needs {
            let holder = key.beside(need.kinds[0], &need.name);
            texts.push(match *self {
                Self::Planned { files, cluster } => read(need, &holder, files, cluster).await,
                Self::Earlier(files) => read(need, &holder, files, None)
                    .await
                    .or(Ok(Text::unread())),
            });
        }
        texts
    }
}

async fn read(
    need: &Need,
    holder: &ObjectKey,
    files: &Bundle,
    cluster: Option<&Cluster>,
) -> Result<Text, Problem> {
    let written = files
        .holders
        .get(holder)
        .map(|holder| need.text_in(holder))
        .transpose()?;
    // A Secret that the files leave as it is keeps its version, and is not sent again.
    if let Some(cluster) = cluster.filter(|_| written.is_none() || need.is_secret())
        && let Some(stored) = cluster.holder(holder).await
        && (written.is_none() || need.text_in(&stored.data).ok() == written)
    {
        let version = Some(links::version(&stored.metadata));
        return need.text_in(&stored.data).map(|value| Text {
            value,
            version,
            editor: None,
        });
    }
    match written {
        Some(value) => Ok(Text {
            version: Some(digest(&json!(value))),
            value,
            editor: None,
        }),
        None if need.is_secret() => Ok(Text::unread()),
        None => Err(need.problem(Reason::WaitingForDependency, NOT_GIVEN)),
    }
}
