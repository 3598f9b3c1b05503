//! The other resources that a field's value names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::desired::Desired;
use crate::json::strings;
use crate::kinds;
use crate::resource::name::ResourceName;
use crate::schema::shape::{Gives, Source};

impl Desired {
    /// The resources that its values name.
    pub fn uses(&self) -> BTreeSet<String> {
        let fields = self.fields.iter();
        fields
            .flat_map(|(path, wanted)| self.named_in(path, &wanted.value))
            .collect()
    }

    /// Only those that an object could manage. What Google makes along with an engine stands for that.
    pub fn named_in(&self, path: &str, value: &Value) -> Vec<String> {
        let name_of = |text: &str| {
            let name = self.name_by_id(path, text).or_else(|| text.parse().ok())?;
            let mut levels = [name.clone()].into_iter().chain(name.ancestors());
            levels.find(|level| {
                kinds::of_collection(level.collection())
                    .is_some_and(|kind| !kind.is_automatic(level))
            })
        };
        let names = strings(value).into_iter().filter_map(name_of);
        names.map(|name| name.to_string()).collect()
    }

    /// `None` unless the field holds ids.
    fn name_by_id(&self, path: &str, id: &str) -> Option<ResourceName> {
        let links = self
            .kind
            .spec()
            .properties
            .values()
            .filter_map(|shape| shape.traits.link.as_ref());
        let kind = links
            .filter(|link| link.fills == path)
            .find_map(|link| match &link.source {
                Source::Object {
                    kinds,
                    gives: Gives::Id,
                } => kinds::named(kinds.first()?),
                _ => None,
            })?;
        let parent = kind.address.written_parent(self.common.as_ref()?)?;
        kind.address.name(&parent, id).ok()
    }
}
