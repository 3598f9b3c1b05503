//! What each namespace may reach in Google, where ProjectAccess objects decide that.

use std::collections::BTreeMap;

use super::peer::Peer;
use super::roster::Roster;
use crate::model::api::access::{Identity, ProjectAccess};
use crate::model::resource::address::Parent;
use crate::model::resource::name::project_and_top_level_id;
use crate::model::resource::projects::Projects;

#[derive(Default)]
pub struct Grants {
    /// By name. Where several fit, the first decides the identity.
    pub accesses: BTreeMap<String, ProjectAccess>,
    pub namespace_labels: BTreeMap<String, BTreeMap<String, String>>,
    /// The spellings that were known when these last changed.
    pub projects: Projects,
}

impl Grants {
    /// Those that admit the object's namespace, and of whose project this is known.
    fn of<'a>(
        &'a self,
        peer: &'a Peer,
        project: &'a str,
        is_that_project: Option<bool>,
    ) -> impl Iterator<Item = &'a ProjectAccess> {
        let namespace = &*peer.key.namespace;
        let labels = self.namespace_labels.get(namespace);
        self.accesses.values().filter(move |access| {
            self.projects.same(&access.project, project) == is_that_project
                && access.admits(namespace, labels)
        })
    }

    /// One that lets the object name this resource inside a value.
    pub fn for_name<'a>(
        &'a self,
        peer: &'a Peer,
        name: &'a str,
        is_its_project: Option<bool>,
    ) -> Option<&'a ProjectAccess> {
        let (project, id) = project_and_top_level_id(name);
        let mut accesses = self.of(peer, project, is_its_project);
        accesses.find(|access| access.allows_id(id))
    }
}

impl Roster {
    /// The id that a grant's `ids` must cover. `None` while a reference leads nowhere, when the object can reach nothing.
    pub fn top_level_id(&self, peer: &Peer) -> Option<String> {
        let address = &peer.kind.address;
        if matches!(address.parents, [Parent::Location | Parent::Collection]) {
            // Nobody can foresee an id that Google picks, so the display name stands for it.
            return peer.top_level_title.clone().or_else(|| peer.id.clone());
        }
        let parent = self.parent_of(peer)?.to_string();
        project_and_top_level_id(&parent).1.map(String::from)
    }

    fn access<'a>(
        &'a self,
        peer: &'a Peer,
        is_its_project: Option<bool>,
    ) -> Option<&'a ProjectAccess> {
        let grants = self.grants.as_ref().filter(|_| peer.root.is_some())?;
        let covers_its_id = |access: &ProjectAccess| {
            access.ids.is_none()
                || self
                    .top_level_id(peer)
                    .is_none_or(|id| access.allows_id(Some(&id)))
        };
        let mut accesses = grants.of(peer, peer.project(), is_its_project);
        accesses.find(|access| access.allows_kind(peer.kind.name) && covers_its_id(access))
    }

    /// Whom the object's calls act as; `None` if it may not manage its resource.
    pub fn identity(&self, peer: &Peer) -> Option<Identity> {
        if self.grants.is_none() {
            return Some(Identity::default());
        }
        self.access(peer, Some(true)).map(ProjectAccess::identity)
    }

    /// A grant that may be for the object's project, under its other spelling. `None` if it needs none.
    pub fn unsure_access<'a>(&'a self, peer: &'a Peer) -> Option<&'a ProjectAccess> {
        self.access(peer, None)
            .filter(|_| self.access(peer, Some(true)).is_none())
    }
}
