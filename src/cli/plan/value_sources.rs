//! The keys of ConfigMaps and Secrets, from the files and then from the cluster.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::prior_state::ClusterState;
use crate::cli::manifest::ManifestSet;
use crate::model::api::{Condition, ObjectKey, Reason};
use crate::model::json::digest;
use crate::reconcile::diff::references::{self, Reference, Text};
use crate::reconcile::diff::texts::TextReader;

pub const NOT_GIVEN: &str =
    "is not among the files. Add it with -f, or use --cluster if it is applied there.";

pub struct ValueSources<'a> {
    files: &'a ManifestSet,
    pub cluster: Option<&'a ClusterState>,
    /// Of a prior revision, it is enough to know which fields it set, so a missing value is no error.
    allows_missing: bool,
}

impl<'a> ValueSources<'a> {
    pub fn new(files: &'a ManifestSet, cluster: Option<&'a ClusterState>) -> Self {
        Self {
            files,
            cluster,
            allows_missing: false,
        }
    }

    pub fn of_prior_revision(files: &'a ManifestSet) -> Self {
        Self {
            allows_missing: true,
            ..Self::new(files, None)
        }
    }

    pub async fn read(
        &self,
        key: &ObjectKey,
        references: &[Reference],
    ) -> Vec<Result<Text, Condition>> {
        let mut reader = TextReader::new(references);
        while let Some(next) = reader.next_source() {
            let source = key.beside(next.kinds[0], &next.name);
            let in_files = self.files.value_sources.get(&source);
            let stored = match self.cluster {
                Some(cluster) if in_files.is_none() || next.is_secret() => {
                    cluster.value_source(&source).await
                }
                _ => None,
            };
            reader.take(|reference| read(reference, in_files, stored.as_ref()));
        }
        let mut texts = reader.finish();
        for text in texts
            .iter_mut()
            .filter(|text| text.is_err() && self.allows_missing)
        {
            *text = Ok(Text::unread());
        }
        texts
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
    let (version, value) = match (stored, in_files) {
        // A Secret that the files leave as it is keeps its version, and is not sent again.
        (Some(stored), text) if text.is_none() || reference.text_in(&stored.data).ok() == text => {
            let version = references::version(&stored.metadata);
            (version, reference.text_in(&stored.data)?)
        }
        (_, Some(value)) => (digest(&json!(value)), value),
        (_, None) if reference.is_secret() => return Ok(Text::unread()),
        (_, None) => return Err(reference.condition(Reason::WaitingForDependency, NOT_GIVEN)),
    };
    Ok(Text {
        value,
        version: Some(version),
        editor: None,
    })
}
