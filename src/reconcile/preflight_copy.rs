//! The temporary copy of an app on which a preflight tries a change: its name, and the requests that make it.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::api::{Condition, ObjectKey, Reason, Time};
use crate::model::json::{self, digest, entries};
use crate::model::kinds::{self, assistants, engines};
use crate::model::resource::{Error, Kind, Live, Request, ResourceName};

/// A copy's id is this, followed by a digest.
const ID_PREFIX: &str = "deop-preflight-";

/// The engine of a resource that takes questions.
pub fn engine_of(original: &ResourceName) -> ResourceName {
    let engine = original.ancestor("engines");
    engine.expect("questions go to an engine or its assistant")
}

/// Whether a resource is a copy, or lives under one.
pub fn is_copy(name: &ResourceName) -> bool {
    let id = name.id_in("engines").unwrap_or_default();
    let suffix = id.strip_prefix(ID_PREFIX);
    suffix.is_some_and(|hex| hex.len() == 16 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

/// The name of a copy, beside the original's engine. Each seed gives a different name.
pub fn name(original: &ResourceName, seed: &Value) -> ResourceName {
    let id = format!("{ID_PREFIX}{}", digest(seed));
    let name = engine_of(original).parent().child("engines", &id);
    name.expect("a digest is a valid id")
}

/// The name that an engine or an assistant has in the copy.
pub fn counterpart(copy: &ResourceName, original: &ResourceName) -> ResourceName {
    let id = original.id_in("assistants");
    let assistant = id.and_then(|id| copy.child("assistants", id).ok());
    assistant.unwrap_or_else(|| copy.clone())
}

/// The assistant that is copied along. A Gemini Enterprise app would otherwise get one with no guardrails.
pub fn assistant_to_copy(original: &ResourceName, engine: &Value) -> Option<ResourceName> {
    if original.collection() == "assistants" {
        return Some(original.clone());
    }
    let implied = kinds::ALL.iter().find_map(|kind| (kind.implies?)(engine))?;
    original.child(implied.collection, implied.id).ok()
}

/// `engine` is the original with the change. The title lets a person recognize a leftover.
pub fn create(copy: &ResourceName, engine: &Value, owner: &ObjectKey, time: Time) -> Request {
    let mut body = engines().writable(engine);
    engines().add_create_defaults(&mut body);
    body["displayName"] = json!(format!("deop preflight, safe to delete: {owner} at {time}"));
    let request = engines().create_request(&copy.parent(), Some(copy), body);
    request.expect("an engine can be created")
}

pub fn not_created(error: &Error) -> Condition {
    let Condition { reason, message } = error.clone().into();
    if error.is_about_a_quota() {
        return Reason::WaitingForDependency.because(format!(
            "The change is not live yet. Its preflight copy waits for room in the project's quota of engines: delete \
             an engine, or raise the quota. {message}"
        ));
    }
    let why = "The change is not live, as its preflight copy can't be made.";
    reason.because(format!("{why} {message}"))
}

/// The request that gives the copy's assistant the `desired` settings, or `None` if it has them.
pub fn configure(
    name: &ResourceName,
    desired: &Value,
    existing: Option<&Value>,
) -> Option<Request> {
    let kind = assistants();
    let body = kind.writable(desired);
    let Some(existing) = existing.map(|existing| kind.writable(existing)) else {
        return kind.create_request(&name.parent(), Some(name), body);
    };
    let mut paths = BTreeSet::from_iter(mask_paths(kind, &body));
    paths.extend(mask_paths(kind, &existing));
    paths.retain(|path| json::get(&body, path) != json::get(&existing, path));
    let mask: Vec<_> = paths.iter().map(|path| path.join(".")).collect();
    let live = Live {
        name: name.clone(),
        fields: existing,
    };
    (!mask.is_empty()).then(|| kind.update_request(&live, &mask, body, &Default::default()))
}

pub fn delete(copy: &ResourceName) -> Request {
    let request = engines().delete_request(copy);
    request.expect("an engine can be deleted")
}

fn mask_paths(kind: &Kind, resource: &Value) -> Vec<Vec<String>> {
    let mut paths = Vec::new();
    for (field, value) in entries(resource) {
        if kind.rules(field).deep_mask {
            paths.extend(entries(value).map(|(below, _)| vec![field.clone(), below.clone()]));
        } else {
            paths.push(vec![field.clone()]);
        }
    }
    paths
}
