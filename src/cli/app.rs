//! `app/ID`: finds an app's objects in the cluster, for the commands that treat it as one thing.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Failure, options, tell};
use crate::cluster::{self, status_code};
use crate::model::kinds;
use crate::model::resource::{Kind, Projects, ResourceName};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache, listed};

// A doc comment here would replace the command's own help.
#[derive(clap::Args)]
pub struct AppArgs {
    /// The app's project, where its id is ambiguous
    #[arg(long, value_name = "PROJECT", value_parser = options::project)]
    project: Option<String>,
    /// The app's location, where its id is ambiguous
    #[arg(long, value_name = "LOCATION")]
    location: Option<String>,
}

/// The objects of one namespace or of all.
pub struct Objects {
    pub cache: ObjectCache,
    pub projects: Projects,
    pub namespace: Option<String>,
}

/// The ID of `app/ID`.
pub fn id_in(target: &str) -> Option<&str> {
    target.strip_prefix("app/")
}

impl Objects {
    pub async fn read(client: &kube::Client, namespace: Option<&str>) -> kube::Result<Self> {
        let list = |kind: &'static Kind| cluster::list(client, kind, namespace, None);
        let lists = futures::future::try_join_all(kinds::ALL.iter().map(list)).await?;
        let (mut cache, mut projects) = (ObjectCache::default(), Projects::default());
        for (kind, objects) in kinds::ALL.iter().zip(lists) {
            for object in objects {
                let cached = CachedObject::new(kind, Arc::new(object));
                // Statuses match project ids with numbers.
                if let Some(name) = &cached.resource_name {
                    projects.learn(cached.project(), name.project());
                }
                cache.insert(cached.into());
            }
        }
        let namespace = namespace.map(String::from);
        Ok(Self {
            cache,
            projects,
            namespace,
        })
    }

    /// An app may span namespaces, so unless one is named, this reads all if the user may.
    pub async fn read_widely(client: &kube::Client, namespace: Option<&str>) -> kube::Result<Self> {
        match Self::read(client, namespace).await {
            Err(error) if status_code(&error) == Some(403) && namespace.is_none() => {
                let own = client.default_namespace();
                tell(&format!(
                    "note: you may not list other namespaces, so only {own} is read"
                ));
                Self::read(client, Some(own)).await
            }
            read => read,
        }
    }

    /// An engine's name with its project's id, where that is known, so that two spellings are equal.
    pub fn spelled(&self, engine: &ResourceName) -> ResourceName {
        let root = ResourceName::root(self.projects.id(engine.project()), engine.location());
        root.map_or_else(|_| engine.clone(), |root| engine.rebased(&root))
    }

    pub fn apps_of(&self, cached: &CachedObject) -> BTreeSet<ResourceName> {
        let engines = self.cache.apps_of(cached, &self.projects).into_iter();
        let engines = engines.chain(cached.frozen_engine());
        engines.map(|it| self.spelled(&it)).collect()
    }

    /// In the order in which they refer to each other.
    pub fn of_app(&self, engine: &ResourceName) -> Vec<&CachedObject> {
        let mut members = Vec::from_iter(
            self.cache
                .all()
                .filter(|it| self.apps_of(it).contains(engine)),
        );
        members.sort_by_key(|it| (kinds::position(it.kind.name), &it.key));
        members
    }
}

impl AppArgs {
    /// `former` has the engines of deleted objects, which count too.
    pub fn find(
        &self,
        target: &str,
        objects: &Objects,
        former: &[ResourceName],
    ) -> Result<ResourceName, Failure> {
        let id = id_in(target).ok_or(format!(
            "{target:?} is no app; write app/ID, with the id that deop status shows"
        ))?;
        let mut all = BTreeSet::from_iter(objects.cache.all().flat_map(|it| objects.apps_of(it)));
        all.extend(former.iter().map(|it| objects.spelled(it)));
        let fits = |engine: &&ResourceName| {
            let is_its_project =
                |it: &String| objects.projects.same(it, engine.project()) == Some(true);
            engine.id() == id
                && self.project.as_ref().is_none_or(is_its_project)
                && self
                    .location
                    .as_ref()
                    .is_none_or(|it| it == engine.location())
        };
        let describe = |it: &ResourceName| {
            format!(
                "app/{} --project {} --location {}",
                it.id(),
                it.project(),
                it.location()
            )
        };
        match Vec::from_iter(all.iter().filter(fits))[..] {
            [only] => Ok(only.clone()),
            [] if all.is_empty() => bail!("there is no app here; check the context, and -n"),
            [] => bail!(
                "there is no {target}; the apps are {}",
                listed(all.iter().map(describe))
            ),
            ref several => bail!(
                "{target} is ambiguous; write one of {}",
                listed(several.iter().copied().map(describe))
            ),
        }
    }
}
