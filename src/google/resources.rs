//! The standard methods, paging and long-running operations.

use std::collections::HashSet;
use std::time::Duration;

use reqwest::Method;
use serde_json::Value;

use super::Error;
use super::transport::{Call, Caller};
use crate::json::text;
use crate::resource::kind::{Kind, Naming};
use crate::resource::name::{ResourceName, Service};

/// What a create or delete came back with.
pub enum Written {
    /// The resource, if the reply has it.
    Done(Value),
    Running(ResourceName),
}

pub enum Progress {
    Running,
    Done(Value),
    Failed(Error),
    /// Google has forgotten the operation; only a read of the resource can tell its result.
    Unknown,
}

fn operation_result(mut operation: Value) -> Progress {
    match operation.get("error") {
        Some(error) => Progress::Failed(Error::from_status(error)),
        None if operation["done"] == true => Progress::Done(operation["response"].take()),
        None => Progress::Running,
    }
}

fn written(reply: Value) -> Result<Written, Error> {
    let Some(operation) = ResourceName::of(&reply)
        .ok()
        .filter(|name| name.collection() == "operations")
    else {
        return Ok(Written::Done(reply));
    };
    match operation_result(reply) {
        Progress::Failed(error) => Err(error),
        Progress::Done(resource) => Ok(Written::Done(resource)),
        Progress::Running | Progress::Unknown => Ok(Written::Running(operation)),
    }
}

fn or_absent<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.is("NOT_FOUND") => Ok(None),
        other => other.map(Some),
    }
}

impl Caller {
    /// Checks that a reply is a resource, and learns the project's number from it.
    fn named(&self, asked: &ResourceName, resource: Value) -> Result<Value, Error> {
        let name = ResourceName::of(&resource)
            .map_err(|error| Error::Unanswered(format!("the reply has no usable name: {error}")))?;
        self.google.learn(asked.project(), name.project());
        Ok(resource)
    }

    pub async fn get(&self, service: Service, name: &ResourceName) -> Result<Option<Value>, Error> {
        let reply = or_absent(self.json(&Call::to(Method::GET, service, name, "")).await)?;
        reply.map(|resource| self.named(name, resource)).transpose()
    }

    /// Everything under a parent; nothing if the parent doesn't exist.
    pub async fn list(
        &self,
        service: Service,
        parent: &ResourceName,
        collection: &str,
    ) -> Result<Vec<Value>, Error> {
        Ok(or_absent(
            self.list_up_to(usize::MAX, service, parent, collection, &[])
                .await,
        )?
        .unwrap_or_default())
    }

    pub async fn list_up_to(
        &self,
        limit: usize,
        service: Service,
        parent: &ResourceName,
        collection: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<Value>, Error> {
        let (mut all, mut token, mut seen) = (Vec::new(), String::new(), HashSet::new());
        loop {
            let mut call = Call {
                query: query.to_vec(),
                ..Call::to(Method::GET, service, parent, &format!("/{collection}"))
            };
            // Engines come in one page. Fifty is the most that every other list accepts.
            call.query
                .extend((collection != "engines").then_some(("pageSize", "50")));
            call.query
                .extend((!token.is_empty()).then_some(("pageToken", token.as_str())));
            let mut page = self.json(&call).await?;
            if let Value::Array(resources) = page[collection].take() {
                for resource in resources {
                    all.push(self.named(parent, resource)?);
                }
            }
            token = text(&page["nextPageToken"]).into();
            if token.is_empty() || all.len() >= limit {
                all.truncate(limit);
                return Ok(all);
            }
            if !seen.insert(token.clone()) {
                return Err(Error::Unanswered(format!(
                    "the list of {collection} repeats a page"
                )));
            }
        }
    }

    pub async fn create(
        &self,
        kind: &Kind,
        parent: &ResourceName,
        id: Option<&str>,
        body: &Value,
    ) -> Result<Written, Error> {
        let mut call = Call {
            body: Some(body),
            ..Call::to(
                Method::POST,
                kind.service,
                parent,
                &format!("/{}", kind.collection),
            )
        };
        if let (Naming::Chosen { parameter }, Some(id)) = (kind.naming, id) {
            call.query.push((parameter, id));
        }
        written(self.json(&call).await?)
    }

    pub async fn patch(
        &self,
        kind: &Kind,
        name: &ResourceName,
        mask: &[String],
        body: &Value,
    ) -> Result<Written, Error> {
        let mask = mask.join(",");
        let call = Call {
            body: Some(body),
            query: vec![("updateMask", &mask)],
            ..Call::to(Method::PATCH, kind.service, name, "")
        };
        written(self.json(&call).await?)
    }

    pub async fn delete(&self, kind: &Kind, name: &ResourceName) -> Result<Written, Error> {
        let call = Call {
            query: kind.delete_query.to_vec(),
            ..Call::to(Method::DELETE, kind.service, name, "")
        };
        written(or_absent(self.json(&call).await)?.unwrap_or_default())
    }

    pub async fn poll(
        &self,
        service: Service,
        operation: &ResourceName,
    ) -> Result<Progress, Error> {
        let reply = or_absent(
            self.json(&Call::to(Method::GET, service, operation, ""))
                .await,
        )?;
        Ok(reply.map_or(Progress::Unknown, operation_result))
    }

    /// Takes one write from the kind's per-minute quota, or says how long until there is one.
    pub async fn reserve_write(&self, kind: &Kind, place: &ResourceName) -> Result<(), Duration> {
        let Some(per_minute) = kind.writes_per_minute else {
            return Ok(());
        };
        self.google
            .limits
            .take(
                &format!("{}/{}/{}", kind.name, place.project(), place.location()),
                per_minute,
            )
            .await
    }
}
