//! From a manifest and what Google has, to the one next step. Pure: no I/O, no clock.

mod changes;
mod compare;
mod desired;
pub mod links;
#[cfg(test)]
mod properties;
mod record;
mod slot;

pub use changes::{Change, Decision, Removal, Step, decide, removal};
pub use compare::is_zero;
pub use desired::{Desired, Manifest, SecretVersions, faults};
pub use slot::{Slot, Wiring};
