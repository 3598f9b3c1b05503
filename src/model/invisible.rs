//! Finds characters that a language model reads and a reviewer can't see, and texts that only look equal.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use unicode_normalization::UnicodeNormalization;

use crate::model::text::shorten;

/// What Unicode says is not drawn, the blanks that it doesn't count as such, and characters for private use.
const INVISIBLE: &str = r"[\p{Default_Ignorable_Code_Point}\p{Cf}\p{Zl}\p{Zp}\p{Co}\x{2800}\x{FFFC}\x{1D159}--\p{Prepended_Concatenation_Mark}]";

/// The scripts whose spelling needs a joiner, a word break or a mark of direction after a letter.
const SCRIPTS: &str = "Arabic Hebrew Syriac Thaana Nko Devanagari Bengali Gurmukhi Gujarati Oriya Tamil Telugu \
    Kannada Malayalam Sinhala Thai Lao Khmer Myanmar Tibetan";

/// Two texts that agree for this many bytes look equal where a line is cut.
const LONG_START: usize = 1_000;
const MAX_DIFFERENCE: usize = 80;

static RUN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{INVISIBLE}+")).expect("a valid pattern"));

/// The sequences in which invisible characters are ordinary writing.
static ORDINARY: LazyLock<Regex> = LazyLock::new(|| {
    let scripts: String = SCRIPTS
        .split_whitespace()
        .map(|script| format!(r"\p{{scx={script}}}"))
        .collect();
    let emoji = r"\p{Extended_Pictographic}\p{Emoji_Modifier}?[\x{FE0E}\x{FE0F}]?";
    // Only the flags of England, Scotland and Wales are written with tag characters.
    let flags = ["gbeng", "gbsct", "gbwls"].map(|code| {
        let tags: String = code
            .bytes()
            .map(|letter| format!(r"\x{{E00{letter:X}}}"))
            .collect();
        format!(r"\x{{1F3F4}}{tags}\x{{E007F}}")
    });
    let sequences = [
        flags.join("|"),
        format!(r"{emoji}(?:\x{{200D}}{emoji})*"),
        r"[0-9#*]\x{FE0F}\x{20E3}".into(),
        format!(r"[[{scripts}]&&[\pL\pM]--{INVISIBLE}][\x{{200B}}-\x{{200F}}\x{{61C}}]"),
    ];
    Regex::new(&sequences.join("|")).expect("a valid pattern")
});

fn replaced(text: &str, spell: impl Fn(&str) -> String) -> String {
    RUN.replace_all(text, |run: &Captures| spell(&run[0]))
        .into()
}

/// The text with each invisible character written like `\u{200b}`.
pub fn spelled_out(text: &str) -> String {
    replaced(text, |run| run.escape_unicode().to_string())
}

/// The same JSON, with each invisible character escaped.
pub fn escaped_in_json(json: &str) -> String {
    replaced(json, |run| {
        let units = run.encode_utf16();
        units.map(|unit| format!("\\u{unit:04x}")).collect()
    })
}

/// The runs of invisible characters that `new` has and `old` lacks, but for those of emoji and ordinary spelling.
pub fn added(old: &str, new: &str) -> Vec<String> {
    let runs = |text: &str| -> Vec<String> {
        if !RUN.is_match(text) {
            return Vec::new();
        }
        let rest = ORDINARY.replace_all(text, " ");
        RUN.find_iter(&rest).map(|it| it.as_str().into()).collect()
    };
    let mut known = HashMap::<_, usize>::new();
    for run in runs(old) {
        *known.entry(run).or_default() += 1;
    }
    let mut added = runs(new);
    added.retain(|run| match known.get_mut(run) {
        Some(count) if *count > 0 => {
            *count -= 1;
            false
        }
        _ => true,
    });
    added
}

/// Where two texts differ, if a reader could take them for equal.
pub fn hidden_difference(old: &str, new: &str) -> Option<String> {
    let same = |(one, other): &(char, char)| one == other;
    let bytes = |(one, _): (char, char)| one.len_utf8();
    let start = old.chars().zip(new.chars());
    let start: usize = start.take_while(same).map(bytes).sum();
    let (old, new) = (&old[start..], &new[start..]);
    let are_alike = look_alike(old, new);
    if old == new || !(are_alike || start > LONG_START) {
        return None;
    }
    let end = old.chars().rev().zip(new.chars().rev());
    let end: usize = end.take_while(same).map(bytes).sum();
    let [old, new] = [old, new].map(|text| {
        let middle = shorten(&text[..text.len() - end], MAX_DIFFERENCE);
        if are_alike {
            middle.escape_default().to_string()
        } else {
            middle
        }
    });
    Some(format!("\"{old}\" becomes \"{new}\""))
}

/// Whether they differ only in spaces, in how a letter is composed, or in Latin letters for Greek or Cyrillic ones.
pub fn look_alike(old: &str, new: &str) -> bool {
    let [old, new] = [old, new].map(|text| {
        let printed = spelled_out(&crate::model::text::printable(text));
        let letters = printed.nfkd().filter(|c| !c.is_whitespace());
        letters.collect::<Vec<_>>()
    });
    let may_pass_for = |foreign: char, latin: char| {
        matches!(foreign, '\u{370}'..='\u{52f}') && latin.is_ascii_alphabetic()
    };
    let is_alike = |(&one, &other): (&char, &char)| {
        one == other || may_pass_for(one, other) || may_pass_for(other, one)
    };
    old.len() == new.len() && old.iter().zip(&new).all(is_alike)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: &str = "\u{ad}\u{34f}\u{61c}\u{115f}\u{1160}\u{17b4}\u{180b}\u{180e}\u{200b}\u{200c}\u{200d}\u{200e}\
        \u{2028}\u{202e}\u{2060}\u{2064}\u{2800}\u{3164}\u{e000}\u{fe00}\u{fe0f}\u{feff}\u{ffa0}\u{fff9}\u{1d173}\
        \u{e0001}\u{e0041}\u{e007f}\u{e0100}";

    #[test]
    fn each_invisible_character_is_spelled_out_escaped_and_reported() {
        for c in SAMPLES.chars() {
            let text = format!("a{c}b");
            assert_eq!(spelled_out(&text), format!("a{}b", c.escape_unicode()));
            let json = escaped_in_json(&serde_json::to_string(&text).unwrap());
            assert!(json.is_ascii(), "{json}");
            assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
            assert_eq!(added("ab", &text), [c.to_string()]);
            assert!(added(&text, &format!("More. {text}")).is_empty());
        }
    }

    #[test]
    fn ordinary_writing_is_not_reported() {
        for text in [
            "👩🏽\u{200d}💻 ❤\u{fe0f} 🏳\u{fe0f}\u{200d}🌈 1\u{fe0f}\u{20e3}",
            "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "می\u{200c}خواهم",
            "क्\u{200d}ष",
            "ภาษา\u{200b}ไทย",
        ] {
            assert!(added("", text).is_empty(), "{text}");
        }
    }

    #[test]
    fn ordinary_writing_is_no_cover() {
        for text in [
            "🏴\u{e0068}\u{e0069}\u{e007f}",
            "❤\u{fe0f}\u{fe0f}",
            "😀\u{e0101}",
            "😀\u{200d}a",
            "می\u{200c}\u{200c}خواهم",
        ] {
            assert_eq!(added("", text).len(), 1, "{text}");
        }
    }

    #[test]
    fn texts_that_look_equal_are_told_apart() {
        let long = "語".repeat(1_000);
        for (old, new, difference) in [
            ("a b", "a\u{a0}b", r#"" " becomes "\u{a0}""#),
            ("a", "a ", r#""" becomes " ""#),
            ("é", "e\u{301}", r#""\u{e9}" becomes "e\u{301}""#),
            ("pay", "p\u{430}y", r#""a" becomes "\u{430}""#),
            (r"\u{ad}", "\u{ad}", r#""\\u{ad}" becomes "\u{ad}""#),
            (
                &format!("{long}一"),
                &format!("{long}二"),
                r#""一" becomes "二""#,
            ),
        ] {
            assert_eq!(hidden_difference(old, new).as_deref(), Some(difference));
        }
        assert_eq!(hidden_difference("ten", "two"), None);
    }
}
