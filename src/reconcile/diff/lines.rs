//! A list in a ConfigMap, with one item on each line, as people save it.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::limits::MAX_ITEMS;
use crate::model::json::entries;
use crate::model::schema::FieldSchema;
use crate::model::schema::conform::text_error;

/// Each line that says something new, with its number. A byte order mark may start any line of files that were joined.
fn numbered(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_space = |c: char| c.is_whitespace() || c == '\u{feff}';
    let mut seen = HashSet::new();
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let lines = lines.map(move |line| line.trim_matches(is_space));
    (1..)
        .zip(lines)
        .filter(move |(_, line)| !line.is_empty() && seen.insert(*line))
}

pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    numbered(text).map(|(_, line)| line)
}

/// In a list of messages, a line is the one field that a message must have.
fn line_field(list: &FieldSchema) -> Option<&String> {
    list.item().required.first()
}

/// Why the text can't fill this list.
pub fn error(list: &FieldSchema, text: &str) -> Option<String> {
    let item = list.item();
    let schema = line_field(list).map_or(item, |field| &item.properties[field]);
    numbered(text)
        .enumerate()
        .find_map(|(index, (number, line))| {
            let error = if index == MAX_ITEMS {
                format!("the list is over the limit of {MAX_ITEMS} items; shorten it")
            } else if line.contains('\0') {
                "it is not UTF-8 text; save the file as UTF-8".into()
            } else {
                text_error(schema, line)?
            };
            Some(format!("line {number}: {error}"))
        })
}

/// The items that the text stands for. In a list of messages, each gets the other fields of the written reference.
pub fn items(list: &FieldSchema, reference: &Value, text: &str) -> Vec<Value> {
    let Some(field) = line_field(list) else {
        return lines(text).map(Value::from).collect();
    };
    let message = |line| {
        let mut message = json!({field: line});
        for (key, value) in entries(reference).filter(|(key, _)| list.item().member(key).is_some())
        {
            message[key] = value.clone();
        }
        message
    };
    lines(text).map(message).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::kinds;

    fn users() -> &'static FieldSchema {
        &kinds::named("LicenseAssignment").unwrap().spec().properties["users"]
    }

    #[test]
    fn a_list_reads_the_same_however_it_was_saved() {
        for saved in [
            "a b\nc",
            "\u{feff}a b\r\nc\r\n",
            "a b\rc\r",
            "\n  a b\t\n \u{a0}\n\u{feff}c \na b\n\n",
        ] {
            assert_eq!(Vec::from_iter(lines(saved)), ["a b", "c"], "{saved:?}");
        }
    }

    #[test]
    fn an_error_names_the_line_as_an_editor_counts_it() {
        for bad in [
            "email",
            "#a@example.com",
            "group:staff@example.com",
            "a@example.com,b@example.com",
            "Ada <a@example.com>",
            "a\u{200b}@example.com",
        ] {
            let error = error(users(), &format!("a@example.com\r\n\r\n{bad}\r\n")).unwrap();
            assert!(error.starts_with("line 3: ") && error.contains("email address"));
        }
    }

    #[test]
    fn repeats_do_not_count_toward_the_limit() {
        let list = |count| String::from_iter((0..count).map(|n| format!("u{n}@example.com\n")));
        assert_eq!(error(users(), &list(MAX_ITEMS).repeat(2)), None);
        let error = error(users(), &list(MAX_ITEMS + 1)).unwrap();
        assert!(error.contains("over the limit of 10000 items"));
    }
}
