//! Lists all the resources that a project has in some locations.

use std::collections::BTreeSet;

use futures::StreamExt;

use crate::google::{Client, Error};
use crate::model::api::Condition;
use crate::model::api::spec::DEFAULT_COLLECTION;
use crate::model::json::strings;
use crate::model::kinds;
use crate::model::resource::seats;
use crate::model::resource::{
    BadName, Code, Kind, Listing, Live, Naming, Parent, Request, ResourceName, Service, policy,
};

/// The locations that hold nearly all resources in practice.
pub const USUAL_LOCATIONS: [&str; 4] = ["global", "us", "eu", "us-central1"];

#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub project: &'a str,
    pub locations: &'a [String],
    pub collection: &'a str,
    /// An empty list means all kinds but ProjectProvision. That one accepts legal terms, so it must be asked for.
    pub kinds: &'a [&'static Kind],
    /// If set, the children of other engines are not listed.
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
        (self.kinds.is_empty() && !kind.provisions()) || self.kinds.contains(&kind)
    }

    /// Whether the scope has this kind, or one that lives under it.
    fn must_list(&self, kind: &Kind) -> bool {
        let is_it = |parent: &Parent| parent.collection() == kind.address.collection();
        let is_child = |other: &Kind| other.address.parents.iter().any(is_it);
        self.wants(kind)
            || kinds::ALL
                .iter()
                .any(|it| is_child(it) && self.must_list(it))
    }
}

impl<'a> Inventory<'a> {
    pub async fn read(google: &'a Client, scope: &'a Scope<'a>) -> Result<Self, Condition> {
        let mut inventory = Self {
            google,
            scope,
            resources: Vec::new(),
            notes: Vec::new(),
            failures: Vec::new(),
        };
        // Other services come last, so that they are also searched in the locations that the apps refer to.
        let (own, others): (Vec<_>, Vec<_>) = kinds::ALL
            .iter()
            .partition(|kind| kind.address.service == Service::DiscoveryEngine);
        let mut listed = BTreeSet::new();
        for kind in own.into_iter().chain(others) {
            if scope.must_list(kind)
                && !kind.is_import()
                && listed.insert(kind.address.collection())
            {
                inventory.list(kind).await?;
            }
        }
        Ok(inventory)
    }

    /// Adds notes about resources that the lists can't have covered.
    pub async fn note_blind_spots(&mut self) -> Result<(), Condition> {
        if self.scope.engine.is_none() {
            self.note_other_collections().await?;
        }
        let wants_imports = kinds::ALL
            .iter()
            .any(|it| it.is_import() && self.scope.wants(it));
        let is_a_store = |live: &Live| live.name.collection() == "dataStores";
        if wants_imports && self.resources.iter().any(is_a_store) {
            self.notes.push("note: Google doesn't say where a data store's documents came from; write each DocumentImport by hand".into());
        }
        let wants_agents =
            kinds::of_collection("agents").is_some_and(|kind| self.scope.wants(kind));
        let is_an_assistant = |live: &Live| live.name.collection() == "assistants";
        if wants_agents && self.resources.iter().any(is_an_assistant) {
            self.notes.push("note: Google says that it lists only the agents that this account created; adopt others by id".into());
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
        // Every location shows the same provisioning.
        if kind.provisions() {
            let one = locations.take("global").or_else(|| locations.pop_first());
            locations = one.into_iter().collect();
        }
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
                        live.name.collection() == parent.collection()
                            && can_be_parent_of(live, kind)
                    };
                    let found = self.resources.iter().filter(is_a_parent);
                    parents.extend(found.map(|live| live.name.clone()));
                }
            }
        }
        if let Some(engine) = self.scope.engine {
            parents.retain(|name| name.id_in("engines").is_none_or(|id| id == engine));
        }
        Ok(parents)
    }

    async fn list(&mut self, kind: &'static Kind) -> Result<(), Condition> {
        let (google, address) = (self.google, kind.address);
        let parents = self.parents(kind)?;
        // They are collected first, because the compiler can't prove a stream `Send` that holds a closure over references.
        let reads = Vec::from_iter(parents.iter().map(|it| read_all(google, kind, it)));
        let lists = futures::stream::iter(reads).buffered(self.scope.concurrency);
        let lists: Vec<_> = lists.collect().await;
        for (list, parent) in lists.into_iter().zip(&parents) {
            let found = self.or_skip(list, address.service, address.collection(), parent)?;
            self.resources.extend(found);
        }
        Ok(())
    }

    /// The resources of a list that was read. One that failed is noted and counts as empty, unless no other call can work.
    fn or_skip(
        &mut self,
        list: Result<Vec<Live>, Error>,
        service: Service,
        what: &str,
        parent: &ResourceName,
    ) -> Result<Vec<Live>, Error> {
        let error = match list {
            Ok(_) | Err(Error::Credentials(_) | Error::Unsent(_)) => return list,
            Err(error) => error,
        };
        if !error.is_not_found() && !error.is_inapplicable() {
            // Most projects never turn the other services on, so a refusal there is expected.
            let matters = service == Service::DiscoveryEngine || !error.is(Code::PermissionDenied);
            let cause = Condition::from(error);
            let note = format!("skipped the {what} of {parent}: {cause}");
            self.failures
                .extend(matters.then(|| cause.reason.because(&note)));
            self.notes.push(note);
        }
        Ok(Vec::new())
    }

    async fn note_other_collections(&mut self) -> Result<(), Condition> {
        let in_collections =
            |kind: &&Kind| kind.address.parents == [Parent::Collection] && self.scope.wants(kind);
        let mut kinds: Vec<_> = kinds::ALL.iter().filter(in_collections).collect();
        kinds.dedup_by_key(|kind| kind.address.collection());
        let Some(first) = kinds.first() else {
            return Ok(());
        };
        let service = Service::DiscoveryEngine;
        for root in self.roots(first)? {
            let list = read_collections(self.google, &root).await;
            let mut others = self.or_skip(list, service, "collections", &root)?;
            others.retain(|it| it.name.id() != self.scope.collection);
            for Live { name, .. } in others {
                for kind in &kinds {
                    let list = read_all(self.google, kind, &name).await;
                    for live in self.or_skip(list, service, kind.address.collection(), &name)? {
                        let fix = format!("export it with --collection {}", name.id());
                        self.notes.push(format!("skipped {}: {fix}", live.name));
                    }
                }
            }
        }
        Ok(())
    }
}

/// Only a website data store is asked for its sites, and only an agent that can be shared for its policy, since Google
/// doesn't document what another would answer.
fn can_be_parent_of(parent: &Live, kind: &Kind) -> bool {
    if parent.name.collection() == "agents" {
        let is_built_in =
            kinds::of_resource(parent).is_some_and(|it| it.is_built_in(&parent.fields));
        return !is_built_in && !policy::is_private_agent(&parent.fields);
    }
    !kind.address.path.starts_with("siteSearchEngine/")
        || parent.fields["contentConfig"] == "PUBLIC_WEBSITE"
}

async fn read_collections(google: &Client, root: &ResourceName) -> Result<Vec<Live>, Error> {
    let service = Service::DiscoveryEngine;
    let first_page = Request::new(reqwest::Method::GET, service, root, "/collections");
    let listing = Listing::paged(first_page, "collections");
    // A collection holds its connector, so an error may quote credentials.
    google.list(&listing).await.map_err(|it| it.redacted(&[]))
}

/// The list of collections shows only a few fields of each connector, if any, so each is read by name.
async fn read_connectors(
    google: &Client,
    kind: &Kind,
    root: &ResourceName,
) -> Result<Vec<Live>, Error> {
    let mut connectors = Vec::new();
    for collection in read_collections(google, root).await? {
        if collection.fields.get(kind.address.path).is_some()
            || collection.name.id() != DEFAULT_COLLECTION
        {
            let name = collection.name.singleton(kind.address.path);
            let name = name.map_err(|error| Error::Unsent(error.to_string()))?;
            match google.get(&kind.get_request(&name)).await {
                Err(error) if error.is_not_found() => {}
                read => connectors.push(read.map_err(|it| it.redacted(&[]))?),
            }
        }
    }
    Ok(connectors)
}

async fn read_all(google: &Client, kind: &Kind, parent: &ResourceName) -> Result<Vec<Live>, Error> {
    if kind.is_iam_binding() {
        let policy = google.json(&policy::read_request(parent)).await?;
        return Ok(policy::bindings(kind, parent, &policy));
    }
    if kind.gives_seats() {
        let all = google.seats(&seats::read_request(parent)).await?;
        return Ok(seats::assignments(kind, parent, &all));
    }
    if matches!(kind.address.naming, Naming::OfItsCollection) {
        return read_connectors(google, kind, parent).await;
    }
    if let Some(listing) = kind.listing(parent) {
        return google.list(&listing).await;
    }
    let id = match kind.address.naming {
        Naming::Chosen { default: Some(id) } => id,
        _ => "",
    };
    let name = kind.address.name(parent, id);
    let name = name.map_err(|error| Error::Unsent(error.to_string()))?;
    let stand_in = kind.read_request(&name, None).filter(|_| kind.provisions());
    let request = stand_in.unwrap_or_else(|| kind.get_request(&name));
    Ok(vec![google.get(&request).await?])
}
