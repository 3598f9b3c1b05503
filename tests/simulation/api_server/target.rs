//! What a request to the API server is about.

use std::collections::HashMap;

use axum::extract::Query;

use super::{Key, Value, json};

#[derive(Clone)]
pub struct Target {
    /// Empty for the discovery document.
    pub plural: String,
    /// Empty for all, or for a kind that has none.
    pub namespace: String,
    /// Empty for a list.
    pub name: String,
    pub is_status: bool,
    pub wants_metadata: bool,
    pub query: HashMap<String, String>,
}

impl Target {
    pub fn parse(uri: &http::Uri) -> Self {
        let segments: Vec<_> = uri.path().split('/').filter(|it| !it.is_empty()).collect();
        let (namespace, rest) = match &segments[if segments[0] == "api" { 2 } else { 3 }..] {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            rest => ("", rest),
        };
        let segment = |index| rest.get(index).copied().unwrap_or("");
        Self {
            plural: segment(0).into(),
            namespace: namespace.into(),
            name: segment(1).into(),
            is_status: segment(2) == "status",
            wants_metadata: false,
            query: Query::try_from_uri(uri).unwrap().0,
        }
    }

    pub(super) fn covers(&self, (plural, namespace, _): &Key) -> bool {
        *plural == self.plural && (self.namespace.is_empty() || *namespace == self.namespace)
    }

    pub(super) fn selects(&self, object: &Value) -> bool {
        if let Some(fields) = self.query.get("fieldSelector") {
            let name = fields
                .strip_prefix("metadata.name=")
                .expect("only the name selects here");
            if object["metadata"]["name"] != name {
                return false;
            }
        }
        let labels = &object["metadata"]["labels"];
        let selector = self.query.get("labelSelector");
        let mut terms = selector.iter().flat_map(|selector| selector.split(','));
        terms.all(|term| {
            assert!(
                !term.contains(['!', '(']),
                "only key and key=value select here"
            );
            match term.split_once('=') {
                Some((key, value)) => labels[key] == value,
                None => labels[term].is_string(),
            }
        })
    }

    pub fn shown(&self, object: &Value) -> Value {
        if !self.wants_metadata {
            return object.clone();
        }
        json!({"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": object["metadata"]})
    }
}
