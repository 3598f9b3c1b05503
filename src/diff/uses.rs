//! The other resources that a field's value names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::desired::Desired;
use crate::json::{entries, items};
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

    /// Only those that an object could manage. A serving config stands for its engine.
    pub fn named_in(&self, path: &str, value: &Value) -> Vec<String> {
        let name_of = |text: &str| {
            let name = self.name_by_id(path, text).or_else(|| text.parse().ok())?;
            let mut levels = [name.clone()].into_iter().chain(name.ancestors());
            levels.find(|level| kinds::of_collection(level.collection()).is_some())
        };
        let names = strings(value).into_iter().filter_map(name_of);
        names.map(|name| name.to_string()).collect()
    }

    /// `None` unless the field holds ids.
    fn name_by_id(&self, path: &str, id: &str) -> Option<ResourceName> {
        let mut links = self
            .kind
            .spec()
            .properties
            .values()
            .filter_map(|shape| shape.traits.link.as_ref());
        let Source::Object {
            kinds,
            gives: Gives::Id,
        } = &links.find(|link| link.fills == path)?.source
        else {
            return None;
        };
        let address = kinds::named(kinds.first()?)?.address;
        address.name(self.collection.as_ref()?, id).ok()
    }
}

fn strings(value: &Value) -> Vec<&str> {
    let members = entries(value).map(|(_, member)| member);
    let below = members.chain(items(value)).flat_map(strings);
    value.as_str().into_iter().chain(below).collect()
}
