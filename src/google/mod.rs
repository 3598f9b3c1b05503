//! The client for Google's APIs: credentials and transport. It knows no kind.

pub mod audit;
mod auth;
#[cfg(test)]
mod auth_tests;
mod limit;
mod login;
mod resources;
pub mod stream;
mod transport;

pub use crate::api::access::Identity;
pub use crate::resource::error::Error;
pub use limit::{Fence, Priority};
pub use transport::{Caller, Google, Meter, Patience, Settings};
