//! All that a project holds in some locations.

use std::collections::BTreeSet;

use futures::StreamExt;

use crate::google::{Client, Error};
use crate::model::api::condition::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::strings;
use crate::model::kinds;
use crate::model::resource::address::{Naming, Parent};
use crate::model::resource::error::Code;
use crate::model::resource::kind::Kind;
use crate::model::resource::live::Live;
use crate::model::resource::name::{BadName, ResourceName};
use crate::model::resource::policy;
use crate::model::resource::request::{Listing, Request};
use crate::model::resource::service::Service;

/// Where nearly everything is.
pub const USUAL_LOCATIONS: [&str; 4] = ["global", "us", "eu", "us-central1"];

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub project: &'a str,
    pub locations: &'a [String],
    pub collection: &'a str,
    /// Empty means all.
    pub kinds: &'a [&'static Kind],
    /// Looks under no other engine.
    pub engine: Option<&'a str>,
    pub concurrency: usize,
}

pub struct Inventory<'a> {
    google: &'a Client,
    scope: &'a Scope<'a>,
    pub resources: Vec<Live>,
    /// What was left out, and why.
    pub notes: Vec<String>,
    /// The reads that failed, and that may have hidden something.
    pub failures: Vec<Condition>,
}

impl Scope<'_> {
    pub fn wants(&self, kind: &Kind) -> bool {
        self.kinds.is_empty() || self.kinds.contains(&kind)
    }

    /// Whether a kind is wanted, or something that lives under it is.
    fn needs(&self, kind: &Kind) -> bool {
        let is_child = |other: &&Kind| {
            other
                .address
                .parents
                .iter()
                .any(|it| it.collection() == kind.address.collection())
        };
        self.wants(kind)
            || kinds::ALL
                .iter()
                .filter(is_child)
                .any(|child| self.needs(child))
    }
}

impl<'a> Inventory<'a> {
    pub async fn read(google: &'a Client, scope: &'a Scope<'a>) -> Result<Self, Condition> {
        let mut survey = Self {
            google,
            scope,
            resources: Vec::new(),
            notes: Vec::new(),
            failures: Vec::new(),
        };
        // Other services come last, to add the locations that the apps name there.
        let (own, others): (Vec<_>, Vec<_>) = kinds::ALL
            .iter()
            .partition(|kind| kind.address.service == Service::DiscoveryEngine);
        let mut listed = BTreeSet::new();
        for kind in own.into_iter().chain(others) {
            if scope.needs(kind) && listed.insert(kind.address.collection()) {
                survey.list(kind).await?;
            }
        }
        Ok(survey)
    }

    /// Adds to the notes what it could not, or did not, look at.
    pub async fn note_blind_spots(&mut self) -> Result<(), Condition> {
        if self.scope.engine.is_none() {
            self.note_other_collections().await?;
        }
        let wants_agents =
            kinds::of_collection("agents").is_some_and(|kind| self.scope.wants(kind));
        if wants_agents
            && self
                .resources
                .iter()
                .any(|live| live.name.collection() == "assistants")
        {
            self.notes.push("note: Google says that it lists only the agents that the caller created; adopt others by id".into());
        }
        Ok(())
    }

    fn roots(&self, kind: &Kind) -> Result<Vec<ResourceName>, BadName> {
        let service = kind.address.service;
        let mut locations: BTreeSet<_> = self.scope.locations.iter().cloned().collect();
        if service != Service::DiscoveryEngine {
            let texts = self.resources.iter().flat_map(|live| strings(&live.fields));
            let names = texts.filter_map(|text| text.parse::<ResourceName>().ok());
            let named = names.filter(|name| name.collection() == kind.address.collection());
            locations.extend(named.map(|name| name.location().to_owned()));
        }
        let may_be_new =
            |location: &str| service == Service::DiscoveryEngine && !location.contains('-');
        let pattern = kind.spec().member("location");
        locations.retain(|it| {
            (service.is_known_in(it) || may_be_new(it))
                && pattern.is_none_or(|schema| schema.matches(it))
        });
        locations
            .iter()
            .map(|location| ResourceName::root(self.scope.project, location))
            .collect()
    }

    fn parents(&self, kind: &Kind) -> Result<Vec<ResourceName>, BadName> {
        let mut parents = Vec::new();
        for parent in kind.address.parents {
            match parent {
                Parent::Location => parents.extend(self.roots(kind)?),
                Parent::Collection => {
                    for root in self.roots(kind)? {
                        parents.push(root.child("collections", self.scope.collection)?);
                    }
                }
                _ => {
                    let is_a_parent = |live: &&Live| {
                        live.name.collection() == parent.collection() && can_hold(live, kind)
                    };
                    parents.extend(
                        self.resources
                            .iter()
                            .filter(is_a_parent)
                            .map(|live| live.name.clone()),
                    );
                }
            }
        }
        let engine = self.scope.engine;
        parents.retain(|name| {
            engine
                .zip(name.id_in("engines"))
                .is_none_or(|(wanted, id)| wanted == id)
        });
        Ok(parents)
    }

    async fn list(&mut self, kind: &'static Kind) -> Result<(), Condition> {
        let google = self.google;
        let parents = self.parents(kind)?;
        // Made first, because the compiler can't prove a stream `Send` that holds a closure over references.
        let reads: Vec<_> = parents
            .iter()
            .map(|it| read_all(google, kind, it))
            .collect();
        let lists = futures::stream::iter(reads).buffered(self.scope.concurrency);
        let lists: Vec<_> = lists.collect().await;
        for (list, parent) in lists.into_iter().zip(&parents) {
            match list {
                Ok(resources) => self.resources.extend(resources),
                Err(error) => self.note_failure(
                    kind.address.service,
                    kind.address.collection(),
                    parent,
                    error,
                )?,
            }
        }
        Ok(())
    }

    fn note_failure(
        &mut self,
        service: Service,
        what: &str,
        parent: &ResourceName,
        error: Error,
    ) -> Result<(), Error> {
        if matches!(error, Error::Credentials(_) | Error::Unsent(_)) {
            return Err(error);
        }
        if !error.is_not_found() && !error.is_inapplicable() {
            // Most projects never turn the other services on, so a refusal there is expected.
            let matters = service == Service::DiscoveryEngine || !error.is(Code::PermissionDenied);
            let error = match what {
                // A list of collections holds their connectors.
                "dataConnector" | "collections" => error.redacted(&[]),
                _ => error,
            };
            let cause = Condition::from(error);
            let note = format!("skipped the {what} of {parent}: {cause}");
            self.failures
                .extend(matters.then(|| cause.reason.because(&note)));
            self.notes.push(note);
        }
        Ok(())
    }

    async fn note_other_collections(&mut self) -> Result<(), Condition> {
        let in_collections =
            |kind: &&Kind| kind.address.parents == [Parent::Collection] && self.scope.wants(kind);
        let mut kinds: Vec<_> = kinds::ALL.iter().filter(in_collections).collect();
        kinds.dedup_by_key(|kind| kind.address.collection());
        let Some(first) = kinds.first() else {
            return Ok(());
        };
        for root in self.roots(first)? {
            let collections = match read_collections(self.google, &root).await {
                Ok(collections) => collections,
                Err(error) => {
                    self.note_failure(Service::DiscoveryEngine, "collections", &root, error)?;
                    continue;
                }
            };
            for Live { name, .. } in collections
                .iter()
                .filter(|it| it.name.id() != self.scope.collection)
            {
                for kind in &kinds {
                    match read_all(self.google, kind, name).await {
                        Ok(found) => self.notes.extend(found.iter().map(|live| {
                            format!(
                                "skipped {}: export it with --collection {}",
                                live.name,
                                name.id()
                            )
                        })),
                        Err(error) => self.note_failure(
                            Service::DiscoveryEngine,
                            kind.address.collection(),
                            name,
                            error,
                        )?,
                    }
                }
            }
        }
        Ok(())
    }
}

/// Google's refusal to list the sites of another data store is not documented.
fn can_hold(parent: &Live, kind: &Kind) -> bool {
    !kind.address.path.starts_with("siteSearchEngine/")
        || parent.fields["contentConfig"] == "PUBLIC_WEBSITE"
}

async fn read_collections(google: &Client, root: &ResourceName) -> Result<Vec<Live>, Error> {
    let service = Service::DiscoveryEngine;
    let first_page = Request::new(reqwest::Method::GET, service, root, "/collections");
    google
        .list(&Listing::paged(first_page, "collections"))
        .await
}

/// The list of collections need not show their connectors, so one that it lacks is read by name.
async fn read_connectors(
    google: &Client,
    kind: &Kind,
    root: &ResourceName,
) -> Result<Vec<Live>, Error> {
    let mut connectors = Vec::new();
    for collection in read_collections(google, root).await? {
        if let Some(shown) = collection.fields.get(kind.address.path) {
            connectors.push(Live::new(shown.clone())?);
        } else if collection.name.id() != DEFAULT_COLLECTION {
            let name = collection.name.singleton(kind.address.path);
            let name = name.map_err(|error| Error::Unsent(error.to_string()))?;
            match google.get(&kind.get_request(&name)).await {
                Err(error) if error.is_not_found() => {}
                read => connectors.push(read?),
            }
        }
    }
    Ok(connectors)
}

async fn read_all(google: &Client, kind: &Kind, parent: &ResourceName) -> Result<Vec<Live>, Error> {
    if kind.is_iam_binding() {
        return Ok(policy::bindings(
            kind,
            parent,
            &google.json(&policy::read_request(parent)).await?,
        ));
    }
    if matches!(kind.address.naming, Naming::OfItsCollection) {
        return read_connectors(google, kind, parent).await;
    }
    if let Some(listing) = kind.listing(parent) {
        return google.list(&listing).await;
    }
    let id = if let Naming::Chosen { default: Some(id) } = kind.address.naming {
        id
    } else {
        ""
    };
    let name = kind
        .address
        .name(parent, id)
        .map_err(|error| Error::Unsent(error.to_string()))?;
    Ok(vec![google.get(&kind.get_request(&name)).await?])
}
