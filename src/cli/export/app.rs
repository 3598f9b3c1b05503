//! Which apps the exported resources belong to, by the dependency graph.

use std::collections::HashSet;

use serde_json::json;

use super::FoundResource;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::api::status::Status;
use crate::model::api::{ObjectKey, Origin};
use crate::model::resource::{Projects, ResourceName};
use crate::reconcile::diff::uses::names_in_spec;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

fn key(found: &FoundResource, index: usize) -> ObjectKey {
    ObjectKey {
        kind: found.kind.name,
        namespace: "".into(),
        name: index.to_string().into(),
    }
}

fn graph_of(all: &[FoundResource]) -> ObjectCache {
    let mut graph = ObjectCache::default();
    for (index, found) in all.iter().enumerate() {
        let (kind, name) = (found.kind, &found.live.name);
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
        graph.insert(CachedObject::in_memory(
            kind,
            &key(found, index),
            &spec,
            &status,
        ));
    }
    graph
}

/// For each resource, the engines of its apps.
pub fn apps_of_each(all: &[FoundResource]) -> Vec<Vec<ResourceName>> {
    let graph = graph_of(all);
    let apps = |(index, found)| {
        graph.apps_of(
            graph.get(&key(found, index)).expect("each is in the graph"),
            &Projects::default(),
        )
    };
    all.iter().enumerate().map(apps).collect()
}

/// Keeps the resources of this engine's app; `None` if there is no such engine.
pub fn app_of(engine: &str, mut all: Vec<FoundResource>) -> Option<Vec<FoundResource>> {
    let graph = graph_of(&all);
    let engines = all.iter().filter_map(|it| it.live.name.ancestor("engines"));
    let engines: HashSet<_> = engines.filter(|it| it.id() == engine).collect();
    let members = engines.iter().flat_map(|engine| graph.app(engine));
    let names: HashSet<_> = members.filter_map(|it| it.resource_name.as_ref()).collect();
    all.retain(|found| names.contains(&found.live.name));
    (!all.is_empty()).then_some(all)
}
