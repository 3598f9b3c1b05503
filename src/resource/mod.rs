//! Google's side as data: where a resource is, and which requests reach it.

pub mod error;
pub mod kind;
pub mod name;
pub mod projects;
