//! Reading and writing JSON by path.

use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::text::{HIDDEN, url_password};

pub fn get<'a>(value: &'a Value, path: &[String]) -> Option<&'a Value> {
    path.iter()
        .try_fold(value, |value, key| value.get(key))
        .filter(|value| !value.is_null())
}

pub fn set(root: &mut Value, path: &[String], value: Value) {
    let field = path.iter().fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = Value::Object(Map::new());
        }
        &mut parent[key]
    });
    *field = value;
}

/// Also removes the messages that this leaves empty: an empty one-of member still counts as chosen.
pub fn remove(root: &mut Value, path: &[String]) {
    let (Some((key, rest)), Some(map)) = (path.split_first(), root.as_object_mut()) else {
        return;
    };
    let Some(child) = map.get_mut(key) else {
        return;
    };
    remove(child, rest);
    if rest.is_empty() || child.as_object().is_some_and(Map::is_empty) {
        map.shift_remove(key);
    }
}

/// The elements of a list; none for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The members of an object; none for anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Hides the password in every URL, since any field that takes a URL can be given one.
pub fn hide_passwords(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Some(password) = url_password(text) {
                *text = text.replacen(&format!(":{password}@"), &format!(":{HIDDEN}@"), 1);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(hide_passwords),
        Value::Object(members) => members.values_mut().for_each(hide_passwords),
        _ => {}
    }
}

/// Every string in a value, at any depth.
pub fn strings(value: &Value) -> Vec<&str> {
    let members = entries(value).map(|(_, member)| member);
    let below = members.chain(items(value)).flat_map(strings);
    value.as_str().into_iter().chain(below).collect()
}

/// How many values there are in a value, itself included.
pub fn size(value: &Value) -> usize {
    let members = entries(value).map(|(_, member)| member);
    1 + members.chain(items(value)).map(size).sum::<usize>()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn segments(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}

/// A short hash of a value. Digests are stored in users' objects, so the algorithm can never change.
pub fn digest(value: &Value) -> String {
    let mut sorted = value.clone();
    sorted.sort_all_objects();
    Sha256::digest(sorted.to_string())[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

/// One step into a JSON document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    Field(String),
    Index(usize),
}

/// A place in a JSON document, shown as `a.b[0].c`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Key>);

impl Path {
    pub fn field(&self, name: &str) -> Self {
        self.then(Key::Field(name.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Key::Index(index))
    }

    fn then(&self, key: Key) -> Self {
        Self([self.0.as_slice(), &[key]].concat())
    }

    /// Reads the form that `Display` writes. Keys that hold dots come out split.
    pub fn parse(text: &str) -> Self {
        let parts = text.split(['.', '[', ']']).filter(|part| !part.is_empty());
        let key = |part: &str| {
            part.parse()
                .map_or_else(|_| Key::Field(part.into()), Key::Index)
        };
        Self(parts.map(key).collect())
    }

    pub fn find<'a>(&self, root: &'a Value) -> Option<&'a Value> {
        self.0.iter().try_fold(root, |value, key| match key {
            Key::Field(name) => value.get(name),
            Key::Index(index) => value.get(index),
        })
    }

    pub fn find_mut<'a>(&self, root: &'a mut Value) -> Option<&'a mut Value> {
        self.0.iter().try_fold(root, |value, key| match key {
            Key::Field(name) => value.get_mut(name),
            Key::Index(index) => value.get_mut(index),
        })
    }
}

impl std::fmt::Display for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        for (position, key) in self.0.iter().enumerate() {
            match key {
                Key::Field(name) if position == 0 => write!(f, "{name}")?,
                Key::Field(name) => write!(f, ".{name}")?,
                Key::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A key as one step of a JSON pointer.
pub fn escaped(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_stored_digest_is_fixed_and_ignores_key_order() {
        // The first eight bytes of sha256 over {"a":1,"b":2}.
        assert_eq!(super::digest(&json!({"b": 2, "a": 1})), "43258cff783fe703");
    }
}
