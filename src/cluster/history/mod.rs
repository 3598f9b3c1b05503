//! History in the API server: one ControllerRevision for each change.

pub mod all;
pub mod expiry;
pub mod store;
pub mod tombstone;
