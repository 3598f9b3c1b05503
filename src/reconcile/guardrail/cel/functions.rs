//! The operators and functions: what each takes, and what it does.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use k8s_openapi::jiff::Timestamp;
use regex::Regex;

use super::Value;

/// A type in a signature. `T` is any type, and the same one throughout.
#[derive(Clone, Copy, PartialEq)]
pub enum Parameter {
    Bool,
    Int,
    Double,
    Text,
    Texts,
    Duration,
    Time,
    Dyn,
    T,
    /// A `T` whose values have an order.
    Ordered,
    ListOfT,
    ListOfOrdered,
    MapOfT,
    OptionalT,
}

/// The names that share a signature, its parameters, and its result.
pub const SIGNATURES: &[(&str, &[Parameter], Parameter)] = {
    use Parameter::*;
    &[
        ("!", &[Bool], Bool),
        ("?:", &[Bool, T, T], T),
        ("== !=", &[T, T], Bool),
        ("< <= > >=", &[Ordered, Ordered], Bool),
        ("< <= > >=", &[Int, Double], Bool),
        ("< <= > >=", &[Double, Int], Bool),
        ("in", &[T, ListOfT], Bool),
        ("in", &[Text, MapOfT], Bool),
        ("[]", &[ListOfT, Int], T),
        ("[]", &[MapOfT, Text], T),
        ("[?]", &[ListOfT, Int], OptionalT),
        ("[?]", &[MapOfT, Text], OptionalT),
        ("- int", &[Int], Int),
        ("- double", &[Double], Double),
        ("+ - * / %", &[Int, Int], Int),
        ("+ - * /", &[Double, Double], Double),
        ("+", &[Text, Text], Text),
        ("+", &[ListOfT, ListOfT], ListOfT),
        ("size .size int", &[Text], Int),
        ("size .size", &[ListOfT], Int),
        ("size .size", &[MapOfT], Int),
        (".contains .startsWith .endsWith", &[Text, Text], Bool),
        (".lowerAscii .upperAscii .trim string", &[Text], Text),
        (".indexOf", &[Text, Text], Int),
        (".substring", &[Text, Int], Text),
        (".substring", &[Text, Int, Int], Text),
        (".replace", &[Text, Text, Text], Text),
        (".split", &[Text, Text], Texts),
        (".join", &[Texts], Text),
        (".join", &[Texts, Text], Text),
        (".min .max", &[ListOfOrdered], T),
        ("sets.contains sets.intersects", &[ListOfT, ListOfT], Bool),
        (".hasValue", &[OptionalT], Bool),
        (".value", &[OptionalT], T),
        (".orValue", &[OptionalT, T], T),
        ("int", &[Double], Int),
        ("double", &[Int], Double),
        ("double", &[Text], Double),
        ("string", &[Int], Text),
        ("string", &[Bool], Text),
        ("duration", &[Text], Duration),
        ("timestamp", &[Text], Time),
        ("dyn", &[T], Dyn),
    ]
};

/// The most steps that a call takes.
pub fn cost(name: &str, arguments: &[Value]) -> usize {
    match (name, arguments) {
        ("size" | ".size", [Value::List(_) | Value::Map(_)])
        | ("dyn" | ".hasValue" | ".value", _) => 1,
        ("[]" | "[?]", [_, key]) | ("in", [key, Value::Map(_)]) => key.weight(),
        (".split", [Value::String(text), Value::String(part)]) => {
            arguments[0].weight() + text.matches(&**part).count()
        }
        (".replace", [Value::String(text), Value::String(part), new]) => {
            arguments[0].weight() + text.matches(&**part).count() * new.weight()
        }
        (".join" | "sets.contains" | "sets.intersects", [Value::List(items), other]) => {
            arguments[0].weight() + items.len() * other.weight()
        }
        _ => arguments.iter().map(Value::weight).sum(),
    }
}

/// The error quotes no value, since it goes into status.
pub fn call(name: &str, arguments: &[Value]) -> Result<Value, String> {
    use Value::{Bool, Double, Int, List, Map, Optional, String};
    let result = match (name, arguments) {
        ("dyn", [value]) | ("int", [value @ Int(_)]) | ("double", [value @ Double(_)]) => {
            Some(value.clone())
        }
        ("!", [Bool(flag)]) => Some(Bool(!flag)),
        ("==", [a, b]) => Some(Bool(a == b)),
        ("!=", [a, b]) => Some(Bool(a != b)),
        ("<", [a, b]) => a.compare(b).map(|order| Bool(order.is_lt())),
        ("<=", [a, b]) => a.compare(b).map(|order| Bool(order.is_le())),
        (">", [a, b]) => a.compare(b).map(|order| Bool(order.is_gt())),
        (">=", [a, b]) => a.compare(b).map(|order| Bool(order.is_ge())),
        ("in", [item, List(items)]) => Some(Bool(items.contains(item))),
        ("in", [key, map @ Map(_)]) => Some(Bool(item(map, key).is_some())),
        ("[]", [whole, key]) => {
            return item(whole, key).ok_or("an index or a key is missing".into());
        }
        ("[?]", [whole @ (List(_) | Map(_)), key]) => {
            Some(Optional(item(whole, key).map(Arc::new)))
        }
        ("size" | ".size", [Map(members)]) => Some(Int(members.len() as i64)),
        (".hasValue", [Optional(value)]) => Some(Bool(value.is_some())),
        (".value", [Optional(value)]) => value.as_deref().cloned(),
        ("string", [Bool(flag)]) => Some(Value::text(flag.to_string())),
        (_, [Int(number), rest @ ..]) => of_int(name, *number, rest),
        (_, [Double(number), rest @ ..]) => of_double(name, *number, rest),
        (_, [String(text), rest @ ..]) => of_string(name, text, rest),
        (_, [List(items), rest @ ..]) => of_list(name, items, rest),
        _ => None,
    };
    let name = name.trim_start_matches('.');
    result.ok_or_else(|| format!("{name} has no result for these values"))
}

fn item(whole: &Value, key: &Value) -> Option<Value> {
    match (whole, key) {
        (Value::List(items), Value::Int(index)) => {
            items.get(usize::try_from(*index).ok()?).cloned()
        }
        (Value::Map(members), Value::String(key)) => members.get(&**key).cloned(),
        _ => None,
    }
}

fn of_int(name: &str, a: i64, rest: &[Value]) -> Option<Value> {
    let result = match (name, rest) {
        ("double", []) => return Some(Value::Double(a as f64)),
        ("string", []) => return Some(Value::text(a.to_string())),
        ("-", []) => a.checked_neg(),
        ("+", [Value::Int(b)]) => a.checked_add(*b),
        ("-", [Value::Int(b)]) => a.checked_sub(*b),
        ("*", [Value::Int(b)]) => a.checked_mul(*b),
        ("/", [Value::Int(b)]) => a.checked_div(*b),
        ("%", [Value::Int(b)]) => a.checked_rem(*b),
        _ => None,
    };
    result.map(Value::Int)
}

fn of_double(name: &str, a: f64, rest: &[Value]) -> Option<Value> {
    Some(Value::Double(match (name, rest) {
        ("int", []) => return (a.abs() < i64::MAX as f64).then_some(Value::Int(a as i64)),
        ("-", []) => -a,
        ("+", [Value::Double(b)]) => a + b,
        ("-", [Value::Double(b)]) => a - b,
        ("*", [Value::Double(b)]) => a * b,
        ("/", [Value::Double(b)]) => a / b,
        _ => return None,
    }))
}

/// Sizes and indexes count characters, not bytes.
fn of_string(name: &str, text: &str, rest: &[Value]) -> Option<Value> {
    use Value::{Bool, Int, String};
    let size = |text: &str| text.chars().count() as i64;
    let offset = |index: &i64| {
        let mut offsets = text.char_indices().map(|(at, _)| at).chain([text.len()]);
        offsets.nth(usize::try_from(*index).ok()?)
    };
    Some(match (name, rest) {
        ("size" | ".size", []) => Int(size(text)),
        ("+", [String(other)]) => Value::text([text, other].concat()),
        (".contains", [String(part)]) => Bool(text.contains(&**part)),
        (".startsWith", [String(part)]) => Bool(text.starts_with(&**part)),
        (".endsWith", [String(part)]) => Bool(text.ends_with(&**part)),
        (".indexOf", [String(part)]) => Int(text.find(&**part).map_or(-1, |at| size(&text[..at]))),
        (".lowerAscii", []) => Value::text(text.to_ascii_lowercase()),
        (".upperAscii", []) => Value::text(text.to_ascii_uppercase()),
        (".trim", []) => Value::text(text.trim()),
        (".substring", [Int(start)]) => Value::text(&text[offset(start)?..]),
        (".substring", [Int(start), Int(end)]) => {
            Value::text(text.get(offset(start)?..offset(end)?)?)
        }
        (".replace", [String(old), String(new)]) => Value::text(text.replace(&**old, new)),
        (".split", [String(separator)]) => {
            let parts = text.split(&**separator);
            let parts = parts.filter(|it| !it.is_empty() || !separator.is_empty());
            Value::List(parts.map(Value::text).collect())
        }
        ("string", []) => Value::text(text),
        ("int", []) => Int(text.parse().ok()?),
        ("double", []) => Value::Double(text.parse().ok().filter(|it: &f64| it.is_finite())?),
        ("duration", []) => Value::Duration(duration(text)?),
        ("timestamp", []) => Value::Timestamp(timestamp(text)?),
        _ => return None,
    })
}

fn of_list(name: &str, items: &[Value], rest: &[Value]) -> Option<Value> {
    use Value::{Bool, Int, List, String};
    let join = |separator: &str| {
        let texts = items.iter().map(|item| match item {
            String(text) => Some(&**text),
            _ => None,
        });
        Some(texts.collect::<Option<Vec<_>>>()?.join(separator))
    };
    let extreme = |side| {
        let further = |a, b| Some(if Value::compare(b, a)? == side { b } else { a });
        items.iter().try_fold(items.first()?, further).cloned()
    };
    Some(match (name, rest) {
        ("size" | ".size", []) => Int(items.len() as i64),
        ("+", [List(more)]) => List([items, more].concat().into()),
        (".join", []) => Value::text(join("")?),
        (".join", [String(separator)]) => Value::text(join(separator)?),
        ("sets.contains", [List(others)]) => Bool(others.iter().all(|it| items.contains(it))),
        ("sets.intersects", [List(others)]) => Bool(others.iter().any(|it| items.contains(it))),
        (".min", []) => extreme(Ordering::Less)?,
        (".max", []) => extreme(Ordering::Greater)?,
        _ => return None,
    })
}

/// Reads Go's form, such as `1h30m` or `0.5s`.
fn duration(text: &str) -> Option<i128> {
    static PART: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([0-9]{1,19})(?:\.([0-9]{1,9}))?(ns|us|ms|s|m|h)").expect("it is valid")
    });
    let mut rest = text.strip_prefix('-').unwrap_or(text);
    let mut total = 0;
    while let Some(part) = PART.captures(rest) {
        let unit = match &part[3] {
            "ns" => 1,
            "us" => 1_000,
            "ms" => 1_000_000,
            "s" => 1_000_000_000,
            "m" => 60_000_000_000,
            _ => 3_600_000_000_000,
        };
        let billionths = format!("{:0<9}", part.get(2).map_or("", |it| it.as_str()));
        total += part[1].parse::<i128>().ok()? * unit
            + billionths.parse::<i128>().ok()? * unit / 1_000_000_000;
        i64::try_from(total).ok()?;
        rest = &rest[part[0].len()..];
    }
    let is_whole = text == "0" || (rest.is_empty() && text.len() > 1);
    is_whole.then_some(if text.starts_with('-') { -total } else { total })
}

/// Reads RFC 3339, and none of the other forms that the library takes.
fn timestamp(text: &str) -> Option<i128> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^[1-9][0-9-]{9}T[0-9:]{6}[0-5][0-9](\.[0-9]+)?(Z|[+-][0-9:]{5})$")
            .expect("it is valid")
    });
    let time: Timestamp = FORM.find(text)?.as_str().parse().ok()?;
    Some(time.as_nanosecond())
}
