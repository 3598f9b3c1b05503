//! The steps around the decision that the controller and `deop plan` share: filling links, and reading Google.

pub mod links;
pub mod observe;
