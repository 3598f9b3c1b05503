//! What Google answers: a resource, or an operation that will lead to one.

use serde_json::Value;

use super::request::StandIn;
use super::{Error, Request, ResourceName, policy};
use super::{Read, provision, seats};

/// A resource as Google returned it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Live {
    /// As Google spells it, which is mostly with the project's number.
    pub name: ResourceName,
    pub fields: Value,
}

impl Live {
    pub fn new(fields: Value) -> Result<Self, Error> {
        let name = ResourceName::of(&fields)
            .map_err(|error| Error::Unanswered(format!("the reply has no usable name: {error}")))?;
        Ok(Self { name, fields })
    }

    /// The resource that a read was about.
    pub fn read(request: &Request, mut reply: Value) -> Result<Self, Error> {
        let Some(StandIn { name, read, role }) = &request.stands_for else {
            return Self::new(reply);
        };
        match (read, role.as_deref()) {
            (Read::Policy, Some(role)) => return Ok(policy::binding(name, role, reply)),
            (Read::Seats, config) => return Ok(seats::assignment(name, config, &reply)),
            (Read::Project, _) => return provision::resource(name, reply),
            _ => {}
        }
        let name = name.rebased(&Self::new(reply.clone())?.name);
        reply["name"] = name.to_string().into();
        Ok(Self {
            name,
            fields: reply,
        })
    }

    pub fn create_time(&self) -> Option<&str> {
        self.fields["createTime"].as_str()
    }
}

/// The progress of a write, according to its reply or to a poll of its operation.
#[derive(Debug, PartialEq)]
pub enum WriteProgress {
    Running(ResourceName),
    /// With the resource's name, if the reply has it.
    Done(Option<ResourceName>),
    Failed(Error),
}

impl WriteProgress {
    pub fn of(reply: &Value) -> Self {
        let name = ResourceName::of(reply).ok();
        // A finished operation may come without a name.
        let is_operation = match &name {
            Some(name) => name.is_operation(),
            None => reply["done"] == true,
        };
        match (name, reply.get("error")) {
            (name, _) if !is_operation => Self::Done(name),
            (_, Some(error)) => Self::Failed(Error::from_status(error)),
            (Some(operation), None) if reply["done"] != true => Self::Running(operation),
            _ => Self::Done(ResourceName::of(&reply["response"]).ok()),
        }
    }
}
