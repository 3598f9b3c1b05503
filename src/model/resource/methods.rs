//! How a kind's resources are made, changed, deleted and listed, and the request for each.

use http::Method;
use serde_json::Value;

use super::request::StandIn;
use super::{Kind, Listing, Live, Request, ResourceName, policy};
use super::{MemberChange, provision, seats};
use crate::model::json::entries;
use crate::model::schema::FieldRules;
use crate::model::schema::field_schema::FREE;

#[derive(Clone, Copy, Debug)]
pub struct Methods {
    pub read: Read,
    pub create: Create,
    pub update: Update,
    pub delete: Delete,
    pub list: List,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Read {
    Get,
    /// A GET that Google may answer under another name.
    Aliased,
    /// There is no GET.
    FromList,
    /// It is one role's members in the parent's IAM policy.
    Policy,
    /// It is one subscription's users in the list of a user store.
    Seats,
    /// It is the project, as Discovery Engine sees it.
    Project,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Create {
    /// A POST to the collection, with the id in this query parameter unless Google picks it.
    Post { id_parameter: Option<&'static str> },
    /// A PATCH of the name that it will have.
    Upsert,
    /// A custom method of the location, with any id in this query parameter.
    Verb {
        verb: &'static str,
        id_parameter: Option<&'static str>,
    },
    /// Google makes it along with its parent.
    Preexisting,
    /// Nothing is created. The spec is a request that imports documents into the resource.
    Import,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// A PATCH of the paths in an update mask.
    Masked,
    /// A PATCH with no mask, which replaces the whole resource.
    Replace,
    /// A write of the parent's whole IAM policy.
    Policy,
    /// Batches that name only the users who gain or lose a seat.
    Seats,
    /// A report that a version of the terms is accepted.
    Consent,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delete {
    Itself {
        query: &'static [(&'static str, &'static str)],
    },
    /// It goes by deleting its parent, which holds nothing else.
    ViaParent,
    /// It is only a part of an IAM policy or a user store, so an update removes what the object has added.
    Clear,
    /// Google has no way to delete it.
    Abandon,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum List {
    Paged,
    /// It comes in one reply, and takes no page size.
    Whole,
    /// Each resource is this member of an entry in another list.
    Inside {
        path: &'static str,
        field: &'static str,
        member: &'static str,
    },
    Never,
}

impl Methods {
    /// For a resource that Google creates and deletes along with its parent.
    pub const AUTOMATIC: Self = Self {
        read: Read::Get,
        create: Create::Preexisting,
        update: Update::Masked,
        delete: Delete::Abandon,
        list: List::Never,
    };

    /// What most collections have.
    pub const fn standard(id_parameter: Option<&'static str>) -> Self {
        Self {
            read: Read::Get,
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

    /// The read of an object's own resource; `None` if it must be looked for in a list.
    pub fn read_request(&self, name: &ResourceName, role: Option<&str>) -> Option<Request> {
        let request = match self.methods.read {
            Read::Get => return Some(self.get_request(name)),
            Read::FromList => return None,
            Read::Aliased => self.get_request(name),
            Read::Policy => policy::read_request(&name.parent()),
            Read::Seats => seats::read_request(&name.parent()),
            Read::Project => provision::read_request(name.project()),
        };
        let stand_in = StandIn {
            name: name.clone(),
            read: self.methods.read,
            role: role.map(String::from),
        };
        Some(Request {
            stands_for: Some(stand_in),
            ..request
        })
    }

    /// The rules of a top-level field.
    pub fn rules(&self, field: &str) -> &FieldRules {
        &self.spec().member(field).unwrap_or(&FREE).rules
    }

    /// What a write of this top-level field costs. An update with no mask writes all the others along with it.
    pub fn cost_of(&self, field: &str) -> Option<&str> {
        let fields = self.spec().properties.iter();
        let mut written =
            fields.filter(|(name, _)| *name == field || self.methods.update == Update::Replace);
        written.find_map(|(_, schema)| schema.rules.costs.as_deref())
    }

    /// A resource without the fields that only Google sets.
    pub fn writable(&self, resource: &Value) -> Value {
        let fields = entries(resource).filter(|(field, _)| !self.is_output_only(field));
        fields
            .map(|(field, value)| (field.clone(), value.clone()))
            .collect()
    }

    /// Fills in what a create sends for the fields that are left out.
    pub fn add_create_defaults(&self, body: &mut Value) {
        for (name, schema) in &self.spec().properties {
            if let (Some(value), None) = (&schema.rules.on_create, body.get(name)) {
                body[name] = value.clone();
            }
        }
    }

    /// Adds a body to a request, and moves the fields that belong in the query there.
    fn with_body_and_query(&self, mut request: Request, mut body: Value) -> Request {
        if let Value::Object(fields) = &mut body {
            fields.retain(|field, value| {
                if self.rules(field).in_query {
                    let text = value
                        .as_str()
                        .map_or_else(|| value.to_string(), String::from);
                    request.query.push((field.clone(), text));
                }
                !self.rules(field).in_query
            });
        }
        request.with_body(body)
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
            Create::Verb { verb, id_parameter } => {
                let post = self.request(Method::POST, parent, &format!(":{verb}"));
                match id_parameter {
                    Some(parameter) => post.with_parameter(parameter, self.address.id_of(name?)?),
                    None => post,
                }
            }
            Create::Import => self.request(Method::POST, name?, "/documents:import"),
            Create::Preexisting => return None,
        };
        Some(self.with_body_and_query(request, body))
    }

    /// `body` has the new values at the paths of `mask`. A field that has its own method must be the only path.
    pub fn update_request(
        &self,
        live: &Live,
        mask: &[String],
        mut body: Value,
        members: &MemberChange,
    ) -> Request {
        if let [field] = mask
            && self.rules(field).own_method
        {
            return self
                .request(Method::PATCH, &live.name, &format!("/{field}"))
                .with_body(body[field].take());
        }
        let patch = self.request(Method::PATCH, &live.name, "");
        match self.methods.update {
            Update::Policy => policy::write_request(live, &body["members"]),
            Update::Seats => seats::write_request(live, members),
            Update::Consent => provision::consent_request(live, &body["dataUseTermsVersion"]),
            Update::Replace | Update::Never => self.with_body_and_query(patch, body),
            Update::Masked => {
                let mut paths = Vec::new();
                for path in mask {
                    let rules = self.rules(path);
                    if rules.never_absent && body[path].is_null() {
                        body[path] = serde_json::json!({});
                    }
                    paths.extend(rules.masked_as.iter().map(String::as_str));
                    paths.extend(rules.masked_as.is_empty().then_some(path.as_str()));
                }
                patch
                    .with_parameter("updateMask", &paths.join(","))
                    .with_body(body)
            }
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
            Delete::Clear | Delete::Abandon => None,
        }
    }

    /// The list that answers this read, and those of its siblings.
    pub fn listing_in_place_of(&self, read: &Request) -> Option<Listing> {
        let name = read.subject().filter(|name| {
            self.is_listed_whole && name.collection() == self.address.collection()
        })?;
        let mut listing = self.listing(&self.address.parent_of(&name))?;
        listing.first_page.query = vec![("pageSize".into(), "1000".into())];
        Some(listing)
    }

    pub fn listing(&self, parent: &ResourceName) -> Option<Listing> {
        let first_page = self.request(Method::GET, parent, &format!("/{}", self.address.path));
        let field = self.address.collection();
        match self.methods.list {
            List::Paged => Some(Listing::paged(first_page, field)),
            List::Whole => Some(Listing {
                first_page,
                field,
                member: None,
            }),
            List::Inside {
                path,
                field,
                member,
            } => {
                let first_page = self.request(Method::GET, parent, &format!("/{path}"));
                Some(Listing {
                    first_page,
                    field,
                    member: Some(member),
                })
            }
            List::Never => None,
        }
    }
}
