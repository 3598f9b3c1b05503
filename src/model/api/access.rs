//! ProjectAccess: who may use a project, and as whom.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::{Expression, SelectorExt};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::api::spec::{PROJECT_FORM, PROJECT_PATTERN, project_schema, text_or_number};
use crate::model::schema::field::field;

/// Lets namespaces manage one Google Cloud project. It applies when the operator runs with --require-project-access.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(transform = field().rule("has(self.namespaces) || has(self.namespaceSelector)", "set namespaces or namespaceSelector"))]
pub struct ProjectAccess {
    /// The Google Cloud project, by id or number. Either also covers objects that use the other.
    #[serde(deserialize_with = "text_or_number")]
    #[schemars(schema_with = "project_schema", transform = field().max(100).pattern(PROJECT_PATTERN, PROJECT_FORM))]
    pub project: String,
    /// The namespaces that may use the project, by name.
    pub namespaces: Option<Vec<String>>,
    /// The namespaces that may use the project, by label. An empty selector means all.
    pub namespace_selector: Option<Selector>,
    /// The ids of the engines, data stores and other top-level resources that these namespaces may use, including
    /// everything under them. * matches any text. If left out, all ids are allowed.
    #[schemars(transform = field().max(1000).pattern("^[A-Za-z0-9_.*-]{1,128}$", "an id such as hr-app, or a pattern such as hr-*"))]
    pub ids: Option<Vec<String>>,
    /// The kinds of object that these namespaces may apply. If left out, all kinds are allowed. With [], they may
    /// manage nothing in the project, but may name its resources in a field's value.
    pub kinds: Option<Vec<String>>,
    /// A Google service account to act as. Left out, the operator's own identity is used.
    #[schemars(transform = field().max(254).pattern("^[a-z0-9][a-z0-9._-]*@[a-z0-9.-]+$", "a service account's email address"))]
    pub impersonate: Option<String>,
    /// The project that quota and billing go to, in place of --quota-project.
    #[schemars(transform = field().max(100).pattern(PROJECT_PATTERN, PROJECT_FORM))]
    pub quota_project: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Selector {
    /// Labels that a namespace must have.
    match_labels: Option<BTreeMap<String, String>>,
    /// Tests that a namespace's labels must all pass.
    match_expressions: Option<Vec<Requirement>>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
struct Requirement {
    /// The label's key.
    key: String,
    /// How the label is tested.
    operator: Operator,
    /// The values for In and NotIn.
    values: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// The account that a call to Google acts as, and the project whose quota it uses.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Identity {
    pub impersonate: Option<String>,
    pub quota_project: Option<String>,
}

impl ProjectAccess {
    pub fn identity(&self) -> Identity {
        Identity {
            impersonate: self.impersonate.clone(),
            quota_project: self.quota_project.clone(),
        }
    }

    pub fn allows_kind(&self, kind: &str) -> bool {
        let mut kinds = self.kinds.iter();
        kinds.all(|kinds| kinds.iter().any(|allowed| allowed == kind))
    }

    /// `None` stands for an unknown id, which is allowed only if all ids are.
    pub fn allows_id(&self, id: Option<&str>) -> bool {
        let fits = |pattern: &String| id.is_some_and(|id| fits_pattern(id, pattern));
        self.ids.iter().all(|patterns| patterns.iter().any(fits))
    }

    /// `labels` is `None` for a namespace that has not been seen, which no selector matches.
    pub fn admits(&self, namespace: &str, labels: Option<&BTreeMap<String, String>>) -> bool {
        let is_named = self.namespaces.iter().flatten().any(|it| it == namespace);
        let selector = self.namespace_selector.as_ref().zip(labels);
        is_named || selector.is_some_and(|(selector, labels)| selector.matches(labels))
    }
}

fn fits_pattern(id: &str, pattern: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(rest) = id.strip_prefix(parts.next().unwrap_or_default()) else {
        return false;
    };
    let Some(end) = parts.next_back() else {
        return rest.is_empty();
    };
    let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
    rest.is_some_and(|rest| rest.ends_with(end))
}

impl Selector {
    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let equal: kube::core::Selector = self.match_labels.clone().into_iter().flatten().collect();
        let mut requirements = self.match_expressions.iter().flatten();
        equal.matches(labels) && requirements.all(|it| it.matches(labels))
    }
}

impl Requirement {
    fn matches(&self, labels: &BTreeMap<String, String>) -> bool {
        let key = self.key.clone();
        let values: BTreeSet<_> = self.values.iter().flatten().cloned().collect();
        let expression = match self.operator {
            Operator::In => Expression::In(key, values),
            // Kubernetes refuses NotIn without values. Here it must not admit everyone.
            Operator::NotIn if values.is_empty() => return false,
            Operator::NotIn => Expression::NotIn(key, values),
            Operator::Exists => Expression::Exists(key),
            Operator::DoesNotExist => Expression::DoesNotExist(key),
        };
        expression.matches(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_star_stands_for_any_text() {
        for (pattern, fitting, other) in [
            ("hr", "hr", "hr-app"),
            ("hr-*", "hr-", "it-hr-app"),
            ("*-dev", "hr-dev", "hr-dev-2"),
            ("a*b*a", "aba", "ab"),
            ("ab*ba", "abba", "aba"),
        ] {
            assert!(fits_pattern(fitting, pattern), "{pattern}");
            assert!(!fits_pattern(other, pattern), "{pattern}");
        }
    }

    #[test]
    fn selectors_follow_kubernetes() {
        let labels = BTreeMap::from([("team".to_owned(), "hr".to_owned())]);
        for (key, operator, values, expected) in [
            ("team", "In", json!(["hr"]), true),
            ("team", "In", json!(["it"]), false),
            ("team", "NotIn", json!(["hr"]), false),
            ("tier", "NotIn", json!(["dev"]), true),
            ("tier", "NotIn", json!([]), false),
            ("team", "Exists", json!(null), true),
            ("team", "DoesNotExist", json!(null), false),
        ] {
            let selector =
                json!({"matchExpressions": [{"key": key, "operator": operator, "values": values}]});
            let access: ProjectAccess =
                serde_json::from_value(json!({"project": 7, "namespaceSelector": selector}))
                    .unwrap();
            assert_eq!(access.admits("a", Some(&labels)), expected, "{selector}");
            assert!(!access.admits("a", None));
        }
    }
}
