//! Google's side as data: where a resource is, and which requests reach it. Nothing here does I/O.

pub mod address;
mod advice;
pub mod documents;
pub mod error;
pub mod grant;
pub mod health;
pub mod kind;
pub mod live;
pub mod members;
pub mod methods;
pub mod name;
pub mod policy;
pub mod projects;
pub mod provision;
pub mod redact;
pub mod request;
pub mod seats;
pub mod service;

pub use address::{Address, Naming, Parent};
pub use error::{Code, Error};
pub use grant::Grant;
pub use health::{Health, Readiness};
pub use kind::{Answers, Holds, Implied, Kind};
pub use live::{Live, WriteProgress};
pub use members::{MemberChange, Members};
pub use methods::{Create, Delete, List, Methods, Read, Update};
pub use name::{BadName, ResourceName};
pub use projects::Projects;
pub use request::{Listing, Request};
pub use service::Service;
