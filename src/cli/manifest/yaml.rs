//! YAML and JSON as kubectl reads them, with the line of each field.

use std::cell::OnceCell;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::budget::{ALIAS_BYTES, ALIAS_VALUES, Budget};
use super::parser::{Lines, MAX_DEPTH, ParseCause, parse};
use crate::model::count::count_values;
use crate::model::json::{Key, Path};

pub struct Document<'a> {
    pub value: Value,
    /// The line and the text of each warning.
    pub warnings: Vec<(usize, String)>,
    text: &'a str,
    lines_before: usize,
    lines: OnceCell<Lines>,
}

pub struct Unreadable {
    pub line: usize,
    pub message: String,
}

impl Document<'_> {
    /// The line of a field, or of the nearest thing around it that is written down.
    pub fn line(&self, path: &Path) -> usize {
        let mut lines = self.lines.get_or_init(|| {
            parse(self.text, Budget::default().for_yaml(self.text.len()))
                .map(|parsed| parsed.lines)
                .unwrap_or_default()
        });
        let mut line = lines.0.first().map_or(1, |(_, (line, _))| *line);
        for key in &path.0 {
            let found = match key {
                Key::Field(name) => lines.0.get(name),
                Key::Index(index) => lines.0.get(&index.to_string()),
            };
            let Some((at, below)) = found else { break };
            (line, lines) = (*at, below);
        }
        self.lines_before + line
    }

    /// Like `line`, but for JSON it gives the document's first line, to save parsing it again.
    pub fn cheap_line(&self, path: &Path) -> usize {
        let blank = self.text.len() - self.text.trim_start().len();
        if self.lines.get().is_some() {
            self.line(path)
        } else {
            self.lines_before + 1 + self.text[..blank].matches('\n').count()
        }
    }
}

/// Where each document is in the text.
pub fn ranges(text: &str) -> Vec<std::ops::Range<usize>> {
    json_values(text).unwrap_or_else(|| yaml_documents(text))
}

/// The value of each document, or null for one that can't be read.
pub fn values(text: &str) -> Vec<Value> {
    let mut budget = Budget::default();
    let all = documents(text, &mut budget);
    all.map(|it| it.map_or(Value::Null, |it| it.value))
        .collect()
}

/// Parses each document by itself, so that a broken one hides no other. It stops once the budget is spent.
pub fn documents<'a>(
    text: &'a str,
    budget: &mut Budget,
) -> impl Iterator<Item = Result<Document<'a>, Unreadable>> {
    let json = json_values(text);
    let is_json = json.is_some();
    let (mut counted, mut lines_before) = (0, 0);
    json.unwrap_or_else(|| yaml_documents(text))
        .into_iter()
        .map_while(move |range| {
            if budget.is_spent() {
                return None;
            }
            lines_before += text[counted..range.start].matches('\n').count();
            counted = range.start;
            let mut document = Document {
                value: Value::Null,
                warnings: Vec::new(),
                text: &text[range],
                lines_before,
                lines: OnceCell::new(),
            };
            let read = if is_json {
                document.read_json(budget)
            } else {
                document.read_yaml(budget)
            };
            Some(read.map(|()| {
                budget.spend(&document.value, document.text.len());
                document
            }))
        })
}

impl Document<'_> {
    fn unreadable(&self, line: usize, message: impl ToString) -> Unreadable {
        let (line, message) = (self.lines_before + line, message.to_string());
        Unreadable { line, message }
    }

    fn too_large(&self, budget: &mut Budget) -> Unreadable {
        Unreadable {
            line: self.cheap_line(&Path::default()),
            message: budget.exceed(),
        }
    }

    fn read_json(&mut self, budget: &mut Budget) -> Result<(), Unreadable> {
        let refused = |error: serde_json::Error| self.unreadable(error.line(), error);
        if count_values(self.text).map_err(refused)? > budget.values() {
            return Err(self.too_large(budget));
        }
        self.value = serde_json::from_str(self.text).map_err(refused)?;
        Ok(())
    }

    fn read_yaml(&mut self, budget: &mut Budget) -> Result<(), Unreadable> {
        if let Some(index) = self.text.lines().position(|line| line.starts_with("---")) {
            let message = "kubectl refuses text after ---; put it on the next line";
            return Err(self.unreadable(index + 1, message));
        }
        let limit = budget.for_yaml(self.text.len());
        let parsed = parse(self.text, limit).map_err(|error| {
            let message = match error.cause {
                ParseCause::TooManyValues if limit.values == budget.values() => {
                    return self.too_large(budget);
                }
                ParseCause::TooManyValues | ParseCause::TooDeepOrLong => format!(
                    "is over a limit of {MAX_DEPTH} levels of nesting, or of {ALIAS_VALUES} values and {} MiB added by aliases in the whole input; flatten or split it",
                    ALIAS_BYTES >> 20
                ),
                ParseCause::Invalid(error) => format!("is not valid YAML: {error}"),
            };
            if self.text.contains('&') && self.text.contains('*') {
                budget.spend_on_broken_aliases();
            }
            self.unreadable(error.line, message)
        })?;
        for (line, warning) in parsed.warnings {
            self.warnings.push((self.lines_before + line, warning));
        }
        (self.value, self.lines) = (parsed.value, parsed.lines.into());
        Ok(())
    }
}

/// kubectl takes JSON objects one after another, which is not YAML.
fn json_values(text: &str) -> Option<Vec<std::ops::Range<usize>>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut ranges = Vec::new();
    while text[stream.byte_offset()..].trim_start().starts_with('{') {
        let start = stream.byte_offset();
        stream.next()?.ok()?;
        ranges.push(start..stream.byte_offset());
    }
    let rest = &text[stream.byte_offset()..];
    rest.trim().is_empty().then_some(ranges)
}

fn yaml_documents(text: &str) -> Vec<std::ops::Range<usize>> {
    let (mut ranges, mut start, mut offset) = (Vec::new(), 0, 0);
    for line in text.split_inclusive(['\n', '\r']) {
        let after_dashes = line.strip_prefix("---").map(str::trim);
        if after_dashes.is_some_and(|rest| rest.is_empty() || rest.starts_with('#')) {
            ranges.push(start..offset);
            start = offset + line.len();
        }
        offset += line.len();
    }
    ranges.push(start..offset);
    ranges
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::seeded;
    use crate::model::yaml::write;
    use proptest::prelude::*;
    use serde_json::json;

    fn read(text: &str) -> Vec<Result<Value, String>> {
        documents(text, &mut Budget::default())
            .map(|document| {
                document
                    .map(|document| document.value)
                    .map_err(|error| error.message)
            })
            .collect()
    }

    #[test]
    fn fields_have_their_lines_across_documents() {
        for text in [
            "# none\n---\na: 1\n--- # next\nb:\n- x\n- c: 2\n",
            "{\"a\":\n1}\n\n\n{\"b\":\n[\"x\",\n{\"c\": 2}]}",
        ] {
            let last = documents(text, &mut Budget::default())
                .last()
                .unwrap()
                .ok()
                .unwrap();
            assert_eq!(
                (
                    last.line(&Path::parse("b[1].c")),
                    last.line(&Path::parse("b.absent"))
                ),
                (7, 5),
                "{text}"
            );
        }
    }

    #[test]
    fn bombs_and_deep_nesting_are_refused_by_name() {
        let level = |n: usize| {
            format!(
                "a{n}: &a{n} [{}]\n",
                vec![format!("*a{}", n - 1); 9].join(",")
            )
        };
        let laughs = "a0: &a0 [x]\n".to_owned() + &(1..12).map(level).collect::<String>();
        let long_text = format!(
            "a: &a {}\nb: [{}]",
            "x".repeat(1 << 20),
            vec!["*a"; 5000].join(",")
        );
        for text in [
            laughs,
            long_text,
            "[".repeat(100_000),
            format!("{}1{}", "{\"a\":".repeat(5000), "}".repeat(5000)),
        ] {
            let error = read(&text).remove(0).unwrap_err();
            assert!(error.contains("limit"), "{error}");
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn no_text_makes_the_parser_panic(text in r##"(a|!|!!|&a|\*a|<<|%|\.\.\.|[ \n\t,:?#|>'"\\\[\]{}\-\u{85}\u{feff}]){0,12}"##) {
            for error in read(&text).into_iter().filter_map(Result::err) {
                prop_assert!(error.contains("; "), "{} names no fix", error);
            }
        }

        #[test]
        fn what_is_written_reads_back(text in r##"(no|y|On|null|~|0x1|0X1|0O7|0b1|1e3|007|1|_|-|\.|\.inf|\?|!a,|<<|---|\.\.\.|[ \t\n\r:#'"\\|>&*!%@`\-\u{85}\u{2028}\u{feff}\x00\x1b]|[a-c]|.){0,7}"##) {
            let value = json!({"a": {"b": text, "c": [text, {"d": text}]}, "z": text});
            let written = write(&value);
            prop_assert_eq!(read(&written), [Ok(value)], "{}", written);
        }
    }
}
