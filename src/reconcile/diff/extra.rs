//! Ownership inside an extra field. No schema describes its keys, so each declared one is recorded as a JSON pointer.

use serde_json::{Map, Value};

use super::lookup::below_project;
use crate::model::json;
use crate::model::text::camel_case;

/// A pointer to each leaf of an object; none for any other value.
pub fn keys(value: &Value) -> Vec<String> {
    let mut pointers = Vec::new();
    for (key, member) in json::entries(value) {
        let step = format!("/{}", json::escaped(key));
        match keys(member).as_slice() {
            [] => pointers.push(step),
            below => pointers.extend(below.iter().map(|rest| format!("{step}{rest}"))),
        }
    }
    pointers
}

fn steps(pointer: &str) -> Vec<String> {
    let unescaped = |step: &str| step.replace("~1", "/").replace("~0", "~");
    pointer.split('/').skip(1).map(unescaped).collect()
}

/// How Google spells a key: it answers snake_case in camelCase, and a project's id with its number.
fn spelling(live: &Map<String, Value>, key: &str) -> Option<String> {
    if live.contains_key(key) {
        return Some(key.into());
    }
    let Some(rest) = below_project(key) else {
        return Some(camel_case(key)).filter(|camel| live.contains_key(camel));
    };
    let mut keys = live.keys();
    keys.find(|it| below_project(it) == Some(rest)).cloned()
}

/// Google's value at a declared key.
pub fn at<'a>(live: &'a Value, pointer: &str) -> &'a Value {
    let found = steps(pointer).iter().try_fold(live, |value, key| {
        value.get(spelling(value.as_object()?, key)?)
    });
    found.unwrap_or(&Value::Null)
}

/// The part of Google's value that these keys cover.
pub fn part(live: &Value, pointers: &[String]) -> Value {
    let mut part = Value::Null;
    for pointer in pointers {
        match at(live, pointer) {
            Value::Null => {}
            Value::Object(_) => json::set(&mut part, &steps(pointer), Map::new().into()),
            leaf => json::set(&mut part, &steps(pointer), leaf.clone()),
        }
    }
    part
}

/// Google's value without the dropped keys, and with the desired ones. Null if nothing is left.
pub fn overlay(live: &Value, desired: &Value, dropped: &[String]) -> Value {
    let mut result = live.clone();
    for pointer in dropped {
        remove(&mut result, &steps(pointer));
    }
    if !desired.is_null() {
        merge(&mut result, desired);
    } else if result.as_object().is_none_or(Map::is_empty) {
        return Value::Null;
    }
    result
}

fn remove(value: &mut Value, steps: &[String]) {
    let (Some((step, rest)), Some(members)) = (steps.split_first(), value.as_object_mut()) else {
        return;
    };
    let Some(key) = spelling(members, step) else {
        return;
    };
    remove(&mut members[&key], rest);
    // An object that still has members holds someone else's keys.
    let inside = members[&key].as_object();
    if inside.map_or(rest.is_empty(), Map::is_empty) {
        members.shift_remove(&key);
    }
}

fn merge(value: &mut Value, desired: &Value) {
    let (Some(members), Some(desired_members)) = (value.as_object_mut(), desired.as_object())
    else {
        return *value = desired.clone();
    };
    for (key, desired) in desired_members {
        let key = spelling(members, key).unwrap_or_else(|| key.clone());
        merge(members.entry(key).or_insert(Value::Null), desired);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_declared_keys_are_changed_or_removed() {
        let live = json!({"deployment": {"minInstances": 1, "theirs": 1}, "package": {"uri": "u"}, "a/b": 1});
        let before = json!({"deployment": {"min_instances": 1}, "a/b": 1});
        assert_eq!(keys(&before), ["/deployment/min_instances", "/a~1b"]);
        assert_eq!(part(&live, &keys(&before)), before);
        assert_eq!(
            overlay(
                &live,
                &json!({"deployment": {"min_instances": 2}}),
                &["/a~1b".into()]
            ),
            json!({"deployment": {"minInstances": 2, "theirs": 1}, "package": {"uri": "u"}})
        );
        assert_eq!(
            overlay(&live, &Value::Null, &keys(&before)),
            json!({"deployment": {"theirs": 1}, "package": {"uri": "u"}})
        );
        assert_eq!(overlay(&before, &Value::Null, &keys(&before)), Value::Null);
    }
}
