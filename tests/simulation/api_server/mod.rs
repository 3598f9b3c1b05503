//! A stand-in for the API server: versions, generations, finalizers, the status subresource, patches and watches.
//!
//! It has no RBAC, garbage collector, field managers, pages or size limit, and an apply replaces the whole spec.
//! A test that depends on any of those belongs in `tests/e2e`.

mod admission;
mod target;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use tokio::sync::mpsc;

use super::clock::now;
use super::{API_VERSION, Value, items, json, text};
use crate::model::kinds;
pub use target::Target;

/// The plural, the namespace and the name.
type Key = (String, String, String);
/// An HTTP status and its message.
type Refusal = (u16, String);

#[derive(Default)]
pub struct ApiServer {
    objects: BTreeMap<Key, Arc<Value>>,
    /// The `resourceVersion` of each change is its position, from 1.
    changes: Vec<Change>,
    watches: Vec<(Target, mpsc::UnboundedSender<Change>)>,
    pub watch_delay: Duration,
    /// A field of the spec, as for a watch that was opened under an older CRD.
    pub hidden_from_watches: Option<&'static str>,
    /// No watch can resume from an earlier version.
    pub oldest_version: usize,
}

#[derive(Clone)]
pub struct Change {
    key: Key,
    pub r#type: &'static str,
    pub object: Arc<Value>,
    /// When watches show it.
    pub due: Timestamp,
}

impl ApiServer {
    pub fn call(&mut self, method: &str, target: &Target, body: Value) -> (u16, Value) {
        let result = match (method, &*target.plural, &*target.name) {
            ("GET", "", _) => Ok(discovery()),
            ("GET", _, "") => Ok(self.list(target)),
            _ => self
                .call_on_object(method, target, body)
                .map(|it| target.shown(&it)),
        };
        match result {
            Ok(reply) => (200, reply),
            Err((code, message)) => {
                let reason = match (code, method) {
                    (404, _) => "NotFound",
                    (409, "POST") => "AlreadyExists",
                    (409, _) => "Conflict",
                    _ => "Invalid",
                };
                let status = json!({"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message});
                (code, status)
            }
        }
    }

    pub fn watch(&mut self, target: Target) -> mpsc::UnboundedReceiver<Change> {
        assert!(
            !target.query.contains_key("labelSelector"),
            "watches take no selector here"
        );
        let (sender, receiver) = mpsc::unbounded_channel();
        let missed = &self.changes[target.query["resourceVersion"].parse().unwrap()..];
        for change in missed.iter().filter(|change| target.covers(&change.key)) {
            sender.send(change.clone()).unwrap();
        }
        self.watches.push((target, sender));
        receiver
    }

    /// Ends every watch and forgets the changes so far, as a restart does.
    pub fn compact(&mut self) {
        self.watches.clear();
        self.oldest_version = self.changes.len();
    }

    fn list(&self, target: &Target) -> Value {
        let objects = self.objects.iter();
        let found = objects.filter(|(key, object)| target.covers(key) && target.selects(object));
        let mut list = json!({"metadata": {"resourceVersion": self.changes.len().to_string()}});
        list["items"] = found.map(|(_, object)| target.shown(object)).collect();
        list
    }

    fn call_on_object(
        &mut self,
        method: &str,
        target: &Target,
        body: Value,
    ) -> Result<Arc<Value>, Refusal> {
        let name = if method == "POST" {
            text(&body["metadata"]["name"])
        } else {
            &target.name
        };
        let key = (
            target.plural.clone(),
            target.namespace.clone(),
            name.to_owned(),
        );
        let old = match (method, self.objects.get(&key).cloned()) {
            ("POST" | "APPLY", None) => return self.create(key, body),
            ("POST", Some(_)) => return Err((409, format!("{name} already exists"))),
            (_, None) => return Err((404, format!("{name} not found"))),
            (_, Some(old)) => old,
        };
        let new = match method {
            "GET" => return Ok(old),
            "DELETE" => return Ok(self.delete(key, old)),
            _ => edited(&old, method, body)?,
        };
        self.update(key, old, new, target.is_status)
    }

    fn create(&mut self, key: Key, mut object: Value) -> Result<Arc<Value>, Refusal> {
        object.as_object_mut().unwrap().shift_remove("status");
        let metadata = &mut object["metadata"];
        metadata["uid"] = json!(format!(
            "00000000-0000-4000-8000-{:012x}",
            fastrand::u64(..1 << 48)
        ));
        metadata["creationTimestamp"] = json!(format!("{:.0}", now()));
        metadata["generation"] = json!(1);
        if !key.1.is_empty() {
            metadata["namespace"] = json!(key.1);
        }
        admission::admit(&key.0, &mut object, None)?;
        Ok(self.commit(key, "ADDED", object))
    }

    fn update(
        &mut self,
        key: Key,
        old: Arc<Value>,
        mut asked: Value,
        is_status: bool,
    ) -> Result<Arc<Value>, Refusal> {
        if asked["metadata"]["resourceVersion"] != old["metadata"]["resourceVersion"] {
            return Err((409, "the object has been modified".into()));
        }
        let (mut new, status) = match is_status {
            true => (Value::clone(&old), asked["status"].take()),
            false => (asked, old["status"].clone()),
        };
        new["status"] = status;
        admission::admit(&key.0, &mut new, Some(&old))?;
        if new == *old {
            return Ok(old);
        }
        if is_deleting(&old) {
            if finalizers(&new)
                .iter()
                .any(|it| !finalizers(&old).contains(it))
            {
                return Err((422, "a deleted object takes no new finalizer".into()));
            }
            if finalizers(&new).is_empty() {
                self.commit(key, "DELETED", Value::clone(&old));
                return Ok(new.into());
            }
        }
        if new["spec"] != old["spec"] {
            next_generation(&mut new);
        }
        Ok(self.commit(key, "MODIFIED", new))
    }

    fn delete(&mut self, key: Key, old: Arc<Value>) -> Arc<Value> {
        let mut object = Value::clone(&old);
        if finalizers(&old).is_empty() {
            return self.commit(key, "DELETED", object);
        }
        if is_deleting(&old) {
            return old;
        }
        object["metadata"]["deletionTimestamp"] = json!(format!("{:.0}", now()));
        next_generation(&mut object);
        self.commit(key, "MODIFIED", object)
    }

    fn commit(&mut self, key: Key, r#type: &'static str, mut object: Value) -> Arc<Value> {
        object["metadata"]["resourceVersion"] = json!((self.changes.len() + 1).to_string());
        // The API server keeps no order of keys, and shows them sorted.
        object.sort_all_objects();
        let object = Arc::new(object);
        match r#type {
            "DELETED" => self.objects.remove(&key),
            _ => self.objects.insert(key.clone(), object.clone()),
        };
        let mut shown = object.clone();
        if let Some(field) = self.hidden_from_watches {
            let hidden = json!({"spec": {field: null}});
            json_patch::merge(Arc::make_mut(&mut shown), &hidden);
        }
        let change = Change {
            key,
            r#type,
            object: shown,
            due: now() + self.watch_delay,
        };
        self.watches.retain(|(target, sender)| {
            !target.covers(&change.key) || sender.send(change.clone()).is_ok()
        });
        self.changes.push(change);
        object
    }
}

fn edited(old: &Value, method: &str, mut body: Value) -> Result<Value, Refusal> {
    let mut new = old.clone();
    match method {
        "PUT" => new = body,
        "PATCH" => json_patch::merge(&mut new, &body),
        "JSONPATCH" => {
            // Kubernetes lets a test for null pass where there is no value.
            new["status"] = old["status"].clone();
            let patch: json_patch::Patch = serde_json::from_value(body).unwrap();
            json_patch::patch(&mut new, &patch).map_err(|error| (422, error.to_string()))?;
        }
        "APPLY" => {
            json_patch::merge(&mut new["metadata"], &body["metadata"]);
            body["metadata"] = new["metadata"].take();
            new = body;
        }
        _ => panic!("the stand-in has no method {method}"),
    }
    Ok(new)
}

fn discovery() -> Value {
    let resources = kinds::definitions().map(|it| {
        let verbs = ["create", "delete", "get", "list", "patch", "update", "watch"];
        json!({"name": it.plural, "singularName": "", "kind": it.name, "namespaced": !it.cluster_scoped, "verbs": verbs})
    });
    json!({"groupVersion": API_VERSION, "resources": resources.collect::<Value>()})
}

fn finalizers(object: &Value) -> &[Value] {
    items(&object["metadata"]["finalizers"])
}

fn is_deleting(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn next_generation(object: &mut Value) {
    let generation = &mut object["metadata"]["generation"];
    *generation = json!(generation.as_u64().unwrap() + 1);
}
