//! The field table, and the CRDs, JSON Schemas and field reference that are made from it.

pub mod build;
pub mod conform;
pub mod crd;
pub mod field;
pub mod field_schema;
#[cfg(test)]
mod generated;

use std::sync::OnceLock;

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::Value;

use crate::model::api::{GROUP, VERSION};
pub use conform::Class;
pub use field::{FieldAttributes, FieldRules};
pub use field_schema::{FieldSchema, Gives, Merge, ReferenceRule, Source, Type};

/// What the API server knows about a kind.
pub struct Definition {
    pub name: &'static str,
    pub plural: &'static str,
    pub cluster_scoped: bool,
    /// Makes the OpenAPI schema of an object without its status, with deop's rules for each field. Most runs use few
    /// kinds, so each schema is made on demand.
    make_schema: Box<dyn Fn() -> Value + Send + Sync>,
    root: OnceLock<FieldSchema>,
    make_status: Option<fn() -> Value>,
    status: OnceLock<Option<FieldSchema>>,
}

impl Definition {
    fn schema(&self) -> Value {
        (self.make_schema)()
    }

    /// The schema of an object without its status.
    pub fn root(&self) -> &FieldSchema {
        self.root.get_or_init(|| parsed(self.schema()))
    }

    pub fn spec(&self) -> &FieldSchema {
        &self.root().properties["spec"]
    }

    pub fn status(&self) -> Option<&FieldSchema> {
        let make = || self.make_status.map(|make| parsed(make()));
        self.status.get_or_init(make).as_ref()
    }

    /// Such as `deopagent` and `deopagents`, since another operator may have a kind named `agents`.
    pub fn short_names(&self) -> [String; 2] {
        [self.name, self.plural].map(|name| format!("deop{}", name.to_lowercase()))
    }

    pub fn api_resource(&self) -> ApiResource {
        let type_name = GroupVersionKind::gvk(GROUP, VERSION, self.name);
        ApiResource::from_gvk_with_plural(&type_name, self.plural)
    }
}

fn parsed(schema: Value) -> FieldSchema {
    serde_json::from_value(schema).expect("schemas are made from Rust types")
}
