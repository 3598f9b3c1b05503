//! A document import in a Terraform state. Google keeps no record of its source, so the values come from the state.

use serde_json::{Map, Value};

use super::FoundResource;
use crate::model::json::{entries, text};
use crate::model::kinds;
use crate::model::resource::{Live, ResourceName};
use crate::model::schema::FieldSchema;
use crate::model::text::camel_case;

/// `None` if the state doesn't say which data store it fills, or names a branch that deop doesn't import into.
pub fn read(
    attributes: &Value,
    project: impl FnOnce(&ResourceName) -> String,
) -> Option<FoundResource> {
    let kind = kinds::ALL.iter().find(|kind| kind.is_import())?;
    let id: ResourceName = text(&attributes["id"]).parse().ok()?;
    id.id_in("branches")
        .filter(|it| ["0", "default_branch"].contains(it))?;
    // Terraform's own id for it tells the imports of one data store apart, and goes into the object's name.
    let name = kind
        .address
        .name(&id.ancestor("dataStores")?, id.id())
        .ok()?;
    Some(FoundResource {
        kind,
        project: project(&name),
        live: Live {
            name,
            fields: fields(kind.spec(), attributes),
        },
        known: Map::new(),
    })
}

/// Terraform writes a message as a list of one, and a field that is not set as its zero.
fn fields(schema: &FieldSchema, attributes: &Value) -> Value {
    let field = |(name, value): (&String, &Value)| {
        let name = camel_case(name);
        let member = schema.member(&name).filter(|it| it.is_sent())?;
        let value = match member.is_message() {
            true => fields(member, value.get(0)?),
            false => value.clone(),
        };
        (!value.is_null() && value != false && value != "").then_some((name, value))
    };
    entries(attributes).filter_map(field).collect()
}
