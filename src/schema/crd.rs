//! The published forms of a kind's schema: its CRD, and a JSON Schema for editors.

use serde_json::{Value, json};

use super::build::each_schema;
use crate::api::{API_VERSION, GROUP, VERSION};
use crate::schema::Definition;
use crate::schema::shape::{RULES, TRAITS};

/// The schema as the API server gets it.
pub fn open_api(definition: &Definition) -> Value {
    let mut schema = definition.schema.clone();
    each_schema(&mut schema, &mut |node| {
        node.shift_remove(TRAITS);
        if let Some(Value::Object(members)) = node.get_mut("properties") {
            members.retain(|_, member| member[TRAITS]["secret"] != true);
        }
    });
    schema
}

pub fn crd(definition: &Definition) -> Value {
    let column = |name: &str, r#type: &str, path: &str| json!({"name": name, "type": r#type, "jsonPath": path});
    let ready = |name: &str, part: &str| {
        column(
            name,
            "string",
            &format!(".status.conditions[?(@.type==\"Ready\")].{part}"),
        )
    };
    let wide = |mut column: Value| {
        column["priority"] = json!(1);
        column
    };
    let mut columns = vec![
        column("Project", "string", ".spec.project"),
        column("Age", "date", ".metadata.creationTimestamp"),
    ];
    let mut version = json!({"name": VERSION, "served": true, "storage": true});
    if !definition.cluster_scoped {
        columns.splice(..0, [ready("Ready", "status"), ready("Reason", "reason")]);
        columns.push(wide(ready("Message", "message")));
        version["subresources"] = json!({"status": {}});
    }
    version["additionalPrinterColumns"] = columns.into();
    version["schema"] = json!({"openAPIV3Schema": open_api(definition)});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", definition.plural)},
        "spec": {
            "group": GROUP,
            "scope": if definition.cluster_scoped { "Cluster" } else { "Namespaced" },
            "names": {
                "kind": definition.name,
                "plural": definition.plural,
                "singular": definition.name.to_lowercase(),
                "categories": ["deop"],
            },
            "versions": [version],
        },
    })
}

/// The name that kubeconform looks for.
pub fn json_schema_file(definition: &Definition) -> String {
    format!("{}_{VERSION}.json", definition.name.to_lowercase())
}

/// Strict about unknown fields, and without the CEL rules, which JSON Schema can't express.
pub fn json_schema(definition: &Definition) -> Value {
    let mut schema = open_api(definition);
    schema["properties"]["apiVersion"] = json!({"type": "string", "enum": [API_VERSION]});
    schema["properties"]["kind"] = json!({"type": "string", "enum": [definition.name]});
    schema["properties"]["metadata"] = json!({"type": "object"});
    if !definition.cluster_scoped {
        schema["properties"]["status"] = json!({"type": "object"});
    }
    schema["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);
    each_schema(&mut schema, &mut |node| {
        node.shift_remove(RULES);
        if node.shift_remove("x-kubernetes-int-or-string").is_some() {
            node.insert("type".into(), json!(["string", "integer"]));
        }
        if node.contains_key("properties") {
            node.insert("additionalProperties".into(), json!(false));
        }
    });
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema
}
