//! What a manifest asks for, field by field; how Google differs from that; and the patch that closes the gap.
//! Pure: no I/O, no clock.

mod changes;
mod compare;
mod desired;
mod differ;
mod document;
mod extra;
mod faults;
mod floor;
mod keyed;
pub mod limits;
pub mod links;
mod lookup;
mod parameters;
mod patch;
mod secrets;
mod slot;
pub mod texts;
pub mod uses;

pub use changes::{Bounds, Cause, Change, Diff};
pub use compare::{Comparison, is_zero};
pub use desired::{ASSUMED_UNCHANGED, Desired, Manifest, Wanted};
pub use extra::part;
pub use faults::faults;
pub use floor::{Floor, Minimum};
pub use patch::Patch;
pub use secrets::KnownSecrets;
pub use slot::{Slot, Wiring};
