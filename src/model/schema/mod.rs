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
    /// It is kept as text. Parsed, the schemas of all kinds would take megabytes in an operator that never reads them.
    schema_json: String,
    /// The schema, parsed. Neither it nor the text has the status.
    pub root: FieldSchema,
    /// The status is most of a schema, and few commands read it, so it is made on demand.
    make_status: Option<fn() -> Value>,
    status: OnceLock<Option<FieldSchema>>,
}

impl Definition {
    /// The OpenAPI schema of an object without its status, with deop's rules for each field.
    fn schema(&self) -> Value {
        serde_json::from_str(&self.schema_json).expect("it was written from a value")
    }

    pub fn spec(&self) -> &FieldSchema {
        &self.root.properties["spec"]
    }

    pub fn status(&self) -> Option<&FieldSchema> {
        let parse = |make: fn() -> Value| {
            serde_json::from_value(make()).expect("it is made from Rust types")
        };
        self.status
            .get_or_init(|| self.make_status.map(parse))
            .as_ref()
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
