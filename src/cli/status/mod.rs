//! `deop status`: objects by project and app. These are the fields of its JSON.

pub mod command;
pub mod render;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::cli::export::FoundResource;
use crate::model::api::status::Status;
use crate::model::api::{Common, Freeze, LastChange, ObjectKey, Reason, State};
use crate::model::kinds;
use crate::model::resource::{Projects, ResourceName, policy};
use crate::reconcile::guardrail::Guardrail;
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

#[derive(Serialize)]
pub struct Fleet {
    pub ready: bool,
    /// How many objects are in each state.
    pub summary: BTreeMap<State, usize>,
    pub guardrails: Vec<ObjectState>,
    pub projects: Vec<ProjectApps>,
}

#[derive(Serialize)]
pub struct ProjectApps {
    pub project: String,
    pub apps: Vec<App>,
}

/// An engine, what lives under it and the data stores that it searches; or what a location has outside its apps.
#[derive(Default, Serialize)]
pub struct App {
    pub engine: Option<String>,
    pub location: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    pub objects: Vec<ObjectState>,
    pub unmanaged: Vec<Unmanaged>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ObjectState {
    #[serde(flatten)]
    pub key: ObjectKey,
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
        let unseen = "The operator has not seen this generation.";
        Self {
            key,
            state: reason.map_or(State::Reconciling, Reason::state),
            reason,
            message: ready.map_or(unseen, |it| &it.message).into(),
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
    pub fn rank(&self) -> u8 {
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

/// Keeps the resources that no object names.
pub fn keep_unmanaged(found: &mut Vec<FoundResource>, cache: &ObjectCache, projects: &Projects) {
    let place = |it: &ResourceName| format!("{}/{}", projects.id(it.project()), it.local_path());
    let named = cache.all().filter_map(|cached| {
        let parent = cache.parent_of(cached)?;
        if let Some(config) = cache.license_config_of(cached) {
            return cached.kind.address.name(&parent, config.id()).ok();
        }
        match cached.object.spec::<Common>().ok()?.role {
            Some(role) => policy::grant_name(cached.kind, &parent, &role),
            None => cached.name_under(&parent),
        }
    });
    let named: HashSet<_> = named.map(|name| place(&name)).collect();
    found.retain(|it| !named.contains(&place(&it.live.name)));
}

/// By project, and then by location and engine.
type Apps = BTreeMap<String, BTreeMap<(String, Option<String>), App>>;

fn app_of<'a>(apps: &'a mut Apps, name: Option<&ResourceName>, projects: &Projects) -> &'a mut App {
    let project = projects.id(name.map_or("", ResourceName::project));
    let location = name.map_or("", ResourceName::location).to_owned();
    let engine = name.and_then(|it| it.id_in("engines")).map(String::from);
    let of_project = apps.entry(project.into()).or_default();
    let entry = of_project.entry((location.clone(), engine.clone()));
    entry.or_insert(App {
        engine,
        location,
        ..App::default()
    })
}

impl Fleet {
    pub fn new<'a>(
        cache: &ObjectCache,
        shown: impl Iterator<Item = &'a CachedObject>,
        guardrails: &[Guardrail],
        unmanaged: &[FoundResource],
        projects: &Projects,
    ) -> Self {
        let mut apps = BTreeMap::new();
        let mut summary = BTreeMap::from(State::ALL.map(|state| (state, 0)));
        for cached in shown {
            let name = cache.name_of(cached).or_else(|| cache.parent_of(cached));
            let is_of_a_store = name
                .as_ref()
                .is_some_and(|it| it.id_in("dataStores").is_some())
                || !cached.data_stores.is_empty();
            let mut places = Vec::new();
            if is_of_a_store {
                places.extend(cache.apps_of(cached, projects).into_iter().map(Some));
            }
            if places.is_empty() {
                places.push(name.or(cached.root.clone()));
            }
            let object = ObjectState::of(cached);
            *summary.entry(object.state).or_default() += 1;
            for place in places {
                let app = app_of(&mut apps, place.as_ref(), projects);
                let freeze = cached.freeze.as_deref();
                if let Some(freeze) =
                    freeze.filter(|it| Some(it.engine_id()) == app.engine.as_deref())
                {
                    app.freeze = Some(freeze.clone());
                }
                app.objects.push(object.clone());
            }
        }
        for FoundResource { kind, live, .. } in unmanaged {
            let app = app_of(&mut apps, Some(&live.name), projects);
            app.unmanaged.push(Unmanaged {
                kind: kind.name,
                resource_name: live.name.to_string(),
                display_name: kind.returned_title(&live.fields).map(String::from),
            });
        }
        let mut projects = Vec::new();
        for (project, apps) in apps {
            let mut apps = Vec::from_iter(apps.into_values());
            for app in &mut apps {
                let order =
                    |it: &ObjectState| (it.rank(), kinds::position(it.key.kind), it.key.clone());
                app.objects.sort_by_cached_key(order);
            }
            apps.sort_by_key(|app| (app.rank(), app.engine.is_none()));
            projects.push(ProjectApps { project, apps });
        }
        projects.sort_by_key(|project| project.apps[0].rank());
        let mut guardrails: Vec<_> = guardrails
            .iter()
            .map(|it| ObjectState::new(it.key(), it.reason(), it.status.common()))
            .collect();
        guardrails.sort_by_key(ObjectState::rank);
        for object in &guardrails {
            *summary.entry(object.state).or_default() += 1;
        }
        Self {
            ready: summary[&State::Ready] == summary.values().sum::<usize>(),
            summary,
            guardrails,
            projects,
        }
    }
}
