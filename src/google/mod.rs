//! The client for Google's APIs.

mod auth;
#[cfg(test)]
mod auth_tests;
mod iam;
mod limit;
mod resources;
pub mod stream;
mod tokens;
mod transport;

pub use crate::resource::error::Error;
pub use limit::Fence;
pub use resources::{Progress, Written};
pub use transport::{Call, Caller, Google, Identity, Meter, Patience, Settings};
