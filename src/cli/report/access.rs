//! Who has access through an object, going by its manifest.

use serde_json::Value;

use crate::model::json::{items, text};
use crate::reconcile::lifecycle::{CachedObject, ObjectCache};

pub struct Access {
    /// Such as a role on a resource.
    pub what: String,
    pub people: Vec<String>,
    pub is_public: bool,
}

/// `None` for an object that gives none.
pub fn of(cached: &CachedObject, cache: &ObjectCache) -> Option<Access> {
    let kind = cached.kind;
    if !kind.lists_members() && kind.public_switch.is_none() {
        return None;
    }
    let spec: Value = cached.object.spec().ok()?;
    let place = cache.parent_of(cached);
    let place = place.map_or("its resource".into(), |it| {
        format!("{} in {}", it.id(), it.project())
    });
    let Some(members) = kind.members() else {
        let switch = spec.pointer(&format!("/{}", kind.public_switch?.replace('.', "/")))?;
        return (*switch == true).then(|| Access {
            what: format!("The search widget of {place}"),
            people: vec!["anyone, with no login".into()],
            is_public: true,
        });
    };
    let mut people = Vec::from_iter(
        items(&spec[members.field()])
            .iter()
            .map(|it| text(it).to_owned()),
    );
    if let Some(name) = spec["usersFrom"]["configMapKeyRef"]["name"].as_str() {
        let count = cached.object.status().listed.unwrap_or_default().len();
        people.push(format!("{count} listed in the ConfigMap {name}"));
    }
    let what = match cache.license_config_of(cached) {
        Some(subscription) => format!(
            "Seats of {} in {}",
            subscription.id(),
            subscription.project()
        ),
        None => format!("{} on {place}", text(&spec["role"])),
    };
    let is_public = people
        .iter()
        .any(|it| it == "allUsers" || it == "allAuthenticatedUsers");
    Some(Access {
        what,
        people,
        is_public,
    })
}
