//! `deop export`: finding resources in Google or in a Terraform state, and writing their manifests.

mod app;
mod choice;
pub mod command;
mod defaults;
mod inputs;
mod layout;
mod manifests;
pub mod terraform;
mod terraform_import;
#[cfg(test)]
mod tests;

use serde_json::{Map, Value, json};

use crate::model::json::items;
use crate::model::kinds;
use crate::model::resource::seats::LICENSE_CONFIG;
use crate::model::resource::{Kind, Live};
use crate::reconcile::diff::Wiring;
use crate::reconcile::manifest_values::{self as values, LeftOut};
pub use app::app_of;
pub use choice::worth_exporting;
pub use inputs::read_connector_inputs;
pub use manifests::Exporter;

/// A resource to export.
pub struct FoundResource {
    pub kind: &'static Kind,
    pub live: Live,
    /// The project's id or number, as the user gave it.
    pub project: String,
    /// Fields of the spec that a read of Google doesn't give.
    pub known: Map<String, Value>,
}

impl FoundResource {
    /// `None` if deop has no kind for it.
    pub fn new(live: Live, project: &str) -> Option<Self> {
        Some(Self {
            kind: kinds::of_resource(&live)?,
            live,
            project: project.into(),
            known: Map::new(),
        })
    }

    /// The fields of its spec, except those that identify the resource; and the values that were left out.
    fn fields(&self, wiring: &Wiring) -> (Map<String, Value>, LeftOut) {
        let mut resource = inputs::with_inputs(self.kind, &self.live.fields);
        let config = resource.get(LICENSE_CONFIG).cloned();
        if let Some(members) = self.kind.members() {
            // A role or a subscription says which one it is, and its other fields are deop's own.
            resource = json!({members.field(): resource[members.field()]});
        }
        let (mut fields, left_out) = values::fields_of(self.kind, wiring, &resource);
        if let Some(config) = config.filter(|_| self.kind.gives_seats()) {
            fields.shift_insert(0, LICENSE_CONFIG.into(), config);
        }
        fields.extend(self.known.clone());
        (fields, left_out)
    }

    /// Includes the role, because two roles that end in the same word give the same resource name.
    fn identity(&self) -> (&str, &str, Option<&str>) {
        let role = self.live.fields["role"].as_str();
        (&self.project, self.live.name.local_path(), role)
    }

    /// The ids of the data stores that it has made.
    pub fn data_stores(&self) -> Vec<String> {
        let data_stores = self.kind.data_stores;
        data_stores.map_or(Vec::new(), |data_stores| data_stores(&self.live.fields))
    }
}

/// Few enough that an object can be applied without `--server-side`.
const USERS_IN_ONE_OBJECT: usize = 5_000;

/// Spreads the users of a large subscription over several objects.
pub fn split_long_lists(found: &mut Vec<FoundResource>) {
    let mut more = Vec::new();
    for first in found.iter_mut().filter(|it| it.kind.gives_seats()) {
        let users = first.live.fields["users"].take();
        let mut parts = items(&users).chunks(USERS_IN_ONE_OBJECT);
        for (number, part) in (2..).zip(parts.clone().skip(1)) {
            let mut live = first.live.clone();
            let id = live.name.id();
            let id = format!("{}-part-{number}", &id[..id.floor_char_boundary(50)]);
            let name = first.kind.address.name(&live.name.parent(), &id);
            live.name = name.expect("it is a valid id with a valid suffix");
            live.fields["users"] = part.into();
            more.extend(FoundResource::new(live, &first.project));
        }
        first.live.fields["users"] = parts.next().unwrap_or_default().into();
    }
    found.extend(more);
}

/// Sorts each resource before those that can refer to it.
pub fn sort(found: &mut [FoundResource]) {
    found.sort_by_cached_key(|it| {
        let (name, order) = (&it.live.name, kinds::position(it.kind.name));
        let place = (name.location() != "global", name.local_path().to_owned());
        (it.project.clone(), order, place)
    });
}
