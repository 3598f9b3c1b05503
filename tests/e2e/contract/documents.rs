//! Probes of schemas and imports.

use super::Service;
use crate::world::*;

pub fn probe(google: &mut Service, seen: &mut Value) {
    let (project, id) = (&google.project, format!("{}-documents", google.suffix));
    let collection = format!("projects/{project}/locations/global/collections/default_collection");
    let fields = json!({"industryVertical": "GENERIC"});
    let (store, _) = google
        .create(&collection, "dataStores", &id, fields)
        .unwrap();

    let schema = format!("{store}/schemas/default_schema");
    let properties = json!({"shelf": {"type": "string"}});
    let shape = json!({"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "properties": properties});
    let (code, reply) = google.call("PATCH", &schema, json!({"structSchema": shape}));
    assert_eq!(code, 200, "{reply}");
    until("the schema shows", || {
        google.get(&schema).to_string().contains("shelf")
    });
    seen["structSchemaReadsAsJson"] = json!(google.get(&schema)["jsonSchema"].is_string());

    let documents = format!("{store}/branches/0/documents");
    let import = |source: Value| google.call("POST", &format!("{documents}:import"), source);
    let record = json!({"id": "one", "structData": {"shelf": "top"}});
    let (code, reply) = import(json!({"inlineSource": {"documents": [record]}}));
    assert_eq!(code, 200, "{reply}");
    until("the document shows", || {
        google.get(&documents)["documents"].is_array()
    });
    let listed = google.get(&documents)["documents"][0].take();
    seen["listsShowIndexStatus"] = json!(listed["indexStatus"].is_object());

    let missing = json!({"inputUris": [format!("gs://{id}/*.jsonl")], "dataSchema": "document"});
    seen["missingSourcesFailLate"] = json!(import(json!({"gcsSource": missing})).0 == 200);
}
