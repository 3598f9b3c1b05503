//! Compares a manifest with Google's resource, and builds the patch that closes the gap.
//!
//! `references` fills in a manifest's references, and `desired` splits it into fields. `changes` compares each with
//! Google, and `patch` turns the differences into a request body. Start with `field.rs`, which says what a field is.

mod changes;
mod compare;
mod desired;
mod differ;
mod document;
mod extra;
mod field;
mod floor;
mod keyed;
pub mod limits;
pub mod lines;
mod lookup;
mod parameters;
mod patch;
pub mod references;
mod secrets;
pub mod texts;
pub mod uses;
mod validation_errors;

pub use changes::{Bounds, Cause, Change, Diff};
pub use compare::{Comparison, is_zero};
pub use desired::{ASSUMED_UNCHANGED, Desired, DesiredField, Manifest};
pub use extra::part;
pub use field::{Field, Wiring};
pub use floor::{Floor, Minimum};
pub use patch::Patch;
pub use secrets::KnownSecrets;
pub use validation_errors::validation_errors;
