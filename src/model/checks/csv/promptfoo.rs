//! The cells of promptfoo's `__expected` columns. Its `contains` minds letter case, which deop's doesn't, so most become
//! patterns.

use std::sync::LazyLock;

use regex::{Captures, Regex, escape};

use super::{MAX_PATTERN, at_most, quoted};
use crate::model::api::Expect;

const SUPPORTED: [&str; 9] = [
    "equals",
    "contains",
    "icontains",
    "contains-all",
    "icontains-all",
    "contains-any",
    "icontains-any",
    "starts-with",
    "regex",
];

/// promptfoo's other types of one word. Any with a hyphen and a value counts as one too, since new ones keep coming.
const OTHERS: &str = "javascript fn eval python ruby file package webhook grade factuality similar classifier moderation \
    guardrails latency cost levenshtein perplexity bleu gleu meteor pi trajectory human";
/// The types with a hyphen that may have no value start with one of these.
const FAMILIES: [&str; 6] = [
    "is-",
    "contains-",
    "context-",
    "answer-",
    "conversation-",
    "llm-",
];

/// `[not-]TYPE[(THRESHOLD)][:VALUE]`
static CELL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)^(not-)?([a-z][a-z0-9-]*)(\([0-9.]+\))?(?::(.*))?$").expect("a valid pattern")
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.").expect("a valid pattern"));

fn unsupported(name: &str) -> String {
    format!(
        "the assertion {} is not supported; use {}, or a reference column with a judge",
        quoted(name),
        SUPPORTED.join(", ")
    )
}

/// Whether it is negated, its type, and its value. A cell without a type must equal the answer.
fn parse(cell: &str) -> Result<(bool, &str, &str), String> {
    let plain = Ok((false, "equals", cell));
    let Some(parts) = CELL.captures(cell) else {
        return plain;
    };
    let part = |index| parts.get(index).map(|it| it.as_str());
    let (is_negated, name, value) = (part(1).is_some(), part(2).unwrap_or_default(), part(4));
    if SUPPORTED.contains(&name) {
        return Ok((is_negated, name, value.unwrap_or_default().trim()));
    }
    let is_a_type = OTHERS.split(' ').any(|it| it == name)
        || FAMILIES.iter().any(|start| name.starts_with(start))
        || part(3).is_some()
        || (name.contains('-') && value.is_some());
    match is_a_type {
        true => Err(unsupported(&cell[..parts.get(2).map_or(0, |it| it.end())])),
        false => plain,
    }
}

pub fn add(cell: &str, expect: &mut Expect) -> Result<(), String> {
    let (is_negated, name, value) = parse(cell)?;
    if ["file://", "package:"]
        .iter()
        .any(|it| value.starts_with(it))
    {
        return Err(
            "a value from a file or a package is not supported; write the value itself".into(),
        );
    }
    if value.contains("{{") || value.contains("{%") {
        return Err("a template is not supported; write the value itself".into());
    }
    let values = match name.ends_with("-all") || name.ends_with("-any") {
        true => value.split(',').map(str::trim).collect(),
        false => vec![value],
    };
    if values.contains(&"") {
        return Err(format!(
            "the assertion {} lacks a value; add it, or remove the stray comma",
            quoted(name)
        ));
    }
    let (texts, patterns) = match is_negated {
        true => (&mut expect.not_contains, &mut expect.not_matches),
        false => (&mut expect.contains, &mut expect.matches),
    };
    let escaped = Vec::from_iter(values.iter().map(|it| escape(it)));
    match (name, is_negated) {
        ("contains-all" | "icontains-all", true) => {
            return Err(unsupported(&format!("not-{name}")));
        }
        ("icontains" | "icontains-all", _) | ("icontains-any", true) => {
            texts.extend(values.into_iter().map(String::from))
        }
        ("icontains-any", false) => patterns.push(format!("(?i){}", escaped.join("|"))),
        ("contains-any", _) => patterns.push(escaped.join("|")),
        ("contains" | "contains-all", _) => patterns.extend(escaped),
        ("starts-with", _) => patterns.push(format!("^{}", escaped[0])),
        ("regex", _) => patterns.push(from_javascript(&at_most(MAX_PATTERN, value)?)),
        _ => patterns.push(format!(r"^\s*{}\s*$", escaped[0])),
    }
    Ok(())
}

/// JavaScript's digits and letters are only those of ASCII, and its `\<` is no boundary of a word.
fn from_javascript(pattern: &str) -> String {
    let translate = |escape: &Captures| {
        String::from(match &escape[0] {
            r"\d" => "[0-9]",
            r"\D" => "[^0-9]",
            r"\w" => "[0-9A-Za-z_]",
            r"\W" => "[^0-9A-Za-z_]",
            r"\b" => r"(?-u:\b)",
            r"\<" => "<",
            r"\>" => ">",
            other => other,
        })
    };
    ESCAPE.replace_all(pattern, translate).into()
}
