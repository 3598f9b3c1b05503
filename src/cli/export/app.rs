//! One engine, all under it, and all that those need.

use std::collections::BTreeSet;

use super::Found;
use crate::model::json::{items, strings, text};
use crate::model::resource::name::ResourceName;

/// `None` if there is no such engine.
pub fn app_of(engine: &str, all: Vec<Found>) -> Option<Vec<Found>> {
    let is_under_it = |found: &Found| found.live.name.id_in("engines") == Some(engine);
    let (mut app, mut rest): (Vec<_>, Vec<_>) = all.into_iter().partition(is_under_it);
    if app.is_empty() {
        return None;
    }
    loop {
        let needed: BTreeSet<_> = app.iter().flat_map(needs).collect();
        let is_needed = |found: &mut Found| {
            let name = &found.live.name;
            let holders = name
                .ancestors()
                .filter(|above| above.collection() == "dataStores");
            let stores = found.data_stores().into_iter().map(|id| store(name, &id));
            holders
                .chain([name.clone()])
                .map(|it| it.local_path().to_owned())
                .chain(stores)
                .any(|path| needed.contains(&path))
        };
        let more: Vec<_> = rest.extract_if(.., is_needed).collect();
        if more.is_empty() {
            return Some(app);
        }
        app.extend(more);
    }
}

fn store(beside: &ResourceName, id: &str) -> String {
    let collection = if beside.collection() == "engines" {
        beside.id_in("collections")
    } else {
        None
    };
    format!(
        "{}/collections/{}/dataStores/{id}",
        beside.location(),
        collection.unwrap_or(crate::model::api::spec::DEFAULT_COLLECTION)
    )
}

/// Cloud names without the project.
fn needs(found: &Found) -> Vec<String> {
    let fields = &found.live.fields;
    let names = strings(fields)
        .into_iter()
        .filter_map(|text| text.parse::<ResourceName>().ok());
    let with_parents = names.flat_map(|name| name.ancestors().chain([name]));
    let stores = items(&fields["dataStoreIds"])
        .iter()
        .map(|id| store(&found.live.name, text(id)));
    with_parents
        .map(|name| name.local_path().to_owned())
        .chain(stores)
        .collect()
}
