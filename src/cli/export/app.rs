//! `--engine`: the resources of one app.

use std::collections::HashSet;

use serde_json::json;

use super::FoundResource;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::api::status::Status;
use crate::model::api::{ObjectKey, Origin};
use crate::reconcile::diff::uses::names_in_spec;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

/// Keeps the resources that the dependency graph counts as this engine's app; `None` if there is no such engine.
pub fn app_of(engine: &str, mut all: Vec<FoundResource>) -> Option<Vec<FoundResource>> {
    let mut graph = ObjectCache::default();
    let mut engines = HashSet::new();
    for (index, found) in all.iter().enumerate() {
        let (kind, name) = (found.kind, &found.live.name);
        engines.extend(name.ancestor("engines").filter(|it| it.id() == engine));
        let parent = kind.address.parent_of(name);
        let uses = names_in_spec(kind, Some(&parent), &found.live.fields);
        let mut status = Status {
            resource_name: Some(name.to_string()),
            origin: Some(Origin::Adopted),
            uses: uses.into_iter().map(|(_, name)| name).collect(),
            ..Status::default()
        };
        status.sync.data_stores = found.data_stores();
        let spec = json!({
            "project": found.project,
            "location": name.location(),
            "collection": name.id_in("collections").unwrap_or(DEFAULT_COLLECTION),
            "id": kind.address.id_of(name),
        });
        let key = ObjectKey {
            kind: kind.name,
            namespace: "".into(),
            name: index.to_string().into(),
        };
        graph.insert(CachedObject::in_memory(kind, &key, &spec, &status));
    }
    let members = engines.iter().flat_map(|engine| graph.app(engine));
    let names: HashSet<_> = members.filter_map(|it| it.resource_name.as_ref()).collect();
    all.retain(|found| names.contains(&found.live.name));
    (!all.is_empty()).then_some(all)
}
