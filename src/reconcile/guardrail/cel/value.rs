//! What an expression computes with.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Copying or searching this much text costs one step.
pub const BYTES_PER_STEP: usize = 64;

#[derive(Clone, Debug)]
pub enum Value {
    Bool(bool),
    Int(i64),
    Double(f64),
    String(Arc<str>),
    /// In nanoseconds.
    Duration(i128),
    /// In nanoseconds since 1970.
    Timestamp(i128),
    List(Arc<[Value]>),
    Map(Arc<BTreeMap<String, Value>>),
    Optional(Option<Arc<Value>>),
}

impl Value {
    pub fn text(text: impl AsRef<str>) -> Self {
        Self::String(text.as_ref().into())
    }

    /// The steps that it takes to go through all of it.
    pub fn weight(&self) -> usize {
        1 + match self {
            Self::String(text) => text.len() / BYTES_PER_STEP,
            Self::List(items) => items.iter().map(Self::weight).sum(),
            Self::Map(members) => members.values().map(Self::weight).sum(),
            Self::Optional(Some(value)) => value.weight(),
            _ => 0,
        }
    }

    /// `None` for values that have no order between them.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(b)),
            (Self::Int(a), Self::Double(b)) => (*a as f64).partial_cmp(b),
            (Self::Double(a), Self::Int(b)) => a.partial_cmp(&(*b as f64)),
            (Self::Double(a), Self::Double(b)) => a.partial_cmp(b),
            (Self::String(a), Self::String(b)) => Some(a.cmp(b)),
            (Self::Duration(a), Self::Duration(b)) | (Self::Timestamp(a), Self::Timestamp(b)) => {
                Some(a.cmp(b))
            }
            _ => None,
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => a == b,
            (Self::Map(a), Self::Map(b)) => a == b,
            (Self::Optional(a), Self::Optional(b)) => a == b,
            _ => self.compare(other) == Some(Ordering::Equal),
        }
    }
}

impl From<&serde_json::Value> for Value {
    fn from(json: &serde_json::Value) -> Self {
        use serde_json::Value as Json;
        match json {
            Json::Null => Self::Optional(None),
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Self::Int(whole),
                None => Self::Double(number.as_f64().unwrap_or_default()),
            },
            Json::String(text) => Self::text(text),
            Json::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Json::Object(members) => {
                let members = members.iter().filter(|(_, value)| !value.is_null());
                let members = members.map(|(key, value)| (key.clone(), value.into()));
                Self::Map(Arc::new(members.collect()))
            }
        }
    }
}
