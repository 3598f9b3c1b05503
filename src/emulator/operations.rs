//! Long-running operations. Their effect shows only when they are done.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::collections::{Collection, PLAIN};
use super::error::Refusal;
use super::{Answered, Reply, World};

#[derive(Default)]
pub struct Operations {
    running: Vec<Running>,
    records: HashMap<String, Value>,
    /// The error in which a fault makes the next operation end.
    pub next_failure: Option<Value>,
}

struct Running {
    operation: String,
    due: Instant,
    collection: &'static Collection,
    name: String,
    effect: Effect,
}

pub enum Effect {
    Create(Value),
    /// The body, and the paths of the mask.
    Patch(Value, Vec<String>),
    Delete,
    Replace(Value),
    /// An agent's deployment or a connector's setup ends in this state.
    Reach(&'static str),
    /// Nothing happens, and the operation ends in this error.
    Fail(Value),
    /// The work of a custom method, and the body of its request.
    Job(Job, Value),
}

/// Takes a name and a request's body, and returns what the finished operation says.
pub type Job = fn(&mut World, &str, &Value) -> Value;

impl World {
    pub(super) fn is_being_created(&self, name: &str) -> bool {
        self.operations
            .running
            .iter()
            .any(|running| running.name == name && matches!(running.effect, Effect::Create(_)))
    }

    pub(super) fn is_being_worked_on(&self, name: &str) -> bool {
        let mut running = self.operations.running.iter();
        running.any(|running| running.name == name && matches!(running.effect, Effect::Job(..)))
    }

    pub(super) fn start_job(
        &mut self,
        operation: String,
        name: &str,
        job: Job,
        body: Value,
    ) -> Reply {
        let record = json!({"name": operation});
        self.operations.records.insert(operation.clone(), record);
        let (millis, effect) = (self.settings.operation_ms, Effect::Job(job, body));
        self.after(millis, operation.clone(), &PLAIN, name, effect);
        self.finish_operations();
        Reply::Json(self.operation(&operation).unwrap_or_default(), None)
    }

    pub(super) fn after(
        &mut self,
        millis: u64,
        operation: String,
        collection: &'static Collection,
        name: &str,
        effect: Effect,
    ) {
        // Operations on one resource finish in the order that they began.
        let earlier = self
            .operations
            .running
            .iter()
            .filter(|running| running.name == name)
            .map(|running| running.due);
        let due = earlier.fold(Instant::now() + Duration::from_millis(millis), Instant::max);
        self.operations.running.push(Running {
            operation,
            due,
            collection,
            name: name.into(),
            effect,
        });
    }

    pub(super) fn start(
        &mut self,
        collection: &'static Collection,
        name: &str,
        effect: Effect,
        version: &str,
    ) -> Reply {
        let (id, is_vertex) = (self.next_id(), collection.message == "ReasoningEngine");
        let operation = if is_vertex {
            format!("{name}/operations/{id}")
        } else if collection.message == "TargetSite" {
            let sites = name.rsplit_once('/').map_or("", |(sites, _)| sites);
            format!("{sites}/operations/{id}")
        } else {
            let verb = match effect {
                Effect::Delete => "delete",
                Effect::Replace(_) => "update",
                _ => "create",
            };
            let depth = if collection.parents == ["locations"] {
                4
            } else {
                6
            };
            let scope: Vec<_> = name.split('/').take(depth).collect();
            format!(
                "{}/operations/{verb}-{}-{id}",
                scope.join("/"),
                collection.message.to_lowercase()
            )
        };
        let api = if is_vertex {
            "aiplatform"
        } else {
            "discoveryengine"
        };
        let type_url = format!(
            "type.googleapis.com/google.cloud.{api}.{version}.{}",
            collection.message
        );
        self.operations.records.insert(
            operation.clone(),
            json!({"name": operation, "response": {"@type": type_url}}),
        );
        let failure = self.operations.next_failure.take();
        let effect = failure.map_or(effect, Effect::Fail);
        self.after(
            self.settings.operation_ms,
            operation.clone(),
            collection,
            name,
            effect,
        );
        let must_be_polled = is_vertex || ["Schema", "CmekConfig"].contains(&collection.message);
        if !must_be_polled {
            self.finish_operations();
        }
        let mut reply = self.operation(&operation).unwrap_or_default();
        if reply["done"] == true && collection.parents == ["siteSearchEngine"] {
            super::mask::apply(&mut reply, &Value::Null, "name");
        }
        Reply::Json(reply, Some(collection.message))
    }

    pub(super) fn finish_operations(&mut self) {
        let due: Vec<_> = self
            .operations
            .running
            .extract_if(.., |running| running.due <= Instant::now())
            .collect();
        for Running {
            operation,
            collection,
            name,
            effect,
            ..
        } in due
        {
            let mut response = None;
            match effect {
                Effect::Patch(body, paths) => {
                    if let Some(mut resource) = self.resources.get(&name).cloned() {
                        paths
                            .iter()
                            .for_each(|path| super::mask::apply(&mut resource, &body, path));
                        response = Some(resource.clone());
                        self.store(collection, &name, resource);
                    }
                }
                Effect::Replace(_)
                    if collection.message != "CmekConfig"
                        && !self.resources.contains_key(&name)
                        && self.automatic(&name).is_none() => {}
                Effect::Create(resource) | Effect::Replace(resource) => {
                    response = Some(self.shown(collection, &resource, "v1alpha"));
                    self.store(collection, &name, resource);
                }
                Effect::Delete => {
                    self.erase(collection, &name);
                    // A second delete must not strike a later resource of the same name.
                    self.operations
                        .running
                        .iter_mut()
                        .filter(|running| running.name == name)
                        .for_each(|running| running.name.clear());
                }
                Effect::Fail(error) => {
                    let record = self.operations.records.entry(operation.clone());
                    record.or_default()["error"] = error;
                }
                Effect::Job(job, body) => {
                    let mut record = job(self, &name, &body);
                    (record["name"], record["done"]) = (json!(operation), json!(true));
                    self.operations.records.insert(operation, record);
                    continue;
                }
                Effect::Reach(state) => drop(
                    self.resources
                        .entry(name)
                        .and_modify(|resource| resource["state"] = json!(state)),
                ),
            }
            let Some(Value::Object(record)) = self.operations.records.get_mut(&operation) else {
                continue;
            };
            record.insert("done".into(), json!(true));
            match (response, record.get_mut("response")) {
                (Some(Value::Object(resource)), Some(Value::Object(typed))) => {
                    typed.extend(resource)
                }
                _ => drop(record.shift_remove("response")),
            }
        }
    }

    fn operation(&self, name: &str) -> Option<Value> {
        self.operations.records.get(name).map(|record| {
            if record["done"] == true {
                record.clone()
            } else {
                json!({"name": name})
            }
        })
    }

    pub(super) fn poll(&self, name: &str) -> Answered {
        let operation = self
            .operation(name)
            .filter(|_| self.settings.operations_pollable);
        operation
            .map(|operation| Reply::Json(operation, None))
            .ok_or_else(|| Refusal::missing("Operation", name))
    }
}
