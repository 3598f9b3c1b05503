//! Filter expressions: `ANY`, `IN` and comparisons, joined by `AND`, `OR` and `NOT`.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::emulator::error::Refusal;
use crate::emulator::mask;

const MAX_DEPTH: usize = 32;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""(?:[^"\\]|\\.)*"|[<>!]=|-?[0-9][\w.]*|[\w.]+|\S"#).expect("it is valid")
});

pub enum Filter {
    All(Vec<Filter>),
    Any(Vec<Filter>),
    Not(Box<Filter>),
    /// The field has a value that compares with this one in one of these ways.
    Compare(String, &'static [Ordering], Value),
}

impl Filter {
    /// An empty expression lets everything through.
    pub fn parse(expression: &str) -> Result<Self, Refusal> {
        let tokens = TOKEN.find_iter(expression).map(|token| token.as_str());
        let tokens: Vec<_> = tokens.collect();
        if tokens.is_empty() {
            return Ok(Self::All(Vec::new()));
        }
        let mut parser = Parser(&tokens);
        let filter = parser.conjunction(0).filter(|_| parser.0.is_empty());
        filter.ok_or_else(|| Refusal::invalid(format!("Invalid filter syntax '{expression}'.")))
    }

    pub fn matches(&self, data: &Value) -> bool {
        match self {
            Self::All(parts) => parts.iter().all(|part| part.matches(data)),
            Self::Any(parts) => parts.iter().any(|part| part.matches(data)),
            Self::Not(part) => !part.matches(data),
            Self::Compare(field, accepted, wanted) => {
                let values = match data.pointer(&mask::pointer(field)) {
                    Some(Value::Array(values)) => values.as_slice(),
                    other => other.map_or(&[][..], std::slice::from_ref),
                };
                let mut orders = values.iter().filter_map(|value| compare(value, wanted));
                orders.any(|order| accepted.contains(&order))
            }
        }
    }
}

fn compare(value: &Value, wanted: &Value) -> Option<Ordering> {
    match (value, wanted) {
        (Value::String(value), Value::String(wanted)) => Some(value.cmp(wanted)),
        (Value::Bool(value), Value::String(wanted)) => Some(value.to_string().cmp(wanted)),
        (Value::Bool(value), Value::Bool(wanted)) => Some(value.cmp(wanted)),
        // Every cell of a CSV file is text.
        (Value::String(value), _) => value.parse::<f64>().ok()?.partial_cmp(&wanted.as_f64()?),
        _ => value.as_f64()?.partial_cmp(&wanted.as_f64()?),
    }
}

struct Parser<'a>(&'a [&'a str]);

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.0.split_off_first().copied()
    }

    fn take(&mut self, token: &str) -> bool {
        self.0.first() == Some(&token) && self.next().is_some()
    }

    fn separated<T>(&mut self, by: &str, part: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut parts = vec![part(self)?];
        while self.take(by) {
            parts.push(part(self)?);
        }
        Some(parts)
    }

    /// In Google's filters, OR binds more tightly than AND.
    fn conjunction(&mut self, depth: usize) -> Option<Filter> {
        let any = |parser: &mut Self| parser.separated("OR", |it| it.term(depth)).map(Filter::Any);
        self.separated("AND", any).map(Filter::All)
    }

    fn term(&mut self, depth: usize) -> Option<Filter> {
        use Ordering::{Equal, Greater, Less};
        if depth > MAX_DEPTH {
            return None;
        }
        if self.take("NOT") || self.take("-") {
            return Some(Filter::Not(Box::new(self.term(depth + 1)?)));
        }
        if self.take("(") {
            return self.conjunction(depth + 1).filter(|_| self.take(")"));
        }
        let field = self.next()?;
        let accepted: &[_] = match self.next()? {
            ":" => return self.function(field),
            "=" => &[Equal],
            "!=" => &[Less, Greater],
            "<" => &[Less],
            "<=" => &[Less, Equal],
            ">" => &[Greater],
            ">=" => &[Greater, Equal],
            _ => return None,
        };
        let value = serde_json::from_str(self.next()?).ok()?;
        Some(Filter::Compare(field.into(), accepted, value))
    }

    fn function(&mut self, field: &str) -> Option<Filter> {
        use Ordering::{Equal, Greater, Less};
        let name = self.next().filter(|_| self.take("("))?;
        let arguments = self.separated(",", Self::next).filter(|_| self.take(")"))?;
        let compare = |accepted, literal: &str| {
            let value = serde_json::from_str(literal).ok()?;
            Some(Filter::Compare(field.into(), accepted, value))
        };
        // A bound ends in i if it is inclusive and in e if not. By default only the lower one is.
        let bound = |bound: &str, beyond: [&'static [Ordering]; 2], default: bool| match bound {
            "*" => Some(Filter::All(Vec::new())),
            _ => {
                let is_inclusive = bound.ends_with('i') || (default && !bound.ends_with('e'));
                compare(
                    beyond[usize::from(is_inclusive)],
                    bound.trim_end_matches(['i', 'e']),
                )
            }
        };
        match (name, arguments.as_slice()) {
            ("ANY", _) => {
                let parts = arguments.iter().map(|literal| compare(&[Equal], literal));
                parts.collect::<Option<_>>().map(Filter::Any)
            }
            ("IN", [lower, upper]) => Some(Filter::All(vec![
                bound(lower, [&[Greater], &[Greater, Equal]], true)?,
                bound(upper, [&[Less], &[Less, Equal]], false)?,
            ])),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_follow_googles_grammar() {
        let data =
            serde_json::json!({"tags": ["hr", "a \"b\""], "year": 2020, "meta": {"old": true}});
        for (expression, expected) in [
            ("", Some(true)),
            (r#"tags: ANY("it", "a \"b\"")"#, Some(true)),
            (r#"NOT tags: ANY("hr")"#, Some(false)),
            (r#"-missing: ANY("hr")"#, Some(true)),
            (
                r#"meta.old = "true" AND (year < -1 OR year >= 2020)"#,
                Some(true),
            ),
            ("year = 2020 OR year = 1 AND year = 2", Some(false)),
            ("year: IN(2020, *)", Some(true)),
            ("year: IN(*, 2020)", Some(false)),
            ("year: IN(1e, 2020i)", Some(true)),
            ("tags: hr", None),
            ("year = 2020)", None),
            (&"(".repeat(5000), None),
        ] {
            let found = Filter::parse(expression).ok().map(|it| it.matches(&data));
            assert_eq!(found, expected, "{expression}");
        }
    }
}
