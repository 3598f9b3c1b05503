//! When each object is reconciled.

pub mod dependents;
pub mod rollout_slots;
