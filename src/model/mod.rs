//! The vocabulary that all other modules share: Kubernetes objects (`api`), Google's resources (`resource`), and the
//! table of fields (`schema`) that ties the two together for each kind (`kinds`). It is plain data, with no I/O and no
//! clock. Start with `kinds/user_store.rs`, a small kind, and follow what it uses.

pub mod api;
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
