//! The published forms of a kind's schema: its CRD, and a JSON Schema for editors.

use serde_json::{Value, json};

use super::build::each_schema;
use crate::model::api::{API_VERSION, GROUP, VERSION};
use crate::model::json::digest;
use crate::model::schema::Definition;
use crate::model::schema::field_schema::{RULES, VALIDATIONS};

/// Installs or upgrades the CRDs, whichever program wrote them last.
pub const INSTALL_COMMAND: &str = "deop crds | kubectl apply --server-side --force-conflicts -f -";

/// The schema as the API server gets it.
pub fn open_api(definition: &Definition) -> Value {
    let mut schema = definition.schema();
    if let Some(make) = definition.make_status {
        schema["properties"]["status"] = with_open_records(make());
    }
    each_schema(&mut schema, &mut |node| {
        node.shift_remove(RULES);
        if let Some(Value::Object(members)) = node.get_mut("properties") {
            members.retain(|_, member| member[RULES]["secret"] != true);
        }
    });
    schema
}

/// Leaves out the fields of each record in a status. They would be half of all the CRDs' schemas, which kubectl, Helm
/// and Argo CD load whole. An older CRD then also can't drop a field that a later release has added to a record.
fn with_open_records(mut status: Value) -> Value {
    let fields = status["properties"].as_object_mut().into_iter().flatten();
    for (_, record) in fields.filter(|(_, field)| field.get("properties").is_some()) {
        *record = json!({
            "description": record["description"],
            "type": "object",
            "x-kubernetes-map-type": "atomic",
            "x-kubernetes-preserve-unknown-fields": true,
        });
    }
    status
}

pub fn crd(definition: &Definition) -> Value {
    let column = |name: &str, r#type: &str, path: &str| json!({"name": name, "type": r#type, "jsonPath": path});
    let mut version = json!({"name": VERSION, "served": true, "storage": true});
    let mut columns = Vec::new();
    let status = definition.status();
    if status.is_some() {
        version["subresources"] = json!({"status": {}});
        let ready = r#".status.conditions[?(@.type=="Ready")].status"#;
        // A suspended object has no Ready condition.
        let reason = ".status.conditions[0].reason";
        columns.push(column("Ready", "string", ready));
        columns.push(column("Reason", "string", reason));
    }
    for name in ["Action", "Project", "Location"] {
        let field = name.to_lowercase();
        let schema = definition.spec().member(&field);
        columns.extend(schema.map(|_| column(name, "string", &format!(".spec.{field}"))));
    }
    let count = status.and_then(|status| status.member("violationCount"));
    columns.extend(count.map(|_| column("Violations", "integer", ".status.violationCount")));
    columns.push(column("Age", "date", ".metadata.creationTimestamp"));
    let mut message = column("Message", "string", ".status.conditions[0].message");
    // Only `kubectl get -o wide` prints it.
    message["priority"] = json!(1);
    columns.extend(status.map(|_| message));
    let mut names = json!({
        "kind": definition.name,
        "plural": definition.plural,
        "singular": definition.name.to_lowercase(),
        "shortNames": definition.short_names(),
    });
    // `kubectl -n NAME delete deop --all` must stay in its namespace, and `kubectl get deop` need no right beyond it.
    if !definition.cluster_scoped {
        names["categories"] = json!(["deop"]);
    }
    version["additionalPrinterColumns"] = columns.into();
    let mut schema = open_api(definition);
    if let Some(project) = schema.pointer_mut("/properties/spec/properties/project") {
        // Only a field with a type can be selected by. A number is still taken: the int-or-string extension overrides
        // the type in validation, and the format does so in server-side apply.
        project["type"] = json!("string");
        project["format"] = json!("int-or-string");
        version["selectableFields"] = json!([{"jsonPath": ".spec.project"}]);
    }
    version["schema"] = json!({"openAPIV3Schema": schema});
    let spec = json!({
        "group": GROUP,
        "scope": if definition.cluster_scoped { "Cluster" } else { "Namespaced" },
        "names": names,
        "versions": [version],
    });
    let annotations = json!({
        // Deleting a CRD deletes its objects in every namespace, so no tool may prune one.
        "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
        "helm.sh/resource-policy": "keep",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        // The chart tells from this whether a CRD that it did not install is the same as its own.
        "deop.dev/spec-digest": digest(&spec),
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{}.{GROUP}", definition.plural), "annotations": annotations},
        "spec": spec,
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
    if definition.status().is_some() {
        schema["properties"]["status"] = json!({"type": "object"});
    }
    schema["required"] = json!(["apiVersion", "kind", "metadata", "spec"]);
    each_schema(&mut schema, &mut |node| {
        node.shift_remove(VALIDATIONS);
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
