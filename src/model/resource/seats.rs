//! The users of one subscription, seen as a resource. Google has only a list of all the users of a location.
//!
//! Here that list is a map from each user to the id of their subscription, or to null if they are blocked.

use std::collections::BTreeMap;

use http::Method;
use serde_json::{Map, Value, json};

use super::{Kind, Listing, Live, MemberChange, Request, ResourceName, Service};
use crate::model::json::{entries, items, text};

pub const USER_STORE: &str = "default_user_store";
pub const LICENSE_CONFIG: &str = "licenseConfig";
/// The field of the resource that has the rest of the map.
pub const OTHER_USERS: &str = "otherUsers";
/// Google documents no limit. This is what its own tools send.
const BATCH_SIZE: usize = 100;

/// Google keeps an email address in lower case, and a federated principal as it is.
pub fn spelling(user: &str) -> String {
    match user.contains("://") {
        true => user.into(),
        false => user.to_lowercase(),
    }
}

pub fn read_request(store: &ResourceName) -> Request {
    Request::new(
        Method::GET,
        Service::DiscoveryEngine,
        store,
        "/userLicenses",
    )
    .with_parameter("pageSize", "1000")
}

pub fn listing(first_page: &Request) -> Listing {
    Listing {
        first_page: first_page.clone(),
        field: "userLicenses",
        member: None,
    }
}

/// A row of Google's list as an entry of the map; `None` for a user who merely has no seat.
pub fn entry(row: &Value) -> Option<(String, Value)> {
    let subscription = match text(&row["licenseAssignmentState"]) {
        "ASSIGNED" => json!(id_of(text(&row[LICENSE_CONFIG]))),
        "BLOCKED" => Value::Null,
        _ => return None,
    };
    Some((text(&row["userPrincipal"]).into(), subscription))
}

fn id_of(config: &str) -> &str {
    config.rsplit('/').next().unwrap_or_default()
}

/// Without a subscription, every user is one of the others.
pub fn assignment(name: &ResourceName, config: Option<&str>, all: &Value) -> Live {
    let (mut users, mut others) = (Vec::new(), Map::new());
    for (user, subscription) in entries(all) {
        if config.is_some_and(|config| subscription == id_of(config)) {
            users.push(user.clone());
        } else {
            others.insert(user.clone(), subscription.clone());
        }
    }
    let mut fields = json!({"name": name.to_string(), LICENSE_CONFIG: config});
    (fields["users"], fields[OTHER_USERS]) = (users.into(), others.into());
    let name = name.clone();
    Live { name, fields }
}

/// A resource for each subscription that has users, under the subscription's id.
pub fn assignments(kind: &Kind, store: &ResourceName, all: &Value) -> Vec<Live> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    for (user, subscription) in entries(all).filter(|(_, it)| !it.is_null()) {
        by_id.entry(text(subscription)).or_default().push(user);
    }
    let as_resource = |(id, users)| {
        let name = kind.address.name(store, id).ok()?;
        let config = store.parent().child("licenseConfigs", id).ok()?;
        let fields =
            json!({"name": name.to_string(), LICENSE_CONFIG: config.to_string(), "users": users});
        Some(Live { name, fields })
    };
    by_id.into_iter().filter_map(as_resource).collect()
}

/// The users who have a seat of another subscription.
pub fn seated_elsewhere(fields: &Value) -> impl Iterator<Item = &str> {
    let others = entries(&fields[OTHER_USERS]).filter(|(_, it)| !it.is_null());
    others.map(|(user, _)| user.as_str())
}

pub fn blocked(fields: &Value) -> impl Iterator<Item = &str> {
    let others = entries(&fields[OTHER_USERS]).filter(|(_, it)| it.is_null());
    others.map(|(user, _)| user.as_str())
}

/// The whole map after a change.
pub fn after(before: &Live, change: &MemberChange) -> Value {
    let own = json!(id_of(text(&before.fields[LICENSE_CONFIG])));
    let others = before.fields[OTHER_USERS].as_object();
    let mut all = others.cloned().unwrap_or_default();
    let seated = items(&before.fields["users"]).iter().map(text);
    let new = change.added.iter().chain(&change.moved).map(String::as_str);
    all.extend(seated.chain(new).map(|user| (user.into(), own.clone())));
    for user in &change.revoked {
        all.swap_remove(user);
    }
    all.into()
}

/// Revocations go first and in batches of their own, since Google refuses a whole batch that doesn't fit the pool.
pub fn write_request(live: &Live, change: &MemberChange) -> Request {
    // One of Google's tools reports that a mask makes a full pool refuse revocations too.
    let revocations = change.revoked.chunks(BATCH_SIZE).map(|users| {
        let rows = Value::from_iter(users.iter().map(|user| json!({"userPrincipal": user})));
        json!({"inlineSource": {"userLicenses": rows}})
    });
    let config = &live.fields[LICENSE_CONFIG];
    let new = [change.moved.as_slice(), &change.added].concat();
    let grants = new.chunks(BATCH_SIZE).map(|users| {
        let row = |user| json!({"userPrincipal": user, LICENSE_CONFIG: config});
        let rows = Value::from_iter(users.iter().map(row));
        json!({"inlineSource": {"userLicenses": rows, "updateMask": "userPrincipal,licenseConfig"}})
    });
    let bodies = revocations.chain(grants).collect();
    Request {
        is_batched: true,
        ..Request::verb(&live.name.parent(), "batchUpdateUserLicenses", bodies)
    }
}
