//! The vocabulary that every other module shares. Nothing here does I/O.

pub mod access;
pub mod conform;
pub mod field;
pub mod json;
pub mod kind;
pub mod name;
pub mod object;
pub mod problem;
pub mod projects;
pub mod shape;
pub mod spec;
pub mod status;
pub mod text;
pub mod verify;

pub const GROUP: &str = "discoveryengine.deop.dev";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "discoveryengine.deop.dev/v1alpha1";
pub const FINALIZER: &str = "deop.dev/finalizer";
