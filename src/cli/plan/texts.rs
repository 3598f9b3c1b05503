//! The keys of ConfigMaps and Secrets, from the files and then from the cluster.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::earlier::Cluster;
use crate::cli::manifest::ManifestSet;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::json::digest;
use crate::reconcile::diff::references::{self, Need, Text};
use crate::reconcile::diff::texts::Reading;

pub const NOT_GIVEN: &str =
    "is not among the files. Add it with -f, or use --cluster if it is applied there.";

pub enum Texts<'a> {
    /// For the manifests that are planned.
    Planned {
        files: &'a ManifestSet,
        cluster: Option<&'a Cluster>,
    },
    /// For an earlier revision, of which only the fields that it set must be known.
    PriorState(&'a ManifestSet),
}

impl Texts<'_> {
    pub fn cluster(&self) -> Option<&Cluster> {
        match self {
            Self::Planned { cluster, .. } => *cluster,
            Self::PriorState(_) => None,
        }
    }

    pub async fn read(&self, key: &ObjectKey, needs: &[Need]) -> Vec<Result<Text, Condition>> {
        let (files, cluster) = match *self {
            Self::Planned { files, cluster } => (files, cluster),
            Self::PriorState(files) => (files, None),
        };
        let mut reading = Reading::new(needs);
        while let Some(next) = reading.next_source() {
            let holder = key.beside(next.kinds[0], &next.name);
            let written = files.holders.get(&holder);
            let stored = match cluster.filter(|_| written.is_none() || next.is_secret()) {
                Some(cluster) => cluster.holder(&holder).await,
                None => None,
            };
            reading.take(|need| read(need, written, stored.as_ref()));
        }
        let texts = reading.finish().into_iter();
        match self {
            Self::Planned { .. } => texts.collect(),
            Self::PriorState(_) => texts.map(|text| text.or(Ok(Text::unread()))).collect(),
        }
    }
}

fn read(
    need: &Need,
    written: Option<&Value>,
    stored: Option<&DynamicObject>,
) -> Result<Text, Condition> {
    let written = written.map(|holder| need.text_in(holder)).transpose()?;
    // A Secret that the files leave as it is keeps its version, and is not sent again.
    if let Some(stored) = stored
        && (written.is_none() || need.text_in(&stored.data).ok() == written)
    {
        let version = Some(references::version(&stored.metadata));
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
        None => Err(need.condition(Reason::WaitingForDependency, NOT_GIVEN)),
    }
}
