//! The field table, and the CRDs, JSON Schemas and field reference that are made from it.

pub mod build;
pub mod conform;
pub mod crd;
pub mod field;
#[cfg(test)]
mod generated;
pub mod shape;
