//! Finding a resource in Google.

pub mod calls;
pub mod observe;
