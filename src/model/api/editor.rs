//! Who last changed an object, going by the API server's record of field managers.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

use super::FIELD_MANAGER;

/// An entry of `managedFields`, without the fields themselves. Later ones sort last.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Editor {
    pub time: Option<Time>,
    /// The program, such as kubectl or argocd-controller.
    pub manager: Option<String>,
}

impl Editor {
    pub fn latest(all: impl IntoIterator<Item = Self>) -> Option<Self> {
        all.into_iter()
            .filter(|it| it.manager.as_deref() != Some(FIELD_MANAGER))
            .max()
    }
}
