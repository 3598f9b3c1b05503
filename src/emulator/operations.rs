//! Long-running operations. Their effect shows only when they are done.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::collections::Collection;
use super::error::Refusal;
use super::{Answered, Reply, World};

#[derive(Default)]
pub struct Operations {
    running: Vec<Running>,
    records: HashMap<String, Value>,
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
    /// An agent's deployment ends.
    Enable,
}

impl World {
    pub(super) fn is_being_created(&self, name: &str) -> bool {
        self.operations
            .running
            .iter()
            .any(|running| running.name == name && matches!(running.effect, Effect::Create(_)))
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
        } else {
            let verb = if matches!(effect, Effect::Delete) {
                "delete"
            } else {
                "create"
            };
            let scope: Vec<_> = name.split('/').take(6).collect();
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
        self.after(
            self.settings.operation_ms,
            operation.clone(),
            collection,
            name,
            effect,
        );
        if !is_vertex {
            self.finish_operations();
        }
        Reply::Json(
            self.operation(&operation).unwrap_or_default(),
            Some(collection.message),
        )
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
                Effect::Create(resource) => {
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
                Effect::Enable => drop(
                    self.resources
                        .entry(name)
                        .and_modify(|agent| agent["state"] = json!("ENABLED")),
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
