//! Who last changed an object, going by the API server's record of field managers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::FIELD_MANAGER;
use crate::model::text::{one_line, shorten};

pub const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";
const MAX_CAUSE_BYTES: usize = 300;

/// An entry of `managedFields`, without the fields themselves. Later ones sort last.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Editor {
    pub time: Option<Time>,
    /// The program, such as kubectl or argocd-controller.
    pub manager: Option<String>,
    /// The commit or the person, as the object's own annotation says.
    #[serde(skip)]
    pub change_cause: Option<Box<str>>,
}

impl Editor {
    pub fn latest(all: impl IntoIterator<Item = Self>, change_cause: Option<&str>) -> Option<Self> {
        let change_cause = change_cause.filter(|it| !it.trim().is_empty());
        let change_cause = change_cause.map(|it| shorten(&one_line(it), MAX_CAUSE_BYTES).into());
        all.into_iter()
            .filter(|it| it.manager.as_deref() != Some(FIELD_MANAGER))
            .max()
            .map(|latest| Self {
                change_cause,
                ..latest
            })
    }
}
