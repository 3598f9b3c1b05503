//! The Schema kind.

use super::parts::*;

pub fn kind() -> Kind {
    let definition = define::<Spec>("Schema", "schemas").with::<UnderDataStore>();
    let address = Address::new(&[Parent::DataStore], "schemas").with_default_id("default_schema");
    let methods = Methods {
        update: Update::Replace,
        ..Methods::standard(Some("schemaId"))
    };
    Kind {
        automatic: Automatic {
            includes: Some(|name, _| name.id() == "default_schema"),
            unless: Some("skipDefaultSchemaCreation"),
            is_untouched: Some(has_no_fields),
        },
        output_only: &["fieldConfigs"],
        ..Kind::new(definition, address, methods, Holds::Data)
    }
}

fn has_no_fields(schema: &Value) -> bool {
    let document = serde_json::from_str(text(&schema["jsonSchema"]))
        .unwrap_or_else(|_| schema["structSchema"].clone());
    entries(&document["properties"]).next().is_none()
}

/// A schema can be JSON text or a structure, and Google may return the form that was not sent.
fn document(other_form: &str) -> FieldAttributes {
    let cost = "Google reindexes every document of the data store, which can take hours or days, and may be billed.";
    field()
        .merge(Merge::Document)
        .never_cleared()
        .returned_at(other_form)
        .costs(cost)
}

/// The fields of a data store's documents. A data store has one schema, and every update of it reindexes all documents.
#[derive(JsonSchema)]
#[schemars(transform = field().exactly_one_of(&["jsonSchema", "jsonSchemaFrom", "structSchema"]))]
struct Spec {
    /// A JSON Schema, as text. Key order and fields that Google has detected don't count as drift.
    #[schemars(transform = document("structSchema").min(2))]
    json_schema: Option<String>,
    #[schemars(transform = from_config_map("jsonSchema"))]
    json_schema_from: Option<TextFrom>,
    /// The JSON Schema as YAML, instead of jsonSchema.
    #[schemars(schema_with = "free_object", default, transform = document("jsonSchema"))]
    struct_schema: Option<()>,
}
