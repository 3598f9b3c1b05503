//! Reading all that some guardrails are about, in one project.

use std::collections::BTreeSet;

use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::kinds;
use crate::model::resource::service::APP_LOCATIONS;
use crate::model::resource::{Kind, Live, ResourceName, Service};

/// Few, so that a scan leaves most of the rate limit to others.
const CONCURRENCY: usize = 2;

/// The kinds that guardrails are about, and the locations that they name.
pub type Guarded = (Vec<&'static Kind>, Vec<String>);

#[derive(Default)]
pub struct Scan {
    pub resources: Vec<(&'static Kind, Live)>,
    /// The first read that failed.
    pub failure: Option<Condition>,
}

impl Scan {
    /// `places` are the names of resources that are known to be in the project.
    pub async fn of_project(
        google: &Client,
        project: &str,
        (kinds, allowed): &Guarded,
        places: &[ResourceName],
    ) -> Self {
        let is_an_apps = |name: &&ResourceName| {
            kinds::of_collection(name.collection())
                .is_some_and(|kind| kind.address.service == Service::DiscoveryEngine)
        };
        let mut locations = BTreeSet::from(USUAL_LOCATIONS);
        locations.extend(places.iter().filter(is_an_apps).map(ResourceName::location));
        let rare_apps = engines(google, project, &BTreeSet::from(APP_LOCATIONS) - &locations).await;
        locations.extend(rare_apps.iter().map(ResourceName::location));

        let mut named = BTreeSet::from_iter(allowed.iter().map(String::as_str));
        named.extend(places.iter().map(ResourceName::location));
        let (others, locations) = (owned(&named - &locations), owned(locations));
        let mut scan = Self::default();
        scan.add(google, scope(project, &others, kinds)).await;
        // Google refuses most projects those locations.
        scan.failure = None;

        let in_apps = places.iter().filter(|it| it.ancestor("engines").is_some());
        let mut collections = BTreeSet::from([DEFAULT_COLLECTION]);
        collections.extend(in_apps.filter_map(|name| name.id_in("collections")));
        for collection in collections {
            let usual = scope(project, &locations, kinds);
            scan.add(
                google,
                Scope {
                    collection,
                    ..usual
                },
            )
            .await;
        }
        scan
    }

    /// One resource, or an engine with what lives under it. `None` if guardrails are about neither.
    pub async fn of_name(
        google: &Client,
        name: &ResourceName,
        (kinds, _): &Guarded,
    ) -> Option<Self> {
        let kind = kinds::of_collection(name.collection())?;
        let mut scan = Self::default();
        if kind == kinds::engines() {
            let locations = [name.location().into()];
            let mut scope = scope(name.project(), &locations, kinds);
            scope.collection = name.id_in("collections").unwrap_or(DEFAULT_COLLECTION);
            scope.engine = Some(name.id());
            scan.add(google, scope).await;
            scan.resources.retain(|(_, it)| it.name.is_within(name));
        } else if !kinds.contains(&kind) {
            return None;
        } else {
            match google.get(&kind.get_request(name)).await {
                Ok(live) => scan.resources.push((kind, live)),
                Err(error) if error.is_not_found() => {}
                Err(error) => scan.failure = Some(error.into()),
            }
        }
        Some(scan)
    }

    async fn add(&mut self, google: &Client, scope: Scope<'_>) {
        let mut wanted = scope.kinds.to_vec();
        wanted.retain(|kind| scope.engine.is_none() || kind.address.may_be_in_an_app());
        if wanted.is_empty() {
            return;
        }
        let scope = Scope {
            kinds: &wanted,
            ..scope
        };
        match Inventory::read(google, &scope).await {
            Ok(inventory) => {
                self.failure = self
                    .failure
                    .take()
                    .or(inventory.failures.into_iter().next());
                let known = inventory
                    .resources
                    .into_iter()
                    .filter_map(|live| Some((kinds::of_resource(&live)?, live)));
                self.resources.extend(known.filter(|(kind, live)| {
                    wanted.contains(kind) && !kind.is_built_in(&live.fields)
                }));
            }
            Err(condition) => self.failure = Some(condition),
        }
    }
}

fn scope<'a>(project: &'a str, locations: &'a [String], kinds: &'a [&'static Kind]) -> Scope<'a> {
    Scope {
        project,
        locations,
        collection: DEFAULT_COLLECTION,
        kinds,
        engine: None,
        concurrency: CONCURRENCY,
    }
}

/// Those that can be listed.
pub async fn engines(
    google: &Client,
    project: &str,
    locations: BTreeSet<&str>,
) -> BTreeSet<ResourceName> {
    let (locations, kinds) = (owned(locations), [kinds::engines()]);
    let scope = scope(project, &locations, &kinds);
    let inventory = Inventory::read(google, &scope).await.into_iter();
    let resources = inventory.flat_map(|it| it.resources);
    resources.map(|live| live.name).collect()
}

fn owned(locations: BTreeSet<&str>) -> Vec<String> {
    locations.into_iter().map(String::from).collect()
}
