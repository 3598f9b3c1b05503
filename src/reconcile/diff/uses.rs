//! The other resources that a spec or a field's value names.

use std::collections::BTreeSet;

use serde_json::Value;

use super::desired::Desired;
use crate::model::json::{entries, items, text};
use crate::model::kinds;
use crate::model::resource::{Kind, ResourceName};
use crate::model::schema::{Gives, Source};

/// Fields whose text may look like a resource name, and never reaches Google as one.
const NAMING_NOTHING: [&str; 3] = ["verify", "ignoreDrift", "role"];

impl Desired {
    /// The resources that its values name.
    pub fn uses(&self) -> BTreeSet<String> {
        let fields = self.fields.iter();
        fields
            .flat_map(|(path, desired)| self.named_in(path, &desired.value))
            .collect()
    }

    /// The resources that a value names and that an object could manage. One that Google creates with its parent counts
    /// as that parent.
    pub fn named_in(&self, path: &str, value: &Value) -> Vec<String> {
        let own_parent = |common| self.kind.address.written_parent(common);
        let parent = self.common.as_ref().and_then(own_parent);
        let manageable = |name: String| {
            let name: ResourceName = name.parse().ok()?;
            let mut levels = [name.clone()].into_iter().chain(name.ancestors());
            levels.find(|level| {
                kinds::of_collection(level.collection())
                    .is_some_and(|kind| !kind.is_automatic(level, &Value::Null))
            })
        };
        let names = names_in(self.kind, parent.as_ref(), path, value).into_iter();
        let names = names.filter_map(manageable);
        names.map(|name| name.to_string()).collect()
    }
}

/// Every name that is written in a spec, from `projects/` on, with the top-level field that holds it.
/// `parent` is that of the spec's own resource, since an id names a sibling.
pub fn names_in_spec<'a>(
    kind: &Kind,
    parent: Option<&ResourceName>,
    spec: &'a Value,
) -> Vec<(&'a str, String)> {
    let fields = entries(spec).filter(|(field, _)| !NAMING_NOTHING.contains(&field.as_str()));
    fields
        .flat_map(|(field, value)| {
            let names = names_in(kind, parent, field, value);
            names.into_iter().map(|name| (field.as_str(), name))
        })
        .collect()
}

/// The resource name in a text that is one, or that is a URL of Google's ending in one.
pub fn as_name(text: &str) -> Option<&str> {
    let text = text.trim();
    let (before, _) = text.split_once("projects/")?;
    let is_only_a_prefix = ["", "/"].contains(&before) || before.contains(".googleapis.com/");
    (is_only_a_prefix && !before.contains(' ')).then(|| &text[before.len()..])
}

fn names_in(kind: &Kind, parent: Option<&ResourceName>, field: &str, value: &Value) -> Vec<String> {
    let mut names = Vec::new();
    collect_names(value, &mut names);
    if let Some((target, parent)) = kind_named_by_id(kind, field).zip(parent) {
        let ids = items(value).iter().map(text);
        let siblings = ids.filter_map(|id| target.address.name(parent, id).ok());
        names.extend(siblings.map(|name| name.to_string()));
    }
    names
}

/// Some maps, such as an assistant's tools, have names for keys.
fn collect_names(value: &Value, names: &mut Vec<String>) {
    names.extend(as_name(text(value)).map(String::from));
    for item in items(value) {
        collect_names(item, names);
    }
    for (key, member) in entries(value) {
        names.extend(as_name(key).map(String::from));
        collect_names(member, names);
    }
}

/// The kind whose ids a field holds, if it holds any.
pub fn kind_named_by_id(kind: &Kind, field: &str) -> Option<&'static Kind> {
    let mut references = kind.spec().references();
    references.find_map(|(_, reference)| match &reference.source {
        Source::Object { kinds, gives } if reference.fills == field && *gives == Gives::Id => {
            kinds::named(kinds.first()?)
        }
        _ => None,
    })
}
