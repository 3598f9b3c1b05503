//! The data that all other modules share. `api` has the Kubernetes objects, `resource` has Google's resources and the
//! requests that reach them, and `kinds` has one file for each kind of object. From a kind's Rust types, `schema` makes
//! its CRD and its *field table*, which says how each field is owned, compared and sent. The files beside them are
//! helpers for JSON, YAML and text. Nothing here does I/O or reads a clock.
//!
//! Start with `kinds/user_store.rs`, a small kind, and follow what it uses. Like Google, we call a JSON object with a
//! fixed set of fields a *message*.

pub mod api;
pub mod app_limits;
pub mod checks;
pub mod count;
pub mod invisible;
pub mod json;
pub mod kinds;
pub mod patterns;
pub mod resource;
pub mod schema;
#[cfg(test)]
pub mod testing;
pub mod text;
pub mod yaml;
