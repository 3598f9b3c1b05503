//! The client for Google's APIs. It sends the requests that `model::resource` describes, and decides nothing about
//! objects.
//!
//! Start with `transport.rs`, where [`Client`] sends one request with a token (`auth`, `login`) and within the rate
//! limits (`limit`). On top of that, `resources` reads resources and lists, `inventory` and `scan` read whole projects,
//! `answers` asks an app questions, and `audit` reads the audit log.

pub mod answers;
pub mod audit;
mod auth;
#[cfg(test)]
mod auth_tests;
mod batches;
mod fence;
pub mod inventory;
mod limit;
mod login;
mod resources;
pub mod scan;
pub mod stream;
mod transport;

pub use crate::model::api::access::Identity;
pub use crate::model::resource::error::Error;
pub use fence::Fence;
pub use limit::CallPriority;
pub use transport::{Client, Google, Meter, Network, RetryPolicy, Settings};
