//! All that a project holds in some locations.

use std::collections::BTreeSet;

use futures::StreamExt;
use serde_json::Value;

use super::Found;
use crate::api::problem::Problem;
use crate::api::spec::DEFAULT_COLLECTION;
use crate::copy::is_copy;
use crate::diff::{Comparison, Slot, Wiring};
use crate::google::{Caller, Error};
use crate::json::{strings, text};
use crate::kinds;
use crate::resource::address::{Naming, Parent};
use crate::resource::kind::Kind;
use crate::resource::live::Live;
use crate::resource::methods::Read;
use crate::resource::name::{BadName, ResourceName};
use crate::resource::policy;
use crate::resource::projects::Projects;
use crate::resource::request::{Listing, Request};
use crate::resource::service::Service;

pub struct Scope<'a> {
    pub project: &'a str,
    pub locations: &'a [String],
    pub collection: &'a str,
    /// Empty means all.
    pub kinds: &'a [&'static Kind],
    /// Looks under no other engine.
    pub engine: Option<&'a str>,
    pub concurrency: usize,
    pub wiring: &'a Wiring,
}

pub struct Survey<'a> {
    google: &'a Caller,
    scope: &'a Scope<'a>,
    resources: Vec<Live>,
    listed: BTreeSet<&'static str>,
    /// What was left out, and why.
    pub notes: Vec<String>,
    pub is_incomplete: bool,
}

impl Scope<'_> {
    fn wants(&self, kind: &Kind) -> bool {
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

impl<'a> Survey<'a> {
    pub fn new(google: &'a Caller, scope: &'a Scope<'a>) -> Self {
        Self {
            google,
            scope,
            resources: Vec::new(),
            listed: BTreeSet::new(),
            notes: Vec::new(),
            is_incomplete: false,
        }
    }

    pub async fn run(&mut self) -> Result<Vec<Found>, Problem> {
        // Other services come last, to add the locations that the apps name there.
        let (own, others): (Vec<_>, Vec<_>) = kinds::ALL
            .iter()
            .partition(|kind| kind.address.service == Service::DiscoveryEngine);
        for kind in own.into_iter().chain(others) {
            if self.scope.needs(kind) && self.listed.insert(kind.address.collection()) {
                self.list(kind).await?;
            }
        }
        if self.scope.engine.is_none() {
            self.note_other_collections().await?;
        }
        if self.listed.contains("agents")
            && self
                .resources
                .iter()
                .any(|live| live.name.collection() == "assistants")
        {
            self.notes.push("note: Google says that it lists only the agents that the caller created; adopt others by id".into());
        }
        Ok(self.worth_exporting())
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
                && pattern.is_none_or(|shape| shape.matches(it))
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

    async fn list(&mut self, kind: &'static Kind) -> Result<(), Problem> {
        let google = self.google;
        let parents = self.parents(kind)?;
        let lists = futures::stream::iter(&parents)
            .map(async |parent| (read_all(google, kind, parent).await, parent));
        let lists: Vec<_> = lists.buffered(self.scope.concurrency).collect().await;
        for (list, parent) in lists {
            match list {
                Ok(resources) => self
                    .resources
                    .extend(resources.into_iter().filter(|live| !is_copy(&live.name))),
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
        if !error.is("NOT_FOUND") && !error.is_inapplicable() {
            // Most projects never turn the other services on, so a refusal there is expected.
            self.is_incomplete |=
                service == Service::DiscoveryEngine || !error.is("PERMISSION_DENIED");
            self.notes.push(format!(
                "skipped the {what} of {parent}: {}",
                Problem::from(error)
            ));
        }
        Ok(())
    }

    async fn note_other_collections(&mut self) -> Result<(), Problem> {
        let in_collections =
            |kind: &&Kind| kind.address.parents == [Parent::Collection] && self.scope.wants(kind);
        let mut kinds: Vec<_> = kinds::ALL.iter().filter(in_collections).collect();
        kinds.dedup_by_key(|kind| kind.address.collection());
        let Some(first) = kinds.first() else {
            return Ok(());
        };
        for root in self.roots(first)? {
            let first_page = Request::new(
                reqwest::Method::GET,
                Service::DiscoveryEngine,
                &root,
                "/collections",
            );
            let collections = match self
                .google
                .list(&Listing::paged(first_page, "collections"))
                .await
            {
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

    fn worth_exporting(&mut self) -> Vec<Found> {
        let mut names = BTreeSet::new();
        let mut all = Vec::new();
        // An engine's widget also answers under its data store.
        for live in std::mem::take(&mut self.resources)
            .into_iter()
            .filter(|live| names.insert(live.name.clone()))
        {
            let note = format!(
                "skipped {}: deop has no kind for {}",
                live.name,
                text(&live.fields["solutionType"])
            );
            match Found::new(live, self.scope.project) {
                Some(found) => all.push(found),
                None => self.notes.push(note),
            }
        }
        let store_of = |root: &ResourceName, id| {
            format!(
                "{}/collections/{DEFAULT_COLLECTION}/dataStores/{id}",
                root.location()
            )
        };
        let made_by_connectors: BTreeSet<_> = all
            .iter()
            .flat_map(|it| {
                it.data_stores()
                    .into_iter()
                    .map(|id| store_of(&it.live.name, id))
            })
            .collect();
        let mut untouched = 0;
        all.retain(|found| {
            let Found { kind, live, .. } = found;
            let why = match () {
                () if !self.scope.wants(kind) => return false,
                () if is_untouched(found, self.scope.wiring) => {
                    untouched += 1;
                    return false;
                }
                () if kind.is_built_in(&live.fields) => "it is built in, and Google manages it",
                () if made_by_connectors.contains(live.name.local_path()) => {
                    "its connector manages it"
                }
                () if live.fields["isConditional"] == true => {
                    "the binding has a condition, which deop keeps but doesn't manage"
                }
                () => return true,
            };
            self.notes.push(format!("skipped {}: {why}", live.name));
            false
        });
        if untouched > 0 {
            self.notes.push(format!("skipped {untouched} default settings, such as widgets and schemas, that are as Google made them"));
        }
        all
    }
}

/// Google's refusal to list the sites of another data store is not documented.
fn can_hold(parent: &Live, kind: &Kind) -> bool {
    !kind.address.path.starts_with("siteSearchEngine/")
        || parent.fields["contentConfig"] == "PUBLIC_WEBSITE"
}

async fn read_all(google: &Caller, kind: &Kind, parent: &ResourceName) -> Result<Vec<Live>, Error> {
    if kind.methods.read == Read::Policy {
        return Ok(policy::bindings(
            kind,
            parent,
            &google.json(&policy::read_request(parent)).await?,
        ));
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

/// Whether Google made it by itself, and nobody has set anything in it.
fn is_untouched(Found { kind, live, .. }: &Found, wiring: &Wiring) -> bool {
    if !kind.is_automatic(&live.name) {
        return false;
    }
    if let Some(is_untouched) = kind.automatic.is_untouched {
        return is_untouched(&live.fields);
    }
    let projects = Projects::default();
    let is_unset = |(slot, value): &(Slot, &Value)| {
        let is_googles =
            slot.path == kind.title || slot.immutable || slot.shape.traits.server_filled;
        is_googles || Comparison::new(&projects).same(slot.shape, &Value::Null, value)
    };
    Slot::all_in(kind, wiring, &live.fields)
        .iter()
        .all(is_unset)
}
