//! Finding a resource in Google.

pub mod observe;
