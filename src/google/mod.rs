//! The client for Google's APIs: credentials and transport. It knows no kind.

pub mod answers;
pub mod audit;
mod auth;
#[cfg(test)]
mod auth_tests;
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
