//! Google's side as data: where a resource is, and which requests reach it. Nothing here does I/O.

pub mod address;
mod advice;
pub mod error;
pub mod grant;
pub mod health;
pub mod kind;
pub mod live;
pub mod methods;
pub mod name;
pub mod policy;
pub mod projects;
pub mod redact;
pub mod request;
pub mod service;
