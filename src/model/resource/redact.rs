//! Hides secrets in Google's error messages.
//!
//! A message may quote a secret in any encoding, or one that deop has never seen. So instead of searching for secrets,
//! this keeps only the words that are on a list of harmless ones.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::model::text::HIDDEN;

static PLAIN_WORDS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("plain_words.txt").split_whitespace().collect());

/// What Google and people put around a word.
const PUNCTUATION: &[char] = &[
    '.', ',', ':', ';', '!', '?', '\'', '"', '`', '(', ')', '[', ']', '{', '}',
];

/// `known` are the secrets that deop has read, which may consist of plain words.
pub fn redact(message: &str, known: &[String]) -> String {
    let known = known.iter().map(|it| it.trim()).filter(|it| !it.is_empty());
    let message = known.fold(message.to_owned(), |text, secret| {
        text.replace(secret, "\0")
    });
    let mut kept: Vec<String> = Vec::new();
    for word in message.split_whitespace() {
        let bare = word.trim_matches(PUNCTUATION);
        if is_plain(bare) {
            kept.push(word.into());
        } else if kept.last().is_none_or(|last| last != HIDDEN) {
            kept.push(HIDDEN.into());
        }
    }
    kept.join(" ")
}

/// Also true of an HTTP status, and of names such as client_secret, refreshInterval and ALLOWLIST_STATIC_IP.
fn is_plain(word: &str) -> bool {
    let is_status = word.len() == 3
        && word
            .parse()
            .is_ok_and(|code: u16| (200..600).contains(&code));
    let mut spaced = String::new();
    let mut last = ' ';
    for c in word.chars() {
        if c.is_ascii_uppercase() && last.is_ascii_lowercase() {
            spaced.push('_');
        }
        spaced.push(c.to_ascii_lowercase());
        last = c;
    }
    let is_listed = |part: &str| PLAIN_WORDS.contains(part);
    word.is_empty()
        || is_status
        || is_listed(&word.to_lowercase())
        || spaced.split(['_', '.']).all(is_listed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_form_of_a_secret_is_left_whether_or_not_it_is_known() {
        for quoted in [
            "p%40ss%2Fw0rd",
            "cEBzcy93MHJk",
            r"p@ss\u002fw0rd",
            "token=old-token",
            "hunter",
            "12345678",
        ] {
            let message = format!("Invalid client_secret: '{quoted}' was refused with 401.");
            let expected = "Invalid client_secret: (sensitive) was refused with 401.";
            assert_eq!(redact(&message, &[]), expected);
        }
    }

    #[test]
    fn a_known_secret_of_plain_words_is_hidden_and_the_rest_stays_readable() {
        let message = "ALLOWLIST_STATIC_IP: refreshInterval can't be my new password";
        assert_eq!(
            redact(message, &["my new password\n".into()]),
            "ALLOWLIST_STATIC_IP: refreshInterval can't be (sensitive)"
        );
    }
}
