//! Scenarios that every kind goes through.

mod deletion;
mod full_specs;
mod import;
mod life;
mod removal;
mod samples;

use crate::cli::simulation::*;
use crate::model::kinds;
use crate::model::schema::crd;

/// An operator that acts only on changes, and the Secret that the samples name.
fn world() -> World {
    let mut w = World::empty();
    w.google.set(json!({"reasoningEngineWritesPerMinute": 0}));
    w.put_text("Secret", "oauth", json!({"secret": "hush"}));
    w.start(&["--interval=1h"]);
    w
}

/// Makes the parents that the samples name, in the console.
fn prepare(w: &World, project: &str) {
    w.google
        .subscribe(&LOCATION.replace("acme", project), "pool", 10);
    let collection = COLLECTION.replace("acme", project);
    for (path, fields) in [
        (
            "engines?engineId=app",
            json!({"solutionType": "SOLUTION_TYPE_SEARCH", "appType": "APP_TYPE_INTRANET"}),
        ),
        (
            "engines?engineId=chat",
            json!({"solutionType": "SOLUTION_TYPE_GENERATIVE_CHAT"}),
        ),
        (
            "dataStores?dataStoreId=site&createAdvancedSiteSearch=true&skipDefaultSchemaCreation=true",
            json!({"industryVertical": "GENERIC", "contentConfig": "PUBLIC_WEBSITE"}),
        ),
    ] {
        w.google.console(
            "POST",
            &format!("{collection}/{path}"),
            with(fields, json!({"displayName": "Parent"})),
        );
    }
}

/// The same spec in another project, along with the names inside it.
fn moved(spec: &Value, project: &str) -> Value {
    let json = spec
        .to_string()
        .replace("projects/acme/", &format!("projects/{project}/"));
    with(
        serde_json::from_str(&json).unwrap(),
        json!({"project": project}),
    )
}

/// Each kind that has a resource in Google, with the schema of its spec. `import.rs` has the one that has none.
fn schemas() -> Vec<(String, Value)> {
    let mut kinds: Vec<(String, Value)> = kinds::ALL
        .iter()
        .filter(|kind| !kind.is_import())
        .map(|kind| {
            let mut schema = crd::open_api(kind);
            schema.sort_all_objects();
            (kind.name.into(), schema["properties"]["spec"].take())
        })
        .collect();
    kinds.sort_by_key(|(kind, _)| kind.to_lowercase());
    assert_eq!(kinds.len(), 27);
    kinds
}

fn managed_kinds() -> Vec<String> {
    schemas().into_iter().map(|(kind, _)| kind).collect()
}

fn location_of_seats(resource: &str) -> Option<&str> {
    let (location, _) =
        resource.split_once("/userStores/default_user_store/licenseAssignments/")?;
    Some(location)
}

/// What Google holds, whether or not a read shows it. For a grant, that is its role's binding.
fn held(w: &World, resource: &str) -> Value {
    if let Some(location) = location_of_seats(resource) {
        return json!({"users": w.google.seated(location, "pool")});
    }
    if resource.ends_with("/provision") {
        return w.google.get(resource.split("/locations/").next().unwrap());
    }
    match resource.split_once("/iamGrants/") {
        Some((holder, _)) => w.google.get(&format!("{holder}:getIamPolicy"))["bindings"][0].clone(),
        None => w.google.stored(resource),
    }
}

/// Waits until an object is Ready or stalled, and returns its status.
#[track_caller]
fn settled(w: &World, kind: &str, name: &str) -> Value {
    eventually(|| {
        let mut object = w.get(kind, name);
        let is_stalled = items(&object["status"]["conditions"])
            .iter()
            .any(|it| it["type"] == "Stalled");
        match reason_of(&object) {
            Some(reason) if reason == "Synced" || is_stalled => Ok(object["status"].take()),
            _ => Err(format!(
                "{kind} {name} has not settled: {}",
                object["status"]
            )),
        }
    })
}

fn is_ready(status: &Value) -> bool {
    status["conditions"][0]["status"] == "True"
}
