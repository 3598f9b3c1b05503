//! The temporary copy of an app on which a preflight tries a change: its name, and the requests that make it.

use std::collections::BTreeSet;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::model::api::{Condition, ObjectKey, Reason, Time};
use crate::model::json::{self, digest, entries, items, text};
use crate::model::kinds::{self, engines};
use crate::model::resource::{Error, Kind, Live, Request, ResourceName};

/// A copy's id is this, followed by a digest.
const ID_PREFIX: &str = "deop-preflight-";
/// The title of a command's copy is this, followed by a time. It is a stored format.
const EXPIRING: &str = "deop preflight, safe to delete after ";
/// How long a command's copy counts as in use after its title was last renewed.
pub const LIFETIME: Duration = Duration::from_secs(600);
const STORES: &str = "dataStoreIds";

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

/// It lets a person recognize a leftover.
pub fn title(owner: &ObjectKey, time: Time) -> String {
    format!("deop preflight, safe to delete: {owner} at {time}")
}

/// For a command's copy, of which there is no other record.
pub fn expiring_title(owner: &ObjectKey, now: Timestamp) -> String {
    format!("{EXPIRING}{} ({owner})", Time::from(now + LIFETIME))
}

/// `None` unless it is a command's copy.
pub fn expiry(engine: &Value) -> Option<Timestamp> {
    let rest = text(&engine["displayName"]).strip_prefix(EXPIRING)?;
    rest.split(' ').next()?.parse().ok()
}

pub fn renew(copy: &ResourceName, owner: &ObjectKey, now: Timestamp) -> Request {
    set_field(copy, "displayName", json!(expiring_title(owner, now)))
}

fn set_field(copy: &ResourceName, field: &str, value: Value) -> Request {
    let live = Live {
        name: copy.clone(),
        fields: Value::Null,
    };
    engines().update_request(
        &live,
        &[field.into()],
        json!({field: value}),
        &Default::default(),
    )
}

/// Only a Gemini Enterprise app can be made without data stores, and Google refuses to give it exactly one later.
fn can_wait_for_stores(engine: &Value) -> bool {
    engine["appType"] == "APP_TYPE_INTRANET" && items(&engine[STORES]).len() > 1
}

/// The request that gives a copy the data stores that it was made without, or `None` if it has them.
pub fn attach_stores(copy: &Live, engine: &Value) -> Option<Request> {
    (can_wait_for_stores(engine) && items(&copy.fields[STORES]).is_empty())
        .then(|| set_field(&copy.name, STORES, engine[STORES].clone()))
}

/// `engine` is the original with the change.
pub fn create(copy: &ResourceName, engine: &Value, title: String) -> Request {
    let mut body = engines().writable(engine);
    engines().add_create_defaults(&mut body);
    body["displayName"] = json!(title);
    if can_wait_for_stores(engine) {
        json::remove(&mut body, &[STORES.into()]);
    }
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

/// The fields of a control or a serving config that deop knows how to write.
pub fn modelled(kind: &Kind, resource: &Value) -> Value {
    let fields = entries(resource).filter(|(field, _)| kind.spec().member(field).is_some());
    Value::from_iter(fields.map(|(field, value)| (field.clone(), value.clone())))
}

/// Whether a serving config has more than Google gives a new one.
pub fn is_tuned(kind: &Kind, config: &Live) -> bool {
    let fields = modelled(kind, &config.fields);
    entries(&fields).any(|(field, _)| field != "displayName" && field != "solutionType")
}

/// The controls that these serving configs list, and the configs. Google takes no period that has ended, so those are
/// left out, and so is a control that has no other.
pub fn in_effect(controls: &[Live], configs: &[&Live], now: Timestamp) -> (Vec<Live>, Vec<Live>) {
    let is_a_list = |field: &str| field.ends_with("ControlIds");
    let lists = configs.iter().flat_map(|it| entries(&it.fields));
    let ids = lists
        .filter(|(field, _)| is_a_list(field))
        .flat_map(|(_, ids)| items(ids));
    let listed = BTreeSet::from_iter(ids.map(text));
    let mut controls = controls.to_vec();
    controls.retain_mut(|control| {
        let periods = control.fields.pointer_mut("/conditions/0/activeTimeRange");
        let periods = periods
            .and_then(Value::as_array_mut)
            .filter(|it| !it.is_empty());
        let can_apply = periods.is_none_or(|periods| {
            periods.retain(|it| {
                !text(&it["endTime"])
                    .parse()
                    .is_ok_and(|end: Timestamp| end <= now)
            });
            !periods.is_empty()
        });
        can_apply && listed.contains(control.name.id())
    });
    let mut configs = Vec::from_iter(configs.iter().copied().cloned());
    for (field, ids) in configs
        .iter_mut()
        .filter_map(|it| it.fields.as_object_mut())
        .flatten()
    {
        if let Some(ids) = ids.as_array_mut().filter(|_| is_a_list(field)) {
            ids.retain(|id| controls.iter().any(|it| it.name.id() == text(id)));
        }
    }
    (controls, configs)
}

/// The request that gives a resource in the copy the `desired` settings, or `None` if it has them.
pub fn configure(
    kind: &Kind,
    name: &ResourceName,
    desired: &Value,
    existing: Option<&Value>,
) -> Option<Request> {
    let body = kind.writable(desired);
    let Some(existing) = existing.map(|existing| kind.writable(existing)) else {
        return kind.create_request(&name.parent(), Some(name), body);
    };
    let mut paths = BTreeSet::from_iter(mask_paths(kind, &body));
    paths.extend(mask_paths(kind, &existing));
    // What deop doesn't know of Google's own serving config is not its to clear.
    paths.retain(|path| {
        body.get(&path[0]).is_some()
            || kind.spec().member(&path[0]).is_some()
            || kind == kinds::assistants()
    });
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
