//! Splits an expression into tokens, and reads its literals.

use std::sync::LazyLock;

use regex::Regex;

use super::Value;

/// The last choice takes any other character, so that the parser can name it.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let choices = [
        r"[ \t\r\n\f]+|//[^\n]*",
        r#"[rR](?:'''(?s:.*?)'''|"""(?s:.*?)"""|'[^'\r\n]*'|"[^"\r\n]*")"#,
        r#"'''(?:\\.|[^\\])*?'''|"""(?:\\.|[^\\])*?""""#,
        r#"'(?:\\.|[^\\'\r\n])*'|"(?:\\.|[^\\"\r\n])*""#,
        r"[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+|[A-Za-z0-9_]+",
        r"&&|\|\||[=!<>]=|(?s:.)",
    ];
    Regex::new(&choices.join("|")).expect("the pattern is valid")
});

/// Each token with its offset, without white space and comments.
pub fn split(source: &str) -> Vec<(usize, &str)> {
    let mut tokens = Vec::from_iter(TOKEN.find_iter(source).map(|it| (it.start(), it.as_str())));
    tokens.retain(|(_, text)| !text.trim_ascii().is_empty() && !text.starts_with("//"));
    tokens
}

/// `None` if the token is no literal.
pub fn literal(token: &str) -> Option<Result<Value, String>> {
    let first = token.trim_start_matches('.').chars().next();
    if let Ok(flag) = token.parse() {
        Some(Ok(Value::Bool(flag)))
    } else if token.len() > 1 && token.ends_with(['\'', '"']) {
        Some(string(token).map(Value::text))
    } else if first?.is_ascii_digit() {
        Some(number(token).ok_or(format!("{token} is not an int or a double of 64 bits")))
    } else {
        None
    }
}

fn number(token: &str) -> Option<Value> {
    if let Some(digits) = token.strip_prefix("0x") {
        i64::from_str_radix(digits, 16).ok().map(Value::Int)
    } else if token.contains(['.', 'e', 'E']) {
        let number: f64 = token.parse().ok()?;
        number.is_finite().then_some(Value::Double(number))
    } else {
        token.parse().ok().map(Value::Int)
    }
}

fn string(token: &str) -> Result<String, String> {
    let quoted = token.trim_start_matches(['r', 'R']);
    let is_triple = quoted.starts_with("'''") || quoted.starts_with(r#"""""#);
    let quotes = if is_triple { 3 } else { 1 };
    let body = &quoted[quotes..quoted.len() - quotes];
    let body = body.replace("\r\n", "\n").replace('\r', "\n");
    if quoted != token {
        return Ok(body);
    }
    let (mut text, mut rest) = (String::new(), body.as_str());
    while let Some((before, after)) = rest.split_once('\\') {
        let (character, length) = escape(after).ok_or_else(|| {
            let first = after.chars().next().unwrap_or_default();
            format!(r"\{first} is not a valid escape; for a backslash, write \\")
        })?;
        text.push_str(before);
        text.push(character);
        rest = &after[length..];
    }
    Ok(text + rest)
}

/// The character that the text after a backslash stands for, and how much of the text that takes.
fn escape(text: &str) -> Option<(char, usize)> {
    let code = |start, end, radix| {
        let digits: &str = text.get(start..end)?;
        let character = char::from_u32(u32::from_str_radix(digits, radix).ok()?)?;
        (!digits.starts_with('+')).then_some((character, end))
    };
    match text.chars().next()? {
        'x' | 'X' => code(1, 3, 16),
        'u' => code(1, 5, 16),
        'U' => code(1, 9, 16),
        '0'..='3' => code(0, 3, 8),
        itself @ ('\\' | '\'' | '"' | '`' | '?') => Some((itself, 1)),
        letter => Some((b"\x07\x08\x0c\n\r\t\x0b"["abfnrtv".find(letter)?].into(), 1)),
    }
}
