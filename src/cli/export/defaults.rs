//! Takes out of a spec the values that Google or the API server would fill in anyway.

use serde_json::{Value, json};

use crate::model::json::{self, segments};
use crate::model::resource::{Kind, Naming};
use crate::model::schema::FieldSchema;

/// What a new resource is known to show, beyond the defaults that the field table has.
fn filled_in() -> [(&'static str, Value); 6] {
    [
        ("displayName", json!("Default Assistant")),
        ("features.agent-gallery", json!("FEATURE_STATE_ON")),
        ("marketplaceAgentVisibility", json!("SHOW_ALL_AGENTS")),
        (
            "naturalLanguageQueryUnderstandingConfig.mode",
            json!("ENABLED"),
        ),
        ("observabilityConfig", json!({"observabilityEnabled": true})),
        (
            "sessionConfig.sessionManagementPolicy",
            json!("VERTEX_AI_MANAGED"),
        ),
    ]
}

pub fn remove(kind: &Kind, spec: &mut Value) {
    for (path, value) in filled_in() {
        if json::get(spec, &segments(path)) == Some(&value) {
            json::remove(spec, &segments(path));
        }
    }
    if matches!(kind.address.naming, Naming::Chosen { default: Some(id) } if spec["id"] == id) {
        json::remove(spec, &segments("id"));
    }
    remove_below(kind.spec(), spec);
}

fn remove_below(schema: &FieldSchema, value: &mut Value) {
    for item in value.as_array_mut().into_iter().flatten() {
        remove_below(schema.item(), item);
    }
    let Some(fields) = value.as_object_mut() else {
        return;
    };
    fields.retain(|name, value| {
        let Some(member) = schema.properties.get(name) else {
            return true;
        };
        remove_below(member, value);
        let rules = &member.rules;
        let defaults = [
            &member.default,
            &rules.assumed,
            &rules.initially,
            &rules.on_create,
        ];
        let is_default = defaults.iter().any(|it| it.as_ref() == Some(value))
            || (*value == json!({}) && !rules.presence);
        // A default that keeps a risky value away stays, so that deop repairs any drift from it.
        !is_default || rules.risky.is_some() || schema.required.contains(name)
    });
}
