//! `deop status`: objects by project and app. These are the fields of its JSON.

pub mod command;
pub mod render;

use std::collections::{BTreeMap, HashSet};

use k8s_openapi::jiff::Timestamp;
use serde::Serialize;

use crate::cli::export::FoundResource;
use crate::model::api::condition::{Reason, State};
use crate::model::api::object::ObjectKey;
use crate::model::api::spec::Common;
use crate::model::api::status::{LastChange, Status};
use crate::model::kinds;
use crate::model::resource::name::ResourceName;
use crate::model::resource::policy;
use crate::model::resource::projects::Projects;
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

#[derive(Serialize)]
pub struct Fleet {
    pub ready: bool,
    /// How many objects are in each state.
    pub summary: BTreeMap<State, usize>,
    pub guardrails: Vec<ObjectState>,
    pub projects: Vec<ProjectApps>,
    #[serde(skip)]
    pub now: Timestamp,
}

#[derive(Serialize)]
pub struct ProjectApps {
    pub project: String,
    pub apps: Vec<App>,
}

/// An engine and what lives under it, or what a location has outside its apps.
#[derive(Default, Serialize)]
pub struct App {
    pub engine: Option<String>,
    pub location: String,
    pub objects: Vec<ObjectState>,
    pub unmanaged: Vec<Unmanaged>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectState {
    pub kind: &'static str,
    pub namespace: String,
    pub name: String,
    pub state: State,
    pub reason: Option<Reason>,
    pub message: String,
    pub resource_name: Option<String>,
    pub last_change: Option<LastChange>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Unmanaged {
    pub kind: &'static str,
    pub resource_name: String,
    pub display_name: Option<String>,
}

impl ObjectState {
    fn new(key: ObjectKey, reason: Option<Reason>, status: Status) -> Self {
        let ready = status.conditions.first().filter(|_| reason.is_some());
        Self {
            kind: key.kind,
            namespace: key.namespace.to_string(),
            name: key.name.to_string(),
            state: reason.map_or(State::Reconciling, Reason::state),
            reason,
            message: ready
                .map_or("The operator has not seen this generation.", |it| {
                    &it.message
                })
                .into(),
            resource_name: status.resource_name,
            last_change: status.last_change,
        }
    }

    fn of(cached: &CachedObject) -> Self {
        let mut object = Self::new(cached.key.clone(), cached.reason, cached.object.status());
        if cached.object.is_deleting() && object.state == State::Ready {
            object.state = State::Reconciling;
            object.message = "It is being deleted.".into();
        }
        object
    }

    /// What needs a person comes first.
    fn rank(&self) -> u8 {
        match self.state {
            State::Stalled => 0,
            State::Drifted => 1,
            State::Reconciling => 2,
            State::Suspended => 3,
            State::Ready => 4,
        }
    }
}

impl App {
    fn rank(&self) -> u8 {
        self.objects.first().map_or(u8::MAX, ObjectState::rank)
    }
}

/// The pairs of id and number that the objects' statuses show.
pub fn known_projects(cache: &ObjectCache) -> Projects {
    let mut projects = Projects::default();
    for cached in cache.all() {
        cached
            .resource_name
            .iter()
            .for_each(|name| projects.learn(cached.project(), name.project()));
    }
    projects
}

fn name_of(cache: &ObjectCache, cached: &CachedObject) -> Option<ResourceName> {
    cache.name_of(cached).or_else(|| cache.parent_of(cached))
}

/// Leaves those that no object names.
pub fn keep_unmanaged(found: &mut Vec<FoundResource>, cache: &ObjectCache, projects: &Projects) {
    let place = |name: &ResourceName| {
        (
            projects.id(name.project()).to_owned(),
            name.local_path().to_owned(),
        )
    };
    let named = cache.all().filter_map(|cached| {
        let parent = cache.parent_of(cached)?;
        match cached.object.spec::<Common>().ok()?.role {
            Some(role) => policy::grant_name(cached.kind, &parent, &role),
            None => cached.name_under(&parent),
        }
    });
    let named: HashSet<_> = named.map(|name| place(&name)).collect();
    found.retain(|it| !named.contains(&place(&it.live.name)));
}

impl Fleet {
    pub fn new<'a>(
        cache: &ObjectCache,
        shown: impl Iterator<Item = &'a CachedObject>,
        guardrails: &[Guardrail],
        unmanaged: &[FoundResource],
        projects: &Projects,
    ) -> Self {
        let mut apps = BTreeMap::<(String, String, Option<String>), App>::new();
        let place = |name: Option<ResourceName>| {
            let part = |part: fn(&ResourceName) -> &str| name.as_ref().map_or("", part);
            let engine = name
                .as_ref()
                .and_then(|name| name.id_in("engines"))
                .map(String::from);
            (
                projects.id(part(ResourceName::project)).to_owned(),
                part(ResourceName::location).to_owned(),
                engine,
            )
        };
        for cached in shown {
            apps.entry(place(name_of(cache, cached).or(cached.root.clone())))
                .or_default()
                .objects
                .push(ObjectState::of(cached));
        }
        for FoundResource { kind, live, .. } in unmanaged {
            let display_name = kind.returned_title(&live.fields).map(String::from);
            let app = apps.entry(place(Some(live.name.clone()))).or_default();
            app.unmanaged.push(Unmanaged {
                kind: kind.name,
                resource_name: live.name.to_string(),
                display_name,
            });
        }
        let mut by_project = BTreeMap::<_, Vec<_>>::new();
        for ((project, location, engine), mut app) in apps {
            app.objects.sort_by_cached_key(|it| {
                (
                    it.rank(),
                    kinds::ALL.iter().position(|kind| kind.name == it.kind),
                    it.namespace.clone(),
                    it.name.clone(),
                )
            });
            by_project.entry(project).or_default().push(App {
                engine,
                location,
                ..app
            });
        }
        let mut projects: Vec<_> = by_project
            .into_iter()
            .map(|(project, apps)| ProjectApps { project, apps })
            .collect();
        for project in &mut projects {
            project
                .apps
                .sort_by_key(|app| (app.rank(), app.engine.is_none()));
        }
        projects.sort_by_key(|project| project.apps[0].rank());
        let mut guardrails: Vec<_> = guardrails
            .iter()
            .map(|it| ObjectState::new(it.key(), it.reason(), it.status.common()))
            .collect();
        guardrails.sort_by_key(ObjectState::rank);
        let mut summary = BTreeMap::from(State::ALL.map(|state| (state, 0)));
        for object in projects
            .iter()
            .flat_map(|it| &it.apps)
            .flat_map(|app| &app.objects)
            .chain(&guardrails)
        {
            *summary.entry(object.state).or_default() += 1;
        }
        Self {
            ready: summary[&State::Ready] == summary.values().sum::<usize>(),
            summary,
            guardrails,
            projects,
            now: Timestamp::now(),
        }
    }
}
