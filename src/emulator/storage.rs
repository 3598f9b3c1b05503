//! Finds, stores and erases resources by name.

use serde_json::{Value, json};

use super::collections::Collection;
use super::error::Refusal;
use super::resources::collection_of;
use super::{Mark, World, text};

impl World {
    pub(super) fn existing(&self, name: &str) -> Result<&Value, Refusal> {
        self.resources.get(name).ok_or_else(|| {
            Refusal::missing(
                collection_of(name).map_or("Resource", |found| found.message),
                name,
            )
        })
    }

    /// The resources directly in a collection, given by its path.
    pub(super) fn members<'a>(
        &'a self,
        path: &str,
    ) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
        let prefix = format!("{path}/");
        let length = prefix.len();
        let below = self
            .resources
            .range(prefix.clone()..)
            .take_while(move |(name, _)| name.starts_with(&prefix));
        below.filter(move |(name, _)| !name[length..].contains('/'))
    }

    pub(super) fn store(&mut self, collection: &Collection, name: &str, mut resource: Value) {
        self.keep_serving(name);
        for field in collection.times {
            if *field == "updateTime" || text(&resource[field]).is_empty() {
                resource[field] = json!(self.now());
            }
        }
        let is_new = self
            .resources
            .insert(name.into(), resource.clone())
            .is_none();
        self.follow_write(&resource, is_new);
    }

    /// Takes all that lies below along.
    pub(super) fn erase(&mut self, collection: &Collection, name: &str) {
        let prefix = format!("{name}/");
        let below = self
            .resources
            .range(prefix.clone()..)
            .map(|(name, _)| name)
            .take_while(|name| name.starts_with(&prefix));
        let all: Vec<_> = below.cloned().chain([name.into()]).collect();
        self.policies.remove(name);
        self.marks
            .retain(|(_, marked)| marked != name && !marked.starts_with(&prefix));
        if self.automatic(name).is_some() {
            self.marks.insert((Mark::NotMade, name.into()));
        }
        for name in all {
            if let Some(resource) = self.resources.remove(&name) {
                self.follow_delete(collection_of(&name).unwrap_or(collection), &resource);
            }
        }
    }
}
