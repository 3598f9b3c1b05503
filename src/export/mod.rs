//! `deop export`: finding resources in Google or in a Terraform state, and writing their manifests.

mod app;
mod choice;
mod manifests;
pub mod terraform;
mod values;

use serde_json::{Map, Value};

use crate::kinds;
use crate::resource::kind::Kind;
use crate::resource::live::Live;
pub use app::app_of;
pub use choice::worth_exporting;
pub use manifests::Exporter;
pub use values::as_written;

/// A resource to export.
pub struct Found {
    pub kind: &'static Kind,
    pub live: Live,
    /// As the user spells it.
    pub project: String,
    /// Fields of the spec that a read of Google doesn't give.
    pub known: Map<String, Value>,
}

impl Found {
    /// `None` if deop has no kind for it.
    pub fn new(live: Live, project: &str) -> Option<Self> {
        Some(Self {
            kind: kinds::of_resource(&live)?,
            live,
            project: project.into(),
            known: Map::new(),
        })
    }

    /// The ids of the data stores that it has made.
    pub fn data_stores(&self) -> Vec<String> {
        self.kind
            .health
            .map(|health| health(&self.live.fields).sync.data_stores)
            .unwrap_or_default()
    }
}

/// Targets come before the objects that refer to them.
pub fn sort(found: &mut [Found]) {
    found.sort_by_cached_key(|it| {
        let order = kinds::ALL.iter().position(|kind| kind == it.kind);
        let name = &it.live.name;
        (
            it.project.clone(),
            order,
            name.location() != "global",
            name.local_path().to_owned(),
        )
    });
}
