//! What a YAML scalar means to kubectl, which follows YAML 1.1 in the way of go-yaml.

use base64::Engine;
use serde_json::Value;

const CORE_TAGS: &str = "tag:yaml.org,2002:";

/// The value of text without quotes. `None` for infinity and NaN, which JSON lacks.
pub fn plain(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).unwrap_or_else(|| text.into()),
    })
}

/// `None` if the text is not what its tag says. kubectl ignores the tags that it doesn't know.
pub fn tagged(tag: &str, text: &str) -> Option<Value> {
    let is_right: fn(&Value) -> bool = match tag.strip_prefix(CORE_TAGS) {
        Some("null") => Value::is_null,
        Some("bool") => Value::is_boolean,
        Some("int") => |value| value.is_i64() || value.is_u64(),
        Some("float") => Value::is_number,
        Some("binary") => {
            let bytes = base64::prelude::BASE64_STANDARD.decode(text.replace('\n', ""));
            return String::from_utf8(bytes.ok()?).ok().map(Value::from);
        }
        _ => return Some(text.into()),
    };
    plain(text).filter(is_right)
}

pub fn is_merge_tag(tag: &str) -> bool {
    tag.strip_prefix(CORE_TAGS) == Some("merge")
}

fn split_sign(text: &str) -> (&str, &str) {
    text.split_at(usize::from(text.starts_with(['+', '-'])))
}

fn number(text: &str) -> Option<Value> {
    let is_digit = |c: char| c.is_ascii_digit();
    let is_number_like = match text.strip_prefix('.') {
        // Here an underscore counts only between digits.
        Some(rest) => rest
            .split('_')
            .all(|part| part.starts_with(is_digit) && part.ends_with(is_digit)),
        None => text.starts_with(|c| is_digit(c) || c == '+' || c == '-'),
    };
    let text = is_number_like.then(|| text.replace('_', ""))?;
    integer(&text).or_else(|| serde_json::Number::from_f64(text.parse().ok()?).map(Value::from))
}

fn integer(text: &str) -> Option<Value> {
    let (sign, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with(['+', '-']) {
        return None;
    }
    let number = i128::from_str_radix(&format!("{sign}{digits}"), radix).ok()?;
    serde_json::Number::from_i128(number).map(Value::from)
}
