//! The keys of ConfigMaps and Secrets, from the files and then from the cluster.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::prior_state::ClusterState;
use crate::cli::manifest::ManifestSet;
use crate::model::api::condition::{Condition, Reason};
use crate::model::api::object::ObjectKey;
use crate::model::json::digest;
use crate::reconcile::diff::references::{self, Reference, Text};
use crate::reconcile::diff::texts::TextReader;

pub const NOT_GIVEN: &str =
    "is not among the files. Add it with -f, or use --cluster if it is applied there.";

pub enum ValueSources<'a> {
    /// For the manifests that are planned.
    Planned {
        files: &'a ManifestSet,
        cluster: Option<&'a ClusterState>,
    },
    /// For an earlier revision, of which only the fields that it set must be known.
    PriorState(&'a ManifestSet),
}

impl ValueSources<'_> {
    pub fn cluster(&self) -> Option<&ClusterState> {
        match self {
            Self::Planned { cluster, .. } => *cluster,
            Self::PriorState(_) => None,
        }
    }

    pub async fn read(
        &self,
        key: &ObjectKey,
        references: &[Reference],
    ) -> Vec<Result<Text, Condition>> {
        let (files, cluster) = match *self {
            Self::Planned { files, cluster } => (files, cluster),
            Self::PriorState(files) => (files, None),
        };
        let mut reader = TextReader::new(references);
        while let Some(next) = reader.next_source() {
            let source = key.beside(next.kinds[0], &next.name);
            let in_files = files.value_sources.get(&source);
            let stored = match cluster.filter(|_| in_files.is_none() || next.is_secret()) {
                Some(cluster) => cluster.value_source(&source).await,
                None => None,
            };
            reader.take(|reference| read(reference, in_files, stored.as_ref()));
        }
        let sources = reader.finish().into_iter();
        match self {
            Self::Planned { .. } => sources.collect(),
            Self::PriorState(_) => sources.map(|text| text.or(Ok(Text::unread()))).collect(),
        }
    }
}

fn read(
    reference: &Reference,
    in_files: Option<&Value>,
    stored: Option<&DynamicObject>,
) -> Result<Text, Condition> {
    let in_files = in_files
        .map(|source| reference.text_in(source))
        .transpose()?;
    // A Secret that the files leave as it is keeps its version, and is not sent again.
    if let Some(stored) = stored
        && (in_files.is_none() || reference.text_in(&stored.data).ok() == in_files)
    {
        let version = Some(references::version(&stored.metadata));
        return reference.text_in(&stored.data).map(|value| Text {
            value,
            version,
            editor: None,
        });
    }
    match in_files {
        Some(value) => Ok(Text {
            version: Some(digest(&json!(value))),
            value,
            editor: None,
        }),
        None if reference.is_secret() => Ok(Text::unread()),
        None => Err(reference.condition(Reason::WaitingForDependency, NOT_GIVEN)),
    }
}
