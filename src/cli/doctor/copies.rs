//! The preflight copies that a project has. Each takes up room in its quota of engines.

use super::{Diagnosis, Grade};
use crate::cli::leftovers;
use crate::google::Client;
use crate::google::inventory::USUAL_LOCATIONS;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::text;
use crate::model::resource::{Live, ResourceName, Service};

/// Other checks report an API that is off, or a permission that is missing.
pub async fn check(google: &Client, project: &str) -> Vec<Diagnosis> {
    let locations = USUAL_LOCATIONS.into_iter();
    let locations = locations.filter(|it| Service::DiscoveryEngine.is_known_in(it));
    let lists = locations.map(async |location| {
        let root = ResourceName::root(project, location).ok()?;
        let collection = root.child("collections", DEFAULT_COLLECTION).ok()?;
        leftovers::copies_in(google, &collection).await.ok()
    });
    let lists = futures::future::join_all(lists).await;
    lists.iter().flatten().flatten().map(diagnosis).collect()
}

fn diagnosis(copy: &Live) -> Diagnosis {
    let (name, title) = (&copy.name, text(&copy.fields["displayName"]));
    let state = match leftovers::is_left(copy) {
        true => {
            "was left by a command that was killed. The next deop verify --preflight deletes it"
        }
        false => "may be in use. If no preflight is running, delete it",
    };
    Grade::Warning.of("Preflight copy", format!("{name} ({title:?}) {state}."))
}
