//! How a kind's resources are made, changed, deleted and listed, and the request for each.

#![cfg_attr(
    not(test),
    expect(
        dead_code,
        reason = "Google has resources that need these, and no kind is one yet"
    )
)]

use reqwest::Method;
use serde_json::Value;

use super::kind::Kind;
use super::name::ResourceName;
use super::request::{Listing, Request};

#[derive(Clone, Copy, Debug)]
pub struct Methods {
    pub create: Create,
    pub update: Update,
    pub delete: Delete,
    pub list: List,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Create {
    /// A POST to the collection, with the id in this query parameter unless Google picks it.
    Post { id_parameter: Option<&'static str> },
    /// A PATCH of the name that it will have.
    Upsert,
    /// A custom method of the location, with the parent's id in this query parameter.
    Verb {
        verb: &'static str,
        id_parameter: &'static str,
    },
    /// Google makes it along with its parent.
    Preexisting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// A PATCH of the paths in an update mask.
    Masked,
    /// A PATCH with no mask, which replaces the whole resource.
    Replace,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delete {
    Itself {
        query: &'static [(&'static str, &'static str)],
    },
    /// It goes by deleting its parent, which holds nothing else.
    ViaParent,
    /// Google has no way to delete it.
    Abandon,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum List {
    Paged,
    /// It comes in one reply, and takes no page size.
    Whole,
    Never,
}

impl Methods {
    /// What most collections have.
    pub const fn standard(id_parameter: Option<&'static str>) -> Self {
        Self {
            create: Create::Post { id_parameter },
            update: Update::Masked,
            delete: Delete::Itself { query: &[] },
            list: List::Paged,
        }
    }
}

impl Kind {
    fn request(&self, method: Method, name: &ResourceName, suffix: &str) -> Request {
        Request::new(method, self.address.service, name, suffix)
    }

    pub fn get_request(&self, name: &ResourceName) -> Request {
        Request::get(self.address.service, name)
    }

    /// `name` is `None` where Google picks it.
    pub fn create_request(
        &self,
        parent: &ResourceName,
        name: Option<&ResourceName>,
        body: Value,
    ) -> Option<Request> {
        let request = match self.methods.create {
            Create::Post { id_parameter } => {
                let post = self.request(Method::POST, parent, &format!("/{}", self.address.path));
                match id_parameter.zip(name) {
                    Some((parameter, name)) => post.with_parameter(parameter, name.id()),
                    None => post,
                }
            }
            Create::Upsert => self.request(Method::PATCH, name?, ""),
            Create::Verb { verb, id_parameter } => self
                .request(
                    Method::POST,
                    &parent.ancestor("locations")?,
                    &format!(":{verb}"),
                )
                .with_parameter(id_parameter, parent.id()),
            Create::Preexisting => return None,
        };
        Some(request.with_body(body))
    }

    pub fn update_request(&self, name: &ResourceName, mask: &[String], body: Value) -> Request {
        let patch = self.request(Method::PATCH, name, "").with_body(body);
        match self.methods.update {
            Update::Masked => patch.with_parameter("updateMask", &mask.join(",")),
            Update::Replace | Update::Never => patch,
        }
    }

    pub fn delete_request(&self, name: &ResourceName) -> Option<Request> {
        match self.methods.delete {
            Delete::Itself { query } => {
                let delete = self.request(Method::DELETE, name, "");
                Some(query.iter().fold(delete, |request, (name, value)| {
                    request.with_parameter(name, value)
                }))
            }
            Delete::ViaParent => Some(self.request(Method::DELETE, &name.parent(), "")),
            Delete::Abandon => None,
        }
    }

    pub fn listing(&self, parent: &ResourceName) -> Option<Listing> {
        let first_page = self.request(Method::GET, parent, &format!("/{}", self.address.path));
        let field = self.address.collection();
        match self.methods.list {
            List::Paged => Some(Listing::paged(first_page, field)),
            List::Whole => Some(Listing { first_page, field }),
            List::Never => None,
        }
    }
}
