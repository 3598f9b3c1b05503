//! Guardrail: what a security team requires of whole projects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spec::{
    LOCATION_FORM, LOCATION_PATTERN, PROJECT_FORM, PROJECT_PATTERN, project_schema, text_or_number,
};
use super::status_conditions::StatusCondition;
use crate::model::schema::field::{field, free_object};

pub const GUARDRAIL: &str = "Guardrail";

/// A floor under every assistant of some projects, and limits on their other resources. It never deletes anything.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    /// Enforce raises assistants to the floor and refuses writes. Audit only reports.
    pub action: Action,
    /// The projects. An id covers the project's number, and the reverse.
    #[schemars(transform = field().min(1).max(1000))]
    pub projects: Vec<Project>,
    /// Where these projects' resources may be. Left out, anywhere.
    #[schemars(transform = field().min(1).max(100).pattern(LOCATION_PATTERN, LOCATION_FORM))]
    pub locations: Option<Vec<String>>,
    /// The floor, in an Assistant's fields. Banned phrases are added to a team's own; any other value wins.
    #[serde(default)]
    #[schemars(schema_with = "free_object")]
    pub assistant: Value,
    /// The namespaces whose objects may create, change or delete the Model Armor templates that the floor names. Left out, none may.
    #[serde(default)]
    #[schemars(transform = field().max(100))]
    pub template_namespaces: Vec<String>,
    /// Conditions that resources must meet.
    #[serde(default)]
    #[schemars(transform = field().max(100))]
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema, strum::Display)]
pub enum Action {
    Enforce,
    Audit,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Project(
    #[serde(deserialize_with = "text_or_number")]
    #[schemars(schema_with = "project_schema", transform = field().max(100).pattern(PROJECT_PATTERN, PROJECT_FORM))]
    pub String,
);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Rule {
    /// The kind that it is about.
    pub kind: String,
    /// CEL over `resource`, as Google would hold it after a write. It must be true.
    #[schemars(transform = field().min(1).max(2048))]
    pub expression: String,
    /// What a team is told when it is false.
    #[schemars(transform = field().max(500))]
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation that the conditions describe; -1 until the operator has seen the object.
    pub observed_generation: i64,
    /// Ready once every project was read and, with the action Enforce, nothing violates it.
    pub conditions: Vec<StatusCondition>,
    /// How many violations there are.
    pub violation_count: usize,
    /// The first 100 of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<StatusViolation>,
    /// The operator's namespace, which holds the history of the guardrail's repairs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history_namespace: Option<String>,
}

impl Status {
    /// The part that every kind's status has.
    pub fn common(&self) -> super::status::Status {
        super::status::Status {
            observed_generation: self.observed_generation,
            conditions: self.conditions.clone(),
            ..Default::default()
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct StatusViolation {
    /// The resource's kind.
    pub kind: String,
    /// Its resource name.
    pub resource_name: String,
    /// The part of the guardrail's spec that it breaks.
    pub field: String,
    /// What is wrong.
    pub message: String,
}
