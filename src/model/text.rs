//! Helpers that make text from outside safe to print, and short.

/// Shown in place of a secret.
pub const HIDDEN: &str = "(sensitive)";

/// A file's text. It is UTF-8, unless a byte-order mark says UTF-16. The error is the encoding that it breaks.
pub fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, encoding, true) => Err(encoding.name()),
    }
}

/// The password in a text that is a URL, as in `https://user:password@host`.
pub fn url_password(text: &str) -> Option<&str> {
    let (scheme, rest) = text.split_once("://")?;
    let (login, _) = rest.split(['/', ' ', '\n']).next()?.rsplit_once('@')?;
    let (_, password) = login.split_once(':')?;
    (!password.is_empty() && !scheme.contains(char::is_whitespace)).then_some(password)
}

/// Whether a character could drive a terminal or reorder a line. Newlines and tabs are safe.
pub fn is_unsafe(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || (c.is_control() && c != '\n' && c != '\t')
}

/// Spells out the unsafe characters.
pub fn printable(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unsafe(c) {
            out.extend(c.escape_default());
        } else {
            out.push(c);
        }
    }
    out
}

pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n")
}

/// At most `max` bytes, ending in `...` if anything was cut.
pub fn shorten(text: &str, max: usize) -> String {
    if text.len() <= max {
        text.into()
    } else {
        format!("{}...", &text[..text.floor_char_boundary(max - 3)])
    }
}

/// Hides a secret, as it is and as JSON quotes it.
pub fn without_secret(text: &str, secret: &str) -> String {
    let quoted = serde_json::Value::from(secret.trim()).to_string();
    let forms = [secret.trim(), &quoted[1..quoted.len() - 1]];
    let forms = forms.into_iter().filter(|form| !form.is_empty());
    forms.fold(text.into(), |text, form| text.replace(form, HIDDEN))
}

pub fn camel_case(name: &str) -> String {
    let mut words = name.split(['_', '-']);
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |mut out, word| {
        let mut letters = word.chars();
        out.extend(letters.next().map(|c| c.to_ascii_uppercase()));
        out + letters.as_str()
    })
}

/// The candidate that `name` is most likely a typo for.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = shorten(name, 100).to_lowercase();
    let score = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let abbreviates =
            name.len() > 3 && (candidate.ends_with(&name) || candidate.starts_with(&name));
        strsim::normalized_damerau_levenshtein(&name, &candidate)
            + if abbreviates { 0.6 } else { 0.0 }
    };
    let scored = candidates
        .into_iter()
        .map(|candidate| (score(candidate), candidate));
    scored
        .filter(|(score, _)| *score >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// An error with its causes, which is where HTTP clients keep the useful part.
pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        if !text.contains(&cause.to_string()) {
            text += &format!(": {cause}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\r\u{9b}\u{202e}é\n\t"),
            "a\\u{1b}[2J\\r\\u{9b}\\u{202e}é\n\t"
        );
    }

    #[test]
    fn shortening_respects_characters() {
        assert_eq!(shorten("ééééé", 8), "éé...");
    }
}
