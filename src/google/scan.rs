//! Reading all that some guardrails are about, in one project.

use std::collections::BTreeSet;

use crate::google::Client;
use crate::google::inventory::{Inventory, Scope, USUAL_LOCATIONS};
use crate::model::api::condition::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::kinds;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::ResourceName;
use crate::model::resource::service::{APP_LOCATIONS, Service};

/// Few, so that a scan leaves most of the rate limit to others.
const CONCURRENCY: usize = 2;

#[derive(Default)]
pub struct Scan {
    pub resources: Vec<(&'static Kind, Live)>,
    /// The first read that failed.
    pub failure: Option<Condition>,
}

impl Scan {
    /// `places` are the names of resources that are known to be in the project, and `allowed` the locations
    /// that guardrails name.
    pub async fn of_project(
        google: &Client,
        project: &str,
        kinds: &[&'static Kind],
        allowed: &[String],
        places: &[ResourceName],
    ) -> Self {
        let is_an_apps = |name: &&ResourceName| {
            kinds::of_collection(name.collection())
                .is_some_and(|kind| kind.address.service == Service::DiscoveryEngine)
        };
        let mut locations = BTreeSet::from(USUAL_LOCATIONS);
        locations.extend(places.iter().filter(is_an_apps).map(ResourceName::location));
        let owned = |all: BTreeSet<&str>| Vec::from_iter(all.into_iter().map(String::from));
        let rare = owned(&BTreeSet::from(APP_LOCATIONS) - &locations);
        let rare_apps = engines(google, project, &rare).await;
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

    /// An engine, and what lives under it.
    pub async fn of_engine(
        google: &Client,
        engine: &ResourceName,
        kinds: &[&'static Kind],
    ) -> Self {
        let locations = [engine.location().into()];
        let collection = engine.id_in("collections").unwrap_or(DEFAULT_COLLECTION);
        let scope = Scope {
            collection,
            engine: Some(engine.id()),
            ..scope(engine.project(), &locations, kinds)
        };
        let mut scan = Self::default();
        scan.add(google, scope).await;
        scan.resources
            .retain(|(_, live)| live.name.id_in("engines") == Some(engine.id()));
        scan
    }

    /// It has no resource if Google has none.
    pub async fn of_resource(google: &Client, kind: &Kind, name: &ResourceName) -> Self {
        match google.get(&kind.get_request(name)).await {
            Ok(live) => Self {
                resources: Vec::from_iter(kinds::of_resource(&live).map(|kind| (kind, live))),
                failure: None,
            },
            Err(error) => Self {
                resources: Vec::new(),
                failure: (!error.is_not_found()).then(|| error.into()),
            },
        }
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
pub async fn engines(google: &Client, project: &str, locations: &[String]) -> Vec<ResourceName> {
    let kinds = [kinds::engines()];
    let scope = scope(project, locations, &kinds);
    let resources = Inventory::read(google, &scope)
        .await
        .map(|inventory| inventory.resources);
    resources
        .into_iter()
        .flatten()
        .map(|live| live.name)
        .collect()
}
